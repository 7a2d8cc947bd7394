//! Saved logs, with the wrappers and stamps that loggers add.

use super::*;

fn times_s(replay: &Replay) -> Vec<f64> {
    let observations = replay.observations.iter();
    observations.map(|it| it.time_s.unwrap()).collect()
}

#[test]
fn a_round_on_several_lines_is_one_round() {
    let sizes = |replay: &Replay| -> Vec<usize> {
        let rounds = replay.observations.iter();
        rounds
            .map(|it| it.readings.anchors_heard().count())
            .collect()
    };
    let lines = NTF.replace(" [mac", "\n [mac");
    let (cut, next) = (&lines[..lines.len() - 9], lines.replace("=7", "=8"));
    let log = replay(Kit::Dwm3001, &format!("1.5 {cut}\n1.7 {next}"));
    assert_eq!((sizes(&log), times_s(&log)), (vec![1, 2], vec![1.5, 1.7]));

    let logged = |time, anchor, round| format!("T:1015{time}:RR:0:{anchor}:3012:3012:{round}:40\n");
    let ranges = [
        ("00000", 0, 0),
        ("00000", 1, 0),
        ("00100", 2, 1),
        ("00100", 3, 1),
    ];
    let log = replay(
        Kit::Trek1000,
        &ranges.map(|(a, b, c)| logged(a, b, c)).concat(),
    );
    assert_eq!(
        (sizes(&log), times_s(&log)),
        (vec![2, 2], vec![36_900.0, 36_900.1])
    );
}

#[test]
fn a_line_is_found_inside_any_wrapper() {
    let wrappers: [fn(&str) -> String; 9] = [
        |text| format!("1741096923.000,{text}"),
        |text| format!("{text};1741096923.000;ok"),
        |text| format!("7,\"{}\",ttyACM0", text.replace('"', "\"\"")),
        |text| format!("b'{}\\r\\n'", text.replace('\t', "\\t")),
        |text| serde_json::json!({"line": format!("{text}\r\n"), "port": 3}).to_string(),
        |text| format!("\x1b[0;32mI (1200) uwb: {text}\x1b[0m"),
        |text| {
            format!(
                "Mar  4 14:02:03 pi uwb[812]: {}#015",
                text.replace('\t', "#011")
            )
        },
        |text| format!("<rx port=\"COM3\">{text}</rx>"),
        |text| format!("| 12 | {text}<CR><LF> |"),
    ];
    let others = [
        (Kit::Dwm1001, &LEC[..LEC.find(",POS").unwrap()]),
        (Kit::Dwm1001, &LES[..LES.find(" le_us").unwrap()]),
        (Kit::Arduino, "1A01,1.73"),
        (Kit::Arduino, r#"{"links":[{"A":"1A01","R":"1.7"}]}"#),
        (Kit::Mauwb, &AT[..AT.find(",ancid").unwrap()]),
        (Kit::Mauwb, r#"{"id":7,"range":[173,0,374,0,0,0,0,0]}"#),
    ];
    for (kit, text) in SAMPLES.into_iter().chain(others) {
        let readings = |log: &str| -> Vec<_> {
            let rounds = replay(kit, log).observations.into_iter();
            rounds.map(|it| (it.tag, it.readings)).collect()
        };
        let clean = readings(text);
        assert!(clean[0].1.anchors_heard().count() > 0, "{text}");
        for wrapped in wrappers.map(|wrap| wrap(text)) {
            assert_eq!(readings(&wrapped), clean, "{wrapped}");
        }
    }
}

#[test]
fn stamps_keep_their_fractions_and_their_units() {
    // Each log has two lines, in which `@` is the kit's.
    for (first, second, expected_s) in [
        ("12.5 @", "[13.25] @", [12.5, 13.25]),
        (
            r#"{"line":"@","t":1.5}"#,
            r#"{"line":"@","t":2.5}"#,
            [1.5, 2.5],
        ),
        ("12,5;@", "13,25;@", [12.5, 13.25]),
        ("23:59:59.5 -> @", "00:00:01 -> @", [86_399.5, 86_401.0]),
        ("[2026-01-02 00:01:00] @", "Jan 02 00:01:02 @", [60.0, 62.0]),
        (
            "2026-01-02T00:00:01.5Z @",
            "2026-01-04T00:00:01+01:00 @",
            [1.5, 172_801.0],
        ),
        (
            "2025-03-04 00:00:03,050 - INFO - @",
            "2025-03-04 00:00:03,150 - INFO - @",
            [3.05, 3.15],
        ),
        ("[00:00:03:050] @", "[00:00:03:150] @", [3.05, 3.15]),
        (
            "20250304_000003.050 @",
            "20250304_000003.150 @",
            [3.05, 3.15],
        ),
        (
            "[Tue Mar 04 00:00:03.250 2025] @",
            "[Tue Mar 04 00:00:04.250 2025] @",
            [3.25, 4.25],
        ),
        (
            "04.03.2025 12:59:59.5 PM @",
            "04.03.2025 1:00:00.5 PM @",
            [46_799.5, 46_800.5],
        ),
        (
            "1741096923000.0,@",
            "1741096923500.0,@",
            [1_741_096_923.0, 1_741_096_923.5],
        ),
        (
            "@,1741096923000000000",
            "@,1741096923500000000",
            [1_741_096_923.0, 1_741_096_923.5],
        ),
        (
            "[INFO] [1741096923.25]: @",
            "[INFO] [1741096924.25]: @",
            [1_741_096_923.25, 1_741_096_924.25],
        ),
        (
            "10.0.0.7 #1 t_ms=20 @",
            "10.0.0.7 #2 t_ms=25 @",
            [0.02, 0.025],
        ),
        ("v1.2 1 1500 @", "v1.2 2 1600 @", [1.5, 1.6]),
        ("14:00:00 @", "14:00:00 @", [50_400.0, 50_400.1]),
    ] {
        for text in [LEC, LES] {
            let log = replay(
                Kit::Dwm1001,
                &format!("{first}\n{second}").replace('@', text),
            );
            assert_eq!(
                (times_s(&log), log.paced),
                (expected_s.into(), 0),
                "{first}"
            );
        }
    }
}

#[test]
fn a_stamp_is_told_from_a_delay_and_followed_over_midnight() {
    let steps_s = |lines: u32, stamp: fn(u32) -> String| {
        let log = (0..lines).map(|it| format!("{} {LEC}\n", stamp(it)));
        let times_s = times_s(&replay(Kit::Dwm1001, &String::from_iter(log)));
        times_s[times_s.len() - 1] - times_s[0]
    };
    assert_eq!(steps_s(11, |it| format!("+{} ms", 250 + it % 3)), 1.0);
    assert_eq!(
        steps_s(3, |it| (46_023.5 + f64::from(it) / 4096.0).to_string()),
        42.1875
    );
    assert_eq!(steps_s(3, |it| format!("01.03.2026 14.05.0{it}")), 2.0);
    let around_midnight = |it| ["23:59:56", "00:00:00", "00:00:04"][it as usize / 21].to_owned();
    assert_eq!(steps_s(43, around_midnight), 8.0);
}

#[test]
fn a_log_of_two_ports_is_noticed() {
    let other = LEC
        .replace("1.73", "4.73")
        .replace("3.32", "1.32")
        .replace("3.74", "7.74");
    let read = |log: String| {
        let layout = layout("1A01 1A02 0B03");
        Replay::read(Kit::Dwm1001, &layout, log.as_bytes(), "log", None)
    };
    let notices = |log| String::from_iter(read(log).unwrap().notices);
    assert!(notices(format!("COM3 {LEC}\nCOM4 {other}\n").repeat(10)).contains("each port"));
    let in_turn = format!("{LEC}\n").repeat(10) + &format!("{other}\n").repeat(10);
    assert_eq!(notices(in_turn), "");
}

#[test]
fn a_log_with_no_stamps_is_timed_by_the_kits_clock_or_a_rate() {
    let counted = replay(Kit::Dwm1001, &format!("1: {LEC}\n2: {LEC}"));
    assert_eq!((times_s(&counted), counted.paced), (vec![0.0, 0.1], 1));
    let ticking = format!("{MC}\n{}", MC.replace("2b 0001d4c0", "2d 0001d5ba"));
    assert_eq!(times_s(&replay(Kit::Trek1000, &ticking)), [0.0, 0.25]);
    let paced = Replay::read(
        Kit::Trek1000,
        &layout("0"),
        ticking.as_bytes(),
        "",
        Some(2.0),
    );
    assert_eq!(times_s(&paced.unwrap()), [0.0, 1.0]);
}
