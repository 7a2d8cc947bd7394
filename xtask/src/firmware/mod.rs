//! Builds the Pico images, and holds the bare ones to their budgets.

mod stack;
mod uf2;

use std::fs;

use anyhow::{Context, Result, ensure};
use object::elf::PT_LOAD;
use object::read::elf::ProgramHeader;
use object::{LittleEndian, Object, ObjectSection};

use self::stack::Elf;
use crate::workspace;

const TARGET: &str = "thumbv6m-none-eabi";
pub const FULL: [&str; 3] = ["reference", "target", "receiver"];
/// Each with its bytes of flash and of RAM. A target's are those of the nRF24LE1.
const BARE: [(&str, usize, u64); 2] = [
    ("bare-reference", 32 * 1024, 4096),
    ("bare-target", 16 * 1024, 1280),
];

const FLASH_BASE: u32 = 0x1000_0000;
const RAM_BASE: u64 = 0x2000_0000;

pub fn run() -> Result<()> {
    let out = workspace::path("target/firmware");
    build(&FULL, &["--release"])?;
    let bare = BARE.map(|(name, ..)| name);
    build(&bare, &["--profile", "bare", "--no-default-features"])?;

    println!("Bytes used by the images in {}", out.display());
    println!("image            flash  static RAM  stack at most");
    for name in FULL.into_iter().chain(bare) {
        let budget = BARE.iter().find(|it| it.0 == name);
        let profile = budget.map_or("release", |_| "bare");
        let bytes = fs::read(workspace::path(&format!(
            "target/pico/{TARGET}/{profile}/{name}"
        )))?;
        let elf = Elf::parse(&*bytes)?;
        let (flash, ram_bytes) = (flash_image(&elf)?, static_ram_bytes(&elf));
        workspace::write_atomically(&out, &format!("{name}.elf"), &bytes)?;
        let image = uf2::encode(&flash, FLASH_BASE, uf2::RP2040);
        workspace::write_atomically(&out, &format!("{name}.uf2"), &image)?;
        print!("{name:14}  {:6}  {ram_bytes:10}", flash.len());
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

fn build(images: &[&str], flags: &[&str]) -> Result<()> {
    let status = workspace::cargo("build --locked")
        .current_dir(workspace::path("firmware/pico"))
        .args(flags)
        .args(images.iter().flat_map(|image| ["--bin", image]))
        .env("CARGO_TARGET_DIR", workspace::path("target/pico"))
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
