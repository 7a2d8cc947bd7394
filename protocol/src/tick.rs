//! Network time.

use serde::{Deserialize, Serialize};

/// A moment of network time, below [`Schedule::period`](crate::schedule::Schedule::period).
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Tick(pub u32);

/// One run of the tick count. It is drawn at random when a clock starts and goes up by one at each
/// wrap, so that no moment of network time ever comes twice.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Epoch(pub u32);

/// A moment of network time that never comes again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    /// The run of the tick count.
    pub epoch: Epoch,
    /// The moment within it.
    pub tick: Tick,
}
