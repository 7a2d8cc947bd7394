//! One hop of a message: its parts one way, and an acknowledgement back.
//!
//! Parts have no code of their own. That of the message shows whether they belong together.

use crate::key::Context;
use crate::message::MAX_MESSAGE_BYTES;
use crate::packet::{
    self, HEADER_BYTES, Header, Kind, PACKET_BYTES, Packet, PacketError, put, u16_at,
};
use crate::route::Cost;
use crate::{Key, Mac, Station};

/// The most packets in a hop.
pub const MAX_PARTS: u8 = 8;

const PART_BYTES: usize = PACKET_BYTES - HEADER_BYTES;
/// The first part opens with the message's length, its hops and the sender's cost.
const PREFIX_BYTES: usize = 3;
/// The prefix has one byte for the cost, which counts in these steps and rounds up.
const COST_STEP: u16 = 8;

const ACK_COST: usize = 2;
const ACK_FLAGS: usize = 4;
const ACK_THROTTLE: usize = 5;
const TAKEN: u8 = 1;
const CROWDED: u8 = 2;

/// What the parts say besides the message. None of it is authenticated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hop {
    /// Who is to take the message.
    pub to: Station,
    /// How many references have carried it so far.
    pub hops: u8,
    /// The sender's cost. A station that is no nearer to a receiver refuses the message.
    pub cost: Cost,
}

/// How many packets a message of `bytes` bytes takes.
pub const fn parts(bytes: usize) -> u8 {
    (PREFIX_BYTES + bytes).div_ceil(PART_BYTES) as u8
}

impl Hop {
    /// Part `index` of `message`.
    #[inline(never)]
    pub fn part(&self, message: &[u8], index: u8) -> Packet {
        let (kind, station) = (Kind::Part(index), self.to);
        let mut packet = Header { kind, station }.packet();
        let cost = (self.cost.0.saturating_add(COST_STEP - 1) / COST_STEP).min(u8::MAX.into());
        let prefix = [message.len() as u8, self.hops, cost as u8];
        let start = usize::from(index) * PART_BYTES;
        for (byte, at) in packet[HEADER_BYTES..].iter_mut().zip(start..) {
            let found = prefix
                .get(at)
                .or(message.get(at.wrapping_sub(PREFIX_BYTES)));
            *byte = found.copied().unwrap_or(0);
        }
        packet
    }
}

/// A message whose parts are arriving. They come in order, and a missing one ends the hop.
#[derive(Clone, Debug, Default)]
pub struct Assembly {
    parts: [[u8; PART_BYTES]; parts(MAX_MESSAGE_BYTES) as usize],
    next_index: u8,
}

impl Assembly {
    /// Adds `packet` if it is the next part, and gives the hop and the message if it was the last.
    pub fn add(&mut self, packet: &Packet) -> Option<(Hop, &[u8])> {
        let header = Header::of(packet);
        let Kind::Part(index) = header.kind else {
            return None;
        };
        let expected = core::mem::take(&mut self.next_index);
        if index != 0 && index != expected {
            return None;
        }
        let [_, _, part @ ..] = packet;
        *self.parts.get_mut(usize::from(index))? = *part;
        let (&[length, hops, cost], rest) = self.parts.as_flattened().split_first_chunk()?;
        if index + 1 < parts(length.into()) {
            self.next_index = index + 1;
            return None;
        }
        let hop = Hop {
            to: header.station,
            hops,
            cost: match cost {
                u8::MAX => Cost::NONE,
                _ => Cost(u16::from(cost) * COST_STEP),
            },
        };
        let message = rest.get(..usize::from(length).min(MAX_MESSAGE_BYTES))?;
        Some((hop, message))
    }
}

/// In how many windows out of [`Throttle::WINDOWS`] a target may not send, because the network
/// cannot carry more. One that reports rarely enough loses nothing by it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Throttle(pub u8);

impl Throttle {
    /// The whole of which it is a part.
    pub const WINDOWS: u8 = 32;
    /// The most. Some frames must go on, for their answers to tell when it is over.
    pub const MOST: Self = Self(Self::WINDOWS - 2);

    /// In how many of those windows a target may send.
    pub fn open_windows(self) -> u8 {
        Self::WINDOWS - self.min(Self::MOST).0
    }
}

/// A station's answer to a message that is authentic and recent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ack {
    /// The station.
    pub from: Station,
    /// Its cost.
    pub cost: Cost,
    /// Whether it has taken the message.
    pub is_taken: bool,
    /// Whether it is a receiver whose frames come mostly straight from targets. References then keep
    /// to the [open](crate::schedule::Cell::is_open) cells, where they cannot spoil those.
    pub is_crowded: bool,
    /// What the receiver at the end of its route has last asked for.
    pub throttle: Throttle,
}

impl Ack {
    /// The packet that answers the message whose code is `message`.
    pub fn seal(&self, message: Mac, key: &Key) -> Packet {
        let (kind, station) = (Kind::Ack, self.from);
        let mut packet = Header { kind, station }.packet();
        put(&mut packet, ACK_COST, self.cost.0.to_le_bytes());
        packet[ACK_FLAGS] = TAKEN * u8::from(self.is_taken) + CROWDED * u8::from(self.is_crowded);
        packet[ACK_THROTTLE] = self.throttle.0;
        packet::seal(&mut packet, key, Context::Ack(message));
        packet
    }

    /// Reads `packet`, if it answers the message whose code is `message`.
    pub fn open(packet: &Packet, message: Mac, key: &Key) -> Result<Self, PacketError> {
        Ok(Self {
            from: packet::open(packet, Kind::Ack, key, Context::Ack(message))?,
            cost: Cost(u16_at(packet, ACK_COST)).min(Cost::NONE),
            is_taken: packet[ACK_FLAGS] & TAKEN != 0,
            is_crowded: packet[ACK_FLAGS] & CROWDED != 0,
            throttle: Throttle(packet[ACK_THROTTLE]),
        })
    }
}
