//! Published events by id: the latest from memory, and older ones from history.

use std::sync::Arc;

use super::Archive;
use crate::service::journal::EventPage;
use crate::tracking::history::{Filter, HistoryError};

impl Archive {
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
        found.gap = self.journal.events().unaccounted.contains(&after);
        loop {
            let room = most - found.events.len();
            let recalled = self.journal.events().recall(filter, found.last_id, room);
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
            let after = self.journal.events().complete_after();
            if let Some(found) = self.journal.events().recall(filter, after, usize::MAX) {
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
    pub async fn follow_events(self: &Arc<Self>, after: i64, most: usize) -> EventPage {
        if let Some(found) = self
            .journal
            .events()
            .recall(&Filter::default(), after, most)
        {
            return found;
        }
        let archive = self.clone();
        let search = move || archive.events_after(&Filter::default(), after, most).ok();
        let found = tokio::task::spawn_blocking(search).await.ok().flatten();
        found.unwrap_or_else(|| {
            EventPage::new(
                Vec::new(),
                most,
                self.journal.events().complete_after(),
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
        let until = self.journal.events().complete_after();
        let Some(Ok(history)) = self.history() else {
            return Ok(EventPage::new(Vec::new(), most, until, true));
        };
        let mut events = history.events(filter, after, most)?;
        events.retain(|event| event.id <= until);
        let gap = after < history.complete_after()?
            || events.len() < most && history.newest_event_id()? < until;
        Ok(EventPage::new(events, most, until, gap))
    }
}
