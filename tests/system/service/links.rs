//! The anchors' links through a running reader: its recording, its baseline and its health.

use std::fs;

use plils::workflows::simulation::convert;
use plils_engine::Kind;
use plils_sim::{Room, Scenario};
use plils_site::observations::ObservationWriter;
use rustix::process::Signal;
use serde_json::Value;
use tempfile::TempDir;

use super::rig::{Process, Reader, eventually};
use crate::links::reports;
use crate::support::{plils, succeeds};

fn unsurveyed_flat() -> TempDir {
    let site = TempDir::new().unwrap();
    succeeds(site.path(), "sim lived-in --out .");
    fs::remove_file(site.path().join("survey.csv")).unwrap();
    succeeds(site.path(), "train .");
    site
}

fn places(json_lines: &str) -> Vec<[Value; 4]> {
    let fixes = json_lines.lines().map(|it| it.parse::<Value>().unwrap());
    fixes
        .map(|fix| ["tag", "x_m", "y_m", "radius_m"].map(|key| fix[key].clone()))
        .collect()
}

#[test]
fn a_replay_has_the_links_of_the_references_and_gives_the_same_fixes_also_after_a_restart() {
    let site = unsurveyed_flat();
    let here = site.path();
    let simulator = Process::start(&mut plils(here, "sim lived-in --pty tty --speed 30"));
    simulator.logs("Serving");
    let count_in = |name: &str, text: &str| {
        fs::read_to_string(here.join(name))
            .unwrap_or_default()
            .matches(text)
            .count()
    };
    for (name, text, rows) in [("first.csv", ",anchor:", 150), ("second.csv", ",1,,,", 150)] {
        let mut reader = Reader::start(here, &format!("--port tty --json --record {name}"));
        eventually(|| {
            (count_in(name, text) >= rows)
                .then_some(())
                .ok_or(format!("{name} is short"))
        });
        assert!(!reader.get("tags").to_string().contains("anchor:"));
        assert!(reader.process.end_with(Signal::TERM).success());
        let replay = |name: &str| {
            places(&succeeds(
                here,
                &format!("locate --model model.plils {name} --json"),
            ))
        };
        assert_eq!(replay(name), places(&reader.process.output()));

        let recording = fs::read_to_string(here.join(name)).unwrap();
        let of_tags = recording
            .split_inclusive('\n')
            .filter(|row| !row.contains(",anchor:"));
        fs::write(here.join("tags.csv"), String::from_iter(of_tags)).unwrap();
        assert_ne!(replay("tags.csv"), replay(name));
    }
}

#[test]
fn what_changes_while_the_reader_is_off_is_noticed_until_the_model_changes() {
    let site = unsurveyed_flat();
    let mut scenario = Scenario::built_in("lived-in").unwrap();
    let post = |reader: &Reader, room: &Room| {
        let mut body = Vec::new();
        let mut writer = ObservationWriter::new(&mut body, Kind::Counts).unwrap();
        for (number, mut links) in (0..).zip(reports(room, 16, 1)) {
            links.time_s = Some(f64::from(number));
            writer.observation(&convert::layout(room), &links).unwrap();
        }
        drop(writer);
        assert_eq!(
            reader
                .post_text(
                    "POST observations",
                    "text/csv",
                    str::from_utf8(&body).unwrap()
                )
                .0,
            200
        );
    };
    let mut reader = Reader::start(site.path(), "");
    post(&reader, &Room::new(&scenario, 0).unwrap());
    assert!(reader.process.end_with(Signal::TERM).success());

    scenario.anchors[0].at = plils_sim::Point::new(1.5, 1.5);
    let mut now = Room::new(&scenario, 0).unwrap();
    now.replace_module(4, -4.0);
    let reader = Reader::start(site.path(), "");
    post(&reader, &now);
    let health = reader.shows("health", "/anchors/0/state", "suspect");
    assert!(
        health["problems"].to_string().contains("moved or turned"),
        "{health}"
    );
    assert!(
        health["anchors"][4]["gain_db"].as_f64().unwrap() < -2.5,
        "{health}"
    );

    let path = site.path().join("anchors.csv");
    let mut rows = plils_site::anchors::read(&path).unwrap();
    rows[0].position = Some(convert::point(scenario.anchors[0].at));
    plils_site::anchors::write(&path, &rows).unwrap();
    reader.shows("health", "/anchors/0/state", "unheard");
}
