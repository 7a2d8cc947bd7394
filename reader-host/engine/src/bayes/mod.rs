//! `bayes`: a probabilistic radio map, and a filter on its posterior.
//!
//! Each link has a hidden margin in dB. Over the site it is path loss plus a Gaussian process
//! ([`field`]), stored cell by cell ([`map`]). Counts follow from the margin ([`noise`]), so a
//! window gives each cell a likelihood ([`search`]), and a filter follows the tag through them
//! ([`motion`]). Links are taken as independent given the tag's position and gain. Where that
//! fails the posterior is too sure, so radii are scaled on places left out ([`calibration`]).

mod calibration;
mod curves;
mod descent;
mod field;
mod follower;
mod gain;
mod grid;
mod kriging;
mod map;
mod motion;
mod noise;
mod outcomes;
mod path_loss;
mod places;
mod posterior;
mod search;
mod silences;
mod stay;

use serde::{Deserialize, Serialize};

use self::calibration::{Calibration, FOLDS, calibrate};
use self::field::Field;
pub(crate) use self::follower::Follower;
use self::grid::{Grid, Prior};
use self::map::RadioMap;
use self::noise::Noise;
use self::places::Place;
use crate::{AnchorId, Layout, Point, TrainError, Trained, Training};

/// The fewest places from which the map's shape and noise can be told.
const MIN_PLACES: usize = 4;
/// How far a tag's gain usually is from the surveying tag's. The prior's tails cover the 4 dB that
/// the datasheet allows.
const GAIN_SPREAD_DB: f64 = 0.6;
/// With no survey, the site's own gain is unknown too.
const UNSURVEYED_GAIN_SPREAD_DB: f64 = 8.0;

/// Less of the floor than this may go unsurveyed without a note.
const NOTABLE_SHARE: f64 = 0.03;

/// `bayes`, fitted to a site.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Fitted {
    map: RadioMap,
    noise: Noise,
    gain_spread_db: f64,
    calibration: Calibration,
}

impl Fitted {
    pub fn margin_db(&self, anchor: AnchorId, at: Point) -> Option<f64> {
        self.map.margin_db(anchor, at)
    }
}

pub(crate) fn train(training: Training) -> Result<Trained<Fitted>, TrainError> {
    let Training {
        layout,
        survey,
        seed,
        progress,
    } = training;
    let (anchors, outline) = (layout.positions()?, layout.outline.as_ref());
    let places = places::pool(survey, &anchors);
    if !survey.is_empty() && places.len() < MIN_PLACES {
        return Err(TrainError::TooFewPlaces {
            found: places.len(),
            needed: MIN_PLACES,
        });
    }
    let positions: Vec<_> = places.iter().map(|place| place.position).collect();
    let grid = Grid::covering(outline, &anchors, &positions)?;
    let field = Field::fit(&places, &anchors);
    // The fit costs about as much as two maps.
    let maps_done = |maps: usize| progress((2 + maps) as f64 / (3 + FOLDS) as f64);
    maps_done(0);

    let gain_spread_db = if places.is_empty() {
        UNSURVEYED_GAIN_SPREAD_DB
    } else {
        GAIN_SPREAD_DB
    };
    let inaudible_db = field.noise.inaudible_db() - gain_spread_db;
    let blank = RadioMap::blank(
        grid,
        &Prior::new(&grid, outline, &field.kriging),
        anchors.len(),
        inaudible_db,
    );
    let map = blank.filled(&field, |_| true);
    maps_done(1);
    let (calibration, forecast) = if places.is_empty() {
        (Calibration::default(), None)
    } else {
        calibrate(&places, &field, &blank, gain_spread_db, seed, |fold| {
            maps_done(2 + fold)
        })
    };
    let notes = notes(layout, &places, &map);
    Ok(Trained {
        model: Fitted {
            map,
            noise: field.noise,
            gain_spread_db,
            calibration,
        },
        forecast,
        notes,
    })
}

fn notes(layout: &Layout, places: &[Place], map: &RadioMap) -> Vec<String> {
    if places.is_empty() {
        return vec![
            "There is no survey, so the map comes from the anchors' positions alone.".into(),
        ];
    }
    let mut heard = vec![false; layout.anchors.len()];
    for link in places.iter().flat_map(|place| &place.links) {
        heard[link.anchor.index()] |= !link.outcomes.is_silent();
    }
    let unheard = layout.iter().filter(|(id, _)| !heard[id.index()]);
    let names: Vec<_> = unheard.map(|(_, anchor)| anchor.name.as_str()).collect();
    let mut notes = Vec::new();
    if !names.is_empty() {
        notes.push(format!(
            "The survey never heard {}; their maps come from their positions alone.",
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
