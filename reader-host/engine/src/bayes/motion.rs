//! Follows a tag with several models of its motion at once (an interacting multiple model filter).
//!
//! Each gait has a Gaussian over position and velocity, in which the velocity forgets itself
//! (an Ornstein-Uhlenbeck process). A window's evidence is far from Gaussian, so it is applied cell
//! by cell, and only the result is reduced to a Gaussian again. One more hypothesis, that the tag
//! has been carried anywhere, lets a lost track start again.

use std::array;
use std::f64::consts::TAU;

use nalgebra::{Matrix2, Matrix4, Vector4};
use wide::f32x8;

use super::posterior::{Evidence, Moments};

/// A way of moving. Both figures are along each axis.
struct Gait {
    speed_m_s: f64,
    /// A random walk on top of the velocity.
    wander_m_per_root_s: f64,
    /// The chance of this gait when a tag changes its gait.
    share: f64,
}

/// Errors that drift slowly look like a tag at rest, which a filter then follows too late. So rest
/// starts out unlikely, and is believed only where windows are sharp enough to prove it.
const GAITS: [Gait; 4] = [
    Gait::new(0.001, 0.05, 0.005),
    // Roaming: anything slow or erratic.
    Gait::new(0.01, 0.75, 0.925),
    // Walking and driving in straight lines.
    Gait::new(0.7, 0.3, 0.05),
    Gait::new(2.2, 1.0, 0.02),
];

impl Gait {
    const fn new(speed_m_s: f64, wander_m_per_root_s: f64, share: f64) -> Self {
        Self {
            speed_m_s,
            wander_m_per_root_s,
            share,
        }
    }
}

/// How long a velocity lasts.
const STRAIGHT_S: f64 = 4.0;
/// How long a gait lasts without fresh evidence for it.
const GAIT_S: f64 = 2.0;
/// The chance per second that the track is wrong altogether.
const LOSS_PER_S: f64 = 1e-3;
/// After this long unheard, nothing is known of a tag.
pub const FORGOTTEN_S: f64 = 120.0;

/// x, y and their rates.
#[derive(Clone, Copy)]
struct State {
    mean: Vector4<f64>,
    covariance: Matrix4<f64>,
}

impl State {
    fn at(found: &Moments, gait: &Gait) -> Self {
        let mut covariance = Matrix4::identity() * gait.speed_m_s.powi(2);
        covariance
            .fixed_view_mut::<2, 2>(0, 0)
            .copy_from(&found.covariance_m2);
        Self {
            mean: Vector4::new(found.mean_m.x, found.mean_m.y, 0.0, 0.0),
            covariance,
        }
    }

    /// The Gaussian with the moments of a mixture, and the mixture's weight.
    fn merge(parts: &[(f64, Self)]) -> (f64, Self) {
        let total: f64 = parts.iter().map(|(weight, _)| weight).sum();
        let mean: Vector4<f64> = parts
            .iter()
            .map(|(weight, part)| part.mean * (weight / total))
            .sum();
        let about_mean = |(weight, part): &(f64, Self)| {
            (part.covariance + (part.mean - mean) * (part.mean - mean).transpose())
                * (weight / total)
        };
        let covariance = parts.iter().map(about_mean).sum();
        (total, Self { mean, covariance })
    }

    fn advanced(self, elapsed_s: f64, gait: &Gait) -> Self {
        let (lasted, variance) = (elapsed_s / STRAIGHT_S, gait.speed_m_s.powi(2));
        let gone = -(-lasted).exp_m1();
        let step = Matrix2::new(1.0, STRAIGHT_S * gone, 0.0, 1.0 - gone);
        let in_both = variance * STRAIGHT_S * gone * gone;
        let in_position = variance * STRAIGHT_S.powi(2) * (2.0 * (lasted - gone) - gone * gone)
            + gait.wander_m_per_root_s.powi(2) * elapsed_s;
        let noise = Matrix2::new(
            in_position,
            in_both,
            in_both,
            variance * gone * (2.0 - gone),
        );
        let step = step.kronecker(&Matrix2::identity());
        Self {
            mean: step * self.mean,
            covariance: step * self.covariance * step.transpose()
                + noise.kronecker(&Matrix2::identity()),
        }
    }

    fn position_covariance_m2(&self) -> Matrix2<f64> {
        self.covariance.fixed_view::<2, 2>(0, 0).into()
    }

    /// Widens the position until it spans cells, since sums over them stand for its integrals.
    fn widen_to(&mut self, least_m2: f64) {
        let spread = self.position_covariance_m2();
        let half = spread.trace() / 2.0;
        let narrowest_m2 = half - (half * half - spread.determinant()).max(0.0).sqrt();
        for axis in 0..2 {
            self.covariance[(axis, axis)] += (least_m2 - narrowest_m2).max(0.0);
        }
    }

    /// Takes the position that was found, and the velocity that goes with it.
    fn corrected(self, precision: Matrix2<f64>, found: &Moments) -> Self {
        let gain = self.covariance.fixed_columns::<2>(0) * precision;
        let change = found.covariance_m2 - self.position_covariance_m2();
        Self {
            mean: self.mean + gain * (found.mean_m - self.mean.xy()),
            covariance: self.covariance + gain * change * gain.transpose(),
        }
    }
}

/// Each gait's chance and state.
pub struct Motion([(f64, State); GAITS.len()]);

impl Motion {
    /// A track that starts from one window's posterior.
    pub fn start(found: &Moments) -> Self {
        Self(GAITS.map(|gait| (gait.share, State::at(found, &gait))))
    }

    /// Moves on by `elapsed_s`, takes in a window, and returns the posterior on its cells.
    /// `prior_mass` is the sum of the prior over the whole site.
    pub fn follow(&mut self, elapsed_s: f64, evidence: &Evidence, prior_mass: f64) -> Vec<f32x8> {
        let cell_m2 = evidence.cell_size.x_m * evidence.cell_size.y_m;
        let lost_per_cell = LOSS_PER_S * elapsed_s.max(0.1) / prior_mass;
        let mut posterior = evidence.weights();
        let anywhere = evidence.moments(&posterior);
        for weight in &mut posterior {
            *weight *= f32x8::splat(lost_per_cell as f32);
        }
        self.0 = array::from_fn(|index| {
            let (gait, (chance, before)) = (&GAITS[index], self.entering(index, elapsed_s));
            let mut state = before.advanced(elapsed_s, gait);
            // The prior shaped the old position already, and may act only on what is new.
            let old_share =
                before.position_covariance_m2().trace() / state.position_covariance_m2().trace();
            state.widen_to(cell_m2 / 4.0);
            let spread_m2 = state.position_covariance_m2();
            let precision = spread_m2.try_inverse().unwrap_or_default();
            let weights =
                evidence.weights_near(state.mean.xy(), precision, (1.0 - old_share).max(0.02));
            let found = evidence.moments(&weights);
            let scale = chance * cell_m2 / (TAU * spread_m2.determinant().sqrt());
            for (sum, &weight) in posterior.iter_mut().zip(&weights) {
                *sum += weight * scale.max(1e-10) as f32;
            }
            State::merge(&[
                (scale * found.mass, state.corrected(precision, &found)),
                (
                    gait.share * lost_per_cell * anywhere.mass,
                    State::at(&anywhere, gait),
                ),
            ])
        });
        let total: f64 = self.0.iter().map(|(weight, _)| weight).sum();
        self.0.iter_mut().for_each(|(weight, _)| *weight /= total);
        posterior
    }

    /// The chance of being in a gait after `elapsed_s`, and the state from which it is entered.
    fn entering(&self, to: usize, elapsed_s: f64) -> (f64, State) {
        let kept = (-elapsed_s / GAIT_S).exp();
        let parts: [_; GAITS.len()] = array::from_fn(|from| {
            let (chance, mut state) = self.0[from];
            let stays = if from == to { kept } else { 0.0 };
            // A tag that sets off is at its new speed within the window.
            let faster = (GAITS[to].speed_m_s.powi(2) - GAITS[from].speed_m_s.powi(2)).max(0.0);
            state.covariance += Matrix4::from_diagonal(&Vector4::new(0.0, 0.0, faster, faster));
            (chance * (stays + (1.0 - kept) * GAITS[to].share), state)
        });
        State::merge(&parts)
    }
}
