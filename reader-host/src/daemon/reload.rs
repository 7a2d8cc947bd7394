//! Takes up changes to the site's files.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use tokio::task::spawn_blocking;
use tracing::warn;

use super::{Deployment, Part, Reader};

/// Polling also works on network drives, and through editors that replace the file.
const POLL: Duration = Duration::from_millis(400);

type Stamps = [Option<(SystemTime, u64)>; 3];

fn stamps(reader: &Reader) -> Stamps {
    reader.deployment().files().map(|path| {
        let metadata = path.metadata().ok()?;
        Some((metadata.modified().ok()?, metadata.len()))
    })
}

impl Reader {
    /// Takes up files that this program has just saved, even if nothing is left in them. It blocks.
    pub fn reload_saved(&self) -> Result<()> {
        self.redeploy(Deployment::reload_saved)
    }
}

fn note_safeguards(deployment: &Deployment) {
    if let Err(error) = deployment.note_safeguards() {
        warn!("{error:#}; the next start cannot tell whether site.toml has lost a setting");
    }
}

/// Notes the files' state now, and gives the task that watches them.
pub(super) fn watch(reader: Arc<Reader>) -> impl Future<Output = ()> {
    let (mut loaded, mut deployments) = (stamps(&reader), reader.deployments());
    let deployment = deployments.borrow_and_update().clone();
    let has_folder = !deployment.site.folder.as_os_str().is_empty();
    reader.set_problem(Part::Site, deployment.site_problem.clone());
    if has_folder {
        note_safeguards(&deployment);
    }
    async move {
        if !has_folder {
            return;
        }
        let mut previous = loaded;
        loop {
            if tokio::time::timeout(POLL, deployments.changed())
                .await
                .is_ok()
            {
                let deployment = deployments.borrow_and_update().clone();
                _ = spawn_blocking(move || note_safeguards(&deployment)).await;
                continue;
            }
            // A disk that hangs must not hold up a thread that sends events.
            let watched = reader.clone();
            let Ok(current) = spawn_blocking(move || stamps(&watched)).await else {
                return;
            };
            // A file that still changes may be half written.
            if current != loaded && current == previous {
                loaded = current;
                let reader = reader.clone();
                _ = spawn_blocking(move || reader.reload()).await;
            }
            previous = current;
        }
    }
}
