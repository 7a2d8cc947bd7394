//! `site.toml`: the optional settings of a site.

use std::path::Path;

use anyhow::{Context, Result};
use plils_engine::Polygon;
use plils_sim::RadioConfig;
use serde::Deserialize;

use super::read_text;

const MAX_FILE_MB: u64 = 4;

/// The content of `site.toml`. A misspelt key is an error.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// What people call the site.
    pub name: Option<String>,
    /// The floor's border, which no fix leaves.
    pub outline: Option<Polygon>,
    /// The nRF24 network's settings.
    pub radio: RadioConfig,
}

impl Config {
    /// Reads the file at `path`.
    pub fn read(path: &Path) -> Result<Self> {
        toml::from_str(&read_text(path, MAX_FILE_MB)?).with_context(|| path.display().to_string())
    }
}
