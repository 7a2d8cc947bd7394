//! The folder of a Plils site as plain data, and every change to it.
//!
//! [`Site::open`] reads the settings and anchors. Tables are read as people really save them, and
//! every write goes through a [`Change`], so that all of its files change or none does. Nothing here
//! opens a port or a socket.

pub mod anchors;
mod baseline;
pub mod boards;
mod change;
pub mod config;
mod device;
mod disk;
mod floors;
mod folder;
mod header;
pub mod key;
pub mod model;
mod number;
pub mod observations;
mod place;
pub mod spreadsheet;
pub mod survey;
mod table;
pub mod trainings;
mod undo;
pub mod units;
mod versioned;
pub mod wording;

pub use baseline::Baseline;
pub use change::{Change, read_whole, sync_folder};
pub use device::Device;
pub use disk::{holds_other_than, read_bytes, read_text, write_atomically};
pub use folder::Site;
pub use header::letters;
pub use place::{HIGHEST_M, SAME_PLACE_M};
pub use undo::Undo;
