//! The fast path: a window's counts drawn straight from the channel.
//!
//! It assumes what the full simulation has to earn: that all clocks agree and that every frame
//! arrives. References that share a slot still collide, and frames are still cut.

use std::cmp::Reverse;

use plils_protocol::{Level, frame};
use rand::RngExt;
use rand_distr::StandardNormal;

use crate::channel::{CAPTURE_DB, power_ratio};
use crate::{Point, Room, Route, SimRng};

/// Packets in a beacon.
const HALVES: u8 = 2;
/// This many edge widths from the threshold, the outcome differs less than once in a million.
const CERTAIN_EDGES: f64 = 14.0;

/// What differs from the room as surveyed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Conditions {
    /// How far the tag's radio is from nominal.
    pub gain_db: f64,
    /// Indices of the anchors that send nothing.
    pub dead_anchors: Vec<usize>,
}

/// What a tag heard of one anchor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reading {
    /// The index into [`Room::anchors`].
    pub anchor: usize,
    /// Packets heard at −18, −12, −6 and 0 dBm.
    pub heard: [u8; 4],
}

/// What a tag heard in one window.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Window {
    /// Packets listened for, from each anchor at each level.
    pub sent: u8,
    /// The anchors heard, in the room's order.
    pub readings: Vec<Reading>,
    /// Whether weaker anchors were left out because the frame was full.
    pub cut: bool,
}

impl Window {
    /// What a simulated target's frame says.
    pub fn of_frame(frame: &frame::Frame) -> Self {
        let reading = |entry: &frame::Entry| Reading {
            anchor: usize::from(entry.reference.get()) - 1,
            heard: entry.heard,
        };
        let mut readings: Vec<_> = frame.entries.iter().map(reading).collect();
        readings.sort_by_key(|reading| reading.anchor);
        Self {
            sent: frame.head.sent,
            readings,
            cut: frame.head.cut,
        }
    }
}

/// A place of rest with its margins worked out, to draw many windows from.
#[derive(Clone, Debug)]
pub struct Spot<'a> {
    room: &'a Room,
    by_hop: Vec<Signals>,
}

/// Every anchor's margin at one place on one channel, before drift.
#[derive(Clone, Debug)]
struct Signals {
    margin_db: Vec<f64>,
    /// The same as power ratios; empty if no slot is shared.
    power: Vec<f64>,
}

/// One window under way.
struct Tally<'a> {
    room: &'a Room,
    drift_db: Vec<f64>,
    /// The same as power ratios; empty if no slot is shared.
    drift: Vec<f64>,
    heard: Vec<[u8; 4]>,
}

impl Room {
    /// Prepares to draw windows for a tag resting at `at`.
    pub fn spot(&self, at: Point, conditions: &Conditions) -> Spot<'_> {
        let channels = self.schedule().plan().channels.iter();
        Spot {
            room: self,
            by_hop: channels.map(|&c| self.signals(at, c, conditions)).collect(),
        }
    }

    /// The window of a tag on `route` whose counting is centred on `time_s`.
    pub fn moving_window(
        &self,
        route: &Route,
        time_s: f64,
        conditions: &Conditions,
        rng: &mut SimRng,
    ) -> Window {
        let plan = self.schedule().plan();
        let rounds = 4 * usize::from(self.schedule().counted_sweeps());
        let round_s = f64::from(plan.slots) / 1000.0;
        let first_round = rng.random_range(0..4 * plan.channels.len());
        let mut tally = Tally::new(self, rng);
        for step in 0..rounds {
            let at = route.position(time_s + (step as f64 + 0.5 - rounds as f64 / 2.0) * round_s);
            let round = first_round + step;
            let signals = self.signals(
                at,
                plan.channels[round / 4 % plan.channels.len()],
                conditions,
            );
            tally.listen(&signals, &[Level::ALL[round % 4]], HALVES, rng);
        }
        tally.finish()
    }

    fn shares_slots(&self) -> bool {
        self.anchors().len() > usize::from(self.schedule().plan().slots)
    }

    fn as_powers(&self, db: &[f64]) -> Vec<f64> {
        if self.shares_slots() {
            db.iter().copied().map(power_ratio).collect()
        } else {
            Vec::new()
        }
    }

    fn signals(&self, at: Point, channel: u8, conditions: &Conditions) -> Signals {
        let margin = |anchor| {
            if conditions.dead_anchors.contains(&anchor) {
                f64::NEG_INFINITY
            } else {
                self.margin_db(anchor, at, channel) + conditions.gain_db
            }
        };
        let margin_db: Vec<_> = (0..self.anchors().len()).map(margin).collect();
        Signals {
            power: self.as_powers(&margin_db),
            margin_db,
        }
    }
}

impl Spot<'_> {
    /// Draws one window.
    pub fn window(&self, rng: &mut SimRng) -> Window {
        let cycles = self.room.schedule().counted_sweeps() / self.by_hop.len() as u8;
        let mut tally = Tally::new(self.room, rng);
        for signals in &self.by_hop {
            tally.listen(signals, &Level::ALL, HALVES * cycles, rng);
        }
        tally.finish()
    }
}

impl<'a> Tally<'a> {
    fn new(room: &'a Room, rng: &mut SimRng) -> Self {
        let sigma_db = room.scenario().channel.drift_db;
        let draw = |_| sigma_db * rng.sample::<f64, _>(StandardNormal);
        let drift_db: Vec<_> = room.anchors().iter().map(draw).collect();
        Self {
            room,
            drift: room.as_powers(&drift_db),
            heard: vec![[0; 4]; drift_db.len()],
            drift_db,
        }
    }

    /// Counts `packets` packets from every anchor at each of `levels`.
    fn listen(&mut self, signals: &Signals, levels: &[Level], packets: u8, rng: &mut SimRng) {
        let model = &self.room.scenario().channel;
        let certain_db = CERTAIN_EDGES * model.edge_db;
        let anchors = self.room.anchors();
        let power = |i: usize| signals.power[i] * self.drift[i];
        // References in one slot send at the same level, so the level cancels out of a collision.
        let mut in_slot = vec![0.0; usize::from(self.room.schedule().plan().slots)];
        for (i, anchor) in anchors.iter().enumerate().take(signals.power.len()) {
            in_slot[usize::from(anchor.slot)] += power(i);
        }
        let capture = power_ratio(CAPTURE_DB);
        let collides =
            |i: usize| power(i) < capture * (in_slot[usize::from(anchors[i].slot)] - power(i));

        for (i, heard) in self.heard.iter_mut().enumerate() {
            let margin_db = signals.margin_db[i] + self.drift_db[i];
            if margin_db < -certain_db || (!signals.power.is_empty() && collides(i)) {
                continue;
            }
            for level in levels {
                heard[level.index()] += match margin_db + f64::from(level.dbm()) {
                    db if db > certain_db => packets,
                    db if db < -certain_db => 0,
                    db => binomial(packets, model.hearing_probability(db), rng),
                };
            }
        }
    }

    fn finish(self) -> Window {
        let schedule = self.room.schedule();
        let mut readings: Vec<_> = (self.heard.into_iter().enumerate())
            .filter(|(_, heard)| *heard != [0; 4])
            .map(|(anchor, heard)| Reading { anchor, heard })
            .collect();
        let capacity = frame::capacity(schedule.plan().frame_parts);
        let cut = readings.len() > capacity;
        if cut {
            readings.sort_by_key(|r| Reverse(r.heard.iter().map(|&n| u16::from(n)).sum::<u16>()));
            readings.truncate(capacity);
            readings.sort_by_key(|reading| reading.anchor);
        }
        Window {
            sent: HALVES * schedule.counted_sweeps(),
            readings,
            cut,
        }
    }
}

/// Successes in `trials`, by inversion. A general sampler spends longer setting up than this takes.
fn binomial(trials: u8, probability: f64, rng: &mut SimRng) -> u8 {
    if probability > 0.5 {
        return trials - binomial(trials, 1.0 - probability, rng);
    }
    let odds = probability / (1.0 - probability);
    let mut mass = (1.0 - probability).powi(trials.into());
    let mut left: f64 = rng.random();
    for successes in 0..trials {
        if left < mass {
            return successes;
        }
        left -= mass;
        mass *= odds * f64::from(trials - successes) / f64::from(successes + 1);
    }
    trials
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Scenario;

    const MIDDLE: Point = Point::new(3.1, 1.7);

    fn room(name: &str, change: impl FnOnce(&mut Scenario)) -> Room {
        let mut scenario = Scenario::built_in(name).unwrap();
        change(&mut scenario);
        Room::new(&scenario, 3).unwrap()
    }

    fn total(window: &Window) -> u32 {
        window
            .readings
            .iter()
            .flat_map(|reading| reading.heard)
            .map(u32::from)
            .sum()
    }

    #[test]
    fn resting_and_moving_counts_both_follow_the_margins() {
        let room = room("paper-room", |scenario| scenario.channel.drift_db = 0.0);
        let (plain, mut rng) = (Conditions::default(), room.rng(0));
        let spot = room.spot(MIDDLE, &plain);
        let resting: Vec<_> = (0..300).map(|_| spot.window(&mut rng)).collect();
        let route = Route::rest(MIDDLE);
        let moving = (0..300)
            .map(|_| room.moving_window(&route, 0.0, &plain, &mut rng))
            .collect();
        for windows in [resting, moving] {
            for (anchor, level) in
                (0..10).flat_map(|anchor| Level::ALL.map(|level| (anchor, level)))
            {
                let expected = room.schedule().plan().channels.iter().map(|&channel| {
                    let margin_db =
                        room.margin_db(anchor, MIDDLE, channel) + f64::from(level.dbm());
                    6.0 / (1.0 + (-margin_db / 0.8).exp())
                });
                let of_anchor = windows
                    .iter()
                    .flat_map(|w| &w.readings)
                    .filter(|r| r.anchor == anchor);
                let mean = of_anchor
                    .map(|r| f64::from(r.heard[level.index()]))
                    .sum::<f64>()
                    / 300.0;
                assert!(
                    (mean - expected.sum::<f64>()).abs() < 0.6,
                    "{anchor} {level:?}"
                );
            }
        }
    }

    #[test]
    fn a_dead_anchor_is_silent_and_a_weak_tag_hears_less() {
        let room = room("paper-room", |_| ());
        let draw = |conditions| room.spot(MIDDLE, &conditions).window(&mut room.rng(0));
        let dead = draw(Conditions {
            dead_anchors: vec![1],
            ..Conditions::default()
        });
        assert_eq!(
            dead.readings
                .iter()
                .map(|r| r.anchor)
                .take(2)
                .collect::<Vec<_>>(),
            [0, 2]
        );
        let weak = draw(Conditions {
            gain_db: -4.0,
            ..Conditions::default()
        });
        assert!(total(&weak) < total(&draw(Conditions::default())) * 3 / 4);
    }

    #[test]
    fn shared_slots_lose_packets() {
        let heard = |slots| {
            let room = room("paper-room", |scenario| scenario.radio.slots = Some(slots));
            let window = room
                .spot(MIDDLE, &Conditions::default())
                .window(&mut room.rng(0));
            f64::from(total(&window)) / f64::from(window.sent)
        };
        assert!(heard(5) < heard(10) / 2.0);
    }

    #[test]
    fn a_full_frame_keeps_the_strongest_and_says_so() {
        let draw = |parts| {
            let room = room("paper-room", |scenario| {
                scenario.radio.frame_packets = Some(parts)
            });
            room.spot(MIDDLE, &Conditions::default())
                .window(&mut room.rng(0))
        };
        let (whole, cut) = (draw(3), draw(2));
        assert_eq!(
            (whole.cut, whole.readings.len(), cut.cut, cut.readings.len()),
            (false, 10, true, 6)
        );
        assert!(total(&cut) > total(&whole) * 6 / 10);
    }
}
