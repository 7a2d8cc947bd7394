//! The wire formats of Plils, shared by the firmware, the simulator and the reader.
//!
//! References send a [`beacon`] in their turn of the [`schedule`], targets send what they heard as
//! a [`frame`], and receivers pass its packets to the reader over the serial [`link`], which also
//! carries a board's [`settings`]. `docs/protocol.md` gives every byte.
//!
//! Nothing here allocates, and no input makes a decoder panic.
#![no_std]

pub mod beacon;
pub mod frame;
mod id;
mod level;
pub mod link;
pub mod packet;
pub mod roll;
pub mod schedule;
pub mod settings;

pub use id::{ReferenceId, TagId};
pub use level::Level;
