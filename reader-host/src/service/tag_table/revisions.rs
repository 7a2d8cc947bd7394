//! Which tags have changed since a client last asked.

use std::collections::HashMap;

use plils_engine::{Point, Tag};
use serde::Serialize;

use crate::service::reports::TagReport;

/// What a client needs to bring its copy of the table up to date.
#[derive(Debug, Serialize)]
pub struct TagChanges {
    /// What to ask with next.
    pub revision: u64,
    /// Whether `changed` is the whole table, so that any other tag is gone.
    pub is_whole: bool,
    /// How many tags have been erased since the reader started.
    pub erasures: u64,
    /// The tags that differ.
    pub changed: Vec<ChangedTag>,
}

/// A tag as it is now.
#[derive(Debug, Serialize)]
pub struct ChangedTag {
    /// Its state.
    #[serde(flatten)]
    pub report: TagReport,
    /// Where a simulated tag really was at its last fix.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub truth: Option<Point>,
}

/// Counts changes. It holds one number for each tag, and nothing for any client.
#[derive(Default)]
pub(super) struct Revisions {
    pub newest: u64,
    pub erasures: u64,
    by_tag: HashMap<Tag, u64>,
    /// A copy that is older than this must be replaced whole.
    whole_at: u64,
}

impl Revisions {
    pub fn touch(&mut self, tag: &Tag) {
        self.newest += 1;
        self.by_tag.insert(tag.clone(), self.newest);
    }

    /// For a change that a list of tags cannot tell, such as that one is gone.
    pub fn touch_all(&mut self) {
        self.newest += 1;
        self.whole_at = self.newest;
        self.by_tag.clear();
    }

    /// The tags that have changed after `revision`, or `None` if any may have.
    pub fn since(&self, revision: Option<u64>) -> Option<impl Iterator<Item = &Tag>> {
        let revision = revision.filter(|it| (self.whole_at..=self.newest).contains(it))?;
        let changed = self.by_tag.iter().filter(move |&(_, &at)| at > revision);
        Some(changed.map(|(tag, _)| tag))
    }
}
