//! What a board reports about itself.

use crate::ReferenceId;
use crate::hop::Throttle;
use crate::schedule::Stamp;
use crate::settings::{RoleKind, Settings};

/// What is wrong with a radio module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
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
    /// The chip has the second bank of registers that Beken's clones have. Until that is filled with
    /// values that differ from chip to chip, it hears 20 dB less.
    #[error(
        "the module is a Beken clone (BK2421, BK2423 or BK2425), which would hear 20 dB too little: fit one with an nRF24L01+ or an Si24R1"
    )]
    Beken,
}

/// What a board is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Activity {
    /// Testing its radio.
    Starting,
    /// Off the air for want of settings or a key, with a module that answers.
    NotSetUp,
    /// Hearing no reference. A reference still sends its beacons.
    Searching,
    /// Hearing references and keeping their time.
    InStep,
    /// Trying again and again to start its radio.
    Failed(RadioFault),
}

/// What a board has noticed about the references around it since its last status.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Suspects {
    /// An id that two boards use.
    pub clash: Option<ReferenceId>,
    /// A reference of this network whose slot count, channels or h0 differ.
    pub other_plan: Option<ReferenceId>,
    /// The id in a beacon that was not sealed with this site's key.
    pub other_key: Option<ReferenceId>,
}

/// What only a receiver that is in step can tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReceiverStatus {
    /// The network's time.
    pub now: Stamp,
    /// How far from its due time a beacon has come, at the worst, since the last status.
    pub worst_offset_us: u16,
    /// How much it asks targets to hold back.
    pub throttle: Throttle,
}

/// A board's account of itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Status {
    /// Its firmware image.
    pub role: RoleKind,
    /// The firmware's major, minor and patch version.
    pub firmware: [u8; 3],
    /// Its settings, if it has been set up.
    pub settings: Option<Settings>,
    /// The [`Key::check`](crate::Key::check) of its key, if it has one.
    pub key_check: Option<u32>,
    /// What it is doing.
    pub activity: Activity,
    /// How often it has restarted its radio, wrapping.
    pub recoveries: u16,
    /// Messages dropped because the reader did not take them, wrapping.
    pub dropped: u32,
    /// Trouble heard on the air.
    pub suspects: Suspects,
    /// Only from a receiver that is in step.
    pub receiver: Option<ReceiverStatus>,
}
