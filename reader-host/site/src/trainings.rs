//! `trainings.toml`: when each recent model was trained, and what was expected of it.
//!
//! This is not in the model's file, because the same survey must always give the same bytes.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::{Change, versioned};

const FILE: &str = "trainings.toml";
const VERSION: u32 = 2;
const MAX_FILE_MB: u64 = 16;
const MOST_KEPT: usize = 10;

/// How a model came about. Never edit it: a change is a new version of the file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Training {
    /// When, in Unix seconds. For a model that came from elsewhere, it is the date of its file.
    pub unix_s: i64,
    /// The survey that it was trained on.
    pub survey: Option<Extent>,
    /// The error to expect.
    pub forecast: Option<Expectation>,
    /// Sentences that the user should read.
    #[serde(default)]
    pub notes: Vec<String>,
}

/// Enough of a survey to tell that it has been added to, cut or recorded again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Extent {
    /// Its observations.
    pub samples: usize,
    /// The highest serial number among its recordings.
    pub newest: u32,
}

/// The error at survey places that were left out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Expectation {
    /// The mean.
    pub mean_m: f64,
    /// What 90% of fixes stay within.
    pub p90_m: f64,
    /// Where it is worst.
    pub weak_places: Vec<[f64; 2]>,
    /// The floor of each of those, on a site that has several. It came with version 2.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub weak_floors: Vec<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Log {
    version: u32,
    /// Oldest first.
    models: Vec<Logged>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Logged {
    /// The one that ends the model's file.
    checksum: u32,
    training: Training,
}

fn path_beside(model: &Path) -> PathBuf {
    model.with_file_name(FILE)
}

/// A model works without its entry, so a log that cannot be read counts as empty.
fn read(model: &Path) -> Vec<Logged> {
    versioned::read(&path_beside(model), VERSION, MAX_FILE_MB)
        .map_or(Vec::new(), |log: Log| log.models)
}

/// What is known of the model at `path`, whose file ends in `checksum`.
pub(crate) fn of_model(path: &Path, checksum: u32) -> Option<Training> {
    let logged = read(path).into_iter().find(|it| it.checksum == checksum);
    logged.map(|it| it.training).or_else(|| {
        let modified = jiff::Timestamp::try_from(path.metadata().ok()?.modified().ok()?).ok()?;
        Some(Training {
            unix_s: modified.as_second(),
            ..Training::default()
        })
    })
}

/// Adds models, by their checksums, to the log beside `model`.
pub(crate) fn stage(
    change: &mut Change,
    model: &Path,
    added: impl IntoIterator<Item = (u32, Training)>,
) -> Result<()> {
    let mut models = read(model);
    for (checksum, training) in added {
        models.retain(|it| it.checksum != checksum);
        models.push(Logged { checksum, training });
    }
    models.drain(..models.len().saturating_sub(MOST_KEPT));
    let version = VERSION;
    let text = toml::to_string(&Log { version, models })?;
    change.write(&path_beside(model), |file| {
        Ok(file.write_all(text.as_bytes())?)
    })
}
