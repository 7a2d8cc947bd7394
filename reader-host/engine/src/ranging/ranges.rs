//! Which of an observation's ranges can be used.

use std::ops::RangeInclusive;

use crate::{Observation, Range};

/// The fewest ranges that fix a place on the floor.
pub const MIN_RANGES: usize = 3;
/// Kits with a wrong antenna delay read below zero close up, and none reaches this far.
const PLAUSIBLE_M: RangeInclusive<f64> = -2.0..=600.0;

/// The ranges that a kit could really have measured, or `None` for another kind of readings.
pub fn plausible(observation: &Observation) -> Option<Vec<Range>> {
    let mut ranges = observation.readings.ranges()?.to_vec();
    ranges.retain(|range| PLAUSIBLE_M.contains(&range.range_m));
    Some(ranges)
}

/// How many of `ranges` no kit could have measured.
pub fn count_wild(ranges: &[Range]) -> usize {
    (ranges
        .iter()
        .filter(|it| !PLAUSIBLE_M.contains(&it.range_m)))
    .count()
}
