//! One tag's filter, and the checks that notice when it has lost the tag.
//!
//! A robust filter that has gone astray takes the good ranges for outliers, and would stay lost. So
//! each round that fits badly, and one every second besides, is also solved alone. If that finds a
//! much better place which the tag could not have reached, the track stays where it is with a
//! radius that covers both, and starts again there only if the disagreement lasts.

use super::filter::Filter;
use super::radius::ErrorStatistics;
use super::round::{Quadratic, Round, position};
use super::search::{RIVAL_COST, Solution, placed_cost, search};
use crate::ranging::ranges::MIN_RANGES;
use crate::statistics::decayed_share;
use crate::tracker::Handover;
use crate::{Fix, Point};

/// With no full round for this long, the past says nothing of where a tag is.
const LAPSE_S: f64 = 3.0;
/// No kit ranges this fast, so rounds this close were held up on the way and delivered together.
const BURST_S: f64 = 0.002;
/// Rounds in a burst are taken to be as far apart as the last that were not, and at most this.
const USUAL_STEP_S: f64 = 0.1;
/// A check costs a search, so a track that fits well is checked only this often.
const CHECK_EVERY_S: f64 = 1.0;
/// A round whose mean weight is below this fits badly. Gaussian residuals give about 0.83.
const POOR_WEIGHT: f64 = 0.6;
/// A track is lost when it has been contradicted for this long and this many rounds, which a spike
/// in the ranges does not last.
const LOST_AFTER: (f64, u32) = (1.0, 3);
/// A round with no rival places confirms the track for this long, so that one ambiguous round
/// does not widen its radius.
const CONFIRMED_S: f64 = 2.0;
/// How long a round counts towards the radius: a few rounds, so that it is steady and still prompt.
const ERROR_MEMORY_S: f64 = 0.5;

/// Why the latest checks doubt a track.
#[derive(Clone, Copy)]
enum Doubt {
    /// Other places fit as well, up to this far away.
    Ambiguous { reach_m: f64 },
    /// Another place has fitted much better since the track was this old.
    Contradicted {
        by: Point,
        since_s: f64,
        rounds: u32,
    },
}

/// Times count from the track's start.
pub struct Track {
    filter: Filter,
    errors: ErrorStatistics,
    doubt: Option<Doubt>,
    burst_step_s: f64,
    age_s: f64,
    full_round_s: f64,
    checked_s: f64,
    confirmed_until_s: f64,
}

impl Track {
    fn new(filter: Filter, errors: ErrorStatistics) -> Self {
        Self {
            filter,
            errors,
            doubt: None,
            burst_step_s: USUAL_STEP_S,
            age_s: 0.0,
            full_round_s: 0.0,
            checked_s: 0.0,
            confirmed_until_s: 0.0,
        }
    }

    /// `None` if the round has too few ranges, or no place fits them.
    pub fn start(round: &Round) -> Option<(Box<Self>, Fix)> {
        let found = search(round)?;
        let (pose, quadratic) = (found.best.pose, &found.best.quadratic);
        let filter = Filter::start(pose, round.covariance(quadratic.information)?);
        let mut track = Box::new(Self::new(filter, ErrorStatistics::of(round, quadratic)));
        track.note_rivals(&found, position(&pose));
        let velocity = Some(track.filter.state().velocity());
        Some((
            track,
            Fix {
                velocity,
                ..found.fix(round)
            },
        ))
    }

    /// Goes on from another model's track. `None` if that is too old, or the round contradicts it:
    /// correcting the anchors can move every position, so the old one gets no time to recover.
    pub fn resume(round: &Round, handover: Handover, elapsed_s: f64) -> Option<(Box<Self>, Fix)> {
        let filter = Filter::resume(handover.state, round);
        let mut predicted = filter;
        predicted.predict(elapsed_s);
        let mut track = Box::new(Self::new(
            filter,
            ErrorStatistics::of(round, &predicted.weigh(round)?),
        ));
        track.checked_s = f64::NEG_INFINITY;
        let fix = track.follow(round, elapsed_s)?;
        (!matches!(track.doubt, Some(Doubt::Contradicted { .. }))).then_some((track, fix))
    }

    /// What another model can use.
    pub fn handover(&self) -> Handover {
        let (state, rested_s) = (self.filter.state().resized(), 0.0);
        Handover { state, rested_s }
    }

    /// Takes in the next round, of any number of ranges. `None` if the track is over.
    pub fn follow(&mut self, round: &Round, mut elapsed_s: f64) -> Option<Fix> {
        if elapsed_s < BURST_S {
            elapsed_s = self.burst_step_s;
        }
        self.burst_step_s = elapsed_s.min(USUAL_STEP_S);
        self.age_s += elapsed_s;
        if self.age_s - self.full_round_s > LAPSE_S {
            return None;
        }
        self.filter.predict(elapsed_s);
        let mut quadratic = self.filter.weigh(round)?;
        if round.links.len() >= MIN_RANGES {
            let due = self.age_s - self.checked_s >= CHECK_EVERY_S;
            if due || self.doubt.is_some() || quadratic.mean_weight < POOR_WEIGHT {
                // A round that fits nowhere tells nothing, so the track coasts through it.
                let Some(found) = search(round) else {
                    return Some(self.fix(round));
                };
                quadratic = self.check(round, &found, quadratic)?;
            }
            let share = decayed_share(self.age_s - self.full_round_s, ERROR_MEMORY_S);
            self.errors
                .blend(&ErrorStatistics::of(round, &quadratic), share);
            self.full_round_s = self.age_s;
        }
        self.filter.update(&quadratic)?;
        Some(self.fix(round))
    }

    fn fix(&self, round: &Round) -> Fix {
        let (pose, covariance) = self.filter.pose();
        let position = position(&pose);
        let reach_m = match self.doubt {
            None => 0.0,
            Some(Doubt::Ambiguous { reach_m }) => reach_m,
            Some(Doubt::Contradicted { by, .. }) => by.distance_m(position),
        };
        let radius_m = self.errors.radius_m(round, Some(&covariance));
        Fix {
            velocity: Some(self.filter.state().velocity()),
            z_m: round.height_m(&pose),
            ..Fix::new(position, radius_m + reach_m)
        }
    }

    /// Compares the track with what the round alone gave. Gives the quadratic to go on with, or
    /// `None` if the tag is lost.
    fn check(&mut self, round: &Round, found: &Solution, own: Quadratic) -> Option<Quadratic> {
        self.checked_s = self.age_s;
        let (best, own_cost) = (&found.best, placed_cost(round, &own.about));
        let extra_surprise =
            self.filter.surprise(&best.pose)? - self.filter.surprise(&own.about)?;
        if best.cost + extra_surprise + RIVAL_COST < own_cost {
            self.note_rivals(found, best.position());
            return Some(best.quadratic);
        }
        let here = position(&own.about);
        if own_cost < best.cost + RIVAL_COST || best.is_near(round, here) {
            self.note_rivals(found, here);
            return Some(own);
        }
        let (since_s, rounds) = match self.doubt {
            Some(Doubt::Contradicted {
                since_s, rounds, ..
            }) => (since_s, rounds + 1),
            _ => (self.age_s, 1),
        };
        self.doubt = Some(Doubt::Contradicted {
            by: best.position(),
            since_s,
            rounds,
        });
        (self.age_s - since_s < LOST_AFTER.0 || rounds < LOST_AFTER.1).then_some(own)
    }

    fn note_rivals(&mut self, found: &Solution, here: Point) {
        if found.rivals.is_empty() {
            self.confirmed_until_s = self.age_s + CONFIRMED_S;
        }
        self.doubt = (self.age_s >= self.confirmed_until_s).then(|| Doubt::Ambiguous {
            reach_m: (found.reach_m(here)).max(found.best.position().distance_m(here)),
        });
    }
}
