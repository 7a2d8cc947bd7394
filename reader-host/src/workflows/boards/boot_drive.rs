//! The drive that a board shows in boot mode: a Pico if its BOOTSEL button is held at power-on, and an
//! nRF52840 after two quick resets.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::nrf52::Nrf52Drive;
use super::uf2::{self, Block, RP2040};

const INFO_FILE: &str = "INFO_UF2.TXT";

/// A board in boot mode.
pub enum BootDrive {
    /// A Pico, by where it is mounted.
    Pico(PathBuf),
    /// An nRF52840.
    Nrf52(Nrf52Drive),
}

impl BootDrive {
    /// The board whose drive is at `path`.
    pub fn open(path: &Path) -> Result<Self> {
        match Info::read(path) {
            Some(info) if info.board_id == "RPI-RP2" => Ok(Self::Pico(path.to_owned())),
            Some(info) if info.is_nrf52840() => Nrf52Drive::new(path, &info).map(Self::Nrf52),
            Some(Info { board_id, .. }) => bail!(
                "{} is a board of type {board_id}, and the images need an RP2040 (a Pico, not a Pico 2) or an nRF52840",
                path.display()
            ),
            None => bail!(
                "{} is not a board in boot mode: it has no {INFO_FILE}",
                path.display()
            ),
        }
    }

    /// Writes the UF2 file `image`, after which the board starts it with the settings that it has.
    pub fn flash(&self, image: &Path) -> Result<()> {
        match self {
            Self::Pico(path) => write(path, &uf2::read(image, RP2040)?),
            Self::Nrf52(drive) => drive.flash(drive.firmware(image)?),
        }
    }
}

/// What a boot loader says of itself.
pub(super) struct Info {
    pub(super) board_id: String,
    pub(super) soft_device: Option<String>,
}

impl Info {
    fn read(drive: &Path) -> Option<Self> {
        let text = fs::read_to_string(drive.join(INFO_FILE)).ok()?;
        let field = |name: &str| {
            let value = text.lines().find_map(|line| line.strip_prefix(name))?;
            Some(value.trim().to_owned())
        };
        Some(Self {
            board_id: field("Board-ID:")?,
            soft_device: field("SoftDevice:"),
        })
    }

    fn is_nrf52840(&self) -> bool {
        self.board_id.to_lowercase().contains("nrf52840")
    }
}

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
    Info::read(place).is_some_and(|it| it.board_id.starts_with("RP") || it.is_nrf52840())
}

/// Whether that is an nRF52840's.
pub fn is_nrf52(place: &Path) -> bool {
    Info::read(place).is_some_and(|it| it.is_nrf52840())
}

pub(super) fn write(drive: &Path, blocks: &[Block]) -> Result<()> {
    let path = drive.join("plils.uf2");
    let mut file =
        File::create(&path).with_context(|| format!("cannot write {}", path.display()))?;
    file.write_all(&Vec::from_iter(blocks.iter().flat_map(|it| it.0)))
        .with_context(|| format!("cannot write {}", path.display()))?;
    // The drive vanishes with the last block, which some systems report as a failure.
    _ = file.sync_all();
    Ok(())
}
