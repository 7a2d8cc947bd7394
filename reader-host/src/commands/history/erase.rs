//! `plils history erase`

use std::net::SocketAddr;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use plils_site::Site;
use ureq::http::Method;

use crate::commands::running_reader;
use crate::service::http::Erased;
use crate::service::{self, erase_retained};
use crate::tracking::history::{FILE_NAME, History, HistoryError};

/// Erases the tag whose id or name is `given`.
pub fn run(folder: &Path, given: &str) -> Result<()> {
    let erased = match service::running_at(folder) {
        Some(address) => through_reader(&Site::without_anchors(folder)?, address, given)
            .with_context(|| format!("the reader at {address} did not erase all of `{given}`"))?,
        None => directly(folder, given)?,
    };
    ensure!(
        erased.known,
        "there is no tag `{given}` to erase, or nothing is left of it; `last` lists those that history has"
    );
    let Erased { fixes, events, .. } = erased;
    eprintln!("erased `{given}`: {fixes} fixes and {events} events");
    Ok(())
}

/// The reader must forget the tag's zones too, or history would never learn of them again.
fn through_reader(site: &Site, address: SocketAddr, given: &str) -> Result<Erased> {
    let tag = utf8_percent_encode(given, NON_ALPHANUMERIC);
    let path = format!("/api/v1/tags/{tag}");
    let answer = running_reader::ask(site, address, Method::DELETE, &path)?;
    Ok(serde_json::from_reader(answer.into_reader())?)
}

/// Trouble with one of history and the broker does not spare the other.
fn directly(folder: &Path, given: &str) -> Result<Erased> {
    ensure!(folder.is_dir(), "{} is not a folder", folder.display());
    let site = Site::without_anchors(folder);
    let history = History::open(&folder.join(FILE_NAME));
    let knows = |id| matches!(history.as_ref().map(|it| it.knows(id)), Ok(Ok(true)));
    let id = match &site {
        Ok(site) => site.config.tag_id(given, || knows(given))?,
        Err(_) => given,
    }
    .to_owned();
    let is_listed = |site: &Site| site.config.tags.iter().any(|tag| *tag.id == id);
    let was_known = knows(&id) || site.as_ref().is_ok_and(is_listed);
    let stored = match history {
        Err(HistoryError::Missing(_)) => Ok((0, 0)),
        history => history.and_then(|mut history| history.erase(&id)),
    };
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let retained = site.and_then(|site| runtime.block_on(erase_retained(&site, &id, false)));
    runtime.shutdown_background();
    Erased::of(was_known, stored, retained)
}
