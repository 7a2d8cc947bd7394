//! All that a site's scanners publish, as time passes.

use super::advertiser::{Advertiser, Followed, draw_tag};
use super::identity::Identity;
use super::{Firmware, Message, ScannerRoom, espresense, gateway};
use crate::random::{Purpose, stream};
use crate::{Point, Route, SimRng};

/// Passers-by walk this far from the building, each a metre further than the last.
const PAVEMENT_M: f64 = 2.0;
/// They come from and go to this far beyond its corners, which is out of reach.
const STREET_M: f64 = 40.0;
const PASSER_SPEED_M_S: f64 = 1.2;
/// What the outer wall takes from them.
const OUTER_WALL_DB: f64 = 6.0;

/// The scanners of a room, with the scenario's tags and some passers-by.
pub struct Scanners {
    room: ScannerRoom,
    /// The scenario's tags come first.
    devices: Vec<Followed>,
    time_s: f64,
}

impl Scanners {
    /// Switches them on.
    pub fn new(room: ScannerRoom) -> Self {
        let (scenario, seed) = (room.room.scenario(), room.room.seed());
        let rng_of = |group: u64, index: usize| {
            stream(seed, Purpose::Advertiser, group << 32 | index as u64)
        };
        let carried = |route, gain_db, mut rng: SimRng| {
            let wearer = draw_tag(&room, gain_db, &mut rng);
            Advertiser::new(&room, (route, wearer), [0.0; 2], rng)
        };
        let mut devices = Vec::new();
        for (index, tag) in scenario.tags.iter().enumerate() {
            let route = scenario.route_of(tag, &mut stream(seed, Purpose::LiveRoute, index as u64));
            let advertiser = carried(route, tag.gain_db, rng_of(0, index));
            devices.push(Followed::new(
                &room,
                advertiser,
                Identity::tag(index),
                Some(index),
            ));
        }
        for index in 0..scenario.scanners.passers_by {
            let mut rng = rng_of(1, index);
            let identity = Identity::passer_by(index, &mut rng);
            let advertiser = carried(passing(scenario.size_m, index), -OUTER_WALL_DB, rng);
            devices.push(Followed::new(&room, advertiser, identity, None));
        }
        if room.firmware == Firmware::Espresense {
            for (anchor, name) in room.names().iter().enumerate() {
                let advertiser = Advertiser::of_scanner(&room, anchor, rng_of(2, anchor));
                devices.push(Followed::new(
                    &room,
                    advertiser,
                    Identity::node(anchor, name),
                    None,
                ));
            }
        }
        Self {
            room,
            devices,
            time_s: 0.0,
        }
    }

    /// The room that they are in.
    pub fn room(&self) -> &ScannerRoom {
        &self.room
    }

    /// Seconds since they were switched on.
    pub fn time_s(&self) -> f64 {
        self.time_s
    }

    /// Where the scenario's tag number `tag` is at `time_s`, if it keeps to its present route.
    pub fn position(&self, tag: usize, time_s: f64) -> Point {
        self.devices[tag].advertiser.position(time_s)
    }

    /// Carries the scenario's tag number `tag` to `at`, and leaves it there.
    pub fn put(&mut self, tag: usize, at: Point) {
        self.devices[tag].advertiser.put(at);
    }

    /// Lets `seconds` pass, and gives what was published meanwhile, in order. The first messages say
    /// that the scanners are online. The size of the steps changes nothing.
    pub fn advance(&mut self, seconds: f64) -> Vec<Message> {
        let end_s = self.time_s + seconds;
        let mut messages = Vec::new();
        if self.time_s == 0.0 && seconds > 0.0 {
            messages = self.greetings();
        }
        if self.room.firmware == Firmware::Espresense {
            self.add_telemetry(end_s, &mut messages);
        }
        for device in &mut self.devices {
            device.run_until(&self.room, end_s, &mut messages);
        }
        self.time_s = end_s;
        messages.sort_by(|a, b| a.time_s.total_cmp(&b.time_s).then(a.topic.cmp(&b.topic)));
        messages
    }

    /// What they publish each time that they connect to their broker.
    pub fn greetings(&self) -> Vec<Message> {
        self.statuses("online")
    }

    /// What their broker publishes when they lose power.
    pub fn last_wills(&self) -> Vec<Message> {
        self.statuses("offline")
    }

    fn statuses(&self, status: &str) -> Vec<Message> {
        let message = |name: &String| Message {
            time_s: self.time_s,
            topic: match self.room.firmware {
                Firmware::Espresense => espresense::status_topic(name),
                Firmware::OpenMqttGateway => gateway::status_topic(name),
            },
            payload: status.to_owned(),
            is_retained: true,
            truth: None,
        };
        self.room.names().iter().map(message).collect()
    }

    fn add_telemetry(&self, end_s: f64, messages: &mut Vec<Message>) {
        let version = self.room.config().espresense;
        for (anchor, name) in self.room.names().iter().enumerate() {
            let phase_s = self.room.phase_s(anchor);
            let sent_by =
                |time_s: f64| ((time_s - phase_s) / espresense::TELEMETRY_S).ceil() as u64;
            for number in sent_by(self.time_s)..sent_by(end_s) {
                let time_s = phase_s + number as f64 * espresense::TELEMETRY_S;
                let (topic, payload) = espresense::telemetry(name, version, time_s);
                messages.push(Message {
                    time_s,
                    topic,
                    payload,
                    is_retained: false,
                    truth: None,
                });
            }
        }
    }
}

/// The way of the passer-by number `index`, who starts in front of the building. Every third is a
/// neighbour, who stays there.
fn passing([width_m, _]: [f64; 2], index: usize) -> Route {
    let at = |x_m| Point::new(x_m, -PAVEMENT_M - index as f64);
    let speed_m_s = if index.is_multiple_of(3) {
        0.0
    } else {
        PASSER_SPEED_M_S
    };
    let mut ends = [at(width_m + STREET_M), at(-STREET_M)];
    ends.rotate_left(index % 2);
    Route::through(at(width_m / 2.0), ends, speed_m_s)
}
