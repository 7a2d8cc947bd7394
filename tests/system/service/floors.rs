//! A reader on a site with floors, with the simulated house as its hardware.

use std::fs;
use std::io::Write;
use std::process::Stdio;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::rig::{self, Process, Reader, Receiver, WEST};
use crate::support::{fails, plils, succeeds};

/// The values of `key` in a list, without repeats in a row.
fn runs(list: &Value, key: &str) -> Vec<String> {
    let values = list.as_array().unwrap().iter();
    let mut values = Vec::from_iter(values.map(|it| it[key].as_str().unwrap_or("").to_owned()));
    values.dedup();
    values
}

#[test]
fn a_tag_that_is_carried_upstairs_changes_room_once_and_is_remembered_there() {
    let folder = tempfile::tempdir().unwrap();
    let site = folder.path();
    succeeds(site, "sim house --out .");
    succeeds(site, "train .");
    let mut command = plils(site, "sim house --pty tty --speed 4");
    let simulator = Process::start(command.stdin(Stdio::piped()));
    simulator.logs("Serving");
    let mut reader = Reader::start(site, "--port tty");
    reader.shows("tags/keys", "/zones", json!(["kitchen"]));
    let stdin = simulator.child.stdin.as_ref();
    writeln!(stdin.unwrap(), "move keys 6.5 1.5 upstairs").unwrap();
    reader.shows("history/last?tag=keys", "/tags/0/zones", json!(["bedroom"]));

    let events = reader.get("events?tag=keys")["events"].clone();
    assert_eq!(runs(&events, "type"), ["entry", "exit", "entry"]);
    assert_eq!(runs(&events, "floor"), ["ground", "upstairs"]);
    let floors = |path: &str, list: &str| runs(&reader.get(path)[list], "floor");
    assert_eq!(
        floors("history/fixes?tag=keys&step_s=1e6", "fixes"),
        ["ground", "upstairs"]
    );
    for (path, list) in [
        ("tags", "tags"),
        ("events", "events"),
        ("history/last", "tags"),
        ("history/fixes", "fixes"),
        ("history/dwell", "dwell"),
    ] {
        assert_eq!(
            floors(&format!("{path}?floor=UPSTAIRS"), list),
            ["upstairs"],
            "{path}"
        );
        let (status, refusal) = reader.ask(&format!("GET /api/v1/{path}?floor=attic"), &[]);
        assert!(status == 400 && refusal.contains("`ground`"), "{refusal}");
    }

    reader.process.end_with(Signal::TERM);
    drop(simulator);
    let reader = Reader::start(site, "--port tty");
    let keys = reader.get("tags/keys");
    assert_eq!(
        (&keys["floor"], &keys["zones"]),
        (&json!("upstairs"), &json!(["bedroom"]))
    );
    for query in ["last", "track keys", "dwell", "export", "export --events"] {
        let table = succeeds(site, &format!("history . {query} --floor upstairs"));
        let mut last_cells = Vec::from_iter(table.lines().flat_map(|row| row.rsplit(',').next()));
        last_cells.dedup();
        assert_eq!(last_cells, ["floor", "upstairs"], "{query}");
    }
    assert!(fails(site, "history . last --floor attic").contains("no floor `attic`"));
}

#[test]
fn the_past_of_a_site_that_gains_a_cellar_stays_on_the_floor_that_it_had() {
    let site = rig::site("");
    let receiver = Receiver::plug_in(&site.path().join("north"), &[(7, WEST)]);
    let mut reader = Reader::start(site.path(), "--port north");
    reader.shows("history/last", "/tags/0/tag", "7");
    reader.process.end_with(Signal::TERM);
    drop(receiver);
    assert!(!succeeds(site.path(), "history . export").contains("floor"));

    let reader = Reader::start(site.path(), "--port north");
    let mut drawing = reader.get("site");
    drawing["floors"] = json!([{ "name": "cellar" }, { "name": "hall", "saved_as": "" }]);
    for list in ["anchors", "zones"] {
        for item in drawing[list].as_array_mut().unwrap() {
            item["floor"] = "hall".into();
        }
    }
    assert_eq!(reader.post("PUT site", &drawing), (200, String::new()));
    reader.shows("tags/7", "/floor", "hall");
    let fixes = reader.shows("history/fixes", "/fixes/0/floor", "hall");
    assert_eq!(runs(&fixes["fixes"], "floor"), ["hall"]);
}

#[test]
fn anchors_without_positions_are_surveyed_with_a_tag_that_nothing_locates_yet() {
    let site = rig::site("");
    let mut anchors = rig::anchor_rows();
    anchors.iter_mut().for_each(|row| row.position = None);
    plils_site::anchors::write(&site.path().join("anchors.csv"), &anchors).unwrap();
    fs::remove_file(site.path().join("model.plils")).unwrap();
    let _receiver = Receiver::plug_in(&site.path().join("north"), &[(7, WEST)]);
    let reader = Reader::start(site.path(), "--port north");
    reader.shows("page", "/survey/carriers", json!(["7"]));
    let task = json!({ "tag": "7", "at": { "x_m": 1, "y_m": 2 }, "samples": 3 });
    assert_eq!(reader.post("POST survey/recording", &task).0, 200);
    reader.shows("page", "/survey/summary/coverage", "1 recording");
}
