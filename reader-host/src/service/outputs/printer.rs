//! `--json`: a line for each fix on standard output.

use std::io::{self, Write};

use tokio::sync::broadcast::error::RecvError;
use tokio::task::JoinHandle;
use tracing::warn;

use crate::service::feed::{Feed, Update};
use crate::service::shutdown::Shutdown;

/// Prints until the reader ends, and ends the reader if the output closes.
pub fn start(feed: &Feed, shutdown: Shutdown) -> JoinHandle<()> {
    let mut updates = feed.updates();
    tokio::task::spawn_blocking(move || {
        loop {
            match updates.blocking_recv() {
                Ok(Update::Fix(fix)) => {
                    let line = serde_json::to_string(&*fix).map_err(io::Error::from);
                    if let Err(error) = line.and_then(|line| writeln!(io::stdout(), "{line}")) {
                        if error.kind() == io::ErrorKind::BrokenPipe {
                            return shutdown.request();
                        }
                        return warn!("fixes are no longer printed: {error}");
                    }
                }
                Ok(Update::End) | Err(RecvError::Closed) => return,
                Ok(_) => {}
                Err(RecvError::Lagged(count)) => {
                    warn!("standard output is read too slowly: up to {count} fixes were left out");
                }
            }
        }
    })
}
