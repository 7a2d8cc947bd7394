use plils_protocol::frame::{FrameId, Head};
use plils_protocol::schedule::Tick;
use plils_protocol::settings::{Identity, RoleKind};
use plils_protocol::{ReferenceId, TagId};
use plils_sim::network::Fault;
use plils_sim::scenario::Receiver;
use plils_sim::trials::{Trial, divided};
use plils_sim::{Point, Room, Scenario};
use proptest::prelude::*;

use super::*;
use crate::workflows::simulation::convert;

const A: PortId = PortId(0);
const B: PortId = PortId(1);

fn paper_room() -> Scenario {
    Scenario::built_in("paper-room").unwrap()
}

struct Reader {
    decoder: Nrf24,
    found: Vec<Decoded>,
}

impl Reader {
    fn new() -> Self {
        let layout = convert::layout(&Room::new(&paper_room(), 1).unwrap());
        let anchors_by_node_id = layout.iter().map(|(id, _)| (id.0 + 1, id)).collect();
        let setup = Setup {
            layout,
            anchors_by_node_id,
            ..Setup::default()
        };
        Self {
            decoder: Nrf24::new(&setup),
            found: Vec::new(),
        }
    }

    fn feed(&mut self, port: PortId, bytes: &[u8], now_s: f64) {
        self.decoder.tick(now_s, &mut self.found);
        self.decoder
            .receive(port, bytes, Delay::default(), now_s, &mut self.found);
    }

    /// Reads every receiver of a simulated network, each as its own port.
    fn follow(&mut self, trial: &mut Trial, seconds: u32) {
        let network = &mut trial.network;
        for _ in 0..10 * seconds {
            network.run_until(network.time_s() + 0.1);
            for (port, board) in network.boards_of(RoleKind::Receiver).enumerate() {
                self.feed(PortId(port), &network.read(board), network.time_s());
            }
        }
    }

    /// When each observation was sent, and the frames missed before it.
    fn observed(&self) -> Vec<(f64, u32)> {
        let observed = |decoded: &Decoded| match decoded {
            Decoded::Observation { sent_s, missed, .. } => Some((*sent_s, *missed)),
            _ => None,
        };
        self.found.iter().filter_map(observed).collect()
    }

    fn measured_s(&self) -> Vec<f64> {
        let time_s = |decoded: &Decoded| match decoded {
            Decoded::Observation { observation, .. } => observation.time_s,
            _ => None,
        };
        self.found.iter().filter_map(time_s).collect()
    }

    fn notices(&self) -> String {
        let text = |decoded: &Decoded| match decoded {
            Decoded::Notice(_, text) => Some(format!("{text}\n")),
            _ => None,
        };
        self.found.iter().filter_map(text).collect()
    }
}

/// A frame of three parts.
fn frame(sequence: u16) -> Frame {
    let entry = |id| Entry {
        reference: ReferenceId::new(id).unwrap(),
        heard: [0, 1, 20, 48],
    };
    Frame {
        head: Head {
            id: FrameId {
                tag: TagId(7),
                sequence,
                board_mark: 1,
            },
            tick: Tick(1000 * u32::from(sequence)),
            battery_mv: 3700,
            sent: 48,
            cut: false,
            clash: None,
            report_every: 1,
            recoveries: 0,
        },
        entries: (1..=10).map(entry).collect(),
    }
}

fn bytes(sequence: u16) -> Vec<u8> {
    serial_bytes(1, &frame(sequence))
}

#[test]
fn parts_from_two_receivers_make_one_frame() {
    let (mut reader, bytes) = (Reader::new(), bytes(1));
    let third = bytes.len() / 3;
    reader.feed(A, &bytes[third..], 0.0);
    reader.feed(B, &bytes[..2 * third], 0.1);
    reader.feed(A, &bytes, 0.2);
    assert_eq!(reader.observed(), [(0.1, 0)]);
    assert_eq!(
        [A, B].map(|port| reader.decoder.counters(port).repeated),
        [3, 1]
    );
}

#[test]
fn a_repeated_frame_is_dropped_however_late() {
    let mut reader = Reader::new();
    for (sequence, now_s) in [
        (65_535, 0.0),
        (2, 3.0),
        (1, 3.5),
        (65_535, 9000.0),
        (2, 9100.0),
    ] {
        reader.feed(A, &bytes(sequence), now_s);
    }
    assert_eq!(reader.observed(), [(0.0, 0), (3.0, 2)]);
}

#[test]
fn a_site_that_lost_power_may_repeat_its_sequence_numbers() {
    let (mut reader, mut again) = (Reader::new(), frame(3));
    reader.feed(A, &[bytes(3), bytes(4)].concat(), 0.0);
    again.entries[0].heard[2] += 1;
    reader.feed(A, &serial_bytes(1, &again), 10.0);
    assert_eq!(reader.observed(), [(-1.0, 0), (0.0, 0), (10.0, 0)]);
}

#[test]
fn an_observation_is_of_the_middle_of_the_listening() {
    // A sweep takes 40 ms and a cycle 320 ms. In the last case, three channels were jammed.
    for (sent, listened_s) in [(48, 0.96), (16, 0.32), (4, 0.08), (30, 0.96)] {
        let (mut reader, mut frame) = (Reader::new(), frame(1));
        frame.head.sent = sent;
        (frame.entries.iter_mut()).for_each(|entry| entry.heard = [0, 1, 2, 4]);
        reader.feed(A, &serial_bytes(1, &frame), 10.0);
        assert!((reader.measured_s()[0] - (10.0 - listened_s / 2.0)).abs() < 1e-9);
    }
}

#[test]
fn frames_that_a_stall_held_up_keep_their_times() {
    let mut reader = Reader::new();
    for sequence in 1..30 {
        let held_until = if sequence > 5 { 19 } else { 0 };
        reader.feed(A, &bytes(sequence), sequence.max(held_until).into());
    }
    let sent_s = (1..30).map(|second| (f64::from(second), 0));
    assert_eq!(reader.observed(), sent_s.collect::<Vec<_>>());
}

#[test]
fn a_stalled_receiver_does_not_bring_back_a_tag_that_another_saw_leave() {
    let mut reader = Reader::new();
    for (port, sequence, now_s) in [(A, 1, 1.0), (B, 1, 1.1), (A, 3, 3.0), (B, 2, 30.0)] {
        reader.feed(port, &bytes(sequence), now_s);
    }
    assert_eq!(reader.observed(), [(1.0, 0), (3.0, 1)]);
}

#[test]
fn a_reference_that_every_receiver_misses_is_one_trouble_until_it_is_back() {
    let mut reader = Reader::new();
    let mut call = |first_id: u16, now_s: f64| {
        let mut present = plils_protocol::roll::Roll::default();
        (first_id..=10).for_each(|id| present.insert(ReferenceId::new(id).unwrap()));
        for (port, receiver) in [(A, 1), (B, 2)] {
            let roll = ToReader::Roll {
                network: 1,
                receiver,
                present: present.clone(),
            };
            reader.feed(port, &roll.encode(), now_s);
        }
        reader.decoder.troubles().to_vec()
    };
    assert!(matches!(&call(2, 0.0)[..], [only] if only.contains("lacks R1:")));
    assert!(call(1, 21.0).is_empty());
}

#[test]
fn strangers_are_ignored_and_incomplete_or_impossible_frames_counted() {
    let (mut reader, mut overfull, mut unknown) = (Reader::new(), frame(3), frame(4));
    overfull.entries[4].heard[0] = 49;
    unknown.entries[9].reference = ReferenceId::new(99).unwrap();
    reader.feed(A, &serial_bytes(2, &frame(1)), 0.0);
    reader.feed(A, &bytes(2)[bytes(2).len() / 3..], 0.0);
    reader.feed(A, &serial_bytes(1, &overfull), 0.0);
    reader.feed(A, &serial_bytes(1, &unknown), 5.0);
    let counters = reader.decoder.counters(A);
    assert_eq!(
        (counters.ignored, counters.damaged, reader.observed().len()),
        (3, 2, 1)
    );
    assert_eq!(reader.found[0], Decoded::UnknownAnchor("99".to_owned()));
}

#[test]
fn several_receivers_yield_each_frame_once_and_a_sound_network_no_notice() {
    let mut scenario = paper_room();
    scenario.receivers = [1.0, 3.0, 5.0]
        .map(|x_m| Receiver {
            at: Point::new(x_m, 2.0),
            gain_db: 0.0,
        })
        .into();
    let (mut trial, mut reader) = (Trial::start(&scenario, 1).unwrap(), Reader::new());
    reader.follow(&mut trial, 5);
    let before = reader.observed().len();
    reader.follow(&mut trial, 45);
    assert_eq!(reader.observed().len() - before, 3 * 45);
    assert!(reader.decoder.counters(B).repeated > 100);
    assert_eq!(reader.notices(), "");
    assert!(reader.decoder.troubles().is_empty());
}

#[test]
fn a_split_and_a_dead_reference_are_reported() {
    let mut scenario = divided(paper_room());
    scenario.receivers.push(Receiver {
        at: Point::new(1.0, 2.0),
        gain_db: 0.0,
    });
    let (mut trial, mut reader) = (Trial::start(&scenario, 1).unwrap(), Reader::new());
    reader.follow(&mut trial, 2);
    trial.network.power_off(4);
    reader.follow(&mut trial, 70);
    let notices = reader.decoder.troubles().join("\n");
    assert!(
        notices.contains("split: R1, R2, R8, R9, R10 keep another clock than receiver 1"),
        "{notices}"
    );
    assert!(notices.contains("lacks R5: switched off"), "{notices}");
}

#[test]
fn twins_and_odd_settings_are_reported() {
    let (mut trial, mut reader) = (Trial::start(&paper_room(), 1).unwrap(), Reader::new());
    reader.follow(&mut trial, 2);
    let identity = |trial: &Trial, board| trial.network.settings(board).unwrap().identity;
    let tag = trial.network.boards_of(RoleKind::Target).start;
    let twins: [(usize, Identity); 2] =
        [(5, identity(&trial, 0)), (tag + 1, identity(&trial, tag))];
    for (board, twin) in twins {
        trial.reconfigure(board, |settings| settings.identity = twin);
    }
    reader.follow(&mut trial, 30);
    assert_eq!(reader.decoder.outage(A), None);
    trial.reconfigure(tag - 1, |settings| settings.plan.window_ms = 2000);
    reader.follow(&mut trial, 10);
    assert!(reader.decoder.outage(A).unwrap().contains("not the site's"));
    trial.network.set_fault(tag - 1, Some(Fault::Unplugged));
    reader.follow(&mut trial, 2);
    let notices = reader.notices();
    for expected in ["as the reference of R1;", "as tag 1;", "has other slots"] {
        assert!(notices.contains(expected), "{expected}: {notices}");
    }
    assert!(
        reader
            .decoder
            .outage(A)
            .unwrap()
            .contains("no module answers")
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::with_cases(64)
    })]

    #[test]
    fn noise_and_a_late_start_cost_only_the_frames_they_touch(
        start in 1_usize..100,
        cut in 1_usize..100,
        noise in proptest::collection::vec(any::<u8>(), 1..500),
        chunk in 1_usize..200,
    ) {
        let stream = [&bytes(1)[start..], &bytes(2), &bytes(3)[..cut], &noise, &[0], &bytes(4)].concat();
        let mut reader = Reader::new();
        stream.chunks(chunk).for_each(|chunk| reader.feed(A, chunk, 0.0));
        reader.feed(A, &[], 10.0);
        prop_assert!(reader.observed().iter().map(|it| it.1).eq([0, 1]));
        prop_assert!(reader.decoder.counters(A).damaged >= 2);
    }
}
