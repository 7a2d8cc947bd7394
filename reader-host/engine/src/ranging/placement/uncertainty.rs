//! How far each anchor may be from where an adjustment has it, among the others.

use nalgebra::{DMatrix, DVector, Matrix2};

use super::adjustment::{PER_ANCHOR, Problem, Solution};
use super::motion::RigidMotion;
use crate::Point;
use crate::fix::RADIUS_PER_SIGMA;

/// Nothing is taken to be vaguer than this, which keeps every radius finite.
const VAGUEST_M: f64 = 30.0;
/// An obstacle lengthens the ranges of several places alike, so errors are this much larger than their scatter
/// alone would make them.
const WIDENING: f64 = 1.7;
/// A kit's ranges may all be too long or short by this share, which no walk can tell.
const SCALE_SIGMA: f64 = 0.01;
/// A solution that costs no more than this above the best cannot be ruled out.
const RIVAL_COST: f64 = 6.0;

pub struct Uncertainty {
    /// It holds the anchor's true place 95% of the time.
    pub radius_m: f64,
    /// The direction in which it is least known, with either sign.
    pub along: Point,
    /// The standard deviation of the square of its rise.
    pub rise_sigma_m2: f64,
}

/// That of each anchor of `best`. The `rivals` are other minima for the same walk.
pub fn of_anchors(problem: &Problem, best: &Solution, rivals: &[Vec<Point>]) -> Vec<Uncertainty> {
    let anchors = best.anchors();
    let centre = Point::mean(anchors.iter().copied()).unwrap_or_default();
    let covariance = covariance(problem, best, centre);
    let of_anchor = |(anchor, &at): (usize, &Point)| {
        let own = covariance.fixed_view::<2, 2>(PER_ANCHOR * anchor, PER_ANCHOR * anchor);
        let (variance_m2, along) = longest_axis(own.into());
        let sigma_m = (WIDENING * variance_m2.sqrt()).hypot(SCALE_SIGMA * at.distance_m(centre));
        let elsewhere = rivals
            .iter()
            .map(|it| it[anchor])
            .chain(mirror_image(problem, best, anchor));
        let step = elsewhere
            .map(|it| it - at)
            .max_by(|a, b| a.dot(*a).total_cmp(&b.dot(*b)))
            .unwrap_or_default();
        let (radius_m, reach_m, rise) = (
            RADIUS_PER_SIGMA * sigma_m,
            step.dot(step).sqrt(),
            best.rise_m2(anchor).0,
        );
        Uncertainty {
            radius_m: radius_m.max(reach_m),
            along: if reach_m > radius_m {
                step * reach_m.recip()
            } else {
                along
            },
            rise_sigma_m2: covariance[(rise, rise)].sqrt(),
        }
    };
    anchors.iter().enumerate().map(of_anchor).collect()
}

/// The anchors of those `others` that fit about as well as `best`, each laid over it.
pub fn rivals(problem: &Problem, best: &Solution, others: &[Solution]) -> Vec<Vec<Point>> {
    let overlaid = |other: &Solution| {
        let pairs = Vec::from_iter(other.anchors().into_iter().zip(best.anchors()));
        let motion = RigidMotion::best(&pairs);
        pairs.iter().map(|it| motion.apply(it.0)).collect()
    };
    let most = problem.cost(best) + RIVAL_COST;
    others
        .iter()
        .filter(|it| problem.cost(it) < most)
        .map(overlaid)
        .collect()
}

/// The covariance of the unknowns, with the anchors as a whole neither shifted nor turned.
fn covariance(problem: &Problem, best: &Solution, centre: Point) -> DMatrix<f64> {
    let mut information = problem.normal(best, VAGUEST_M.powi(-2)).information;
    let count = information.nrows();
    let motions: [fn(Point) -> Point; 3] = [
        |_| Point::new(1.0, 0.0),
        |_| Point::new(0.0, 1.0),
        |it| Point::new(-it.y_m, it.x_m),
    ];
    for motion in motions {
        let mut direction = DVector::zeros(count);
        for (anchor, at) in best.anchors().into_iter().enumerate() {
            direction
                .fixed_rows_mut::<2>(PER_ANCHOR * anchor)
                .copy_from(&motion(at - centre).to_vector());
        }
        information +=
            &direction * direction.transpose() * (1e6 / direction.norm_squared().max(f64::EPSILON));
    }
    information.cholesky().map_or_else(
        || DMatrix::identity(count, count) * VAGUEST_M.powi(2),
        |it| it.inverse(),
    )
}

/// The variance along the direction in which it is largest, and that direction.
fn longest_axis(covariance_m2: Matrix2<f64>) -> (f64, Point) {
    let eigen = covariance_m2.symmetric_eigen();
    let axis = eigen.eigenvalues.imax();
    (
        eigen.eigenvalues[axis].max(0.0),
        Point::from_vector(eigen.eigenvectors.column(axis).into()),
    )
}

/// The anchor's image across the line of the stops that ranged it, if it fits there about as well.
fn mirror_image(problem: &Problem, best: &Solution, anchor: usize) -> Option<Point> {
    let stops = best.stops.iter().zip(&problem.walk.stops);
    let near = stops
        .filter(|(_, ranges)| ranges.iter().any(|it| it.0 == anchor))
        .map(|(&at, _)| at);
    let centre = Point::mean(near.clone())?;
    let (_, along) = longest_axis(
        near.map(|it| (it - centre).to_vector())
            .map(|it| it * it.transpose())
            .sum(),
    );
    let step = best.anchor(anchor) - centre;
    let image = centre + along * (2.0 * step.dot(along)) - step;
    let mut other = best.clone();
    other.move_anchor(anchor, image);
    (problem.cost(&other) < problem.cost(best) + RIVAL_COST).then_some(image)
}
