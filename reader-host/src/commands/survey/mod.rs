//! `plils survey`

mod instruction;
mod session;
mod source;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use clap::value_parser;
use plils_engine::{FloorName, Tag};
use plils_site::{Site, wording};

use self::session::Session;
use self::source::Source;
use super::options::InputArgs;
use crate::workflows::survey::{self, Surveyor};

/// Record a survey, guided from room to room or from point to point
#[derive(clap::Args)]
#[command(after_help = format!("While surveying:
{}

Examples:
  plils survey my-site --port /dev/ttyACM0
  plils survey my-site --tag Forklift --spacing 1    (also while `plils run my-site` runs)
  plils survey my-site --floor upstairs
  plils survey my-site --out my-site/test.csv", instruction::HELP))]
pub struct Args {
    /// The site's folder, with anchors.csv
    site: PathBuf,
    #[command(flatten)]
    input: InputArgs,
    /// The id or name of the tag that you carry [default: the only one that is heard]
    #[arg(long, value_name = "T")]
    tag: Option<String>,
    /// The floor to begin on [default: that of the last recording, or else the lowest]
    #[arg(long, value_name = "NAME")]
    floor: Option<FloorName>,
    /// The file to start or resume [default: SITE/survey.csv]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Metres between proposed points [default: as chosen on the map, or else 1.5, or 2 with
    /// scanners, or about five points with UWB]
    #[arg(long, value_name = "METRES", value_parser = survey::parse_spacing_m)]
    spacing: Option<f64>,
    /// Observations in each recording [default: half a minute's in a room, and at a point 15, or 10 with
    /// scanners, or 50 with UWB]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=survey::MAX_SAMPLES as i64))]
    samples: Option<u16>,
    /// How high the tag is held, in metres; UWB uses it
    #[arg(long, value_name = "METRES")]
    height: Option<f64>,
}

pub fn run(args: Args) -> Result<()> {
    let site = Site::open(&args.site)?;
    ensure!(
        !site.anchors.is_empty(),
        "{} has no anchors; list them there, with or without their positions, or place them on the map of `plils run`",
        site.path(Site::ANCHORS).display()
    );
    let surveyor = Surveyor::open(&args.out.unwrap_or(site.path(Site::SURVEY)))?;
    let layout = survey::known_layout(&site, &site.layout(), &surveyor.store.named());
    let floor = args.floor.unwrap_or(surveyor.last_floor(&layout));
    let floor = survey::find_floor(&layout, floor)?;
    let source = Source::open(&site, &args.input.into())?;
    let tag = match args.tag {
        Some(given) => {
            let tags = &site.config.tags;
            let named = tags
                .iter()
                .find(|tag| tag.name.to_lowercase() == given.to_lowercase());
            named.map_or(given.into(), |tag| tag.id.clone())
        }
        None => only_tag(&source, &site)?,
    };
    let session = Session {
        samples: args.samples.map(usize::from),
        spacing_m: args.spacing.or(surveyor.spacing_m()),
        layout,
        floor,
        z_m: args.height,
        site,
        surveyor,
        source,
        tag,
    };
    session.run()
}

fn only_tag(source: &Source, site: &Site) -> Result<Tag> {
    eprintln!("Listening for tags…");
    let kind = source.device.kind();
    let (mut tags, mut until) = (
        BTreeSet::new(),
        Instant::now() + survey::silence_limit(site, kind),
    );
    while Instant::now() < until {
        if let Some(observed) = source.next()?.filter(|it| !it.observation.is_of_links()) {
            tags.insert(observed.observation.tag);
            until = until.min(Instant::now() + 2 * survey::period(site, kind));
        }
    }
    match Vec::from_iter(tags).as_slice() {
        [] => bail!("no tag was heard; switch one on near a receiver"),
        [only] => Ok(only.clone()),
        several => bail!(
            "{} tags are heard ({}); say which you carry with --tag",
            several.len(),
            wording::list(several)
        ),
    }
}
