//! How often a tag ranges, which no kit says, and the times of rounds that no clock has stamped.

use std::ops::RangeInclusive;

/// Two gaps that differ by less than this share are of one rate.
const AGREEMENT: f64 = 0.3;
/// The weight of one gap in the period, which evens out the jitter of a USB port.
const SMOOTHING: f64 = 0.1;
/// A longer gap is an absence. The slowest setting of any kit is a minute.
const LONGEST_PERIOD_S: f64 = 600.0;
/// A tag that has missed this many rounds has stopped.
const MOST_MISSED: f64 = 3.0;
/// Rounds that fill this share of a stall went on all through it: the period was a little off, or
/// some were lost.
const FILLING: f64 = 0.85;

/// One tag's rate.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Cadence {
    period_s: Option<f64>,
    last_gap_s: f64,
    /// The longest period that two gaps in a row have shown.
    slowest_s: f64,
}

impl Cadence {
    pub fn period_s(&self) -> Option<f64> {
        self.period_s
    }

    pub fn slowest_s(&self) -> f64 {
        self.slowest_s
    }

    /// Takes the time from one round to the next. It takes two alike to change the rate, so that
    /// an absence does not.
    pub fn learn(&mut self, gap_s: f64) {
        let agrees = |other_s: f64| (gap_s - other_s).abs() < AGREEMENT * other_s;
        let is_repeated = agrees(std::mem::replace(&mut self.last_gap_s, gap_s));
        if gap_s > LONGEST_PERIOD_S {
            return;
        }
        self.period_s = Some(match self.period_s {
            Some(period_s) if agrees(period_s) => period_s + SMOOTHING * (gap_s - period_s),
            Some(period_s) if !is_repeated => period_s,
            _ => gap_s,
        });
        if is_repeated {
            self.slowest_s = self.slowest_s.max(gap_s);
        }
    }

    /// The times of rounds that came together within `came_s`. `counts` has, for each, how many
    /// rounds on it is from the one at `last_s`.
    pub fn spread(&self, last_s: f64, counts: &[f64], came_s: &RangeInclusive<f64>) -> Vec<f64> {
        let (earliest_s, latest_s) = (*came_s.start(), *came_s.end());
        let total = counts.last().copied().unwrap_or(1.0);
        let was_stalled = earliest_s < latest_s;
        match self.period_s {
            // The tag may have left during the stall, and a full port drops the newest bytes. So
            // count from the start.
            Some(period_s) if was_stalled && last_s + MOST_MISSED * period_s >= earliest_s => {
                let start_s = last_s.min(earliest_s);
                let span_s = latest_s - start_s;
                let filling_s = span_s / (total + 1.0);
                let step_s = if period_s >= FILLING * filling_s {
                    period_s.max(filling_s).min(span_s / total)
                } else {
                    period_s
                };
                counts.iter().map(|it| start_s + it * step_s).collect()
            }
            period_s => {
                let since_s = if was_stalled { earliest_s } else { last_s };
                let even_s = ((latest_s - since_s) / total).max(0.0);
                let step_s = match period_s {
                    Some(period_s) => period_s.min(even_s),
                    None => (latest_s - earliest_s) / total,
                };
                (counts.iter().map(|it| latest_s - (total - it) * step_s)).collect()
            }
        }
    }
}
