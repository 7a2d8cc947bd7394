//! Takes up changes to the site's files.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::Reader;

/// Polling also works on network drives, and through editors that replace the file.
const POLL: Duration = Duration::from_millis(400);

type Stamps = [Option<(SystemTime, u64)>; 3];

fn stamps(reader: &Reader) -> Stamps {
    reader.deployment().files().map(|path| {
        let metadata = path.metadata().ok()?;
        Some((metadata.modified().ok()?, metadata.len()))
    })
}

/// Notes the files' state now, and gives the task that watches them.
pub(super) fn watch(reader: Arc<Reader>) -> impl Future<Output = ()> {
    let mut loaded = stamps(&reader);
    async move {
        let mut previous = loaded;
        while !reader.deployment().site.folder.as_os_str().is_empty() {
            tokio::time::sleep(POLL).await;
            let current = stamps(&reader);
            // A file that still changes may be half written.
            if current != loaded && current == previous {
                loaded = current;
                let reader = reader.clone();
                _ = tokio::task::spawn_blocking(move || reader.reload()).await;
            }
            previous = current;
        }
    }
}
