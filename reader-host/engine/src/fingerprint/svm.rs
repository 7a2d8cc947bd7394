//! A multi-class support vector machine with a Gaussian kernel.
//!
//! As in LibSVM, every pair of classes has a machine and the machines vote. Each is solved by
//! sequential minimal optimisation with second-order working set selection (Fan, Chen and Lin,
//! 2005). smartcore's solver is far slower on a survey and breaks ties in hash order, so here it
//! is the oracle of a test.

use serde::{Deserialize, Serialize};

use super::Fingerprint;

/// LibSVM's C: the cost of one window on the wrong side of the margin.
const PENALTY: f64 = 1.0;
/// The optimum is reached when no pair violates the KKT conditions by more than this.
const TOLERANCE: f64 = 1e-3;
/// The kernel rows kept by one machine hold at most this many values.
const CACHED_VALUES: usize = 32 << 20;

/// A fingerprint that stands for `weight` identical windows of one class.
#[derive(Clone, Copy)]
pub(super) struct Labelled<'a> {
    pub fingerprint: &'a Fingerprint,
    pub class: usize,
    pub weight: f64,
}

#[derive(Debug, Serialize, Deserialize)]
struct Machine {
    /// The classes that a positive and a negative decision vote for.
    classes: [usize; 2],
    /// Indices into [`Svm::support`], with their signed multipliers.
    terms: Vec<(usize, f64)>,
    bias: f64,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Svm {
    classes: usize,
    gamma: f64,
    support: Vec<Fingerprint>,
    machines: Vec<Machine>,
}

impl Svm {
    /// Fits rows in which each class below `classes` occurs.
    pub fn fit(rows: &[Labelled], classes: usize) -> Self {
        Self::fit_with(rows, classes, scaled_gamma(rows))
    }

    fn fit_with(rows: &[Labelled], classes: usize, gamma: f64) -> Self {
        let mut svm = Self {
            classes,
            gamma,
            support: Vec::new(),
            machines: Vec::new(),
        };
        let mut support_index = vec![None; rows.len()];
        for classes in (0..classes).flat_map(|second| (0..second).map(move |first| [first, second]))
        {
            let members: Vec<usize> = (0..rows.len())
                .filter(|&row| classes.contains(&rows[row].class))
                .collect();
            let pair: Vec<Labelled> = members.iter().map(|&row| rows[row]).collect();
            let (multipliers, bias) = solve(&pair, classes[0], gamma);
            let supporting = members
                .into_iter()
                .zip(multipliers)
                .filter(|&(_, beta)| beta != 0.0);
            let terms = supporting.map(|(row, beta)| {
                let index = support_index[row].get_or_insert_with(|| {
                    svm.support.push(rows[row].fingerprint.clone());
                    svm.support.len() - 1
                });
                (*index, beta)
            });
            let terms = terms.collect();
            svm.machines.push(Machine {
                classes,
                terms,
                bias,
            });
        }
        svm
    }

    /// The class with most votes; of several, the last.
    pub fn classify(&self, fingerprint: &Fingerprint) -> usize {
        let likeness: Vec<f64> = self
            .support
            .iter()
            .map(|vector| kernel(vector, fingerprint, self.gamma))
            .collect();
        let mut votes = vec![0; self.classes];
        for Machine {
            classes,
            terms,
            bias,
        } in &self.machines
        {
            let decision: f64 = terms
                .iter()
                .map(|&(index, beta)| beta * likeness[index])
                .sum();
            votes[classes[usize::from(decision + bias < 0.0)]] += 1;
        }
        (0..self.classes)
            .max_by_key(|&class| votes[class])
            .unwrap_or_default()
    }
}

fn kernel(a: &Fingerprint, b: &Fingerprint, gamma: f64) -> f64 {
    let squares = a
        .as_slice()
        .iter()
        .zip(b.as_slice())
        .map(|(a, b)| (a - b) * (a - b));
    (-gamma * squares.sum::<f64>()).exp()
}

/// One over the anchor count times the variance of all codes, so that the kernel's width suits
/// any site.
fn scaled_gamma(rows: &[Labelled]) -> f64 {
    let total = |f: fn(&Fingerprint) -> f64| -> f64 {
        rows.iter().map(|row| row.weight * f(row.fingerprint)).sum()
    };
    let (windows, codes) = (total(|_| 1.0), total(|codes| codes.len() as f64));
    let spread = total(Fingerprint::norm_squared) - total(Fingerprint::sum).powi(2) / codes;
    if spread > 1e-9 { windows / spread } else { 1.0 }
}

/// Maximises Σ yᵢβᵢ − ½ βᵀKβ where Σ βᵢ = 0 and 0 ≤ yᵢβᵢ ≤ C·weightᵢ. Gives β and the bias.
fn solve(rows: &[Labelled], positive_class: usize, gamma: f64) -> (Vec<f64>, f64) {
    let mut gradient: Vec<f64> = rows
        .iter()
        .map(|row| {
            if row.class == positive_class {
                1.0
            } else {
                -1.0
            }
        })
        .collect();
    let (lower, upper): (Vec<f64>, Vec<f64>) = (rows.iter().zip(&gradient))
        .map(|(row, sign)| sign * PENALTY * row.weight)
        .map(|limit| (limit.min(0.0), limit.max(0.0)))
        .unzip();
    let mut beta = vec![0.0; rows.len()];
    let mut cache = KernelCache {
        rows,
        gamma,
        values: vec![Vec::new(); rows.len()],
        held: 0,
    };
    let mut bias = 0.0;
    for _ in 0..100 * rows.len() + 10_000 {
        let can_rise = (0..rows.len()).filter(|&i| beta[i] < upper[i]);
        let can_fall = (0..rows.len()).filter(|&j| beta[j] > lower[j]);
        let Some(i) = can_rise.max_by(|&a, &b| gradient[a].total_cmp(&gradient[b])) else {
            break;
        };
        let least = can_fall
            .clone()
            .map(|j| gradient[j])
            .fold(gradient[i], f64::min);
        bias = (gradient[i] + least) / 2.0;
        if gradient[i] - least < TOLERANCE {
            break;
        }
        cache.make_room();
        cache.fill(i);
        let newton_step = |j: usize, likeness: f32| {
            (gradient[i] - gradient[j]) / (2.0 - 2.0 * f64::from(likeness)).max(1e-12)
        };
        let steps = can_fall.filter(|&j| gradient[j] < gradient[i]).map(|j| {
            let step = newton_step(j, cache.values[i][j]);
            (j, step, step * (gradient[i] - gradient[j]))
        });
        let Some((j, step, _gain)) = steps.max_by(|a, b| a.2.total_cmp(&b.2)) else {
            break;
        };
        let step = step.min(upper[i] - beta[i]).min(beta[j] - lower[j]);
        beta[i] = (beta[i] + step).min(upper[i]);
        beta[j] = (beta[j] - step).max(lower[j]);
        cache.fill(j);
        for ((slope, up), down) in gradient
            .iter_mut()
            .zip(&cache.values[i])
            .zip(&cache.values[j])
        {
            *slope -= step * f64::from(up - down);
        }
    }
    (beta, bias)
}

/// Rows of the kernel matrix, worked out when first needed.
struct KernelCache<'a> {
    rows: &'a [Labelled<'a>],
    gamma: f64,
    values: Vec<Vec<f32>>,
    held: usize,
}

impl KernelCache<'_> {
    fn make_room(&mut self) {
        if self.held > CACHED_VALUES {
            self.values.fill(Vec::new());
            self.values.iter_mut().for_each(Vec::shrink_to_fit);
            self.held = 0;
        }
    }

    fn fill(&mut self, row: usize) {
        if self.values[row].is_empty() {
            let own = self.rows[row].fingerprint;
            let likeness = |other: &Labelled| kernel(own, other.fingerprint, self.gamma) as f32;
            self.values[row] = self.rows.iter().map(likeness).collect();
            self.held += self.rows.len();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;
    use smartcore::linalg::basic::matrix::DenseMatrix;
    use smartcore::svm::Kernels;
    use smartcore::svm::svc::{MultiClassSVC, SVCParameters};

    /// Three classes that overlap, so that the margin is soft.
    fn blobs(count: usize, seed: u64) -> (Vec<Fingerprint>, Vec<usize>) {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let blob = |class: usize| {
            let centre = |axis: usize| if axis == class { 11.0 } else { 8.0 };
            (
                Fingerprint::from_fn(3, |axis, _| centre(axis) + rng.random_range(-2.5..2.5)),
                class,
            )
        };
        (0..count).map(|row| row % 3).map(blob).unzip()
    }

    fn labelled<'a>(
        points: &'a [Fingerprint],
        classes: &[usize],
        weight: f64,
    ) -> Vec<Labelled<'a>> {
        let pairs = points.iter().zip(classes);
        pairs
            .map(|(fingerprint, &class)| Labelled {
                fingerprint,
                class,
                weight,
            })
            .collect()
    }

    #[test]
    fn it_classifies_as_smartcore_does() {
        let matrix = |points: &[Fingerprint]| {
            let rows = points
                .iter()
                .map(|point| point.as_slice().to_vec())
                .collect();
            DenseMatrix::from_2d_vec(&rows).unwrap()
        };
        let ((points, classes), (queries, _)) = (blobs(240, 1), blobs(600, 2));
        let (x, y) = (
            matrix(&points),
            classes
                .iter()
                .map(|&class| class as i32)
                .collect::<Vec<_>>(),
        );
        let parameters = SVCParameters::default()
            .with_c(PENALTY)
            .with_epoch(5)
            .with_seed(Some(0))
            .with_kernel(Kernels::rbf().with_gamma(0.1));
        let theirs = MultiClassSVC::fit(&x, &y, &parameters).unwrap();
        let expected: Vec<f64> = theirs.predict(&matrix(&queries)).unwrap();

        let ours = Svm::fit_with(&labelled(&points, &classes, 1.0), 3, 0.1);
        let agreed = queries
            .iter()
            .zip(expected)
            .filter(|(q, class)| ours.classify(q) == *class as usize);
        let agreed = agreed.count();
        assert!(agreed >= 588, "agreed on {agreed} of 600");
    }

    #[test]
    fn a_weight_stands_for_repeated_rows() {
        let ((points, classes), (queries, _)) = (blobs(90, 3), blobs(300, 4));
        let weighted = Svm::fit(&labelled(&points, &classes, 3.0), 3);
        let repeated = Svm::fit(&labelled(&points, &classes, 1.0).repeat(3), 3);
        assert!(
            queries
                .iter()
                .all(|query| weighted.classify(query) == repeated.classify(query))
        );
    }
}
