use std::fs;

use plils_engine::{Anchor, AnchorId, Bounds, LinkCounts, Range, Readings, Window};
use plils_site::anchors::AnchorRow;
use plils_site::observations::read_samples;
use plils_site::survey::{Removal, Selection};
use tempfile::TempDir;

use super::*;

mod floors;

struct Bench {
    folder: TempDir,
    layout: Arc<Layout>,
    surveyor: Surveyor,
    floor: FloorName,
    now_s: f64,
}

impl Bench {
    fn with_file(text: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("survey.csv");
        fs::write(&path, text).unwrap();
        let anchor = |name: &str| Anchor::new(name, None);
        let anchors = vec![anchor("a"), anchor("=b")];
        Self {
            layout: Arc::new(Layout::of_one_floor(anchors, None)),
            surveyor: Surveyor::open(&path).unwrap(),
            folder,
            floor: FloorName::default(),
            now_s: 0.0,
        }
    }

    fn start(&mut self, x_m: f64, to: Option<Point>) {
        self.start_in(&Site::default(), x_m, to).unwrap();
    }

    fn start_in(&mut self, site: &Site, x_m: f64, to: Option<Point>) -> Result<()> {
        let task = Task {
            tag: "7".into(),
            zone: None,
            at: Point::new(x_m, 1.0),
            to,
            floor: self.floor,
            z_m: None,
            samples: 3,
            replaces: None,
        };
        self.surveyor
            .start(task, (site, &self.layout), Kind::Counts, self.now_s)
    }

    /// A second later, `tag` has heard `count` packets.
    fn hear(&mut self, tag: &str, count: u16) -> Result<bool> {
        self.hear_after(1.0, 0.5, tag, count)
    }

    fn hear_after(&mut self, wait_s: f64, age_s: f64, tag: &str, count: u16) -> Result<bool> {
        self.now_s += wait_s;
        let now = Utc {
            unix_ms: (self.now_s * 1000.0) as i64 + 7000,
        };
        let link = LinkCounts {
            anchor: AnchorId(1),
            sent: 48,
            heard: [0, 0, 0, count],
        };
        let observation = Observation {
            tag: tag.into(),
            time_s: Some(now.unix_s() - age_s),
            readings: Readings::Counts(Window {
                links: vec![link],
                cut: false,
            }),
        };
        self.surveyor
            .hear(&self.layout, &observation, self.now_s, now)
    }

    fn record(&mut self, x_m: f64, count: u16) {
        self.start(x_m, None);
        while !self.hear("7", count).unwrap() {}
    }

    fn remove(&mut self, id: &str) -> Result<Option<Removal>> {
        let selection = Selection::Entries([id.to_owned()].into());
        Ok(self.surveyor.store.remove(&selection)?.cloned())
    }

    /// Walks from x = 0 to 8, with a sample at each odd x.
    fn walk(&mut self) {
        self.start(0.0, Some(Point::new(8.0, 1.0)));
        for count in 1..=4 {
            assert!(!self.hear("7", count).unwrap());
        }
        self.surveyor.finish(self.now_s).unwrap();
    }

    fn reopen(&mut self) {
        self.surveyor = Surveyor::open(self.surveyor.store.path()).unwrap();
    }

    /// For stops at x = 1, 3, 5 and 7.
    fn guidance(&self) -> Guidance {
        let floor = Bounds::around([Point::default(), Point::new(8.0, 2.0)]).unwrap();
        let mut layout = (*self.layout).clone();
        for storey in &mut layout.floors {
            storey.outline = floor::rectangle(floor);
        }
        let mut floors =
            self.surveyor
                .guidance((&Site::default(), &layout), None, Kind::Counts, Some(2.0));
        floors.remove(layout.floor_index(self.floor).unwrap()).1
    }

    /// The x and count of every sample in one of the folder's files.
    fn saved(&self, name: &str) -> Vec<(f64, u16)> {
        let samples = read_samples(&self.folder.path().join(name), &*self.layout).unwrap();
        let brief = |sample: &plils_engine::Sample| match &sample.observation.readings {
            Readings::Counts(window) => (sample.position.x_m, window.links[0].heard[3]),
            other => panic!("{other:?}"),
        };
        samples.iter().map(brief).collect()
    }
}

#[test]
fn a_point_keeps_only_its_own_tag_once_settled() {
    let mut bench = Bench::with_file("");
    bench.start(1.0, None);
    for (tag, count) in [("7", 1), ("7", 2), ("7", 3), ("8", 40), ("7", 4)] {
        assert!(!bench.hear(tag, count).unwrap());
    }
    assert_eq!(bench.surveyor.progress().unwrap().heard["=b"], 2);
    assert!(bench.hear("7", 5).unwrap());
    assert_eq!(bench.saved("survey.csv"), [(1.0, 3), (1.0, 4), (1.0, 5)]);
}

#[test]
fn a_tag_that_comes_back_after_a_long_silence_is_not_recorded() {
    let mut bench = Bench::with_file("");
    bench.start(1.0, None);
    bench.surveyor.wait(22.0).unwrap();
    let error = bench.surveyor.wait(24.0).unwrap_err();
    assert!(error.to_string().contains("nothing arrives from tag 7"));
    assert!(bench.surveyor.progress().is_none());

    bench.start(1.0, None);
    bench.now_s += 60.0;
    assert!(bench.hear("7", 9).is_err() && bench.surveyor.progress().is_none());
}

#[test]
fn a_place_far_outside_the_outline_is_refused() {
    let mut site = Site::default();
    let floor = Bounds::around([Point::default(), Point::new(8.0, 2.0)]).unwrap();
    site.config.outline = crate::workflows::floor::rectangle(floor);
    let mut bench = Bench::with_file("");
    let error = bench.start_in(&site, 25.0, None).unwrap_err();
    assert!(error.to_string().contains("17.0 m outside"), "{error}");
    bench.start_in(&site, 8.5, None).unwrap();
}

#[test]
fn times_are_short_enough_for_a_spreadsheet() {
    let mut bench = Bench::with_file("");
    bench.now_s = 1_798_000_000.123;
    bench.record(1.0, 9);
    let text = fs::read_to_string(bench.surveyor.store.path()).unwrap();
    let times: Vec<_> = text.lines().flat_map(|row| row.split(',').next()).collect();
    assert_eq!(times, ["time_s", "0", "1", "2"]);
}

#[test]
fn a_table_of_mrpl_codes_is_left_alone() {
    let mut bench = Bench::with_file("x_m,y_m,a,b\n1,1,8,10\n");
    let error = bench.remove("1.000,1.000").unwrap_err();
    assert!(error.to_string().contains("does not edit"), "{error}");
    assert!(!bench.folder.path().join("survey.removed.csv").exists());
}

#[test]
fn an_interrupted_survey_resumes_at_the_next_stop() {
    let mut bench = Bench::with_file("");
    bench.record(1.0, 9);
    bench.start(3.0, None);
    bench.hear("7", 9).unwrap();

    bench.reopen();
    let guidance = bench.guidance();
    assert_eq!((guidance.stops, guidance.remaining.len()), (4, 3));
    assert_eq!(guidance.next, Some(Point::new(3.0, 1.0)));
    bench
        .surveyor
        .skip(Point::new(3.0, 1.0), bench.floor)
        .unwrap();
    assert_eq!(bench.guidance().next, Some(Point::new(5.0, 1.0)));
}

#[test]
fn skipped_points_are_not_covered_and_can_be_proposed_again() {
    let mut bench = Bench::with_file("");
    while let Some(next) = bench.guidance().next {
        bench.surveyor.skip(next, bench.floor).unwrap();
    }
    bench.reopen();
    bench.record(3.0, 9);
    assert_eq!(
        bench.guidance().summary(),
        "1 of 4 points covered, 3 skipped"
    );
    bench.surveyor.unskip(&bench.layout, bench.floor).unwrap();
    assert_eq!(bench.guidance().remaining.len(), 3);
}

#[test]
fn the_newest_point_is_deleted_twice_and_either_comes_back() {
    let mut bench = Bench::with_file("");
    for count in [10, 20] {
        bench.record(1.0, count);
        assert_eq!(bench.remove("1.000,1.000").unwrap().unwrap().samples, 3);
    }
    assert_eq!(bench.remove("1.000,1.000").unwrap(), None);
    bench.reopen();
    for (number, count) in [(1, 10), (2, 20), (3, 10)] {
        bench
            .surveyor
            .store
            .put_back(number, &bench.layout)
            .unwrap();
        assert_eq!(bench.saved("survey.csv"), [(1.0, count); 3]);
    }
    assert_eq!(bench.saved("survey.removed.csv"), [(1.0, 20); 3]);
    assert!(bench.surveyor.store.put_back(1, &bench.layout).is_err());
}

#[test]
fn an_area_takes_only_its_part_of_a_line_and_gives_it_back_exactly() {
    let mut bench = Bench::with_file("");
    bench.walk();
    bench.record(7.5, 9);
    let before = fs::read(bench.surveyor.store.path()).unwrap();
    let area = Bounds::around([Point::new(2.0, 0.0), Point::new(6.0, 2.0)]).unwrap();
    let area = bench.surveyor.store.area(area, &bench.layout, bench.floor);
    bench.surveyor.store.remove(&area).unwrap();
    assert_eq!(bench.saved("survey.csv")[..2], [(1.0, 1), (7.0, 4)]);
    assert_eq!(bench.guidance().remaining.len(), 2);
    bench.surveyor.store.put_back(1, &bench.layout).unwrap();
    assert_eq!(fs::read(bench.surveyor.store.path()).unwrap(), before);
}

#[test]
fn unreadable_removed_rows_stop_nothing_and_are_kept() {
    let mut bench = Bench::with_file("");
    fs::write(bench.folder.path().join("survey.removed.csv"), "nonsense").unwrap();
    bench.record(1.0, 10);
    bench.record(1.0, 20);
    assert_eq!(bench.saved("survey.removed.csv"), [(1.0, 10); 3]);
    let kept = fs::read(bench.folder.path().join("survey.removed.original.csv"));
    assert_eq!(kept.unwrap(), b"nonsense");
}

#[test]
fn an_arrival_that_is_heard_of_late_places_the_samples_as_a_prompt_one_does() {
    let mut bench = Bench::with_file("");
    bench.start(0.0, Some(Point::new(8.0, 1.0)));
    for count in 1..=9 {
        bench.hear("7", count).unwrap();
    }
    bench.surveyor.finish(4.0).unwrap();
    assert_eq!(
        bench.saved("survey.csv"),
        [(1.0, 1), (3.0, 2), (5.0, 3), (7.0, 4)]
    );
}

#[test]
fn a_walk_that_ended_before_its_tag_fell_silent_is_saved_and_no_other() {
    for (end_s, is_saved) in [(4.0, true), (70.0, false)] {
        let mut bench = Bench::with_file("");
        bench.start(0.0, Some(Point::new(8.0, 1.0)));
        for wait_s in [1.0, 1.0, 1.0, 1.0, 60.0] {
            bench.hear_after(wait_s, 0.5, "7", 9).unwrap();
        }
        bench.surveyor.wait(600.0).unwrap();
        assert_eq!(bench.surveyor.finish(end_s).is_ok(), is_saved);
    }
}

#[test]
fn a_line_keeps_its_true_ends_and_undoing_a_second_walk_brings_back_the_first_alone() {
    let mut bench = Bench::with_file("");
    bench.walk();
    let (first, ends) = (
        bench.saved("survey.csv"),
        [0.0, 8.0].map(|x_m| Point::new(x_m, 1.0)),
    );
    let mut again = read_samples(bench.surveyor.store.path(), &*bench.layout).unwrap();
    again.pop();
    let store = &mut bench.surveyor.store;
    store
        .add_line(&bench.layout, ends, again, Some("line-1".into()))
        .unwrap();
    bench.reopen();
    assert_eq!(bench.surveyor.store.entries()[0].ends, Some(ends));
    bench.surveyor.store.put_back(1, &bench.layout).unwrap();
    assert_eq!(bench.saved("survey.csv"), first);
}

#[test]
fn a_removals_number_is_never_given_again() {
    let mut bench = Bench::with_file("");
    bench.record(1.0, 10);
    for number in [1, 2] {
        assert_eq!(bench.remove("1.000,1.000").unwrap().unwrap().number, number);
        bench
            .surveyor
            .store
            .put_back(number, &bench.layout)
            .unwrap();
        bench.reopen();
    }
}

#[test]
fn a_height_that_cannot_be_is_refused_before_or_by_the_ranges() {
    let mut site = Site::default();
    site.anchors.push(AnchorRow {
        z_m: Some(8.0),
        ..AnchorRow::default()
    });
    let mut bench = Bench::with_file("");
    let mut record = |z_m| {
        let task = Task {
            tag: "7".into(),
            zone: None,
            at: Point::default(),
            to: None,
            floor: FloorName::default(),
            z_m: Some(z_m),
            samples: 1,
            replaces: None,
        };
        bench
            .surveyor
            .start(task, (&site, &site.layout()), Kind::Ranges, 0.0)?;
        let observation = Observation {
            tag: "7".into(),
            time_s: Some(0.0),
            readings: Readings::Ranges(vec![Range {
                anchor: AnchorId(0),
                range_m: 3.0,
            }]),
        };
        let (layout, now) = (Arc::new(site.layout()), Utc { unix_ms: 0 });
        while !bench.surveyor.hear(&layout, &observation, 0.0, now)? {}
        anyhow::Ok(())
    };
    let refusal = |outcome: Result<()>| {
        outcome
            .unwrap_err()
            .downcast::<BadHeight>()
            .unwrap()
            .to_string()
    };
    assert!(refusal(record(100.0)).contains("far above the anchors"));
    assert!(refusal(record(1.0)).contains("ranges are too short"));
    record(6.0).unwrap();
}

#[test]
fn redone_and_deleted_points_move_to_another_file() {
    let mut bench = Bench::with_file("");
    bench.record(1.0, 10);
    bench.record(3.0, 20);
    bench.record(1.0, 30);
    assert_eq!(
        bench.saved("survey.csv"),
        [[(3.0, 20); 3], [(1.0, 30); 3]].concat()
    );
    let id = bench.surveyor.store.entries()[0].id.clone();
    bench.remove(&id).unwrap();
    assert_eq!(bench.saved("survey.csv"), [(1.0, 30); 3]);
    assert_eq!(
        bench.saved("survey.removed.csv"),
        [[(1.0, 10); 3], [(3.0, 20); 3]].concat()
    );
}

#[test]
fn a_walk_places_each_window_where_its_middle_was() {
    let mut bench = Bench::with_file("");
    bench.walk();
    assert_eq!(
        bench.saved("survey.csv"),
        [(1.0, 1), (3.0, 2), (5.0, 3), (7.0, 4)]
    );
    assert_eq!(bench.surveyor.store.entries().len(), 1);
}

#[test]
fn a_walk_places_sparse_and_late_reports_where_they_were_measured() {
    let mut bench = Bench::with_file("");
    bench.start(0.0, Some(Point::new(8.0, 1.0)));
    // The first was measured before the walk, and the third was held up for 3 s.
    for (count, (wait_s, age_s)) in (1..).zip([(1.0, 2.0), (4.0, 1.0), (8.0, 4.0), (2.0, 1.0)]) {
        bench.hear_after(wait_s, age_s, "7", count).unwrap();
    }
    bench.surveyor.finish(16.0).unwrap();
    assert_eq!(bench.saved("survey.csv"), [(2.0, 2), (4.5, 3), (7.0, 4)]);
}

#[test]
fn a_spreadsheets_survey_is_kept_and_carried_on() {
    let text = "time_s;tag;x_m;y_m;anchor;sent;heard_m18;heard_m12;heard_m6;heard_0;note\r\n\
                1;t;2,5;1;a;48;0;0;0;6;by the door";
    let mut bench = Bench::with_file(text);
    bench.record(1.0, 9);
    assert_eq!(
        bench.saved("survey.csv"),
        [(2.5, 6), (1.0, 9), (1.0, 9), (1.0, 9)]
    );
    let original = fs::read_to_string(bench.folder.path().join("survey.original.csv"));
    assert_eq!(original.unwrap(), text);
}

#[test]
fn two_surveyors_share_a_file() {
    let mut bench = Bench::with_file("");
    let other = Surveyor::open(bench.surveyor.store.path()).unwrap();
    bench.record(1.0, 10);
    bench.surveyor = other;
    bench.now_s = 0.0;
    bench.record(3.0, 20);
    assert_eq!(
        bench.saved("survey.csv"),
        [[(1.0, 10); 3], [(3.0, 20); 3]].concat()
    );
}

#[test]
fn what_cannot_be_used_is_refused_with_its_cause() {
    let mut bench = Bench::with_file("");
    bench.start(1.0, None);
    let error = (0..5).find_map(|_| bench.hear("7", 0).err()).unwrap();
    assert_eq!(error.to_string(), "tag 7 heard no anchor here");
    assert!(bench.surveyor.store.entries().is_empty());

    let mut bench = Bench::with_file("time_s,tag,x_m,y_m,anchor,range_m\n1,t,0,0,a,2.5\n");
    let task = Task {
        tag: "7".into(),
        zone: None,
        at: Point::default(),
        to: None,
        floor: FloorName::default(),
        z_m: None,
        samples: 3,
        replaces: None,
    };
    let error = bench
        .surveyor
        .start(task, (&Site::default(), &bench.layout), Kind::Counts, 0.0)
        .unwrap_err();
    assert!(error.to_string().contains("holds ranges"), "{error}");
}
