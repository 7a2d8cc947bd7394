//! Questions to history.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use plils_engine::{Fix, FloorName, Point, Tag};
use rusqlite::types::FromSqlError;
use rusqlite::{Row, Transaction, TransactionBehavior, params};
use schemars::JsonSchema;
use serde::Serialize;

use super::filter::is_among;
use super::{Filter, Floors, History, HistoryError, Kinds};
use crate::ingest::time::Utc;
use crate::tracking::{Crossing, Event, LastKnown, Located, Notice};

/// Fixes read at a time. An export whose output is not read must not hold the file, or the log
/// could not be emptied, nor an erased tag overwritten.
const PAGE: u32 = 2000;

/// The end of the log from which a question takes its notices.
#[derive(Clone, Copy)]
pub(super) enum Order {
    First,
    Last,
}

impl Order {
    /// The end of a query on `events` or `alerts`. Its parameters are the id to start after, the
    /// tags, the zone, two times and the most rows.
    pub(super) fn of_log(self) -> String {
        let direction = match self {
            Self::First => "ASC",
            Self::Last => "DESC",
        };
        format!(
            "WHERE id > ?1 AND {} AND (?3 IS NULL OR zone = ?3)
             AND time_ms >= ?4 AND time_ms < ?5 ORDER BY id {direction} LIMIT ?6",
            is_among("tag", 2)
        )
    }
}

/// One point of a track.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct StoredFix {
    /// When.
    pub time: Utc,
    /// The tag's id.
    #[schemars(with = "String")]
    pub tag: Tag,
    /// Metres to the right of the origin.
    pub x_m: f64,
    /// Metres up from the origin.
    pub y_m: f64,
    /// The fix's uncertainty.
    pub radius_m: f64,
    /// `ok`, or `outside` if it is beyond the outline.
    #[schemars(extend("enum" = ["ok", "outside"]))]
    pub status: &'static str,
    /// The floor, if the site had several.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub floor: Option<FloorName>,
}

impl StoredFix {
    pub(super) fn new(tag: Tag, Located { time, fix }: Located) -> Self {
        Self {
            time,
            tag,
            x_m: fix.position.x_m,
            y_m: fix.position.y_m,
            radius_m: fix.radius_m,
            status: fix.status(),
            floor: fix.floor.given(),
        }
    }

    /// Whether it passes a filter that wants `only` one of `floors`, or any. A fix from when the site
    /// had one floor is on the first.
    pub fn is_on(&self, floors: &Floors, only: Option<FloorName>) -> bool {
        only.is_none() || self.floor.or(floors.first()) == only
    }
}

/// A tag's last fix, with the zones that it has not left.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct LastPlace {
    /// The fix.
    #[serde(flatten)]
    pub fix: StoredFix,
    /// The zones.
    pub zones: Vec<Arc<str>>,
}

impl From<LastKnown> for LastPlace {
    fn from(known: LastKnown) -> Self {
        Self {
            fix: StoredFix::new(known.tag, known.located),
            zones: known.zones,
        }
    }
}

/// The time that one tag spent in one zone.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Dwell {
    /// The tag's id.
    pub tag: String,
    /// The zone's name.
    pub zone: String,
    /// Its stays there.
    pub visits: u32,
    /// Their length in all. A stay that goes on counts up to the tag's last fix.
    pub time_s: f64,
    /// The zone's floor, if it is on one of several.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub floor: Option<FloorName>,
}

impl History {
    /// The last known places of up to `most` of a filter's tags: those in a zone first, then the
    /// most recent.
    pub fn last_known(&self, filter: &Filter, most: usize) -> Result<Vec<LastKnown>, HistoryError> {
        let mut zones = self
            .db
            .prepare("SELECT zone FROM visits WHERE tag = ?1 AND left_ms IS NULL ORDER BY zone")?;
        let mut tags = self.db.prepare(&format!(
            "SELECT time_ms, name, x_mm, y_mm, radius_mm, {}, input, period_ms FROM tags
             WHERE {}
             ORDER BY name IN (SELECT tag FROM visits WHERE left_ms IS NULL) DESC, time_ms DESC
             LIMIT ?2",
            self.later_columns_of("tags"),
            is_among("name", 1)
        ))?;
        let most = i64::try_from(most).unwrap_or(i64::MAX);
        let rows = tags.query_map(params![filter.tags_as_json(), most], |row| {
            let (tag, located) = located(row)?;
            let zones = zones.query_map([&*tag], |row| row.get::<_, Arc<str>>(0))?;
            Ok(LastKnown {
                located,
                input: row.get(7)?,
                period: Duration::from_millis(row.get::<_, u32>(8)?.into()),
                zones: zones.collect::<Result<_, _>>()?,
                tag,
            })
        })?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    /// Hands over fixes in order of time until `take` breaks: for each tag, only the first in
    /// each interval of `step_ms`, if that is above 0, and any on another floor than the one before.
    /// The file is not held while `take` runs.
    pub fn fixes<B>(
        &self,
        filter: &Filter,
        step_ms: i64,
        mut take: impl FnMut(StoredFix) -> ControlFlow<B>,
    ) -> Result<Option<B>, HistoryError> {
        let mut statement = self.db.prepare(&format!(
            "SELECT fixes.time_ms, name, fixes.x_mm, fixes.y_mm, fixes.radius_mm, {}, serial
             FROM fixes CROSS JOIN tags ON id = tag
             WHERE (fixes.time_ms, serial) > (?2, ?3) AND fixes.time_ms < ?4
             AND (?1 IS NULL OR tag IN (SELECT id FROM tags WHERE {}))
             ORDER BY fixes.time_ms, serial LIMIT {PAGE}",
            self.later_columns_of("fixes"),
            is_among("name", 1)
        ))?;
        let (tags, times_ms) = (filter.tags_as_json(), filter.times_ms());
        let (mut after, mut last_intervals) = ((times_ms.start, -1), HashMap::new());
        loop {
            let bounds = params![tags, after.0, after.1, times_ms.end];
            let page: Vec<_> = statement
                .query_map(bounds, |row| Ok((located(row)?, row.get::<_, i64>(7)?)))?
                .collect::<Result<_, _>>()?;
            let before = after;
            for ((tag, located), serial) in page {
                after = (located.time.unix_ms, serial);
                if step_ms > 0 {
                    let interval = (located.time.unix_ms.div_euclid(step_ms), located.fix.floor);
                    if last_intervals.insert(tag.clone(), interval) == Some(interval) {
                        continue;
                    }
                }
                if let ControlFlow::Break(reason) = take(StoredFix::new(tag, located)) {
                    return Ok(Some(reason));
                }
            }
            if after <= before {
                return Ok(None);
            }
        }
    }

    /// `outside` and the floor's name for a row of `table`, which earlier formats lack.
    pub(super) fn later_columns_of(&self, table: &str) -> String {
        match self.version {
            1 => "FALSE, ''".to_owned(),
            2 => format!("{table}.outside, ''"),
            _ => format!(
                "{table}.outside,
                 coalesce((SELECT floors.name FROM floors WHERE floors.id = {table}.floor), '')"
            ),
        }
    }

    /// The first `most` notices with an id above `after`, in order.
    pub fn notices(
        &self,
        filter: &Filter,
        after: i64,
        most: usize,
    ) -> Result<Vec<Notice>, HistoryError> {
        let mut notices = self.select_notices(filter, after, most, Order::First)?;
        notices.truncate(most);
        Ok(notices)
    }

    /// The last `most` notices, in order.
    pub fn latest_notices(
        &self,
        filter: &Filter,
        most: usize,
    ) -> Result<Vec<Notice>, HistoryError> {
        let mut notices = self.select_notices(filter, 0, most, Order::Last)?;
        Ok(notices.split_off(notices.len().saturating_sub(most)))
    }

    /// Up to `most` of each kind, in order.
    fn select_notices(
        &self,
        filter: &Filter,
        after: i64,
        most: usize,
        order: Order,
    ) -> Result<Vec<Notice>, HistoryError> {
        let mut notices = Vec::new();
        // So that both tables are read as they are at one moment.
        let _snapshot = Transaction::new_unchecked(&self.db, TransactionBehavior::Deferred)?;
        if filter.kinds != Kinds::Alerts {
            let events = self.select_events(filter, after, most, order)?;
            notices.extend(events.into_iter().map(Notice::Zone));
        }
        if filter.kinds != Kinds::Zones {
            let alerts = self.select_alerts(filter, after, most, order)?;
            notices.extend(alerts.into_iter().map(Notice::Alert));
        }
        notices.sort_by_key(Notice::id);
        Ok(notices)
    }

    fn select_events(
        &self,
        filter: &Filter,
        after: i64,
        most: usize,
        order: Order,
    ) -> Result<Vec<Event>, HistoryError> {
        let mut statement = self.db.prepare(&format!(
            "SELECT id, time_ms, tag, zone, type, cause FROM events {}",
            order.of_log()
        ))?;
        let (tags, times_ms) = (filter.tags_as_json(), filter.times_ms());
        // A search is made on the rows as they come, so it needs all of them.
        let limit = filter.search.as_ref().map_or(most as i64, |_| -1);
        let bounds = params![
            after,
            tags,
            filter.zone,
            times_ms.start,
            times_ms.end,
            limit
        ];
        let rows = statement.query_map(bounds, |row| {
            let crossing = Crossing {
                time: Utc {
                    unix_ms: row.get(1)?,
                },
                tag: row.get::<_, String>(2)?.into(),
                zone: row.get(3)?,
                direction: parsed(row, 4)?,
                cause: parsed(row, 5)?,
            };
            Ok(Event {
                id: row.get(0)?,
                crossing,
            })
        })?;
        let found = rows.filter(|row| !row.as_ref().is_ok_and(|it| !filter.finds(&it.crossing)));
        Ok(found.take(most).collect::<Result<_, _>>()?)
    }

    /// The id above which no event is missing.
    pub fn complete_after(&self) -> Result<i64, HistoryError> {
        let sql = "SELECT complete_after FROM event_ids";
        Ok(self.db.query_one(sql, [], |row| row.get(0))?)
    }

    /// The largest event id that history has known, or 0.
    pub fn newest_event_id(&self) -> Result<i64, HistoryError> {
        let sql = "SELECT newest FROM event_ids";
        Ok(self.db.query_one(sql, [], |row| row.get(0))?)
    }

    /// Whether anything is stored about a tag.
    pub fn knows(&self, tag: &str) -> Result<bool, HistoryError> {
        let mut statement = self
            .db
            .prepare_cached("SELECT 1 FROM tags WHERE name = ?1")?;
        Ok(statement.exists([tag])?)
    }

    /// The time spent in each zone, for up to `most` pairs of tag and zone.
    pub fn dwell(&self, filter: &Filter, most: usize) -> Result<Vec<Dwell>, HistoryError> {
        let mut statement = self.db.prepare(&format!(
            "SELECT tag, zone, count(*), sum(to_ms - from_ms) / 1000.0 FROM ({})
             GROUP BY tag, zone ORDER BY tag, zone LIMIT ?5",
            visits_in_period()
        ))?;
        let most = i64::try_from(most).unwrap_or(i64::MAX);
        let (tags, times_ms) = (filter.tags_as_json(), filter.times_ms());
        let bounds = params![tags, filter.zone, times_ms.start, times_ms.end, most];
        let rows = statement.query_map(bounds, |row| {
            let (tag, zone, visits, time_s) = row.try_into()?;
            Ok(Dwell {
                tag,
                zone,
                visits,
                time_s,
                floor: None,
            })
        })?;
        Ok(rows.collect::<Result<_, _>>()?)
    }
}

/// The query for visits, cut to a period. Its parameters are the tags, the zone and two times.
pub(super) fn visits_in_period() -> String {
    format!(
        "SELECT tag, zone, max(entered_ms, ?3) AS from_ms, min(until_ms, ?4) AS to_ms
         FROM (SELECT tag, zone, entered_ms,
                      coalesce(left_ms, max(entered_ms, time_ms), entered_ms) AS until_ms
               FROM visits LEFT JOIN tags ON name = tag)
         WHERE {} AND (?2 IS NULL OR zone = ?2)
         AND until_ms >= ?3 AND entered_ms < ?4 AND ?3 < ?4",
        is_among("tag", 1)
    )
}

/// Reads a row that starts with a time, a tag, x, y, a radius, `outside` and a floor.
pub(super) fn located(row: &Row) -> rusqlite::Result<(Tag, Located)> {
    let metres = |column| row.get::<_, i64>(column).map(|mm| mm as f64 / 1000.0);
    let time = Utc {
        unix_ms: row.get(0)?,
    };
    let fix = Fix {
        outside: row.get(5)?,
        floor: parsed(row, 6)?,
        ..Fix::new(Point::new(metres(2)?, metres(3)?), metres(4)?)
    };
    Ok((row.get::<_, String>(1)?.into(), Located { time, fix }))
}

pub(super) fn parsed<T: FromStr>(row: &Row, column: usize) -> rusqlite::Result<T> {
    let name = row.get_ref(column)?.as_str()?;
    Ok(name.parse().or(Err(FromSqlError::InvalidType))?)
}
