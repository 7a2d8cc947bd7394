//! Moves the anchors and the stops of a walk together until the ranges fit.
//!
//! This is a bundle adjustment under the loss of `robust`, by Levenberg and Marquardt's method. Each
//! stop's position is eliminated from the normal equations (Schur's complement), so a step costs little
//! more than the anchors alone would. The loss starts out wide and narrows to the ranges' own scatter,
//! since a narrow one has a minimum wherever a few ranges agree.

use nalgebra::{DMatrix, DVector, Matrix2, Vector2};

use super::start::Start;
use super::walk::{Ranged, Walk};
use crate::layout::Station;
use crate::point_index::PointIndex;
use crate::ranging::robust::loss;
use crate::ranging::survey_audit::{RangeSample, multilaterate};
use crate::{Point, quantile};

/// The unknowns of each anchor are x, y, the square of its height over the tag's, and its own antenna
/// delay. Those of the whole walk follow them.
pub const PER_ANCHOR: usize = 4;
const RISE: usize = 2;
const DELAY: usize = 3;
/// The standard deviations with which the loss starts, and below which it never goes: what a range errs by
/// with the place and the way that the tag is turned.
const WIDE_SIGMAS_M: [f64; 3] = [0.8, 0.35, 0.16];
const LEAST_SIGMA_M: f64 = 0.05;
/// The priors of the offset that all ranges share, and of the tag's height about what is assumed.
const OFFSET_SIGMA_M: f64 = 0.15;
const HEIGHT_SIGMA_M: f64 = 0.3;
/// That of an anchor's own delay.
const DELAY_SIGMA_M: f64 = 0.02;
/// Stops nearer than this meet the same errors, and share one stop's weight.
const SAME_PLACE_M: f64 = 0.6;
/// A range between anchors is as good as this many stops. It is the median of many, along one clear path.
const SPAN_WEIGHT: f64 = 2.0;
/// A descent ends after this many steps, or at one that moves nothing this far.
const MOST_STEPS: usize = 40;
const SETTLED_M: f64 = 2e-3;

/// What stays the same throughout.
pub struct Problem<'a> {
    pub walk: &'a Walk,
    /// Each anchor's height over the tag's assumed one, if that is known.
    pub rises_m: &'a [Option<f64>],
    /// The prior of the square of one that is not.
    pub rise_sigma_m2: f64,
}

#[derive(Clone)]
pub struct Solution {
    /// Those of the anchors, then the offset, then how much higher the tag is than assumed.
    pub unknowns: DVector<f64>,
    pub stops: Vec<Point>,
    pub weights: Vec<f64>,
    pub sigma_m: f64,
}

impl Solution {
    pub fn anchor(&self, anchor: usize) -> Point {
        Point::new(
            self.unknowns[PER_ANCHOR * anchor],
            self.unknowns[PER_ANCHOR * anchor + 1],
        )
    }

    pub fn anchors(&self) -> Vec<Point> {
        (0..self.unknowns.len() / PER_ANCHOR)
            .map(|it| self.anchor(it))
            .collect()
    }

    pub fn move_anchor(&mut self, anchor: usize, to: Point) {
        self.unknowns
            .fixed_rows_mut::<2>(PER_ANCHOR * anchor)
            .copy_from(&to.to_vector());
    }

    /// The index and the value of the square of an anchor's unknown rise.
    pub fn rise_m2(&self, anchor: usize) -> (usize, f64) {
        (
            PER_ANCHOR * anchor + RISE,
            self.unknowns[PER_ANCHOR * anchor + RISE],
        )
    }

    pub fn offset_m(&self) -> f64 {
        self.unknowns[self.offset()]
    }

    fn offset(&self) -> usize {
        self.unknowns.len() - 2
    }

    fn height(&self) -> usize {
        self.unknowns.len() - 1
    }
}

/// One range, linearised.
struct Row {
    residual_m: f64,
    /// How the expected range grows with the stop's position.
    by_stop: Vector2<f64>,
    /// And with five of the unknowns.
    by_unknowns: [(usize, f64); 5],
}

/// The normal equations of the unknowns, and what gives each stop's step from theirs.
pub struct Normal {
    pub information: DMatrix<f64>,
    score: DVector<f64>,
    stops: Vec<Eliminated>,
}

struct Eliminated {
    covariance: Matrix2<f64>,
    score: Vector2<f64>,
    couplings: Vec<(usize, Vector2<f64>)>,
}

impl Problem<'_> {
    /// The solution that a descent from `start` ends at.
    pub fn solve(&self, Start { anchors, rises_m2 }: &Start) -> Solution {
        let mut solution = Solution {
            unknowns: DVector::zeros(PER_ANCHOR * anchors.len() + 2),
            stops: Vec::new(),
            weights: Vec::new(),
            sigma_m: 0.0,
        };
        for (anchor, (&at, &rise_m2)) in anchors.iter().zip(rises_m2).enumerate() {
            solution.move_anchor(anchor, at);
            solution.unknowns[PER_ANCHOR * anchor + RISE] = rise_m2;
        }
        self.place_stops(&mut solution);
        for sigma_m in WIDE_SIGMAS_M {
            solution.sigma_m = sigma_m;
            self.descend(&mut solution);
            self.place_anchors(&mut solution);
            self.place_stops(&mut solution);
        }
        self.settle(solution)
    }

    /// Goes on from the unknowns of a solution for the same anchors.
    pub fn settle(&self, mut solution: Solution) -> Solution {
        self.place_stops(&mut solution);
        for _ in 0..2 {
            self.descend(&mut solution);
            solution.sigma_m = self.scatter_m(&solution).max(LEAST_SIGMA_M);
        }
        self.descend(&mut solution);
        solution
    }

    /// The standard deviation of the clear paths, by the ranges that read short. Obstacles only lengthen.
    fn scatter_m(&self, solution: &Solution) -> f64 {
        let residuals_m = self
            .ranges(solution)
            .map(|(at, _, range)| self.row(solution, at, range).residual_m);
        let mut short_m = Vec::from_iter(residuals_m.filter(|&it| it < 0.0).map(f64::abs));
        // Each stop's position has taken up two of its ranges.
        let ranges = self.ranges(solution).count() as f64;
        let spare_share = 1.0 - 2.0 * solution.stops.len() as f64 / ranges;
        quantile(&mut short_m, 0.68).unwrap_or_default() / spare_share.sqrt()
    }

    /// Each range of the walk, with its stop's position and weight.
    fn ranges<'s>(
        &'s self,
        solution: &'s Solution,
    ) -> impl Iterator<Item = (Point, f64, Ranged)> + 's {
        let stops = solution
            .stops
            .iter()
            .zip(&solution.weights)
            .zip(&self.walk.stops);
        stops.flat_map(|((&at, &weight), ranges)| {
            ranges.iter().map(move |&range| (at, weight, range))
        })
    }

    fn station(&self, solution: &Solution, anchor: usize) -> Station {
        let rise_m = self.rises_m[anchor].map_or(solution.rise_m2(anchor).1.sqrt(), |it| {
            it - solution.unknowns[solution.height()]
        });
        Station {
            at: solution.anchor(anchor),
            z_m: Some(rise_m),
        }
    }

    /// Finds each stop afresh from the anchors, and weighs it.
    fn place_stops(&self, solution: &mut Solution) {
        let place = |(stop, ranges): (usize, &Vec<Ranged>)| {
            let sample = |&(anchor, range_m): &Ranged| {
                let station = self.station(solution, anchor);
                RangeSample {
                    from: station.at,
                    height_m: station.rise_m(0.0),
                    range_m: range_m - solution.offset_m(),
                }
            };
            let at = solution
                .stops
                .get(stop)
                .filter(|_| solution.stops.len() == self.walk.stops.len());
            let at = at.copied().unwrap_or(solution.anchor(ranges[0].0));
            multilaterate(
                Station { at, z_m: Some(0.0) },
                &Vec::from_iter(ranges.iter().map(sample)),
            )
        };
        solution.stops = self.walk.stops.iter().enumerate().map(place).collect();
        let index = PointIndex::new(solution.stops.iter().copied());
        let weight = |&at: &Point| {
            (index
                .nearest(at)
                .take_while(|it| it.1 < SAME_PLACE_M)
                .count()
                .max(1) as f64)
                .recip()
        };
        solution.weights = solution.stops.iter().map(weight).collect();
    }

    /// Finds each anchor afresh from the stops, which frees one that is on the wrong side of the walk.
    fn place_anchors(&self, solution: &mut Solution) {
        let mut samples = vec![Vec::new(); self.rises_m.len()];
        for (from, _, (anchor, range_m)) in self.ranges(solution) {
            samples[anchor].push(RangeSample {
                from,
                height_m: 0.0,
                range_m: range_m - solution.offset_m(),
            });
        }
        for (anchor, samples) in samples.iter().enumerate() {
            let at = multilaterate(self.station(solution, anchor), samples);
            if at.distance_m(solution.anchor(anchor)) > 2.0 * solution.sigma_m {
                solution.move_anchor(anchor, at);
            }
        }
    }

    fn row(&self, solution: &Solution, at: Point, (anchor, range_m): Ranged) -> Row {
        let station = self.station(solution, anchor);
        let distance_m = station.distance_m(at, 0.0).max(0.05);
        let by_stop = (at - station.at).to_vector() / distance_m;
        let by_rise = match self.rises_m[anchor] {
            Some(_) => (solution.height(), station.rise_m(0.0) / distance_m),
            None => (solution.rise_m2(anchor).0, 0.5 / distance_m),
        };
        let first = PER_ANCHOR * anchor;
        Row {
            residual_m: range_m
                - distance_m
                - solution.offset_m()
                - solution.unknowns[first + DELAY],
            by_stop,
            by_unknowns: [
                (first, -by_stop.x),
                (first + 1, -by_stop.y),
                by_rise,
                (first + DELAY, 1.0),
                (solution.offset(), 1.0),
            ],
        }
    }

    /// The residual of a range between anchors, and how it grows with five of the unknowns. Anchors of
    /// unknown height are taken to be level with each other.
    fn span(
        &self,
        solution: &Solution,
        &([a, b], range_m): &([usize; 2], f64),
    ) -> (f64, [(usize, f64); 5]) {
        let (step, rises_m) = (
            solution.anchor(a) - solution.anchor(b),
            self.rises_m[a].zip(self.rises_m[b]),
        );
        let distance_m = step
            .dot(step)
            .sqrt()
            .hypot(rises_m.map_or(0.0, |it| it.0 - it.1))
            .max(0.05);
        let (along, [a, b]) = (step * distance_m.recip(), [a, b].map(|it| PER_ANCHOR * it));
        let slopes = [
            (a, along.x_m),
            (a + 1, along.y_m),
            (b, -along.x_m),
            (b + 1, -along.y_m),
            (solution.offset(), 1.0),
        ];
        (range_m - distance_m - solution.offset_m(), slopes)
    }

    /// The index and the standard deviation of each unknown that has a prior. All are about zero, with
    /// heavy tails for a kit that was never adjusted.
    fn priors(&self, solution: &Solution) -> impl Iterator<Item = (usize, f64)> {
        let rise_sigma_m2 = self.rise_sigma_m2;
        let own = (0..self.rises_m.len()).flat_map(move |it| {
            [
                (PER_ANCHOR * it + RISE, rise_sigma_m2),
                (PER_ANCHOR * it + DELAY, DELAY_SIGMA_M),
            ]
        });
        own.chain([
            (solution.offset(), OFFSET_SIGMA_M),
            (solution.height(), HEIGHT_SIGMA_M),
        ])
    }

    /// The negative log-probability of a solution, but for a constant.
    pub fn cost(&self, solution: &Solution) -> f64 {
        let of_ranges = self.ranges(solution).map(|(at, weight, range)| {
            weight * loss::cost(self.row(solution, at, range).residual_m / solution.sigma_m)
        });
        let of_spans = self
            .walk
            .spans
            .iter()
            .map(|it| SPAN_WEIGHT * loss::cost(self.span(solution, it).0 / solution.sigma_m));
        let of_priors = self
            .priors(solution)
            .map(|(unknown, sigma)| loss::prior_cost(solution.unknowns[unknown] / sigma));
        of_ranges.chain(of_spans).chain(of_priors).sum()
    }

    /// `damping` is the information that holds every length still.
    pub fn normal(&self, solution: &Solution, damping: f64) -> Normal {
        let count = solution.unknowns.len();
        let mut normal = Normal {
            information: DMatrix::identity(count, count) * damping,
            score: DVector::zeros(count),
            stops: Vec::new(),
        };
        let precision = |residual_m: f64| {
            loss::weight(residual_m / solution.sigma_m) / solution.sigma_m.powi(2)
        };
        for ((&at, weight), ranges) in solution
            .stops
            .iter()
            .zip(&solution.weights)
            .zip(&self.walk.stops)
        {
            let (mut information, mut score, mut couplings) = (
                Matrix2::identity() * (damping * weight),
                Vector2::zeros(),
                Vec::new(),
            );
            for row in ranges.iter().map(|&range| self.row(solution, at, range)) {
                let precision = weight * precision(row.residual_m);
                normal.add(&row.by_unknowns, row.residual_m, precision);
                information += row.by_stop * row.by_stop.transpose() * precision;
                score += row.by_stop * (precision * row.residual_m);
                couplings.extend(
                    row.by_unknowns
                        .map(|(unknown, slope)| (unknown, row.by_stop * (precision * slope))),
                );
            }
            normal.eliminate(Eliminated {
                covariance: information.try_inverse().unwrap_or_default(),
                score,
                couplings,
            });
        }
        for (residual_m, slopes) in self.walk.spans.iter().map(|it| self.span(solution, it)) {
            normal.add(&slopes, residual_m, SPAN_WEIGHT * precision(residual_m));
        }
        for (unknown, sigma) in self.priors(solution) {
            let value = solution.unknowns[unknown];
            normal.add(
                &[(unknown, 1.0)],
                -value,
                loss::prior_weight(value / sigma) / sigma.powi(2),
            );
        }
        normal
    }

    fn descend(&self, solution: &mut Solution) {
        let (mut cost, mut damping) = (self.cost(solution), 0.1 / solution.sigma_m.powi(2));
        for _ in 0..MOST_STEPS {
            let Some(next) = self.normal(solution, damping).step(solution) else {
                return;
            };
            let (next_cost, moved_m) = (
                self.cost(&next),
                (&next.unknowns - &solution.unknowns).amax(),
            );
            if next_cost < cost {
                (*solution, cost, damping) = (next, next_cost, (damping / 4.0).max(1e-3));
            } else {
                damping *= 8.0;
            }
            if moved_m < SETTLED_M {
                return;
            }
        }
    }
}

impl Normal {
    fn add(&mut self, slopes: &[(usize, f64)], residual_m: f64, precision: f64) {
        for &(a, a_slope) in slopes {
            self.score[a] += precision * a_slope * residual_m;
            slopes.iter().for_each(|&(b, b_slope)| {
                self.information[(b, a)] += precision * a_slope * b_slope
            });
        }
    }

    fn eliminate(&mut self, mut stop: Eliminated) {
        stop.couplings.sort_unstable_by_key(|it| it.0);
        stop.couplings
            .dedup_by(|next, kept| (next.0 == kept.0).then(|| kept.1 += next.1).is_some());
        for &(a, coupling) in &stop.couplings {
            let through = stop.covariance * coupling;
            self.score[a] -= through.dot(&stop.score);
            stop.couplings
                .iter()
                .for_each(|(b, other)| self.information[(*b, a)] -= through.dot(other));
        }
        self.stops.push(stop);
    }

    /// The solution that these equations lead to, unless the arithmetic has broken down.
    fn step(mut self, from: &Solution) -> Option<Solution> {
        // A square that is at zero and would go below stays there, and must not drag the rest along.
        let rises = (0..from.unknowns.len() / PER_ANCHOR).map(|it| from.rise_m2(it));
        for (unknown, _) in rises
            .clone()
            .filter(|&(unknown, rise_m2)| rise_m2 == 0.0 && self.score[unknown] <= 0.0)
        {
            self.information[(unknown, unknown)] += 1e9;
        }
        let step = self.information.cholesky()?.solve(&self.score);
        let mut next = from.clone();
        next.unknowns += &step;
        rises.for_each(|(unknown, _)| next.unknowns[unknown] = next.unknowns[unknown].max(0.0));
        for (at, stop) in next.stops.iter_mut().zip(&self.stops) {
            let taken: Vector2<f64> = stop
                .couplings
                .iter()
                .map(|&(unknown, coupling)| coupling * step[unknown])
                .sum();
            *at = *at + Point::from_vector(stop.covariance * (stop.score - taken));
        }
        Some(next)
    }
}
