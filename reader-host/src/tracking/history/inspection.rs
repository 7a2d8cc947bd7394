//! Reading all of history, a little at a time. Writing only touches its ends, and so would never
//! notice damage in the middle.

use super::{CHUNK, History, HistoryError};

/// SQLite checks a table in one go, which is quick enough for all but the fixes.
const SMALL_TABLES: [&str; 4] = ["floors", "tags", "visits", "events"];

/// How far a check of the file has come.
#[derive(Clone, Copy, Debug)]
pub struct Inspection {
    tables_checked: usize,
    /// The key of the last fix that was read.
    last_fix: (i64, i64),
}

impl Default for Inspection {
    fn default() -> Self {
        Self {
            tables_checked: 0,
            last_fix: (i64::MIN, 0),
        }
    }
}

impl Inspection {
    /// Checks the next part, and says whether there is more.
    pub fn advance(&mut self, history: &History) -> Result<bool, HistoryError> {
        let damaged = |table| HistoryError::Damaged(format!("some {table} cannot be read"));
        if let Some(&table) = SMALL_TABLES.get(self.tables_checked) {
            let sql = format!("SELECT quick_check = 'ok' FROM pragma_quick_check('{table}')");
            let is_sound: bool = history.db.query_row(&sql, [], |row| row.get(0))?;
            self.tables_checked += 1;
            return is_sound.then_some(true).ok_or_else(|| damaged(table));
        }
        let mut statement = history.db.prepare(
            "SELECT time_ms, serial, tag, x_mm, y_mm, radius_mm FROM fixes
             WHERE (time_ms, serial) > (?1, ?2) ORDER BY time_ms, serial LIMIT ?3",
        )?;
        let before = self.last_fix;
        let mut rows = statement.query([before.0, before.1, CHUNK])?;
        while let Some(row) = rows.next()? {
            match <(i64, i64, i64, i64, i64, i64)>::try_from(row) {
                Ok((time_ms, serial, ..)) if (time_ms, serial) > self.last_fix => {
                    self.last_fix = (time_ms, serial);
                }
                _ => return Err(damaged("fixes")),
            }
        }
        Ok(self.last_fix > before)
    }
}
