//! Learns from survey places left out how large errors really are.

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};

use super::curves::Curves;
use super::field::Field;
use super::gain::Gain;
use super::map::RadioMap;
use super::noise::Likelihood;
use super::places::{Place, heard_anchors};
use super::posterior::Estimate;
use super::search::search;
use crate::statistics::weighted_quantile;
use crate::{AnchorId, COVERAGE, Forecast, Point};

/// The places are dealt into this many parts, each left out once.
pub const FOLDS: usize = 5;
/// About this many windows are tried in all, but at least two at each place.
const TRIALS: usize = 600;
/// The defaults count as this many places, so that a short survey cannot mislead.
const PRIOR_PLACES: f64 = 10.0;
/// The usual misfit counts as this many links when a window's own is judged.
const PRIOR_LINKS: f64 = 5.0;
/// With no survey, this much keeps coverage above 85% on simulated sites with four anchors and
/// 6 dB of shadowing.
const UNSURVEYED_WIDENING: f64 = 1.08;

/// Turns a posterior's spread into a radius.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Calibration {
    radius_per_spread: f64,
    /// The share of the squared error that repeats from window to window at one place.
    pub repeating_share: f64,
    /// The usual misfit of a window, for each link heard.
    misfit_per_link: f64,
}

impl Default for Calibration {
    fn default() -> Self {
        Self {
            // That of a round Gaussian.
            radius_per_spread: (1.0 - COVERAGE).recip().ln().sqrt(),
            repeating_share: 0.7,
            misfit_per_link: 0.4,
        }
    }
}

impl Calibration {
    /// For a site with no survey, where the links of one window err together.
    pub fn unsurveyed() -> Self {
        let usual = Self::default();
        Self {
            radius_per_spread: UNSURVEYED_WIDENING * usual.radius_per_spread,
            ..usual
        }
    }

    /// Places on a line show nothing of the errors across it, so as far as the survey is one, it
    /// cannot vouch for a radius below the posterior's own.
    pub fn allow_for_lines(&mut self, share_on_a_line: f64) {
        let shortfall = Self::default().radius_per_spread - self.radius_per_spread;
        self.radius_per_spread += share_on_a_line * shortfall.max(0.0);
    }

    /// The radius for a posterior's spread, from a window with this looseness.
    pub fn radius_m(&self, spread_m: f64, looseness: f64) -> f64 {
        self.radius_per_spread * looseness * spread_m
    }

    /// How much larger than usual a window's errors are, judged by how badly it fits anywhere.
    pub fn looseness(&self, misfit: f64, links: usize) -> f64 {
        ((PRIOR_LINKS + misfit.max(0.0) / self.misfit_per_link) / (PRIOR_LINKS + links as f64))
            .sqrt()
    }
}

/// A window located with a map that lacks its place.
struct Trial {
    truth: Point,
    estimate: Estimate,
    misfit: f64,
    links: usize,
}

/// Tries every place against a map made without it. `fold_done` is told of each fold.
pub fn calibrate(
    places: &[Place],
    field: &Field,
    blank: &RadioMap,
    gain_spread_db: f64,
    seed: u64,
    fold_done: impl Fn(usize),
) -> (Calibration, Option<Forecast>) {
    let mut folds: Vec<usize> = (0..places.len()).map(|place| place % FOLDS).collect();
    folds.shuffle(&mut ChaCha8Rng::seed_from_u64(seed));
    let likelihood = Likelihood::new(field.noise);
    let gain = Gain::unlearnt(gain_spread_db);
    let mut curves = Curves::new(blank.tiles_by_anchor.len());
    // An anchor that was off throughout would make every window fit badly, and that seem usual.
    let heard = (0..=u16::MAX)
        .map(AnchorId)
        .zip(heard_anchors(places, blank.tiles_by_anchor.len()));
    let unheard: Vec<_> = heard
        .filter(|(_, heard)| !heard)
        .map(|(anchor, _)| anchor)
        .collect();
    let windows_per_place = (TRIALS / places.len()).max(2);

    let mut trials: Vec<Vec<Trial>> = Vec::new();
    for fold in 0..FOLDS {
        let map = blank.filled(field, |place| folds[place] != fold);
        for (place, _) in places.iter().zip(&folds).filter(|&(_, &own)| own == fold) {
            let windows = place
                .samples
                .iter()
                .step_by(place.samples.len().div_ceil(windows_per_place));
            let tried = windows.map(|(sample, hearing)| {
                curves.load(&hearing.without(&unheard, &[]), &likelihood);
                let evidence = search(&map, &curves, gain);
                Trial {
                    truth: sample.position,
                    estimate: evidence.estimate(&evidence.weights()),
                    misfit: evidence.misfit,
                    links: hearing.heard.len(),
                }
            });
            trials.push(tried.collect());
        }
        fold_done(fold);
    }
    let pairs = |trials: &Vec<Trial>| {
        trials
            .iter()
            .map(|trial| (trial.truth, trial.estimate.position))
            .collect()
    };
    let left_out: Vec<Vec<_>> = trials.iter().map(pairs).collect();
    (fit(&trials), Forecast::from_left_out(&left_out))
}

fn fit(trials: &[Vec<Trial>]) -> Calibration {
    let usual = Calibration::default();
    let blend = |found: f64, places: usize, usual: f64| {
        (found * places as f64 + usual * PRIOR_PLACES) / (places as f64 + PRIOR_PLACES)
    };
    let weighted = || {
        trials
            .iter()
            .flat_map(|place| place.iter().map(|trial| (trial, 1.0 / place.len() as f64)))
    };
    let misfit: f64 = weighted()
        .map(|(trial, weight)| weight * trial.misfit / trial.links as f64)
        .sum();
    let mut calibration = Calibration {
        misfit_per_link: blend(
            misfit / trials.len() as f64,
            trials.len(),
            usual.misfit_per_link,
        ),
        ..usual
    };

    let ratios = weighted().map(|(trial, weight)| {
        let spread_m = trial.estimate.spread_m * calibration.looseness(trial.misfit, trial.links);
        (
            trial.truth.distance_m(trial.estimate.position) / spread_m,
            weight,
        )
    });
    let ratio = weighted_quantile(ratios.collect(), COVERAGE).unwrap_or(usual.radius_per_spread);
    calibration.radius_per_spread = blend(ratio, trials.len(), usual.radius_per_spread);

    // The correlation between the errors of different windows at one place.
    let (mut products_m2, mut squares_m2, mut places) = (0.0, f64::EPSILON, 0);
    for place in trials.iter().filter(|place| place.len() > 1) {
        let errors = || {
            place
                .iter()
                .map(|trial| trial.estimate.position - trial.truth)
        };
        let sum = errors().fold(Point::default(), |sum, error| sum + error);
        let own_m2: f64 = errors().map(|error| error.dot(error)).sum();
        let count = place.len() as f64;
        products_m2 += (sum.dot(sum) - own_m2) / (count * (count - 1.0));
        squares_m2 += own_m2 / count;
        places += 1;
    }
    calibration.repeating_share = blend(
        (products_m2 / squares_m2).max(0.0),
        places,
        usual.repeating_share,
    );
    calibration
}
