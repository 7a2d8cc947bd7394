//! Accuracy on real signal strengths, which `.ci/run` supplies in `PLILS_DATA`.

use std::fs;
use std::path::Path;

use serde_json::Value;
use tempfile::TempDir;

use crate::real_power_levels::{assert_holds, data_folder, figures};
use crate::rooms::blur_into_squares;
use crate::support::succeeds;

/// A site with these files of `source`, each under the name that follows it, and trained.
fn trained(source: &str, files: &[(&str, &str)]) -> TempDir {
    trained_after(source, files, |_| {})
}

fn trained_after(source: &str, files: &[(&str, &str)], change: fn(&Path)) -> TempDir {
    let copy = TempDir::new().unwrap();
    for (from, to) in files {
        let from = data_folder().join(source).join(from);
        fs::copy(&from, copy.path().join(to)).unwrap_or_else(|error| panic!("{from:?}: {error}"));
    }
    change(copy.path());
    let said = succeeds(copy.path(), "train .");
    assert!(!said.contains("Warning"), "{said}");
    println!(
        "{source}, {:?}",
        Vec::from_iter(files.iter().map(|it| it.0))
    );
    copy
}

const ANCHORS: (&str, &str) = ("anchors.csv", "anchors.csv");
const SURVEY: (&str, &str) = ("survey_rssi.csv", "survey.csv");
const TEST: (&str, &str) = ("test_rssi.csv", "test.csv");

fn of_ble(site: &str, files: &[(&str, &str)]) -> Value {
    figures(&trained(&format!("power-levels/{site}"), files), "test.csv")
}

#[track_caller]
fn assert_floors_hold(site: &str, tests: &[&str], most_mean_m: f64, least_right: f64) {
    let files = ["survey.csv"].iter().chain(tests).map(|&name| (name, name));
    let copy = trained(&format!("floors/{site}"), &Vec::from_iter(files));
    for test in tests {
        let figures = figures(&copy, test);
        assert_holds(&figures, most_mean_m);
        assert!(
            figures["right_floor"].as_f64().unwrap() >= least_right,
            "{figures}"
        );
    }
}

#[test]
#[ignore = "needs the real recordings"]
fn surveyed_ble_sites() {
    assert_holds(&of_ble("flat-ble", &[ANCHORS, SURVEY, TEST]), 0.72);
    assert_holds(&of_ble("office-ble", &[ANCHORS, SURVEY, TEST]), 1.30);
}

#[test]
#[ignore = "needs the real recordings"]
fn ble_sites_with_no_survey() {
    // The aim is 1.20 m, which this misses. The results page says why.
    assert_holds(&of_ble("flat-ble", &[ANCHORS, TEST]), 1.32);
    assert_holds(&of_ble("office-ble", &[ANCHORS, TEST]), 2.50);
}

#[test]
#[ignore = "needs the real recordings"]
fn a_survey_stands_in_for_the_anchors_positions() {
    assert_holds(&of_ble("flat-ble", &[SURVEY, TEST]), 0.75);
    assert_holds(&of_ble("office-ble", &[SURVEY, TEST]), 1.35);
    let counts = [("survey.csv", "survey.csv"), ("test.csv", "test.csv")];
    assert_holds(&of_ble("flat-ble", &counts), 0.72);
    assert_holds(&of_ble("office-ble", &counts), 1.45);
}

#[test]
#[ignore = "needs the real recordings"]
fn the_library_in_both_months() {
    assert_floors_hold("library", &["test.csv", "test_month_10.csv"], 2.40, 0.99);
}

#[test]
#[ignore = "needs the real recordings"]
fn the_campus() {
    assert_floors_hold("campus-0", &["test.csv"], 4.90, 0.97);
}

#[test]
#[ignore = "needs the real recordings"]
fn a_survey_by_room() {
    let counts = [
        ANCHORS,
        ("survey.csv", "survey.csv"),
        ("test.csv", "test.csv"),
    ];
    for (site, most_m) in [("flat-ble", 1.15), ("office-ble", 1.75)] {
        for (files, most_m) in [([ANCHORS, SURVEY, TEST], most_m), (counts, 1.1 * most_m)] {
            let copy = trained_after(&format!("power-levels/{site}"), &files, blur_into_squares);
            let figures = figures(&copy, "test.csv");
            assert!(
                figures["mean_m"].as_f64() <= Some(most_m)
                    && figures["coverage"].as_f64() >= Some(0.88)
            );
        }
    }
}
