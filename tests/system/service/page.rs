//! What the reader does for its page, asked for as late, twice or wrongly as a page may.

use std::fs;

use serde_json::{Value, json};

use super::rig::{self, Reader, Receiver, WEST};
use crate::support::{plils, succeeds};

fn record(reader: &Reader, query: &str, to: Value) -> (u16, String) {
    let task = json!({ "tag": "7", "at": { "x_m": 1, "y_m": 2 }, "to": to, "samples": 3 });
    reader.post(&format!("POST survey/recording{query}"), &task)
}

#[test]
fn a_late_or_repeated_request_touches_no_other_recording() {
    let site = rig::site("");
    let _receiver = Receiver::plug_in(&site.path().join("north"), &[(7, WEST)]);
    let reader = Reader::start(site.path(), "--port north");
    let end = json!({ "x_m": 3, "y_m": 2 });
    assert!(
        record(&reader, "?pressed_s=-10", end.clone())
            .1
            .contains("late")
    );
    assert!(
        record(&reader, "?run=before", end.clone())
            .1
            .contains("restarted")
    );

    assert_eq!(record(&reader, "", Value::Null).0, 200);
    reader.shows("page", "/survey/outcome/ending", "saved");
    assert_eq!(record(&reader, "", end.clone()).0, 200);
    assert!(record(&reader, "", end).1.contains("already under way"));
    for line in [
        "DELETE survey/recording?number=1",
        "POST survey/recording/finish?number=1",
    ] {
        assert_eq!(reader.post(line, &Value::Null).0, 200);
    }
    assert_eq!(reader.get("page")["survey"]["recording"]["number"], 2);
    reader.post("DELETE survey/recording?number=2", &Value::Null);
    let survey = &reader.get("page")["survey"];
    assert_eq!(survey["outcome"]["ending"], "cancelled");
    assert_eq!(survey["summary"]["extent"]["samples"], 3);
}

#[test]
fn only_changed_tags_are_sent_unless_one_is_gone_or_the_reader_is_another() {
    let site = rig::site("[[tags]]\nid = 9\nname = 'spare'");
    let receiver = Receiver::plug_in(&site.path().join("north"), &[(7, WEST), (8, WEST)]);
    let reader = Reader::start(site.path(), "--port north");
    reader.shows("tags/8", "/status", "ok");
    let first = reader.get("page");
    let (run, revision) = (first["run"].as_str().unwrap(), &first["tags"]["revision"]);
    let ids = |state: &Value| {
        let changed = state["tags"]["changed"].as_array().unwrap().iter();
        let mut ids: Vec<_> = changed.map(|it| it["tag"].as_str().unwrap()).collect();
        ids.sort_unstable();
        ids.concat()
    };
    let since = format!("page?run={run}&tags={revision}");
    rig::eventually(|| {
        Some(ids(&reader.get(&since)))
            .filter(|it| it == "78")
            .ok_or(since.clone())
    });
    assert_eq!(
        ids(&reader.get(&format!("page?run=other&tags={revision}"))),
        "789"
    );

    receiver.change(|script| script.tags.clear());
    reader.ask("DELETE /api/v1/tags/8", &[]);
    let after = reader.get(&since);
    assert_eq!(
        (&after["tags"]["is_whole"], &after["tags"]["erasures"]),
        (&json!(true), &json!(1))
    );
}

#[test]
fn a_model_that_expects_far_more_error_is_held_back_until_the_user_insists() {
    let folder = tempfile::tempdir().unwrap();
    let site = folder.path();
    succeeds(site, "sim uwb-room --out .");
    succeeds(site, "train .");
    let model = fs::read(site.join("model.plils")).unwrap();
    // The survey was made again, with the tag's height in centimetres.
    let survey = fs::read_to_string(site.join("survey.csv")).unwrap();
    let in_cm = |row: &str| {
        let mut cells: Vec<_> = row.split(',').collect();
        cells[4] = if cells[4] == "z_m" { "z_m" } else { "100" };
        cells.join(",") + "\n"
    };
    fs::write(
        site.join("survey.csv"),
        String::from_iter(survey.lines().map(in_cm)),
    )
    .unwrap();

    let reader = Reader::start(site, "--port absent");
    reader.post("POST model/train", &Value::Null);
    reader.shows("page", "/model/failure/is_held_back", true);
    assert_eq!(fs::read(site.join("model.plils")).unwrap(), model);
    reader.post("POST model/train?insist=true", &Value::Null);
    let state = reader.shows("page", "/model/has_previous", true);
    assert_eq!(state["model"]["failure"], Value::Null);
}

#[test]
fn train_asks_about_an_anchor_that_was_moved_after_the_survey_until_it_is_told() {
    let site = rig::site("");
    let _receiver = Receiver::plug_in(&site.path().join("north"), &[(7, WEST)]);
    let reader = Reader::start(site.path(), "--port north");
    for (number, y_m) in (1..).zip([0.5, 1.5, 2.5, 3.5]) {
        let task = json!({ "tag": "7", "at": { "x_m": 1, "y_m": y_m }, "samples": 3 });
        reader.post("POST survey/recording", &task);
        reader.shows("page", "/survey/outcome/number", number);
    }
    let mut anchors = rig::anchor_rows();
    anchors[0].position.as_mut().unwrap().x_m += 1.5;
    plils_site::anchors::write(&site.path().join("anchors.csv"), &anchors).unwrap();
    reader.shows("page", "/survey/summary/displacements/0/shift_m", 1.5);
    assert!(
        record(&reader, "", Value::Null)
            .1
            .contains("first say whether")
    );

    let warns = |flags: &str| {
        let output = plils(site.path(), &format!("train . {flags}"))
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stderr)
            .unwrap()
            .contains("--moved R1")
    };
    assert_eq!(
        ["", "", "--moved r1", ""].map(warns),
        [true, true, false, false]
    );
    reader.shows("page", "/survey/summary/outdated", 3);
}
