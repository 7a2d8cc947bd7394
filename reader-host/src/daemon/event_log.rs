//! Published events, read by id: the latest from memory, and older ones from history.
//!
//! Each run starts its ids at the Unix time in milliseconds, or above history's if that is higher.
//! So ids rise across a restart even if history was off, full or deleted.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::watch;

use super::Reader;
use crate::history::{Filter, HistoryError};
use crate::tracking::Event;

const KEPT_IN_MEMORY: usize = 10_000;

/// Consecutive events.
#[derive(Debug, Default, Serialize)]
pub struct EventPage {
    /// Oldest first.
    pub events: Vec<Event>,
    /// Whether events after the given id may be missing, having expired or never been stored.
    pub gap: bool,
    /// The id from which to go on.
    pub last_id: i64,
}

#[derive(Default)]
struct Recent {
    events: VecDeque<Event>,
    /// Every event with a higher id is in `events`.
    complete_after: i64,
    /// Ids that only an earlier run can have given, and that history does not know.
    unaccounted: Range<i64>,
}

#[derive(Default)]
pub(super) struct EventLog {
    recent: Mutex<Recent>,
    newest: watch::Sender<i64>,
    published: Mutex<u64>,
}

impl EventLog {
    /// History knows ids up to `stored`, and this run's follow `base`.
    pub fn begin(&self, stored: i64, base: i64) {
        let mut recent = self.recent.lock();
        (recent.complete_after, recent.unaccounted) = (base, stored + 1..base);
        self.newest.send_replace(base);
    }

    pub fn publish(&self, events: &[Event]) {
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
        *self.published.lock() += events.len() as u64;
        self.newest.send_replace(last.id);
    }

    /// The id of the latest event, as it changes.
    pub fn newest(&self) -> watch::Receiver<i64> {
        self.newest.subscribe()
    }

    /// The id that this run's events follow.
    pub fn base_id(&self) -> i64 {
        self.recent.lock().unaccounted.end
    }

    pub fn published(&self) -> u64 {
        *self.published.lock()
    }

    pub fn withdraw(&self, tag: &str) {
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
    fn recall(&self, filter: &Filter, after: i64, most: usize) -> Option<EventPage> {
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
        Some(page(
            wanted.take(most).cloned().collect(),
            most,
            newest,
            after > newest,
        ))
    }
}

/// `searched_to` is where the next page starts, unless this one is full.
fn page(events: Vec<Event>, most: usize, searched_to: i64, gap: bool) -> EventPage {
    let last_of_full = events.last().filter(|_| events.len() == most);
    EventPage {
        last_id: last_of_full.map_or(searched_to, |event| event.id),
        events,
        gap,
    }
}

impl Reader {
    /// Up to `most` events with ids above `after`. 0 asks for all that there are, and has no gap.
    /// It blocks.
    pub fn events_after(
        &self,
        filter: &Filter,
        after: i64,
        most: usize,
    ) -> Result<EventPage, HistoryError> {
        let mut found = EventPage {
            last_id: after,
            ..EventPage::default()
        };
        found.gap = self.events.recent.lock().unaccounted.contains(&after);
        loop {
            let room = most - found.events.len();
            let recalled = self.events.recall(filter, found.last_id, room);
            let done = recalled.is_some();
            let more = match recalled {
                Some(more) => more,
                None => self.stored_events(filter, found.last_id, room)?,
            };
            found.events.extend(more.events);
            (found.gap, found.last_id) = (after > 0 && (found.gap || more.gap), more.last_id);
            if done || found.events.len() == most {
                return Ok(found);
            }
        }
    }

    /// The last `most` events. It blocks.
    pub fn latest_events(&self, filter: &Filter, most: usize) -> Result<EventPage, HistoryError> {
        let (in_memory_after, mut found) = loop {
            let after = self.events.recent.lock().complete_after;
            if let Some(found) = self.events.recall(filter, after, usize::MAX) {
                break (after, found);
            }
        };
        if let (true, Some(Ok(history))) = (found.events.len() < most, self.history()) {
            let stored = history.latest_events(filter, most)?.into_iter();
            found
                .events
                .splice(..0, stored.filter(|event| event.id <= in_memory_after));
        }
        found
            .events
            .drain(..found.events.len().saturating_sub(most));
        Ok(found)
    }

    /// The same as [`Self::events_after`] for all tags, from a task. If history fails, that is a gap.
    pub(super) async fn follow_events(self: &Arc<Self>, after: i64, most: usize) -> EventPage {
        if let Some(found) = self.events.recall(&Filter::default(), after, most) {
            return found;
        }
        let reader = self.clone();
        let search = move || reader.events_after(&Filter::default(), after, most).ok();
        let found = tokio::task::spawn_blocking(search).await.ok().flatten();
        found.unwrap_or_else(|| {
            page(
                Vec::new(),
                most,
                self.events.recent.lock().complete_after,
                true,
            )
        })
    }

    /// Those that memory no longer has.
    fn stored_events(
        &self,
        filter: &Filter,
        after: i64,
        most: usize,
    ) -> Result<EventPage, HistoryError> {
        let until = self.events.recent.lock().complete_after;
        let Some(Ok(history)) = self.history() else {
            return Ok(page(Vec::new(), most, until, true));
        };
        let mut events = history.events(filter, after, most)?;
        events.retain(|event| event.id <= until);
        let gap = after < history.complete_after()?
            || events.len() < most && history.newest_event_id()? < until;
        Ok(page(events, most, until, gap))
    }
}
