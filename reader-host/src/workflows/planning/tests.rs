use plils_site::config::Config;

use super::*;

const L_SHAPE: &str = "outline = [[0, 0], [12, 0], [12, 4], [4, 4], [4, 10], [0, 10]]";
const BRIEF: Requirements = Requirements {
    device: Device::Nrf24,
    anchors: None,
    tags: 1,
    spacing_m: None,
    receiver_gain_db: 0.0,
};

fn site(config: &str, anchors: &[(f64, f64)]) -> Site {
    Site {
        config: Config::parse("site.toml".as_ref(), config).unwrap(),
        anchors: numbered(
            anchors
                .iter()
                .map(|&(x_m, y_m)| Point::new(x_m, y_m))
                .collect(),
        ),
        ..Site::default()
    }
}

#[test]
fn proposals_stay_on_the_floor_and_improve_with_more_anchors() {
    let plan = |count| {
        Plan::new(
            &site(L_SHAPE, &[]),
            Requirements {
                anchors: Some(count),
                ..BRIEF
            },
        )
        .unwrap()
    };
    let (few, many) = (plan(6), plan(14));
    assert!(many.error.mean_m < 0.75 * few.error.mean_m);
    assert!(
        many.anchors
            .iter()
            .all(|anchor| many.outline.depth_m(anchor.position) > -0.08)
    );
    let uplink = &many.network.as_ref().unwrap().uplink;
    assert!(uplink.is_whole() && uplink.receivers.len() > 1);
}

#[test]
fn the_lone_anchor_of_a_wing_is_the_worst_to_lose() {
    let walls = (0..7).flat_map(|step| [0.0, 4.0].map(|y_m| (2.0 * f64::from(step), y_m)));
    let anchors: Vec<_> = walls.chain([(0.0, 9.0)]).collect();
    let loss = Plan::new(&site(L_SHAPE, &anchors), BRIEF)
        .unwrap()
        .error
        .worst_loss;
    assert_eq!(loss.anchor, 14);
    assert!(loss.place.y_m > 6.0);
}

#[test]
fn the_h0_that_is_advised_holds_the_tags() {
    let air_time = |config: &str| {
        let plan = Plan::new(&site(config, &[]), Requirements { tags: 250, ..BRIEF }).unwrap();
        plan.findings()
            .into_iter()
            .find(|(heading, _)| *heading == "Air time")
            .unwrap()
            .1
    };
    let advice = air_time(L_SHAPE);
    let (_, setting) = advice.split_once("DO NOT FIT unless [radio] has ").unwrap();
    assert!(air_time(&format!("{L_SHAPE}\n[radio]\n{setting}")).contains("yours use"));
}

#[test]
fn a_uwb_plan_has_the_kits_cables_and_limits_and_a_short_survey() {
    let plan = |outline: &str, device, tags| {
        let wanted = Requirements {
            device,
            tags,
            ..BRIEF
        };
        Plan::new(&site(outline, &[]), wanted).unwrap()
    };
    let cables = |plan: &Plan| -> usize {
        let parts = plan.parts().into_iter();
        parts
            .filter(|it| it.1.contains("cable"))
            .map(|it| it.0)
            .sum()
    };
    let says = |plan: &Plan, words: &str| plan.findings().iter().any(|it| it.1.contains(words));

    let room = plan(L_SHAPE, Device::Dwm1001, 30);
    assert_eq!((cables(&room), room.survey_points), (30, 5));
    assert!(says(&room, "5.0 rounds a second"));
    assert_eq!(cables(&plan(L_SHAPE, Device::Mauwb, 30)), 1);
    assert!(says(&plan(L_SHAPE, Device::Mauwb, 65), "65 DO NOT FIT"));

    let hall = "outline = [[0, 0], [60, 0], [60, 40], [0, 40]]";
    let wide = plan(hall, Device::Mauwb, 1);
    assert!((2..8).contains(&cables(&wide)) && !says(&wide, "DO NOT FIT"));
    assert_eq!(wide.survey_points, 5);
    assert!(says(&plan(hall, Device::Trek1000, 1), "16 DO NOT FIT"));
}
