//! What the nodes rely on, for every plan that is accepted.

use std::collections::BTreeMap;

use plils_protocol::schedule::{DEFAULT_UPLINK_CHANNELS, Plan, Schedule, Tick, spread_channels};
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
fn a_second_holds_a_hundred_targets_that_hear_ten_references() {
    for (frame_parts, targets) in [(3, 104), (5, 69), (7, 52)] {
        let plan = Plan {
            frame_parts,
            ..crate::golden::settings().plan
        };
        assert_eq!(Schedule::new(plan).unwrap().uplink_slots(), targets);
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn nothing_changes_at_the_wrap(schedule in schedule(), before in 1_u32..5000, step in 0_u32..10_000) {
        let start = Tick(schedule.period() - before);
        let (wrapped, unwrapped) = (schedule.after(start, step), Tick(start.0 + step));
        prop_assert_eq!(schedule.turn(wrapped), schedule.turn(unwrapped));
        prop_assert_eq!(schedule.duty(wrapped), schedule.duty(unwrapped));
        prop_assert_eq!(schedule.lead(wrapped, start), step as i32);
        prop_assert_eq!(schedule.lead(start, wrapped), -(step as i32));
        prop_assert_eq!(schedule.period() % schedule.roll_call_ticks(), 0);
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
    fn receivers_listen_wherever_a_target_sends(schedule in schedule()) {
        let plan = schedule.plan();
        let mut free_from = 0;
        for slot in 0..schedule.uplink_slots() {
            let start = schedule.until_uplink(Tick(0), slot);
            prop_assert!(start >= free_from);
            for (copy, channel) in (0..).zip(plan.uplink_channels) {
                let duty = schedule.duty(Tick(start + copy * plan.copy_ticks()));
                prop_assert_eq!((duty.uplink_channel, duty.ticks), (Some(channel), plan.copy_ticks()));
            }
            free_from = start + plan.uplink_ticks();
        }
        prop_assert!(free_from < plan.window_ms.into());
        prop_assert_eq!(schedule.duty(Tick(free_from)).uplink_channel, None);
    }
}
