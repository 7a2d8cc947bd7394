//! `plils node`

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use plils_engine::AnchorName;
use plils_protocol::link::{Activity, Status};
use plils_protocol::settings::{Identity, RoleKind, Settings};
use plils_site::boards::Register;
use plils_site::{Site, wording};

use crate::workflows::boards::rollout::{BoardRequest, Rollout};
use crate::workflows::boards::{Connection, attached_ports, boot_drive};

/// Where `cargo xtask firmware` leaves the images in a checkout.
const BUILT_IMAGES: &str = "target/firmware";
/// Where the images are from the binary's folder: in an unpacked archive, and once installed.
const SHIPPED_IMAGES: [&str; 2] = ["firmware", "../share/plils/firmware"];
const NO_BOARD: &str = "no Plils board is attached; flash one with `plils node flash`, check that the cable carries data, or give --port";

/// Flash, list, set up and identify nRF24 boards over USB
#[derive(clap::Args)]
#[command(after_help = "Examples:
  plils node flash reference              with BOOTSEL held while plugging in
  plils node setup my-site --anchor door
  plils node setup my-site --id 4 --listen-ms 320 --report-every 5
  plils node list my-site")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// A board's serial port; may be repeated [default: every attached board]
    #[arg(long = "port", value_name = "PATH", global = true)]
    ports: Vec<String>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show each board's role, id, firmware and radio self-test (the default)
    List {
        /// Also check the boards against this site's folder
        site: Option<PathBuf>,
    },
    /// Copy an image to a board in boot mode; its settings stay
    Flash {
        /// reference, target or receiver, as shipped with plils or built by `cargo xtask firmware`, or a UF2 file
        image: PathBuf,
        /// Where the board's drive is mounted [default: found by itself]
        #[arg(long, value_name = "FOLDER")]
        drive: Option<PathBuf>,
    },
    /// Give a board its id, slot, network, channels and h0 from a site
    #[command(alias = "set-up")]
    Setup {
        /// The site's folder
        site: PathBuf,
        #[command(flatten)]
        request: SetupArgs,
    },
    /// Make a board's LED flicker for ten seconds
    Identify,
    /// Erase a board's settings, which takes it off the air
    Forget {
        /// Also free its id in this site's folder
        site: Option<PathBuf>,
    },
}

#[derive(clap::Args)]
struct SetupArgs {
    /// The anchor at which a reference will stand [default: its own, or the first with no board]
    #[arg(long, value_name = "NAME", conflicts_with = "id")]
    anchor: Option<AnchorName>,
    /// The board's id; a target's id is its tag's [default: its own, or the first that is free]
    #[arg(long, alias = "tag", value_parser = clap::value_parser!(u16).range(1..))]
    id: Option<u16>,
    /// Make a target listen only this long for each frame, to save its battery
    #[arg(long, value_name = "MS")]
    listen_ms: Option<u32>,
    /// Make a target report only once in this many windows
    #[arg(long, value_name = "WINDOWS", value_parser = clap::value_parser!(u8).range(1..))]
    report_every: Option<u8>,
    /// Take the id over from another board, which must stay switched off
    #[arg(long)]
    replace: bool,
}

impl From<SetupArgs> for BoardRequest {
    fn from(args: SetupArgs) -> Self {
        Self {
            anchor: args.anchor,
            id: args.id,
            listen_ms: args.listen_ms,
            report_every: args.report_every,
            replace: args.replace,
        }
    }
}

pub fn run(args: Args) -> Result<()> {
    let ports = || {
        let ports = if args.ports.is_empty() {
            attached_ports()?
        } else {
            args.ports.clone()
        };
        ensure!(!ports.is_empty(), NO_BOARD);
        Ok(ports)
    };
    let board = || match &ports()?[..] {
        [port] => Connection::open(port),
        several => bail!(
            "this is for one board at a time; choose with --port from {}",
            several.join(", ")
        ),
    };
    let open = |site: Option<PathBuf>| site.as_deref().map(Site::open).transpose();
    match args.action.unwrap_or(Action::List { site: None }) {
        Action::List { site } => list(open(site)?.as_ref(), &ports()?),
        Action::Flash { image, drive } => flash(&image_file(&image)?, drive),
        Action::Setup { site, request } => set_up(
            Rollout::new(&Site::open(&site)?)?,
            board()?,
            &request.into(),
        ),
        Action::Identify => {
            let status = board()?.identify()?;
            Ok(writeln!(
                io::stdout(),
                "The LED of the {} flickers for ten seconds",
                status.role
            )?)
        }
        Action::Forget { site } => forget(open(site)?.as_ref(), board()?),
    }
}

fn list(site: Option<&Site>, ports: &[String]) -> Result<()> {
    let rollout = site.map(Rollout::new).transpose()?;
    let width = ports.iter().map(String::len).fold(4, usize::max);
    let mut out = io::stdout().lock();
    writeln!(
        out,
        "{:width$}  role       id     firmware  radio   state",
        "port"
    )?;
    let mut problems = Vec::new();
    let mut seen: Vec<(&str, Settings)> = Vec::new();
    for port in ports {
        let status = match Connection::open(port).and_then(|mut board| board.describe()) {
            Ok(status) => status,
            Err(error) => {
                problems.push(format!("{error:#}"));
                continue;
            }
        };
        let id = status
            .settings
            .as_ref()
            .map_or("-".to_owned(), |it| it.identity.number().to_string());
        let firmware = status.firmware.map(|part| part.to_string()).join(".");
        let radio = if matches!(status.activity, Activity::Failed(_)) {
            "FAILED"
        } else {
            "ok"
        };
        let state = state(&status, rollout.as_ref());
        writeln!(
            out,
            "{port:width$}  {:9}  {id:5}  {firmware:8}  {radio:6}  {state}",
            status.role
        )?;

        let mut own = troubles(&status);
        if let Some(settings) = status.settings {
            let name = |it: &Settings| (it.plan.network, it.identity.role(), it.identity.number());
            let twins = seen
                .iter()
                .filter(|(_, other)| name(other) == name(&settings));
            own.extend(twins.map(|(other, _)| {
                format!("it is {} {id}, and so is the board on {other}", status.role)
            }));
            own.extend(
                rollout
                    .as_ref()
                    .and_then(|rollout| rollout.mismatch(&settings)),
            );
            seen.push((port, settings));
        }
        problems.extend(own.iter().map(|problem| format!("{port}: {problem}")));
    }
    ensure!(problems.is_empty(), problems.join("\n       "));
    Ok(())
}

fn state(status: &Status, rollout: Option<&Rollout>) -> String {
    let activity = match status.activity {
        _ if status.settings.is_none() => "not set up",
        Activity::InStep => "in step",
        Activity::Failed(_) => "off the air",
        Activity::Starting | Activity::NotSetUp | Activity::Searching => "searching",
    };
    let mut remarks = vec![activity.to_owned()];
    remarks.extend(
        status
            .settings
            .as_ref()
            .map(|settings| summary(settings, rollout)),
    );
    let counts = [
        (u32::from(status.recoveries), "radio restarts"),
        (status.dropped, "messages dropped"),
    ];
    remarks.extend(
        counts
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, what)| format!("{what}: {count}")),
    );
    remarks.join(", ")
}

fn summary(settings: &Settings, rollout: Option<&Rollout>) -> String {
    let plan = &settings.plan;
    let own = match (settings.identity, settings.schedule()) {
        (Identity::Reference { id, slot }, _) => {
            let anchor = rollout.and_then(|rollout| rollout.anchor(id.get()));
            let place = anchor.map(|row| format!("anchor {} at {}, ", row.name, row.position));
            format!(
                "{}slot {slot} of {}, ",
                place.unwrap_or_default(),
                plan.slots
            )
        }
        (Identity::Target { pace, .. }, Ok(schedule)) => format!(
            "listens {} ms in every {} ms, ",
            u32::from(pace.counted_sweeps(&schedule)) * plan.sweep_ticks(),
            u32::from(pace.report_every) * u32::from(plan.window_ms)
        ),
        _ => String::new(),
    };
    format!(
        "{own}network {}, channels {:?}, h0 {} ms",
        plan.network, plan.channels, plan.window_ms
    )
}

fn troubles(status: &Status) -> Vec<String> {
    let fault = match status.activity {
        Activity::Failed(fault) => Some(fault.to_string()),
        _ => None,
    };
    let clash = status
        .suspects
        .clash
        .map(|id| format!("it has heard that two boards are reference {id}"));
    let other_plan = status.suspects.other_plan.map(|id| {
        format!("it hears reference {id}, whose slots, channels or h0 differ from its own")
    });
    fault.into_iter().chain(clash).chain(other_plan).collect()
}

/// The file that `image` stands for: the image of the role that it names, or else itself.
fn image_file(image: &Path) -> Result<PathBuf> {
    let roles = [RoleKind::Reference, RoleKind::Target, RoleKind::Receiver];
    if !roles.iter().any(|role| image == &role.to_string()) {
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

fn flash(image: &Path, drive: Option<PathBuf>) -> Result<()> {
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

fn set_up(mut rollout: Rollout, mut board: Connection, request: &BoardRequest) -> Result<()> {
    let settings = rollout.settings(&board.describe()?, request)?;
    for file in rollout.pin()? {
        eprintln!(
            "Wrote the network's settings into {file}, so that they stay as the boards have them"
        );
    }
    if let Some((a, b, apart_m)) = rollout.crowding() {
        eprintln!(
            "warning: {a} and {b} share a slot only {apart_m:.1} m apart, so tags between them hear neither; more slots would help"
        );
    }
    let status = board.store(Some(&settings))?;
    rollout.enter(&settings)?;
    let (id, summary) = (
        settings.identity.number(),
        summary(&settings, Some(&rollout)),
    );
    writeln!(io::stdout(), "The board is {} {id}: {summary}", status.role)?;
    if let Activity::Failed(fault) = status.activity {
        bail!("its settings are stored, but {fault}");
    }
    Ok(())
}

fn forget(site: Option<&Site>, mut board: Connection) -> Result<()> {
    let register = site.map(Register::read).transpose()?;
    let old = board.describe()?;
    board.store(None)?;
    if let (Some(site), Some(mut register), Some(settings)) = (site, register, old.settings) {
        register.remove(settings.serial);
        register.write(site)?;
    }
    Ok(writeln!(
        io::stdout(),
        "The {} has no settings now, and is off the air",
        old.role
    )?)
}
