//! What the roles need of a radio: fixed 32-byte packets at 1 Mbit/s, at four levels.
//!
//! No call waits for the air. Each does its work and returns, and the caller keeps the deadlines.
//! Those are the nRF24L01+'s, so any other radio must keep them too.

mod nrf24;
#[cfg(feature = "nrf52")]
mod nrf52;

use plils_protocol::Level;
use plils_protocol::link::RadioFault;
use plils_protocol::packet::{PACKET_BYTES, Packet};

pub use self::nrf24::{Nrf24, Wiring};
#[cfg(feature = "nrf52")]
pub use self::nrf52::Nrf52;
use crate::Instant;

/// From power-down to standby. The nRF24's datasheet says 1.5 ms; modules with a slow crystal take
/// longer.
pub(crate) const WARM_UP_US: u32 = 5000;
/// Its header is of a reserved kind, so that nobody takes it for a forged beacon.
const PROBE: Packet = [0xa9; PACKET_BYTES];

/// What a board reads each time it wakes.
#[derive(Clone, Copy, Debug)]
pub struct Inputs {
    /// Whether the radio's interrupt is active. Sample it before `now`, so that no time stamp is early.
    pub interrupt: bool,
    /// The time.
    pub now: Instant,
    /// The supply voltage, or 0 if the board cannot measure it.
    pub battery_mv: u16,
}

/// When a packet ended.
#[derive(Clone, Copy)]
pub struct Arrival {
    pub(crate) at: Instant,
    /// Whether it is known to have ended no later than `at`. Only then may it set a clock.
    pub(crate) certain: bool,
}

/// A radio that is off, standing by, listening or sending.
pub trait Radio {
    /// Sets it up for `address` whatever state it was left in, and leaves it off.
    fn reset(&mut self, address: [u8; 5]) -> Result<(), RadioFault>;

    /// Checks that it still has its settings, and that `interrupt` tells the truth.
    fn check(&mut self, interrupt: bool) -> Result<(), RadioFault>;

    /// Switches it off.
    fn power_down(&mut self) -> Result<(), RadioFault>;

    /// Whether it is off.
    fn is_off(&self) -> bool;

    /// Stops listening, or starts to warm up.
    fn stand_by(&mut self) -> Result<(), RadioFault>;

    /// Listens on `channel`, without a break if it already does.
    fn listen(&mut self, channel: u8) -> Result<(), RadioFault>;

    /// The channel that it is tuned to.
    fn channel(&self) -> u8;

    /// Hands over every waiting packet, which ends the interrupt. Call it at every poll.
    fn drain(
        &mut self,
        inputs: Inputs,
        take: impl FnMut(&Packet, Arrival),
    ) -> Result<(), RadioFault>;

    /// Stops listening and gets ready for [`Radio::load`] and [`Radio::enable`].
    fn prepare_to_send(&mut self, channel: u8, level: Level) -> Result<(), RadioFault>;

    /// Queues a packet, if it [has room](Radio::has_room). There is room for at least three.
    fn load(&mut self, packet: &Packet) -> Result<(), RadioFault>;

    /// Lets the queued packets leave one after another, the first no sooner than
    /// [`SETTLING_US`](plils_protocol::schedule::SETTLING_US) from now.
    fn enable(&mut self) -> Result<(), RadioFault>;

    /// Whether another packet can be queued.
    fn has_room(&mut self) -> Result<bool, RadioFault>;

    /// Whether every queued packet has left.
    fn has_sent_all(&mut self) -> Result<bool, RadioFault>;

    /// Sends one faint, meaningless packet, whose end raises the interrupt.
    fn send_probe(&mut self, channel: u8) -> Result<(), RadioFault>;

    /// Ends that interrupt, and stands by.
    fn end_probe(&mut self) -> Result<(), RadioFault>;

    /// Saves power so as to be in standby at `ready`, and says when to be called again.
    #[inline(always)]
    fn rest(&mut self, now: Instant, ready: Instant) -> Result<Instant, RadioFault> {
        if now.has_reached(ready - 2 * WARM_UP_US) {
            self.stand_by().map(|()| ready)
        } else {
            self.power_down().map(|()| ready - WARM_UP_US)
        }
    }
}
