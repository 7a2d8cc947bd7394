//! The steps from a survey, or from the anchors alone, to a fitted site.

use super::Bayes;
use super::blend::Blend;
use super::calibration::{Calibration, FOLDS, leave_out};
use super::field::Field;
use super::fitted::Fitted;
use super::likelihood::Likelihood;
use super::link::{LinkReading, Noise};
use super::map::RadioMap;
use super::margin_samples::MarginSamples;
use super::outages;
use super::path_loss::PathLoss;
use super::places::{self, Guesses, Outage, Place};
use super::prior::Prior;
use super::sources::{self, Source};
use super::tiles::covering;
use super::wander::Wander;
use crate::audit::diagnose;
use crate::{FloorName, Grid, Layout, Polygon, Sample, Suspicion, TrainError, Trained, Training};

/// The fewest places from which the map's shape and noise can be told.
const MIN_PLACES: usize = 4;
/// How often a map and the guesses of a survey by room are made from each other.
/// More rounds only let each confirm the other's errors.
const GUESSING_ROUNDS: usize = 2;
/// Guesses take up much of their windows' error. Tags that are located later have this much more.
const GUESSED_WINDOW_DB: f64 = 3.0;

/// Less of the floor than this may go unsurveyed without a note: a few cells are not worth one.
const NOTABLE_SHARE: f64 = 0.03;

/// A floor's survey, pooled, with what it shows of the anchors.
struct Groundwork<'a, R: LinkReading> {
    sources: Vec<Source>,
    places: Vec<Place<R>>,
    /// To start a fit from.
    noise: Noise<R>,
    suspicions: Vec<Suspicion>,
    outages: Vec<Outage>,
    /// The rooms that were surveyed as a whole, and where in them each sample was taken.
    wandered: Vec<&'a Polygon>,
    guesses: Guesses,
}

impl<'a, R: LinkReading> Groundwork<'a, R> {
    fn new(training: Training<'a>, name: FloorName) -> Result<Self, TrainError> {
        let Training { layout, survey, .. } = training;
        let wander = Wander::<R>::new(training)?;
        let (mut sources, guesses) = (Source::all(layout, name), wander.first_guesses());
        let mut places = places::pool::<R>(survey, &guesses, &sources, &[]);
        if survey.is_empty() && sources::listed(&sources).is_empty() {
            layout.of_floor(name).positions()?;
        } else if !survey.is_empty() && wander.is_empty() {
            TrainError::need_places(places.len(), MIN_PLACES)?;
        }
        let links = places.iter().flat_map(|place| &place.links);
        let noise = Noise {
            fading: R::fading_for(links.map(|link| link.1)),
            ..Noise::default()
        };
        let samples = MarginSamples::of_survey(&places, sources.len(), noise);
        let unheard = places::unheard(&places, sources.len());
        if !survey.is_empty() {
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
            places = places::pool(survey, &guesses, &sources, &outages);
        }
        let mut groundwork = Self {
            sources,
            places,
            noise,
            suspicions,
            outages,
            wandered: wander.areas(),
            guesses,
        };
        if !wander.is_empty() {
            for _ in 0..GUESSING_ROUNDS {
                groundwork.guess_again(&wander, survey)?;
            }
        }
        Ok(groundwork)
    }

    fn guess_again(&mut self, wander: &Wander<R>, survey: &[Sample]) -> Result<(), TrainError> {
        let field = Field::fit(&self.places, self.path_loss(), self.noise);
        let inaudible_db = R::faintest_db(field.noise.fading) - 2.0 * field.noise.window_db;
        let blank = RadioMap::blank(
            self.grid(None)?,
            &|_| Some(0.0),
            self.sources.len(),
            inaudible_db,
        );
        self.guesses = wander.guesses(
            &blank.filled(&field, |_| true),
            &Likelihood::new(field.noise),
        );
        self.places = places::pool(survey, &self.guesses, &self.sources, &self.outages);
        Ok(())
    }

    fn path_loss(&self) -> PathLoss {
        PathLoss::usual(R::HARDWARE.propagation, &self.sources).with_walls_around(&self.wandered)
    }

    fn grid(&self, outline: Option<&Polygon>) -> Result<Grid, TrainError> {
        let corners = self
            .wandered
            .iter()
            .flat_map(|area| area.corners())
            .copied();
        let positions = Vec::from_iter(self.places.iter().map(|it| it.position).chain(corners));
        covering(outline, &sources::listed(&self.sources), &positions)
    }
}

/// The survey of the floor `name`, with each sample by room at the position that is guessed for it.
pub fn place_by_room<R: LinkReading>(
    training: Training,
    name: FloorName,
) -> Result<Vec<Sample>, TrainError> {
    let mut survey = training.survey.to_vec();
    for (number, guess) in Groundwork::<R>::new(training, name)?.guesses {
        survey[number].position = guess.position;
    }
    Ok(survey)
}

/// Fits the floor `name`, of which alone `training` holds the survey.
pub fn train<R: LinkReading>(
    training: Training,
    name: FloorName,
) -> Result<Trained<Bayes<R>>, TrainError> {
    let Training {
        layout,
        survey,
        rooms,
        ..
    } = training;
    let (outline, hardware, is_surveyed) = (layout.outline(name), R::HARDWARE, !survey.is_empty());
    let groundwork = Groundwork::<R>::new(training, name)?;
    let (grid, path_loss) = (groundwork.grid(outline)?, groundwork.path_loss());
    let Groundwork {
        sources,
        places,
        noise,
        suspicions,
        outages,
        wandered,
        ..
    } = groundwork;
    let anchors = sources::listed(&sources);
    let mut field = Field::fit(&places, path_loss, noise);
    let guessed_share = training.share_by_room();
    field.noise.window_db = field
        .noise
        .window_db
        .hypot(guessed_share * GUESSED_WINDOW_DB);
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
    let prior = Prior::new(&grid, outline, &field.kriging, &anchors).with_rooms(wandered);
    let blank = RadioMap::blank(grid, &|at| prior.log_odds(at), sources.len(), inaudible_db);
    let map = blank.filled(&field, |_| true);
    maps_done(1);
    let mut left_out_by_room = Vec::new();
    let (mut calibration, forecast, blend) = if is_surveyed {
        let fold_done = |fold| maps_done(2 + fold);
        let mut left_out = leave_out(&field, &blank, gain_spread_db, training, fold_done);
        let blend = Blend::fit(survey, &mut left_out);
        left_out_by_room.extend(left_out.guessed.iter().flatten().filter_map(|trial| {
            let named = survey[trial.number].room.as_ref()?;
            Some((
                rooms.iter().position(|room| room.name == *named)?,
                trial.estimate.position,
            ))
        }));
        // A point or two among rooms say nothing of the floor.
        let forecast = left_out
            .forecast()
            .filter(|it| guessed_share == 0.0 || it.places.len() >= MIN_PLACES);
        (left_out.calibration(), forecast, blend)
    } else {
        (
            Calibration::unsurveyed(hardware.unsurveyed.widening),
            None,
            None,
        )
    };
    calibration.allow_for_lines(prior.share_on_a_line());
    let mut notes = notes(layout, &sources, &places, &outages, &map);
    notes.extend(R::describe_levels(field.noise.fading));
    let fitted = Fitted {
        map,
        is_surveyed,
        gain_spread_db,
        calibration,
    };
    Ok(Trained {
        forecast,
        left_out_by_room,
        notes,
        suspicions,
        ..Trained::new(Bayes::new(fitted, field.noise, blend))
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
