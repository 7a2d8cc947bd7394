//! Messages on their way to a reader that may not be reading.

use heapless::Deque;
use plils_protocol::link::{Framed, ToReader, Wire};

use crate::Instant;

/// About 200 ms of the most that a receiver can hear.
const CAPACITY: usize = 48;
/// The reader takes every message to be recent, so one that has waited this long is dropped.
const STALE_US: u32 = 1_000_000;

/// A queue that never blocks: when it is full or stale, the oldest message goes and is counted.
#[derive(Default)]
pub(crate) struct Outbox {
    /// The message under way, which is always finished, and how much of it has gone.
    current: Wire,
    taken: usize,
    waiting: Deque<(Instant, Wire), CAPACITY>,
    pub(crate) dropped: u32,
    /// Whether a message has been dropped since the reader last took any.
    pub(crate) is_stalled: bool,
}

impl Outbox {
    /// Offers bytes to `write`, which says how many it took, until it takes none.
    pub(crate) fn flush(&mut self, now: Instant, mut write: impl FnMut(&[u8]) -> usize) {
        while self
            .waiting
            .front()
            .is_some_and(|(posted, _)| now.has_reached(*posted + STALE_US))
        {
            self.drop_oldest();
        }
        loop {
            if self.taken == self.current.len() {
                let Some((_, next)) = self.waiting.pop_front() else {
                    return;
                };
                (self.current, self.taken) = (next, 0);
            }
            match write(&self.current[self.taken..]) {
                0 => return,
                taken => (self.taken, self.is_stalled) = (self.taken + taken, false),
            }
        }
    }

    fn drop_oldest(&mut self) {
        self.waiting.pop_front();
        (self.dropped, self.is_stalled) = (self.dropped.wrapping_add(1), true);
    }

    pub(crate) fn post(&mut self, message: &ToReader, now: Instant) {
        if self.waiting.is_full() {
            self.drop_oldest();
        }
        // There is room now.
        let _ = self.waiting.push_back((now, message.encode()));
    }
}
