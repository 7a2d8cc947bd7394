//! An iterated Kalman filter on the ranges themselves, with two interacting models of motion.
//!
//! The state is a [`Pose`] and the velocity on the floor. The velocity is an Ornstein-Uhlenbeck
//! process, slow in one model (a pallet, a trolley) and fast in the other (a forklift, a person
//! turning), and each tag's rounds decide between them. Height and offset are random walks.
//!
//! Rigour is traded for speed in one place: the ranges are weighed and linearised once, for the
//! mixture, and both models are updated with that same quadratic.

use nalgebra::{Matrix4, Matrix6, Vector6};

use super::round::{HEIGHT, OFFSET, Pose, Quadratic, Round};

/// The standard deviation of each model's velocity along an axis.
const SPEEDS_M_S: [f64; 2] = [0.35, 2.0];
/// How long a velocity lasts.
const VELOCITY_MEMORY_S: f64 = 3.0;
/// How long a tag keeps to one model.
const MODEL_MEMORY_S: f64 = 10.0;
const HEIGHT_DRIFT_M2_S: f64 = 0.01;
/// An antenna delay moves by about 2 cm in an hour, with temperature.
const OFFSET_DRIFT_M2_S: f64 = 1e-7;
/// The share of a range's variance that is new in each round. The rest is common to neighbouring
/// rounds, and smoothing it would only make the track lag.
const JITTER_SHARE: f64 = 0.5;
const UPDATE_STEPS: usize = 5;
/// Where the velocity along x is in the state. That along y follows.
const VELOCITY: usize = 4;

#[derive(Clone, Copy)]
struct Gaussian {
    mean: Vector6<f64>,
    covariance: Matrix6<f64>,
}

impl Gaussian {
    /// The Gaussian with the moments of a mixture that has `share` of `other`.
    fn mixed(&self, other: &Self, share: f64) -> Self {
        let gap = other.mean - self.mean;
        Self {
            mean: self.mean + gap * share,
            covariance: self.covariance * (1.0 - share)
                + other.covariance * share
                + gap * (gap.transpose() * (share * (1.0 - share))),
        }
    }

    fn pose(&self) -> (Pose, Matrix4<f64>) {
        (
            self.mean.fixed_rows::<4>(0).into(),
            self.covariance.fixed_view::<4, 4>(0, 0).into(),
        )
    }

    fn predict(&mut self, speed_m_s: f64, elapsed_s: f64) {
        let memories = elapsed_s / VELOCITY_MEMORY_S;
        let lost = -(-memories).exp_m1();
        let (kept, coast_s) = (1.0 - lost, VELOCITY_MEMORY_S * lost);
        let advance = |state: &mut [f64; 6]| {
            for axis in 0..2 {
                state[axis] += coast_s * state[VELOCITY + axis];
                state[VELOCITY + axis] *= kept;
            }
        };
        self.mean.data.0.iter_mut().for_each(advance);
        // F P Fᵀ, for a symmetric P, is F applied to the columns of the transpose of F P.
        self.covariance.data.0.iter_mut().for_each(advance);
        self.covariance.transpose_mut();
        self.covariance.data.0.iter_mut().for_each(advance);

        let variance = speed_m_s * speed_m_s;
        let wander = (2.0 * (memories - lost) - lost * lost).max(0.0);
        for axis in 0..2 {
            let velocity = VELOCITY + axis;
            self.covariance[(axis, axis)] += variance * VELOCITY_MEMORY_S.powi(2) * wander;
            self.covariance[(axis, velocity)] += variance * coast_s * lost;
            self.covariance[(velocity, axis)] += variance * coast_s * lost;
            self.covariance[(velocity, velocity)] += variance * (1.0 - kept * kept);
        }
        self.covariance[(HEIGHT, HEIGHT)] += HEIGHT_DRIFT_M2_S * elapsed_s;
        self.covariance[(OFFSET, OFFSET)] += OFFSET_DRIFT_M2_S * elapsed_s;
    }

    /// Takes in a round, and gives its log-likelihood but for a constant.
    fn update(&mut self, round: &Quadratic) -> Option<f64> {
        let (information, pull) = (round.information / JITTER_SHARE, round.pull / JITTER_SHARE);
        let (pose, pose_covariance) = self.pose();
        let gap = pose - round.about;
        let pull_here = pull - information * gap;
        let narrowing = Matrix4::identity() + information * pose_covariance;
        let with_pose = self.covariance.fixed_columns::<4>(0).into_owned();
        let gain = with_pose * narrowing.try_inverse()?;
        let step = gain * pull_here;
        self.mean += step;
        self.covariance -= gain * information * with_pose.transpose();
        self.covariance = (self.covariance + self.covariance.transpose()) / 2.0;
        let gained = gap.dot(&(pull + pull_here)) + pull_here.dot(&step.fixed_rows::<4>(0));
        Some((gained - narrowing.determinant().ln()) / 2.0).filter(|it| it.is_finite())
    }
}

#[derive(Clone, Copy)]
pub struct Filter {
    slow: Gaussian,
    fast: Gaussian,
    fast_share: f64,
}

impl Filter {
    /// A filter for a tag that may be moving in any direction.
    pub fn new(pose: &Pose, covariance: &Matrix4<f64>) -> Self {
        let [slow, fast] = SPEEDS_M_S.map(|speed_m_s| {
            let mut state = Gaussian {
                mean: pose.fixed_resize(0.0),
                covariance: Matrix6::identity() * speed_m_s * speed_m_s,
            };
            state
                .covariance
                .fixed_view_mut::<4, 4>(0, 0)
                .copy_from(covariance);
            state
        });
        Self {
            slow,
            fast,
            fast_share: 0.5,
        }
    }

    /// The mean and covariance of the pose.
    pub fn pose(&self) -> (Pose, Matrix4<f64>) {
        self.slow.mixed(&self.fast, self.fast_share).pose()
    }

    pub fn predict(&mut self, elapsed_s: f64) {
        // Never quite zero, so that neither model's share can vanish.
        let switching = (-(-2.0 * elapsed_s / MODEL_MEMORY_S).exp_m1() / 2.0).max(1e-6);
        let (stays_fast, slows) = (
            self.fast_share * (1.0 - switching),
            self.fast_share * switching,
        );
        self.fast_share = stays_fast + (1.0 - self.fast_share) * switching;
        [self.slow, self.fast] = [
            slows / (1.0 - self.fast_share),
            stays_fast / self.fast_share,
        ]
        .map(|was_fast| self.slow.mixed(&self.fast, was_fast));
        self.slow.predict(SPEEDS_M_S[0], elapsed_s);
        self.fast.predict(SPEEDS_M_S[1], elapsed_s);
    }

    /// The round's quadratic at the pose that best suits both it and the prediction.
    pub fn weigh(&self, round: &Round) -> Option<Quadratic> {
        let (pose, covariance) = self.pose();
        let prior = covariance.try_inverse()? * JITTER_SHARE;
        Some(round.descend(&pose, &prior, UPDATE_STEPS).0)
    }

    /// Half the squared Mahalanobis distance from the prediction to the place of `pose`.
    pub fn surprise(&self, pose: &Pose) -> Option<f64> {
        let (predicted, covariance) = self.pose();
        let gap = (pose - predicted).xy();
        let information = covariance
            .fixed_view::<2, 2>(0, 0)
            .into_owned()
            .try_inverse()?;
        Some(gap.dot(&(information * gap)) / 2.0)
    }

    /// `None` if the arithmetic has broken down, and the filter with it.
    pub fn update(&mut self, round: &Quadratic) -> Option<()> {
        let lead = self.slow.update(round)? - self.fast.update(round)?;
        let odds_of_slow = (1.0 - self.fast_share) / self.fast_share * lead.min(500.0).exp();
        self.fast_share = (1.0 + odds_of_slow).recip();
        Some(())
    }
}
