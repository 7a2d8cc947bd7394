//! `plils node`

mod attached;
mod batch;
mod flash;
mod list;
mod remote;
mod selftest;
mod setup;

use std::io::{self, Write};
use std::ops::RangeInclusive;
use std::path::PathBuf;

use anyhow::Result;
use plils_engine::AnchorName;
use plils_protocol::settings::RoleKind;
use plils_site::Site;

use self::attached::Choice;
use crate::workflows::boards::rollout::{BoardRequest, PaceRequest};

/// Flash, set up and test nRF24 and nRF52 boards over USB, and manage them where they hang
#[derive(clap::Args)]
#[command(after_help = "Examples:
  plils node flash reference              with BOOTSEL held while plugging in
  plils node setup my-site --anchor door
  plils node setup my-site --id 4 --listen-ms 320 --report-every 5
  plils node setup my-site --role target  an nRF52840, after two quick resets
  plils node batch my-site reference      flash and set up a box of boards, one after another
  plils node list my-site
  plils node apply my-site                after a change to [radio] in site.toml
  plils node pace my-site 100-250 --report-every 60")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    boards: Choice,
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
    },
    /// Give a board its id, slot, radio settings and key from a site, and an nRF52840 its image too
    #[command(alias = "set-up")]
    Setup {
        /// The site's folder
        site: PathBuf,
        #[command(flatten)]
        request: SetupArgs,
        /// What an nRF52840 is to be: reference or target [default: what it is, or what the other options imply]
        #[arg(long, value_parser = role)]
        role: Option<RoleKind>,
        /// A UF2 file for an nRF52840 [default: its role's image]
        #[arg(long, value_name = "FILE")]
        image: Option<PathBuf>,
    },
    /// Flash, set up and label each board as it is plugged in
    Batch(batch::Args),
    /// Test whether a reference, a target and the attached receiver keep time and lose nothing
    Selftest {
        /// The site's folder
        site: PathBuf,
        /// How long to listen. A reference reports every 15 s or so
        #[arg(long, default_value_t = 60, value_parser = clap::value_parser!(u32).range(20..=86_400))]
        seconds: u32,
    },
    /// Show each reference's health and route, through the running reader
    Status {
        /// The site's folder
        site: PathBuf,
    },
    /// Have the reader give all boards the site's slots, channels and h0, over the air
    Apply {
        /// The site's folder
        site: PathBuf,
    },
    /// Have the reader change how often tags report and how long they listen, over the air
    Pace {
        /// The site's folder
        site: PathBuf,
        /// The tags' ids, or ranges of them such as 100-250
        #[arg(required = true, value_delimiter = ',', value_parser = remote::tag_ids)]
        tags: Vec<RangeInclusive<u16>>,
        #[command(flatten)]
        pace: PaceArgs,
    },
    /// Make the attached board's LED flicker for ten seconds, or any board's through the reader
    Identify {
        /// The folder of the site whose reader is running
        site: Option<PathBuf>,
        /// The anchor whose reference is to flicker
        #[arg(long, value_name = "NAME", requires = "site", conflicts_with = "tag")]
        anchor: Option<AnchorName>,
        /// The id or name of the tag whose target is to flicker
        #[arg(long, requires = "site")]
        tag: Option<String>,
    },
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
    #[command(flatten)]
    pace: PaceArgs,
    /// Take the id over from another board, which must stay switched off
    #[arg(long)]
    replace: bool,
}

#[derive(Clone, Copy, clap::Args)]
struct PaceArgs {
    /// Make a target listen only this long for each frame, to save its battery
    #[arg(long, value_name = "MS")]
    listen_ms: Option<u32>,
    /// Make a target report only once in this many windows
    #[arg(long, value_name = "WINDOWS", value_parser = clap::value_parser!(u8).range(1..))]
    report_every: Option<u8>,
}

impl From<PaceArgs> for PaceRequest {
    fn from(args: PaceArgs) -> Self {
        Self {
            listen_ms: args.listen_ms,
            report_every: args.report_every,
        }
    }
}

impl From<SetupArgs> for BoardRequest {
    fn from(args: SetupArgs) -> Self {
        Self {
            anchor: args.anchor,
            id: args.id,
            pace: args.pace.into(),
            replace: args.replace,
        }
    }
}

fn role(name: &str) -> Result<RoleKind, &'static str> {
    let role = RoleKind::ALL
        .into_iter()
        .find(|role| role.to_string() == name);
    role.ok_or("a role is reference, target or receiver")
}

pub fn run(Args { action, boards }: Args) -> Result<()> {
    let open = |site: Option<PathBuf>| site.as_deref().map(Site::open).transpose();
    match action.unwrap_or(Action::List { site: None }) {
        Action::List { site } => list::run(open(site)?.as_ref(), boards.all()?),
        Action::Flash { image } => flash::run(&image, boards.drive),
        Action::Setup {
            site,
            request,
            role,
            image,
        } => setup::run(
            &Site::open(&site)?,
            boards.one()?,
            &request.into(),
            role,
            image,
        ),
        Action::Batch(batch) => batch::run(&batch, &boards),
        Action::Selftest { site, seconds } => {
            selftest::run(&Site::open(&site)?, boards.pico()?, seconds)
        }
        Action::Status { site } => remote::status(&Site::without_anchors(&site)?),
        Action::Apply { site } => remote::apply(&Site::open(&site)?),
        Action::Pace { site, tags, pace } => remote::pace(&Site::open(&site)?, &tags, pace.into()),
        Action::Identify {
            site: Some(site),
            anchor,
            tag,
        } => remote::identify(&Site::open(&site)?, anchor.as_ref(), tag.as_deref()),
        Action::Identify { site: None, .. } => {
            let status = boards.pico()?.identify()?;
            Ok(writeln!(
                io::stdout(),
                "The LED of the {} flickers for ten seconds",
                status.role
            )?)
        }
        Action::Forget { site } => setup::forget(open(site)?.as_ref(), boards.one()?),
    }
}
