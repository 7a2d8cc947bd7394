use plils_site::anchors::AnchorRow;
use plils_site::config::Config;

use super::*;

const L_SHAPE: &str = "outline = [[0, 0], [12, 0], [12, 4], [4, 4], [4, 10], [0, 10]]";
const BRIEF: Requirements = Requirements {
    device: Device::Nrf24,
    anchors: None,
    tags: Vec::new(),
    listen_ms: None,
    spacing_m: None,
    receiver_gain_db: 0.0,
};

fn site(config: &str, anchors: &[(f64, f64)]) -> Site {
    let row = |(&(x_m, y_m), number): (&(f64, f64), u32)| AnchorRow {
        name: format!("A{number}").into(),
        position: Some(Point::new(x_m, y_m)),
        ..AnchorRow::default()
    };
    Site {
        config: Config::parse("site.toml".as_ref(), config).unwrap(),
        anchors: anchors.iter().zip(1..).map(row).collect(),
        ..Site::default()
    }
}

fn rectangle(width_m: u32, depth_m: u32) -> String {
    format!("outline = [[0, 0], [{width_m}, 0], [{width_m}, {depth_m}], [0, {depth_m}]]")
}

/// Anchors in the middles of squares.
fn grid([columns, rows]: [u32; 2], side_m: u32, radio: &str) -> Site {
    let middle = |index| (f64::from(index) + 0.5) * f64::from(side_m);
    let row = |y| (0..columns).map(move |x| (middle(x), middle(y)));
    let anchors: Vec<_> = (0..rows).flat_map(row).collect();
    let outline = rectangle(columns * side_m, rows * side_m);
    site(&format!("{outline}\n[radio]\n{radio}"), &anchors)
}

fn with_tags(site: &Site, tags: &str) -> Plan {
    let tags = TagGroup::parse_list(tags).unwrap();
    Plan::new(site, &Requirements { tags, ..BRIEF }).unwrap()
}

fn shortfalls(plan: &Plan) -> Vec<&'static str> {
    plan.shortfalls().iter().map(|it| it.heading).collect()
}

#[test]
fn proposals_stay_on_the_floor_and_improve_with_more_anchors() {
    let plan = |count| {
        Plan::new(
            &site(L_SHAPE, &[]),
            &Requirements {
                anchors: Some(count),
                ..BRIEF
            },
        )
        .unwrap()
    };
    let (few, many) = (plan(6), plan(14));
    assert!(many.floors[0].error.mean_m < 0.75 * few.floors[0].error.mean_m);
    assert!(
        many.anchors
            .iter()
            .all(|anchor| many.floors[0].outline.depth_m(anchor.place.position) > -0.08)
    );
    assert_eq!(shortfalls(&many), [""; 0]);
}

#[test]
fn the_lone_anchor_of_a_wing_is_the_worst_to_lose() {
    let walls = (0..7).flat_map(|step| [0.0, 4.0].map(|y_m| (2.0 * f64::from(step), y_m)));
    let anchors: Vec<_> = walls.chain([(0.0, 9.0)]).collect();
    let loss = Plan::new(&site(L_SHAPE, &anchors), &BRIEF).unwrap().floors[0]
        .error
        .worst_loss;
    assert_eq!(loss.anchor, 14);
    assert!(loss.place.y_m > 6.0);
}

#[test]
fn receivers_follow_the_frames_and_not_the_tags() {
    let hall = grid([10, 6], 4, "");
    let network = |tags: &str| with_tags(&hall, tags).network().unwrap().clone();
    let receivers = |tags: &str| network(tags).uplink.receivers.len();
    assert_eq!(["50", "3000@60s", "100"].map(receivers), [1, 1, 2]);

    let most = network("1").air_time.most_tags;
    assert_eq!(
        [most, most + 1].map(|it| receivers(&it.to_string())),
        [1, 2]
    );
}

#[test]
fn each_way_in_which_a_floor_cannot_be_served_is_a_shortfall() {
    let found = |site: Site, tags| shortfalls(&with_tags(&site, tags));
    assert_eq!(found(grid([5, 3], 8, ""), "1"), ["Routes"]);
    assert_eq!(found(grid([4, 3], 4, ""), "500"), ["Air time"]);
    assert_eq!(found(grid([6, 3], 4, "slots = 4"), "1"), ["Slots"]);
    assert!(found(grid([6, 3], 4, "slots = 7"), "1").is_empty());
    assert!(found(grid([2, 2], 3, ""), "1").is_empty());

    let slow = grid([10, 6], 4, "h0_ms = 60000");
    assert_eq!(found(slow, "70000@600s"), ["Air time"]);
    let corner = site(&rectangle(20, 20), &[(0.0, 0.0), (3.0, 0.0), (0.0, 3.0)]);
    assert_eq!(found(corner, "1"), ["Routes"]);
}

#[test]
fn rooms_that_cannot_hear_each_other_get_a_receiver_each() {
    let room = |x_m: f64| [(x_m, 0.0), (x_m, 4.0), (x_m + 4.0, 0.0), (x_m + 4.0, 4.0)];
    let site = site(&rectangle(20, 4), &[room(0.0), room(16.0)].concat());
    let uplink = with_tags(&site, "1").network().unwrap().clone().uplink;
    assert_eq!((uplink.receivers.len(), uplink.stranded_anchors), (2, 0));
}

#[test]
fn listening_less_saves_the_battery_and_costs_accuracy() {
    let plan = |listen_ms| {
        let wanted = Requirements {
            tags: vec![TagGroup::every_window(1)],
            listen_ms,
            ..BRIEF
        };
        Plan::new(&grid([5, 2], 2, ""), &wanted)
    };
    let days = |plan: &Plan| plan.network().unwrap().tag_groups[0].battery_days;
    let (full, brief) = (plan(None).unwrap(), plan(Some(80)).unwrap());
    assert!(
        days(&brief) > 5.0 * days(&full)
            && brief.floors[0].error.mean_m > full.floors[0].error.mean_m
    );
    assert!(plan(Some(39)).is_err());
}

#[test]
fn extreme_requirements_give_finite_figures() {
    let far_apart = site(&rectangle(90, 90), &[(0.0, 0.0), (90.0, 0.0), (0.0, 90.0)]);
    let in_one_place = site(&rectangle(4, 4), &[(1.0, 1.0); 9]);
    for site in [far_apart, in_one_place] {
        for tags in ["0", "4294967295"] {
            // JSON has no NaN or infinity, and writes null for them.
            let json = serde_json::to_string(&with_tags(&site, tags).network()).unwrap();
            assert!(!json.contains("null"), "{json}");
        }
        let tags = TagGroup::parse_list("4294967295@1s,1@1s").unwrap();
        assert!(Plan::new(&site, &Requirements { tags, ..BRIEF }).is_err());
    }
}

#[test]
fn a_uwb_plan_has_the_kits_cables_and_limits_and_a_short_survey() {
    let plan = |outline: &str, device, tags| {
        let wanted = Requirements {
            device,
            tags: vec![TagGroup::every_window(tags)],
            ..BRIEF
        };
        Plan::new(&site(outline, &[]), &wanted).unwrap()
    };
    let cables = |plan: &Plan| -> usize {
        let parts = plan.parts().into_iter();
        parts
            .filter(|it| it.1.contains("cable"))
            .map(|it| it.0)
            .sum()
    };
    let says = |plan: &Plan, words: &str| plan.findings().iter().any(|it| it.text.contains(words));

    let room = plan(L_SHAPE, Device::Dwm1001, 30);
    assert_eq!((cables(&room), room.survey_points()), (30, 5));
    assert!(says(&room, "5.0 rounds a second"));
    assert_eq!(cables(&plan(L_SHAPE, Device::Mauwb, 30)), 1);
    assert!(says(&plan(L_SHAPE, Device::Mauwb, 65), "65 DO NOT FIT"));

    let hall = "outline = [[0, 0], [60, 0], [60, 40], [0, 40]]";
    let wide = plan(hall, Device::Mauwb, 1);
    assert!((2..8).contains(&cables(&wide)) && !says(&wide, "DO NOT FIT"));
    assert_eq!(wide.survey_points(), 5);
    assert!(says(&plan(hall, Device::Trek1000, 1), "16 DO NOT FIT"));
    assert_eq!(shortfalls(&plan(hall, Device::Trek1000, 1)), ["Capacity"]);
}

/// A 12 × 8 m ground floor under a 6 × 8 m upper one, with these anchors on each.
fn house(anchors: [&[(f64, f64)]; 2]) -> Site {
    let config = format!(
        "[[floors]]\nname = 'ground'\n{}\n[[floors]]\nname = 'top'\n{}",
        rectangle(12, 8),
        rectangle(6, 8)
    );
    let mut site = site(&config, &anchors.concat());
    for (index, row) in site.anchors.iter_mut().enumerate() {
        row.floor = site.config.floors[usize::from(index >= anchors[0].len())].name;
    }
    site
}

#[test]
fn anchors_are_shared_out_by_area_and_each_floor_gets_a_receiver() {
    let plan = |count| {
        let anchors = Some(count);
        Plan::new(&house([&[], &[]]), &Requirements { anchors, ..BRIEF })
    };
    let counts = |plan: &Plan| {
        let count = |it: &PlannedFloor| {
            [
                plan.anchors_on(it.name).len(),
                plan.receivers_on(it.name).len(),
            ]
        };
        plan.floors.iter().map(count).collect::<Vec<_>>()
    };
    let roomy = plan(18).unwrap();
    assert_eq!(counts(&roomy), [[12, 1], [6, 1]]);
    assert_eq!(roomy.anchors[17].anchor, "A18");
    assert_eq!(roomy.survey_points(), 8 * 5 + 4 * 5);
    assert_eq!(shortfalls(&roomy), [""; 0]);
    assert_eq!(counts(&plan(6).unwrap()), [[3, 1], [3, 1]]);
    assert!(plan(5).unwrap_err().to_string().contains("at least 6"));
}

#[test]
fn a_floor_without_anchors_falls_short_and_only_radio_reaches_it_through_the_ceiling() {
    let site = house([&[(1.0, 1.0), (5.0, 1.0), (5.0, 6.0), (1.0, 6.0)], &[]]);
    let top_m = [Device::Espresense, Device::Nrf24, Device::Mauwb].map(|device| {
        let plan = Plan::new(&site, &Requirements { device, ..BRIEF }).unwrap();
        assert!(
            plan.shortfalls()[0]
                .text
                .starts_with("top: 48 m² with 0 anchors")
        );
        plan.floors[1].error.mean_m
    });
    assert!(
        top_m.is_sorted_by(|a, b| a < b) && top_m[2].is_finite(),
        "{top_m:?}"
    );
}

#[test]
fn an_anchor_with_no_position_is_named_unless_a_layout_is_proposed() {
    let mut site = grid([2, 2], 3, "");
    site.anchors[2].position = None;
    let error = Plan::new(&site, &BRIEF).unwrap_err().to_string();
    assert!(error.contains("anchor A3 has no position"), "{error}");
    let anchors = Some(4);
    assert!(Plan::new(&site, &Requirements { anchors, ..BRIEF }).is_ok());
}
