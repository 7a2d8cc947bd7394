//! The problems that stand until the part that has one says otherwise.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Serialize;
use tracing::warn;

/// A part of the reader that can have a problem while the rest goes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    /// site.toml or anchors.csv.
    Site,
    /// The model.
    Model,
    /// A port or forwarder.
    Input,
    /// An anchor.
    Anchor,
    /// A tag.
    Tag,
    /// history.sqlite.
    History,
    /// The file of `--record`.
    Recording,
    /// The page and the API.
    Http,
    /// The broker.
    Mqtt,
    /// An endpoint of `[[webhooks]]`.
    Webhook,
}

/// At most one problem for each part. Clones share them.
#[derive(Clone, Debug, Default)]
pub struct Problems(Arc<Mutex<BTreeMap<Part, String>>>);

impl Problems {
    /// Sets or clears a part's problem, and logs it if it is new.
    pub fn set(&self, part: Part, problem: Option<String>) {
        let before = match &problem {
            Some(problem) => self.0.lock().insert(part, problem.clone()),
            None => self.0.lock().remove(&part),
        };
        if let Some(problem) = problem.filter(|problem| Some(problem) != before.as_ref()) {
            warn!("{problem}");
        }
    }

    /// Those that stand now.
    pub fn standing(&self) -> BTreeMap<Part, String> {
        self.0.lock().clone()
    }
}
