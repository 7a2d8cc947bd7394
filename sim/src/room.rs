//! One realisation of a scenario.

use plils_protocol::RadioKind;
use plils_protocol::schedule::Schedule;
use plils_protocol::slots::assign_slots;

use crate::channel::{Field, Module};
use crate::random::{Purpose, stream};
use crate::{Point, Scenario, ScenarioError, SimRng};

/// An anchor with the identity of its reference node.
#[derive(Clone, Debug, PartialEq)]
pub struct Anchor {
    /// Its name in the site's files.
    pub name: String,
    /// Its place.
    pub at: Point,
    /// Its id on the air: its position in the list, counted from 1.
    pub node_id: u16,
    /// Its slot in a round.
    pub slot: u8,
    /// Its radio.
    pub radio: RadioKind,
}

/// A scenario with shadowing and multipath drawn from a seed.
///
/// The channel depends only on the seed, the channel's constants and the order and places of the
/// anchors, so that changing the radio settings or the furniture leaves the rest of the room alone.
#[derive(Clone, Debug)]
pub struct Room {
    scenario: Scenario,
    seed: u64,
    schedule: Schedule,
    anchors: Vec<Anchor>,
    pub(crate) fields: Vec<Field>,
    pub(crate) modules: Vec<Module>,
}

impl Room {
    /// Checks `scenario`, gives out slots and draws the channel.
    pub fn new(scenario: &Scenario, seed: u64) -> Result<Self, ScenarioError> {
        scenario.check()?;
        let scenario = Scenario {
            channel: (scenario.channel).drawn(&mut stream(seed, Purpose::Channel, 0)),
            ..scenario.clone()
        };
        let places = scenario.all_anchors();
        let schedule = scenario.radio.schedule(places.len())?;
        let unassigned: Vec<_> = places.iter().map(|place| (place.at.into(), None)).collect();
        let slots = assign_slots(&unassigned, schedule.plan().slots);
        let mut radios = scenario.anchor_radios.iter().copied().cycle();
        let anchors: Vec<_> = (places.into_iter().zip(slots).zip(1..))
            .map(|((place, slot), node_id)| Anchor {
                name: place.name,
                at: place.at,
                node_id,
                slot,
                radio: radios.next().unwrap_or_default(),
            })
            .collect();
        let field = |anchor: &Anchor| {
            let mut rng = stream(seed, Purpose::AnchorField, anchor.node_id.into());
            Field::draw(&scenario, anchor.at, &mut rng)
        };
        let fields = anchors.iter().map(field).collect();
        let module = |anchor: &Anchor| {
            let mut rng = stream(seed, Purpose::AnchorModule, anchor.node_id.into());
            Module {
                radio: anchor.radio,
                ..scenario.channel.module(&mut rng)
            }
        };
        Ok(Self {
            modules: anchors.iter().map(module).collect(),
            scenario,
            seed,
            schedule,
            anchors,
            fields,
        })
    }

    /// The scenario that the room was built from, with the path loss that its seed drew.
    pub fn scenario(&self) -> &Scenario {
        &self.scenario
    }

    /// The seed that the room was built from.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// The network's schedule.
    pub fn schedule(&self) -> &Schedule {
        &self.schedule
    }

    /// The anchors; readings refer to them by index.
    pub fn anchors(&self) -> &[Anchor] {
        &self.anchors
    }

    /// The window h0.
    pub fn window_s(&self) -> f64 {
        f64::from(self.schedule.plan().window_ms) / 1000.0
    }

    /// A generator for the caller's own draws; each `index` gives an independent one.
    pub fn rng(&self, index: u64) -> SimRng {
        stream(self.seed, Purpose::Caller, index)
    }

    /// The margin at 0 dBm from an anchor to a nominal module on `channel`, without drift.
    pub fn margin_db(&self, anchor: usize, at: Point, channel: u8) -> f64 {
        let field = &self.fields[anchor];
        self.local_mean_db(field, at)
            + field.multipath_db(at, channel)
            + self.modules[anchor].transmit_db
    }

    /// Gives an anchor a module that sends and hears `gain_db` better than its present one.
    pub fn replace_module(&mut self, anchor: usize, gain_db: f64) {
        self.modules[anchor].transmit_db += gain_db;
        self.modules[anchor].receive_db += gain_db;
    }

    pub(crate) fn remove_walls(&mut self) {
        self.scenario.walls.clear();
        (self.scenario.floors.iter_mut()).for_each(|floor| floor.walls.clear());
    }

    /// The part of a margin that all channels share.
    pub(crate) fn local_mean_db(&self, field: &Field, at: Point) -> f64 {
        self.unshadowed_db(field.origin, at) + field.shadowing_db(at)
    }

    /// The margin from distance and obstacles alone.
    pub(crate) fn unshadowed_db(&self, from: Point, to: Point) -> f64 {
        self.scenario.channel.path_margin_db(from.distance_m(to))
            - self.scenario.obstacle_loss_db(from, to)
    }
}
