//! The TOML files that Plils writes for itself, each of which names its format.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::read_text;

/// Reads a file whose `version` is at most `newest`, and whose size is at most `max_mb`.
pub fn read<T: DeserializeOwned>(path: &Path, newest: u32, max_mb: u64) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    let text = read_text(path, max_mb)?;
    let parse = || {
        let Versioned { version } = toml::from_str(&text)?;
        ensure!(
            version <= newest,
            "it has version {version}, and this release reads {newest}"
        );
        Ok(toml::from_str(&text)?)
    };
    parse().with_context(|| path.display().to_string())
}
