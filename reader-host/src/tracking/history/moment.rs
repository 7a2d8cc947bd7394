//! Where the tags were at one time.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use super::query::{LastPlace, StoredFix, located};
use super::{History, HistoryError};
use crate::ingest::time::Utc;

impl History {
    /// Each tag's last fix in the time `look_back` up to `at`, with the zones that it was in then.
    pub fn places_at(&self, at: Utc, look_back: Duration) -> Result<Vec<LastPlace>, HistoryError> {
        let mut visits = self.db.prepare(
            "SELECT tag, zone FROM visits
             WHERE entered_ms <= ?1 AND (left_ms IS NULL OR left_ms > ?1) ORDER BY zone",
        )?;
        let mut zones = HashMap::<String, Vec<Arc<str>>>::new();
        for visit in visits.query_map([at.unix_ms], |row| row.try_into())? {
            let (tag, zone) = visit?;
            zones.entry(tag).or_default().push(zone);
        }
        // Beside `max`, SQLite takes the other columns from the row that has the maximum.
        let mut fixes = self.db.prepare(&format!(
            "SELECT max(fixes.time_ms), name, fixes.x_mm, fixes.y_mm, fixes.radius_mm, {}
             FROM fixes CROSS JOIN tags ON id = tag
             WHERE fixes.time_ms BETWEEN ?1 AND ?2 GROUP BY tag",
            self.later_columns_of("fixes")
        ))?;
        let places = fixes.query_map([at.minus(look_back).unix_ms, at.unix_ms], |row| {
            let (tag, located) = located(row)?;
            Ok(LastPlace {
                zones: zones.remove(&*tag).unwrap_or_default(),
                fix: StoredFix::new(tag, located),
            })
        })?;
        Ok(places.collect::<Result<_, _>>()?)
    }
}
