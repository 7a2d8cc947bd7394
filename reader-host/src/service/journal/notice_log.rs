//! The latest published events and alerts, read by id.
//!
//! Each run starts its ids at the Unix time in milliseconds, or above history's if that is higher.
//! So ids rise across a restart even if history was off, full or deleted.

use std::collections::VecDeque;
use std::ops::Range;

use parking_lot::Mutex;
use tokio::sync::watch;

use crate::tracking::Notice;
use crate::tracking::history::Filter;

/// A client that is further behind is served from history.
const KEPT_IN_MEMORY: usize = 10_000;

/// Consecutive notices.
#[derive(Debug, Default)]
pub struct NoticePage {
    /// Oldest first.
    pub notices: Vec<Notice>,
    /// Whether notices after the given id may be missing, having expired or never been stored.
    pub gap: bool,
    /// The `after` that gives the next page.
    pub last_id: i64,
}

impl NoticePage {
    /// `searched_to` is where the next page starts, unless this one is full.
    pub fn new(notices: Vec<Notice>, most: usize, searched_to: i64, gap: bool) -> Self {
        let last_of_full = notices.last().filter(|_| notices.len() == most);
        Self {
            last_id: last_of_full.map_or(searched_to, |notice| notice.id()),
            notices,
            gap,
        }
    }
}

struct Recent {
    notices: VecDeque<Notice>,
    /// Every notice with a higher id is in `notices`.
    complete_after: i64,
    /// The entries and exits that this run has published.
    count: u64,
}

pub struct NoticeLog {
    recent: Mutex<Recent>,
    newest: watch::Sender<i64>,
    /// Ids that only an earlier run can have given, and that history does not know.
    pub unaccounted: Range<i64>,
}

impl NoticeLog {
    /// History knows ids up to `stored`, and this run's follow `base`.
    pub(super) fn new(stored: i64, base: i64) -> Self {
        let recent = Recent {
            notices: VecDeque::new(),
            complete_after: base,
            count: 0,
        };
        Self {
            recent: Mutex::new(recent),
            newest: watch::Sender::new(base),
            unaccounted: stored + 1..base,
        }
    }

    pub(super) fn publish(&self, notices: &[Notice]) {
        let Some(last) = notices.last() else {
            return;
        };
        let mut recent = self.recent.lock();
        for notice in notices {
            if recent.notices.len() == KEPT_IN_MEMORY
                && let Some(oldest) = recent.notices.pop_front()
            {
                recent.complete_after = oldest.id();
            }
            recent.notices.push_back(notice.clone());
        }
        recent.count += notices
            .iter()
            .filter(|it| matches!(it, Notice::Zone(_)))
            .count() as u64;
        self.newest.send_replace(last.id());
    }

    /// The id of the latest notice, as it changes.
    pub fn newest(&self) -> watch::Receiver<i64> {
        self.newest.subscribe()
    }

    /// The id that this run's notices follow.
    pub fn base_id(&self) -> i64 {
        self.unaccounted.end
    }

    pub fn crossings(&self) -> u64 {
        self.recent.lock().count
    }

    /// Memory has every notice with a higher id.
    pub fn complete_after(&self) -> i64 {
        self.recent.lock().complete_after
    }

    pub(super) fn withdraw(&self, tag: &str) {
        self.recent
            .lock()
            .notices
            .retain(|notice| **notice.tag() != *tag);
    }

    /// Leaves all past notices to history.
    pub fn forget_all(&self) {
        let mut recent = self.recent.lock();
        recent.notices.clear();
        recent.complete_after = *self.newest.borrow();
    }

    /// `None` if memory does not reach back to `after`.
    pub fn recall(&self, filter: &Filter, after: i64, most: usize) -> Option<NoticePage> {
        let recent = self.recent.lock();
        let newest = *self.newest.borrow();
        if after < recent.complete_after {
            return None;
        }
        let first = recent
            .notices
            .partition_point(|notice| notice.id() <= after);
        let wanted = recent
            .notices
            .range(first..)
            .filter(|notice| filter.admits(notice));
        Some(NoticePage::new(
            wanted.take(most).cloned().collect(),
            most,
            newest,
            after > newest,
        ))
    }
}
