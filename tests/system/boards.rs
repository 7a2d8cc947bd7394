//! `plils node` against simulated boards, each on its own pseudo-terminal.
#![cfg(unix)]

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;
use std::sync::mpsc;
use std::thread::{self, JoinHandle};

use plils::workflows::boards::uf2::{BLOCK_BYTES, MAGIC, RP2040};
use plils::workflows::simulation::Pacer;
use plils::workflows::simulation::pty::Pty;
use plils_protocol::link::{Framed, ToBoard};
use plils_sim::network::Fault;
use plils_sim::{Network, Room, Scenario};
use tempfile::TempDir;

use crate::support::{fails, plils, succeeds};

const BOARDS: [&str; 6] = ["a", "b", "broken", "receiver", "t1", "t2"];
const SCENARIO: &str = "name = 'desk'\nsize_m = [3, 1]\nanchor_grid_m = 1\nreceivers = [{ at = [1, 1] }]\n\
    tags = [{ name = 't1' }, { name = 't2' }]";
const ANCHORS: &str = "anchor,x_m,y_m,Socket\ndoor,0,0,left\nwindow,4,0,\nshelf,4,3,\nsofa,0,3,\n";

/// Boards fresh from flashing, as links in a folder that also has a site.
struct Desk {
    folder: TempDir,
    running: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
}

impl Desk {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("site")).unwrap();
        fs::write(folder.path().join("site/anchors.csv"), ANCHORS).unwrap();
        fs::write(
            folder.path().join("site/site.toml"),
            "# Ours\n[radio]\nnetwork = 9\n",
        )
        .unwrap();
        let mut cables = BOARDS.map(|name| Pty::create(&folder.path().join(name)).unwrap());
        let (keep, kept) = mpsc::channel();
        let simulator = thread::spawn(move || {
            let room = Room::new(&Scenario::parse(SCENARIO, "desk").unwrap(), 1).unwrap();
            let mut network = Network::new(&room).unwrap();
            network.set_fault(2, Some(Fault::Unplugged));
            network.run_until(1.0);
            network
                .boards()
                .for_each(|board| network.write(board, &ToBoard::Forget.encode()));
            network.run_until(2.0);
            network.boards().for_each(|board| drop(network.read(board)));
            let mut pacer = Pacer::new(4.0);
            while kept.try_recv() == Err(mpsc::TryRecvError::Empty) {
                network.run_until(network.time_s() + pacer.step_s());
                for (board, cable) in cables.iter_mut().enumerate() {
                    network.write(board, &cable.receive());
                    cable.send(network.read(board));
                }
            }
        });
        Self {
            folder,
            running: Some((keep, simulator)),
        }
    }

    fn path(&self) -> &Path {
        self.folder.path()
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.path().join(file)).unwrap()
    }

    #[track_caller]
    fn says(&self, arguments: &str, expected: &str) {
        let output = succeeds(self.path(), &format!("node {arguments}"));
        assert!(output.contains(expected), "{output}");
    }

    #[track_caller]
    fn refuses(&self, arguments: &str, expected: &str) {
        let errors = fails(self.path(), &format!("node {arguments}"));
        assert!(errors.contains(expected), "{errors}");
    }
}

impl Drop for Desk {
    fn drop(&mut self) {
        if let Some((keep, simulator)) = self.running.take() {
            drop(keep);
            _ = simulator.join();
        }
    }
}

#[test]
fn boards_get_the_next_free_identity_and_the_site_keeps_it() {
    let desk = Desk::new();
    desk.says("--port a", "0.2.0     ok      not set up");
    desk.says("setup site --port a", "reference 1: anchor door");
    desk.says(
        "setup site --port b --anchor Shelf",
        "slot 2 of 4, network 9",
    );
    desk.says("setup site --port t1", "target 1:");
    desk.says(
        "setup site --port t2 --listen-ms 130 --report-every 5",
        "listens 128 ms in every 5000 ms",
    );
    desk.says("setup site --port t2", "target 2: listens 128 ms");
    desk.says("setup site --port receiver", "receiver 1:");
    desk.says(
        "list site --port a --port b --port receiver",
        "anchor shelf",
    );
    desk.says("identify --port b", "flickers");
    assert!(desk.read("site/anchors.csv").contains("door,0,0,,1,0,left"));
    let config = desk.read("site/site.toml");
    assert!(
        config.starts_with("# Ours") && config.contains("slots = 4"),
        "{config}"
    );

    fs::write(
        desk.path().join("site/site.toml"),
        config.replace("h0_ms = 1000", "h0_ms = 500"),
    )
    .unwrap();
    desk.refuses("list site --port a", "set it up again");
    fs::write(
        desk.path().join("site/anchors.csv"),
        desk.read("site/anchors.csv") + "lamp,2,1\n",
    )
    .unwrap();
    desk.refuses("setup site --port a", "raise slots under [radio] to 5");
}

#[test]
fn twins_and_a_missing_module_are_named() {
    let desk = Desk::new();
    desk.says("setup site --port a --anchor door", "reference 1");
    desk.refuses("setup site --port b --anchor door", "add --replace");
    desk.says("setup site --port b --anchor door --replace", "reference 1");
    desk.refuses("list --port a --port b", "and so is the board on a");
    desk.says("forget site --port b", "off the air");
    desk.says("list --port b", "not set up");
    assert!(!desk.read("site/boards.toml").contains("Reference"));

    desk.says("setup site --port t1 --id 60000", "target 60000");
    desk.refuses(
        "setup site --port t1 --anchor door",
        "this board is a target",
    );
    desk.refuses("setup site --port a --anchor cellar", "no anchor `cellar`");
    desk.refuses("setup site --port a --port b", "one board at a time");
    desk.refuses("list --port broken", "no module answers");
    fs::write(
        desk.path().join("site/boards.toml"),
        "version = 3\nfleets = 1",
    )
    .unwrap();
    desk.refuses("setup site --port t1", "version 3");
}

#[test]
fn three_boards_test_themselves_and_the_key_shows_nowhere() {
    let desk = Desk::new();
    let mut shown = String::new();
    for port in ["a", "t1", "receiver"] {
        shown += &succeeds(desk.path(), &format!("node setup site --port {port}"));
    }
    desk.refuses("selftest site --port a", "attach a receiver");
    let verdicts = succeeds(
        desk.path(),
        "node selftest site --port receiver --seconds 20",
    );
    assert_eq!(verdicts.matches(" ok ").count(), 6, "{verdicts}");
    shown += &succeeds(desk.path(), "node list site --port a --port receiver");
    let key = desk.read("site/network.key");
    let digits = key.split('"').nth(1).unwrap();
    assert!(
        !(shown + &desk.read("site/boards.toml") + &desk.read("site/site.toml")).contains(digits)
    );

    fs::write(
        desk.path().join("site/network.key"),
        key.replace(digits, &"0".repeat(32)),
    )
    .unwrap();
    desk.refuses("list site --port a", "lacks the site's key");
    fs::remove_file(desk.path().join("site/network.key")).unwrap();
    desk.refuses("setup site --port b", "network.key is missing");
}

fn image(family: u32) -> Vec<u8> {
    let mut block = [MAGIC[0], MAGIC[1], 0x2000, 0x1000_0000, 256, 0, 2, family]
        .map(u32::to_le_bytes)
        .concat();
    block.resize(BLOCK_BYTES, 0);
    block.repeat(2)
}

#[test]
fn a_box_of_boards_is_flashed_set_up_and_labelled_as_each_is_plugged_in() {
    let desk = Desk::new();
    let (drive, socket) = (desk.path().join("drive"), desk.path().join("socket"));
    fs::write(desk.path().join("reference.uf2"), image(RP2040.id)).unwrap();
    let arguments =
        "node batch site reference --image reference.uf2 --drive drive --port socket --count 2";
    let mut batch = plils(desk.path(), arguments)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut talk = BufReader::new(batch.stderr.take().unwrap())
        .lines()
        .map(Result::unwrap);
    let mut await_line =
        |expected: &str| assert!(talk.any(|line| line.contains(expected)), "{expected}");
    await_line("Plug in the first reference");
    for (board, outcome) in [
        ("a", "plug in the next"),
        ("broken", "no module answers"),
        ("t1", "is a target"),
        ("b", "plug in the next"),
    ] {
        fs::create_dir(&drive).unwrap();
        fs::write(drive.join("INFO_UF2.TXT"), "Board-ID: RPI-RP2\n").unwrap();
        await_line("Flashed drive");
        assert_eq!(fs::read(drive.join("plils.uf2")).unwrap(), image(RP2040.id));
        fs::remove_dir_all(&drive).unwrap();
        std::os::unix::fs::symlink(desk.path().join(board), &socket).unwrap();
        await_line(outcome);
        fs::remove_file(&socket).unwrap();
    }
    let labels = String::from_utf8(batch.wait_with_output().unwrap().stdout).unwrap();
    let labels: Vec<_> = labels
        .lines()
        .map(|it| it.split(" at ").next().unwrap())
        .collect();
    assert_eq!(
        labels,
        ["reference 1: anchor door", "reference 2: anchor window"]
    );
}

#[test]
fn only_a_whole_rp2040_image_is_copied_and_only_to_a_pico() {
    let folder = tempfile::tempdir().unwrap();
    let here = folder.path();
    for (drive, id) in [("pico", "RPI-RP2"), ("pico2", "RP2350")] {
        fs::create_dir(here.join(drive)).unwrap();
        fs::write(
            here.join(drive).join("INFO_UF2.TXT"),
            format!("UF2 Bootloader\nBoard-ID: {id}\n"),
        )
        .unwrap();
    }
    fs::write(here.join("good.uf2"), image(RP2040.id)).unwrap();
    fs::write(here.join("other.uf2"), image(1)).unwrap();
    fs::write(here.join("short.uf2"), &image(RP2040.id)[..700]).unwrap();
    for (arguments, expected) in [
        ("other.uf2 --drive pico", "not for an RP2040"),
        ("short.uf2 --drive pico", "cut short"),
        ("good.uf2 --drive pico2", "not a Pico 2"),
        ("good.uf2 --drive .", "not a board in boot mode"),
        ("reference --drive pico", "cargo xtask firmware"),
    ] {
        assert!(
            fails(here, &format!("node flash {arguments}")).contains(expected),
            "{arguments}"
        );
    }
    assert!(!here.join("pico/plils.uf2").exists());
    succeeds(here, "node flash good.uf2 --drive pico");
    assert_eq!(
        fs::read(here.join("pico/plils.uf2")).unwrap(),
        image(RP2040.id)
    );
}
