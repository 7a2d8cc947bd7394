//! The steps from a survey, or from the anchors alone, to a fitted site.

use super::calibration::{Calibration, FOLDS, calibrate};
use super::field::Field;
use super::fitted::{Fitted, GAIN_SPREAD_DB, UNSURVEYED_GAIN_SPREAD_DB};
use super::link::{LinkReading, Noise};
use super::map::RadioMap;
use super::margin_samples::MarginSamples;
use super::outages;
use super::places::{self, Outage, Place};
use super::prior::Prior;
use super::tiles::covering;
use crate::audit::diagnose;
use crate::{Layout, Suspicion, TrainError, Trained, Training};

/// The fewest places from which the map's shape and noise can be told.
const MIN_PLACES: usize = 4;
/// With no survey, shadowing, walls, each module's gain and a wrong slope all pass for noise.
const UNSURVEYED_WINDOW_DB: f64 = 4.5;
/// Less of the floor than this may go unsurveyed without a note: a few cells are not worth one.
const NOTABLE_SHARE: f64 = 0.03;

pub fn train<R: LinkReading>(
    training: Training,
) -> Result<Trained<(Fitted, Noise<R>)>, TrainError> {
    let Training { layout, survey, .. } = training;
    let (mut anchors, outline) = (layout.positions()?, layout.floors[0].outline.as_ref());
    let mut places = places::pool::<R>(survey, &anchors, &[]);
    let is_surveyed = !survey.is_empty();
    if is_surveyed {
        TrainError::need_places(places.len(), MIN_PLACES)?;
    }
    let listed = layout.stations()?;
    let suspicions = diagnose(&MarginSamples::of_survey(&places, listed.len()), &listed);
    if !suspicions.is_empty() {
        let settled = Suspicion::settled(&suspicions, listed);
        anchors = settled.iter().map(|station| station.at).collect();
    }
    let outages = outages::find(&places, &anchors);
    if !suspicions.is_empty() || !outages.is_empty() {
        places = places::pool(survey, &anchors, &outages);
    }
    let positions: Vec<_> = places.iter().map(|place| place.position).collect();
    let grid = covering(outline, &anchors, &positions)?;
    let mut field = Field::fit(&places, &anchors);
    let mut gain_spread_db = GAIN_SPREAD_DB;
    if !is_surveyed {
        field.noise.window_db = UNSURVEYED_WINDOW_DB;
        gain_spread_db = UNSURVEYED_GAIN_SPREAD_DB;
    }
    // The fit costs about as much as two maps.
    let maps_done = |maps: usize| (training.progress)((2 + maps) as f64 / (3 + FOLDS) as f64);
    maps_done(0);

    let inaudible_db =
        R::faintest_db(field.noise.fading) - 2.0 * field.noise.window_db - gain_spread_db;
    let prior = Prior::new(&grid, outline, &field.kriging, &anchors);
    let blank = RadioMap::blank(grid, &|at| prior.log_odds(at), anchors.len(), inaudible_db);
    let map = blank.filled(&field, |_| true);
    maps_done(1);
    let (mut calibration, forecast) = if is_surveyed {
        let fold_done = |fold| maps_done(2 + fold);
        calibrate(&field, &blank, gain_spread_db, training.seed, fold_done)
    } else {
        (Calibration::unsurveyed(), None)
    };
    calibration.allow_for_lines(prior.share_on_a_line());
    let notes = notes(layout, &places, &outages, &map);
    let fitted = Fitted {
        map,
        is_surveyed,
        gain_spread_db,
        calibration,
    };
    Ok(Trained {
        model: (fitted, field.noise),
        forecast,
        notes,
        suspicions,
    })
}

fn notes<R: LinkReading>(
    layout: &Layout,
    places: &[Place<R>],
    outages: &[Outage],
    map: &RadioMap,
) -> Vec<String> {
    if places.is_empty() {
        return vec![
            "There is no survey, so the map comes from the anchors' positions alone.".into(),
        ];
    }
    let unheard = places::unheard(places, layout.anchors.len());
    let names: Vec<_> = unheard.iter().map(|&it| &**layout.name(it)).collect();
    let mut notes = Vec::new();
    if !names.is_empty() {
        notes.push(format!(
            "The survey never heard {}; their maps come from their positions alone.",
            names.join(", ")
        ));
    }
    if !outages.is_empty() {
        let names: Vec<_> = outages.iter().map(|it| &**layout.name(it.anchor)).collect();
        notes.push(format!(
            "{} may have been off for part of the survey; there the map comes from \
             the position alone.",
            names.join(", ")
        ));
    }
    if let Some((area, share)) = map.unsurveyed().filter(|&(_, share)| share > NOTABLE_SHARE) {
        notes.push(format!(
            "{:.0}% of the floor, between {} and {}, is far from any survey place. The forecast does \
             not cover it; survey it if tags go there.",
            100.0 * share, area.min, area.max
        ));
    }
    notes
}
