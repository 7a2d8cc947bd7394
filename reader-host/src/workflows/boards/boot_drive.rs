//! The drive that a board shows in boot mode: a Pico if its BOOTSEL button is held at power-on, and an
//! nRF52840 after two quick resets.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::nrf52::Nrf52Drive;
use super::uf2::{self, Block, RP2040};

const INFO_FILE: &str = "INFO_UF2.TXT";
/// A desktop takes a second or two to notice that a drive has gone.
const POLL_EVERY: Duration = Duration::from_millis(200);
const VANISHING_POLLS: u32 = 20;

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
                "{} is a board of type {board_id}, and the images need an RP2040 (a Pico, not a Pico 2) or a board whose type names an nRF52840",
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
        let bytes = fs::read(drive.join(INFO_FILE)).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        let field = |name: &str| {
            let value = text.lines().find_map(|line| line.strip_prefix(name))?;
            Some(value.trim().to_owned())
        };
        Some(Self {
            board_id: field("Board-ID:")?,
            // The oldest loaders name it under another heading.
            soft_device: field("SoftDevice:").or(field("Bootloader:")),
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
    let cannot_write = || format!("cannot write {}", path.display());
    let mut options = File::options();
    // It may hold the site's key.
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let options = options.write(true).create(true).truncate(true);
    let mut file = options.open(&path).with_context(cannot_write)?;
    let bytes = Vec::from_iter(blocks.iter().flat_map(|it| it.0));
    file.write_all(&bytes).with_context(cannot_write)?;
    // The drive vanishes with the last block, which some systems report as a failure. One that was
    // mounted by hand may seem to stay, so even then the board may have had it all.
    if let Err(error) = file.sync_all()
        && (0..VANISHING_POLLS).all(|_| {
            thread::sleep(POLL_EVERY);
            is_mounted(drive)
        })
    {
        eprintln!(
            "warning: {} may not have been written whole ({error}); if the board does not restart, do this again",
            path.display()
        );
    }
    Ok(())
}
