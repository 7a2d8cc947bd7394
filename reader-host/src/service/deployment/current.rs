//! The deployment in use, and replacing it.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Result, ensure};
use parking_lot::Mutex;
use plils_engine::Kind;
use tokio::sync::watch;
use tracing::info;

use super::Deployment;
use crate::service::problems::{Part, Problems};

/// Holds the deployment in use. A bad one never takes its place.
pub struct Current {
    deployment: watch::Sender<Arc<Deployment>>,
    /// Where the page and the API are served, which decides whether the site needs a token.
    address: SocketAddr,
    reloading: Mutex<()>,
    problems: Problems,
}

impl Current {
    pub(in crate::service) fn new(
        first: Deployment,
        address: SocketAddr,
        problems: Problems,
    ) -> Self {
        problems.set(Part::Site, first.site_problem.clone());
        problems.set(Part::Model, first.model_problem.clone());
        Self {
            deployment: watch::Sender::new(Arc::new(first)),
            address,
            reloading: Mutex::default(),
            problems,
        }
    }

    /// The deployment.
    pub fn get(&self) -> Arc<Deployment> {
        self.deployment.borrow().clone()
    }

    /// Tells of each new one.
    pub fn subscribe(&self) -> watch::Receiver<Arc<Deployment>> {
        self.deployment.subscribe()
    }

    /// Reads the site's files again, now rather than within a second. It blocks while a model loads.
    pub fn reload(&self) -> Result<()> {
        self.replace(Deployment::reload)
    }

    /// The same for files that this program has just saved, even if nothing is left in them.
    pub fn reload_saved(&self) -> Result<()> {
        self.replace(Deployment::reload_saved)
    }

    /// Reads them again if they were refused, and so may hold something other than what is in use.
    pub fn reload_if_refused(&self) -> Result<()> {
        if self.problems.standing().contains_key(&Part::Site) {
            self.reload()?;
        }
        Ok(())
    }

    /// Refuses posted readings of a `kind` that the site cannot use. The first settle a site's kind
    /// if nothing else does.
    pub fn admit(&self, kind: Kind) -> Result<()> {
        if self.get().is_kind_open {
            let _one_at_a_time = self.reloading.lock();
            let present = self.get();
            if present.is_kind_open && present.takes(kind) {
                self.put_in_use(present.settled_on(kind)?);
            }
        }
        let present = self.get();
        ensure!(
            present.takes(kind),
            "these are {kind}, and the site takes {}",
            present.device.kind()
        );
        Ok(())
    }

    fn replace(&self, read: impl FnOnce(&Deployment) -> Result<Deployment>) -> Result<()> {
        let _one_at_a_time = self.reloading.lock();
        let fresh = read(&self.get()).and_then(|fresh| {
            fresh.site.config.http.check_access(Some(self.address))?;
            Ok(fresh)
        });
        let complaint = |error| format!("{error:#}; the previous site stays in use");
        (self.problems).set(Part::Site, fresh.as_ref().err().map(complaint));
        let fresh = fresh?;
        info!("the site was read again: {}", fresh.summary());
        self.put_in_use(fresh);
        Ok(())
    }

    fn put_in_use(&self, fresh: Deployment) {
        self.problems.set(Part::Model, fresh.model_problem.clone());
        self.deployment.send_replace(Arc::new(fresh));
    }
}
