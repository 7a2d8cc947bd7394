//! A network that is disturbed.

use plils_protocol::beacon::{Beacon, Half};
use plils_protocol::hop::{Ack, Assembly, Throttle};
use plils_protocol::message::mac_of;
use plils_protocol::packet::Header;
use plils_protocol::radio_config::Channels;
use plils_protocol::route::Route;
use plils_protocol::schedule::{Epoch, Stamp, Tick};
use plils_protocol::settings::{Pace, RoleKind};
use plils_protocol::{Key, Level, ReferenceId};
use plils_sim::trials::{Trial, WIFI_CHANNELS, divided};

use crate::{running, scenario};

const LIMITS_S: [(&str, f64); 2] = [("paper-room", 10.0), ("hall", 30.0)];

#[test]
fn the_timing_leader_is_not_missed() {
    for (name, limit_s) in LIMITS_S {
        let mut trial = running(&scenario(name), 1);
        trial.network.power_off(trial.timing_leader());
        assert!(trial.time_to_resume() < limit_s);
        assert!(trial.watch(10).widest_spread_us < 500.0);
    }
}

#[test]
fn islands_merge_when_the_wall_goes() {
    let mut one_channel = scenario("paper-room");
    one_channel.radio.channels = Some(Channels::Count(1));
    let sites = LIMITS_S.map(|(name, limit_s)| (scenario(name), limit_s));
    for (scenario, limit_s) in sites.into_iter().chain([(one_channel, 10.0)]) {
        for seed in 1..=3 {
            let mut trial = Trial::start(&divided(scenario.clone()), seed).unwrap();
            trial.wait(8.0);
            assert!(!trial.agrees());
            trial.network.remove_walls();
            assert!(trial.time_to_resume() < limit_s, "{} {seed}", scenario.name);
        }
    }
}

#[test]
fn a_reference_that_restarts_disturbs_nobody_and_a_power_cut_is_survived() {
    let mut trial = running(&scenario("paper-room"), 1);
    trial.network.power_on(3);
    assert_eq!(trial.watch(5).delivered, 1.0);
    trial
        .network
        .boards_of(RoleKind::Reference)
        .for_each(|board| trial.network.power_on(board));
    assert!(trial.time_to_resume() < 10.0);
}

/// Plays a reference that has the key and a clock at `tick`, until the first reference has joined it.
fn bring_clock(trial: &mut Trial, tick: Tick) {
    let (network, key) = (&mut trial.network, Key::SIMULATED);
    let beacon = Beacon {
        reference: ReferenceId::new(99).unwrap(),
        level: Level::Zero,
        half: Half::First,
        stamp: Stamp {
            epoch: Epoch(u32::MAX),
            tick,
        },
        plan_mark: network.room().schedule().mark(),
        board_mark: 0,
        is_served: true,
        route: Route::NONE,
        posting: None,
    };
    network.record(true);
    network.inject(0, beacon.seal(&key), 0);
    let from = beacon.reference.into();
    let challenge = (0..20_000).find_map(|_| {
        network.run_until(network.time_s() + 50e-6);
        let mut sent = network.record(true).into_iter();
        sent.find(|it| Header::of(&it.packet).station == from)
    });
    let message = mac_of(
        Assembly::default()
            .add(&challenge.unwrap().packet)
            .unwrap()
            .1,
    );
    let ack = Ack {
        from,
        cost: Route::NONE.cost,
        is_taken: true,
        is_crowded: false,
        throttle: Throttle(0),
    };
    network.inject(0, ack.seal(message, &key), 700);
    network.record(false);
}

#[test]
fn the_tick_count_and_every_boards_counter_wrap_unnoticed() {
    let mut trial = Trial::start(&scenario("paper-room"), 1).unwrap();
    trial.network.wrap_counters_at(28.0);
    trial.settle();
    let joined = Tick(trial.network.room().schedule().period() - 17_000);
    bring_clock(&mut trial, joined);
    trial.wait(12.0);
    let since = trial.inbox.frames.len();
    let steady = trial.watch(10);
    assert!(
        steady.delivered == 1.0 && steady.overlapped == 0.0,
        "{steady:?}"
    );
    let ticks: Vec<_> = trial.inbox.frames[since..]
        .iter()
        .map(|(_, frame)| frame.head.tick)
        .collect();
    assert!(ticks[0] > joined && ticks[28] < Tick(10_000));
}

#[test]
fn frames_arrive_through_jamming_and_say_what_could_be_heard() {
    for (_, channels) in WIFI_CHANNELS {
        let mut trial = Trial::start(&scenario("paper-room"), 1).unwrap();
        trial.network.jam(Some(channels));
        assert!(trial.settle() < 5.0);
        let steady = trial.watch(10);
        // Two of the eight channels are gone.
        assert!(
            steady.delivered > 0.95 && steady.fewest_beacons == 72,
            "{steady:?}"
        );
    }
}

#[test]
fn a_target_that_hears_nothing_backs_off_and_comes_back() {
    let mut trial = running(&scenario("paper-room"), 1);
    let references = trial.network.boards_of(RoleKind::Reference);
    references
        .clone()
        .for_each(|board| trial.network.power_off(board));
    trial.wait(20.0);
    assert!(trial.target_radio_ma(120.0) < 0.5);
    references.for_each(|board| trial.network.power_on(board));
    assert!(trial.time_to_resume() < 20.0);
}

#[test]
fn a_target_finds_its_slot_again_after_minutes_of_sleep() {
    let mut small = scenario("paper-room");
    small.anchors.truncate(2);
    small.radio.slots = Some(20);
    small.radio.channels = Some(Channels::Count(2));
    let mut trial = running(&small, 1);
    trial.set_pace(Pace {
        sweeps: 4,
        report_every: 250,
    });
    trial.wait(10.0);
    let since = trial.inbox.frames.len();
    trial.wait(250.0);
    assert_eq!(trial.inbox.frames.len() - since, 3);
}
