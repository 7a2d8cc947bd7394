//! Takes up changes to the site's files.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tokio::task::spawn_blocking;
use tracing::warn;

use super::{Current, Deployment};

/// Polling also works on network drives, and through editors that replace the file.
const POLL: Duration = Duration::from_millis(400);

type Stamps = [Option<(SystemTime, u64)>; 5];

fn stamps(site: &Current) -> Stamps {
    site.get().files().map(|path| {
        let metadata = path.metadata().ok()?;
        Some((metadata.modified().ok()?, metadata.len()))
    })
}

fn note_safeguards(deployment: &Deployment) {
    if let Err(error) = deployment.note_safeguards() {
        warn!("{error:#}; the next start cannot tell whether site.toml has lost a setting");
    }
}

/// Notes the files' state now, and gives the task that watches them.
pub fn watch(site: Arc<Current>) -> impl Future<Output = ()> {
    let (mut loaded, mut deployments) = (stamps(&site), site.subscribe());
    let deployment = deployments.borrow_and_update().clone();
    note_safeguards(&deployment);
    async move {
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
            let watched = site.clone();
            let Ok(current) = spawn_blocking(move || stamps(&watched)).await else {
                return;
            };
            // A file that still changes may be half written.
            if current != loaded && current == previous {
                loaded = current;
                let site = site.clone();
                _ = spawn_blocking(move || site.reload()).await;
            }
            previous = current;
        }
    }
}
