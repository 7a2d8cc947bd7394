//! What the receivers say of themselves.

use std::collections::{BTreeMap, BTreeSet};

use plils_protocol::hop::Throttle;
use plils_protocol::link::{self, Activity, LinkError, ReceiverStatus, Status};
use plils_protocol::schedule::{Plan, Schedule};
use plils_protocol::settings::{RoleKind, Settings};
use plils_protocol::{Key, Station};
use plils_site::boards::Register;
use plils_site::{key, wording};

use super::view::{ReceiverView, version};
use crate::ingest::devices::{PortId, Setup};

/// A network that is starting has agreed on its clock within this.
const SEARCH_TIMEOUT_S: f64 = 10.0;
/// Parts of a large one that each have a receiver have found each other within this.
const MERGE_TIMEOUT_S: f64 = 60.0;
/// A receiver sends its status every second, so one that is older than this is no longer true.
const STATUS_LIFE_S: f64 = 2.5;
/// The reader asks for a proof at every status, and needs only one answer.
const PROOF_TIMEOUT_S: f64 = 5.0;
/// An overload stays listed for this long, since the throttle rises and falls while it lasts.
pub(super) const OVERLOAD_LIFE_S: f64 = 60.0;
const OTHER_PLAN: &str =
    "the receiver's network, slots, channels or h0 are not the site's; run `plils node setup`";
const NO_REFERENCE: &str =
    "the receiver hears no reference, so it cannot follow the tags; check that one is on nearby";
const NO_PROOF: &str = "the reader's requests do not reach the receiver, so its frames cannot be told \
    from a recording; if it is forwarded, update the forwarder and let the broker pass its `replies` topic";

#[derive(Default)]
struct Receiver {
    input: String,
    /// With the time at which it came.
    status: Option<(f64, Status)>,
    searching_since_s: Option<f64>,
    unproven_since_s: Option<f64>,
    throttled_s: Option<f64>,
    outage: Option<String>,
}

pub(super) struct Receivers {
    key: Option<Key>,
    network: u16,
    /// The site's, if it has anchors for one to follow from.
    plan: Option<Plan>,
    by_port: BTreeMap<PortId, Receiver>,
    split_since_s: Option<f64>,
}

impl Receivers {
    pub(super) fn new(setup: &Setup, schedule: Option<&Schedule>) -> Self {
        let schedule = schedule.filter(|_| !setup.anchors_by_node_id.is_empty());
        Self {
            key: setup.key,
            network: setup.radio.network,
            plan: schedule.map(|schedule| schedule.plan().clone()),
            by_port: BTreeMap::new(),
            split_since_s: None,
        }
    }

    pub(super) fn opened(&mut self, port: PortId, input: &str) {
        let input = input.to_owned();
        self.by_port.insert(
            port,
            Receiver {
                input,
                ..Receiver::default()
            },
        );
    }

    pub(super) fn take_other_version(&mut self, port: PortId, version: u8) {
        self.by_port.entry(port).or_default().outage = Some(if version < link::VERSION {
            "the receiver has old firmware; flash it and every other board, and set each up again"
                .to_owned()
        } else {
            format!("{}; update the reader", LinkError::Version(version))
        });
    }

    /// Takes a `status`. If it `is_vouched` for, authentic messages bear out the time that it tells.
    pub(super) fn take(
        &mut self,
        port: PortId,
        (mut status, is_vouched): (Status, bool),
        register: &Register,
        now_s: f64,
    ) {
        let own_plan = status.settings.as_ref().map(|settings| &settings.plan);
        let is_known = |plan: &Plan| {
            self.plan.as_ref().is_none_or(|site| site == plan)
                || register.plan().is_some_and(|(_, entered)| entered == *plan)
        };
        let is_site_key = status.key_check == Some(self.key.unwrap_or(Key::SIMULATED).check());
        let receiver = self.by_port.entry(port).or_default();
        let since_s = receiver.searching_since_s.take().unwrap_or(now_s);
        let unproven_s = receiver.unproven_since_s.take().unwrap_or(now_s);
        status.receiver = status.receiver.filter(|_| is_vouched);
        receiver.outage = match status.activity {
            _ if status.role != RoleKind::Receiver => {
                Some(format!("this board is a {}, not a receiver", status.role))
            }
            Activity::Failed(fault) => Some(format!("the receiver's radio has failed: {fault}")),
            Activity::NotSetUp => {
                Some("the receiver is not set up; run `plils node setup`".to_owned())
            }
            Activity::Starting => None,
            _ if !is_site_key && self.key.is_none() => Some(format!(
                "the receiver has a key, and this site has no {}; copy it from the folder that the boards were set up from",
                key::FILE
            )),
            _ if !is_site_key => Some(format!(
                "the receiver's key is not the one in {}; run `plils node setup`",
                key::FILE
            )),
            _ if own_plan.is_some_and(|plan| plan.network != self.network) => {
                Some(OTHER_PLAN.to_owned())
            }
            Activity::Searching => {
                receiver.searching_since_s = Some(since_s);
                let advice = if own_plan.is_none_or(is_known) {
                    NO_REFERENCE
                } else {
                    OTHER_PLAN
                };
                (now_s > since_s + SEARCH_TIMEOUT_S).then(|| advice.to_owned())
            }
            Activity::InStep if !is_vouched => {
                receiver.unproven_since_s = Some(unproven_s);
                (now_s > unproven_s + PROOF_TIMEOUT_S).then(|| NO_PROOF.to_owned())
            }
            Activity::InStep => None,
        };
        if status.receiver.is_some_and(|it| it.throttle > Throttle(0)) {
            receiver.throttled_s = Some(now_s);
        }
        receiver.status = Some((now_s, status));
    }

    pub(super) fn review(&mut self, now_s: f64) {
        for receiver in self.by_port.values_mut() {
            receiver
                .status
                .take_if(|(heard_s, _)| now_s > *heard_s + STATUS_LIFE_S);
        }
        let epochs: BTreeSet<_> = self.working().map(|(.., it)| it.now.epoch).collect();
        self.split_since_s = (epochs.len() > 1).then(|| self.split_since_s.unwrap_or(now_s));
    }

    /// The receivers of this site that are in step.
    pub(super) fn working(&self) -> impl Iterator<Item = (PortId, &Settings, ReceiverStatus)> {
        let sound = self.by_port.iter().filter(|(_, it)| it.outage.is_none());
        sound.filter_map(|(&port, receiver)| {
            let (_, status) = receiver.status.as_ref()?;
            Some((port, status.settings.as_ref()?, status.receiver?))
        })
    }

    /// The plan of one of them.
    pub(super) fn working_plan(&self) -> Option<&Plan> {
        self.working().map(|(_, settings, _)| &settings.plan).next()
    }

    /// The id of the receiver that is `station` on the air.
    pub(super) fn id_of(&self, station: Station) -> u16 {
        let mut ids = self
            .working()
            .map(|(_, settings, _)| settings.identity.number());
        let known = ids.find(|&id| Station::receiver(id) == station);
        known.unwrap_or(station.get() - Station::receiver(0).get())
    }

    pub(super) fn outage(&self, port: PortId) -> Option<&str> {
        self.by_port.get(&port)?.outage.as_deref()
    }

    pub(super) fn troubles(&self, register: &Register, now_s: f64) -> impl Iterator<Item = String> {
        let is_split = self
            .split_since_s
            .is_some_and(|since_s| now_s > since_s + MERGE_TIMEOUT_S);
        let split = is_split.then(|| {
            let first = self.working().map(|(.., it)| it.now.epoch).next();
            let names = |is_first: bool| {
                let part = self.working().filter(|(.., it)| (Some(it.now.epoch) == first) == is_first);
                wording::list(part.map(|(_, settings, _)| settings.identity.number()))
            };
            format!(
                "the network is split: receiver {} keeps another clock than receiver {}; add a reference that links their parts",
                names(false),
                names(true)
            )
        });
        let is_throttled = |it: &&Receiver| {
            it.throttled_s
                .is_some_and(|then_s| now_s < then_s + OVERLOAD_LIFE_S)
        };
        let throttled = wording::list(
            self.by_port
                .values()
                .filter(is_throttled)
                .map(|it| &it.input),
        );
        let overload = (!throttled.is_empty()).then(|| {
            format!(
                "the network is overloaded: the receiver at {throttled} gets more frames than it can take, so its tags leave some out; add a receiver, or slow some tags with `plils node pace`"
            )
        });
        [split, overload, self.plan_trouble(register)]
            .into_iter()
            .flatten()
    }

    fn plan_trouble(&self, register: &Register) -> Option<String> {
        let (site, (_, own, _)) = (self.plan.as_ref()?, self.working().next()?);
        let advice = match register.plan() {
            _ if own.plan == *site => return None,
            _ if own.plan.uplink_channels != site.uplink_channels => {
                "uplink channels cannot change over the air, so set every board up again"
            }
            Some((revision, plan)) if plan == *site && revision > own.revision => {
                "they are about to change"
            }
            _ => "`plils node apply` changes the boards'",
        };
        Some(format!(
            "the boards' slots, channels or h0 are not the site's; {advice}"
        ))
    }

    pub(super) fn view(&self) -> Vec<ReceiverView> {
        let view = |receiver: &Receiver| {
            let (_, status) = receiver.status.as_ref()?;
            let throttle = status.receiver.map(|it| it.throttle).unwrap_or_default();
            Some(ReceiverView {
                input: receiver.input.clone(),
                id: status.settings.as_ref().map(|it| it.identity.number()),
                firmware: version(status.firmware),
                in_step: status.receiver.is_some(),
                revision: status.settings.as_ref().map(|it| it.revision),
                has_site_plan: status.settings.as_ref().map(|it| &it.plan) == self.plan.as_ref(),
                admitted: f64::from(throttle.open_windows()) / f64::from(Throttle::WINDOWS),
            })
        };
        self.by_port.values().filter_map(view).collect()
    }
}
