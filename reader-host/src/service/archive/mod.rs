//! The running reader's history: writing it, asking it, and erasing from it.

mod notices;
mod writer;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use plils_site::config;

pub use self::writer::Writer;
use super::deployment::Current;
use super::journal::{Journal, TROUBLE_REMEMBERED};
use super::tag_table::TagTable;
use crate::ingest::time::Clock;
use crate::tracking::history::{
    Delivery, Erasure, FILE_NAME, Filter, History, HistoryError, Store,
};
use crate::tracking::{Episode, LastKnown, MAX_TAGS};

/// A writer that has been at one step for this long has a disk that hangs. It is longer than SQLite
/// waits for another program's lock, which has its own message.
const HUNG_AFTER: Duration = Duration::from_secs(8);

/// The file, and what it tells a reader that starts.
#[derive(Default)]
pub struct Opened {
    /// There is none if another reader has the site.
    pub store: Option<Store>,
    /// The id of the newest event.
    pub newest_id: i64,
    /// The alerts' episodes that went on.
    pub episodes: Vec<Episode>,
    /// How far the webhooks had got.
    pub deliveries: Vec<Delivery>,
    /// The tags that were there.
    pub tags: Vec<LastKnown>,
}

impl Opened {
    /// Only a file that must not be touched is an error.
    pub fn read(path: Option<PathBuf>, config: &config::History) -> Result<Self, HistoryError> {
        let mut store = path.map(Store::new);
        let recall = |store: &mut Store| {
            let history = store.history(Duration::ZERO)?;
            Ok(Self {
                store: None,
                tags: history.last_known(&Filter::default(), MAX_TAGS)?,
                newest_id: history.newest_event_id()?,
                episodes: history.episodes()?,
                deliveries: history.deliveries()?,
            })
        };
        let recalled = match store.as_mut().filter(|_| config.enabled).map(recall) {
            Some(Err(error @ (HistoryError::Newer { .. } | HistoryError::Foreign(_)))) => {
                return Err(error);
            }
            // Any other trouble comes again at the writer's first step, which reports it.
            recalled => recalled.and_then(Result::ok).unwrap_or_default(),
        };
        Ok(Self { store, ..recalled })
    }
}

/// How the writer is doing. Times are uptimes.
#[derive(Default)]
struct Condition {
    busy_since: Option<Duration>,
    stored_bytes: u64,
    damage: Option<String>,
    /// What is suspicious about the clock, and when that was found.
    clock: Option<(String, Duration)>,
    is_closed: bool,
}

/// Owns the history file.
pub struct Archive {
    path: Option<PathBuf>,
    /// Locked for as long as records are out of the journal. It comes before any other lock.
    store: Option<Mutex<Store>>,
    condition: Mutex<Condition>,
    deployment: Arc<Current>,
    journal: Arc<Journal>,
    tags: Arc<TagTable>,
    clock: Clock,
}

impl Archive {
    pub fn new(
        store: Option<Store>,
        deployment: Arc<Current>,
        journal: Arc<Journal>,
        tags: Arc<TagTable>,
        clock: Clock,
    ) -> Self {
        Self {
            path: store.as_ref().map(|store| store.path().to_owned()),
            store: store.map(Mutex::new),
            condition: Mutex::default(),
            deployment,
            journal,
            tags,
            clock,
        }
    }

    /// Whether history is kept at present.
    pub fn is_enabled(&self) -> bool {
        self.path.is_some() && self.deployment.get().site.config.history.enabled
    }

    /// A new connection to history, unless none is kept.
    pub fn history(&self) -> Option<Result<History, HistoryError>> {
        let path = self.path.as_ref().filter(|_| self.is_enabled())?;
        Some(match self.is_hung(self.clock.now().uptime) {
            true => Err(HistoryError::Hung),
            false => History::open(path),
        })
    }

    /// Lets the writer end, once it has written what waits.
    pub fn close(&self) {
        self.condition.lock().is_closed = true;
    }

    pub fn stored_bytes(&self) -> u64 {
        self.condition.lock().stored_bytes
    }

    pub fn is_hung(&self, uptime: Duration) -> bool {
        let busy_since = self.condition.lock().busy_since;
        busy_since.is_some_and(|since| uptime > since + HUNG_AFTER)
    }

    /// What is wrong with the file, other than that writing fails.
    pub fn troubles(&self, uptime: Duration) -> impl Iterator<Item = String> {
        let hung = self.is_hung(uptime).then(|| {
            format!("the disk of {FILE_NAME} does not answer; check it. Positioning goes on")
        });
        let condition = self.condition.lock();
        let clock = (condition.clock.clone()).filter(|&(_, at)| uptime < at + TROUBLE_REMEMBERED);
        let troubles = [hung, condition.damage.clone(), clock.map(|(text, _)| text)];
        troubles.into_iter().flatten()
    }

    /// Deletes all that the reader holds on a tag, and gives the number of stored fixes and events.
    /// It blocks, and holds up the writer only for one step at a time.
    pub fn erase(&self, tag: &str) -> Result<(usize, usize), HistoryError> {
        let withdraw = || self.tags.withdraw(tag, self.clock.now());
        let Some(store) = &self.store else {
            withdraw();
            return Ok((0, 0));
        };
        let lock = || store.try_lock_for(HUNG_AFTER).ok_or(HistoryError::Hung);
        let uptime = || self.clock.now().uptime;
        // History that has since been switched off is erased too.
        if !self.is_enabled() && !lock()?.path().exists() {
            withdraw();
            return Ok((0, 0));
        }
        let mut erasure = Erasure::of(tag);
        let mut held = self.journal.while_erasing(tag, || {
            let mut held = lock()?;
            while erasure.advance(held.history(uptime())?)? {
                MutexGuard::unlock_fair(held);
                held = lock()?;
            }
            Ok::<_, HistoryError>(held)
        })?;
        withdraw();
        let erased = erasure.finish(held.history(uptime())?)?;
        drop(held);
        Erasure::overwrite(|| {
            let mut held = lock()?;
            held.history(uptime())?;
            held.flush()
        })?;
        Ok(erased)
    }
}
