//! The parts of a running reader, for the outputs that draw on several of them.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use plils_site::Baseline;
use tokio::sync::{RwLock, watch};

use super::archive::{Archive, Opened, Writer};
use super::deployment::{Current, Deployment};
use super::feed::Feed;
use super::inbox::Inbox;
use super::journal::Journal;
use super::network::Network;
use super::outputs::webhooks::Progress;
use super::problems::Problems;
use super::reception::Reception;
use super::shutdown::Shutdown;
use super::tag_table::TagTable;
use crate::ingest::time::{Clock, Moment};
use crate::tracking::history::HistoryError;

/// Handles to the parts of a reader. It has no state of its own, and each part guards its own.
pub struct Reader {
    pub(super) clock: Clock,
    /// Whether it is to end.
    pub shutdown: Shutdown,
    pub(super) problems: Problems,
    /// The site, model and inputs in use.
    pub deployment: Arc<Current>,
    /// Fixes, changes and observations as they happen.
    pub feed: Feed,
    pub(super) journal: Arc<Journal>,
    /// Each tag as it is now.
    pub tags: Arc<TagTable>,
    pub(super) reception: Arc<Reception>,
    pub(super) network: Network,
    pub(super) inbox: Inbox,
    /// The links against which the locator tells changes. Only their growth is announced.
    pub(super) baseline: watch::Sender<Option<Baseline>>,
    pub(super) archive: Arc<Archive>,
    pub(super) webhooks: Progress,
    /// Read-locked by each erasure, which clears its tag from the broker by itself.
    pub(super) erasing: RwLock<()>,
}

impl Reader {
    /// Connects the parts, which go on from what the history at `history_path` holds. It starts no
    /// thread: history is written only as the writer is stepped.
    pub(super) fn new(
        deployment: Deployment,
        address: SocketAddr,
        history_path: Option<PathBuf>,
        clock: Clock,
        now: Moment,
    ) -> Result<(Self, Writer), HistoryError> {
        let (problems, feed) = (Problems::default(), Feed::new());
        let config = &deployment.site.config;
        let opened = Opened::read(history_path, &config.history)?;
        let (has_file, is_enabled) = (opened.store.is_some(), config.history.enabled);
        let journal = Arc::new(Journal::new(
            opened.newest_id,
            now.utc,
            has_file,
            is_enabled,
        ));
        let tags = Arc::new(TagTable::new(config, journal.clone(), feed.clone()));
        tags.resume(opened.tags, opened.episodes, now);
        let webhooks = Progress::new(opened.deliveries, journal.clone());
        let deployment = Arc::new(Current::new(deployment, address, problems.clone()));
        let archive = Arc::new(Archive::new(
            opened.store,
            deployment.clone(),
            journal.clone(),
            tags.clone(),
            clock,
        ));
        let writer = Writer::new(archive.clone(), opened.newest_id, problems.clone());
        let reader = Self {
            clock,
            shutdown: Shutdown::default(),
            reception: Arc::default(),
            network: Network::default(),
            inbox: Inbox::default(),
            erasing: RwLock::default(),
            baseline: watch::Sender::default(),
            problems,
            deployment,
            feed,
            journal,
            tags,
            archive,
            webhooks,
        };
        Ok((reader, writer))
    }
}
