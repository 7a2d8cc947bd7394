//! From fixes to zones, presence and events. Nothing here reads a clock or does I/O.

mod event;
mod tags;
mod zones;

pub use event::{Cause, Crossing, Direction, Event};
pub use tags::{
    Changes, LastKnown, Located, MAX_TAGS, Presence, Report, TagState, Tags, Timeouts, Working,
};
pub use zones::{Occupancy, Zone};
