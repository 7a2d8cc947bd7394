//! A target whose firmware runs elsewhere, such as a real image in an emulator.
//!
//! The two take turns, each running for less than a packet's length. The network goes first and says
//! which packets have ended at the guest. The guest then catches up, and says which it has begun.

use std::cmp::Reverse;
use std::collections::VecDeque;

use plils_protocol::Level;
use plils_protocol::packet::Packet;
use plils_protocol::settings::RoleKind;

use super::air::Outcome;
use super::chip::Signal;
use super::time::Nanos;
use super::{BoardId, Event, Network};
use crate::channel::NO_MARGIN_DBM;

/// A packet that reached the guest's antenna intact, and strong enough for its kind of radio.
#[derive(Clone, Copy, Debug)]
pub struct Arrived {
    /// When it began, in nanoseconds.
    pub start_ns: u64,
    /// Its channel.
    pub channel: u8,
    /// Its power there.
    pub dbm: f64,
    /// Its bytes.
    pub packet: Packet,
}

pub(super) struct Guest {
    pub(super) board: BoardId,
    pub(super) sending: VecDeque<Signal>,
    arrived: Vec<Arrived>,
}

impl Network {
    /// Gives the place of `board`, a target, to a guest. Call it before any board is on.
    pub fn host_guest(&mut self, board: BoardId) {
        self.events.retain(|Reverse((_, _, other))| *other != board);
        self.guest = Some(Guest {
            board,
            sending: VecDeque::new(),
            arrived: Vec::new(),
        });
    }

    /// The packets that have ended at the guest since the last call, on any channel.
    pub fn take_arrived(&mut self) -> Vec<Arrived> {
        (self.guest.as_mut()).map_or(Vec::new(), |guest| std::mem::take(&mut guest.arrived))
    }

    /// Sends a packet of the guest's, which has yet to end.
    pub fn send_for_guest(&mut self, start_ns: Nanos, signal: (u8, Level), packet: Packet) {
        let model = &self.boards[self.boards_of(RoleKind::Reference).start].chip;
        let signal = model.borrow().imitated(start_ns, signal, packet);
        if let Some(guest) = &mut self.guest {
            guest.sending.push_back(signal);
            self.air.add(guest.board, signal, self.now);
            let end = (signal.end.max(self.now), Event::PacketEnds, guest.board);
            self.events.push(Reverse(end));
        }
    }

    pub(super) fn carry_to_guest(
        &mut self,
        sender: BoardId,
        signal: &Signal,
        interferers: &[(usize, u8, f64)],
    ) {
        if let Some(guest) = self.guest.as_mut().filter(|it| it.board != sender)
            && let Outcome::Heard { margin_db } =
                (self.air).carry(sender, (guest.board, true), signal, interferers)
        {
            guest.arrived.push(Arrived {
                start_ns: signal.start,
                channel: signal.channel,
                dbm: NO_MARGIN_DBM + margin_db,
                packet: signal.payload,
            });
        }
    }
}
