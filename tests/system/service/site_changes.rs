//! Sites that are wrong, or that change under a running reader.

use std::fs;
use std::path::Path;
use std::time::Duration;

use plils::ingest::time::Utc;
use plils::tracking::history::{History, Record};
use plils::tracking::{Cause, Crossing, Direction, Event, Notice};
use plils_site::anchors;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::rig::{self, EAST, Reader, Receiver, WEST, eventually};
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
    reader.process.logs("start with --port");
    assert!(
        reader
            .get("health")
            .to_string()
            .contains("there is no input")
    );
}

#[test]
fn a_site_needs_no_site_toml_to_be_fed_but_an_empty_folder_is_refused() {
    let site = rig::site("");
    fs::remove_file(site.path().join("site.toml")).unwrap();
    let reader = Reader::start(site.path(), "");
    reader.process.logs("post to /api/v1/observations");
    let empty = tempfile::tempdir().unwrap();
    assert!(fails(empty.path(), "run .").contains("`plils init` starts a site"));
}

#[test]
fn a_model_that_does_not_match_is_named_and_not_used() {
    let site = rig::site("radio.channels = [40]");
    let mut rows = rig::anchor_rows();
    rows[1].position.as_mut().unwrap().x_m += 1.5;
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

/// Waits until health has a problem with `text` in it.
#[track_caller]
fn complains(reader: &Reader, headers: &[&str], text: &str) {
    eventually(|| {
        let health: Value = reader.ask("GET /api/v1/health", headers).1.parse().unwrap();
        let problems = health["problems"].to_string();
        problems.contains(text).then_some(()).ok_or(problems)
    });
}

#[test]
fn settings_that_vanish_leave_the_running_ones_in_force() {
    const BEARER: [&str; 1] = ["Authorization: Bearer a-long-token"];
    let site = rig::site("");
    let (config, anchors) = (
        site.path().join("site.toml"),
        site.path().join("anchors.csv"),
    );
    let head = format!("{}[history]\nkeep_days = 365\n", rig::ZONES);
    let whole = format!("{head}[http]\ntoken = 'a-long-token'\n");
    fs::write(&config, &whole).unwrap();
    let mut reader = Reader::start(site.path(), "--port north");
    let drawing = reader.ask("GET /api/v1/site", &BEARER);
    let holds = |expected| {
        complains(&reader, &BEARER, expected);
        assert_eq!(reader.ask("GET /api/v1/site", &[]).0, 401);
        assert_eq!(reader.ask("GET /api/v1/site", &BEARER), drawing);
    };
    fs::remove_file(&config).unwrap();
    holds("site.toml is missing");
    for (text, expected) in [
        ("# keep_days = 365\n", "site.toml has no settings left"),
        (&head[..head.len() - 3], "seems half written"),
        (&head, "has lost its `http.token`"),
        (&whole.replace("keep_days = 365", ""), "`history.keep_days`"),
    ] {
        fs::write(&config, text).unwrap();
        holds(expected);
    }
    fs::write(&config, &whole).unwrap();
    fs::rename(&anchors, site.path().join("moved")).unwrap();
    holds("anchors.csv is missing");
    fs::rename(site.path().join("moved"), &anchors).unwrap();

    // Nor does a restart open the site up. Saying so does.
    reader.process.end_with(Signal::TERM);
    fs::write(&config, &head).unwrap();
    for command in ["check .", "run . --port north --listen 0"] {
        assert!(fails(site.path(), command).contains("write the line `token = \"\"`"));
    }
    fs::write(&config, format!("{head}[http]\ntoken = ''")).unwrap();
    let reader = Reader::start(site.path(), "--port north");
    assert_eq!(reader.ask("GET /api/v1/site", &[]), drawing);
}

fn store_an_event_of_last_season(folder: &Path) {
    let crossing = Crossing {
        time: Utc::now().minus(Duration::from_secs(100 * 86_400)),
        tag: "7".into(),
        zone: "west".into(),
        direction: Direction::Exit,
        cause: Cause::Moved,
    };
    let mut history = History::create(&folder.join("history.sqlite")).unwrap();
    let event = Event { id: 1, crossing };
    history
        .append(&[Record::Notice(Notice::Zone(event))])
        .unwrap();
}

#[test]
fn a_start_without_the_settings_keeps_the_history_that_they_kept() {
    use plils::service::{Deployment, Overrides};
    let keep_days = |folder: &Path| {
        let deployment = Deployment::load(folder, Overrides::default()).unwrap();
        deployment.site.config.history.keep_days
    };
    // With nothing to tell the old limit, as in a folder that an earlier release served.
    let site = rig::site("");
    store_an_event_of_last_season(site.path());
    fs::remove_file(site.path().join("site.toml")).unwrap();
    assert!(keep_days(site.path()) > 365.0);

    rig::configure(site.path(), "history.keep_days = 365");
    let mut reader = Reader::start(site.path(), "--port north");
    reader.process.end_with(Signal::TERM);
    for cut_short in ["", rig::ZONES, "history.keep_days = 3"] {
        fs::write(site.path().join("site.toml"), cut_short).unwrap();
        assert_eq!(keep_days(site.path()), 365.0);
    }
    let reader = Reader::start(site.path(), "--port north");
    complains(&reader, &[], "has lost its `history.keep_days`");
    assert_eq!(reader.events(), ["7 exit west moved"]);

    rig::configure(site.path(), "history.keep_days = 30");
    reader.process.logs("the site was read again");
    assert!(!reader.get("health").to_string().contains("keep_days"));
    assert_eq!(keep_days(site.path()), 30.0);
}

#[test]
fn history_stays_off_when_the_file_loses_its_end_and_comes_on_by_an_edit() {
    use plils::service::{Deployment, Overrides};
    let site = rig::site("");
    let write = |text: &str| fs::write(site.path().join("site.toml"), text).unwrap();
    write("name = 'a'\nhistory.enabled = false\n");
    let running = Deployment::load(site.path(), Overrides::default()).unwrap();
    write("name = 'a'\n");
    let refusal = running.reload().unwrap_err().to_string();
    assert!(refusal.contains("`enabled = true`"), "{refusal}");
    write("name = 'a'\n# history.enabled = false\n");
    assert!(running.reload().unwrap().site.config.history.enabled);
}

#[test]
fn a_damaged_model_does_not_stop_a_start() {
    let site = rig::site("");
    let model = site.path().join("model.plils");
    let trained = fs::read(&model).unwrap();
    fs::write(&model, &trained[..100]).unwrap();
    assert!(fails(site.path(), "check .").contains("damaged"));
    let _receiver = Receiver::plug_in(&site.path().join("north"), &[(7, WEST)]);
    let reader = Reader::start(site.path(), "--port north");
    complains(&reader, &[], "model.plils: the model file is damaged");
    reader.shows("tags/7", "/zones", json!(["west"]));
    fs::write(&model, &trained).unwrap();
    reader.shows("health", "/model/trained", true);
}
