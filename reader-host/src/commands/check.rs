//! `plils check`

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use plils_site::model::ModelFile;
use plils_site::{Device, Site};
use strum::VariantArray;

use crate::ingest::broker::Broker;
use crate::service::{Deployment, Overrides};
use crate::tracking::history::{self, History};
use plils_engine::Training;

/// Check a site's files, each alone and against the others, without opening any port
#[derive(clap::Args)]
#[command(after_help = "Examples:
  plils check my-site")]
pub struct Args {
    /// The site's folder
    site: PathBuf,
    /// A model to check instead of the site's model.plils
    #[arg(long)]
    model: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<()> {
    let site = Site::open(&args.site)?;
    let (layout, survey) = site.survey()?;
    Training::new(&layout, &survey)
        .check_floors()
        .with_context(|| site.path(Site::SURVEY).display().to_string())?;
    let path = args.model.clone().or_else(|| site.existing(Site::MODEL));
    let trained = path.map(|path| ModelFile::read(&path)).transpose()?;
    ensure!(
        site.existing(Site::CONFIG).is_some() || !layout.anchors.is_empty() || trained.is_some(),
        "{} has none of a site's files; `plils init` starts a site",
        args.site.display()
    );
    Deployment::check_safeguards(&site)?;
    site.config.http.check_access(site.config.http.listen)?;
    let idle_alerts = site.config.idle_alerts(|_| true);
    ensure!(
        idle_alerts.is_empty(),
        "{}: {}",
        site.path(Site::CONFIG).display(),
        idle_alerts.join("\n")
    );
    let history = site
        .existing(history::FILE_NAME)
        .map(|path| History::open(&path))
        .transpose()?;
    let is_id = |tag: &str| {
        history
            .as_ref()
            .is_some_and(|it| it.knows(tag).unwrap_or(false))
    };
    for complaint in site.config.idle_alerts(is_id) {
        eprintln!("note: {complaint}");
    }
    for plan in site.config.plans() {
        let image = site.path(&plan.image);
        ensure!(
            image.is_file(),
            "{}, the `plan.image` of {}, does not exist",
            image.display(),
            Site::CONFIG
        );
    }

    // `run` may be told the device. Any that gives the right kind stands for all, as far as the
    // files go.
    let suits = |device: &Device| match (&trained, survey.first()) {
        (Some(file), _) => file.model.accepts(device.kind()),
        (None, first) => first.is_some_and(|it| it.observation.readings.kind() == device.kind()),
    };
    let mut overrides = Overrides {
        model: args.model,
        ..Overrides::default()
    };
    if site.config.main_device().is_none() {
        overrides.inputs.device = Device::VARIANTS.iter().copied().find(suits);
    }
    let has_model_file = trained.is_some();
    let deployment = Deployment::new(site, trained, overrides)?;
    if let Some(problem) = deployment.broker.as_ref().and_then(Broker::unused_password) {
        bail!(problem);
    }
    match &deployment.model_problem {
        Some(problem) if has_model_file => bail!("{problem}"),
        Some(problem) => eprintln!("note: {problem}"),
        None => {}
    }
    if let Some(model) = &deployment.model {
        for floor in model.unserved_floors() {
            eprintln!(
                "note: no tag can be placed on floor `{floor}`, for lack of anchors or a survey"
            );
        }
        let faults = model
            .suspicions()
            .into_iter()
            .map(|it| it.describe(model.layout()));
        let faults: Vec<_> = faults.collect();
        ensure!(faults.is_empty(), "{}", faults.join("\n"));
    }
    println!(
        "{} is in order: {}, {} surveyed observation(s)",
        args.site.display(),
        deployment.summary(),
        survey.len()
    );
    Ok(())
}
