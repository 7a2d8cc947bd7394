//! A multi-class support vector machine with a Gaussian kernel.
//!
//! As in LibSVM, every pair of classes has a machine and the machines vote. Each is solved by
//! sequential minimal optimisation with second-order working set selection (Fan, Chen and Lin,
//! 2005). smartcore's solver is far slower on a survey and breaks ties in hash order, so here it
//! is the oracle of a test.

use std::rc::Rc;

use hashlink::LruCache;

use super::cells::Fingerprint;

/// LibSVM's C, at its default: the cost of one window on the wrong side of the margin.
const PENALTY: f64 = 1.0;
/// The optimum is reached when no pair violates the KKT conditions by more than this, as in LibSVM.
const TOLERANCE: f64 = 1e-3;
/// The kernel rows kept by one machine hold at most this many values, which is 128 MB.
const CACHED_VALUES: usize = 32 << 20;

/// A fingerprint that stands for `weight` identical windows of one class.
#[derive(Clone, Copy)]
pub struct Labelled<'a> {
    pub fingerprint: &'a Fingerprint,
    pub class: usize,
    pub weight: f64,
}

#[derive(Debug)]
pub struct Machine {
    /// The classes that a positive and a negative decision vote for.
    pub classes: [usize; 2],
    /// Indices into [`Svm::support`], with their signed multipliers.
    pub terms: Vec<(usize, f64)>,
    pub bias: f64,
}

#[derive(Debug)]
pub struct Svm {
    pub classes: usize,
    pub gamma: f64,
    pub support: Vec<Fingerprint>,
    pub machines: Vec<Machine>,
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
            let supporting = (members.into_iter().zip(multipliers)).filter(|it| it.1 != 0.0);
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
        let with_support = |vector| kernel(vector, fingerprint, self.gamma);
        let kernels: Vec<f64> = self.support.iter().map(with_support).collect();
        let mut votes = vec![0; self.classes];
        for machine in &self.machines {
            let terms = (machine.terms.iter()).map(|&(index, beta)| beta * kernels[index]);
            let decision = terms.sum::<f64>() + machine.bias;
            votes[machine.classes[usize::from(decision < 0.0)]] += 1;
        }
        (0..self.classes)
            .max_by_key(|&class| votes[class])
            .unwrap_or_default()
    }
}

fn kernel(a: &Fingerprint, b: &Fingerprint, gamma: f64) -> f64 {
    let pairs = a.as_slice().iter().zip(b.as_slice());
    let squares = pairs.map(|(a, b)| (a - b) * (a - b));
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
    let sign = |class| if class == positive_class { 1.0 } else { -1.0 };
    let mut gradient: Vec<f64> = rows.iter().map(|row| sign(row.class)).collect();
    let (lower, upper): (Vec<f64>, Vec<f64>) = (rows.iter().zip(&gradient))
        .map(|(row, sign)| sign * PENALTY * row.weight)
        .map(|limit| (limit.min(0.0), limit.max(0.0)))
        .unzip();
    let mut beta = vec![0.0; rows.len()];
    let mut cache = LruCache::new(CACHED_VALUES / rows.len().max(1));
    let mut kernel_row = |row: usize| -> Rc<[f32]> {
        if let Some(values) = cache.get(&row) {
            return Rc::clone(values);
        }
        let with =
            |other: &Labelled| kernel(rows[row].fingerprint, other.fingerprint, gamma) as f32;
        let values: Rc<[f32]> = rows.iter().map(with).collect();
        cache.insert(row, values.clone());
        values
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
        let row_i = kernel_row(i);
        let steps = can_fall.filter(|&j| gradient[j] < gradient[i]).map(|j| {
            let step = (gradient[i] - gradient[j]) / (2.0 - 2.0 * f64::from(row_i[j])).max(1e-12);
            (j, step, step * (gradient[i] - gradient[j]))
        });
        let Some((j, step, _gain)) = steps.max_by(|a, b| a.2.total_cmp(&b.2)) else {
            break;
        };
        let step = step.min(upper[i] - beta[i]).min(beta[j] - lower[j]);
        beta[i] = (beta[i] + step).min(upper[i]);
        beta[j] = (beta[j] - step).max(lower[j]);
        for ((slope, up), down) in gradient.iter_mut().zip(&*row_i).zip(&*kernel_row(j)) {
            *slope -= step * f64::from(up - down);
        }
    }
    (beta, bias)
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
