//! Boards on a USB cable: flashing them, asking them about themselves, and giving them identities.

pub mod boot_drive;
mod connection;
pub mod nrf52;
pub mod rollout;
pub mod selftest;
pub mod slots;
pub mod uf2;

pub use connection::{Connection, attached_ports};
