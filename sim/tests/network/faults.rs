//! Radios that fail in the ways that real modules do.

use plils_protocol::link::{Activity, RadioFault};
use plils_protocol::settings::RoleKind;
use plils_sim::network::{BoardId, Fault};
use plils_sim::trials::Trial;

use crate::{running, scenario};

fn one_of_each(trial: &Trial) -> [BoardId; 3] {
    [RoleKind::Reference, RoleKind::Target, RoleKind::Receiver]
        .map(|role| trial.network.boards_of(role).start)
}

fn all_show(trial: &Trial, activity: Activity) -> bool {
    one_of_each(trial)
        .iter()
        .all(|&board| trial.network.activity(board) == Some(activity))
}

#[test]
fn every_role_notices_a_brown_out_and_rewrites_its_registers() {
    let mut trial = running(&scenario("paper-room"), 1);
    for _ in 0..8 {
        one_of_each(&trial)
            .into_iter()
            .for_each(|board| trial.network.brown_out(board));
        trial.wait(0.37);
        assert!(trial.time_to_resume() < 4.0);
    }
    let steady = trial.watch(3);
    assert!(
        steady.delivered == 1.0 && steady.fewest_beacons == 96,
        "{steady:?}"
    );
    assert_eq!(trial.inbox.statuses[&one_of_each(&trial)[2]].recoveries, 8);
    // No frame was sent for a window in which its target had been deaf.
    let own = trial
        .inbox
        .frames
        .iter()
        .filter(|(_, frame)| frame.head.id.tag.0 == 1);
    let totals: Vec<u16> = own
        .map(|(_, frame)| frame.entries.iter().map(|it| it.total()).sum())
        .collect();
    let (least, most) = (totals.iter().min().unwrap(), totals.iter().max().unwrap());
    assert!(least * 4 > most * 3, "{totals:?}");
}

#[test]
fn a_radio_that_hangs_is_restarted() {
    for fault in [Fault::StuckSending, Fault::EndlessData] {
        let mut trial = running(&scenario("paper-room"), 1);
        let [reference, target, _] = one_of_each(&trial);
        [reference, target]
            .into_iter()
            .for_each(|board| trial.network.set_fault(board, Some(fault)));
        trial.wait(5.0);
        assert_eq!(trial.watch(2).delivered, 1.0);
        let (_, last) = trial
            .inbox
            .frames
            .iter()
            .rfind(|(_, frame)| frame.head.id.tag.0 == 1)
            .unwrap();
        assert_eq!(last.head.recoveries, 1, "{fault:?}");
        assert!(last.entries.iter().any(|entry| entry.reference.get() == 1));
    }
}

#[test]
fn bad_wiring_is_named_by_status_and_led_until_it_is_mended() {
    for (fault, named, flashes) in [
        (Fault::Unplugged, RadioFault::Missing, 2),
        (Fault::NoisyBus, RadioFault::Garbled, 3),
        (Fault::LooseCe, RadioFault::NeverSends, 4),
        (Fault::LooseIrq, RadioFault::Interrupt, 5),
        (Fault::ShortedIrq, RadioFault::Interrupt, 5),
        (Fault::Beken, RadioFault::Beken, 7),
    ] {
        let mut trial = running(&scenario("paper-room"), 1);
        let boards = one_of_each(&trial);
        boards
            .into_iter()
            .for_each(|board| trial.network.set_fault(board, Some(fault)));
        if fault == Fault::Beken {
            // No module is exchanged without losing its supply.
            boards
                .into_iter()
                .for_each(|board| trial.network.brown_out(board));
        }
        trial.wait(9.0);
        assert!(
            all_show(&trial, Activity::Failed(named)),
            "{fault:?}: {:?}",
            boards.map(|board| trial.network.activity(board))
        );
        assert_eq!(
            trial.inbox.statuses[&boards[2]].activity,
            Activity::Failed(named)
        );
        let mut lit = vec![trial.network.is_lit(0)];
        for _ in 0..100 {
            trial.wait(0.041_943);
            lit.push(trial.network.is_lit(0));
        }
        assert_eq!(
            lit.array_windows()
                .filter(|[before, after]| !before && *after)
                .count(),
            flashes
        );

        boards
            .into_iter()
            .for_each(|board| trial.network.set_fault(board, None));
        assert!(trial.time_to_resume() < 5.0 && all_show(&trial, Activity::InStep));
    }
}

#[test]
fn a_packet_that_arrives_while_another_is_read_keeps_its_interrupt() {
    let mut lone = scenario("paper-room");
    lone.anchors.truncate(1);
    let mut trial = Trial::start(&lone, 1).unwrap();
    trial.wait(2.0);
    let [reference, _, receiver] = one_of_each(&trial);
    trial.network.power_off(reference);
    trial.wait(3.0);
    for gap_us in 1..300 {
        trial.network.inject(receiver, [0xff; 32], 0);
        trial.network.run_until(trial.network.time_s() + 1e-7);
        trial.network.inject(receiver, [0xfe; 32], gap_us);
        trial.wait(0.001);
        assert_eq!(
            trial.network.unread_packets(receiver),
            0,
            "{gap_us} µs apart"
        );
    }
}

#[test]
fn beacons_are_on_time_with_slow_spi_and_a_slower_bus_is_reported() {
    let late_beacons = |byte_ns| {
        let mut trial = running(&scenario("paper-room"), 1);
        trial.network.slow_bus(0, byte_ns);
        trial.wait(17.0);
        let reports = trial.inbox.reports.iter().map(|(_, it)| it.health);
        let late = |it: plils_protocol::report::Health| u32::from(it.workload.late_beacons);
        reports.map(late).sum::<u32>()
    };
    assert_eq!(late_beacons(3000), 0);
    assert!(late_beacons(7000) > 0);
}
