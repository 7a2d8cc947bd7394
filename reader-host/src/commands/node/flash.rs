//! `plils node flash`

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use plils_protocol::RadioKind;
use plils_protocol::settings::RoleKind;
use plils_site::wording;

use super::role;
use crate::workflows::boards::boot_drive::{self, BootDrive};

/// Where `cargo xtask firmware` leaves the images in a checkout.
const BUILT_IMAGES: &str = "target/firmware";
/// Where the images are from the binary's folder: in an unpacked archive, and once installed.
const SHIPPED_IMAGES: [&str; 2] = ["firmware", "../share/plils/firmware"];

/// The image that comes with Plils for `role`, on a board with `radio`.
pub fn image_of(role: RoleKind, radio: RadioKind) -> Result<PathBuf> {
    let name = match (radio, role) {
        (RadioKind::Nrf24, _) => format!("{role}.uf2"),
        (RadioKind::Nrf52, RoleKind::Receiver) => bail!(
            "an nRF52840 can be a reference or a target; a receiver needs a Pico, for its USB port"
        ),
        (RadioKind::Nrf52, _) => format!("nrf52-{role}.uf2"),
    };
    let mut folders = vec![PathBuf::from(BUILT_IMAGES)];
    // Not every system resolves a link to the binary by itself.
    if let Ok(binary) = env::current_exe().and_then(fs::canonicalize) {
        folders.extend(SHIPPED_IMAGES.map(|folder| binary.with_file_name(folder)));
    }

    let mut files = folders.iter().map(|folder| folder.join(&name));
    files.find(|file| file.exists()).with_context(|| {
        format!(
            "there is no {name} in any of {}; copy the archive's firmware folder to one of them, run `cargo xtask firmware` in a checkout, or give a UF2 file",
            wording::list(folders.iter().map(|folder| folder.display()))
        )
    })
}

/// `image` is a role or a file.
pub fn run(image: &Path, drive: Option<PathBuf>) -> Result<()> {
    let drives = drive.map_or_else(boot_drive::find, |drive| vec![drive]);
    ensure!(
        drives.len() < 2,
        "several boards are in boot mode; choose with --drive from {drives:?}"
    );
    let path = drives.first().context("no board is in boot mode; hold a Pico's BOOTSEL while plugging it in, or reset an nRF52840 twice quickly, and if its drive is not mounted by itself, mount it and give --drive")?;
    let drive = BootDrive::open(path)?;
    let (radio, next) = match &drive {
        BootDrive::Pico(_) => (RadioKind::Nrf24, "next: plils node setup SITE"),
        BootDrive::Nrf52(_) => (
            RadioKind::Nrf52,
            "a new board also needs `plils node setup SITE --role ROLE`, in boot mode",
        ),
    };
    let image = match role(&image.to_string_lossy()) {
        Ok(role) => image_of(role, radio)?,
        Err(_) => image.to_owned(),
    };
    drive.flash(&image)?;
    Ok(writeln!(
        io::stdout(),
        "Copied {} to {}; {next}",
        image.display(),
        path.display()
    )?)
}
