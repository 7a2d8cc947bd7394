//! The three things that a node can be.

mod receiver;
mod reference;
mod tally;
mod target;

pub use receiver::Receiver;
pub use reference::Reference;
pub use target::Target;
