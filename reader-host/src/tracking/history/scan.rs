//! Reading all the fixes and visits of a period, as fast as SQLite gives them.

use std::time::Duration;

use plils_engine::{Point, Tag};
use rusqlite::params;

use super::filter::is_among;
use super::query::visits_in_period;
use super::{Filter, History, HistoryError};
use crate::tracking::usage::{Sighting, Visit};

/// Fixes read at a time. In between the file is let go, so that its log can be emptied.
const PAGE: u32 = 100_000;

/// A tag that history has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredTag {
    /// The number by which fixes refer to it.
    pub number: i64,
    /// Its id.
    pub tag: Tag,
    /// How often it last reported, or zero.
    pub period: Duration,
}

impl History {
    /// The tags of a filter, in order of their numbers.
    pub fn tags(&self, filter: &Filter) -> Result<Vec<StoredTag>, HistoryError> {
        let sql = format!(
            "SELECT id, name, period_ms FROM tags WHERE {} ORDER BY id",
            is_among("name", 1)
        );
        let mut statement = self.db.prepare(&sql)?;
        let tags = statement.query_map([filter.tags_as_json()], |row| {
            let (number, tag, period_ms): (_, String, u32) = row.try_into()?;
            Ok(StoredTag {
                number,
                tag: tag.into(),
                period: Duration::from_millis(period_ms.into()),
            })
        })?;
        Ok(tags.collect::<Result<_, _>>()?)
    }

    /// The visits of a filter, cut to its period, in order of their starts.
    pub fn visits(&self, filter: &Filter) -> Result<Vec<Visit>, HistoryError> {
        let mut statement = self
            .db
            .prepare(&format!("{} ORDER BY from_ms", visits_in_period()))?;
        let (tags, times_ms) = (filter.tags_as_json(), filter.times_ms());
        let visits = statement.query_map(
            params![tags, filter.zone, times_ms.start, times_ms.end],
            |row| {
                let (tag, zone, from_ms, to_ms): (String, _, _, _) = row.try_into()?;
                Ok(Visit {
                    tag: tag.into(),
                    zone,
                    from_ms,
                    to_ms,
                })
            },
        )?;
        Ok(visits.collect::<Result<_, _>>()?)
    }

    /// Hands over the fixes of a filter in order of time, each with the numbers of its tag and floor.
    /// Unlike [`Self::fixes`], it makes no text, and holds the file while `take` runs.
    pub fn scan(
        &self,
        filter: &Filter,
        mut take: impl FnMut(i64, i64, Sighting),
    ) -> Result<(), HistoryError> {
        let floor = if self.version < 3 { "0" } else { "floor" };
        let mut statement = self.db.prepare(&format!(
            "SELECT time_ms, serial, tag, x_mm, y_mm, radius_mm, {floor} FROM fixes
             WHERE (time_ms, serial) > (?2, ?3) AND time_ms < ?4
             AND (?1 IS NULL OR tag IN (SELECT id FROM tags WHERE {}))
             ORDER BY time_ms, serial LIMIT {PAGE}",
            is_among("name", 1)
        ))?;
        let (tags, times_ms) = (filter.tags_as_json(), filter.times_ms());
        let mut after = (times_ms.start, -1);
        loop {
            let before = after;
            let mut rows = statement.query(params![tags, after.0, after.1, times_ms.end])?;
            while let Some(row) = rows.next()? {
                let (time_ms, serial, tag, x_mm, y_mm, radius_mm, floor): (
                    i64,
                    i64,
                    i64,
                    i64,
                    i64,
                    i64,
                    i64,
                ) = row.try_into()?;
                let [x_m, y_m, radius_m] = [x_mm, y_mm, radius_mm].map(|mm| mm as f64 / 1000.0);
                take(
                    tag,
                    floor,
                    Sighting {
                        time_ms,
                        at: Point::new(x_m, y_m),
                        radius_m,
                    },
                );
                after = (time_ms, serial);
            }
            if after <= before {
                return Ok(());
            }
        }
    }
}
