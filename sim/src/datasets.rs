//! Surveys and test sets from the fast path.

use std::sync::Arc;

use crate::counts::{Drift, Walk};
use crate::random::{Purpose, stream};
use crate::wearer::Wearer;
use crate::{Conditions, Point, Room, Route, SimRng, Spot, Window};
use rand::RngExt;

/// The pace of someone who has been asked to wander about in a room.
const WANDERING_M_S: f64 = 0.6;

/// A window with its truth. The samples of a data set follow one another in time, tag by tag.
#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    /// Seconds since the data set began.
    pub time_s: f64,
    /// `survey-N`, `room-N`, `rest-N` or `walk-N`, one for each place or walk.
    pub tag: Arc<str>,
    /// Where the tag was in the middle of its counting.
    pub at: Point,
    /// The name of its floor, which is empty if there is only one.
    pub floor: String,
    /// What it heard.
    pub window: Window,
}

impl Room {
    /// The middles of the survey's cells, floor by floor.
    pub fn survey_points(&self) -> Vec<Point> {
        self.scenario().grid(self.scenario().survey.spacing_m)
    }

    /// The scenario's survey.
    pub fn survey(&self) -> impl Iterator<Item = Sample> {
        self.survey_at(self.survey_points())
    }

    /// A survey of chosen places, with the scenario's number of windows at each.
    pub fn survey_at(&self, places: Vec<Point>) -> impl Iterator<Item = Sample> {
        let windows = self.scenario().survey.windows;
        places.into_iter().enumerate().flat_map(move |(index, at)| {
            let rng = stream(self.seed(), Purpose::Survey, index as u64);
            // One tag is carried from place to place.
            let wearer = Wearer {
                module: self.wearer(Purpose::Survey, 0).module,
                ..self.wearer(Purpose::Survey, index)
            };
            let spot = self.spot_of(wearer, at, &Conditions::default());
            self.stay(("survey", index), windows, at, spot, rng)
        })
    }

    /// A survey by room: the surveying tag wanders about in each of the scenario's rooms for so many
    /// windows. Each sample comes with its room's name.
    pub fn survey_by_room(&self, windows: usize) -> impl Iterator<Item = (&str, Sample)> {
        self.scenario()
            .all_rooms()
            .enumerate()
            .flat_map(move |(index, (floor, area))| {
                let mut rng = stream(self.seed(), Purpose::Survey, index as u64);
                let mut within = || {
                    let [x_m, y_m] = [(area.min.x_m, area.max.x_m), (area.min.y_m, area.max.y_m)]
                        .map(|(least, most)| rng.random_range(least..most));
                    self.scenario().on_floor(Point::new(x_m, y_m), floor)
                };
                let route = Route::through(within(), (0..windows).map(|_| within()), WANDERING_M_S);
                let walk = self.walk(
                    ("room", index),
                    windows,
                    route,
                    self.wearer(Purpose::Survey, 0),
                    Conditions::default(),
                    rng,
                );
                walk.map(|sample| (&*area.name, sample))
            })
    }

    /// The scenario's test set: [`Room::resting`], then [`Room::walking`].
    pub fn test_set(&self, conditions: &Conditions) -> impl Iterator<Item = Sample> {
        let test = &self.scenario().test;
        let rested_s = self.time_s(test.resting_tags * test.resting_windows);
        let later = move |sample: Sample| Sample {
            time_s: sample.time_s + rested_s,
            ..sample
        };
        self.resting(conditions)
            .chain(self.walking(conditions).map(later))
    }

    /// Tags resting anywhere on the floors. Their places do not depend on `conditions`.
    pub fn resting(&self, conditions: &Conditions) -> impl Iterator<Item = Sample> {
        let test = &self.scenario().test;
        (0..test.resting_tags).flat_map(move |index| {
            let mut rng = stream(self.seed(), Purpose::Resting, index as u64);
            let at = self.scenario().resting_place(index, &mut rng);
            let spot = self.spot_of(self.tester(Purpose::Resting, index), at, conditions);
            self.stay(("rest", index), test.resting_windows, at, spot, rng)
        })
    }

    /// Tags walking between random places. Their routes do not depend on `conditions`.
    pub fn walking(&self, conditions: &Conditions) -> impl Iterator<Item = Sample> {
        let test = &self.scenario().test;
        let windows = test.walking_steps(self.window_s());
        (0..test.walking_tags).flat_map(move |index| {
            let mut rng = stream(self.seed(), Purpose::Walking, index as u64);
            let route = self.scenario().wander(test.speed_m_s, &mut rng);
            let wearer = self.tester(Purpose::Walking, index);
            self.walk(
                ("walk", index),
                windows,
                route,
                wearer,
                conditions.clone(),
                rng,
            )
        })
    }

    /// A wearer of the test set.
    fn tester(&self, purpose: Purpose, index: usize) -> Wearer {
        let mut wearer = self.wearer(purpose, index);
        wearer.module.radio = self.scenario().test.radio;
        wearer
    }

    fn walk<'a>(
        &'a self,
        (kind, index): (&str, usize),
        windows: usize,
        route: Route,
        wearer: Wearer,
        conditions: Conditions,
        mut rng: SimRng,
    ) -> impl Iterator<Item = Sample> + use<'a> {
        let tag: Arc<str> = format!("{kind}-{}", index + 1).into();
        let mut drift = Drift::default();
        (0..windows).map(move |step| {
            let walk = Walk {
                room: self,
                route: &route,
                conditions: &conditions,
                wearer,
            };
            let at = route.position(self.time_s(step));
            Sample {
                time_s: self.time_s(index * windows + step),
                tag: tag.clone(),
                at,
                floor: self.scenario().floor_name(at.floor).to_owned(),
                window: walk.window(step, self.time_s(step), &mut drift, &mut rng),
            }
        })
    }

    /// The tag number `index` of a data set.
    fn wearer(&self, data_set: Purpose, index: usize) -> Wearer {
        let number = (data_set as u64) << 32 | index as u64;
        let mut rng = stream(self.seed(), Purpose::Wearer, number);
        Wearer::draw(&self.scenario().channel, &mut rng)
    }

    fn stay<'a>(
        &'a self,
        (kind, index): (&str, usize),
        windows: usize,
        at: Point,
        spot: Spot<'a>,
        mut rng: SimRng,
    ) -> impl Iterator<Item = Sample> + use<'a> {
        let tag: Arc<str> = format!("{kind}-{}", index + 1).into();
        let mut drift = Drift::default();
        (0..windows).map(move |step| Sample {
            time_s: self.time_s(index * windows + step),
            tag: tag.clone(),
            at,
            floor: self.scenario().floor_name(at.floor).to_owned(),
            window: spot.numbered_window(step, &mut drift, &mut rng),
        })
    }

    fn time_s(&self, windows: usize) -> f64 {
        windows as f64 * f64::from(self.schedule().plan().window_ms) / 1000.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Scenario;

    fn room(seed: u64) -> Room {
        Room::new(&Scenario::built_in("paper-room").unwrap(), seed).unwrap()
    }

    #[test]
    fn a_seed_fixes_the_survey() {
        let survey = |seed| room(seed).survey().collect::<Vec<_>>();
        assert_eq!(survey(1).len(), 96 * 60);
        assert_eq!(survey(1), survey(1));
        assert_ne!(survey(1), survey(2));
    }

    #[test]
    fn the_test_set_rests_then_walks_at_its_speed() {
        let samples: Vec<_> = room(1).test_set(&Conditions::default()).collect();
        assert!(samples.is_sorted_by(|a, b| a.time_s < b.time_s));
        let longest_step_m = |tag: &str| {
            let own = samples
                .windows(2)
                .filter(|pair| pair.iter().all(|s| &*s.tag == tag));
            own.map(|pair| pair[0].at.distance_m(pair[1].at))
                .reduce(f64::max)
                .unwrap()
        };
        assert_eq!(longest_step_m("rest-200"), 0.0);
        assert!((longest_step_m("walk-10") - 0.8).abs() < 1e-9);
    }
}
