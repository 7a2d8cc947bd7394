//! What the references say of themselves, and which of them say nothing.

use std::collections::{BTreeMap, BTreeSet};

use plils_protocol::ReferenceId;
use plils_protocol::counts::Entry;
use plils_protocol::link::Suspects;
use plils_protocol::report::{Health, Report};
use plils_protocol::route::Cost;
use plils_protocol::schedule::{Plan, Schedule};
use plils_protocol::settings::RoleKind;
use plils_site::boards::Register;
use plils_site::wording;

use super::receivers::{OVERLOAD_LIFE_S, Receivers};
use super::view::{LinkView, ReferenceState, ReferenceView, version};
use crate::ingest::devices::Setup;

/// A reference is missing after this many link periods, so that one lost report raises no alarm.
const MISSING_AFTER_PERIODS: f64 = 2.5;
/// A reference drops a few messages when a route heals. More than one in this many is an overload.
const RELAYED_PER_DROP: u16 = 10;

struct Reference {
    heard_s: f64,
    health: Health,
    /// The last that were counted for a whole link period, and the packets listened for.
    links: (u8, Vec<Entry>),
    overloaded_s: Option<f64>,
}

pub(super) struct References {
    /// The anchor of each node id.
    names: BTreeMap<u16, String>,
    by_id: BTreeMap<u16, Reference>,
    /// Since when a receiver has been in step, and after how long a reference is then missing.
    listening: Option<(f64, f64)>,
    now_s: f64,
}

impl References {
    pub(super) fn new(setup: &Setup) -> Self {
        let name = |(&node_id, &anchor)| (node_id, setup.layout.name(anchor).to_string());
        Self {
            names: setup.anchors_by_node_id.iter().map(name).collect(),
            by_id: BTreeMap::new(),
            listening: None,
            now_s: 0.0,
        }
    }

    /// Takes a report that is news, and gives the notices that it calls for.
    pub(super) fn take(&mut self, Report { health, links }: Report, now_s: f64) -> Vec<String> {
        let (id, work) = (health.reference.get(), health.workload);
        let known = self.by_id.entry(id).or_insert_with(|| Reference {
            heard_s: now_s,
            health,
            links: (0, Vec::new()),
            overloaded_s: None,
        });
        (known.heard_s, known.health) = (now_s, health);
        if health.sent > 0 {
            known.links = (health.sent, links.to_vec());
        }
        if work.dropped > 1 + work.relayed / RELAYED_PER_DROP {
            known.overloaded_s = Some(now_s);
        }
        let name = self.name(id);
        let restarted = (work.recoveries > 0).then(|| {
            format!("the reference of {name} had to restart its radio; check its supply and wires")
        });
        let late = (work.late_beacons > 1).then(|| {
            format!(
                "the reference of {name} leaves out beacons because it is late for them, so tags seem further from it; try it with `plils node selftest`"
            )
        });
        (self.describe(health.suspects).chain(restarted).chain(late)).collect()
    }

    /// What a board has heard, in words.
    pub(super) fn describe(&self, suspects: Suspects) -> impl Iterator<Item = String> + use<> {
        let name = |id: ReferenceId| self.name(id.get());
        // Boards with two plans are usual for some seconds after a change, and resolve by themselves.
        let is_overdue = |id: &ReferenceId| {
            self.state(id.get()) == ReferenceState::Missing || self.listening.is_none()
        };
        [
            suspects.clash.map(|id| self.clash(id)),
            suspects.other_plan.filter(is_overdue).map(|id| {
                format!(
                    "the reference of {} has other slots, channels or h0 than its neighbours; set it up again",
                    name(id)
                )
            }),
            suspects.other_key.map(|id| {
                format!(
                    "a board that claims to be the reference of {} lacks the site's key; set it up again, or if it is a neighbour's, change `radio.network`",
                    name(id)
                )
            }),
        ]
        .into_iter()
        .flatten()
    }

    pub(super) fn clash(&self, id: ReferenceId) -> String {
        let name = self.name(id.get());
        format!("two boards are set up as the reference of {name}; switch one off")
    }

    /// Lets time pass. `plan` is that of a receiver that is in step, if any is.
    pub(super) fn review(&mut self, plan: Option<&Plan>, now_s: f64) {
        let schedule = plan.and_then(|plan| Schedule::new(plan.clone()).ok());
        let since_s = self.listening.map_or(now_s, |(since_s, _)| since_s);
        let period_s = schedule.map(|it| f64::from(it.link_period_ticks()) / 1000.0);
        self.listening = period_s.map(|period_s| (since_s, MISSING_AFTER_PERIODS * period_s));
        self.now_s = now_s;
    }

    fn state(&self, id: u16) -> ReferenceState {
        let heard_s = self.by_id.get(&id).map(|it| it.heard_s);
        match self.listening {
            Some((_, limit_s)) if heard_s.is_some_and(|it| self.now_s < it + limit_s) => {
                ReferenceState::Reporting
            }
            Some((since_s, limit_s)) if self.now_s >= since_s + limit_s => ReferenceState::Missing,
            _ => ReferenceState::Awaited,
        }
    }

    /// The slot of each reference that reports.
    pub(super) fn slots(&self) -> impl Iterator<Item = (u16, u8)> {
        let reporting = self
            .by_id
            .iter()
            .filter(|&(&id, _)| self.state(id) == ReferenceState::Reporting);
        reporting.map(|(&id, it)| (id, it.health.slot))
    }

    pub(super) fn troubles(&self, register: &Register) -> impl Iterator<Item = String> + use<> {
        let old: Vec<_> = register
            .boards()
            .iter()
            .filter(|it| it.has_old_firmware)
            .collect();
        let old_boards = wording::list(old.iter().map(|board| match board.role {
            RoleKind::Reference => format!("the reference of {}", self.name(board.id)),
            RoleKind::Target => format!("tag {}", board.id),
            RoleKind::Receiver => format!("receiver {}", board.id),
        }));
        let is_old = |id| {
            old.iter()
                .any(|it| (it.role, it.id) == (RoleKind::Reference, id))
        };
        let is_missing = |&id: &u16| self.state(id) == ReferenceState::Missing && !is_old(id);
        let is_overloaded = |&id: &u16| {
            (self.by_id[&id].overloaded_s)
                .is_some_and(|then_s| self.now_s < then_s + OVERLOAD_LIFE_S)
        };
        let missing = wording::list(
            self.names
                .keys()
                .copied()
                .filter(is_missing)
                .map(|id| self.name(id)),
        );
        let overloaded = wording::list(
            self.by_id
                .keys()
                .copied()
                .filter(is_overloaded)
                .map(|id| self.name(id)),
        );
        [
            (!old_boards.is_empty()).then(|| {
                format!(
                    "old firmware, which this reader cannot hear, is still on {old_boards}; flash each and set it up again, as `plils node batch` does"
                )
            }),
            (!missing.is_empty()).then(|| {
                format!(
                    "no report comes from the reference of {missing}: switched off, set up differently, or cut off from every receiver by walls; check each one's power and LED"
                )
            }),
            (!overloaded.is_empty()).then(|| {
                format!(
                    "the network is overloaded: the reference of {overloaded} gets more frames than it can hand on, and drops the oldest; add a receiver or a reference near it"
                )
            }),
        ]
        .into_iter()
        .flatten()
    }

    pub(super) fn view(&self, receivers: &Receivers) -> Vec<ReferenceView> {
        let view = |id: u16| {
            let known = self.by_id.get(&id);
            let health = known.map(|it| it.health);
            let (next, work) = (
                health.and_then(|it| it.route.next),
                health.map(|it| it.workload),
            );
            let link = |entry: &Entry| LinkView {
                id: entry.reference.get(),
                heard: entry.heard,
            };
            ReferenceView {
                id,
                anchor: self.names.get(&id).cloned(),
                state: self.state(id),
                age_s: known.map(|it| (self.now_s - it.heard_s).max(0.0).round()),
                firmware: health.map(|it| version(it.firmware)),
                slot: health.map(|it| it.slot),
                next_reference: next.and_then(|it| it.reference()).map(ReferenceId::get),
                next_receiver: next
                    .filter(|it| it.is_receiver())
                    .map(|it| receivers.id_of(it)),
                route_tries: (health.map(|it| it.route.cost))
                    .filter(|it| it.is_routed())
                    .map(Cost::tries),
                relayed: work.map(|it| it.relayed),
                retries: work.map(|it| it.retries),
                dropped: work.map(|it| it.dropped),
                late_beacons: work.map(|it| it.late_beacons),
                sent: known.map_or(0, |it| it.links.0),
                links: known.iter().flat_map(|it| &it.links.1).map(link).collect(),
            }
        };
        let ids: BTreeSet<_> = self
            .names
            .keys()
            .chain(self.by_id.keys())
            .copied()
            .collect();
        ids.into_iter().map(view).collect()
    }

    /// The anchor that the reference with this id serves.
    pub(super) fn anchor(&self, id: u16) -> Option<&str> {
        self.names.get(&id).map(String::as_str)
    }

    fn name(&self, id: u16) -> String {
        (self.names.get(&id).cloned()).unwrap_or_else(|| format!("node {id}"))
    }
}
