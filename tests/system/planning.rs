//! Holds the closed-form predictions of `plils plan` against simulating the planned site.

use std::collections::HashMap;

use plils::workflows::planning::{Plan, Requirements};
use plils::workflows::simulation::convert;
use plils::workflows::survey::{self, Itinerary};
use plils_engine::{Accuracy, Filtering, Kind, Method, Point, Training, Variant};
use plils_sim::scenario::{NamedPlace, Receiver};
use plils_sim::trials::{Trial, with_resting_tags};
use plils_sim::{Conditions, Room, Scenario};
use plils_site::config::Config;
use plils_site::{Device, Site};

use crate::support::{fails, succeeds};

const SEEDS: u64 = 3;

fn place(at: Point) -> plils_sim::Point {
    plils_sim::Point::new(at.x_m, at.y_m)
}

/// A plan for a rectangle, and the scenario that builds it.
fn planned(
    [width, depth]: [f64; 2],
    anchors: u16,
    spacing_m: f64,
    radio: &str,
) -> (Plan, Scenario) {
    let text = format!(
        "outline = [[0, 0], [{width}, 0], [{width}, {depth}], [0, {depth}]]\n[radio]\n{radio}"
    );
    let config = Config::parse("site.toml".as_ref(), &text).unwrap();
    let site = Site {
        config,
        ..Site::default()
    };
    let brief = Requirements {
        device: Device::Nrf24,
        anchors: Some(anchors),
        tags: 1,
        spacing_m: Some(spacing_m),
        receiver_gain_db: 0.0,
    };
    let plan = Plan::new(&site, brief).unwrap();

    let mut scenario = Scenario::built_in("paper-room").unwrap();
    (scenario.size_m, scenario.radio, scenario.tags) =
        ([width, depth], site.config.radio, Vec::new());
    scenario.anchors = (plan.anchors.iter())
        .map(|it| NamedPlace {
            name: it.anchor.clone(),
            at: place(it.position),
        })
        .collect();
    scenario.receivers = (plan.network.iter().flat_map(|it| &it.uplink.receivers))
        .map(|&at| Receiver {
            at: place(at),
            gain_db: 0.0,
        })
        .collect();
    scenario.survey.windows = survey::usual_samples(Kind::Counts);
    (scenario.test.resting_tags, scenario.test.resting_windows) = (400, 1);
    (plan, scenario)
}

/// Surveys as the guide would, trains `bayes`, and locates tags resting anywhere.
fn simulated_mean_m(plan: &Plan, scenario: &Scenario, spacing_m: f64) -> f64 {
    let stops: Vec<_> = Itinerary::new(&plan.outline, spacing_m)
        .stops()
        .iter()
        .copied()
        .map(place)
        .collect();
    let mean_m = |seed| {
        let room = Room::new(scenario, seed).unwrap();
        let survey: Vec<_> = room.survey_at(stops.clone()).map(convert::sample).collect();
        let test: Vec<_> = room
            .resting(&Conditions::default())
            .map(convert::sample)
            .collect();
        let layout = convert::layout(&room);
        let trained = plils_engine::train(
            Method::Bayes,
            &Variant::default(),
            Training::new(&layout, &survey),
        );
        let locator = trained.unwrap().model.locator(Filtering::Off);
        Accuracy::measure(locator, &test).mean_m.unwrap()
    };
    (0..SEEDS).map(mean_m).sum::<f64>() / SEEDS as f64
}

/// None of these floors is among those that the prediction's one constant was fitted to.
#[test]
fn predicted_error_follows_the_simulation() {
    let mut worst_ratio: f64 = 1.0;
    for (size_m, anchors, spacing_m, radio) in [
        ([5.0, 5.0], 5, 1.5, ""),
        ([7.0, 4.0], 12, 1.5, ""),
        ([7.0, 4.0], 12, 0.5, ""),
        ([7.0, 4.0], 12, 1.0, "channels = 2"),
        ([24.0, 2.5], 12, 1.5, ""),
        ([14.0, 9.0], 9, 1.5, ""),
        ([14.0, 9.0], 24, 3.0, ""),
        ([36.0, 30.0], 80, 2.0, ""),
    ] {
        let (plan, scenario) = planned(size_m, anchors, spacing_m, radio);
        let (predicted_m, simulated_m) = (
            plan.error.mean_m,
            simulated_mean_m(&plan, &scenario, spacing_m),
        );
        println!(
            "{size_m:?} m, {anchors} anchors, points {spacing_m} m apart {radio}: \
             {predicted_m:.2} m predicted, {simulated_m:.2} m simulated"
        );
        worst_ratio = worst_ratio
            .max(predicted_m / simulated_m)
            .max(simulated_m / predicted_m);
    }
    assert!(worst_ratio < 1.25, "{worst_ratio}");
}

#[test]
fn the_proposed_receivers_leave_no_holes_for_the_real_firmware() {
    let (_, scenario) = planned([16.0, 10.0], 12, 1.5, "");
    let delivered = |scenario: &Scenario| {
        // As many tags as the uplink holds with twelve anchors.
        let (tags, windows) = (69, 5);
        let mut trial = Trial::start(&with_resting_tags(scenario.clone(), tags), 0).unwrap();
        trial.settle();
        trial.wait(10.0);
        trial.inbox.frames.clear();
        trial.wait(windows as f64);
        let mut frames = HashMap::<_, usize>::new();
        for (_, frame) in &trial.inbox.frames {
            *frames.entry(frame.head.id.tag).or_default() += 1;
        }
        frames
            .values()
            .map(|&count| count.min(windows))
            .sum::<usize>() as f64
            / (tags * windows) as f64
    };
    let mut with_one = scenario.clone();
    with_one.receivers = vec![Receiver {
        at: plils_sim::Point::new(8.0, 5.0),
        gain_db: 0.0,
    }];
    let (proposed, one) = (delivered(&scenario), delivered(&with_one));
    println!(
        "{} receivers deliver {proposed:.3} of frames, and one {one:.3}",
        scenario.receivers.len()
    );
    assert!(proposed >= 0.98 && one < 0.95);
}

#[test]
fn a_new_site_is_planned_and_no_file_is_overwritten() {
    let temporary = tempfile::tempdir().unwrap();
    let folder = temporary.path();
    succeeds(folder, "init hall --size 9x5,5");
    assert!(fails(folder, "init hall").contains("exists already"));
    let proposal = succeeds(
        folder,
        "plan hall --anchors 9 --out hall/anchors.csv --report plan.html",
    );
    assert!(
        proposal.contains("50 m² with 9 anchors, proposed") && proposal.contains("This is a model")
    );
    assert!(
        std::fs::read_to_string(folder.join("plan.html"))
            .unwrap()
            .contains("<svg")
    );
    assert!(
        fails(folder, "plan hall --anchors 5 --out hall/anchors.csv")
            .contains("already has anchors")
    );
    assert!(succeeds(folder, "plan hall").contains("9 anchors, as placed"));

    // Every example in the new site.toml is valid once its `#` is gone.
    let text = std::fs::read_to_string(folder.join("hall/site.toml")).unwrap();
    let (head, examples) = text.split_at(text.find("\n##").unwrap());
    let config = Config::parse(
        "site.toml".as_ref(),
        &(head.to_owned() + &examples.replace("\n# ", "\n")),
    );
    assert_eq!(config.unwrap().zones.len(), 1);
}
