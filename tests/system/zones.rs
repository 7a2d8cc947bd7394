//! Zones on the default method's fixes, in simulated rooms and on virtual time.

use std::time::Duration;

use plils::tracking::{Direction, Occupancy};
use plils::workflows::simulation::convert;
use plils_engine::{
    Filtering, Kind, Locator, Method, Model, Observation, Readings, Training, Variant,
};
use plils_sim::{Conditions, Point, Room, Route, Scenario, SimRng, Window};
use plils_site::config::Zone;
use rand::RngExt;

/// A surveyed room and its zones.
struct Place {
    room: Room,
    model: Model,
    zones: Vec<Zone>,
}

fn zone(name: &str, min: Point, max: Point) -> Zone {
    let corners = vec![
        [min.x_m, min.y_m],
        [max.x_m, min.y_m],
        [max.x_m, max.y_m],
        [min.x_m, max.y_m],
    ];
    Zone {
        name: name.into(),
        area: corners.try_into().unwrap(),
        floor: Default::default(),
    }
}

impl Place {
    fn new(scenario: &Scenario, seed: u64) -> Self {
        let room = Room::new(scenario, seed).unwrap();
        let survey: Vec<_> = room.survey().map(convert::sample).collect();
        let (layout, method) = (
            convert::layout(&room),
            Method::suiting(Kind::Counts).next().unwrap(),
        );
        let trained =
            plils_engine::train(method, &Variant::default(), Training::new(&layout, &survey));
        let zones = scenario
            .rooms
            .iter()
            .map(|room| zone(&room.name, room.min, room.max))
            .collect();
        Self {
            model: trained.unwrap().model,
            room,
            zones,
        }
    }

    fn flat(seed: u64) -> Self {
        Self::new(&Scenario::built_in("flat").unwrap(), seed)
    }

    fn tag(&self, seed: u64) -> Tag<'_> {
        Tag {
            place: self,
            locator: self.model.locator(Filtering::On),
            occupancy: Occupancy::default(),
            rng: self.room.rng(seed),
            seconds: 0,
            report_every_s: 1,
            right_seconds: 0,
            crossings: Vec::new(),
        }
    }
}

/// A tag that listens for a second before each report.
struct Tag<'a> {
    place: &'a Place,
    locator: Locator,
    occupancy: Occupancy,
    rng: SimRng,
    seconds: u32,
    report_every_s: u32,
    right_seconds: u32,
    /// Each with the second in which it was reported.
    crossings: Vec<(u32, Direction)>,
}

impl Tag<'_> {
    fn report(&mut self, truth: Point, window: &Window) {
        self.seconds += 1;
        if self.seconds.is_multiple_of(self.report_every_s) {
            self.locate(window);
        }
        let zones = &self.place.zones;
        let true_zones =
            (0..zones.len()).filter(|&zone| zones[zone].area.contains(convert::point(truth)));
        self.right_seconds += u32::from(self.occupancy.inside().eq(true_zones));
    }

    fn locate(&mut self, window: &Window) {
        let observation = Observation {
            tag: "tag".into(),
            time_s: Some(self.seconds.into()),
            readings: Readings::Counts(convert::window(window)),
        };
        let (fix, zones) = (
            self.locator.locate(&observation).unwrap(),
            &self.place.zones,
        );
        let crossings = self
            .occupancy
            .update(zones, fix, Duration::from_secs(self.seconds.into()));
        self.crossings.extend(
            crossings
                .into_iter()
                .map(|(direction, _)| (self.seconds, direction)),
        );
    }

    fn rest(&mut self, at: Point, seconds: u32) {
        let spot = self.place.room.spot(at, &Conditions::default());
        for _ in 0..seconds {
            let window = spot.window(&mut self.rng);
            self.report(at, &window);
        }
    }

    fn walk(&mut self, from: Point, to: Point, speed_m_s: f64) {
        let route = Route::through(from, [to], speed_m_s);
        for second in 1..=(from.distance_m(to) / speed_m_s) as u32 {
            let window = self.place.room.moving_window(
                &route,
                second.into(),
                &Conditions::default(),
                &mut self.rng,
            );
            self.report(route.position(second.into()), &window);
        }
    }

    fn entries(&self) -> usize {
        self.crossings
            .iter()
            .filter(|crossing| crossing.1 == Direction::Entry)
            .count()
    }
}

/// paper-room, which has no walls to help, split down the middle.
fn open_room(seed: u64) -> Place {
    let mut scenario = Scenario::built_in("paper-room").unwrap();
    scenario.survey.windows = 20;
    let halves = [("west", 0.0), ("east", 3.0)];
    let zones =
        halves.map(|(name, x_m)| zone(name, Point::new(x_m, 0.0), Point::new(x_m + 3.0, 4.0)));
    Place {
        zones: zones.into(),
        ..Place::new(&scenario, seed)
    }
}

#[test]
fn an_hour_at_thirty_centimetres_from_a_border_changes_zone_at_most_once() {
    for (place, border_m) in [(open_room(1), 3.0), (Place::flat(1), 4.5)] {
        let changes = |trial: u32| {
            let mut tag = place.tag(trial.into());
            let side_m = [-0.3, 0.3][trial as usize % 2];
            tag.rest(
                Point::new(border_m + side_m, 0.3 + 0.2 * f64::from(trial)),
                3600,
            );
            tag.entries() - 1
        };
        let changes: Vec<_> = (0..12).map(changes).collect();
        println!("changes in an hour: {changes:?}");
        assert!(changes.iter().all(|&changes| changes <= 1));
    }
}

#[test]
fn after_eight_hours_at_rest_a_walk_into_the_next_room_shows_within_five_seconds() {
    let place = Place::flat(2);
    for (trial, from_m) in [(0, 4.2), (1, 2.5)] {
        let (mut tag, from, to) = (
            place.tag(trial),
            Point::new(from_m, 1.5),
            Point::new(5.5, 1.5),
        );
        tag.rest(from, 8 * 3600);
        let crossed_s = f64::from(tag.seconds) + (4.5 - from_m) / 0.8;
        tag.walk(from, to, 0.8);
        tag.rest(to, 10);
        let delay_s = f64::from(tag.crossings.last().unwrap().0) - crossed_s;
        println!("shown after {delay_s:.1} s");
        assert!(tag.occupancy.inside().eq([1]) && (0.0..5.0).contains(&delay_s));
    }
}

/// A hall of 24 by 8 m, with one zone across it.
fn aisle(from_m: f64, to_m: f64) -> Place {
    let aisle = "name = 'aisle'\nsize_m = [24, 8]\nanchor_grid_m = 4\nreceiver_grid_m = 6\n\
        [survey]\nspacing_m = 1\nwindows = 10";
    Place {
        zones: vec![zone("gate", Point::new(from_m, 0.0), Point::new(to_m, 8.0))],
        ..Place::new(&toml::from_str(aisle).unwrap(), 1)
    }
}

#[test]
fn a_forklift_that_reports_rarely_has_its_visits_right_to_within_a_report() {
    let place = aisle(0.0, 12.0);
    for report_every_s in [3, 4, 10, 60] {
        let is_right = |&trial: &u64| {
            let mut tag = Tag {
                report_every_s,
                ..place.tag(trial)
            };
            let [away, bay] = [15.0..23.0, 1.0..9.0]
                .map(|x_m| Point::new(tag.rng.random_range(x_m), tag.rng.random_range(1.0..7.0)));
            let rest_s = tag.rng.random_range(2 * report_every_s..4 * report_every_s);
            tag.rest(away, rest_s);
            tag.walk(away, bay, 3.0);
            tag.rest(bay, rest_s);
            tag.walk(bay, away, 3.0);
            tag.rest(away, 2 * report_every_s);
            let true_s = f64::from(rest_s) + 2.0 * (12.0 - bay.x_m) / 3.0;
            let [(entry_s, Direction::Entry), (exit_s, Direction::Exit)] = tag.crossings[..] else {
                return false;
            };
            // The walk is simulated in whole seconds.
            (f64::from(exit_s - entry_s) - true_s).abs() <= f64::from(report_every_s + 1)
        };
        let right = (0..50).filter(is_right).count();
        println!("every {report_every_s} s: {right} of 50 visits are right");
        assert!(right >= 47);
    }
}

#[test]
fn passes_at_three_metres_a_second_give_one_entry_and_one_exit() {
    let place = aisle(10.0, 14.0);
    let is_clean = |&trial: &u64| {
        let mut tag = place.tag(trial);
        let from = Point::new(
            tag.rng.random_range(1.0..7.0),
            tag.rng.random_range(1.0..7.0),
        );
        let to = Point::new(23.0, tag.rng.random_range(1.0..7.0));
        tag.rest(from, 15);
        tag.walk(from, to, 3.0);
        tag.rest(to, 3);
        tag.crossings
            .iter()
            .map(|crossing| crossing.1)
            .eq([Direction::Entry, Direction::Exit])
    };
    let clean = (0..200).filter(is_clean).count();
    println!("{clean} of 200 passes are clean");
    assert!(clean >= 190);
}

#[test]
fn the_flat_gives_the_right_room() {
    for seed in 1..=3 {
        let place = Place::flat(seed);
        for longest_rest_s in [0, 60] {
            let (mut tag, mut at) = (place.tag(0), Point::new(1.5, 1.5));
            for _ in 0..200 {
                let to = Point::new(
                    tag.rng.random_range(0.0..8.0),
                    tag.rng.random_range(0.0..6.0),
                );
                let rest_s = tag.rng.random_range(0..=longest_rest_s);
                tag.walk(at, to, 0.8);
                tag.rest(to, rest_s);
                at = to;
            }
            let right = f64::from(tag.right_seconds) / f64::from(tag.seconds);
            println!(
                "room {seed}, rests of up to {longest_rest_s} s: right {:.1}% of the time",
                100.0 * right
            );
            assert!(right >= 0.95);
        }
    }
}
