//! `plils forward`.

use plils::ingest::time::Utc;
use rustix::process::Signal;
use serde_json::json;
use tempfile::TempDir;

use super::mosquitto::{Mosquitto, PASSWORD};
use crate::service::rig::{
    self, EAST, IMPATIENT, Process, Pty, Reader, Receiver, WEST, eventually,
};
use crate::support::{fails, plils};

fn site_with_dock(broker: &Mosquitto) -> TempDir {
    let inputs = "inputs = [{ forwarded = 'dock' }]";
    rig::site(&format!("{inputs}\n{}", broker.settings()))
}

fn forward(site: &TempDir, port: &str, broker: &Mosquitto) -> Process {
    let url = format!("mqtt://plils:{PASSWORD}@127.0.0.1:{}", broker.port);
    let arguments = format!("forward --port {port} --mqtt {url}");
    Process::start(&mut plils(site.path(), &arguments))
}

#[test]
#[ignore = "needs Mosquitto"]
fn a_forwarded_receiver_merges_with_a_near_one_and_outlasts_the_broker() {
    let mut broker = Mosquitto::start();
    let inputs = "inputs = [{ port = 'near' }, { forwarded = 'dock' }]";
    let site = rig::site(&format!("{inputs}\n{IMPATIENT}{}", broker.settings()));
    let reader = Reader::start(site.path(), "");
    reader
        .process
        .logs("input dock: no `plils forward` of this name");
    let arguments = format!(
        "forward --port far --name dock --mqtt mqtt://plils@127.0.0.1:{}",
        broker.port
    );
    let mut forwarder =
        Process::start(plils(site.path(), &arguments).env("PLILS_MQTT_PASSWORD", PASSWORD));
    reader.process.logs("input dock: there is no such port");

    let receiver = Receiver::plug_in(&site.path().join("far"), &[(7, WEST)]);
    reader.shows("tags/7", "/input", "dock");
    receiver.change(|script| script.ports.push(Pty::plug_in(&site.path().join("near"))));
    eventually(|| {
        let inputs = &reader.get("health")["inputs"];
        let repeated = |index: usize| inputs[index]["messages"]["repeated"].as_u64().unwrap();
        (repeated(0) + repeated(1) > 20)
            .then_some(())
            .ok_or(inputs.to_string())
    });
    receiver.change(|script| script.ports.truncate(1));

    broker.process.end_with(Signal::KILL);
    reader.shows("health", "/inputs/1/state", "failed");
    reader.shows("tags/7", "/presence", "unknown");
    broker.start_again();
    reader.shows("tags/7", "/presence", "live");
    assert!(forwarder.end_with(Signal::TERM).success());
    reader.shows("health", "/inputs/1/state", "absent");
    assert_eq!(reader.events(), ["7 entry west moved"]);
}

#[test]
#[ignore = "needs Mosquitto"]
fn a_visit_while_the_broker_is_down_is_forwarded_afterwards() {
    let mut broker = Mosquitto::start();
    let site = site_with_dock(&broker);
    let receiver = Receiver::plug_in(&site.path().join("dock"), &[(7, WEST)]);
    let _forwarder = forward(&site, "dock", &broker);
    let reader = Reader::start(site.path(), "");
    reader.shows("events", "/events/0/zone", "west");

    broker.process.end_with(Signal::KILL);
    for place in [EAST, WEST] {
        receiver.move_tag(7, place);
        std::thread::sleep(std::time::Duration::from_secs(2));
    }
    broker.start_again();
    let events = reader.shows("events", "/events/4/zone", "west");
    let time = |index: usize| events["events"][index]["time"].as_str().unwrap();
    let [entered, left] = [2, 3].map(|index| time(index).parse::<Utc>().unwrap().unix_s());
    assert!((1.0..4.0).contains(&(left - entered)), "{events}");
}

#[test]
#[ignore = "needs Mosquitto"]
fn a_backlog_brings_back_nothing_of_a_tag_that_was_erased_meanwhile() {
    let mut broker = Mosquitto::start();
    let site = site_with_dock(&broker);
    let receiver = Receiver::plug_in(&site.path().join("dock"), &[(7, WEST), (8, WEST)]);
    let _forwarder = forward(&site, "dock", &broker);
    let reader = Reader::start(site.path(), "");
    reader.shows("events", "/events/1/zone", "west");

    broker.process.end_with(Signal::KILL);
    std::thread::sleep(std::time::Duration::from_secs(1));
    receiver.change(|script| script.tags = [(8, EAST)].into());
    std::thread::sleep(std::time::Duration::from_secs(1));
    // It fails only because the broker cannot be cleared.
    fails(site.path(), "history . erase 7");
    broker.start_again();
    reader.shows("history/last?tag=8", "/tags/0/zones", json!(["east"]));
    assert!(fails(site.path(), "history . track 7").contains("no tag `7`"));
}

#[test]
#[ignore = "needs Mosquitto"]
fn two_forwarders_of_one_name_are_named_in_health_until_one_leaves() {
    let broker = Mosquitto::start();
    let site = site_with_dock(&broker);
    let _receiver = Receiver::plug_in(&site.path().join("dock"), &[(7, WEST)]);
    let reader = Reader::start(site.path(), "");
    let [first, second] = ["dock", "other/dock"].map(|port| forward(&site, port, &broker));
    let rivalry = "two clients share the client id `plils-forward-dock`";
    for process in [&first, &second, &reader.process] {
        process.logs(rivalry);
    }
    let health = reader.shows("health", "/inputs/0/state", "failed");
    assert!(health["problems"].to_string().contains(rivalry));
    drop(second);
    reader.shows("health", "/inputs/0/state", "working");
    assert_eq!(first.log().matches(rivalry).count(), 1);
}
