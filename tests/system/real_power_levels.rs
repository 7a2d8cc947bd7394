//! Accuracy on real recordings, which `.ci/run` supplies in `PLILS_DATA`.

use std::path::{Path, PathBuf};
use std::{env, fs};

use serde_json::Value;
use tempfile::TempDir;

use crate::support::succeeds;

/// The site's folder. A relative `PLILS_DATA` starts at the workspace's root.
fn site_folder(site: &str) -> PathBuf {
    let data = env::var_os("PLILS_DATA").unwrap_or("../shared/data".into());
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    root.join(data).join("power-levels").join(site)
}

/// Trains on the site's survey, and gives the figures of its test file, alone and filtered.
fn evaluate(site: &str, method: &str) -> [Value; 2] {
    let copy = TempDir::new().unwrap();
    for name in ["anchors.csv", "survey.csv", "test.csv"] {
        let source = site_folder(site).join(name);
        fs::copy(&source, copy.path().join(name))
            .unwrap_or_else(|error| panic!("{source:?}: {error}"));
    }
    succeeds(copy.path(), &format!("train . --method {method}"));
    ["--no-filter", ""].map(|flag| {
        let json = succeeds(
            copy.path(),
            &format!("evaluate --model model.plils test.csv --json {flag}"),
        );
        print!("{site} {flag} {json}");
        serde_json::from_str(&json).unwrap()
    })
}

#[track_caller]
fn assert_holds(figures: &Value, most_mean_m: f64) {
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
