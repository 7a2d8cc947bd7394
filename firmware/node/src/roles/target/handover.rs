//! Handing a frame to a receiver or a reference.

use plils_protocol::Station;
use plils_protocol::hop::{self, Ack, Hop};
use plils_protocol::link::RadioFault;
use plils_protocol::message::Message;
use plils_protocol::route::Cost;
use plils_protocol::schedule::{Cell, Purpose, Tick};

use super::carriers::Carriers;
use crate::clock::Clock;
use crate::courier::Courier;
use crate::member::Member;
use crate::time::Step;
use crate::{Instant, Radio};

/// A frame is given up after this many tries, or after this long without a beacon to keep time by.
const MOST_TRIES: u8 = 12;
const LONGEST_US: u32 = 800_000;

#[repr(C)]
pub(super) struct Handover {
    pub(super) courier: Courier,
    pub(super) carriers: Carriers,
    /// The start of the only cell in which it may try a receiver, which many targets share.
    pub(super) reserved: Tick,
    pub(super) frame: Message,
}

impl Handover {
    /// Goes on, and in the end gives the answer of the station that took the frame, if one did.
    #[inline(never)]
    pub(super) fn step(
        &mut self,
        radio: &mut impl Radio,
        now: Instant,
        (member, clock): (&mut Member, &Clock),
    ) -> Result<Step<Option<Ack>>, RadioFault> {
        match (self.courier).step(radio, now, self.frame.bytes(), &mut member.rng)? {
            Step::Done(ack) if !ack.is_some_and(|ack| ack.is_taken) => {}
            step => return Ok(step),
        }
        if self.courier.failures() >= MOST_TRIES || clock.age_us(now) > LONGEST_US {
            return Ok(Step::Done(None));
        }
        loop {
            let cell = match self.courier.offer(&member.schedule, clock, now) {
                Step::Wait(wake) => return radio.stand_by().map(|()| Step::Wait(wake)),
                Step::Done(cell) => cell,
            };
            if let Some(to) = self.addressee(&cell) {
                let (hops, cost) = (0, Cost::NONE);
                let (time, hop) = ((&member.schedule, clock), Hop { to, hops, cost });
                (self.courier).send(radio, time, &cell, hop, self.frame.bytes())?;
                return Ok(Step::Wait(now));
            }
        }
    }

    fn addressee(&mut self, cell: &Cell) -> Option<Station> {
        if let Some((receiver, _)) = self.carriers.receiver.take()
            && cell.start == self.reserved
        {
            return Some(receiver);
        }
        let parts = hop::parts(self.frame.bytes().len());
        let is_free = |slot| cell.purpose == Purpose::Relay && cell.leaves_time(slot, parts);
        self.carriers.try_reference(is_free)
    }
}
