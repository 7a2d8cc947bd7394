//! The Plils reader: everything between the positioning engine and the outside world.
//!
//! Data flows one way: bytes, frames, observations, fixes, zone events, outputs. [`files`] and
//! [`devices`] both end at observations, so a replay and a live run share every later step.

pub mod bench;
pub mod boards;
pub mod broker;
pub mod commands;
pub mod daemon;
pub mod devices;
pub mod files;
pub mod floor;
pub mod history;
pub mod inputs;
pub mod page;
pub mod planning;
pub mod report;
pub mod setup;
pub mod simulated;
pub mod survey;
pub mod time;
pub mod tracking;
pub mod training;
