//! The numbers by which nodes are known on the air.

use core::fmt;

use serde::{Deserialize, Serialize};

/// A reference node's number, from 1 to [`ReferenceId::MAX`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[serde(try_from = "u16")]
pub struct ReferenceId(core::num::NonZeroU16);

impl ReferenceId {
    /// The highest id, which keeps a roll call within 128 bytes.
    pub const MAX: u16 = 1023;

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

/// A target node's number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct TagId(pub u16);

impl fmt::Display for TagId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
