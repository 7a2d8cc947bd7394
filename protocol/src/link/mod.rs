//! The serial link between a board and the reader.
//!
//! A message is a version byte, its postcard encoding and a CRC-32 of both, COBS-encoded and ended
//! by a zero. New kinds of message are only ever added at the end of [`ToBoard`] and [`ToReader`].

mod status;
mod v2;

use crc::{CRC_32_ISO_HDLC, Crc};
use heapless::Vec;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use self::status::{Activity, RadioFault, ReceiverStatus, Status, Suspects};
use crate::schedule::Epoch;
use crate::settings::Settings;
use crate::{Key, message};

/// The version of the link that this crate speaks.
pub const VERSION: u8 = 2;
/// No message is longer than this on the wire.
pub const MAX_WIRE_BYTES: usize = 240;
/// The USB vendor and product id of the boards: those of a Pico's serial port.
pub const USB_ID: (u16, u16) = (0x2e8a, 0x000a);
/// How the USB product name of every board begins.
pub const USB_PRODUCT: &str = "Plils";

static CRC32: Crc<u32> = Crc::<u32>::new(&CRC_32_ISO_HDLC);

/// What the reader says to a board. The first four are answered with a [`Status`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ToBoard {
    /// Asks for nothing more.
    Describe,
    /// Stores these settings and this key, and starts with them. If they are refused, the status
    /// shows the old. No request reads a key back.
    Configure(#[serde(with = "v2::SettingsV2")] Settings, Key),
    /// Flickers the LED for ten seconds.
    Identify,
    /// Erases the settings, which takes the board off the air.
    Forget,
    /// A sealed [`Command`](crate::message::Command), for a receiver to pass on.
    Command(message::Message),
    /// Asks a receiver that is in step to deliver a [`Proof`](crate::message::Proof) of this number.
    Prove([u8; 8]),
}

/// What a board says to the reader.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ToReader {
    /// The answer to any request. A receiver also sends it every second.
    Status(#[serde(with = "v2::StatusV2")] Status),
    /// A frame or a report as it came off the air, or a proof.
    Delivery(Delivery),
}

/// A message that has reached a receiver.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Delivery {
    /// The epoch of its tick, which its code covers.
    pub epoch: Epoch,
    /// How long after its tick it arrived.
    pub age_ms: u16,
    /// How many references carried it.
    pub hops: u8,
    /// The message.
    pub message: message::Message,
}

/// Why the bytes between two zeros gave no message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum LinkError {
    /// There were more than any message has.
    #[error("a message is too long")]
    TooLong,
    /// The COBS encoding or the checksum is wrong.
    #[error("a message is damaged")]
    Damaged,
    /// The message is intact, but the other end speaks another version.
    #[error("the other end speaks version {0} of the link, and this one version {VERSION}")]
    Version(u8),
    /// The message is intact, but of a kind that this version does not know.
    #[error("a message is of an unknown kind")]
    Unknown,
}

/// A message as it goes on the wire, its closing zero included.
pub type Wire = Vec<u8, MAX_WIRE_BYTES>;

/// The two types that travel on the link.
pub trait Framed: Serialize + DeserializeOwned {
    /// The bytes to send. Every value of [`ToBoard`] and [`ToReader`] fits; one that did not would
    /// give no bytes.
    fn encode(&self) -> Wire {
        let mut plain = [0; MAX_WIRE_BYTES - 2];
        let mut wire = [0; MAX_WIRE_BYTES];
        postcard::to_slice_crc32(&(VERSION, self), &mut plain, CRC32.digest())
            .map(|plain| cobs::encode(plain, &mut wire))
            .map_or_else(
                |_| Wire::new(),
                |length| wire[..=length].iter().copied().collect(),
            )
    }
}

impl Framed for ToBoard {}
impl Framed for ToReader {}

/// Cuts a stream of bytes into messages. Damage costs only the messages that it touches.
#[derive(Clone, Debug, Default)]
pub struct Deframer {
    pending: Wire,
    overflowed: bool,
}

impl Deframer {
    /// Takes the next byte, and gives the outcome if it ends a message.
    ///
    /// A run that is too long is reported once, as soon as it is, and skipped up to the next zero.
    pub fn push<M: Framed>(&mut self, byte: u8) -> Option<Result<M, LinkError>> {
        if byte != 0 {
            let overflows = self.pending.push(byte).is_err() && !self.overflowed;
            self.overflowed |= overflows;
            return overflows.then_some(Err(LinkError::TooLong));
        }
        let complete = !self.overflowed && !self.pending.is_empty();
        let outcome = complete.then(|| decode(&mut self.pending));
        self.pending.clear();
        self.overflowed = false;
        outcome
    }
}

fn decode<M: Framed>(wire: &mut [u8]) -> Result<M, LinkError> {
    let length = cobs::decode_in_place(wire).map_err(|_| LinkError::Damaged)?;
    // Checked before parsing, so that a newer message is told from a damaged one.
    let (plain, checksum) = wire[..length]
        .split_last_chunk()
        .ok_or(LinkError::Damaged)?;
    match plain {
        _ if CRC32.checksum(plain) != u32::from_le_bytes(*checksum) => Err(LinkError::Damaged),
        [] => Err(LinkError::Damaged),
        [VERSION, body @ ..] => postcard::from_bytes(body).map_err(|_| LinkError::Unknown),
        [version, ..] => Err(LinkError::Version(*version)),
    }
}
