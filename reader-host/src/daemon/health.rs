//! How the reader and everything around it is doing.

use std::collections::BTreeMap;

use serde::Serialize;

use super::anchor_log::{AnchorHealth, UnknownNode};
use super::reports::rounded;
use super::{Part, Reader, TagReport};
use crate::inputs::{InputHealth, InputState};
use crate::time::Utc;
use crate::tracking::Presence;

/// A problem names no more tags than this.
const MOST_NAMES: usize = 12;

/// Health in a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// There is no problem.
    Ok,
    /// Tags are located, but something needs attention.
    Degraded,
    /// No tag can be located: no input works, or there is no model.
    Blind,
}

/// Something that needs attention.
#[derive(Clone, Debug, Serialize)]
pub struct Problem {
    /// Where.
    pub part: Part,
    /// What, and what to do.
    pub message: String,
}

/// The model in use.
#[derive(Clone, Debug, Serialize)]
pub struct ModelHealth {
    /// Its method.
    pub method: &'static str,
    /// False if it was made from the anchors alone.
    pub trained: bool,
}

/// The state of history.
#[derive(Clone, Debug, Serialize)]
pub struct HistoryHealth {
    /// Whether it is being written.
    pub working: bool,
    /// The size of what it holds.
    pub bytes: u64,
    /// Fixes and events that could not be stored.
    pub dropped: u64,
}

/// The answer of `/api/v1/health`.
#[derive(Clone, Debug, Serialize)]
pub struct Health {
    /// In a word.
    pub status: Status,
    /// All that needs attention.
    pub problems: Vec<Problem>,
    /// The reader's clock.
    pub time: Utc,
    /// Time since it started.
    pub uptime_s: f64,
    /// Its release.
    pub version: &'static str,
    /// The model, if there is one.
    pub model: Option<ModelHealth>,
    /// Observations since it started.
    pub observations: u64,
    /// Those that gave a fix.
    pub fixes: u64,
    /// Ranges that were dropped because no kit can have measured them.
    pub wild_ranges: u64,
    /// History, if it is switched on.
    pub history: Option<HistoryHealth>,
    /// Each port and forwarder.
    pub inputs: Vec<InputHealth>,
    /// Each anchor.
    pub anchors: Vec<AnchorHealth>,
    /// Nodes that are heard and are not in the site.
    pub unknown_nodes: Vec<UnknownNode>,
    /// Each tag.
    pub tags: Vec<TagReport>,
}

impl Reader {
    /// How it is doing.
    pub fn health(&self) -> Health {
        let (now, deployment, tags) = (self.clock.now(), self.deployment(), self.tags());
        let problem = |part, message| Problem { part, message };
        let standing = self.problems.lock().clone();
        let history = self.history_path().map(|_| HistoryHealth {
            working: !standing.contains_key(&Part::History) && !self.journal.is_hung(now.uptime),
            bytes: self.journal.stored_bytes(),
            dropped: self.journal.dropped(),
        });
        let mut problems: Vec<_> = standing
            .into_iter()
            .map(|(part, text)| problem(part, text))
            .collect();

        if history.is_some() {
            let troubles = self.journal.troubles(now.uptime).into_iter();
            problems.extend(troubles.map(|text| problem(Part::History, text)));
        }
        if now.utc < Utc::EARLIEST_SET {
            let advice = "the system clock is not set, so fixes and events have wrong dates; set \
                it while the reader runs, and history corrects them";
            problems.push(problem(Part::History, advice.to_owned()));
        }
        if deployment.sources.is_empty() {
            let advice = "there is no input: start with --port, or add [[inputs]] to site.toml";
            problems.push(problem(Part::Input, advice.to_owned()));
        }

        let live = self.live.lock();
        let anchors = live.anchors.health(now.uptime);
        let of_inputs = input_troubles(&live.inputs).chain(live.network_troubles.iter().cloned());
        problems.extend(of_inputs.map(|text| problem(Part::Input, text)));
        problems.extend(never_heard(&tags).map(|text| problem(Part::Tag, text)));
        let of_anchors = live.anchors.troubles().into_iter();
        problems.extend(of_anchors.map(|text| problem(Part::Anchor, text)));
        let sees = live
            .inputs
            .iter()
            .any(|input| input.state == InputState::Working);
        Health {
            status: match (sees && deployment.model.is_some(), problems.is_empty()) {
                (false, _) => Status::Blind,
                (true, false) => Status::Degraded,
                (true, true) => Status::Ok,
            },
            problems,
            time: now.utc,
            uptime_s: rounded(now.uptime.as_secs_f64()),
            version: env!("CARGO_PKG_VERSION"),
            model: deployment.model.as_ref().map(|model| ModelHealth {
                method: model.method().name(),
                trained: deployment.is_trained(),
            }),
            observations: live.observations,
            fixes: live.fixes,
            wild_ranges: live.anchors.wild_ranges,
            history,
            inputs: live.inputs.clone(),
            anchors,
            unknown_nodes: live.anchors.unknown_nodes(),
            tags,
        }
    }
}

/// Each input's advice, and each notice once, however many inputs give it.
fn input_troubles(inputs: &[InputHealth]) -> impl Iterator<Item = String> {
    let mut notices = BTreeMap::<&String, Vec<&str>>::new();
    for input in inputs {
        for notice in &input.notices {
            notices.entry(notice).or_default().push(&input.name);
        }
    }
    let advice = (inputs.iter()).filter_map(|it| Some((it.advice.as_ref()?, vec![&*it.name])));
    (advice.chain(notices)).map(|(text, names)| format!("input {}: {text}", names.join(", ")))
}

/// Names the tags of site.toml that have had the time to be heard, and were not.
fn never_heard(tags: &[TagReport]) -> Option<String> {
    let is_missing = |tag: &&TagReport| tag.last_heard.is_none() && tag.presence == Presence::Away;
    let label =
        |tag: &TagReport| format!("`{}` (id {})", tag.name.as_deref().unwrap_or(""), tag.tag);
    let mut missing = tags.iter().filter(is_missing);
    let names: Vec<_> = missing.by_ref().take(MOST_NAMES).map(label).collect();
    let more = match missing.count() {
        0 => String::new(),
        more => format!(" and {more} more"),
    };
    (!names.is_empty()).then(|| {
        format!(
            "nothing has ever been heard from {}{more}; switch each on near a receiver, or correct \
             its id under [[tags]] in site.toml",
            names.join(", ")
        )
    })
}
