//! Tells messages that are news from copies and recordings.
//!
//! Receivers pass on nothing old, but whoever can write to a forwarder's topics can repeat what they
//! once passed on. So the reader believes an epoch only from the tick at which a receiver sealed a
//! random number of its own, and then only messages that are later than their board's last.

use std::hash::{BuildHasher, RandomState};

use hashlink::LruCache;
use plils_protocol::Key;
use plils_protocol::link::ToBoard;
use plils_protocol::message::{Label, MAX_AGE_TICKS, Proof};
use plils_protocol::schedule::{Epoch, Stamp, Tick};

use super::request_bytes;
use crate::ingest::devices::{Decoded, PortId};

/// More than a site has at once. Each power cut brings a few.
const MOST_EPOCHS: usize = 64;
/// Boards times epochs. Beyond it, the one heard longest ago is forgotten.
const MOST_SENDERS: usize = 65_536;
/// How far past the newest authentic message a receiver's time is believed.
const VOUCHED_TICKS: u32 = 60_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    New,
    /// It has come before, or has been overtaken by a later one.
    Repeated,
    /// It may be from before the reader started.
    Unproven,
}

/// A board in one epoch: its kind of message, its id and its mark.
type Sender = (Epoch, u8, u16, u8);

struct Latest {
    tick: Tick,
    port: PortId,
    /// Whether a message that is earlier counts as news.
    may_start_over: bool,
}

/// The part of an epoch that is believed, as far as authentic messages have come from it.
struct Span {
    from: Tick,
    newest: Option<Tick>,
}

impl Span {
    fn starting(from: Tick) -> Self {
        Self { from, newest: None }
    }
}

pub(super) struct Freshness {
    /// With the simulator's key there is none. Anyone can forge for it, and a simulator's bytes may
    /// be kept and fed to a reader later.
    nonce: Option<[u8; 8]>,
    proven: LruCache<Epoch, Span>,
    latest: LruCache<Sender, Latest>,
}

impl Freshness {
    pub(super) fn new(key: &Key) -> Self {
        let nonce = RandomState::new().hash_one(()).to_le_bytes();
        Self {
            nonce: (*key != Key::SIMULATED).then_some(nonce),
            proven: LruCache::new(MOST_EPOCHS),
            latest: LruCache::new(MOST_SENDERS),
        }
    }

    /// Whether a receiver's time is one that commands may be sealed for. A status is not
    /// authenticated, and a command for a time far ahead could be kept and played then.
    pub(super) fn vouches_for(&self, now: Stamp) -> bool {
        self.is_within(now, VOUCHED_TICKS)
    }

    /// Whether it is time to ask the receiver that tells this time for a proof.
    pub(super) fn needs_proof(&self, now: Stamp) -> bool {
        !self.is_within(now, VOUCHED_TICKS / 2)
    }

    fn is_within(&self, now: Stamp, ticks: u32) -> bool {
        let is_near = |newest: Tick| now.tick.0.saturating_sub(newest.0) <= ticks;
        let newest = self.proven.peek(&now.epoch).and_then(|it| it.newest);
        self.nonce.is_none() || newest.is_some_and(is_near)
    }

    /// The request for a proof, if any is needed.
    pub(super) fn question(&self, port: PortId) -> Option<Decoded> {
        let request = ToBoard::Prove(self.nonce?);
        Some(Decoded::Reply(port, request_bytes(&request)))
    }

    pub(super) fn prove(&mut self, proof: Proof, epoch: Epoch, tick: Tick) -> Verdict {
        if Some(proof.nonce) != self.nonce {
            return Verdict::Unproven;
        }
        // Messages that were on their way then are recent enough.
        let from = Tick(tick.0.saturating_sub(MAX_AGE_TICKS));
        let span = self.proven.entry(epoch).or_insert(Span::starting(from));
        span.newest = span.newest.max(Some(tick));
        // The epoch after a live one lies wholly in the future.
        let next = Epoch(epoch.0.wrapping_add(1));
        self.proven.entry(next).or_insert(Span::starting(Tick(0)));
        Verdict::New
    }

    /// Judges an authentic message from the board with `board_mark`, and remembers it.
    pub(super) fn judge(
        &mut self,
        port: PortId,
        epoch: Epoch,
        label: &Label,
        board_mark: u8,
    ) -> Verdict {
        let tick = label.tick;
        match self.proven.get_mut(&epoch) {
            Some(span) if tick >= span.from => span.newest = span.newest.max(Some(tick)),
            _ if self.nonce.is_some() => return Verdict::Unproven,
            _ => {}
        }
        let sender = (epoch, label.kind.0, label.origin, board_mark);
        let is_old = |it: &Latest| tick == it.tick || (tick < it.tick && !it.may_start_over);
        if self.latest.get(&sender).is_some_and(is_old) {
            return Verdict::Repeated;
        }
        let may_start_over = false;
        self.latest.insert(
            sender,
            Latest {
                tick,
                port,
                may_start_over,
            },
        );
        Verdict::New
    }

    /// A simulator that is started again says exactly what it said before.
    pub(super) fn reopened(&mut self, port: PortId) {
        if self.nonce.is_none() {
            for (_, latest) in self.latest.iter_mut().filter(|(_, it)| it.port == port) {
                latest.may_start_over = true;
            }
        }
    }
}
