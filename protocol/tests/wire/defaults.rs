//! The plans and slots that sites get by default.
//!
//! A site that has not pinned them derives them anew on every start, so a change here would part
//! the reader from boards that are already set up.
#![cfg(feature = "alloc")]

use plils_protocol::radio_config::RadioConfig;
use plils_protocol::schedule::Plan;
use plils_protocol::slots::assign_slots;

const EIGHT_CHANNELS: &[u8] = &[5, 19, 34, 42, 49, 60, 69, 77];

#[test]
fn default_plans() {
    for (references, h0_ms, slots, channels, frame_parts) in [
        (1, 1000, 4, EIGHT_CHANNELS, 1),
        (4, 1000, 4, EIGHT_CHANNELS, 2),
        (7, 1000, 7, EIGHT_CHANNELS, 3),
        (10, 1000, 10, EIGHT_CHANNELS, 3),
        (27, 1000, 27, EIGHT_CHANNELS, 7),
        (40, 1000, 40, &[5, 19, 42, 49, 69, 77], 7),
        (61, 1000, 60, &[5, 34, 60, 77], 7),
        (10, 250, 10, &[5, 34, 49, 60, 77], 3),
        (26, 250, 26, &[5, 77], 7),
        (61, 250, 57, &[77], 7),
    ] {
        let config = RadioConfig {
            h0_ms,
            ..RadioConfig::default()
        };
        let expected = Plan {
            network: 1,
            slots,
            channels: channels.try_into().unwrap(),
            uplink_channels: [8, 30, 52, 74],
            window_ms: h0_ms,
            frame_parts,
        };
        assert_eq!(config.schedule(references).unwrap().plan(), &expected);
    }
    assert_eq!(RadioConfig::default().h0_ms, 1000);
}

#[test]
fn default_channels_keep_clear_of_bluetooth_advertising() {
    let plan = RadioConfig::default().schedule(10).unwrap().plan().clone();
    for channel in plan.channels.iter().chain(&plan.uplink_channels) {
        assert!(
            [2, 26, 80].iter().all(|it| channel.abs_diff(*it) >= 3),
            "{channel}"
        );
    }
}

/// The slots of references 4 m apart, row by row. A grid is full of ties, which rounding decides.
fn slots_on_grid(columns: u32, rows: u32, slots: u8) -> Vec<u8> {
    let place = |i| [i % columns, i / columns].map(|n| 2.0 + 4.0 * f64::from(n));
    let references: Vec<_> = (0..columns * rows).map(|i| (place(i), None)).collect();
    assign_slots(&references, slots)
}

#[test]
fn default_slots() {
    assert_eq!(slots_on_grid(3, 2, 6), [0, 1, 2, 3, 4, 5]);
    let crowded = [
        [0, 1, 2, 3, 4, 5],
        [5, 4, 0, 1, 2, 0],
        [3, 2, 5, 3, 4, 1],
        [1, 0, 4, 2, 5, 3],
    ];
    assert_eq!(slots_on_grid(6, 4, 6), crowded.concat());
    let last_row_of_a_warehouse = [
        54, 5, 9, 0, 33, 34, 29, 30, 55, 2, 36, 22, 44, 56, 19, 4, 37, 20, 5, 39, 42, 54, 17, 7, 53,
    ];
    assert_eq!(slots_on_grid(25, 16, 60)[375..], last_row_of_a_warehouse);
}
