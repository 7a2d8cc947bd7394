//! What `train`, `locate` and `check` say of a room with four MaUWB anchors.

use std::fs;

use tempfile::TempDir;

use crate::support::{fails, mauwb_lines, plils, succeeds, uwb_site};

const ANCHORS: &str = "anchor,x_m,y_m,z_m\n0,0,0,1\n1,7,0,1\n2,7,5,1\n3,0,5,1\n";

/// The last fix of a log, and what was said on standard error.
fn located(site: &TempDir, log: &str) -> (String, String) {
    fs::write(site.path().join("tag.log"), log).unwrap();
    let arguments = "locate --model model.plils tag.log --device mauwb";
    let output = plils(site.path(), arguments).output().unwrap();
    let [fixes, said] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    assert!(output.status.success(), "{said}");
    (fixes.lines().last().unwrap().to_owned(), said)
}

fn trained() -> TempDir {
    let site = uwb_site("");
    succeeds(site.path(), "train .");
    site
}

#[test]
fn a_tag_beyond_the_outline_is_outside_at_its_real_position() {
    let (fix, _) = located(&trained(), &mauwb_lines([15.0, 2.0], 5, |_| {}));
    let cells: Vec<_> = fix.split(',').collect();
    assert!(
        (cells[2].parse::<f64>().unwrap() - 15.0).abs() < 0.1,
        "{fix}"
    );
    assert_eq!(cells[5], "outside");
}

#[test]
fn ranges_that_no_place_fits_give_no_fix() {
    let (fix, _) = located(
        &trained(),
        &mauwb_lines([2.0, 2.0], 5, |ranges_cm| ranges_cm.fill(1)),
    );
    assert!(fix.ends_with(",,,implausible_ranges"), "{fix}");
}

#[test]
fn wild_ranges_are_counted() {
    let log = mauwb_lines([2.0, 2.0], 2, |ranges_cm| ranges_cm[1] = 90_000);
    let (fix, said) = located(&trained(), &log);
    assert!(
        fix.ends_with(",ok") && said.contains("dropped 2 wild"),
        "{fix} {said}"
    );
}

#[test]
fn anchors_in_centimetres_are_named_by_train_and_check_and_give_no_fix() {
    let site = uwb_site("");
    let in_centimetres = ANCHORS.replace(",7", ",700").replace(",5", ",500");
    fs::write(site.path().join("anchors.csv"), in_centimetres).unwrap();
    for said in [
        fails(site.path(), "check ."),
        succeeds(site.path(), "train ."),
    ] {
        assert!(said.contains("wrong unit, centimetres"), "{said}");
    }
    let (fix, _) = located(&site, &mauwb_lines([2.0, 1.5], 5, |_| {}));
    assert!(fix.ends_with("implausible_ranges"), "{fix}");
}

#[test]
fn a_changed_height_or_a_deleted_outline_does_not_pass_the_check() {
    let site = trained();
    succeeds(site.path(), "check .");
    fs::write(site.path().join("site.toml"), "device = 'mauwb'").unwrap();
    assert!(fails(site.path(), "check .").contains("the outline is gone"));
    fs::write(
        site.path().join("anchors.csv"),
        ANCHORS.replace("7,0,1", "7,0,3"),
    )
    .unwrap();
    assert!(fails(site.path(), "check .").contains("the height of anchor `1` has changed"));
}
