//! What a forwarder has lately read, kept so that it can be sent again after an outage.

use std::collections::VecDeque;
use std::time::Duration;

use super::stamp::{Position, Stamp};
use crate::ingest::devices::Delay;

/// Long enough for a broker's machine to restart. Older news would only confuse those who act on it.
const LONGEST_KEPT: Duration = Duration::from_secs(5 * 60);
/// Twice what a port at 115,200 baud can bring in that time.
const MOST_BYTES: usize = 8 << 20;

struct Chunk {
    read: Duration,
    waited_ms: u32,
    bytes: Vec<u8>,
}

impl Chunk {
    fn memory_bytes(&self) -> usize {
        size_of::<Self>() + self.bytes.len()
    }
}

/// Times are the forwarder's uptimes.
pub(super) struct Backlog {
    run: u32,
    chunks: VecDeque<Chunk>,
    memory_bytes: usize,
    /// The number of the first of `chunks`.
    oldest: u64,
    /// The number of the chunk to send next.
    next: u64,
}

impl Backlog {
    /// `run` tells this process from others that have had its name.
    pub fn new(run: u32) -> Self {
        Self {
            run,
            chunks: VecDeque::new(),
            memory_bytes: 0,
            oldest: 0,
            next: 0,
        }
    }

    pub fn add(&mut self, bytes: Vec<u8>, delay: Delay, uptime: Duration) {
        let chunk = Chunk {
            read: uptime,
            waited_ms: (delay.most_s * 1000.0) as u32,
            bytes,
        };
        self.memory_bytes += chunk.memory_bytes();
        self.chunks.push_back(chunk);
        self.expire(uptime);
    }

    /// Old bytes go only to a reader that asks for them, and so knows how to date them.
    pub fn skip_to_present(&mut self) {
        self.next = self.oldest + self.chunks.len() as u64;
    }

    pub fn rewind(&mut self, to: Position) {
        if to.run == self.run {
            self.next = self.next.min(to.number);
        }
    }

    /// The next stamp and its bytes, which are empty if all have been sent.
    pub fn take(&mut self, uptime: Duration) -> (Stamp, Vec<u8>) {
        self.expire(uptime);
        let number = self.next.max(self.oldest);
        let chunk = self.chunks.get((number - self.oldest) as usize);
        self.next = number + u64::from(chunk.is_some());
        let bytes = chunk.map(|it| it.bytes.clone()).unwrap_or_default();
        let stamp = Stamp {
            run: self.run,
            number,
            oldest: self.oldest,
            read_ms: chunk.map_or(uptime, |it| it.read).as_millis() as u64,
            waited_ms: chunk.map_or(0, |it| it.waited_ms),
            bytes: bytes.len(),
        };
        (stamp, bytes)
    }

    fn expire(&mut self, uptime: Duration) {
        while let Some(chunk) = self.chunks.front()
            && (self.memory_bytes > MOST_BYTES || uptime > chunk.read + LONGEST_KEPT)
        {
            self.memory_bytes -= chunk.memory_bytes();
            self.oldest += 1;
            self.chunks.pop_front();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::super::stamp::Stamps;
    use super::*;

    /// Forwards a chunk each second, over a link that loses all during `outage_s`. Gives the
    /// seconds whose chunks the reader takes, and checks their dates.
    fn relay(outage_s: Range<u16>, hears_requests: bool) -> Vec<u16> {
        let (mut backlog, mut stamps, mut taken) = (Backlog::new(7), Stamps::new(), Vec::new());
        for second in 0..outage_s.end + 10 {
            let (uptime, now_s) = (Duration::from_secs(second.into()), f64::from(second) + 50.0);
            backlog.add(second.to_le_bytes().into(), Delay::default(), uptime);
            while let (stamp @ Stamp { bytes: 1.., .. }, bytes) = backlog.take(uptime) {
                if outage_s.contains(&second) {
                    continue;
                }
                stamps.take(stamp, now_s);
                if let Some(delay) = stamps.admit(bytes.len(), now_s) {
                    let read = u16::from_le_bytes([bytes[0], bytes[1]]);
                    assert_eq!(delay.least_s, f64::from(second - read));
                    taken.push(read);
                }
                if let Some(position) = stamps.request(now_s).filter(|_| hears_requests) {
                    backlog.rewind(position);
                }
            }
        }
        assert_eq!(
            stamps.loss.is_some(),
            taken.len() < usize::from(outage_s.end + 10)
        );
        taken
    }

    #[test]
    fn an_outage_loses_only_what_is_over_five_minutes_old() {
        assert_eq!(relay(5..200, true), Vec::from_iter(0..210));
        assert_eq!(relay(5..400, true), Vec::from_iter((0..5).chain(100..410)));
    }

    #[test]
    fn a_forwarder_that_hears_no_request_is_soon_followed_all_the_same() {
        assert_eq!(relay(2..20, false), [0, 1, 26, 27, 28, 29]);
    }

    #[test]
    fn memory_is_bounded() {
        let mut backlog = Backlog::new(7);
        for _ in 0..100 {
            backlog.add(vec![0; 1 << 20], Delay::default(), Duration::ZERO);
        }
        assert_eq!(backlog.take(Duration::ZERO).0.number, 93);
    }
}
