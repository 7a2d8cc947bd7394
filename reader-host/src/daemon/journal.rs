//! The thread that writes history, and publishes each event once it is stored.
//!
//! While the disk fails, events are published all the same and wait in memory to be stored later.
//! Fixes are dropped and counted.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use tracing::info;

use super::{Part, Reader};
use crate::history::{History, HistoryError, Record};
use crate::time::Utc;
use crate::tracking::{Crossing, Event, MAX_TAGS, Presence};

/// A killed reader loses the fixes of at most this long, and of the commit under way.
const COMMIT_EVERY: Duration = Duration::from_millis(600);
/// An event is committed at once, along with any that follow within this time.
const GATHER_EVENTS: Duration = Duration::from_millis(10);
const PRUNE_EVERY: Duration = Duration::from_secs(10);
const RETRY_EVERY: Duration = Duration::from_secs(3);
/// While the disk hangs, fixes are dropped past this many records, and events past twice that.
const MOST_PENDING: usize = 100_000;
const MOST_UNSAVED_EVENTS: usize = 50_000;

#[derive(Default)]
struct Pending {
    records: Vec<Record>,
    last_id: i64,
    urgent: bool,
    closed: bool,
}

/// The way in to the journal. Adding never waits for the disk.
#[derive(Default)]
pub(super) struct Queue {
    pending: Mutex<Pending>,
    wake: Condvar,
    /// Published, and not yet stored. Locked for the whole of each write.
    unsaved: Mutex<Vec<Record>>,
    dropped: AtomicU64,
    stored_bytes: AtomicU64,
}

impl Queue {
    pub fn add_fix(&self, fix: Record) {
        let mut pending = self.pending.lock();
        if pending.records.len() < MOST_PENDING {
            pending.records.push(fix);
        } else {
            self.dropped.fetch_add(1, Relaxed);
        }
    }

    pub fn add_crossing(&self, crossing: Crossing) {
        let mut pending = self.pending.lock();
        if pending.records.len() < 2 * MOST_PENDING {
            pending.last_id += 1;
            let id = pending.last_id;
            pending.records.push(Record::Event(Event { id, crossing }));
            pending.urgent = true;
            self.wake.notify_one();
        } else {
            self.dropped.fetch_add(1, Relaxed);
        }
    }

    /// Takes back what is not yet stored of a tag.
    pub fn withdraw(&self, tag: &str) {
        let of_others = |record: &Record| record.tag() != Some(tag);
        let mut unsaved = self.unsaved.lock();
        unsaved.retain(of_others);
        self.pending.lock().records.retain(of_others);
    }

    /// Lets the journal end, once it has written what is pending.
    pub fn close(&self) {
        self.pending.lock().closed = true;
        self.wake.notify_one();
    }

    pub fn dropped(&self) -> u64 {
        self.dropped.load(Relaxed)
    }

    pub fn stored_bytes(&self) -> u64 {
        self.stored_bytes.load(Relaxed)
    }

    /// Waits until it is time to commit, and says whether it is the last time.
    fn wait(&self, longest: Duration) -> bool {
        let mut pending = self.pending.lock();
        self.wake.wait_while_for(
            &mut pending,
            |pending| !pending.urgent && !pending.closed,
            longest,
        );
        if pending.urgent {
            MutexGuard::unlocked(&mut pending, || std::thread::sleep(GATHER_EVENTS));
        }
        pending.urgent = false;
        pending.closed
    }
}

pub(super) struct Journal {
    reader: Arc<Reader>,
    history: Option<History>,
    failing: bool,
    foreign_writes: i64,
    retry_at: Instant,
    prune_at: Instant,
}

impl Journal {
    /// Opens history and takes up its tags. Only a file that must not be touched is an error.
    pub fn start(reader: Arc<Reader>) -> Result<Self, HistoryError> {
        let mut journal = Self {
            reader,
            history: None,
            failing: false,
            foreign_writes: 0,
            retry_at: Instant::now(),
            prune_at: Instant::now(),
        };
        let recalled = journal.open().and_then(|history| {
            let recall = |history: &mut History| {
                Ok((
                    history.newest_event_id()?,
                    history.last_known(None, MAX_TAGS / 2)?,
                ))
            };
            history.map(recall).transpose()
        });
        let (stored_id, tags) = match recalled {
            Ok(recalled) => recalled.unwrap_or_default(),
            Err(error @ (HistoryError::Newer { .. } | HistoryError::Foreign(_))) => {
                return Err(error);
            }
            Err(error) => {
                journal.fail(&error);
                Default::default()
            }
        };
        let reader = &journal.reader;
        let base_id = stored_id.max(Utc::now().unix_ms);
        reader.events.begin(stored_id, base_id);
        reader.journal.pending.lock().last_id = base_id;
        reader.journal.unsaved.lock().push(match stored_id {
            0 => Record::Gap(base_id),
            _ => Record::SkippedIds(base_id),
        });
        journal.commit(true);
        let reader = &journal.reader;
        reader.change_tags(|table, changes| {
            for known in tags {
                table.resume(known, reader.clock.now(), changes);
            }
        });
        Ok(journal)
    }

    pub fn run(mut self) {
        loop {
            let pruning = self.history.is_some() && self.prune_at <= Instant::now();
            let last = self
                .reader
                .journal
                .wait(if pruning { GATHER_EVENTS } else { COMMIT_EVERY });
            self.commit(last);
            if last {
                return;
            }
            if let Err(error) = self.maintain() {
                self.fail(&error);
            }
        }
    }

    fn commit(&mut self, insist: bool) {
        let reader = self.reader.clone();
        let queue = &reader.journal;
        let mut unsaved = queue.unsaved.lock();
        let fresh = std::mem::take(&mut queue.pending.lock().records);
        let events: Vec<_> = fresh.iter().filter_map(Record::event).cloned().collect();
        unsaved.extend(fresh);
        let wanted = reader.history_path().is_some();
        if !wanted {
            self.history = None;
            self.stop_failing();
        } else if !unsaved.is_empty() && (insist || self.retry_at <= Instant::now()) {
            match self
                .open()
                .and_then(|history| history.map(|h| h.append(&unsaved)).transpose())
            {
                Ok(_) => {
                    unsaved.clear();
                    if self.stop_failing() {
                        info!("history works again");
                    }
                }
                Err(error) => self.fail(&error),
            }
        }
        reader.events.publish(&events);
        let dropped = shed(&mut unsaved, if wanted { MOST_UNSAVED_EVENTS } else { 0 });
        queue
            .dropped
            .fetch_add(if wanted { dropped } else { 0 }, Relaxed);
    }

    /// The open history, or `None` if none is wanted.
    fn open(&mut self) -> Result<Option<&mut History>, HistoryError> {
        if let (None, Some(path)) = (&self.history, self.reader.history_path()) {
            let mut history = History::create(&path)?;
            if history.newest_event_id()? == 0 {
                let published = *self.reader.events.newest().borrow();
                history.append(&[Record::Gap(published)])?;
            }
            self.foreign_writes = history.foreign_writes()?;
            self.history = Some(history);
        }
        Ok(self.history.as_mut())
    }

    /// Whether it was.
    fn stop_failing(&mut self) -> bool {
        if self.failing {
            self.reader.set_problem(Part::History, None);
        }
        std::mem::take(&mut self.failing)
    }

    fn fail(&mut self, error: &HistoryError) {
        (self.history, self.failing) = (None, true);
        self.retry_at = Instant::now() + RETRY_EVERY;
        let problem = format!("history has stopped ({error}); positioning goes on");
        self.reader.set_problem(Part::History, Some(problem));
    }

    fn maintain(&mut self) -> Result<(), HistoryError> {
        let (reader, Some(history)) = (&self.reader, &mut self.history) else {
            return Ok(());
        };
        // Moved or deleted: SQLite would go on writing to a file that nobody can find.
        if let Some(path) = reader.history_path().filter(|path| !path.exists()) {
            return Err(HistoryError::Missing(path));
        }
        if self.prune_at <= Instant::now() {
            let limits = reader.deployment().site.config.history.limits();
            if !history.prune(limits, Utc::now())? {
                self.prune_at = Instant::now() + PRUNE_EVERY;
            }
        }
        reader
            .journal
            .stored_bytes
            .store(history.used_bytes()?, Relaxed);
        // Only erasing writes from elsewhere, and what was erased must leave memory too.
        if std::mem::replace(&mut self.foreign_writes, history.foreign_writes()?)
            != self.foreign_writes
        {
            reader.events.forget_all();
            for tag in reader.tags() {
                if tag.time.is_some()
                    && tag.presence != Presence::Live
                    && !history.knows(&tag.tag)?
                {
                    reader.forget(&tag.tag);
                }
            }
        }
        Ok(())
    }
}

/// Drops the fixes, and the oldest events beyond `most_events` in exchange for a mark of the gap.
/// Gives the number dropped.
fn shed(unsaved: &mut Vec<Record>, most_events: usize) -> u64 {
    let fixes = unsaved
        .extract_if(.., |record| matches!(record, Record::Fix { .. }))
        .count();
    let ids = unsaved
        .iter()
        .filter_map(Record::event)
        .map(|event| event.id);
    let Some(last_lost) = ids.rev().nth(most_events) else {
        return fixes as u64;
    };
    let is_lost = |record: &mut Record| record.event().is_none_or(|event| event.id <= last_lost);
    let events = unsaved
        .extract_if(.., is_lost)
        .filter(|record| record.event().is_some())
        .count();
    unsaved.insert(0, Record::Gap(last_lost));
    (fixes + events) as u64
}
