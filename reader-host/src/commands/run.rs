//! `plils run`

use std::path::PathBuf;

use anyhow::{Result, ensure};
use plils_site::Site;

use super::options::{InputArgs, OutputArgs};
use crate::service::{Daemon, Deployment, Overrides};

/// Locate tags live: serve the map and the API, keep history, and publish to MQTT
#[derive(clap::Args)]
#[command(after_help = "Examples:
  plils run my-site --port /dev/ttyACM0
  plils run my-site --port /dev/ttyACM0 --device dwm1001 --json
  plils run my-site --record today.csv      with the inputs of site.toml")]
pub struct Args {
    /// The site's folder
    site: PathBuf,
    /// A model from `plils train` [default: the site's model.plils, or else its anchors alone]
    #[arg(long)]
    model: Option<PathBuf>,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    outputs: OutputArgs,
}

pub fn run(args: Args) -> Result<()> {
    let overrides = Overrides {
        model: args.model,
        inputs: args.input.into(),
        posted: None,
    };
    let deployment = Deployment::load(&args.site, overrides)?;
    // With a site.toml, anchors and inputs can be added while it runs.
    if deployment.site.existing(Site::CONFIG).is_none() {
        ensure!(
            !deployment.layout.anchors.is_empty(),
            "{} has no {}, {} or {}; `plils init` starts a site, and `plils train` makes a model from a survey",
            args.site.display(),
            Site::ANCHORS,
            Site::MODEL,
            Site::CONFIG
        );
    }
    let lack = (deployment.inputs.is_empty()).then(|| deployment.lack_of_input());
    let daemon = Daemon::start(deployment, &args.outputs.into())?;
    if let Some(lack) = lack {
        tracing::warn!("{lack}");
    }
    daemon.wait()
}
