//! Another machine's clock, known only by the stamps on its messages.
//!
//! A message's *lag* is its time of arrival on our clock less its stamp: the offset between the
//! clocks, plus a delay that is never negative. So the least lag is the offset, and a message that
//! lags more was held up. Clocks also drift, pause and restart, which raises every lag for good.
//! That is told from a stall by how it ends: a stall's backlog drains, and lags fall again.

use std::ops::RangeInclusive;

/// Messages come in the order of their stamps, give or take this. Any further back, the clock has
/// restarted or wrapped.
const DISORDER_S: f64 = 0.5;
/// Lags that fall by this share of the time that passes are those of a backlog. It is far above
/// any crystal's drift.
const DRAINING: f64 = 0.1;

/// The lags of a stretch of time, at whose end the offset may be raised.
#[derive(Clone, Copy, Debug)]
struct Stretch {
    began_s: f64,
    first_lag_s: f64,
    least_lag_s: f64,
}

#[derive(Clone, Copy, Debug)]
struct Estimate {
    offset_s: f64,
    newest_stamp_s: f64,
    stretch: Stretch,
}

/// Tells when messages were sent, from their stamps.
#[derive(Clone, Copy, Debug)]
pub struct RemoteClock {
    patience_s: f64,
    estimate: Option<Estimate>,
}

impl RemoteClock {
    /// A clock that is taken to have fallen behind when all of its messages are late for
    /// `patience_s`.
    pub const fn new(patience_s: f64) -> Self {
        Self {
            patience_s,
            estimate: None,
        }
    }

    /// Starts afresh, as for another machine.
    pub fn forget(&mut self) {
        self.estimate = None;
    }

    /// Our time for `stamp_s`, which came at some time within `arrived_s`. It is never after that.
    pub fn sent_s(&mut self, stamp_s: f64, arrived_s: &RangeInclusive<f64>) -> f64 {
        let now_s = *arrived_s.end();
        let (least_lag_s, lag_s) = (arrived_s.start() - stamp_s, now_s - stamp_s);
        let fresh = Stretch {
            began_s: now_s,
            first_lag_s: lag_s,
            least_lag_s,
        };
        (self.estimate).take_if(|estimate| stamp_s < estimate.newest_stamp_s - DISORDER_S);
        let estimate = self.estimate.get_or_insert(Estimate {
            offset_s: lag_s,
            newest_stamp_s: stamp_s,
            stretch: fresh,
        });
        let stretch = &mut estimate.stretch;
        stretch.least_lag_s = stretch.least_lag_s.min(least_lag_s);
        let lasted_s = now_s - stretch.began_s;
        if lasted_s >= self.patience_s {
            if stretch.first_lag_s - lag_s < DRAINING * lasted_s {
                estimate.offset_s = estimate.offset_s.max(stretch.least_lag_s);
            }
            *stretch = fresh;
        }
        estimate.offset_s = estimate.offset_s.min(lag_s);
        estimate.newest_stamp_s = estimate.newest_stamp_s.max(stamp_s);
        now_s - (lag_s - estimate.offset_s)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The errors of a message each second, given each one's stamp and time of arrival.
    fn errors_s(seconds: u32, message: impl Fn(f64) -> (f64, f64)) -> Vec<f64> {
        let mut clock = RemoteClock::new(3.0);
        let error_s = |sent_s: f64| {
            let (stamp_s, arrived_s) = message(sent_s);
            (clock.sent_s(stamp_s, &(arrived_s..=arrived_s)) - sent_s).abs()
        };
        (0..seconds).map(f64::from).map(error_s).collect()
    }

    fn worst(errors_s: &[f64]) -> f64 {
        errors_s.iter().copied().fold(0.0, f64::max)
    }

    #[test]
    fn a_backlog_keeps_its_times_whether_it_drains_at_once_or_slowly() {
        for pace in [0.0, 0.5] {
            let stalled = |sent_s: f64| {
                let held_until_s = if sent_s > 10.0 { 24.0 } else { 0.0 };
                let drained_s = held_until_s + pace * (sent_s - 11.0);
                (sent_s + 500.0, sent_s.max(drained_s))
            };
            assert!(worst(&errors_s(60, stalled)) < 1e-6, "{pace}");
        }
    }

    #[test]
    fn drift_is_followed_for_a_day_either_way() {
        for rate in [0.9995, 1.0005] {
            assert!(worst(&errors_s(86_400, |sent_s| (sent_s * rate, sent_s))) < 0.01);
        }
    }

    #[test]
    fn a_clock_that_jumps_is_followed_at_once_and_one_that_paused_soon() {
        for jump_s in [-5000.0, 5000.0] {
            let jumping = |sent_s| (sent_s + if sent_s > 10.0 { jump_s } else { 0.0 }, sent_s);
            assert!(worst(&errors_s(30, jumping)) < 1e-6);
        }
        let paused = |sent_s: f64| (sent_s.min(10.0).max(sent_s - 8.0), sent_s);
        assert!(worst(&errors_s(40, paused)[24..]) < 1e-6);
    }

    #[test]
    fn one_stall_after_another_is_no_paused_clock_if_the_port_knows_of_them() {
        let mut clock = RemoteClock::new(3.0);
        clock.sent_s(0.0, &(0.0..=0.0));
        assert_eq!(clock.sent_s(1.0, &(0.0..=20.0)), 1.0);
        assert_eq!(clock.sent_s(21.0, &(20.0..=40.0)), 21.0);
    }
}
