//! `bayes`: a probabilistic radio map, and a filter on its posterior.
//!
//! Each link has a hidden margin in dB. Over the site it is path loss plus a Gaussian process
//! ([`field`]), stored cell by cell ([`map`]). Counts follow from the margin ([`noise`]), so a
//! window gives each cell a likelihood ([`search`]), and a filter follows the tag through them
//! ([`filter`]). Links are taken as independent given the tag's position and gain. Where that
//! fails the posterior is too sure, so radii are scaled on places left out ([`calibration`]).
//!
//! The map is not taken on trust. Each window is also weighed against the chance that its tag is
//! off the map or the map is wrong ([`atlas`], [`whereabouts`]), and the anchors are watched for
//! those that have died ([`silences`]) or stand elsewhere ([`audit`], [`sightings`]).

mod atlas;
mod audit;
mod calibration;
mod curves;
mod descent;
mod field;
mod filter;
mod follower;
mod gain;
mod grid;
mod kriging;
mod map;
mod noise;
mod outages;
mod outcomes;
mod path_loss;
mod places;
mod posterior;
mod prior;
mod search;
mod sightings;
mod silences;
mod stay;
mod track;
mod verdict;
mod whereabouts;

use serde::{Deserialize, Serialize};

pub(crate) use self::atlas::Atlas;
use self::calibration::{Calibration, FOLDS, calibrate};
use self::field::Field;
pub(crate) use self::follower::Follower;
use self::gain::Gain;
use self::grid::Grid;
use self::map::RadioMap;
use self::noise::{Likelihood, Noise};
use self::outages::Outage;
use self::places::Place;
use self::prior::Prior;
use self::sightings::Sightings;
use crate::audit::inquire;
use crate::{AnchorId, Layout, Point, Suspicion, TrainError, Trained, Training};

/// The fewest places from which the map's shape and noise can be told.
const MIN_PLACES: usize = 4;
/// How far a tag's gain usually is from the surveying tag's. The prior's tails cover the 4 dB that
/// the datasheet allows.
const GAIN_SPREAD_DB: f64 = 0.6;
/// With no survey, the site's own gain is unknown too. The prior's tails cover amplified modules.
const UNSURVEYED_GAIN_SPREAD_DB: f64 = 4.4;
/// A site much weaker than this would hardly work, so such a tag is more likely far outside.
const UNSURVEYED_LEAST_GAIN_DB: f64 = -5.0;
/// With no survey, shadowing, walls, each module's gain and a wrong slope all pass for noise.
const UNSURVEYED_WINDOW_DB: f64 = 4.5;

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

    /// What is known of the gain of a tag that has not been seen.
    fn new_gain(&self) -> Gain {
        let gain = Gain::unlearnt(self.gain_spread_db);
        if self.is_surveyed() {
            gain
        } else {
            gain.no_weaker_than(UNSURVEYED_LEAST_GAIN_DB)
        }
    }

    fn is_surveyed(&self) -> bool {
        self.gain_spread_db <= GAIN_SPREAD_DB
    }
}

pub(crate) fn train(training: Training) -> Result<Trained<Fitted>, TrainError> {
    let Training {
        layout,
        survey,
        seed,
        progress,
    } = training;
    let (mut anchors, outline) = (layout.positions()?, layout.outline.as_ref());
    let mut places = places::pool(survey, &anchors, &[]);
    if !survey.is_empty() && places.len() < MIN_PLACES {
        return Err(TrainError::TooFewPlaces {
            found: places.len(),
            needed: MIN_PLACES,
        });
    }
    let listed = layout.stations()?;
    let sightings = Sightings::of_survey(&places, listed.len(), &Likelihood::new(Noise::default()));
    let suspicions = inquire(&sightings, &listed);
    if !suspicions.is_empty() {
        let settled = Suspicion::settled(&suspicions, listed);
        anchors = settled.iter().map(|station| station.at).collect();
    }
    let outages = outages::find(&places, &anchors);
    if !suspicions.is_empty() || !outages.is_empty() {
        places = places::pool(survey, &anchors, &outages);
    }
    let positions: Vec<_> = places.iter().map(|place| place.position).collect();
    let grid = Grid::covering(outline, &anchors, &positions)?;
    let mut field = Field::fit(&places, &anchors);
    if places.is_empty() {
        field.noise.window_db = UNSURVEYED_WINDOW_DB;
    }
    // The fit costs about as much as two maps.
    let maps_done = |maps: usize| progress((2 + maps) as f64 / (3 + FOLDS) as f64);
    maps_done(0);

    let gain_spread_db = if places.is_empty() {
        UNSURVEYED_GAIN_SPREAD_DB
    } else {
        GAIN_SPREAD_DB
    };
    let inaudible_db = field.noise.inaudible_db() - gain_spread_db;
    let prior = Prior::new(&grid, outline, &field.kriging, &anchors);
    let blank = RadioMap::blank(grid, &|at| prior.log_odds(at), anchors.len(), inaudible_db);
    let map = blank.filled(&field, |_| true);
    maps_done(1);
    let (mut calibration, forecast) = if places.is_empty() {
        (Calibration::unsurveyed(), None)
    } else {
        calibrate(&places, &field, &blank, gain_spread_db, seed, |fold| {
            maps_done(2 + fold)
        })
    };
    calibration.allow_for_lines(prior.share_on_a_line());
    let notes = notes(layout, &places, &outages, &map);
    Ok(Trained {
        model: Fitted {
            map,
            noise: field.noise,
            gain_spread_db,
            calibration,
        },
        forecast,
        notes,
        suspicions,
    })
}

fn notes(layout: &Layout, places: &[Place], outages: &[Outage], map: &RadioMap) -> Vec<String> {
    if places.is_empty() {
        return vec![
            "There is no survey, so the map comes from the anchors' positions alone.".into(),
        ];
    }
    let heard = places::heard_anchors(places, layout.anchors.len());
    let unheard = layout.iter().filter(|(id, _)| !heard[id.index()]);
    let names: Vec<_> = unheard.map(|(_, anchor)| &*anchor.name).collect();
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
