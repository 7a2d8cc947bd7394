//! Boards that are managed where they hang: `plils node`, the reader and the simulated firmware.

use std::fs;
use std::path::Path;

use serde_json::json;
use tempfile::TempDir;

use super::rig::{Process, Reader, eventually};
use crate::support::{fails, plils, succeeds};

const DIGITS: &str = "5f1c0e9ab37d42e68c90d1f2a4b6c7e3";

/// A simulated site that has a key of its own.
fn keyed_site() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    succeeds(folder.path(), "sim paper-room --out .");
    let key = format!("version = 1\nkey = \"{DIGITS}\"\n");
    fs::write(folder.path().join("network.key"), key).unwrap();
    folder
}

fn boards(folder: &Path, arguments: &str) -> Process {
    let arguments = format!("sim paper-room --pty receiver {arguments}");
    let boards = Process::start(&mut plils(folder, &arguments));
    boards.logs("Serving");
    boards
}

#[test]
fn boards_are_watched_and_changed_through_the_reader_and_the_key_shows_nowhere() {
    let folder = keyed_site();
    let here = folder.path();
    assert!(fails(here, "node status .").contains("start `plils run .`"));
    let _boards = boards(here, "--key network.key --speed 3");
    let reader = Reader::start(here, "--port receiver");

    let status = eventually(|| match succeeds(here, "node status .") {
        table if table.matches("reporting").count() == 10 => Ok(table),
        table => Err(table),
    });
    assert!(status.contains("is in step, and admits 100%"), "{status}");
    assert!(succeeds(here, "node identify . --anchor r4").contains("reference 4 will flicker"));
    assert!(fails(here, "node identify . --tag 9").contains("knows no target 9"));
    assert_eq!(
        reader.post("POST network/reference/11/blink", &json!({})).0,
        404
    );

    assert!(fails(here, "node pace . 2-3 --listen-ms 320").contains("no pace for tag 2"));
    succeeds(here, "node pace . 2-3 --report-every 2 --listen-ms 320");
    reader.shows("network", "/tags_to_change", json!([2, 3]));
    reader.shows("network", "/tags_to_change", json!([]));

    let mut shown = status + &reader.process.log();
    for path in ["network", "health", "site", "tags"] {
        shown += &reader.get(path).to_string();
    }
    shown += &reader.ask("GET /metrics", &[]).1;
    assert!(!shown.contains(DIGITS));
    assert_eq!(reader.ask("GET /network.key", &[]).0, 404);
}

#[test]
fn a_site_with_a_key_does_not_believe_boards_with_the_simulators() {
    let folder = keyed_site();
    let _boards = boards(folder.path(), "--speed 3");
    let reader = Reader::start(folder.path(), "--port receiver");
    reader.process.logs("not the one in network.key");
    let tags = reader.get("tags").to_string();
    assert_eq!(tags.matches("never_heard").count(), 3, "{tags}");
}
