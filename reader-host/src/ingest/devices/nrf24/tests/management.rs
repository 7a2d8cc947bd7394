//! Changing boards' settings over the air.

use plils_protocol::radio_config::Channels;
use plils_protocol::settings::{Identity, Pace};
use plils_sim::trials::{Fleet, with_fleets};
use plils_site::boards::Register;

use super::*;

fn pace_of(trial: &Trial, board: usize) -> Pace {
    match trial.network.settings(board).unwrap().0.identity {
        Identity::Target { pace, .. } => pace,
        _ => panic!("{board} is no target"),
    }
}

/// The register of a site that is now as `scenario` says.
fn register_of(scenario: &Scenario, revision: u32) -> Register {
    let (room, mut register) = (Room::new(scenario, 1).unwrap(), Register::default());
    register.set_plan(revision, room.schedule().plan());
    register.slots = room
        .anchors()
        .iter()
        .map(|it| (it.node_id, it.slot))
        .collect();
    register
}

/// The boards whose flash does not hold what `register` says.
fn stragglers(trial: &Trial, register: &Register) -> Vec<usize> {
    let is_done = |board| {
        let (settings, _) = trial.network.settings(board).unwrap();
        register.plan() == Some((settings.revision, settings.plan))
            && !matches!(settings.identity, Identity::Reference { id, slot } if slot != register.slots[&id.get()])
    };
    trial.network.boards().filter(|&it| !is_done(it)).collect()
}

#[test]
fn a_hall_changes_its_slots_channels_and_h0_and_boards_that_missed_it_follow() {
    let fleets = [
        Fleet::resting(4, 1),
        Fleet::moving(1, 3.0),
        Fleet::resting(2, 20),
    ];
    let old = with_fleets(Scenario::built_in("hall").unwrap(), &fleets);
    let mut new = old.clone();
    // No channel stays, so a board that misses the change hears no beacon at all.
    (new.radio.slots, new.radio.h0_ms) = (Some(45), 700);
    new.radio.channels = Some(Channels::List(vec![13, 40, 65]));
    let (mut trial, mut reader) = (Trial::start(&old, 1).unwrap(), Reader::of(&new, None));
    reader.follow(&mut trial, 20);
    assert!(reader.troubles().contains("`plils node apply`"));

    let (register, tag) = (
        register_of(&new, 7),
        trial.network.boards_of(RoleKind::Target).start,
    );
    let (asleep, interrupted) = ([0, 33, tag], [25, 59, tag + 1]);
    asleep
        .into_iter()
        .for_each(|it| trial.network.power_off(it));
    reader
        .decoder
        .instruct(&Instruction::Keep(register.clone().into()));
    reader.follow(&mut trial, 19);
    assert!(reader.troubles().contains("about to change"));
    interrupted
        .into_iter()
        .for_each(|it| trial.network.power_on(it));
    reader.follow(&mut trial, 80);
    assert_eq!(stragglers(&trial, &register), asleep);

    asleep.into_iter().for_each(|it| trial.network.power_on(it));
    reader.follow(&mut trial, 45);
    assert_eq!(stragglers(&trial, &register), [0; 0]);
    assert_eq!(reader.troubles(), "");
    assert!(trial.deliveries(14.0).share() >= 0.99);
}

#[test]
fn fast_and_sleeping_tags_change_their_pace_also_if_the_reader_restarts() {
    let scenario = with_fleets(paper_room(), &[Fleet::resting(2, 1), Fleet::resting(3, 45)]);
    let (mut trial, mut reader) = (Trial::start(&scenario, 1).unwrap(), Reader::new());
    reader.follow(&mut trial, 50);
    let mut register = register_of(&scenario, 0);
    let pace = |report_every| Pace {
        sweeps: 8,
        report_every,
    };
    for (id, report_every) in [(1, 30), (3, 2), (4, 2)] {
        register.set_pace(id, pace(report_every));
    }
    let (keep, tags) = (
        Instruction::Keep(register.into()),
        trial.network.boards_of(RoleKind::Target),
    );
    let untouched = [1, 4].map(|it| pace_of(&trial, tags.start + it));
    reader.decoder.instruct(&keep);
    assert_eq!(reader.decoder.network().unwrap().tags_to_change, [1, 3, 4]);
    reader.follow(&mut trial, 4);
    assert_eq!(pace_of(&trial, tags.start), pace(30));

    let mut restarted = Reader::new();
    restarted.decoder.instruct(&keep);
    restarted.follow(&mut trial, 95);
    let paces: Vec<_> = tags.map(|it| pace_of(&trial, it)).collect();
    assert_eq!(
        paces,
        [pace(30), untouched[0], pace(2), pace(2), untouched[1]]
    );
    assert!(
        restarted
            .decoder
            .network()
            .unwrap()
            .tags_to_change
            .is_empty()
    );
}

#[test]
fn only_the_boards_that_are_asked_to_blink_do() {
    let scenario = with_fleets(Scenario::built_in("hall").unwrap(), &[Fleet::resting(2, 1)]);
    let (mut trial, mut reader) = (
        Trial::start(&scenario, 1).unwrap(),
        Reader::of(&scenario, None),
    );
    reader.follow(&mut trial, 20);
    for (role, id) in [
        (RoleKind::Reference, 60),
        (RoleKind::Target, 2),
        (RoleKind::Receiver, 1),
    ] {
        reader.decoder.instruct(&Instruction::Blink(role, id));
    }
    reader.follow(&mut trial, 6);
    let mut lit = vec![0; trial.network.boards().len()];
    for _ in 0..40 {
        trial.wait(0.03);
        (trial.network.boards()).for_each(|it| lit[it] += u32::from(trial.network.is_lit(it)));
    }
    let flickering: Vec<_> = trial.network.boards().filter(|&it| lit[it] > 10).collect();
    assert_eq!(flickering, [59, 60, 62]);
}

/// A room that runs, its reader, and the register of the same room with a longer window.
fn room_with_a_change() -> (Trial, Reader, Register) {
    let mut new = paper_room();
    new.radio.h0_ms = 2000;
    let (mut trial, mut reader) = (
        Trial::start(&paper_room(), 1).unwrap(),
        Reader::of(&new, None),
    );
    reader.follow(&mut trial, 8);
    (trial, reader, register_of(&new, 7))
}

#[test]
fn a_plan_that_only_the_receiver_has_taken_up_still_spreads_and_raises_no_alarm() {
    let (mut trial, mut reader, register) = room_with_a_change();
    (reader.decoder).instruct(&Instruction::Keep(register.clone().into()));
    reader.follow(&mut trial, 15);
    let references = trial.network.boards_of(RoleKind::Reference);
    (references.clone()).for_each(|it| trial.network.power_off(it));
    reader.follow(&mut trial, 30);
    assert_eq!(stragglers(&trial, &register)[..10], Vec::from_iter(0..10));
    references.for_each(|it| trial.network.power_on(it));
    reader.follow(&mut trial, 45);
    assert_eq!(stragglers(&trial, &register), [0; 0]);
    assert!(trial.deliveries(10.0).share() >= 0.99);
    assert!(!reader.notices().contains("key"), "{}", reader.notices());
}

#[test]
fn a_change_that_is_taken_back_in_time_is_never_made() {
    let (mut trial, mut reader, register) = room_with_a_change();
    reader.decoder.instruct(&Instruction::Keep(register.into()));
    reader.follow(&mut trial, 4);
    let back = register_of(&paper_room(), 8);
    (reader.decoder).instruct(&Instruction::Keep(back.clone().into()));
    for _ in 0..40 {
        reader.follow(&mut trial, 1);
        let window_ms = |it| trial.network.settings(it).unwrap().0.plan.window_ms;
        assert!(trial.network.boards().all(|it| window_ms(it) == 1000));
    }
    assert!(stragglers(&trial, &back).iter().all(|&it| it > 10));
}
