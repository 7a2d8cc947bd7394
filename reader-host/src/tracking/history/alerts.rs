//! Stored alerts, and the episodes that go on.

use rusqlite::{Connection, Row, params};

use super::query::{Order, parsed};
use super::{Filter, History, HistoryError};
use crate::ingest::time::Utc;
use crate::tracking::{Alert, AlertEvent, AlertState, Episode};

/// The format that brought alerts.
pub(super) const FIRST_VERSION: usize = 4;
const EPISODE: &str = "name, condition, tag, zone, since_ms";

impl History {
    /// The episodes that went on when the file was last written.
    pub fn episodes(&self) -> Result<Vec<Episode>, HistoryError> {
        let sql = format!("SELECT {EPISODE}, raised_ms FROM episodes");
        let mut statement = self.db.prepare(&sql)?;
        let episodes = statement.query_map([], episode)?;
        Ok(episodes.collect::<Result<_, _>>()?)
    }

    pub(super) fn select_alerts(
        &self,
        filter: &Filter,
        after: i64,
        most: usize,
        order: Order,
    ) -> Result<Vec<AlertEvent>, HistoryError> {
        if self.version < FIRST_VERSION {
            return Ok(Vec::new());
        }
        let mut statement = self.db.prepare(&format!(
            "SELECT {EPISODE}, iif(state = 'raised', time_ms, NULL), id, time_ms, state, tag_name, tag_group
             FROM alerts {}",
            order.of_log()
        ))?;
        let (tags, times_ms) = (filter.tags_as_json(), filter.times_ms());
        let bounds = params![
            after,
            tags,
            filter.zone,
            times_ms.start,
            times_ms.end,
            most as i64
        ];
        let rows = statement.query_map(bounds, |row| {
            let alert = Alert {
                episode: episode(row)?,
                time: Utc {
                    unix_ms: row.get(7)?,
                },
                state: parsed(row, 8)?,
                tag_name: row.get(9)?,
                group: row.get(10)?,
            };
            Ok(AlertEvent {
                id: row.get(6)?,
                alert,
            })
        })?;
        Ok(rows.collect::<Result<_, _>>()?)
    }
}

/// Reads a row that starts with [`EPISODE`] and the time of raising.
fn episode(row: &Row) -> rusqlite::Result<Episode> {
    let time = |unix_ms| Utc { unix_ms };
    Ok(Episode {
        name: row.get(0)?,
        when: parsed(row, 1)?,
        tag: row.get::<_, String>(2)?.into(),
        zone: row.get(3)?,
        since: time(row.get(4)?),
        raised: row.get::<_, Option<i64>>(5)?.map(time),
    })
}

pub(super) fn add(db: &Connection, AlertEvent { id, alert }: &AlertEvent) -> rusqlite::Result<()> {
    let Episode {
        name,
        tag,
        zone,
        since,
        ..
    } = &alert.episode;
    let (state, when): (&str, &str) = (alert.state.into(), alert.episode.when.into());
    db.prepare_cached("INSERT OR REPLACE INTO alerts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?
        .execute(params![
            id,
            alert.time.unix_ms,
            state,
            name,
            when,
            &**tag,
            zone,
            since.unix_ms,
            alert.tag_name,
            alert.group
        ])?;
    match alert.state {
        AlertState::Raised => set_episode(db, &alert.episode),
        AlertState::Cleared => end_episode(db, &alert.episode),
    }
}

pub(super) fn set_episode(db: &Connection, episode: &Episode) -> rusqlite::Result<()> {
    let Episode {
        name,
        tag,
        zone,
        since,
        ..
    } = episode;
    let (when, raised_ms): (&str, _) = (episode.when.into(), episode.raised.map(|it| it.unix_ms));
    db.prepare_cached("INSERT OR REPLACE INTO episodes VALUES (?, ?, ?, ?, ?, ?)")?
        .execute(params![name, when, &**tag, zone, since.unix_ms, raised_ms])
        .map(drop)
}

pub(super) fn end_episode(db: &Connection, episode: &Episode) -> rusqlite::Result<()> {
    db.prepare_cached("DELETE FROM episodes WHERE tag = ?1 AND name = ?2")?
        .execute([&*episode.tag, &episode.name])
        .map(drop)
}

pub(super) fn replace_episodes(db: &Connection, episodes: &[Episode]) -> rusqlite::Result<()> {
    db.execute("DELETE FROM episodes", [])?;
    episodes.iter().try_for_each(|it| set_episode(db, it))
}
