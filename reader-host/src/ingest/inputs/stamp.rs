//! How a forwarder tells the reader when it read some bytes, and the reader knows what it has missed.
//!
//! A stamp is a message of its own, sent just before the bytes, so that those stay as the board
//! sent them. It is on the forwarder's monotonic clock: the two machines need not agree on the date.
//! Chunks of bytes are numbered, and the reader takes them only in order. At a gap, it asks the
//! forwarder to go back.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::ingest::devices::Delay;
use crate::ingest::time::RemoteClock;

/// A forwarder with no bytes sends a stamp this often, so that its clock is known when some come.
pub(super) const IDLE_STAMP_EVERY: Duration = Duration::from_secs(2);
/// A slow network can be late for a long while, whereas a computer's clock hardly ever pauses.
const FORWARDER_CLOCK: RemoteClock = RemoteClock::new(120.0);
/// Time for a request to reach the forwarder, and for its answer to begin.
const REQUEST_EVERY_S: f64 = 1.0;
/// A forwarder that ignores this many cannot hear them, and the reader accepts the gap.
const MOST_REQUESTS: u32 = 5;

const OUTLASTED: &str = "an outage lasted longer than the five minutes that its forwarder keeps, \
    so tags' movements at its start are lost; check the broker and the network";
const UNANSWERED: &str = "its forwarder did not send again what an outage swallowed; let its \
    login read the receiver's `resend` topic, and the reader's write it";

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Stamp {
    /// Changes when the forwarder restarts, and with it the numbers and the clock.
    pub run: u32,
    /// The number of the chunk that follows, however much later.
    pub number: u64,
    /// The number of the oldest chunk that can be sent again.
    pub oldest: u64,
    /// When the bytes were read.
    pub read_ms: u64,
    /// For how long they may have waited in the port.
    pub waited_ms: u32,
    /// How many they are.
    pub bytes: usize,
}

/// The chunk that a reader needs next.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Position {
    pub run: u32,
    pub number: u64,
}

/// The reader's knowledge of one forwarder. It outlasts connections to the broker.
pub(super) struct Stamps {
    clock: RemoteClock,
    /// The newest stamp's time, on the forwarder's clock and on ours. A backlog is dated from it.
    newest_s: (f64, f64),
    run: u32,
    /// The number of the chunk that is due. With none, any will do.
    due: Option<u64>,
    /// The last stamp until its bytes have come, with its time on our clock if it is the one due.
    waiting: Option<(Stamp, Option<f64>)>,
    /// While there is a gap: how often it has been asked for, and when to ask next.
    gap: Option<(u32, f64)>,
    /// Why bytes were lost for good, until that has been told.
    pub loss: Option<&'static str>,
}

impl Stamps {
    pub fn new() -> Self {
        Self {
            clock: FORWARDER_CLOCK,
            newest_s: (0.0, 0.0),
            run: 0,
            due: None,
            waiting: None,
            gap: None,
            loss: None,
        }
    }

    pub fn take(&mut self, stamp: Stamp, now_s: f64) {
        if stamp.run != self.run {
            // All that a forwarder has read since it restarted is news to one who knew it before.
            let due = self.due.map(|_| 0);
            *self = Self::new();
            (self.run, self.due) = (stamp.run, due);
        }
        if self.due.is_some_and(|due| due < stamp.oldest) {
            self.loss = Some(OUTLASTED);
        }
        let due = self.due.map_or(stamp.number, |due| due.max(stamp.oldest));
        let stamp_s = stamp.read_ms as f64 / 1000.0;
        if stamp_s >= self.newest_s.0 {
            self.newest_s = (stamp_s, self.clock.sent_s(stamp_s, &(now_s..=now_s)));
        }
        let read_s = (stamp.number == due).then_some(self.newest_s.1 - (self.newest_s.0 - stamp_s));
        (self.due, self.waiting) = (Some(due), Some((stamp, read_s)));
        self.gap = (stamp.number > due).then(|| self.gap.unwrap_or((0, now_s)));
    }

    /// The delay of a message with this many bytes, or `None` if it is out of turn. Where no stamps
    /// come at all, each message is taken as it comes.
    pub fn admit(&mut self, bytes: usize, now_s: f64) -> Option<Delay> {
        let own = (self.waiting.take()).filter(|(stamp, _)| stamp.bytes == bytes);
        let Some((stamp, read_s)) = own else {
            self.gap = self.due.map(|_| self.gap.unwrap_or((0, now_s)));
            return self.due.is_none().then(Delay::default);
        };
        let least_s = now_s - read_s?;
        self.due = Some(stamp.number.saturating_add(1));
        let most_s = least_s + f64::from(stamp.waited_ms) / 1000.0;
        Some(Delay { least_s, most_s })
    }

    /// What to ask the forwarder for now, if anything.
    pub fn request(&mut self, now_s: f64) -> Option<Position> {
        let (requests, _) = self.gap.take_if(|&mut (_, next_s)| now_s >= next_s)?;
        if requests == MOST_REQUESTS {
            (self.due, self.loss) = (None, Some(UNANSWERED));
        }
        let (run, number) = (self.run, self.due?);
        self.gap = Some((requests + 1, now_s + REQUEST_EVERY_S));
        Some(Position { run, number })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_are_taken_once_and_are_as_late_as_the_broker_and_the_port_made_them() {
        let mut stamps = Stamps::new();
        let mut delay = |run, number, read_s: u64, waited_ms, now_s| {
            let stamp = Stamp {
                run,
                number,
                oldest: 0,
                read_ms: 1000 * read_s,
                waited_ms,
                bytes: 40,
            };
            stamps.take(stamp, now_s);
            let Delay { least_s, most_s } = stamps.admit(40, now_s)?;
            Some((least_s, most_s))
        };
        assert_eq!(delay(1, 5, 900, 0, 1.0), Some((0.0, 0.0)));
        assert_eq!(delay(1, 6, 901, 0, 16.0), Some((14.0, 14.0)));
        assert_eq!(delay(1, 5, 900, 0, 16.0), None, "for another reader");
        assert_eq!(delay(1, 7, 910, 8000, 16.0), Some((5.0, 13.0)));
        assert_eq!(delay(2, 0, 1, 0, 20.0), Some((0.0, 0.0)), "a restart");
        assert_eq!(delay(3, 1, 30, 0, 60.0), None, "another, within an outage");
        assert_eq!(delay(3, 0, 5, 0, 61.0), Some((26.0, 26.0)));
    }

    #[test]
    fn bytes_without_stamps_are_taken_unless_a_stamp_may_have_been_lost() {
        let mut stamps = Stamps::new();
        assert_eq!(stamps.admit(40, 0.0), Some(Delay::default()));
        stamps.due = Some(9);
        let is_taken = |second: &u32| {
            stamps.request(f64::from(*second));
            stamps.admit(40, f64::from(*second)).is_some()
        };
        assert!((0..9).filter(is_taken).eq(6..9));
        assert_eq!(stamps.loss, Some(UNANSWERED));
    }
}
