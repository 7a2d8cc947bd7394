//! A network in which nothing goes wrong.

use plils_protocol::settings::{Pace, RoleKind};
use plils_sim::trials::{Trial, with_resting_tags};
use plils_sim::{Conditions, Scenario, Window};

use crate::{running, scenario};

#[test]
fn ten_references_agree_within_five_seconds_and_stay_out_of_each_others_way() {
    for seed in 1..=10 {
        let mut trial = Trial::start(&scenario("paper-room"), seed).unwrap();
        assert!(trial.time_until(Trial::agrees) < 5.0, "seed {seed}");
    }
    let mut trial = running(&scenario("paper-room"), 1);
    let steady = trial.watch(60);
    assert!(
        steady.overlapped < 0.01 && steady.fewest_beacons >= 80,
        "{steady:?}"
    );
    assert_eq!(trial.network.misuses(), 0);
}

#[test]
fn a_hundred_targets_reach_one_receiver() {
    let steady = running(&with_resting_tags(scenario("paper-room"), 100), 1).watch(5);
    assert!(steady.delivered >= 0.99, "{steady:?}");
}

#[test]
fn modules_that_send_back_to_back_mix_with_those_that_pause() {
    for every in [1, 2] {
        let mut trial = running(&with_resting_tags(scenario("paper-room"), 100), 1);
        for board in trial.network.boards().step_by(every) {
            trial.network.make_gapless(board);
        }
        trial.watch(1);
        let steady = trial.watch(5);
        assert!(
            steady.delivered >= 0.99 && steady.overlapped < 0.01 && steady.fewest_beacons >= 80,
            "{steady:?}"
        );
        assert_eq!(trial.network.misuses(), 0);
    }
}

#[test]
fn sixty_references_share_48_slots_over_many_hops() {
    let mut hall = with_resting_tags(scenario("hall"), 50);
    hall.radio.slots = Some(48);
    let mut trial = running(&hall, 1);
    let room = trial.network.room();
    // Even a link that only just works spans under a fifth of the hall's diagonal.
    assert!(
        room.anchors()[0].at.distance_m(room.anchors()[59].at)
            > 5.0 * room.scenario().channel.range_m
    );
    let steady = trial.watch(10);
    assert!(
        steady.widest_spread_us < 1000.0 && steady.collided < 0.02,
        "{steady:?}"
    );
    assert!(steady.delivered >= 0.99, "{steady:?}");
    assert_eq!(trial.network.misuses(), 0);
}

#[test]
fn frames_of_eight_packets_and_the_shortest_window_work() {
    let mut dense = with_resting_tags(scenario("paper-room"), 5);
    (dense.anchor_grid_m, dense.radio.frame_packets) = (Some(1.0), Some(8));
    let mut trial = running(&dense, 1);
    assert!(trial.watch(4).delivered >= 0.95 && trial.network.misuses() == 0);
    assert!(
        trial
            .inbox
            .frames
            .iter()
            .any(|(_, frame)| frame.head.cut && frame.entries.is_full())
    );

    let mut quick = scenario("paper-room");
    quick.radio.h0_ms = 160;
    assert!(running(&quick, 1).watch(50).delivered >= 0.95);
}

/// The largest difference between the two paths in the share of packets heard, for any tag, anchor
/// and level, and the ratio of their totals.
fn disagreement(scenario: &Scenario, windows: u32) -> (f64, f64) {
    let mut trial = running(scenario, 2);
    let since = trial.inbox.frames.len();
    trial.watch(windows);
    let (room, mut rng) = (trial.network.room(), trial.network.room().rng(0));
    let shares = |windows: Vec<Window>| {
        let mut shares = vec![0.0; 4 * room.anchors().len()];
        for window in &windows {
            for reading in &window.readings {
                for (share, heard) in shares[4 * reading.anchor..].iter_mut().zip(reading.heard) {
                    *share += f64::from(heard) / f64::from(window.sent) / windows.len() as f64;
                }
            }
        }
        shares
    };
    let (mut full, mut fast) = (Vec::new(), Vec::new());
    for (board, tag) in trial.network.boards_of(RoleKind::Target).zip(1..) {
        let frames = trial.inbox.frames[since..]
            .iter()
            .filter(|(_, it)| it.head.id.tag.0 == tag);
        full.extend(shares(
            frames.map(|(_, frame)| Window::of_frame(frame)).collect(),
        ));
        let spot = room.spot(trial.network.position(board, 0.0), &Conditions::default());
        fast.extend(shares((0..1000).map(|_| spot.window(&mut rng)).collect()));
    }
    let largest = full
        .iter()
        .zip(&fast)
        .map(|(a, b)| (a - b).abs())
        .fold(0.0, f64::max);
    (largest, full.iter().sum::<f64>() / fast.iter().sum::<f64>())
}

#[test]
fn the_fast_path_gives_the_counts_that_the_firmware_does() {
    let room = with_resting_tags(scenario("paper-room"), 4);
    let mut shared_slots = with_resting_tags(scenario("hall"), 4);
    shared_slots.radio.slots = Some(20);
    for (scenario, windows) in [(room, 60), (shared_slots, 60)] {
        let (largest, ratio) = disagreement(&scenario, windows);
        assert!(
            largest < 0.08 && (ratio - 1.0).abs() < 0.015,
            "{}: {largest}, {ratio}",
            scenario.name
        );
    }
}

#[test]
fn a_slower_pace_saves_current_and_still_counts_in_full() {
    let mut trial = running(&with_resting_tags(scenario("paper-room"), 3), 1);
    let heard_share = |trial: &Trial, since: usize| {
        let frames = &trial.inbox.frames[since..];
        let share = |(_, frame): &(_, plils_protocol::frame::Frame)| {
            frame
                .entries
                .iter()
                .map(|entry| f64::from(entry.total()))
                .sum::<f64>()
                / f64::from(frame.head.sent)
        };
        frames.iter().map(share).sum::<f64>() / frames.len() as f64
    };
    assert!((12.0..13.1).contains(&trial.target_radio_ma(5.0)));
    let at_full_pace = heard_share(&trial, 0);
    trial.set_pace(Pace {
        sweeps: 8,
        report_every: 20,
    });
    trial.wait(5.0);
    let since = trial.inbox.frames.len();
    assert!(trial.target_radio_ma(60.0) < 0.3);
    assert_eq!(trial.inbox.frames.len() - since, 9);
    assert!((heard_share(&trial, since) / at_full_pace - 1.0).abs() < 0.04);
}
