//! Asking the reader to end.

use anyhow::Result;
use tokio::sync::watch;

/// Whether the reader has been asked to end. Clones share the answer.
#[derive(Clone, Debug, Default)]
pub struct Shutdown(watch::Sender<bool>);

impl Shutdown {
    /// Asks it to.
    pub fn request(&self) {
        self.0.send_replace(true);
    }

    /// Whether it has been asked to.
    pub fn is_requested(&self) -> bool {
        *self.0.borrow()
    }

    /// Waits until it is asked to.
    pub async fn requested(&self) {
        _ = self.0.subscribe().wait_for(|&requested| requested).await;
    }
}

/// SIGTERM or Ctrl-C, from the moment it is made.
pub struct StopSignal {
    #[cfg(unix)]
    signals: [tokio::signal::unix::Signal; 2],
}

impl StopSignal {
    /// Must be called in a runtime.
    pub fn listen() -> Result<Self> {
        #[cfg(unix)]
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self {
            #[cfg(unix)]
            signals: [
                signal(SignalKind::terminate())?,
                signal(SignalKind::interrupt())?,
            ],
        })
    }

    /// Waits for it.
    pub async fn received(&mut self) {
        #[cfg(unix)]
        {
            let [terminate, interrupt] = &mut self.signals;
            tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
        }
        #[cfg(not(unix))]
        let _ = tokio::signal::ctrl_c().await;
    }
}
