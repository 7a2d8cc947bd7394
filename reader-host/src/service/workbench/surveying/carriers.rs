//! The tags that can be carried on a first survey. Until a site has a model, nothing locates them,
//! and so the table of tags does not know that they are there.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use plils_engine::Tag;
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::TryRecvError;

use crate::service::feed::{Feed, Observed};

const REMEMBERED: Duration = Duration::from_secs(60);
/// Nobody picks from a longer list.
const MOST_TAGS: usize = 500;

#[derive(Default)]
pub(super) struct Carriers {
    observations: Option<Receiver<Observed>>,
    heard: BTreeMap<Tag, Instant>,
}

impl Carriers {
    /// The tags that `feed` has lately brought. Without one, it stops listening.
    pub fn update(&mut self, feed: Option<&Feed>, now: Instant) -> Vec<Tag> {
        let Some(feed) = feed else {
            *self = Self::default();
            return Vec::new();
        };
        self.heard.retain(|_, then| now < *then + REMEMBERED);
        let observations = self.observations.get_or_insert_with(|| feed.observations());
        for _ in 0..observations.len() {
            match observations.try_recv() {
                Ok(Observed { observation, .. }) if observation.is_of_links() => {}
                Ok(Observed { observation, .. }) => {
                    if self.heard.len() < MOST_TAGS || self.heard.contains_key(&observation.tag) {
                        self.heard.insert(observation.tag, now);
                    }
                }
                Err(TryRecvError::Lagged(_)) => {}
                Err(TryRecvError::Empty | TryRecvError::Closed) => break,
            }
        }
        self.heard.keys().cloned().collect()
    }
}
