//! Frames, their copies and their times.

use plils_protocol::frame::{FrameId, Head};
use plils_protocol::schedule::Tick;
use plils_protocol::settings::Pace;
use plils_protocol::{ReferenceId, TagId};
use plils_sim::Point;
use plils_sim::scenario::Receiver;
use proptest::prelude::*;

use super::*;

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
            pace: Pace::FULL,
            retries: 0,
            recoveries: 0,
        },
        entries: (1..=10).map(entry).collect(),
    }
}

fn bytes(sequence: u16) -> Vec<u8> {
    serial_bytes(&frame(sequence))
}

/// A frame as a receiver passes it on, `age_ms` after its tick.
fn delivered(frame: &Frame, (epoch, key): (Epoch, Key), age_ms: u16) -> Vec<u8> {
    let (message, hops) = (frame.seal(epoch, &key), 3);
    ToReader::Delivery(Delivery {
        epoch,
        age_ms,
        hops,
        message,
    })
    .encode()
    .to_vec()
}

#[test]
fn a_repeated_frame_is_dropped_however_late_and_from_any_receiver() {
    let mut reader = Reader::new();
    for (port, sequence, now_s) in [
        (A, 1, 0.0),
        (B, 1, 0.1),
        (A, 4, 3.0),
        (A, 3, 3.5),
        (B, 1, 9000.0),
        (A, 4, 9100.0),
    ] {
        reader.feed(port, &bytes(sequence), now_s);
    }
    assert_eq!(reader.observed(), [(0.0, 0), (3.0, 2)]);
    assert_eq!(
        [A, B].map(|port| reader.decoder.counters(port).repeated),
        [2, 2]
    );
}

#[test]
fn a_site_that_lost_power_may_repeat_its_ticks_and_sequence_numbers() {
    let mut reader = Reader::new();
    reader.feed(A, &[bytes(3), bytes(4)].concat(), 0.0);
    reader.feed(
        A,
        &delivered(&frame(3), (Epoch(9), Key::SIMULATED), 0),
        10.0,
    );
    assert_eq!(reader.observed(), [(-1.0, 0), (0.0, 0), (10.0, 0)]);
}

#[test]
fn a_frame_keeps_its_time_however_long_it_was_carried() {
    let mut reader = Reader::new();
    for sequence in 1..=9 {
        let age_ms = if sequence > 2 { 2500 } else { 0 };
        let bytes = delivered(&frame(sequence), (Epoch(1), Key::SIMULATED), age_ms);
        reader.feed(A, &bytes, f64::from(sequence) + f64::from(age_ms) / 1000.0);
    }
    assert!(
        reader
            .observed()
            .iter()
            .map(|it| it.0)
            .eq((1..=9).map(f64::from))
    );
}

#[test]
fn an_observation_is_of_the_middle_of_the_listening() {
    // A sweep takes 40 ms and a cycle 320 ms. In the last case, three channels were jammed.
    for (sent, listened_s) in [(48, 0.96), (16, 0.32), (4, 0.08), (30, 0.96)] {
        let (mut reader, mut frame) = (Reader::new(), frame(1));
        frame.head.sent = sent;
        (frame.entries.iter_mut()).for_each(|entry| entry.heard = [0, 1, 2, 4]);
        reader.feed(A, &serial_bytes(&frame), 10.0);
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
fn forged_frames_are_ignored_and_impossible_ones_counted() {
    let (mut reader, mut empty, mut unknown) = (Reader::new(), frame(3), frame(4));
    empty.head.sent = 0;
    unknown.entries[9].reference = ReferenceId::new(99).unwrap();
    reader.feed(A, &delivered(&frame(1), (Epoch(1), Key([2; 16])), 0), 0.0);
    reader.feed(A, &bytes(2)[5..], 0.0);
    reader.feed(A, &serial_bytes(&empty), 0.0);
    reader.feed(A, &serial_bytes(&unknown), 5.0);
    let counters = reader.decoder.counters(A);
    assert_eq!(
        (counters.ignored, counters.damaged, reader.observed().len()),
        (1, 2, 1)
    );
    assert_eq!(reader.found[0], Decoded::UnknownAnchor("99".to_owned()));
}

#[test]
fn a_recording_of_the_link_places_no_tag_even_after_the_reader_has_restarted() {
    let (key, mut trial) = (Key([3; 16]), Trial::start(&paper_room(), 1).unwrap());
    trial
        .network
        .boards()
        .for_each(|it| trial.network.rekey(it, key));
    let mut first = Reader::of(&paper_room(), Some(key));
    first.follow(&mut trial, 15);
    let (recording, heard) = (first.tapped.clone(), first.observed().len());
    assert!(heard > 20 && !recording.windows(4).any(|it| it == &key.0[..4]));
    first.decoder.opened(A, "port", 15.0, &mut first.found);
    first.feed(A, &recording, 15.0);
    assert_eq!(first.observed().len(), heard);

    first.follow(&mut trial, 5);
    let mut second = Reader::of(&paper_room(), Some(key));
    second.feed(A, &[&recording[..], &bytes(9)].concat(), 20.0);
    assert_eq!(second.observed(), []);
    second.follow(&mut trial, 5);
    let heard = second.observed().len();
    second.feed(B, &recording, 25.0);
    assert!(heard >= 12 && second.observed().len() == heard);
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
    reader.follow(&mut trial, 10);
    let before = reader.observed().len();
    reader.follow(&mut trial, 45);
    assert_eq!(reader.observed().len() - before, 3 * 45);
    assert_eq!(reader.notices(), "");
    assert!(reader.decoder.troubles().is_empty());
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::with_cases(64)
    })]

    #[test]
    fn noise_and_a_late_start_cost_only_the_frames_they_touch(
        start in 1_usize..60,
        cut in 1_usize..60,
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
