//! `plils node setup`, `batch` and `forget`

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use plils_protocol::link::Activity;
use plils_protocol::settings::{RoleKind, Settings};
use plils_site::boards::Register;
use plils_site::{Site, key};

use super::list::summary;
use super::{PaceArgs, flash};
use crate::workflows::boards::rollout::{BoardRequest, PlanChange, Rollout};
use crate::workflows::boards::slots::Sharers;
use crate::workflows::boards::{Connection, attached_ports, boot_drive};

/// How often `batch` looks for a board.
const LOOK_EVERY: Duration = Duration::from_millis(200);
/// The system needs a moment to give a new port its permissions.
const OPENING_TRIES: u32 = 15;

pub fn run(site: &Site, mut board: Connection, request: &BoardRequest) -> Result<()> {
    let mut rollout = Rollout::new(site)?;
    let (settings, activity) = set_up(site, &mut rollout, &mut board, request)?;
    let (role, id) = (settings.identity.role(), settings.identity.number());
    writeln!(
        io::stdout(),
        "The board is {role} {id}: {}",
        summary(&settings, Some(&rollout))
    )?;
    check_radio(activity)
}

/// Says what was written, and warns of slots that are shared too closely.
pub fn tell_of_pinning(rollout: &Rollout, files: &[&str]) {
    for file in files {
        eprintln!(
            "Wrote the network's settings into {file}, so that they stay as the boards have them"
        );
    }
    if let Some(Sharers { anchors, apart_m }) = rollout.crowding() {
        let [a, b] = anchors.map(|row| &row.name);
        match apart_m {
            Some(apart_m) => eprintln!(
                "warning: {a} and {b} share a slot only {apart_m:.1} m apart, so tags between them hear neither; more slots would help"
            ),
            None => eprintln!(
                "warning: {a} and {b} share a slot, and may stand too near for that; give both a position, or raise slots"
            ),
        }
    }
}

fn set_up(
    site: &Site,
    rollout: &mut Rollout,
    board: &mut Connection,
    request: &BoardRequest,
) -> Result<(Settings, Activity)> {
    let settings = rollout.settings(&board.describe()?, request)?;
    let (plan_change, had_key) = (rollout.plan_change(), site.existing(key::FILE).is_some());
    let (files, key) = rollout.prepare()?;
    tell_of_pinning(rollout, &files);
    if !had_key {
        let path = site.path(key::FILE);
        eprintln!(
            "Wrote the site's key into {}; keep a copy of it",
            path.display()
        );
    }
    match plan_change {
        PlanChange::First | PlanChange::None => {}
        PlanChange::OverTheAir => {
            eprintln!("[radio] has changed; the other boards will follow over the air");
        }
        PlanChange::ByCable => {
            eprintln!(
                "The network number or the uplink channels have changed; set every board up again"
            );
        }
    }
    let status = board.store(Some((&settings, key)))?;
    Register::update(site, |register| {
        register.enter(&settings);
        Ok(())
    })?;
    Ok((settings, status.activity))
}

fn check_radio(activity: Activity) -> Result<()> {
    match activity {
        Activity::Failed(fault) => bail!("its settings are stored, but {fault}"),
        _ => Ok(()),
    }
}

pub fn forget(site: Option<&Site>, mut board: Connection) -> Result<()> {
    // Read first, so that a register that cannot be read leaves the board as it is.
    site.map(Register::read).transpose()?;
    let old = board.describe()?;
    board.store(None)?;
    if let (Some(site), Some(settings)) = (site, old.settings) {
        Register::update(site, |register| {
            register.remove(settings.serial);
            Ok(())
        })?;
    }
    Ok(writeln!(
        io::stdout(),
        "The {} has no settings now, and is off the air",
        old.role
    )?)
}

#[derive(clap::Args)]
pub struct BatchArgs {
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
    /// Where a board's drive appears [default: found by itself]
    #[arg(long, value_name = "FOLDER")]
    drive: Option<PathBuf>,
    #[command(flatten)]
    pace: PaceArgs,
}

fn role(name: &str) -> Result<RoleKind, &'static str> {
    let role = RoleKind::ALL
        .into_iter()
        .find(|role| role.to_string() == name);
    role.ok_or("a role is reference, target or receiver")
}

/// Flashes each drive and sets up each port as it appears. A board that fails stops nothing.
pub fn batch(args: BatchArgs, given_ports: &[String]) -> Result<()> {
    let role = args.role;
    let image = flash::image_file(&args.image.clone().unwrap_or(role.to_string().into()))?;
    let request = BoardRequest {
        pace: args.pace.into(),
        ..BoardRequest::default()
    };
    Rollout::new(&Site::open(&args.site)?)?;
    let look = || -> Result<(HashSet<PathBuf>, HashSet<String>)> {
        let drives = match &args.drive {
            Some(drive) => Vec::from_iter(boot_drive::is_mounted(drive).then(|| drive.clone())),
            None => boot_drive::find(),
        };
        let ports = match given_ports {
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
    eprintln!("Plug in the first {role}. If it has been flashed before, hold BOOTSEL as you do.");
    while args.count != Some(done) {
        let (drives, ports) = look()?;
        for drive in drives.difference(&old_drives) {
            match boot_drive::flash(&image, drive) {
                Ok(()) => eprintln!("Flashed {}", drive.display()),
                Err(error) => eprintln!("error: {error:#}"),
            }
        }
        for port in ports.difference(&old_ports) {
            match set_up_next(&args.site, role, port, &request) {
                Ok(label) => {
                    done += 1;
                    writeln!(io::stdout(), "{label}")?;
                    eprintln!("Write that on the board whose LED flickers, and plug in the next.");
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

/// Sets up the board on `port`, and gives its label.
fn set_up_next(
    folder: &Path,
    role: RoleKind,
    port: &str,
    request: &BoardRequest,
) -> Result<String> {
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
    let site = Site::open(folder)?;
    let mut rollout = Rollout::new(&site)?;
    let (settings, activity) = set_up(&site, &mut rollout, &mut board, request)?;
    check_radio(activity)?;
    board.identify()?;
    let id = settings.identity.number();
    let anchor = rollout.anchor(id).filter(|_| role == RoleKind::Reference);
    let place = anchor.map(|row| format!(": {}", row.describe()));
    Ok(format!("{role} {id}{}", place.unwrap_or_default()))
}
