//! The serial link between a board and the reader.
//!
//! A message is a version byte, its postcard encoding and a CRC-32 of both, COBS-encoded and ended
//! by a zero. Variants and fields are only ever added at the end of their types.

use crc::{CRC_32_ISO_HDLC, Crc};
use heapless::Vec;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::ReferenceId;
use crate::packet::Packet;
use crate::roll::Roll;
use crate::settings::{RoleKind, Settings};

/// The version of the link that this crate speaks.
pub const VERSION: u8 = 1;
/// No message is longer than this on the wire.
pub const MAX_MESSAGE_BYTES: usize = 160;
/// The USB vendor and product id of the boards: those of a Pico's serial port.
pub const USB_ID: (u16, u16) = (0x2e8a, 0x000a);
/// How the USB product name of every board begins.
pub const USB_PRODUCT: &str = "Plils";

static CRC32: Crc<u32> = Crc::<u32>::new(&CRC_32_ISO_HDLC);

/// What the reader says to a board. Each is answered with a [`Status`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ToBoard {
    /// Asks for nothing more.
    Describe,
    /// Stores these settings and starts with them. If they are refused, the status shows the old.
    Configure(Settings),
    /// Flickers the LED for ten seconds.
    Identify,
    /// Erases the settings, which takes the board off the air.
    Forget,
}

/// What a board says to the reader.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ToReader {
    /// The answer to any request. A receiver also sends it every second.
    Status(Status),
    /// A packet of a frame, as it came off the air.
    Part {
        /// The receiver's network.
        network: u16,
        /// The packet.
        packet: Packet,
    },
    /// The outcome of a roll call that a receiver has followed from start to end.
    Roll {
        /// The receiver's network.
        network: u16,
        /// The receiver's id.
        receiver: u16,
        /// The references that share its clock.
        present: Roll,
    },
}

/// What is wrong with a radio module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum RadioFault {
    /// Every byte read is 0x00 or 0xff.
    #[error("no module answers: check its supply, CSN, SCK, MOSI and MISO")]
    Missing,
    /// Registers read back differently from how they were written.
    #[error("the module's answers are garbled: shorten or reseat the SPI wires")]
    Garbled,
    /// A packet never left.
    #[error("the module never sends: check the CE wire and the supply")]
    NeverSends,
    /// The IRQ line does not follow the status register.
    #[error("the IRQ wire does not follow the module")]
    Interrupt,
    /// The receive queue never empties.
    #[error("the module claims to receive without end")]
    EndlessData,
    /// Registers changed by themselves, as in a brown-out.
    #[error("the module lost its settings: check the supply and its capacitor")]
    LostSettings,
}

/// What a board is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Activity {
    /// Testing its radio.
    Starting,
    /// Off the air for want of settings, with a module that answers.
    NotSetUp,
    /// Hearing no reference. A reference still sends its beacons.
    Searching,
    /// Hearing references and keeping their time.
    InStep,
    /// Trying again and again to start its radio.
    Failed(RadioFault),
}

/// What a board has noticed about the references around it since its last status.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Suspects {
    /// An id that two boards use.
    pub clash: Option<ReferenceId>,
    /// A reference of this network whose slot count, channels or h0 differ.
    pub other_plan: Option<ReferenceId>,
}

/// A board's account of itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Status {
    /// Its firmware image.
    pub role: RoleKind,
    /// The firmware's major, minor and patch version.
    pub firmware: [u8; 3],
    /// Its settings, if it has been set up.
    pub settings: Option<Settings>,
    /// What it is doing.
    pub activity: Activity,
    /// How often it has restarted its radio, wrapping.
    pub recoveries: u16,
    /// Messages dropped because the reader did not take them, wrapping.
    pub dropped: u32,
    /// Trouble heard on the air.
    pub suspects: Suspects,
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
pub type Wire = Vec<u8, MAX_MESSAGE_BYTES>;

/// The two types that travel on the link.
pub trait Message: Serialize + DeserializeOwned {
    /// The bytes to send. Every value of [`ToBoard`] and [`ToReader`] fits; one that did not would
    /// give no bytes.
    fn encode(&self) -> Wire {
        let mut plain = [0; MAX_MESSAGE_BYTES - 2];
        let mut wire = [0; MAX_MESSAGE_BYTES];
        postcard::to_slice_crc32(&(VERSION, self), &mut plain, CRC32.digest())
            .map(|plain| cobs::encode(plain, &mut wire))
            .map_or_else(
                |_| Wire::new(),
                |length| wire[..=length].iter().copied().collect(),
            )
    }
}

impl Message for ToBoard {}
impl Message for ToReader {}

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
    pub fn push<M: Message>(&mut self, byte: u8) -> Option<Result<M, LinkError>> {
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

fn decode<M: Message>(wire: &mut [u8]) -> Result<M, LinkError> {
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
