//! What all packets on the air share: their size, their address, their header and their code.

use crate::key::{Context, MAC_BYTES};
use crate::{Key, Level, Mac, Station};

/// The most that the radio sends at once, and the only size that Plils uses.
pub const PACKET_BYTES: usize = 32;
/// The bytes of a packet that say what it is, and from or to whom.
pub(crate) const HEADER_BYTES: usize = 2;
/// The bytes before the code, in a packet that has one.
const SEALED_BYTES: usize = PACKET_BYTES - MAC_BYTES;

/// One payload.
pub type Packet = [u8; PACKET_BYTES];

/// Why a packet or a message was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum PacketError {
    /// It is forged, damaged, or from a board with another key.
    #[error("it was not sealed with this key")]
    Unauthentic,
    /// It is of another kind, or a field holds what no correct node sends.
    #[error("its {0} is out of range")]
    Field(&'static str),
}

/// Which of a beacon's two packets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Half {
    /// Sent first.
    First,
    /// Sent straight after.
    Second,
}

/// What a packet is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The part of a message with this index, counted from 0.
    Part(u8),
    /// One packet of a beacon, sent at this level.
    Beacon(Level, Half),
    /// The answer to a message.
    Ack,
    /// A receiver's offer of a route.
    Hello,
    /// The plan in force, or the next.
    Advert,
    /// One that a later version may use, as for the pieces of a firmware image. Boards ignore it.
    Reserved,
}

impl Kind {
    /// Whether counts and routes follow from hearing it. A radio that hears more than an nRF24 must
    /// then ignore it below [`FAINTEST_DBM`](crate::RadioKind::FAINTEST_DBM).
    pub fn shows_reach(self) -> bool {
        matches!(self, Self::Beacon(..) | Self::Hello)
    }
}

/// The first two bytes of every packet. They can be believed only once its code has been checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    /// What the packet is.
    pub kind: Kind,
    /// Whom a part is for, or whom any other packet is from.
    pub station: Station,
}

impl Header {
    /// The header of `packet`.
    #[inline(always)]
    pub fn of(packet: &Packet) -> Self {
        let word = u16_at(packet, 0);
        let kind = match (word >> Station::BITS) as u8 {
            index @ 0..8 => Kind::Part(index),
            code @ 8..12 => Kind::Beacon(Level::from_bits(code), Half::First),
            code @ 12..16 => Kind::Beacon(Level::from_bits(code), Half::Second),
            16 => Kind::Ack,
            17 => Kind::Hello,
            18 => Kind::Advert,
            _ => Kind::Reserved,
        };
        let station = Station::from_bits(word);
        Self { kind, station }
    }

    /// A packet with this header and nothing else.
    pub(crate) fn packet(self) -> Packet {
        let code = match self.kind {
            Kind::Part(index) => index % 8,
            Kind::Beacon(level, half) => 8 + 4 * half as u8 + level as u8,
            Kind::Ack => 16,
            Kind::Hello => 17,
            Kind::Advert => 18,
            Kind::Reserved => 31,
        };
        let word = u16::from(code) << Station::BITS | self.station.get();
        let mut packet = [0; PACKET_BYTES];
        put(&mut packet, 0, word.to_le_bytes());
        packet
    }
}

/// The radio address of `network`, in the order it is written to the chip.
///
/// The fixed bytes avoid the lone level change and the preamble-like runs that raise error rates.
pub const fn address(network: u16) -> [u8; 5] {
    let [low, high] = network.to_le_bytes();
    [0x9d, low ^ 0x63, 0x3a, high ^ 0xb4, 0xc6]
}

pub(crate) fn seal(packet: &mut Packet, key: &Key, context: Context) {
    let Mac(mac) = key.mac(context, &packet[..SEALED_BYTES]);
    put(packet, SEALED_BYTES, mac);
}

#[inline(always)]
pub(crate) fn check(packet: &Packet, key: &Key, context: Context) -> Result<(), PacketError> {
    if key.mac(context, &packet[..SEALED_BYTES]) == Mac(bytes_at(packet, SEALED_BYTES)) {
        Ok(())
    } else {
        Err(PacketError::Unauthentic)
    }
}

/// The sender of `packet`, if that is authentic and of this `kind`.
#[inline(always)]
pub(crate) fn open(
    packet: &Packet,
    kind: Kind,
    key: &Key,
    context: Context,
) -> Result<Station, PacketError> {
    let header = Header::of(packet);
    if header.kind != kind {
        return Err(PacketError::Field("kind"));
    }
    check(packet, key, context).map(|()| header.station)
}

pub(crate) fn bytes_at<const N: usize>(packet: &Packet, at: usize) -> [u8; N] {
    packet[at..].first_chunk().copied().unwrap_or([0; N])
}

pub(crate) fn u16_at(packet: &Packet, at: usize) -> u16 {
    u16::from_le_bytes(bytes_at(packet, at))
}

#[inline(never)]
pub(crate) fn u32_at(packet: &Packet, at: usize) -> u32 {
    u32::from_le_bytes(bytes_at(packet, at))
}

pub(crate) fn put<const N: usize>(packet: &mut Packet, at: usize, bytes: [u8; N]) {
    if let Some(place) = packet[at..].first_chunk_mut() {
        *place = bytes;
    }
}
