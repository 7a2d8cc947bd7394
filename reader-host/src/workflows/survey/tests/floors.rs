use plils_engine::{Floor, LinkStrength, Strengths};

use super::*;

impl Bench {
    fn build_upstairs(&mut self) {
        let floor = |name: &str| Floor {
            name: name.parse().unwrap(),
            ..Floor::default()
        };
        Arc::make_mut(&mut self.layout).floors = vec![floor("down"), floor("up")];
    }

    fn go(&mut self, floor: &str) -> &mut Self {
        self.floor = floor.parse().unwrap();
        self
    }

    /// The floor and count of each recording, as in `up 9`.
    fn recorded(&self) -> Vec<String> {
        let text = fs::read_to_string(self.surveyor.store.path()).unwrap();
        let rows = text
            .lines()
            .skip(1)
            .map(|row| Vec::from_iter(row.split(',')));
        let mut brief = Vec::from_iter(rows.map(|cells| format!("{} {}", cells[4], cells[10])));
        brief.dedup();
        brief
    }
}

#[test]
fn the_same_place_on_two_floors_is_two_places() {
    let mut bench = Bench::with_file("");
    bench.build_upstairs();
    // While only the upper floor has rows, they must not be taken for those of the lower.
    bench.go("UP").record(1.0, 10);
    bench.reopen();
    assert_eq!(bench.surveyor.last_floor(&bench.layout).to_string(), "up");
    assert_eq!(bench.go("down").guidance().covered, 0);
    bench.record(1.0, 20);
    bench.go("up").record(1.0, 30);
    assert_eq!(bench.recorded(), ["down 20", "up 30"]);

    let all = Bounds::around([Point::default(), Point::new(8.0, 2.0)]).unwrap();
    let area = bench.surveyor.store.area(all, &bench.layout, bench.floor);
    bench.surveyor.store.remove(&area).unwrap();
    assert_eq!(bench.recorded(), ["down 20"]);
    bench.surveyor.store.put_back(1, &bench.layout).unwrap();
    assert_eq!(bench.recorded(), ["down 20", "up 10"]);
}

#[test]
fn each_floor_has_its_own_skipped_points() {
    let mut bench = Bench::with_file("");
    bench.build_upstairs();
    for floor in ["down", "up"] {
        let next = bench.go(floor).guidance().next.unwrap();
        assert_eq!(next, Point::new(1.0, 1.0));
        bench.surveyor.skip(next, bench.floor).unwrap();
    }
    bench.reopen();
    bench.surveyor.unskip(&bench.layout, bench.floor).unwrap();
    let skipped = ["down", "up"].map(|floor| bench.go(floor).guidance().skipped.len());
    assert_eq!(skipped, [1, 0]);
}

#[test]
fn rows_from_before_a_site_had_floors_are_on_the_first() {
    let mut bench = Bench::with_file("");
    bench.record(1.0, 10);
    bench.record(3.0, 11);
    bench.build_upstairs();
    assert_eq!(bench.go("down").guidance().covered, 2);
    bench.record(3.0, 12);
    bench.go("up").record(1.0, 20);
    assert_eq!(bench.recorded(), ["down 10", "down 12", "up 20"]);
}

#[test]
fn a_floor_must_be_named_and_exist() {
    let mut bench = Bench::with_file("");
    bench.build_upstairs();
    for (floor, cause) in [("", "say which floor"), ("attic", "has `down`")] {
        let error = bench
            .go(floor)
            .start_in(&Site::default(), 1.0, None)
            .unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn scans_every_five_seconds_make_a_point_in_55_and_a_new_scanner_is_unknown_to_old_ones() {
    let mut bench = Bench::with_file("time_s,tag,x_m,y_m,anchor,rssi_dbm,cut\n0,t,5,1,a,-60,0\n");
    let task = Task {
        tag: "7".into(),
        zone: None,
        at: Point::new(1.0, 1.0),
        to: None,
        floor: FloorName::default(),
        z_m: None,
        samples: usual_samples(Kind::Strengths),
        replaces: None,
    };
    let (surveyor, layout) = (&mut bench.surveyor, &bench.layout);
    surveyor
        .start(task, (&Site::default(), layout), Kind::Strengths, 0.0)
        .unwrap();
    let link = LinkStrength {
        anchor: AnchorId(1),
        rssi_dbm: -70.0,
    };
    let is_saved = |&now_s: &u8| {
        let scan = Observation {
            tag: "7".into(),
            time_s: Some(now_s.into()),
            readings: Readings::Strengths(Strengths {
                links: vec![link],
                cut: false,
            }),
        };
        let now = Utc {
            unix_ms: 1000 * i64::from(now_s),
        };
        surveyor.hear(layout, &scan, now_s.into(), now).unwrap()
    };
    assert_eq!((5..60).step_by(5).find(is_saved), Some(55));
    let samples = read_samples(surveyor.store.path(), &**layout).unwrap();
    let cuts = samples
        .iter()
        .map(|it| it.observation.readings.strengths().unwrap().cut);
    assert_eq!(Vec::from_iter(cuts), [&[true][..], &[false; 10]].concat());
}
