//! Weights on cells, and the fix that they give.

use nalgebra::{Matrix2, Vector2};
use wide::f32x8;

use super::margin::highest;
use super::prior::UNSURVEYED_ODDS;
use super::search::LIKELIHOOD_EXPONENT;
use crate::Point;
use crate::motion::Gaussian;

/// Steps towards the geometric median. Later ones move it by millimetres.
const MEDIAN_STEPS: usize = 5;

/// Far from the survey the map is little more than path loss, and errors are this much larger.
const UNSURVEYED_WIDENING: f64 = 0.6;

/// Eight cells side by side. Lengths are from [`Evidence::origin`].
#[derive(Clone, Copy)]
pub struct Row {
    pub x_m: f32x8,
    pub y_m: f32,
    /// Tempered, and 0 in the best cell.
    pub log_likelihood: f32x8,
    pub log_prior: f32x8,
    /// The tag's gain, were it in the cell.
    pub gain_db: f32x8,
}

/// The cells that could have given one window.
pub struct Evidence {
    /// A point near the cells, which keeps their coordinates small enough for `f32`.
    pub origin: Point,
    pub cell_size: Point,
    pub rows: Vec<Row>,
    /// The tag's gain, were it in the best cell.
    pub best_gain_db: f64,
    /// How many nats even the best cell falls short of explaining every link.
    pub misfit: f64,
    /// The log of the factor by which the window's curves were scaled.
    curves_log_scale: f64,
}

/// The total of some weights, and their centre and spread.
pub struct Moments {
    pub mass: f64,
    pub mean: Point,
    pub covariance_m2: Matrix2<f64>,
}

impl Moments {
    /// The state of a tag that stands still there.
    pub fn state(&self) -> Gaussian<4> {
        Gaussian::padded(self.mean.to_vector(), self.covariance_m2)
    }
}

/// A position, and the root mean square of the weights' distance from it.
#[derive(Clone, Copy)]
pub struct Estimate {
    pub position: Point,
    pub spread_m: f64,
}

/// `exp`, with what is too small to matter kept clear of subnormal numbers, which are slow.
#[inline]
fn weight_of(log: f32x8) -> f32x8 {
    log.fast_max(f32x8::splat(-60.0)).exp()
}

fn total(lanes: f32x8) -> f64 {
    lanes.reduce_add().into()
}

impl Evidence {
    pub fn new(origin: Point, cell_size: Point, curves_log_scale: f64) -> Self {
        Self {
            origin,
            cell_size,
            rows: Vec::new(),
            best_gain_db: 0.0,
            misfit: 0.0,
            curves_log_scale,
        }
    }

    /// The window's log-likelihood in the best cell, on a scale that all maps share.
    pub fn log_scale(&self) -> f64 {
        self.curves_log_scale - self.misfit
    }

    /// The posterior from this window alone.
    pub fn weights(&self) -> Vec<f32x8> {
        let weight = |row: &Row| weight_of(row.log_likelihood + row.log_prior);
        self.rows.iter().map(weight).collect()
    }

    /// The posterior given a Gaussian prediction, scaled to 1 at its centre, with the site's prior
    /// raised to `prior_power`.
    pub fn weights_near(
        &self,
        centre: Point,
        precision: Matrix2<f64>,
        prior_power: f64,
    ) -> Vec<f32x8> {
        let centre = centre - self.origin;
        let [[xx, xy], [_, yy]]: [[f32; 2]; 2] = (precision * -0.5).cast().into();
        let weight = |row: &Row| {
            let (dx_m, dy_m) = (row.x_m - centre.x_m as f32, row.y_m - centre.y_m as f32);
            let log_density = dx_m * (dx_m * xx + 2.0 * xy * dy_m) + yy * dy_m * dy_m;
            weight_of(log_density + row.log_likelihood + row.log_prior * prior_power as f32)
        };
        self.rows.iter().map(weight).collect()
    }

    pub fn moments(&self, weights: &[f32x8]) -> Moments {
        let mut sums = [f32x8::ZERO; 6];
        for (&Row { x_m, y_m, .. }, &weight) in self.rows.iter().zip(weights) {
            let (by_x, by_y) = (weight * x_m, weight * y_m);
            let terms = [weight, by_x, by_y, by_x * x_m, by_x * y_m, by_y * y_m];
            sums = std::array::from_fn(|index| sums[index] + terms[index]);
        }
        let mass = total(sums[0]);
        let [_, x, y, xx, xy, yy] = sums.map(|sum| total(sum) / mass);
        let mean_m = Vector2::new(x, y);
        Moments {
            mass,
            mean: Point::from_vector(mean_m) + self.origin,
            covariance_m2: Matrix2::new(xx, xy, xy, yy) - mean_m * mean_m.transpose(),
        }
    }

    fn mean(&self, weights: &[f32x8], value: impl Fn(&Row) -> f32x8) -> f64 {
        let (mut mass, mut sum) = (f32x8::ZERO, f32x8::ZERO);
        for (row, &weight) in self.rows.iter().zip(weights) {
            mass += weight;
            sum += weight * value(row);
        }
        total(sum) / total(mass)
    }

    /// The mean of the tag's gain.
    pub fn gain_db(&self, weights: &[f32x8]) -> f64 {
        self.mean(weights, |row| row.gain_db)
    }

    /// The geometric median, which has the least expected error, by Weiszfeld's iteration.
    pub fn estimate(&self, weights: &[f32x8]) -> Estimate {
        let moments = self.moments(weights);
        let mean = moments.mean;
        let cell_m2 = self.cell_size.dot(self.cell_size);
        // Cells have extent; as points, each would attract the median to its centre.
        let softening_m2 = f32x8::splat((cell_m2 / 4.0) as f32);
        let mut median = mean - self.origin;
        for _ in 0..MEDIAN_STEPS {
            let [mut mass, mut x, mut y] = [f32x8::ZERO; 3];
            for (row, &weight) in self.rows.iter().zip(weights) {
                let (dx_m, dy_m) = (row.x_m - median.x_m as f32, row.y_m - median.y_m as f32);
                let reweighted = weight / (dx_m * dx_m + dy_m * dy_m + softening_m2).sqrt();
                mass += reweighted;
                x += reweighted * row.x_m;
                y += reweighted * row.y_m;
            }
            median = Point::new(total(x), total(y)) * total(mass).recip();
        }
        let position = self.origin + median;
        let variance_m2 = moments.covariance_m2.trace().max(0.0) + cell_m2 / 12.0;
        let unsurveyed = self.mean(weights, |row| {
            (row.log_prior / UNSURVEYED_ODDS.ln() as f32).min(f32x8::ONE)
        });
        Estimate {
            position,
            spread_m: (1.0 + UNSURVEYED_WIDENING * unsurveyed)
                * (variance_m2 + position.distance_m(mean).powi(2)).sqrt(),
        }
    }
}

/// One window's evidence with the weights that it gives alone.
pub struct Posterior {
    pub evidence: Evidence,
    pub weights: Vec<f32x8>,
}

impl Posterior {
    pub fn new(evidence: Evidence) -> Self {
        Self {
            weights: evidence.weights(),
            evidence,
        }
    }

    pub fn estimate(&self) -> Estimate {
        self.evidence.estimate(&self.weights)
    }

    /// The integral of the weights over the floor.
    pub fn area_m2(&self) -> f64 {
        let cell = self.evidence.cell_size;
        total(self.weights.iter().sum()) * cell.x_m * cell.y_m
    }

    /// The log chance of the window anywhere on the map, on a scale that the maps of one floor share.
    pub fn log_chance(&self) -> f64 {
        self.area_m2().ln() + f64::from(LIKELIHOOD_EXPONENT) * self.evidence.log_scale()
    }

    fn squared_distances_m2(&self, row: &Row, from: Point) -> f32x8 {
        let from = from - self.evidence.origin;
        let (dx_m, dy_m) = (row.x_m - from.x_m as f32, row.y_m - from.y_m as f32);
        dx_m * dx_m + dy_m * dy_m
    }

    /// The distance from `from` to the furthest cell.
    pub fn farthest_m(&self, from: Point) -> f64 {
        let squares_m2 =
            (self.evidence.rows.iter()).map(|row| self.squared_distances_m2(row, from));
        f64::from(highest(&[squares_m2.fold(f32x8::ZERO, f32x8::fast_max)])).sqrt()
    }

    /// The share of the weights that lies further than `radius_m` from `from`.
    pub fn share_beyond(&self, from: Point, radius_m: f64) -> f64 {
        let limit_m2 = f32x8::splat((radius_m * radius_m) as f32);
        let is_beyond = |row: &Row| self.squared_distances_m2(row, from).simd_gt(limit_m2);
        (self.evidence).mean(&self.weights, |row| is_beyond(row) & f32x8::ONE)
    }

    /// The centre of the heaviest cell.
    pub fn mode(&self) -> Point {
        let cells = (self.evidence.rows.iter().zip(&self.weights)).flat_map(|(row, weights)| {
            let centres = (row.x_m.to_array()).map(|x_m| Point::new(x_m.into(), row.y_m.into()));
            weights.to_array().into_iter().zip(centres)
        });
        let heaviest = cells.max_by(|a, b| a.0.total_cmp(&b.0));
        self.evidence.origin + heaviest.map(|(_, centre)| centre).unwrap_or_default()
    }
}

#[cfg(test)]
pub mod tests {
    use super::super::margin::lanes;
    use super::*;

    /// Cells of 0.1 m over 6.4 m square, with round Gaussian peaks of `(centre, sigma_m, height)`.
    pub fn peaks(peaks: &[(Point, f64, f64)]) -> Evidence {
        let mut evidence = Evidence::new(Point::default(), Point::new(0.1, 0.1), 0.0);
        for (row, first) in
            (0..64).flat_map(|row| (0..64).step_by(8).map(move |first| (row, first)))
        {
            let at = |lane: usize| Point::new((first + lane) as f64, row.into()) * 0.1;
            let log = |lane| {
                let of_peak = |&(centre, sigma_m, height): &(Point, f64, f64)| {
                    height.ln() - 0.5 * (at(lane).distance_m(centre) / sigma_m).powi(2)
                };
                peaks.iter().map(of_peak).fold(f64::MIN, f64::max)
            };
            evidence.rows.push(Row {
                x_m: lanes::<1>(|lane| at(lane).x_m)[0],
                y_m: at(0).y_m as f32,
                log_likelihood: lanes::<1>(log)[0],
                log_prior: f32x8::ZERO,
                gain_db: f32x8::ZERO,
            });
        }
        evidence
    }

    #[test]
    fn a_gaussian_gives_its_moments_mass_and_tail() {
        let centre = Point::new(3.0, 2.5);
        let posterior = Posterior::new(peaks(&[(centre, 0.5, 1.0)]));
        let moments = posterior.evidence.moments(&posterior.weights);
        assert!(
            moments.mean.distance_m(centre) < 1e-3 && posterior.mode().distance_m(centre) < 1e-3
        );
        assert!((moments.covariance_m2 - Matrix2::identity() * 0.25).norm() < 1e-3);
        assert!((posterior.area_m2() - std::f64::consts::TAU * 0.25).abs() < 1e-3);
        assert!((posterior.share_beyond(centre, 2.45 * 0.5) - 0.05).abs() < 0.005);
    }

    #[test]
    fn the_estimate_stays_with_the_heavier_peak_and_its_spread_owns_up_to_the_other() {
        let (heavy, light) = (Point::new(1.0, 3.0), Point::new(5.0, 3.0));
        let estimate = Posterior::new(peaks(&[(heavy, 0.2, 1.0), (light, 0.2, 0.25)])).estimate();
        assert!(
            estimate.position.distance_m(heavy) < 0.15,
            "{}",
            estimate.position
        );
        assert!((estimate.spread_m - 4.0 * 0.2_f64.sqrt()).abs() < 0.05);
    }
}
