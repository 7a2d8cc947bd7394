//! What tags have lately heard of each anchor.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use hashlink::LinkedHashMap;
use plils_engine::{AnchorId, AnchorName, LEVELS, Layout, Locator, Readings};
use plils_site::units::rounded;
use schemars::JsonSchema;
use serde::Serialize;
use tracing::{info, warn};

use crate::ingest::devices::nrf24::{NetworkView, ReferenceState};
use crate::ingest::time::{Moment, Utc};

/// Loss is measured over periods this long, and an anchor heard within one counts as heard.
const PERIOD: Duration = Duration::from_secs(30);
/// Beyond this many, the unknown node heard longest ago is dropped.
const MOST_UNKNOWN: usize = 256;
/// Kits give a wild range now and then. One in this many rounds, and this many in all, is a fault.
const ROUNDS_PER_WILD_RANGE: u64 = 10;

/// How an anchor is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AnchorState {
    /// Some tag hears it.
    Heard,
    /// No tag has heard it for 30 s, perhaps because none is near.
    Unheard,
    /// Tags that should hear it do not, or neither a tag nor the reader hears of it.
    Silent,
    /// It does not seem to stand where it is listed.
    Suspect,
}

/// One anchor, as health shows it.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[schemars(rename = "Anchor")]
pub struct AnchorHealth {
    /// Its name.
    pub name: String,
    /// How it is doing.
    pub state: AnchorState,
    /// When a tag last heard it.
    pub last_heard: Option<Utc>,
    /// Over the last 30 to 60 s, the share of its strongest packets that the best-placed tag
    /// missed, or of ranging rounds that lacked it.
    pub loss: Option<f64>,
    /// By how many dB its module has become stronger than it was, if it has. That is allowed for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gain_db: Option<f64>,
}

/// A node that tags hear and the site does not list.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct UnknownNode {
    /// Its id.
    pub name: String,
    /// When it was last reported.
    pub last_heard: Utc,
}

/// What a locator has found wrong. Anchors go by name, since a model has its own ids.
#[derive(Debug, Default)]
pub struct Findings {
    silent: HashSet<AnchorName>,
    /// Those whose references do not report, which is the network's finding.
    missing: HashSet<AnchorName>,
    suspects: HashSet<AnchorName>,
    suspicions: Vec<String>,
    gains_db: HashMap<AnchorName, f64>,
    /// Since the last findings.
    wild_ranges: u64,
}

impl Findings {
    /// `layout` is that of the locator's model.
    pub fn of(locator: &mut Locator, layout: &Layout) -> Self {
        let name = |anchor: AnchorId| layout.name(anchor).clone();
        let suspicions = locator.suspicions();
        Self {
            silent: locator.silent_anchors().into_iter().map(name).collect(),
            suspects: (suspicions
                .iter()
                .flat_map(|it| it.anchors(layout))
                .map(name))
            .collect(),
            suspicions: suspicions.iter().map(|it| it.describe(layout)).collect(),
            gains_db: (locator.gains_db().into_iter())
                .map(|(anchor, gain_db)| (name(anchor), gain_db))
                .collect(),
            wild_ranges: locator.take_wild_ranges(),
            missing: HashSet::new(),
        }
    }

    /// Adds the anchors whose references have stopped reporting.
    pub fn add_missing(&mut self, network: &NetworkView) {
        let missing = (network.references.iter()).filter(|it| it.state == ReferenceState::Missing);
        (self.missing).extend(missing.filter_map(|it| Some(it.anchor.as_deref()?.into())));
    }
}

/// A sentence about an anchor whose module has changed.
pub fn describe_gain(anchor: &str, gain_db: f64) -> String {
    let way = if gain_db > 0.0 { "stronger" } else { "weaker" };
    format!(
        "anchor `{anchor}` has become {:.1} dB {way}, which is allowed for",
        gain_db.abs()
    )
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
    missing: bool,
    suspect: bool,
    gain_db: Option<f64>,
    /// Of this period, and of the one before.
    tallies: [Tally; 2],
}

#[derive(Debug, Default)]
pub(super) struct AnchorLog {
    layout: Arc<Layout>,
    entries: Vec<Entry>,
    /// All ranging rounds of this period, and of the one before.
    rounds: [u32; 2],
    /// The wild ranges of those periods, and of all time.
    recent_wild_ranges: [u64; 2],
    pub wild_ranges: u64,
    suspicions: Vec<String>,
    period_end: Duration,
    /// The one that was heard longest ago comes first.
    unknown: LinkedHashMap<String, Utc>,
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
            Readings::Mrpl(_) | Readings::Strengths(_) => {}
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
            self.unknown.pop_front();
        }
    }

    /// Lets time pass, and takes the locator's word on the anchors.
    pub fn review(&mut self, uptime: Duration, findings: Findings) {
        let period_is_over = uptime >= self.period_end;
        if period_is_over {
            self.period_end = uptime + PERIOD;
            self.rounds = [0, self.rounds[0]];
            self.recent_wild_ranges = [0, self.recent_wild_ranges[0]];
        }
        self.recent_wild_ranges[0] += findings.wild_ranges;
        self.wild_ranges += findings.wild_ranges;
        let mut has_new_suspects = false;
        for (anchor, entry) in self.layout.anchors.iter().zip(&mut self.entries) {
            if period_is_over {
                entry.tallies = [Tally::default(), entry.tallies[0]];
            }
            let (silent, suspect) = (
                findings.silent.contains(&anchor.name),
                findings.suspects.contains(&anchor.name),
            );
            match (entry.silent, silent) {
                (false, true) => warn!("anchor `{}` has fallen silent", anchor.name),
                (true, false) => info!("anchor `{}` no longer counts as silent", anchor.name),
                _ => {}
            }
            let gain_db = findings.gains_db.get(&anchor.name).copied();
            if let Some(gain_db) = gain_db.filter(|_| entry.gain_db.is_none()) {
                info!("{}", describe_gain(&anchor.name, gain_db));
            }
            entry.gain_db = gain_db;
            has_new_suspects |= suspect && !entry.suspect;
            (entry.silent, entry.suspect) = (silent, suspect);
            entry.missing = findings.missing.contains(&anchor.name);
        }
        // The words change as the evidence grows, which is no news.
        if has_new_suspects || findings.suspicions.len() > self.suspicions.len() {
            warn!("{}", findings.suspicions.join(". "));
        }
        self.suspicions = findings.suspicions;
    }

    /// What is wrong with the anchors and their ranges, and what to do.
    pub fn troubles(&self) -> Vec<String> {
        let anchors = self.layout.anchors.iter().zip(&self.entries);
        let silent = anchors
            .filter(|(_, entry)| entry.silent)
            .map(|(anchor, _)| {
                format!(
                    "anchor `{}` has fallen silent; check its power",
                    anchor.name
                )
            });
        let wild: u64 = self.recent_wild_ranges.iter().sum();
        let rounds = u64::from(self.rounds.iter().sum::<u32>());
        let is_fault = wild >= ROUNDS_PER_WILD_RANGE.max(rounds / ROUNDS_PER_WILD_RANGE);
        let wild = is_fault.then(|| {
            "many ranges are wild, below -2 m or above 600 m, and are dropped; check that `device` \
             names the right kit, and that no more anchors are on than it can serve"
                .to_owned()
        });
        silent.chain(self.suspicions.clone()).chain(wild).collect()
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
                name: anchor.name.to_string(),
                state: match entry.heard {
                    _ if entry.silent => AnchorState::Silent,
                    _ if entry.suspect => AnchorState::Suspect,
                    Some(heard) if uptime.saturating_sub(heard.uptime) < PERIOD => {
                        AnchorState::Heard
                    }
                    _ if entry.missing => AnchorState::Silent,
                    _ => AnchorState::Unheard,
                },
                gain_db: entry.gain_db,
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
        let mut nodes: Vec<_> = self.unknown.iter().map(node).collect();
        nodes.sort_by(|a, b| a.name.cmp(&b.name));
        nodes
    }
}
