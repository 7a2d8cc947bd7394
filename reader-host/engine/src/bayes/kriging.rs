//! The part of a margin that distance does not explain: a Gaussian process, solved locally.
//!
//! A prediction uses only the nearest places, so the cost grows in step with the site. All anchors
//! share one kernel and one noise for each place, so they share the weights too.

use nalgebra::{Cholesky, DMatrix, DVector, Dyn};

use super::descent::minimise;
use crate::Point;
use crate::point_index::PointIndex;

/// How many places inform a prediction. The cost is their cube, and further ones add little.
const NEIGHBOURS: usize = 40;
/// The prior on the kernel's settings is log-normal, with this standard deviation: a factor of
/// two, which keeps a small survey from choosing an absurd kernel.
const PRIOR_SPREAD: f64 = 0.7;

/// How the residuals at two places correlate.
#[derive(Clone, Copy, Debug)]
pub struct Kernel {
    pub length_m: f64,
    /// The noise of a usual place, as a share of the field's variance.
    pub noise_ratio: f64,
    /// From 0, for the exponential kernel of a field with sharp edges, to 1, for Matérn 3/2.
    pub smoothness: f64,
}

impl Kernel {
    /// The centre of the prior, for shadows about the size of furniture.
    const USUAL: Self = Self::new([2.0, 0.6, 0.8]);

    const fn new([length_m, noise_ratio, smoothness]: [f64; 3]) -> Self {
        Self {
            length_m,
            noise_ratio,
            smoothness,
        }
    }

    /// A place that is known only to within a spread is taken to lie that far off the floor, in a
    /// dimension of its own. That is near enough, and keeps every matrix of these positive definite.
    fn correlation(self, (a, a_spread_m): (Point, f64), (b, b_spread_m): (Point, f64)) -> f64 {
        let square_m2 = (a - b).dot(a - b) + a_spread_m.powi(2) + b_spread_m.powi(2);
        let scaled = square_m2.sqrt() * (1.0 + self.smoothness) / self.length_m;
        (1.0 + self.smoothness * scaled) * (-scaled).exp()
    }
}

/// The survey's places as the process sees them.
pub struct Kriging {
    pub kernel: Kernel,
    pub positions: Vec<Point>,
    /// How far from its position each place may be.
    pub spreads_m: Vec<f64>,
    /// Each place's noise variance, relative to the usual place's.
    pub noisiness: Vec<f64>,
    pub index: PointIndex,
}

/// Some places, ready to predict near them.
pub struct Neighbourhood<'a> {
    kriging: &'a Kriging,
    pub places: Vec<usize>,
    factor: Cholesky<f64, Dyn>,
}

/// A neighbourhood's places, and some anchors' residuals there: a row for each place.
pub struct Patch {
    pub places: Vec<usize>,
    pub residuals_db: DMatrix<f64>,
}

impl Kriging {
    pub fn new(positions: Vec<Point>) -> Self {
        Self {
            kernel: Kernel::USUAL,
            noisiness: vec![1.0; positions.len()],
            spreads_m: vec![0.0; positions.len()],
            index: PointIndex::new(positions.iter().copied()),
            positions,
        }
    }

    /// The places nearest to `centre` among those that are `usable`.
    pub fn nearest(&self, centre: Point, usable: impl Fn(usize) -> bool) -> Vec<usize> {
        let places = self.index.nearest(centre).map(|(place, _)| place);
        places
            .filter(|&place| usable(place))
            .take(NEIGHBOURS)
            .collect()
    }

    pub fn neighbourhood(&self, places: Vec<usize>) -> Neighbourhood<'_> {
        Neighbourhood {
            kriging: self,
            factor: self.factor(self.kernel, &places),
            places,
        }
    }

    fn place(&self, place: usize) -> (Point, f64) {
        (self.positions[place], self.spreads_m[place])
    }

    fn factor(&self, kernel: Kernel, places: &[usize]) -> Cholesky<f64, Dyn> {
        let lower = DMatrix::from_fn(places.len(), places.len(), |row, column| {
            let (a, b) = (places[row], places[column]);
            match row.cmp(&column) {
                std::cmp::Ordering::Less => 0.0,
                std::cmp::Ordering::Equal => 1.0 + kernel.noise_ratio * self.noisiness[a],
                std::cmp::Ordering::Greater => kernel.correlation(self.place(a), self.place(b)),
            }
        });
        // A correlation matrix with noise on its diagonal is positive definite.
        Cholesky::new_unchecked(lower)
    }

    /// Chooses the kernel that makes the patches most likely, with the variance profiled out.
    pub fn fit_kernel(&mut self, patches: &[Patch], most_smoothness: f64) {
        let rows: usize = patches.iter().map(|patch| patch.places.len()).sum();
        // Patches overlap on a small site, and must not outweigh the prior for that.
        let worth = (self.positions.len() as f64 / rows as f64).min(1.0);
        let cost = |settings| {
            let kernel = Kernel::new(settings);
            let (mut values, mut squares, mut log_determinants) = (0.0, f64::EPSILON, 0.0);
            for patch in patches {
                let (factor, residuals_db) =
                    (self.factor(kernel, &patch.places), &patch.residuals_db);
                values += residuals_db.len() as f64;
                let whitened = (factor.l_dirty()).solve_lower_triangular_unchecked(residuals_db);
                squares += whitened.norm_squared();
                log_determinants += factor.ln_determinant() * residuals_db.ncols() as f64;
            }
            let off = |value: f64, usual: f64| ((value / usual).ln() / PRIOR_SPREAD).powi(2);
            worth * (values * squares.ln() + log_determinants)
                + off(kernel.length_m, Kernel::USUAL.length_m)
                + off(kernel.noise_ratio, Kernel::USUAL.noise_ratio)
        };
        let now = self.kernel;
        let start = [
            now.length_m,
            now.noise_ratio,
            now.smoothness.min(most_smoothness),
        ];
        let limits = [(0.3, 30.0), (0.03, 30.0), (0.1, most_smoothness)];
        self.kernel = Kernel::new(minimise(start, limits, &[[1.5; 3], [1.2; 3]], cost));
    }
}

impl Neighbourhood<'_> {
    /// The weight of each of [`Self::places`] in the prediction within `spread_m` of `at`.
    pub fn weights(&self, at: Point, spread_m: f64) -> DVector<f64> {
        let kriging = self.kriging;
        let correlations = (self.places.iter()).map(|&it| {
            kriging
                .kernel
                .correlation((at, spread_m), kriging.place(it))
        });
        let mut weights = DVector::from_iterator(self.places.len(), correlations);
        self.factor.solve_mut(&mut weights);
        weights
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tests::{World, gaussian};

    fn lattice() -> Kriging {
        Kriging::new(
            (0..36)
                .map(|it| Point::new((it % 6).into(), (it / 6).into()))
                .collect(),
        )
    }

    #[test]
    fn it_interpolates_at_a_quiet_place_and_gives_up_far_away() {
        let mut kriging = lattice();
        kriging.noisiness[7] = 1e-9;
        let neighbourhood = kriging.neighbourhood((0..36).collect());
        let weights = neighbourhood.weights(kriging.positions[7], 0.0);
        assert!((weights[7] - 1.0).abs() < 1e-6 && (weights.norm() - 1.0).abs() < 1e-6);
        assert!(neighbourhood.weights(Point::new(50.0, 0.0), 0.0).norm() < 1e-9);
    }

    #[test]
    fn the_fit_finds_the_kernel_that_made_the_residuals() {
        let rng = &mut World::new(&[], 1).rng;
        for length_m in [1.0, 4.0] {
            let (mut kriging, places) = (lattice(), Vec::from_iter(0..36));
            let factor = kriging.factor(Kernel::new([length_m, 0.2, 0.8]), &places);
            let residuals_db = factor.l() * DMatrix::from_fn(36, 200, |_, _| 3.0 * gaussian(rng));
            let patches = [Patch {
                places,
                residuals_db,
            }];
            (0..3).for_each(|_| kriging.fit_kernel(&patches, 1.0));
            assert!(
                (kriging.kernel.length_m / length_m).ln().abs() < 0.3,
                "{:?}",
                kriging.kernel
            );
        }
    }
}
