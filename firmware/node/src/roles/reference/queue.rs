//! The messages that a reference has yet to hand on.

use heapless::Vec;
use plils_protocol::message::{Kind, Label};
use plils_protocol::schedule::Tick;

/// Room for twenty frames, which is about a second's work for the busiest reference.
const BYTES: usize = 1024;
const MESSAGES: usize = 20;

#[derive(Clone, Copy)]
pub(super) struct Waiting {
    kind: Kind,
    origin: u16,
    pub(super) tick: Tick,
    /// How many references have carried it, counting this one.
    pub(super) hops: u8,
    bytes: u8,
}

/// First in, first out. The messages lie end to end, since most are far shorter than the longest.
#[derive(Default)]
pub(super) struct Queue {
    waiting: Vec<Waiting, MESSAGES>,
    bytes: Vec<u8, BYTES>,
}

impl Queue {
    pub(super) fn len(&self) -> usize {
        self.waiting.len()
    }

    pub(super) fn front(&self) -> Option<(Waiting, &[u8])> {
        let first = *self.waiting.first()?;
        Some((first, self.bytes.get(..first.bytes.into())?))
    }

    pub(super) fn pop(&mut self) {
        self.remove(0);
    }

    pub(super) fn clear(&mut self) {
        self.waiting.clear();
        self.bytes.clear();
    }

    /// Adds a message, and says how many were dropped to make room.
    pub(super) fn push(&mut self, label: &Label, hops: u8, message: &[u8]) -> u16 {
        let mut dropped = 0;
        while self.waiting.is_full() || self.bytes.len() + message.len() > BYTES {
            self.remove(self.least_missed(label));
            dropped += 1;
        }
        let waiting = Waiting {
            kind: label.kind,
            origin: label.origin,
            tick: label.tick,
            hops,
            bytes: message.len() as u8,
        };
        // There is room now.
        let _ = (
            self.waiting.push(waiting),
            self.bytes.extend_from_slice(message),
        );
        dropped
    }

    /// The place of the message to drop for `new`. Best is a frame that a later one of its tag makes
    /// worthless, and next the frame that has waited longest. Reports go last, because they are few
    /// and tell the reader of the overload.
    fn least_missed(&self, new: &Label) -> usize {
        let is_frame = |it: &Waiting| it.kind == Kind::FRAME;
        let is_superseded =
            |it: &Waiting| is_frame(it) && (new.kind, new.origin) == (it.kind, it.origin);
        let superseded = self.waiting.iter().position(is_superseded);
        (superseded.or_else(|| self.waiting.iter().position(is_frame))).unwrap_or(0)
    }

    fn remove(&mut self, place: usize) {
        if place < self.waiting.len() {
            let length = |it: &Waiting| usize::from(it.bytes);
            let start = self.waiting[..place].iter().map(length).sum();
            let length = length(&self.waiting.remove(place));
            self.bytes.copy_within(start + length.., start);
            self.bytes.truncate(self.bytes.len() - length);
        }
    }
}
