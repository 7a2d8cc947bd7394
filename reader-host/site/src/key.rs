//! `network.key`: the secret that a site's boards and its reader share.
//!
//! It has a file of its own, which only its owner can read, so that site.toml can be shown and shared.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use plils_protocol::Key;
use serde::Deserialize;

use crate::boards::{self, Register};
use crate::disk::write_privately;
use crate::{Site, read_text};

/// The file's name in a site folder.
pub const FILE: &str = "network.key";
const VERSION: u32 = 1;

#[derive(Deserialize)]
struct Stored {
    version: u32,
    key: String,
}

/// The site's key, unless no board has been set up with one.
pub fn read(site: &Site) -> Result<Option<Key>> {
    match site.existing(FILE) {
        Some(path) => read_file(&path).map(Some),
        None if Register::read(site)?.has_keyed_boards() => bail!(
            "{} is missing, and the site's boards believe nothing without it; restore it, or delete \
             {} too and set every board up again",
            site.path(FILE).display(),
            boards::FILE
        ),
        None => Ok(None),
    }
}

/// The key in the file at `path`.
pub fn read_file(path: &Path) -> Result<Key> {
    // The parser's own errors would quote the key.
    let damaged = || anyhow!("{} is damaged; restore it from a backup", path.display());
    let stored: Stored = toml::from_str(&read_text(path, 1)?).map_err(|_| damaged())?;
    if stored.version > VERSION {
        let (path, version) = (path.display(), stored.version);
        bail!("{path} has version {version}, and this release reads {VERSION}");
    }
    let number = u128::from_str_radix(&stored.key, 16).ok();
    let number = number
        .filter(|_| stored.key.len() == 32)
        .ok_or_else(damaged)?;
    Ok(Key(number.to_be_bytes()))
}

/// The site's key, which is drawn and written if it has none. The caller must hold a
/// [`Change`](crate::Change), so that two programs cannot draw one each.
pub fn read_or_draw(site: &Site) -> Result<Key> {
    if let Some(key) = read(site)? {
        return Ok(key);
    }
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).context("the system gives no random numbers for a key")?;
    let text = format!(
        "# The secret of this site's boards. Keep a copy, and show it to nobody.\n\
         version = {VERSION}\nkey = \"{:032x}\"\n",
        u128::from_be_bytes(bytes)
    );
    write_privately(&site.path(FILE), &text)?;
    Ok(Key(bytes))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_key_is_drawn_once_and_never_quoted() {
        let folder = tempfile::tempdir().unwrap();
        let site = Site::unread(folder.path());
        assert_eq!(read(&site).unwrap(), None);
        let key = read_or_draw(&site).unwrap();
        assert!(read_or_draw(&site).unwrap() == key && key != Key::SIMULATED);
        #[cfg(unix)]
        {
            use std::os::unix::fs::PermissionsExt;
            let mode = site.path(FILE).metadata().unwrap().permissions().mode();
            assert_eq!(mode & 0o077, 0);
        }

        let text = fs::read_to_string(site.path(FILE)).unwrap();
        let digits = text.split('"').nth(1).unwrap();
        for damaged in [text.replace('"', ""), text.replace(&digits[20..], "")] {
            fs::write(site.path(FILE), damaged).unwrap();
            let error = format!("{:?}", read_or_draw(&site).unwrap_err());
            assert!(error.contains("is damaged") && !error.contains(&digits[..8]));
        }
    }
}
