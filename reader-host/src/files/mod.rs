//! The files of a site: reading them as people save them, and writing them atomically.

pub mod anchors;
mod change;
pub mod config;
mod disk;
mod header;
pub mod model;
mod number;
pub mod observations;
mod place;
mod site;
pub mod spreadsheet;
mod table;
pub mod units;

pub use change::{Change, read_whole};
pub use disk::{holds_other_than, read_bytes, read_text, write_atomically};
pub use site::Site;
