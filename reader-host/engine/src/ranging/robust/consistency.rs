//! How far a round's ranges are from agreeing, in metres.
//!
//! The loss drops a range that does not fit, and then sees nothing wrong with the rest. That is
//! sound only while the rest are too many to agree by chance. Any three ranges nearly agree
//! somewhere, so of four anchors with two swapped, three give a sharp and wrong fix.

use std::ops::RangeInclusive;

use super::round::{OFFSET, Pose, Quadratic, Round};
use crate::Bounds;
use crate::ranging::ranges::MIN_RANGES;

/// The offsets that a wrong antenna delay explains. Beyond them, an offset is only a way to make
/// senseless ranges agree. A delay that was never set makes ranges long, so more is allowed there.
const OFFSETS_M: RangeInclusive<f64> = -1.5..=5.0;
/// An offset above this shows a kit whose antenna delays were never adjusted.
const ADJUSTED_OFFSET_M: f64 = 0.25;
/// Its anchors then differ from each other too: by this share of the excess, up to a limit.
const UNMATCHED_SHARE: f64 = 0.5;
const MOST_UNMATCHED_M: f64 = 0.2;
/// What clear paths leave in the largest residual of a majority, and in the sum of only four. That
/// much is subtracted, so that a sound site has no inconsistency.
const USUAL_MEDIAN_SIGMAS: f64 = 0.45;
const USUAL_SUM_SIGMAS: f64 = 4.0;
/// No place fits if the best ranges miss it by this much, which is more than obstacles add.
const NO_FIT_M: f64 = 1.5;
/// They must also miss it by this many standard deviations, for kits that are coarser than UWB.
const NO_FIT_SIGMAS: f64 = 5.0;

/// As much of an offset as an antenna delay explains.
pub fn credible_offset_m(offset_m: f64) -> f64 {
    offset_m.clamp(*OFFSETS_M.start(), *OFFSETS_M.end())
}

/// The standard deviation of the anchors' own delays, in a kit whose tags have this offset.
pub fn unmatched_m(offset_m: f64) -> f64 {
    (UNMATCHED_SHARE * (offset_m.abs() - ADJUSTED_OFFSET_M)).clamp(0.0, MOST_UNMATCHED_M)
}

/// The size of each range's residual at `pose`, smallest first.
fn residuals_m(round: &Round, pose: &Pose) -> Vec<f64> {
    let mut pose = *pose;
    pose[OFFSET] = credible_offset_m(pose[OFFSET]);
    let links = round.links.iter();
    let mut sizes_m: Vec<_> = links.map(|link| link.residual_m(&pose).abs()).collect();
    sizes_m.sort_unstable_by(f64::total_cmp);
    sizes_m
}

/// How much more than usual a majority of the ranges disagree, the three that any fix uses up
/// aside. This is the scale of least median of squares.
pub fn inconsistency_m(round: &Round, pose: &Pose) -> f64 {
    let mut sizes_m = residuals_m(round, pose);
    // No mistake in the list of anchors explains a residual wider than they span: it is the kit's.
    let span = Bounds::around(round.links.iter().map(|link| link.station.at));
    let span_m = span.map_or(0.0, Bounds::diagonal_m);
    let credible = sizes_m.partition_point(|&size_m| size_m <= span_m.max(NO_FIT_M));
    sizes_m.truncate(credible.max(MIN_RANGES - 1));
    let majority = (sizes_m.len() + MIN_RANGES).div_ceil(2).min(sizes_m.len());
    let sigma_m = round.model.calibration.sigma_m;
    let excess_m = if majority > MIN_RANGES + 1 {
        sizes_m[majority - 1] - USUAL_MEDIAN_SIGMAS * sigma_m
    } else {
        // With one range to spare, an error shows in full on one range or in shares on all four.
        sizes_m[..majority].iter().sum::<f64>() - USUAL_SUM_SIGMAS * sigma_m
    };
    excess_m.max(0.0)
}

/// Whether not even three of the ranges agree with their best fit, or two of only three.
pub fn fits_nowhere(round: &Round, pose: &Pose, fit: &Quadratic) -> bool {
    let needed = MIN_RANGES.min(round.links.len() - 1);
    let limit_m = NO_FIT_M.max(NO_FIT_SIGMAS * round.model.calibration.sigma_m);
    let is_plain = fit.least_weight > 0.5 && OFFSETS_M.contains(&pose[OFFSET]);
    !is_plain && residuals_m(round, pose)[needed - 1] > limit_m
}
