//! What lies between the radios: the room's channel, other packets and jamming.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use plils_protocol::RadioKind;
use plils_protocol::packet::Header;
use rand::RngExt;
use rand_distr::StandardNormal;

use super::chip::Signal;
use super::time::{MILLISECOND, Nanos, SECOND};
use crate::channel::{CAPTURE_DB, Field, power_ratio, sensitivity_db};
use crate::random::{Purpose, stream};
use crate::wearer::Wearer;
use crate::{Point, Room, Route, SimRng};

/// How much weaker an interferer acts at 0, 1, 2 and 3 MHz away, from the datasheet's selectivity.
const SELECTIVITY_DB: [f64; 4] = [0.0, 4.0, 33.0, 42.0];
/// A moving tag is placed anew this often: every 3 cm at a forklift's speed.
const MOVE_EVERY: Nanos = 10 * MILLISECOND;
/// How long a packet is kept after its end: longer than any other that it can overlap.
const KEPT_FOR: Nanos = 2 * MILLISECOND;
/// Multipath and drift together add more than this less than once in a million.
const MAX_FADING_GAIN_DB: f64 = 16.0;

/// What became of a packet at one listener.
#[derive(Clone, Copy)]
pub(super) enum Outcome {
    Faded,
    /// It would have been heard, but for other packets.
    Collided,
    /// With the margin that an nRF24 would have had.
    Heard {
        margin_db: f64,
    },
}

struct Station {
    route: Route,
    gain_db: f64,
    wearer: Wearer,
    at: Point,
    placed: Nanos,
    /// Changes whenever the station moves, which makes its links stale.
    epoch: u32,
}

/// The terms of a link's margin, each with what it was worked out for.
#[derive(Clone, Copy, Default)]
struct CachedMargin {
    mean_db: (u32, f32),
    fading_db: (Option<u8>, f32),
    drift_db: (u32, f32),
}

/// Stations are numbered as the boards are, so the fixed ones come first.
pub(super) struct Air {
    pub(super) room: Room,
    pub(super) jammed: Option<RangeInclusive<u8>>,
    stations: Vec<Station>,
    /// One for each fixed station. Between two tags there is only path loss and obstacles, since
    /// all that they do to each other is to drown an acknowledgement.
    fields: Vec<Field>,
    links: Vec<CachedMargin>,
    recent: VecDeque<(usize, Signal)>,
    rng: SimRng,
}

impl Air {
    pub(super) fn new(room: Room) -> Self {
        let (scenario, seed) = (room.scenario(), room.seed());
        let receivers = scenario.all_receivers();
        let mut fields = room.fields.clone();
        fields.extend(receivers.iter().zip(0..).map(|(receiver, index)| {
            let mut rng = stream(seed, Purpose::ReceiverField, index);
            Field::draw(scenario, receiver.at, &mut rng)
        }));
        let (anchors, tags) = (room.anchors().iter(), scenario.tags.iter().zip(0..));
        let anchors = anchors.map(|anchor| (Route::rest(anchor.at), 0.0));
        let receivers = receivers.iter().map(|it| (Route::rest(it.at), it.gain_db));
        let tags = tags.map(|(tag, index)| {
            let mut rng = stream(seed, Purpose::LiveRoute, index);
            (scenario.route_of(tag, &mut rng), tag.gain_db)
        });
        let wearer = |index: usize| match room.modules.get(index) {
            Some(&module) => Wearer {
                module,
                resting_rad: 0.0,
            },
            None => {
                let mut rng = stream(seed, Purpose::Station, index as u64);
                Wearer::draw(&scenario.channel, &mut rng)
            }
        };
        let station = |(index, (route, gain_db)): (usize, (Route, f64))| Station {
            wearer: wearer(index),
            at: route.position(0.0),
            route,
            gain_db,
            placed: 0,
            epoch: 1,
        };
        let mut stations: Vec<_> = anchors
            .chain(receivers)
            .chain(tags)
            .enumerate()
            .map(station)
            .collect();
        for (station, tag) in stations[fields.len()..].iter_mut().zip(&scenario.tags) {
            station.wearer.module.radio = tag.radio;
        }
        Self {
            links: vec![CachedMargin::default(); fields.len() * stations.len()],
            rng: stream(seed, Purpose::Air, 0),
            room,
            jammed: None,
            stations,
            fields,
            recent: VecDeque::new(),
        }
    }

    pub(super) fn route(&self, station: usize) -> &Route {
        &self.stations[station].route
    }

    pub(super) fn radio(&self, station: usize) -> RadioKind {
        self.stations[station].wearer.module.radio
    }

    pub(super) fn set_route(&mut self, station: usize, route: Route, now: Nanos) {
        self.stations[station].route = route;
        self.place(station, now);
    }

    pub(super) fn remove_walls(&mut self) {
        self.room.remove_walls();
        self.stations
            .iter_mut()
            .for_each(|station| station.epoch += 1);
    }

    /// Announces a packet, no later than its start.
    pub(super) fn add(&mut self, sender: usize, signal: Signal, now: Nanos) {
        let is_over = |(_, old): &mut (usize, Signal)| old.end + KEPT_FOR < now;
        while self.recent.pop_front_if(is_over).is_some() {}
        self.recent.push_back((sender, signal));
    }

    /// The other packets that disturb `signal`, each as its sender, channel and effective power.
    pub(super) fn interferers(&self, sender: usize, signal: &Signal) -> Vec<(usize, u8, f64)> {
        let overlapping = self.recent.iter().filter(|(from, other)| {
            *from != sender && other.start < signal.end && signal.start < other.end
        });
        let interferer = |&(from, other): &(usize, Signal)| {
            let apart_mhz = usize::from(other.channel.abs_diff(signal.channel));
            let dbm = self
                .room
                .scenario()
                .channel
                .sent_dbm(self.radio(from), other.level)
                - SELECTIVITY_DB.get(apart_mhz)?;
            Some((from, other.channel, dbm))
        };
        let mut interferers: Vec<_> = overlapping.filter_map(interferer).collect();
        // One sender's packets follow each other, so their powers never add up.
        interferers.sort_by_key(|&(from, ..)| from);
        interferers.dedup_by_key(|&mut (from, ..)| from);
        interferers
    }

    /// What becomes of `signal` at `listener`. If that `is_bare`, no firmware is taken to stand behind
    /// its radio, so an nRF52 hears faint beacons too.
    pub(super) fn carry(
        &mut self,
        sender: usize,
        (listener, is_bare): (usize, bool),
        signal: &Signal,
        interferers: &[(usize, u8, f64)],
    ) -> Outcome {
        let (model, now, radio) = (
            self.room.scenario().channel,
            signal.end,
            self.radio(listener),
        );
        let (certain_db, sent_dbm) = (
            model.certain_db(),
            model.sent_dbm(self.radio(sender), signal.level),
        );
        let least_db = -certain_db - sensitivity_db(radio);
        if self
            .jammed
            .as_ref()
            .is_some_and(|band| band.contains(&signal.channel))
            || self.mean_db(sender, listener, now) + sent_dbm + MAX_FADING_GAIN_DB < least_db
        {
            return Outcome::Faded;
        }
        let margin_db = self.margin_db(sender, listener, signal.channel, now) + sent_dbm;
        let probability = || {
            if Header::of(&signal.payload).kind.shows_reach() && !is_bare {
                model.counting_probability(radio, margin_db)
            } else {
                model.hearing_probability(margin_db + sensitivity_db(radio))
            }
        };
        if margin_db < least_db || (margin_db < certain_db && !self.rng.random_bool(probability()))
        {
            return Outcome::Faded;
        }
        let noise: f64 = (interferers.iter())
            .map(|&(from, channel, dbm)| {
                power_ratio(self.margin_db(from, listener, channel, now) + dbm)
            })
            .sum();
        if noise > 0.0 && power_ratio(margin_db - CAPTURE_DB) < noise {
            Outcome::Collided
        } else {
            Outcome::Heard { margin_db }
        }
    }

    fn place(&mut self, station: usize, now: Nanos) {
        let station = &mut self.stations[station];
        station.at = station.route.position(now as f64 / SECOND as f64);
        station.placed = now;
        station.epoch = station.epoch.wrapping_add(1);
    }

    /// The part of the margin from `a` to `b` that all channels share, brought up to date.
    fn mean_db(&mut self, a: usize, b: usize, now: Nanos) -> f64 {
        let (fixed, other) = (a.min(b), a.max(b));
        if fixed >= self.fields.len() {
            return (self.room).unshadowed_db(self.stations[a].at, self.stations[b].at);
        }
        let station = &self.stations[other];
        if station.route.speed_m_s() > 0.0 && now >= station.placed + MOVE_EVERY {
            self.place(other, now);
        }
        let station = &self.stations[other];
        let link = &mut self.links[fixed * self.stations.len() + other];
        if link.mean_db.0 != station.epoch {
            let mut gain_db = self.stations[fixed].gain_db + station.gain_db;
            if other >= self.fields.len() {
                let time_s = station.placed as f64 / SECOND as f64;
                let facing_rad = station.wearer.facing_rad(&station.route, time_s);
                let model = &self.room.scenario().channel;
                gain_db -= model.wearer_loss_db(station.at, facing_rad, self.stations[fixed].at);
            }
            let mean_db = self.room.local_mean_db(&self.fields[fixed], station.at) + gain_db;
            (link.mean_db, link.fading_db.0) = ((station.epoch, mean_db as f32), None);
        }
        let [from, to] = [a, b].map(|station| self.stations[station].wearer.module);
        f64::from(link.mean_db.1) + from.transmit_db + to.receive_db
    }

    fn margin_db(&mut self, a: usize, b: usize, channel: u8, now: Nanos) -> f64 {
        let mean_db = self.mean_db(a, b, now);
        let (fixed, other) = (a.min(b), a.max(b));
        let Some(field) = self.fields.get(fixed) else {
            return mean_db;
        };
        let link = &mut self.links[fixed * self.stations.len() + other];
        if link.fading_db.0 != Some(channel) {
            link.fading_db = (
                Some(channel),
                field.multipath_db(self.stations[other].at, channel) as f32,
            );
        }
        let second = (now / SECOND + 1) as u32;
        if link.drift_db.0 != second {
            let sigma_db = self.room.scenario().channel.drift_db as f32;
            link.drift_db = (second, sigma_db * self.rng.sample::<f32, _>(StandardNormal));
        }
        mean_db + f64::from(link.fading_db.1 + link.drift_db.1)
    }
}
