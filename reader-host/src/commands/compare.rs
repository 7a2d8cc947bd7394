//! `plils compare`

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use indicatif::ProgressIterator;
use plils_engine::{Accuracy, Filtering, Forecast, Method, Variant};
use plils_site::{Site, observations};

use super::{accuracy_table, progress};
use crate::workflows::training::Survey;

/// Train every method that suits a site, and print their errors in one table
#[derive(clap::Args)]
#[command(after_help = "Examples:
  plils compare my-site
  plils compare my-site --test walk.csv")]
pub struct Args {
    /// The site's folder
    site: PathBuf,
    /// Observations with their true positions [default: SITE/test.csv, or else survey places left
    /// out of training]
    #[arg(long, value_name = "FILE")]
    test: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<()> {
    let site = Site::open(&args.site)?;
    let survey = Survey::read(&site)?;
    let test_file = args.test.or_else(|| site.existing(Site::TEST));
    let read_test = |path: &PathBuf| observations::read_samples(path, &survey.layout);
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

    let (mut measured, mut forecasts) = (Vec::new(), Vec::new());
    let methods = Method::suiting(kind).count();
    for (method, number) in Method::suiting(kind).zip(1..) {
        eprintln!("Method {number} of {methods}: {method}");
        let bar = progress::share_bar(format!("training {method}"));
        let trained = survey.train(method, &Variant::default(), 0, &bar);
        drop(bar);
        match trained {
            Err(error) => eprintln!("{method} is left out: {error:#}"),
            Ok(trained) if test.is_empty() => forecasts.push((method, trained.forecast)),
            Ok(trained) => {
                for (filtering, label) in [(Filtering::Off, "alone"), (Filtering::On, "filtered")] {
                    let bar = progress::bar(format!("testing {method}, {label}"), test.len());
                    let locator = trained.model.model.locator(filtering);
                    let accuracy = Accuracy::measure(locator, test.iter().progress_with(bar));
                    measured.push((format!("{method}, {label}"), accuracy));
                }
            }
        }
    }
    ensure!(
        measured.len() + forecasts.len() > 0,
        "no method could be trained"
    );
    if test.is_empty() {
        eprintln!("With no test file, these are the errors at survey places left out of training.");
        print_forecasts(&forecasts)?;
    } else {
        accuracy_table::print("method", &measured)?;
    }
    Ok(())
}

fn print_forecasts(forecasts: &[(Method, Option<Forecast>)]) -> io::Result<()> {
    let mut out = io::stdout().lock();
    writeln!(out, "method          mean_m    p90_m")?;
    for (method, forecast) in forecasts {
        match forecast {
            Some(Forecast { mean_m, p90_m, .. }) => {
                writeln!(out, "{method:13}  {mean_m:7.3}  {p90_m:7.3}")?;
            }
            None => writeln!(out, "{method:13}  {0:>7}  {0:>7}", "-")?,
        }
    }
    Ok(())
}
