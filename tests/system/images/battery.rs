//! How long two AA cells last an nRF52840 tag, from the emulated image's time in each state.

use plils::workflows::planning::battery::{NRF52_BOARD_MA, Nrf52Currents, life_days, nrf52_ma};
use serde_json::{Value, json};

use super::emulator::{BATTERY_V, Nrf52Report};
use super::guest::Guest;
use plils_protocol::counts::Entry;
use plils_protocol::settings::RoleKind;
use plils_sim::Conditions;

/// The mean current between two reports. The processor's is added to that of every other state, which
/// counts the clock twice.
pub fn mean_ma(before: &Nrf52Report, after: &Nrf52Report, has_coils: bool) -> f64 {
    let chip = Nrf52Currents::of(has_coils);
    let charge = |it: &Nrf52Report| {
        chip.dozing_ma * it.dozing_ns
            + chip.idle_ma * it.idle_ns
            + chip.receiving_ma * it.receiving_ns
            + chip.sending_ma * it.sending_ns
            + chip.running_ma * it.running_ns
            + chip.led_ma * it.lit_ns
    };
    let time_ns = |it: &Nrf52Report| it.dozing_ns + it.idle_ns + it.receiving_ns + it.sending_ns;
    NRF52_BOARD_MA + (charge(after) - charge(before)) / (time_ns(after) - time_ns(before))
}

/// The packets that an nRF24 would count in the tag's place, for each one sent at each level.
fn nrf24_packets(Guest { network, .. }: &Guest) -> f64 {
    let (room, tag) = (network.room(), network.boards_of(RoleKind::Target).start);
    let spot = room.spot(network.position(tag, 0.0), &Conditions::default());
    let packets = |index| {
        let window = spot.window(&mut room.rng(index));
        let heard = window
            .readings
            .iter()
            .flat_map(|it| it.heard)
            .map(f64::from);
        heard.sum::<f64>() / f64::from(window.sent)
    };
    (0..20).map(packets).sum::<f64>() / 20.0
}

/// Watches a tag that reports once a minute, from just after one frame to just after the next.
fn lasts_a_year(scenario: &str, options: &str, parts: Value) {
    let options = format!("--report-every 60 {options}");
    let mut guest = Guest::start(scenario, &options, parts.clone());
    // The first frame comes at once, and the second at the tag's own moment of a minute.
    guest.await_frame(15);
    guest.await_frame(62);
    guest.wait(1.0);
    let before = guest.report();
    assert_eq!(guest.wait(60.0), 1);
    let after = guest.report();

    let (_, frame) = guest.inbox.frames.last().unwrap();
    assert!(frame.head.battery_mv.abs_diff((1000.0 * BATTERY_V) as u16) < 10);
    assert!(!after.watchdog_fired && after.longest_uncalibrated_ns < 8e9);
    // Drift moves this by a tenth. With no threshold it would be far more, and with a wrong clock far less.
    let counted: u16 = frame.entries.iter().map(Entry::total).sum();
    let share = f64::from(counted) / f64::from(frame.head.sent) / nrf24_packets(&guest);
    assert!(
        (0.7..1.3).contains(&share),
        "it counted {share} of what an nRF24 would"
    );
    let ms = |state: fn(&Nrf52Report) -> f64| (state(&after) - state(&before)) / 1e6;
    let [converted_ma, linear_ma] = [true, false].map(|it| mean_ma(&before, &after, it));
    let planned_ma = nrf52_ma(guest.network.room().schedule(), frame.head.pace, true);
    println!(
        "| {scenario} {options} {parts} | {:.0} | {:.1} | {:.0} | {:.0} | {converted_ma:.3} mA, {:.0} days | {linear_ma:.3} mA, {:.0} days | {:.0} days planned |",
        ms(|it| it.receiving_ns),
        ms(|it| it.sending_ns),
        ms(|it| it.idle_ns),
        ms(|it| it.running_ns),
        life_days(converted_ma),
        life_days(linear_ma),
        life_days(planned_ma),
    );
    assert!(life_days(linear_ma) > 365.0);
    assert!((planned_ma / converted_ma - 1.0).abs() < 0.15);
}

#[test]
#[ignore = "needs Node and `cargo xtask firmware`"]
fn a_tag_lasts_a_year_in_the_papers_room() {
    lasts_a_year("paper-room", "", json!({}));
    for parts in [
        json!({}),
        json!({ "slowPpm": null, "rcPpm": 500 }),
        // A crystal that starts, but is far off.
        json!({ "slowPpm": 900, "rcPpm": -500 }),
    ] {
        lasts_a_year("paper-room", "--listen-ms 320", parts);
    }
}

#[test]
#[ignore = "needs Node and `cargo xtask firmware`"]
fn a_tag_without_a_crystal_lasts_a_year_in_the_warehouse() {
    lasts_a_year("warehouse", "", json!({ "slowPpm": null, "rcPpm": 500 }));
}
