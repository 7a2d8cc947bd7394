//! `plils locate`

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use indicatif::ProgressIterator;
use plils_engine::{Layout, Locator, Model, Observation};
use plils_site::model::ModelFile;
use plils_site::{Site, spreadsheet};

use super::kit_log::LogArgs;
use super::options::FilterArgs;
use super::progress;

/// Locate every observation of a file, and print the fixes as CSV
#[derive(clap::Args)]
#[command(after_help = "Examples:
  plils locate --model my-site/model.plils recording.csv > fixes.csv
  plils locate --model my-site/model.plils tag.log --device dwm1001 --rate 5")]
pub struct Args {
    /// A model from `plils train`
    #[arg(long)]
    model: PathBuf,
    /// The observations
    file: PathBuf,
    #[command(flatten)]
    log: LogArgs,
    #[command(flatten)]
    filter: FilterArgs,
}

pub fn run(args: Args) -> Result<()> {
    let model = ModelFile::read(&args.model)?.model;
    let observations = args.log.read(
        &args.file,
        Site::scope_of_model(&args.model, model.layout()),
    )?;
    check_kind(&model, &args.file, observations.first())?;

    let mut locator = model.locator(args.filter.filtering());
    let mut csv = csv::Writer::from_writer(io::stdout().lock());
    csv.write_record(["time_s", "tag", "x_m", "y_m", "radius_m", "status"])?;
    let bar = progress::bar("locating", observations.len());
    for observation in observations.iter().progress_with(bar) {
        let (lengths, status) = match locator.locate(observation) {
            Ok(fix) => {
                let lengths_m = [fix.position.x_m, fix.position.y_m, fix.radius_m];
                (
                    lengths_m.map(|length_m| format!("{length_m:.3}")),
                    fix.status(),
                )
            }
            Err(reason) => (Default::default(), reason.status()),
        };
        let time_s = observation
            .time_s
            .map(|time_s| time_s.to_string())
            .unwrap_or_default();
        let [x_m, y_m, radius_m] = &lengths;
        let tag = spreadsheet::escape(&observation.tag);
        csv.write_record([&time_s, &*tag, x_m, y_m, radius_m, status])?;
    }
    csv.flush()?;
    report_troubles(&mut locator, model.layout());
    Ok(())
}

/// Says what a locator has found wrong with the anchors and their readings.
pub(super) fn report_troubles(locator: &mut Locator, layout: &Layout) {
    for anchor in locator.silent_anchors() {
        eprintln!(
            "warning: anchor `{}` has fallen silent",
            layout.name(anchor)
        );
    }
    for suspicion in locator.suspicions() {
        eprintln!("warning: {}", suspicion.describe(layout));
    }
    match locator.take_wild_ranges() {
        0 => {}
        count => eprintln!("dropped {count} wild range(s), which no kit can have measured"),
    }
}

/// Refuses a file whose first observation, and so every one, is of no use to the model.
pub(super) fn check_kind(model: &Model, file: &Path, first: Option<&Observation>) -> Result<()> {
    match first.map(|observation| observation.readings.kind()) {
        Some(kind) if !model.method().accepts(kind) => bail!(
            "{} holds {kind}, which a `{}` model cannot use",
            file.display(),
            model.method()
        ),
        _ => Ok(()),
    }
}
