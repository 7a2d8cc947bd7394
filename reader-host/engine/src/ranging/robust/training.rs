//! Training: chooses how much to calibrate by locating survey places that were left out.

use std::str::FromStr;
use std::{fmt, ops};

use rayon::prelude::*;

use super::calibration::{Calibration, Extent};
use super::model::Robust;
use super::search::locate;
use crate::ranging::ranges::plausible;
use crate::ranging::survey::{Place, Survey};
use crate::statistics::{mean, mean_with_error, median, outside_fold, thinned};
use crate::variant::Choices;
use crate::{Fix, Forecast, Point, TrainError, Trained, quantile};

/// How far a tag may be from its usual height, beyond what the survey shows: a belt or a pocket.
const HEIGHT_SIGMA_M: f64 = 0.3;
/// Fitting costs the cube of the number of terms, so larger surveys are thinned evenly.
const MAX_PLACES: usize = 100;
/// For the same reason, sites with more anchors than this get only the shared curve.
const MAX_FITTED_ANCHORS: usize = 64;
/// With fewer places, leaving one out says nothing of the whole survey.
const MIN_PLACES_TO_TRY: usize = 3;
/// Each fold costs one more fit, and a usual survey of five or six places has one for each.
const MAX_FOLDS: usize = 8;
/// The rounds of one place repeat its errors, so only this many of them are located.
const ROUNDS_TRIED: usize = 20;
/// The radius is widened until it holds this share of left-out fixes. It is below the 95% that is
/// meant, since they were located from a smaller survey and one bad place should not decide.
const LEFT_OUT_COVERAGE: f64 = 0.8;

/// Heights may be given above sea level, and no site is further from that.
const HEIGHTS_M: ops::RangeInclusive<f64> = -10_000.0..=10_000.0;

/// A setting that is worked out from the survey unless it is given.
#[derive(Clone, Copy)]
pub struct Auto<T>(pub Option<T>);

impl<T: FromStr> FromStr for Auto<T> {
    type Err = T::Err;
    fn from_str(text: &str) -> Result<Self, T::Err> {
        let given = !text.eq_ignore_ascii_case("auto");
        given.then(|| text.parse()).transpose().map(Self)
    }
}

impl<T: fmt::Display> fmt::Display for Auto<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Some(value) => value.fmt(f),
            None => f.write_str("auto"),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Settings {
    pub height_m: Auto<f64>,
    extent: Auto<Extent>,
}

impl Settings {
    pub fn choose_height(choices: &mut Choices) -> Result<Self, TrainError> {
        let valid = |height_m: &Auto<f64>| height_m.0.is_none_or(|it| HEIGHTS_M.contains(&it));
        Ok(Self {
            height_m: choices.choose("height_m", Auto(None), "auto or a height", valid)?,
            extent: Auto(None),
        })
    }

    pub fn choose_calibration(&mut self, choices: &mut Choices) -> Result<(), TrainError> {
        let expected = "auto, none, shared or full";
        self.extent = choices.choose("calibration", Auto(None), expected, |_| true)?;
        Ok(())
    }
}

/// How one place fared when it was left out.
struct Trial {
    /// Each round's truth and fix.
    fixes: Vec<(Point, Fix)>,
    /// The error that its corrected ranges had in common.
    common_m: f64,
}

pub fn train(settings: Settings, survey: &Survey) -> Trained<Robust> {
    let places: Vec<&Place> = thinned(&survey.places, MAX_PLACES).collect();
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
        ..Trained::new(model)
    }
}

fn fit(survey: &Survey, places: &[&Place], extent: Extent) -> Robust {
    let outline = survey.outline().cloned();
    let tie_breaker = Point::mean(places.iter().map(|place| place.centre))
        .or_else(|| Point::mean(outline.as_ref()?.corners().iter().copied()))
        .or_else(|| Point::mean(survey.stations.iter().map(|station| station.at)));
    Robust {
        calibration: Calibration::fit(survey, places, extent),
        height_m: survey.height_m,
        height_sigma_m: HEIGHT_SIGMA_M.hypot(survey.height_sigma_m),
        // Off the line of any row of anchors, on the side where coordinates are positive.
        tie_breaker: tie_breaker.unwrap_or_default() + Point::new(0.3, 0.4),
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
        let kept: Vec<&Place> = outside_fold(places, fold, folds).copied().collect();
        let model = fit(survey, &kept, extent);
        let left_out = places.iter().skip(fold).step_by(folds);
        left_out.map(move |place| Trial {
            fixes: thinned(&place.rounds, ROUNDS_TRIED)
                .filter_map(|it| Some((it.position, locate(&model, &plausible(&it.observation)?)?)))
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
