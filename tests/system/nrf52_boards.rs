//! `plils node` with folders that stand in for the boot drives of nRF52840 boards.

use std::fs;
use std::path::Path;

use plils::workflows::boards::uf2::{self, Block, NRF52840, RP2040};
use plils_protocol::nrf52::{FITTINGS, Fittings, IMAGE, SETTINGS, mark};
use plils_protocol::settings::RoleKind;
use tempfile::TempDir;

use crate::support::{fails, succeeds};

const VECTORS: [u8; 8] = [0, 0, 4, 0x20, 1, 0x71, 2, 0];

fn write_uf2(path: &Path, mut blocks: Vec<Block>) {
    uf2::number(&mut blocks);
    fs::write(path, Vec::from_iter(blocks.iter().flat_map(|it| it.0))).unwrap();
}

/// A site, the images where a checkout has them, and a new board at `drive`.
fn desk() -> TempDir {
    let desk = TempDir::new().unwrap();
    let here = desk.path();
    for folder in ["site", "target/firmware"] {
        fs::create_dir_all(here.join(folder)).unwrap();
    }
    fs::write(
        here.join("site/anchors.csv"),
        "anchor,x_m,y_m\ndoor,0,0\nshelf,4,3\n",
    )
    .unwrap();
    for role in [RoleKind::Reference, RoleKind::Target] {
        let pieces = [
            (IMAGE.start, &VECTORS[..]),
            (IMAGE.start + 256, &mark(role)),
        ];
        let blocks = pieces.map(|(address, data)| Block::new(NRF52840, address, data));
        write_uf2(
            &here.join(format!("target/firmware/nrf52-{role}.uf2")),
            blocks.into(),
        );
        fs::write(here.join(format!("target/firmware/{role}.uf2")), "").unwrap();
    }
    plug_in(here, "nRF52840-nicenano", "SoftDevice: S140 version 6.1.1");
    desk
}

fn plug_in(here: &Path, board: &str, soft_device: &str) {
    _ = fs::remove_dir_all(here.join("drive"));
    fs::create_dir(here.join("drive")).unwrap();
    let info = format!("UF2 Bootloader 0.6.0\r\nBoard-ID: {board}\r\n{soft_device}\r\n");
    fs::write(here.join("drive/INFO_UF2.TXT"), info).unwrap();
}

/// Runs `plils node`, and gives what it said and wrote. The drive then shows that as its flash.
#[track_caller]
fn node(here: &Path, arguments: &str) -> (String, Vec<Block>) {
    let said = succeeds(here, &format!("node {arguments} --drive drive"));
    let (file, current) = (here.join("drive/plils.uf2"), here.join("drive/CURRENT.UF2"));
    let written = uf2::read(&file, NRF52840).unwrap_or_default();
    let addresses = (0x1000..0x8_3000).step_by(256);
    let erased = || addresses.map(|it| Block::new(NRF52840, it, &[])).collect();
    let mut flash = uf2::read(&current, NRF52840).unwrap_or_else(|_| erased());
    for block in &written {
        flash[(block.address() as usize - 0x1000) / 256] = block.clone();
    }
    write_uf2(&current, flash);
    _ = fs::remove_file(file);
    (said, written)
}

#[track_caller]
fn says(here: &Path, arguments: &str, expected: &str) {
    let (said, _) = node(here, arguments);
    assert!(said.contains(expected), "{said}");
}

#[test]
fn one_file_holds_image_and_settings_and_spares_loader_and_soft_device() {
    let desk = desk();
    for (soft_device, start) in [
        ("SoftDevice: not found", 0x1000),
        ("SoftDevice: S140 version 6.1.1", 0x2_6000),
        ("SoftDevice: S140 6.1.1", 0x2_6000),
        ("Bootloader: s140 6.1.1", 0x2_6000),
        ("Date: Dec 21 2018", 0x2_6000),
        ("SoftDevice: S140 version 7.3.0", 0x2_7000),
    ] {
        plug_in(desk.path(), "nRF52840-SeeedXiao-v1", soft_device);
        let (_, written) = node(desk.path(), "setup site --role target");
        let mut expected = vec![
            start,
            0x2_7000,
            0x2_7100,
            FITTINGS,
            SETTINGS[0],
            SETTINGS[1],
        ];
        expected.dedup();
        assert_eq!(Vec::from_iter(written.iter().map(Block::address)), expected);
        assert!(written[0].data().starts_with(&VECTORS), "{soft_device}");
        let fittings = Fittings::decode(*written[written.len() - 3].data().first_chunk().unwrap());
        assert_eq!(fittings.led.map(|it| it.pin), Some(26));
    }
}

#[test]
fn a_board_keeps_its_identity_until_it_is_given_another_or_forgets() {
    let desk = desk();
    let (here, read) = (desk.path(), |file| {
        fs::read_to_string(desk.path().join(file)).unwrap()
    });
    says(here, "list", "does not show its settings");
    says(here, "list", "in boot mode, not set up");
    says(
        here,
        "setup site --anchor shelf",
        "reference 2: anchor shelf",
    );
    assert!(read("site/anchors.csv").ends_with("0,nRF24\nshelf,4,3,,2,1,nRF52\n"));
    says(here, "setup site", "reference 2: anchor shelf");
    let (_, written) = node(here, "flash reference");
    assert!(written.iter().all(|it| it.address() < SETTINGS[0]));
    says(here, "list site", "reference  2");

    for (slip, expected) in [
        ("setup site --report-every 60", "this board is a reference"),
        ("flash target", "--role target"),
    ] {
        let errors = fails(here, &format!("node {slip} --drive drive"));
        assert!(errors.contains(expected), "{errors}");
    }
    says(
        here,
        "setup site --role target --report-every 60",
        "target 1: listens",
    );
    assert!(!read("site/boards.toml").contains("Reference"));
    says(here, "list site", "in every 60000 ms");
    says(here, "forget site", "no settings now");
    says(here, "list site", "not set up");
    assert!(!read("site/boards.toml").contains("Target"));

    says(here, "batch site target --count 1", "target 1\n");
    plug_in(here, "nRF52840-nicenano", "SoftDevice: not found");
    says(here, "batch site target --count 1", "target 2\n");
}

#[test]
fn whatever_could_harm_a_board_is_refused_before_anything_is_written() {
    let desk = desk();
    let here = desk.path();
    for (name, family, addresses) in [
        ("pico", RP2040, [IMAGE.start, IMAGE.start + 256]),
        ("other", NRF52840, [IMAGE.start, IMAGE.start + 256]),
        ("low", NRF52840, [0, 256]),
        ("high", NRF52840, [IMAGE.start, 0xf_4000]),
        ("over", NRF52840, [IMAGE.start, SETTINGS[0]]),
    ] {
        let blocks = addresses.map(|address| Block::new(family, address, &[]));
        write_uf2(&here.join(format!("{name}.uf2")), blocks.into());
    }
    let refuses = |arguments: &str, expected: &str| {
        let errors = fails(here, &format!("node {arguments} --drive drive"));
        assert!(errors.contains(expected), "{errors}");
        assert!(!here.join("drive/plils.uf2").exists() && !here.join("site/boards.toml").exists());
    };
    refuses("flash pico.uf2", "not for an nRF52840");
    refuses("flash low.uf2", "could harm the boot loader");
    refuses("flash high.uf2", "could harm the boot loader");
    refuses(
        "setup site --role target --image over.uf2",
        "not a Plils image",
    );
    refuses("flash other.uf2", "not a Plils image");
    refuses(
        "setup site --role reference --image target/firmware/nrf52-target.uf2",
        "a target's",
    );
    refuses("batch site reference --report-every 5", "are for targets");
    refuses("flash receiver", "a receiver needs a Pico");
    refuses("setup site --role receiver", "a receiver needs a Pico");
    refuses("setup site", "--role reference or --role target");
    refuses(
        "setup site --role target --anchor door",
        "--anchor is for references",
    );
    refuses("identify", "needs a running Pico");
    plug_in(here, "nRF52840-nicenano", "SoftDevice: S340 version 6.1.1");
    refuses("setup site --role target", "SoftDevice `S340");
    plug_in(here, "nRF52833-micro", "SoftDevice: not found");
    refuses("setup site --role target", "a board of type nRF52833-micro");

    // A drive that cannot be written leaves no trace of its board.
    plug_in(here, "nRF52840-nicenano", "SoftDevice: not found");
    fs::create_dir(here.join("drive/plils.uf2")).unwrap();
    assert!(fails(here, "node setup site --anchor door --drive drive").contains("cannot write"));
    let read = |file| fs::read_to_string(here.join(file)).unwrap();
    assert!(
        !read("site/boards.toml").contains("Reference")
            && !read("site/anchors.csv").contains("nRF52")
    );
}
