//! Adding to history.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use plils_engine::{FloorName, Tag};
use rusqlite::{Connection, params};

use super::{Delivery, History, HistoryError, alerts, deliveries, floors};
use crate::ingest::time::{ClockStep, Utc};
use crate::tracking::{Cause, Direction, Episode, Event, LastKnown, Located, Notice};

/// A tag with no fix for longer is not being watched. The schema's trigger has the same figure.
pub const WATCHED_MS: i64 = 15 * 60 * 1000;
/// Rounds that come in a burst are dated up to this far ahead, to keep them apart.
const AHEAD_MS: i64 = 1000;

/// Something to remember.
#[derive(Clone, Debug)]
pub enum Record {
    /// A tag's fix.
    Fix {
        /// Its id.
        tag: Tag,
        /// The input that delivered it.
        input: Arc<str>,
        /// How often it reports.
        period: Duration,
        /// Where and when.
        located: Located,
    },
    /// An entry, an exit, or the raising or clearing of an alert.
    Notice(Notice),
    /// An alert's condition has begun to hold.
    EpisodeBegan(Episode),
    /// It has ended before the alert was raised.
    EpisodeLapsed(Episode),
    /// These episodes go on, and no others, whatever the stored alerts say.
    Episodes(Vec<Episode>),
    /// The site's webhooks have got this far.
    Deliveries(Vec<Delivery>),
    /// The tag left this zone while nobody watched, so its visit ends at its last stored fix.
    LeftUnseen(Tag, Arc<str>),
    /// Events up to this id were published and could not be kept.
    Gap(i64),
    /// Ids up to this one are taken, although no event has them.
    SkippedIds(i64),
    /// These tags are in zones, and no others, whatever the stored events say.
    Occupants(Vec<LastKnown>),
    /// The records that follow are dated by another setting of the clock.
    ClockStep(ClockStep),
    /// Floors' old names, each with its new one. The only floor of a site has an empty name.
    FloorsRenamed(Vec<(FloorName, FloorName)>),
}

impl Record {
    /// Takes out what it says of `erased`, and tells whether anything is left.
    pub fn outlasts(&mut self, erased: &str) -> bool {
        match self {
            Self::Fix { tag, .. } | Self::LeftUnseen(tag, _) => **tag != *erased,
            Self::Notice(notice) => **notice.tag() != *erased,
            Self::EpisodeBegan(episode) | Self::EpisodeLapsed(episode) => *episode.tag != *erased,
            Self::Episodes(episodes) => {
                episodes.retain(|episode| *episode.tag != *erased);
                true
            }
            Self::Occupants(occupants) => {
                occupants.retain(|known| *known.tag != *erased);
                true
            }
            Self::Deliveries(_)
            | Self::Gap(_)
            | Self::SkippedIds(_)
            | Self::ClockStep(_)
            | Self::FloorsRenamed(_) => true,
        }
    }
}

impl History {
    /// Adds all of `records` or none.
    pub fn append(&mut self, records: &[Record]) -> Result<(), HistoryError> {
        let db = self.db.transaction()?;
        for record in records {
            match record {
                Record::Fix {
                    tag,
                    input,
                    period,
                    located,
                } => {
                    self.serial = self.serial.wrapping_add(1);
                    let id = set_last_fix(&db, tag, input, *period, located)?;
                    add_fix(&db, id, located, self.serial)?;
                }
                Record::Notice(notice) => {
                    mark_taken(&db, notice.id())?;
                    match notice {
                        Notice::Zone(event) => add_event(&db, event)?,
                        Notice::Alert(event) => alerts::add(&db, event)?,
                    }
                }
                Record::EpisodeBegan(episode) => alerts::set_episode(&db, episode)?,
                Record::EpisodeLapsed(episode) => alerts::end_episode(&db, episode)?,
                Record::Episodes(episodes) => alerts::replace_episodes(&db, episodes)?,
                Record::Deliveries(all) => deliveries::replace(&db, all)?,
                Record::LeftUnseen(tag, zone) => close_visit(&db, tag, zone, None)?,
                Record::Gap(id) => mark_incomplete(&db, *id)?,
                Record::SkippedIds(id) => mark_taken(&db, *id)?,
                Record::Occupants(occupants) => set_occupants(&db, occupants)?,
                Record::ClockStep(step) => redate(&db, *step)?,
                Record::FloorsRenamed(names) => floors::rename(&db, names)?,
            }
        }
        Ok(db.commit()?)
    }
}

fn millimetres(Located { fix, .. }: &Located) -> [i64; 3] {
    [fix.position.x_m, fix.position.y_m, fix.radius_m]
        .map(|metres| (metres * 1000.0).round() as i64)
}

/// Gives the id of the tag's row.
fn set_last_fix(
    db: &Connection,
    tag: &str,
    input: &str,
    period: Duration,
    located: &Located,
) -> rusqlite::Result<i64> {
    let [x_mm, y_mm, radius_mm] = millimetres(located);
    let (time_ms, period_ms) = (located.time.unix_ms, period.as_millis() as i64);
    let (outside, floor) = (located.fix.outside, floors::id(db, located.fix.floor)?);
    db.prepare_cached(
        "INSERT INTO tags (name, time_ms, x_mm, y_mm, radius_mm, input, period_ms, outside, floor)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)
         ON CONFLICT (name) DO UPDATE
         SET time_ms = ?2, x_mm = ?3, y_mm = ?4, radius_mm = ?5, input = ?6, outside = ?8,
             floor = ?9, period_ms = iif(?7 > 0, ?7, period_ms), ahead_ms = max(ahead_ms, time_ms)
         RETURNING id",
    )?
    .query_one(
        params![
            tag, time_ms, x_mm, y_mm, radius_mm, input, period_ms, outside, floor
        ],
        |row| row.get(0),
    )
}

fn add_fix(db: &Connection, tag_id: i64, located: &Located, serial: u16) -> rusqlite::Result<()> {
    let [x_mm, y_mm, radius_mm] = millimetres(located);
    let (time_ms, outside) = (located.time.unix_ms, located.fix.outside);
    let floor = floors::id(db, located.fix.floor)?;
    db.prepare_cached("INSERT OR IGNORE INTO fixes VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)")?
        .execute(params![
            time_ms, serial, tag_id, x_mm, y_mm, radius_mm, outside, floor
        ])
        .map(drop)
}

fn add_event(db: &Connection, Event { id, crossing }: &Event) -> rusqlite::Result<()> {
    let (time, tag, zone) = (crossing.time, &*crossing.tag, &*crossing.zone);
    let (direction, cause): (&str, &str) = (crossing.direction.into(), crossing.cause.into());
    db.prepare_cached("INSERT OR REPLACE INTO events VALUES (?1, ?2, ?3, ?4, ?5, ?6)")?
        .execute(params![id, time.unix_ms, tag, zone, direction, cause])?;
    match (crossing.direction, crossing.cause) {
        (Direction::Entry, _) => open_visit(db, tag, zone, time),
        (Direction::Exit, Cause::Moved) => close_visit(db, tag, zone, Some(time)),
        // It was there until its last fix, not until the reader gave up on it.
        (Direction::Exit, Cause::TimedOut | Cause::ZoneRemoved) => close_visit(db, tag, zone, None),
    }
}

fn open_visit(db: &Connection, tag: &str, zone: &str, time: Utc) -> rusqlite::Result<()> {
    db.prepare_cached("INSERT OR IGNORE INTO visits VALUES (?1, ?2, ?3, NULL)")?
        .execute(params![tag, zone, time.unix_ms])
        .map(drop)
}

/// Ends a visit at `time`, or else at the tag's last stored fix.
fn close_visit(db: &Connection, tag: &str, zone: &str, time: Option<Utc>) -> rusqlite::Result<()> {
    db.prepare_cached(
        "UPDATE visits
         SET left_ms = max(entered_ms,
             coalesce(?3, (SELECT time_ms FROM tags WHERE name = ?1), entered_ms))
         WHERE tag = ?1 AND zone = ?2 AND left_ms IS NULL",
    )?
    .execute(params![tag, zone, time.map(|time| time.unix_ms)])
    .map(drop)
}

fn set_occupants(db: &Connection, occupants: &[LastKnown]) -> rusqlite::Result<()> {
    let going_on: HashSet<(&str, &str)> = (occupants.iter())
        .flat_map(|known| known.zones.iter().map(|zone| (&*known.tag, &**zone)))
        .collect();
    let open: Vec<(String, String)> = db
        .prepare("SELECT tag, zone FROM visits WHERE left_ms IS NULL")?
        .query_map([], |row| row.try_into())?
        .collect::<Result<_, _>>()?;
    for (tag, zone) in &open {
        if !going_on.contains(&(tag, zone)) {
            close_visit(db, tag, zone, None)?;
        }
    }
    for known in occupants {
        set_last_fix(db, &known.tag, &known.input, known.period, &known.located)?;
        for zone in &known.zones {
            open_visit(db, &known.tag, zone, known.located.time)?;
        }
    }
    Ok(())
}

/// What a clock dated before it was set gets its true dates. After any other step it is not known
/// which side is right, so only the visits under way are carried over, which keeps their lengths.
fn redate(db: &Connection, step: ClockStep) -> rusqlite::Result<()> {
    let Some(by_ms) = step.correction_ms() else {
        return Ok(());
    };
    let until_ms = step.from.unix_ms + AHEAD_MS;
    if step.from < Utc::EARLIEST_SET && step.to >= Utc::EARLIEST_SET {
        for (table, column) in [
            ("fixes", "time_ms"),
            ("events", "time_ms"),
            ("alerts", "time_ms"),
            ("alerts", "since_ms"),
            ("episodes", "since_ms"),
            ("episodes", "raised_ms"),
            ("tags", "time_ms"),
            ("visits", "entered_ms"),
            ("visits", "left_ms"),
        ] {
            let sql = format!(
                "UPDATE OR IGNORE {table} SET {column} = {column} + ?1 WHERE {column} <= ?2"
            );
            db.execute(&sql, [by_ms, until_ms])?;
        }
        db.execute("DELETE FROM spans WHERE to_ms <= ?1", [until_ms])?;
        return Ok(());
    }
    let bounds = [by_ms, step.from.unix_ms - WATCHED_MS, until_ms];
    db.execute(
        "UPDATE visits SET entered_ms = entered_ms + ?1
         WHERE left_ms IS NULL AND tag IN (SELECT name FROM tags WHERE time_ms BETWEEN ?2 AND ?3)",
        bounds,
    )?;
    db.execute(
        "UPDATE tags SET time_ms = time_ms + ?1, ahead_ms = max(ahead_ms, time_ms)
         WHERE time_ms BETWEEN ?2 AND ?3 AND name IN (SELECT tag FROM visits WHERE left_ms IS NULL)",
        bounds,
    )?;
    Ok(())
}

fn mark_taken(db: &Connection, until_id: i64) -> rusqlite::Result<()> {
    let sql = "UPDATE event_ids SET newest = max(newest, ?1)";
    db.prepare_cached(sql)?.execute([until_id]).map(drop)
}

pub(super) fn mark_incomplete(db: &Connection, until_id: i64) -> rusqlite::Result<()> {
    let sql = "UPDATE event_ids SET complete_after = max(complete_after, ?1)";
    db.execute(sql, [until_id])?;
    mark_taken(db, until_id)
}
