//! Tables that arrive line by line, and signal strengths that each have their own time.

use std::fmt::Write;

use super::*;

fn four_anchors() -> Layout {
    layout_of(&["a", "b", "c", "d"])
}

fn of_file(text: &str) -> Vec<Observation> {
    let mut roster = Roster::of((&four_anchors()).into());
    let samples = samples_of(text, &mut roster, Truth::Ignored).unwrap();
    samples.into_iter().map(|it| it.observation).collect()
}

fn reader(usable: Kind) -> LineReader<'static> {
    LineReader::new("in".as_ref(), (&four_anchors()).into(), |it| it == usable)
}

/// Each observation with the number of the line that completed it, or 0 for the end.
fn of_lines(text: &str, usable: Kind) -> Result<Vec<(usize, Observation)>> {
    let (mut reader, mut assembler, mut found) = (reader(usable), Assembler::default(), Vec::new());
    let mut take = |number: usize, parts: Vec<Part>| {
        let mut complete = Vec::new();
        (parts.into_iter()).for_each(|part| assembler.push(part, &mut complete));
        if number == 0 {
            assembler.close_all(&mut complete);
        }
        found.extend(complete.into_iter().map(|it| (number, it.observation)));
    };
    for (number, line) in (1..).zip(text.split_inclusive('\n')) {
        take(number, reader.read(number, line)?);
    }
    take(0, reader.finish()?.0);
    Ok(found)
}

#[test]
fn lines_give_what_the_file_gives_as_soon_as_it_is_complete() {
    let counts = format!(
        "{COUNTS}0,t,,,a,3,0,1,2,3\n0,u,,,a,3,0,0,0,1\n0,t,,,b,3,0,0,2,3\n1,t,,,a,3,0,1,2,3"
    );
    for (text, kind, lines) in [
        (&*counts, Kind::Counts, &[5, 5, 0][..]),
        (
            "\u{feff}Hall\r\ntime_s;anchor;range_m\r\n0;a;1,5\r\n0;b;2\r\n0;c;3\r\n0;d;-1\r\n1;a;1\r\n1;b;1\r\n\r\n",
            Kind::Ranges,
            &[6, 9],
        ),
        (
            "time_s,anchor,range_m\n0,a,1\n0.1,b,2\n0.2,c,3\n0.3,a,1\n0.4,b,2\n0.5,c,3",
            Kind::Ranges,
            &[6, 0],
        ),
        (
            "time_s,a,b,c,d\n0,8,10,12,14\n1,1.5,2.5,3.5,4.5\n2,1,2,3,",
            Kind::Ranges,
            &[2, 3, 4],
        ),
        (
            "x_m,y_m,a,b,c,d\n0,0,,,,\n0,0,-60,100,-70,",
            Kind::Strengths,
            &[2, 3],
        ),
        (
            "x_m,y_m,a,b,c,d\n0,0,0,0,0,0\n0,0,8,0,14,10",
            Kind::Mrpl,
            &[2, 3],
        ),
        (
            "time_s,anchor,rssi\n0,a,-60\n1,b,-70\n5,a,-61\n6,c,-80\n9,d,-90",
            Kind::Strengths,
            &[4, 5, 6, 0, 0],
        ),
    ] {
        let (numbers, observations): (Vec<_>, Vec<_>) =
            of_lines(text, kind).unwrap().into_iter().unzip();
        assert_eq!(observations, of_file(text), "{text}");
        assert_eq!(numbers, lines, "{text}");
    }
}

#[test]
fn rows_with_no_time_end_where_an_anchor_comes_again() {
    let text = "tag,anchor,rssi_dbm\nt,a,-60\nt,b,-70\nt,a,-61\nt,c,-71";
    let sizes = of_lines(text, Kind::Strengths).unwrap().into_iter();
    let sizes = sizes.map(|(line, it)| (line, it.time_s, it.readings.anchors_heard().count()));
    assert!(sizes.eq([(4, None, 2), (0, None, 2)]));
}

#[test]
fn a_wrong_line_is_named_and_no_identity_key_is_repeated() {
    let key = "irk:00112233445566778899aabbccddeeff";
    for (text, cause) in [
        (
            "\n\ntag,anchor,rssi\n\nt,e,-60".to_owned(),
            "in, line 5: unknown anchor `e`",
        ),
        (
            "tag,anchor,rssi\nt,a,60".to_owned(),
            "in, line 2: `rssi` is `60`",
        ),
        (
            "tag,anchor,rssi\nt,a,\"-60".to_owned(),
            "in, line 2: a quote is not closed",
        ),
        (
            format!("tag,anchor,rssi\nt,{key},-60"),
            "in, line 2: unknown anchor `phone:",
        ),
        (format!("{key},a1,-60"), "in, line 1: no header found"),
        ("\n".repeat(100), "in: it is empty"),
    ] {
        let error = of_lines(&text, Kind::Strengths).unwrap_err().to_string();
        assert!(
            error.starts_with(cause) && !error.contains("aabb"),
            "{error}"
        );
    }
    assert!(
        of_file(&format!("time_s,tag,anchor,rssi\n0,{key},a,-60"))[0]
            .tag
            .starts_with("phone:")
    );
}

#[test]
fn json_rows_read_like_the_table_of_their_keys() {
    let of_json = |text: &str| {
        let mut reader = reader(Kind::Strengths);
        let mut parts = reader.read_json(text).map_err(|error| error.to_string())?;
        parts.extend(reader.finish().unwrap().0);
        Ok::<_, String>(Vec::from_iter(
            parts.into_iter().map(|it| it.sample.observation),
        ))
    };
    let clean = of_file("time_s,tag,anchor,rssi_dbm\n1.5,\"7,\"\"\",a,-60\n1.5,\"7,\"\"\",b,-70");
    let (a, b) = (
        r#"{"time_s":1.5,"tag":"7,\"","anchor":"a","rssi_dbm":-60}"#,
        r#"{"rssi_dbm":"-70","anchor":"b","tag":"7,\"","time_s":1.5,"x_m":null}"#,
    );
    let wide = r#"{"time_s":1.5,"tag":"7,\"","a":-60,"b":-70,"c":null}"#;
    for text in [
        &format!("{a}\r\n\r\n{b}\r\n"),
        &format!("[{a},\n{b}]"),
        wide,
    ] {
        assert_eq!(of_json(text).as_ref(), Ok(&clean), "{text}");
    }
    for (last, cause) in [
        (r#"{"anchor":"a","rssi_dbm":5}"#, "`rssi_dbm` is `5`"),
        (r#"{"anchor":["a"]}"#, "each value must be"),
        ("{", "this is not JSON"),
        ("7", "each row must be"),
    ] {
        let error = of_json(&format!("{a}\n\n{last}")).unwrap_err();
        assert!(
            error.starts_with(&format!("in, line 3: {cause}")),
            "{error}"
        );
    }
}

#[test]
fn a_survey_of_single_readings_keeps_its_points_apart_and_whole_scans_stay() {
    let read = |text: &str| {
        let mut roster = Roster::of((&four_anchors()).into());
        let samples = samples_of(text, &mut roster, Truth::Required)
            .unwrap()
            .into_iter();
        let scan = |it: &Sample| it.observation.readings.strengths().cloned().unwrap();
        Vec::from_iter(samples.map(|it| (it.position.x_m, scan(&it).links.len(), scan(&it).cut)))
    };
    let header = "time_s,x_m,y_m,anchor,rssi_dbm";
    let single = "\n0,1,1,a,-60\n0.1,1,1,b,-70\n0.2,5,1,c,-80";
    assert_eq!(
        read(&format!("{header}{single}")),
        [(1.0, 2, true), (5.0, 1, true)]
    );
    assert_eq!(read(&format!("{header},cut{single}")).len(), 3);
    let whole = "\n0,1,1,a,-60\n0,1,1,b,-70\n0,1,1,c,-70\n0.1,1,1,a,-60";
    assert_eq!(
        read(&format!("{header}{whole}")),
        [(1.0, 3, false), (1.0, 1, false)]
    );
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_scanners_rows_give_the_same_as_lines_and_as_a_file(
        rows in prop::collection::vec((0..4_u8, 0..2_u8, 0..4_usize, -99..-30), 0..60),
    ) {
        let (mut text, mut time_s) = ("time_s,tag,anchor,rssi_dbm\n".to_owned(), 0.0);
        let mut seen = std::collections::HashSet::new();
        for (step, tag, anchor, rssi_dbm) in rows {
            time_s += f64::from(step * step) / 4.0;
            if seen.insert((time_s.to_bits(), tag, anchor)) {
                writeln!(text, "{time_s},{tag},{},{rssi_dbm}", ["a", "b", "c", "d"][anchor]).unwrap();
            }
        }
        let streamed = of_lines(&text, Kind::Strengths).unwrap();
        prop_assert_eq!(Vec::from_iter(streamed.into_iter().map(|it| it.1)), of_file(&text));
    }

    #[test]
    fn no_line_or_json_causes_a_panic(text in r#"(\{|\}|\[|\]|"a"|"tag"|:|,|"|-60|é|\r|\n| ){0,30}"#) {
        _ = reader(Kind::Strengths).read_json(&text);
        _ = of_lines(&format!("tag,a,b,c\n{text}"), Kind::Strengths);
    }
}
