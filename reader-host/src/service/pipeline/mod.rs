//! From observations to fixes and crossings. It does no I/O, reads no clock and never waits.

mod driver;

use std::sync::Arc;

use plils_engine::{AnchorName, Filtering, Layout, Locator, Observation};
use plils_site::Baseline;
use plils_site::observations::to_microseconds;
use tokio::sync::watch;
use tracing::warn;

pub use self::driver::Driver;
use super::deployment::Deployment;
use super::feed::{Feed, Observed, Update};
use super::outputs::recorder::Recorder;
use super::reader::Reader;
use super::reception::{Findings, Reception};
use super::tag_table::TagTable;
use crate::ingest::devices::nrf24::NetworkView;
use crate::ingest::inputs::{Batch, Heard, InputHealth};
use crate::ingest::time::Moment;

/// The least time between two links in a recording, where a time and a tag make an observation.
const LINK_STEP_S: f64 = 1e-5;

/// Owns the locator, and tells the other parts what it finds.
pub struct Pipeline {
    deployment: Arc<Deployment>,
    locator: Option<Locator>,
    recorder: Option<Recorder>,
    baseline: watch::Sender<Option<Baseline>>,
    /// The time that the last recorded links were given.
    links_s: f64,
    tags: Arc<TagTable>,
    reception: Arc<Reception>,
    feed: Feed,
}

impl Pipeline {
    pub fn new(reader: &Reader, recorder: Option<Recorder>, now: Moment) -> Self {
        let mut pipeline = Self {
            deployment: reader.deployment.get(),
            locator: None,
            recorder,
            baseline: reader.baseline.clone(),
            links_s: 0.0,
            tags: reader.tags.clone(),
            reception: reader.reception.clone(),
            feed: reader.feed.clone(),
        };
        pipeline.deploy(pipeline.deployment.clone(), now);
        pipeline
    }

    /// Goes on with a changed site or model. Tags keep their tracks and zones.
    pub fn deploy(&mut self, new: Arc<Deployment>, now: Moment) {
        if self.locator.is_none() || !self.deployment.has_model_of(&new) {
            match (&mut self.locator, &new.model) {
                (Some(locator), Some(model)) => locator.change_model(model),
                (locator, model) => *locator = model.as_ref().map(|it| it.locator(Filtering::On)),
            }
            self.recall_baseline(new.baseline.as_ref(), now);
        }
        if let Some(locator) = &mut self.locator {
            locator.set_outlines(&new.layout);
        }
        self.reception.rearrange(&new.layout);
        self.tags.configure(&new.site.config, now);
        self.feed.publish(Update::Site);
        self.deployment = new;
    }

    /// Gives a new locator the links that were first heard under its model. The recording gets them too,
    /// since its replay must start from the same.
    fn recall_baseline(&mut self, on_disk: Option<&Baseline>, now: Moment) {
        let held = self.baseline.borrow().clone();
        let held = held.filter(|held| on_disk.is_some_and(|it| it.has_model_of(held)));
        let baseline = held.or_else(|| on_disk.cloned());
        if let Some(Baseline { layout, links, .. }) = &baseline {
            for links in links {
                self.record_links(layout, links, now);
                self.locator
                    .iter_mut()
                    .for_each(|it| _ = it.hear_links(links));
            }
        }
        self.baseline.send_if_modified(|it| {
            *it = baseline;
            false
        });
    }

    /// Takes what the inputs have brought.
    pub fn take(&mut self, batch: Batch, now: Moment) {
        if let Some(step) = batch.clock_step {
            warn!("the system clock stepped from {} to {}", step.from, step.to);
            self.tags.follow_clock(step);
        }
        for name in batch.unknown_anchors {
            self.reception.hear_unknown(name, now.utc);
        }
        for heard in batch.heard {
            if heard.observation.is_of_links() {
                self.hear_links(heard.observation, now);
            } else {
                self.locate(heard, now);
            }
        }
        for links in batch.links {
            self.hear_links(links, now);
        }
    }

    /// Lets time pass, with the inputs and their network as they are now.
    pub fn review(
        &mut self,
        inputs: Vec<InputHealth>,
        troubles: Vec<String>,
        network: Option<&NetworkView>,
        now: Moment,
    ) {
        self.tags.review(&inputs, now);
        let mut findings = match (&mut self.locator, &self.deployment.model) {
            (Some(locator), Some(model)) => Findings::of(locator, model.layout()),
            _ => Findings::default(),
        };
        if let Some(network) = network {
            findings.add_missing(network);
        }
        (self.reception).review(inputs, troubles, findings, now.uptime);
    }

    fn hear_links(&mut self, mut links: Observation, now: Moment) {
        let layout = self.deployment.layout.clone();
        let name = AnchorName::from(links.tag.anchor().unwrap_or_default());
        if layout.anchors.iter().all(|it| it.name != name) {
            return self.reception.hear_unknown(name.to_string(), now.utc);
        }
        self.feed
            .publish_observation(|| Observed::new(&layout, links.clone(), now.utc));
        self.record_links(&layout, &links, now);
        self.deployment.translate(&mut links);
        if self
            .locator
            .as_mut()
            .is_some_and(|it| it.hear_links(&links))
        {
            self.baseline.send_modify(|baseline| {
                baseline
                    .iter_mut()
                    .for_each(|it| it.links.push(links.clone()))
            });
        }
    }

    fn record_links(&mut self, layout: &Arc<Layout>, links: &Observation, now: Moment) {
        if let Some(recorder) = &mut self.recorder {
            self.links_s = to_microseconds(now.utc.unix_s().max(self.links_s + LINK_STEP_S));
            recorder.add(
                layout,
                &Observation {
                    time_s: Some(self.links_s),
                    ..links.clone()
                },
            );
        }
    }

    fn locate(&mut self, heard: Heard, now: Moment) {
        let (mut observation, receipt) = (heard.observation, heard.receipt);
        let layout = &self.deployment.layout;
        if self.tags.was_erased_after(&observation.tag, receipt.sent) {
            return;
        }
        self.reception.hear(&observation.readings, receipt.sent);
        let observed = || Observed::new(layout, observation.clone(), receipt.measured.utc);
        self.feed.publish_observation(observed);
        if let Some(recorder) = &mut self.recorder {
            recorder.add(layout, &observation);
        }
        let Some(locator) = &mut self.locator else {
            return;
        };
        self.deployment.translate(&mut observation);
        let outcome = locator.locate(&observation);
        self.tags.hear(observation.tag, &receipt, outcome, now);
    }
}
