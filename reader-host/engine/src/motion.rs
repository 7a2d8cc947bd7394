//! How tags move: the process model of every filter, as an interacting multiple model (IMM).
//!
//! A tag is in one of several modes, such as at rest or driving, and switches between them at
//! random. In each mode its velocity is an Ornstein-Uhlenbeck process, and its position takes a
//! random walk on top of that. Each method brings its own modes and its own measurement update.

use std::array;

use nalgebra::{Matrix2, SMatrix, SVector};

use crate::statistics::decayed_share;
use crate::{Point, Velocity};

/// One way of moving. Speed and wander are standard deviations along each axis.
#[derive(Clone, Copy)]
pub(crate) struct Mode {
    pub speed_m_s: f64,
    pub wander_m_per_root_s: f64,
    /// The chance of this mode at the start of a track, and whenever the mode is drawn anew.
    pub share: f64,
}

impl Mode {
    pub const fn new(speed_m_s: f64, wander_m_per_root_s: f64, share: f64) -> Self {
        Self {
            speed_m_s,
            wander_m_per_root_s,
            share,
        }
    }
}

/// The modes of a filter, and how long things last in it.
pub(crate) struct MotionModel<const MODES: usize> {
    pub modes: [Mode; MODES],
    /// The time constant with which a velocity is forgotten.
    pub velocity_memory_s: f64,
    /// The mean time until the mode is drawn anew.
    pub mode_memory_s: f64,
    /// Whether a tag that enters a faster mode reaches its speed before the next observation.
    pub starts_abruptly: bool,
}

/// A belief about a state that starts with x and y and ends with their rates.
#[derive(Clone, Copy)]
pub(crate) struct Gaussian<const N: usize> {
    pub mean: SVector<f64, N>,
    pub covariance: SMatrix<f64, N, N>,
}

impl<const N: usize> Gaussian<N> {
    /// Where the velocity along x is in the state.
    pub const VELOCITY: usize = N - 2;

    /// A belief about the first `K` parts of the state, with the rest at exactly zero.
    pub fn padded<const K: usize>(mean: SVector<f64, K>, covariance: SMatrix<f64, K, K>) -> Self {
        Self {
            mean: mean.fixed_resize(0.0),
            covariance: covariance.fixed_resize(0.0),
        }
    }

    /// The Gaussian with the moments of a mixture, and the mixture's weight.
    pub fn merge(parts: &[(f64, Self)]) -> (f64, Self) {
        let (mut total, mut merged) = parts[0];
        for (weight, part) in parts[1..].iter().filter(|(weight, _)| *weight > 0.0) {
            total += weight;
            let (share, gap) = (weight / total, part.mean - merged.mean);
            merged.mean += gap * share;
            merged.covariance = merged.covariance * (1.0 - share)
                + part.covariance * share
                + gap * (gap.transpose() * (share * (1.0 - share)));
        }
        (total, merged)
    }

    pub fn position(&self) -> Point {
        Point::new(self.mean[0], self.mean[1])
    }

    pub fn velocity(&self) -> Velocity {
        Velocity {
            x_m_s: self.mean[Self::VELOCITY],
            y_m_s: self.mean[Self::VELOCITY + 1],
        }
    }

    pub fn position_covariance_m2(&self) -> Matrix2<f64> {
        self.covariance.fixed_view::<2, 2>(0, 0).into()
    }

    /// The same position and velocity in a state of another size, whose other parts are zero.
    pub fn resized<const K: usize>(&self) -> Gaussian<K> {
        let mut select = SMatrix::<f64, K, N>::zeros();
        for axis in 0..2 {
            select[(axis, axis)] = 1.0;
            select[(Gaussian::<K>::VELOCITY + axis, Self::VELOCITY + axis)] = 1.0;
        }
        Gaussian {
            mean: select * self.mean,
            covariance: select * self.covariance * select.transpose(),
        }
    }

    /// Adds `variance` to the parts `first` and `first + 1`, which are one quantity along x and y.
    pub fn widened(mut self, first: usize, variance: f64) -> Self {
        for part in [first, first + 1] {
            self.covariance[(part, part)] += variance;
        }
        self
    }

    /// The belief about a tag that is in `mode`, and whose velocity has not been measured.
    pub fn moving_as(self, mode: &Mode) -> Self {
        self.widened(Self::VELOCITY, mode.speed_m_s.powi(2))
    }
}

/// Each mode's chance, and the state if the tag is in it.
pub(crate) type Mixture<const N: usize, const MODES: usize> = [(f64, Gaussian<N>); MODES];

/// Scales the chances of a mixture so that they add up to 1.
pub(crate) fn normalise<const N: usize>(mixture: &mut [(f64, Gaussian<N>)]) {
    let total: f64 = mixture.iter().map(|(chance, _)| chance).sum();
    mixture.iter_mut().for_each(|(chance, _)| *chance /= total);
}

impl<const MODES: usize> MotionModel<MODES> {
    /// The mixture for a tag that has been seen once, and may be moving in any way.
    pub fn start<const N: usize>(&self, seen: Gaussian<N>) -> Mixture<N, MODES> {
        self.modes.map(|mode| (mode.share, seen.moving_as(&mode)))
    }

    /// The mixture for a tag whose velocity is part of what is `known`.
    pub fn resume<const N: usize>(&self, known: Gaussian<N>) -> Mixture<N, MODES> {
        self.modes.map(|mode| (mode.share, known))
    }

    /// The interaction step: each mode's chance after `elapsed_s`, and the state that it starts
    /// from.
    pub fn mix<const N: usize>(
        &self,
        mixture: &Mixture<N, MODES>,
        elapsed_s: f64,
    ) -> Mixture<N, MODES> {
        let redrawn = decayed_share(elapsed_s, self.mode_memory_s);
        array::from_fn(|to| {
            let mut parts = *mixture;
            for (from, (chance, state)) in parts.iter_mut().enumerate() {
                let kept = if from == to { 1.0 - redrawn } else { 0.0 };
                *chance *= kept + redrawn * self.modes[to].share;
                if self.starts_abruptly {
                    let [before, after] = [from, to].map(|it| self.modes[it].speed_m_s.powi(2));
                    *state = state.widened(Gaussian::<N>::VELOCITY, (after - before).max(0.0));
                }
            }
            Gaussian::merge(&parts)
        })
    }

    /// The prediction step: moves `state` on by `elapsed_s` in one mode.
    pub fn predict<const N: usize>(&self, state: &mut Gaussian<N>, mode: &Mode, elapsed_s: f64) {
        let (memory_s, velocity) = (self.velocity_memory_s, Gaussian::<N>::VELOCITY);
        let lost = decayed_share(elapsed_s, memory_s);
        let (kept, coast_s) = (1.0 - lost, memory_s * lost);
        let advance = |column: &mut [f64; N]| {
            for axis in 0..2 {
                column[axis] += coast_s * column[velocity + axis];
                column[velocity + axis] *= kept;
            }
        };
        let Gaussian { mean, covariance } = state;
        mean.data.0.iter_mut().for_each(advance);
        // F P Fᵀ, for a symmetric P, is F applied to the columns of the transpose of F P.
        covariance.data.0.iter_mut().for_each(advance);
        covariance.transpose_mut();
        covariance.data.0.iter_mut().for_each(advance);

        let variance = mode.speed_m_s.powi(2);
        let travel_s2 = memory_s.powi(2) * (2.0 * (elapsed_s / memory_s - lost) - lost * lost);
        let wander_m2 = mode.wander_m_per_root_s.powi(2) * elapsed_s;
        for (axis, rate) in [(0, velocity), (1, velocity + 1)] {
            covariance[(axis, axis)] += variance * travel_s2.max(0.0) + wander_m2;
            covariance[(axis, rate)] += variance * coast_s * lost;
            covariance[(rate, axis)] += variance * coast_s * lost;
            covariance[(rate, rate)] += variance * (1.0 - kept * kept);
        }
    }
}

#[cfg(test)]
mod tests {
    use nalgebra::{Matrix4, Vector2, Vector4};

    use super::*;

    const MODEL: MotionModel<2> = MotionModel {
        modes: [Mode::new(0.1, 0.2, 0.75), Mode::new(2.0, 0.0, 0.25)],
        velocity_memory_s: 3.0,
        mode_memory_s: 5.0,
        starts_abruptly: false,
    };

    fn at(x_m: f64) -> Gaussian<4> {
        Gaussian::padded(Vector2::new(x_m, 0.0), Matrix2::identity())
    }

    #[test]
    fn one_long_prediction_equals_many_short_ones() {
        for mode in &MODEL.modes {
            let mut start = at(1.0).moving_as(mode);
            start.mean[2] = 1.5;
            let (mut at_once, mut in_steps) = (start, start);
            MODEL.predict(&mut at_once, mode, 4.0);
            (0..40).for_each(|_| MODEL.predict(&mut in_steps, mode, 0.1));
            assert!((at_once.mean - in_steps.mean).norm() < 1e-9);
            assert!((at_once.covariance - in_steps.covariance).norm() < 1e-9);
            // The velocity's variance is the stationary one, and stays so.
            assert!((at_once.covariance[(2, 2)] - mode.speed_m_s.powi(2)).abs() < 1e-9);
        }
    }

    #[test]
    fn a_merged_mixture_keeps_its_moments() {
        let parts = [
            (0.0, at(50.0)),
            (0.0, at(9.0)),
            (1.0, at(0.0)),
            (3.0, at(4.0)),
        ];
        let (total, merged) = Gaussian::merge(&parts);
        assert_eq!((total, merged.position()), (4.0, Point::new(3.0, 0.0)));
        assert_eq!(
            merged.position_covariance_m2(),
            Matrix2::new(4.0, 0.0, 0.0, 1.0)
        );
    }

    #[test]
    fn modes_return_to_their_shares_and_stay_put_in_no_time() {
        let certain = [(0.0, at(0.0)), (1.0, at(5.0))];
        let chances = |elapsed_s| MODEL.mix(&certain, elapsed_s).map(|(chance, _)| chance);
        assert_eq!(chances(0.0), [0.0, 1.0]);
        assert_eq!(chances(1e3), [0.75, 0.25]);
    }

    #[test]
    fn resizing_keeps_position_and_velocity() {
        let state = Gaussian {
            mean: Vector4::new(1.0, 2.0, 3.0, 4.0),
            covariance: Matrix4::from_fn(|row, column| (1 + row + column) as f64),
        };
        let wide = state.resized::<6>();
        assert_eq!(wide.mean.as_slice(), [1.0, 2.0, 0.0, 0.0, 3.0, 4.0]);
        assert_eq!(wide.resized::<4>().covariance, state.covariance);
    }
}
