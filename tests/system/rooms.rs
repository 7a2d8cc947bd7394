//! Surveys that name rooms in place of positions.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use plils::workflows::simulation::convert;
use plils_engine::{Accuracy, Bounds, Filtering, Kind, Point, Readings, Sample};
use plils_sim::{Room, Scenario};
use plils_site::Site;
use plils_site::observations::{Columns, ObservationWriter};
use serde_json::Value;
use tempfile::TempDir;

use crate::support::{fails, succeeds};

fn write_survey(folder: &Path, samples: &[Sample]) {
    let layout = Site::open(folder).unwrap().layout();
    let columns = Columns {
        has_zone: true,
        ..samples[0].observation.readings.kind().into()
    };
    let file = fs::File::create(folder.join("survey.csv")).unwrap();
    let mut writer = ObservationWriter::new(file, columns).unwrap();
    samples
        .iter()
        .for_each(|it| writer.sample(&layout, it).unwrap());
}

/// Cuts the box around a site's survey into zones of about 4 × 4 m, which replace the survey's positions.
pub fn blur_into_squares(folder: &Path) {
    let (_, mut samples) = Site::open(folder).unwrap().survey().unwrap();
    let bounds = Bounds::around(samples.iter().map(|it| it.position)).unwrap();
    let [min_m, size_m] = [bounds.min, bounds.size()].map(|it: Point| [it.x_m, it.y_m]);
    let counts = size_m.map(|it| (it / 4.0).round().max(1.0));
    let edge_m = |axis: usize, number: f64| min_m[axis] + number * size_m[axis] / counts[axis];
    let mut config = String::new();
    for sample in &mut samples {
        let at_m = [sample.position.x_m, sample.position.y_m];
        let [column, row] = [0, 1].map(|it| {
            ((at_m[it] - min_m[it]) / size_m[it] * counts[it])
                .floor()
                .min(counts[it] - 1.0)
        });
        let name = format!("square {column}-{row}");
        if !config.contains(&format!("'{name}'")) {
            let corners = [[0.0, 0.0], [1.0, 0.0], [1.0, 1.0], [0.0, 1.0]]
                .map(|[x, y]| [edge_m(0, column + x), edge_m(1, row + y)]);
            writeln!(config, "[[zones]]\nname = '{name}'\ncorners = {corners:?}").unwrap();
        }
        sample.room = Some(name.into());
    }
    fs::write(folder.join("site.toml"), config).unwrap();
    write_survey(folder, &samples);
}

/// A simulated site whose survey is half a minute in each room, with that survey and its measured one.
fn walked(name: &str) -> (TempDir, [Vec<Sample>; 2]) {
    let site = TempDir::new().unwrap();
    let mut scenario = Scenario::built_in(name).unwrap();
    let room = Room::new(&scenario, 1).unwrap();
    let in_room = |(name, sample): (&str, _)| Sample {
        room: Some(name.into()),
        ..convert::sample(sample)
    };
    let by_room = Vec::from_iter(room.survey_by_room(30).map(in_room));
    (scenario.survey.spacing_m, scenario.survey.windows) = (2.0, 10);
    (scenario.test.resting_windows, scenario.test.walking_tags) = (4, 2);
    let room = Room::new(&scenario, 1).unwrap();
    plils::workflows::simulation::SiteFolder::of_room(&room)
        .unwrap()
        .write(site.path(), || {})
        .unwrap();
    write_survey(site.path(), &by_room);
    (
        site,
        [by_room, room.survey().map(convert::sample).collect()],
    )
}

fn trained_figures(site: &TempDir) -> (String, Value) {
    let said = succeeds(site.path(), "train .");
    let figures = succeeds(site.path(), "evaluate --model model.plils test.csv --json");
    print!("{said}{figures}");
    (said, figures.parse().unwrap())
}

#[test]
fn rooms_beat_no_survey_and_measured_points_add_to_them() {
    let (site, [by_room, measured]) = walked("lived-in");
    let (said, of_rooms) = trained_figures(&site);
    assert!(said.contains("The room is right for"), "{said}");
    assert!(of_rooms["right_room"].as_f64() > Some(0.75) && of_rooms["confusions"].is_array());
    assert!(of_rooms["coverage"].as_f64() > Some(0.88));
    // A file of rooms has no error to measure.
    let table = succeeds(
        site.path(),
        "evaluate --model model.plils survey.csv --report report.html",
    );
    assert!(
        table.contains("  -  ") && table.contains("The room is right"),
        "{table}"
    );

    write_survey(site.path(), &[by_room, measured].concat());
    let of_both = trained_figures(&site).1;
    fs::remove_file(site.path().join("survey.csv")).unwrap();
    let means_m =
        [of_both, of_rooms, trained_figures(&site).1].map(|it| it["mean_m"].as_f64().unwrap());
    assert!(means_m.is_sorted(), "{means_m:?}");
}

#[test]
fn a_zone_tells_its_floor_in_any_letter_case_and_a_wrong_one_is_named() {
    let (site, [by_room, _]) = walked("house");
    let path = site.path().join("survey.csv");
    let (text, name) = (
        fs::read_to_string(&path).unwrap(),
        by_room[0].room.as_deref().unwrap(),
    );
    let bare = text.replace("x_m,y_m,", "").replace(",,,", ",");
    fs::write(
        &path,
        bare.replace(&format!(",{name},"), &format!(",{},", name.to_uppercase())),
    )
    .unwrap();
    assert!(trained_figures(&site).1["right_floor"].as_f64() > Some(0.97));

    fs::write(&path, text.replace(&format!(",{name},"), ",attic,")).unwrap();
    let said = fails(site.path(), "train .");
    assert!(
        said.contains("line 2") && said.contains("`attic`, but the zones are"),
        "{said}"
    );
}

#[test]
fn every_method_takes_such_a_survey_or_says_why_not() {
    for (scenario, kind) in [("paper-room", Kind::Counts), ("uwb-room", Kind::Ranges)] {
        let site = TempDir::new().unwrap();
        succeeds(site.path(), &format!("sim {scenario} --out ."));
        blur_into_squares(site.path());
        for method in plils_engine::Method::suiting(kind) {
            let output = crate::support::plils(site.path(), &format!("train . --method {method}"))
                .output()
                .unwrap();
            let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
            println!("{method}: {said}");
            assert!(
                matches!(output.status.code(), Some(0 | 1)) && said.contains("room"),
                "{method}: {said}"
            );
        }
    }
}

#[cfg(unix)]
#[test]
fn the_survey_and_the_test_file_follow_a_zone_that_is_renamed_or_removed_on_the_map() {
    let (site, [by_room, _]) = walked("lived-in");
    let read = |name: &str| fs::read_to_string(site.path().join(name)).unwrap();
    fs::write(site.path().join("test.csv"), read("survey.csv")).unwrap();
    trained_figures(&site);
    let reader = crate::service::rig::Reader::start(site.path(), "");
    let change = |edit: fn(&mut Value)| {
        let mut drawing = reader.get("site");
        edit(&mut drawing["zones"]);
        let review = reader.post("POST site/review", &drawing).1;
        assert_eq!(reader.post("PUT site", &drawing).0, 200);
        review
    };

    change(|zones| zones[0]["name"] = "=snug".into());
    let figures = succeeds(site.path(), "evaluate --model model.plils test.csv --json");
    assert!(figures.parse::<Value>().unwrap()["right_room"].as_f64() > Some(0.9));
    assert!(change(|zones| zones[0]["corners"][0][0] = 1.into()).contains("walk it again"));

    let before = ["site.toml", "survey.csv", "test.csv"].map(read);
    assert!(
        change(|zones| _ = zones.as_array_mut().unwrap().remove(0)).contains("takes 30 samples")
    );
    assert_eq!(
        Site::open(site.path()).unwrap().survey().unwrap().1.len(),
        by_room.len() - 30
    );
    assert_eq!(reader.post("POST site/undo", &Value::Null).0, 200);
    assert_eq!(["site.toml", "survey.csv", "test.csv"].map(read), before);

    fs::remove_file(site.path().join("survey.csv")).unwrap();
    change(|zones| zones[0]["name"] = "den".into());
    assert!(read("test.csv").contains(",den,"));
}

#[test]
fn a_tag_of_another_make_loses_little_on_a_survey_by_room() {
    let site = TempDir::new().unwrap();
    succeeds(site.path(), "sim lived-in --device espresense --out .");
    blur_into_squares(site.path());
    succeeds(site.path(), "train .");
    let model = plils_site::model::ModelFile::read(&site.path().join(Site::MODEL))
        .unwrap()
        .model;
    let test =
        plils_site::observations::read_samples(&site.path().join(Site::TEST), model.layout())
            .unwrap();
    let [usual_m, weak_m] = [0.0, -8.0].map(|gain_db| {
        let mut test = test[..2000].to_vec();
        for sample in &mut test {
            if let Readings::Strengths(scan) = &mut sample.observation.readings {
                scan.links.iter_mut().for_each(|it| it.rssi_dbm += gain_db);
            }
        }
        Accuracy::measure(model.locator(Filtering::On), &test)
            .mean_m
            .unwrap()
    });
    assert!(weak_m < 1.1 * usual_m, "{weak_m} m against {usual_m} m");
}
