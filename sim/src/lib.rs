//! A seeded, deterministic simulator of Plils sites.
//!
//! A [`Scenario`] describes a site, and a seed turns it into one [`Room`] with its own shadowing
//! and multipath. The fast path draws a tag's counts straight from the room's channel:
//!
//! ```
//! use plils_sim::{Conditions, Point, Room, Scenario};
//!
//! let room = Room::new(&Scenario::built_in("paper-room")?, 1)?;
//! let spot = room.spot(Point::new(1.0, 1.5), &Conditions::default());
//! let window = spot.window(&mut room.rng(0));
//! assert_eq!(window.sent, 48);
//! assert!(window.readings.len() >= 8);
//! # Ok::<(), plils_sim::ScenarioError>(())
//! ```
//!
//! A [`Network`] runs the real firmware in that room instead, packet by packet.

pub mod channel;
mod counts;
mod datasets;
mod geometry;
mod inbox;
pub mod network;
mod random;
mod room;
mod route;
pub mod scanners;
pub mod scenario;
pub mod trials;
pub mod uwb;
mod wearer;

pub use counts::{Conditions, Listener, Reading, Spot, Window};
pub use datasets::Sample;
pub use geometry::Point;
pub use inbox::{Inbox, Receipt};
pub use network::Network;
pub use random::SimRng;
pub use room::{Anchor, Room};
pub use route::Route;
pub use scenario::{Scenario, ScenarioError};
