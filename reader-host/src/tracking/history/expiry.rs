//! Keeping history within its age and size.
//!
//! The system clock alone cannot tell a record's age: it may be years ahead, or at 1970. So history
//! notes the *spans* of time that the clock has run through, and doubts the gaps between them.
//! A gap is time with the reader off or a clock that leapt, and nothing tells which. So a short one
//! counts only once the clock has run on for as long again, and a long one never does. A record
//! expires when it is too old both by that count and by the clock.

use std::ops::Range;
use std::time::Duration;

use plils_site::config;
use rusqlite::{Connection, OptionalExtension};

use super::write::mark_incomplete;
use super::{CHUNK, History, HistoryError};
use crate::ingest::time::{ClockStep, Utc};

/// Each table but that of fixes may keep a row for this many bytes of the size cap. Together they
/// then fill about half of it, and fixes get the rest.
const CAP_BYTES_PER_ROW: u64 = 500;
/// A gap of up to one part in this many of the retention can come to count. That covers a weekend
/// with the reader off, and bounds the cost of a clock that is never put right.
const BELIEVED_PART: i64 = 10;
/// A span's end is stored this often, so that an idle reader seldom writes.
const NOTE_EVERY_MS: i64 = 30_000;
/// Records lie up to this far beyond the stored ends of their span.
const SLACK_MS: i64 = 2 * NOTE_EVERY_MS;

/// How much history to keep. The oldest goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The greatest age.
    pub retention: Duration,
    /// The file's greatest size.
    pub max_bytes: u64,
}

impl Limits {
    /// Those that a site's `[history]` table gives.
    pub fn of(config: &config::History) -> Self {
        Self {
            retention: Duration::from_secs_f64(config.keep_days * 86_400.0),
            max_bytes: u64::from(config.max_mb) * 1_000_000,
        }
    }

    fn retention_ms(self) -> i64 {
        self.retention.as_millis().try_into().unwrap_or(i64::MAX)
    }
}

impl History {
    /// Notes that the clock shows `now`, when `elapsed` has surely passed since the last note.
    /// Gives the leap that it has made, if that will never count. Nothing grows old unless this is
    /// called, and it must be called before anything is added by a clock that the file has not met.
    pub fn note_time(
        &mut self,
        limits: Limits,
        now: Utc,
        elapsed: Duration,
    ) -> Result<Option<ClockStep>, HistoryError> {
        let (now_ms, retention_ms) = (now.unix_ms, limits.retention_ms());
        let db = self.db.transaction()?;
        // A history with no span has run up to its last record, of those that are not in the future.
        db.execute(
            "INSERT INTO spans (from_ms, to_ms)
             SELECT ?2, coalesce((SELECT max(time_ms) FROM fixes WHERE time_ms <= ?1),
                                 (SELECT max(time_ms) FROM events WHERE time_ms <= ?1), ?1)
             WHERE NOT EXISTS (SELECT 1 FROM spans)",
            [now_ms, i64::MIN],
        )?;
        let last = "SELECT id, to_ms FROM spans ORDER BY id DESC LIMIT 1";
        let (id, to_ms): (i64, i64) = db.query_one(last, [], |row| row.try_into())?;
        let step_ms = now_ms.saturating_sub(to_ms);
        let gap_ms = step_ms.saturating_sub(elapsed.as_millis() as i64);
        let is_gap = step_ms < -SLACK_MS || gap_ms > SLACK_MS;
        let has_leapt = is_gap && !(0..=retention_ms / BELIEVED_PART).contains(&step_ms);
        if is_gap {
            db.execute(
                "INSERT INTO spans (from_ms, to_ms) VALUES (?1, ?1)",
                [now_ms],
            )?;
        } else if step_ms >= NOTE_EVERY_MS.min(retention_ms / BELIEVED_PART) {
            db.execute("UPDATE spans SET to_ms = ?1 WHERE id = ?2", [now_ms, id])?;
        }
        db.commit()?;
        Ok(has_leapt.then_some(ClockStep {
            from: Utc { unix_ms: to_ms },
            to: now,
        }))
    }

    /// Deletes some of what is beyond `limits`, and says whether there may be more.
    pub fn prune(&mut self, limits: Limits, now: Utc) -> Result<bool, HistoryError> {
        let too_big = self.used_bytes()? > limits.max_bytes;
        let most_rows = (limits.max_bytes / CAP_BYTES_PER_ROW) as i64;
        let chunk = most_rows.clamp(1, CHUNK);
        let db = self.db.transaction()?;
        let spans: Vec<_> = db
            .prepare("SELECT from_ms, to_ms FROM spans ORDER BY id DESC")?
            .query_map([], |row| Ok(row.get(0)?..row.get(1)?))?
            .collect::<Result<_, _>>()?;
        let (expired, spans_in_use) = expired(&spans, limits.retention_ms(), now.unix_ms);
        let mut deleted = 0;
        for (table, delete) in DELETIONS {
            let is_crowded = || {
                let sql = format!("SELECT count(*) > ?1 FROM {table}");
                db.query_one(&sql, [most_rows], |row| row.get(0))
            };
            // Fixes come last, and need not make room that the others have just made.
            let must_shrink = || {
                if table == "fixes" {
                    Ok(deleted == 0)
                } else {
                    is_crowded()
                }
            };
            if too_big && must_shrink()? {
                deleted += delete(&db, &(i64::MIN..i64::MAX), chunk)?;
            }
            for times_ms in &expired {
                deleted += delete(&db, times_ms, chunk)?;
            }
        }
        if deleted == 0 {
            db.execute(
                "DELETE FROM spans WHERE id NOT IN (SELECT id FROM spans ORDER BY id DESC LIMIT ?1)",
                [spans_in_use.max(1)],
            )?;
        }
        db.commit()?;
        self.release_space_above(limits.max_bytes)?;
        Ok(deleted > 0)
    }

    /// The size of what the file holds.
    pub fn used_bytes(&self) -> Result<u64, HistoryError> {
        let pages = self.pragma("page_count")? - self.pragma("freelist_count")?;
        Ok((pages * self.pragma("page_size")?).unsigned_abs())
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

/// The times whose records have expired, and how many of `spans`, newest first, are still needed.
fn expired(spans: &[Range<i64>], retention_ms: i64, now_ms: i64) -> (Vec<Range<i64>>, u32) {
    let by_the_clock = now_ms.saturating_sub(retention_ms)..now_ms + SLACK_MS;
    let mut kept = vec![by_the_clock];
    let (mut left_ms, mut horizon_ms, mut in_use) = (retention_ms, i64::MIN, 0);
    let (mut run_since_ms, mut resumed_ms) = (0_i64, i64::MAX);
    for span in spans {
        let (length_ms, end_ms) = (span.end.saturating_sub(span.start), span.end + SLACK_MS);
        let gap_ms = resumed_ms.saturating_sub(span.end);
        if (0..=run_since_ms.min(retention_ms / BELIEVED_PART)).contains(&gap_ms) {
            left_ms = left_ms.saturating_sub(gap_ms);
        }
        run_since_ms = run_since_ms.saturating_add(length_ms);
        // A leap that the clock later took back was no time off.
        resumed_ms = resumed_ms.min(span.start);
        if left_ms <= 0 {
            horizon_ms = horizon_ms.max(end_ms);
            continue;
        }
        if length_ms < left_ms {
            kept.push(span.start - SLACK_MS..end_ms);
        } else {
            horizon_ms = span.end.saturating_sub(left_ms);
            kept.push(horizon_ms..end_ms);
        }
        (left_ms, in_use) = (left_ms - length_ms, in_use + 1);
    }
    kept.push(horizon_ms..i64::MAX);
    kept.sort_by_key(|times_ms| times_ms.start);
    let (mut expired, mut from_ms) = (Vec::new(), i64::MIN);
    for times_ms in kept {
        expired.push(from_ms..times_ms.start);
        from_ms = from_ms.max(times_ms.end);
    }
    expired.retain(|times_ms| !times_ms.is_empty());
    (expired, in_use)
}

/// Deletes about so many of the earliest rows within some times, and gives their number.
type Deletion = fn(&Connection, &Range<i64>, i64) -> rusqlite::Result<usize>;

const DELETIONS: [(&str, Deletion); 5] = [
    ("events", |db, times_ms, most| {
        delete_notices(db, "events", times_ms, most)
    }),
    ("alerts", |db, times_ms, most| {
        delete_notices(db, "alerts", times_ms, most)
    }),
    ("visits", delete_visits),
    ("tags", delete_tags),
    ("fixes", delete_fixes),
];

fn delete_fixes(db: &Connection, times_ms: &Range<i64>, most: i64) -> rusqlite::Result<usize> {
    db.execute(
        "DELETE FROM fixes WHERE time_ms >= ?1 AND time_ms <= (SELECT max(time_ms) FROM
             (SELECT time_ms FROM fixes WHERE time_ms >= ?1 AND time_ms < ?2
              ORDER BY time_ms LIMIT ?3))",
        [times_ms.start, times_ms.end, most],
    )
}

fn delete_notices(
    db: &Connection,
    table: &str,
    times_ms: &Range<i64>,
    most: i64,
) -> rusqlite::Result<usize> {
    let ids = format!(
        "SELECT id FROM {table} WHERE time_ms >= ?1 AND time_ms < ?2 ORDER BY time_ms LIMIT ?3"
    );
    let bounds = [times_ms.start, times_ms.end, most];
    let highest = format!("SELECT id FROM ({ids}) ORDER BY id DESC LIMIT 1");
    let Some(id) = db
        .query_one(&highest, bounds, |row| row.get(0))
        .optional()?
    else {
        return Ok(0);
    };
    mark_incomplete(db, id)?;
    db.execute(&format!("DELETE FROM {table} WHERE id IN ({ids})"), bounds)
}

fn delete_visits(db: &Connection, times_ms: &Range<i64>, most: i64) -> rusqlite::Result<usize> {
    db.execute(
        "DELETE FROM visits WHERE rowid IN (SELECT rowid FROM visits
             WHERE left_ms >= ?1 AND left_ms < ?2 ORDER BY left_ms LIMIT ?3)",
        [times_ms.start, times_ms.end, most],
    )
}

/// Spares the tags that fixes or open visits still refer to.
fn delete_tags(db: &Connection, times_ms: &Range<i64>, most: i64) -> rusqlite::Result<usize> {
    db.execute(
        "DELETE FROM tags WHERE id IN (SELECT id FROM tags
             WHERE time_ms >= ?1 AND time_ms < ?2
             AND coalesce(max(time_ms, ahead_ms) < (SELECT min(time_ms) FROM fixes), TRUE)
             AND name NOT IN (SELECT tag FROM visits WHERE left_ms IS NULL)
             ORDER BY time_ms LIMIT ?3)",
        [times_ms.start, times_ms.end, most],
    )
}
