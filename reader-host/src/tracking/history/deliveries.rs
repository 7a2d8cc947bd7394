//! How far each webhook has got.

use rusqlite::{Connection, params};

use super::{History, HistoryError};

/// The last event that one webhook has taken.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Delivery {
    /// The SHA-256 of its URL.
    pub url_hash: Vec<u8>,
    /// The event's id.
    pub last_id: i64,
}

impl History {
    /// Those of the site's webhooks when the file was last written, in the site's order.
    pub fn deliveries(&self) -> Result<Vec<Delivery>, HistoryError> {
        let mut statement = self
            .db
            .prepare("SELECT url_hash, last_id FROM deliveries ORDER BY rowid")?;
        let deliveries = statement.query_map([], |row| {
            let (url_hash, last_id) = row.try_into()?;
            Ok(Delivery { url_hash, last_id })
        })?;
        Ok(deliveries.collect::<Result<_, _>>()?)
    }
}

pub(super) fn replace(db: &Connection, deliveries: &[Delivery]) -> rusqlite::Result<()> {
    db.prepare_cached("DELETE FROM deliveries")?.execute([])?;
    let mut insert = db.prepare_cached("INSERT INTO deliveries VALUES (?1, ?2)")?;
    (deliveries.iter())
        .try_for_each(|it| insert.execute(params![it.url_hash, it.last_id]).map(drop))
}
