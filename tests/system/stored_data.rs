//! Simulated sites as each format version wrote them, which every later release must open whole.
//!
//! Never regenerate `tests/stored`. A new version gets a new folder there, and a migration.
//! Each model has the fixes that its own release gave in `NAME.fixes.csv`. Where the release of
//! version 2 gives other radii on purpose, by checking each fix, they are in `NAME.fixes.2.csv`.

use std::fs;
use std::path::{Path, PathBuf};

use crc::{CRC_32_ISO_HDLC, Crc};
use plils::tracking::history::{self, History};
use plils_engine::{Layout, Method, Point};
use plils_protocol::settings::RoleKind;
use plils_site::Site;
use plils_site::boards::Register;
use plils_site::model::ModelFile;
use plils_site::survey::Store;
use tempfile::TempDir;

use crate::support::succeeds;
use plils_protocol::RadioKind;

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

/// The first `columns` of x, y and the radius, for each fix.
fn lengths_m(fixes: &str, columns: usize) -> Vec<f64> {
    let rows = fixes.lines().skip(1);
    let cells = rows.flat_map(|row| row.split(',').skip(2).take(columns));
    cells.map(|cell| cell.parse().unwrap()).collect()
}

fn for_each_model(mut check: impl FnMut(&Path, &Path)) {
    for (name, model_count) in [
        ("1/power-levels", 6),
        ("1/mrpl-table", 1),
        ("1/ranges", 4),
        ("1/paper-variants", 3),
        ("1/no-outline", 3),
        ("2/power-levels", 1),
        ("2/ranges", 3),
        ("2/short-survey", 1),
        ("3/strengths", 3),
        ("3/power-levels", 2),
        ("3/ranges", 1),
        ("4/rooms", 2),
        ("4/ranges", 1),
        ("5/mixed", 1),
    ] {
        let site = stored(name);
        let is_model = |file: &PathBuf| file.extension().is_some_and(|it| it == "plils");
        let models: Vec<_> = files(site.path()).filter(is_model).collect();
        assert_eq!(models.len(), model_count);
        models.iter().for_each(|model| check(site.path(), model));
    }
}

#[test]
fn models_give_the_fixes_and_radii_that_they_gave() {
    for_each_model(|site, model| {
        let file = model.file_name().unwrap().display();
        let now = succeeds(site, &format!("locate --model {file} test.csv --no-filter"));
        let first = fs::read_to_string(model.with_extension("fixes.csv")).unwrap();
        let latest = fs::read_to_string(model.with_extension("fixes.2.csv"));
        for (then, columns) in [(&first, 2), (latest.as_ref().unwrap_or(&first), 3)] {
            let [now_m, then_m] = [&now, then].map(|fixes| lengths_m(fixes, columns));
            assert_eq!(now_m.len(), then_m.len());
            let floors = |fixes: &str| {
                Vec::from_iter(
                    fixes
                        .lines()
                        .map(|row| row.split(',').nth(6).map(str::to_owned)),
                )
            };
            assert_eq!(floors(&now), floors(then), "{file}");
            for (now_m, then_m) in now_m.iter().zip(then_m) {
                assert!((now_m - then_m).abs() < TOLERANCE_M, "{file}: {now}");
            }
        }
    });
}

#[test]
fn every_method_has_a_model_that_is_written_back_as_it_was() {
    let mut methods = Vec::new();
    for_each_model(|site, model| {
        let (file, copy) = (ModelFile::read(model).unwrap(), site.join("copy"));
        file.write(&copy).unwrap();
        let [then, now] = [model, &copy].map(|path| fs::read(path).unwrap());
        // The version and the checksum differ for earlier versions. Version 2 added a count of findings,
        // version 3 one of floors, version 4 the rooms, and version 5 the anchors' levels.
        let payload = 12..then.len() - 4;
        assert!(now[payload.clone()] == then[payload], "{}", model.display());
        assert_eq!(now.len() == then.len(), then[8] == 5);
        methods.push(file.model.method());
    });
    assert!(Method::ALL.iter().all(|it| methods.contains(it)));
}

#[test]
fn a_model_still_knows_each_anchors_levels() {
    let site = stored("5/mixed");
    let model = ModelFile::read(&site.path().join("model.plils"))
        .unwrap()
        .model;
    let radios = |layout: &Layout| Vec::from_iter(layout.anchors.iter().map(|it| it.radio));
    assert_eq!(radios(model.layout()), RadioKind::ALL.repeat(2));
    assert_eq!(
        radios(model.layout()),
        radios(&Site::open(site.path()).unwrap().layout())
    );
}

#[test]
fn a_senseless_model_is_refused_although_its_checksum_is_right() {
    let site = stored("2/ranges");
    let path = site.path().join("swapped.plils");
    let mut bytes = fs::read(&path).unwrap();
    // The file ends with the second of the swapped anchors, and the checksum.
    bytes.truncate(bytes.len() - 5);
    bytes.push(99);
    bytes.extend(
        Crc::<u32>::new(&CRC_32_ISO_HDLC)
            .checksum(&bytes)
            .to_le_bytes(),
    );
    fs::write(&path, bytes).unwrap();
    let error = format!("{:#}", ModelFile::read(&path).unwrap_err());
    assert!(
        error.contains("damaged") && error.contains("findings"),
        "{error}"
    );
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
        ("2/short-survey", "unexplained", "`2` fits no place"),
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
    for name in ["1/power-levels", "2/history", "3/history", "4/history"] {
        let site = stored(name);
        assert_exports_as_it_did(&site);
        let usage = succeeds(site.path(), "history . usage");
        assert!(usage.lines().count() > 2, "{usage}");
        // This is how a reader opens it, and upgrades it.
        History::create(&site.path().join(history::FILE_NAME)).unwrap();
        assert_exports_as_it_did(&site);
        assert_eq!(succeeds(site.path(), "history . usage"), usage);
    }
}

#[test]
fn history_keeps_its_alerts_and_the_places_of_webhooks() {
    let site = stored("4/history");
    let history = History::create(&site.path().join(history::FILE_NAME)).unwrap();
    let episodes = history.episodes().unwrap().into_iter();
    let raised = Vec::from_iter(episodes.map(|it| (it.tag.to_string(), it.raised.is_some())));
    assert_eq!(
        raised,
        [("cart", true), ("spare", true), ("van", false)].map(|(tag, it)| (tag.to_owned(), it))
    );
    assert_eq!(
        history.deliveries().unwrap()[0].last_id,
        history.newest_event_id().unwrap()
    );
    let config = Site::open(site.path()).unwrap().config;
    assert_eq!(
        (
            config.alerts.len(),
            config.webhooks.len(),
            config.members("carts").count()
        ),
        (4, 1, 1)
    );
}

fn assert_exports_as_it_did(site: &TempDir) {
    for (flag, file) in [
        ("", "history.fixes.csv"),
        ("--events", "history.events.csv"),
        ("--alerts", "history.alerts.csv"),
    ] {
        let now = succeeds(site.path(), &format!("history . export {flag}"));
        // A history from before alerts exports only their header.
        let then = fs::read_to_string(site.path().join(file)).unwrap_or_else(|_| "id".to_owned());
        assert_eq!(now.lines().count(), then.lines().count());
        // Later releases may add columns at the end.
        for (now, then) in now.lines().zip(then.lines()) {
            assert!(format!("{now},").starts_with(&format!("{then},")), "{now}");
        }
    }
}

#[test]
fn a_surveys_notes_and_removals_and_a_models_training_are_read() {
    let folder = stored("2/survey");
    let layout = Site::open(folder.path()).unwrap().layout();
    let mut survey = Store::open(&folder.path().join(Site::SURVEY)).unwrap();
    let notes = survey.notes();
    assert_eq!((notes.spacing_m, notes.skipped.len()), (Some(2.0), 1));
    assert_eq!(notes.placements[&"R1".into()].since, 6);
    assert_eq!(survey.displacements(&layout, None), []);
    survey.put_back(1, &layout).unwrap();
    assert_eq!(survey.extent().samples, 15);

    let model = ModelFile::read(&folder.path().join(Site::MODEL)).unwrap();
    let training = model.training.unwrap();
    assert_eq!(training.survey.unwrap().samples, 15);
    assert!(training.unix_s < 1_798_800_000 && training.forecast.unwrap().mean_m > 0.0);
}

#[test]
fn a_training_on_two_floors_still_says_where_it_is_weak() {
    let folder = stored("3/power-levels");
    let model = ModelFile::read(&folder.path().join(Site::MODEL)).unwrap();
    let forecast = model.training.unwrap().forecast.unwrap();
    assert_eq!(
        (forecast.weak_places[0], &*forecast.weak_floors[0]),
        ([1.5, 1.5], "Étage 1")
    );
}

#[test]
fn the_notes_and_removals_of_a_survey_on_two_floors_are_read() {
    let folder = stored("3/survey");
    let layout = Site::open(folder.path()).unwrap().layout();
    let floors = ["ground", "upstairs"].map(|name| name.parse().unwrap());
    let mut survey = Store::open(&folder.path().join(Site::SURVEY)).unwrap();
    let notes = survey.notes();
    assert_eq!(notes.skipped, floors.map(|it| (Point::new(2.0, 1.5), it)));
    assert_eq!(notes.placements[&"bedroom-1".into()].floor, floors[1]);
    assert_eq!(survey.displacements(&layout, None), []);
    survey.put_back(1, &layout).unwrap();
    assert_eq!(
        floors.map(|it| survey.entries_on(&layout, it).count()),
        [2, 2]
    );
}

#[test]
fn a_survey_by_room_and_the_baseline_of_its_model_are_read() {
    let folder = stored("4/rooms");
    let site = Site::open(folder.path()).unwrap();
    let model = ModelFile::read(&site.path(Site::MODEL)).unwrap().model;
    assert_eq!(model.rooms(), site.config.rooms());
    assert!(site.survey().unwrap().1.iter().all(|it| it.room.is_some()));
    assert!(
        plils_site::Baseline::read(&site, &model)
            .unwrap()
            .links
            .len()
            >= 11 * site.anchors.len()
    );
}

#[test]
fn settings_and_boards_are_read() {
    let folder = stored("1/power-levels");
    succeeds(folder.path(), "check .");
    let site = Site::open(folder.path()).unwrap();
    assert_eq!((site.anchors.len(), site.config.zones.len()), (4, 1));
    let register = Register::read(&site).unwrap();
    assert_eq!(register.holder(RoleKind::Receiver, 1), Some(2_952_117_201));
    assert!(register.boards()[0].has_old_firmware);
}

#[test]
fn a_site_that_did_not_list_its_channels_keeps_them_and_its_model() {
    let folder = stored("1/power-levels");
    let (here, listed) = (folder.path(), "channels = [2, 13, 24, 35, 47, 58, 69, 80]");
    let (config, plan) = (fs::read_to_string(here.join("site.toml")).unwrap(), || {
        Site::open(here).unwrap().schedule().unwrap().plan().clone()
    });
    fs::rename(here.join("bayes.plils"), here.join("model.plils")).unwrap();
    let then = plan();
    fs::write(
        here.join("site.toml"),
        config.replace(listed, "channels = 8"),
    )
    .unwrap();
    assert_eq!(plan(), then);
    let forget_all = |register: &mut Register| {
        for entry in register.boards().to_vec() {
            register.remove(entry.serial);
        }
        Ok(())
    };
    Register::update(&Site::open(here).unwrap(), forget_all).unwrap();
    assert_eq!(plan(), then);
    succeeds(here, "node apply .");
    assert!(
        fs::read_to_string(here.join("site.toml"))
            .unwrap()
            .contains(listed)
    );
    succeeds(here, "check .");

    // With no board set up, nothing says which channels the model's survey should have been on.
    fs::remove_file(here.join("boards.toml")).unwrap();
    fs::write(here.join("site.toml"), config.replace(listed, "")).unwrap();
    succeeds(here, "check .");
}
