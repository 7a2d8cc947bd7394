//! `train`, `locate`, `evaluate` and `compare` on a table like the paper's.

use std::fmt::Write;
use std::fs;

use tempfile::TempDir;

use crate::support::{fails, succeeds};

/// A 4 × 4 m room with a reference in each corner, whose MRPL rises with distance.
fn mrpl_site() -> TempDir {
    let mut table = "x_m,y_m,r1,r2,r3,r4\n".to_owned();
    for cell in 0..64 {
        let (x_m, y_m) = (
            0.25 + 0.5 * f64::from(cell % 8),
            0.25 + 0.5 * f64::from(cell / 8),
        );
        for wobble_m in [-0.2, 0.0, 0.2] {
            let codes = [(0., 0.), (4., 0.), (4., 4.), (0., 4.)].map(|(ax_m, ay_m)| {
                let distance_m = f64::hypot(x_m - ax_m, y_m - ay_m) + wobble_m;
                ["8", "10", "12", "14", "0"][(distance_m / 1.2) as usize]
            });
            writeln!(table, "{x_m},{y_m},{}", codes.join(",")).unwrap();
        }
    }
    let site = TempDir::new().unwrap();
    fs::write(site.path().join("survey.csv"), table).unwrap();
    site
}

#[test]
fn a_plain_mrpl_table_is_enough_to_train_and_locate() {
    let site = mrpl_site();
    let site = site.path();
    assert!(succeeds(site, "train .").contains("Expect a mean error"));
    let json = succeeds(site, "evaluate --model model.plils survey.csv --json");
    let accuracy: serde_json::Value = serde_json::from_str(&json).unwrap();
    assert_eq!(accuracy["fixes"], 192);
    assert!(accuracy["mean_m"].as_f64().unwrap() < 0.6, "{accuracy}");

    fs::write(
        site.join("live.csv"),
        "tag,r1,r2,r3,r4\n=cart,8,14,0,14\nlost,0,0,0,0\n",
    )
    .unwrap();
    let fixes = succeeds(site, "locate --model model.plils live.csv");
    let lines: Vec<_> = fixes.lines().collect();
    assert_eq!(lines[0], "time_s,tag,x_m,y_m,radius_m,status");
    assert!(
        lines[1].starts_with(",'=cart,0.") && lines[1].ends_with(",ok"),
        "{fixes}"
    );
    assert_eq!(lines[2], ",lost,,,,nothing_heard");

    let table = succeeds(site, "compare . --test survey.csv");
    for method in ["som-svm-bp", "bp", "cmtl", "landmarc"] {
        assert!(table.contains(&format!("\n{method}, alone")), "{table}");
    }
}

#[test]
fn the_seed_decides_the_model_file() {
    let site = mrpl_site();
    let trained = |seed: u32| {
        succeeds(site.path(), &format!("train . --seed {seed} --set k=3"));
        fs::read(site.path().join("model.plils")).unwrap()
    };
    assert_eq!(trained(1), trained(1));
    assert_ne!(trained(1), trained(2));
}

#[test]
fn a_damaged_or_newer_model_is_named() {
    let site = mrpl_site();
    let site = site.path();
    succeeds(site, "train . --method landmarc");
    let model = fs::read(site.join("model.plils")).unwrap();
    let with_byte = |at: usize, byte: u8| {
        let mut changed = model.clone();
        changed[at] = byte;
        changed
    };
    for (bytes, cause) in [
        (with_byte(100, !model[100]), "damaged"),
        (model[..model.len() / 2].to_vec(), "damaged"),
        (Vec::new(), "damaged"),
        (with_byte(8, 200), "version 200, which is newer"),
        (b"x_m,y_m".to_vec(), "not a Plils model"),
    ] {
        fs::write(site.join("bad.plils"), bytes).unwrap();
        let error = fails(site, "locate --model bad.plils survey.csv");
        assert!(
            error.contains("bad.plils") && error.contains(cause),
            "{error}"
        );
    }
}

#[test]
fn an_output_never_replaces_a_file_of_another_kind() {
    let site = mrpl_site();
    let site = site.path();
    let survey = fs::read(site.join("survey.csv")).unwrap();
    let (train, report) = (
        "train . --method landmarc --out",
        "evaluate --model a.plils survey.csv --report",
    );
    for (command, own) in [(train, "a.plils"), (report, "a.html")] {
        succeeds(site, &format!("{command} {own}"));
        succeeds(site, &format!("{command} {own}"));
        assert!(fails(site, &format!("{command} survey.csv")).contains("choose another name"));
    }
    assert_eq!(fs::read(site.join("survey.csv")).unwrap(), survey);
}

#[test]
fn failed_training_keeps_the_old_model() {
    let site = mrpl_site();
    let site = site.path();
    succeeds(site, "train . --method landmarc");
    let model = fs::read(site.join("model.plils")).unwrap();
    assert!(fails(site, "train . --set lamda_m=1").contains("no setting `lamda_m`"));
    fs::write(site.join("survey.csv"), "x_m,y_m,r1\n1,1,8\n").unwrap();
    assert!(fails(site, "train .").contains("the survey is too small"));
    assert_eq!(fs::read(site.join("model.plils")).unwrap(), model);
}
