//! What a running reader notices of UWB anchors, and of a tag that leaves.

use std::io::Write;
use std::time::Duration;
use std::{fs, thread};

use serde_json::Value;
use tempfile::TempDir;

use super::rig::{Pty, Reader, ZONES, eventually};
use crate::support::{mauwb_lines, succeeds, uwb_site};

struct Rig {
    site: TempDir,
    port: Pty,
    reader: Reader,
}

impl Rig {
    fn start(site: TempDir) -> Self {
        let port = Pty::plug_in(&site.path().join("tag"));
        let reader = Reader::start(site.path(), "--port tag");
        Self { site, port, reader }
    }

    /// Sends rounds of a tag at `at`, ten a second, until `is_done` likes the answer to `path`.
    #[track_caller]
    fn sends_until(
        &mut self,
        at: [f64; 2],
        spoil: fn(&mut [i32; 4]),
        path: &str,
        is_done: impl Fn(&Value) -> bool,
    ) -> Value {
        let log = mauwb_lines(at, 256, spoil);
        let mut lines = log.split_inclusive('\n').cycle();
        eventually(|| {
            let line = lines.next().unwrap();
            self.port.device.write_all(line.as_bytes()).unwrap();
            thread::sleep(Duration::from_millis(50));
            let answer = self.reader.get(path);
            if is_done(&answer) {
                Ok(answer)
            } else {
                Err(answer.to_string())
            }
        })
    }

    #[track_caller]
    fn reports(&mut self, spoil: fn(&mut [i32; 4]), words: &str) -> Value {
        let has_words = |health: &Value| health["problems"].to_string().contains(words);
        let health = self.sends_until([1.0, 1.5], spoil, "health", has_words);
        assert_eq!(health["status"], "degraded");
        health
    }

    #[track_caller]
    fn places(&mut self, at: [f64; 2], status: &str, zones: &str) {
        let is_so = |tags: &Value| {
            let tags = tags.to_string();
            tags.contains(&format!(r#""status":"{status}""#))
                && tags.contains(&format!(r#""zones":{zones}"#))
        };
        self.sends_until(at, |_| {}, "tags", is_so);
    }
}

#[test]
fn a_dead_anchor_is_named() {
    let health =
        Rig::start(uwb_site("")).reports(|ranges_cm| ranges_cm[0] = 0, "`0` has fallen silent");
    assert_eq!(health["anchors"][0]["state"], "silent");
}

#[test]
fn swapped_anchors_are_named_once() {
    let mut rig = Rig::start(uwb_site(""));
    let health = rig.reports(
        |ranges_cm| ranges_cm.swap(0, 1),
        "`0` and `1` seem to be swapped",
    );
    assert_eq!(health["anchors"][0]["state"], "suspect");
    assert_eq!(health["problems"].as_array().unwrap().len(), 1);
}

#[test]
fn wild_ranges_are_counted_and_many_are_a_problem() {
    let mut rig = Rig::start(uwb_site(""));
    let health = rig.reports(|ranges_cm| ranges_cm[2] = 90_000, "many ranges are wild");
    assert!(health["wild_ranges"].as_u64() >= Some(10));
    assert!(
        rig.reader
            .ask("GET /metrics", &[])
            .1
            .contains("plils_wild_ranges_total")
    );
}

#[test]
fn a_tag_that_leaves_is_outside_and_in_no_zone_until_the_outline_takes_it_in() {
    let site = uwb_site(ZONES);
    succeeds(site.path(), "train .");
    let mut rig = Rig::start(site);
    rig.places([6.0, 2.0], "ok", r#"["east"]"#);
    rig.places([15.0, 2.0], "outside", "[]");
    assert!(
        rig.reader
            .ask("GET /metrics", &[])
            .1
            .contains("plils_tags_outside 1")
    );

    // The model still holds the old outline.
    let path = rig.site.path().join("site.toml");
    let wider = fs::read_to_string(&path)
        .unwrap()
        .replace("[7, 0], [7, 5],", "[20, 0], [20, 5],");
    fs::write(path, wider).unwrap();
    rig.places([15.0, 2.0], "ok", "[]");
}
