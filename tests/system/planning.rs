//! Holds the closed-form predictions of `plils plan` against simulating the planned site.

mod error;

use std::collections::HashMap;

use plils::workflows::planning::{Network, Place, Plan, PlannedFloor, Requirements, TagGroup};
use plils::workflows::survey;
use plils_engine::{Kind, Point};
use plils_protocol::settings::Pace;
use plils_sim::Scenario;
use plils_sim::scenario::{Floor, NamedPlace, Receiver};
use plils_sim::trials::{Fleet, Trial, with_fleets};
use plils_site::anchors::AnchorRow;
use plils_site::config::{Config, FloorConfig};
use plils_site::{Device, Site};

use crate::support::{fails, succeeds};

fn place(at: Point) -> plils_sim::Point {
    plils_sim::Point::new(at.x_m, at.y_m)
}

fn rectangle([width, depth]: [f64; 2], radio: &str) -> Site {
    let text = format!(
        "outline = [[0, 0], [{width}, 0], [{width}, {depth}], [0, {depth}]]\n[radio]\n{radio}"
    );
    Site {
        config: Config::parse("site.toml".as_ref(), &text).unwrap(),
        ..Site::default()
    }
}

fn with_tags(tags: &str) -> Requirements {
    Requirements {
        device: Device::Nrf24,
        anchors: None,
        tags: TagGroup::parse_list(tags).unwrap(),
        listen_ms: None,
        spacing_m: None,
        receiver_gain_db: 0.0,
    }
}

fn receivers(plan: &Plan, gain_db: f64) -> Vec<Receiver> {
    let receiver = |it: &Place| Receiver {
        at: place(it.position),
        gain_db,
    };
    plan.receivers().iter().map(receiver).collect()
}

/// A plan for a rectangle, and the scenario that builds it.
fn planned(size_m: [f64; 2], radio: &str, wanted: &Requirements) -> (Plan, Scenario) {
    let site = rectangle(size_m, radio);
    let plan = Plan::new(&site, wanted).unwrap();

    let mut scenario = Scenario::built_in("paper-room").unwrap();
    (scenario.size_m, scenario.radio, scenario.tags) = (size_m, site.config.radio, Vec::new());
    scenario.anchors = (plan.anchors.iter())
        .map(|it| NamedPlace {
            name: it.anchor.clone(),
            at: place(it.place.position),
        })
        .collect();
    scenario.receivers = receivers(&plan, wanted.receiver_gain_db);
    scenario.survey.windows = survey::usual_samples(Kind::Counts);
    (scenario.test.resting_tags, scenario.test.resting_windows) = (400, 1);
    (plan, scenario)
}

/// A plan for the anchors of a built-in scenario, and that scenario with the plan's receivers.
fn replanned(name: &str, tags: &str) -> (Plan, Scenario) {
    let mut scenario = Scenario::built_in(name).unwrap();
    let row = |anchor: NamedPlace| AnchorRow {
        name: anchor.name.into(),
        position: Some(Point::new(anchor.at.x_m, anchor.at.y_m)),
        ..AnchorRow::default()
    };
    let site = Site {
        anchors: scenario.all_anchors().into_iter().map(row).collect(),
        ..rectangle(scenario.size_m, "")
    };
    let plan = Plan::new(&site, &with_tags(tags)).unwrap();
    scenario.receivers = receivers(&plan, 0.0);
    (plan, scenario)
}

/// A plan for so many floors of one size, filled with tags, and the scenario that builds it.
fn storeyed(size_m: [f64; 2], floors: usize, anchors: u16) -> (Plan, Scenario) {
    let mut site = rectangle(size_m, "");
    let listed = |number: usize| FloorConfig {
        name: number.to_string().parse().unwrap(),
        ..FloorConfig::default()
    };
    site.config.floors = (0..floors).map(listed).collect();
    let plan = |tags: &str| Plan::new(&site, &with_anchors(anchors, tags)).unwrap();
    let plan = plan(&plan("1").network().unwrap().air_time.most_tags.to_string());

    let mut scenario = Scenario::built_in("house").unwrap();
    let stairs = scenario.floors[0].stairs.clone();
    let floor = |planned: &PlannedFloor| {
        let anchor = |(name, at): (&str, Point)| NamedPlace {
            name: name.to_owned(),
            at: place(at),
        };
        let receiver = |at| Receiver {
            at: place(at),
            gain_db: 0.0,
        };
        Floor {
            name: planned.name.to_string(),
            anchors: plan
                .anchors_on(planned.name)
                .into_iter()
                .map(anchor)
                .collect(),
            receivers: plan
                .receivers_on(planned.name)
                .into_iter()
                .map(receiver)
                .collect(),
            stairs: stairs.clone(),
            ..Floor::default()
        }
    };
    scenario.floors = plan.floors.iter().map(floor).collect();
    scenario.floors[floors - 1].stairs.clear();
    (scenario.size_m, scenario.storey_m) = (size_m, 3.0);
    (plan, scenario)
}

/// A plan with as many tags as its receivers have room for, each reporting in every window.
fn filled(size_m: [f64; 2], radio: &str, wanted: Requirements) -> (Plan, Scenario) {
    let network = planned(size_m, radio, &wanted).0.network().unwrap().clone();
    let tags = vec![TagGroup::every_window(network.air_time.most_tags.into())];
    planned(size_m, radio, &Requirements { tags, ..wanted })
}

/// What the real firmware made of a plan.
struct Measured {
    delivered: f64,
    busiest_per_s: f64,
    /// What 99% of the frames stayed within. The longest is a rare detour.
    hops: u8,
}

fn measure(network: &Network, scenario: &Scenario, seed: u64, seconds: f64) -> Measured {
    let groups = network.tag_groups.iter();
    let fleets: Vec<_> = (groups.clone())
        .map(|it| Fleet::resting(it.count as usize, it.report_every))
        .collect();
    let mut trial = Trial::start(&with_fleets(scenario.clone(), &fleets), seed).unwrap();
    trial.settle();
    // Every tag reports as soon as it joins, and the receivers throttle that rush for a while.
    trial.wait(groups.map(|it| it.period_s).fold(20.0, f64::max));
    let start_s = trial.network.time_s();
    let delivered = trial.deliveries(seconds);

    let frames = trial.inbox.frames.iter().map(|it| it.0);
    let messages = frames.chain(trial.inbox.reports.iter().map(|it| it.0));
    let mut by_receiver = HashMap::<_, f64>::new();
    for receipt in messages.filter(|it| (start_s..start_s + seconds).contains(&it.time_s)) {
        *by_receiver.entry(receipt.receiver).or_default() += seconds.recip();
    }
    let mut hops: Vec<_> = delivered.receipts().map(|it| it.hops).collect();
    hops.sort_unstable();
    Measured {
        delivered: delivered.share(),
        busiest_per_s: by_receiver.into_values().fold(0.0, f64::max),
        hops: hops[hops.len() * 99 / 100],
    }
}

/// Prints a row of `docs/results/planning.md`, and names the predictions that missed.
fn misses(name: &str, (plan, scenario): (Plan, Scenario), seeds: u64, seconds: f64) -> Vec<String> {
    let network = plan.network().unwrap();
    let runs: Vec<_> = (1..=seeds)
        .map(|seed| measure(network, &scenario, seed, seconds))
        .collect();
    let delivered = runs.iter().map(|it| it.delivered).fold(1.0, f64::min);
    let busiest_per_s = runs.iter().map(|it| it.busiest_per_s).sum::<f64>() / seeds as f64;
    let hops = runs.iter().map(|it| it.hops).max().unwrap();
    let uplink = &network.uplink;
    println!(
        "| {name} | {} | {} | {} | {:.0}% | {:.1}% | {:.0} / {busiest_per_s:.0} | {} / {hops} |",
        plan.anchors.len(),
        plan.tags,
        uplink.receivers.len(),
        100.0 * uplink.load,
        100.0 * delivered,
        uplink.busiest_per_s,
        uplink.most_hops
    );
    // Random tags are not spread evenly, so the busiest of several receivers has more than its share.
    let is_near = (0.75..1.33).contains(&(uplink.busiest_per_s / busiest_per_s));
    let hops_off = uplink.most_hops.abs_diff(hops.into());
    let checks = [
        ("fit", plan.shortfalls().is_empty()),
        ("delivery", delivered >= 0.99),
        ("messages", is_near),
        ("hops", hops_off <= 1 + uplink.most_hops / 3),
    ];
    let missed = checks.into_iter().filter(|(_, held)| !held);
    missed.map(|(what, _)| format!("{name}: {what}")).collect()
}

fn with_anchors(anchors: u16, tags: &str) -> Requirements {
    Requirements {
        anchors: Some(anchors),
        ..with_tags(tags)
    }
}

#[test]
fn the_proposed_receivers_carry_the_tags_of_the_real_firmware() {
    let fresh = filled([20.0, 14.0], "", with_anchors(18, "1"));
    let missed = [
        misses("20 × 14", fresh, 1, 10.0),
        misses("`hall`", replanned("hall", "50"), 1, 10.0),
    ];
    assert_eq!(missed.concat(), [""; 0]);
}

#[test]
#[ignore = "takes minutes"]
fn plans_hold_for_the_built_in_scenarios() {
    let missed = [
        ("paper-room", "100"),
        ("hall", "50"),
        ("racks", "28@1s,150@60s"),
        ("warehouse", "80@1s,1200@60s"),
    ]
    .map(|(name, tags)| misses(&format!("`{name}`"), replanned(name, tags), 3, 30.0));
    assert_eq!(missed.concat(), [""; 0]);
}

/// The model's rates were fitted to none of these, and each is filled to the plan's limit.
#[test]
#[ignore = "takes minutes"]
fn plans_hold_for_full_floors() {
    let amplified = Requirements {
        receiver_gain_db: 8.0,
        ..with_anchors(38, "1")
    };
    let missed = [
        ([10.0, 8.0], "", with_anchors(20, "1")),
        ([20.0, 14.0], "", with_anchors(10, "1")),
        ([20.0, 14.0], "", with_anchors(18, "1")),
        ([20.0, 14.0], "h0_ms = 500", with_anchors(18, "1")),
        ([50.0, 5.0], "", with_anchors(24, "1")),
        ([30.0, 20.0], "", amplified),
        ([32.0, 32.0], "", with_anchors(64, "1")),
        ([56.0, 20.0], "", with_anchors(70, "100")),
        ([48.0, 36.0], "", with_anchors(108, "250")),
    ]
    .map(|(size_m, radio, wanted)| {
        let name = format!("{} × {} {radio}", size_m[0], size_m[1]);
        misses(name.trim_end(), filled(size_m, radio, wanted), 2, 20.0)
    });
    // The model's two known misses, which the results page states: it does not see the detours
    // round busy anchors, and it overrates a floor with few anchors.
    assert_eq!(missed.concat(), ["10 × 8: hops", "20 × 14: delivery"]);
}

#[test]
#[ignore = "takes minutes"]
fn plans_hold_for_full_buildings() {
    let missed = [
        ([8.0, 6.0], 2, 16),
        ([20.0, 14.0], 2, 36),
        ([12.0, 10.0], 4, 40),
        ([24.0, 16.0], 3, 72),
    ]
    .map(|(size_m, floors, anchors)| {
        let name = format!("{floors} floors of {} × {}", size_m[0], size_m[1]);
        misses(&name, storeyed(size_m, floors, anchors), 2, 20.0)
    });
    assert_eq!(missed.concat(), [""; 0]);
}

#[test]
fn each_floor_of_a_house_is_planned_and_a_proposal_is_written_with_its_floors() {
    let temporary = tempfile::tempdir().unwrap();
    let folder = temporary.path();
    std::fs::create_dir(folder.join("home")).unwrap();
    let config = "outline = [[0, 0], [8, 0], [8, 6], [0, 6]]\n\
        [[floors]]\nname = 'ground'\n[[floors]]\nname = '<b>loft'\n";
    std::fs::write(folder.join("home/site.toml"), config).unwrap();
    let command = "plan home --device espresense";
    succeeds(
        folder,
        &format!("{command} --anchors 10 --out home/anchors.csv"),
    );

    let text = succeeds(folder, &format!("{command} --report plan.html"));
    let html = std::fs::read_to_string(folder.join("plan.html")).unwrap();
    for words in [
        "loft: 48 m² with 5 anchors, as placed",
        "2 floors and 96 m² with 10 anchors",
        "roughly $65 to $170",
        "24 points",
    ] {
        assert!(text.contains(words) && html.contains(words), "{words}");
    }
    assert!(html.matches("Heat map of").count() == 2 && !html.contains("<b>"));

    let json: serde_json::Value = succeeds(folder, "plan home --json").parse().unwrap();
    assert_eq!(json["floors"][1]["survey_points"], 20);
    assert_eq!(json["anchors"][9]["floor"], "<b>loft");
    assert_eq!(json["network"]["uplink"]["receivers"][0]["floor"], "ground");
}

#[test]
fn predicted_radio_current_follows_the_simulation() {
    for (anchors, period_s, listen_ms) in [
        (10, 1, None),
        (10, 1, Some(80)),
        (10, 5, Some(320)),
        (10, 60, Some(320)),
        (30, 1, None),
        (30, 15, Some(480)),
    ] {
        let wanted = Requirements {
            listen_ms,
            ..with_anchors(anchors, &format!("3@{period_s}s"))
        };
        let size_m = [f64::from(anchors) * 0.6, 8.0];
        let (plan, scenario) = planned(size_m, "", &wanted);
        let network = plan.network().unwrap().clone();
        let (air, tags) = (network.air_time, network.tag_groups[0]);

        let fleet = Fleet::resting(3, tags.report_every);
        let mut trial = Trial::start(&with_fleets(scenario, &[fleet]), 1).unwrap();
        trial.set_pace(Pace {
            sweeps: (air.packets_per_level / 2) as u8,
            report_every: tags.report_every,
        });
        trial.settle();
        trial.wait(tags.period_s);
        let simulated_ma = trial.target_radio_ma(tags.period_s.max(10.0));
        println!(
            "| {anchors} | {} ms in every {period_s} s | {:.3} mA | {simulated_ma:.3} mA | {:.1} |",
            air.listen_ms, tags.radio_ma, tags.battery_days
        );
        assert!((tags.radio_ma / simulated_ma - 1.0).abs() < 0.1);
    }
}

#[test]
fn tags_are_taken_by_rate_and_every_output_has_the_figures() {
    let temporary = tempfile::tempdir().unwrap();
    let folder = temporary.path();
    succeeds(folder, "init hall --size 12x8");
    let command = "plan hall --anchors 10 --tags 4 --tags 20@5s,150@1min";
    let text = succeeds(folder, &format!("{command} --report plan.html"));
    let html = std::fs::read_to_string(folder.join("plan.html")).unwrap();
    for words in [
        "174 tag(s) send 10.5 frames a second",
        "the busiest gets",
        "hop(s) from the furthest anchor",
        "150 tag(s) that report every 60 s",
        "roughly $1293 to $2215",
    ] {
        assert!(text.contains(words) && html.contains(words), "{words}");
    }

    let json = succeeds(folder, &format!("{command} --json"));
    let json: serde_json::Value = serde_json::from_str(&json).unwrap();
    let network = &json["network"];
    assert_eq!(json["tags"], 174);
    assert_eq!(network["tag_groups"][2]["report_every"], 60);
    assert_eq!(network["price"]["least_usd"], 1293);
    assert_eq!(network["uplink"]["mean_loss"], 0.0);

    assert!(fails(folder, "plan hall --tags 5@1500ms").contains("whole windows"));
    assert!(fails(folder, "plan hall --tags 5@1s --device mauwb").contains("plain number"));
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
