//! Fixes and events in an SQLite file in the site folder.
//!
//! One reader writes it, while any number of commands and requests read.

mod query;
mod write;

use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Connection, OpenFlags};

pub use query::{Dwell, Filter, LastPlace, StoredFix};
pub use write::{Limits, Record};

/// The file's name in a site folder.
pub const FILE_NAME: &str = "history.sqlite";

const VERSION: i32 = 1;
/// "Plls", which tells this file from another program's database.
const APPLICATION_ID: i32 = 0x506c_6c73;
const BUSY_TIMEOUT: Duration = Duration::from_secs(5);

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
        found: i32,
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
    /// SQLite failed: the disk is full, or the file is damaged.
    #[error(transparent)]
    Database(#[from] rusqlite::Error),
}

/// One connection to a site's history.
#[derive(Debug)]
pub struct History {
    db: Connection,
    /// Tells apart the fixes of one millisecond.
    serial: u16,
}

impl History {
    /// Opens a history, and starts one if there is none.
    pub fn create(path: &Path) -> Result<Self, HistoryError> {
        Self::connect(path, OpenFlags::SQLITE_OPEN_CREATE)
    }

    /// Opens a history that exists.
    pub fn open(path: &Path) -> Result<Self, HistoryError> {
        if !path.exists() {
            return Err(HistoryError::Missing(path.to_owned()));
        }
        Self::connect(path, OpenFlags::empty())
    }

    fn connect(path: &Path, flags: OpenFlags) -> Result<Self, HistoryError> {
        let flags = flags | OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let opened = Connection::open_with_flags(path, flags).map_err(HistoryError::from);
        match opened.and_then(|db| prepare(db, path)) {
            Ok(db) => Ok(Self { db, serial: 0 }),
            Err(HistoryError::Database(cause)) => Err(HistoryError::Open {
                path: path.to_owned(),
                cause,
            }),
            Err(error) => Err(error),
        }
    }
}

fn prepare(db: Connection, path: &Path) -> Result<Connection, HistoryError> {
    db.busy_timeout(BUSY_TIMEOUT)?;
    let number = |pragma| db.pragma_query_value(None, pragma, |row| row.get::<_, i32>(0));
    match (number("application_id")?, number("user_version")?) {
        (APPLICATION_ID, VERSION) => {}
        (APPLICATION_ID, found) => {
            let path = path.to_owned();
            return Err(HistoryError::Newer { path, found });
        }
        _ if db.query_one("SELECT count(*) = 0 FROM sqlite_schema", [], |r| r.get(0))? => {
            db.execute_batch(&format!(
                "PRAGMA auto_vacuum = INCREMENTAL;
                 PRAGMA journal_mode = WAL;
                 BEGIN IMMEDIATE;
                 {}
                 PRAGMA application_id = {APPLICATION_ID};
                 PRAGMA user_version = {VERSION};
                 COMMIT;",
                include_str!("schema.sql")
            ))?;
        }
        _ => return Err(HistoryError::Foreign(path.to_owned())),
    }
    // NORMAL survives a killed process without waiting on the disk at each commit. Where people
    // were must not linger in free pages once it is deleted.
    db.execute_batch(
        "PRAGMA synchronous = NORMAL;
         PRAGMA secure_delete = ON;
         PRAGMA journal_size_limit = 8000000;",
    )?;
    Ok(db)
}

#[cfg(test)]
mod tests;
