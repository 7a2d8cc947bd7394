use std::fs;

use anyhow::{Result, bail};
use plils_engine::Readings;
use plils_site::Undo;
use plils_site::survey::Store;
use tempfile::TempDir;

use super::*;
use crate::workflows::survey::known_layout;

mod floors;

const CONFIG: &str = "\
# Hall 2, ground floor
name = 'Hall'   # as on the door
outline = [
    [0, 0],     # by the lift
    [6.0, 0],
    [6, 4],
]

# Ask before changing this.
[radio]
network = 7

# The loading dock
[[zones]]
name = 'dock'
corners = [[0, 0], [2, 0], [2, 1]]  # roughly

# Not used in winter
[[zones]]
name = 'yard'
corners = [[3, 0], [5, 0], [5, 1]]
";
const SURVEY: &str = "time_s,tag,x_m,y_m,anchor,sent,heard_m18,heard_m12,heard_m6,heard_0
1,t,1,1,a,4,0,0,0,1
1,t,1,1,B,4,0,0,0,2
1,t,1,1,c,4,0,0,0,3
";

fn site_with(config: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let anchors = "anchor,x_m,y_m,socket\na,0,0,\nb,6,0,left\nc,6,4,\n";
    for (name, text) in [
        (Site::CONFIG, config),
        (Site::ANCHORS, anchors),
        (Site::SURVEY, SURVEY),
    ] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    folder
}

const DEVICE: Device = Device::Nrf24;

/// Calls `work` as a reader without a model would.
fn around<T>(folder: &TempDir, work: impl FnOnce(&Site, Surroundings) -> T) -> T {
    let (site, survey) = (site(folder), Store::open(&folder.path().join(Site::SURVEY)));
    let named = survey.map(|it| it.named()).unwrap_or_default();
    let around = Surroundings {
        device: site.config.device.unwrap_or(DEVICE),
        trained: None,
        known: &known_layout(&site, &site.layout(), &named),
    };
    work(&site, around)
}

fn site(folder: &TempDir) -> Site {
    Site::open(folder.path()).unwrap()
}

fn survey(folder: &TempDir) -> Store {
    Store::open(&folder.path().join(Site::SURVEY)).unwrap()
}

fn drawn(folder: &TempDir, change: impl FnOnce(&mut Drawing)) -> Drawing {
    let mut drawing = around(folder, Drawing::within);
    change(&mut drawing);
    drawing
}

fn save(folder: &TempDir, drawing: &Drawing) -> Result<Option<Undo>> {
    around(folder, |_, around| {
        drawing.save(folder.path(), around, Ok(&mut survey(folder)), |_| Ok(()))
    })
}

fn redraw(folder: &TempDir, change: impl FnOnce(&mut Drawing)) -> Result<Site> {
    save(folder, &drawn(folder, change))?;
    Ok(site(folder))
}

fn review(folder: &TempDir, drawing: &Drawing) -> Review {
    around(folder, |site, around| {
        drawing.review(site, around, Some(&survey(folder)))
    })
}

/// Every file that people see, with its content.
fn files(folder: &TempDir) -> Vec<(String, String)> {
    let entries = folder.path().read_dir().unwrap();
    let names = entries.map(|it| it.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<_> = names.filter(|name| !name.starts_with('.')).collect();
    names.sort();
    (names.into_iter().map(|name| (text(folder, &name), name))).collect()
}

fn text(folder: &TempDir, name: &str) -> String {
    fs::read_to_string(folder.path().join(name)).unwrap()
}

#[test]
fn an_edit_changes_only_its_own_characters() {
    for end in ["\n", "\r\n"] {
        let folder = site_with(&CONFIG.replace('\n', end));
        redraw(&folder, |drawing| {
            drawing.outline.as_mut().unwrap()[2][1] = 4.5;
            drawing.zones[0].name = "Dock".into();
        })
        .unwrap();
        let expected = CONFIG
            .replace("[6, 4]", "[6, 4.5]")
            .replace("'dock'", "\"Dock\"");
        assert_eq!(text(&folder, Site::CONFIG), expected.replace('\n', end));
    }
}

#[test]
fn comments_outlive_what_they_stood_by_and_names_stay_text() {
    let (folder, name) = (site_with(CONFIG), "\"]] # <script>'Küche'");
    let site = redraw(&folder, |drawing| {
        drawing.zones[1] = DrawnZone {
            floor: None,
            name: name.into(),
            saved_as: None,
            ..drawing.zones[1].clone()
        };
        drawing.plan = Some(PlanImage {
            image: "p.png".into(),
            lower_left: [-1.0, 0.5],
            width_m: 8.0,
        });
    });
    let config = site.unwrap().config;
    assert_eq!(
        (
            &*config.zones[1].name,
            config.zones.len(),
            config.radio.network
        ),
        (name, 2, 7)
    );
    assert_eq!(config.plan.unwrap().lower_left, [-1.0, 0.5]);
    assert!(text(&folder, Site::CONFIG).contains("# Not used in winter"));
}

#[test]
fn the_survey_and_node_ids_follow_a_renamed_and_a_removed_anchor() {
    let folder = site_with(CONFIG);
    let site = redraw(&folder, |drawing| {
        drawing.anchors.remove(0);
        drawing.anchors[0].name = "a".into();
    });
    let site = site.unwrap();
    assert_eq!(anchors::node_ids(&site.anchors), [2, 3]);
    assert_eq!(site.anchors[0].other_cells["socket"], "left");
    assert_eq!(site.survey().unwrap().1.len(), 1);
    let rows: Vec<_> = text(&folder, Site::SURVEY)
        .lines()
        .skip(1)
        .map(str::to_owned)
        .collect();
    assert_eq!(
        rows,
        [
            "1,t,1.000,1.000,a,4,0,0,0,2,0",
            "1,t,1.000,1.000,c,4,0,0,0,3,0"
        ]
    );
    assert_eq!(text(&folder, "survey.original.csv"), SURVEY);
}

#[test]
fn the_old_survey_leaves_only_a_new_anchor_unknown() {
    let sent = |x_m| {
        let folder = site_with(CONFIG);
        let site = redraw(&folder, |drawing| {
            let new = DrawnAnchor {
                name: "d".into(),
                x_m: Some(x_m),
                y_m: Some(0.0),
                floor: None,
                z_m: None,
                node_id: None,
                saved_as: None,
                corrected: false,
            };
            drawing.anchors.push(new);
        });
        let (_, survey) = site.unwrap().survey().unwrap();
        let Readings::Counts(window) = &survey[0].observation.readings else {
            panic!("the survey holds counts");
        };
        assert!(!window.cut, "the other anchors' silences still count");
        let link = window.links.iter().find(|link| link.anchor.0 == 3);
        link.map(|link| link.sent)
    };
    assert_eq!([sent(3.0), sent(40.0)], [Some(0), None]);
}

fn swap_two_names(drawing: &mut Drawing) {
    (drawing.anchors[0].name, drawing.anchors[1].name) = ("b".into(), "a".into());
}

#[test]
fn the_test_set_follows_swapped_names_and_an_earlier_reader_sees_them_in_both_files() {
    let folder = site_with(CONFIG);
    fs::write(folder.path().join(Site::TEST), SURVEY).unwrap();
    let earlier = Site::open(folder.path()).unwrap();
    let (_, samples) = earlier.survey().unwrap();
    redraw(&folder, swap_two_names).unwrap();
    assert!(text(&folder, Site::TEST).contains(",b,4,0,0,0,1,"));
    assert_eq!(text(&folder, Site::TEST), text(&folder, Site::SURVEY));
    assert_eq!(text(&folder, "test.original.csv"), SURVEY);
    assert_eq!(earlier.survey().unwrap().1, samples);
}

#[test]
fn a_file_that_cannot_follow_stops_the_whole_change() {
    for test in [
        "x_m,y_m,range_a,range_b,range_c\n1,1,2.5,3.5,4.5\n",
        "nonsense",
    ] {
        let folder = site_with(CONFIG);
        fs::write(folder.path().join(Site::TEST), test).unwrap();
        let files = || [Site::ANCHORS, Site::SURVEY].map(|name| text(&folder, name));
        let before = files();
        let error = redraw(&folder, swap_two_names).unwrap_err();
        assert!(error.to_string().contains("test.csv cannot follow"));
        assert_eq!(files(), before);
        assert!(!folder.path().join("survey.original.csv").exists());
    }
}

#[test]
fn a_bad_or_outdated_drawing_changes_no_file() {
    let folder = site_with(CONFIG);
    let files = || [Site::CONFIG, Site::ANCHORS, Site::SURVEY].map(|name| text(&folder, name));
    let before = files();
    let refusal = |change: fn(&mut Drawing)| {
        let outcome = redraw(&folder, |drawing| {
            (drawing.name, drawing.anchors[2].x_m) = (None, Some(5.0));
            change(drawing);
        });
        format!("{:#}", outcome.unwrap_err())
    };
    assert!(refusal(|it| it.zones[1].corners.truncate(2)).contains("`yard` needs 3 to"));
    assert!(refusal(|it| it.zones[1].name = "dock".into()).contains("called `dock` already"));
    assert!(refusal(|it| it.anchors[1].name = "A".into()).contains("called `A` already"));
    assert!(refusal(|it| it.revision.clear()).contains("changed meanwhile"));
    assert_eq!(files(), before);
}

#[test]
fn a_site_that_the_reader_would_refuse_is_not_written() {
    let folder = site_with(CONFIG);
    let (before, drawing) = (files(&folder), drawn(&folder, |it| it.name = None));
    let refuse = |_| bail!("no such certificate");
    let outcome = around(&folder, |_, around| {
        drawing.save(folder.path(), around, Ok(&mut survey(&folder)), refuse)
    });
    assert!(outcome.is_err());
    assert_eq!(files(&folder), before);
}

#[test]
fn each_mistake_and_doubt_names_its_field() {
    let folder = site_with(CONFIG);
    let drawing = drawn(&folder, |drawing| {
        drawing.outline = Some(vec![[0.0, 0.0], [6.0, 4.0], [6.0, 0.0], [0.0, 4.0]]);
        (drawing.anchors[0].x_m, drawing.anchors[0].z_m) = (Some(1180.0), Some(210.0));
        (drawing.anchors[1].name, drawing.anchors[1].node_id) = (" ".into(), Some(1));
        drawing.anchors[2].node_id = Some(5000);
        drawing.zones[1].name = "dock".into();
    });
    let Review { faults, doubts, .. } = review(&folder, &drawing);
    let fields =
        |remarks: &[review::Remark]| Vec::from_iter(remarks.iter().map(|it| it.field.clone()));
    let expected = [
        "outline",
        "anchors/1/name",
        "anchors/1/node_id",
        "anchors/2/node_id",
        "zones/1/name",
    ];
    assert_eq!(fields(&faults), expected);
    assert_eq!(fields(&doubts), ["anchors/0/x_m", "anchors/0/z_m"]);
}

#[test]
fn a_moved_anchor_loses_its_readings_as_foretold_and_undoing_restores_every_file() {
    let folder = site_with(CONFIG);
    fs::write(folder.path().join(Site::TEST), SURVEY).unwrap();
    let before = files(&folder);
    let drawing = drawn(&folder, |drawing| {
        drawing.anchors[1].x_m = Some(3.0);
        drawing.anchors.remove(0);
    });
    let review = review(&folder, &drawing);
    assert_eq!((review.lost_readings, review.moves[0].shift_m), (2, 3.0));

    let undo = save(&folder, &drawing).unwrap().unwrap();
    for name in [Site::SURVEY, Site::TEST] {
        assert!(text(&folder, name).ends_with("c,4,0,0,0,3,0\n1,t,1.000,1.000,b,0,0,0,0,0,0\n"));
    }
    let (survey_now, layout) = (survey(&folder), site(&folder).layout());
    assert_eq!(survey_now.displacements(&layout, None), []);
    assert_eq!(survey_now.placements(&layout, None)[&"b".into()].since, 1);
    survey(&folder)
        .note(|notes| notes.spacing_m = Some(2.0))
        .unwrap();
    undo.apply().unwrap();
    assert_eq!(files(&folder), before);
}

#[test]
fn undoing_a_change_to_the_anchors_keeps_the_rest_of_that_save() {
    let folder = site_with(CONFIG);
    let drawing = drawn(&folder, |drawing| {
        drawing.anchors.remove(1);
        drawing.name = Some("New".into());
    });
    assert!(review(&folder, &drawing).losses[0].contains("columns of your own"));
    save(&folder, &drawing).unwrap().unwrap().apply().unwrap();
    let site = site(&folder);
    assert_eq!(
        (site.anchors.len(), site.config.name.as_deref()),
        (3, Some("New"))
    );
}

#[test]
fn an_undo_never_takes_later_work_with_it() {
    let folder = site_with(CONFIG);
    let drawing = drawn(&folder, |drawing| drop(drawing.anchors.remove(0)));
    let undo = save(&folder, &drawing).unwrap().unwrap();
    redraw(&folder, |drawing| drawing.anchors[0].z_m = Some(2.0)).unwrap();
    let before = files(&folder);
    assert!(!undo.is_possible() && undo.apply().is_err());
    assert_eq!(files(&folder), before);
}

#[test]
fn a_corrected_or_replaced_anchor_keeps_its_readings_and_its_row() {
    let folder = site_with(CONFIG);
    let drawing = drawn(&folder, |drawing| {
        (drawing.anchors[0].x_m, drawing.anchors[0].corrected) = (Some(1.0), true);
        let again = DrawnAnchor {
            saved_as: None,
            node_id: None,
            ..drawing.anchors.remove(1)
        };
        drawing.anchors.push(again);
    });
    assert_eq!(review(&folder, &drawing).lost_readings, 0);
    save(&folder, &drawing).unwrap();
    let (site, survey) = (site(&folder), survey(&folder));
    assert_eq!(text(&folder, Site::SURVEY), SURVEY);
    assert_eq!(
        (
            site.anchors[2].node_id,
            &*site.anchors[2].other_cells["socket"]
        ),
        (Some(2), "left")
    );
    assert_eq!(survey.displacements(&site.layout(), None), []);
}

#[test]
fn an_anchor_that_is_moved_by_hand_is_asked_about_until_that_is_settled() {
    for has_moved in [false, true] {
        let folder = site_with(CONFIG);
        let trained = site(&folder).layout();
        let moved = text(&folder, Site::ANCHORS).replace("b,6,0", "b,2,0");
        fs::write(folder.path().join(Site::ANCHORS), moved).unwrap();
        // Saving something else must not pass for an answer, even once the model is gone.
        let drawing = drawn(&folder, |drawing| drawing.anchors[0].z_m = Some(2.0));
        let around = Surroundings {
            trained: Some(&trained),
            device: DEVICE,
            known: &site(&folder).layout(),
        };
        (drawing.save(folder.path(), around, Ok(&mut survey(&folder)), |_| Ok(()))).unwrap();
        let displaced = || survey(&folder).displacements(&site(&folder).layout(), None);
        assert_eq!(
            (&*displaced()[0].anchor, displaced()[0].shift_m),
            ("b", 4.0)
        );

        let mut answers = [vec![], vec![]];
        answers[usize::from(has_moved)].push("B".to_owned());
        settle(
            folder.path(),
            &mut survey(&folder),
            None,
            &answers[1],
            &answers[0],
        )
        .unwrap();
        assert_eq!(displaced(), []);
        assert_eq!(
            survey(&folder).readings().contains_key(&"b".into()),
            !has_moved
        );
    }
}

#[test]
fn the_folder_can_be_read_while_a_site_is_judged_and_a_change_meanwhile_is_kept() {
    let folder = site_with(CONFIG);
    let (drawing, edited) = (
        drawn(&folder, |it| it.name = None),
        format!("{CONFIG}# New\n"),
    );
    let accept = |site: Site| {
        site.survey()?;
        Ok(fs::write(site.path(Site::CONFIG), &edited)?)
    };
    let outcome = around(&folder, |_, around| {
        drawing.save(folder.path(), around, Ok(&mut survey(&folder)), accept)
    });
    assert!(outcome.unwrap_err().is::<Outdated>());
    assert_eq!(text(&folder, Site::CONFIG), edited);
}
