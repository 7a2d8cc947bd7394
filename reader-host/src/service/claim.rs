//! Marks a site folder as served, so that one reader writes its history and commands can find it.

use std::fs::{self, File, TryLockError};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::{Path, PathBuf};

use crate::tracking::history;

/// Locked while a reader runs. The system unlocks it however the reader ends.
const LOCK: &str = ".reader.lock";
/// Apart from the lock, since Windows lets nobody read a locked file.
const ADDRESS: &str = ".reader.address";

/// The address of the reader that serves the site in `folder` on this machine, if one does.
pub fn running_at(folder: &Path) -> Option<SocketAddr> {
    let lock = File::open(folder.join(LOCK)).ok()?;
    if !matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)) {
        return None;
    }
    let mut address = last_address(folder)?;
    match address {
        _ if !address.ip().is_unspecified() => {}
        SocketAddr::V4(_) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        SocketAddr::V6(_) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
    }
    Some(address)
}

/// Where the site in `folder` is served, or was last.
pub(super) fn last_address(folder: &Path) -> Option<SocketAddr> {
    fs::read_to_string(folder.join(ADDRESS)).ok()?.parse().ok()
}

pub(super) enum Claim {
    /// Another reader has it.
    Taken(PathBuf),
    /// With no lock, the folder cannot be written, and history will say why.
    Held {
        folder: PathBuf,
        _lock: Option<File>,
    },
}

impl Claim {
    pub fn take(folder: &Path, address: SocketAddr) -> Self {
        let lock = File::create(folder.join(LOCK)).ok();
        if let Some(Err(TryLockError::WouldBlock)) = lock.as_ref().map(File::try_lock) {
            return Self::Taken(folder.to_owned());
        }
        _ = fs::write(folder.join(ADDRESS), address.to_string());
        Self::Held {
            folder: folder.to_owned(),
            _lock: lock,
        }
    }

    /// Where this reader may keep history.
    pub fn history_path(&self) -> Option<PathBuf> {
        match self {
            Self::Held { folder, .. } => Some(folder.join(history::FILE_NAME)),
            Self::Taken(_) => None,
        }
    }

    /// Says so if another reader has the site.
    pub fn rival(&self) -> Option<String> {
        let Self::Taken(folder) = self else {
            return None;
        };
        Some(format!(
            "another `plils run` already serves {}",
            folder.display()
        ))
    }
}
