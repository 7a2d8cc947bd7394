//! `baseline.csv`: the links that a site's anchors first reported under its present model.
//!
//! Changes to the site are told against them, also when they happen while the reader is off. The file
//! is a recording with a title, which names its version and the model.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use plils_engine::{Layout, Model, Observation};

use crate::model::checksum_of_maps;
use crate::observations::{ObservationWriter, read_observations};
use crate::{Site, holds_other_than, write_atomically};

const TITLE: &str = "Plils link baseline version 1 for model";

/// The links that a locator has kept, and the model that it had.
#[derive(Clone, Debug)]
pub struct Baseline {
    path: PathBuf,
    title: String,
    /// The model's, whose anchor ids the links have.
    pub layout: Arc<Layout>,
    /// Oldest first.
    pub links: Vec<Observation>,
}

impl Baseline {
    /// The site's baseline for `model`. It is empty if the file is for another, or is damaged, since
    /// the anchors give a new one within minutes.
    pub fn read(site: &Site, model: &Model) -> Result<Self> {
        let title = format!("{TITLE} {:08x}", checksum_of_maps(model)?);
        let (path, layout) = (site.path(Site::BASELINE), Arc::new(model.layout().clone()));
        let is_for_model =
            path.is_file() && holds_other_than(&path, title.as_bytes()).is_ok_and(|it| !it);
        let read = is_for_model
            .then(|| read_observations(&path, &*layout))
            .transpose();
        let read = read.inspect_err(|error| tracing::warn!("{error:#}; a new baseline is taken"));
        let links = read.ok().flatten().unwrap_or_default();
        Ok(Self {
            path,
            title,
            layout,
            links,
        })
    }

    /// Whether both are for the same anchors and maps.
    pub fn has_model_of(&self, other: &Self) -> bool {
        self.title == other.title
    }

    /// Writes the file, where it replaces nothing but a baseline.
    pub fn write(&self) -> Result<()> {
        let Some(first) = self.links.first() else {
            return Ok(());
        };
        ensure!(
            !holds_other_than(&self.path, TITLE.as_bytes())?,
            "{} is not a baseline that this release wrote; move it away",
            self.path.display()
        );
        write_atomically(&self.path, |file| {
            writeln!(file, "{}", self.title)?;
            let mut writer = ObservationWriter::new(file, first.readings.kind())?;
            // Only their order counts, and the clock may have stepped between them.
            for (number, links) in (0_u32..).zip(&self.links) {
                let numbered = Observation {
                    time_s: Some(number.into()),
                    ..links.clone()
                };
                writer.observation(&self.layout, &numbered)?;
            }
            writer.flush()
        })
    }
}
