//! Surveys and test sets of ranges. The scenario's `windows` count rounds here.

use std::sync::Arc;

use super::room::{Ranged, UwbRoom};
use crate::random::{Purpose, stream};
use crate::{Point, Route, SimRng};

/// The usual survey, as shares of the floor's width and depth.
const FIVE_POINTS: [[f64; 2]; 5] = [[0.2, 0.2], [0.8, 0.2], [0.5, 0.5], [0.2, 0.8], [0.8, 0.8]];

/// A round with its truth. The samples of a data set follow one another in time, tag by tag.
#[derive(Clone, Debug, PartialEq)]
pub struct RangeSample {
    /// Seconds since the data set began.
    pub time_s: f64,
    /// `survey-N`, `rest-N` or `walk-N`, one for each place or walk.
    pub tag: Arc<str>,
    /// Where the tag was.
    pub at: Point,
    /// The name of its floor, which is empty if there is only one.
    pub floor: String,
    /// How high it was above its floor.
    pub z_m: f64,
    /// What it measured.
    pub ranges: Vec<Ranged>,
}

impl UwbRoom {
    /// Where the scenario's survey is taken.
    pub fn survey_points(&self) -> Vec<Point> {
        let [width_m, depth_m] = self.scenario.size_m;
        let usual = FIVE_POINTS.map(|[x, y]| Point::new(x * width_m, y * depth_m));
        self.scenario
            .on_every_floor(match &self.config.survey_points[..] {
                [] => &usual,
                given => given,
            })
    }

    /// The scenario's survey.
    pub fn survey(&self) -> impl Iterator<Item = RangeSample> {
        self.survey_at(self.survey_points())
    }

    /// A survey of chosen places, with the scenario's number of rounds at each.
    pub fn survey_at(&self, places: Vec<Point>) -> impl Iterator<Item = RangeSample> {
        let rounds = self.scenario.survey.windows;
        places.into_iter().enumerate().flat_map(move |(index, at)| {
            let rng = stream(self.seed, Purpose::Survey, index as u64);
            self.follow(
                ("survey", index),
                Route::rest(at),
                index * rounds,
                rounds,
                rng,
            )
        })
    }

    /// The scenario's test set: tags that rest, then tags that walk.
    pub fn test_set(&self) -> impl Iterator<Item = RangeSample> {
        let (scenario, test) = (&self.scenario, &self.scenario.test);
        let resting = (0..test.resting_tags).flat_map(move |index| {
            let mut rng = stream(self.seed, Purpose::Resting, index as u64);
            let given = self.config.test_points.get(index).copied();
            let route =
                Route::rest(given.unwrap_or_else(|| scenario.resting_place(index, &mut rng)));
            let rounds = test.resting_windows;
            self.follow(("rest", index), route, index * rounds, rounds, rng)
        });
        let walking = (0..test.walking_tags).flat_map(move |index| {
            let mut rng = stream(self.seed, Purpose::Walking, index as u64);
            let route = scenario.wander(test.speed_m_s, &mut rng);
            let rounds = test.walking_steps(self.config.rate_hz.recip());
            let first = test.resting_tags * test.resting_windows + index * rounds;
            self.follow(("walk", index), route, first, rounds, rng)
        });
        resting.chain(walking)
    }

    /// One tag's rounds, the first of which is number `first` of its data set.
    fn follow(
        &self,
        (kind, index): (&str, usize),
        route: Route,
        first: usize,
        rounds: usize,
        mut rng: SimRng,
    ) -> impl Iterator<Item = RangeSample> + use<'_> {
        let tag: Arc<str> = format!("{kind}-{}", index + 1).into();
        let mut links = self.links(route.position(0.0));
        (0..rounds).map(move |step| {
            let at = route.position(step as f64 / self.config.rate_hz);
            if route.speed_m_s() > 0.0 {
                links = self.links(at);
            }
            RangeSample {
                time_s: (first + step) as f64 / self.config.rate_hz,
                tag: tag.clone(),
                at,
                floor: self.scenario.floor_name(at.floor).to_owned(),
                z_m: self.config.tag_height_m
                    + (at.elevation_m - self.scenario.elevation_m(at.floor)),
                ranges: self.round(&links, &mut rng),
            }
        })
    }
}
