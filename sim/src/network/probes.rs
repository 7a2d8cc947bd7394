//! What the simulation can tell of its boards without asking them.

use std::cmp::Reverse;

use plils_protocol::Key;
use plils_protocol::beacon::Beacon;
use plils_protocol::link::Activity;
use plils_protocol::schedule::{PACKET_SPAN_US, PACKET_US, Schedule, TICK_US, Tick};
use plils_protocol::settings::{RoleKind, Settings};

use super::time::MICROSECOND;
use super::{BoardId, Network, Traffic};

impl Network {
    /// What is in `board`'s flash.
    pub fn settings(&self, board: BoardId) -> Option<(Settings, Key)> {
        self.boards[board].settings()
    }

    /// What `board` is doing, unless it is off.
    pub fn activity(&self, board: BoardId) -> Option<Activity> {
        self.boards[board].activity()
    }

    /// Whether `board`'s LED is on.
    pub fn is_lit(&self, board: BoardId) -> bool {
        self.boards[board].is_lit()
    }

    /// How fast `board`'s crystal runs.
    pub fn crystal_ppm(&self, board: BoardId) -> f64 {
        self.boards[board].crystal_ppm
    }

    /// What `board`'s radio has done so far.
    pub fn traffic(&self, board: BoardId) -> Traffic {
        self.states[board].traffic
    }

    /// What `board`'s radio has drawn, from its time in each state and the datasheet's currents.
    pub fn radio_charge_mas(&self, board: BoardId) -> f64 {
        self.boards[board].chip.borrow_mut().charge_mas(self.now)
    }

    /// How often any firmware has used its radio in a way that the datasheet forbids.
    pub fn misuses(&self) -> u64 {
        self.boards
            .iter()
            .map(|board| board.chip.borrow().misuses)
            .sum()
    }

    /// How far apart the clocks of the powered references are, judged by their latest beacons.
    /// `None` while one of them has sent none, or they keep different epochs or plans.
    pub fn clock_spread_us(&self) -> Option<f64> {
        let mut powered = (self.boards_of(RoleKind::Reference))
            .filter(|&id| self.activity(id).is_some())
            .peekable();
        let (settings, key) = self.settings(*powered.peek()?)?;
        let schedule = Schedule::new(settings.plan).ok()?;
        let (mut first, mut least_us, mut most_us) = (None, f64::MAX, f64::MIN);
        for id in powered {
            let signal = self.states[id].last_beacon?;
            let Beacon {
                stamp,
                half,
                plan_mark,
                ..
            } = Beacon::open(&signal.payload, &key).ok()?;
            let first = *first.get_or_insert(stamp);
            // The wrap may lie between two beacons.
            if stamp.epoch.0.abs_diff(first.epoch.0) > 1 || plan_mark != schedule.mark() {
                return None;
            }
            let gapless = self.boards[id].chip.borrow().gapless;
            let half_us = if gapless { PACKET_US } else { PACKET_SPAN_US };
            let into_tick_us = schedule.beacon_start_us(stamp.tick) + half as u32 * half_us;
            let ticks = schedule.lead(stamp.tick, first.tick);
            let claimed_us = f64::from(ticks) * f64::from(TICK_US) + f64::from(into_tick_us);
            let offset_us = claimed_us - signal.start as f64 / MICROSECOND as f64;
            (least_us, most_us) = (least_us.min(offset_us), most_us.max(offset_us));
        }
        Some(most_us - least_us)
    }

    /// The tick of the beacon that was sent last, among references with the last board's plan.
    pub fn latest_tick(&self) -> Option<Tick> {
        let (own, key) = self.settings(self.boards().last()?)?;
        let mut beacons: Vec<_> = (self.boards())
            .filter_map(|id| Some((self.states[id].last_beacon?, id)))
            .collect();
        beacons.sort_by_key(|(signal, _)| Reverse(signal.end));
        let is_kin = |id| self.settings(id).is_some_and(|it| it.0.plan == own.plan);
        let (signal, _) = beacons.into_iter().find(|&(_, id)| is_kin(id))?;
        Some(Beacon::open(&signal.payload, &key).ok()?.stamp.tick)
    }
}
