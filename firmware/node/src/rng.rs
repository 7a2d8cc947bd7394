//! Enough randomness to keep boards from acting in lockstep, and numbers that do not come again.
//!
//! None needs to be secret: a challenge is of use only to those who hold the key.

/// A xorshift generator.
#[derive(Clone)]
pub(crate) struct Rng(u32);

impl Rng {
    pub(crate) fn new(seed: u32) -> Self {
        Self(seed.wrapping_mul(0x9e37_79b9).max(1))
    }

    pub(crate) fn next(&mut self) -> u32 {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 17;
        self.0 ^= self.0 << 5;
        self.0
    }

    /// A number below `bound`.
    pub(crate) fn below(&mut self, bound: u16) -> u32 {
        ((self.next() >> 16) * u32::from(bound)) >> 16
    }

    pub(crate) fn one_in(&mut self, bound: u16) -> bool {
        self.below(bound) == 0
    }
}
