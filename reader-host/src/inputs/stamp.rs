//! How a forwarder tells the reader when it read some bytes.
//!
//! A stamp is a message of its own, sent just before the bytes, so that those stay as the board
//! sent them. It is on the forwarder's monotonic clock: the two machines need not agree on the date.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::devices::Delay;
use crate::time::RemoteClock;

/// A forwarder with no bytes sends a stamp this often, so that its clock is known when some come.
pub(super) const IDLE_STAMP_EVERY: Duration = Duration::from_secs(2);
/// A slow network can be late for a long while, whereas a computer's clock hardly ever pauses.
const FORWARDER_CLOCK: RemoteClock = RemoteClock::new(120.0);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Stamp {
    /// When the bytes were read.
    read_ms: u64,
    /// For how long they may have waited in the port.
    waited_ms: u32,
    /// How many they are.
    bytes: usize,
}

impl Stamp {
    pub fn new(uptime: Duration, delay: Delay, bytes: usize) -> Self {
        Self {
            read_ms: uptime.as_millis() as u64,
            waited_ms: (delay.most_s * 1000.0) as u32,
            bytes,
        }
    }
}

/// The reader's knowledge of one forwarder's clock.
pub(super) struct Stamps {
    clock: RemoteClock,
    /// The last stamp with its time on our clock, until its bytes have come.
    waiting: Option<(Stamp, f64)>,
}

impl Stamps {
    pub fn new() -> Self {
        Self {
            clock: FORWARDER_CLOCK,
            waiting: None,
        }
    }

    pub fn take(&mut self, stamp: Stamp, now_s: f64) {
        let stamp_s = stamp.read_ms as f64 / 1000.0;
        self.waiting = Some((stamp, self.clock.sent_s(stamp_s, &(now_s..=now_s))));
    }

    /// The delay of a message with this many bytes. Without its stamp, it is taken to have none.
    pub fn delay(&mut self, bytes: usize, now_s: f64) -> Delay {
        let delay = |(stamp, read_s): (Stamp, f64)| Delay {
            least_s: now_s - read_s,
            most_s: now_s - read_s + f64::from(stamp.waited_ms) / 1000.0,
        };
        let own = (self.waiting.take()).filter(|(stamp, _)| stamp.bytes == bytes);
        own.map(delay).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_are_as_late_as_the_broker_and_the_port_made_them() {
        let mut stamps = Stamps::new();
        let mut delay = |read_s, waited_s, bytes, now_s| {
            let waited = Delay {
                least_s: 0.0,
                most_s: waited_s,
            };
            stamps.take(Stamp::new(Duration::from_secs(read_s), waited, 40), now_s);
            let Delay { least_s, most_s } = stamps.delay(bytes, now_s);
            (least_s, most_s)
        };
        assert_eq!(delay(900, 0.0, 40, 1.0), (0.0, 0.0));
        assert_eq!(delay(901, 0.0, 40, 16.0), (14.0, 14.0));
        assert_eq!(delay(910, 8.0, 40, 16.0), (5.0, 13.0));
        assert_eq!(delay(911, 0.0, 39, 16.0), (0.0, 0.0), "another's stamp");
    }
}
