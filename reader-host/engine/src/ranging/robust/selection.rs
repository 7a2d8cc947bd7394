//! Training: chooses how much to calibrate by locating survey places that were left out.

use rayon::prelude::*;

use super::calibration::{Calibration, Extent};
use super::{Robust, Settings};
use crate::ranging::survey::{Place, Survey};
use crate::statistics::{mean, mean_with_error, median};
use crate::{Fix, Forecast, Point, Trained, quantile};

/// How far a tag may be from its usual height, beyond what the survey shows.
const HEIGHT_SIGMA_M: f64 = 0.3;
/// Fitting costs the cube of the number of terms, so larger surveys are thinned evenly.
const MAX_PLACES: usize = 100;
/// For the same reason, sites with more anchors than this get only the shared curve.
const MAX_FITTED_ANCHORS: usize = 64;
/// With fewer places, leaving one out says nothing of the whole survey.
const MIN_PLACES_TO_TRY: usize = 3;
const MAX_FOLDS: usize = 8;
const ROUNDS_TRIED: usize = 20;
/// The radius is widened until it holds this share of left-out fixes. It is below the 95% that is
/// meant, since they were located from a smaller survey and one bad place should not decide.
const LEFT_OUT_COVERAGE: f64 = 0.8;

/// How one place fared when it was left out.
struct Trial {
    /// Each round's truth and fix.
    fixes: Vec<(Point, Fix)>,
    /// The error that its corrected ranges had in common.
    common_m: f64,
}

pub fn train(settings: Settings, survey: &Survey) -> Trained<Robust> {
    let stride = survey.places.len().div_ceil(MAX_PLACES).max(1);
    let places: Vec<&Place> = survey.places.iter().step_by(stride).collect();
    let extents = match settings.extent.0 {
        _ if places.is_empty() => vec![Extent::None],
        Some(Extent::Full) | None if survey.stations.len() > MAX_FITTED_ANCHORS => {
            vec![Extent::Shared, Extent::None]
        }
        Some(extent) => vec![extent],
        None => vec![Extent::Full, Extent::Shared, Extent::None],
    };
    // The fit already shrinks what the survey does not support, so a fuller calibration stands
    // unless a lesser one clearly does better.
    let (extent, trials) = (extents.into_iter())
        .map(|extent| (extent, leave_out(survey, &places, extent)))
        .reduce(|fuller, lesser| {
            if clearly_better(&lesser.1, &fuller.1) {
                lesser
            } else {
                fuller
            }
        })
        .unwrap_or((Extent::None, Vec::new()));

    let mut model = fit(survey, &places, extent);
    if extent != Extent::None && !trials.is_empty() {
        model.calibration.common_sigma_m = mean(trials.iter().map(|it| it.common_m.powi(2))).sqrt();
    }
    let mut overshoots: Vec<f64> = (trials.iter().flat_map(|trial| &trial.fixes))
        .map(|(truth, fix)| truth.distance_m(fix.position) / fix.radius_m)
        .collect();
    let overshoot = quantile(&mut overshoots, LEFT_OUT_COVERAGE).unwrap_or_default();
    model.radius_factor = overshoot.max(1.0);
    let pair = |&(truth, fix): &(Point, Fix)| (truth, fix.position);
    let left_out: Vec<_> = (trials.iter())
        .map(|trial| trial.fixes.iter().map(pair).collect())
        .collect();
    Trained {
        notes: notes(survey, &model, extent),
        forecast: Forecast::from_left_out(&left_out),
        suspicions: Vec::new(),
        model,
    }
}

fn fit(survey: &Survey, places: &[&Place], extent: Extent) -> Robust {
    let outline = survey.layout.outline.clone();
    let home = Point::mean(places.iter().map(|place| place.centre))
        .or_else(|| Point::mean(outline.as_ref()?.corners().iter().copied()))
        .or_else(|| Point::mean(survey.stations.iter().map(|station| station.at)));
    Robust {
        calibration: Calibration::fit(&survey.stations, places, extent),
        height_m: survey.height_m,
        height_sigma_m: HEIGHT_SIGMA_M.hypot(survey.height_sigma_m),
        // Off the line of any row of anchors, on the side where coordinates are positive.
        home: home.unwrap_or_default() + Point::new(0.3, 0.4),
        outline,
        radius_factor: 1.0,
    }
}

/// A trial of each place that has a round with enough ranges, in the same order for every extent.
fn leave_out(survey: &Survey, places: &[&Place], extent: Extent) -> Vec<Trial> {
    if places.len() < MIN_PLACES_TO_TRY {
        return Vec::new();
    }
    let folds = places.len().min(MAX_FOLDS);
    let try_fold = |fold: usize| {
        let kept = (places.iter().enumerate()).filter(|(index, _)| index % folds != fold);
        let kept: Vec<&Place> = kept.map(|(_, &place)| place).collect();
        let model = fit(survey, &kept, extent);
        let left_out = places.iter().skip(fold).step_by(folds);
        left_out.map(move |place| Trial {
            fixes: (place.rounds.iter())
                .step_by(place.rounds.len().div_ceil(ROUNDS_TRIED))
                .filter_map(|round| Some((round.position, model.locate(&round.observation).ok()?)))
                .collect(),
            common_m: model.calibration.common_error_m(place, &survey.stations),
        })
    };
    let trials = (0..folds).into_par_iter().flat_map_iter(try_fold);
    trials.filter(|trial| !trial.fixes.is_empty()).collect()
}

/// Whether the places' median errors fall by more than twice the standard error of that fall.
fn clearly_better(challenger: &[Trial], holder: &[Trial]) -> bool {
    let median_m = |trial: &Trial| {
        let error_m = |(truth, fix): &(Point, Fix)| truth.distance_m(fix.position);
        median(trial.fixes.iter().map(error_m)).unwrap_or_default()
    };
    let gains_m: Vec<f64> = (holder.iter().zip(challenger))
        .map(|(before, after)| median_m(before) - median_m(after))
        .collect();
    mean_with_error(&gains_m).is_some_and(|(mean_m, error_m)| mean_m > 2.0 * error_m)
}

fn notes(survey: &Survey, model: &Robust, extent: Extent) -> Vec<String> {
    let (places, bias_m) = (survey.places.len(), model.calibration.mean_bias_m());
    let mut notes = vec![
        match extent {
            Extent::None if places == 0 => {
                "With no survey, ranges are not calibrated; a few surveyed points would help".into()
            }
            Extent::None => "Ranges are used as they come, without calibration".into(),
            Extent::Shared => {
                format!("Ranges are off by {bias_m:+.2} m, and all anchors share one correction")
            }
            Extent::Full => {
                format!("Ranges are off by {bias_m:+.2} m, and each anchor has its own correction")
            }
        },
        format!("Tags are taken to be about {:.2} m high", model.height_m),
    ];
    if places == 0 && survey.stations.iter().all(|station| station.z_m.is_none()) {
        notes.push("Anchors are taken to be level with the tags; if not, give their `z_m`".into());
    }
    notes
}
