//! Changes to a survey file: recording into it, and keeping it in step with the anchors.

mod anchor_changes;
mod store;

pub use anchor_changes::AnchorChanges;
pub use store::{Entry, Store};
