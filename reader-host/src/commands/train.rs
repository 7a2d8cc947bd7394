//! `plils train`

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use plils_engine::{Forecast, Layout, Method};
use plils_site::Site;
use plils_site::survey::{Displacement, Store};

use super::progress;
use crate::workflows::setup;
use crate::workflows::training::{self, Survey};

/// Fit a model to a site's survey, and say what error to expect
#[derive(Default, clap::Args)]
#[command(after_help = "Examples:
  plils train my-site
  plils train my-site --method som-svm-bp --set k=3 --set lambda_m=0.5 --out paper.plils")]
pub struct Args {
    /// The site's folder, with survey.csv and anchors.csv
    site: PathBuf,
    /// For power levels: bayes (default), som-svm-bp, bp, cmtl, landmarc. For signal strengths: bayes
    /// (default), wknn. For ranges: robust (default), trilateration, knn, tree, forest, soft-vote
    #[arg(long)]
    method: Option<Method>,
    /// Choose the method's variant. For ranges: height_m, and calibration for robust. For the
    /// others: k, lambda_m, model, scale or vote
    #[arg(long = "set", value_name = "KEY=VALUE", value_parser = key_and_value)]
    settings: Vec<(String, String)>,
    /// The same seed gives the same model file
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Where to write the model [default: SITE/model.plils, whose old content is kept as
    /// model.previous.plils]
    #[arg(long, value_name = "MODEL")]
    out: Option<PathBuf>,
    /// This anchor's board has moved since the survey, so take its readings out first
    #[arg(long, value_name = "ANCHOR")]
    moved: Vec<String>,
    /// This anchor's board has stayed, and only its listed position was corrected
    #[arg(long, value_name = "ANCHOR")]
    corrected: Vec<String>,
}

fn key_and_value(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text
        .split_once('=')
        .ok_or("expected KEY=VALUE, such as k=3")?;
    Ok((key.trim().to_lowercase(), value.trim().to_owned()))
}

/// As `plils train SITE` does.
pub fn with_defaults(site: &Path) -> Result<()> {
    run(Args {
        site: site.to_owned(),
        ..Args::default()
    })
}

/// Asks about each anchor that is listed elsewhere than when it was surveyed.
pub fn warn_of_displacements(survey: &Store, layout: &Layout) {
    for Displacement {
        anchor, shift_m, ..
    } in survey.displacements(layout, None)
    {
        eprintln!(
            "warning: `{anchor}` is listed {shift_m:.2} m from where it was surveyed. If its board \
             has moved, its readings are wrong: train with `--moved {anchor}`, and then survey \
             near it again. If only its position was corrected, train with `--corrected {anchor}`"
        );
    }
}

/// Takes the user's word on anchors that have changed places, and asks about the others.
fn settle_displacements(site: &Site, args: &Args) -> Result<()> {
    let path = site.path(Site::SURVEY);
    if args.moved.is_empty() && args.corrected.is_empty() && !Store::has_notes(&path) {
        return Ok(());
    }
    let mut survey = Store::open(&path)?;
    if !args.moved.is_empty() || !args.corrected.is_empty() {
        setup::settle(
            &site.folder,
            &mut survey,
            None,
            &args.moved,
            &args.corrected,
        )?;
    }
    warn_of_displacements(&survey, &site.layout());
    Ok(())
}

pub fn run(args: Args) -> Result<()> {
    let site = Site::open(&args.site)?;
    settle_displacements(&site, &args)?;
    let survey = Survey::read(&site)?;
    let method = args.method.unwrap_or(survey.default_method());
    let variant = args.settings.into_iter().collect();
    let bar = progress::share_bar(format!("training {method}"));
    let trained = survey.train(method, &variant, args.seed, &bar)?;
    drop(bar);
    let path = args.out.clone().unwrap_or(site.path(Site::MODEL));
    match args.out {
        Some(_) => trained.model.write(&path)?,
        None => trained.model.replace(&path)?,
    }

    let mut out = io::stdout().lock();
    let title = format!("{method} {}", trained.model.model.variant());
    writeln!(
        out,
        "Trained {} on {} observations of {} anchors, and wrote {}",
        title.trim_end(),
        survey.samples.len(),
        survey.layout.anchors.len(),
        path.display()
    )?;
    if let Some(forecast) = &trained.forecast {
        write_forecast(&mut out, forecast)?;
    }
    for note in &trained.notes {
        writeln!(out, "{note}")?;
    }
    Ok(())
}

fn write_forecast(out: &mut impl Write, forecast: &Forecast) -> io::Result<()> {
    writeln!(
        out,
        "Expect a mean error of {:.2} m, and 90% within {:.2} m (unfiltered, at {} survey places \
         left out)",
        forecast.mean_m,
        forecast.p90_m,
        forecast.places.len()
    )?;
    for area in forecast.weak_areas(training::WEAK_AREAS) {
        writeln!(out, "  {}", training::describe(&area))?;
    }
    Ok(())
}
