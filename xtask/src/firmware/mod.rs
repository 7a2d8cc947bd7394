//! Builds the Pico images, and holds the bare ones to the nRF24LE1's memory.

mod stack;

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use object::elf::PT_LOAD;
use object::read::elf::{ElfFile32, ProgramHeader};
use object::{LittleEndian, Object, ObjectSection};
use plils::boards::boot_drive::{BLOCK_BYTES, MAGIC, RP2040};

const TARGET: &str = "thumbv6m-none-eabi";
const FULL: [&str; 3] = ["reference", "target", "receiver"];
const BARE: [&str; 2] = ["bare-reference", "bare-target"];
const FLASH_BUDGET_BYTES: usize = 16 * 1024;
const RAM_BUDGET_BYTES: u64 = 1024;

const FLASH_BASE: u32 = 0x1000_0000;
const RAM_BASE: u64 = 0x2000_0000;
const PAGE_BYTES: usize = 256;
const HAS_FAMILY_ID: u32 = 0x2000;
const END_MAGIC: u32 = 0x0ab1_6f30;

type Elf<'a> = ElfFile32<'a, LittleEndian>;

pub fn run() -> Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .context("xtask has no workspace")?;
    let (built, out) = (root.join("target/pico"), root.join("target/firmware"));
    build(root, &built, &FULL, &[])?;
    build(root, &built, &BARE, &["--no-default-features"])?;
    fs::create_dir_all(&out)?;

    println!("Bytes used by the images in {}", out.display());
    println!("image            flash  static RAM  stack at most");
    for name in FULL.into_iter().chain(BARE) {
        let bytes = fs::read(built.join(TARGET).join("release").join(name))?;
        let elf = Elf::parse(&*bytes)?;
        let (flash, ram_bytes) = (flash_image(&elf)?, static_ram_bytes(&elf));
        fs::write(out.join(name).with_extension("elf"), &bytes)?;
        fs::write(out.join(name).with_extension("uf2"), uf2(&flash))?;
        print!("{name:14}  {:6}  {ram_bytes:10}", flash.len());
        if FULL.contains(&name) {
            println!();
            continue;
        }
        let stack_bytes = stack::deepest_bytes(&elf)?;
        println!("  {stack_bytes:13}");
        ensure!(
            flash.len() <= FLASH_BUDGET_BYTES && ram_bytes + stack_bytes <= RAM_BUDGET_BYTES,
            "{name} is over the budget of {FLASH_BUDGET_BYTES} bytes of flash and {RAM_BUDGET_BYTES} of RAM"
        );
    }
    Ok(())
}

fn build(root: &Path, target_dir: &Path, images: &[&str], flags: &[&str]) -> Result<()> {
    let status = Command::new(env!("CARGO"))
        .current_dir(root.join("firmware/pico"))
        .args(["build", "--release", "--locked"])
        .args(flags)
        .args(images.iter().flat_map(|image| ["--bin", image]))
        .env("CARGO_TARGET_DIR", target_dir)
        .status()?;
    ensure!(
        status.success(),
        "the firmware does not build; if `core` is missing, run `rustup target add {TARGET}`"
    );
    Ok(())
}

/// What the image puts into flash, from its first byte on.
fn flash_image(elf: &Elf) -> Result<Vec<u8>> {
    let mut flash = Vec::new();
    for segment in elf.elf_program_headers() {
        let data = segment
            .data(LittleEndian, elf.data())
            .ok()
            .context("a segment lies outside its file")?;
        if segment.p_type(LittleEndian) == PT_LOAD && !data.is_empty() {
            let start = segment.p_paddr(LittleEndian).checked_sub(FLASH_BASE);
            let start = start.context("a segment lies outside flash")? as usize;
            flash.resize(flash.len().max(start + data.len()), 0xff);
            flash[start..][..data.len()].copy_from_slice(data);
        }
    }
    Ok(flash)
}

fn static_ram_bytes(elf: &Elf) -> u64 {
    let in_ram = elf
        .sections()
        .filter(|section| section.address() >= RAM_BASE);
    in_ram.map(|section| section.size()).sum()
}

fn uf2(flash: &[u8]) -> Vec<u8> {
    let (pages, page_bytes) = (flash.len().div_ceil(PAGE_BYTES) as u32, PAGE_BYTES as u32);
    let block = |(page, number): (&[u8], u32)| {
        let address = FLASH_BASE + number * page_bytes;
        let header = [
            MAGIC[0],
            MAGIC[1],
            HAS_FAMILY_ID,
            address,
            page_bytes,
            number,
            pages,
            RP2040,
        ];
        let mut block = header.map(u32::to_le_bytes).concat();
        block.extend(page);
        block.resize(BLOCK_BYTES - 4, 0);
        block.extend(END_MAGIC.to_le_bytes());
        block
    };
    flash.chunks(PAGE_BYTES).zip(0..).flat_map(block).collect()
}
