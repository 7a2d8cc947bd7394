//! The fast path: a window's counts drawn straight from the channel.
//!
//! Unlike the full simulation, it assumes that all clocks agree and that every frame arrives.
//! References that share a slot still collide, and frames are still cut.

use std::cmp::Reverse;

use plils_protocol::beacon::HALVES;
use plils_protocol::counts::Entry;
use plils_protocol::{Level, RadioKind, frame};
use rand::RngExt;
use rand_distr::StandardNormal;

use crate::channel::{CAPTURE_DB, Module, power_ratio};
use crate::wearer::Wearer;
use crate::{Point, Room, Route, SimRng};
use plils_protocol::report::MAX_LINKS;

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
    /// Packets heard at each level, weakest first.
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
        let reading = |entry: &Entry| Reading {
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

/// A reference with the margins of its links worked out, to draw many reports from.
#[derive(Clone, Debug)]
pub struct Listener<'a>(Spot<'a>);

/// Every anchor's margin at one place on one channel, before drift.
#[derive(Clone, Debug)]
struct Signals {
    /// The listener's.
    radio: RadioKind,
    margin_db: Vec<f64>,
    /// The same as power ratios; empty if no slot is shared.
    power: Vec<f64>,
}

/// Each link's drift as one tag meets it, drawn afresh in each second of that tag's time.
#[derive(Default)]
pub(crate) struct Drift {
    second: Option<u64>,
    db: Vec<f64>,
    /// The same as power ratios; empty if no slot is shared.
    power: Vec<f64>,
}

impl Drift {
    fn advance(&mut self, room: &Room, second: u64, rng: &mut SimRng) {
        if self.second.replace(second) != Some(second) {
            let sigma_db = room.scenario().channel.drift_db;
            let draw = |_| sigma_db * rng.sample::<f64, _>(StandardNormal);
            self.db = room.anchors().iter().map(draw).collect();
            self.power = room.as_powers(&self.db);
        }
    }
}

/// One window under way.
struct Tally<'a> {
    room: &'a Room,
    drift: &'a mut Drift,
    heard: Vec<[u8; 4]>,
}

/// A tag that follows a route.
pub(crate) struct Walk<'a> {
    pub room: &'a Room,
    pub route: &'a Route,
    pub conditions: &'a Conditions,
    pub wearer: Wearer,
}

impl Room {
    /// Prepares to draw windows for a nominal tag resting at `at`.
    pub fn spot(&self, at: Point, conditions: &Conditions) -> Spot<'_> {
        self.spot_of(Wearer::default(), at, conditions)
    }

    pub(crate) fn spot_of(&self, wearer: Wearer, at: Point, conditions: &Conditions) -> Spot<'_> {
        let channels = self.schedule().plan().channels.iter();
        let signals =
            |&channel| self.signals(wearer.module, (at, wearer.resting_rad), channel, conditions);
        Spot {
            room: self,
            by_hop: channels.map(signals).collect(),
        }
    }

    /// One window of a nominal tag on `route`, whose counting is centred on `time_s`.
    pub fn moving_window(
        &self,
        route: &Route,
        time_s: f64,
        conditions: &Conditions,
        rng: &mut SimRng,
    ) -> Window {
        let walk = Walk {
            room: self,
            route,
            conditions,
            wearer: Wearer::default(),
        };
        walk.window(0, time_s, &mut Drift::default(), rng)
    }

    /// Prepares to draw what the reference of anchor `listener` hears of the others.
    pub fn listener(&self, listener: usize) -> Listener<'_> {
        let anchors = self.anchors();
        let signals = |&channel| {
            let margin = |sender: usize| {
                if anchors[sender].slot == anchors[listener].slot {
                    return f64::NEG_INFINITY;
                }
                // A link is the same both ways, so one of its ends' fields serves it.
                let (field, at) = (
                    &self.fields[sender.min(listener)],
                    anchors[sender.max(listener)].at,
                );
                self.local_mean_db(field, at)
                    + field.multipath_db(at, channel)
                    + self.modules[sender].transmit_db
                    + self.modules[listener].receive_db
            };
            let margin_db: Vec<_> = (0..anchors.len()).map(margin).collect();
            Signals {
                radio: anchors[listener].radio,
                power: self.as_powers(&margin_db),
                margin_db,
            }
        };
        let by_hop = self
            .schedule()
            .plan()
            .channels
            .iter()
            .map(signals)
            .collect();
        Listener(Spot { room: self, by_hop })
    }

    /// The time from one report of a reference to its next.
    pub fn link_period_s(&self) -> f64 {
        f64::from(self.schedule().link_period_ticks()) / 1000.0
    }

    /// The second of a tag's time in which a round of its window `number` falls.
    fn second_of(&self, number: usize, round: usize) -> u64 {
        let plan = self.schedule().plan();
        (number as u64 * u64::from(plan.window_ms) + round as u64 * u64::from(plan.slots)) / 1000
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

    fn signals(
        &self,
        module: Module,
        (at, facing_rad): (Point, f64),
        channel: u8,
        conditions: &Conditions,
    ) -> Signals {
        let (model, gain_db) = (
            &self.scenario().channel,
            conditions.gain_db + module.receive_db,
        );
        let margin = |anchor| {
            if conditions.dead_anchors.contains(&anchor) {
                f64::NEG_INFINITY
            } else {
                self.margin_db(anchor, at, channel) + gain_db
                    - model.wearer_loss_db(at, facing_rad, self.anchors()[anchor].at)
            }
        };
        let margin_db: Vec<_> = (0..self.anchors().len()).map(margin).collect();
        Signals {
            radio: module.radio,
            power: self.as_powers(&margin_db),
            margin_db,
        }
    }
}

impl Walk<'_> {
    /// Draws the tag's window `number`, whose counting is centred on `time_s` of its route.
    pub fn window(
        &self,
        number: usize,
        time_s: f64,
        drift: &mut Drift,
        rng: &mut SimRng,
    ) -> Window {
        let Self {
            room,
            route,
            conditions,
            wearer,
        } = *self;
        let plan = room.schedule().plan();
        let rounds = 4 * usize::from(room.schedule().counted_sweeps());
        let round_s = f64::from(plan.slots) / 1000.0;
        let first_round = rng.random_range(0..4 * plan.channels.len());
        let mut tally = Tally::new(room, drift);
        for step in 0..rounds {
            let time_s = time_s + (step as f64 + 0.5 - rounds as f64 / 2.0) * round_s;
            let pose = (route.position(time_s), wearer.facing_rad(route, time_s));
            let round = first_round + step;
            let channel = plan.channels[round / 4 % plan.channels.len()];
            let signals = room.signals(wearer.module, pose, channel, conditions);
            tally.drift.advance(room, room.second_of(number, step), rng);
            tally.listen(&signals, &[Level::ALL[round % 4]], HALVES, rng);
        }
        tally.finish()
    }
}

impl Spot<'_> {
    /// Draws one window.
    pub fn window(&self, rng: &mut SimRng) -> Window {
        self.numbered_window(0, &mut Drift::default(), rng)
    }

    /// Draws the tag's window `number`.
    pub(crate) fn numbered_window(
        &self,
        number: usize,
        drift: &mut Drift,
        rng: &mut SimRng,
    ) -> Window {
        let (room, hops) = (self.room, self.by_hop.len());
        let sweeps: Vec<usize> = (0..room.schedule().counted_sweeps().into()).collect();
        let second = |sweep: usize| room.second_of(number, 4 * sweep);
        let mut tally = Tally::new(room, drift);
        for sweeps in sweeps.chunk_by(|&a, &b| second(a) == second(b)) {
            tally.drift.advance(room, second(sweeps[0]), rng);
            for (hop, signals) in self.by_hop.iter().enumerate() {
                let visits = sweeps.iter().filter(|&sweep| sweep % hops == hop).count() as u8;
                if visits > 0 {
                    tally.listen(signals, &Level::ALL, HALVES * visits, rng);
                }
            }
        }
        tally.finish()
    }
}

impl Listener<'_> {
    /// Draws one report, which counts a packet at each level on each channel.
    pub fn report(&self, rng: &mut SimRng) -> Window {
        let (Spot { room, by_hop }, mut drift) = (&self.0, Drift::default());
        let mut tally = Tally::new(room, &mut drift);
        for (second, signals) in (0..).zip(by_hop) {
            tally.drift.advance(room, second, rng);
            tally.listen(signals, &Level::ALL, 1, rng);
        }
        tally.cut_to(MAX_LINKS, by_hop.len() as u8)
    }
}

impl<'a> Tally<'a> {
    fn new(room: &'a Room, drift: &'a mut Drift) -> Self {
        Self {
            room,
            drift,
            heard: vec![[0; 4]; room.anchors().len()],
        }
    }

    /// Counts `packets` packets from every anchor at each of `levels`.
    fn listen(&mut self, signals: &Signals, levels: &[Level], packets: u8, rng: &mut SimRng) {
        let model = &self.room.scenario().channel;
        let certain_db = model.certain_db();
        let anchors = self.room.anchors();
        let power = |i: usize| signals.power[i] * self.drift.power[i];
        // References in one slot send at the same level, which cancels out of a collision. That leaves
        // out the 2 dB by which the levels of two kinds of radio may differ.
        let mut in_slot = vec![0.0; usize::from(self.room.schedule().plan().slots)];
        for (i, anchor) in anchors.iter().enumerate().take(signals.power.len()) {
            in_slot[usize::from(anchor.slot)] += power(i);
        }
        let capture = power_ratio(CAPTURE_DB);
        let collides =
            |i: usize| power(i) < capture * (in_slot[usize::from(anchors[i].slot)] - power(i));

        for (i, heard) in self.heard.iter_mut().enumerate() {
            let margin_db = signals.margin_db[i] + self.drift.db[i];
            let sent_dbm = |level| model.sent_dbm(anchors[i].radio, level);
            if margin_db + sent_dbm(Level::Zero) < -certain_db
                || (!signals.power.is_empty() && collides(i))
            {
                continue;
            }
            for level in levels {
                heard[level.index()] += match margin_db + sent_dbm(*level) {
                    db if db > certain_db => packets,
                    db if db < -certain_db => 0,
                    db => binomial(packets, model.counting_probability(signals.radio, db), rng),
                };
            }
        }
    }

    /// The window as a tag's frame holds it.
    fn finish(self) -> Window {
        let schedule = self.room.schedule();
        let capacity = frame::capacity(schedule.plan().frame_parts);
        self.cut_to(capacity, HALVES * schedule.counted_sweeps())
    }

    fn cut_to(self, capacity: usize, sent: u8) -> Window {
        let mut readings: Vec<_> = (self.heard.into_iter().enumerate())
            .filter(|(_, heard)| *heard != [0; 4])
            .map(|(anchor, heard)| Reading { anchor, heard })
            .collect();
        let cut = readings.len() > capacity;
        if cut {
            readings.sort_by_key(|r| Reverse(r.heard.iter().map(|&n| u16::from(n)).sum::<u16>()));
            readings.truncate(capacity);
            readings.sort_by_key(|reading| reading.anchor);
        }
        Window {
            sent,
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
                    let margin_db = room.margin_db(anchor, MIDDLE, channel)
                        + f64::from(RadioKind::Nrf24.dbm(level));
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
    fn drift_lasts_a_second_whatever_the_window() {
        // Drift this large decides alone whether an anchor is heard.
        let shares_heard = |h0_ms| {
            let room = room("paper-room", |scenario| {
                scenario.channel.drift_db = 30.0;
                scenario.radio.h0_ms = h0_ms;
                scenario.survey.windows = 400;
            });
            let share = |window: Window| {
                let first = window.readings.iter().find(|reading| reading.anchor == 0);
                first.map_or(0.0, |it| f64::from(it.heard[3]) / f64::from(window.sent))
            };
            let survey = room.survey_at(vec![MIDDLE]);
            survey.map(|it| share(it.window)).collect::<Vec<_>>()
        };
        let jumps = |shares: Vec<f64>| {
            let is_jump = |pair: &&[f64]| (pair[0] - pair[1]).abs() > 0.8;
            shares.windows(2).filter(is_jump).count()
        };
        let [short, second, long] = [500, 1000, 4000].map(|it| jumps(shares_heard(it)));
        assert!(
            short < second * 3 / 4 && long < second / 2,
            "{short} {second} {long}"
        );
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
