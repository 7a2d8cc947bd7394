//! Remarks on single events in the network, each given once in a while.

use std::collections::HashMap;

use super::frames::Fresh;
use super::references::References;
use crate::ingest::devices::{Decoded, PortId};

/// A lasting trouble is named again after this long.
const REPEAT_S: f64 = 600.0;
/// Different notices within that time; any more are dropped.
const MOST_NOTICES: usize = 1000;

#[derive(Default)]
pub(super) struct Notices {
    given_s: HashMap<(PortId, String), f64>,
    waiting: Vec<Decoded>,
}

impl Notices {
    pub(super) fn take(&mut self) -> Vec<Decoded> {
        std::mem::take(&mut self.waiting)
    }

    pub(super) fn give(&mut self, port: PortId, text: String, now_s: f64) {
        let key = (port, text);
        if self
            .given_s
            .get(&key)
            .is_some_and(|given_s| now_s < given_s + REPEAT_S)
        {
            return;
        }
        self.given_s
            .retain(|_, given_s| now_s < *given_s + REPEAT_S);
        if self.given_s.len() < MOST_NOTICES {
            self.waiting.push(Decoded::Notice(port, key.1.clone()));
            self.given_s.insert(key, now_s);
        }
    }
}

/// What a frame reveals.
pub(super) fn of_frame(
    fresh: &Fresh,
    references: &References,
) -> impl Iterator<Item = String> + use<> {
    let (head, tag) = (&fresh.frame.head, fresh.frame.head.id.tag);
    let twin = || format!("two boards are set up as tag {tag}; give one another id");
    let restart = || format!("tag {tag} had to restart its radio; check its supply and wires");
    [
        head.clash.map(|id| references.clash(id)),
        fresh.has_twin.then(twin),
        fresh.has_recovered.then(restart),
    ]
    .into_iter()
    .flatten()
}
