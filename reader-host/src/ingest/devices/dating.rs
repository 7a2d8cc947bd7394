//! What all decoders need to tell when an observation was measured.

use std::collections::HashMap;
use std::hash::Hash;
use std::ops::RangeInclusive;
use std::time::Duration;

use crate::ingest::time::RemoteClock;

/// A board's own link holds nothing back for this long, so a clock that stays late has paused.
pub(super) const DEVICE_CLOCK: RemoteClock = RemoteClock::new(3.0);
/// A tag's stamps that are further apart than this are not of one run of the clock.
const LONGEST_STEP_S: f64 = 3600.0;

/// How long ago some bytes came to their port. It is a range if nobody was reading the port.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Delay {
    /// The last byte came at least this long ago.
    pub least_s: f64,
    /// The first came at most this long ago.
    pub most_s: f64,
}

impl Delay {
    /// The delay after a further `wait`.
    pub fn plus(self, wait: Duration) -> Self {
        Self {
            least_s: self.least_s + wait.as_secs_f64(),
            most_s: self.most_s + wait.as_secs_f64(),
        }
    }

    /// When they came.
    pub(super) fn before(self, now_s: f64) -> RangeInclusive<f64> {
        now_s - self.most_s..=now_s - self.least_s
    }
}

/// Moves the times of messages that came together back, so that each tag's are as far apart as
/// their stamps. It takes each message's tag, stamp and time, in order of arrival.
pub(super) fn space_out<'a, Tag: Eq + Hash>(
    messages: impl DoubleEndedIterator<Item = (Tag, f64, &'a mut f64)>,
) {
    let mut following = HashMap::<Tag, (f64, f64)>::new();
    for (tag, stamp_s, time_s) in messages.rev() {
        if let Some(&(next_stamp_s, next_time_s)) = following.get(&tag)
            && (0.0..LONGEST_STEP_S).contains(&(next_stamp_s - stamp_s))
        {
            *time_s = time_s.min(next_time_s - (next_stamp_s - stamp_s));
        }
        following.insert(tag, (stamp_s, *time_s));
    }
}

/// `time_s` in whole milliseconds, as files hold it, and later than the tag's `last_s`.
pub(super) fn after(last_s: f64, time_s: f64) -> f64 {
    let in_ms = |time_s: f64| (time_s * 1000.0).round();
    in_ms(time_s).max(in_ms(last_s) + 1.0) / 1000.0
}
