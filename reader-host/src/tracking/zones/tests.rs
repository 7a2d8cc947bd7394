//! Made-up fixes whose whole radius is noise: harsher than a real method's, which is mostly bias.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

use super::Direction::{Entry, Exit};
use super::*;

const RADIUS_M: f64 = 0.7;

/// The strip of a hall from `left_m` to `right_m`.
pub(crate) fn strip(name: &str, left_m: f64, right_m: f64) -> Zone {
    let corners = vec![
        [left_m, -9.0],
        [right_m, -9.0],
        [right_m, 9.0],
        [left_m, 9.0],
    ];
    Zone {
        name: name.into(),
        area: corners.try_into().unwrap(),
        floor: Default::default(),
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
    /// The time between fixes.
    period: Duration,
}

impl Walker {
    /// Two rooms that meet at x = 0.
    fn new(seed: u64, correlation: f64) -> Self {
        Self {
            zones: vec![strip("west", -9.0, 0.0), strip("east", 0.0, 4.0)],
            occupancy: Occupancy::default(),
            rng: ChaCha8Rng::seed_from_u64(seed),
            error: Point::default(),
            correlation,
            uptime: Duration::ZERO,
            period: Duration::from_secs(1),
        }
    }

    /// One fix for a tag at each of `places_m`.
    fn go(&mut self, places_m: impl IntoIterator<Item = f64>) -> Vec<(Direction, usize)> {
        let sigma_m = RADIUS_M / 2.448 * (1.0 - self.correlation.powi(2)).sqrt();
        let mut crossings = Vec::new();
        for x_m in places_m {
            let mut normal = || self.rng.sample::<f64, _>(StandardNormal);
            self.error = self.error * self.correlation + Point::new(normal(), normal()) * sigma_m;
            self.uptime += self.period;
            let fix = Fix::new(Point::new(x_m, 0.0) + self.error, RADIUS_M);
            crossings.extend(self.occupancy.update(&self.zones, fix, self.uptime));
        }
        crossings
    }

    /// One exact fix, at a site whose outline ends at x = 4.
    fn place(&mut self, x_m: f64, radius_m: f64) -> Vec<(Direction, usize)> {
        self.uptime += self.period;
        let fix = Fix {
            outside: x_m > 4.0,
            ..Fix::new(Point::new(x_m, 0.0), radius_m)
        };
        self.occupancy.update(&self.zones, fix, self.uptime)
    }

    fn every(period_s: f64, seed: u64) -> Self {
        Self {
            period: Duration::from_secs_f64(period_s),
            ..Self::new(seed, 0.0)
        }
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
    walker.zones.push(strip("doorway", -2.0, 2.0));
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

#[test]
fn a_sparse_fix_that_is_clearly_in_the_next_room_is_believed_at_once() {
    for (period_s, radius_m) in [(3.5, 0.7), (3.5, 2.5), (10.0, 0.7), (60.0, 3.0)] {
        let mut walker = Walker::every(period_s, 0);
        walker.zones[1] = strip("east", 0.0, 20.0);
        (0..20).for_each(|_| _ = walker.place(-1.0, radius_m));
        assert_eq!(walker.place(3.5, radius_m), [(Exit, 0), (Entry, 1)]);
        assert_eq!(walker.place(-3.5, radius_m), [(Exit, 1), (Entry, 0)]);
    }
}

#[test]
fn an_hour_by_the_border_is_as_quiet_at_one_fix_a_minute_as_at_ten_a_second() {
    for (period_s, seed) in [0.1, 3.5, 10.0, 60.0]
        .into_iter()
        .flat_map(|it| (0..10).map(move |seed| (it, seed)))
    {
        let mut walker = Walker::every(period_s, seed);
        walker.rest(-0.3, 1);
        let crossings = walker.rest(-0.3, (3600.0 / period_s) as usize);
        assert!(crossings.len() <= 2, "{period_s} {seed}: {crossings:?}");
    }
}

#[test]
fn a_tag_that_is_only_just_outside_leaves_soon_and_comes_back() {
    for (period_s, most_fixes) in [(0.1, 30), (1.0, 4), (10.0, 3), (60.0, 2)] {
        let mut walker = Walker::every(period_s, 0);
        let mut stay = |x_m| -> Vec<_> {
            (0..most_fixes)
                .flat_map(|_| walker.place(x_m, 4.0))
                .collect()
        };
        assert_eq!(stay(3.5), [(Entry, 1)]);
        assert_eq!(stay(4.05), [(Exit, 1)], "{period_s}");
        assert_eq!(stay(3.5), [(Entry, 1)], "{period_s}");
    }
}

#[test]
fn stray_fixes_through_a_wall_change_nothing_from_either_side() {
    for period_s in [0.1, 1.0, 10.0, 60.0] {
        for (usual_m, stray_m) in [(3.8, 4.5), (4.5, 3.8)] {
            let mut walker = Walker::every(period_s, 1);
            walker.place(usual_m, RADIUS_M);
            for _ in 0..(3600.0 / period_s) as u32 {
                let strays = walker.rng.random_bool(0.02);
                let x_m = if strays { stray_m } else { usual_m };
                assert_eq!(walker.place(x_m, RADIUS_M), [], "{period_s}");
            }
        }
    }
}

#[test]
fn a_moment_of_stray_fixes_outside_does_not_end_the_visit_of_a_moving_tag() {
    for (period_s, strays) in [(1.0, 1), (0.1, 8)] {
        let mut walker = Walker::every(period_s, 0);
        let places_m = [vec![0.5, 1.5, 2.5, 3.5], vec![4.4; strays], vec![3.5, 2.5]].concat();
        let crossings = places_m.iter().flat_map(|&x_m| walker.place(x_m, 0.2));
        assert_eq!(crossings.collect::<Vec<_>>(), [(Entry, 1)]);
    }
}

#[test]
fn zones_that_are_drawn_beyond_the_outline_go_by_position() {
    let mut walker = Walker::every(1.0, 0);
    walker.zones = vec![
        strip("hall", 0.0, 4.0),
        strip("yard", 4.0, 10.0),
        strip("ramp", 2.0, 7.0),
    ];
    let mut stay = |x_m| -> Vec<_> { (0..10).flat_map(|_| walker.place(x_m, 0.5)).collect() };
    assert_eq!(stay(3.0), [(Entry, 0), (Entry, 2)]);
    assert_eq!(stay(6.0), [(Exit, 0), (Entry, 1)]);
    assert_eq!(stay(9.0), [(Exit, 2)]);
    assert_eq!(stay(12.0), [(Exit, 1)]);
}

/// A room on each of two floors, one above the other, and a stairwell that ends at x = 1.
fn two_storeys() -> Vec<Zone> {
    let on = |floor: &str| Zone {
        floor: floor.parse().unwrap(),
        ..strip(floor, -9.0, 9.0)
    };
    vec![on("up"), on("down"), strip("stairs", -1.0, 1.0)]
}

fn fix_on(floor: &str, x_m: f64) -> Fix {
    Fix {
        floor: floor.parse().unwrap(),
        ..Fix::new(Point::new(x_m, 0.0), RADIUS_M)
    }
}

#[test]
fn a_change_of_floor_changes_rooms_at_once_and_keeps_the_stairwell() {
    let (zones, mut occupancy) = (two_storeys(), Occupancy::default());
    let mut crossings = Vec::new();
    for second in 0..200 {
        let fix = match second {
            ..100 => fix_on("down", 0.9),
            100 => fix_on("UP", 1.1),
            _ => fix_on("up", 0.9),
        };
        let crossed = occupancy.update(&zones, fix, Duration::from_secs(second));
        crossings.extend(crossed.into_iter().map(|it| (second, it)));
    }
    let below = [(0, (Entry, 1)), (0, (Entry, 2))];
    assert_eq!(
        crossings,
        [below, [(100, (Exit, 1)), (100, (Entry, 0))]].concat()
    );
}

#[test]
fn a_tag_that_changed_floor_during_a_restart_is_placed_by_its_first_fix() {
    for (floor, expected) in [("down", &[][..]), ("up", &[(Exit, 1), (Entry, 0)])] {
        let mut occupancy = Occupancy::resumed(fix_on("down", 5.0), [1]);
        let crossed = occupancy.update(&two_storeys(), fix_on(floor, 5.0), Duration::ZERO);
        assert_eq!(crossed, expected);
    }
}
