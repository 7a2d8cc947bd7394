//! Fixes, events and alerts in an SQLite file in the site folder.
//!
//! One reader writes it, while any number of commands and requests read.

mod alerts;
mod copiers;
mod deliveries;
mod erase;
mod expiry;
mod filter;
mod floors;
mod inspection;
mod moment;
mod query;
mod scan;
mod search;
mod store;
mod write;

use std::path::{Path, PathBuf};
use std::time::Duration;

pub use deliveries::Delivery;
pub use erase::Erasure;
pub use expiry::Limits;
pub use filter::{Filter, Kinds};
pub use floors::Floors;
pub use inspection::Inspection;
pub use query::{Dwell, LastPlace, StoredFix};
use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior};
pub use scan::{NumberedFix, StoredTag};
pub use search::Search;
pub use store::{Opening, Store};
pub use write::{Record, WATCHED_MS};

/// The file's name in a site folder.
pub const FILE_NAME: &str = "history.sqlite";

/// What makes each format from the one before.
const MIGRATIONS: [&str; 4] = [
    include_str!("schema/1.sql"),
    include_str!("schema/2.sql"),
    include_str!("schema/3.sql"),
    include_str!("schema/4.sql"),
];
const VERSION: usize = MIGRATIONS.len();
/// "Plls", which tells this file from another program's database.
const APPLICATION_ID: i32 = 0x506c_6c73;
/// How long another program's transaction is waited for.
const BUSY_TIMEOUT: Duration = Duration::from_secs(5);
/// Rows changed or checked at a time, so that new events never wait long.
const CHUNK: i64 = 10_000;

/// Why history could not be read or written.
#[derive(Debug, thiserror::Error)]
pub enum HistoryError {
    /// There is no file.
    #[error("{} does not exist; `plils run` keeps history there", .0.display())]
    Missing(PathBuf),
    /// A later release wrote the file.
    #[error(
        "{} has history format {found}, and this release reads up to {VERSION}; update Plils",
        path.display()
    )]
    Newer {
        /// The file.
        path: PathBuf,
        /// Its format.
        found: usize,
    },
    /// Some other program's database has the file's name.
    #[error("{} is not a Plils history; move it away", .0.display())]
    Foreign(PathBuf),
    /// The file cannot be opened.
    #[error("{}: {cause}", path.display())]
    Open {
        /// The file.
        path: PathBuf,
        /// SQLite's complaint.
        cause: rusqlite::Error,
    },
    /// The file's contents make no sense.
    #[error("{0}")]
    Damaged(String),
    /// An erased tag's old pages cannot be overwritten yet.
    #[error(
        "the tag is deleted, but its data is still on the disk, since another program is reading \
         {FILE_NAME}; close that program and erase the tag again"
    )]
    StillOnDisk,
    /// The writer has been waiting for the disk for long.
    #[error("the disk of {FILE_NAME} does not answer; check it, and try again")]
    Hung,
    /// Another program is writing a file in its place.
    #[error("{FILE_NAME} is being replaced; try again in a moment")]
    Changing,
    /// SQLite failed: the disk is full, or the file is damaged.
    #[error(transparent)]
    Database(#[from] rusqlite::Error),
}

impl HistoryError {
    /// Whether the file is damaged, so that trying again will not help.
    pub fn is_damage(&self) -> bool {
        match self {
            Self::Damaged(_) => true,
            Self::Open { cause, .. } | Self::Database(cause) => matches!(
                cause.sqlite_error_code(),
                Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase)
            ),
            _ => false,
        }
    }
}

/// One connection to a site's history.
#[derive(Debug)]
pub struct History {
    db: Connection,
    /// The file's format, which is an earlier one until a reader has served it.
    version: usize,
    /// Tells apart the fixes of one millisecond.
    serial: u16,
}

impl History {
    /// Opens a history in the present format, and starts one if there is none.
    pub fn create(path: &Path) -> Result<Self, HistoryError> {
        Self::connect(path, OpenFlags::SQLITE_OPEN_CREATE, |history| {
            Ok(history.upgrade()?)
        })
    }

    /// Opens a history that exists, and leaves its format as it is.
    pub fn open(path: &Path) -> Result<Self, HistoryError> {
        let missing = || HistoryError::Missing(path.to_owned());
        if !path.exists() {
            return Err(missing());
        }
        Self::connect(path, OpenFlags::empty(), |history| {
            (history.version > 0).then_some(()).ok_or_else(missing)
        })
    }

    /// Writes all that it holds at this moment into a new file, while others go on writing.
    pub fn copy_to(&self, path: &Path) -> Result<(), HistoryError> {
        let name = path
            .to_str()
            .ok_or_else(|| rusqlite::Error::InvalidPath(path.to_owned()))?;
        self.db.execute("VACUUM INTO ?1", [name])?;
        Ok(())
    }

    /// Moves the write-ahead log into the file and empties it. Says false, without waiting, if
    /// another connection still needs it.
    pub fn flush(&self) -> Result<bool, HistoryError> {
        // A checkpoint that waits for readers shuts out writers meanwhile.
        self.db.busy_timeout(Duration::ZERO)?;
        let outcome = self.checkpoint();
        self.db.busy_timeout(BUSY_TIMEOUT)?;
        Ok(outcome?)
    }

    fn checkpoint(&self) -> rusqlite::Result<bool> {
        let sql = "PRAGMA wal_checkpoint(TRUNCATE)";
        let busy: bool = self.db.query_one(sql, [], |row| row.get(0))?;
        Ok(!busy)
    }

    fn pragma(&self, name: &str) -> rusqlite::Result<i64> {
        self.db.pragma_query_value(None, name, |row| row.get(0))
    }

    fn connect(
        path: &Path,
        flags: OpenFlags,
        prepare: impl FnOnce(&mut Self) -> Result<(), HistoryError>,
    ) -> Result<Self, HistoryError> {
        let flags = flags | OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connect = || {
            let mut db = Connection::open_with_flags(path, flags)?;
            // Every transaction writes, so it waits for the lock at its start.
            db.set_transaction_behavior(TransactionBehavior::Immediate);
            db.busy_timeout(BUSY_TIMEOUT)?;
            let version = version(&db, path)?;
            // NORMAL keeps the file sound through a power cut. Where people were must not linger
            // in free pages once it is deleted.
            db.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON;")?;
            let mut history = Self {
                db,
                version,
                serial: 0,
            };
            prepare(&mut history).map(|()| history)
        };
        connect().map_err(|error| match error {
            HistoryError::Database(cause) => HistoryError::Open {
                path: path.to_owned(),
                cause,
            },
            error => error,
        })
    }

    fn upgrade(&mut self) -> rusqlite::Result<()> {
        if self.version == 0 {
            self.db.execute_batch("PRAGMA auto_vacuum = INCREMENTAL")?;
        }
        // Each time, since a backup made by `VACUUM INTO` has no write-ahead log.
        self.db.execute_batch("PRAGMA journal_mode = WAL")?;
        if self.version < VERSION {
            self.db.execute_batch(&format!(
                "BEGIN IMMEDIATE;
                 {}
                 PRAGMA application_id = {APPLICATION_ID};
                 PRAGMA user_version = {VERSION};
                 COMMIT;",
                MIGRATIONS[self.version..].concat()
            ))?;
            self.version = VERSION;
        }
        Ok(())
    }
}

/// The file's format, or 0 if it is empty.
fn version(db: &Connection, path: &Path) -> Result<usize, HistoryError> {
    let number = |pragma| db.pragma_query_value(None, pragma, |row| row.get::<_, i32>(0));
    let is_empty = "SELECT count(*) = 0 FROM sqlite_schema";
    match (number("application_id")?, number("user_version")? as usize) {
        (APPLICATION_ID, found @ 1..=VERSION) => Ok(found),
        (APPLICATION_ID, found) => {
            let path = path.to_owned();
            Err(HistoryError::Newer { path, found })
        }
        _ if db.query_one(is_empty, [], |row| row.get(0))? => Ok(0),
        _ => Err(HistoryError::Foreign(path.to_owned())),
    }
}

#[cfg(test)]
mod tests;
