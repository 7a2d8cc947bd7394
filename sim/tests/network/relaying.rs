//! Frames that references carry to a receiver.

use plils_protocol::settings::RoleKind;
use plils_sim::trials::{Fleet, Trial, with_fleets, with_resting_tags};

use crate::{running, scenario};

fn racks() -> Trial {
    let mut trial = running(&with_resting_tags(scenario("racks"), 28), 1);
    trial.wait(5.0);
    trial
}

#[test]
fn one_receiver_serves_a_hall_of_resting_tags_and_forklifts() {
    let fleets = [Fleet::resting(35, 1), Fleet::moving(15, 3.0)];
    let mut trial = running(&with_fleets(scenario("hall"), &fleets), 1);
    let delivered = trial.deliveries(20.0);
    for tags in [0..35, 35..50] {
        let delivered = delivered.of(tags);
        assert!(delivered.share() >= 0.99 && delivered.latency_s(0.99) < 1.0);
    }
    assert!(delivered.receipts().any(|it| it.hops >= 5));
    assert_eq!(trial.network.misuses(), 0);
}

#[test]
fn a_tag_that_reports_rarely_takes_no_air_time_in_between() {
    let mut trial = running(
        &with_fleets(scenario("paper-room"), &[Fleet::resting(1, 20)]),
        1,
    );
    let tag = trial.network.boards_of(RoleKind::Target).start;
    let before = trial.network.traffic(tag).sent;
    let delivered = trial.deliveries(60.0);
    assert_eq!((delivered.receipts().count(), delivered.share()), (3, 1.0));
    assert!(trial.network.traffic(tag).sent - before <= 12);
}

#[test]
fn a_dead_receiver_is_routed_round_and_used_again_when_it_returns() {
    let mut trial = racks();
    let first = trial.network.boards_of(RoleKind::Receiver).start;
    let share_of_first = |trial: &mut Trial| {
        trial.wait(10.0);
        let delivered = trial.deliveries(5.0);
        assert!(delivered.share() >= 0.99, "{}", delivered.share());
        let own = delivered.receipts().filter(|it| it.receiver == first);
        own.count() as f64 / delivered.receipts().count() as f64
    };
    trial.network.power_off(first);
    assert_eq!(share_of_first(&mut trial), 0.0);
    trial.network.power_on(first);
    assert!(share_of_first(&mut trial) > 0.2);
    // One that has power and no reader is as good as dead.
    trial.network.set_host_reading(first, false);
    assert_eq!(share_of_first(&mut trial), 0.0);
}

#[test]
fn the_busiest_references_are_routed_round() {
    let mut trial = racks();
    trial.wait(16.0);
    let mut busiest: Vec<_> = trial
        .inbox
        .reports
        .iter()
        .map(|(_, it)| it.health)
        .collect();
    busiest.sort_by_key(|it| std::cmp::Reverse(it.workload.relayed));
    for health in &busiest[..3] {
        trial
            .network
            .power_off(usize::from(health.reference.get()) - 1);
    }
    trial.wait(5.0);
    assert!(trial.deliveries(5.0).share() >= 0.99);
}

#[test]
fn under_overload_fast_tags_give_way_evenly_and_slow_ones_not_at_all() {
    let fleets = [Fleet::resting(150, 1), Fleet::resting(20, 10)];
    let mut trial = running(&with_fleets(scenario("hall"), &fleets), 1);
    trial.wait(20.0);
    let delivered = trial.deliveries(30.0);
    let (fast, slow) = (delivered.of(0..150), delivered.of(150..170));
    let (mean, least) = (fast.share(), fast.shares().fold(1.0, f64::min));
    assert!(mean > 0.45 && least > 0.7 * mean, "{mean} {least}");
    assert!(slow.share() > 0.9 && fast.latency_s(0.5) < 0.5);
    let receiver = trial.network.boards_of(RoleKind::Receiver).start;
    // It rises and falls about the share that has to give way.
    let throttles = (0..10).map(|_| {
        trial.wait(1.5);
        u32::from(trial.inbox.statuses[&receiver].receiver.unwrap().throttle.0)
    });
    assert!(throttles.sum::<u32>() / 10 > 8);
}

#[test]
fn references_report_the_links_that_the_channel_has() {
    let mut trial = running(&with_resting_tags(scenario("hall"), 20), 1);
    trial.wait(40.0);
    let room = trial.network.room();
    let (model, channels) = (room.scenario().channel, &room.schedule().plan().channels);
    let reports = trial.inbox.reports.iter().map(|(_, it)| it);
    let whole: Vec<_> = reports.filter(|it| it.health.sent > 0).collect();
    assert!((1..=60).all(|id| whole.iter().any(|it| it.health.reference.get() == id)));

    // Heard and expected, for the slot before the listener's, the slot after it, and all others.
    let mut totals = [[0.0; 2]; 3];
    for report in whole {
        let own = usize::from(report.health.reference.get()) - 1;
        for other in (0..60).filter(|&other| other != own) {
            let [a, b] = [own, other].map(|it| i16::from(room.anchors()[it].slot));
            let total = &mut totals[[-1, 1].iter().position(|&it| it == b - a).unwrap_or(2)];
            let link =
                (report.links.iter()).find(|it| usize::from(it.reference.get()) == other + 1);
            total[0] += link.map_or(0.0, |it| it.total().into());
            for &channel in channels {
                let margin_db =
                    room.margin_db(own.min(other), room.anchors()[own.max(other)].at, channel);
                let at_level = |dbm| model.hearing_probability(margin_db + dbm);
                total[1] += [-18.0, -12.0, -6.0, 0.0].map(at_level).iter().sum::<f64>();
            }
        }
    }
    for [heard, expected] in totals {
        assert!((heard / expected - 1.0).abs() < 0.06, "{totals:?}");
    }
}

#[test]
fn storeys_keep_one_clock_and_frames_cross_the_ceiling_to_a_receiver_below() {
    let mut house = with_resting_tags(scenario("house"), 10);
    house.floors[1].receivers.clear();
    for seed in 1..=5 {
        let mut trial = running(&house, seed);
        let mut targets = trial.network.boards_of(RoleKind::Target);
        assert!(targets.any(|board| trial.network.position(board, 0.0).floor == 1));
        trial.wait(10.0);
        let steady = trial.watch(20);
        assert!(
            steady.delivered >= 0.99 && steady.widest_spread_us < 500.0,
            "{steady:?}"
        );
    }
}
