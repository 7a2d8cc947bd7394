//! The files of a site: reading them as people save them, and writing them atomically.

pub mod anchors;
pub mod config;
mod disk;
pub mod model;
mod number;
pub mod observations;
mod site;
pub mod spreadsheet;
mod table;

pub use disk::{holds_other_than, keep_original, read_bytes, read_text, write_atomically};
pub use site::Site;
