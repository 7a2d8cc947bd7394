//! Emulated boards, and `plils` at the other end of their USB cables.

use std::io::{BufRead, BufReader, Lines, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Output, Stdio};
use std::time::Duration;
use std::{fs, thread};

use plils::workflows::simulation::pty::Pty;
use plils_engine::Observation;
use plils_protocol::link::{Deframer, ToReader};
use plils_protocol::packet::Packet;
use plils_site::Site;
use plils_site::observations::read_observations;
use rustix::process::{Pid, Signal, kill_process};
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::plils;

pub const BATTERY_V: f64 = 2.9;

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

pub fn image(name: &str) -> PathBuf {
    root().join(format!("target/firmware/{name}.uf2"))
}

#[derive(Deserialize)]
pub struct OnAir {
    pub from: String,
    pub start: f64,
    pub channel: u8,
    pub dbm: i8,
    pub payload: Packet,
    pub collided: bool,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub awake_ns: f64,
    pub dozing_ns: f64,
    pub flashes: u32,
    pub watchdog_fired: bool,
    pub stack_bytes: u32,
    pub logged_bytes: u32,
    pub instructions_from_flash: u32,
    pub noisy_radio_starts: u32,
    pub wasteful_dozing_ns: f64,
    pub usb_connections: u32,
}

/// The time that an nRF52840 has spent in each state, and more. The first four add up to all of it.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Nrf52Report {
    pub dozing_ns: f64,
    pub idle_ns: f64,
    pub receiving_ns: f64,
    pub sending_ns: f64,
    pub running_ns: f64,
    pub lit_ns: f64,
    /// With its pull-up feeding a closed switch.
    pub pulling_ns: f64,
    pub heard: u32,
    pub flashes: u32,
    pub watchdog_fired: bool,
    pub uses_converter: bool,
    pub longest_uncalibrated_ns: f64,
    pub is_loader_intact: bool,
}

/// Emulated boards, and a folder that is their site.
pub struct Emulator {
    node: Child,
    answers: Lines<BufReader<ChildStdout>>,
    pub site: TempDir,
}

impl Emulator {
    pub fn start(anchors: &[(&str, [f64; 2])], config: &str) -> Self {
        let mut command = Command::new("node");
        command.arg(root().join("tests/emulator/main.js"));
        let mut node = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let site = tempfile::tempdir().unwrap();
        let rows = anchors
            .iter()
            .map(|(name, [x_m, y_m])| format!("{name},{x_m},{y_m}\n"));
        fs::write(
            site.path().join("anchors.csv"),
            format!("anchor,x_m,y_m\n{}", rows.collect::<String>()),
        )
        .unwrap();
        fs::write(site.path().join("site.toml"), config).unwrap();
        Self {
            answers: BufReader::new(node.stdout.take().unwrap()).lines(),
            node,
            site,
        }
    }

    pub fn ask<T: for<'a> Deserialize<'a>>(&mut self, request: Value) -> T {
        writeln!(self.node.stdin.as_mut().unwrap(), "{request}").unwrap();
        serde_json::from_str(&self.answers.next().expect("the emulator stopped").unwrap()).unwrap()
    }

    pub fn on<T: for<'a> Deserialize<'a>>(&mut self, board: &str, action: &str) -> T {
        self.ask(json!({ "do": action, "board": board }))
    }

    /// Switches on `board` with a module and USB, except where `wiring` says otherwise.
    pub fn power_on(&mut self, board: &str, name: &str, wiring: Value) {
        let pico = json!({ "image": image(name), "usb": true, "module": true });
        self.start_board(board, [pico, wiring]);
    }

    /// Switches on an nRF52840 with a good slow crystal, except where `parts` says otherwise.
    pub fn power_on_nrf52(&mut self, board: &str, parts: Value) {
        self.start_board(board, [json!({ "slowPpm": 20, "rcPpm": 0 }), parts]);
    }

    fn start_board(&mut self, board: &str, changes: [Value; 2]) {
        let mut request = json!({ "do": "powerOn", "board": board, "at": [2, 1.5], "ppm": 0, "batteryV": BATTERY_V });
        for (key, value) in changes.iter().flat_map(|it| it.as_object().unwrap()) {
            request[key] = value.clone();
        }
        self.ask(request)
    }

    /// Takes a new nRF52840 of this `make` and sets it up.
    pub fn set_up_nrf52(&mut self, board: &str, (make, soft_device): (&str, &str), options: &str) {
        self.ask::<()>(
            json!({ "do": "buyNrf52", "board": board, "make": make, "softDevice": soft_device }),
        );
        self.in_boot_mode(board, &format!("setup . {options}"));
    }

    /// Runs `plils node` in the checkout, for its images, with the boot drive of the nRF52840 `board`.
    pub fn in_boot_mode(&mut self, board: &str, arguments: &str) -> String {
        let (site, drive) = (self.site.path().to_owned(), self.site.path().join("drive"));
        self.ask::<()>(json!({ "do": "mount", "board": board, "folder": drive }));
        let mut command = plils(&root(), "node --drive");
        let words = arguments
            .split_whitespace()
            .map(|it| if it == "." { &site } else { Path::new(it) });
        let output = command.arg(&drive).args(words).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        if drive.join("plils.uf2").exists() {
            self.ask::<()>(json!({ "do": "eject", "board": board, "folder": drive }));
        } else {
            fs::remove_dir_all(drive).unwrap();
        }
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn run(&mut self, ms: u32) {
        self.ask(json!({ "do": "run", "ms": ms }))
    }

    pub fn packets(&mut self) -> Vec<OnAir> {
        self.ask(json!({ "do": "packets" }))
    }

    /// Runs `plils node` with `board`'s USB port.
    pub fn node(&mut self, board: &str, arguments: &str) -> Output {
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

    /// Flashes a board and sets it up by itself, as on a desk.
    pub fn set_up(&mut self, board: &str, role: &str, options: &str) {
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

    /// Runs `plils run` on the board `receiver`, until its messages and the recording `are_enough`.
    pub fn read_until(
        &mut self,
        mut are_enough: impl FnMut(&[ToReader], &[Observation]) -> bool,
    ) -> Reading {
        let here = self.site.path().to_owned();
        let mut cable = Pty::create(&here.join("usb")).unwrap();
        let reader = plils(
            &here,
            "run . --port usb --json --record heard.csv --listen 127.0.0.1:0",
        )
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
        // The reader speaks first, to ask for proof that the network is live.
        let mut request = Vec::new();
        for _ in 0..3000 {
            request = cable.receive();
            if !request.is_empty() {
                break;
            }
            thread::sleep(Duration::from_millis(10));
        }
        self.on::<Vec<u8>>("receiver", "read");
        let layout = Site::open(&here).unwrap().layout();
        let (mut deframer, mut reading) = (Deframer::default(), Reading::default());
        for _ in 0..500 {
            self.ask::<()>(json!({ "do": "write", "board": "receiver", "bytes": request }));
            self.run(20);
            let bytes: Vec<u8> = self.on("receiver", "read");
            (reading.messages).extend(
                bytes
                    .iter()
                    .filter_map(|&it| deframer.push::<ToReader>(it)?.ok()),
            );
            cable.send(bytes);
            request = cable.receive();
            reading.recorded =
                read_observations(&here.join("heard.csv"), &layout).unwrap_or_default();
            if are_enough(&reading.messages, &reading.recorded) {
                break;
            }
        }
        // It then prints the fixes that it still holds.
        kill_process(Pid::from_child(&reader), Signal::TERM).unwrap();
        let fixes = String::from_utf8(reader.wait_with_output().unwrap().stdout).unwrap();
        reading.fixes = fixes.lines().map(|line| line.parse().unwrap()).collect();
        assert!(
            are_enough(&reading.messages, &reading.recorded),
            "{reading:?}"
        );
        reading
    }
}

/// What a receiver sent, and what the reader made of it.
#[derive(Debug, Default)]
pub struct Reading {
    pub messages: Vec<ToReader>,
    pub recorded: Vec<Observation>,
    pub fixes: Vec<Value>,
}

impl Drop for Emulator {
    fn drop(&mut self) {
        _ = self.node.kill();
        _ = self.node.wait();
    }
}
