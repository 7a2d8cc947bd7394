//! `plils evaluate`

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use indicatif::ProgressIterator;
use plils_engine::Accuracy;
use serde::Serialize;

use super::locate::check_kind;
use super::{FilterArgs, accuracy_table, progress};
use crate::files::model::ModelFile;
use crate::files::observations;

/// Measure models against a file with true positions
#[derive(clap::Args)]
#[command(
    override_usage = "plils evaluate --model <MODEL>... <FILE> [OPTIONS]",
    after_help = "Examples:
  plils evaluate --model my-site/model.plils my-site/test.csv
  plils evaluate --model a.plils b.plils my-site/test.csv --no-filter --json"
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
}

#[derive(Serialize)]
struct JsonLine<'a> {
    model: &'a str,
    method: &'a str,
    #[serde(flatten)]
    accuracy: Accuracy,
}

pub fn run(mut args: Args) -> Result<()> {
    // `--model` takes every path that follows it, the file included.
    let file = args
        .file
        .or_else(|| args.models.pop())
        .filter(|_| !args.models.is_empty());
    let file = file.context("name the file to evaluate on, after the models")?;

    let mut rows = Vec::new();
    for path in &args.models {
        let model = ModelFile::read(path)?.model;
        let samples = observations::read_samples(&file, model.layout())?;
        ensure!(
            !samples.is_empty(),
            "{} has no rows below its header",
            file.display()
        );
        check_kind(
            &model,
            &file,
            samples.first().map(|sample| &sample.observation),
        )?;
        let bar = progress::bar("locating", samples.len());
        let locator = model.locator(args.filter.filtering());
        let accuracy = Accuracy::measure(locator, samples.iter().progress_with(bar));
        let (path, method) = (path.display().to_string(), model.method().name());
        if args.json {
            let line = JsonLine {
                model: &path,
                method,
                accuracy,
            };
            writeln!(io::stdout(), "{}", serde_json::to_string(&line)?)?;
        }
        rows.push((format!("{path} ({method})"), accuracy));
    }
    if !args.json {
        accuracy_table::print("model", &rows)?;
    }
    Ok(())
}
