//! What all packets on the air share: their size, their address and a checksum of their own.
//!
//! The radio's CRC guards only the air. A second one, inside the payload, also catches a loose SPI
//! wire, and makes it very unlikely that noise passes for a beacon and moves every clock.

use crc::{CRC_16_IBM_SDLC, Crc};

/// The most that the radio sends at once, and the only size that Plils uses.
pub const PACKET_BYTES: usize = 32;

/// One payload.
pub type Packet = [u8; PACKET_BYTES];

/// Its bit order differs from that of the radio's CRC, so that the two checks fail independently.
pub(crate) static CRC16: Crc<u16> = Crc::<u16>::new(&CRC_16_IBM_SDLC);
const SEALED_BYTES: usize = PACKET_BYTES - 2;

/// Why a packet or a frame was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum PacketError {
    /// It is damaged, or of another kind or version.
    #[error("its checksum is wrong")]
    Checksum,
    /// It is intact, but a field holds what no correct node sends.
    #[error("its {0} is out of range")]
    Field(&'static str),
}

/// A packet's kind and version. It is not sent but opens the checksum, so that no packet can be
/// mistaken for one of another kind.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Beacon = 0x11,
    FramePart = 0x21,
}

/// The radio address of `network`, in the order it is written to the chip.
///
/// The fixed bytes avoid the lone level change and the preamble-like runs that raise error rates.
pub const fn address(network: u16) -> [u8; 5] {
    let [low, high] = network.to_le_bytes();
    [0x9d, low ^ 0x63, 0x3a, high ^ 0xb4, 0xc6]
}

fn checksum(kind: Kind, packet: &Packet) -> u16 {
    let mut digest = CRC16.digest();
    digest.update(&[kind as u8]);
    digest.update(&packet[..SEALED_BYTES]);
    digest.finalize()
}

pub(crate) fn seal(kind: Kind, packet: &mut Packet) {
    let checksum = checksum(kind, packet);
    put_u16(packet, SEALED_BYTES, checksum);
}

pub(crate) fn check(kind: Kind, packet: &Packet) -> Result<(), PacketError> {
    let intact = u16_at(packet, SEALED_BYTES) == checksum(kind, packet);
    if intact {
        Ok(())
    } else {
        Err(PacketError::Checksum)
    }
}

pub(crate) fn bytes_at<const N: usize>(packet: &Packet, at: usize) -> [u8; N] {
    core::array::from_fn(|i| packet[at + i])
}

pub(crate) fn u16_at(packet: &Packet, at: usize) -> u16 {
    u16::from_le_bytes(bytes_at(packet, at))
}

pub(crate) fn put(packet: &mut Packet, at: usize, bytes: &[u8]) {
    packet[at..at + bytes.len()].copy_from_slice(bytes);
}

pub(crate) fn put_u16(packet: &mut Packet, at: usize, value: u16) {
    put(packet, at, &value.to_le_bytes());
}
