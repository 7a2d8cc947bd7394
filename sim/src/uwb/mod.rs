//! UWB ranging in a scenario's room.
//!
//! A range is the distance plus
//!
//! - the kit's bias: an offset, a slope, a further slope beyond 1 m, and an offset for each anchor;
//! - a smooth Gaussian field around each anchor, which stands for multipath and antenna patterns;
//! - where the link is obstructed, an exponentially distributed excess that is smooth in the place
//!   too, so that it never averages out for a resting tag;
//! - jitter, and now and then a spike.
//!
//! A link through a ceiling is obstructed, and its range is often lost.
//!
//! This is a statistical model for testing estimators. It knows nothing of pulses or receivers.

mod datasets;
mod kits;
mod room;

pub use self::datasets::RangeSample;
pub use self::kits::{Board, Firmware};
pub use self::room::{ExpectedRange, Ranged, UwbAnchor, UwbRoom};
