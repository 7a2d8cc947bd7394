//! Made-up fixes whose whole radius is noise: harsher than a real method's, which is mostly bias.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

use super::Direction::{Entry, Exit};
use super::*;

const RADIUS_M: f64 = 0.7;

impl Zone {
    /// The strip of a hall from `left_m` to `right_m`.
    pub(crate) fn strip(name: &str, left_m: f64, right_m: f64) -> Self {
        let corners = vec![
            [left_m, -9.0],
            [right_m, -9.0],
            [right_m, 9.0],
            [left_m, 9.0],
        ];
        Self {
            name: name.into(),
            area: corners.try_into().unwrap(),
        }
    }
}

struct Walker {
    zones: Vec<Zone>,
    occupancy: Occupancy,
    rng: ChaCha8Rng,
    error: Point,
    /// Between the errors of consecutive fixes.
    correlation: f64,
    uptime: Duration,
}

impl Walker {
    /// Two rooms that meet at x = 0.
    fn new(seed: u64, correlation: f64) -> Self {
        Self {
            zones: vec![
                Zone::strip("west", -9.0, 0.0),
                Zone::strip("east", 0.0, 4.0),
            ],
            occupancy: Occupancy::default(),
            rng: ChaCha8Rng::seed_from_u64(seed),
            error: Point::default(),
            correlation,
            uptime: Duration::ZERO,
        }
    }

    /// One fix a second, for a tag at each of `places_m`.
    fn go(&mut self, places_m: impl IntoIterator<Item = f64>) -> Vec<(Direction, usize)> {
        let sigma_m = RADIUS_M / 2.448 * (1.0 - self.correlation.powi(2)).sqrt();
        let mut crossings = Vec::new();
        for x_m in places_m {
            let mut normal = || self.rng.sample::<f64, _>(StandardNormal);
            self.error = self.error * self.correlation + Point::new(normal(), normal()) * sigma_m;
            self.uptime += Duration::from_secs(1);
            let fix = Fix::new(Point::new(x_m, 0.0) + self.error, RADIUS_M);
            crossings.extend(self.occupancy.update(&self.zones, fix, self.uptime));
        }
        crossings
    }

    fn rest(&mut self, x_m: f64, seconds: usize) -> Vec<(Direction, usize)> {
        self.go(std::iter::repeat_n(x_m, seconds))
    }
}

#[test]
fn an_hour_by_the_border_changes_zone_at_most_once() {
    for (seed, correlation) in (0..50).flat_map(|seed| [(seed, 0.0), (seed, 0.6)]) {
        let mut walker = Walker::new(seed, correlation);
        walker.rest(-0.3, 1);
        let crossings = walker.rest(-0.3, 3600);
        assert!(crossings.len() <= 2, "{seed} {correlation}: {crossings:?}");
    }
}

#[test]
fn after_eight_hours_at_rest_the_next_room_shows_within_five_seconds() {
    for seed in 0..10 {
        let mut walker = Walker::new(seed, 0.6);
        walker.rest(-0.5, 8 * 3600);
        assert_eq!(
            walker.go([0.0, 0.7, 1.4, 1.5, 1.5, 1.5]),
            [(Exit, 0), (Entry, 1)]
        );
    }
}

#[test]
fn a_pass_at_three_metres_a_second_gives_one_entry_and_one_exit() {
    let clean = (0..400).filter(|&seed| {
        let mut walker = Walker::new(seed, 0.0);
        walker.zones.remove(0);
        let start_m = walker.rng.random_range(-9.0..-3.0);
        walker.rest(start_m, 15);
        walker.go((1..8).map(|second| start_m + 3.0 * f64::from(second))) == [(Entry, 0), (Exit, 0)]
    });
    assert!(clean.count() >= 396);
}

#[test]
fn one_wild_fix_changes_nothing() {
    let mut walker = Walker::new(0, 0.0);
    walker.rest(-2.0, 30);
    assert_eq!(walker.go([3.0, -2.0, -2.0, 3.0, -2.0]), []);
}

#[test]
fn a_tag_that_stops_just_inside_the_door_is_placed_there() {
    let mut walker = Walker::new(0, 1.0);
    walker.go([-5.0, -4.0, -3.0, -2.0, -1.0]);
    assert_eq!(walker.rest(0.1, 20), [(Exit, 0), (Entry, 1)]);
}

#[test]
fn overlapping_zones_are_judged_apart() {
    let mut walker = Walker::new(0, 1.0);
    walker.zones.push(Zone::strip("doorway", -2.0, 2.0));
    assert_eq!(
        walker.go((-6..4).map(f64::from)),
        [(Entry, 0), (Entry, 2), (Exit, 0), (Entry, 1), (Exit, 2)]
    );
}

#[test]
fn a_gap_in_the_fixes_invents_no_pass() {
    let mut walker = Walker::new(0, 1.0);
    walker.zones.remove(0);
    walker.go([-9.0, -7.0, -5.0, -3.0]);
    walker.uptime += Duration::from_secs(20);
    assert_eq!(walker.rest(6.0, 5), []);
}
