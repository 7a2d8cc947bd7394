//! What a node asks of a reference, a target or a receiver.

use plils_protocol::link::{RadioFault, Suspects, ToReader};
use plils_protocol::settings::{RoleKind, Settings};

use crate::{Inputs, Instant, Radio, Wiring};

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

    /// Whether it has heard nothing for so long that the radio should be tested. If so, it starts
    /// afresh at the next poll.
    fn stops_for_test(&mut self) -> bool;

    /// Whether it hears references and keeps their time.
    fn is_in_step(&self) -> bool;

    /// The trouble heard since the last call.
    fn take_suspects(&mut self) -> Suspects;
}
