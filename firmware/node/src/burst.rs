//! Sending a few packets in a row, at a set time.

use plils_protocol::Level;
use plils_protocol::link::RadioFault;
use plils_protocol::packet::Packet;
use plils_protocol::schedule::{LATEST_START_US, PACKET_SPAN_US, PACKET_US, SETTLING_US};

use crate::time::Step;
use crate::{Instant, Radio};

/// A module whose packets are this much overdue is taken to be stuck.
const SEND_GRACE_US: u32 = 1000;
/// How often to look whether late packets have left.
const SEND_POLL_US: u32 = 40;
/// From reading the time to raising CE.
const ENABLING_US: u32 = 25;

/// What a burst needs or has come to.
pub(crate) enum Progress {
    /// It needs the packet with this index, by [`Burst::add`].
    Hungry(u8),
    Sent,
    TooLate,
}

/// Only the first packet is loaded beforehand. The others follow while it leaves, so that a board
/// needs little time between listening and sending.
#[derive(Clone, Copy)]
pub(crate) struct Burst {
    /// When CE is to rise, or rose.
    at: Instant,
    count: u8,
    loaded: u8,
    is_started: bool,
}

impl Burst {
    /// Stops listening, and loads the `first` of `count` packets. Step it at a fresh reading of the time.
    pub(crate) fn load(
        radio: &mut impl Radio,
        (channel, level): (u8, Level),
        at: Instant,
        first: &Packet,
        count: u8,
    ) -> Result<Self, RadioFault> {
        radio.prepare_to_send(channel, level)?;
        radio.load(first)?;
        Ok(Self {
            at,
            count,
            loaded: 1,
            is_started: false,
        })
    }

    pub(crate) fn count(&self) -> u8 {
        self.count
    }

    pub(crate) fn add(
        &mut self,
        radio: &mut impl Radio,
        packet: &Packet,
    ) -> Result<(), RadioFault> {
        self.loaded += 1;
        radio.load(packet)
    }

    pub(crate) fn step(
        &mut self,
        radio: &mut impl Radio,
        now: Instant,
    ) -> Result<Step<Progress>, RadioFault> {
        if !self.is_started {
            match now.since(self.at) {
                ..0 => return Ok(Step::Wait(self.at)),
                late_us if late_us as u32 <= LATEST_START_US => radio.enable()?,
                _ => return Ok(Step::Done(Progress::TooLate)),
            }
            (self.at, self.is_started) = (now + ENABLING_US, true);
        }
        // Some modules settle before each packet, and others only before the first.
        let soonest = self.at + SETTLING_US + u32::from(self.count) * PACKET_US;
        let latest = self.at + u32::from(self.count) * PACKET_SPAN_US;
        let wake = if self.loaded < self.count {
            if radio.has_room()? {
                return Ok(Step::Done(Progress::Hungry(self.loaded)));
            }
            now + PACKET_US / 2
        } else if !now.has_reached(soonest) {
            soonest
        } else if radio.has_sent_all()? {
            return Ok(Step::Done(Progress::Sent));
        } else if now.has_reached(latest) {
            now + SEND_POLL_US
        } else {
            latest.earliest(now + SETTLING_US)
        };
        if now.has_reached(latest + SEND_GRACE_US) {
            return Err(RadioFault::NeverSends);
        }
        Ok(Step::Wait(wake))
    }
}
