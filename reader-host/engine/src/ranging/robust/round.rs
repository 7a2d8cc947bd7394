//! One round's calibrated ranges, and how well a pose explains them.

use nalgebra::{Matrix4, Vector4};

use super::loss;
use super::model::Robust;
use crate::layout::Station;
use crate::{AnchorId, Point, Range};

/// What ranges depend on: the tag's x, y, height and range offset, all in metres.
pub type Pose = Vector4<f64>;
/// Where the height and the offset are in a pose.
pub const HEIGHT: usize = 2;
pub const OFFSET: usize = 3;

/// A descent ends at a step shorter than this, which is the last digit of a fix.
const SETTLED_M: f64 = 1e-3;
/// The share of a typical range's variance that grows with its length, as the signal weakens and
/// obstacles become likelier.
const GROWING_SHARE: f64 = 0.5;
/// An anchor this near to the height of tags is level with them, and tells nothing of it.
const LEVEL_M: f64 = 0.3;
/// A tag that is anywhere along a side has a standard deviation of 0.29 of it. A little more keeps tags by
/// the walls from being drawn in.
const SIGMA_PER_SIDE: f64 = 0.35;
/// Keeps divisions by a distance finite.
const NEAREST_M: f64 = 0.05;

/// The place on the floor of `pose`.
pub fn position(pose: &Pose) -> Point {
    Point::new(pose[0], pose[1])
}

#[derive(Clone, Copy)]
pub struct CalibratedRange {
    pub anchor: AnchorId,
    pub station: Station,
    pub range_m: f64,
    /// One over the range's standard deviation.
    inverse_sigma: f64,
}

impl CalibratedRange {
    /// The range less what a tag at `pose` would measure.
    pub fn residual_m(&self, pose: &Pose) -> f64 {
        self.range_m - self.station.distance_m(position(pose), pose[HEIGHT]) - pose[OFFSET]
    }

    pub fn cost(&self, pose: &Pose) -> f64 {
        loss::cost(self.residual_m(pose) * self.inverse_sigma)
    }
}

/// A round's cost near a pose, as a quadratic.
#[derive(Clone, Copy)]
pub struct Quadratic {
    /// The pose that it was taken at.
    pub about: Pose,
    /// The cost's Gauss-Newton curvature.
    pub information: Matrix4<f64>,
    /// The cost's downward slope, which is the score of the likelihood.
    pub score: Vector4<f64>,
    /// The mean of the ranges' [`loss::weight`].
    pub mean_weight: f64,
    /// The least of them.
    pub least_weight: f64,
    /// The weighted sum of squared residuals, in standard deviations.
    pub misfit: f64,
}

#[derive(Clone)]
pub struct Round<'a> {
    pub model: &'a Robust,
    /// Shortest first.
    pub links: Vec<CalibratedRange>,
    /// Information on x and y that the linearisation misses. A step t across a link of length d
    /// lengthens it by t²/2d, so a tag in line with all anchors is not wholly free to move
    /// sideways.
    pub transverse_information: f64,
    offset_sigma_m: f64,
}

impl<'a> Round<'a> {
    pub fn new(model: &'a Robust, ranges: &[Range]) -> Self {
        let calibration = &model.calibration;
        let calibrated = |&range: &Range| {
            let (station, range_m) = calibration.apply(range);
            CalibratedRange {
                anchor: range.anchor,
                station,
                range_m,
                inverse_sigma: 0.0,
            }
        };
        let mut links: Vec<_> = ranges.iter().map(calibrated).collect();
        links.sort_by(|a, b| a.range_m.total_cmp(&b.range_m));
        let length_m = |link: &CalibratedRange| link.range_m.max(NEAREST_M);
        let typical_m = links.get(links.len() / 2).map_or(1.0, length_m);
        for link in &mut links {
            let growth = 1.0 + GROWING_SHARE * (length_m(link) / typical_m - 1.0);
            link.inverse_sigma = (calibration.sigma_m * growth.sqrt()).recip();
        }
        Self {
            model,
            links,
            transverse_information: (4.0 * typical_m * calibration.sigma_m).recip(),
            offset_sigma_m: calibration.offset_sigma_m,
        }
    }

    /// The same round with every range `factor` times vaguer, which has fewer local minima.
    pub fn blurred(&self, factor: f64) -> Self {
        let mut blurred = self.clone();
        for link in &mut blurred.links {
            link.inverse_sigma /= factor;
        }
        blurred.transverse_information /= factor * factor;
        blurred.offset_sigma_m *= factor;
        blurred
    }

    /// The usual pose at `position`.
    pub fn pose_at(&self, position: Point) -> Pose {
        Pose::new(position.x_m, position.y_m, self.model.height_m, 0.0)
    }

    /// The height of `pose`, if the ranges bear on it. They do not where all their anchors are level
    /// with tags, or of unknown height.
    pub fn height_m(&self, pose: &Pose) -> Option<f64> {
        let is_off_level =
            |link: &CalibratedRange| link.station.rise_m(self.model.height_m).abs() > LEVEL_M;
        self.links.iter().any(is_off_level).then(|| pose[HEIGHT])
    }

    /// The index, mean and standard deviation of the parts of a pose that have a prior.
    ///
    /// Each round brings these priors anew. A resting tag's ranges repeat the same errors, and a
    /// prior counted only once would soon give way to them.
    pub fn priors(&self) -> [(usize, f64, f64); 2] {
        [
            (HEIGHT, self.model.height_m, self.model.height_sigma_m),
            (OFFSET, 0.0, self.offset_sigma_m),
        ]
    }

    /// The same for x and y, with a coarse kit. They are those of a tag that is anywhere on the floor.
    fn place_priors(&self) -> impl Iterator<Item = (usize, f64, f64)> {
        self.model.calibration.coarse.iter().flat_map(|coarse| {
            let (middle, sigmas) = (
                (coarse.area.min + coarse.area.max) * 0.5,
                coarse.area.size() * SIGMA_PER_SIDE,
            );
            [(0, middle.x_m, sigmas.x_m), (1, middle.y_m, sigmas.y_m)]
        })
    }

    /// The negative log-probability of `pose`, but for a constant.
    pub fn cost(&self, pose: &Pose) -> f64 {
        let of_prior = |(part, mean_m, sigma_m): (usize, f64, f64)| {
            loss::prior_cost((pose[part] - mean_m) / sigma_m)
        };
        let ranges: f64 = self.links.iter().map(|link| link.cost(pose)).sum();
        ranges
            + self
                .priors()
                .into_iter()
                .chain(self.place_priors())
                .map(of_prior)
                .sum::<f64>()
    }

    pub fn linearise(&self, pose: &Pose) -> Quadratic {
        let (at, height_m, offset_m) = (position(pose), pose[HEIGHT], pose[OFFSET]);
        let (mut information, mut score) = ([[0.0; 4]; 4], [0.0; 4]);
        let (mut total_weight, mut least_weight, mut misfit) = (0.0, 1.0_f64, 0.0);
        for link in &self.links {
            let distance_m = link.station.distance_m(at, height_m);
            let sigmas = (link.range_m - distance_m - offset_m) * link.inverse_sigma;
            let weight = loss::weight(sigmas);
            let (step, rise_m) = (at - link.station.at, link.station.rise_m(height_m));
            let scale = link.inverse_sigma / distance_m.max(NEAREST_M);
            let slope = [
                step.x_m * scale,
                step.y_m * scale,
                rise_m * scale,
                link.inverse_sigma,
            ];
            for (column, part) in slope.iter().enumerate() {
                score[column] += weight * part * sigmas;
                for (sum, other) in information[column].iter_mut().zip(slope) {
                    *sum += weight * part * other;
                }
            }
            total_weight += weight;
            least_weight = least_weight.min(weight);
            misfit += weight * sigmas * sigmas;
        }
        for (part, mean_m, sigma_m) in self.priors().into_iter().chain(self.place_priors()) {
            let gap_m = mean_m - pose[part];
            let weight = loss::prior_weight(gap_m / sigma_m) / (sigma_m * sigma_m);
            information[part][part] += weight;
            score[part] += weight * gap_m;
        }
        Quadratic {
            about: *pose,
            information: information.into(),
            score: score.into(),
            mean_weight: total_weight / self.links.len().max(1) as f64,
            least_weight,
            misfit,
        }
    }

    /// The covariance that goes with `information`, finite whatever the geometry.
    pub fn covariance(&self, mut information: Matrix4<f64>) -> Option<Matrix4<f64>> {
        information[(0, 0)] += self.transverse_information;
        information[(1, 1)] += self.transverse_information;
        information.try_inverse()
    }

    /// Reweighted Gauss-Newton from `start`, on the cost plus a Gaussian prior around `start` with
    /// this information, which may be zero. Gives the last quadratic and the pose that it leads to.
    pub fn descend(&self, start: &Pose, prior: &Matrix4<f64>, steps: usize) -> (Quadratic, Pose) {
        let mut quadratic = self.linearise(start);
        let mut steps_left = steps;
        loop {
            let score = quadratic.score + prior * (start - quadratic.about);
            let covariance = self.covariance(quadratic.information + prior);
            let step = covariance.unwrap_or_default() * score;
            let pose = quadratic.about + step;
            steps_left -= 1;
            if steps_left == 0 || step.norm_squared() < SETTLED_M * SETTLED_M {
                return (quadratic, pose);
            }
            quadratic = self.linearise(&pose);
        }
    }
}
