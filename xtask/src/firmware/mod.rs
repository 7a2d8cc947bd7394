//! Builds the images, and holds the bare ones to their budgets.

mod stack;
mod uf2;

use std::fs;

use anyhow::{Context, Result, ensure};
use object::elf::PT_LOAD;
use object::read::elf::ProgramHeader;
use object::{LittleEndian, Object, ObjectSection};

use self::stack::Elf;
use crate::workspace;

const OUT: &str = "target/firmware";
const TARGET: &str = "thumbv6m-none-eabi";
const PICO: [&str; 3] = ["reference", "target", "receiver"];
const NRF52: [&str; 2] = ["nrf52-reference", "nrf52-target"];
/// Each with its bytes of flash and of RAM. A target's are those of the nRF24LE1.
const BARE: [(&str, usize, u64); 2] = [
    ("bare-reference", 32 * 1024, 4096),
    ("bare-target", 16 * 1024, 1280),
];

const RAM_BASE: u64 = 0x2000_0000;

/// Images that are built together.
struct Batch<'a> {
    /// The crate's folder in `firmware`, and that of its output in `target`.
    board: &'a str,
    family: u32,
    profile: &'a str,
    flags: &'a [&'a str],
    images: &'a [&'a str],
}

/// The images that users flash.
pub fn shipped() -> impl Iterator<Item = &'static str> {
    PICO.into_iter().chain(NRF52)
}

pub fn run() -> Result<()> {
    let pico = Batch {
        board: "pico",
        family: uf2::RP2040,
        profile: "release",
        flags: &[],
        images: &PICO,
    };
    let bare = Batch {
        profile: "bare",
        flags: &["--no-default-features"],
        images: &BARE.map(|(name, ..)| name),
        ..pico
    };
    let nrf52 = Batch {
        board: "nrf52",
        family: uf2::NRF52840,
        images: &NRF52,
        ..pico
    };
    let batches = [pico, nrf52, bare];
    batches.iter().try_for_each(build)?;
    println!(
        "Bytes used by the images in {}",
        workspace::path(OUT).display()
    );
    println!("image             flash  static RAM  stack at most");
    batches.iter().try_for_each(export)
}

/// Writes each image's ELF and UF2 files, and prints its sizes.
fn export(
    &Batch {
        board,
        family,
        profile,
        images,
        ..
    }: &Batch,
) -> Result<()> {
    let out = workspace::path(OUT);
    for &name in images {
        let budget = BARE.iter().find(|it| it.0 == name);
        let bytes = fs::read(workspace::path(&format!(
            "target/{board}/{TARGET}/{profile}/{name}"
        )))?;
        let elf = Elf::parse(&*bytes)?;
        let ((base, flash), ram_bytes) = (flash_image(&elf)?, static_ram_bytes(&elf));
        workspace::write_atomically(&out, &format!("{name}.elf"), &bytes)?;
        let image = uf2::encode(&flash, base, family);
        workspace::write_atomically(&out, &format!("{name}.uf2"), &image)?;
        print!("{name:15}  {:6}  {ram_bytes:10}", flash.len());
        let Some(&(_, most_flash, most_ram)) = budget else {
            println!();
            continue;
        };
        let chain = stack::deepest(&elf)?;
        let stack_bytes = stack::bytes(&chain);
        println!("  {stack_bytes:13}");
        ensure!(
            flash.len() <= most_flash && ram_bytes + stack_bytes <= most_ram,
            "{name} is over the budget of {most_flash} bytes of flash and {most_ram} of RAM; its deepest calls are {chain:#?}"
        );
    }
    Ok(())
}

fn build(batch: &Batch) -> Result<()> {
    let board = batch.board;
    let status = workspace::cargo("build --locked --profile")
        .arg(batch.profile)
        .current_dir(workspace::path(&format!("firmware/{board}")))
        .args(batch.flags)
        .args(batch.images.iter().flat_map(|image| ["--bin", image]))
        .env(
            "CARGO_TARGET_DIR",
            workspace::path(&format!("target/{board}")),
        )
        .status()?;
    ensure!(
        status.success(),
        "the firmware does not build; if `core` is missing, run `rustup target add {TARGET}`"
    );
    Ok(())
}

/// Where in flash the image begins, and what it puts there.
fn flash_image(elf: &Elf) -> Result<(u32, Vec<u8>)> {
    let mut pieces = Vec::new();
    for segment in elf.elf_program_headers() {
        let data = segment
            .data(LittleEndian, elf.data())
            .ok()
            .context("a segment lies outside its file")?;
        if segment.p_type(LittleEndian) == PT_LOAD && !data.is_empty() {
            pieces.push((segment.p_paddr(LittleEndian), data));
        }
    }
    pieces.sort();
    let (&(base, _), mut flash) = (pieces.first().context("the image is empty")?, Vec::new());
    for (address, data) in pieces {
        flash.resize((address - base) as usize, 0xff);
        flash.extend(data);
    }
    Ok((base, flash))
}

fn static_ram_bytes(elf: &Elf) -> u64 {
    let in_ram = elf
        .sections()
        .filter(|section| section.address() >= RAM_BASE);
    in_ram.map(|section| section.size()).sum()
}
