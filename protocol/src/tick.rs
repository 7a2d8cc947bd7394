//! Network time.

/// A moment of network time, below [`Schedule::period`](crate::schedule::Schedule::period).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Tick(pub u32);
