//! The writer's hold on a file that users may move, copy or replace at any time.
//!
//! SQLite keeps recent changes in a log that it finds by the file's name. A file that is moved or
//! copied leaves them behind, and one that takes its name has them written into it. So the log is
//! emptied after each change, and the file is looked at before each.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rusqlite::config::DbConfig;

use super::copiers::Copiers;
use super::{History, HistoryError};

/// A file that another program has changed is left alone until it has been still for this long.
const SETTLING: Duration = Duration::from_secs(1);

/// What a file's metadata shows. To read it would cost this process its locks on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct FileState {
    inode: u64,
    bytes: u64,
    modified: Option<SystemTime>,
}

impl FileState {
    fn at(path: &Path) -> Option<Self> {
        let metadata = fs::metadata(path).ok()?;
        Some(Self {
            #[cfg(unix)]
            inode: std::os::unix::fs::MetadataExt::ino(&metadata),
            // Elsewhere an open file cannot be moved or deleted.
            #[cfg(not(unix))]
            inode: 0,
            bytes: metadata.len(),
            modified: metadata.modified().ok(),
        })
    }
}

fn inode(state: Option<FileState>) -> Option<u64> {
    state.map(|state| state.inode)
}

/// Why the file may not hold what was last written to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Opening {
    /// It has just been opened.
    Fresh,
    /// Another program has changed or replaced it.
    Changed,
}

#[derive(Debug)]
struct Open {
    history: History,
    state: Option<FileState>,
    log_inode: Option<u64>,
    copiers: Copiers,
    /// The connection's count of changed rows when the log was last empty.
    flushed_changes: u64,
    /// Changes when another connection writes.
    data_version: i64,
}

/// The history at one path, whichever file is there.
#[derive(Debug)]
pub struct Store {
    path: PathBuf,
    open: Option<Open>,
    /// What another program has made of the file, and the uptime at which that was first seen.
    changed: Option<(Option<FileState>, Duration)>,
    opening: Option<Opening>,
}

impl Store {
    /// Opens nothing yet.
    pub fn new(path: PathBuf) -> Self {
        Self {
            path,
            open: None,
            changed: None,
            opening: None,
        }
    }

    /// Where the file is, or would be.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The file that is at the path now, or a new one. [`Self::flush`] must follow any change.
    pub fn history(&mut self, uptime: Duration) -> Result<&mut History, HistoryError> {
        self.let_go_if_changed();
        if let Some((seen, since)) = &mut self.changed {
            let state = FileState::at(&self.path);
            if state != *seen || *since > uptime {
                (*seen, *since) = (state, uptime);
            }
            if uptime < *since + SETTLING {
                return Err(HistoryError::Changing);
            }
            self.changed = None;
        }
        let open = match self.open.take() {
            Some(open) => open,
            None => self.connect()?,
        };
        let open = self.open.insert(open);
        let data_version = open.history.pragma("data_version")?;
        if std::mem::replace(&mut open.data_version, data_version) != data_version {
            self.opening = Some(Opening::Changed);
        }
        Ok(&mut open.history)
    }

    /// Tells once of each opening.
    pub fn take_opening(&mut self) -> Option<Opening> {
        self.opening.take()
    }

    /// Makes the file whole by itself, and says whether that could be done.
    pub fn flush(&mut self) -> Result<bool, HistoryError> {
        self.let_go_if_changed();
        let Some(open) = &mut self.open else {
            return Ok(false);
        };
        if FileState::at(&beside(&open.history, "-wal")).is_some_and(|log| log.bytes == 0) {
            return Ok(true);
        }
        let outcome = open.history.flush();
        // A file that has taken the name meanwhile must still show as a change.
        let state = FileState::at(&self.path);
        if inode(state) == inode(open.state) {
            open.state = state;
        }
        if let Ok(true) = outcome {
            open.flushed_changes = open.history.db.total_changes();
        }
        outcome
    }

    /// The same, unless the file is being copied and so must stay as it is.
    pub fn flush_unless_copied(&mut self, uptime: Duration) -> Result<bool, HistoryError> {
        let is_copied = self.open.as_mut().is_some_and(|open| {
            (open.copiers).are_busy(open.state.map_or(0, |state| state.bytes), uptime)
        });
        Ok(!is_copied && self.flush()?)
    }

    /// Closes the file until it is next asked for.
    pub fn close(&mut self) {
        self.let_go_if_changed();
        self.open = None;
    }

    fn connect(&mut self) -> Result<Open, HistoryError> {
        let history = History::create(&self.path)?;
        // Then only `flush` changes the file, and any other change is another program's.
        history.db.pragma_update(None, "wal_autocheckpoint", 0)?;
        let data_version = history.pragma("data_version")?;
        self.opening = self.opening.max(Some(Opening::Fresh));
        Ok(Open {
            state: FileState::at(&self.path),
            log_inode: inode(FileState::at(&beside(&history, "-wal"))),
            copiers: Copiers::of(&self.path),
            flushed_changes: history.db.total_changes(),
            data_version,
            history,
        })
    }

    fn let_go_if_changed(&mut self) {
        let state = FileState::at(&self.path);
        let Some(open) = self.open.take_if(|open| open.state != state) else {
            return;
        };
        (self.changed, self.opening) = (Some((state, Duration::MAX)), Some(Opening::Changed));
        let db = &open.history.db;
        if inode(state) != inode(open.state) {
            // The connection still reaches the file that was moved.
            _ = open.history.checkpoint();
        } else if db.total_changes() != open.flushed_changes {
            // What is in the log was meant for contents that are gone.
            _ = db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true);
        } else {
            return;
        }
        let files = ["-wal", "-shm"].map(|suffix| beside(&open.history, suffix));
        let is_own_log = inode(FileState::at(&files[0])) == open.log_inode;
        drop(open);
        if is_own_log {
            _ = files.map(fs::remove_file);
        }
    }
}

/// The path of one of SQLite's own files, which lie beside the real file and not a link to it.
fn beside(history: &History, suffix: &str) -> PathBuf {
    format!("{}{suffix}", history.db.path().unwrap_or_default()).into()
}
