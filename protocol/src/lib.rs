//! The wire formats of Plils, shared by the firmware, the simulator and the reader.
//!
//! References send a [`beacon`] in their turn of the [`schedule`]. Targets put what they heard into
//! a [`frame`], and references their health into a [`report`]. Each is a [`message`], which travels
//! [`hop`] by hop to a receiver, and over the serial [`link`] to the reader. The reader's [`order`]s
//! and each [`advert`] of a new plan travel the other way, and change a board's [`settings`].
//! Everything on the air is authenticated with the site's [`Key`]. `docs/protocol.md` gives every
//! byte.
//!
//! No input makes a decoder panic. Nothing allocates, except for the two modules behind the `alloc`
//! feature, with which a host chooses a site's plan (`radio_config`) and its references' `slots`.
#![no_std]

#[cfg(feature = "alloc")]
extern crate alloc;

pub mod advert;
pub mod beacon;
mod bits;
pub mod counts;
pub mod frame;
pub mod hop;
mod id;
mod key;
mod level;
pub mod link;
pub mod message;
pub mod nrf52;
pub mod order;
pub mod packet;
#[cfg(feature = "alloc")]
pub mod radio_config;
pub mod report;
pub mod route;
pub mod schedule;
pub mod settings;
#[cfg(feature = "alloc")]
pub mod slots;
mod tick;

pub use id::{ReferenceId, Station, TagId};
pub use key::{Key, Mac};
pub use level::{Level, RadioKind};
