//! Which floor a tag is on, in the simulated two-storey house, for every kind of readings.

use plils::workflows::simulation::convert::{self, ranges, strengths};
use plils_engine::{
    Accuracy, Filtering, FloorName, Layout, Method, Model, Sample, Training, Variant,
};
use plils_sim::scanners::{Firmware, ScannerRoom};
use plils_sim::uwb::UwbRoom;
use plils_sim::{Conditions, Room, Scenario};

use crate::simulated_sites::samples;

const SEEDS: std::ops::RangeInclusive<u64> = 1..=3;

pub struct Case {
    pub layout: Layout,
    pub survey: Vec<Sample>,
    pub test: Vec<Sample>,
}

impl Case {
    pub fn of_counts(scenario: &Scenario, seed: u64) -> Self {
        let room = Room::new(scenario, seed).unwrap();
        Self {
            layout: convert::layout(&room),
            survey: samples(room.survey()),
            test: samples(room.test_set(&Conditions::default())),
        }
    }

    pub fn of_strengths(scenario: &Scenario, seed: u64) -> Self {
        let room = ScannerRoom::new(scenario, Firmware::Espresense, seed).unwrap();
        Self {
            layout: strengths::layout(&room),
            survey: room.survey_scans().map(strengths::sample).collect(),
            test: room.test_scans().map(strengths::sample).collect(),
        }
    }

    pub fn of_ranges(scenario: &Scenario, seed: u64) -> Self {
        let room = UwbRoom::new(scenario, seed).unwrap();
        Self {
            layout: ranges::layout(&room),
            survey: room.survey().map(ranges::sample).collect(),
            test: room.test_set().map(ranges::sample).collect(),
        }
    }

    pub fn unsurveyed(self) -> Self {
        Self {
            survey: Vec::new(),
            ..self
        }
    }

    pub fn unplaced(mut self) -> Self {
        for anchor in &mut self.layout.anchors {
            (anchor.position, anchor.floor) = (None, FloorName::default());
        }
        self
    }

    pub fn model(&self, method: Method) -> Model {
        let trained = plils_engine::train(
            method,
            &Variant::default(),
            Training::new(&self.layout, &self.survey),
        )
        .unwrap();
        assert_eq!(trained.suspicions, []);
        trained
            .model
            .for_kind(self.test[0].observation.readings.kind())
    }
}

fn house() -> Scenario {
    let mut scenario = Scenario::built_in("house").unwrap();
    (scenario.survey.spacing_m, scenario.survey.windows) = (1.0, 10);
    (scenario.test.resting_tags, scenario.test.resting_windows) = (40, 120);
    scenario.test.walking_tags = 3;
    scenario
}

#[derive(Debug, Default)]
struct Figures {
    right_floor: f64,
    mean_m: f64,
    /// The changes of floor of tags at rest.
    flaps: usize,
    /// The longest time for which a walking tag was on the wrong floor.
    lag_s: f64,
}

fn measure(method: Method, case: impl Fn(u64) -> Case) -> Figures {
    let mut figures = Figures::default();
    for case in SEEDS.map(case) {
        let mut locator = case.model(method).locator(Filtering::On);
        let outcomes = Vec::from_iter(
            case.test
                .iter()
                .map(|it| (locator.locate(&it.observation), it)),
        );
        let (accuracy, share) = (
            Accuracy::of(outcomes.iter().copied()),
            1.0 / SEEDS.count() as f64,
        );
        figures.right_floor += share * accuracy.right_floor.unwrap();
        figures.mean_m += share * accuracy.mean_m.unwrap();
        let fixes = Vec::from_iter(
            outcomes
                .iter()
                .filter_map(|&(outcome, truth)| Some((outcome.ok()?.floor, truth))),
        );
        for track in fixes.chunk_by(|a, b| a.1.observation.tag == b.1.observation.tag) {
            if track[0].1.observation.tag.starts_with("rest") {
                figures.flaps += track.chunk_by(|a, b| a.0 == b.0).count() - 1;
                continue;
            }
            let is_wrong = |(floor, truth): &(FloorName, &Sample)| *floor != truth.floor;
            for run in track
                .chunk_by(|a, b| is_wrong(a) == is_wrong(b))
                .filter(|it| is_wrong(&it[0]))
            {
                let [from_s, to_s] =
                    [run[0], run[run.len() - 1]].map(|it| it.1.observation.time_s.unwrap());
                figures.lag_s = figures.lag_s.max(to_s - from_s);
            }
        }
        assert_eq!(locator.suspicions(), []);
        assert_eq!(locator.silent_anchors(), []);
    }
    println!("{method}: {figures:.3?}");
    figures
}

#[track_caller]
fn assert_follows(method: Method, most_mean_m: f64, case: impl Fn(u64) -> Case) {
    let figures = measure(method, case);
    assert!(
        figures.right_floor >= 0.99 && figures.flaps == 0 && figures.lag_s <= 5.0,
        "{figures:?}"
    );
    assert!(figures.mean_m <= most_mean_m, "{figures:?}");
}

#[test]
fn packet_counts() {
    assert_follows(Method::Bayes, 0.40, |seed| Case::of_counts(&house(), seed));
}

#[test]
fn packet_counts_with_no_survey() {
    assert_follows(Method::Bayes, 0.70, |seed| {
        Case::of_counts(&house(), seed).unsurveyed()
    });
}

#[test]
fn packet_counts_from_anchors_of_which_nothing_is_known() {
    assert_follows(Method::Bayes, 0.40, |seed| {
        Case::of_counts(&house(), seed).unplaced()
    });
}

#[test]
fn packet_counts_with_only_one_floor_surveyed() {
    assert_follows(Method::Bayes, 0.55, |seed| {
        let mut case = Case::of_counts(&house(), seed);
        case.survey
            .retain(|it| it.floor == case.layout.floors[0].name);
        case
    });
}

#[test]
fn signal_strengths() {
    assert_follows(Method::Bayes, 0.45, |seed| {
        Case::of_strengths(&house(), seed)
    });
}

#[test]
fn signal_strengths_with_no_survey() {
    assert_follows(Method::Bayes, 0.85, |seed| {
        Case::of_strengths(&house(), seed).unsurveyed()
    });
}

#[test]
fn ranges() {
    assert_follows(Method::Robust, 0.19, |seed| Case::of_ranges(&house(), seed));
}

#[test]
fn ranges_with_no_survey() {
    assert_follows(Method::Robust, 0.19, |seed| {
        Case::of_ranges(&house(), seed).unsurveyed()
    });
}

#[test]
fn the_methods_for_comparison_tell_floors_apart_too() {
    let by_neighbours = measure(Method::Wknn, |seed| Case::of_strengths(&house(), seed));
    let by_codes = measure(Method::Landmarc, |seed| Case::of_counts(&house(), seed));
    let by_circles = measure(Method::Trilateration, |seed| {
        Case::of_ranges(&house(), seed)
    });
    for figures in [by_neighbours, by_codes, by_circles] {
        assert!(figures.right_floor >= 0.97, "{figures:?}");
    }
}
