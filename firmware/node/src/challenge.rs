//! Proof that a clock is live.
//!
//! A beacon's code shows that one of the site's references made it, but not when. So before a board
//! takes up the clock in a beacon, it sends that reference a random number, in a cell of that clock.
//! The reference answers only if the tick is its present one, and no recorded answer fits the
//! number. A board thus needs to remember nothing across a restart.

use plils_protocol::beacon::Beacon;
use plils_protocol::hop::Hop;
use plils_protocol::link::RadioFault;
use plils_protocol::packet::Packet;
use plils_protocol::route::Cost;
use plils_protocol::schedule::{Purpose, Schedule};
use plils_protocol::{Key, Station, message};

use crate::clock::Clock;
use crate::courier::Courier;
use crate::member::Member;
use crate::rng::Rng;
use crate::time::Step;
use crate::{Instant, Radio};

/// After this many tries the link is too weak, or the beacon was a recording.
const TRIES: u8 = 6;
/// Many boards hear the same beacon, so they spread their first tries over this many cells.
const SPREAD_CELLS: u16 = 8;
/// A challenge gives up after so many sweeps, in case its reference is never free when it may try.
const LONGEST_SWEEPS: u32 = 12;

/// A clock that has been heard and is not yet believed.
#[derive(Clone, Copy)]
pub(crate) struct Challenge {
    clock: Clock,
    reference: Station,
    slot: u8,
    is_routed: bool,
    courier: Courier,
    message: message::Challenge,
}

impl Challenge {
    /// Of the sender of `beacon`, which has `slot` and `clock`.
    pub(crate) fn new(rng: &mut Rng, beacon: &Beacon, slot: u8, clock: Clock) -> Self {
        let mut courier = Courier::default();
        courier.pause(rng, SPREAD_CELLS);
        Self {
            clock,
            reference: beacon.reference.into(),
            slot,
            is_routed: beacon.route.cost.is_routed(),
            courier,
            message: message::Challenge::default(),
        }
    }

    /// Whether it is using the radio. Between its tries, the radio is free.
    pub(crate) fn is_busy(&self) -> bool {
        self.courier.is_busy()
    }

    /// Whether half of its time has passed.
    pub(crate) fn is_overdue(&self, schedule: &Schedule, now: Instant) -> bool {
        self.clock.age_us(now) > LONGEST_SWEEPS / 2 * schedule.plan().sweep_us()
    }

    pub(crate) fn hear(&mut self, packet: &Packet, key: &Key) {
        self.courier.hear(packet, key);
    }

    /// Goes on, and in the end gives the clock if it is live. It begins a try only if `may_try`.
    pub(crate) fn step(
        &mut self,
        radio: &mut impl Radio,
        now: Instant,
        member: &mut Member,
        may_try: bool,
    ) -> Result<Step<Option<Clock>>, RadioFault> {
        let Member {
            schedule, key, rng, ..
        } = member;
        match self.courier.step(radio, now, self.message.bytes(), rng)? {
            Step::Wait(wake) => return Ok(Step::Wait(wake)),
            Step::Done(Some(_)) => return Ok(Step::Done(Some(self.clock))),
            Step::Done(None) => {}
        }
        let is_over = self.clock.age_us(now) > LONGEST_SWEEPS * schedule.plan().sweep_us();
        if is_over || self.courier.failures() >= TRIES {
            return Ok(Step::Done(None));
        }
        loop {
            let cell = match self.courier.offer(schedule, &self.clock, now) {
                Step::Wait(wake) => return Ok(Step::Wait(wake)),
                Step::Done(cell) => cell,
            };
            let is_attended =
                cell.purpose == Purpose::Relay && (self.is_routed || cell.is_attended_by_all());
            if may_try && is_attended && cell.leaves_time(self.slot, 1) {
                let stamp = self.clock.stamp(schedule, cell.start);
                self.message = message::Challenge::seal(stamp, rng.next(), key);
                let hop = Hop {
                    to: self.reference,
                    hops: 0,
                    cost: Cost::NONE,
                };
                let (time, message) = ((&*schedule, &self.clock), self.message.bytes());
                self.courier.send(radio, time, &cell, hop, message)?;
                return Ok(Step::Wait(now));
            }
        }
    }
}
