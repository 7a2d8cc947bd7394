use plils_engine::Point;

use super::Cause::{Moved, TimedOut, ZoneRemoved};
use super::Direction::{Entry, Exit};
use super::Presence::{Away, Live, Stale, Unknown};
use super::*;
use crate::tracking::zones::tests::strip;

const TIMEOUTS: Timeouts = Timeouts {
    stale: Duration::from_secs(10),
    away: Duration::from_secs(60),
};

fn fix(x_m: f64) -> Fix {
    Fix::new(Point::new(x_m, 0.0), 0.7)
}

struct Hall {
    tags: Tags,
    changes: Changes,
    now: Moment,
    period: Duration,
}

impl Hall {
    fn new() -> Self {
        Self {
            tags: Tags::new(vec![strip("dock", 0.0, 4.0)], TIMEOUTS),
            changes: Changes::default(),
            now: Moment::at(0.0),
            period: Duration::from_secs(1),
        }
    }

    fn restarted_with_cart_at(x_m: f64, zone: &str) -> Self {
        let mut hall = Self::new();
        let known = LastKnown {
            tag: "cart".into(),
            located: Located {
                time: hall.now.utc,
                fix: fix(x_m),
            },
            input: "north".into(),
            period: Duration::from_secs(1),
            zones: vec![zone.into()],
        };
        hall.tags.resume(known, hall.now, &mut hall.changes);
        hall
    }

    fn hear(&mut self, tag: &str, outcome: Result<Fix, NoFix>) {
        self.hear_of(self.now, tag, outcome);
    }

    fn hear_of(&mut self, measured: Moment, tag: &str, outcome: Result<Fix, NoFix>) {
        let report = Receipt {
            input: "north".into(),
            input_working: Working::default(),
            measured,
            sent: measured,
            period: self.period,
            battery_v: None,
            missed: 0,
        };
        (self.tags).hear(&tag.into(), &report, outcome, self.now, &mut self.changes);
    }

    /// Passes time while only `working` works, and gives the cart's presence.
    fn wait(&mut self, seconds: u32, working: &str) -> Presence {
        let since = self.now.uptime;
        for _ in 0..seconds {
            self.now.uptime += Duration::from_secs(1);
            let sign = Working {
                until: self.now.uptime,
                since,
            };
            let worked = |input: Option<&str>| (input == Some(working)).then_some(sign);
            self.tags.tick(self.now, worked, &mut self.changes);
        }
        self.tags.get("cart").unwrap().1.presence
    }

    fn crossings(&mut self) -> Vec<(Direction, Cause)> {
        let crossings = self.changes.crossings.drain(..);
        crossings.map(|c| (c.direction, c.cause)).collect()
    }
}

#[test]
fn a_silent_tag_goes_stale_then_away_whatever_the_wall_clock_does() {
    let mut hall = Hall::new();
    hall.hear("cart", Ok(fix(2.0)));
    hall.now.utc.unix_ms += 86_400_000;
    assert_eq!(hall.wait(9, "north"), Live);
    hall.now.utc.unix_ms = 0;
    assert_eq!(hall.wait(50, "north"), Stale);
    assert_eq!(hall.crossings(), [(Entry, Moved)]);
    assert_eq!(hall.wait(100, "north"), Away);
    assert_eq!(hall.crossings(), [(Exit, TimedOut)]);
    hall.hear("cart", Ok(fix(2.0)));
    assert_eq!(hall.crossings(), [(Entry, Moved)]);
}

#[test]
fn a_tag_whose_receiver_is_out_is_unknown_and_keeps_its_zone() {
    let mut hall = Hall::new();
    hall.hear("cart", Ok(fix(2.0)));
    assert_eq!(hall.wait(3600, "south"), Unknown);
    assert_eq!(hall.wait(59, "north"), Stale);
    assert_eq!(hall.crossings(), [(Entry, Moved)]);
    assert_eq!(hall.wait(1, "north"), Away);
    assert_eq!(hall.wait(1, "south"), Unknown);
}

#[test]
fn a_tag_that_reports_every_five_minutes_is_given_the_time() {
    let mut hall = Hall::new();
    hall.hear("cart", Ok(fix(2.0)));
    hall.tags.by_id.get_mut("cart").unwrap().period = Duration::from_secs(300);
    assert_eq!(
        [310, 600, 200].map(|seconds| hall.wait(seconds, "north")),
        [Live, Stale, Away]
    );
}

#[test]
fn a_suspended_reader_sends_nobody_away() {
    let mut hall = Hall::new();
    hall.hear("cart", Ok(fix(2.0)));
    hall.now.uptime += Duration::from_secs(3600);
    assert_eq!(hall.wait(2, "north"), Stale);
    assert_eq!(hall.crossings(), [(Entry, Moved)]);
}

#[test]
fn a_tag_that_hears_no_anchor_is_live_but_leaves_its_zone() {
    let mut hall = Hall::new();
    hall.hear("cart", Ok(fix(2.0)));
    for _ in 0..70 {
        hall.hear("cart", Err(NoFix::NothingHeard));
        assert_eq!(hall.wait(1, "north"), Live);
    }
    assert_eq!(hall.crossings(), [(Entry, Moved), (Exit, TimedOut)]);
}

#[test]
fn reports_that_give_no_fix_end_a_visit_even_if_the_port_is_silent_between_them() {
    let mut hall = Hall::new();
    hall.hear("cart", Ok(fix(2.0)));
    for gap_s in [20, 45, 30] {
        hall.wait(gap_s, "south");
        assert_eq!(hall.tags.occupants().len(), 1);
        hall.hear("cart", Err(NoFix::ImplausibleRanges));
    }
    hall.wait(1, "south");
    assert_eq!(hall.crossings(), [(Entry, Moved), (Exit, TimedOut)]);
}

#[test]
fn a_late_report_is_an_event_of_its_own_time_and_makes_nobody_live() {
    let mut hall = Hall::new();
    hall.now = Moment::at(20.0);
    hall.hear_of(Moment::at(5.0), "cart", Ok(fix(2.0)));
    assert_eq!(hall.changes.crossings[0].time, Moment::at(5.0).utc);
    assert_eq!(hall.wait(0, "north"), Stale);
}

#[test]
fn a_tag_that_left_during_a_restart_becomes_away() {
    let mut hall = Hall::restarted_with_cart_at(2.0, "dock");
    assert_eq!(hall.wait(59, "north"), Unknown);
    assert_eq!(hall.wait(1, "north"), Away);
    assert_eq!(hall.crossings(), [(Exit, TimedOut)]);
}

#[test]
fn a_tag_that_stayed_through_a_restart_gets_no_event_even_on_the_border() {
    let mut hall = Hall::restarted_with_cart_at(0.1, "dock");
    for _ in 0..100 {
        hall.hear("cart", Ok(fix(-0.1)));
        assert_eq!(hall.wait(1, "north"), Live);
    }
    assert_eq!(hall.crossings(), []);
}

#[test]
fn changed_zones_are_matched_by_name() {
    let mut hall = Hall::restarted_with_cart_at(2.0, "gone");
    assert_eq!(hall.crossings(), [(Exit, ZoneRemoved)]);
    let mut redraw = |zones: &[Zone]| {
        hall.tags
            .configure(zones, TIMEOUTS, &[], hall.now, &mut hall.changes);
        for _ in 0..20 {
            hall.hear("cart", Ok(fix(2.0)));
            hall.wait(1, "north");
        }
        hall.crossings()
    };
    let (dock, shelf) = (strip("dock", 0.0, 4.0), strip("shelf", 1.9, 2.1));
    assert_eq!(redraw(std::slice::from_ref(&dock)), [(Entry, Moved)]);
    assert_eq!(redraw(&[shelf.clone(), dock]), [(Entry, Moved)]);
    assert_eq!(redraw(&[shelf]), [(Exit, ZoneRemoved)]);
}

#[test]
fn passing_tags_push_out_neither_named_nor_regular_ones() {
    let mut hall = Hall::new();
    let (zones, named) = (
        hall.tags.zones.clone(),
        [ListedTag {
            id: "spare".into(),
            name: "Spare".into(),
            group: None,
        }],
    );
    hall.tags
        .configure(&zones, TIMEOUTS, &named, hall.now, &mut hall.changes);
    for number in 0..100_000 {
        hall.now.uptime += Duration::from_millis(1);
        hall.hear(&number.to_string(), Ok(fix(2.0)));
        if number % 1000 == 0 {
            hall.hear("cart", Ok(fix(2.0)));
        }
    }
    let kept = hall.tags.iter().len();
    assert!(kept <= MAX_TAGS && hall.tags.get("spare").is_some());
    assert_eq!(hall.tags.get("cart").unwrap().1.reports, 100);
    let exits = hall.crossings().into_iter().filter(|c| c.0 == Exit).count();
    assert_eq!(exits, 100_002 - kept);
}

#[test]
fn an_absence_within_a_backlog_is_an_exit_at_its_own_time() {
    let mut hall = Hall::new();
    hall.hear("cart", Ok(fix(2.0)));
    hall.wait(200, "south");
    hall.now = Moment::at(200.0);
    let (back, since) = (Moment::at(130.0), Duration::ZERO);
    let working = Working {
        until: back.uptime,
        since,
    };
    (hall.tags).catch_up(
        &"cart".into(),
        "north",
        working,
        hall.now,
        &mut hall.changes,
    );
    hall.hear_of(back, "cart", Ok(fix(2.0)));
    let times = hall.changes.crossings.iter().map(|it| it.time);
    assert!(times.eq([0.0, 60.0, 130.0].map(|it| Moment::at(it).utc)));
    assert_eq!(hall.crossings()[1..], [(Exit, TimedOut), (Entry, Moved)]);
}

#[test]
fn a_tag_of_unknown_period_may_take_a_little_over_the_limit_for_its_second_report() {
    let mut hall = Hall::new();
    hall.period = Duration::ZERO;
    hall.hear("cart", Ok(fix(2.0)));
    assert_eq!([61, 6].map(|it| hall.wait(it, "north")), [Stale, Away]);
}

#[test]
fn a_change_of_floor_is_announced_even_outside_all_zones() {
    let mut hall = Hall::new();
    for (floor, is_news) in [("down", true), ("down", false), ("up", true)] {
        let floor = floor.parse().unwrap();
        hall.changes = Changes::default();
        hall.hear("cart", Ok(Fix { floor, ..fix(20.0) }));
        assert_eq!(!hall.changes.tags.is_empty(), is_news);
    }
    assert_eq!(hall.tags.iter().len(), 1);
}
