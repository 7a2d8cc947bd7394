//! The beacon: 64 bytes that a reference sends in its slot, as two packets that each stand alone.

use crate::packet::{
    self, Kind, PACKET_BYTES, Packet, PacketError, bytes_at, put, put_u16, u16_at,
};
use crate::roll::Page;
use crate::tick::Tick;
use crate::{Level, ReferenceId};

/// Packets in a beacon.
pub const HALVES: u8 = 2;
/// The size of a whole beacon.
pub const BEACON_BYTES: usize = HALVES as usize * PACKET_BYTES;

const NETWORK: usize = 0;
const REFERENCE: usize = 2;
const LEVEL: usize = 4;
const HALF: usize = 5;
const TICK: usize = 6;
const PLAN_MARK: usize = 10;
const BOARD_MARK: usize = 12;
const ROLL_PAGE: usize = 13;
const ROLL_BITS: usize = 14;

/// Which of a beacon's two packets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Half {
    /// Sent first.
    First,
    /// Sent straight after.
    Second,
}

/// What each half of a beacon says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Beacon {
    /// The sender's network.
    pub network: u16,
    /// The sender.
    pub reference: ReferenceId,
    /// The power it is sent at.
    pub level: Level,
    /// The tick it is sent in. It also keeps the radio from discarding it as a duplicate.
    pub tick: Tick,
    /// The sender's [`Schedule::mark`](crate::schedule::Schedule::mark).
    pub plan_mark: u16,
    /// The sender's [`Settings::board_mark`](crate::settings::Settings::board_mark).
    pub board_mark: u8,
    /// Part of the sender's roll call so far.
    pub roll: Page,
}

impl Beacon {
    /// One of the two packets.
    pub fn encode_half(&self, half: Half) -> Packet {
        let mut packet = [0; PACKET_BYTES];
        put_u16(&mut packet, NETWORK, self.network);
        put_u16(&mut packet, REFERENCE, self.reference.get());
        packet[LEVEL] = self.level as u8;
        packet[HALF] = half as u8;
        put(&mut packet, TICK, &self.tick.0.to_le_bytes());
        put_u16(&mut packet, PLAN_MARK, self.plan_mark);
        packet[BOARD_MARK] = self.board_mark;
        packet[ROLL_PAGE] = self.roll.number;
        put(&mut packet, ROLL_BITS, &self.roll.bits);
        packet::seal(Kind::Beacon, &mut packet);
        packet
    }

    /// The whole beacon.
    pub fn encode(&self) -> [u8; BEACON_BYTES] {
        let halves = [Half::First, Half::Second].map(|half| self.encode_half(half));
        core::array::from_fn(|i| halves.as_flattened()[i])
    }

    /// Reads either packet.
    pub fn decode_half(packet: &Packet) -> Result<(Self, Half), PacketError> {
        packet::check(Kind::Beacon, packet)?;
        let half = [Half::First, Half::Second].get(usize::from(packet[HALF]));
        let level = Level::ALL.get(usize::from(packet[LEVEL]));
        let reference = ReferenceId::new(u16_at(packet, REFERENCE));
        let beacon = Self {
            network: u16_at(packet, NETWORK),
            reference: reference.ok_or(PacketError::Field("reference id"))?,
            level: *level.ok_or(PacketError::Field("level"))?,
            tick: Tick(u32::from_le_bytes(bytes_at(packet, TICK))),
            plan_mark: u16_at(packet, PLAN_MARK),
            board_mark: packet[BOARD_MARK],
            roll: Page {
                number: packet[ROLL_PAGE],
                bits: bytes_at(packet, ROLL_BITS),
            },
        };
        Ok((beacon, *half.ok_or(PacketError::Field("half"))?))
    }
}
