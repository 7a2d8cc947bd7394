//! Distance and moving time from the default methods' fixes, in simulated sites.

use std::collections::BTreeMap;

use plils::tracking::usage::{Odometer, Sighting, Stretch};
use plils::workflows::simulation::convert::{self, strengths};
use plils_engine::{Filtering, Fix, Method, Observation, Readings, Tag};
use plils_sim::scanners::{Firmware, ScannerRoom};
use plils_sim::{Conditions, Point, Room, Route, Scenario};
use rand::RngExt;

use crate::simulated_floors::Case;

const SHIFT_S: f64 = 8.0 * 3600.0;
const WALK_S: f64 = 600.0;

/// A scenario, what makes its survey and its tags, and their speed.
type Trial = (&'static str, fn(&Scenario, u64) -> Case, f64);

#[derive(Default)]
struct Trip {
    odometer: Odometer,
    stretches: Vec<Stretch>,
}

impl Trip {
    fn add(&mut self, time_s: f64, fix: Fix) {
        let (time_ms, at, radius_m) = ((1000.0 * time_s) as i64, fix.position, fix.radius_m);
        (self.odometer).add(
            Sighting {
                time_ms,
                at,
                radius_m,
            },
            &mut |it| self.stretches.push(it),
        );
    }

    /// Its distance and its time on the move.
    fn end(mut self) -> (f64, f64) {
        self.odometer.finish(&mut |it| self.stretches.push(it));
        let legs = self.stretches.iter().filter(|it| it.line.is_some());
        let moving_ms: i64 = legs.clone().map(|it| it.to_ms - it.from_ms).sum();
        (
            legs.fold(0.0, |sum_m, it| sum_m + it.distance_m),
            moving_ms as f64 / 1000.0,
        )
    }
}

/// The furthest that a tag travelled in a shift at rest, and each wandering tag's share of its true way.
fn measure((name, case, speed_m_s): Trial) -> (f64, Vec<f64>) {
    let mut scenario = Scenario::built_in(name).unwrap();
    let rate_hz = scenario.uwb.as_ref().map_or(1.0, |it| it.rate_hz);
    scenario.survey.windows = scenario.survey.windows.min(20);
    let test = &mut scenario.test;
    (test.resting_tags, test.resting_windows) = (1, (SHIFT_S * rate_hz) as usize);
    (test.walking_tags, test.min_walking_s, test.speed_m_s) = (2, WALK_S, speed_m_s);
    let (mut rest_m, mut shares) = (0.0_f64, Vec::new());
    for seed in 1..=3 {
        let case = case(&scenario, seed);
        let kind = case.test[0].observation.readings.kind();
        let mut locator = case
            .model(Method::suiting(kind).next().unwrap())
            .locator(Filtering::On);
        let mut trips = BTreeMap::<&Tag, Trip>::new();
        for observation in case.test.iter().map(|it| &it.observation) {
            if let Ok(fix) = locator.locate(observation) {
                trips
                    .entry(&observation.tag)
                    .or_default()
                    .add(observation.time_s.unwrap(), fix);
            }
        }
        for (tag, trip) in trips {
            match (tag.starts_with("rest"), trip.end()) {
                (true, (distance_m, _)) => rest_m = rest_m.max(distance_m),
                (false, (distance_m, _)) => shares.push(distance_m / (speed_m_s * WALK_S)),
            }
        }
    }
    println!("{name} at {speed_m_s} m/s: at rest {rest_m:.1} m, shares {shares:.2?}");
    (rest_m, shares)
}

/// The distance is that of an hour's wandering at each site.
#[track_caller]
fn assert_jitter_is_not_travel(trials: &[Trial]) {
    for (rest_m, shares) in trials.iter().copied().map(measure) {
        assert!(rest_m < 10.0 && shares.len() == 6);
        assert!((shares.iter().sum::<f64>() / 6.0 - 1.0).abs() < 0.1);
    }
}

#[test]
fn jitter_is_not_travel_with_power_levels() {
    assert_jitter_is_not_travel(&[
        ("paper-room", Case::of_counts, 0.8),
        ("flat", Case::of_counts, 0.5),
        ("lived-in", Case::of_counts, 0.8),
        ("hall", Case::of_counts, 3.0),
    ]);
}

#[test]
fn jitter_is_not_travel_with_ranges() {
    assert_jitter_is_not_travel(&[
        ("uwb-room", Case::of_ranges, 0.8),
        ("uwb-hall", Case::of_ranges, 2.0),
    ]);
}

/// The aim of a tenth is missed here, and the results say by how much.
#[test]
fn a_resting_tag_stays_put_on_coarse_fixes_too() {
    let unsurveyed = |scenario: &Scenario, seed| Case::of_counts(scenario, seed).unsurveyed();
    let trials: [Trial; 4] = [
        ("lived-in", unsurveyed, 0.8),
        ("wifi-flat", Case::of_ranges, 0.6),
        ("flat", Case::of_strengths, 0.5),
        ("flat", of_espresense, 0.5),
    ];
    assert!(trials.map(measure).iter().all(|(rest_m, _)| *rest_m < 10.0));
}

/// The scanners' own reports, which are averages over 15 s.
fn of_espresense(scenario: &Scenario, seed: u64) -> Case {
    let room = ScannerRoom::new(scenario, Firmware::Espresense, seed).unwrap();
    let gathered = |recording| strengths::gathered(&room, &recording);
    Case {
        layout: strengths::layout(&room),
        survey: room.survey().flat_map(gathered).collect(),
        test: room.test_set().flat_map(gathered).collect(),
    }
}

/// The shares of its true way and moving time for a tag that makes 40 trips, with up to two minutes
/// between them.
fn stop_and_go(name: &str, speed_m_s: f64, seed: u64) -> (f64, f64) {
    let mut scenario = Scenario::built_in(name).unwrap();
    scenario.survey.windows = scenario.survey.windows.min(20);
    let (room, conditions) = (Room::new(&scenario, seed).unwrap(), Conditions::default());
    let mut locator = Case::of_counts(&scenario, seed)
        .model(Method::Bayes)
        .locator(Filtering::On);
    let (mut trip, mut rng, mut time_s) = (Trip::default(), room.rng(1), 0.0);
    let (mut at, mut moved_s) = (Point::new(1.0, 1.0), 0.0);
    for _ in 0..40 {
        let goal = Point::from(scenario.size_m.map(|side_m| rng.random_range(0.0..side_m)));
        let (route, leg_s) = (
            Route::through(at, [goal], speed_m_s),
            (at.distance_m(goal) / speed_m_s).floor(),
        );
        let driving = (1..=leg_s as u32)
            .map(|second| room.moving_window(&route, second.into(), &conditions, &mut rng));
        let mut windows = Vec::from_iter(driving);
        (at, moved_s) = (route.position(leg_s), moved_s + leg_s);
        let spot = room.spot(at, &conditions);
        windows.extend((0..rng.random_range(15..120)).map(|_| spot.window(&mut rng)));
        for window in windows {
            time_s += 1.0;
            let readings = Readings::Counts(convert::window(&window));
            let observation = Observation {
                tag: "forklift".into(),
                time_s: Some(time_s),
                readings,
            };
            let fix = locator.locate(&observation).unwrap();
            trip.add(time_s, fix);
        }
    }
    let (distance_m, moving_s) = trip.end();
    (distance_m / (speed_m_s * moved_s), moving_s / moved_s)
}

#[test]
fn a_tag_that_stops_and_goes_has_its_distance_and_its_moving_time() {
    let shares = [1, 2, 3].map(|seed| stop_and_go("hall", 1.5, seed));
    println!("hall, stop and go: shares of distance and time {shares:.2?}");
    for (of_distance, of_time) in shares {
        assert!((of_distance - 1.0).abs() < 0.1 && (of_time - 1.0).abs() < 0.2);
    }
    let shares = [1, 2, 3].map(|seed| stop_and_go("flat", 0.5, seed));
    println!("flat, stop and go: shares of distance and time {shares:.2?}");
    assert!((shares.iter().map(|it| it.0).sum::<f64>() / 3.0 - 1.0).abs() < 0.1);
}
