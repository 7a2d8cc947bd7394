//! Learns from survey places left out how large errors really are.

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use super::curves::Curves;
use super::field::Field;
use super::gain::Gain;
use super::likelihood::Likelihood;
use super::link::LinkReading;
use super::map::RadioMap;
use super::places::unheard;
use super::posterior::Estimate;
use super::search::search;
use crate::statistics::{thinned, weighted_quantile};
use crate::{COVERAGE, Forecast, Point, Training};

/// The places are dealt into this many parts, each left out once. Each costs one more map.
pub const FOLDS: usize = 5;
/// About this many windows are tried in all, so that some thirty lie beyond the radius. Each place
/// gets at least two, which show how far its errors repeat.
const TRIALS: usize = 600;
/// The defaults count as this many places, so that a short survey cannot mislead.
const PRIOR_PLACES: f64 = 10.0;
/// The usual misfit counts as this many links when a window's own is judged, so that a window of
/// few links cannot narrow its radius by luck.
const PRIOR_LINKS: f64 = 5.0;

/// Turns a posterior's spread into a radius.
#[derive(Clone, Copy, Debug)]
pub struct Calibration {
    pub radius_per_spread: f64,
    /// The share of the squared error that repeats from window to window at one place.
    pub repeating_share: f64,
    /// The usual misfit of a window, for each link heard.
    pub misfit_per_link: f64,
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
    pub fn unsurveyed(widening: f64) -> Self {
        let usual = Self::default();
        Self {
            radius_per_spread: widening * usual.radius_per_spread,
            ..usual
        }
    }

    /// Places on a line show nothing of the errors across it, so as far as the survey is one, it
    /// cannot justify a radius below the posterior's own.
    pub fn allow_for_lines(&mut self, share_on_a_line: f64) {
        let shortfall = Self::default().radius_per_spread - self.radius_per_spread;
        self.radius_per_spread += share_on_a_line * shortfall.max(0.0);
    }

    /// The radius for a posterior's spread, from a window with this error scale.
    pub fn radius_m(&self, spread_m: f64, error_scale: f64) -> f64 {
        self.radius_per_spread * error_scale * spread_m
    }

    /// How much larger than usual a window's errors are, judged by how badly it fits anywhere.
    pub fn error_scale(&self, misfit: f64, links: f64) -> f64 {
        ((PRIOR_LINKS + misfit.max(0.0) / self.misfit_per_link) / (PRIOR_LINKS + links)).sqrt()
    }
}

/// A window located with a map that lacks its place.
pub struct Trial {
    /// Where it stands in the survey.
    pub number: usize,
    pub truth: Point,
    /// How far from there it may have been, if it is of a survey by room.
    spread_m: f64,
    pub estimate: Estimate,
    misfit: f64,
    links: f64,
}

/// Some windows of each place, located with a map that lacks the place.
pub struct LeftOut {
    /// The measured places.
    pub places: Vec<Vec<Trial>>,
    /// Those of a survey by room.
    pub guessed: Vec<Vec<Trial>>,
    /// For each sample of the survey, the fold in which it was left out.
    pub folds: Vec<usize>,
}

impl LeftOut {
    pub fn calibration(&self) -> Calibration {
        fit(&[&self.places, &self.guessed]
            .map(|it| it.iter().map(Vec::as_slice))
            .into_iter()
            .flatten()
            .collect::<Vec<_>>())
    }

    pub fn forecast(&self) -> Option<Forecast> {
        let pair = |trial: &Trial| (trial.truth, trial.estimate.position);
        let pairs = self
            .places
            .iter()
            .map(|place| place.iter().map(pair).collect());
        Forecast::from_left_out(&Vec::from_iter(pairs))
    }
}

/// Tries every place against a map made without it. `fold_done` is told of each fold.
pub fn leave_out<R: LinkReading>(
    field: &Field<R>,
    blank: &RadioMap,
    gain_spread_db: f64,
    training: Training,
    fold_done: impl Fn(usize),
) -> LeftOut {
    let places = field.places;
    let mut folds: Vec<usize> = (0..places.len()).map(|place| place % FOLDS).collect();
    folds.shuffle(&mut ChaCha8Rng::seed_from_u64(training.seed));
    let likelihood = Likelihood::new(field.noise);
    let gain = Gain::unlearnt(gain_spread_db);
    let mut curves = Curves::new(blank.anchors());
    // An anchor that was off throughout would make every window fit badly, and that seem usual.
    let unheard = unheard(places, blank.anchors());
    let windows_per_place = (TRIALS / places.len()).max(2);

    let mut trials: Vec<Vec<Trial>> = Vec::new();
    for fold in 0..FOLDS {
        let map = blank.filled(field, |place| folds[place] != fold);
        for (place, _) in places.iter().zip(&folds).filter(|&(_, &own)| own == fold) {
            let tried = thinned(&place.windows, windows_per_place).map(|window| {
                curves.load(&window.scan.without(&unheard, &[]), &likelihood);
                let evidence = search(&map, &curves, gain);
                Trial {
                    number: window.number,
                    truth: window.position,
                    spread_m: window.spread_m,
                    estimate: evidence.estimate(&evidence.weights()),
                    misfit: evidence.misfit,
                    links: window.scan.independent_links(),
                }
            });
            trials.push(tried.collect());
        }
        fold_done(fold);
    }
    let mut of_samples = vec![0; training.survey.len()];
    for (place, fold) in places.iter().zip(folds) {
        place
            .windows
            .iter()
            .for_each(|it| of_samples[it.number] = fold);
    }
    let (guessed, places) = trials.into_iter().partition(|it| it[0].spread_m > 0.0);
    LeftOut {
        places,
        guessed,
        folds: of_samples,
    }
}

fn fit(trials: &[&[Trial]]) -> Calibration {
    let usual = Calibration::default();
    let blend = |found: f64, places: usize, usual: f64| {
        (found * places as f64 + usual * PRIOR_PLACES) / (places as f64 + PRIOR_PLACES)
    };
    let weighted = (trials.iter())
        .flat_map(|place| place.iter().map(|trial| (trial, 1.0 / place.len() as f64)));
    let misfits = weighted
        .clone()
        .map(|(it, weight)| weight * it.misfit / it.links);
    let misfit = misfits.sum::<f64>() / trials.len() as f64;
    let mut calibration = Calibration {
        misfit_per_link: blend(misfit, trials.len(), usual.misfit_per_link),
        ..usual
    };

    let ratios = weighted.map(|(trial, weight)| {
        let spread_m = trial.estimate.spread_m * calibration.error_scale(trial.misfit, trial.links);
        // A guess was made from the same window, and so agrees with its fix more than the truth does.
        let error_m = trial
            .truth
            .distance_m(trial.estimate.position)
            .hypot(trial.spread_m);
        (error_m / spread_m, weight)
    });
    let ratio = weighted_quantile(ratios.collect(), COVERAGE).unwrap_or(usual.radius_per_spread);
    calibration.radius_per_spread = blend(ratio, trials.len(), usual.radius_per_spread);

    // The correlation between the errors of different windows at one place.
    let (mut products_m2, mut squares_m2, mut places) = (0.0, f64::EPSILON, 0);
    for place in trials.iter().filter(|place| place.len() > 1) {
        let errors = place.iter().map(|it| it.estimate.position - it.truth);
        let sum = errors
            .clone()
            .fold(Point::default(), |sum, error| sum + error);
        let own_m2: f64 = errors.map(|error| error.dot(error)).sum();
        let count = place.len() as f64;
        products_m2 += (sum.dot(sum) - own_m2) / (count * (count - 1.0));
        squares_m2 += own_m2 / count;
        places += 1;
    }
    let correlation = (products_m2 / squares_m2).max(0.0);
    calibration.repeating_share = blend(correlation, places, usual.repeating_share);
    calibration
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tests::{World, gaussian};

    #[test]
    fn the_fit_finds_how_large_errors_are_and_how_far_they_repeat() {
        let rng = &mut World::new(&[], 1).rng;
        let mut error = |sigma_m| Point::new(gaussian(rng), gaussian(rng)) * sigma_m;
        // Errors are twice the posterior's spread, and 36% of their square belongs to the place.
        let place = |_| {
            let own = error(0.6);
            let trial = |_| Trial {
                number: 0,
                truth: Point::default(),
                spread_m: 0.0,
                estimate: Estimate {
                    position: own + error(0.8),
                    spread_m: 0.5_f64.sqrt(),
                },
                misfit: 6.0,
                links: 6.0,
            };
            (0..4).map(trial).collect()
        };
        let places: Vec<Vec<Trial>> = (0..2000).map(place).collect();
        let fitted = fit(&Vec::from_iter(places.iter().map(Vec::as_slice)));
        assert!(
            (fitted.radius_m(0.5_f64.sqrt(), 1.0) - 2.45).abs() < 0.1,
            "{fitted:?}"
        );
        assert!((fitted.repeating_share - 0.36).abs() < 0.03, "{fitted:?}");
        assert!(
            (fitted.error_scale(6.0, 6.0) - 1.0).abs() < 0.01
                && fitted.error_scale(39.0, 6.0) > 1.99
        );
    }
}
