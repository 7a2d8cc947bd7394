//! Puts into words what receivers and frames reveal about the network.

use std::collections::{BTreeMap, HashMap};

use plils_protocol::ReferenceId;
use plils_protocol::link::{Activity, LinkError, Status};
use plils_protocol::roll::Roll;
use plils_protocol::schedule::Plan;
use plils_protocol::settings::RoleKind;

use super::frames::Fresh;
use crate::devices::{Decoded, PortId, Setup};

/// A lasting trouble is named again after this long.
const REPEAT_S: f64 = 600.0;
/// Different notices within that time; any more are dropped.
const MOST_NOTICES: usize = 1000;
/// A network that is starting has agreed on its clock within this.
const SEARCH_PATIENCE_S: f64 = 6.0;
const MOST_NAMES: usize = 12;
const OTHER_PLAN: &str =
    "the receiver's network, slots, channels or h0 are not the site's; run `plils node setup`";
const NO_REFERENCE: &str =
    "the receiver hears no reference, so it cannot follow the tags; check that one is on nearby";

pub(super) struct Notices {
    /// The anchor of each node id.
    names: BTreeMap<u16, String>,
    network: u16,
    plan: Option<Plan>,
    /// How long a roll call's outcome stays true.
    roll_life_s: f64,
    rolls: HashMap<u16, (f64, Roll)>,
    searching_since_s: HashMap<PortId, f64>,
    outages: HashMap<PortId, Option<String>>,
    said_s: HashMap<(PortId, String), f64>,
    waiting: Vec<Decoded>,
}

impl Notices {
    pub(super) fn new(setup: &Setup) -> Self {
        let name = |(&node_id, &anchor)| (node_id, setup.layout.name(anchor).to_owned());
        let schedule = setup.radio.schedule(setup.layout.anchors.len()).ok();
        let roll_call_ms = schedule.as_ref().map_or(0, |it| it.roll_call_ticks());
        Self {
            names: setup.anchors_by_node_id.iter().map(name).collect(),
            network: setup.radio.network,
            plan: schedule.map(|schedule| schedule.plan().clone()),
            roll_life_s: 1.5 * f64::from(roll_call_ms) / 1000.0,
            rolls: HashMap::new(),
            searching_since_s: HashMap::new(),
            outages: HashMap::new(),
            said_s: HashMap::new(),
            waiting: Vec::new(),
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
        self.say(port, text, now_s);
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
                (now_s > since_s + SEARCH_PATIENCE_S).then(|| advice.to_owned())
            }
            Activity::Starting | Activity::InStep => None,
        };
        if plan_differs && outage.is_none() {
            self.say(port, OTHER_PLAN.to_owned(), now_s);
        }
        self.outages.insert(port, outage);
        if let Some(id) = status.suspects.other_plan {
            let text = format!(
                "the reference of {} has other slots, channels or h0 than the receiver; set it up again",
                self.name(id)
            );
            self.say(port, text, now_s);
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
            self.say(port, text, now_s);
        }
        if fresh.has_twin {
            self.say(
                port,
                format!(
                    "two boards are set up as tag {}; give one another id",
                    head.id.tag
                ),
                now_s,
            );
        }
        if fresh.has_recovered {
            self.say(
                port,
                format!(
                    "tag {} had to restart its radio; check its supply and wires",
                    head.id.tag
                ),
                now_s,
            );
        }
    }

    pub(super) fn roll(&mut self, port: PortId, receiver: u16, present: Roll, now_s: f64) {
        self.rolls
            .retain(|_, (heard_s, _)| now_s < *heard_s + self.roll_life_s);
        let ids = self
            .names
            .keys()
            .filter_map(|&node_id| ReferenceId::new(node_id));
        let missing: Vec<_> = ids.filter(|&id| !present.contains(id)).collect();
        self.rolls.remove(&receiver);
        // References that died were on other receivers' earlier rolls too, but not without ours.
        let is_other_island = |roll: &Roll| !present.iter().any(|id| roll.contains(id));
        let islands: Vec<_> = self
            .rolls
            .values()
            .map(|(_, roll)| roll)
            .filter(|roll| is_other_island(roll))
            .collect();
        let (apart, silent): (Vec<_>, Vec<_>) = missing
            .iter()
            .partition(|&&id| islands.iter().any(|roll| roll.contains(id)));
        self.rolls.insert(receiver, (now_s, present));
        if !apart.is_empty() {
            let text = format!(
                "the network is split: {} keep another clock than receiver {receiver}; add a reference that links them",
                self.list(&apart)
            );
            self.say(port, text, now_s);
        }
        if !silent.is_empty() {
            let text = format!(
                "the roll call at receiver {receiver} lacks {}: switched off, set up differently, or split from the network by walls",
                self.list(&silent)
            );
            self.say(port, text, now_s);
        }
    }

    fn name(&self, id: ReferenceId) -> String {
        self.names
            .get(&id.get())
            .cloned()
            .unwrap_or_else(|| format!("node {id}"))
    }

    fn list(&self, ids: &[ReferenceId]) -> String {
        let names: Vec<_> = ids
            .iter()
            .take(MOST_NAMES)
            .map(|&id| self.name(id))
            .collect();
        match ids.len() - names.len() {
            0 => names.join(", "),
            more => format!("{} and {more} more", names.join(", ")),
        }
    }

    fn say(&mut self, port: PortId, text: String, now_s: f64) {
        let key = (port, text);
        if self
            .said_s
            .get(&key)
            .is_some_and(|said_s| now_s < said_s + REPEAT_S)
        {
            return;
        }
        self.said_s.retain(|_, said_s| now_s < *said_s + REPEAT_S);
        if self.said_s.len() < MOST_NOTICES {
            self.waiting.push(Decoded::Notice(port, key.1.clone()));
            self.said_s.insert(key, now_s);
        }
    }
}
