//! From simulated scanners on a broker to a person in a real Home Assistant. `.ci/home-assistant`
//! installs that, and runs this.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::broker::mosquitto::{Mosquitto, PASSWORD};
use super::rig::{IMPATIENT, Process, Reader, eventually};
use crate::support::{plils, succeeds};

struct HomeAssistant {
    process: Process,
    _folder: TempDir,
}

impl HomeAssistant {
    fn start(broker: &Mosquitto) -> Self {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("configuration.yaml"), "{}").unwrap();
        let python = std::env::var_os("HOME_ASSISTANT_PYTHON").expect("run .ci/home-assistant");
        let tests = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests");
        let mut command = Command::new(python);
        command.arg(tests.join("system/service/home_assistant.py"));
        (command.arg(folder.path())).args([&broker.port.to_string(), "plils", PASSWORD]);
        Self {
            process: Process::start(&mut command),
            _folder: folder,
        }
    }

    /// Waits until these entities have these states, of which null is that of one that is absent.
    #[track_caller]
    fn shows(&self, expected: Value) {
        eventually(|| {
            let output = self.process.output();
            let seen: Value = output.lines().last().ok_or("nothing")?.parse().unwrap();
            let mut entities = expected.as_object().unwrap().iter();
            let is_so = entities.all(|(entity, state)| seen[entity] == *state);
            is_so.then_some(()).ok_or(seen.to_string())
        });
    }
}

#[test]
#[ignore = "needs Home Assistant"]
fn a_person_is_followed_from_room_to_room_and_floor_to_floor() {
    let (broker, site) = (Mosquitto::start(), TempDir::new().unwrap());
    let (home, folder) = (HomeAssistant::start(&broker), site.path());
    broker.simulated_house(
        folder,
        "espresense",
        &format!("home_assistant = true\n{IMPATIENT}"),
    );
    succeeds(folder, "train .");
    let mut reader = Reader::start(folder, "");
    let arguments = format!(
        "sim house --device espresense --speed 5 --mqtt {}",
        broker.url()
    );
    let mut scanners = Process::start(plils(folder, &arguments).stdin(Stdio::piped()));
    home.shows(json!({ "issues": [] }));
    home.shows(json!({
        "sensor.keys_zone": "kitchen",
        "sensor.keys_floor": "ground",
        "binary_sensor.keys_presence": "on",
        "device_tracker.keys": "home",
        "person.ann": "home",
        "zone.home": "1",
    }));
    writeln!(
        scanners.child.stdin.as_mut().unwrap(),
        "move keys 6 1.5 upstairs"
    )
    .unwrap();
    home.shows(json!({ "sensor.keys_zone": "bedroom", "sensor.keys_floor": "upstairs" }));

    // Killed, it leaves its scanners online, and they hear nobody.
    scanners.end_with(Signal::KILL);
    home.shows(json!({
        "sensor.keys_zone": "away",
        "sensor.keys_floor": "away",
        "person.ann": "not_home",
        "zone.home": "0",
    }));

    let (path, id) = (
        folder.join("site.toml"),
        reader.get("tags/keys")["tag"].clone(),
    );
    let (config, id) = (fs::read_to_string(&path).unwrap(), id.as_str().unwrap());
    let entry = format!("[[tags]]\nid = \"{id}\"\nname = \"keys\"\n");
    fs::write(&path, config.replace(&entry, "")).unwrap();
    reader.shows(&format!("tags/{id}"), "/name", Value::Null);
    assert_eq!(reader.ask(&format!("DELETE /api/v1/tags/{id}"), &[]).0, 200);
    home.shows(json!({
        "sensor.keys_zone": null,
        "sensor.keys_floor": null,
        "device_tracker.keys": null,
        "device_tracker.tablet": "not_home",
    }));

    reader.process.end_with(Signal::KILL);
    home.shows(json!({ "device_tracker.tablet": "unavailable", "issues": [] }));
    let log = home.process.log();
    // It may also remark that a busy machine is slow.
    let is_complaint = |line: &str| {
        ["mqtt", "template", "device_tracker"]
            .iter()
            .any(|it| line.contains(it))
    };
    let mut lines = log
        .lines()
        .filter(|it| !it.ends_with("Got {'latitude': None, 'longitude': None}"));
    assert!(!lines.any(is_complaint), "{log}");
}
