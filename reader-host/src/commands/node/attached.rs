//! Which of the attached boards a command is for.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use crate::workflows::boards::boot_drive::{self, BootDrive};
use crate::workflows::boards::nrf52::Nrf52Drive;
use crate::workflows::boards::{Connection, attached_ports};

const NO_BOARD: &str = "no Plils board is attached; flash a Pico with `plils node flash`, reset an nRF52840 twice quickly, check that the cable carries data, or give --port or --drive";

/// The boards that the user has named.
#[derive(clap::Args)]
pub struct Choice {
    /// A Pico's serial port; may be repeated [default: every attached board]
    #[arg(long = "port", value_name = "PATH", global = true)]
    pub ports: Vec<String>,
    /// Where the drive of a board in boot mode is mounted [default: found by itself]
    #[arg(long, value_name = "FOLDER", global = true)]
    pub drive: Option<PathBuf>,
}

/// A board whose settings are within reach.
pub enum Attached {
    Pico(Box<Connection>),
    Nrf52(Nrf52Drive),
}

impl Choice {
    /// The ports and the drives that are named, or else all that are attached.
    pub fn all(&self) -> Result<(Vec<String>, Vec<PathBuf>)> {
        if !self.ports.is_empty() || self.drive.is_some() {
            return Ok((self.ports.clone(), Vec::from_iter(self.drive.clone())));
        }
        let (ports, mut drives) = (attached_ports()?, boot_drive::find());
        drives.retain(|drive| boot_drive::is_nrf52(drive));
        ensure!(!ports.is_empty() || !drives.is_empty(), NO_BOARD);
        Ok((ports, drives))
    }

    /// The only one.
    pub fn one(&self) -> Result<Attached> {
        let (ports, drives) = self.all()?;
        match (&ports[..], &drives[..]) {
            ([port], []) => Ok(Attached::Pico(Connection::open(port)?.into())),
            ([], [drive]) => nrf52(drive).map(Attached::Nrf52),
            _ => {
                let ports = ports.iter().map(|it| format!("--port {it}"));
                let drives = drives.iter().map(|it| format!("--drive {}", it.display()));
                let options = Vec::from_iter(ports.chain(drives)).join(", ");
                bail!("this is for one board at a time; choose from {options}")
            }
        }
    }

    /// The only one, which must be a running Pico.
    pub fn pico(&self) -> Result<Connection> {
        match self.one()? {
            Attached::Pico(board) => Ok(*board),
            Attached::Nrf52(drive) => bail!(
                "{} is an nRF52840 in boot mode, and this needs a running Pico on USB",
                drive.path.display()
            ),
        }
    }
}

/// The nRF52840 whose drive is at `path`.
pub fn nrf52(path: &Path) -> Result<Nrf52Drive> {
    match BootDrive::open(path)? {
        BootDrive::Nrf52(drive) => Ok(drive),
        BootDrive::Pico(_) => bail!(
            "{} is a Pico in boot mode, whose settings are reached only while it runs; use `plils node flash` first",
            path.display()
        ),
    }
}
