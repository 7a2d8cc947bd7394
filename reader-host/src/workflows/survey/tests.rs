use std::fs;

use plils_engine::{Anchor, AnchorId, Bounds, LinkCounts, Readings, Window};
use plils_site::observations::read_samples;
use tempfile::TempDir;

use super::*;

struct Bench {
    folder: TempDir,
    layout: Arc<Layout>,
    surveyor: Surveyor,
    now_s: f64,
}

impl Bench {
    fn with_file(text: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("survey.csv");
        fs::write(&path, text).unwrap();
        let anchor = |name: &str| Anchor {
            name: name.into(),
            position: None,
            z_m: None,
        };
        let anchors = vec![anchor("a"), anchor("=b")];
        Self {
            layout: Arc::new(Layout {
                anchors,
                outline: None,
            }),
            surveyor: Surveyor::open(&path).unwrap(),
            folder,
            now_s: 0.0,
        }
    }

    fn start(&mut self, x_m: f64, to: Option<Point>) {
        self.start_in(&Site::default(), x_m, to).unwrap();
    }

    fn start_in(&mut self, site: &Site, x_m: f64, to: Option<Point>) -> Result<()> {
        let task = Task {
            tag: "7".into(),
            at: Point::new(x_m, 1.0),
            to,
            z_m: None,
            samples: 3,
        };
        self.surveyor.start(task, site, Kind::Counts, self.now_s)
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
    let text = fs::read_to_string(bench.surveyor.path()).unwrap();
    let times: Vec<_> = text.lines().flat_map(|row| row.split(',').next()).collect();
    assert_eq!(times, ["time_s", "0", "1", "2"]);
}

#[test]
fn a_table_of_mrpl_codes_is_left_alone() {
    let mut bench = Bench::with_file("x_m,y_m,a,b\n1,1,8,10\n");
    let error = bench.surveyor.remove(&["1.000,1.000".into()]).unwrap_err();
    assert!(error.to_string().contains("does not edit"), "{error}");
    assert!(!bench.folder.path().join("survey.removed.csv").exists());
}

#[test]
fn an_interrupted_survey_resumes_at_the_next_stop() {
    let floor = Bounds::around([Point::default(), Point::new(8.0, 2.0)]).unwrap();
    let floor = crate::workflows::floor::rectangle(floor).unwrap();
    let mut bench = Bench::with_file("");
    bench.record(1.0, 9);
    bench.start(3.0, None);
    bench.hear("7", 9).unwrap();

    let mut resumed = Surveyor::open(bench.surveyor.path()).unwrap();
    let guidance = resumed.guidance(&Itinerary::new(&floor, 2.0));
    assert_eq!((guidance.stops, guidance.remaining.len()), (4, 3));
    assert_eq!(guidance.next, Some(Point::new(3.0, 1.0)));
    resumed.skip(Point::new(3.0, 1.0));
    assert_eq!(
        resumed.guidance(&Itinerary::new(&floor, 2.0)).next,
        Some(Point::new(5.0, 1.0))
    );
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
    let id = bench.surveyor.entries()[0].id.clone();
    bench.surveyor.remove(&[id]).unwrap();
    assert_eq!(bench.saved("survey.csv"), [(1.0, 30); 3]);
    assert_eq!(
        bench.saved("survey.removed.csv"),
        [[(1.0, 10); 3], [(3.0, 20); 3]].concat()
    );
}

#[test]
fn a_walk_places_each_window_where_its_middle_was() {
    let mut bench = Bench::with_file("");
    bench.start(0.0, Some(Point::new(8.0, 1.0)));
    for count in 1..=4 {
        assert!(!bench.hear("7", count).unwrap());
    }
    bench.surveyor.finish(bench.now_s).unwrap();
    assert_eq!(
        bench.saved("survey.csv"),
        [(1.0, 1), (3.0, 2), (5.0, 3), (7.0, 4)]
    );
    assert_eq!(bench.surveyor.entries().len(), 1);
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
    let other = Surveyor::open(bench.surveyor.path()).unwrap();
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
    assert!(bench.surveyor.entries().is_empty());

    let mut bench = Bench::with_file("time_s,tag,x_m,y_m,anchor,range_m\n1,t,0,0,a,2.5\n");
    let task = Task {
        tag: "7".into(),
        at: Point::default(),
        to: None,
        z_m: None,
        samples: 3,
    };
    let error = bench
        .surveyor
        .start(task, &Site::default(), Kind::Counts, 0.0)
        .unwrap_err();
    assert!(error.to_string().contains("holds ranges"), "{error}");
}
