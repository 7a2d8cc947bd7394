//! The numbers by which nodes are known on the air.

use core::fmt;

use serde::{Deserialize, Serialize};

/// A reference node's number, from 1 to [`ReferenceId::MAX`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[serde(try_from = "u16")]
pub struct ReferenceId(core::num::NonZeroU16);

impl ReferenceId {
    /// The highest id.
    pub const MAX: u16 = (1 << Self::BITS) - 1;
    /// The width of an id on the air.
    pub(crate) const BITS: u32 = 10;

    /// The id `number`, if it is in range.
    pub fn new(number: u16) -> Option<Self> {
        core::num::NonZeroU16::new(number)
            .filter(|_| number <= Self::MAX)
            .map(Self)
    }

    /// The number.
    pub const fn get(self) -> u16 {
        self.0.get()
    }
}

impl TryFrom<u16> for ReferenceId {
    type Error = &'static str;

    fn try_from(number: u16) -> Result<Self, Self::Error> {
        Self::new(number).ok_or("a reference's id is 1 to 1023")
    }
}

impl fmt::Display for ReferenceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// What a hop is addressed to: a reference or a receiver.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Station(u16);

impl Station {
    /// The width of a station's number on the air.
    pub(crate) const BITS: u32 = ReferenceId::BITS + 1;
    const FIRST_RECEIVER: u16 = ReferenceId::MAX + 1;

    /// The receiver `id`. Receivers whose ids are 256 apart must not stand within reach of each other.
    pub const fn receiver(id: u16) -> Self {
        Self(Self::FIRST_RECEIVER + id % 256)
    }

    /// The station with the number in the low bits of `bits`.
    pub(crate) const fn from_bits(bits: u16) -> Self {
        Self(bits % (1 << Self::BITS))
    }

    /// Its number on the air.
    pub const fn get(self) -> u16 {
        self.0
    }

    /// Its id, if it is a reference.
    pub fn reference(self) -> Option<ReferenceId> {
        ReferenceId::new(self.0)
    }

    /// Whether it is a receiver.
    pub const fn is_receiver(self) -> bool {
        self.0 >= Self::FIRST_RECEIVER
    }
}

impl From<ReferenceId> for Station {
    fn from(id: ReferenceId) -> Self {
        Self(id.get())
    }
}

/// A target node's number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct TagId(pub u16);

impl fmt::Display for TagId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
