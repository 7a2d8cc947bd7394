//! The firmware of Plils, free of any board.
//!
//! The three [`Role`]s are state machines over a [`Radio`]. A [`Node`] runs one of them,
//! tests the radio and restarts it when it fails; that is all a minimal board needs. A [`Device`]
//! adds the serial link, settings in flash and the status LED.
//!
//! Nothing here waits or reads a clock. A board loops over three steps:
//!
//! 1. sample the IRQ line, and then its microsecond counter, into [`Inputs`];
//! 2. call `poll`, which says when it is next needed;
//! 3. sleep until then, or until the IRQ line is low.
#![no_std]

/// Logs through defmt where the feature is on.
macro_rules! log {
    ($level:ident, $($argument:tt)*) => {{
        #[cfg(feature = "defmt")]
        defmt::$level!($($argument)*);
    }};
}

mod bulletin;
mod burst;
mod challenge;
mod clock;
mod courier;
mod device;
mod intake;
mod led;
mod member;
mod node;
mod outbox;
mod radio;
mod rng;
mod role;
mod roles;
mod stint;
pub mod store;
mod time;

pub use device::Device;
pub use node::Node;
#[cfg(feature = "nrf52")]
pub use radio::Nrf52;
pub use radio::{Arrival, Inputs, Nrf24, Radio, Wiring};
pub use role::{Commission, Outlet, Role};
pub use roles::{Receiver, Reference, Target};
pub use time::Instant;

/// The firmware's major, minor and patch version.
const FIRMWARE: [u8; 3] = [
    version_part(env!("CARGO_PKG_VERSION_MAJOR")),
    version_part(env!("CARGO_PKG_VERSION_MINOR")),
    version_part(env!("CARGO_PKG_VERSION_PATCH")),
];

const fn version_part(text: &str) -> u8 {
    match u8::from_str_radix(text, 10) {
        Ok(number) => number,
        Err(_) => panic!("each part of the version must fit a byte"),
    }
}
