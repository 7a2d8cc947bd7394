//! Accuracy on real UWB recordings, which `.ci/run` supplies in `PLILS_DATA`.

use std::fs;

use serde_json::Value;
use tempfile::TempDir;

use crate::placing::aligned_error_m;
use crate::real_power_levels::data_folder;
use crate::support::succeeds;

const SITES: [&str; 3] = ["trolley-lab", "labyrinth", "outdoor-cluster"];

/// A copy of these files of the site, with its anchors and its test file.
fn copy_of(site: &str, files: &[&str]) -> TempDir {
    let copy = TempDir::new().unwrap();
    for name in files.iter().chain(&["anchors.csv", "test.csv"]) {
        let source = data_folder().join("ranges").join(site).join(name);
        fs::copy(&source, copy.path().join(name))
            .unwrap_or_else(|error| panic!("{source:?}: {error}"));
    }
    copy
}

/// Trains on these files of the site, and gives the figures of its test file.
fn evaluate(site: &str, files: &[&str], train: &str, evaluate: &str) -> Value {
    let copy = copy_of(site, files);
    succeeds(copy.path(), &format!("train . {train}"));
    let arguments = format!("evaluate --model model.plils test.csv --json {evaluate}");
    let json = succeeds(copy.path(), &arguments);
    print!("{site} {files:?} {train} {evaluate} {json}");
    serde_json::from_str(&json).unwrap()
}

fn number(figures: &Value, key: &str) -> f64 {
    figures[key].as_f64().unwrap()
}

#[test]
#[ignore = "needs the recordings in PLILS_DATA"]
fn robust_with_a_survey() {
    for (flag, most_m) in [
        ("", [0.060, 0.080, 0.33]),
        ("--no-filter", [0.067, 0.086, 0.44]),
    ] {
        for (site, most_m) in SITES.into_iter().zip(most_m) {
            let figures = evaluate(site, &["survey.csv"], "", flag);
            assert!(number(&figures, "mean_m") <= most_m, "{figures}");
            assert!(
                (0.88..=0.99).contains(&number(&figures, "coverage")),
                "{figures}"
            );
            let is_complete = figures["fixes"] == figures["observations"];
            assert!(is_complete || !flag.is_empty(), "{figures}");
        }
    }
}

#[test]
#[ignore = "needs the recordings in PLILS_DATA"]
fn robust_from_the_anchors_alone() {
    for (site, most_m) in SITES.into_iter().zip([0.087, 0.104, 0.335]) {
        let figures = evaluate(site, &[], "--method robust", "");
        assert!(number(&figures, "mean_m") <= most_m, "{figures}");
        assert!(number(&figures, "coverage") >= 0.88, "{figures}");
    }
}

#[test]
#[ignore = "needs the recordings in PLILS_DATA"]
fn the_papers_soft_vote() {
    for (site, most_m) in SITES.into_iter().zip([0.076, 0.106, 1.0]) {
        let figures = evaluate(site, &["survey.csv"], "--method soft-vote", "");
        assert!(number(&figures, "mean_m") <= most_m, "{figures}");
        assert!(number(&figures, "coverage") >= 0.88, "{figures}");
    }
}

#[test]
#[ignore = "needs the recordings in PLILS_DATA"]
fn the_anchors_are_found_from_the_ranges_alone() {
    for (site, most_m) in SITES.into_iter().zip([0.06, 0.15, 0.06]) {
        let copy = copy_of(site, &[]);
        let [found, truth] = ["anchors.csv", "truth.csv"].map(|name| copy.path().join(name));
        fs::rename(&found, &truth).unwrap();
        succeeds(copy.path(), "place . test.csv");
        let error_m = aligned_error_m(&found, &truth);
        println!("{site}: anchors within {error_m:.3} m");
        assert!(error_m <= most_m);
    }
}
