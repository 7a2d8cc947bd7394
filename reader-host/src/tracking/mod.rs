//! From fixes to zones, presence and events. Nothing here reads a clock, and only [`history`]
//! does I/O.

mod event;
pub mod history;
mod tags;
mod zones;

pub use event::{Cause, Crossing, Direction, Event};
pub use tags::{Changes, LastKnown, Located, MAX_TAGS, Presence, TagState, Tags, Timeouts};
pub use zones::Occupancy;
