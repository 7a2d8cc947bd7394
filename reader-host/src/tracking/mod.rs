//! From fixes to zones, presence, events, alerts and usage. Nothing here reads a clock, and only
//! [`history`] does I/O.

mod alerts;
mod event;
pub mod history;
mod tags;
pub mod usage;
mod zones;

pub use alerts::{Alert, AlertChange, AlertEvent, AlertState, Alerts, Episode};
pub use event::{Cause, Crossing, Direction, Event, Notice};
pub use tags::{Changes, LastKnown, Located, MAX_TAGS, Presence, TagState, Tags, Timeouts};
pub use zones::Occupancy;
