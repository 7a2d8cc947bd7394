//! The latest published events, read by id.
//!
//! Each run starts its ids at the Unix time in milliseconds, or above history's if that is higher.
//! So ids rise across a restart even if history was off, full or deleted.

use std::collections::VecDeque;
use std::ops::Range;

use parking_lot::Mutex;
use tokio::sync::watch;

use crate::tracking::Event;
use crate::tracking::history::Filter;

/// A client that is further behind is served from history.
const KEPT_IN_MEMORY: usize = 10_000;

/// Consecutive events.
#[derive(Debug, Default)]
pub struct EventPage {
    /// Oldest first.
    pub events: Vec<Event>,
    /// Whether events after the given id may be missing, having expired or never been stored.
    pub gap: bool,
    /// The `after` that gives the next page.
    pub last_id: i64,
}

impl EventPage {
    /// `searched_to` is where the next page starts, unless this one is full.
    pub fn new(events: Vec<Event>, most: usize, searched_to: i64, gap: bool) -> Self {
        let last_of_full = events.last().filter(|_| events.len() == most);
        Self {
            last_id: last_of_full.map_or(searched_to, |event| event.id),
            events,
            gap,
        }
    }
}

struct Recent {
    events: VecDeque<Event>,
    /// Every event with a higher id is in `events`.
    complete_after: i64,
    /// All that this run has published.
    count: u64,
}

pub struct EventLog {
    recent: Mutex<Recent>,
    newest: watch::Sender<i64>,
    /// Ids that only an earlier run can have given, and that history does not know.
    pub unaccounted: Range<i64>,
}

impl EventLog {
    /// History knows ids up to `stored`, and this run's follow `base`.
    pub(super) fn new(stored: i64, base: i64) -> Self {
        let recent = Recent {
            events: VecDeque::new(),
            complete_after: base,
            count: 0,
        };
        Self {
            recent: Mutex::new(recent),
            newest: watch::Sender::new(base),
            unaccounted: stored + 1..base,
        }
    }

    pub(super) fn publish(&self, events: &[Event]) {
        let Some(last) = events.last() else {
            return;
        };
        let mut recent = self.recent.lock();
        for event in events {
            if recent.events.len() == KEPT_IN_MEMORY
                && let Some(oldest) = recent.events.pop_front()
            {
                recent.complete_after = oldest.id;
            }
            recent.events.push_back(event.clone());
        }
        recent.count += events.len() as u64;
        self.newest.send_replace(last.id);
    }

    /// The id of the latest event, as it changes.
    pub fn newest(&self) -> watch::Receiver<i64> {
        self.newest.subscribe()
    }

    /// The id that this run's events follow.
    pub fn base_id(&self) -> i64 {
        self.unaccounted.end
    }

    pub fn published(&self) -> u64 {
        self.recent.lock().count
    }

    /// Memory has every event with a higher id.
    pub fn complete_after(&self) -> i64 {
        self.recent.lock().complete_after
    }

    pub(super) fn withdraw(&self, tag: &str) {
        self.recent
            .lock()
            .events
            .retain(|event| *event.crossing.tag != *tag);
    }

    /// Leaves all past events to history.
    pub fn forget_all(&self) {
        let mut recent = self.recent.lock();
        recent.events.clear();
        recent.complete_after = *self.newest.borrow();
    }

    /// `None` if memory does not reach back to `after`.
    pub fn recall(&self, filter: &Filter, after: i64, most: usize) -> Option<EventPage> {
        let recent = self.recent.lock();
        let newest = *self.newest.borrow();
        if after < recent.complete_after {
            return None;
        }
        let first = recent.events.partition_point(|event| event.id <= after);
        let wanted = recent
            .events
            .range(first..)
            .filter(|event| filter.admits(&event.crossing));
        Some(EventPage::new(
            wanted.take(most).cloned().collect(),
            most,
            newest,
            after > newest,
        ))
    }
}
