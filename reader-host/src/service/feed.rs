//! What the pipeline broadcasts to streams, the broker and surveys.

use std::sync::Arc;

use plils_engine::{Layout, Observation, Tag};
use tokio::sync::broadcast;

use super::reports::{FixReport, TagReport};
use crate::ingest::time::Utc;

/// A subscriber that falls further behind loses the oldest, and is told so.
const QUEUED_UPDATES: usize = 16_384;
const QUEUED_OBSERVATIONS: usize = 4096;

/// What subscribers are sent. Events are not among them: those are read from a log, and never lost.
#[derive(Clone, Debug)]
pub enum Update {
    /// An observation was located, or could not be.
    Fix(Arc<FixReport>),
    /// A tag's presence, zones or name changed.
    Tag(Arc<TagReport>),
    /// The reader no longer knows this tag.
    Forgotten(Tag),
    /// The site or model was taken up anew.
    Site,
    /// The reader has stopped, and nothing follows.
    End,
}

/// An observation as decoded, before any model has seen it.
#[derive(Clone, Debug)]
pub struct Observed {
    /// The anchors that its ids refer to.
    pub layout: Arc<Layout>,
    /// What was measured. Its time is when, in Unix seconds by the system clock.
    pub observation: Observation,
}

impl Observed {
    /// Dates `observation` by the system clock, which the filter's times do not follow back.
    pub fn new(layout: &Arc<Layout>, mut observation: Observation, measured: Utc) -> Self {
        observation.time_s = Some(measured.unix_s());
        let layout = layout.clone();
        Self {
            layout,
            observation,
        }
    }
}

/// Two bounded broadcasts, neither of which ever makes its sender wait. Clones share them.
#[derive(Clone, Debug)]
pub struct Feed {
    updates: broadcast::Sender<Update>,
    observations: broadcast::Sender<Observed>,
}

impl Feed {
    pub(super) fn new() -> Self {
        Self {
            updates: broadcast::Sender::new(QUEUED_UPDATES),
            observations: broadcast::Sender::new(QUEUED_OBSERVATIONS),
        }
    }

    /// Fixes and changes from now on.
    pub fn updates(&self) -> broadcast::Receiver<Update> {
        self.updates.subscribe()
    }

    /// Observations from now on, the anchors' links included.
    pub fn observations(&self) -> broadcast::Receiver<Observed> {
        self.observations.subscribe()
    }

    pub(super) fn publish(&self, update: Update) {
        _ = self.updates.send(update);
    }

    /// Calls `observed` only if somebody listens.
    pub(super) fn publish_observation(&self, observed: impl FnOnce() -> Observed) {
        if self.observations.receiver_count() > 0 {
            _ = self.observations.send(observed());
        }
    }
}
