//! What a node asks of a reference, a target or a receiver.

use plils_protocol::Key;
use plils_protocol::link::{RadioFault, ReceiverStatus, Suspects, ToReader};
use plils_protocol::message::Message;
use plils_protocol::settings::{Amendment, Identity, RoleKind, Settings};

use crate::member::Member;
use crate::{Inputs, Instant, Radio};

/// Settings that have been checked, and all else that a role starts from.
pub struct Commission {
    pub(crate) identity: Identity,
    pub(crate) board_mark: u8,
    pub(crate) member: Member,
}

impl Commission {
    /// Unless the settings cannot work. `seed` must be a new random number at every start, or a
    /// recording could answer the role's challenges.
    pub fn new((settings, key): &(Settings, Key), seed: u32) -> Option<Self> {
        Some(Self {
            identity: settings.identity,
            board_mark: settings.board_mark(),
            member: Member::new(settings, key, seed)?,
        })
    }
}

/// What a role asks of the rest of its board. One with no serial link and no LED needs only `amend`.
pub trait Outlet {
    /// Asks for a change to be stored, and the node to be started afresh with it.
    fn amend(&mut self, amendment: Amendment);

    /// Takes a message for the reader, without waiting.
    fn post(&mut self, _message: &ToReader, _now: Instant) {}

    /// Whether a reader has been taking the messages.
    fn is_read(&self) -> bool {
        false
    }

    /// Asks for the LED to flicker.
    fn blink(&mut self) {}

    /// Whether the board's motion switch has stirred lately.
    fn is_moving(&self) -> bool {
        false
    }

    /// Whether the board keeps time by an RC oscillator while its radio is off, to within ±500 ppm.
    fn sleeps_without_crystal(&self) -> bool {
        false
    }
}

/// A state machine that a [`Node`](crate::Node) runs on a working radio.
pub trait Role: Sized {
    /// Which role this is.
    const KIND: RoleKind;

    /// The role that `commission` is for, unless that is another.
    fn new(commission: &Commission) -> Option<Self>;

    /// Does what is due and says when to be called next, if the IRQ line does not fall first.
    fn poll(
        &mut self,
        radio: &mut impl Radio,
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

    /// What it has to tell since the last call, if it is a receiver.
    fn take_receiver_status(&mut self, _now: Instant) -> Option<ReceiverStatus> {
        None
    }

    /// Delivers a proof of `nonce`, if it is a receiver that is in step.
    fn prove(&self, _nonce: [u8; 8], _now: Instant, _outlet: &mut impl Outlet) {}

    /// Passes on a command of the reader's, if it is a receiver and the command is authentic.
    fn obey(&mut self, _command: &Message, _now: Instant, _outlet: &mut impl Outlet) {}
}
