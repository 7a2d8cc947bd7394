//! An iterated Kalman filter on the ranges themselves, with the shared [motion
//! model](crate::motion).
//!
//! The state is a [`Pose`] and the velocity on the floor. Height and offset are random walks.
//!
//! Rigour is traded for speed in one place: the ranges are weighed and linearised once, for the
//! mixture, and both modes are updated with that same quadratic.

use nalgebra::Matrix4;

use super::round::{HEIGHT, OFFSET, Pose, Quadratic, Round};
use crate::motion::{Gaussian, Mixture, Mode, MotionModel, normalise};

/// Rounds are sharp and frequent, so they soon tell the modes apart, and neither is favoured.
const MOTION: MotionModel<2> = MotionModel {
    // The slow mode suits a pallet or a trolley, and the fast one a forklift or a person turning.
    modes: [Mode::new(0.35, 0.0, 0.5), Mode::new(2.0, 0.0, 0.5)],
    velocity_memory_s: 3.0,
    // Half of all draws give the same mode again, so a tag keeps to one for about 10 s.
    mode_memory_s: 5.0,
    // Rounds are about a tenth of a second apart, which is too short to get up to speed.
    starts_abruptly: false,
};
/// About 0.1 m in a second, which lets the filter follow a tag that is lifted or climbs.
const HEIGHT_DRIFT_M2_S: f64 = 0.01;
/// An antenna delay moves by about 2 cm in an hour, with temperature.
const OFFSET_DRIFT_M2_S: f64 = 1e-7;
/// The share of a range's variance that is new in each round. The rest is common to neighbouring
/// rounds, and smoothing it would only make the track lag.
const JITTER_SHARE: f64 = 0.5;
/// A descent from the prediction starts close to its goal, and needs few steps.
const UPDATE_STEPS: usize = 5;

#[derive(Clone, Copy)]
pub struct Filter(Mixture<6, 2>);

impl Filter {
    /// A filter for a tag that may be moving in any direction.
    pub fn start(pose: Pose, covariance: Matrix4<f64>) -> Self {
        Self(MOTION.start(Gaussian::padded(pose, covariance)))
    }

    /// A filter with a known position and velocity, and the height and offset that `round` expects.
    pub fn resume(known: Gaussian<4>, round: &Round) -> Self {
        let mut state = known.resized();
        for (part, mean_m, sigma_m) in round.priors() {
            (state.mean[part], state.covariance[(part, part)]) = (mean_m, sigma_m * sigma_m);
        }
        Self(MOTION.resume(state))
    }

    /// The state, whatever the mode.
    pub fn state(&self) -> Gaussian<6> {
        Gaussian::merge(&self.0).1
    }

    /// The mean and covariance of the pose.
    pub fn pose(&self) -> (Pose, Matrix4<f64>) {
        pose_of(&self.state())
    }

    pub fn predict(&mut self, elapsed_s: f64) {
        self.0 = MOTION.mix(&self.0, elapsed_s);
        for ((_, state), mode) in self.0.iter_mut().zip(&MOTION.modes) {
            MOTION.predict(state, mode, elapsed_s);
            state.covariance[(HEIGHT, HEIGHT)] += HEIGHT_DRIFT_M2_S * elapsed_s;
            state.covariance[(OFFSET, OFFSET)] += OFFSET_DRIFT_M2_S * elapsed_s;
        }
    }

    /// The round's quadratic at the pose that best suits both it and the prediction.
    pub fn weigh(&self, round: &Round) -> Option<Quadratic> {
        let (pose, covariance) = self.pose();
        let prior = covariance.try_inverse()? * JITTER_SHARE;
        Some(round.descend(&pose, &prior, UPDATE_STEPS).0)
    }

    /// Half the squared Mahalanobis distance from the prediction to the place of `pose`.
    pub fn surprise(&self, pose: &Pose) -> Option<f64> {
        let predicted = self.state();
        let gap = pose.xy() - predicted.mean.xy();
        Some(gap.dot(&(predicted.position_covariance_m2().try_inverse()? * gap)) / 2.0)
    }

    /// `None` if the arithmetic has broken down, and the filter with it.
    pub fn update(&mut self, round: &Quadratic) -> Option<()> {
        let [(slow_chance, slow), (_, fast)] = &mut self.0;
        let lead = update(slow, round)? - update(fast, round)?;
        // The limit keeps the odds finite.
        *slow_chance *= lead.min(500.0).exp();
        normalise(&mut self.0);
        Some(())
    }
}

fn pose_of(state: &Gaussian<6>) -> (Pose, Matrix4<f64>) {
    let covariance = state.covariance.fixed_view::<4, 4>(0, 0);
    (state.mean.fixed_rows::<4>(0).into(), covariance.into())
}

/// Takes a round into one mode's state, and gives its log-likelihood but for a constant.
fn update(state: &mut Gaussian<6>, round: &Quadratic) -> Option<f64> {
    let (information, score) = (round.information / JITTER_SHARE, round.score / JITTER_SHARE);
    let (pose, pose_covariance) = pose_of(state);
    let gap = pose - round.about;
    let score_here = score - information * gap;
    let narrowing = Matrix4::identity() + information * pose_covariance;
    let with_pose = state.covariance.fixed_columns::<4>(0).into_owned();
    let gain = with_pose * narrowing.try_inverse()?;
    let step = gain * score_here;
    state.mean += step;
    state.covariance -= gain * information * with_pose.transpose();
    state.covariance = (state.covariance + state.covariance.transpose()) / 2.0;
    let gained = gap.dot(&(score + score_here)) + score_here.dot(&step.fixed_rows::<4>(0));
    Some((gained - narrowing.determinant().ln()) / 2.0).filter(|it| it.is_finite())
}
