//! A reference's own beacons.

use plils_protocol::beacon::{Beacon, HALVES, Half};
use plils_protocol::link::RadioFault;
use plils_protocol::packet::Packet;
use plils_protocol::route::Route;
use plils_protocol::schedule::{BEACON_LOADING_US, Schedule, Tick};
use plils_protocol::{Level, ReferenceId};

use crate::bulletin::Bulletin;
use crate::burst::{Burst, Progress};
use crate::clock::Clock;
use crate::member::Member;
use crate::time::Step;
use crate::{Instant, Radio};

/// A reference that has joined another island sends on its old island's channel for this many
/// rounds, so that its old neighbours hear the new clock and follow.
const ANNOUNCE_ROUNDS: u8 = 16;

pub(super) struct Beaconing {
    pub(super) id: ReferenceId,
    pub(super) slot: u8,
    pub(super) board_mark: u8,
    /// The tick of the next beacon, and how far into it CE rises.
    turn: Tick,
    start_us: u32,
    announce_rounds: u8,
    /// Where in a cycle the island that it has left is, relative to the present clock.
    old_island_ticks: u32,
    /// The beacon that is on its way out.
    sending: Option<(Burst, Beacon)>,
}

impl Beaconing {
    pub(super) fn new(id: ReferenceId, slot: u8, board_mark: u8) -> Self {
        Self {
            id,
            slot,
            board_mark,
            turn: Tick(0),
            start_us: 0,
            announce_rounds: 0,
            old_island_ticks: 0,
            sending: None,
        }
    }

    pub(super) fn turn(&self) -> Tick {
        self.turn
    }

    pub(super) fn cancel(&mut self) {
        (self.sending, self.announce_rounds) = (None, 0);
    }

    /// Tells the neighbours whose clock shows `old` of the one that shows `new`.
    pub(super) fn announce(&mut self, schedule: &Schedule, old: Tick, new: Tick) {
        let cycle = schedule.plan().cycle_ticks();
        self.old_island_ticks = (old.0 + cycle - new.0 % cycle) % cycle;
        self.announce_rounds = ANNOUNCE_ROUNDS;
    }

    /// Aims for its first turn after `tick` that leaves the time to load.
    pub(super) fn aim(&mut self, schedule: &Schedule, tick: Tick) {
        let earliest = schedule.after(tick, 2);
        self.turn = schedule.after(earliest, schedule.until_slot(earliest, self.slot));
        self.start_us = schedule.beacon_start_us(self.turn);
    }

    /// When to stop listening. It is late enough to hear the first half of the slot before, which
    /// may be the only neighbour's.
    pub(super) fn load_at(&self, schedule: &Schedule, clock: &Clock) -> Instant {
        clock.start_of(schedule, self.turn) + self.start_us - BEACON_LOADING_US
    }

    /// Loads the first half. Step it at a fresh reading of the time.
    #[inline(never)]
    pub(super) fn load(
        &mut self,
        radio: &mut impl Radio,
        (member, clock): (&mut Member, &Clock),
        route: Route,
        bulletin: &Bulletin,
    ) -> Result<(), RadioFault> {
        let schedule = &member.schedule;
        let signal = self.signal(schedule);
        let at = self.load_at(schedule, clock) + BEACON_LOADING_US;
        let beacon = Beacon {
            reference: self.id,
            level: signal.1,
            half: Half::First,
            stamp: clock.stamp(schedule, self.turn),
            plan_mark: schedule.mark(),
            board_mark: self.board_mark,
            is_served: clock.is_served,
            route,
            posting: None,
        };
        let first = seal(beacon, Half::First, member, bulletin);
        self.sending = Some((Burst::load(radio, signal, at, &first, HALVES)?, beacon));
        Ok(())
    }

    /// Goes on with the beacon, if one is loaded, and in the end says whether it left in time.
    #[inline(never)]
    pub(super) fn step(
        &mut self,
        radio: &mut impl Radio,
        now: Instant,
        member: &mut Member,
        bulletin: &Bulletin,
    ) -> Result<Option<Step<bool>>, RadioFault> {
        let Some((burst, beacon)) = &mut self.sending else {
            return Ok(None);
        };
        let is_sent = loop {
            match burst.step(radio, now)? {
                Step::Wait(wake) => return Ok(Some(Step::Wait(wake))),
                Step::Done(Progress::Hungry(_)) => {
                    burst.add(radio, &seal(*beacon, Half::Second, member, bulletin))?;
                }
                Step::Done(Progress::Sent) => break true,
                Step::Done(Progress::TooLate) => break false,
            }
        };
        self.sending = None;
        Ok(Some(Step::Done(is_sent)))
    }

    /// The channel and level of the next beacon.
    fn signal(&mut self, schedule: &Schedule) -> (u8, Level) {
        let turn = schedule.turn(self.turn);
        if self.announce_rounds > 0 {
            self.announce_rounds -= 1;
            let old = schedule.turn(schedule.after(self.turn, self.old_island_ticks));
            if old.channel != turn.channel {
                return (old.channel, Level::Zero);
            }
        }
        (turn.channel, turn.level)
    }
}

/// Each half carries a posting of its own.
fn seal(beacon: Beacon, half: Half, member: &mut Member, bulletin: &Bulletin) -> Packet {
    let posting = bulletin.pick(&mut member.rng);
    Beacon {
        half,
        posting,
        ..beacon
    }
    .seal(&member.key)
}
