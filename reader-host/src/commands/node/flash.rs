//! `plils node flash`

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use plils_protocol::settings::RoleKind;
use plils_site::wording;

use crate::workflows::boards::boot_drive;

/// Where `cargo xtask firmware` leaves the images in a checkout.
const BUILT_IMAGES: &str = "target/firmware";
/// Where the images are from the binary's folder: in an unpacked archive, and once installed.
const SHIPPED_IMAGES: [&str; 2] = ["firmware", "../share/plils/firmware"];

/// The file that `image` stands for: the image of the role that it names, or else itself.
pub fn image_file(image: &Path) -> Result<PathBuf> {
    if !RoleKind::ALL.iter().any(|role| image == &role.to_string()) {
        return Ok(image.to_owned());
    }
    let mut folders = vec![PathBuf::from(BUILT_IMAGES)];
    // Not every system resolves a link to the binary by itself.
    if let Ok(binary) = env::current_exe().and_then(fs::canonicalize) {
        folders.extend(SHIPPED_IMAGES.map(|folder| binary.with_file_name(folder)));
    }
    let name = image.with_extension("uf2");
    let mut files = folders.iter().map(|folder| folder.join(&name));
    files.find(|file| file.exists()).with_context(|| {
        format!(
            "there is no {} in any of {}; copy the archive's firmware folder to one of them, run `cargo xtask firmware` in a checkout, or give a UF2 file",
            name.display(),
            wording::list(folders.iter().map(|folder| folder.display()))
        )
    })
}

pub fn run(image: &Path, drive: Option<PathBuf>) -> Result<()> {
    let drives = drive.map_or_else(boot_drive::find, |drive| vec![drive]);
    ensure!(
        drives.len() < 2,
        "several boards are in boot mode; choose with --drive from {drives:?}"
    );
    let drive = drives.first().context("no board is in boot mode; hold BOOTSEL while plugging it in, and if its drive RPI-RP2 is not mounted by itself, mount it and give --drive")?;
    boot_drive::flash(image, drive)?;
    Ok(writeln!(
        io::stdout(),
        "Copied {} to {}; next: plils node setup SITE",
        image.display(),
        drive.display()
    )?)
}
