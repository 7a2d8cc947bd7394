//! Puts the backlogs of several forwarders into one order of time.
//!
//! After the broker has been out, each forwarder sends its minutes of bytes within moments. A tag
//! that moved between them can be followed only in order, so late bytes wait a little for the rest.

use std::collections::VecDeque;
use std::time::Duration;

use super::{Arrival, Signal};
use crate::ingest::broker::RETRY;

/// Bytes that are later than this are part of a backlog.
const LATE_S: f64 = 3.0;
/// By then a forwarder that can reach the broker has done so, and has been asked for its backlog.
const LONGEST_HOLD: Duration = RETRY.saturating_mul(3);

/// Times are uptimes.
#[derive(Default)]
struct Queue {
    waiting: VecDeque<Arrival>,
    /// For a forwarded port, when its newest bytes were read. It can bring none older.
    reached: Option<Duration>,
}

pub(super) struct Merge(Vec<Queue>);

fn read_at((_, at, signal): &Arrival) -> Option<Duration> {
    let Signal::Bytes(_, delay) = signal else {
        return None;
    };
    Some(at.saturating_sub(Duration::try_from_secs_f64(delay.least_s).unwrap_or_default()))
}

impl Merge {
    /// Takes whether each port is forwarded.
    pub fn new(forwarded: impl Iterator<Item = bool>) -> Self {
        let queue = |is_forwarded: bool| Queue {
            reached: is_forwarded.then_some(Duration::ZERO),
            ..Queue::default()
        };
        Self(forwarded.map(queue).collect())
    }

    pub fn push(&mut self, arrival: Arrival) {
        let queue = &mut self.0[arrival.0.0];
        queue.reached = queue.reached.map(|old| read_at(&arrival).unwrap_or(old));
        queue.waiting.push_back(arrival);
    }

    /// The earliest arrival that need wait no longer. Each port's come in their own order.
    pub fn pop(&mut self, uptime: Duration) -> Option<Arrival> {
        let all_reached = self.0.iter().filter_map(|queue| queue.reached).min();
        let is_due = |arrival: &Arrival| match &arrival.2 {
            Signal::Bytes(_, delay) if delay.least_s > LATE_S => {
                all_reached.is_none_or(|it| Some(it) >= read_at(arrival))
                    || uptime >= arrival.1 + LONGEST_HOLD
            }
            _ => true,
        };
        let due = self.0.iter_mut().map(|queue| &mut queue.waiting);
        let due = due.filter(|waiting| waiting.front().is_some_and(is_due));
        due.min_by_key(|waiting| read_at(&waiting[0]))?.pop_front()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ingest::devices::{Delay, PortId};

    fn add(merge: &mut Merge, port: usize, read_s: u64, at_s: u64) {
        let late_s = (at_s - read_s) as f64;
        let delay = Delay {
            least_s: late_s,
            most_s: late_s,
        };
        let bytes = Signal::Bytes(Vec::new(), delay);
        merge.push((PortId(port), Duration::from_secs(at_s), bytes));
    }

    fn taken_s(merge: &mut Merge, uptime_s: u64) -> Vec<u64> {
        let taken = std::iter::from_fn(|| merge.pop(Duration::from_secs(uptime_s)));
        taken.map(|it| read_at(&it).unwrap().as_secs()).collect()
    }

    #[test]
    fn backlogs_are_merged_and_a_near_port_never_waits() {
        let mut merge = Merge::new([true, true, false].into_iter());
        for read_s in [10, 30, 100] {
            add(&mut merge, 0, read_s, 100);
        }
        add(&mut merge, 2, 101, 101);
        assert_eq!(taken_s(&mut merge, 101), [101]);
        for read_s in [20, 40, 102] {
            add(&mut merge, 1, read_s, 102);
        }
        assert_eq!(taken_s(&mut merge, 102), [10, 20, 30, 40, 100, 102]);
    }

    #[test]
    fn a_forwarder_that_stays_away_holds_a_backlog_for_only_seconds() {
        let mut merge = Merge::new([true, true].into_iter());
        for read_s in [10, 100] {
            add(&mut merge, 0, read_s, 100);
        }
        assert!(taken_s(&mut merge, 105).is_empty());
        assert_eq!(taken_s(&mut merge, 106), [10, 100]);
    }
}
