//! Scanners in the places of a room's anchors.

use std::collections::HashSet;

use rand::RngExt;

use super::espresense::{self, Version3, Version4};
use super::gateway::{self, GatewayTrack};
use super::identity::Identity;
use super::{Firmware, Track};
use crate::channel::ChannelModel;
use crate::random::{Purpose, stream};
use crate::scenario::ScannerConfig;
use crate::{Point, Room, Scenario, ScenarioError};

/// One seed's room of a scenario, with a scanner for each anchor.
#[derive(Clone, Debug)]
pub struct ScannerRoom {
    pub(super) room: Room,
    pub(super) firmware: Firmware,
    names: Vec<String>,
    /// How far each scanner's clock is into its cycle, as a share of that.
    phases: Vec<f64>,
}

impl ScannerRoom {
    /// Checks `scenario` and draws its channel, which is that of the nRF24 room with this seed.
    pub fn new(scenario: &Scenario, firmware: Firmware, seed: u64) -> Result<Self, ScenarioError> {
        let room = Room::new(scenario, seed)?;
        let names = Vec::from_iter(room.anchors().iter().map(|it| topic_level(&it.name)));
        let mut seen = HashSet::new();
        if let Some(name) = names.iter().find(|name| !seen.insert(name.to_lowercase())) {
            return Err(ScenarioError::Value {
                scenario: scenario.name.clone(),
                key: "anchors".to_owned(),
                problem: format!("has two names that a scanner would spell `{name}`"),
            });
        }
        let mut rng = stream(seed, Purpose::ScannerClock, 0);
        Ok(Self {
            phases: names.iter().map(|_| rng.random()).collect(),
            room,
            firmware,
            names,
        })
    }

    /// The room, whose anchors are the scanners.
    pub fn room(&self) -> &Room {
        &self.room
    }

    /// What each scanner calls itself in its topics: its anchor's name, in ASCII with no spaces.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The `id` that the scanners give to the scenario's tag number `index`.
    pub fn tag_id(&self, index: usize) -> String {
        match self.firmware {
            Firmware::Espresense => espresense::id(&Identity::tag(index)),
            Firmware::OpenMqttGateway => gateway::id(&Identity::tag(index)),
        }
    }

    /// The usual time from one of a scanner's reports of a tag to the next.
    pub fn report_period_s(&self) -> f64 {
        self.firmware.report_period_s(self.config())
    }

    pub(super) fn config(&self) -> &ScannerConfig {
        &self.room.scenario().scanners
    }

    /// When the scanner's first cycle begins.
    pub(super) fn phase_s(&self, anchor: usize) -> f64 {
        self.phases[anchor] * self.report_period_s()
    }

    /// The strength at a scanner of a nominal tag at `at`, without drift or noise.
    pub(super) fn strength_dbm(&self, anchor: usize, at: Point, channel: u8) -> f64 {
        // The level is fixed against the default channel, so that another one changes it as well.
        let level_dbm = self.config().rssi_1m_dbm - ChannelModel::default().path_margin_db(1.0);
        let field = &self.room.fields[anchor];
        level_dbm
            + self.room.local_mean_db(field, at)
            + field.multipath_db(at, channel)
            + self.room.modules[anchor].receive_db
    }

    /// Each scanner's memory of a device that it has not heard yet.
    pub(super) fn tracks(&self) -> Vec<Box<dyn Track + Send>> {
        let config = *self.config();
        let track = |anchor| -> Box<dyn Track + Send> {
            match (self.firmware, config.espresense) {
                (Firmware::Espresense, 3) => Box::new(Version3::new(config)),
                (Firmware::Espresense, _) => Box::new(Version4::new(config, self.phase_s(anchor))),
                (Firmware::OpenMqttGateway, _) => {
                    Box::new(GatewayTrack::new(config, self.phase_s(anchor)))
                }
            }
        };
        (0..self.names.len()).map(track).collect()
    }

    /// The topic of a scanner's reports of `device`.
    pub(super) fn topic(&self, anchor: usize, device: &Identity) -> String {
        match self.firmware {
            Firmware::Espresense => espresense::topic(device, &self.names[anchor]),
            Firmware::OpenMqttGateway => gateway::topic(device, &self.names[anchor]),
        }
    }
}

fn topic_level(name: &str) -> String {
    name.replace(|it: char| !it.is_ascii_alphanumeric() && it != '-', "_")
}
