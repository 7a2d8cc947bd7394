//! Accuracy on real recordings, which `.ci/run` supplies in `PLILS_DATA`.

use std::path::{Path, PathBuf};
use std::{env, fs};

use plils_engine::Filtering;
use plils_site::model::ModelFile;
use plils_site::observations::read_samples;
use serde_json::Value;
use tempfile::TempDir;

use crate::support::succeeds;

/// A relative `PLILS_DATA` starts at the workspace's root.
pub fn data_folder() -> PathBuf {
    let data = env::var_os("PLILS_DATA").unwrap_or("../shared/data".into());
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    root.join(data)
}

fn site_folder(site: &str) -> PathBuf {
    data_folder().join("power-levels").join(site)
}

/// Trains on the site's survey, and gives the figures of its test file, alone and filtered.
fn evaluate(site: &str, method: &str) -> [Value; 2] {
    let copy = trained_copy(site, method);
    ["--no-filter", ""].map(|flag| figures(&copy, &format!("test.csv {flag}")))
}

pub fn figures(copy: &TempDir, arguments: &str) -> Value {
    let command = format!("evaluate --model model.plils --json {arguments}");
    let json = succeeds(copy.path(), &command);
    print!("{arguments} {json}");
    serde_json::from_str(&json).unwrap()
}

fn copy_of(site: &str) -> TempDir {
    let copy = TempDir::new().unwrap();
    for name in ["anchors.csv", "survey.csv", "test.csv"] {
        let source = site_folder(site).join(name);
        fs::copy(&source, copy.path().join(name))
            .unwrap_or_else(|error| panic!("{source:?}: {error}"));
    }
    copy
}

/// Keeps the header of a file, and the rows whose x and y `keep` likes.
fn keep_rows(path: &Path, keep: impl Fn([f64; 2]) -> bool) {
    let is_kept = |row: &&str| {
        let cells: Vec<_> = row.split(',').map(str::parse::<f64>).collect();
        !matches!(cells[2..], [Ok(x_m), Ok(y_m), ..] if !keep([x_m, y_m]))
    };
    let whole = fs::read_to_string(path).unwrap();
    let rows: String = whole.split_inclusive('\n').filter(is_kept).collect();
    fs::write(path, rows).unwrap();
}

fn trained_copy(site: &str, method: &str) -> TempDir {
    let copy = copy_of(site);
    let said = succeeds(copy.path(), &format!("train . --method {method}"));
    assert!(!said.contains("Warning"), "{said}");
    println!("{site}, {method}");
    copy
}

#[track_caller]
pub fn assert_holds(figures: &Value, most_mean_m: f64) {
    assert!(
        figures["mean_m"].as_f64().unwrap() <= most_mean_m,
        "{figures}"
    );
    assert!(
        (0.88..=0.99).contains(&figures["coverage"].as_f64().unwrap()),
        "{figures}"
    );
}

#[test]
#[ignore = "needs the recordings in PLILS_DATA"]
fn the_papers_method() {
    for (site, most_mean_m) in [("flat-ble", 1.35), ("office-ble", 3.9)] {
        let [alone, _] = evaluate(site, "som-svm-bp");
        assert!(alone["mean_m"].as_f64().unwrap() <= most_mean_m, "{alone}");
        assert!(alone["coverage"].as_f64().unwrap() >= 0.88, "{alone}");
    }
}

#[test]
#[ignore = "needs the recordings in PLILS_DATA"]
fn the_default_method() {
    for (site, most_means_m) in [("flat-ble", [0.85, 0.70]), ("office-ble", [1.85, 1.37])] {
        for (figures, most_mean_m) in evaluate(site, "bayes").iter().zip(most_means_m) {
            assert_holds(figures, most_mean_m);
        }
    }
}

#[test]
#[ignore = "needs the recordings in PLILS_DATA"]
fn a_dead_anchor_does_not_push_tags_across_the_flat() {
    let copy = trained_copy("flat-ble", "bayes");
    let whole = fs::read_to_string(copy.path().join("test.csv")).unwrap();
    for number in 1..=6 {
        let dead = format!(",a{number},");
        let rows: String = (whole.split_inclusive('\n'))
            .filter(|row| !row.contains(&dead))
            .collect();
        fs::write(copy.path().join("dead.csv"), rows).unwrap();
        let figures = figures(&copy, "dead.csv");
        assert!(figures["mean_m"].as_f64().unwrap() <= 1.5, "{figures}");
        assert!(figures["coverage"].as_f64().unwrap() >= 0.88, "{figures}");
    }
}

/// Each site with the far corner of its floor.
const FLOORS: [(&str, [f64; 2]); 2] = [("flat-ble", [9.0, 7.2]), ("office-ble", [20.7, 17.7])];

#[test]
#[ignore = "needs the recordings in PLILS_DATA"]
fn with_no_survey_the_radius_holds_and_the_outline_does_little_harm() {
    for (site, [x_m, y_m]) in FLOORS {
        let copy = copy_of(site);
        fs::remove_file(copy.path().join("survey.csv")).unwrap();
        let outline = format!("outline = [[0, 0], [{x_m}, 0], [{x_m}, {y_m}], [0, {y_m}]]");
        let [bare_m, outlined_m] = [String::new(), outline].map(|config| {
            println!("{site} {config}");
            fs::write(copy.path().join("site.toml"), config).unwrap();
            succeeds(copy.path(), "train .");
            let both = ["test.csv --no-filter", "test.csv"].map(|it| figures(&copy, it));
            assert!(both.iter().all(|it| it["coverage"].as_f64() >= Some(0.85)));
            both[1]["mean_m"].as_f64().unwrap()
        });
        assert!(outlined_m < 1.1 * bare_m, "{outlined_m} against {bare_m}");
    }
}

#[test]
#[ignore = "needs the recordings in PLILS_DATA"]
fn the_radius_holds_in_the_half_of_a_site_that_was_not_surveyed() {
    for (site, corner) in FLOORS {
        for (axis, is_low) in [(0, true), (0, false), (1, true), (1, false)] {
            let copy = copy_of(site);
            let is_surveyed = |at: [f64; 2]| (at[axis] < corner[axis] / 2.0) == is_low;
            keep_rows(&copy.path().join("survey.csv"), is_surveyed);
            keep_rows(&copy.path().join("test.csv"), |at| !is_surveyed(at));
            let said = succeeds(copy.path(), "train .");
            assert!(!said.contains("Warning"), "{said}");
            for figures in ["test.csv --no-filter", "test.csv"].map(|it| figures(&copy, it)) {
                assert!(
                    figures["coverage"].as_f64() >= Some(0.88),
                    "{site}: {figures}"
                );
            }
        }
    }
}

#[test]
#[ignore = "needs the recordings in PLILS_DATA"]
fn a_tag_beyond_an_outline_of_half_the_site_seldom_misleads() {
    for (site, corner) in FLOORS {
        let (mut beyond, mut misleading) = (0, 0);
        for (axis, is_low) in [(0, true), (0, false), (1, true), (1, false)] {
            let (mut min, mut max, middle_m) = ([0.0; 2], corner, corner[axis] / 2.0);
            (if is_low { &mut max } else { &mut min })[axis] = middle_m;
            let outside_m = |at: [f64; 2]| (at[axis] - middle_m) * if is_low { 1.0 } else { -1.0 };
            let (copy, outline) = (
                copy_of(site),
                [min, [max[0], min[1]], max, [min[0], max[1]]],
            );
            let path = |name| copy.path().join(name);
            fs::write(path("site.toml"), format!("outline = {outline:?}")).unwrap();
            keep_rows(&path("survey.csv"), |at| outside_m(at) < 0.0);
            succeeds(copy.path(), "train .");

            let file = ModelFile::read(&path("model.plils")).unwrap();
            let mut locator = file.model.locator(Filtering::On);
            for sample in read_samples(&path("test.csv"), file.model.layout()).unwrap() {
                let (fix, truth) = (locator.locate(&sample.observation), sample.position);
                if let (Ok(fix), 1.5..) = (fix, outside_m([truth.x_m, truth.y_m])) {
                    beyond += 1;
                    misleading +=
                        u32::from(!fix.outside && fix.position.distance_m(truth) > fix.radius_m);
                }
            }
        }
        println!("{site}: {misleading} of {beyond} fixes mislead");
        assert!(beyond > 100 && 10 * misleading <= beyond);
    }
}
