//! Bluetooth scanners as inputs.

use std::fs;

use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::mosquitto::{Mosquitto, PASSWORD};
use crate::service::rig::{Process, Reader, eventually};
use crate::support::{plils, succeeds};

const KEY: &str = "00112233445566778899aabbccddeeff";

/// A flat of two rooms, as a Companion has it.
fn imported_flat(broker: &Mosquitto) -> TempDir {
    let config = format!(
        "mqtt: {{ host: 127.0.0.1, port: {}, username: plils, password: {PASSWORD} }}
timeout: 2
away_timeout: 3
floors:
  - name: Flat
    bounds: [[0, 0, 0], [10, 4, 2.5]]
    rooms:
      - {{ name: Hall, points: [[0, 0], [5, 0], [5, 4], [0, 4]] }}
      - {{ name: Den, points: [[5, 0], [10, 0], [10, 4], [5, 4]] }}
nodes:
  - {{ name: Front Door, point: [0.5, 0.5, 1] }}
  - {{ name: Mirror, point: [1.5, 3.5, 1] }}
  - {{ name: Desk, point: [9, 2, 1] }}
devices:
  - {{ id: 'irk:{KEY}', name: Phone }}
",
        broker.port
    );
    let site = TempDir::new().unwrap();
    fs::write(site.path().join("config.yaml"), config).unwrap();
    succeeds(site.path(), "init . --from config.yaml");
    fs::remove_file(site.path().join("config.yaml")).unwrap();
    site
}

fn report_in_hall(broker: &Mosquitto, id: &str) {
    for (node, rssi) in [("front_door", -58), ("mirror", -62), ("desk", -85)] {
        let payload = json!({ "id": id, "rssi": rssi });
        broker.publish(&format!("-t espresense/devices/{id}/{node} -m {payload}"));
    }
}

#[test]
#[ignore = "needs Mosquitto"]
fn only_named_devices_are_followed_and_a_phones_key_goes_nowhere() {
    let broker = Mosquitto::start();
    let (site, heard) = (imported_flat(&broker), broker.subscriber());
    let (folder, phone) = (site.path(), format!("irk:{KEY}"));
    broker.publish("-r -t espresense/rooms/desk/status -m online");
    broker.publish(r#"-r -t espresense/devices/long-gone/desk -m {"rssi":-50}"#);
    let mut reader = Reader::start(folder, "--json --record heard.csv");
    reader.shows("health", "/inputs/0/state", "working");
    for id in [&phone, "neighbour", "keys", "node:desk"] {
        report_in_hall(&broker, id);
    }
    reader.shows("tags/Phone", "/zones", json!(["Hall"]));
    let nearby = reader.shows("heard", "/devices/1/id", "neighbour");
    assert_eq!(nearby["devices"].as_array().unwrap().len(), 2);
    assert_eq!(nearby["devices"][0]["scanner"], "front_door");

    let naming = json!({ "id": "keys", "name": "Car keys" });
    assert_eq!(reader.post("POST tags", &naming).0, 204);
    reader.shows("heard", "/devices/0/id", "neighbour");
    report_in_hall(&broker, "keys");
    reader.shows("tags/keys", "/zones", json!(["Hall"]));
    heard.message("plils/tags/keys/fix", 0);

    let paths = [
        "health",
        "tags",
        "events",
        "page",
        "history/last",
        &format!("tags/{phone}"),
    ];
    let mut told = String::from_iter(paths.map(|path| reader.get(path).to_string()));
    told += &reader.ask("GET /metrics", &[]).1;
    assert!(reader.process.end_with(Signal::TERM).success());
    told += &(reader.process.log() + &reader.process.output());
    let published = heard.0.output();
    told.extend(
        published
            .lines()
            .filter(|it| !it.starts_with("espresense/")),
    );
    for file in fs::read_dir(folder).unwrap() {
        told += &String::from_utf8_lossy(&fs::read(file.unwrap().path()).unwrap());
    }
    assert!(told.contains("homeassistant/device/plils__phone_3a"));
    for secret in [KEY, "neighbour", "long-gone"] {
        assert!(!told.contains(secret), "{secret} in {told}");
    }
}

#[test]
#[ignore = "needs Mosquitto"]
fn an_empty_home_is_no_fault_and_a_lost_scanner_or_broker_is() {
    let mut broker = Mosquitto::start();
    let site = imported_flat(&broker);
    let reader = Reader::start(site.path(), "");
    let health = reader.shows("health", "/inputs/0/state", "silent");
    assert!(health.to_string().contains("`espresense/devices/+/+`"));
    let say = |broker: &Mosquitto, node: &str, state: &str| {
        broker.publish(&format!("-r -t espresense/rooms/{node}/status -m {state}"));
    };
    for _ in 0..3 {
        report_in_hall(&broker, &format!("irk:{KEY}"));
    }
    reader.shows("tags/Phone", "/presence", "live");
    reader.shows("tags/Phone", "/presence", "away");
    reader.shows("health", "/status", "ok");

    say(&broker, "desk", "offline");
    reader.process.logs("scanner `desk` is offline");
    reader.shows("health", "/status", "degraded");
    say(&broker, "mirror", "offline");
    say(&broker, "front_door", "offline");
    reader.shows("health", "/inputs/0/state", "deaf");
    reader.shows("tags/Phone", "/presence", "unknown");

    broker.process.end_with(Signal::KILL);
    reader.shows("health", "/inputs/0/state", "failed");
    broker.start_again();
    say(&broker, "desk", "online");
    reader.shows("health", "/inputs/0/state", "working");
    report_in_hall(&broker, &format!("irk:{KEY}"));
    reader.shows("tags/Phone", "/zones", json!(["Hall"]));
}

#[test]
#[ignore = "needs Mosquitto"]
fn a_recording_of_either_firmware_replays_to_the_same_fixes() {
    for (device, speed) in [("espresense", 5), ("openmqttgateway", 40)] {
        let (broker, site) = (Mosquitto::start(), TempDir::new().unwrap());
        let folder = site.path();
        broker.simulated_house(folder, device, "");
        succeeds(folder, "train .");
        let mut reader = Reader::start(folder, "--json --record heard.csv");
        let arguments = format!(
            "sim house --device {device} --speed {speed} --mqtt {}",
            broker.url()
        );
        let _scanners = Process::start(&mut plils(folder, &arguments));
        reader.shows("tags/tablet", "/zones", json!(["bedroom"]));
        eventually(|| {
            (reader.process.output().lines().count() >= 12)
                .then_some(())
                .ok_or(reader.process.log())
        });
        assert!(reader.process.end_with(Signal::TERM).success());
        let timeless = |json_lines: &str| {
            let mut fixes =
                Vec::from_iter(json_lines.lines().map(|it| it.parse::<Value>().unwrap()));
            for fix in &mut fixes {
                (fix["time"], fix["time_s"]) = (Value::Null, Value::Null);
            }
            fixes
        };
        let replayed = succeeds(folder, "locate --model model.plils --json heard.csv");
        assert_eq!(timeless(&replayed), timeless(&reader.process.output()));
    }
}
