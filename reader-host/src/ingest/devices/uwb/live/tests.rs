use plils_engine::Anchor;

use super::*;

const NEAR: PortId = PortId(0);
const FAR: PortId = PortId(1);

/// The line of the round with this number, at ten rounds a second.
fn line(kit: Kit, number: u32) -> String {
    let (sequence, range_cm, clock_ms) = (number % 256, 100 + number % 800, 5000 + 100 * number);
    match kit {
        Kit::Trek1000 => format!(
            "mc 01 {range_cm:08x} 00000000 00000000 00000000 0001 {sequence:02x} {clock_ms:08x} a0:0\n"
        ),
        Kit::Mauwb => {
            format!("AT+RANGE=tid:0,mask:01,seq:{sequence},range:({range_cm},0,0,0,0,0,0,0)\n")
        }
        _ => format!(
            "DIST,1,AN0,0000,0.00,0.00,0.00,{:.2}\n",
            f64::from(range_cm) / 100.0
        ),
    }
}

struct Reader {
    kit: Kit,
    decoder: KitDecoder,
}

impl Reader {
    fn new(kit: Kit) -> Self {
        let anchor = Anchor::new("0", None);
        let layout = Layout {
            anchors: vec![anchor],
            ..Layout::default()
        };
        let mut decoder = KitDecoder::new(kit, &layout).unwrap();
        decoder.opened(NEAR, "0", 0.0, &mut Vec::new());
        decoder.opened(FAR, "far", 0.0, &mut Vec::new());
        Self { kit, decoder }
    }

    /// One that has followed its tag for two seconds.
    fn following(kit: Kit) -> Self {
        let mut reader = Self::new(kit);
        for number in 0..=20 {
            reader.read(NEAR, number..=number, 0.0, f64::from(number) / 10.0);
        }
        reader
    }

    /// The times of rounds that are read at once, from a port that nobody read for `stall_s`.
    fn read(
        &mut self,
        port: PortId,
        numbers: RangeInclusive<u32>,
        stall_s: f64,
        now_s: f64,
    ) -> Vec<f64> {
        let lines: String = numbers.map(|number| line(self.kit, number)).collect();
        let delay = Delay {
            least_s: 0.0,
            most_s: stall_s,
        };
        let mut found = Vec::new();
        (self.decoder).receive(port, lines.as_bytes(), delay, now_s, &mut found);
        let time_s = |decoded| match decoded {
            Decoded::Observation { observation, .. } => observation.time_s,
            _ => None,
        };
        found.into_iter().filter_map(time_s).collect()
    }
}

#[track_caller]
fn assert_on_time(times_s: &[f64], numbers: RangeInclusive<u32>) {
    assert_eq!(times_s.len(), numbers.clone().count());
    for (time_s, number) in times_s.iter().zip(numbers) {
        assert!(
            (time_s - f64::from(number) / 10.0).abs() < 0.02,
            "{times_s:?}"
        );
    }
}

#[test]
fn rounds_that_waited_in_a_port_keep_their_times_even_if_later_ones_are_lost() {
    for kit in [Kit::Trek1000, Kit::Mauwb, Kit::Dwm1001] {
        for last in [160, 60, 21] {
            let times_s = Reader::following(kit).read(NEAR, 21..=last, 14.0, 16.0);
            assert_on_time(&times_s, 21..=last);
        }
    }
}

#[test]
fn a_burst_is_spread_out_even_if_the_port_knows_of_no_stall() {
    for kit in [Kit::Trek1000, Kit::Mauwb, Kit::Dwm1001] {
        let times_s = Reader::following(kit).read(NEAR, 21..=160, 0.0, 16.0);
        assert_on_time(&times_s, 21..=160);
    }
}

#[test]
fn a_tag_that_comes_back_is_not_taken_for_a_backlog() {
    for kit in [Kit::Trek1000, Kit::Mauwb, Kit::Dwm1001] {
        let mut reader = Reader::following(kit);
        assert_on_time(&reader.read(NEAR, 999..=1000, 0.0, 100.0), 999..=1000);
    }
}

#[test]
fn a_stalled_port_repeats_nothing_that_another_has_brought() {
    for kit in [Kit::Trek1000, Kit::Mauwb] {
        let mut reader = Reader::following(kit);
        for number in 21..=160 {
            reader.read(NEAR, number..=number, 0.0, f64::from(number) / 10.0);
        }
        assert_eq!(reader.read(FAR, 21..=160, 14.0, 16.0), [0.0; 0]);
    }
}

#[test]
fn a_slow_tags_period_is_learnt_and_an_absence_is_not_one() {
    let mut reader = Reader::following(Kit::Mauwb);
    let mut period_after = |number, now_s| {
        reader.read(NEAR, number..=number, 0.0, now_s);
        reader.decoder.message_period_s(NEAR).unwrap().round()
    };
    assert_eq!(period_after(21, 62.0), 0.0);
    assert_eq!(period_after(22, 122.0), 60.0);
    assert_eq!(period_after(23, 500.0), 60.0);
}

#[test]
fn a_moving_dwm1001_is_given_the_time_of_a_resting_one() {
    let reader = Reader::following(Kit::Dwm1001);
    assert_eq!(reader.decoder.report_period_s(&"0".into()), Some(10.0));
}
