//! `plils evaluate`

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use indicatif::ProgressIterator;
use plils_engine::{Accuracy, RoomAccuracy};
use plils_site::model::ModelFile;
use plils_site::{Site, observations};
use serde::Serialize;

use super::locate::{check_kind, report_troubles};
use super::options::FilterArgs;
use super::{accuracy_table, progress};
use crate::ingest::time::Utc;
use crate::workflows::report::{self, Evaluation, Subject};
use crate::workflows::training::describe_rooms;

/// Measure models against a file with true positions
#[derive(clap::Args)]
#[command(
    override_usage = "plils evaluate --model <MODEL>... <FILE> [OPTIONS]",
    after_help = "Examples:
  plils evaluate --model my-site/model.plils my-site/test.csv
  plils evaluate --model a.plils b.plils my-site/test.csv --no-filter --json
  plils evaluate --model a.plils b.plils my-site/test.csv --report report.html"
)]
pub struct Args {
    /// One or more models from `plils train`
    #[arg(long = "model", value_name = "MODEL", required = true, num_args = 1..)]
    models: Vec<PathBuf>,
    /// Observations with their true positions
    file: Option<PathBuf>,
    #[command(flatten)]
    filter: FilterArgs,
    /// Print a line of JSON for each model
    #[arg(long)]
    json: bool,
    /// Write the error's distribution and maps as one HTML file
    #[arg(long, value_name = "HTML")]
    report: Option<PathBuf>,
}

#[derive(Serialize)]
struct JsonLine<'a> {
    model: &'a str,
    method: &'a str,
    #[serde(flatten)]
    accuracy: Accuracy,
    #[serde(flatten)]
    rooms: Option<&'a RoomAccuracy>,
}

pub fn run(mut args: Args) -> Result<()> {
    // `--model` takes every path that follows it, the file included.
    let file = args
        .file
        .or_else(|| args.models.pop())
        .filter(|_| !args.models.is_empty());
    let file = file.context("name the file to evaluate on, after the models")?;

    let (mut rows, mut of_rooms, mut evaluations) = (Vec::new(), Vec::new(), Vec::new());
    for path in &args.models {
        let model = ModelFile::read(path)?.model;
        // Zones may have been drawn or renamed since the model was trained, and files follow them.
        let mut rooms = site_around(path)?.config.rooms();
        if rooms.is_empty() {
            rooms = model.rooms().to_vec();
        }
        let mut samples = observations::read_samples(
            &file,
            Site::scope_of_model(path, &model).with_rooms(&rooms),
        )?;
        ensure!(
            !samples.is_empty(),
            "{} has no rows below its header",
            file.display()
        );
        let model = model.for_kind(samples[0].observation.readings.kind());
        check_kind(
            &model,
            &file,
            samples.first().map(|sample| &sample.observation),
        )?;
        let bar = progress::bar("locating", samples.len());
        let mut locator = model.locator(args.filter.filtering());
        let outcomes = (samples.iter().progress_with(bar))
            .filter_map(|sample| locator.take(&sample.observation))
            .collect();
        samples.retain(|sample| !sample.observation.is_of_links());
        report_troubles(&mut locator, model.layout());
        let (path, method) = (path.display().to_string(), model.method().name());
        let evaluation = Evaluation {
            label: path.clone(),
            model,
            rooms,
            samples,
            outcomes,
        };
        let (accuracy, rooms) = (evaluation.accuracy(), evaluation.room_accuracy());
        evaluations.extend(args.report.is_some().then_some(evaluation));
        if args.json {
            let line = JsonLine {
                model: &path,
                method,
                accuracy,
                rooms: rooms.as_ref(),
            };
            writeln!(io::stdout(), "{}", serde_json::to_string(&line)?)?;
        }
        of_rooms.extend(rooms.map(|it| format!("{path}: {}", describe_rooms(&it))));
        rows.push((format!("{path} ({method})"), accuracy));
    }
    if let Some(path) = &args.report {
        let (site, date) = (&site_around(&file)?.title(), Utc::now());
        let (file, filtering) = (file.display().to_string(), args.filter.filtering());
        let report = report::evaluation(Subject { site, date }, &file, filtering, &evaluations);
        report::write(path, report)?;
    }
    if !args.json {
        accuracy_table::print("model", &rows)?;
        (of_rooms.iter()).try_for_each(|line| writeln!(io::stdout(), "{line}"))?;
    }
    Ok(())
}

/// The site that holds `file`. A model needs no site, nor one that is in order.
fn site_around(file: &Path) -> Result<Site> {
    let file = std::path::absolute(file)?;
    let folder = file.parent().unwrap_or(&file);
    Ok(Site::without_anchors(folder).unwrap_or_else(|_| Site::unread(folder)))
}
