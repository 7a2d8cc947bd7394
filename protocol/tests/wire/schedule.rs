//! What the nodes rely on, for every plan that is accepted.

use std::collections::{BTreeMap, BTreeSet};

use plils_protocol::schedule::{
    DEFAULT_UPLINK_CHANNELS, Plan, Purpose, Schedule, Tick, spread_channels,
};
use plils_protocol::{ReferenceId, Station, TagId};
use proptest::prelude::*;

fn schedule() -> impl Strategy<Value = Schedule> {
    let window_ms = prop_oneof![160_u16..3000, 160_u16..=60_000];
    (4_u8..=128, 1_usize..=8, window_ms, 1_u8..=8).prop_filter_map(
        "the window is too short",
        |(slots, channels, window_ms, frame_parts)| {
            let (channels, uplink_channels) = (spread_channels(channels), DEFAULT_UPLINK_CHANNELS);
            Schedule::new(Plan {
                network: 1,
                slots,
                channels,
                uplink_channels,
                window_ms,
                frame_parts,
            })
            .ok()
        },
    )
}

#[test]
fn of_a_hundred_targets_that_report_each_second_nearly_all_have_a_cell_alone() {
    let schedule = crate::golden::settings().schedule().unwrap();
    for from in [0, 77_777, 1 << 30].map(Tick) {
        let due = |id| schedule.after(from, schedule.until_due(from, TagId(id), 1000));
        let cells: BTreeSet<_> = (1..=100).map(|id| schedule.cell_for(due(id))).collect();
        assert!(cells.len() >= 95, "{}", cells.len());
        assert!(cells.iter().all(|&it| !schedule.cell_from(it).is_open()));
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn nothing_changes_at_the_wrap(schedule in schedule(), before in 1_u32..5000, step in 0_u32..10_000) {
        let start = Tick(schedule.period() - before);
        let (wrapped, unwrapped) = (schedule.after(start, step), Tick(start.0 + step));
        prop_assert_eq!(schedule.turn(wrapped), schedule.turn(unwrapped));
        prop_assert_eq!(schedule.is_surveyed(wrapped), schedule.is_surveyed(unwrapped));
        prop_assert_eq!(schedule.lead(wrapped, start), step as i32);
        prop_assert_eq!(schedule.lead(start, wrapped), -(step as i32));
        prop_assert_eq!(schedule.period() % schedule.link_period_ticks(), 0);
    }

    #[test]
    fn counting_from_any_tick_weighs_all_channels_and_levels_alike(schedule in schedule(), start in 0_u32..100_000) {
        let ticks = u32::from(schedule.counted_sweeps()) * schedule.plan().sweep_ticks();
        let mut turns = BTreeMap::new();
        for turn in (start..start + ticks).map(|tick| schedule.turn(Tick(tick))).filter(|turn| turn.slot == 3) {
            *turns.entry((turn.channel, turn.level)).or_insert(0) += 1;
        }
        let channels = schedule.plan().channels.len();
        prop_assert_eq!(turns.len(), 4 * channels);
        prop_assert!(turns.values().all(|&n| n * channels == usize::from(schedule.counted_sweeps())));
    }

    #[test]
    fn a_link_period_surveys_each_slot_once_at_every_level_on_every_channel(schedule in schedule(), start in 0_u32..100_000) {
        let ticks = (start..start + schedule.link_period_ticks()).map(Tick);
        let turns = ticks.filter(|&it| schedule.is_surveyed(it)).map(|it| schedule.turn(it));
        let surveyed: Vec<_> = turns.map(|it| (it.slot, it.level, it.channel)).collect();
        prop_assert_eq!(surveyed.len() as u32, schedule.plan().cycle_ticks());
        prop_assert_eq!(surveyed.iter().collect::<BTreeSet<_>>().len(), surveyed.len());
    }

    #[test]
    fn cells_keep_out_of_last_rounds_and_surveys(schedule in schedule(), from in 0_u32..2_000_000_000, id in 1_u16..1024) {
        let mut tick = Tick(from);
        for _ in 0..300 {
            let cell = schedule.cell_from(tick);
            prop_assert!((0..=130).contains(&schedule.lead(cell.start, tick)));
            for own in (0..3).map(|it| schedule.after(cell.start, it)) {
                prop_assert_eq!(schedule.cell_at(own), Some(cell));
                prop_assert!(schedule.turn(own).level.index() < 3);
                prop_assert!(!schedule.is_surveyed(own) || cell.purpose == Purpose::Survey);
                prop_assert!(!cell.leaves_time(schedule.turn(own).slot, 1));
            }
            let reference = ReferenceId::new(id).unwrap().into();
            prop_assert_ne!(cell.channel_index(reference), cell.channel_index(Station::receiver(id)));
            tick = schedule.after(cell.start, 1);
        }
    }

    #[test]
    fn with_seven_slots_any_two_references_share_a_cell(schedule in schedule(), a in 0_u8..128, b in 0_u8..128) {
        let slots = schedule.plan().slots;
        let pair = [a % slots, b % slots];
        let mut cells = (0..u32::from(slots)).map(|it| schedule.cell_from(Tick(3 * it)));
        let shares = cells.any(|cell| pair.iter().all(|&slot| cell.leaves_time(slot, 2)));
        prop_assert_eq!(schedule.can_relay(pair), shares);
        prop_assert!(shares || slots < 7);
    }
}
