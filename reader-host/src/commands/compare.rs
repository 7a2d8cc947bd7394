//! `plils compare`

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use indicatif::ProgressIterator;
use plils_engine::{Accuracy, Filtering, Method, Variant};
use plils_site::Site;
use plils_site::observations::{self, Scope};

use super::{accuracy_table, progress};
use crate::workflows::training::Survey;
use serde::Serialize;

/// Train every method that suits a site, and print their errors in one table
#[derive(clap::Args)]
#[command(after_help = "Examples:
  plils compare my-site
  plils compare my-site --test walk.csv --json")]
pub struct Args {
    /// The site's folder
    site: PathBuf,
    /// Observations with their true positions [default: SITE/test.csv, or else survey places left
    /// out of training]
    #[arg(long, value_name = "FILE")]
    test: Option<PathBuf>,
    /// Print a line of JSON for each row of the table
    #[arg(long)]
    json: bool,
}

/// A method's errors on a test file.
#[derive(Serialize)]
struct Measured {
    method: &'static str,
    filtered: bool,
    #[serde(flatten)]
    accuracy: Accuracy,
}

/// A method's errors at survey places that were left out.
#[derive(Serialize)]
struct Expected {
    method: &'static str,
    mean_m: Option<f64>,
    p90_m: Option<f64>,
}

pub fn run(args: Args) -> Result<()> {
    let site = Site::open(&args.site)?;
    let survey = Survey::read(&site)?;
    let test_file = args.test.or_else(|| site.existing(Site::TEST));
    let rooms = site.config.rooms();
    let read_test = |path: &PathBuf| {
        observations::read_samples(path, Scope::from(&survey.layout).with_rooms(&rooms))
    };
    let test = test_file
        .as_ref()
        .map(read_test)
        .transpose()?
        .unwrap_or_default();
    let kind = test
        .first()
        .map(|sample| sample.observation.readings.kind());
    let kind = kind
        .or(survey.kind())
        .context("there is no survey or test file to compare on")?;

    if let Some(surveyed) = survey.kind().filter(|&it| it != kind) {
        bail!("the survey holds {surveyed}, and the test file {kind}");
    }
    let (mut measured, mut forecasts) = (Vec::new(), Vec::new());
    let methods = Method::suiting(kind).count();
    for (method, number) in Method::suiting(kind).zip(1..) {
        eprintln!("Method {number} of {methods}: {method}");
        let bar = progress::share_bar(format!("training {method}"));
        let trained = survey.train(method, &Variant::default(), 0, &bar);
        drop(bar);
        match trained {
            Err(error) => eprintln!("{method} is left out: {error:#}"),
            Ok(trained) if test.is_empty() => forecasts.push(Expected {
                method: method.name(),
                mean_m: trained.forecast.as_ref().map(|it| it.mean_m),
                p90_m: trained.forecast.as_ref().map(|it| it.p90_m),
            }),
            Ok(trained) => {
                let model = trained.model.model.for_kind(kind);
                for filtering in [Filtering::Off, Filtering::On] {
                    let filtered = filtering == Filtering::On;
                    let bar = progress::bar(
                        format!("testing {}", label(method.name(), filtered)),
                        test.len(),
                    );
                    let accuracy =
                        Accuracy::measure(model.locator(filtering), test.iter().progress_with(bar));
                    measured.push(Measured {
                        method: method.name(),
                        filtered,
                        accuracy,
                    });
                }
            }
        }
    }
    ensure!(
        measured.len() + forecasts.len() > 0,
        "no method could be trained"
    );
    let judged_on = if test.is_empty() {
        &survey.samples
    } else {
        &test
    };
    if judged_on.iter().any(|it| it.room.is_some()) {
        eprintln!(
            "Rows that name only a zone have no error in metres. `plils evaluate` says how often the room is right."
        );
    }
    if test.is_empty() {
        eprintln!("With no test file, these are the errors at survey places left out of training.");
    }
    match (args.json, test.is_empty()) {
        (true, true) => print_json(&forecasts)?,
        (true, false) => print_json(&measured)?,
        (false, true) => print_forecasts(&forecasts)?,
        (false, false) => {
            let rows = measured
                .iter()
                .map(|it| (label(it.method, it.filtered), it.accuracy));
            accuracy_table::print("method", &Vec::from_iter(rows))?;
        }
    }
    Ok(())
}

fn label(method: &str, filtered: bool) -> String {
    format!("{method}, {}", if filtered { "filtered" } else { "alone" })
}

fn print_json(rows: &[impl Serialize]) -> Result<()> {
    for row in rows {
        writeln!(io::stdout(), "{}", serde_json::to_string(row)?)?;
    }
    Ok(())
}

fn print_forecasts(forecasts: &[Expected]) -> io::Result<()> {
    let mut out = io::stdout().lock();
    writeln!(out, "method          mean_m    p90_m")?;
    for Expected {
        method,
        mean_m,
        p90_m,
    } in forecasts
    {
        let [mean, p90] = [mean_m, p90_m].map(|it| it.map_or("-".into(), |m| format!("{m:.3}")));
        writeln!(out, "{method:13}  {mean:>7}  {p90:>7}")?;
    }
    Ok(())
}
