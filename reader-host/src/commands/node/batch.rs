//! `plils node batch`

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use plils_protocol::RadioKind;
use plils_protocol::link::Activity;
use plils_protocol::settings::{RoleKind, Settings};
use plils_site::Site;

use super::attached::Choice;
use super::{PaceArgs, flash, role, setup};
use crate::workflows::boards::boot_drive::{self, BootDrive};
use crate::workflows::boards::rollout::{BoardRequest, PaceRequest, Rollout};
use crate::workflows::boards::{Connection, attached_ports};

/// How often it looks for a board.
const LOOK_EVERY: Duration = Duration::from_millis(200);
/// The system needs a moment to give a new port its permissions.
const OPENING_TRIES: u32 = 15;

#[derive(clap::Args)]
pub struct Args {
    /// The site's folder
    site: PathBuf,
    /// What the boards are to be: reference, target or receiver
    #[arg(value_parser = role)]
    role: RoleKind,
    /// Stop after this many boards [default: go on until Ctrl-C]
    #[arg(long, value_name = "N")]
    count: Option<usize>,
    /// A UF2 file to flash [default: the role's image]
    #[arg(long, value_name = "FILE")]
    image: Option<PathBuf>,
    #[command(flatten)]
    pace: PaceArgs,
}

impl Args {
    fn request(&self) -> BoardRequest {
        BoardRequest {
            pace: self.pace.into(),
            ..BoardRequest::default()
        }
    }

    fn pico_image(&self) -> Result<PathBuf> {
        (self.image.clone()).map_or_else(|| flash::image_of(self.role, RadioKind::Nrf24), Ok)
    }
}

/// Flashes each drive and sets up each port as it appears. A board that fails stops nothing.
pub fn run(args: &Args, given: &Choice) -> Result<()> {
    // Whatever would fail for every board does so now.
    args.pico_image()?;
    ensure!(
        args.request().pace == PaceRequest::default() || args.role == RoleKind::Target,
        "--listen-ms and --report-every are for targets"
    );
    Rollout::new(&Site::open(&args.site)?)?;
    let look = || -> Result<(HashSet<PathBuf>, HashSet<String>)> {
        let drives = match &given.drive {
            Some(drive) => Vec::from_iter(boot_drive::is_mounted(drive).then(|| drive.clone())),
            None => boot_drive::find(),
        };
        let ports = match &given.ports[..] {
            [] => attached_ports()?,
            given => given
                .iter()
                .filter(|it| Path::new(it).exists())
                .cloned()
                .collect(),
        };
        Ok((HashSet::from_iter(drives), HashSet::from_iter(ports)))
    };
    // Boards that are attached already, such as the site's own receiver, are left alone.
    let (mut old_drives, mut old_ports, mut done) = (HashSet::new(), look()?.1, 0);
    eprintln!(
        "Plug in the first {}. If it has been flashed before, hold a Pico's BOOTSEL as you do, or reset an nRF52840 twice quickly.",
        args.role
    );
    while args.count != Some(done) {
        let (drives, ports) = look()?;
        let flashed = drives
            .difference(&old_drives)
            .filter_map(|it| take_drive(args, it).transpose());
        let set_up = ports.difference(&old_ports).map(|it| take_port(args, it));
        for outcome in flashed.chain(set_up) {
            match outcome {
                Ok(Done { label, board }) => {
                    done += 1;
                    writeln!(io::stdout(), "{label}")?;
                    eprintln!("Write that on {board}, and plug in the next.");
                }
                Err(error) => eprintln!("error: {error:#}; unplug it, and go on with another"),
            }
            if args.count == Some(done) {
                break;
            }
        }
        (old_drives, old_ports) = (drives, ports);
        thread::sleep(LOOK_EVERY);
    }
    Ok(())
}

/// A board that has been set up.
struct Done {
    label: String,
    /// How to tell it from the others.
    board: String,
}

/// Flashes the board at `path`. An nRF52840 is then set up too, while a Pico has yet to show its port.
fn take_drive(args: &Args, path: &Path) -> Result<Option<Done>> {
    let drive = BootDrive::open(path)?;
    let BootDrive::Nrf52(drive) = &drive else {
        drive.flash(&args.pico_image()?)?;
        eprintln!("Flashed {}", path.display());
        return Ok(None);
    };
    let site = Site::open(&args.site)?;
    let mut rollout = Rollout::new(&site)?;
    let (role, image) = (Some(args.role), args.image.as_deref());
    let settings = setup::set_up_nrf52(&site, &mut rollout, drive, &args.request(), role, image)?;
    Ok(Some(Done {
        label: label(&settings, &rollout),
        board: format!("the board that was at {}", path.display()),
    }))
}

/// Sets up the Pico on `port`.
fn take_port(args: &Args, port: &str) -> Result<Done> {
    let role = args.role;
    let opened = (1..OPENING_TRIES).find_map(|_| {
        Connection::open(port)
            .inspect_err(|_| thread::sleep(LOOK_EVERY))
            .ok()
    });
    let mut board = opened.map_or_else(|| Connection::open(port), Ok)?;
    let status = board.describe()?;
    ensure!(
        status.role == role,
        "the board on {port} is a {}; hold BOOTSEL as you plug it in, to make it a {role}",
        status.role
    );
    // Before it takes an id, which would then belong to a board that is put aside.
    if let Activity::Failed(fault) = status.activity {
        bail!("the board on {port} has a fault: {fault}");
    }
    let site = Site::open(&args.site)?;
    let mut rollout = Rollout::new(&site)?;
    let (settings, activity) =
        setup::set_up_pico(&site, &mut rollout, &mut board, &args.request())?;
    setup::check_radio(activity)?;
    board.identify()?;
    Ok(Done {
        label: label(&settings, &rollout),
        board: "the board whose LED flickers".to_owned(),
    })
}

fn label(settings: &Settings, rollout: &Rollout) -> String {
    let (role, id) = (settings.identity.role(), settings.identity.number());
    let anchor = rollout.anchor(id).filter(|_| role == RoleKind::Reference);
    let place = anchor.map(|row| format!(": {}", row.describe()));
    format!("{role} {id}{}", place.unwrap_or_default())
}
