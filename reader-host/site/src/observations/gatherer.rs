//! Forms scans from signal strengths that each scanner reports in its own time.
//!
//! A new reading opens a window. When that ends, the tag gets an observation with each scanner's
//! latest reading, unless that is overdue. Scanners drop what is weak or far and lose messages, so
//! the others count as unknown. No reading, no observation: a silent tag is not kept alive.

use std::collections::VecDeque;

use plils_engine::{AnchorId, LinkStrength, Strengths, quantile};

use super::to_microseconds;

/// How long a new reading waits for others. It bounds both the delay and the rate of observations.
/// In simulated homes, 2 to 5 s was no better at rest, and up to 1 m worse on a walk.
pub const WINDOW_S: f64 = 1.0;
/// A reading is held for this many of the scanners' periods, which bridges jitter but no loss. In
/// those homes, holding none made the error at rest 15 to 50% larger, and holding longer gained nothing.
const HELD_PERIODS: f64 = 1.2;
/// A longer gap is an absence. It is also how long readings are held until the period is known.
const LONGEST_PERIOD_S: f64 = 150.0;
/// A reading that is later than this is not held up, but from a clock that has started again.
const LONGEST_DELAY_S: f64 = 10.0;
/// The period is the median of this many gaps.
const GAPS: usize = 15;
/// The least time between two observations, which files can still tell apart.
const LEAST_STEP_S: f64 = 0.001;

#[derive(Clone, Debug)]
struct Link {
    anchor: AnchorId,
    heard_s: f64,
    /// The time between its last two readings.
    gap_s: f64,
    /// Of its readings in the last window that had any.
    sum_dbm: f64,
    count: f64,
    is_in_window: bool,
}

/// Gathers one tag's readings. It reads no clock, and times may be on any scale.
#[derive(Clone, Debug, Default)]
pub struct Gatherer {
    links: Vec<Link>,
    gaps_s: VecDeque<f64>,
    /// The time of the open window's first reading.
    opened_s: Option<f64>,
    newest_s: Option<f64>,
}

impl Gatherer {
    /// Takes a reading, and gives the scan before it if that is now complete.
    pub fn add(&mut self, time_s: f64, reading: LinkStrength) -> Option<(f64, Strengths)> {
        let has_restarted = (self.newest_s).is_some_and(|it| time_s < it - LONGEST_DELAY_S);
        let is_over = has_restarted || self.due_s().is_some_and(|due_s| time_s >= due_s);
        let complete = if is_over { self.take() } else { None };
        if has_restarted {
            *self = Self::default();
        }
        let least_step_s = self.opened_s.map_or(LEAST_STEP_S, |_| 0.0);
        let earliest_s = self.newest_s.map(|it| to_microseconds(it + least_step_s));
        let time_s = earliest_s.map_or(time_s, |earliest_s| time_s.max(earliest_s));
        self.newest_s = Some(time_s);
        self.opened_s.get_or_insert(time_s);
        self.hold(time_s, reading);
        complete
    }

    fn hold(&mut self, time_s: f64, LinkStrength { anchor, rssi_dbm }: LinkStrength) {
        let mut link = Link {
            anchor,
            heard_s: time_s,
            gap_s: f64::INFINITY,
            sum_dbm: rssi_dbm,
            count: 1.0,
            is_in_window: true,
        };
        let index = match self.links.binary_search_by_key(&anchor, |it| it.anchor) {
            Ok(index) => index,
            Err(index) => return self.links.insert(index, link),
        };
        let old = &self.links[index];
        link.gap_s = time_s - old.heard_s;
        if old.is_in_window {
            (link.sum_dbm, link.count) = (old.sum_dbm + rssi_dbm, old.count + 1.0);
        }
        // It takes two long gaps in a row to tell of a slow scanner, and not of a loss or an absence.
        if self.gaps_s.len() == GAPS {
            self.gaps_s.pop_front();
        }
        self.gaps_s.push_back(link.gap_s.min(old.gap_s));
        self.links[index] = link;
    }

    /// When the open window ends, if there is one.
    pub fn due_s(&self) -> Option<f64> {
        Some(self.opened_s? + WINDOW_S)
    }

    /// Ends the open window, and gives its scan with the time of its last reading.
    pub fn take(&mut self) -> Option<(f64, Strengths)> {
        let time_s = self.opened_s.take().and(self.newest_s)?;
        let held_s = HELD_PERIODS * self.period_s().unwrap_or(LONGEST_PERIOD_S);
        (self.links).retain(|link| time_s - link.heard_s <= LONGEST_PERIOD_S);
        let fresh = |link: &mut Link| {
            let is_fresh = std::mem::take(&mut link.is_in_window) || time_s - link.heard_s < held_s;
            is_fresh.then(|| LinkStrength {
                anchor: link.anchor,
                rssi_dbm: (100.0 * link.sum_dbm / link.count).round() / 100.0,
            })
        };
        let links = self.links.iter_mut().filter_map(fresh).collect();
        Some((time_s, Strengths { links, cut: true }))
    }

    /// The usual time from one of a scanner's readings of this tag to its next, once that is known.
    pub fn period_s(&self) -> Option<f64> {
        let gaps_s = self.gaps_s.iter().filter(|&&it| it <= LONGEST_PERIOD_S);
        quantile(&mut Vec::from_iter(gaps_s.copied()), 0.5)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each scan as `time: anchor=strength …`.
    fn scans(readings: impl IntoIterator<Item = (f64, u16, f64)>) -> Vec<String> {
        let mut gatherer = Gatherer::default();
        let add = |(time_s, anchor, rssi_dbm)| {
            let anchor = AnchorId(anchor);
            gatherer.add(time_s, LinkStrength { anchor, rssi_dbm })
        };
        let mut scans = Vec::from_iter(readings.into_iter().filter_map(add));
        scans.extend(gatherer.take());
        assert_eq!(gatherer.take(), None, "a scan needs a new reading");
        let written = |(time_s, scan): (f64, Strengths)| {
            assert!(scan.cut);
            let links = (scan.links.iter()).map(|it| format!(" {}={}", it.anchor.0, it.rssi_dbm));
            format!("{time_s}:{}", String::from_iter(links))
        };
        scans.into_iter().map(written).collect()
    }

    #[test]
    fn a_reading_is_held_until_its_scanner_is_overdue_however_slow_that_is() {
        for period_s in [6.0, 66.0] {
            let readings = [0, 1, 0, 1, 0, 0, 0].into_iter().zip([0, 1, 2, 3, 4, 6, 8]);
            let reading = |(anchor, halves)| (f64::from(halves) * period_s / 2.0, anchor, -60.0);
            let has_both = |scan: &String| scan.ends_with("0=-60 1=-60");
            let held = Vec::from_iter(scans(readings.map(reading)).iter().map(has_both));
            assert_eq!(held, [false, true, true, true, true, false, false]);
        }
    }

    #[test]
    fn fast_readings_are_averaged_at_a_bounded_rate() {
        let reading = |step: u16| (f64::from(step) / 8.0, 0, -60.0 - f64::from(step % 2));
        let scans = scans((0..800).map(reading));
        assert_eq!(scans.len() as f64, 100.0 / WINDOW_S);
        assert!(scans.iter().all(|scan| scan.ends_with(": 0=-60.5")));
    }

    #[test]
    fn a_late_reading_is_used_and_a_restarted_clock_forgets() {
        let readings = [(50.0, 0, -60.0), (49.0, 1, -70.0), (0.0, 2, -80.0)];
        assert_eq!(scans(readings), ["50: 0=-60 1=-70", "0: 2=-80"]);
    }

    #[test]
    fn an_absence_does_not_change_the_period() {
        let mut gatherer = Gatherer::default();
        for time_s in [0.0, 5.0, 10.0, 130.0] {
            for anchor in (0..20).map(AnchorId) {
                let rssi_dbm = -60.0;
                gatherer.add(time_s, LinkStrength { anchor, rssi_dbm });
            }
        }
        assert_eq!(gatherer.period_s(), Some(5.0));
    }
}
