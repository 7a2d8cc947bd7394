//! What a board does with its serial link.

use plils_protocol::link::{Activity, Framed, ToBoard};
use plils_protocol::settings::{Identity, RoleKind};
use plils_sim::trials::with_resting_tags;

use crate::{running, scenario};

#[test]
fn a_board_without_settings_stays_off_the_air() {
    let mut trial = running(&scenario("paper-room"), 1);
    let (settings, key) = trial.network.settings(0).unwrap();
    trial.network.write(0, &ToBoard::Forget.encode());
    trial.wait(0.1);
    let sent = trial.network.traffic(0).sent;
    trial.network.power_on(0);
    trial.wait(3.0);
    assert_eq!(
        (trial.network.traffic(0).sent, trial.network.activity(0)),
        (sent, Some(Activity::NotSetUp))
    );
    trial
        .network
        .write(0, &ToBoard::Configure(settings, key).encode());
    trial.wait(1.0);
    assert_eq!(trial.network.activity(0), Some(Activity::InStep));
}

#[test]
fn settings_that_cannot_work_are_refused_and_noise_is_ignored() {
    let mut trial = running(&scenario("paper-room"), 1);
    let before = trial.network.settings(0).map(|(settings, _)| settings);
    trial.network.write(0, b"AT+CGMI\r\n\0");
    trial.reconfigure(0, |settings| {
        settings.identity = Identity::Receiver { id: 1 }
    });
    trial.reconfigure(0, |settings| settings.plan.slots = 0);
    trial.wait(0.1);
    assert_eq!(trial.inbox.statuses[&0].settings, before);
}

#[test]
fn a_second_board_with_one_id_notices_as_it_joins() {
    let mut trial = running(&scenario("paper-room"), 1);
    let twin = trial.network.settings(0).unwrap().0.identity;
    trial.reconfigure(1, |settings| settings.identity = twin);
    trial.wait(2.0);
    trial.network.write(1, &ToBoard::Describe.encode());
    trial.wait(0.1);
    assert_eq!(
        trial.inbox.statuses[&1].suspects.clash.map(|id| id.get()),
        Some(1)
    );
}

#[test]
fn a_neighbouring_network_is_not_heard() {
    let mut trial = running(&scenario("paper-room"), 1);
    (0..5).for_each(|board| trial.reconfigure(board, |settings| settings.plan.network = 2));
    trial.wait(3.0);
    let since = trial.inbox.frames.len();
    assert!(trial.watch(5).delivered > 0.9);
    let mut entries = trial.inbox.frames[since..]
        .iter()
        .flat_map(|(_, frame)| &frame.entries);
    assert!(entries.all(|entry| entry.reference.get() > 5));
}

#[test]
fn a_receiver_whose_host_stops_reading_keeps_time_and_counts_what_it_drops() {
    let mut trial = running(&with_resting_tags(scenario("paper-room"), 10), 1);
    let receiver = trial.network.boards_of(RoleKind::Receiver).start;
    let since = trial.inbox.frames.len();
    trial.network.set_host_reading(receiver, false);
    trial.wait(10.0);
    trial.network.set_host_reading(receiver, true);
    trial.wait(0.1);
    assert!(
        trial.inbox.frames.len() - since <= 20,
        "nothing stale is passed on"
    );
    assert_eq!(trial.watch(2).delivered, 1.0);
    // Nine seconds of ten frames and a status each, and some of the references' reports.
    assert!((90..=112).contains(&trial.inbox.statuses[&receiver].dropped));
}
