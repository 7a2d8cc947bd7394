//! The drive that a Pico shows while its BOOTSEL button is held at power-on.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use plils_site::read_bytes;

/// The size of a UF2 block.
pub const BLOCK_BYTES: usize = 512;
/// The words that open every UF2 block.
pub const MAGIC: [u32; 2] = [0x0a32_4655, 0x9e5d_5157];
/// The family id of the RP2040.
pub const RP2040: u32 = 0xe48b_ff56;

const INFO_FILE: &str = "INFO_UF2.TXT";
const MAX_IMAGE_MB: u64 = 32;

/// The boot drives that are mounted where desktops put them.
pub fn find() -> Vec<PathBuf> {
    let folders_in = |parent: &Path| -> Vec<PathBuf> {
        parent
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
            .collect()
    };
    let mut places: Vec<PathBuf> = if cfg!(windows) {
        ('D'..='Z')
            .map(|letter| format!("{letter}:\\").into())
            .collect()
    } else {
        let first = ["/Volumes", "/media", "/run/media"]
            .map(Path::new)
            .into_iter()
            .flat_map(folders_in);
        first
            .flat_map(|folder| folders_in(&folder).into_iter().chain([folder]))
            .collect()
    };
    places.retain(|place| is_mounted(place));
    places
}

/// Whether a board's boot drive is at `place`.
pub fn is_mounted(place: &Path) -> bool {
    board_id(place).is_some_and(|id| id.starts_with("RP"))
}

fn board_id(drive: &Path) -> Option<String> {
    let info = fs::read_to_string(drive.join(INFO_FILE)).ok()?;
    Some(
        info.lines()
            .find_map(|line| line.strip_prefix("Board-ID:"))?
            .trim()
            .to_owned(),
    )
}

/// Copies the UF2 file `image` to `drive`, after which the board starts it.
///
/// Both are checked first, because a board silently ignores an image that is not for it.
pub fn flash(image: &Path, drive: &Path) -> Result<()> {
    let bytes = read_bytes(image, MAX_IMAGE_MB)?;
    check(&bytes).with_context(|| image.display().to_string())?;
    match board_id(drive).as_deref() {
        Some("RPI-RP2") => {}
        Some(other) => bail!(
            "{} is a board of type {other}, and the images need an RP2040 (a Pico, not a Pico 2)",
            drive.display()
        ),
        None => bail!(
            "{} is not a board in boot mode: it has no {INFO_FILE}",
            drive.display()
        ),
    }
    let path = drive.join("plils.uf2");
    let mut file =
        File::create(&path).with_context(|| format!("cannot write {}", path.display()))?;
    file.write_all(&bytes)
        .with_context(|| format!("cannot write {}", path.display()))?;
    // The drive vanishes with the last block, which some systems report as a failure.
    _ = file.sync_all();
    Ok(())
}

fn check(image: &[u8]) -> Result<()> {
    let (blocks, rest) = image.as_chunks::<BLOCK_BYTES>();
    ensure!(!blocks.is_empty(), "this is not a UF2 image");
    for block in blocks {
        let word = |index: usize| u32::from_le_bytes(block.as_chunks().0[index]);
        ensure!([word(0), word(1)] == MAGIC, "this is not a UF2 image");
        ensure!(word(7) == RP2040, "this image is not for an RP2040");
        ensure!(
            word(6) as usize == blocks.len() && rest.is_empty(),
            "this image is cut short"
        );
    }
    Ok(())
}
