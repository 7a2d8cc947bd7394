//! Puts into words what receivers and frames reveal about the network.

use std::collections::{BTreeMap, HashMap};

use plils_protocol::ReferenceId;
use plils_protocol::link::{Activity, LinkError, Status};
use plils_protocol::roll::Roll;
use plils_protocol::schedule::{Plan, Schedule};
use plils_protocol::settings::RoleKind;
use plils_site::wording;

use super::frames::Fresh;
use crate::ingest::devices::{Decoded, PortId, Setup};

/// A lasting trouble is named again after this long.
const REPEAT_S: f64 = 600.0;
/// Different notices within that time; any more are dropped.
const MOST_NOTICES: usize = 1000;
/// A network that is starting has agreed on its clock within this.
const SEARCH_TIMEOUT_S: f64 = 6.0;
const OTHER_PLAN: &str =
    "the receiver's network, slots, channels or h0 are not the site's; run `plils node setup`";
const NO_REFERENCE: &str =
    "the receiver hears no reference, so it cannot follow the tags; check that one is on nearby";

#[derive(Default)]
pub(super) struct Notices {
    /// The anchor of each node id.
    names: BTreeMap<u16, String>,
    network: u16,
    plan: Option<Plan>,
    /// How long a roll call's outcome stays true.
    roll_life_s: f64,
    /// Each receiver's last roll call, with its time.
    rolls: BTreeMap<u16, (f64, Roll)>,
    /// What those show to be wrong.
    absences: Vec<String>,
    searching_since_s: HashMap<PortId, f64>,
    outages: HashMap<PortId, Option<String>>,
    given_s: HashMap<(PortId, String), f64>,
    waiting: Vec<Decoded>,
}

impl Notices {
    pub(super) fn new(setup: &Setup, schedule: Option<&Schedule>) -> Self {
        let name = |(&node_id, &anchor)| (node_id, setup.layout.name(anchor).to_string());
        let roll_call_ms = schedule.map_or(0, Schedule::roll_call_ticks);
        Self {
            names: setup.anchors_by_node_id.iter().map(name).collect(),
            network: setup.radio.network,
            plan: schedule.map(|schedule| schedule.plan().clone()),
            roll_life_s: 1.5 * f64::from(roll_call_ms) / 1000.0,
            ..Self::default()
        }
    }

    pub(super) fn take(&mut self) -> Vec<Decoded> {
        std::mem::take(&mut self.waiting)
    }

    pub(super) fn other_version(&mut self, port: PortId, version: u8, now_s: f64) {
        let text = format!(
            "{}; use firmware and a reader of one release",
            LinkError::Version(version)
        );
        self.give(port, text, now_s);
    }

    pub(super) fn status(&mut self, port: PortId, status: &Status, now_s: f64) {
        if status.activity != Activity::Searching {
            self.searching_since_s.remove(&port);
        }
        let differs = |(own, site): (&Plan, &Plan)| own != site && !self.names.is_empty();
        let own_plan = status.settings.as_ref().map(|settings| &settings.plan);
        let plan_differs = own_plan.zip(self.plan.as_ref()).is_some_and(differs);
        let is_foreign = own_plan.is_some_and(|plan| plan.network != self.network);
        let outage = match status.activity {
            _ if status.role != RoleKind::Receiver => {
                Some(format!("this board is a {}, not a receiver", status.role))
            }
            Activity::Failed(fault) => Some(format!("the receiver's radio has failed: {fault}")),
            Activity::NotSetUp => {
                Some("the receiver is not set up; run `plils node setup`".to_owned())
            }
            _ if is_foreign => Some(OTHER_PLAN.to_owned()),
            Activity::Searching => {
                let since_s = *self.searching_since_s.entry(port).or_insert(now_s);
                let advice = if plan_differs {
                    OTHER_PLAN
                } else {
                    NO_REFERENCE
                };
                (now_s > since_s + SEARCH_TIMEOUT_S).then(|| advice.to_owned())
            }
            Activity::Starting | Activity::InStep => None,
        };
        if plan_differs && outage.is_none() {
            self.give(port, OTHER_PLAN.to_owned(), now_s);
        }
        self.outages.insert(port, outage);
        if let Some(id) = status.suspects.other_plan {
            let text = format!(
                "the reference of {} has other slots, channels or h0 than the receiver; set it up again",
                self.name(id)
            );
            self.give(port, text, now_s);
        }
    }

    pub(super) fn outage(&self, port: PortId) -> Option<&str> {
        self.outages.get(&port)?.as_deref()
    }

    pub(super) fn reopened(&mut self, port: PortId) {
        self.outages.remove(&port);
        self.searching_since_s.remove(&port);
    }

    pub(super) fn frame(&mut self, port: PortId, fresh: &Fresh, now_s: f64) {
        let head = &fresh.frame.head;
        if let Some(id) = head.clash {
            let text = format!(
                "two boards are set up as the reference of {}; switch one off",
                self.name(id)
            );
            self.give(port, text, now_s);
        }
        if fresh.has_twin {
            self.give(
                port,
                format!(
                    "two boards are set up as tag {}; give one another id",
                    head.id.tag
                ),
                now_s,
            );
        }
        if fresh.has_recovered {
            self.give(
                port,
                format!(
                    "tag {} had to restart its radio; check its supply and wires",
                    head.id.tag
                ),
                now_s,
            );
        }
    }

    pub(super) fn roll(&mut self, receiver: u16, present: Roll, now_s: f64) {
        self.rolls.insert(receiver, (now_s, present));
        self.compare_rolls();
    }

    pub(super) fn expire_rolls(&mut self, now_s: f64) {
        let before = self.rolls.len();
        (self.rolls).retain(|_, (heard_s, _)| now_s < *heard_s + self.roll_life_s);
        if self.rolls.len() < before {
            self.compare_rolls();
        }
    }

    pub(super) fn absences(&self) -> &[String] {
        &self.absences
    }

    /// All receivers' rolls are judged together, so that one dead reference is one problem.
    fn compare_rolls(&mut self) {
        self.absences.clear();
        let Some((receiver, (_, first))) = self.rolls.first_key_value() else {
            return;
        };
        let rolls = || self.rolls.values().map(|(_, roll)| roll);
        let islands: Vec<_> = rolls()
            .filter(|roll| !first.iter().any(|id| roll.contains(id)))
            .collect();
        let ids = || self.names.keys().copied().filter_map(ReferenceId::new);
        let apart: Vec<_> = ids()
            .filter(|&id| islands.iter().any(|roll| roll.contains(id)))
            .collect();
        let silent: Vec<_> = ids()
            .filter(|&id| !rolls().any(|roll| roll.contains(id)))
            .collect();
        if !apart.is_empty() {
            self.absences.push(format!(
                "the network is split: {} keep another clock than receiver {receiver}; add a reference that links them",
                self.list(&apart)
            ));
        }
        if !silent.is_empty() {
            self.absences.push(format!(
                "the roll call lacks {}: switched off, set up differently, or split from the network by walls; check each one's power and LED",
                self.list(&silent)
            ));
        }
    }

    fn name(&self, id: ReferenceId) -> String {
        self.names
            .get(&id.get())
            .cloned()
            .unwrap_or_else(|| format!("node {id}"))
    }

    fn list(&self, ids: &[ReferenceId]) -> String {
        wording::list(ids.iter().map(|&id| self.name(id)))
    }

    fn give(&mut self, port: PortId, text: String, now_s: f64) {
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
