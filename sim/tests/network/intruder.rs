//! Someone with a radio and no key, who can reach every board at once and record all that is sent.

use std::collections::BTreeSet;

use plils_protocol::advert::Advert;
use plils_protocol::beacon::Beacon;
use plils_protocol::link::{Activity, Framed, ToBoard};
use plils_protocol::message::Command;
use plils_protocol::order::Order;
use plils_protocol::schedule::{Epoch, Plan, Stamp};
use plils_protocol::settings::{Identity, Pace, RoleKind};
use plils_protocol::{Key, TagId};
use plils_sim::Inbox;
use plils_sim::network::Recorded;
use plils_sim::trials::Trial;

use crate::{running, scenario};

const SLOW: Pace = Pace {
    sweeps: 8,
    report_every: 2,
};

fn receiver(trial: &Trial) -> usize {
    trial.network.boards_of(RoleKind::Receiver).start
}

fn now(trial: &Trial) -> Stamp {
    trial.inbox.statuses[&receiver(trial)].receiver.unwrap().now
}

/// The bytes with which a reader that has `key` gives all tags `pace`.
fn pace_command(trial: &Trial, pace: Pace, key: &Key) -> Vec<u8> {
    let (first, last) = (TagId(1), TagId(3));
    let command = Command::post(Order::Pace { first, last, pace }, now(trial), key);
    ToBoard::Command(command).encode().to_vec()
}

fn paces(trial: &Trial) -> Vec<Pace> {
    let identities = trial
        .network
        .boards()
        .map(|it| trial.network.settings(it).unwrap().0.identity);
    let pace = |identity| match identity {
        Identity::Target { pace, .. } => Some(pace),
        _ => None,
    };
    identities.filter_map(pace).collect()
}

/// A site whose tags were slowed over the air while the intruder recorded, and are at full pace again.
fn recorded_site(key: Key) -> (Trial, Vec<Recorded>, Vec<u8>) {
    let mut trial = Trial::start(&scenario("paper-room"), 1).unwrap();
    trial.network.record(true);
    trial
        .network
        .boards()
        .for_each(|it| trial.network.rekey(it, key));
    trial.settle();
    let command = pace_command(&trial, SLOW, &key);
    trial.network.write(receiver(&trial), &command);
    trial.wait(5.0);
    assert_eq!(paces(&trial), [SLOW; 3]);
    let recording = trial.network.record(false);
    trial.wait(15.0);
    trial.set_pace(Pace::FULL);
    trial.wait(4.0);
    (trial, recording, command)
}

/// Sends `recording` again in its own rhythm, and gives the epochs that references beaconed meanwhile.
fn replay(trial: &mut Trial, recording: &[Recorded]) -> BTreeSet<Epoch> {
    let shift_s = trial.network.time_s() - recording[0].time_s;
    trial.inbox = Inbox::default();
    trial.network.record(true);
    for recorded in recording {
        trial.network.run_until(recorded.time_s + shift_s);
        trial.network.broadcast(recorded.channel, recorded.packet);
    }
    trial.wait(0.05);
    let sent = trial.network.record(false).into_iter();
    let beacons = sent.filter_map(|it| Beacon::open(&it.packet, &Key::SIMULATED).ok());
    beacons.map(|it| it.stamp.epoch).collect()
}

#[test]
fn a_replay_moves_no_clock_places_no_tag_and_changes_no_setting() {
    let (mut trial, recording, command) = recorded_site(Key::SIMULATED);
    let (before, before_s) = (now(&trial), trial.network.time_s());
    let first_tick = trial.network.latest_tick().unwrap();
    trial.network.write(receiver(&trial), &command);
    assert_eq!(replay(&mut trial, &recording), [before.epoch].into());

    let ticks = trial.network.latest_tick().unwrap().0 - first_tick.0;
    let elapsed_ms = 1000.0 * (trial.network.time_s() - before_s);
    assert!((f64::from(ticks) - elapsed_ms).abs() < 3.0);
    let frames = &trial.inbox.frames;
    assert!(
        frames.len() > 30
            && frames
                .iter()
                .all(|(_, it)| it.head.tick.0 + 100 > first_tick.0)
    );
    assert_eq!(paces(&trial), [Pace::FULL; 3]);
}

#[test]
fn nor_does_it_when_every_board_has_just_restarted() {
    let (mut trial, recording, command) = recorded_site(Key::SIMULATED);
    let epoch_of =
        |it: &Recorded| Some(Beacon::open(&it.packet, &Key::SIMULATED).ok()?.stamp.epoch);
    let old: BTreeSet<_> = recording.iter().filter_map(epoch_of).collect();
    // From the start of the recording, the boards hear the very challenges and answers of last time.
    for from in [0, recording.len() / 2] {
        trial
            .network
            .boards()
            .for_each(|it| trial.network.power_on(it));
        assert!(replay(&mut trial, &recording[from..]).is_disjoint(&old));
        assert!(
            trial
                .inbox
                .frames
                .iter()
                .all(|(_, it)| it.head.pace == Pace::FULL)
        );
        assert!(trial.time_to_resume() < 10.0);
        trial.network.write(receiver(&trial), &command);
        trial.wait(3.0);
        assert_eq!(paces(&trial), [Pace::FULL; 3]);
    }
}

#[test]
fn boards_that_hear_nothing_but_a_replay_join_nothing() {
    let (mut trial, recording, _) = recorded_site(Key::SIMULATED);
    for board in trial.network.boards() {
        trial.network.power_off(board);
    }
    let followers = [receiver(&trial), receiver(&trial) + 1];
    followers
        .into_iter()
        .for_each(|it| trial.network.power_on(it));
    for piece in recording.chunks(recording.len() / 10) {
        replay(&mut trial, piece);
        assert!(trial.inbox.frames.is_empty());
        assert!(
            followers
                .iter()
                .all(|&it| trial.network.activity(it) != Some(Activity::InStep))
        );
    }
}

#[test]
fn nothing_that_is_sealed_with_another_key_is_believed() {
    let forged_key = Key([7; 16]);
    let (_, mut forgeries, _) = recorded_site(forged_key);
    let mut trial = running(&scenario("paper-room"), 1);
    let (settings, _) = trial.network.settings(0).unwrap();
    let advert = Advert {
        revision: 9,
        starts_in_ms: 0,
        plan: Plan {
            window_ms: 2000,
            ..settings.plan.clone()
        },
    };
    for forgery in forgeries.iter_mut().step_by(50) {
        forgery.channel = settings.plan.uplink_channels[0];
        forgery.packet = advert.seal(Default::default(), &forged_key);
    }
    let (before, first_tick) = (now(&trial), trial.network.latest_tick().unwrap());
    let adoption = ToBoard::Command(Command::adopt(&advert, before, &forged_key)).encode();
    trial.network.write(receiver(&trial), &adoption);
    trial
        .network
        .write(receiver(&trial), &pace_command(&trial, SLOW, &forged_key));

    assert_eq!(replay(&mut trial, &forgeries), [before.epoch].into());
    assert!(
        trial
            .inbox
            .frames
            .iter()
            .all(|(_, it)| it.head.tick.0 + 100 > first_tick.0)
    );
    assert_eq!(paces(&trial), [Pace::FULL; 3]);
    let plans = trial
        .network
        .boards()
        .map(|it| trial.network.settings(it).unwrap().0.plan);
    assert!(plans.into_iter().all(|plan| plan == settings.plan));
    let reports = trial.inbox.reports.iter();
    assert!(
        reports
            .into_iter()
            .any(|(_, it)| it.health.suspects.other_key.is_some())
    );
}
