//! Changes to a survey file: recording into it, and keeping it in step with the anchors and floors.

mod anchor_changes;
mod entry;
mod field_notes;
mod floors;
mod removed;
mod rows;
mod store;

pub use anchor_changes::AnchorChanges;
pub use entry::{Entry, Selection, extent};
pub use field_notes::{Displacement, FieldNotes, Placement};
pub use floors::{FloorChanges, floor_in};
pub use removed::Removal;
pub use store::Store;
