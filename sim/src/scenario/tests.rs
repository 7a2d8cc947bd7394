use proptest::prelude::*;

use super::*;
use crate::Room;

const SMALL: &str = "name = 'small'\nsize_m = [4, 4]\nanchor_grid_m = 2\n";

fn refusal(extra: &str) -> String {
    Scenario::parse(&format!("{SMALL}{extra}"), "small.toml")
        .unwrap_err()
        .to_string()
}

#[test]
fn the_built_in_scenarios_have_their_advertised_sizes() {
    let sizes = |name| {
        let room = Room::new(&Scenario::built_in(name).unwrap(), 0).unwrap();
        (room.anchors().len(), room.survey_points().len())
    };
    assert_eq!(sizes("paper-room"), (10, 96));
    assert_eq!(sizes("paper-lab"), (10, 96));
    assert_eq!(sizes("warehouse"), (400, 2881));
    assert_eq!(Scenario::built_in("paper-lab").unwrap().furniture.len(), 10);
    let flat = Scenario::built_in("flat").unwrap();
    assert_eq!(
        flat.anchors.len() + flat.receivers.len() + flat.tags.len(),
        12
    );
    assert_eq!(
        flat.obstacle_loss_db(Point::new(1.0, 1.0), Point::new(6.0, 1.0)),
        6.0
    );
}

#[test]
fn mistakes_are_named() {
    let misspelt = refusal("[channel]\ngain = 3");
    assert!(
        misspelt.contains("small.toml") && misspelt.contains("line 5"),
        "{misspelt}"
    );
    assert!(refusal("[channel]\nedge_db = nan").contains("channel.edge_db"));
    assert!(refusal("anchors = [{ name = 'A001', at = [1, 1] }]").contains("`A001` twice"));
    assert!(refusal("receivers = [{ at = [9, 1] }]").contains("off the floor"));
    assert!(refusal("receiver_grid_m = 0.01").contains("160000"));
    assert!(
        Scenario::load("nowhere")
            .unwrap_err()
            .to_string()
            .contains("paper-room")
    );
}

fn house() -> Scenario {
    Scenario::built_in("house").unwrap()
}

#[test]
fn a_path_between_floors_meets_the_ceiling_and_the_walls_along_each_half() {
    let house = house();
    let loss_db = |from_x_m, to_x_m| {
        let [from, to] = [from_x_m, to_x_m].map(|x_m| Point::new(x_m, 1.0));
        let to = house.on_floor(to, 1);
        assert_eq!(
            house.obstacle_loss_db(from, to),
            house.obstacle_loss_db(to, from)
        );
        house.obstacle_loss_db(from, to)
    };
    // The wall is at x = 4.5 downstairs, and at 3.5 upstairs.
    assert_eq!(loss_db(1.0, 1.0), 12.0);
    assert_eq!(loss_db(1.0, 7.0), 12.0);
    assert_eq!(loss_db(1.0, 4.0), 18.0);
    assert_eq!(loss_db(7.0, 1.0), 24.0);
}

#[test]
fn a_link_to_another_floor_is_longer_and_has_shadowing_of_its_own() {
    let (house, below) = (house(), Point::new(2.3, 0.2));
    let above = house.on_floor(below, 1);
    let shadows = |seed| {
        let room = Room::new(&house, seed).unwrap();
        let lost_db = 12.0 + 25.0 * (3.5_f64 / 6.0).log10();
        assert!((room.unshadowed_db(room.anchors()[0].at, above) + lost_db).abs() < 1e-9);
        [below, above].map(|at| room.fields[0].shadowing_db(at) / 2.5)
    };
    let shadows: Vec<_> = (0..300).map(shadows).collect();
    let mean = |i: usize, j: usize| shadows.iter().map(|it| it[i] * it[j]).sum::<f64>() / 300.0;
    assert!(mean(0, 1).abs() < 0.15 && (mean(1, 1) - 1.0).abs() < 0.25);
}

#[test]
fn walkers_change_floor_only_half_way_up_the_stairs_and_then_stay() {
    let house = house();
    let mut rng = Room::new(&house, 0).unwrap().rng(0);
    let resident = house.route_of(&house.tags[1], &mut rng);
    for route in [resident, house.wander(0.8, &mut rng)] {
        let mut changes_s = Vec::new();
        for time_s in (0..30_000).map(|step| f64::from(step) / 10.0) {
            let [from, to] = [time_s, time_s + 0.1].map(|it| route.position(it));
            assert!(from.distance_m(to) < 0.1 * route.speed_m_s() + 1e-9);
            if from.floor != to.floor {
                assert!(to.level_distance_m(Point::new(0.6, 3.5)) < 0.1);
                assert!((to.elevation_m - 1.4).abs() < 0.1);
                changes_s.push(time_s);
            }
        }
        assert!(changes_s.len() > 30);
        assert!(changes_s.is_sorted_by(|a, b| b - a > 20.0));
    }
}

#[test]
fn ranges_through_the_ceiling_read_long_and_are_often_lost() {
    let room = crate::uwb::UwbRoom::new(&house(), 1).unwrap();
    let (links, mut rng) = (room.links(Point::new(0.2, 0.4)), room.rng(0));
    assert!((links[8].distance_m - 3.8).abs() < 1e-9);
    assert!(links[8..].iter().all(|it| it.is_obstructed) && !links[0].is_obstructed);
    let ranges = (0..500).flat_map(|_| room.round(&links, &mut rng));
    let (own, above): (Vec<_>, Vec<_>) = ranges.partition(|range| range.0 < 8);
    assert!(own.len() > 3900 && (1450..1700).contains(&above.len()));
}

#[test]
fn mistakes_about_floors_are_named() {
    let stairs = "stairs = [{ foot = [1, 1], head = [1, 3] }]";
    let two = |below: &str, above: &str| {
        refusal(&format!(
            "[[floors]]\nname = 'a'\n{below}\n[[floors]]\n{above}"
        ))
    };
    assert!(two("", "name = 'b'").contains("is needed on `a`"));
    assert!(two(stairs, "name = 'A'").contains("`a` twice"));
    assert!(two(stairs, &format!("name = 'b'\n{stairs}")).contains("top floor"));
    assert!(two(stairs, "name = 'b'\nreceivers = [{ at = [9, 1] }]").contains("off the floor"));
    assert!(refusal("tags = [{ name = 't', route = [[1, 1, 'attic']] }]").contains("`attic`"));
    assert!(refusal("tags = [{ name = 't', route = [[1, 1, 1]] }]").contains("\"floor\""));
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_damaged_scenario_is_refused_or_simulates(at in 0_usize..900, patch in "[-0-9.e\\[\\]=\"\n]{1,3}") {
        let mut text = BUILT_IN[2].1.to_owned();
        text.replace_range(at..=at, &patch);
        if let Ok(room) = Scenario::parse(&text, "damaged").and_then(|it| Room::new(&it, 0)) {
            for sample in room.survey().take(1) {
                let window = sample.window;
                prop_assert!(window.readings.iter().flat_map(|r| r.heard).all(|n| n <= window.sent));
            }
        }
    }
}
