//! The beacon: 64 bytes that a reference sends in its slot, as two packets that each stand alone.
//! A receiver has no slot, and sends a [`Hello`] instead.

use crate::key::Context;
use crate::order::Posting;
pub use crate::packet::Half;
use crate::packet::{
    self, Header, Kind, PACKET_BYTES, Packet, PacketError, bytes_at, put, u16_at, u32_at,
};
use crate::route::{Cost, Route};
use crate::tick::{Epoch, Stamp, Tick};
use crate::{Key, Level, ReferenceId, Station};

/// Packets in a beacon.
pub const HALVES: u8 = 2;
/// The size of a whole beacon.
pub const BEACON_BYTES: usize = HALVES as usize * PACKET_BYTES;

// A beacon and a hello.
const TICK: usize = 2;
const EPOCH: usize = 6;
const ROUTE: usize = 10;
const POSTING: usize = 16;
// A beacon alone.
const BOARD_MARK: usize = 13;
const PLAN_MARK: usize = 14;
/// A route leaves the top bit of its last byte free.
const SERVED: (usize, u8) = (ROUTE + 2, 0x80);

/// What one packet of a beacon says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Beacon {
    /// The sender.
    pub reference: ReferenceId,
    /// The power it is sent at.
    pub level: Level,
    /// Which of the two packets it is.
    pub half: Half,
    /// The tick it is sent in.
    pub stamp: Stamp,
    /// The sender's [`Schedule::mark`](crate::schedule::Schedule::mark).
    pub plan_mark: u16,
    /// The sender's [`Settings::board_mark`](crate::settings::Settings::board_mark).
    pub board_mark: u8,
    /// Whether a receiver has followed the sender's clock. Such a clock prevails over any other.
    pub is_served: bool,
    /// The sender's way to a receiver.
    pub route: Route,
    /// One of the orders that are going round.
    pub posting: Option<Posting>,
}

impl Beacon {
    /// The packet.
    pub fn seal(&self, key: &Key) -> Packet {
        let header = Header {
            kind: Kind::Beacon(self.level, self.half),
            station: self.reference.into(),
        };
        let mut packet = common(header, self.stamp, self.route, self.posting);
        packet[SERVED.0] |= SERVED.1 * u8::from(self.is_served);
        packet[BOARD_MARK] = self.board_mark;
        put(&mut packet, PLAN_MARK, self.plan_mark.to_le_bytes());
        packet::seal(&mut packet, key, Context::Packet);
        packet
    }

    /// Checks and reads a packet.
    pub fn open(packet: &Packet, key: &Key) -> Result<Self, PacketError> {
        let header = Header::of(packet);
        let (Kind::Beacon(level, half), Some(reference)) =
            (header.kind, header.station.reference())
        else {
            return Err(PacketError::Field("kind"));
        };
        packet::check(packet, key, Context::Packet)?;
        Ok(Self {
            reference,
            level,
            half,
            stamp: stamp_of(packet),
            plan_mark: u16_at(packet, PLAN_MARK),
            board_mark: packet[BOARD_MARK],
            is_served: packet[SERVED.0] & SERVED.1 != 0,
            route: Route::from_bits(u32_at(packet, ROUTE)),
            posting: Posting::from_bytes(bytes_at(packet, POSTING)),
        })
    }
}

/// How a receiver makes itself known to the references around it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hello {
    /// The sender.
    pub receiver: Station,
    /// The tick it is sent in.
    pub stamp: Stamp,
    /// Zero, unless the receiver would rather that another were used.
    pub cost: Cost,
    /// One of the orders that are going round.
    pub posting: Option<Posting>,
}

impl Hello {
    /// The packet.
    pub fn seal(&self, key: &Key) -> Packet {
        let header = Header {
            kind: Kind::Hello,
            station: self.receiver,
        };
        let (cost, next) = (self.cost, None);
        let mut packet = common(header, self.stamp, Route { cost, next }, self.posting);
        packet::seal(&mut packet, key, Context::Packet);
        packet
    }

    /// Checks and reads a packet.
    pub fn open(packet: &Packet, key: &Key) -> Result<Self, PacketError> {
        Ok(Self {
            receiver: packet::open(packet, Kind::Hello, key, Context::Packet)?,
            stamp: stamp_of(packet),
            cost: Route::from_bits(u32_at(packet, ROUTE)).cost,
            posting: Posting::from_bytes(bytes_at(packet, POSTING)),
        })
    }
}

fn common(header: Header, stamp: Stamp, route: Route, posting: Option<Posting>) -> Packet {
    let mut packet = header.packet();
    put(&mut packet, TICK, stamp.tick.0.to_le_bytes());
    put(&mut packet, EPOCH, stamp.epoch.0.to_le_bytes());
    let [route @ .., _] = route.to_bits().to_le_bytes();
    put(&mut packet, ROUTE, route);
    if let Some(posting) = posting {
        put(&mut packet, POSTING, posting.to_bytes());
    }
    packet
}

fn stamp_of(packet: &Packet) -> Stamp {
    Stamp {
        epoch: Epoch(u32_at(packet, EPOCH)),
        tick: Tick(u32_at(packet, TICK)),
    }
}
