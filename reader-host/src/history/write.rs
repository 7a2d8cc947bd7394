//! Adding to history, and taking from it.

use std::sync::Arc;
use std::time::Duration;

use plils_engine::Tag;
use rusqlite::{Connection, OptionalExtension, TransactionBehavior, params};

use super::{History, HistoryError};
use crate::time::Utc;
use crate::tracking::{Direction, Event, Located};

/// Rows deleted in one transaction, so that new events never wait long.
const CHUNK: i64 = 10_000;
/// Events and tags may fill about half of the size cap at this size each; fixes get the rest.
const CAP_BYTES_PER_EVENT: u64 = 400;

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
    /// An entry or exit.
    Event(Event),
    /// Events up to this id were published and could not be kept.
    Gap(i64),
    /// Ids up to this one are taken, although no event has them.
    SkippedIds(i64),
}

impl Record {
    /// The tag that it is about.
    pub fn tag(&self) -> Option<&str> {
        match self {
            Self::Fix { tag, .. } => Some(tag),
            Self::Event(event) => Some(&event.crossing.tag),
            Self::Gap(_) | Self::SkippedIds(_) => None,
        }
    }

    /// The event, if it is one.
    pub fn event(&self) -> Option<&Event> {
        match self {
            Self::Event(event) => Some(event),
            _ => None,
        }
    }
}

/// How much history to keep. The oldest goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The greatest age.
    pub retention: Duration,
    /// The file's greatest size.
    pub max_bytes: u64,
}

impl History {
    /// Adds all of `records` or none.
    pub fn append(&mut self, records: &[Record]) -> Result<(), HistoryError> {
        let db = self
            .db
            .transaction_with_behavior(TransactionBehavior::Immediate)?;
        for record in records {
            match record {
                Record::Fix {
                    tag,
                    input,
                    period,
                    located,
                } => {
                    self.serial = self.serial.wrapping_add(1);
                    add_fix(&db, tag, input, *period, located, self.serial)?;
                }
                Record::Event(event) => add_event(&db, event)?,
                Record::Gap(id) => mark_incomplete(&db, *id)?,
                Record::SkippedIds(id) => mark_taken(&db, *id)?,
            }
        }
        Ok(db.commit()?)
    }

    /// Deletes some of what is beyond `limits`, and says whether there may be more.
    pub fn prune(&mut self, limits: Limits, now: Utc) -> Result<bool, HistoryError> {
        let too_big = self.used_bytes()? > limits.max_bytes;
        let most_rows = (limits.max_bytes / CAP_BYTES_PER_EVENT) as i64;
        let chunk = most_rows.clamp(1, CHUNK);
        let surplus = |table: &str| -> rusqlite::Result<i64> {
            let count = format!("SELECT count(*) FROM {table}");
            let rows = if too_big {
                self.db.query_one(&count, [], |row| row.get(0))?
            } else {
                0
            };
            Ok((rows - most_rows).max(0))
        };
        let (surplus_events, surplus_tags) = (surplus("events")?, surplus("tags")?);
        let expiry_ms = now.minus(limits.retention).unix_ms;
        let deadline_ms = |crowded| if crowded { i64::MAX } else { expiry_ms };

        let db = self
            .db
            .transaction_with_behavior(TransactionBehavior::Immediate)?;
        let deleted = delete_fixes(&db, deadline_ms(too_big), chunk)?
            + delete_events(&db, deadline_ms(surplus_events > 0), chunk)?
            + delete_tags(&db, deadline_ms(surplus_tags > 0), chunk)?;
        db.commit()?;
        self.release_space_above(limits.max_bytes)?;
        Ok(deleted > 0)
    }

    /// Deletes every trace of a tag, and gives the number of its fixes and events.
    pub fn erase(&mut self, tag: &str) -> Result<(usize, usize), HistoryError> {
        const ITS_ID: &str = "(SELECT id FROM tags WHERE name = ?1)";
        let (mut fixes, mut from_ms) = (0, i64::MIN);
        // Searching takes no lock, so a running reader waits only for one stretch at a time.
        while let Some(until_ms) = self.stretch_end(from_ms)? {
            let stretch = format!("fixes WHERE tag = {ITS_ID} AND time_ms BETWEEN ?2 AND ?3");
            let bounds = params![tag, from_ms, until_ms];
            if self
                .db
                .prepare(&format!("SELECT 1 FROM {stretch}"))?
                .exists(bounds)?
            {
                fixes += self.db.execute(&format!("DELETE FROM {stretch}"), bounds)?;
            }
            from_ms = until_ms;
        }
        let db = self
            .db
            .transaction_with_behavior(TransactionBehavior::Immediate)?;
        fixes += db.execute(
            &format!("DELETE FROM fixes WHERE tag = {ITS_ID} AND time_ms >= ?2"),
            params![tag, from_ms],
        )?;
        let events = db.execute("DELETE FROM events WHERE tag = ?1", [tag])?;
        db.execute("DELETE FROM visits WHERE tag = ?1", [tag])?;
        db.execute("DELETE FROM tags WHERE name = ?1", [tag])?;
        db.commit()?;
        // The write-ahead log still holds the old pages.
        self.db.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?;
        Ok((fixes, events))
    }

    /// The size of what the file holds.
    pub fn used_bytes(&self) -> Result<u64, HistoryError> {
        let pages = self.pragma("page_count")? - self.pragma("freelist_count")?;
        Ok((pages * self.pragma("page_size")?).unsigned_abs())
    }

    /// A number that changes when another connection writes.
    pub fn foreign_writes(&self) -> Result<i64, HistoryError> {
        Ok(self.pragma("data_version")?)
    }

    fn pragma(&self, name: &str) -> rusqlite::Result<i64> {
        self.db.pragma_query_value(None, name, |row| row.get(0))
    }

    fn stretch_end(&self, from_ms: i64) -> rusqlite::Result<Option<i64>> {
        let sql = "SELECT time_ms FROM fixes WHERE time_ms > ?1 ORDER BY time_ms LIMIT 1 OFFSET ?2";
        self.db
            .query_one(sql, [from_ms, CHUNK], |row| row.get(0))
            .optional()
    }

    /// Free pages are otherwise kept for new fixes.
    fn release_space_above(&self, max_bytes: u64) -> rusqlite::Result<()> {
        let surplus = self.pragma("page_count")? - max_bytes as i64 / self.pragma("page_size")?;
        if surplus > 0 {
            self.db
                .pragma(None, "incremental_vacuum", surplus, |_| Ok(()))?;
        }
        Ok(())
    }
}

fn add_fix(
    db: &Connection,
    tag: &str,
    input: &str,
    period: Duration,
    Located { time, fix }: &Located,
    serial: u16,
) -> rusqlite::Result<()> {
    let [x_mm, y_mm, radius_mm] = [fix.position.x_m, fix.position.y_m, fix.radius_m]
        .map(|metres| (metres * 1000.0).round() as i64);
    let period_ms = period.as_millis() as i64;
    let id: i64 = db
        .prepare_cached(
            "INSERT INTO tags (name, time_ms, x_mm, y_mm, radius_mm, input, period_ms)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
             ON CONFLICT (name) DO UPDATE
             SET time_ms = ?2, x_mm = ?3, y_mm = ?4, radius_mm = ?5, input = ?6, period_ms = ?7
             RETURNING id",
        )?
        .query_one(
            params![tag, time.unix_ms, x_mm, y_mm, radius_mm, input, period_ms],
            |row| row.get(0),
        )?;
    db.prepare_cached("INSERT OR IGNORE INTO fixes VALUES (?1, ?2, ?3, ?4, ?5, ?6)")?
        .execute(params![time.unix_ms, serial, id, x_mm, y_mm, radius_mm])?;
    Ok(())
}

fn add_event(db: &Connection, Event { id, crossing }: &Event) -> rusqlite::Result<()> {
    let (time_ms, tag, zone) = (crossing.time.unix_ms, &*crossing.tag, &*crossing.zone);
    let (direction, cause): (&str, &str) = (crossing.direction.into(), crossing.cause.into());
    db.prepare_cached("INSERT INTO events VALUES (?1, ?2, ?3, ?4, ?5, ?6)")?
        .execute(params![id, time_ms, tag, zone, direction, cause])?;
    mark_taken(db, *id)?;
    match crossing.direction {
        Direction::Entry => db
            .prepare_cached("INSERT OR IGNORE INTO visits VALUES (?1, ?2, ?3, NULL)")?
            .execute(params![tag, zone, time_ms])?,
        // A tag that timed out was there until its last fix, not until the reader gave up on it.
        Direction::Exit => db
            .prepare_cached(
                "UPDATE visits
                 SET left_ms = max(entered_ms, min(?3, coalesce(
                     (SELECT time_ms FROM tags WHERE name = ?1), ?3)))
                 WHERE tag = ?1 AND zone = ?2 AND left_ms IS NULL",
            )?
            .execute(params![tag, zone, time_ms])?,
    };
    Ok(())
}

fn delete_fixes(db: &Connection, before_ms: i64, most: i64) -> rusqlite::Result<usize> {
    db.execute(
        "DELETE FROM fixes WHERE time_ms <= (SELECT max(time_ms) FROM
             (SELECT time_ms FROM fixes WHERE time_ms < ?1 ORDER BY time_ms LIMIT ?2))",
        [before_ms, most],
    )
}

/// Deletes in order of id, so that one number tells a client whether it has missed any.
fn delete_events(db: &Connection, before_ms: i64, most: i64) -> rusqlite::Result<usize> {
    let mut oldest = db.prepare("SELECT id, time_ms FROM events ORDER BY id LIMIT ?1")?;
    let mut last_to_go = None;
    for row in oldest.query_map([most], |row| <(i64, i64)>::try_from(row))? {
        match row? {
            (id, time_ms) if time_ms < before_ms => last_to_go = Some((id, time_ms)),
            _ => break,
        }
    }
    let Some((id, time_ms)) = last_to_go else {
        return Ok(0);
    };
    mark_incomplete(db, id)?;
    db.execute("DELETE FROM visits WHERE left_ms <= ?1", [time_ms])?;
    db.execute("DELETE FROM events WHERE id <= ?1", [id])
}

/// Spares the tags that fixes or open visits still refer to.
fn delete_tags(db: &Connection, before_ms: i64, most: i64) -> rusqlite::Result<usize> {
    db.execute(
        "DELETE FROM tags WHERE id IN (SELECT id FROM tags
             WHERE time_ms < min(?1, coalesce((SELECT min(time_ms) FROM fixes), ?1))
             AND name NOT IN (SELECT tag FROM visits WHERE left_ms IS NULL)
             ORDER BY time_ms LIMIT ?2)",
        [before_ms, most],
    )
}

fn mark_taken(db: &Connection, until_id: i64) -> rusqlite::Result<()> {
    let sql = "UPDATE event_ids SET newest = max(newest, ?1)";
    db.prepare_cached(sql)?.execute([until_id]).map(drop)
}

fn mark_incomplete(db: &Connection, until_id: i64) -> rusqlite::Result<()> {
    let sql = "UPDATE event_ids SET complete_after = max(complete_after, ?1)";
    db.execute(sql, [until_id])?;
    mark_taken(db, until_id)
}
