//! Reading all the fixes and visits of a period, as fast as SQLite gives them.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use plils_engine::{Point, Tag};
use rusqlite::{Rows, params};

use super::filter::is_among;
use super::query::visits_in_period;
use super::{Filter, History, HistoryError};
use crate::tracking::usage::{Sighting, Visit};

/// Fixes read at a time. In between the file is let go, so that its log can be emptied.
const PAGE: usize = 4096;
const PAGES_AHEAD: usize = 8;

/// A fix, with the numbers that history has for its tag and floor.
#[derive(Clone, Copy, Debug)]
pub struct NumberedFix {
    /// See [`History::tags`].
    pub tag: i64,
    /// See [`History::numbered_floors`].
    pub floor: i64,
    /// When and where.
    pub sighting: Sighting,
}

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

    /// Hands over the fixes of a filter in order of time. Unlike [`Self::fixes`] it makes no text, and
    /// `take` runs on a second thread, since reading alone is two thirds of a report's work.
    pub fn scan(
        &self,
        filter: &Filter,
        take: impl FnMut(NumberedFix) + Send,
    ) -> Result<(), HistoryError> {
        // Each column costs a tenth of the time, and most sites have no use for this one.
        let has_floors = self.numbered_floors()?.len() > 1;
        let floor = if has_floors { ", floor" } else { "" };
        let mut statement = self.db.prepare(&format!(
            "SELECT time_ms, tag, x_mm, y_mm, radius_mm{floor} FROM fixes
             WHERE time_ms >= ?2 AND time_ms < ?3
             AND (?1 IS NULL OR tag IN (SELECT id FROM tags WHERE {})) ORDER BY time_ms, serial",
            is_among("name", 1)
        ))?;
        let (tags, times_ms) = (filter.tags_as_json(), filter.times_ms());
        thread::scope(|scope| {
            let (pages, arrivals) = mpsc::sync_channel::<Vec<_>>(PAGES_AHEAD);
            scope.spawn(|| arrivals.into_iter().flatten().for_each(take));
            let mut from_ms = times_ms.start;
            loop {
                let page = read_page(
                    statement.query(params![tags, from_ms, times_ms.end])?,
                    has_floors,
                )?;
                match page.last() {
                    Some(last) => from_ms = last.sighting.time_ms + 1,
                    None => return Ok(()),
                }
                _ = pages.send(page);
            }
        })
    }
}

/// A page ends between milliseconds, so that the next one neither repeats nor skips.
fn read_page(mut rows: Rows, has_floors: bool) -> rusqlite::Result<Vec<NumberedFix>> {
    let mut page = Vec::<NumberedFix>::with_capacity(PAGE);
    while let Some(row) = rows.next()? {
        let number = |column| Ok::<_, rusqlite::Error>(row.get_ref(column)?.as_i64()?);
        let metres = |column| number(column).map(|mm| mm as f64 / 1000.0);
        let time_ms = number(0)?;
        if page.len() >= PAGE
            && page
                .last()
                .is_some_and(|last| last.sighting.time_ms < time_ms)
        {
            break;
        }
        let (at, radius_m) = (Point::new(metres(2)?, metres(3)?), metres(4)?);
        let sighting = Sighting {
            time_ms,
            at,
            radius_m,
        };
        page.push(NumberedFix {
            tag: number(1)?,
            floor: if has_floors { number(5)? } else { 0 },
            sighting,
        });
    }
    Ok(page)
}
