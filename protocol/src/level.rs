//! The four output powers, and what each kind of radio makes of them.

use core::fmt;

use serde::{Deserialize, Serialize};

/// An output power, named as on an nRF24L01+. Levels order from weakest to strongest, as a sweep sends them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Level {
    /// −18 dBm.
    Minus18,
    /// −12 dBm.
    Minus12,
    /// −6 dBm.
    Minus6,
    /// 0 dBm.
    Zero,
}

impl Level {
    /// The levels in the order of a sweep.
    pub const ALL: [Self; 4] = [Self::Minus18, Self::Minus12, Self::Minus6, Self::Zero];

    /// The level that the two lowest bits of `bits` name.
    pub const fn from_bits(bits: u8) -> Self {
        Self::ALL[(bits & 3) as usize]
    }

    /// The position in a sweep, 0 to 3.
    pub const fn index(self) -> usize {
        self as usize
    }
}

/// The kinds of radio that a node can have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RadioKind {
    /// An nRF24L01+, or a clone of it.
    #[default]
    Nrf24,
    /// That of an nRF52840.
    Nrf52,
}

impl RadioKind {
    /// All of them, in the order of their numbers.
    pub const ALL: [Self; 2] = [Self::Nrf24, Self::Nrf52];

    /// A radio that hears more than an nRF24L01+ ignores beacons and hellos that it measures to be
    /// weaker than this. It is that chip's sensitivity, at which it hears 72% of its packets, and it
    /// hears half at about 0.8 dB less. That is where a measurement in whole dB changes to the next.
    pub const FAINTEST_DBM: i8 = -85;

    /// What it nominally sends at `level`.
    ///
    /// An nRF52 has no −18 or −6 dBm. Of the nearest that it has, one is lower and one higher, so
    /// that its levels are right on average.
    pub const fn dbm(self, level: Level) -> i8 {
        let levels_dbm = match self {
            Self::Nrf24 => [-18, -12, -6, 0],
            Self::Nrf52 => [-20, -12, -4, 0],
        };
        levels_dbm[level.index()]
    }
}

impl fmt::Display for RadioKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Nrf24 => "nRF24",
            Self::Nrf52 => "nRF52",
        })
    }
}
