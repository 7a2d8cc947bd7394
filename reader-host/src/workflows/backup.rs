//! A copy of a site's folder that is whole and consistent, although a reader may be running there.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use plils_site::{Site, read_whole, sync_folder};
use tempfile::TempDir;
use walkdir::WalkDir;

use crate::tracking::history::{FILE_NAME, History, HistoryError};

/// What a backup holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Contents {
    /// How many files.
    pub files: usize,
    /// Their size in all.
    pub bytes: u64,
}

/// Copies the site in `folder` to `target`, which must be new or empty, and gets all of it or nothing.
/// A site with a mistake in it is copied as it is.
pub fn back_up(folder: &Path, target: &Path) -> Result<Contents> {
    let (site, target) = (Site::unread(folder), &resolve(target)?);
    let is_site = [
        Site::CONFIG,
        Site::ANCHORS,
        Site::SURVEY,
        Site::MODEL,
        FILE_NAME,
    ];
    ensure!(
        is_site.iter().any(|name| site.existing(name).is_some()),
        "{} has none of a site's files",
        folder.display()
    );
    ensure!(
        !target.exists()
            || target
                .read_dir()
                .is_ok_and(|mut entries| entries.next().is_none()),
        "{} exists and is not an empty folder; a backup replaces nothing, so choose a new name",
        target.display()
    );
    ensure!(
        !target.starts_with(folder.canonicalize()?),
        "{} is inside the site, where each backup would hold all earlier ones; choose a folder outside it",
        target.display()
    );
    let cannot_write = || format!("cannot write {}", target.display());
    // A folder that exists may be the root of another disk.
    let workplace = if target.exists() {
        target
    } else {
        target.parent().unwrap_or(target)
    };
    fs::create_dir_all(workplace).with_context(cannot_write)?;

    // Only its owner can enter it, which keeps secrets safe until they have their own permissions.
    let stage = || TempDir::with_prefix_in(".plils-backup-", workplace).with_context(cannot_write);
    let staged = read_whole(folder, || {
        let staged = stage()?;
        copy_files(folder, staged.path()).map(|()| staged)
    })?;
    copy_history(&folder.join(FILE_NAME), &staged.path().join(FILE_NAME))?;
    let contents = contents(staged.path())?;
    put_in_place(staged, folder, target).with_context(cannot_write)?;
    Ok(contents)
}

/// Where `path` really is, although its last parts may not exist yet.
fn resolve(path: &Path) -> Result<PathBuf> {
    if let Ok(real) = path.canonicalize() {
        return Ok(real);
    }
    let path = std::path::absolute(path)?;
    let parts = path.parent().zip(path.file_name());
    let (parent, name) = parts.with_context(|| format!("{} does not exist", path.display()))?;
    Ok(resolve(parent)?.join(name))
}

/// Links are followed, so that the copy needs nothing but itself.
fn copy_files(folder: &Path, staged: &Path) -> Result<()> {
    let history_files = ["", "-wal", "-shm", "-journal"].map(|it| format!("{FILE_NAME}{it}"));
    // Locks and half-made changes belong to the programs that are at work in the site.
    let is_apart = |name: &str| {
        name.starts_with(".plils")
            || name == ".reader.lock"
            || history_files.iter().any(|it| it == name)
    };
    let entries = WalkDir::new(folder)
        .min_depth(1)
        .follow_links(true)
        .into_iter();
    for entry in
        entries.filter_entry(|it| it.depth() > 1 || !it.file_name().to_str().is_some_and(is_apart))
    {
        let entry = match entry {
            // A link to a port that is unplugged, or a temporary file that has just gone.
            Err(error)
                if error
                    .io_error()
                    .is_some_and(|it| it.kind() == ErrorKind::NotFound) =>
            {
                continue;
            }
            entry => entry?,
        };
        let (from, kind) = (entry.path(), entry.file_type());
        let to = staged.join(from.strip_prefix(folder)?);
        let copied = match (kind.is_dir(), kind.is_file()) {
            (true, _) => fs::create_dir(&to),
            (_, true) => copy_file(from, &to),
            _ => Ok(()),
        };
        match copied {
            Err(error) if error.kind() == ErrorKind::NotFound && !from.exists() => {}
            copied => copied.with_context(|| format!("cannot copy {}", from.display()))?,
        }
    }
    Ok(())
}

fn copy_file(from: &Path, to: &Path) -> io::Result<()> {
    let (mut source, mut copy) = (File::open(from)?, File::create_new(to)?);
    io::copy(&mut source, &mut copy)?;
    finish_file(&copy, &source.metadata()?)
}

/// A model with no note of its training is dated by its file, so the time is kept too.
fn finish_file(copy: &File, original: &fs::Metadata) -> io::Result<()> {
    // A stick or a share may have neither, which must not cost the backup.
    _ = original.modified().and_then(|time| copy.set_modified(time));
    _ = copy.set_permissions(original.permissions());
    copy.sync_all()
}

fn copy_history(from: &Path, to: &Path) -> Result<()> {
    let copy = || {
        match History::open(from) {
            Err(HistoryError::Missing(_)) => return Ok(()),
            history => history?.copy_to(to)?,
        }
        anyhow::Ok(finish_file(
            &File::options().write(true).open(to)?,
            &from.metadata()?,
        )?)
    };
    copy().map_err(|error| {
        let is_damaged = error.downcast_ref().is_some_and(HistoryError::is_damage);
        let advice = if is_damaged {
            "; move it away to back up the rest"
        } else {
            ""
        };
        anyhow!("cannot copy {}: {error:#}{advice}", from.display())
    })
}

fn contents(folder: &Path) -> Result<Contents> {
    let mut contents = Contents::default();
    for entry in WalkDir::new(folder) {
        let metadata = entry?.metadata()?;
        if metadata.is_file() {
            contents.files += 1;
            contents.bytes += metadata.len();
        }
    }
    Ok(contents)
}

fn put_in_place(staged: TempDir, folder: &Path, target: &Path) -> io::Result<()> {
    let permissions = folder.metadata()?.permissions();
    if staged.path().starts_with(target) {
        _ = fs::set_permissions(target, permissions);
        for entry in staged.path().read_dir()?.collect::<io::Result<Vec<_>>>()? {
            fs::rename(entry.path(), target.join(entry.file_name()))?;
        }
    } else {
        _ = fs::set_permissions(&staged, permissions);
        fs::rename(&staged, target)?;
        _ = staged.keep();
    }
    sync_folder(target)?;
    target.parent().map_or(Ok(()), sync_folder)
}
