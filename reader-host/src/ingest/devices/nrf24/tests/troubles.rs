//! What the reader makes of a network that is unwell.

use plils_protocol::settings::Identity;
use plils_sim::Point;
use plils_sim::network::Fault;
use plils_sim::scenario::Receiver;
use plils_sim::trials::{divided, with_resting_tags};
use plils_site::Site;
use plils_site::boards::Register;

use super::*;

#[test]
fn a_dead_reference_is_named_with_no_tag_near_and_forgiven_when_it_is_back() {
    let scenario = with_resting_tags(paper_room(), 0);
    let (mut trial, mut reader) = (Trial::start(&scenario, 1).unwrap(), Reader::new());
    reader.follow(&mut trial, 50);
    let network = reader.decoder.network().unwrap();
    let is_well = |it: &ReferenceView| {
        it.state == ReferenceState::Reporting && it.links.len() >= 5 && it.late_beacons == Some(0)
    };
    assert!(network.references.iter().all(is_well), "{network:?}");
    assert!(
        network
            .references
            .iter()
            .any(|it| it.next_receiver == Some(1))
    );
    assert_eq!(reader.troubles(), "");

    trial.network.power_off(4);
    reader.follow(&mut trial, 52);
    assert!(
        matches!(&reader.decoder.troubles()[..], [only] if only.contains("of R5: switched off"))
    );
    trial.network.power_on(4);
    reader.follow(&mut trial, 5);
    assert_eq!(reader.troubles(), "");
}

#[test]
fn a_split_is_reported() {
    let mut scenario = divided(paper_room());
    scenario.receivers.push(Receiver {
        at: Point::new(1.0, 2.0),
        gain_db: 0.0,
    });
    let (mut trial, mut reader) = (Trial::start(&scenario, 1).unwrap(), Reader::new());
    reader.follow(&mut trial, 70);
    let troubles = reader.decoder.troubles();
    assert!(
        matches!(&troubles[..], [only] if only.contains("split: receiver 2 keeps another clock than receiver 1")),
        "{troubles:?}"
    );
}

#[test]
fn an_overload_is_reported_until_it_is_over() {
    let scenario = with_resting_tags(paper_room(), 200);
    let (mut trial, mut reader) = (Trial::start(&scenario, 1).unwrap(), Reader::new());
    reader.decoder.opened(A, "north", 0.0, &mut reader.found);
    reader.follow(&mut trial, 20);
    assert!((reader.troubles()).contains("overloaded: the receiver at north"));
    for board in trial.network.boards_of(RoleKind::Target).skip(3) {
        trial.network.power_off(board);
    }
    reader.follow(&mut trial, 110);
    assert_eq!(reader.troubles(), "");
    assert_eq!(reader.decoder.network().unwrap().receivers[0].admitted, 1.0);
}

#[test]
fn old_firmware_is_named_on_the_cable_and_on_the_wall() {
    let stored = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored/1");
    let register = Register::read(&Site::unread(&stored.join("power-levels"))).unwrap();
    let mut reader = Reader::new();
    reader.decoder.instruct(&Instruction::Keep(register.into()));
    reader.feed(
        A,
        &std::fs::read(stored.join("boards/to-reader.bin")).unwrap(),
        1.0,
    );
    assert!(
        reader
            .decoder
            .outage(A)
            .unwrap()
            .contains("has old firmware")
    );
    assert!(reader.troubles().contains("is still on receiver 1;"));
}

#[test]
fn a_receiver_with_another_key_is_named_and_places_no_tag() {
    let mut trial = Trial::start(&paper_room(), 1).unwrap();
    let mut reader = Reader::of(&paper_room(), Some(Key([3; 16])));
    reader.follow(&mut trial, 8);
    assert!(
        reader
            .decoder
            .outage(A)
            .unwrap()
            .contains("not the one in network.key")
    );
    assert_eq!(reader.observed(), []);
}

#[test]
fn a_receiver_that_the_readers_requests_do_not_reach_is_named() {
    let (key, mut trial) = (Key([3; 16]), Trial::start(&paper_room(), 1).unwrap());
    let network = &mut trial.network;
    network.boards().for_each(|it| network.rekey(it, key));
    let mut reader = Reader::of(&paper_room(), Some(key));
    let receiver = network.boards_of(RoleKind::Receiver).start;
    for tenth in 1..=120 {
        network.run_until(f64::from(tenth) / 10.0);
        reader.feed(A, &network.read(receiver), network.time_s());
    }
    assert!(reader.decoder.outage(A).unwrap().contains("do not reach"));
    reader.follow(&mut trial, 3);
    assert!(reader.decoder.outage(A).is_none() && !reader.observed().is_empty());
}

#[test]
fn twins_and_odd_settings_are_reported() {
    let (mut trial, mut reader) = (Trial::start(&paper_room(), 1).unwrap(), Reader::new());
    reader.follow(&mut trial, 2);
    let identity = |trial: &Trial, board| trial.network.settings(board).unwrap().0.identity;
    let tag = trial.network.boards_of(RoleKind::Target).start;
    let twins: [(usize, Identity); 2] =
        [(5, identity(&trial, 0)), (tag + 1, identity(&trial, tag))];
    for (board, twin) in twins {
        trial.reconfigure(board, |settings| settings.identity = twin);
    }
    reader.follow(&mut trial, 30);
    assert_eq!(reader.decoder.outage(A), None);
    trial.reconfigure(tag - 1, |settings| settings.plan.window_ms = 2000);
    reader.follow(&mut trial, 13);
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
