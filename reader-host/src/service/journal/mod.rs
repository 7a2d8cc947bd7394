//! The way from the pipeline to history and to the log of notices. It does no I/O and reads no clock.
//!
//! While the disk fails or hangs, events are published all the same, and records wait in memory.

mod notice_log;
mod queue;

use std::time::Duration;

use parking_lot::{Condvar, Mutex};

pub use self::notice_log::{NoticeLog, NoticePage};
use self::queue::Queue;
pub use self::queue::{Backlog, TROUBLE_REMEMBERED};
use crate::ingest::time::Utc;
use crate::tracking::history::{Delivery, Record};
use crate::tracking::{AlertChange, AlertEvent, Alerts, Crossing, Event, Notice, Tags};

/// The pipeline adds to it, and history's writer takes from it. Times are uptimes.
pub struct Journal {
    queue: Mutex<Queue>,
    /// Tells the writer that an event waits.
    has_event: Condvar,
    notices: NoticeLog,
    /// Whether this reader has a place to keep history, should the site want it.
    has_file: bool,
}

impl Journal {
    /// One whose events follow those up to `stored_id`.
    pub fn new(stored_id: i64, now: Utc, has_file: bool, is_enabled: bool) -> Self {
        let base_id = stored_id.max(now.unix_ms);
        let mut queue = Queue::new(base_id, has_file && is_enabled);
        queue.add(Record::SkippedIds(base_id));
        Self {
            queue: Mutex::new(queue),
            has_event: Condvar::new(),
            notices: NoticeLog::new(stored_id, base_id),
            has_file,
        }
    }

    /// What has been published.
    pub fn notices(&self) -> &NoticeLog {
        &self.notices
    }

    pub fn add(&self, record: Record) {
        self.queue.lock().add(record);
    }

    /// Notes how far the site's webhooks have got.
    pub fn set_deliveries(&self, deliveries: Vec<Delivery>) {
        self.queue.lock().set_deliveries(deliveries);
    }

    pub fn add_crossing(&self, crossing: Crossing, uptime: Duration) {
        self.announce(|id| Notice::Zone(Event { id, crossing }), uptime);
    }

    pub fn add_alert_changes(&self, changes: Vec<AlertChange>, uptime: Duration) {
        for change in changes {
            match change {
                AlertChange::Began(episode) => self.add(Record::EpisodeBegan(episode)),
                AlertChange::Lapsed(episode) => self.add(Record::EpisodeLapsed(episode)),
                AlertChange::Announced(alert) => {
                    self.announce(|id| Notice::Alert(AlertEvent { id, alert }), uptime);
                }
            }
        }
    }

    fn announce(&self, with_id: impl FnOnce(i64) -> Notice, uptime: Duration) {
        self.queue.lock().announce(with_id, uptime);
        self.has_event.notify_one();
    }

    /// Keeps history level with the site's setting and the live zones and alerts, and publishes the
    /// events that the disk has kept waiting.
    pub fn review(&self, is_enabled: bool, tags: &Tags, alerts: &Alerts, uptime: Duration) {
        let mut queue = self.queue.lock();
        queue.follow(self.has_file && is_enabled, tags, alerts);
        queue.note_drops(uptime);
        self.notices.publish(&queue.release(0, uptime));
    }

    /// Publishes the events up to `stored_id`, and any that are overdue.
    pub fn publish(&self, stored_id: i64, uptime: Duration) {
        // Held throughout, so that two threads publish in order.
        let mut queue = self.queue.lock();
        self.notices.publish(&queue.release(stored_id, uptime));
    }

    /// Waits up to `timeout` for an event, and says what there is to store.
    pub fn wait(&self, timeout: Duration) -> Backlog {
        let mut queue = self.queue.lock();
        if queue.backlog() != Backlog::Events {
            self.has_event.wait_for(&mut queue, timeout);
        }
        queue.backlog()
    }

    pub fn backlog(&self) -> Backlog {
        self.queue.lock().backlog()
    }

    /// Hands the oldest records to `store`, and keeps them if that fails.
    pub fn store_batch<T, E>(&self, store: impl FnOnce(&[Record]) -> Result<T, E>) -> Result<T, E> {
        let batch = self.queue.lock().take_batch();
        store(&batch).inspect_err(|_| self.queue.lock().put_back(batch))
    }

    /// See [`Queue::meet_file`].
    pub fn meet_file(&self, missing_until: Option<i64>) {
        self.queue.lock().meet_file(missing_until);
    }

    /// Keeps a tag's records from being stored while `erase` runs.
    pub fn while_erasing<T>(&self, tag: &str, erase: impl FnOnce() -> T) -> T {
        self.queue.lock().begin_erasing(tag);
        let outcome = erase();
        self.queue.lock().end_erasing(tag);
        outcome
    }

    /// Takes back all that waits, or was published, of a tag.
    pub fn withdraw(&self, tag: &str) {
        self.queue.lock().withdraw(tag);
        self.notices.withdraw(tag);
    }

    /// How many fixes and events found no room, and the problem if that was recent.
    pub fn dropped(&self, uptime: Duration) -> (u64, Option<String>) {
        let queue = self.queue.lock();
        (queue.dropped, queue.recent_drops(uptime))
    }
}
