//! Simulated sites as each format version wrote them, which every later release must open whole.
//!
//! Never regenerate `tests/stored`. A new version gets a new folder there, and a migration.

use std::fs;
use std::path::{Path, PathBuf};

use plils::tracking::history::{self, History};
use plils_protocol::settings::RoleKind;
use plils_site::Site;
use plils_site::boards::Register;
use plils_site::model::ModelFile;
use tempfile::TempDir;

use crate::support::succeeds;

/// Room for a better search, and none for a misread model.
const TOLERANCE_M: f64 = 0.05;

fn files(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).unwrap();
    entries.map(|entry| entry.unwrap().path())
}

/// A copy, since opening may migrate.
fn stored(site: &str) -> TempDir {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored");
    let copy = TempDir::new().unwrap();
    for file in files(&source.join(site)) {
        fs::copy(&file, copy.path().join(file.file_name().unwrap())).unwrap();
    }
    copy
}

fn coordinates_m(fixes: &str) -> Vec<f64> {
    let rows = fixes.lines().skip(1);
    let cells = rows.flat_map(|row| row.split(',').skip(2).take(2));
    cells.map(|cell| cell.parse().unwrap()).collect()
}

#[test]
fn models_give_the_fixes_that_they_gave() {
    for (name, model_count) in [
        ("1/power-levels", 5),
        ("1/ranges", 4),
        ("2/power-levels", 1),
        ("2/ranges", 3),
    ] {
        let site = stored(name);
        let is_model = |file: &PathBuf| file.extension().is_some_and(|it| it == "plils");
        let models: Vec<_> = files(site.path()).filter(is_model).collect();
        assert_eq!(models.len(), model_count);
        for model in models {
            let file = model.file_name().unwrap().display();
            let arguments = format!("locate --model {file} test.csv --no-filter");
            let now_m = coordinates_m(&succeeds(site.path(), &arguments));
            let then = fs::read_to_string(model.with_extension("fixes.csv")).unwrap();
            let then_m = coordinates_m(&then);
            assert_eq!(now_m.len(), then_m.len());
            for (now_m, then_m) in now_m.iter().zip(then_m) {
                assert!((now_m - then_m).abs() < TOLERANCE_M, "{name}/{file}");
            }
        }
    }
}

#[test]
fn models_still_say_what_their_survey_found() {
    for (site, model, words) in [
        (
            "2/power-levels",
            "swapped",
            "`R1` and `R6` seem to be swapped",
        ),
        ("2/ranges", "swapped", "`0` and `1` seem to be swapped"),
        (
            "2/ranges",
            "misplaced",
            "`2` seems to be misplaced by 2.0 m",
        ),
        ("2/ranges", "feet", "wrong unit, feet"),
    ] {
        let path = stored(site);
        let model = ModelFile::read(&path.path().join(model).with_extension("plils"))
            .unwrap()
            .model;
        let said = model.findings()[0].describe(model.layout());
        assert!(said.contains(words), "{said}");
    }
}

#[test]
fn history_keeps_every_fix_and_event() {
    for name in ["1/power-levels", "2/history"] {
        let site = stored(name);
        assert_exports_as_it_did(&site);
        // This is how a reader opens it, and upgrades it.
        History::create(&site.path().join(history::FILE_NAME)).unwrap();
        assert_exports_as_it_did(&site);
    }
}

fn assert_exports_as_it_did(site: &TempDir) {
    for (flag, file) in [
        ("", "history.fixes.csv"),
        ("--events", "history.events.csv"),
    ] {
        let now = succeeds(site.path(), &format!("history . export {flag}"));
        let then = fs::read_to_string(site.path().join(file)).unwrap();
        assert_eq!(now.lines().count(), then.lines().count());
        // Later releases may add columns at the end.
        for (now, then) in now.lines().zip(then.lines()) {
            assert!(format!("{now},").starts_with(&format!("{then},")), "{now}");
        }
    }
}

#[test]
fn settings_and_boards_are_read() {
    let folder = stored("1/power-levels");
    succeeds(folder.path(), "check .");
    let site = Site::open(folder.path()).unwrap();
    assert_eq!((site.anchors.len(), site.config.zones.len()), (4, 1));
    let register = Register::read(&site).unwrap();
    assert_eq!(register.holder(RoleKind::Receiver, 1), Some(2_952_117_201));
}
