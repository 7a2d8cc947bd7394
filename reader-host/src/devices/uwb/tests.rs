use plils_engine::{Anchor, Observation};
use proptest::prelude::*;

use super::*;
use crate::devices::{Counters, Decoded, Decoder, PortId};

const PORT: PortId = PortId(0);
const LEC: &str = "DIST,3,AN0,1A01,0.00,0.00,2.00,1.73,AN1,1A02,4.00,0.00,2.00,3.32,AN2,0B03,-4.00,3.00,2.00,3.74,POS,1.01,0.99,1.04,88";
const LES: &str = "1A01[0.00,0.00,2.00]=1.73 1A02[4.00,0.00,2.00]=3.32 0B03[-4.00,3.00,2.00]=3.74 le_us=2810 est[1.01,0.99,1.04,88]";
const MC: &str = "mc 0f 000006c4 00000cf5 00000e9e 00000991 01a4 2b 0001d4c0 a0:0";
const FROM: &str = "from: 1A01\t Range: 1.73 m\t RX power: -61.20 dBm";
const AT: &str = "AT+RANGE=tid:3,timer:50120,timerSys:49870,mask:06,seq:42,range:(0,331,376,0,0,0,0,0),rssi:(0.00,-76.10,-78.30,0.00,0.00,0.00,0.00,0.00),ancid:(0,9,10,0,0,0,0,0)";
const NTF: &str = r#"SESSION_INFO_NTF: {session_handle=1, sequence_number=7, block_index=7, n_measurements=3 [mac_address=0x0001, status="SUCCESS", distance[cm]=173, RSSI[dBm]=-66.5]; [mac_address=0x0002, status="RX_TIMEOUT"]; [mac_address=0x000a, status="SUCCESS", distance[cm]=332]}"#;
const BLOCK: &str = r#"{"Block":7, "results":[{"Addr":"0x0001","Status":"Ok","D_cm":173,"LFoM":0},{"Addr":"0x0002","Status":"Err"}]}"#;
const SAMPLES: [(Kit, &str); 7] = [
    (Kit::Dwm3001, NTF),
    (Kit::Dwm3001, BLOCK),
    (Kit::Dwm1001, LEC),
    (Kit::Dwm1001, LES),
    (Kit::Trek1000, MC),
    (Kit::Arduino, FROM),
    (Kit::Mauwb, AT),
];

fn layout(names: &str) -> Layout {
    let anchor = |name: &str| Anchor {
        name: name.to_owned(),
        position: None,
        z_m: None,
    };
    Layout {
        anchors: names.split(' ').map(anchor).collect(),
        outline: None,
    }
}

/// A line's tag and ranges, or else what kind of line it is.
fn parsed(kit: Kit, text: &str) -> String {
    let (tag, readings) = match kit.find(text).0 {
        Line::Round(round) | Line::Part { part: round, .. } => (round.tag, round.readings),
        Line::WrongBoard(_) => return "WrongBoard".to_owned(),
        other => return format!("{other:?}"),
    };
    let ranges = (readings.iter()).map(|&(id, range_m)| format!("{}={range_m}", kit.spell_id(id)));
    let tag = tag.map(|tag| format!("tag {tag}:"));
    tag.into_iter().chain(ranges).collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn assert_parses(kit: Kit, cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        assert_eq!(parsed(kit, text), *expected, "{text}");
    }
}

#[test]
fn dwm1001_lines() {
    let three = "1A01=1.73 1A02=3.32 0B03=3.74";
    assert_parses(
        Kit::Dwm1001,
        &[
            (LEC, three),
            (LES, three),
            (&format!("dwm> {LEC}"), three),
            (&format!("dwm> le{LES}"), three),
            (&format!("{}{LEC}", &LEC[..40]), three),
            ("DIST,1,AN0,c404,0.00,0.00,0.00,2.44", "C404=2.44"),
            ("DIST,0", ""),
            ("C404[0.00,3.00,2.00]=2.43", "C404=2.43"),
            ("DIST,1,AN0,C404,0.00,0.00,0.00,2.4", "Broken"),
            (&LEC.replace("AN1,1A02", "AN1,1A02,4.00,AN1,1A02"), "Broken"),
            (&LES.replace("1A02", "1A01"), "Broken"),
            (&LES[1..], "Broken"),
            ("lePOS,1.02,0.98,1.03,86", "OwnPosition"),
            ("POS,0,5E21,1.01,0.99,1.04,88,x03", "WrongBoard"),
            ("POS,1,5E22,nan,nan,nan,0,x07", "WrongBoard"),
            ("0) 5E21[1.02,0.98,1.03,86,x04]", "WrongBoard"),
            ("[000012.340 INF] loc_data: 1", "Other"),
            ("dwm> lec", "Other"),
        ],
    );
}

#[test]
fn dwm3001_lines() {
    assert_parses(
        Kit::Dwm3001,
        &[
            (NTF, "0x0001=1.73 0x000a=3.32"),
            (BLOCK, "0x0001=1.73"),
            (
                r#" [mac_address=0x0001, status="SUCCESS", distance[cm]=17"#,
                "Broken",
            ),
            (&BLOCK[..60], "Broken"),
            ("DEVICE_ROLE: RESPONDER,", "WrongBoard"),
            (r#"SESSION_STATUS_NTF: {state="ACTIVE"}"#, "Other"),
        ],
    );
}

#[test]
fn trek1000_lines() {
    let eight = "mc 00 000003e8 ffffffff ffffffff ffffffff ffffffff ffffffff 000007d0 00000bb8 01ab 2d 0001d588 a12:0 1f40";
    assert_parses(
        Kit::Trek1000,
        &[
            (MC, "tag 0: 0=1.732 1=3.317 2=3.742 3=2.449"),
            (&MC.replace("mc 0f", "\0mc 05"), "tag 0: 0=1.732 2=3.742"),
            (
                "mc 0b 000006c9 ffffff38 00000000 00000996 01a7 2c 0 t1:0 ",
                "tag 1: 0=1.737 1=-0.2 3=2.454",
            ),
            (
                "mc 00 000006c4 00000cf5 ffffffff 00000991 01ab 2d 0001d588 t0:0 1f40",
                "tag 0: 0=1.732 1=3.317 3=2.449",
            ),
            (
                &format!("{} 1f40", MC.replace("0f", "00")),
                "tag 0: 0=1.732 1=3.317 2=3.742 3=2.449",
            ),
            (
                &format!("{} 0001 0002 0003", MC.replace("0f", "01")),
                "tag 0: 0=1.732",
            ),
            (eight, "tag 12: 0=1 6=2 7=3"),
            (&MC.replace("mc", "mr"), "Copy"),
            (
                "ma 0e 00000000 00000fa0 00001388 00000bb8 01aa 09 0001d560 a0:0",
                "Idle",
            ),
            (&MC.replace("00000cf5", "0000cf5"), "Broken"),
            (&MC.replace("00000cf5 ", ""), "Broken"),
            ("T:101500000:RR:1:2:3012:3000:7:40", "tag 1: 2=3.012"),
            ("T:101500000:RR:1:2:30", "Broken"),
            ("me 0001 0002", "Other"),
            ("$RANGE_ERROR,3", "Other"),
        ],
    );
}

#[test]
fn arduino_lines() {
    assert_parses(
        Kit::Arduino,
        &[
            (FROM, "1A01=1.73"),
            (&FROM.replace("1A01", "0x1A01"), "1A01=1.73"),
            ("1781,3.00", "1781=3"),
            ("12.50,0x82, -0.27,-70.25", "82=-0.27"),
            (
                "from: 82\t Range: -0.27 m\t RX power: -58.10 dBm",
                "82=-0.27",
            ),
            (
                r#"{"links":[{"A":"1781","R":"1.7"},{"A":"82","R":"0.0"}]}"#,
                "1781=1.7",
            ),
            (r#"{"links":[{"A":"1781","R":"1."#, "Broken"),
            ("from: 82\t Range: nan m\t RX power: ovf dBm", "Broken"),
            (
                "Range: 1.73 m\t RX power: -61.20 dBm\t Sampling: 9.8 Hz",
                "WrongBoard",
            ),
            ("ranging init; 1 device added ! ->  short:1781", "Other"),
            ("delete inactive device: 1783", "Other"),
        ],
    );
}

#[test]
fn mauwb_lines() {
    assert_parses(
        Kit::Mauwb,
        &[
            (AT, "tag 3: 9=3.31 10=3.76"),
            (
                "AT+RANGE=tid:0,mask:0d,seq:41,range:(173,332,0,245,0,0,0,0),rssi:(-71.20,-76.45,-78.02,-74.90,0.00,0.00,0.00,0.00)",
                "tag 0: 0=1.73 3=2.45",
            ),
            (
                "AT+RANGE=tid:0,mask:0B,seq:43,range:(174,330,0,246,0,0,0,0),ancid:(5,0,-1,3,-1,-1,-1,-1)",
                "tag 0: 5=1.74 0=3.3 3=2.46",
            ),
            (
                r#"{"id":7,"range":[173,0,374,0,0,0,0,0]}"#,
                "tag 7: 0=1.73 2=3.74",
            ),
            (
                "AT+RANGE=tid:0,mask:0B,seq:0,range:(300,551,0,376),ancid:(4,5,6,7)",
                "tag 0: 4=3 5=5.51 7=3.76",
            ),
            (&AT[..AT.len() - 3], "Broken"),
            (&AT.replace("331,", ""), "Broken"),
            ("OK", "Other"),
        ],
    );
}

#[test]
fn a_line_cut_short_never_gives_a_wrong_range() {
    // A MaUWB line that ends exactly after a list cannot be told from an older version's.
    for (kit, text) in SAMPLES {
        let whole = parsed(kit, text);
        for cut in (1..text.len()).map(|length| &text[..length]) {
            let part = parsed(kit, cut);
            let is_right = part
                .split(' ')
                .all(|it| whole.split(' ').any(|word| word == it));
            assert!(
                !part.contains('=') || is_right || cut.ends_with(')'),
                "{cut}"
            );
        }
    }
}

/// A decoder with its clock, and all that it has found.
struct Bench {
    decoder: KitDecoder,
    now_s: f64,
    found: Vec<Decoded>,
}

impl Bench {
    fn new(kit: Kit, anchors: &str) -> Self {
        let mut decoder = KitDecoder::new(kit, &layout(anchors)).unwrap();
        decoder.opened(PORT, "/dev/ttyACM0", 0.0, &mut Vec::new());
        Self {
            decoder,
            now_s: 0.0,
            found: Vec::new(),
        }
    }

    fn line(&mut self, port: PortId, text: &str) {
        let bytes = format!("{text}\r\n").into_bytes();
        (self.decoder).receive(port, &bytes, self.now_s, &mut self.found);
    }

    /// Lets time pass, and gives what the decoder sent meanwhile.
    fn wait(&mut self, seconds: f64) -> String {
        for _ in 0..(seconds * 10.0).round() as usize {
            self.now_s += 0.1;
            self.decoder.tick(self.now_s, &mut self.found);
        }
        let replies = (self.found).extract_if(.., |it| matches!(it, Decoded::Reply(..)));
        let text = |reply| match reply {
            Decoded::Reply(_, bytes) => String::from_utf8(bytes).unwrap(),
            _ => unreachable!(),
        };
        replies.map(text).collect()
    }

    fn observations(&self) -> Vec<(&Observation, u32)> {
        let observations = self.found.iter().filter_map(|found| match found {
            Decoded::Observation {
                observation,
                missed,
                ..
            } => Some((observation, *missed)),
            _ => None,
        });
        observations.collect()
    }

    /// The indexes of each observation's anchors.
    fn rounds(&self) -> Vec<String> {
        let indexes = |(observation, _): (&Observation, _)| {
            let anchors = observation.readings.anchors_heard();
            anchors.map(|anchor| anchor.0.to_string()).collect()
        };
        self.observations().into_iter().map(indexes).collect()
    }

    fn notices(&self) -> Vec<&str> {
        let notices = self.found.iter().filter_map(|found| match found {
            Decoded::Notice(_, text) => Some(text.as_str()),
            _ => None,
        });
        notices.collect()
    }
}

#[test]
fn anchors_go_by_their_ids_however_spelt_and_tags_by_their_ports() {
    let mut bench = Bench::new(Kit::Dwm1001, "door b03 DW1A01");
    (bench.decoder).opened(PortId(1), "/other/ttyACM0", 0.0, &mut Vec::new());
    bench.line(PORT, LEC);
    bench.line(PortId(1), LEC);
    assert_eq!(bench.rounds(), ["21", "21"]);
    assert!(bench.found.contains(&Decoded::UnknownAnchor("1A02".into())));
    let tags: Vec<&str> = bench.observations().iter().map(|it| &*it.0.tag).collect();
    assert_eq!(tags, ["ttyACM0", "/other/ttyACM0"]);
    let refusal = KitDecoder::new(Kit::Arduino, &layout("82 0082")).err();
    assert!(refusal.unwrap().to_string().contains("`82` and `0082`"));
}

#[test]
fn a_round_comes_once_however_often_it_is_printed() {
    let mut both = Bench::new(Kit::Dwm1001, "1A01 1A02 0B03");
    for text in [LES, LEC, LES, LEC, LEC] {
        both.line(PORT, text);
    }
    assert_eq!(both.rounds().len(), 3);

    let mut bench = Bench::new(Kit::Trek1000, "0 1 2 3");
    bench.decoder.opened(PortId(1), "b", 0.0, &mut Vec::new());
    for (port, sequence) in [
        (0, "fe"),
        (0, "ff"),
        (1, "fe"),
        (1, "ff"),
        (1, "02"),
        (0, "02"),
    ] {
        bench.line(PortId(port), &MC.replace("2b", sequence));
    }
    let observations = bench.observations();
    let missed: Vec<_> = observations.iter().map(|it| it.1).collect();
    assert_eq!(missed, [0, 0, 2]);
    assert!(observations.is_sorted_by(|a, b| a.0.time_s < b.0.time_s));
    assert_eq!(bench.decoder.counters(PortId(1)).repeated, 2);
}

#[test]
fn single_ranges_form_rounds_that_stay_in_step() {
    let mut bench = Bench::new(Kit::Arduino, "0 1 2 3");
    for id in "0123 123 0123 01 0123 02".replace(' ', "").chars() {
        bench.line(PORT, &FROM.replace("1A01", &id.to_string()));
    }
    bench.wait(0.7);
    assert_eq!(bench.rounds(), ["0123", "123", "0123", "01", "0123", "02"]);
}

#[test]
fn banners_and_broken_lines_are_counted_and_skipped() {
    let mut bench = Bench::new(Kit::Dwm1001, "1A01 1A02 0B03");
    for text in [
        &LEC[30..],
        " Help      :  ? or help",
        "",
        &"x".repeat(5000),
        LEC,
    ] {
        bench.line(PORT, text);
    }
    let expected = Counters {
        accepted: 1,
        damaged: 2,
        ignored: 1,
        ..Counters::default()
    };
    assert_eq!(bench.decoder.counters(PORT), expected);
    assert_eq!(bench.rounds(), ["012"]);
}

#[test]
fn another_kits_lines_and_a_listeners_are_named_once() {
    for expected in Kit::ALL {
        for (actual, text) in SAMPLES.into_iter().filter(|it| it.0 != expected) {
            let mut bench = Bench::new(expected, "0");
            bench.line(PORT, text);
            bench.line(PORT, text);
            let advice = format!("--device {}", actual.device());
            assert!(matches!(bench.notices()[..], [notice] if notice.contains(&advice)));
            assert_eq!(bench.wait(10.0), "");
        }
        let mut bench = Bench::new(expected, "0");
        bench.line(PORT, "POS,0,5E21,1.01,0.99,1.04,88,x03");
        assert!(bench.notices()[0].contains("the tag's own port"));
    }
}

#[test]
fn the_shell_is_opened_only_when_no_stream_runs() {
    const BANNER: &str = " DWM1001 TWR Real Time Location System";
    let mut bench = Bench::new(Kit::Dwm1001, "0");
    assert_eq!(bench.wait(2.5), "\r\r");
    bench.line(PORT, BANNER);
    assert_eq!(bench.wait(2.0), "lec\r");
    for _ in 0..10 {
        bench.line(PORT, LEC);
        assert_eq!(bench.wait(10.0), "");
    }
    assert!(
        !bench.wait(50.0).contains("lec"),
        "a slow stream is still on"
    );
    bench.line(PORT, BANNER);
    assert_eq!(bench.wait(2.0), "lec\r", "the board has restarted");

    let mut resumed = Bench::new(Kit::Dwm1001, "0");
    resumed.wait(2.5);
    resumed.line(PORT, BANNER);
    resumed.line(PORT, LES);
    assert_eq!(resumed.wait(10.0), "");
}

#[test]
fn a_slow_stream_that_is_switched_off_by_mistake_comes_back_for_good() {
    let mut bench = Bench::new(Kit::Dwm1001, "0");
    let (mut is_on, mut since_s, mut last_toggle_s) = (true, 0, 0);
    for time_s in 1..1000 {
        if bench.wait(1.0).contains("lec") {
            (is_on, since_s, last_toggle_s) = (!is_on, time_s, time_s);
        }
        if is_on && time_s - since_s == 60 {
            since_s = time_s;
            bench.line(PORT, LEC);
        }
    }
    assert!(is_on && last_toggle_s < 300);
}

#[test]
fn a_round_that_a_port_repeats_counts_for_nothing() {
    for (kit, text) in [(Kit::Mauwb, AT), (Kit::Trek1000, MC), (Kit::Dwm3001, NTF)] {
        let mut bench = Bench::new(kit, "0 1 2 3 9 10");
        for _ in 0..3 {
            bench.line(PORT, text);
            bench.wait(10.0);
        }
        assert_eq!(bench.rounds().len(), 1, "{text}");
        assert_eq!(bench.decoder.counters(PORT).repeated, 2);
        assert_eq!(replay(kit, &[text; 3].join("\n")).observations.len(), 1);
    }
    let rounds = |lines: &[String]| replay(Kit::Mauwb, &lines.join("\n")).observations.len();
    let numbered = |number: usize| AT.replace("seq:42", &format!("seq:{}", number % 256));
    assert_eq!(rounds(&Vec::from_iter((0..600).map(numbered))), 600);
    assert_eq!(rounds(&[1, 2, 1, 2].map(numbered)), 2);
    let others = [
        AT.into(),
        AT.replace("331", "335"),
        AT.replace("tid:3", "tid:4"),
    ];
    assert_eq!(rounds(&others), 3);
}

fn replay(kit: Kit, log: &str) -> Replay {
    Replay::read(
        kit,
        &layout("0 1 2 3 9 10 a 1A01"),
        log.as_bytes(),
        "log",
        None,
    )
    .unwrap()
}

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

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        cases: 1000,
        ..ProptestConfig::default()
    })]

    #[test]
    fn damage_spoils_only_its_own_line_however_bytes_are_chunked(
        sample in 0..SAMPLES.len(),
        at in 0_usize..200,
        noise in proptest::collection::vec(any::<u8>(), 0..6),
        chunk in 1_usize..80,
    ) {
        let (kit, text) = SAMPLES[sample];
        let mut bytes = text.as_bytes().to_vec();
        let at = at % bytes.len();
        bytes.splice(at..=at, noise);
        bytes.extend(format!("\r\n{text}\r\n").bytes());
        let decode = |bytes: &[u8], chunk| {
            let mut bench = Bench::new(kit, "0 1 2 3 9 10");
            for piece in bytes.chunks(chunk) {
                bench.decoder.receive(PORT, piece, 0.0, &mut bench.found);
            }
            bench.wait(0.7);
            let observations = bench.observations().into_iter();
            let measured = observations.map(|(it, missed)| (it.tag.clone(), it.readings.clone(), missed));
            (measured.collect::<Vec<_>>(), bench.decoder.counters(PORT))
        };
        let (found, counters) = decode(&bytes, chunk);
        prop_assert!(counters.accepted >= 1);
        prop_assert_eq!((found, counters), decode(&bytes, bytes.len()));
    }
}
