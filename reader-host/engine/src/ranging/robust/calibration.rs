//! The bias of ranges, fitted to a survey.
//!
//! The mean error of each link, from a survey place to an anchor, is fitted by the sum of
//!
//! - a curve shared by all anchors: a constant, a slope, and a term in the logarithm of the
//!   distance, because a DW1000's bias follows the received power in dB;
//! - an offset for each anchor, which is its antenna delay;
//! - a scale for each anchor, if the kit is [`Coarse`];
//! - a shift of each anchor on the floor, which is the tape measure's error;
//! - an effect common to all links of a place, such as how the tag was turned. It is fitted so that
//!   it does not leak into the other terms, and then dropped.
//!
//! Each group of terms has a Gaussian prior around zero, whose width is itself learnt (MacKay's
//! evidence updates, under a hyperprior). So a term is used only as far as the survey supports it.
//! Links are weighed by [`loss::weight`], so the fit follows the clear paths.

use nalgebra::{DMatrix, DVector};

use super::loss;
use crate::layout::Station;
use crate::ranging::survey::{Place, Spread, Survey};
use crate::statistics::{mean, median};
use crate::{Bounds, Point, Range};

/// The usual scatter between clear links once their bias is removed.
const LINK_SIGMA_M: f64 = 0.06;
/// How many links [`LINK_SIGMA_M`] counts for, so that a few links that agree by luck do not
/// narrow the radius.
const LINK_SIGMA_WEIGHT: f64 = 4.0;
/// The usual scatter of single ranges, for when there is no survey to tell.
const JITTER_M: f64 = 0.04;
/// How wrong a link's correction may be on another day, or with the tag turned another way.
const UNSEEN_SIGMA_M: f64 = 0.05;
/// How wrong a link may be that no survey has corrected.
const UNCORRECTED_SIGMA_M: f64 = 0.08;
/// How far a tag's offset may be from that of the surveying tag, whose kit is the same.
const OFFSET_SIGMA_M: f64 = 0.1;
/// How far it may be from zero with no survey, since its antenna delay may never have been set.
const UNCORRECTED_OFFSET_SIGMA_M: f64 = 0.3;
/// How many terms a group's usual width counts for. It keeps a group of one term from collapsing.
const WIDTH_WEIGHT: f64 = 2.0;
/// How many terms its group's width counts for in that of one term. It makes the priors Student's
/// t, so that one anchor can be far out while the rest are right.
const GROUP_WEIGHT: f64 = 3.0;
/// Widths start this many times wider than usual, or a large bias would be taken for noise.
const FIRST_WIDENING: f64 = 5.0;
/// The count is fixed, so that the time to train depends only on the size of the survey.
const PASSES: usize = 20;
/// Keeps the logarithm gentle close to an anchor.
pub const NEAR_M: f64 = 0.5;

/// How much of the calibration is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Extent {
    None,
    /// Only the curve that all anchors share.
    Shared,
    Full,
}

/// The bias that all anchors share.
#[derive(Clone, Copy, Debug, Default)]
pub struct Curve {
    /// The survey's mean distance, where the bias is `constant_m`.
    pub pivot_m: f64,
    pub constant_m: f64,
    pub slope: f64,
    pub per_log_m: f64,
}

impl Curve {
    /// What `constant_m`, `slope` and `per_log_m` are multiplied by.
    fn basis(pivot_m: f64, distance_m: f64) -> [f64; 3] {
        let ratio = (distance_m + NEAR_M) / (pivot_m + NEAR_M);
        [1.0, distance_m - pivot_m, ratio.ln()]
    }

    /// The distance that reads as `range_m`. The curve is so nearly straight that one Newton step
    /// from the straight line's answer finds it.
    fn invert(&self, range_m: f64) -> f64 {
        // A survey with wrong positions could otherwise turn the curve flat or backwards.
        let gain = |slope: f64| (1.0 + slope).max(0.25);
        let guess_m = self.pivot_m + (range_m - self.pivot_m - self.constant_m) / gain(self.slope);
        let guess_m = guess_m.max(0.0);
        let [_, along_m, log] = Self::basis(self.pivot_m, guess_m);
        let reads_m = guess_m + self.constant_m + self.slope * along_m + self.per_log_m * log;
        guess_m + (range_m - reads_m) / gain(self.slope + self.per_log_m / (guess_m + NEAR_M))
    }
}

/// What is known besides of a kit whose ranges err by decimetres or more, as Wi-Fi's do.
#[derive(Clone, Debug)]
pub struct Coarse {
    /// How many times too long each anchor's ranges read, about the curve's pivot.
    pub scales: Vec<f64>,
    /// Where tags usually are. Errors that are a good part of a site's size make that worth knowing.
    pub area: Bounds,
}

/// The corrections for a site's ranges, and the errors that remain.
#[derive(Clone, Debug)]
pub struct Calibration {
    pub curve: Curve,
    /// Each anchor where its ranges say that it is, with its offset.
    pub anchors: Vec<(Station, f64)>,
    /// What only a kit has whose ranges are much coarser than UWB's.
    pub coarse: Option<Coarse>,
    /// The scatter of single corrected ranges on clear paths.
    pub sigma_m: f64,
    /// The part of that which is new in each round.
    pub jitter_m: f64,
    /// The bias that a survey cannot show, or that has been left uncorrected.
    pub unseen_sigma_m: f64,
    /// The error common to all ranges from one place.
    pub common_sigma_m: f64,
    /// How far a tag's own offset may be from zero.
    pub offset_sigma_m: f64,
}

impl Calibration {
    /// The anchor and the corrected range.
    pub fn apply(&self, range: Range) -> (Station, f64) {
        let anchor = range.anchor.index();
        (
            self.anchors[anchor].0,
            self.corrected_m(anchor, range.range_m),
        )
    }

    fn corrected_m(&self, anchor: usize, range_m: f64) -> f64 {
        let scale = self.coarse.as_ref().map_or(1.0, |it| it.scales[anchor]);
        let curve = Curve {
            slope: self.curve.slope + (scale - 1.0),
            ..self.curve
        };
        curve.invert(range_m - self.anchors[anchor].1)
    }

    /// The median error of a place's ranges once they are corrected.
    pub fn common_error_m(&self, place: &Place, stations: &[Station]) -> f64 {
        let errors_m = place.links.iter().map(|(&anchor, link)| {
            let (fitted, _) = self.anchors[anchor];
            let [from_m, to_m] =
                [stations[anchor], fitted].map(|it| it.at.distance_m(place.centre));
            self.corrected_m(anchor, link.mean.measured_m) - (link.mean.true_m + to_m - from_m)
        });
        median(errors_m).unwrap_or_default()
    }

    /// How long the ranges read at the survey's mean distance.
    pub fn mean_bias_m(&self) -> f64 {
        self.curve.constant_m + mean(self.anchors.iter().map(|&(_, offset_m)| offset_m))
    }

    /// Takes all tags to have this offset, give or take `sigma_m`.
    pub fn assume_offset(&mut self, offset_m: f64, sigma_m: f64) {
        self.curve.constant_m += offset_m;
        self.offset_sigma_m = sigma_m;
    }

    pub fn fit(survey: &Survey, places: &[&Place], extent: Extent) -> Self {
        let stations = &survey.stations[..];
        let coarse_m = survey.coarse_sigma_m;
        let mut calibration = Self {
            curve: Curve::default(),
            anchors: stations.iter().map(|&station| (station, 0.0)).collect(),
            coarse: None,
            sigma_m: LINK_SIGMA_M.hypot(JITTER_M),
            jitter_m: JITTER_M,
            unseen_sigma_m: UNCORRECTED_SIGMA_M,
            common_sigma_m: 0.0,
            offset_sigma_m: UNCORRECTED_OFFSET_SIGMA_M,
        };
        let regression = Regression::new(stations, places, extent, coarse_m);
        let Some(solution) = regression.solve() else {
            return calibration;
        };
        let links = places.iter().flat_map(|place| place.links.values());
        let repeated = links.filter(|link| link.readings.len() > 2);
        calibration.jitter_m = median(repeated.map(|link| link.jitter_m)).unwrap_or(JITTER_M);
        calibration.sigma_m = solution.sigma_m.hypot(calibration.jitter_m);
        calibration.common_sigma_m = solution.widths[Group::Place as usize];
        calibration.coarse = coarse_m.and(survey.area()).map(|area| Coarse {
            scales: vec![1.0; stations.len()],
            area,
        });
        if extent == Extent::None {
            return calibration;
        }
        let terms = solution.terms.as_slice();
        calibration.offset_sigma_m = OFFSET_SIGMA_M;
        calibration.unseen_sigma_m = UNSEEN_SIGMA_M;
        calibration.curve = Curve {
            pivot_m: regression.pivot_m,
            constant_m: terms[0],
            slope: terms[1],
            per_log_m: terms[2],
        };
        let of_anchors = terms[CURVE.len() + places.len()..].as_chunks().0;
        for (anchor, &[offset_m, x_m, y_m, slope]) in of_anchors.iter().enumerate() {
            let (station, _) = calibration.anchors[anchor];
            calibration.anchors[anchor] = (
                Station {
                    at: station.at + Point::new(x_m, y_m),
                    ..station
                },
                offset_m,
            );
            if let Some(coarse) = &mut calibration.coarse {
                coarse.scales[anchor] = (1.0 + slope).clamp(0.25, 4.0);
            }
        }
        calibration
    }
}

/// Terms that share a prior.
#[derive(Clone, Copy)]
enum Group {
    Constant,
    Slope,
    Log,
    Place,
    Offset,
    Shift,
    Scale,
}

const GROUPS: usize = 7;
/// The usual width of each [`Group`]'s prior for UWB: metres, but for the slope and the scale. Its anchors
/// all measure time alike, and have no scale to speak of.
const UWB_WIDTHS: [f64; GROUPS] = [0.3, 0.01, 0.1, 0.05, 0.1, 0.05, 1e-6];
/// Those for a coarse kit. Wi-Fi access points err by metres and by tens of percent, each in its own way.
const COARSE_WIDTHS: [f64; GROUPS] = [2.0, 0.15, 0.1, 0.2, 1.0, 0.05, 0.15];
const CURVE: [Group; 3] = [Group::Constant, Group::Slope, Group::Log];
const ANCHOR: [Group; 4] = [Group::Offset, Group::Shift, Group::Shift, Group::Scale];

/// One link: its mean error, and the index and factor of each term that bears on it.
struct Row {
    error_m: f64,
    factors: Vec<(usize, f64)>,
}

/// The terms are the curve's, then one for each place, then four for each anchor if any.
struct Regression {
    pivot_m: f64,
    /// What is usual for the kit: the width of each group's prior, and the scatter of links.
    widths: [f64; GROUPS],
    sigma_m: f64,
    groups: Vec<Group>,
    rows: Vec<Row>,
}

struct Fit {
    terms: DVector<f64>,
    /// The width of each group's prior.
    widths: [f64; GROUPS],
    /// The width of each term's.
    own_widths: Vec<f64>,
    /// The scatter of the links around the fit.
    sigma_m: f64,
}

impl Regression {
    fn new(stations: &[Station], places: &[&Place], extent: Extent, coarse_m: Option<f64>) -> Self {
        let links = places.iter().flat_map(|place| place.links.values());
        let pivot_m = mean(links.map(|link| link.mean.true_m));
        let mut groups = CURVE.to_vec();
        groups.extend(places.iter().map(|_| Group::Place));
        let first_anchor = groups.len();
        if extent == Extent::Full {
            groups.extend(stations.iter().flat_map(|_| ANCHOR));
        }
        let mut rows = Vec::new();
        for (place_term, place) in (CURVE.len()..).zip(places) {
            for (&anchor, link) in &place.links {
                let distance_m = link.mean.true_m;
                let mut factors: Vec<_> = (0..).zip(Curve::basis(pivot_m, distance_m)).collect();
                factors.push((place_term, 1.0));
                if extent == Extent::Full {
                    let away =
                        (stations[anchor].at - place.centre) * distance_m.max(NEAR_M).recip();
                    let terms = first_anchor + ANCHOR.len() * anchor..;
                    factors.extend(terms.zip([1.0, away.x_m, away.y_m, distance_m - pivot_m]));
                }
                let error_m = link.mean.error_m();
                rows.push(Row { error_m, factors });
            }
        }
        Self {
            pivot_m,
            widths: coarse_m.map_or(UWB_WIDTHS, |_| COARSE_WIDTHS),
            sigma_m: coarse_m.unwrap_or(LINK_SIGMA_M),
            groups,
            rows,
        }
    }

    /// Refits the terms, the links' weights, the priors' widths and the scatter in turn.
    /// `None` if there are no links.
    fn solve(&self) -> Option<Fit> {
        let spread = Spread::of(self.rows.iter().map(|row| row.error_m))?;
        let mut solution = Fit {
            terms: DVector::zeros(self.groups.len()),
            widths: self.widths.map(|width| width * FIRST_WIDENING),
            own_widths: (self.groups.iter())
                .map(|&group| self.widths[group as usize] * FIRST_WIDENING)
                .collect(),
            sigma_m: spread.sigma.max(self.sigma_m),
        };
        solution.terms[0] = spread.median;
        for _ in 0..PASSES {
            solution = self.improve(&solution)?;
        }
        Some(solution)
    }

    fn improve(&self, last: &Fit) -> Option<Fit> {
        let residual_m = |row: &Row, terms: &DVector<f64>| {
            let fitted = row.factors.iter().map(|&(term, by)| terms[term] * by);
            row.error_m - fitted.sum::<f64>()
        };
        let weights: Vec<f64> = (self.rows.iter())
            .map(|row| loss::weight(residual_m(row, &last.terms) / last.sigma_m))
            .collect();
        let count = self.groups.len();
        let prior = |term: usize| last.own_widths[term].powi(-2);
        let mut information = DMatrix::from_diagonal(&DVector::from_fn(count, |it, _| prior(it)));
        let mut right_side = DVector::zeros(count);
        for (row, weight) in self.rows.iter().zip(&weights) {
            let weight = weight / last.sigma_m.powi(2);
            for &(term, by) in &row.factors {
                right_side[term] += weight * by * row.error_m;
                for &(other, other_by) in &row.factors {
                    information[(term, other)] += weight * by * other_by;
                }
            }
        }
        let covariance = information.cholesky()?.inverse();
        let terms = &covariance * right_side;

        // A term is determined, from 0 to 1, as far as the links have narrowed its prior.
        let determined = |term: usize| 1.0 - covariance[(term, term)] * prior(term);
        let (mut squares, mut counts) = ([0.0; GROUPS], [0.0; GROUPS]);
        for (term, &group) in self.groups.iter().enumerate() {
            let group = group as usize;
            squares[group] += (terms[term] * last.widths[group]).powi(2) * prior(term);
            counts[group] += determined(term);
        }
        let widths: [f64; GROUPS] = std::array::from_fn(|group| {
            let usual = (self.widths[group], WIDTH_WEIGHT);
            pooled_sigma(usual, squares[group], counts[group])
        });
        let own_width = |(term, &group): (usize, &Group)| {
            let usual = (widths[group as usize], GROUP_WEIGHT);
            pooled_sigma(usual, terms[term].powi(2), determined(term))
        };
        let own_widths = self.groups.iter().enumerate().map(own_width).collect();
        let misfit_m2 = (self.rows.iter().zip(&weights))
            .map(|(row, weight)| weight * residual_m(row, &terms).powi(2))
            .sum();
        let spare_share = 1.0 - counts.iter().sum::<f64>() / self.rows.len() as f64;
        let spare_links = weights.iter().sum::<f64>() * spare_share;
        Some(Fit {
            sigma_m: pooled_sigma((self.sigma_m, LINK_SIGMA_WEIGHT), misfit_m2, spare_links),
            terms,
            widths,
            own_widths,
        })
    }
}

/// The standard deviation told by `count` values whose squares sum to `squares`, and by a usual one
/// that counts for `weight` values.
fn pooled_sigma((usual, weight): (f64, f64), squares: f64, count: f64) -> f64 {
    ((weight * usual * usual + squares) / (weight + count.max(0.0))).sqrt()
}
