//! The four output powers of the nRF24L01+.

/// An output power. Levels order from weakest to strongest, as a sweep sends them.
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

    /// The nominal output power.
    pub const fn dbm(self) -> i8 {
        6 * self as i8 - 18
    }
}
