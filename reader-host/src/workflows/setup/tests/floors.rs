use super::*;

/// As the page does it: what exists becomes `down`, and `up` starts with the same outline.
fn add_a_floor(drawing: &mut Drawing) {
    let down = DrawnFloor {
        name: "down".into(),
        outline: drawing.outline.take(),
        plan: drawing.plan.take(),
        elevation_m: None,
        saved_as: Some(String::new()),
    };
    let (name, plan, saved_as) = ("up".into(), None, None);
    let up = DrawnFloor {
        name,
        plan,
        saved_as,
        ..down.clone()
    };
    drawing.floors = vec![down, up];
    rename(drawing, None, "down");
}

fn rename(drawing: &mut Drawing, old: Option<&str>, new: &str) {
    let of_zones = drawing.zones.iter_mut().map(|it| &mut it.floor);
    for floor in drawing
        .anchors
        .iter_mut()
        .map(|it| &mut it.floor)
        .chain(of_zones)
    {
        if floor.as_deref() == old {
            *floor = Some(new.into());
        }
    }
    for floor in drawing
        .floors
        .iter_mut()
        .filter(|it| Some(&*it.name) == old)
    {
        floor.name = new.into();
    }
}

fn floors_of_samples(folder: &TempDir) -> Vec<String> {
    let (_, samples) = site(folder).survey().unwrap();
    samples.iter().map(|it| it.floor.to_string()).collect()
}

#[test]
fn a_second_floor_leaves_all_that_exists_on_the_first() {
    let folder = site_with(&format!("{CONFIG}\n[plan]\nimage = 'a.png'\nwidth_m = 6\n"));
    let (before, (_, surveyed)) = (site(&folder), site(&folder).survey().unwrap());
    assert_eq!(
        review(&folder, &drawn(&folder, add_a_floor)).losses,
        [""; 0]
    );
    let after = redraw(&folder, add_a_floor).unwrap();
    let [down, up] = ["down", "up"].map(|name| name.parse().unwrap());
    assert_eq!(after.layout().of_floor(down), before.layout());
    assert_eq!(after.config.outline_of(up), before.config.outline.as_ref());
    assert_eq!(
        [down, up].map(|it| after.config.plan_of(it)),
        [before.config.plan.as_ref(), None]
    );
    assert!(after.config.zones.iter().all(|zone| zone.floor == down));
    assert!(text(&folder, Site::CONFIG).contains("[0, 0],     # by the lift"));
    assert_eq!(
        after.survey().unwrap().1[0].observation,
        surveyed[0].observation
    );
    assert_eq!(floors_of_samples(&folder), ["down"]);

    redraw(&folder, |drawing| rename(drawing, Some("down"), "=hall")).unwrap();
    assert_eq!(floors_of_samples(&folder), ["=hall"]);
    assert_eq!(
        survey(&folder).displacements(&site(&folder).layout(), None),
        []
    );
}

const FLOORS: &str = "\
# Damp
[[floors]]
name = 0
outline = [[0, 0], [6, 0], [6, 4]]

[floors.plan]
image = 'a.png'
lower_left = [0, 0]
width_m = 6

# Sunny
[[floors]]
name = 'up'
elevation_m = 2.80  # measured

[[zones]]
name = 'dock'
floor = 0
corners = [[0, 0], [2, 0], [2, 1]]
";

fn house() -> TempDir {
    let folder = site_with(FLOORS);
    let anchors = "anchor,x_m,y_m,floor\na,0,0,0\nb,6,0,UP\nc,,,\n";
    let survey =
        "time_s,tag,x_m,y_m,floor,anchor,rssi_dbm,cut\n1,t,1,1,0,a,-50,0\n2,t,1,1,up,a,-70,0\n";
    fs::write(folder.path().join(Site::ANCHORS), anchors).unwrap();
    fs::write(folder.path().join(Site::SURVEY), survey).unwrap();
    folder
}

#[test]
fn floors_keep_their_keys_and_comments_in_any_order() {
    let folder = house();
    let before = files(&folder);
    let old = redraw(&folder, |_| {}).unwrap().config.floors;
    assert_eq!(files(&folder), before);
    let new = redraw(&folder, |drawing| drawing.floors.reverse()).unwrap();
    assert!(new.config.floors.iter().eq(old.iter().rev()));
    let config = text(&folder, Site::CONFIG);
    assert!(config.contains("# Sunny\n[[floors]]\nname = 'up'\nelevation_m = 2.80  # measured"));
    assert_eq!(floors_of_samples(&folder), ["0", "up"]);
    assert_eq!(new.anchors[2].position, None);
}

#[test]
fn removing_a_floor_is_warned_of_and_can_be_undone() {
    let folder = house();
    let before = [Site::CONFIG, Site::ANCHORS, Site::SURVEY].map(|it| text(&folder, it));
    let mut drawing = drawn(&folder, |drawing| _ = drawing.floors.pop());
    assert_eq!(review(&folder, &drawing).faults[0].field, "anchors/1/floor");
    drawing.anchors.remove(1);
    let losses = review(&folder, &drawing).losses;
    assert_eq!(losses, ["Removing `up` takes 1 samples out of the survey."]);
    let undo = save(&folder, &drawing).unwrap().unwrap();
    assert_eq!(floors_of_samples(&folder), [""]);
    undo.apply().unwrap();
    assert_eq!(
        [Site::CONFIG, Site::ANCHORS, Site::SURVEY].map(|it| text(&folder, it)),
        before
    );
}

#[test]
fn an_anchor_that_goes_to_another_floor_has_moved_and_is_unknown_to_old_scans() {
    let folder = house();
    let placed = redraw(&folder, |it| {
        (it.anchors[2].x_m, it.anchors[2].y_m) = (Some(1.0), Some(1.0))
    });
    let scans = |site: Site| {
        let samples = site.survey().unwrap().1.into_iter();
        let scans = samples.map(|it| it.observation.readings.strengths().cloned().unwrap());
        Vec::from_iter(scans.map(|it| (it.links.len(), it.cut)))
    };
    assert_eq!(scans(placed.unwrap()), [(1, false); 2]);
    let moved = redraw(&folder, |it| it.anchors[0].floor = Some("up".into()));
    assert_eq!(scans(moved.unwrap()), [(0, true); 2]);
}

#[test]
fn what_only_a_wide_survey_names_can_be_renamed_and_placed() {
    let folder = tempfile::tempdir().unwrap();
    let survey = "x_m,y_m,floor,ap1,ap2,ap3\n1,1.5,1,-50,,\n1,1,0,-60,-70.5,\n";
    fs::write(folder.path().join(Site::SURVEY), survey).unwrap();
    redraw(&folder, |drawing| drawing.device = Some(Device::Espresense)).unwrap();
    assert_eq!(text(&folder, Site::CONFIG), "device = \"espresense\"\n");
    let renamed = redraw(&folder, |drawing| rename(drawing, Some("1"), "up")).unwrap();
    assert_eq!(
        text(&folder, Site::SURVEY),
        survey.replace("1.5,1,", "1.5,up,")
    );
    assert_eq!((renamed.config.floors.len(), renamed.anchors.len()), (2, 0));
    let placed = redraw(&folder, |it| {
        (it.anchors[1].x_m, it.anchors[1].y_m) = (Some(1.0), Some(1.0))
    });
    let (layout, _) = placed.unwrap().survey().unwrap();
    let is_placed = layout.anchors.iter().map(|it| it.position.is_some());
    assert_eq!(Vec::from_iter(is_placed), [false, true, false]);
}
