//! How well the inputs and the anchors are being received.

mod anchor_log;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use plils_engine::{Layout, Readings};
use schemars::JsonSchema;
use serde::Serialize;

pub use self::anchor_log::{AnchorHealth, AnchorState, Findings, describe_gain};
use self::anchor_log::{AnchorLog, UnknownNode};
use super::problems::Part;
use crate::ingest::devices::scanners::NearbyDevice;
use crate::ingest::inputs::InputHealth;
use crate::ingest::time::{Moment, Utc};

/// The part of health that is about reception.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ReceptionHealth {
    /// Observations since the reader started.
    pub observations: u64,
    /// Ranges that were dropped because no kit can have measured them.
    pub wild_ranges: u64,
    /// Each port, forwarder and set of scanners, and the API once it has been fed.
    pub inputs: Vec<InputHealth>,
    /// Each anchor.
    pub anchors: Vec<AnchorHealth>,
    /// Nodes that are heard and are not in the site.
    pub unknown_nodes: Vec<UnknownNode>,
}

#[derive(Default)]
struct State {
    anchors: AnchorLog,
    inputs: Vec<InputHealth>,
    network_troubles: Vec<String>,
    nearby: Option<Vec<NearbyDevice>>,
    observations: u64,
}

/// The pipeline tells it what arrives, and health asks it.
#[derive(Default)]
pub struct Reception(Mutex<State>);

impl Reception {
    /// Goes on with the anchors of a changed site.
    pub fn rearrange(&self, layout: &Arc<Layout>) {
        self.0.lock().anchors.rearrange(layout);
    }

    pub fn hear(&self, readings: &Readings, sent: Moment) {
        let mut state = self.0.lock();
        state.observations += 1;
        state.anchors.hear(readings, sent);
    }

    pub fn hear_unknown(&self, anchor: String, time: Utc) {
        self.0.lock().anchors.hear_unknown(anchor, time);
    }

    /// Takes what the inputs, their decoders and the locator say at present.
    pub fn review(
        &self,
        inputs: Vec<InputHealth>,
        network_troubles: Vec<String>,
        findings: Findings,
        uptime: Duration,
    ) {
        let mut state = self.0.lock();
        state.anchors.review(uptime, findings);
        (state.inputs, state.network_troubles) = (inputs, network_troubles);
    }

    pub fn show_nearby(&self, devices: Option<Vec<NearbyDevice>>) {
        self.0.lock().nearby = devices;
    }

    /// The devices that are heard and not followed, if any input is from scanners.
    pub fn nearby(&self) -> Option<Vec<NearbyDevice>> {
        self.0.lock().nearby.clone()
    }

    /// How it is doing, and what needs attention.
    pub fn health(&self, uptime: Duration) -> (ReceptionHealth, Vec<(Part, String)>) {
        let state = self.0.lock();
        let of_inputs = input_troubles(&state.inputs).chain(state.network_troubles.clone());
        let of_anchors = state.anchors.troubles().into_iter();
        let problems = (of_inputs.map(|text| (Part::Input, text)))
            .chain(of_anchors.map(|text| (Part::Anchor, text)));
        let health = ReceptionHealth {
            observations: state.observations,
            wild_ranges: state.anchors.wild_ranges,
            inputs: state.inputs.clone(),
            anchors: state.anchors.health(uptime),
            unknown_nodes: state.anchors.unknown_nodes(),
        };
        (health, problems.collect())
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
