//! Follows a tag from window to window, with the shared [motion model](crate::motion).
//!
//! A window's evidence is far from Gaussian, so it is applied cell by cell, and only the result is
//! reduced to a Gaussian again. One more hypothesis, that the tag has been carried anywhere, lets a
//! lost track start again.

use std::f64::consts::TAU;

use nalgebra::Matrix2;
use wide::f32x8;

use super::posterior::{Evidence, Moments};
use crate::motion::{Gaussian, Mixture, Mode, MotionModel, normalise};

/// Most tags roam, so a track starts out agile, and is smoothed only as far as its windows allow.
const MOTION: MotionModel<4> = MotionModel {
    modes: [
        // Errors that drift slowly look like a tag at rest, which a filter then follows too late.
        // So rest starts out unlikely, and is believed only where windows are sharp enough.
        Mode::new(0.001, 0.05, 0.005),
        // Roaming covers anything slow or erratic.
        Mode::new(0.01, 0.75, 0.925),
        // Walking and driving go in straight lines.
        Mode::new(0.7, 0.3, 0.05),
        Mode::new(2.2, 1.0, 0.02),
    ],
    // Indoors, a straight stretch ends within a few metres.
    velocity_memory_s: 4.0,
    mode_memory_s: 2.0,
    // Windows are about a second apart, in which a tag that sets off reaches its speed.
    starts_abruptly: true,
};

/// The chance per second that a track is wrong altogether. It is low, so that a window which
/// also fits near the track does not move it, and yet a tag that was carried elsewhere is found.
const LOSS_PER_S: f64 = 1e-3;
/// The chance that a track from another model is wrong under this one. Correcting the anchors can
/// move every position, and nothing says whether it did, so the first window decides.
const LOSS_AT_HANDOVER: f64 = 0.5;

pub struct Filter {
    modes: Mixture<4, 4>,
    /// The least chance, at the next window, that the track is wrong.
    least_loss: f64,
}

impl Filter {
    /// A track that starts from one window's posterior.
    pub fn start(found: &Moments) -> Self {
        let (modes, least_loss) = (MOTION.start(found.state()), 0.0);
        Self { modes, least_loss }
    }

    /// A track that goes on from another model's.
    pub fn resume(state: Gaussian<4>) -> Self {
        let (modes, least_loss) = (MOTION.resume(state), LOSS_AT_HANDOVER);
        Self { modes, least_loss }
    }

    /// Position and velocity, whatever the mode.
    pub fn state(&self) -> Gaussian<4> {
        Gaussian::merge(&self.modes).1
    }

    /// Moves on by `elapsed_s`, takes in a window, and returns the posterior on its cells.
    /// `prior_mass` is the sum of the prior over the whole site.
    pub fn follow(&mut self, elapsed_s: f64, evidence: &Evidence, prior_mass: f64) -> Vec<f32x8> {
        let cell_m2 = evidence.cell_size.x_m * evidence.cell_size.y_m;
        let loss = (LOSS_PER_S * elapsed_s.max(0.1)).max(std::mem::take(&mut self.least_loss));
        let lost_per_cell = loss / prior_mass;
        let mut posterior = evidence.weights();
        let anywhere = evidence.moments(&posterior);
        for weight in &mut posterior {
            *weight *= f32x8::splat(lost_per_cell as f32);
        }
        self.modes = MOTION.mix(&self.modes, elapsed_s);
        for ((chance, state), mode) in self.modes.iter_mut().zip(&MOTION.modes) {
            // The prior shaped the old position already, and may act only on what is new.
            let before_m2 = state.position_covariance_m2().trace();
            MOTION.predict(state, mode, elapsed_s);
            let new_share = (1.0 - before_m2 / state.position_covariance_m2().trace()).max(0.02);
            let predicted = spanning(*state, cell_m2 / 4.0);
            let spread_m2 = predicted.position_covariance_m2();
            let precision = spread_m2.try_inverse().unwrap_or_default();
            let weights = evidence.weights_near(predicted.position(), precision, new_share);
            let found = evidence.moments(&weights);
            let scale = *chance * cell_m2 / (TAU * spread_m2.determinant().sqrt());
            for (sum, &weight) in posterior.iter_mut().zip(&weights) {
                *sum += weight * scale.max(1e-10) as f32;
            }
            let lost = mode.share * lost_per_cell * anywhere.mass;
            (*chance, *state) = Gaussian::merge(&[
                (lost, anywhere.state().moving_as(mode)),
                (scale * found.mass, corrected(predicted, precision, &found)),
            ]);
        }
        normalise(&mut self.modes);
        posterior
    }
}

/// Widens the position until it spans cells, since sums over them stand for its integrals.
fn spanning(state: Gaussian<4>, least_m2: f64) -> Gaussian<4> {
    let spread = state.position_covariance_m2();
    let half = spread.trace() / 2.0;
    let narrowest_m2 = half - (half * half - spread.determinant()).max(0.0).sqrt();
    state.widened(0, (least_m2 - narrowest_m2).max(0.0))
}

/// Takes the position that was found, and the velocity that goes with it.
fn corrected(state: Gaussian<4>, precision: Matrix2<f64>, found: &Moments) -> Gaussian<4> {
    let gain = state.covariance.fixed_columns::<2>(0) * precision;
    let change = found.covariance_m2 - state.position_covariance_m2();
    Gaussian {
        mean: state.mean + gain * (found.mean - state.position()).to_vector(),
        covariance: state.covariance + gain * change * gain.transpose(),
    }
}

#[cfg(test)]
mod tests {
    use super::super::posterior::tests::peaks;
    use super::*;
    use crate::Point;

    fn started(at: Point) -> Filter {
        let evidence = peaks(&[(at, 0.3, 1.0)]);
        Filter::start(&evidence.moments(&evidence.weights()))
    }

    #[test]
    fn gaussian_evidence_gives_the_kalman_update() {
        let mut filter = started(Point::new(3.0, 3.0));
        filter.follow(0.0, &peaks(&[(Point::new(3.4, 3.0), 0.3, 1.0)]), 4096.0);
        let state = filter.state();
        assert!(state.position().distance_m(Point::new(3.2, 3.0)) < 1e-3);
        assert!((state.position_covariance_m2() - Matrix2::identity() * 0.045).norm() < 1e-3);
    }

    #[test]
    fn a_steady_walk_shows_in_the_velocity() {
        let mut filter = started(Point::new(1.0, 3.0));
        for step in 1..=4 {
            filter.follow(
                1.0,
                &peaks(&[(Point::new(1.0 + 1.2 * f64::from(step), 3.0), 0.1, 1.0)]),
                4096.0,
            );
        }
        let mean = filter.state().mean;
        assert!(mean[2] > 0.4 && mean[3].abs() < 0.01, "{mean}");
    }

    #[test]
    fn a_far_peak_is_ignored_beside_a_near_one_and_taken_alone() {
        let (near, far) = (Point::new(1.0, 1.0), Point::new(5.5, 5.5));
        for (evidence, expected) in [
            (peaks(&[(near, 0.3, 0.2), (far, 0.3, 1.0)]), near),
            (peaks(&[(far, 0.3, 1.0)]), far),
        ] {
            let weights = started(near).follow(0.1, &evidence, 4096.0);
            assert!(evidence.estimate(&weights).position.distance_m(expected) < 0.05);
        }
    }
}
