use super::*;
use crate::Scenario;
use crate::scenario::ScannerConfig;

const KITCHEN_1: usize = 4;

fn house(firmware: Firmware, change: impl FnOnce(&mut ScannerConfig)) -> Scanners {
    let mut scenario = Scenario::built_in("house").unwrap();
    change(&mut scenario.scanners);
    Scanners::new(ScannerRoom::new(&scenario, firmware, 1).unwrap())
}

/// The time and the strength of one scanner's reports of the keys, which rest in the kitchen.
fn keys(messages: &[Message], anchor: usize) -> Vec<(f64, f64)> {
    let reports = messages
        .iter()
        .filter_map(|it| Some((it.time_s, it.truth?)));
    let own = reports.filter(|(_, truth)| (truth.tag, truth.anchor) == (0, anchor));
    own.map(|(time_s, it)| (time_s, it.rssi_dbm)).collect()
}

fn member(message: &Message, key: &str) -> Option<f64> {
    let (_, rest) = message.payload.split_once(&format!("\"{key}\":"))?;
    rest.split([',', '}']).next()?.parse().ok()
}

#[test]
fn the_messages_do_not_depend_on_the_size_of_the_steps() {
    for (firmware, version) in [
        (Firmware::Espresense, 3),
        (Firmware::Espresense, 4),
        (Firmware::OpenMqttGateway, 4),
    ] {
        let start = || house(firmware, |config| config.espresense = version);
        let (at_once, mut scanners) = (start().advance(40.0), start());
        let in_steps: Vec<_> = (0..320).flat_map(|_| scanners.advance(0.125)).collect();
        assert!(at_once == in_steps && at_once.len() > 100);
        for message in at_once.iter().filter(|it| it.truth.is_some()) {
            assert_eq!(member(message, "rssi"), message.truth.map(|it| it.rssi_dbm));
        }
    }
}

#[test]
fn version_4_reports_every_five_seconds_and_takes_fifteen_to_follow_a_move() {
    let mut scanners = house(Firmware::Espresense, |_| ());
    let before = keys(&scanners.advance(100.0), KITCHEN_1);
    assert!((19..=21).contains(&before.len()), "{before:?}");
    scanners.put(0, Point::new(4.9, 2.4));
    let after = keys(&scanners.advance(40.0), KITCHEN_1);
    let (old_dbm, new_dbm) = (before[before.len() - 1].1, after[after.len() - 1].1);
    assert!(new_dbm > old_dbm + 10.0);
    for (time_s, rssi_dbm) in after {
        let done = (rssi_dbm - old_dbm) / (new_dbm - old_dbm);
        assert!(
            (done - ((time_s - 100.0) / 15.0).min(1.0)).abs() < 0.35,
            "{time_s} {done}"
        );
    }
}

#[test]
fn version_3_gives_single_readings_and_reports_a_moving_tag_more_often() {
    let messages = house(Firmware::Espresense, |it| it.espresense = 3).advance(300.0);
    let reports = keys(&messages, KITCHEN_1);
    assert!(reports.iter().all(|(_, rssi_dbm)| rssi_dbm.fract() == 0.0));
    assert!(
        reports
            .windows(2)
            .any(|it| (it[0].1 - it[1].1).abs() >= 3.0)
    );
    let count = |tag| {
        let truths = messages.iter().filter_map(|it| it.truth);
        truths.filter(|it| (it.tag, it.anchor) == (tag, 1)).count()
    };
    assert!(count(1) > count(0) && count(0) >= 55);
}

#[test]
fn a_gateway_reports_once_in_each_scan_and_never_in_its_pause() {
    let count = |pause_s| {
        let mut scanners = house(Firmware::OpenMqttGateway, |it| it.pause_s = pause_s);
        keys(&scanners.advance(655.0), KITCHEN_1).len()
    };
    assert!((65..=67).contains(&count(0.0)) && (10..=11).contains(&count(55.5)));
}

#[test]
fn what_seems_too_far_is_not_reported() {
    let farthest_m = |most_m| {
        let messages = house(Firmware::Espresense, |it| it.max_distance_m = most_m).advance(30.0);
        let distances_m = messages.iter().filter_map(|it| member(it, "distance"));
        distances_m.fold(0.0, f64::max)
    };
    assert!(farthest_m(5.0) <= 5.0 && farthest_m(0.0) > 16.0);
}

#[test]
fn strangers_nodes_and_statuses_are_among_the_messages() {
    let topics = |firmware| {
        let messages = house(firmware, |_| ()).advance(20.0).into_iter();
        let others = messages.filter(|it| it.truth.is_none());
        others.map(|it| it.topic + "\n").collect::<String>()
    };
    let espresense = topics(Firmware::Espresense);
    for part in [
        "devices/irk:",
        "devices/tile:",
        "devices/node:living-1/living-2\n",
        "rooms/study-1/status",
        "rooms/study-1/telemetry",
    ] {
        assert!(espresense.contains(part), "{part}");
    }
    assert!(!espresense.contains("node:living-1/living-1"));
    let gateway = topics(Firmware::OpenMqttGateway);
    assert!(gateway.contains("home/living-1/BTtoMQTT/") && gateway.contains("home/study-1/LWT"));
}

#[test]
fn whole_scans_fall_off_with_distance_from_the_stated_level_and_lose_packets() {
    let mut scenario = Scenario::built_in("paper-room").unwrap();
    (scenario.scanners.tag_gain_db, scenario.scanners.advert_s) = (0.0, 0.995);
    scenario.survey.windows = 10;
    let (mut excess_db, mut links, mut scans) = (0.0, 0.0, 0.0);
    for seed in 0..10 {
        let room = ScannerRoom::new(&scenario, Firmware::Espresense, seed).unwrap();
        for scan in room.survey_scans() {
            scans += 1.0;
            for (anchor, rssi_dbm) in scan.strengths {
                let distance_m = room.room().anchors()[anchor].at.distance_m(scan.at);
                excess_db += rssi_dbm + 59.0 + 25.0 * distance_m.log10();
                links += 1.0;
            }
        }
    }
    // Rician fading with K = 2 takes about 1.5 dB from a mean of decibels.
    assert!(
        (-2.2..-0.7).contains(&(excess_db / links)),
        "{}",
        excess_db / links
    );
    assert!((6.7..7.1).contains(&(links / scans)), "{}", links / scans);
}

#[test]
fn names_are_made_fit_for_topics_and_must_stay_apart() {
    let mut scenario = Scenario::built_in("flat").unwrap();
    scenario.anchors[0].name = "a/\"#".to_owned();
    let room = ScannerRoom::new(&scenario, Firmware::Espresense, 0).unwrap();
    assert_eq!(room.names()[0], "a___");
    scenario.anchors[1].name = "A + ".to_owned();
    let error = ScannerRoom::new(&scenario, Firmware::Espresense, 0).unwrap_err();
    assert!(error.to_string().contains("`A___`"));
}
