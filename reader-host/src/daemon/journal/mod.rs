//! The way from the pipeline to history and to the log of events.
//!
//! Nothing that the pipeline calls here waits for the disk. While that fails or hangs, events are
//! published all the same, and records wait in memory.

mod queue;
mod writer;

use std::path::PathBuf;
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};
use tracing::warn;

use self::queue::Queue;
pub(super) use self::writer::Writer;
use super::Reader;
use crate::history::{Erasure, FILE_NAME, HistoryError, Record, Store};
use crate::tracking::Crossing;

/// A writer that has been at one step for this long has a disk that hangs. It is longer than SQLite
/// waits for another program's lock, which has its own message.
const HUNG_AFTER: Duration = Duration::from_secs(8);
/// How long health tells of a trouble that is over.
const REMEMBERED: Duration = Duration::from_secs(10 * 60);
/// No backlog is this old.
const ERASED_FOR: Duration = Duration::from_secs(3600);

/// How the writer is doing. Times are uptimes.
#[derive(Default)]
struct Condition {
    busy_since: Option<Duration>,
    stored_bytes: u64,
    damage: Option<String>,
    /// What is suspicious about the clock, and when that was found.
    clock: Option<(String, Duration)>,
    /// The queue's count of dropped records, and when it last rose.
    dropped: (u64, Option<Duration>),
    is_closed: bool,
}

pub(super) struct Journal {
    queue: Mutex<Queue>,
    wake: Condvar,
    /// Locked for as long as records are out of the queue. It comes before any other lock.
    store: Option<Mutex<Store>>,
    condition: Mutex<Condition>,
}

impl Journal {
    pub fn new(path: Option<PathBuf>) -> Self {
        Self {
            queue: Mutex::default(),
            wake: Condvar::new(),
            store: path.map(|path| Mutex::new(Store::new(path))),
            condition: Mutex::default(),
        }
    }

    pub fn add(&self, record: Record) {
        self.queue.lock().add(record);
    }

    pub fn add_crossing(&self, crossing: Crossing, uptime: Duration) {
        self.queue.lock().add_crossing(crossing, uptime);
        self.wake.notify_one();
    }

    /// Lets the writer end, once it has written what waits.
    pub fn close(&self) {
        self.condition.lock().is_closed = true;
        self.wake.notify_one();
    }

    pub fn dropped(&self) -> u64 {
        self.queue.lock().dropped
    }

    pub fn stored_bytes(&self) -> u64 {
        self.condition.lock().stored_bytes
    }

    pub fn is_hung(&self, uptime: Duration) -> bool {
        let busy_since = self.condition.lock().busy_since;
        busy_since.is_some_and(|since| uptime > since + HUNG_AFTER)
    }

    /// What is wrong with history, other than that writing fails.
    pub fn troubles(&self, uptime: Duration) -> Vec<String> {
        let hung = self.is_hung(uptime).then(|| {
            format!("the disk of {FILE_NAME} does not answer; check it. Positioning goes on")
        });
        let condition = self.condition.lock();
        let is_recent = |at: &Duration| uptime < *at + REMEMBERED;
        let clock = condition.clock.clone().filter(|(_, at)| is_recent(at));
        let (count, at) = condition.dropped;
        let dropped = at.filter(is_recent).map(|_| dropped(count));
        [
            hung,
            condition.damage.clone(),
            clock.map(|(text, _)| text),
            dropped,
        ]
        .into_iter()
        .flatten()
        .collect()
    }
}

fn dropped(count: u64) -> String {
    format!(
        "history has dropped {count} fixes and events that its disk could not take in time; make \
         room on that disk, use a faster one, or let tags report less often"
    )
}

impl Reader {
    /// Keeps history level with the site's settings and the live zones, and publishes the events
    /// that the disk has kept waiting.
    pub(super) fn tend_journal(&self) {
        let (is_wanted, uptime) = (self.history_path().is_some(), self.clock.now().uptime);
        let count = {
            let (live, mut queue) = (self.live.lock(), self.journal.queue.lock());
            queue.follow(is_wanted, &live.tags);
            queue.dropped
        };
        self.publish_events(0);
        let mut condition = self.journal.condition.lock();
        if let (before, at) = condition.dropped
            && count > before
        {
            condition.dropped = (count, Some(uptime));
            if at.is_none_or(|at| uptime > at + REMEMBERED) {
                warn!("{}", dropped(count));
            }
        }
    }

    /// Publishes the events up to `stored_id`, and any that are overdue.
    fn publish_events(&self, stored_id: i64) {
        // Held throughout, so that two threads publish in order.
        let mut queue = self.journal.queue.lock();
        (self.events).publish(&queue.release(stored_id, self.clock.now().uptime));
    }

    /// Deletes all that the reader holds on a tag, and gives the number of stored fixes and events.
    /// It blocks, and holds up the writer only for one step at a time.
    pub fn erase(&self, tag: &str) -> Result<(usize, usize), HistoryError> {
        let Some(store) = &self.journal.store else {
            self.withdraw(tag);
            return Ok((0, 0));
        };
        let lock = || store.try_lock_for(HUNG_AFTER).ok_or(HistoryError::Hung);
        let uptime = || self.clock.now().uptime;
        // History that has since been switched off is erased too.
        if self.history_path().is_none() && !lock()?.exists() {
            self.withdraw(tag);
            return Ok((0, 0));
        }
        let mut erasure = Erasure::of(tag);
        let mut delete_most = || {
            let mut held = lock()?;
            while erasure.advance(held.history(uptime())?)? {
                MutexGuard::unlock_fair(held);
                held = lock()?;
            }
            Ok::<_, HistoryError>(held)
        };
        self.journal.queue.lock().begin_erasing(tag);
        let held = delete_most();
        self.journal.queue.lock().end_erasing(tag);
        let erased = held.and_then(|mut held| {
            self.withdraw(tag);
            erasure.finish(held.history(uptime())?)
        })?;
        Erasure::overwrite(|| {
            let mut held = lock()?;
            held.history(uptime())?;
            held.flush()
        })?;
        Ok(erased)
    }

    /// Drops what memory holds on a tag, all at once, so that what follows is a new history.
    fn withdraw(&self, tag: &str) {
        let (uptime, mut live) = (self.clock.now().uptime, self.live.lock());
        live.erased.retain(|_, then| uptime < *then + ERASED_FOR);
        live.erased.insert(tag.into(), uptime);
        drop(live);
        self.change_tags(|tags, changes| {
            tags.forget(tag, self.clock.now(), changes);
            self.journal.queue.lock().withdraw(tag);
            self.events.withdraw(tag);
        });
    }
}
