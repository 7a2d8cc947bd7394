//! The wire formats of Plils, shared by the firmware, the simulator and the reader.
#![no_std]

pub mod frame;
mod level;
pub mod schedule;

pub use level::Level;
