//! The three things that a node can be.

mod receiver;
mod reference;
mod tally;
mod target;

use plils_protocol::link::{RadioFault, Suspects, ToReader};
use plils_protocol::settings::{RoleKind, Settings};

pub use receiver::Receiver;
pub use reference::Reference;
pub use target::Target;

use crate::{Instant, Radio, Wiring};

/// Packets that have not left this long after they should have never will.
const SEND_GRACE_US: u32 = 1000;
/// How often to look whether late packets have left.
const SEND_POLL_US: u32 = 40;

/// What a board reads each time it wakes.
#[derive(Clone, Copy, Debug)]
pub struct Inputs {
    /// Whether the IRQ line is low. Sample it before `now`, so that no time stamp is early.
    pub interrupt: bool,
    /// The time.
    pub now: Instant,
    /// The supply voltage, or 0 if the board cannot measure it.
    pub battery_mv: u16,
}

/// Where messages for the reader go. A board with no serial link passes `()`.
pub trait Outlet {
    /// Takes a message without waiting.
    fn post(&mut self, message: &ToReader, now: Instant);
}

impl Outlet for () {
    fn post(&mut self, _: &ToReader, _: Instant) {}
}

/// A state machine that a [`Node`](crate::Node) runs on a working radio.
pub trait Role: Sized {
    /// Which role this is.
    const KIND: RoleKind;

    /// The role with these settings, unless they are another role's or cannot work.
    fn new(settings: &Settings) -> Option<Self>;

    /// Does what is due and says when to be called next, if the IRQ line does not fall first.
    fn poll(
        &mut self,
        radio: &mut Radio<impl Wiring>,
        inputs: Inputs,
        outlet: &mut impl Outlet,
    ) -> Result<Instant, RadioFault>;

    /// Drops whatever was under way, because the radio has failed.
    fn abandon(&mut self);

    /// Whether it has searched in vain for so long that the radio should be tested. If so, it
    /// starts afresh at the next poll.
    fn stops_for_test(&mut self) -> bool;

    /// Whether it hears references and keeps their time.
    fn is_in_step(&self) -> bool;

    /// The trouble heard since the last call.
    fn take_suspects(&mut self) -> Suspects;
}

/// When to look again at packets that should have left by `due`.
fn wait_for_late_packets(now: Instant, due: Instant) -> Result<Instant, RadioFault> {
    if now.has_reached(due + SEND_GRACE_US) {
        Err(RadioFault::NeverSends)
    } else {
        Ok(now + SEND_POLL_US)
    }
}
