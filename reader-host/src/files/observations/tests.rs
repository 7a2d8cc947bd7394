use plils_engine::{AnchorId, Kind, LinkCounts, Range, Window};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

const COUNTS: &str = "time_s,tag,x_m,y_m,anchor,sent,heard_m18,heard_m12,heard_m6,heard_0\n";

fn layout() -> Layout {
    let mut roster = Roster::open();
    for name in ["a", "Tür", "=b, \"c\""] {
        roster.resolve(name).unwrap();
    }
    Layout {
        anchors: roster.into_anchors(),
        outline: None,
    }
}

fn parsed(text: &str) -> Result<Vec<Sample>, String> {
    let mut roster = Roster::of(&layout());
    parse(Path::new("f.csv"), text, &mut roster, Truth::Required).map_err(|error| error.to_string())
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
    let samples = parse(Path::new("f.csv"), text, &mut roster, Truth::Required).unwrap();
    assert_eq!(roster.names(), ["r1", "r2"]);
    let codes = |sample: &Sample| -> Vec<u8> {
        sample
            .observation
            .readings
            .mrpls()
            .map(|link| link.mrpl.code())
            .collect()
    };
    assert_eq!(
        samples.iter().map(codes).collect::<Vec<_>>(),
        [vec![8], vec![14, 12]]
    );

    roster.is_open = false;
    let mut located = |text| parse(Path::new("f.csv"), text, &mut roster, Truth::Ignored);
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
        let sample = Sample { observation, position: Point::new(1.5, -2.0), z_m: None };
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
