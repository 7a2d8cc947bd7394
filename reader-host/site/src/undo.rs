//! Taking a whole change back.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Seek};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::Change;
use crate::disk::{Stamp, stamp};

/// The files that a change replaced. They are held open, which keeps them without a copy.
#[derive(Debug)]
pub struct Undo {
    /// Each with what it held, unless it is new.
    replaced: Vec<(PathBuf, Option<File>)>,
    /// The files that must still be as the change left them.
    guarded: Vec<(PathBuf, Stamp)>,
}

impl Undo {
    /// Commits `change`. What it does to the file `spared` will not be undone, and a later edit to
    /// the file `expendable` does not stop the rest from being.
    pub(crate) fn commit(change: &mut Change, spared: &Path, expendable: &Path) -> Result<Self> {
        let hold = |path: PathBuf| match File::open(&path) {
            Ok(file) => Ok((path, Some(file))),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok((path, None)),
            Err(error) => Err(error).with_context(|| format!("cannot read {}", path.display())),
        };
        let mut written = change.written();
        written.retain(|path| path.file_name() != spared.file_name());
        let replaced: Vec<_> = (written.into_iter().map(hold)).collect::<Result<_>>()?;
        change.commit()?;
        let guarded = (replaced.iter().map(|(path, _)| path))
            .filter(|path| path.file_name() != expendable.file_name())
            .map(|path| (path.clone(), stamp(path)))
            .collect();
        Ok(Self { replaced, guarded })
    }

    /// Whether undoing would lose nothing that has been done since.
    pub fn is_possible(&self) -> bool {
        (self.guarded.iter()).all(|(path, then)| stamp(path) == *then)
    }

    /// Puts the files back as they were.
    pub fn apply(&self) -> Result<()> {
        let Some((first, _)) = self.replaced.first() else {
            return Ok(());
        };
        let mut change = Change::beside(first)?;
        ensure!(
            self.is_possible(),
            "the site or its survey has changed since, so this can no longer be undone"
        );
        for (path, old) in &self.replaced {
            if let Some(mut old) = old.as_ref() {
                old.rewind()?;
                change.write(path, |file| Ok(io::copy(&mut old, file).map(drop)?))?;
            }
        }
        change.commit()?;
        for (path, _) in self.replaced.iter().filter(|(_, old)| old.is_none()) {
            fs::remove_file(path).with_context(|| format!("cannot delete {}", path.display()))?;
        }
        Ok(())
    }
}
