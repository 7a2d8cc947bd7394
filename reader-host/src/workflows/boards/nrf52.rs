//! The boot drive of an nRF52840 with Adafruit's UF2 boot loader, which is the only way to its
//! settings: the firmware has no USB.
//!
//! The loader starts whatever follows the SoftDevice, or the first page if there is none. An image is
//! linked above the largest SoftDevice, and a copy of its vector table goes where this loader looks.
//! One image thus serves every board, and overwrites neither the loader nor a SoftDevice.

use std::fs::File;
use std::io::ErrorKind::{NotFound, UnexpectedEof};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use plils_node::store::{self, Flash};
use plils_protocol::Key;
use plils_protocol::nrf52::{FITTINGS, Fittings, IMAGE, Led, PAGE_BYTES, SETTINGS, mark};
use plils_protocol::settings::{RECORD_BYTES, RoleKind, Settings};

use super::boot_drive::{self, Info};
use super::uf2::{self, BLOCK_BYTES, Block, DATA_BYTES, NRF52840};

/// What is in flash now, as the loader shows it.
const CURRENT_FILE: &str = "CURRENT.UF2";
const AFTER_S140_V6: u32 = 0x2_6000;
const AFTER_S140_V7: u32 = 0x2_7000;

/// The boards whose fittings are known, by a part of their id. The LEDs are those that their loaders
/// blink. ZMK and Zephyr use the DC/DC converter on both, and Pro Micro clones pass for a nice!nano.
const BOARDS: [(&str, Led, bool); 3] = [
    ("nicenano", PRO_MICRO_LED, true),
    ("promicro", PRO_MICRO_LED, false),
    ("xiao", XIAO_LED, true),
];
const PRO_MICRO_LED: Led = Led {
    pin: 15,
    is_active_high: true,
};
const XIAO_LED: Led = Led {
    pin: 26,
    is_active_high: false,
};

/// An nRF52840 in boot mode.
pub struct Nrf52Drive {
    /// Where it is mounted.
    pub path: PathBuf,
    /// What its board has.
    pub fittings: Fittings,
    /// Where its loader looks for a vector table.
    start: u32,
}

/// An image that has been checked, with all else that a board needs to start it.
pub struct Firmware {
    /// What it makes of a board.
    pub role: RoleKind,
    blocks: Vec<Block>,
}

/// What a board's flash holds of settings.
pub enum Held {
    /// Its loader does not show that.
    Unknown,
    /// It has not been set up.
    Nothing,
    /// These, with this key.
    Settings(Settings, Key),
}

impl Held {
    /// The settings, if any are known.
    pub fn settings(&self) -> Option<&Settings> {
        match self {
            Self::Settings(settings, _) => Some(settings),
            Self::Unknown | Self::Nothing => None,
        }
    }
}

impl Nrf52Drive {
    pub(super) fn new(path: &Path, info: &Info) -> Result<Self> {
        let id = info.board_id.to_lowercase();
        let known = BOARDS.into_iter().find(|(name, ..)| id.contains(name));
        let fittings = known.map(|(_, led, has_coils)| Fittings {
            led: Some(led),
            has_coils,
        });
        Ok(Self {
            path: path.to_owned(),
            fittings: fittings.unwrap_or_default(),
            start: (start_after(info.soft_device.as_deref()))
                .with_context(|| path.display().to_string())?,
        })
    }

    /// The settings that the board has.
    pub fn held(&self) -> Result<Held> {
        let path = self.path.join(CURRENT_FILE);
        match File::open(&path).and_then(Pages::read) {
            Ok(pages) => Ok(
                store::load(&pages).map_or(Held::Nothing, |(settings, key)| {
                    Held::Settings(settings, key)
                }),
            ),
            Err(error) if matches!(error.kind(), NotFound | UnexpectedEof) => Ok(Held::Unknown),
            Err(error) => Err(error).with_context(|| format!("cannot read {}", path.display())),
        }
    }

    /// The UF2 file `image`, made ready for this board.
    pub fn firmware(&self, image: &Path) -> Result<Firmware> {
        let mut blocks = uf2::read(image, NRF52840)?;
        let fits = |block: &Block| {
            (IMAGE.start..=IMAGE.end - DATA_BYTES as u32).contains(&block.address())
        };
        ensure!(
            blocks[0].address() == IMAGE.start && blocks.iter().all(fits),
            "{} is not a Plils image, and could harm the boot loader or a SoftDevice: it must begin at {:#x} and end before {:#x}",
            image.display(),
            IMAGE.start,
            IMAGE.end
        );
        let bytes = Vec::from_iter(blocks.iter().flat_map(Block::data).copied());
        let is_marked = |&role: &RoleKind| bytes.array_windows().any(|it| *it == mark(role));
        let role = (RoleKind::ALL.into_iter().find(is_marked))
            .with_context(|| format!("{} is not a Plils image", image.display()))?;
        if self.start != IMAGE.start {
            blocks.insert(0, Block::new(NRF52840, self.start, blocks[0].data()));
        }
        blocks.push(Block::new(NRF52840, FITTINGS, &self.fittings.encode()));
        Ok(Firmware { role, blocks })
    }

    /// Writes `firmware` and leaves the settings alone. The board then starts.
    pub fn flash(&self, Firmware { role, blocks }: Firmware) -> Result<()> {
        if let Some(own) = self.held()?.settings().map(|it| it.identity.role()) {
            ensure!(
                own == role,
                "the board is set up as a {own}, and would stay off the air as a {role}; use `plils node setup SITE --role {role}`"
            );
        }
        self.write(blocks)
    }

    /// Writes `firmware` and `settings` in one go. No earlier key is left.
    pub fn set_up(
        &self,
        Firmware { mut blocks, .. }: Firmware,
        settings: (Settings, Key),
    ) -> Result<()> {
        let mut pages = Pages::ERASED;
        store::save(&mut pages, Some(settings));
        blocks.extend(pages.blocks());
        self.write(blocks)
    }

    /// Erases the settings and the key.
    pub fn forget(&self) -> Result<()> {
        self.write(Pages::ERASED.blocks().collect())
    }

    fn write(&self, mut blocks: Vec<Block>) -> Result<()> {
        uf2::number(&mut blocks);
        boot_drive::write(&self.path, &blocks)
    }
}

/// Where a loader that says this of its SoftDevice starts an application.
fn start_after(soft_device: Option<&str>) -> Result<u32> {
    // Loaders that do not say so came with this one.
    let Some(soft_device) = soft_device else {
        return Ok(AFTER_S140_V6);
    };
    let words = soft_device.to_lowercase().replace("version", "");
    match Vec::from_iter(words.split([' ', '.']).filter(|it| !it.is_empty()))[..] {
        ["not", "found"] | ["none"] => Ok(PAGE_BYTES),
        ["s140", "6", ..] => Ok(AFTER_S140_V6),
        ["s140", "7", ..] => Ok(AFTER_S140_V7),
        _ => bail!(
            "the board has the SoftDevice `{soft_device}`, which an image might overwrite; Plils goes with S140 version 6 or 7, or with none"
        ),
    }
}

/// The starts of the two pages of settings.
struct Pages([[u8; RECORD_BYTES]; 2]);

impl Pages {
    const ERASED: Self = Self([[0xff; RECORD_BYTES]; 2]);

    /// The file holds a megabyte in order, and comes slowly, so only three blocks of it are read.
    fn read(mut current: File) -> io::Result<Self> {
        let mut block_at = |index: u32| {
            let mut block = Block([0; BLOCK_BYTES]);
            current.seek(SeekFrom::Start(u64::from(index) * BLOCK_BYTES as u64))?;
            current.read_exact(&mut block.0).map(|()| block)
        };
        let (first, mut pages) = (block_at(0)?.address(), Self::ERASED);
        for (page, address) in pages.0.iter_mut().zip(SETTINGS) {
            let block = block_at(address.saturating_sub(first) / DATA_BYTES as u32)?;
            if !block.is_valid() || block.address() != address {
                return Err(NotFound.into());
            }
            page.copy_from_slice(&block.data()[..RECORD_BYTES]);
        }
        Ok(pages)
    }

    fn blocks(self) -> impl Iterator<Item = Block> {
        let pages = SETTINGS.into_iter().zip(self.0);
        pages.map(|(address, page)| Block::new(NRF52840, address, &page))
    }
}

impl Flash for Pages {
    fn read(&self, sector: usize) -> [u8; RECORD_BYTES] {
        self.0[sector]
    }

    fn replace(&mut self, sector: usize, bytes: &[u8; RECORD_BYTES]) {
        self.0[sector] = *bytes;
    }
}
