//! The wire formats of Plils, shared by the firmware, the simulator and the reader.
//!
//! References send a [`beacon`] in their turn of the [`schedule`], targets send what they heard as
//! a [`frame`], and receivers pass its packets to the reader over the serial [`link`], which also
//! carries a board's [`settings`]. `docs/protocol.md` gives every byte.
//!
//! No input makes a decoder panic. Nothing allocates, except for the two modules behind the `alloc`
//! feature, with which a host chooses a site's plan (`radio_config`) and its references' `slots`.
#![no_std]

#[cfg(feature = "alloc")]
extern crate alloc;

pub mod beacon;
pub mod frame;
mod id;
mod level;
pub mod link;
pub mod packet;
#[cfg(feature = "alloc")]
pub mod radio_config;
pub mod roll;
pub mod schedule;
pub mod settings;
#[cfg(feature = "alloc")]
pub mod slots;
mod tick;

pub use id::{ReferenceId, TagId};
pub use level::Level;
