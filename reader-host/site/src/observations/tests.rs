mod lines;

use plils_engine::{AnchorId, Kind, Layout, LinkCounts, Point, Range, Window};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

const COUNTS: &str = "time_s,tag,x_m,y_m,anchor,sent,heard_m18,heard_m12,heard_m6,heard_0\n";

fn layout() -> Layout {
    layout_of(&["a", "Tür", "=b, \"c\""])
}

fn layout_of(names: &[&str]) -> Layout {
    let mut roster = Roster::open();
    for name in names {
        roster.resolve(name).unwrap();
    }
    let mut layout = Layout::of_one_floor(roster.into_anchors(), None);
    for anchor in &mut layout.anchors {
        anchor.position = Some(Point::default());
    }
    layout
}

fn parsed(text: &str) -> Result<Vec<Sample>, String> {
    let mut roster = Roster::of((&layout()).into());
    samples_of(text, &mut roster, Truth::Required).map_err(|error| error.to_string())
}

fn samples_of(text: &str, roster: &mut Roster, truth: Truth) -> Result<Vec<Sample>> {
    Ok(parse(Path::new("f.csv"), text, roster, truth)?.0.samples)
}

/// Each round as `time: anchor=range …` and then each note, or the error. The anchors are 0 to 3.
fn located(text: &str) -> Result<Vec<String>, String> {
    let mut roster = Roster::of(Scope {
        rooms: &[],
        layout: &layout_of(&["0", "1", "2", "3"]),
        others: ["0", "new"].map(Into::into).into(),
    });
    let parsed = parse(Path::new("f.csv"), text, &mut roster, Truth::Ignored);
    let (contents, notes) = parsed.map_err(|error| error.to_string())?;
    let round = |Sample { observation, .. }| {
        let Readings::Ranges(ranges) = observation.readings else {
            panic!("{text} holds ranges");
        };
        let ranges = (ranges.iter()).map(|it| format!(" {}={}", it.anchor.0, it.range_m));
        format!(
            "{}:{}",
            observation.time_s.unwrap(),
            String::from_iter(ranges)
        )
    };
    Ok((contents.samples.into_iter().map(round).chain(notes.0)).collect())
}

#[test]
fn published_tables_of_ranges_read_like_the_clean_file() {
    for text in [
        "time_s,tag,anchor,range_m\n0.5,t,0,2.94\n0.5,t,1,8\n0.5,t,2,5.88\n0.5,t,3,inf",
        "Time (ms),Anchor ID,Distance [mm]\n500,0,2940\n500,1,8000\n500,2,5880\n500,3,NaN",
        "t;id;dist_cm\n00:00:00,5;0;294\n00:00:00,512;1;800\n00:00:00,524;2;588",
        "timestamp,anchor,range\n1970-01-01 00:00:00.5,0,2.94\n1970-01-01T01:00:00.5+01:00,1,8\n0.5,2,5.88",
        "time_s,x_m,y_m,0,1,2,3\n0.5,2,2,2.94,8,5.88,\nTotal,2,2,1,1,1,1",
        "time,anchor,range\n0.5,0.0,2.94\n0.5,1.000e+00,8\n0.5,2E+00,5.88",
        "time_s|anchor|range|unit\n0.5|0|2.94|m\n0.5|1|8|m\n0.5|2|5.88|m\n0.5|3|-1|m",
        "Measured in hall 2\ntime_s,anchor,range\n0.5,0,2.94\n0.5,1,8\n0.5,2,5.88\n0.5,3,0",
        "Room,X,20,Y,15\nOn dd/mm/yyyy at hh:mm, to 2 cm\ntime,anchor,range\n0.5,0,2.94\n0.5,1,8\n0.5,2,5.88",
        "tag,time_s,anchor,range_m\nmean,0.5,0,2.94\nmean,0.5,1,8\nmean,0.5,2,5.88\nmean,,,5.6",
        "time,d0,d1,d2,d3\n0.5,2.94,8,5.88,-1",
        "id,time_us,range_0_mm,range_1_mm,range_2_mm,range_3_mm\n7,500000,2940,8000,5880,0",
        "time_s\tAnchor 0 (cm)\tAnchor 1 (cm)\tA2 distance in cm\n0.5\t294\t800\t588",
    ] {
        assert_eq!(
            located(text).unwrap()[0],
            "0.5: 0=2.94 1=8 2=5.88",
            "{text}"
        );
    }
    let since_1970 = located("timestamp,anchor,range_m\n1741096923250,0,1").unwrap();
    assert_eq!(since_1970[0], "1741096923.25: 0=1");
}

#[test]
fn a_table_of_ranges_that_would_be_misread_is_refused() {
    for (text, cause) in [
        ("time_s,0,1,2,3\n0,2940,5430,5880,3730", "as in `0 (mm)`"),
        ("time_s,anchor,range\n0,0,294", "as in `range (mm)`"),
        (
            "Ranges in feet\ntime_s,0,1,2,3\n0,9.6,17.8,19.3,12.2",
            "as in `0 (ft)`",
        ),
        (
            "time_s,anchor,range,unit\n0,0,9.6,FT.",
            "as in `range (ft)`",
        ),
        (
            "Units: in\ntime_s,anchor,range\n0,0,96",
            "as in `range (in)`",
        ),
        (
            "time,anchor,range\n0,0,1\n0,0,1\n0,0,1\n0,1,2\n0,1,2\n0,1,2\n9,2,3\n9,2,3",
            "order of logging",
        ),
        (
            "time_s,0,1,2,3 (ft)\n0,9.6,17.8,19.3,12.2",
            "`0` names no unit",
        ),
        ("time_s,0,1,2,3\n0,-70,-81,100,4.5", "`3` is `4.5`"),
        (
            "time_s,d1,d2,d3,d4\n0,1.5,2.5,3.5,4.5",
            "`d4` is no anchor's",
        ),
        (
            "time,anchor,range\n0,0,1\n12,1,2\n24,2,3",
            "as in `time_ms`",
        ),
        (
            "time_s,anchor,range_m\n0,0,1\n0,7,2\n0,8,3",
            "line 3: unknown",
        ),
    ] {
        let error = located(text).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

/// The times of a table with these cells before the ranges of each round, or the error.
fn times_s(header: &str, cells: &[&str]) -> Result<String, String> {
    let rows = cells
        .iter()
        .map(|cell| format!("{cell};0;1\n{cell};1;2\n{cell};2;3\n"));
    let read = located(&format!(
        "{header};anchor;range_m\n{}",
        String::from_iter(rows)
    ))?;
    let times_s = read
        .iter()
        .filter_map(|it| it.strip_suffix(": 0=1 1=2 2=3"));
    Ok(times_s.collect::<Vec<_>>().join(" "))
}

#[test]
fn times_keep_their_steps_however_they_are_written() {
    let new_year = "1767225599.5 1767225600";
    for (header, cells, expected) in [
        ("time", &["23:59:59.5", "0:00:00"][..], "86399.5 86400"),
        ("time", &["11:59:59.5 PM", "12:00:00 AM"], "86399.5 86400"),
        (
            "time",
            &["31.12.2025 23:59:59,5", "01.01.2026 00:00:00"],
            new_year,
        ),
        (
            "date;time",
            &["2025-12-31;23:59:59.5", "2026/01/01;00:00:00"],
            new_year,
        ),
        ("time", &["3/4/2025 0:00:01", "3/4/2025 0:00:02"], "1 2"),
        (
            "time",
            &["46023", "46023.00048828125"],
            "1767225600 1767225642.1875",
        ),
        ("time", &["46023", "46023.1"], "46023 46023.1"),
        ("time", &["7", "7", "7", "7", "8"], "7 7.25 7.5 7.75 8"),
        ("time", &["0:01", "0:01", "0:02", "0:02"], "60 90 120 150"),
    ] {
        assert_eq!(times_s(header, cells).as_deref(), Ok(expected), "{cells:?}");
    }
    let error = times_s("time", &["3/4/25 0:00:01", "4/4/25 0:00:02"]).unwrap_err();
    assert!(error.contains("line 5: the dates"), "{error}");
}

#[test]
fn tags_in_a_column_of_another_name_are_noticed() {
    let table = |name: &str, other: &str| {
        let rows = (0..20).map(|it| format!("{it},a,3,5.4,5.9,3.7\n{it}.5,b,{other}\n"));
        located(&format!(
            "time_s,{name},0,1,2,3\n{}",
            String::from_iter(rows)
        ))
    };
    let is_noticed = |name, other| {
        table(name, other)
            .unwrap()
            .concat()
            .contains("several tags")
    };
    assert!(is_noticed("who", "7.3,4.2,1.7,6.2") && !is_noticed("tag", "7.3,4.2,1.7,6.2"));
    // Links that flicker are not another tag.
    assert!(!is_noticed("who", "3,7.4,8.9,6.7"));
}

#[test]
fn points_whose_clocks_start_again_stay_apart() {
    let places = |text: &str| -> Result<Vec<_>, String> {
        let place = |it: Sample| {
            (
                it.position.x_m,
                it.observation.readings.anchors_heard().count(),
            )
        };
        Ok(parsed(text)?.into_iter().map(place).collect())
    };
    let point = |x_m| (0..4).map(move |time| format!("{time},a,1,{x_m},0\n{time},Tür,1,{x_m},0\n"));
    let rows = String::from_iter(point(1).chain(point(9))).replacen("0,a,1,", "0,a,,", 1);
    let counts = places(&format!("time,anchor,range,x,y\n{rows}")).unwrap();
    assert_eq!(
        counts[..5],
        [(1.0, 1), (1.0, 2), (1.0, 2), (1.0, 2), (9.0, 2)]
    );

    for time in ["time", "time_s"] {
        let error =
            places(&format!("{time},anchor,x,y,range\n0,a,0,0,3\n0,Tür,7,0,5")).unwrap_err();
        assert!(
            error.contains("line 3: ") && error.contains("not the anchor's"),
            "{error}"
        );
    }
}

#[test]
fn rounds_that_share_a_stamp_are_read_newest_first_too() {
    let read = located("time,0,1,2\n1,4.5\n1,3.5\n0,2.5\n0,1.5,1.5,1.5").unwrap();
    assert_eq!(read[1..4], ["0.5: 0=2.5", "1: 0=3.5", "1.5: 0=4.5"]);
}

#[test]
fn an_anchor_that_is_newer_than_the_model_is_passed_over_and_named() {
    let read = located("time_s,anchor,range_m,nlos\n0,0,1,0\n0,new,2,0\n0,1,3,1").unwrap();
    assert_eq!(read[0], "0: 0=1 1=3");
    assert!(read[1].contains("`new`") && read[2].contains("not read: `nlos`"));
}

#[test]
fn ranges_with_times_of_their_own_form_rounds_that_stay_in_step() {
    let rounds = |anchors: &str, step_ms: usize| {
        let ranges = anchors.chars().enumerate().filter(|it| it.1 != ' ');
        let rows = ranges.map(|(at, anchor)| format!("{},{anchor},1\n", at * step_ms));
        let read = located(&format!(
            "time_ms,anchor,range_m\n{}",
            String::from_iter(rows)
        ));
        read.unwrap().join(", ").replace("=1", "")
    };
    assert_eq!(
        rounds("0123       123      0123", 12),
        "0: 0 1 2 3, 0.132: 1 2 3, 0.24: 0 1 2 3"
    );
    assert_eq!(rounds("01230123", 100), "0: 0 1 2 3, 0.4: 0 1 2 3");

    // Whole rounds stay as they are, though some are short.
    let whole = "time_s,0,1,2,3\n0,1.5,1.5,1.5,1.5\n0.1,1.5,,,\n0.2,,1.5,,";
    assert_eq!(located(whole).unwrap()[1..3], ["0.1: 0=1.5", "0.2: 1=1.5"]);
}

#[test]
fn anchors_named_by_letters_are_not_taken_for_heights_or_times() {
    let (text, mut roster) = ("x_m,y_m,z_m,g,h,t,z\n1,2,3,8,10,12,14", Roster::open());
    for _ in ["open", "closed"] {
        let sample = &samples_of(text, &mut roster, Truth::Required).unwrap()[0];
        assert_eq!(roster.names(), ["g", "h", "t", "z"]);
        assert_eq!((sample.z_m, sample.observation.time_s), (Some(3.0), None));
        roster.is_open = false;
    }
}

#[test]
fn rows_are_gathered_in_whatever_order_they_come() {
    let rows = [
        "0,t,1,2,a,3,0,1,2,3",
        "0,t,1,2,Tür,3,0,0,0,1",
        "1,t,1,2,a,3,1,1,1,1",
        "2,t,1,2,,3,,,,",
    ];
    let clean = parsed(&format!("{COUNTS}{}", rows.join("\n"))).unwrap();
    let heard: Vec<_> = clean
        .iter()
        .map(|s| s.observation.readings.anchors_heard().count())
        .collect();
    assert_eq!(heard, [2, 1, 0]);
    let shuffled = [rows[3], rows[0], rows[2], &rows[1].replace("Tür", "TÜR")].join("\n");
    assert_eq!(parsed(&format!("{COUNTS}{shuffled}")).unwrap(), clean);
}

#[test]
fn bad_rows_are_named() {
    for (row, cause) in [
        ("0,t,1,2,z,3,0,0,0,1", "unknown anchor `z`"),
        (
            "0,t,1,2,Tür,3,0,0,4,1",
            "`heard_m6` is `4`, which is more than `sent` (3)",
        ),
        ("0,t,1,2,Tür,3,0,0,0.5,1", "whole number"),
        ("0,t,1,2,Tür,3,0,0", "`heard_m6` is empty"),
        (
            "0,t,NaN,2,Tür,3,0,0,0,1",
            "`x_m` is `NaN`, but must be a number",
        ),
        ("0,t,1,2,a,3,0,0,0,1", "already has a row"),
        ("0,t,1,2,,3,0,0,0,1", "names no anchor"),
        (",t,1,2,Tür,3,0,0,0,1", "`time_s` is empty"),
    ] {
        let error = parsed(&format!("{COUNTS}0,t,1,2,a,3,0,0,0,1\n{row}\n")).unwrap_err();
        assert!(
            error.starts_with("f.csv, line 3: ") && error.contains(cause),
            "{error}"
        );
    }
}

#[test]
fn the_papers_tables_name_their_own_anchors() {
    let mut roster = Roster::open();
    let text = "x_m,y_m,r1,r2\n0.25,0.75,8,0\n0.25,0.75,14,12\n";
    let samples = samples_of(text, &mut roster, Truth::Required).unwrap();
    assert_eq!(roster.names(), ["r1", "r2"]);
    let codes = |sample: &Sample| -> Vec<u8> {
        sample
            .observation
            .readings
            .mrpls()
            .unwrap()
            .iter()
            .map(|link| link.mrpl.code())
            .collect()
    };
    assert_eq!(
        samples.iter().map(codes).collect::<Vec<_>>(),
        [vec![8], vec![14, 12]]
    );

    roster.is_open = false;
    let mut located = |text| samples_of(text, &mut roster, Truth::Ignored);
    assert_eq!(codes(&located("note,R2,r1\nhall,10,0\n").unwrap()[0]), [10]);
    let error = located("r1,r2,r3\n8,8,8\n").unwrap_err().to_string();
    assert!(error.contains("line 1: unknown anchor `r3`"), "{error}");
    assert!(
        located("r1,r2\n8,9\n")
            .unwrap_err()
            .to_string()
            .contains("0, 8, 10, 12 or 14")
    );
}

fn any_readings(kind: Kind) -> impl Strategy<Value = Readings> {
    let link = proptest::option::of((any::<[u8; 4]>(), -5e3..5e3f64));
    (proptest::collection::vec(link, 3), any::<bool>()).prop_map(move |(links, cut)| {
        let links = (0..)
            .map(AnchorId)
            .zip(links)
            .filter_map(|(id, link)| Some((id, link?)));
        if kind == Kind::Ranges {
            return Readings::Ranges(
                links
                    .map(|(anchor, (_, range_m))| Range { anchor, range_m })
                    .collect(),
            );
        }
        let counts = |(anchor, (heard, _)): (_, ([u8; 4], _))| LinkCounts {
            anchor,
            sent: 300,
            heard: heard.map(u16::from),
        };
        Readings::Counts(Window {
            links: links.map(counts).collect(),
            cut,
        })
    })
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn what_is_written_reads_back(
        tag in "[!-~äé]{0,8}",
        time_s in 0.0..2e9f64,
        readings in prop_oneof![any_readings(Kind::Counts), any_readings(Kind::Ranges)],
    ) {
        let (mut bytes, kind) = (Vec::new(), readings.kind());
        let observation = Observation { tag: tag.into(), time_s: Some(time_s), readings };
        let sample = Sample::new(observation, Point::new(1.5, -2.0));
        ObservationWriter::new(&mut bytes, kind).unwrap().sample(&layout(), &sample).unwrap();
        prop_assert_eq!(parsed(str::from_utf8(&bytes).unwrap()), Ok(vec![sample]));
    }

    #[test]
    fn any_text_gives_finite_samples_or_names_a_line(
        rows in "((0|1|3|,|,|,|,|a|Tür|-|e9|\\.|\"|;| |\r|\n)|(0,t,1,2,a,3,0,0,0,1\n)){0,40}",
    ) {
        match parsed(&format!("{COUNTS}{rows}")) {
            Ok(samples) => prop_assert!(samples.iter().all(|sample| sample.position.x_m.is_finite())),
            Err(error) => prop_assert!(error.starts_with("f.csv, line "), "{}", error),
        }
    }
}
