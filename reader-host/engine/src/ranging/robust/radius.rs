//! The radius that holds the truth 95% of the time.
//!
//! A filter's covariance shrinks as rounds pile up, but most of a range's error belongs to the
//! place and is the same in each of them. So the radius rests on what one typical round could tell.

use nalgebra::Matrix4;

use super::consistency::{inconsistency_m, unmatched_m};
use super::round::{OFFSET, Quadratic, Round};

/// Errors that no number of anchors averages out, along each axis: the tape measure that placed
/// them all, and where on the tag its antenna is.
const FLOOR_SIGMA_M: f64 = 0.025;
/// The unknowns that a round's residuals have already been fitted to: x, y, and in part the rest.
const FITTED: f64 = 2.5;
/// How many residuals the expected scatter counts for, beside those observed. A round of
/// three or four ranges has too few to tell its own scatter.
const EXPECTED_RESIDUALS: f64 = 2.0;
/// The mean of [`Quadratic::misfit`] for each unit of weight, if residuals are standard Gaussians.
const GAUSSIAN_MISFIT: f64 = 0.75;
/// The ranges that agree best are the luckiest, and all err by this many times their inconsistency.
const SIGMA_PER_INCONSISTENCY: f64 = 1.9;
/// A gross inconsistency is past what the linearisation holds for. Swapped anchors put a fix up to
/// this many times their inconsistency off.
const RADIUS_PER_INCONSISTENCY: f64 = 1.5;
/// Keeps ratios of inconsistencies finite, and is too little to widen a radius.
const LEAST_INCONSISTENCY_M: f64 = 0.02;

/// What a round, or the average of a tag's latest rounds, says of the error to expect.
#[derive(Clone, Copy)]
pub struct ErrorStatistics {
    information: Matrix4<f64>,
    misfit: f64,
    residuals: f64,
    inconsistency_m: f64,
    /// The inconsistency of the latest round alone.
    latest_inconsistency_m: f64,
    offset_m: f64,
}

impl ErrorStatistics {
    pub fn of(round: &Round, quadratic: &Quadratic) -> Self {
        let inconsistency_m = inconsistency_m(round, &quadratic.about).max(LEAST_INCONSISTENCY_M);
        Self {
            information: quadratic.information,
            misfit: quadratic.misfit,
            residuals: (round.links.len() as f64 * quadratic.mean_weight - FITTED).max(0.0),
            offset_m: quadratic.about[OFFSET],
            inconsistency_m,
            latest_inconsistency_m: inconsistency_m,
        }
    }

    /// Moves `share` of the way to `latest`.
    pub fn blend(&mut self, latest: &Self, share: f64) {
        self.information += (latest.information - self.information) * share;
        self.misfit += (latest.misfit - self.misfit) * share;
        self.residuals += (latest.residuals - self.residuals) * share;
        self.offset_m += (latest.offset_m - self.offset_m) * share;
        // The filter rides out a spike, so an inconsistency counts only if it comes twice running.
        // It is blended by ratio, so that two spikes count for little and a lasting one soon in
        // full.
        let lasting_m = latest.inconsistency_m.min(self.latest_inconsistency_m);
        self.inconsistency_m *= (lasting_m / self.inconsistency_m).powf(share);
        self.latest_inconsistency_m = latest.inconsistency_m;
    }

    /// The radius of a fix from one round, or of one that a filter has with this covariance.
    pub fn radius_m(&self, round: &Round, filtered: Option<&Matrix4<f64>>) -> f64 {
        let calibration = &round.model.calibration;
        // Variances of a range, in units of the one that the information was weighed with.
        let relative = |sigma_m: f64| (sigma_m / calibration.sigma_m).powi(2);
        let expected =
            1.0 + relative(calibration.unseen_sigma_m) + relative(unmatched_m(self.offset_m));
        let observed = (self.misfit / GAUSSIAN_MISFIT + expected * EXPECTED_RESIDUALS)
            / (self.residuals + EXPECTED_RESIDUALS);
        let averaged_out = filtered.map_or(0.0, |_| relative(calibration.jitter_m));
        let inconsistent = relative(SIGMA_PER_INCONSISTENCY * self.inconsistency_m);
        let variance = observed.max(expected).max(inconsistent) - averaged_out;
        let lasting = round.covariance(self.information / variance);
        let covariance = lasting.unwrap_or_default() + filtered.copied().unwrap_or_default();
        // What moves all ranges of a place alike may move its fix in any direction.
        let floor_m2 = (calibration.common_sigma_m.powi(2) / 2.0).max(FLOOR_SIGMA_M.powi(2));
        let [xx, yy] = [0, 1].map(|axis| covariance[(axis, axis)] + floor_m2);
        (round.model.radius_factor * circle_95(xx, covariance[(0, 1)], yy))
            .max(RADIUS_PER_INCONSISTENCY * (self.inconsistency_m - 2.0 * calibration.sigma_m))
    }
}

/// The radius of the circle that holds 95% of a Gaussian with this covariance, to within 1%.
fn circle_95(xx: f64, xy: f64, yy: f64) -> f64 {
    let mean = (xx + yy) / 2.0;
    let half_gap = (((xx - yy) / 2.0).powi(2) + xy * xy).sqrt();
    let (major, minor) = (mean + half_gap, (mean - half_gap).max(0.0));
    let ratio = (minor / major).sqrt();
    major.sqrt() * (1.96 + ratio * ratio * (0.118 + 0.37 * ratio))
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand_chacha::ChaCha8Rng;

    use super::*;
    use crate::ranging::tests::gaussian;

    #[test]
    fn the_circle_holds_95_percent_of_round_and_thin_gaussians() {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        for (shear, rest) in [(0.0, 1.0), (0.0, 0.5), (1.0, 0.0), (0.7, 0.7)] {
            let radius = circle_95(1.0, shear, shear * shear + rest * rest);
            let held = (0..20_000).filter(|_| {
                let x = gaussian(&mut rng);
                x.hypot(shear * x + rest * gaussian(&mut rng)) < radius
            });
            assert!((18_880..19_120).contains(&held.count()));
        }
    }
}
