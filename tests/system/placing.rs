//! `plils place` on simulated walks.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use plils_engine::Point;
use plils_sim::uwb::UwbRoom;
use plils_sim::{Route, Scenario};
use plils_site::anchors::{self, AnchorRow};
use serde_json::Value;
use tempfile::TempDir;

use crate::support::{fails, plils, succeeds};

/// The mean distance between the anchors of two files, after the rigid motion that suits them best.
pub fn aligned_error_m(found: &Path, truth: &Path) -> f64 {
    let [found, truth] = [found, truth].map(|it| anchors::read(it).unwrap());
    let place_in = |rows: &[AnchorRow], of: &AnchorRow| {
        rows.iter()
            .find(|it| it.name == of.name)
            .unwrap()
            .position
            .unwrap()
    };
    let [found, truth] = [&found, &truth].map(|rows| {
        let places = Vec::from_iter(truth.iter().map(|of| place_in(rows, of)));
        let middle = places.iter().fold(Point::default(), |sum, &it| sum + it)
            * (places.len() as f64).recip();
        Vec::from_iter(places.iter().map(|&it| it - middle))
    });
    let of_image = |sign: f64| {
        let pairs = || {
            found
                .iter()
                .map(|it| Point::new(it.x_m, sign * it.y_m))
                .zip(&truth)
        };
        let across: f64 = pairs().map(|(a, b)| a.x_m * b.y_m - a.y_m * b.x_m).sum();
        let (sin, cos) = across
            .atan2(pairs().map(|(a, b)| a.x_m * b.x_m + a.y_m * b.y_m).sum())
            .sin_cos();
        let turned = |a: Point| Point::new(cos * a.x_m - sin * a.y_m, sin * a.x_m + cos * a.y_m);
        pairs().map(|(a, &b)| turned(a).distance_m(b)).sum::<f64>() / truth.len() as f64
    };
    of_image(1.0).min(of_image(-1.0))
}

/// A simulated site, with its true anchors in `truth.csv` and two minutes along `route` in `walk.csv`.
fn walked(name: &str, seed: u64, route: Option<Route>) -> TempDir {
    let (site, scenario) = (TempDir::new().unwrap(), Scenario::built_in(name).unwrap());
    succeeds(site.path(), &format!("sim {name} --seed {seed} --out ."));
    fs::copy(
        site.path().join("anchors.csv"),
        site.path().join("truth.csv"),
    )
    .unwrap();
    fs::remove_file(site.path().join("survey.csv")).unwrap();
    let (room, names) = (UwbRoom::new(&scenario, seed).unwrap(), rows(&site));
    let (mut rng, mut walk) = (room.rng(1), "time_s,tag,anchor,range_m\n".to_owned());
    let route = route.unwrap_or_else(|| scenario.wander(1.0, &mut rng));
    for time_s in (0..1200).map(|round| f64::from(round) / 10.0) {
        for (anchor, range_m) in room.round(&room.links(route.position(time_s)), &mut rng) {
            writeln!(walk, "{time_s},t,{},{range_m}", names[anchor].name).unwrap();
        }
    }
    fs::write(site.path().join("walk.csv"), walk).unwrap();
    site
}

fn rows(site: &TempDir) -> Vec<AnchorRow> {
    anchors::read(&site.path().join("anchors.csv")).unwrap()
}

fn error_m(site: &TempDir) -> f64 {
    aligned_error_m(
        &site.path().join("anchors.csv"),
        &site.path().join("truth.csv"),
    )
}

#[test]
fn the_obstructed_halls_anchors_are_found_from_guesses_a_metre_off() {
    let (mut errors_m, mut within_radius) = (Vec::new(), Vec::new());
    for seed in 1..=5 {
        let site = walked("uwb-hall", seed, None);
        let (truth, mut guesses) = (rows(&site), rows(&site));
        for (index, row) in (0..).zip(&mut guesses) {
            let (sin, cos) = (4.1 * f64::from(index) + seed as f64).sin_cos();
            row.position = row.position.map(|at| at + Point::new(cos, sin));
        }
        anchors::write(&site.path().join("anchors.csv"), &guesses).unwrap();
        let printed = succeeds(site.path(), "place . walk.csv --json");
        errors_m.push(error_m(&site));
        // The guesses have fixed the frame and the image.
        for ((found, truth), line) in rows(&site).iter().zip(&truth).zip(printed.lines()) {
            let off_m = found.position.unwrap().distance_m(truth.position.unwrap());
            assert!(off_m < 1.0 && found.z_m == truth.z_m, "{found:?}");
            within_radius
                .push(off_m < line.parse::<Value>().unwrap()["radius_m"].as_f64().unwrap());
        }
        assert_eq!(
            anchors::read(&site.path().join("anchors.original.csv")).unwrap(),
            guesses
        );
    }
    println!("uwb-hall: {errors_m:.3?} m");
    assert!(errors_m.iter().all(|&it| it <= 0.3));
    assert!(within_radius.iter().filter(|&&it| it).count() > within_radius.len() * 3 / 4);
}

#[test]
fn pins_fix_the_frame_of_anchors_that_are_not_listed_and_the_site_then_locates() {
    let site = walked("uwb-room", 1, None);
    let (here, truth) = (site.path(), rows(&site));
    let pin = |row: &AnchorRow| {
        format!(
            "--pin {}={},{}",
            row.name,
            row.position.unwrap().x_m,
            row.position.unwrap().y_m
        )
    };
    let command = format!("place . walk.csv {} {}", pin(&truth[0]), pin(&truth[1]));
    fs::remove_file(here.join("anchors.csv")).unwrap();

    succeeds(here, &format!("{command} --mirror --out mirrored.csv"));
    let said = plils(here, &command).output().unwrap().stderr;
    assert!(String::from_utf8(said).unwrap().contains("mirror image"));
    let [found, mirrored] = [
        rows(&site),
        anchors::read(&here.join("mirrored.csv")).unwrap(),
    ];
    let off_m = |rows: &[AnchorRow]| {
        rows[2]
            .position
            .unwrap()
            .distance_m(truth[2].position.unwrap())
    };
    assert_eq!(found[0].position, truth[0].position);
    assert!(off_m(&found) < 0.4 && off_m(&mirrored) > 3.0, "{found:?}");

    succeeds(here, "train .");
    let figures = succeeds(here, "evaluate --model model.plils test.csv --json");
    assert!(
        figures.parse::<Value>().unwrap()["mean_m"]
            .as_f64()
            .unwrap()
            < 0.3,
        "{figures}"
    );
    // The anchors are in use now.
    succeeds(here, "place . walk.csv --mirror");
    assert_eq!(rows(&site), found);
}

#[test]
fn anchors_high_above_the_walk_are_found_with_their_heights() {
    for z_m in [2.5, 4.0, 6.0] {
        let site = TempDir::new().unwrap();
        let corners = [[0.0, 0.0], [8.0, 0.0], [8.0, 6.0], [0.0, 6.0]];
        let (mut truth, mut walk) = (
            "anchor,x_m,y_m\n".to_owned(),
            "time_s,anchor,range_m\n".to_owned(),
        );
        for (name, [x_m, y_m]) in corners.into_iter().enumerate() {
            writeln!(truth, "{name},{x_m},{y_m}").unwrap();
            for round in (0..1200).map(f64::from) {
                let at = Point::new(
                    4.0 + 3.6 * (0.021 * round).sin(),
                    3.0 + 2.7 * (0.0337 * round).sin(),
                );
                let range_m = at.distance_m(Point::new(x_m, y_m)).hypot(z_m - 1.0)
                    + 0.05 * (round * (7.0 + x_m + y_m)).sin();
                writeln!(walk, "{},{name},{range_m:.3}", round / 10.0).unwrap();
            }
        }
        fs::write(site.path().join("truth.csv"), truth).unwrap();
        fs::write(site.path().join("walk.csv"), walk).unwrap();
        succeeds(site.path(), "place . walk.csv");
        assert!(
            error_m(&site) < 0.3 && (rows(&site)[0].z_m.unwrap() - z_m).abs() < 0.4,
            "{:?}",
            rows(&site)
        );
    }
}

#[test]
fn a_poor_walk_says_where_to_go_and_changes_nothing() {
    let at = plils_sim::Point::new;
    let site = walked(
        "uwb-room",
        1,
        Some(Route::through(
            at(0.6, 0.5),
            [at(1.2, 0.5), at(1.2, 1.1), at(0.6, 1.1)],
            0.5,
        )),
    );
    let before = rows(&site);
    let said = fails(site.path(), "place . walk.csv");
    assert!(
        said.contains("too poor") && said.contains("to about ("),
        "{said}"
    );
    assert_eq!(rows(&site), before);
}

#[test]
fn mistakes_are_named_and_no_other_file_is_replaced() {
    let site = walked("uwb-room", 1, None);
    fs::write(
        site.path().join("rssi.csv"),
        "time_s,anchor,rssi_dbm\n0,0,-60\n",
    )
    .unwrap();
    fs::write(site.path().join("empty.csv"), "time_s,anchor,range_m\n").unwrap();
    for (arguments, cause) in [
        ("rssi.csv", "these are signal strengths"),
        ("empty.csv", "too short"),
        ("walk.csv --pin 0=0,0", "pin two anchors"),
        ("walk.csv --pin 0=0,0 --pin 9=1,0", "no anchor `9`"),
        ("walk.csv --pin 0=0,0 --pin 1=0,0", "two different points"),
        ("walk.csv --pin 0=0,0 --pin 1=nan,0", "number of metres"),
        ("walk.csv --tag u", "no tag `u`"),
        ("walk.csv --floor attic", "no floor `attic`"),
        ("walk.csv --out .", "not a file"),
        ("walk.csv --out site.toml", "no list of anchors"),
        ("walk.csv --out walk.csv", "no list of anchors"),
    ] {
        let said = fails(site.path(), &format!("place . {arguments}"));
        assert!(said.contains(cause), "{arguments}: {said}");
    }
}

#[test]
fn a_kits_ranges_between_anchors_settle_what_three_anchors_leave_vague() {
    let corners = [[0.0, 0.0], [8.0, 0.0], [3.0, 6.0]].map(|[x, y]| Point::new(x, y));
    let line = |kind: &str, mask: u8, ranges_m: [f64; 4], round: u32| {
        let ranges = ranges_m
            .map(|it| format!("{:08x}", (1000.0 * it).round() as u32))
            .join(" ");
        format!(
            "{kind} {mask:02x} {ranges} {round:04x} {:02x} {:08x} a0:0\n",
            round % 256,
            100 * round
        )
    };
    let round = |round: u32| {
        let turn = f64::from(round) / 20.0;
        let at = Point::new(4.0 + 1.5 * turn.cos(), 2.0 + 1.2 * (1.3 * turn).sin());
        let [a, b, c] =
            corners.map(|it| it.distance_m(at) + 0.03 * (7.0 * it.x_m + 2.0 * at.y_m).sin());
        line("mc", 7, [a, b, c, 0.0], round)
    };
    let [a, b, c] = corners;
    let spans = line(
        "ma",
        14,
        [0.0, a.distance_m(b), a.distance_m(c), b.distance_m(c)],
        0,
    );
    let radii_m = ["", &spans].map(|spans| {
        let site = TempDir::new().unwrap();
        fs::write(
            site.path().join("tag.log"),
            String::from_iter((1..600).map(round)) + spans,
        )
        .unwrap();
        let printed = plils(site.path(), "place . tag.log --device trek1000 --json")
            .output()
            .unwrap()
            .stdout;
        let radius_m = |line: &str| line.parse::<Value>().unwrap()["radius_m"].as_f64().unwrap();
        String::from_utf8(printed)
            .unwrap()
            .lines()
            .map(radius_m)
            .reduce(f64::max)
            .unwrap()
    });
    assert!(radii_m[1] < 0.5 * radii_m[0], "{radii_m:?}");
}
