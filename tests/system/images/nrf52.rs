//! The nRF52840 images, beside Picos and among simulated nRF24s.

use plils_protocol::counts::Entry;
use plils_protocol::frame::Frame;
use plils_protocol::settings::RoleKind;
use serde_json::json;

use super::emulator::{Emulator, Nrf52Report};
use super::guest::Guest;
use super::{CONFIG, REFERENCES, SENT, TAG_AT, check_beacons, check_frames, frames, settle};
use crate::support::succeeds;

#[test]
#[ignore = "needs Node and `cargo xtask firmware`"]
fn nrf52_boards_join_picos_and_their_tag_sleeps_and_is_located() {
    let mut emulator = Emulator::start(&REFERENCES, CONFIG);
    emulator.set_up_nrf52("A", ("proMicro", "S140 version 6.1.1"), "--anchor A");
    emulator.set_up("B", "reference", "");
    emulator.set_up_nrf52("C", ("other", "S140 version 7.3.0"), "--role reference");
    emulator.set_up("D", "reference", "");
    emulator.set_up("receiver", "receiver", "");
    emulator.set_up_nrf52(
        "tag",
        ("proMicro", "not found"),
        "--listen-ms 64 --report-every 2",
    );

    // Each takes over half a second to start, and the first starts the clock.
    let [a, b, c, d] = REFERENCES.map(|(_, at)| at);
    emulator.power_on_nrf52(
        "tag",
        json!({ "at": TAG_AT, "slowPpm": null, "rcPpm": -500 }),
    );
    emulator.power_on_nrf52("A", json!({ "at": a, "ppm": 60 }));
    emulator.run(280);
    emulator.power_on_nrf52("C", json!({ "at": c, "ppm": -60 }));
    emulator.run(507);
    emulator.power_on(
        "B",
        "reference",
        json!({ "at": b, "ppm": 20, "usb": false, "gapless": true }),
    );
    emulator.run(7);
    emulator.power_on(
        "D",
        "reference",
        json!({ "at": d, "ppm": -35, "usb": false }),
    );
    emulator.power_on("receiver", "receiver", json!({ "ppm": 60 }));
    settle(&mut emulator);

    let before: Nrf52Report = emulator.on("tag", "report");
    emulator.run(2 * 320);
    let after: Nrf52Report = emulator.on("tag", "report");
    assert!(
        after.dozing_ns - before.dozing_ns > 0.7 * 640e6,
        "{after:?}"
    );
    check_frames(&mut emulator, 2, SENT / 2);
    let packets = emulator.packets();
    check_beacons(emulator.site.path(), &packets);

    let site = emulator.site.path().to_owned();
    succeeds(&site, "node pace . 1 --report-every 3");
    let has_changed = |(_, frame): &(u8, Frame)| frame.head.pace.report_every == 3;
    std::fs::remove_file(site.join("heard.csv")).unwrap();
    let reading =
        emulator.read_until(|messages, _| frames(&site, messages).iter().any(has_changed));
    // In each of those two counts it heard many packets that were too faint for an nRF24.
    let (_, frame) = &frames(&site, &reading.messages)[0];
    let counted: u16 = frame.entries.iter().map(Entry::total).sum();
    assert!((after.heard - before.heard) / 2 > u32::from(counted) + 16);
    let listed = emulator.in_boot_mode("tag", "list .");
    assert!(listed.contains("listens 64 ms in every 480 ms"), "{listed}");

    for (board, has_coils) in [("A", true), ("C", false), ("tag", true)] {
        let report: Nrf52Report = emulator.on(board, "report");
        println!("{board}: {report:?}");
        assert!(report.is_loader_intact && !report.watchdog_fired);
        assert_eq!(
            (report.uses_converter, report.flashes > 0),
            (has_coils, has_coils)
        );
    }
}

#[test]
#[ignore = "needs Node and `cargo xtask firmware`"]
fn two_nrf52_references_relay_between_picos() {
    // An nRF24 hears 6 m here. An nRF52 hears twice as far, but must not take a route by that.
    let corridor = [("near", [5.0, 0.0]), ("far", [10.0, 0.0])];
    let mut emulator =
        Emulator::start(&corridor, "[radio]\nh0_ms = 160\nslots = 8\nchannels = 2\n");
    emulator.set_up("receiver", "receiver", "");
    emulator.set_up("tag", "target", "");
    for ((name, at), ppm) in corridor.into_iter().zip([40, -30]) {
        emulator.set_up_nrf52(name, ("xiao", "S140 version 7.3.0"), "--role reference");
        emulator.power_on_nrf52(name, json!({ "at": at, "ppm": ppm }));
        emulator.run(400);
    }
    emulator.power_on("receiver", "receiver", json!({ "at": [0, 0] }));
    emulator.power_on(
        "tag",
        "target",
        json!({ "at": [13, 0], "usb": false, "gapless": true }),
    );
    let reading = emulator.read_until(|_, recorded| recorded.len() >= 4);
    let frames = frames(emulator.site.path(), &reading.messages);
    assert!(frames.len() >= 4 && frames.iter().all(|(hops, _)| *hops == 2));
}

#[test]
#[ignore = "needs Node and `cargo xtask firmware`"]
fn with_any_radio_setting_wrong_no_packet_passes_either_way() {
    let (pcnf0, pcnf1, base0, prefix0) = (0x514, 0x518, 0x51c, 0x524);
    let (crccnf, crcpoly, crcinit) = (0x534, 0x538, 0x53c);
    for (mistake, register, flipped) in [
        ("none", pcnf0, 0),
        ("an nRF24's control bits", pcnf0, 0x1_0100),
        ("the lowest bit first", pcnf1, 1 << 24),
        ("a shorter address", pcnf1, 7 << 16),
        ("a bit of the base", base0, 1 << 9),
        ("the prefix not reversed", prefix0, 0x9d ^ 0xb9),
        ("a CRC without the address", crccnf, 1 << 8),
        ("another polynomial", crcpoly, 0x1021 ^ 0x8005),
        ("a CRC that starts at zero", crcinit, 0xffff),
    ] {
        let tampering = json!({ register.to_string(): flipped });
        let mut guest = Guest::start("paper-room", "", json!({ "tampering": tampering }));
        let frames = guest.wait(5.0);
        // A tag tests its radio with this packet, and sends others only once it has read a beacon.
        let passed = [
            guest.readable.contains(&[0xa9; 32]),
            guest.report().sending_ns > 2e6,
        ];
        assert_eq!(
            (passed, frames > 0),
            ([flipped == 0; 2], flipped == 0),
            "{mistake}"
        );
        assert_eq!(passed, [flipped == 0; 2], "{mistake}");
    }
}

#[test]
#[ignore = "needs Node and `cargo xtask firmware`"]
fn a_tag_reports_in_every_window_while_its_switch_stirs() {
    let mut guest = Guest::start("paper-room", "--listen-ms 80 --report-every 60", json!({}));
    guest.await_frame(10);
    // At rest, its moment of the minute may come by.
    assert!(guest.wait(5.0) <= 1);

    guest.set_switch(true);
    guest.wait(0.002);
    guest.set_switch(false);
    let delay_s = guest.await_frame(3);
    // It has tilted, and stays closed.
    guest.set_switch(true);
    let frames = guest.wait(8.0);
    guest.wait(5.0);
    let before = guest.report();
    println!("the first frame came {delay_s:.1} s after a knock, and {frames} in the next 8 s");
    assert!(frames >= 7);
    assert!(guest.wait(8.0) <= 1);
    assert!(guest.report().pulling_ns - before.pulling_ns < 1e6);
    assert!(
        guest
            .inbox
            .frames
            .iter()
            .all(|(_, it)| it.head.pace.report_every == 60)
    );

    guest.set_switch(false);
    guest.await_frame(4);
}

#[test]
#[ignore = "needs Node and `cargo xtask firmware`"]
fn a_tag_that_is_out_of_range_searches_ever_more_rarely_until_it_is_moved() {
    let mut guest = Guest::start("paper-room", "--report-every 60", json!({}));
    let references = guest.network.boards_of(RoleKind::Reference);
    guest.await_frame(10);
    // The network need not be simulated while nobody is there to hear it.
    let stations = references.start..guest.network.boards_of(RoleKind::Receiver).end;
    stations
        .clone()
        .for_each(|board| guest.network.power_off(board));
    let mean_ma = [0.25, 0.75, 2.0, 3.0].map(|hours| {
        let before = guest.report();
        guest.wait(3600.0 * hours);
        super::battery::mean_ma(&before, &guest.report(), true)
    });
    println!("out of range until 0.25, 1, 3 and 6 hours, it draws {mean_ma:.3?} mA");
    assert!(mean_ma.is_sorted_by(|earlier, later| earlier > later));

    stations.for_each(|board| guest.network.power_on(board));
    guest.wait(10.0);
    guest.set_switch(true);
    guest.await_frame(20);
    assert!(!guest.report().watchdog_fired);
    guest.emulator.on::<bool>("tag", "freeze");
    guest.emulator.run(8100);
    assert!(guest.report().watchdog_fired);
}
