//! The common clock.
//!
//! Every beacon tells its sender's time, and the clock that is furthest ahead wins. References
//! only ever step forward, so the network runs at the pace of its fastest crystal. There is no
//! election: when that board dies, the next fastest is already in step. A late time stamp, the only
//! kind that a busy processor makes, lets the sender seem behind and so does no harm.
//!
//! Targets and receivers follow without being followed. They may also fall back, but no faster
//! than a crystal can drift.
//!
//! Of two clocks that were started apart, one that a receiver has followed prevails, so that a
//! newcomer never disturbs a working network. Otherwise the higher epoch does. Their ticks cannot
//! decide, since two may be so close that each seems ahead in places.
//!
//! A recorded beacon is behind the clock that it was recorded from, or of another epoch. So it can
//! nudge no clock, and to take up a wholly different one a board needs a [`Challenge`] answered.
//!
//! [`Challenge`]: crate::challenge::Challenge

use plils_protocol::beacon::Beacon;
use plils_protocol::schedule::{Epoch, PACKET_SPAN_US, PACKET_US, Schedule, Stamp, TICK_US, Tick};

use crate::Instant;

/// Clocks this close count as one.
const IN_STEP_US: u32 = 1500;
/// More ticks than lie between two readings of one clock, and few enough to count in microseconds.
const COUNTABLE_TICKS: u32 = 1_000_000;
/// Taken off every sender's time. If a module were quicker than its datasheet, two references
/// would otherwise each see the other ahead, and race.
const SLACK_US: u32 = 5;
/// Two crystals part by at most 2⁻¹², which is 244 ppm: twice what ±60 ppm allows.
const CRYSTAL_DRIFT_SHIFT: u8 = 12;
/// An RC oscillator and a crystal part by at most 2⁻¹⁰, which is 977 ppm, against 500 and 60.
const RC_DRIFT_SHIFT: u8 = 10;
/// A packet that ends this close to a hop is the last before it, so the radio may move on at once.
/// Reading the packet first would make it miss the next one.
const EARLY_HOP_US: u32 = 170;

/// Network time, as one tick and the instant at which it began.
#[derive(Clone, Copy)]
pub(crate) struct Clock {
    /// Whether a receiver has followed it.
    pub(crate) is_served: bool,
    /// Since it was set, it has drifted by at most its age over two to this power.
    drift_shift: u8,
    epoch: Epoch,
    tick: Tick,
    began: Instant,
}

/// Where another clock is, relative to this one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Offset {
    Ahead,
    InStep { lead_us: i32 },
    Behind,
}

impl Clock {
    pub(crate) fn starting(epoch: Epoch, now: Instant) -> Self {
        Self {
            is_served: false,
            drift_shift: CRYSTAL_DRIFT_SHIFT,
            epoch,
            tick: Tick(0),
            began: now,
        }
    }

    /// The clock of whoever sent `beacon`, if that ended at `ended`.
    pub(crate) fn of_sender(schedule: &Schedule, beacon: &Beacon, ended: Instant) -> Self {
        let Stamp { epoch, tick } = beacon.stamp;
        // If the module settled between the halves, the second makes a late stamp, not an early one.
        let into_tick_us =
            schedule.beacon_start_us(tick) + PACKET_SPAN_US + beacon.half as u32 * PACKET_US;
        Self {
            is_served: beacon.is_served,
            drift_shift: CRYSTAL_DRIFT_SHIFT,
            epoch,
            tick,
            began: ended - (into_tick_us - SLACK_US),
        }
    }

    /// `tick` with its epoch, which is another than this clock's if the wrap lies between them.
    pub(crate) fn stamp(&self, schedule: &Schedule, tick: Tick) -> Stamp {
        let wraps = match (schedule.lead(tick, self.tick) > 0, tick > self.tick) {
            (true, false) => 1,
            (false, true) => -1,
            _ => 0,
        };
        let epoch = Epoch(self.epoch.0.wrapping_add_signed(wraps));
        Stamp { epoch, tick }
    }

    /// How many ticks before `now` this clock showed `tick`, and in which epoch, if that was at most
    /// `most_ticks` ago. It may also be a moment ahead, since clocks differ.
    pub(crate) fn recall(
        &self,
        schedule: &Schedule,
        tick: Tick,
        now: Instant,
        most_ticks: u32,
    ) -> Option<(u32, Epoch)> {
        if tick.0 >= schedule.period() {
            return None;
        }
        let age = schedule.lead(self.tick_at(schedule, now), tick);
        let is_recent = (-2..=most_ticks as i32).contains(&age);
        is_recent.then(|| (age.max(0) as u32, self.stamp(schedule, tick).epoch))
    }

    pub(crate) fn tick_at(&self, schedule: &Schedule, at: Instant) -> Tick {
        schedule.after(self.tick, at.since(self.began).max(0) as u32 / TICK_US)
    }

    /// The tick whose channel the radio should be on at `now`.
    pub(crate) fn tick_to_hear(&self, schedule: &Schedule, now: Instant) -> Tick {
        self.tick_at(schedule, now + EARLY_HOP_US)
    }

    pub(crate) fn start_of(&self, schedule: &Schedule, tick: Tick) -> Instant {
        self.began + (schedule.lead(tick, self.tick) as u32).wrapping_mul(TICK_US)
    }

    /// The same clock, counted from `tick`, which keeps it within the reach of an [`Instant`].
    pub(crate) fn counted_from(&self, schedule: &Schedule, tick: Tick) -> Self {
        Self {
            epoch: self.stamp(schedule, tick).epoch,
            tick,
            began: self.start_of(schedule, tick),
            ..*self
        }
    }

    /// How long before `now` this clock was last set.
    pub(crate) fn age_us(&self, now: Instant) -> u32 {
        now.since(self.began).max(0) as u32
    }

    /// How far this clock may have drifted by `at`.
    pub(crate) fn uncertainty_us(&self, at: Instant) -> u32 {
        self.age_us(at) >> self.drift_shift
    }

    /// Widens that uncertainty to an RC oscillator's, until the clock is next set.
    pub(crate) fn allow_for_rc_oscillator(&mut self) {
        self.drift_shift = RC_DRIFT_SHIFT;
    }

    pub(crate) fn compare(&self, schedule: &Schedule, other: &Self) -> Offset {
        let countable = schedule.lead(other.tick, self.tick).unsigned_abs() < COUNTABLE_TICKS;
        let lead_us = self.start_of(schedule, other.tick).since(other.began);
        let ahead = if !countable || other.epoch != self.stamp(schedule, other.tick).epoch {
            (other.is_served, other.epoch, other.tick) > (self.is_served, self.epoch, self.tick)
        } else if lead_us.unsigned_abs() > IN_STEP_US + self.uncertainty_us(other.began) {
            lead_us > 0
        } else {
            return Offset::InStep { lead_us };
        };
        if ahead { Offset::Ahead } else { Offset::Behind }
    }

    /// Sets a reference's clock by a sender's, which is in step and `lead_us` ahead.
    pub(crate) fn keep_up_with(&mut self, sender: Self, lead_us: i32) {
        let is_served = self.is_served || sender.is_served;
        let leader = if lead_us > 0 { sender } else { *self };
        *self = Self {
            is_served,
            ..leader
        };
    }

    /// Sets a follower's clock by a sender's, which is in step and `lead_us` ahead.
    pub(crate) fn follow(&mut self, sender: Self, lead_us: i32) {
        let behind_us = lead_us.min(0).unsigned_abs();
        let kept_us = behind_us.saturating_sub(self.uncertainty_us(sender.began) + 1);
        *self = Self {
            is_served: self.is_served,
            began: sender.began - kept_us,
            ..sender
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::member::tests::schedule;

    fn clock(tick: u32, began: u32) -> Clock {
        Clock {
            is_served: false,
            drift_shift: CRYSTAL_DRIFT_SHIFT,
            epoch: Epoch(7),
            tick: Tick(tick),
            began: Instant(began),
        }
    }

    #[test]
    fn clocks_stay_in_step_across_both_wraps() {
        let schedule = schedule();
        let own = clock(schedule.period() - 1, u32::MAX - 499);
        let wrapped = Clock {
            epoch: Epoch(8),
            ..clock(1, 1470)
        };
        assert_eq!(
            own.compare(&schedule, &wrapped),
            Offset::InStep { lead_us: 30 }
        );
        // The same moment of the epoch that is ending was 25 days ago.
        assert_eq!(own.compare(&schedule, &clock(1, 1470)), Offset::Behind);
        assert_eq!(own.tick_at(&schedule, Instant(1500)), Tick(1));
    }

    #[test]
    fn of_three_distant_islands_one_beats_both_others() {
        let schedule = schedule();
        let [young, middle, old] = [1, 3, 5].map(|sixths| clock(schedule.period() / 6 * sixths, 0));
        for other in [young, middle] {
            assert_eq!(other.compare(&schedule, &old), Offset::Ahead);
            assert_eq!(old.compare(&schedule, &other), Offset::Behind);
        }
    }

    #[test]
    fn of_two_clocks_that_show_the_same_time_one_prevails_wherever_they_meet() {
        let schedule = schedule();
        for lag_us in [0, 300, 600] {
            let low = clock(5, 300);
            let high = Clock {
                epoch: Epoch(9),
                ..clock(5, lag_us)
            };
            let served = Clock {
                is_served: true,
                ..low
            };
            for (loser, winner) in [(low, high), (high, served)] {
                assert_eq!(loser.compare(&schedule, &winner), Offset::Ahead);
                assert_eq!(winner.compare(&schedule, &loser), Offset::Behind);
            }
        }
    }

    #[test]
    fn a_follower_is_not_set_back_by_a_late_time_stamp() {
        let schedule = schedule();
        let mut own = clock(0, 0);
        own.follow(clock(10, 10_300), -300);
        assert_eq!(own.start_of(&schedule, Tick(10)), Instant(10_003));
    }
}
