//! The real Pico images under rp2040js, set up and read by the built `plils`. See `.ci/firmware`.
#![cfg(unix)]

use std::io::{BufRead, BufReader, Lines, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Output, Stdio};
use std::time::Duration;
use std::{fs, thread};

use crc::{CRC_32_MPEG_2, Crc};
use plils::workflows::simulation::pty::Pty;
use plils_engine::Readings;
use plils_protocol::Level;
use plils_protocol::beacon::{Beacon, Half};
use plils_protocol::frame::Part;
use plils_protocol::packet::Packet;
use plils_site::Site;
use plils_site::observations::read_observations;
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::plils;

/// Every slot is taken, so that packets come as fast as they ever can.
const REFERENCES: [(&str, [f64; 2]); 4] = [
    ("A", [0.0, 0.0]),
    ("B", [4.0, 0.0]),
    ("C", [4.0, 3.0]),
    ("D", [0.0, 3.0]),
];
const TAG_AT: [f64; 2] = [0.9, 0.6];
const BATTERY_V: f64 = 3.9;
const CONFIG: &str =
    "outline = [[0, 0], [4, 0], [4, 3], [0, 3]]\n[radio]\nh0_ms = 160\nchannels = 4\n";
/// Two cycles of four channels fit into that window.
const SENT: u16 = 16;

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

fn image(name: &str) -> PathBuf {
    root().join(format!("target/firmware/{name}.uf2"))
}

#[derive(Deserialize)]
struct OnAir {
    from: String,
    start: f64,
    channel: u8,
    dbm: i8,
    payload: Packet,
    collided: bool,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    awake_ns: f64,
    dozing_ns: f64,
    flashes: u32,
    watchdog_fired: bool,
    stack_bytes: u32,
    logged_bytes: u32,
}

/// Emulated boards, and a folder that is their site.
struct Emulator {
    node: Child,
    answers: Lines<BufReader<ChildStdout>>,
    site: TempDir,
}

impl Emulator {
    fn start() -> Self {
        let mut command = Command::new("node");
        command.arg(root().join("tests/emulator/main.js"));
        let mut node = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let site = tempfile::tempdir().unwrap();
        let rows = REFERENCES.map(|(name, [x_m, y_m])| format!("{name},{x_m},{y_m}\n"));
        fs::write(
            site.path().join("anchors.csv"),
            format!("anchor,x_m,y_m\n{}", rows.concat()),
        )
        .unwrap();
        fs::write(site.path().join("site.toml"), CONFIG).unwrap();
        Self {
            answers: BufReader::new(node.stdout.take().unwrap()).lines(),
            node,
            site,
        }
    }

    fn ask<T: for<'a> Deserialize<'a>>(&mut self, request: Value) -> T {
        writeln!(self.node.stdin.as_mut().unwrap(), "{request}").unwrap();
        serde_json::from_str(&self.answers.next().expect("the emulator stopped").unwrap()).unwrap()
    }

    fn on<T: for<'a> Deserialize<'a>>(&mut self, board: &str, action: &str) -> T {
        self.ask(json!({ "do": action, "board": board }))
    }

    /// Switches on `board` with a module and USB, except where `wiring` says otherwise.
    fn power_on(&mut self, board: &str, name: &str, mut wiring: Value) {
        let usual = json!({ "do": "powerOn", "board": board, "image": image(name), "at": [2, 1.5], "ppm": 0, "usb": true, "module": true, "batteryV": BATTERY_V });
        for (key, value) in usual.as_object().unwrap() {
            wiring
                .as_object_mut()
                .unwrap()
                .entry(key)
                .or_insert(value.clone());
        }
        self.ask(wiring)
    }

    fn run(&mut self, ms: u32) {
        self.ask(json!({ "do": "run", "ms": ms }))
    }

    fn packets(&mut self) -> Vec<OnAir> {
        self.ask(json!({ "do": "packets" }))
    }

    /// Runs `plils node` with `board`'s USB port.
    fn node(&mut self, board: &str, arguments: &str) -> Output {
        let mut cable = Pty::create(&self.site.path().join("usb")).unwrap();
        let mut command = plils(self.site.path(), &format!("node {arguments} --port usb"));
        let mut child = command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        while child.try_wait().unwrap().is_none() {
            self.ask::<()>(json!({ "do": "write", "board": board, "bytes": cable.receive() }));
            self.run(2);
            cable.send(self.on(board, "read"));
            thread::sleep(Duration::from_millis(2));
        }
        child.wait_with_output().unwrap()
    }

    /// Flashes each board and sets it up by itself, as on a desk.
    fn set_up(&mut self, target_options: &str) {
        let references = REFERENCES.map(|(name, _)| (name, "reference", ""));
        for (board, role, options) in references.into_iter().chain([
            ("tag", "target", target_options),
            ("receiver", "receiver", ""),
        ]) {
            self.power_on(board, role, json!({}));
            self.run(150);
            assert!(
                self.packets().is_empty(),
                "{board} is on the air before it is set up"
            );
            let output = self.node(board, &format!("setup . {options}"));
            assert!(output.status.success(), "{output:?}");
            self.on::<bool>(board, "powerOff");
            self.packets();
        }
    }

    /// Switches all on, one after another, with only the receiver on USB.
    fn deploy(&mut self, reference: &str, target: &str) {
        for ((name, at), ppm) in REFERENCES.into_iter().zip([60, -60, 20, -35]) {
            self.power_on(
                name,
                reference,
                json!({ "at": at, "ppm": ppm, "usb": false }),
            );
            // The first starts the clock. This air has no capture, so islands could mask each other.
            self.run(if name == "A" { 280 } else { 7 });
        }
        self.power_on(
            "tag",
            target,
            json!({ "at": TAG_AT, "ppm": -60, "usb": false }),
        );
        self.power_on("receiver", "receiver", json!({ "ppm": 60 }));
        // The first skips some beacons until it happens to hear another, which may take 400 ms. The
        // next frame must have been counted after that.
        self.run(400 + 160);
        self.packets();
        self.on::<Vec<u8>>("receiver", "read");
    }

    /// Feeds what the receiver has sent to `plils run`, and checks `frames` frames' counts and fixes.
    fn check_frames(&mut self, frames: usize, sent: u16) {
        let (bytes, here) = (self.on::<Vec<u8>>("receiver", "read"), self.site.path());
        let cable = Pty::create(&here.join("usb")).unwrap();
        let mut command = plils(
            here,
            "run . --port usb --json --record heard.csv --listen 127.0.0.1:0",
        );
        let mut reader = command
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let site = Site::open(here).unwrap();
        let recorded =
            || read_observations(&here.join("heard.csv"), &site.layout()).unwrap_or_default();
        // Bytes sent before the port is open are lost, and repeated ones are dropped.
        for _ in (0..300).take_while(|_| recorded().len() < frames) {
            cable.send(bytes.clone());
            thread::sleep(Duration::from_millis(100));
        }
        reader.kill().unwrap();
        let fixes = String::from_utf8(reader.wait_with_output().unwrap().stdout).unwrap();

        assert!(
            recorded().len() >= frames && fixes.lines().count() >= frames,
            "{fixes}"
        );
        for (index, observation) in recorded().into_iter().enumerate() {
            let Readings::Counts(window) = observation.readings else {
                panic!()
            };
            let counts: Vec<_> = window
                .links
                .iter()
                .map(|link| (link.sent, link.heard))
                .collect();
            let expected = REFERENCES.map(|(_, [x_m, y_m])| {
                let loss_db = 25.0 * ((x_m - TAG_AT[0]).hypot(y_m - TAG_AT[1]) / 6.0).log10();
                (
                    sent,
                    Level::ALL.map(|level| sent * u16::from(f64::from(level.dbm()) > loss_db)),
                )
            });
            assert_eq!(counts, expected, "in frame {index}");
        }
        for fix in fixes.lines().map(|line| line.parse::<Value>().unwrap()) {
            let [x_m, y_m] = ["x_m", "y_m"].map(|key| fix[key].as_f64().unwrap());
            assert!((x_m - TAG_AT[0]).hypot(y_m - TAG_AT[1]) < 1.0, "{fix}");
        }
    }
}

impl Drop for Emulator {
    fn drop(&mut self) {
        _ = self.node.kill();
        _ = self.node.wait();
    }
}

/// Checks that every reference sends every round, at rising power, on one clock.
fn check_beacons(site: &Path, packets: &[OnAir]) {
    let schedule = Site::open(site).unwrap().schedule().unwrap();
    let (mut earliest_us, mut latest_us) = (f64::MAX, f64::MIN);
    assert!(packets.iter().all(|packet| !packet.collided));
    for (slot, (name, _)) in (0..).zip(REFERENCES) {
        let own = packets.iter().filter(|packet| packet.from == name);
        let beacons: Vec<_> = own
            .filter_map(|packet| {
                Some((
                    packet,
                    Beacon::decode_half(&packet.payload)
                        .ok()
                        .filter(|it| it.1 == Half::First)?
                        .0,
                ))
            })
            .collect();
        assert!(beacons.len() > 100);
        for [(before, earlier), (packet, beacon)] in beacons.array_windows() {
            let turn = schedule.turn(beacon.tick);
            assert_eq!(beacon.tick.0, earlier.tick.0 + 4);
            assert_eq!(
                packet.dbm,
                if before.dbm == 0 { -18 } else { before.dbm + 6 }
            );
            assert_eq!(
                (turn.slot, turn.channel, turn.level.dbm()),
                (slot, packet.channel, packet.dbm)
            );
            // The clock runs at the pace of the fastest crystal.
            let due_us = 1000.0 * f64::from(beacon.tick.0)
                + f64::from(schedule.beacon_start_us(beacon.tick));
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
    let mut emulator = Emulator::start();
    emulator.set_up("");
    emulator.deploy("reference", "target");
    emulator.run(800);
    let packets = emulator.packets();
    check_beacons(emulator.site.path(), &packets);
    let is_head = |packet: &&OnAir| Part::decode(&packet.payload).is_ok_and(|part| part.index == 0);
    let head = packets.iter().find(is_head).unwrap().payload;
    assert!(u16::from_le_bytes([head[10], head[11]]).abs_diff((1000.0 * BATTERY_V) as u16) < 10);
    emulator.check_frames(4, SENT);
    for board in ["A", "tag", "receiver"] {
        let report: Report = emulator.on(board, "report");
        println!("{board}: {report:?}");
        assert!(!report.watchdog_fired && report.logged_bytes > 0 && report.awake_ns < 0.6 * 1.4e9);
    }
}

#[test]
#[ignore = "needs Node and `cargo xtask firmware`"]
fn bare_images_doze_and_recover_within_a_kilobyte() {
    let mut emulator = Emulator::start();
    emulator.set_up("--listen-ms 64 --report-every 2");
    emulator.deploy("bare-reference", "bare-target");
    for board in ["B", "tag"] {
        emulator.on::<()>(board, "brownOut");
    }
    emulator.run(700);
    emulator.packets();
    emulator.on::<Vec<u8>>("receiver", "read");
    let before: Report = emulator.on("tag", "report");
    emulator.run(640);
    let packets = emulator.packets();
    check_beacons(emulator.site.path(), &packets);
    emulator.check_frames(2, SENT / 2);
    let [reference, target]: [Report; 2] = ["B", "tag"].map(|board| emulator.on(board, "report"));
    println!(
        "bare stacks: {} and {} bytes",
        reference.stack_bytes, target.stack_bytes
    );
    assert!(reference.stack_bytes.max(target.stack_bytes) <= 1020);
    assert!(
        target.dozing_ns - before.dozing_ns > 0.7 * 640e6,
        "{target:?}"
    );
}

#[test]
#[ignore = "needs Node and `cargo xtask firmware`"]
fn a_missing_module_is_named_and_a_hang_wakes_the_watchdog() {
    let mut emulator = Emulator::start();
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
