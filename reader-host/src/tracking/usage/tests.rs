use std::time::Duration;

use plils_engine::Fix;
use proptest::prelude::*;
use tempfile::TempDir;

use super::*;
use crate::ingest::time::Moment;
use crate::tracking::history::{FILE_NAME, Record};
use crate::tracking::{Cause, Crossing, Direction, Event, Located, Notice};

const CONFIG: &str = "tags = [{ id = 'cart', name = 'Cart', group = 'carts' }]
zones = [{ name = 'dock', corners = [[50, 0], [200, 0], [200, 9]] },
         { name = 'yard', corners = [[0, 9], [9, 9], [9, 19]] }]";

fn at(time_s: i64) -> Utc {
    Moment::at(0.0).utc.plus_ms(1000 * time_s)
}

fn fix(tag: &str, time_s: i64, x_m: i64, floor: &str) -> Record {
    let fix = Fix {
        floor: floor.parse().unwrap(),
        ..Fix::new(Point::new(x_m as f64, 0.5), 0.5)
    };
    Record::Fix {
        tag: tag.into(),
        input: "north".into(),
        period: Duration::from_secs(1),
        located: Located {
            time: at(time_s),
            fix,
        },
    }
}

fn crossing(tag: &str, time_s: i64, direction: Direction) -> Record {
    let crossing = Crossing {
        time: at(time_s),
        tag: tag.into(),
        zone: "dock".into(),
        direction,
        cause: Cause::Moved,
    };
    Record::Notice(Notice::Zone(Event {
        id: time_s,
        crossing,
    }))
}

fn measure(records: &[Record], filter: &Filter, floor: Option<&str>) -> Usage {
    let folder = TempDir::new().unwrap();
    let mut history = History::create(&folder.path().join(FILE_NAME)).unwrap();
    history.append(records).unwrap();
    let (config, layout) = (
        &Config::parse("site.toml".as_ref(), CONFIG).unwrap(),
        &Layout::default(),
    );
    let floors = &Floors::new(layout, &config.zones, history.floors().unwrap());
    let (floor, now) = (floor.map(|it| it.parse().unwrap()), at(10_000));
    Usage::measure(
        &history,
        Question {
            config,
            layout,
            floors,
            filter,
            floor,
            now,
        },
    )
    .unwrap()
}

/// The cart waits for 100 s, drives 100 m in as many seconds, the last half in the dock, and stays for
/// 200 s. A pallet stands in the dock for the cart's last 100 s.
fn shift() -> Vec<Record> {
    let mut records = Vec::new();
    for time_s in 0..=400 {
        records.push(fix("cart", time_s, (time_s - 100).clamp(0, 100), ""));
        records.extend((time_s >= 300).then(|| fix("pallet", time_s, 120, "")));
    }
    records.extend([
        crossing("cart", 150, Direction::Entry),
        crossing("pallet", 300, Direction::Entry),
    ]);
    records
}

#[track_caller]
fn assert_near(
    Travel {
        distance_m,
        moving_s,
        idle_s,
    }: Travel,
    expected: [f64; 3],
) {
    let found = [distance_m, moving_s, idle_s];
    assert!(
        found
            .iter()
            .zip(expected)
            .all(|(a, b)| (a - b).abs() <= 1.0),
        "{found:?}"
    );
}

#[test]
fn travel_is_shared_out_among_tags_and_zones() {
    let usage = measure(&shift(), &Filter::default(), None);
    let ([cart, pallet], [dock, yard]) = (&usage.tags[..], &usage.zones[..]) else {
        panic!("{usage:?}")
    };
    assert_near(cart.travel, [100.0, 100.0, 300.0]);
    assert_near(pallet.travel, [0.0, 0.0, 100.0]);
    assert_near(dock.travel, [50.0, 50.0, 300.0]);
    assert_near(usage.stays[0].travel, [50.0, 50.0, 200.0]);
    assert_eq!(
        (cart.group.as_deref(), cart.visits, pallet.occupancy),
        (Some("carts"), 1, 0.25)
    );
    assert_eq!(
        (dock.visits, dock.most_tags, dock.occupancy, yard.visits),
        (2, 2, 0.625, 0)
    );
    let FloorUsage { heat, paths, .. } = &usage.floors[0];
    assert_eq!(heat.iter().map(|[_, _, time_s]| time_s).sum::<f64>(), 500.0);
    assert_eq!(heat.last(), Some(&[120.0, 0.0, 100.0]));
    assert!(matches!(&paths[..], [only] if only.corners == [[0.0, 0.5], [100.0, 0.5]]));
}

#[test]
fn a_period_cuts_visits_and_ends_no_later_than_now() {
    let filter = Filter {
        from: Some(at(350)),
        to: Some(at(20_000)),
        tags: Some(["pallet".into()].into()),
        ..Filter::default()
    };
    let usage = measure(&shift(), &filter, None);
    assert_eq!(
        (usage.to, usage.tags.len(), usage.zones[0].occupied_s),
        (at(10_000), 1, 50.0)
    );
    let usage = measure(
        &shift(),
        &Filter {
            from: Some(at(15_000)),
            ..filter
        },
        None,
    );
    assert_eq!(
        (usage.to, usage.tags.len(), usage.zones[0].occupancy),
        (at(15_000), 0, 0.0)
    );
}

#[test]
fn neither_an_absence_nor_a_change_of_floor_is_travel() {
    let stays = [(0, 0, "ground"), (500, 40, "ground"), (601, 80, "upper")];
    let stay = |(from_s, x_m, floor)| {
        (from_s..=from_s + 100).map(move |time_s| fix("cart", time_s, x_m, floor))
    };
    let mut records = Vec::from_iter(stays.into_iter().flat_map(stay));
    records.insert(101, fix("cart", 280, 20, "ground"));
    let usage = measure(&records, &Filter::default(), None);
    assert_near(usage.tags[0].travel, [0.0, 0.0, 300.0]);
    assert_eq!(usage.floors.len(), 2);
    assert_near(
        measure(&records, &Filter::default(), Some("upper")).tags[0].travel,
        [0.0, 0.0, 100.0],
    );
}

#[test]
fn a_stray_fix_that_doubts_itself_is_no_detour() {
    let mut records = shift();
    if let Record::Fix { located, .. } = &mut records[130] {
        (located.fix.position.y_m, located.fix.radius_m) = (9.0, 4.0);
    }
    assert_near(
        measure(&records, &Filter::default(), None).tags[0].travel,
        [100.0, 100.0, 300.0],
    );
}

#[test]
fn a_tag_that_reports_once_a_minute_is_followed() {
    let records =
        Vec::from_iter((0..60).map(|minute| fix("cart", 60 * minute, 30 * (minute / 20), "")));
    let travel = measure(&records, &Filter::default(), None).tags[0].travel;
    assert!(
        (travel.distance_m - 60.0).abs() < 1.0 && travel.idle_s >= 3300.0,
        "{travel:?}"
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_stretches_of_any_track_fill_its_time(
        steps in prop::collection::vec((0..3000_i64, -3..3_i32, -3..3_i32, 0..3_i32), 1..400),
    ) {
        let (mut odometer, mut stretches, mut time_ms) = (Odometer::default(), Vec::new(), 0);
        for &(step_ms, x_m, y_m, radius_m) in &steps {
            time_ms += step_ms;
            let fix = Sighting { time_ms, at: Point::new(x_m.into(), y_m.into()), radius_m: radius_m.into() };
            odometer.add(fix, &mut |it| stretches.push(it));
        }
        odometer.finish(&mut |it| stretches.push(it));
        let mut reached_ms = steps[0].0;
        for stretch in stretches {
            prop_assert!(stretch.from_ms == reached_ms && stretch.to_ms >= reached_ms && stretch.distance_m >= 0.0);
            reached_ms = stretch.to_ms;
        }
        prop_assert_eq!(reached_ms, time_ms);
    }
}
