//! From bytes to dated observations: the decoders of [`devices`], which do no I/O, and the
//! transports of [`inputs`] that feed them.

pub mod broker;
pub mod devices;
pub mod inputs;
pub mod time;
