//! Ports that come, go and misbehave.

use std::fs;
use std::io::Write;
use std::time::{Duration, Instant};

use plils::ingest::time::Utc;
use plils_protocol::link::{Activity, RadioFault};
use plils_sim::Conditions;
use rustix::process::Signal;

use super::rig::receiver::status_bytes;
use super::rig::{self, IMPATIENT, Pty, ROOM, Reader, Receiver, WEST, frame_bytes};

#[test]
fn a_port_that_is_absent_hangs_or_vanishes_is_retried_and_its_tags_are_unknown() {
    let site = rig::site(IMPATIENT);
    let (reader, link) = (
        Reader::start(site.path(), "--port north"),
        site.path().join("north"),
    );
    assert_eq!(
        reader.shows("health", "/inputs/0/state", "absent")["status"],
        "blind"
    );
    reader.process.logs("plug the device in");

    let receiver = Receiver::plug_in(&link, &[(7, WEST)]);
    reader.shows("tags/7", "/presence", "live");
    receiver.change(|script| script.activity = None);
    reader.shows("health", "/inputs/0/state", "silent");
    reader.shows("tags/7", "/presence", "unknown");
    receiver.change(|script| script.activity = Some(Activity::InStep));
    reader.shows("tags/7", "/presence", "live");

    drop(receiver);
    reader.shows("health", "/inputs/0/state", "absent");
    reader.shows("tags/7", "/presence", "unknown");
    let _receiver = Receiver::plug_in(&link, &[(7, WEST)]);
    reader.shows("tags/7", "/presence", "live");
    reader.shows("health", "/status", "ok");
    assert_eq!(reader.events(), ["7 entry west moved"]);
}

#[test]
fn a_receiver_that_talks_but_cannot_hear_sends_nobody_away() {
    let site = rig::site(IMPATIENT);
    let receiver = Receiver::plug_in(&site.path().join("north"), &[(7, WEST)]);
    let reader = Reader::start(site.path(), "--port north");
    reader.shows("tags/7", "/presence", "live");
    let broken = Activity::Failed(RadioFault::Missing);
    receiver.change(|script| (script.activity, script.tags) = (Some(broken), [].into()));
    reader.shows("health", "/inputs/0/state", "deaf");
    std::thread::sleep(Duration::from_secs(4));
    reader.shows("tags/7", "/presence", "unknown");
    assert_eq!(reader.events(), ["7 entry west moved"]);
}

#[test]
fn each_kind_of_trouble_gets_its_own_advice() {
    let (site, other_site) = (rig::site(""), rig::site(""));
    let taken = site.path().join("taken");
    let _receiver = Receiver::plug_in(&taken, &[]);
    let mut other = Reader::start(other_site.path(), &format!("--port {}", taken.display()));
    other.shows("health", "/inputs/0/state", "working");
    let gps = Receiver::plug_in(&site.path().join("gps"), &[]);
    gps.change(|script| {
        (script.activity, script.chatter) = (None, b"$GPGGA,,,,,,0,00,,,M,,M,,*66\r\n".into())
    });
    fs::write(site.path().join("file"), "").unwrap();

    let reader = Reader::start(site.path(), "--port taken --port gps --port file");
    for (index, state, advice) in [
        (0, "busy", "input taken: another program has it open"),
        (
            1,
            "wrong_protocol",
            "input gps: it sends bytes that are not this device's protocol",
        ),
        (2, "failed", "input file: it does not open as a serial port"),
    ] {
        reader.shows("health", &format!("/inputs/{index}/state"), state);
        reader.process.logs(advice);
    }
    assert_eq!(
        reader.process.log().matches("input taken").count(),
        1,
        "retries are not logged"
    );
    other.process.end_with(Signal::TERM);
    reader.shows("health", "/inputs/0/state", "working");
}

#[test]
fn copies_from_two_ports_merge_and_a_repeated_frame_keeps_nobody_present() {
    let site = rig::site(&format!(
        "inputs = [{{ port = 'north' }}, {{ port = 'south' }}]\n{IMPATIENT}"
    ));
    let receiver = Receiver::plug_in(&site.path().join("north"), &[]);
    receiver.change(|script| script.ports.push(Pty::plug_in(&site.path().join("south"))));
    let reader = Reader::start(site.path(), "");
    reader.shows("health", "/inputs/0/state", "working");
    reader.shows("health", "/inputs/1/state", "working");

    let window = ROOM
        .spot(WEST, &Conditions::default())
        .window(&mut ROOM.rng(0));
    receiver.change(|script| script.chatter = frame_bytes(7, 1, &window));
    reader.shows("tags/7", "/presence", "away");
    reader.shows("events", "/events/1/cause", "timed_out");
    assert_eq!(reader.get("health")["observations"], 1);
}

#[test]
fn frames_that_wait_in_the_port_of_a_stopped_reader_keep_their_times() {
    let site = rig::site("");
    let mut port = Pty::plug_in(&site.path().join("north"));
    let mut reader = Reader::start(site.path(), "--port north --record day.csv");
    rig::eventually(|| {
        (port.device.write_all(&status_bytes(Activity::InStep))).unwrap();
        let state = &reader.get("health")["inputs"][0]["state"];
        (state == "working").then_some(()).ok_or(state.to_string())
    });
    let window = (ROOM.spot(WEST, &Conditions::default())).window(&mut ROOM.rng(0));
    let (started, start_s) = (Instant::now(), Utc::now().unix_s());
    let wait_until = |second: u16| {
        std::thread::sleep(Duration::from_secs(second.into()).saturating_sub(started.elapsed()));
    };
    for second in 0..3 {
        wait_until(second);
        (port.device.write_all(&frame_bytes(7, second, &window))).unwrap();
        if second == 0 {
            reader.shows("health", "/fixes", 1);
            reader.process.signal(Signal::STOP);
        }
    }
    wait_until(4);
    reader.process.signal(Signal::CONT);
    let stored = reader.shows("history/fixes", "/fixes/2/tag", "7");
    reader.process.end_with(Signal::TERM);
    let recording = fs::read_to_string(site.path().join("day.csv")).unwrap();
    for second in 0..3 {
        let time = stored["fixes"][second]["time"].as_str().unwrap();
        let time_s = time.parse::<Utc>().unwrap().unix_s();
        // The tag listened for 0.96 s.
        let error_s = time_s - (start_s + second as f64 - 0.48);
        assert!(error_s.abs() < 0.4, "{error_s} s");
        assert!(recording.contains(&format!("\n{time_s}")), "{recording}");
    }
}

#[test]
fn a_recording_has_the_anchors_that_the_model_lacks() {
    let site = rig::site("");
    let mut rows = rig::anchor_rows();
    let mut newer = rows[0].clone();
    (newer.name, rows[0].node_id) = ("newer".into(), Some(99));
    newer.position.as_mut().unwrap().x_m += 0.5;
    rows.push(newer);
    plils_site::anchors::write(&site.path().join("anchors.csv"), &rows).unwrap();
    rig::configure(site.path(), "radio.slots = 10");
    let _receiver = Receiver::plug_in(&site.path().join("north"), &[(7, WEST)]);
    let mut reader = Reader::start(site.path(), "--port north --record day.csv");
    reader.shows("tags/7", "/presence", "live");
    assert_eq!(reader.get("health")["model"]["trained"], true);
    reader.process.end_with(Signal::TERM);
    let recording = fs::read_to_string(site.path().join("day.csv")).unwrap();
    assert!(recording.contains(",newer,"), "{recording}");
}

#[test]
fn a_named_tag_that_is_never_heard_is_a_problem_until_it_is() {
    let site = rig::site(&format!(
        "tags = [{{ id = 9, name = 'Spare' }}]\n{IMPATIENT}"
    ));
    let receiver = Receiver::plug_in(&site.path().join("north"), &[(7, WEST)]);
    let reader = Reader::start(site.path(), "--port north");
    let health = reader.shows("health", "/problems/0/part", "tag");
    assert!(health["problems"][0].to_string().contains("`Spare` (id 9)"));
    receiver.move_tag(9, WEST);
    reader.shows("health", "/status", "ok");
}
