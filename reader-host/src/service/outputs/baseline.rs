//! Keeps the baseline of the links on disk, so that a restart does not take a change for the usual.

use std::time::Duration;

use tokio::task::spawn_blocking;
use tokio::time::timeout;
use tracing::warn;

use crate::service::reader::Reader;
use crate::service::shutdown::Shutdown;

/// A baseline grows with every report for its first minutes, and seldom afterwards.
const PAUSE: Duration = Duration::from_secs(30);

/// Gives the task that writes it until the pipeline has `ended`.
pub fn keep(reader: &Reader, ended: Shutdown) -> impl Future<Output = ()> + use<> {
    let mut baselines = reader.baseline.subscribe();
    async move {
        let (mut has_failed, mut is_ending) = (false, false);
        while !is_ending {
            is_ending = timeout(PAUSE, ended.requested()).await.is_ok();
            if !has_failed && !baselines.has_changed().unwrap_or(false) {
                continue;
            }
            let Some(baseline) = baselines.borrow_and_update().clone() else {
                continue;
            };
            let Ok(outcome) = spawn_blocking(move || baseline.write()).await else {
                return;
            };
            if let (Err(error), false) = (&outcome, has_failed) {
                warn!("{error:#}; a change to the site before the next start will go unnoticed");
            }
            has_failed = outcome.is_err();
        }
    }
}
