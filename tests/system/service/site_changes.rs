//! Sites that are wrong, or that change under a running reader.

use std::fs;

use plils::files::anchors;
use serde_json::json;

use super::rig::{self, EAST, Reader, Receiver, WEST};
use crate::support::{fails, succeeds};

#[test]
fn check_and_run_refuse_alike() {
    let site = rig::site("");
    assert!(succeeds(site.path(), "check .").contains("10 anchor(s), 2 zone(s)"));
    rig::configure(site.path(), "\n[history]\nkeep_dyas = 3");
    for command in ["check .", "run . --port north"] {
        let refusal = fails(site.path(), command);
        assert!(
            refusal.contains("site.toml, line 3, `history.keep_dyas`"),
            "{refusal}"
        );
    }
}

#[test]
fn a_site_with_no_input_yet_is_served_and_says_so() {
    let site = rig::site("");
    let reader = Reader::start(site.path(), "");
    reader.process.logs("give --port");
    assert!(
        reader
            .get("health")
            .to_string()
            .contains("there is no input")
    );
}

#[test]
fn with_no_site_toml_to_add_an_input_to_run_asks_for_a_port() {
    let site = rig::site("");
    fs::remove_file(site.path().join("site.toml")).unwrap();
    assert!(fails(site.path(), "run .").contains("give --port"));
}

#[test]
fn a_model_that_does_not_match_is_named_and_not_used() {
    let site = rig::site("radio.channels = [40]");
    let mut rows = rig::anchor_rows();
    rows[1].position.x_m += 1.5;
    let removed = rows.pop().unwrap().name;
    anchors::write(&site.path().join("anchors.csv"), &rows).unwrap();
    let refusal = fails(site.path(), "check .");
    for part in [
        "model.plils does not match",
        "has moved by 1.50 m",
        &format!("`{removed}` is not in"),
        "and are [40]",
    ] {
        assert!(refusal.contains(part), "{refusal}");
    }
    let reader = Reader::start(site.path(), "--port north");
    reader.process.logs("model.plils does not match");
    assert_eq!(reader.get("health")["model"]["trained"], false);
}

#[test]
fn changes_are_taken_up_and_bad_ones_leave_the_old_in_place() {
    let site = rig::site("inputs = [{ port = 'north' }]");
    let (config, model) = (
        site.path().join("site.toml"),
        site.path().join("model.plils"),
    );
    let trained = fs::read(&model).unwrap();
    fs::remove_file(&model).unwrap();
    let _north = Receiver::plug_in(&site.path().join("north"), &[(7, WEST)]);
    let _south = Receiver::plug_in(&site.path().join("south"), &[(8, EAST)]);
    let reader = Reader::start(site.path(), "");
    reader.shows("tags/7", "/zones", json!(["west"]));

    fs::write(&model, &trained).unwrap();
    reader.shows("health", "/model/trained", true);
    fs::write(&model, &trained[..100]).unwrap();
    assert_eq!(
        reader.shows("health", "/problems/0/part", "model")["model"]["trained"],
        true
    );
    fs::write(&config, "[[zones]\n").unwrap();
    reader.shows("health", "/problems/0/part", "site");
    reader.stream("", &[]).next_of("fix");
    assert_eq!(reader.events(), ["7 entry west moved"]);

    // Anchors in another order are still the model's.
    let mut rows = rig::anchor_rows();
    rows.reverse();
    anchors::write(&site.path().join("anchors.csv"), &rows).unwrap();
    fs::write(&model, &trained).unwrap();
    let inputs = "inputs = [{ port = 'north' }, { port = 'south' }]";
    fs::write(
        &config,
        format!("{inputs}{}", rig::ZONES.replace("west", "door")),
    )
    .unwrap();
    reader.shows("tags/7", "/zones", json!(["door"]));
    reader.shows("tags/8", "/zones", json!(["east"]));
    reader.shows("health", "/status", "ok");
    assert_eq!(reader.events()[1], "7 exit west zone_removed");
}
