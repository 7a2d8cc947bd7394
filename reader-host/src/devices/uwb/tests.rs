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
const SAMPLES: [(Kit, &str); 5] = [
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
    let (tag, readings) = match kit.parse(text) {
        Line::Round(round) => (round.tag, round.readings),
        Line::Single(reading) => (None, vec![reading]),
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
fn a_log_is_timed_by_its_stamps_or_the_kits_clock_or_a_rate() {
    let times = |kit, lines: &[String], rate_hz| {
        let log = lines.join("\n");
        let replay = Replay::read(kit, &layout("0"), log.as_bytes(), "log", rate_hz).unwrap();
        let times_s = replay.observations.iter().map(|it| it.time_s.unwrap());
        (times_s.collect::<Vec<_>>(), replay.paced)
    };
    for text in [LEC, LES] {
        let stamped = |stamps: [&str; 2]| {
            let lines = stamps.map(|stamp| format!("{stamp}{text}"));
            times(Kit::Dwm1001, &lines, None)
        };
        assert_eq!(stamped(["", ""]), (vec![0.0, 0.1], 1));
        assert_eq!(stamped(["12.5 ", "[13.25] "]), (vec![12.5, 13.25], 0));
        assert_eq!(
            stamped(["23:59:59.5 -> ", "00:00:01 -> "]).0,
            [86_399.5, 86_401.0]
        );
        assert_eq!(
            stamped(["[2026-01-02 00:01:00] ", "Jan 02 00:01:02 "]).0,
            [60.0, 62.0]
        );
    }
    let ticking = [MC.to_owned(), MC.replace("2b 0001d4c0", "2d 0001d5ba")];
    assert_eq!(times(Kit::Trek1000, &ticking, None), (vec![0.0, 0.25], 0));
    assert_eq!(
        times(Kit::Trek1000, &ticking, Some(2.0)),
        (vec![0.0, 1.0], 1)
    );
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
            (bench.found, bench.decoder.counters(PORT))
        };
        let (found, counters) = decode(&bytes, chunk);
        prop_assert!(counters.accepted >= 1);
        prop_assert_eq!((found, counters), decode(&bytes, bytes.len()));
    }
}
