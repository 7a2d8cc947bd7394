//! The steps from a survey, or from the anchors alone, to a fitted site.

use super::Bayes;
use super::blend::Blend;
use super::calibration::{Calibration, FOLDS, leave_out};
use super::field::Field;
use super::fitted::Fitted;
use super::link::{LinkReading, Noise};
use super::map::RadioMap;
use super::margin_samples::MarginSamples;
use super::outages;
use super::places::{self, Outage, Place};
use super::prior::Prior;
use super::sources::{self, Source};
use super::tiles::covering;
use crate::audit::diagnose;
use crate::{FloorName, Layout, TrainError, Trained, Training};

/// The fewest places from which the map's shape and noise can be told.
const MIN_PLACES: usize = 4;
/// Less of the floor than this may go unsurveyed without a note: a few cells are not worth one.
const NOTABLE_SHARE: f64 = 0.03;

/// Fits the floor `name`, of which alone `training` holds the survey.
pub fn train<R: LinkReading>(
    training: Training,
    name: FloorName,
) -> Result<Trained<Bayes<R>>, TrainError> {
    let Training { layout, survey, .. } = training;
    let (outline, hardware) = (layout.outline(name), R::HARDWARE);
    let mut sources = Source::all(layout, name);
    let mut places = places::pool::<R>(survey, &sources, &[]);
    let is_surveyed = !survey.is_empty();
    if is_surveyed {
        TrainError::need_places(places.len(), MIN_PLACES)?;
    } else if sources::listed(&sources).is_empty() {
        layout.of_floor(name).positions()?;
    }
    let links = places.iter().flat_map(|place| &place.links);
    let noise = Noise {
        fading: R::fading_for(links.map(|link| link.1)),
        ..Noise::default()
    };

    let samples = MarginSamples::of_survey(&places, sources.len(), noise);
    let unheard = places::unheard(&places, sources.len());
    if is_surveyed {
        let heard_from = |anchor| {
            samples
                .likely_place(anchor)
                .filter(|_| unheard.binary_search(&anchor).is_err())
        };
        sources::place_by_reception(&mut sources, heard_from);
    }
    let suspicions = diagnose(&samples.of_listed(&sources), &sources::stations(&sources));
    sources::settle(&mut sources, &suspicions);
    let outages = outages::find(&places, &sources);
    if !suspicions.is_empty() || !outages.is_empty() || !sources.iter().all(Source::is_listed) {
        places = places::pool(survey, &sources, &outages);
    }
    let positions: Vec<_> = places.iter().map(|place| place.position).collect();
    let anchors = sources::listed(&sources);
    let grid = covering(outline, &anchors, &positions)?;

    let mut field = Field::fit(&places, &sources, noise);
    let (least_db, most_db) = hardware.gain_spread_db;
    let gain_spread_db = if !is_surveyed {
        field.noise.window_db = hardware.unsurveyed.window_db;
        hardware.unsurveyed.gain_spread_db
    } else if least_db < most_db {
        field.shared_error_db().clamp(least_db, most_db)
    } else {
        least_db
    };

    // The fit costs about as much as two maps.
    let maps_done = |maps: usize| (training.progress)((2 + maps) as f64 / (3 + FOLDS) as f64);
    maps_done(0);

    let inaudible_db =
        R::faintest_db(field.noise.fading) - 2.0 * field.noise.window_db - gain_spread_db;
    let prior = Prior::new(&grid, outline, &field.kriging, &anchors);
    let blank = RadioMap::blank(grid, &|at| prior.log_odds(at), sources.len(), inaudible_db);
    let map = blank.filled(&field, |_| true);
    maps_done(1);
    let (mut calibration, forecast, blend) = if is_surveyed {
        let fold_done = |fold| maps_done(2 + fold);
        let mut left_out = leave_out(&field, &blank, gain_spread_db, training, fold_done);
        let blend = Blend::fit(survey, &mut left_out);
        (left_out.calibration(), left_out.forecast(), blend)
    } else {
        (
            Calibration::unsurveyed(hardware.unsurveyed.widening),
            None,
            None,
        )
    };
    calibration.allow_for_lines(prior.share_on_a_line());
    let notes = notes(layout, &sources, &places, &outages, &map);
    let fitted = Fitted {
        map,
        is_surveyed,
        gain_spread_db,
        calibration,
    };
    Ok(Trained {
        model: Bayes::new(fitted, field.noise, blend),
        forecast,
        notes,
        suspicions,
    })
}

fn notes<R: LinkReading>(
    layout: &Layout,
    sources: &[Source],
    places: &[Place<R>],
    outages: &[Outage],
    map: &RadioMap,
) -> Vec<String> {
    if places.is_empty() {
        return vec![
            "There is no survey, so the map comes from the anchors' positions alone.".into(),
        ];
    }
    let mut unheard = places::unheard(places, sources.len());
    unheard.retain(|anchor| sources[anchor.index()].is_listed());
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
