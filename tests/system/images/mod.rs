//! The real images under rp2040js, set up and read by the built `plils`. See `.ci/firmware`.
#![cfg(unix)]

mod battery;
mod emulator;
mod guest;
mod nrf52;

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use crc::{CRC_32_MPEG_2, Crc};
use plils_engine::Readings;
use plils_protocol::beacon::{Beacon, Half};
use plils_protocol::frame::Frame;
use plils_protocol::link::ToReader;
use plils_protocol::{Level, RadioKind};
use plils_site::{Site, key};
use serde_json::json;

use self::emulator::{BATTERY_V, Emulator, OnAir, Report, image};
use crate::support::succeeds;

/// Every slot is taken, so that packets come as fast as they ever can.
const REFERENCES: [(&str, [f64; 2]); 4] = [
    ("A", [0.0, 0.0]),
    ("B", [4.0, 0.0]),
    ("C", [4.0, 3.0]),
    ("D", [0.0, 3.0]),
];
const TAG_AT: [f64; 2] = [0.9, 0.6];
const CONFIG: &str =
    "outline = [[0, 0], [4, 0], [4, 3], [0, 3]]\n[radio]\nh0_ms = 160\nchannels = 4\n";
/// Two cycles of four channels fit into that window.
const SENT: u16 = 16;

/// What the RAM budgets leave of the stack, beside the static data.
const TARGET_STACK_BYTES: u32 = 1280 - 64;
const REFERENCE_STACK_BYTES: u32 = 4096 - 64;

/// The boards of a small room, each set up by itself.
fn room(target_options: &str) -> Emulator {
    let mut emulator = Emulator::start(&REFERENCES, CONFIG);
    for (name, _) in REFERENCES {
        emulator.set_up(name, "reference", "");
    }
    emulator.set_up("tag", "target", target_options);
    emulator.set_up("receiver", "receiver", "");
    emulator
}

/// Switches all on, one after another, with only the receiver on USB.
fn deploy(emulator: &mut Emulator, reference: &str, target: &str) {
    for ((name, at), ppm) in REFERENCES.into_iter().zip([60, -60, 20, -35]) {
        emulator.power_on(
            name,
            reference,
            json!({ "at": at, "ppm": ppm, "usb": false }),
        );
        // The first starts the clock. This air has no capture, so islands could mask each other.
        emulator.run(if name == "A" { 280 } else { 7 });
    }
    emulator.power_on(
        "tag",
        target,
        json!({ "at": TAG_AT, "ppm": -60, "usb": false }),
    );
    emulator.power_on("receiver", "receiver", json!({ "ppm": 60 }));
    settle(emulator);
}

/// Runs until all references beacon by one clock, and the tag has had the time for a count by it.
fn settle(emulator: &mut Emulator) {
    let key = key::read(&Site::unread(emulator.site.path()))
        .unwrap()
        .unwrap();
    let agree = |_: &u32| {
        emulator.run(100);
        let packets = emulator.packets();
        let beacons = packets
            .iter()
            .filter_map(|it| Beacon::open(&it.payload, &key).ok());
        let clocks: BTreeSet<_> = beacons
            .map(|it| (it.reference, it.stamp.epoch, it.route.cost.is_routed()))
            .collect();
        let epochs: BTreeSet<_> = clocks.iter().map(|it| it.1).collect();
        epochs.len() == 1 && clocks.iter().filter(|it| it.2).count() == REFERENCES.len()
    };
    assert!((0..60).find(agree).is_some());
    emulator.run(900);
    emulator.packets();
}

/// The frames among `messages`, each with the number of references that carried it.
fn frames(site: &Path, messages: &[ToReader]) -> Vec<(u8, Frame)> {
    let key = key::read(&Site::unread(site)).unwrap().unwrap();
    let frame = |message: &ToReader| match message {
        ToReader::Delivery(it) => Some((
            it.hops,
            Frame::read(&it.message.open(it.epoch, &key).ok()?).ok()?,
        )),
        ToReader::Status(_) => None,
    };
    messages.iter().filter_map(frame).collect()
}

/// Each reference's radio, as its set-up has noted it.
fn radios(site: &Path) -> Vec<RadioKind> {
    Vec::from_iter(
        Site::open(site)
            .unwrap()
            .anchors
            .iter()
            .map(|row| row.node_radio),
    )
}

/// Has `plils run` read `count` frames, and checks their counts and fixes.
fn check_frames(emulator: &mut Emulator, count: usize, sent: u16) {
    let radios = radios(emulator.site.path());
    let reading = emulator.read_until(|_, recorded| recorded.len() >= count);
    for (_, frame) in frames(emulator.site.path(), &reading.messages) {
        assert!(frame.head.battery_mv.abs_diff((1000.0 * BATTERY_V) as u16) < 10);
    }
    for (index, observation) in reading.recorded.into_iter().enumerate() {
        let Readings::Counts(window) = observation.readings else {
            panic!()
        };
        let counts: Vec<_> = (window.links.iter())
            .map(|link| (link.sent, link.heard))
            .collect();
        let expected = REFERENCES
            .into_iter()
            .zip(&radios)
            .map(|((_, [x_m, y_m]), radio)| {
                let loss_db = 25.0 * ((x_m - TAG_AT[0]).hypot(y_m - TAG_AT[1]) / 6.0).log10();
                (
                    sent,
                    Level::ALL.map(|level| sent * u16::from(f64::from(radio.dbm(level)) > loss_db)),
                )
            });
        assert_eq!(counts, Vec::from_iter(expected), "in frame {index}");
    }
    assert!(reading.fixes.len() >= count);
    for fix in reading.fixes {
        let [x_m, y_m] = ["x_m", "y_m"].map(|key| fix[key].as_f64().unwrap());
        assert!((x_m - TAG_AT[0]).hypot(y_m - TAG_AT[1]) < 1.0, "{fix}");
    }
}

/// Checks that every reference sends every round, at rising power, on one clock.
fn check_beacons(site: &Path, packets: &[OnAir]) {
    let (radios, site) = (radios(site), Site::open(site).unwrap());
    let (schedule, key) = (site.schedule().unwrap(), key::read(&site).unwrap().unwrap());
    let (mut earliest_us, mut latest_us) = (f64::MAX, f64::MIN);
    for ((slot, (name, _)), radio) in (0..).zip(REFERENCES).zip(radios) {
        let own = packets.iter().filter(|packet| packet.from == name);
        let beacons: Vec<_> = own
            .filter_map(|packet| {
                Some((
                    packet,
                    Beacon::open(&packet.payload, &key)
                        .ok()
                        .filter(|it| it.half == Half::First)?,
                ))
            })
            .collect();
        assert!(beacons.len() > 100, "{name} sent {}", beacons.len());
        assert!(beacons.iter().all(|(packet, _)| !packet.collided), "{name}");
        for [(before, earlier), (packet, beacon)] in beacons.array_windows() {
            let turn = schedule.turn(beacon.stamp.tick);
            assert_eq!(beacon.stamp.tick.0, earlier.stamp.tick.0 + 4);
            assert!(packet.dbm > before.dbm || before.dbm == 0);
            assert_eq!(
                (turn.slot, turn.channel, radio.dbm(turn.level)),
                (slot, packet.channel, packet.dbm)
            );
            // The clock runs at the pace of the fastest crystal.
            let due_us = 1000.0 * f64::from(beacon.stamp.tick.0)
                + f64::from(schedule.beacon_start_us(beacon.stamp.tick));
            let offset_us = packet.start / 1000.0 * (1.0 + 60e-6) - due_us;
            (earliest_us, latest_us) = (earliest_us.min(offset_us), latest_us.max(offset_us));
        }
    }
    println!(
        "beacons start within {:.0} µs of one schedule",
        latest_us - earliest_us
    );
    assert!(
        latest_us - earliest_us < 90.0,
        "half the room between two beacons"
    );
}

#[test]
#[ignore = "needs `cargo xtask firmware`"]
fn each_image_is_one_that_the_boot_rom_accepts() {
    for name in ["reference", "target", "receiver"] {
        let bytes = fs::read(image(name)).unwrap();
        for (number, block) in (0..).zip(bytes.chunks(512)) {
            let word = |index: usize| u32::from_le_bytes(block.as_chunks().0[index]);
            let (address, blocks) = (0x1000_0000 + 256 * number, bytes.len() as u32 / 512);
            let expected = [
                0x0a32_4655,
                0x9e5d_5157,
                0x2000,
                address,
                256,
                number,
                blocks,
                0xe48b_ff56,
                0x0ab1_6f30,
            ];
            assert_eq!([0, 1, 2, 3, 4, 5, 6, 7, 127].map(word), expected);
        }
        let (boot_stage, checksum) = bytes[32..288].split_at(252);
        assert_eq!(
            Crc::<u32>::new(&CRC_32_MPEG_2)
                .checksum(boot_stage)
                .to_le_bytes(),
            checksum
        );
    }
}

#[test]
#[ignore = "needs Node and `cargo xtask firmware`"]
fn boards_set_up_over_usb_keep_their_slots_and_locate_a_tag() {
    let mut emulator = room("");
    deploy(&mut emulator, "reference", "target");
    let boards = ["A", "tag", "receiver"];
    let before = boards.map(|board| emulator.on::<Report>(board, "report"));
    check_frames(&mut emulator, 4, SENT);
    let packets = emulator.packets();
    check_beacons(emulator.site.path(), &packets);
    let watched_ns = packets.last().unwrap().start - packets[0].start;
    for (board, before) in boards.into_iter().zip(before) {
        let report: Report = emulator.on(board, "report");
        println!("{board}: {report:?}");
        assert!(
            !report.watchdog_fired
                && report.logged_bytes > 0
                && report.awake_ns - before.awake_ns < 0.6 * watched_ns
        );
        assert_eq!(
            (report.instructions_from_flash, report.noisy_radio_starts),
            (0, 0)
        );
    }
}

#[test]
#[ignore = "needs Node and `cargo xtask firmware`"]
fn bare_images_doze_and_recover_within_their_budgets() {
    let mut emulator = room("--listen-ms 64 --report-every 2");
    deploy(&mut emulator, "bare-reference", "bare-target");
    for board in ["B", "tag"] {
        emulator.on::<()>(board, "brownOut");
    }
    emulator.run(200);
    emulator.packets();
    settle(&mut emulator);
    check_frames(&mut emulator, 2, SENT / 2);
    let before: Report = emulator.on("tag", "report");
    // Whole periods of the tag, so that the share of its sleep does not depend on where they begin.
    let watched_ms = 2 * 320;
    emulator.run(watched_ms);
    let packets = emulator.packets();
    check_beacons(emulator.site.path(), &packets);
    let [reference, target]: [Report; 2] = ["B", "tag"].map(|board| emulator.on(board, "report"));
    assert!(
        reference.stack_bytes <= REFERENCE_STACK_BYTES && target.stack_bytes <= TARGET_STACK_BYTES
    );
    assert!(
        target.dozing_ns - before.dozing_ns > 0.7e6 * f64::from(watched_ms)
            && target.wasteful_dozing_ns == 0.0,
        "{target:?}"
    );
}

#[test]
#[ignore = "needs Node and `cargo xtask firmware`"]
fn two_references_relay_a_frame_and_carry_an_order_back_to_a_bare_target() {
    // A packet carries 6 m here, so each board hears only the next.
    let corridor = [("near", [5.0, 0.0]), ("far", [10.0, 0.0])];
    let config = "[radio]\nh0_ms = 160\nslots = 8\nchannels = 2\n";
    let mut emulator = Emulator::start(&corridor, config);
    let boards = [
        ("near", "reference", "reference", 5, 60),
        ("far", "reference", "bare-reference", 10, -60),
        ("receiver", "receiver", "receiver", 0, -40),
        ("tag", "target", "bare-target", 13, 30),
    ];
    for (name, role, ..) in boards {
        emulator.set_up(name, role, "");
    }
    for (name, _, image, x_m, ppm) in boards {
        emulator.power_on(
            name,
            image,
            json!({ "at": [x_m, 0], "ppm": ppm, "usb": name == "receiver" }),
        );
        emulator.run(150);
    }
    let site = emulator.site.path().to_owned();
    succeeds(&site, "node pace . 1 --report-every 3");
    let has_changed = |(_, frame): &(u8, Frame)| frame.head.pace.report_every == 3;
    let reading = emulator.read_until(|messages, recorded| {
        !recorded.is_empty() && frames(&site, messages).iter().any(has_changed)
    });
    let frames = frames(&site, &reading.messages);
    let retries: Vec<_> = frames.iter().map(|(_, it)| it.head.retries).collect();
    println!(
        "{} frames came over two references, after these retries: {retries:?}",
        frames.len()
    );
    assert!(frames.len() >= 2 && !has_changed(&frames[0]));
    assert!(
        frames
            .iter()
            .all(|(hops, frame)| *hops == 2 && frame.entries.len() == 1)
    );

    let [reference, target]: [Report; 2] = ["far", "tag"].map(|board| emulator.on(board, "report"));
    println!(
        "bare stacks: {} and {} bytes",
        reference.stack_bytes, target.stack_bytes
    );
    assert!(
        reference.stack_bytes <= REFERENCE_STACK_BYTES && target.stack_bytes <= TARGET_STACK_BYTES
    );
}

#[test]
#[ignore = "needs Node and `cargo xtask firmware`"]
fn a_receiver_whose_endpoint_is_stuck_connects_again() {
    let mut emulator = Emulator::start(&REFERENCES, CONFIG);
    emulator.power_on("alone", "receiver", json!({}));
    emulator.run(1200);
    emulator.on::<serde_json::Value>("alone", "stallUsb");
    emulator.run(5000);
    emulator.on::<Vec<u8>>("alone", "read");
    emulator.run(1200);
    assert!(!emulator.on::<Vec<u8>>("alone", "read").is_empty());
    assert_eq!(emulator.on::<Report>("alone", "report").usb_connections, 2);
}

#[test]
#[ignore = "needs Node and `cargo xtask firmware`"]
fn a_missing_module_is_named_and_a_hang_wakes_the_watchdog() {
    let mut emulator = Emulator::start(&REFERENCES, CONFIG);
    emulator.power_on("alone", "reference", json!({ "module": false }));
    let errors = String::from_utf8(emulator.node("alone", "list").stderr).unwrap();
    assert!(errors.contains("no module answers"), "{errors}");
    emulator.run(5000);
    let before: Report = emulator.on("alone", "report");
    emulator.run(4194);
    let after: Report = emulator.on("alone", "report");
    assert_eq!(
        (after.flashes - before.flashes, after.watchdog_fired),
        (2, false)
    );
    emulator.on::<bool>("alone", "freeze");
    emulator.run(3100);
    assert!(emulator.on::<Report>("alone", "report").watchdog_fired);
}
