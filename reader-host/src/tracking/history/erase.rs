//! Deleting every trace of a tag, in steps between which history can be written.

use std::thread;
use std::time::Duration;

use rusqlite::{OptionalExtension, params};

use super::{CHUNK, History, HistoryError, alerts};

const ITS_FIXES: &str = "fixes WHERE tag = (SELECT id FROM tags WHERE name = ?1)";
/// This program's own queries let go of the write-ahead log well within all these tries.
const FLUSH_TRIES: u32 = 60;
const FLUSH_EVERY: Duration = Duration::from_millis(50);

/// How far the erasing of one tag has come.
#[derive(Debug)]
pub struct Erasure<'a> {
    tag: &'a str,
    /// Its fixes before this time are gone.
    from_ms: i64,
    fixes: usize,
}

impl<'a> Erasure<'a> {
    /// One that has not begun.
    pub fn of(tag: &'a str) -> Self {
        Self {
            tag,
            from_ms: i64::MIN,
            fixes: 0,
        }
    }

    /// Deletes the next stretch of fixes, and says whether it is too early to finish.
    pub fn advance(&mut self, history: &mut History) -> Result<bool, HistoryError> {
        let end = "SELECT time_ms FROM fixes WHERE time_ms > ?1 ORDER BY time_ms LIMIT 1 OFFSET ?2";
        let until_ms = (history.db).query_one(end, [self.from_ms, CHUNK], |row| row.get(0));
        let Some(until_ms) = until_ms.optional()? else {
            return Ok(false);
        };
        self.fixes += history.db.execute(
            &format!("DELETE FROM {ITS_FIXES} AND time_ms BETWEEN ?2 AND ?3"),
            params![self.tag, self.from_ms, until_ms],
        )?;
        self.from_ms = until_ms;
        Ok(true)
    }

    /// Deletes the rest, and gives the number of the tag's fixes and events.
    pub fn finish(&self, history: &mut History) -> Result<(usize, usize), HistoryError> {
        let has_alerts = history.version >= alerts::FIRST_VERSION;
        let db = history.db.transaction()?;
        let fixes = db.execute(
            &format!("DELETE FROM {ITS_FIXES} AND time_ms >= ?2"),
            params![self.tag, self.from_ms],
        )?;
        let mut events = db.execute("DELETE FROM events WHERE tag = ?1", [self.tag])?;
        if has_alerts {
            events += db.execute("DELETE FROM alerts WHERE tag = ?1", [self.tag])?;
            db.execute("DELETE FROM episodes WHERE tag = ?1", [self.tag])?;
        }
        db.execute("DELETE FROM visits WHERE tag = ?1", [self.tag])?;
        db.execute("DELETE FROM tags WHERE name = ?1", [self.tag])?;
        db.commit()?;
        Ok((self.fixes + fixes, events))
    }

    /// Calls `flush` until the old pages are overwritten, in the file and in its log.
    pub fn overwrite(
        mut flush: impl FnMut() -> Result<bool, HistoryError>,
    ) -> Result<(), HistoryError> {
        for _ in 0..FLUSH_TRIES {
            if flush()? {
                return Ok(());
            }
            thread::sleep(FLUSH_EVERY);
        }
        Err(HistoryError::StillOnDisk)
    }
}

impl History {
    /// Deletes every trace of a tag, and gives the number of its fixes and events.
    pub fn erase(&mut self, tag: &str) -> Result<(usize, usize), HistoryError> {
        let mut erasure = Erasure::of(tag);
        while erasure.advance(self)? {}
        let erased = erasure.finish(self)?;
        Erasure::overwrite(|| self.flush()).map(|()| erased)
    }
}
