//! Judges the list of anchors by a survey of ranges, whose places are known.
//!
//! The calibration shifts anchors too, but by a linear step under a robust loss: it takes the
//! ranges of an anchor that is over a metre out for outliers. So gross faults are put right first.

use nalgebra::{Matrix2, Vector2};

use super::survey::{Spread, Survey};
use crate::audit::{Fault, Measurements, diagnose};
use crate::layout::Station;
use crate::statistics::mean;
use crate::{AnchorId, Point, Suspicion, quantile};

/// The bounds of a sound anchor's residual. A kit's own noise sets the lower, and obstacles the
/// upper.
const USUAL_RESIDUAL_M: (f64, f64) = (0.07, 0.5);
/// A kit's antenna delay lengthens or shortens all ranges by at most this.
const MOST_OFFSET_M: f64 = 1.5;
/// One anchor's antenna delay sets its ranges apart from the others' by at most this.
const OWN_OFFSET_M: f64 = 0.3;
/// With a coarse kit it may be this much, which a few places cannot tell from a misplaced anchor.
const COARSE_OFFSET_M: f64 = 10.0;
/// A convincing correction is this many nats less likely than chance among all the anchors.
const CONVINCING: f64 = 2.4;
/// The calibration finds a smaller displacement by itself.
const GROSS_DISPLACEMENT_M: f64 = 0.75;
/// An anchor that the calibration shifts further than this is named, as no tape measure errs so
/// far.
const NOTABLE_DISPLACEMENT_M: f64 = 0.3;
/// It must also be this many of the usual residuals, since obstacles can bring about less.
const NOTABLE_RESIDUALS: f64 = 4.0;
/// Ranges that all read this many times too long or short are not in the positions' unit. The
/// nearest other unit, the foot, gives 3.3.
const OTHER_UNIT_RATIO: f64 = 2.5;
/// No obstacle lengthens all of an anchor's ranges by this much.
const GROSS_RESIDUAL_M: f64 = 1.5;
/// One obstacle shades many places, so more than this many are no further proof.
const INDEPENDENT_PLACES: usize = 8;
/// Reweighting converges more slowly than plain Gauss-Newton, and a step costs little.
const DESCENT_STEPS: usize = 20;
/// The residual at which a range has half its weight in a descent: well above a clear path's.
const KNEE_M: f64 = 0.3;

/// A range to an anchor from a known place.
#[derive(Clone, Copy)]
pub struct RangeSample {
    pub from: Point,
    pub height_m: f64,
    pub range_m: f64,
}

impl RangeSample {
    fn residual_m(&self, station: Station) -> f64 {
        self.range_m - station.distance_m(self.from, self.height_m)
    }
}

/// The place that best fits an anchor's samples under a Cauchy loss, if not `listed` itself.
pub fn multilaterate(listed: Station, samples: &[RangeSample]) -> Point {
    let at = |at| Station { at, ..listed };
    let descend = |mut point: Point| {
        for _ in 0..DESCENT_STEPS {
            // The damping holds the point still along a direction that the samples leave open.
            let (mut curvature, mut score) = (Matrix2::identity() * 1e-3, Vector2::zeros());
            for sample in samples {
                let residual_m = sample.residual_m(at(point));
                let distance_m = (sample.range_m - residual_m).max(0.05);
                let slope = (point - sample.from).to_vector() / distance_m;
                let weight = (1.0 + (residual_m / KNEE_M).powi(2)).recip();
                curvature += slope * slope.transpose() * weight;
                score += slope * (weight * residual_m);
            }
            let step = curvature.try_inverse().unwrap_or_default() * score;
            point = point + Point::from_vector(step);
        }
        point
    };
    let cost = |point: Point| {
        let of = |it: &RangeSample| (it.residual_m(at(point)) / KNEE_M).powi(2).ln_1p();
        // Of places that fit alike, such as mirror images, the nearer to the listed one wins.
        samples.iter().map(of).sum::<f64>() + 0.1 * point.distance_m(listed.at).ln_1p()
    };
    // The anchor is on the circle of its shortest range, so descents start all round that.
    let nearest = (samples.iter()).min_by(|a, b| a.range_m.total_cmp(&b.range_m));
    let around = nearest.into_iter().flat_map(|it| {
        [[1.0, 0.0], [0.0, 1.0], [-1.0, 0.0], [0.0, -1.0]]
            .map(|[x, y]| it.from + Point::new(x, y) * it.range_m)
    });
    let minima = around.chain([listed.at]).map(descend).chain([listed.at]);
    let best = minima
        .map(|point| (cost(point), point))
        .min_by(|a, b| a.0.total_cmp(&b.0));
    best.map_or(listed.at, |(_, point)| point)
}

/// The standard deviation of an anchor's residuals, were it at `station`.
fn scatter_m(samples: &[RangeSample], station: Station) -> f64 {
    let residuals_m = samples.iter().map(|it| it.residual_m(station));
    let mean_m = mean(residuals_m.clone());
    mean(residuals_m.map(|it| (it - mean_m).powi(2))).sqrt()
}

/// Each anchor's samples.
struct RangeSamples {
    by_anchor: Vec<Vec<RangeSample>>,
    /// As in [`Survey`].
    coarse_sigma_m: Option<f64>,
}

impl RangeSamples {
    fn of(survey: &Survey) -> Self {
        let mut by_anchor = vec![Vec::new(); survey.stations.len()];
        for place in &survey.places {
            for (&anchor, link) in &place.links {
                by_anchor[anchor].push(RangeSample {
                    from: place.centre,
                    height_m: place.height_m,
                    range_m: link.mean.measured_m,
                });
            }
        }
        Self {
            by_anchor,
            coarse_sigma_m: survey.coarse_sigma_m,
        }
    }

    /// What all ranges read too long by.
    fn offset_m(&self, stations: &[Station]) -> f64 {
        let of_anchor = |(samples, &station): (&Vec<RangeSample>, &Station)| {
            Spread::of(samples.iter().map(|it| it.residual_m(station)))
        };
        // Anchors that are out of place have scattered residuals, and are left out.
        let mut spreads: Vec<_> = self
            .by_anchor
            .iter()
            .zip(stations)
            .filter_map(of_anchor)
            .collect();
        spreads.sort_by(|a, b| (a.sigma + a.median.abs()).total_cmp(&(b.sigma + b.median.abs())));
        spreads.truncate(spreads.len().div_ceil(2));
        let common = Spread::of(spreads.iter().map(|it| it.median));
        common.map_or(0.0, |it| it.median.clamp(-MOST_OFFSET_M, MOST_OFFSET_M))
    }

    /// Each anchor's root mean square residual, and what is usual for one that is in its place.
    fn residuals_m(&self, stations: &[Station]) -> (Vec<f64>, f64) {
        let offset_m = self.offset_m(stations);
        let of_anchor = |(samples, &station): (&Vec<RangeSample>, &Station)| {
            let residuals_m = samples.iter().map(|it| it.residual_m(station) - offset_m);
            let most_m = self
                .coarse_sigma_m
                .map_or(OWN_OFFSET_M, |_| COARSE_OFFSET_M);
            let own_m = mean(residuals_m.clone()).clamp(-most_m, most_m);
            mean(residuals_m.map(|it| (it - own_m).powi(2))).sqrt()
        };
        let residuals_m: Vec<_> = self.by_anchor.iter().zip(stations).map(of_anchor).collect();
        let mut measured_m: Vec<_> = residuals_m.iter().copied().filter(|&it| it > 0.0).collect();
        let usual_m = quantile(&mut measured_m, 1.0 / 3.0).unwrap_or_default();
        let usual_m = usual_m.clamp(USUAL_RESIDUAL_M.0, USUAL_RESIDUAL_M.1);
        (
            residuals_m,
            usual_m.max(self.coarse_sigma_m.unwrap_or_default()),
        )
    }
}

impl Measurements for RangeSamples {
    fn fault_scores(&self, stations: &[Station]) -> Vec<f64> {
        let (residuals_m, usual_m) = self.residuals_m(stations);
        residuals_m.iter().map(|it| it - 2.0 * usual_m).collect()
    }

    fn locate(&self, stations: &[Station], anchor: AnchorId) -> Option<Point> {
        let (listed, offset_m) = (stations[anchor.index()], self.offset_m(stations));
        let mut samples = self.by_anchor[anchor.index()].clone();
        samples.iter_mut().for_each(|it| it.range_m -= offset_m);
        let at = multilaterate(listed, &samples);
        // Seen from one side, an anchor's own antenna delay passes for a step back.
        let scatter_m = |at| scatter_m(&samples, Station { at, ..listed });
        let is_slight = |it: &RangeSample| it.residual_m(listed).abs() < MOST_OFFSET_M;
        let is_delay = scatter_m(listed.at) <= scatter_m(at) && samples.iter().all(is_slight);
        (at.distance_m(listed.at) > GROSS_DISPLACEMENT_M
            && !is_delay
            && self.coarse_sigma_m.is_none())
        .then_some(at)
    }

    fn places(&self, anchor: AnchorId) -> usize {
        self.by_anchor[anchor.index()].len()
    }

    /// The F-test's log odds against chance, for residuals of unknown size.
    fn improvement(&self, change: [&[Station]; 2], moved: &[AnchorId], fitted: usize) -> f64 {
        let [(before_m, _), (after_m, usual_m)] = change.map(|it| self.residuals_m(it));
        let nats = |anchor: &AnchorId| {
            let [before_m, after_m] =
                [&before_m, &after_m].map(|it| it[anchor.index()].max(usual_m));
            // A change that leaves the anchor far from fitting explains nothing.
            let is_explained = after_m < 3.0 * usual_m;
            // Two fitted numbers can hide what obstacles do, but not a residual beyond all that.
            let is_gross = before_m > GROSS_RESIDUAL_M.max(NOTABLE_RESIDUALS * usual_m);
            let spare = (self.places(*anchor)).saturating_sub(if is_gross { 0 } else { fitted });
            let nats = spare.min(INDEPENDENT_PLACES) as f64 * (before_m / after_m).ln();
            if is_explained { nats } else { nats.min(0.0) }
        };
        moved.iter().map(nats).sum::<f64>() / (CONVINCING + (self.by_anchor.len() as f64).ln())
    }
}

/// The gross faults in the anchors of `survey`.
pub fn audit(survey: &Survey) -> Vec<Suspicion> {
    diagnose(&RangeSamples::of(survey), &survey.stations)
}

/// Brings `suspicions` in line with where the calibration has `fitted` the anchors of `survey`.
pub fn refine(suspicions: &mut Vec<Suspicion>, survey: &Survey, fitted: &[Station]) {
    let (_, usual_m) = RangeSamples::of(survey).residuals_m(fitted);
    let notable_m = NOTABLE_DISPLACEMENT_M.max(NOTABLE_RESIDUALS * usual_m);
    for (id, anchor) in survey.layout.iter() {
        let at = fitted[id.index()].at;
        let mut faults = suspicions.iter_mut().flat_map(|it| &mut it.faults);
        let misplaced = faults.find_map(|it| match it {
            Fault::Misplaced(suspect, at) if *suspect == id => Some(at),
            _ => None,
        });
        let given = survey.stations[id.index()].at;
        match misplaced {
            Some(rough) if *rough == given => *rough = at,
            None if anchor.position == Some(given) && at.distance_m(given) > notable_m => {
                suspicions.push(Fault::Misplaced(id, at).into());
            }
            _ => {}
        }
    }
    // With the survey's places in the anchors' unit, only the ranges show that it is not the metre.
    let links = survey.places.iter().flat_map(|place| place.links.values());
    let ratios = links.map(|link| link.mean.measured_m / link.mean.true_m.max(0.1));
    let factor = Spread::of(ratios).map_or(1.0, |it| it.median);
    if factor > 0.0 && factor.max(factor.recip()) > OTHER_UNIT_RATIO {
        let heights = true;
        *suspicions = vec![Fault::Scaled { factor, heights }.into()];
    }
}
