//! What tags have lately heard of each anchor.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use plils_engine::{AnchorId, LEVELS, Layout, Readings};
use serde::Serialize;
use tracing::{info, warn};

use super::reports::rounded;
use crate::time::{Moment, Utc};

/// Loss is measured over periods this long, and an anchor heard within one counts as heard.
const PERIOD: Duration = Duration::from_secs(30);
/// Beyond this many, the unknown node heard longest ago is dropped.
const MOST_UNKNOWN: usize = 256;

/// How an anchor is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum AnchorState {
    /// Some tag hears it.
    Heard,
    /// No tag does, perhaps because none is near.
    Unheard,
    /// Tags that should hear it do not.
    Silent,
}

/// One anchor, as health shows it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct AnchorHealth {
    /// Its name.
    pub name: String,
    /// How it is doing.
    pub state: AnchorState,
    /// When a tag last heard it.
    pub last_heard: Option<Utc>,
    /// The share of its strongest packets that the best-placed tag missed, or of ranging rounds
    /// that lacked it.
    pub loss: Option<f64>,
}

/// A node that tags hear and the site does not list.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct UnknownNode {
    /// Its id.
    pub name: String,
    /// When it was last reported.
    pub last_heard: Utc,
}

#[derive(Clone, Copy, Debug, Default)]
struct Tally {
    best_share_heard: Option<f64>,
    rounds: u32,
}

#[derive(Clone, Debug, Default)]
struct Entry {
    heard: Option<Moment>,
    silent: bool,
    /// Of this period, and of the one before.
    tallies: [Tally; 2],
}

#[derive(Debug, Default)]
pub(super) struct AnchorLog {
    layout: Arc<Layout>,
    entries: Vec<Entry>,
    /// All ranging rounds of this period, and of the one before.
    rounds: [u32; 2],
    period_end: Duration,
    unknown: BTreeMap<String, Utc>,
}

impl AnchorLog {
    /// Goes on with another layout. Anchors are matched by name.
    pub fn rearrange(&mut self, layout: &Arc<Layout>) {
        if self.layout != *layout {
            self.unknown.clear();
        }
        let names = self.layout.anchors.iter().map(|anchor| &anchor.name);
        let mut old: HashMap<_, _> = names.zip(self.entries.drain(..)).collect();
        let kept = |anchor: &plils_engine::Anchor| old.remove(&anchor.name).unwrap_or_default();
        self.entries = layout.anchors.iter().map(kept).collect();
        self.layout = layout.clone();
    }

    pub fn hear(&mut self, readings: &Readings, now: Moment) {
        for anchor in readings.anchors_heard() {
            self.entries[anchor.index()].heard = Some(now);
        }
        match readings {
            Readings::Counts(window) => {
                for link in window.links.iter().filter(|link| link.sent > 0) {
                    let share = f64::from(link.heard[LEVELS - 1]) / f64::from(link.sent);
                    let best = &mut self.entries[link.anchor.index()].tallies[0].best_share_heard;
                    *best = Some(share.max(best.unwrap_or(0.0)));
                }
            }
            Readings::Ranges(ranges) => {
                self.rounds[0] += 1;
                for range in ranges {
                    self.entries[range.anchor.index()].tallies[0].rounds += 1;
                }
            }
            Readings::Mrpl(_) => {}
        }
    }

    pub fn hear_unknown(&mut self, name: String, time: Utc) {
        if self.unknown.len() < MOST_UNKNOWN && !self.unknown.contains_key(&name) {
            warn!(
                "tags hear an anchor `{}` that is not in anchors.csv",
                name.escape_debug()
            );
        }
        self.unknown.insert(name, time);
        if self.unknown.len() > MOST_UNKNOWN {
            let oldest = self.unknown.iter().min_by_key(|&(_, time)| time);
            if let Some(name) = oldest.map(|(name, _)| name.clone()) {
                self.unknown.remove(&name);
            }
        }
    }

    /// Lets time pass, and takes the locator's word on which anchors are dead.
    pub fn review(&mut self, uptime: Duration, is_silent: impl Fn(AnchorId) -> bool) {
        let period_is_over = uptime >= self.period_end;
        if period_is_over {
            self.period_end = uptime + PERIOD;
            self.rounds = [0, self.rounds[0]];
        }
        for ((id, anchor), entry) in self.layout.iter().zip(&mut self.entries) {
            if period_is_over {
                entry.tallies = [Tally::default(), entry.tallies[0]];
            }
            match (
                std::mem::replace(&mut entry.silent, is_silent(id)),
                entry.silent,
            ) {
                (false, true) => warn!("anchor `{}` has fallen silent", anchor.name),
                (true, false) => info!("anchor `{}` no longer counts as silent", anchor.name),
                _ => {}
            }
        }
    }

    pub fn health(&self, uptime: Duration) -> Vec<AnchorHealth> {
        let all_rounds: u32 = self.rounds.iter().sum();
        let health = |(anchor, entry): (&plils_engine::Anchor, &Entry)| {
            let [now, before] = entry.tallies;
            let best = now
                .best_share_heard
                .into_iter()
                .chain(before.best_share_heard)
                .reduce(f64::max);
            let ranged = f64::from(now.rounds + before.rounds) / f64::from(all_rounds);
            AnchorHealth {
                name: anchor.name.clone(),
                state: match entry.heard {
                    _ if entry.silent => AnchorState::Silent,
                    Some(heard) if uptime.saturating_sub(heard.uptime) < PERIOD => {
                        AnchorState::Heard
                    }
                    _ => AnchorState::Unheard,
                },
                last_heard: entry.heard.map(|heard| heard.utc),
                loss: best
                    .or((all_rounds > 0).then_some(ranged))
                    .map(|share| rounded(1.0 - share)),
            }
        };
        self.layout
            .anchors
            .iter()
            .zip(&self.entries)
            .map(health)
            .collect()
    }

    pub fn unknown_nodes(&self) -> Vec<UnknownNode> {
        let node = |(name, &last_heard): (&String, _)| UnknownNode {
            name: name.clone(),
            last_heard,
        };
        self.unknown.iter().map(node).collect()
    }
}
