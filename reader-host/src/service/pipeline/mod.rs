//! From observations to fixes and crossings. It does no I/O, reads no clock and never waits.

mod driver;

use std::sync::Arc;

use plils_engine::{Filtering, Locator};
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

/// Owns the locator, and tells the other parts what it finds.
pub struct Pipeline {
    deployment: Arc<Deployment>,
    locator: Option<Locator>,
    recorder: Option<Recorder>,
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
            tags: reader.tags.clone(),
            reception: reader.reception.clone(),
            feed: reader.feed.clone(),
        };
        pipeline.deploy(pipeline.deployment.clone(), now);
        pipeline
    }

    /// Goes on with a changed site or model. Tags keep their tracks and zones.
    pub fn deploy(&mut self, new: Arc<Deployment>, now: Moment) {
        match (&mut self.locator, &new.model) {
            (Some(_), Some(_)) if self.deployment.has_model_of(&new) => {}
            (Some(locator), Some(model)) => locator.change_model(model),
            (locator, model) => *locator = model.as_ref().map(|it| it.locator(Filtering::On)),
        }
        if let Some(locator) = &mut self.locator {
            locator.set_outlines(&new.layout);
        }
        self.reception.rearrange(&new.layout);
        self.tags.configure(&new.site.config, now);
        self.feed.publish(Update::Site);
        self.deployment = new;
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
            self.locate(heard, now);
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
