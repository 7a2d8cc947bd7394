//! Published notices by id: the latest from memory, and older ones from history.

use std::sync::Arc;

use super::Archive;
use crate::service::journal::NoticePage;
use crate::tracking::history::{Filter, HistoryError};

impl Archive {
    /// Up to `most` notices with ids above `after`. 0 asks for all that there are, and has no gap.
    /// It blocks.
    pub fn notices_after(
        &self,
        filter: &Filter,
        after: i64,
        most: usize,
    ) -> Result<NoticePage, HistoryError> {
        let mut found = NoticePage {
            last_id: after,
            ..NoticePage::default()
        };
        found.gap = self.journal.notices().unaccounted.contains(&after);
        loop {
            let room = most - found.notices.len();
            let recalled = self.journal.notices().recall(filter, found.last_id, room);
            let done = recalled.is_some();
            let more = match recalled {
                Some(more) => more,
                None => self.stored_notices(filter, found.last_id, room)?,
            };
            found.notices.extend(more.notices);
            (found.gap, found.last_id) = (after > 0 && (found.gap || more.gap), more.last_id);
            if done || found.notices.len() == most {
                return Ok(found);
            }
        }
    }

    /// The last `most` notices. It blocks.
    pub fn latest_notices(&self, filter: &Filter, most: usize) -> Result<NoticePage, HistoryError> {
        let (in_memory_after, mut found) = loop {
            let after = self.journal.notices().complete_after();
            if let Some(found) = self.journal.notices().recall(filter, after, usize::MAX) {
                break (after, found);
            }
        };
        if let (true, Some(Ok(history))) = (found.notices.len() < most, self.history()) {
            let stored = history.latest_notices(filter, most)?.into_iter();
            found
                .notices
                .splice(..0, stored.filter(|notice| notice.id() <= in_memory_after));
        }
        found
            .notices
            .drain(..found.notices.len().saturating_sub(most));
        Ok(found)
    }

    /// The same as [`Self::notices_after`] for all notices, from a task. If history fails, that is a gap.
    pub async fn follow_notices(self: &Arc<Self>, after: i64, most: usize) -> NoticePage {
        if let Some(found) = self
            .journal
            .notices()
            .recall(&Filter::all_notices(), after, most)
        {
            return found;
        }
        let archive = self.clone();
        let search = move || {
            archive
                .notices_after(&Filter::all_notices(), after, most)
                .ok()
        };
        let found = tokio::task::spawn_blocking(search).await.ok().flatten();
        found.unwrap_or_else(|| {
            NoticePage::new(
                Vec::new(),
                most,
                self.journal.notices().complete_after(),
                true,
            )
        })
    }

    /// Those that memory no longer has.
    fn stored_notices(
        &self,
        filter: &Filter,
        after: i64,
        most: usize,
    ) -> Result<NoticePage, HistoryError> {
        let until = self.journal.notices().complete_after();
        let Some(Ok(history)) = self.history() else {
            return Ok(NoticePage::new(Vec::new(), most, until, true));
        };
        let mut notices = history.notices(filter, after, most)?;
        notices.retain(|notice| notice.id() <= until);
        // History learns of the ids that a start skips only with its first commit.
        let is_of_this_run = until > self.journal.notices().base_id();
        let gap = after < history.complete_after()?
            || notices.len() < most && is_of_this_run && history.newest_event_id()? < until;
        Ok(NoticePage::new(notices, most, until, gap))
    }
}
