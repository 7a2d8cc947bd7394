//! A network with one hidden layer that maps a fingerprint to a position, trained as MATLAB's
//! `trainlm` does: Levenberg–Marquardt steps until held-out error stops falling.
//!
//! Whole cells are held out. Windows of one cell repeat each other, so holding out single
//! windows would reward learning the cells by heart. A few last epochs then take in those too.

use nalgebra::{DMatrix, DVector};
use rand::RngExt;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use super::cells::{Cell, Example, Fingerprint};
use crate::{Bounds, Point};

/// The hidden units. Ten is the default of MATLAB's fitting networks.
pub const HIDDEN: usize = 10;
/// A bound on the time to train, should the held-out error keep creeping down.
const MAX_EPOCHS: usize = 100;
/// With nothing held out, more epochs would only learn the examples by heart.
const UNJUDGED_EPOCHS: usize = 10;
/// Training stops after this many epochs without a new low in held-out error, as in `trainlm`.
const PATIENCE: usize = 6;
/// One cell in this many is held out, which is near MATLAB's default of 15%.
const HOLD_OUT_EVERY: usize = 6;
/// The epochs over all examples that follow the stop, and the damping that they start from.
const LAST_EPOCHS: usize = 3;
const LAST_DAMPING: f64 = 1e-2;
/// The range of the damping μ, for a cost that is a mean over windows.
const DAMPING: std::ops::Range<f64> = 1e-9..1e6;
const FIRST_DAMPING: f64 = 1.0;
/// Draws the weights towards zero. Without it, the weights of anchors that are seldom heard in a
/// subregion grow freely and throw fixes far off when they are.
const WEIGHT_DECAY: f64 = 1e-3;
/// The Jacobian is built this many examples at a time, so that it stays in the cache.
const BATCH: usize = 128;
/// Brings differences between MRPL codes to about 1.
pub const CODE_SCALE: f64 = 0.25;
pub const MIDDLE_CODE: f64 = 12.0;
/// The paper's 0 for an unheard anchor suits clustering. A network does better with the codes in
/// the order of distance, in which silence comes after full power.
pub const UNHEARD_CODE: f64 = 16.0;
/// The least unit of the outputs, which keeps them finite where all examples are at one spot.
pub const LEAST_UNIT_M: f64 = 0.1;

#[derive(Debug)]
pub struct Network {
    /// The box around the training positions. Outputs span it from −1 to 1, and stay within it.
    pub area: Bounds,
    /// Each hidden unit's input weights and bias, then each output's hidden weights and bias.
    pub weights: DVector<f64>,
}

/// An example in the network's own units. The input ends in a 1 for the bias.
struct Scaled {
    input: Vec<f64>,
    target: [f64; 2],
    /// Its share of all windows in its set.
    share: f64,
}

impl Network {
    /// Fits the windows of one or more cells.
    pub fn fit_cells(cells: &[&Cell], rng: &mut ChaCha8Rng) -> Self {
        let mut cells = cells.to_vec();
        cells.shuffle(rng);
        let (held_out, shown) = cells.split_at(cells.len() / HOLD_OUT_EVERY);
        fn examples<'a>(cells: &[&'a Cell]) -> Vec<&'a Example> {
            cells.iter().flat_map(|cell| &cell.examples).collect()
        }
        Self::fit(&examples(shown), &examples(held_out), rng)
    }

    /// Fits `shown`, which is not empty.
    pub fn fit(shown: &[&Example], held_out: &[&Example], rng: &mut ChaCha8Rng) -> Self {
        let inputs = shown[0].fingerprint.len() + 1;
        let all = [shown, held_out].concat();
        let positions = all.iter().map(|example| example.position);
        let reach = (inputs as f64).sqrt().recip();
        let mut network = Self {
            area: Bounds::around(positions).expect("there is an example"),
            weights: DVector::from_fn(HIDDEN * inputs + 2 * (HIDDEN + 1), |_, _| {
                rng.random_range(-reach..reach)
            }),
        };
        let (shown, held_out) = (network.scale_all(shown), network.scale_all(held_out));
        let (judges, epochs) = if held_out.is_empty() {
            (&shown, UNJUDGED_EPOCHS)
        } else {
            (&held_out, MAX_EPOCHS)
        };

        let (mut weights, mut damping) = (network.weights.clone(), FIRST_DAMPING);
        let (mut least_error, mut epochs_since) = (f64::INFINITY, 0);
        for _ in 0..epochs {
            let Some(better) = descend(&weights, &shown, &mut damping) else {
                break;
            };
            weights = better;
            let error = mean_square_error(&weights, judges);
            epochs_since = if error < 0.999 * least_error {
                0
            } else {
                epochs_since + 1
            };
            if error < least_error {
                least_error = error;
                network.weights.copy_from(&weights);
            }
            if epochs_since == PATIENCE {
                break;
            }
        }
        let all = network.scale_all(&all);
        let mut damping = LAST_DAMPING;
        for _ in 0..LAST_EPOCHS {
            if let Some(better) = descend(&network.weights, &all, &mut damping) {
                network.weights = better;
            }
        }
        network
    }

    pub fn predict(&self, fingerprint: &Fingerprint) -> Point {
        let (_, [x, y]) = forward(self.weights.as_slice(), &scale_input(fingerprint));
        let (centre, unit_m) = self.frame();
        self.area.confine(centre + Point::new(x, y) * unit_m)
    }

    /// The origin and unit of the outputs. Both axes share the unit, so that the cost is distance.
    fn frame(&self) -> (Point, f64) {
        let half = self.area.size() * 0.5;
        (
            self.area.min + half,
            half.x_m.max(half.y_m).max(LEAST_UNIT_M),
        )
    }

    fn scale_all(&self, examples: &[&Example]) -> Vec<Scaled> {
        let (centre, unit_m) = self.frame();
        let windows: usize = examples.iter().map(|example| example.windows).sum();
        let scale = |example: &&Example| {
            let offset = (example.position - centre) * unit_m.recip();
            Scaled {
                input: scale_input(&example.fingerprint),
                target: [offset.x_m, offset.y_m],
                share: example.windows as f64 / windows as f64,
            }
        };
        examples.iter().map(scale).collect()
    }
}

/// The fingerprint with its codes in the order of distance, where means of them make sense.
pub fn ordered(fingerprint: &Fingerprint) -> Fingerprint {
    fingerprint.map(|code| if code == 0.0 { UNHEARD_CODE } else { code })
}

fn scale_input(fingerprint: &Fingerprint) -> Vec<f64> {
    let scaled = |code: &f64| (code - MIDDLE_CODE) * CODE_SCALE;
    Vec::from_iter(ordered(fingerprint).iter().map(scaled).chain([1.0]))
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The hidden units' outputs, ending in a 1 for the bias, and the network's.
fn forward(weights: &[f64], input: &[f64]) -> ([f64; HIDDEN + 1], [f64; 2]) {
    let (first, second) = weights.split_at(HIDDEN * input.len());
    let mut hidden = [1.0; HIDDEN + 1];
    for (unit, weights) in hidden.iter_mut().zip(first.chunks(input.len())) {
        *unit = dot(weights, input).tanh();
    }
    let (for_x, for_y) = second.split_at(HIDDEN + 1);
    (hidden, [dot(for_x, &hidden), dot(for_y, &hidden)])
}

fn mean_square_error(weights: &DVector<f64>, examples: &[Scaled]) -> f64 {
    let square_error = |example: &Scaled| {
        let (_, [x, y]) = forward(weights.as_slice(), &example.input);
        example.share * ((x - example.target[0]).powi(2) + (y - example.target[1]).powi(2))
    };
    examples.iter().map(square_error).sum()
}

/// JᵀJ and Jᵀe, where e holds the weighted errors and J their derivatives by weight.
fn normal_equations(weights: &DVector<f64>, examples: &[Scaled]) -> (DMatrix<f64>, DVector<f64>) {
    let count = weights.len();
    let (mut curvature, mut slope) = (DMatrix::zeros(count, count), DVector::zeros(count));
    for batch in examples.chunks(BATCH) {
        let mut transposed = DMatrix::zeros(count, 2 * batch.len());
        let mut errors = DVector::zeros(2 * batch.len());
        let mut columns = transposed.as_mut_slice().chunks_mut(count).zip(&mut errors);
        for example in batch {
            let (input, target, root) = (&example.input, example.target, example.share.sqrt());
            let (hidden, output) = forward(weights.as_slice(), input);
            for (axis, (column, error)) in columns.by_ref().take(2).enumerate() {
                *error = root * (output[axis] - target[axis]);
                let own = HIDDEN * input.len() + axis * (HIDDEN + 1);
                for (unit, derivatives) in column.chunks_mut(input.len()).take(HIDDEN).enumerate() {
                    let back = root * weights[own + unit] * (1.0 - hidden[unit].powi(2));
                    for (out, input) in derivatives.iter_mut().zip(input) {
                        *out = back * input;
                    }
                }
                for (out, unit) in column[own..].iter_mut().zip(hidden) {
                    *out = root * unit;
                }
            }
        }
        curvature.gemm(1.0, &transposed, &transposed.transpose(), 1.0);
        slope.gemv(1.0, &transposed, &errors, 1.0);
    }
    (curvature, slope)
}

/// One epoch: raises the damping until a step lowers the cost. `None` at a minimum.
fn descend(weights: &DVector<f64>, examples: &[Scaled], damping: &mut f64) -> Option<DVector<f64>> {
    let cost = |w: &DVector<f64>| mean_square_error(w, examples) + WEIGHT_DECAY * w.norm_squared();
    let (curvature, slope) = normal_equations(weights, examples);
    let (slope, cost_now) = (slope + weights * WEIGHT_DECAY, cost(weights));
    while *damping < DAMPING.end {
        let mut damped = curvature.clone();
        damped.set_diagonal(&curvature.diagonal().add_scalar(WEIGHT_DECAY + *damping));
        let stepped = damped.cholesky().map(|it| weights - it.solve(&slope));
        if let Some(stepped) = stepped.filter(|stepped| cost(stepped) < cost_now) {
            *damping = (*damping / 10.0).max(DAMPING.start);
            return Some(stepped);
        }
        *damping *= 10.0;
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::SeedableRng;

    #[test]
    fn the_slope_matches_finite_differences() {
        let mut rng = ChaCha8Rng::seed_from_u64(0);
        let weights = DVector::from_fn(HIDDEN * 3 + 22, |_, _| rng.random_range(-1.0..1.0));
        let examples = [
            Scaled {
                input: vec![0.3, -0.8, 1.0],
                target: [0.5, -0.2],
                share: 0.25,
            },
            Scaled {
                input: vec![-0.6, 0.1, 1.0],
                target: [-0.9, 0.4],
                share: 0.75,
            },
        ];
        let (_, slope) = normal_equations(&weights, &examples);
        for index in 0..weights.len() {
            let mut nudged = weights.clone();
            nudged[index] += 1e-7;
            let rise =
                mean_square_error(&nudged, &examples) - mean_square_error(&weights, &examples);
            assert!((rise / 2e-7 - slope[index]).abs() < 1e-5, "weight {index}");
        }
    }

    #[test]
    fn it_learns_a_curved_map_between_its_examples() {
        let example = |a: f64, b: f64| Example {
            fingerprint: Fingerprint::from_row_slice(&[a, b]),
            position: Point::new(a * b / 40.0, a - b / 2.0),
            windows: 1,
        };
        let grid: Vec<_> = (0..64)
            .map(|i| example(f64::from(i / 8 * 2 + 1), f64::from(i % 8 * 2 + 1)))
            .collect();
        let network = Network::fit(
            &Vec::from_iter(&grid),
            &[],
            &mut ChaCha8Rng::seed_from_u64(0),
        );
        let probe = example(10.0, 6.0);
        assert!(
            network
                .predict(&probe.fingerprint)
                .distance_m(probe.position)
                < 0.3
        );
    }
}
