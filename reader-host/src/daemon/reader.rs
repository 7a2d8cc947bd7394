//! The state that the daemon's threads and tasks share.

use std::collections::{BTreeMap, HashMap};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;
use plils_engine::{Layout, Observation, Point, Tag};
use serde::Serialize;
use tokio::sync::{broadcast, watch};
use tracing::{info, warn};

use super::anchor_log::AnchorLog;
use super::event_log::EventLog;
use super::journal::Journal;
use super::{Deployment, FixReport, TagReport};
use crate::history::{History, HistoryError};
use crate::inputs::InputHealth;
use crate::time::{Clock, Utc};
use crate::tracking::{Changes, Tags};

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

/// A part of the reader that can have a problem while the rest goes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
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
}

/// What changes with every observation.
pub(super) struct Live {
    pub tags: Tags,
    pub anchors: AnchorLog,
    pub inputs: Vec<InputHealth>,
    pub network_troubles: Vec<String>,
    pub truths: HashMap<Tag, Point>,
    /// The uptimes at which tags were lately erased. What a backlog brings from before is dropped.
    pub erased: HashMap<Tag, Duration>,
    pub observations: u64,
    pub fixes: u64,
}

/// A running reader's state.
pub struct Reader {
    pub(crate) clock: Clock,
    pub(super) live: Mutex<Live>,
    pub(super) journal: Journal,
    pub(super) events: EventLog,
    pub(super) problems: Mutex<BTreeMap<Part, String>>,
    address: SocketAddr,
    history_path: Option<PathBuf>,
    deployment: watch::Sender<Arc<Deployment>>,
    reloading: Mutex<()>,
    updates: broadcast::Sender<Update>,
    observed: broadcast::Sender<Observed>,
    stopping: watch::Sender<bool>,
}

impl Reader {
    pub(super) fn new(
        deployment: Deployment,
        address: SocketAddr,
        history_path: Option<PathBuf>,
    ) -> Self {
        let config = &deployment.site.config;
        let live = Live {
            tags: Tags::new(config.zones.clone(), config.presence.timeouts()),
            anchors: AnchorLog::default(),
            inputs: Vec::new(),
            network_troubles: Vec::new(),
            truths: HashMap::new(),
            erased: HashMap::new(),
            observations: 0,
            fixes: 0,
        };
        let reader = Self {
            clock: Clock::start(),
            live: Mutex::new(live),
            journal: Journal::new(history_path.clone()),
            events: EventLog::default(),
            problems: Mutex::default(),
            address,
            history_path,
            deployment: watch::Sender::new(Arc::new(deployment)),
            reloading: Mutex::default(),
            updates: broadcast::Sender::new(QUEUED_UPDATES),
            observed: broadcast::Sender::new(QUEUED_OBSERVATIONS),
            stopping: watch::Sender::new(false),
        };
        reader.set_problem(Part::Model, reader.deployment().model_problem.clone());
        reader
    }

    /// The site, model and inputs in use.
    pub fn deployment(&self) -> Arc<Deployment> {
        self.deployment.borrow().clone()
    }

    /// Tells of each new deployment.
    pub fn deployments(&self) -> watch::Receiver<Arc<Deployment>> {
        self.deployment.subscribe()
    }

    /// Reads the site's files again, now rather than within a second. If they are bad, the old
    /// site stays. It blocks while a model loads.
    pub fn reload(&self) -> Result<()> {
        self.redeploy(Deployment::reload)
    }

    /// Takes up what `read` makes of the deployment in use, or reports why not.
    pub(super) fn redeploy(
        &self,
        read: impl FnOnce(&Deployment) -> Result<Deployment>,
    ) -> Result<()> {
        let _one_at_a_time = self.reloading.lock();
        let fresh = read(&self.deployment()).and_then(|fresh| {
            super::http::check_access(Some(self.address), &fresh.site.config.http)?;
            Ok(fresh)
        });
        let complaint = |error| format!("{error:#}; the previous site stays in use");
        self.set_problem(Part::Site, fresh.as_ref().err().map(complaint));
        let fresh = fresh?;
        info!("the site was read again: {}", fresh.summary());
        self.set_problem(Part::Model, fresh.model_problem.clone());
        self.deployment.send_replace(Arc::new(fresh));
        Ok(())
    }

    /// Fixes and changes from now on.
    pub fn updates(&self) -> broadcast::Receiver<Update> {
        self.updates.subscribe()
    }

    /// Observations from now on.
    pub fn observations(&self) -> broadcast::Receiver<Observed> {
        self.observed.subscribe()
    }

    /// Every tag, in order of id.
    pub fn tags(&self) -> Vec<TagReport> {
        let (deployment, live) = (self.deployment(), self.live.lock());
        let report = |(tag, state)| TagReport::new(tag, state, &live.tags, &deployment);
        let mut reports: Vec<_> = live.tags.iter().map(report).collect();
        drop(live);
        reports.sort_unstable_by(|a, b| a.tag.cmp(&b.tag));
        reports
    }

    /// One tag.
    pub fn tag(&self, tag: &str) -> Option<TagReport> {
        let (deployment, live) = (self.deployment(), self.live.lock());
        let (tag, state) = live.tags.get(tag)?;
        Some(TagReport::new(tag, state, &live.tags, &deployment))
    }

    /// Says where a simulated tag really is, which its next fixes will carry.
    pub fn set_truth(&self, tag: Tag, position: Point) {
        self.live.lock().truths.insert(tag, position);
    }

    /// A new connection to history, unless none is kept.
    pub fn history(&self) -> Option<Result<History, HistoryError>> {
        let open = |path: PathBuf| match self.journal.is_hung(self.clock.now().uptime) {
            true => Err(HistoryError::Hung),
            false => History::open(&path),
        };
        self.history_path().map(open)
    }

    /// Asks the daemon to end.
    pub fn stop(&self) {
        self.stopping.send_replace(true);
    }

    /// Whether it has been asked to.
    pub fn is_stopping(&self) -> bool {
        *self.stopping.borrow()
    }

    /// Waits until it is asked to.
    pub async fn stopping(&self) {
        _ = self
            .stopping
            .subscribe()
            .wait_for(|&stopping| stopping)
            .await;
    }

    /// Sets or clears a part's problem, and logs it if it is news.
    pub(super) fn set_problem(&self, part: Part, problem: Option<String>) {
        let before = match &problem {
            Some(problem) => self.problems.lock().insert(part, problem.clone()),
            None => self.problems.lock().remove(&part),
        };
        if let Some(problem) = problem.filter(|problem| Some(problem) != before.as_ref()) {
            warn!("{problem}");
        }
    }

    pub(super) fn history_path(&self) -> Option<PathBuf> {
        let enabled = self.deployment().site.config.history.enabled;
        self.history_path.clone().filter(|_| enabled)
    }

    /// Changes the table of tags, and passes on what follows.
    pub(super) fn change_tags(&self, change: impl FnOnce(&mut Tags, &mut Changes)) {
        let (mut live, mut changes) = (self.live.lock(), Changes::default());
        change(&mut live.tags, &mut changes);
        self.announce(&live.tags, changes);
    }

    pub(super) fn announce(&self, tags: &Tags, changes: Changes) {
        for crossing in changes.crossings {
            self.journal.add_crossing(crossing, self.clock.now().uptime);
        }
        for tag in changes.tags {
            self.publish(match tags.get(&tag) {
                Some((tag, state)) => Update::Tag(Arc::new(TagReport::new(
                    tag,
                    state,
                    tags,
                    &self.deployment(),
                ))),
                None => Update::Forgotten(tag),
            });
        }
    }

    pub(super) fn publish(&self, update: Update) {
        _ = self.updates.send(update);
    }

    pub(super) fn publish_observation(
        &self,
        layout: &Arc<Layout>,
        observation: &Observation,
        measured: Utc,
    ) {
        if self.observed.receiver_count() > 0 {
            _ = self.observed.send(Observed {
                layout: layout.clone(),
                observation: Observation {
                    time_s: Some(measured.unix_s()),
                    ..observation.clone()
                },
            });
        }
    }
}
