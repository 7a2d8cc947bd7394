//! From the bytes of a port to rounds.

use plils_engine::Observation;
use proptest::prelude::*;

use super::*;
use crate::ingest::devices::{Counters, Decoded, Decoder, Delay, PortId};

const PORT: PortId = PortId(0);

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
        (self.decoder).receive(port, &bytes, Delay::default(), self.now_s, &mut self.found);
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
    for &expected in Kit::VARIANTS {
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
                bench.decoder.receive(PORT, piece, Delay::default(), 0.0, &mut bench.found);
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
