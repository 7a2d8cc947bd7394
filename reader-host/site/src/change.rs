//! Changes to several files of one folder, which happen whole or not at all.
//!
//! The new files are written and synced in a hidden folder. Renaming that folder commits the
//! change, and its files are then moved into place. If the program dies before the rename, nothing
//! has changed. If it dies after, whoever next reads or changes the site finishes the moves, which
//! need no more room on the disk. A lock keeps readers out meanwhile, and other writers throughout.
//!
//! Adding to the end of a long file must not cost a copy of it. So what will be added is noted
//! first, and if only a part of that is found after a crash, the part is cut off again.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use crate::disk::check_replaceable;
use anyhow::{Context, Result};

const LOCK: &str = ".plils.lock";
const STAGED: &str = ".plils-staged";
const COMMITTED: &str = ".plils-committed";
const APPENDING: &str = ".plils-appending";

/// The sole right to change a folder's files. Dropping it before [`Self::commit`] changes nothing.
///
/// While it lives, the same thread must not call [`read_whole`] on the folder, or begin another.
#[derive(Debug)]
pub struct Change {
    folder: PathBuf,
    _lock: File,
}

impl Change {
    /// Waits until nobody else reads or changes `folder`.
    pub fn begin(folder: &Path) -> Result<Self> {
        // A bare file name has an empty parent.
        let folder = Some(folder).filter(|it| !it.as_os_str().is_empty());
        let folder = folder.unwrap_or(Path::new(".")).to_owned();
        let path = folder.join(LOCK);
        // Another user may have made it, and locking needs no right to write.
        let lock = File::create(&path).or_else(|error| File::open(&path).or(Err(error)));
        let lock = (lock.and_then(|file| file.lock().map(|()| file)))
            .with_context(|| format!("cannot write in {}", folder.display()))?;
        let change = Self {
            folder,
            _lock: lock,
        };
        change.discard();
        (change
            .undo_part_appended()
            .and_then(|()| change.finish_interrupted()))
        .with_context(|| {
            let folder = change.folder.display();
            format!("a change to {folder} was interrupted, and cannot be finished")
        })?;
        Ok(change)
    }

    /// Begins a change to the folder that holds `path`.
    pub fn beside(path: &Path) -> Result<Self> {
        Self::begin(path.parent().unwrap_or(path))
    }

    /// Will replace the folder's file at `path` with what `fill` writes.
    pub fn write(
        &mut self,
        path: &Path,
        fill: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<()> {
        let write = || {
            check_replaceable(path)?;
            fs::create_dir_all(self.folder.join(STAGED))?;
            let file = File::create(self.staged(path))?;
            if let Ok(old) = path.metadata() {
                keep_access(&file, &old)?;
            }
            let mut file = BufWriter::new(file);
            fill(&mut file)?;
            let file = file.into_inner().map_err(|error| error.into_error())?;
            anyhow::Ok(file.sync_all()?)
        };
        write().with_context(|| format!("cannot write {}", path.display()))
    }

    /// Will keep `NAME.csv`, as it is now, in `NAME.original.csv` or under a numbered name.
    pub fn keep_original(&mut self, path: &Path) -> Result<()> {
        self.write(&name_for_original(path), |copy| {
            io::copy(&mut File::open(path)?, copy)?;
            Ok(())
        })
    }

    /// Where the new content of `path` waits.
    pub fn staged(&self, path: &Path) -> PathBuf {
        let name = path.file_name().unwrap_or_default();
        self.folder.join(STAGED).join(name)
    }

    /// The files that have been written so far, where they will be.
    pub(crate) fn written(&self) -> Vec<PathBuf> {
        let entries = self.folder.join(STAGED).read_dir().into_iter().flatten();
        let place = |entry: fs::DirEntry| self.folder.join(entry.file_name());
        entries.flatten().map(place).collect()
    }

    /// Puts all that was written in place. The folder stays locked until the change is dropped.
    pub fn commit(&mut self) -> Result<()> {
        let folder = self.folder.display().to_string();
        (self.seal()).with_context(|| format!("cannot write in {folder}"))?;
        self.move_into_place().with_context(|| {
            format!("the change is saved, and takes effect once {folder} can be written again")
        })
    }

    /// Adds all of `bytes` to the end of the folder's file at `path` at once, or none of them.
    pub fn append(&mut self, path: &Path, bytes: &[u8]) -> Result<()> {
        let append = || {
            let mut file = self.note_append(path, bytes)?;
            file.write_all(bytes)?;
            file.sync_all()
        };
        (append().and(self.undo_part_appended()))
            .with_context(|| format!("cannot write {}", path.display()))
    }

    /// Opens the file at its end, once that place and `bytes` are safe in a note of its name.
    fn note_append(&self, path: &Path, bytes: &[u8]) -> io::Result<File> {
        let file = File::options().create(true).append(true).open(path)?;
        let notes = self.folder.join(APPENDING);
        fs::create_dir(&notes)?;
        let mut note = File::create(notes.join(path.file_name().unwrap_or_default()))?;
        note.write_all(&[&file.metadata()?.len().to_le_bytes(), bytes].concat())?;
        note.sync_all()?;
        sync_folder(&notes)?;
        sync_folder(&self.folder)?;
        Ok(file)
    }

    /// Cuts off nothing but a beginning of what was noted, so an edit made since is safe.
    fn undo_part_appended(&self) -> io::Result<()> {
        let notes = self.folder.join(APPENDING);
        if !notes.exists() {
            return Ok(());
        }
        for entry in notes.read_dir()? {
            let entry = entry?;
            let (note, path) = (fs::read(entry.path())?, self.folder.join(entry.file_name()));
            let Some((start, bytes)) = note.split_first_chunk().filter(|_| path.exists()) else {
                continue;
            };
            let (start, mut end) = (u64::from_le_bytes(*start), Vec::new());
            let mut file = File::options().read(true).write(true).open(path)?;
            file.seek(SeekFrom::Start(start))?;
            file.read_to_end(&mut end)?;
            if (1..bytes.len()).contains(&end.len()) && bytes.starts_with(&end) {
                file.set_len(start)?;
                file.sync_all()?;
            }
        }
        fs::remove_dir_all(notes)
    }

    /// After this, the change will happen.
    fn seal(&self) -> io::Result<()> {
        let staged = self.folder.join(STAGED);
        fs::create_dir_all(&staged)?;
        sync_folder(&staged)?;
        fs::rename(staged, self.folder.join(COMMITTED))?;
        sync_folder(&self.folder)
    }

    /// Each committed file that is not in place yet, with its place.
    fn pending_moves(&self) -> io::Result<Vec<(PathBuf, PathBuf)>> {
        let entries = self.folder.join(COMMITTED).read_dir()?;
        let with_place = |entry: fs::DirEntry| (entry.path(), self.folder.join(entry.file_name()));
        entries.map(|entry| entry.map(with_place)).collect()
    }

    fn move_into_place(&self) -> io::Result<()> {
        for (new, place) in self.pending_moves()? {
            fs::rename(new, place)?;
        }
        sync_folder(&self.folder)?;
        fs::remove_dir(self.folder.join(COMMITTED))
    }

    fn finish_interrupted(&self) -> io::Result<()> {
        if !self.folder.join(COMMITTED).exists() {
            return Ok(());
        }
        let modified = |path: &Path| path.metadata().and_then(|it| it.modified()).ok();
        for (new, place) in self.pending_moves()? {
            if modified(&place) > modified(&new) {
                let kept = name_for_original(&place);
                fs::rename(&place, &kept)?;
                tracing::warn!(
                    "{} was edited after a change to it was interrupted; the change is finished \
                     now, and the edited file is {}",
                    place.display(),
                    kept.display()
                );
            }
        }
        self.move_into_place()
    }

    /// What cannot be removed is in nobody's way until the next change, which then fails.
    fn discard(&self) {
        _ = fs::remove_dir_all(self.folder.join(STAGED));
    }
}

impl Drop for Change {
    fn drop(&mut self) {
        self.discard();
    }
}

/// Calls `read` when no change to `folder` is half done. Reading leaves no file behind, and needs no
/// right to write unless a change has to be finished.
pub fn read_whole<T>(folder: &Path, read: impl Fn() -> Result<T>) -> Result<T> {
    let path = folder.join(LOCK);
    let is_interrupted = || {
        [COMMITTED, APPENDING]
            .iter()
            .any(|it| folder.join(it).exists())
    };
    if !path.exists() && !is_interrupted() {
        // Nothing has ever been changed here, unless the first change began meanwhile.
        let outcome = read();
        if !path.exists() {
            return outcome;
        }
    }
    // Where files cannot be locked, no change can begin either.
    let shared = File::open(&path).and_then(|file| file.lock_shared().map(|()| file));
    if is_interrupted() {
        drop(shared);
        let _finished = Change::begin(folder)?;
        return read();
    }
    read()
}

fn name_for_original(path: &Path) -> PathBuf {
    let extension = path.extension().unwrap_or_default().to_string_lossy();
    let mut copy = path.with_extension(format!("original.{extension}"));
    for number in 2.. {
        if !copy.exists() {
            break;
        }
        copy = path.with_extension(format!("original-{number}.{extension}"));
    }
    copy
}

/// `site.toml` may hold secrets, and a service may own it.
fn keep_access(file: &File, old: &fs::Metadata) -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        // Only root may give a file away, but anyone may keep a group that they are in.
        _ = fchown(file, Some(old.uid()), Some(old.gid()))
            .or_else(|_| fchown(file, None, Some(old.gid())));
    }
    if file.metadata()?.permissions() != old.permissions() {
        file.set_permissions(old.permissions())?;
    }
    Ok(())
}

/// Makes renames outlast a power cut. Windows has no such call.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(unix) {
        File::open(folder)?.sync_all()?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::thread;
    use std::time::{Duration, SystemTime};

    use tempfile::TempDir;

    use super::*;

    const NAMES: [&str; 3] = ["a.csv", "b.csv", "c.toml"];

    fn staged(folder: &Path, text: &str) -> Change {
        let mut change = Change::begin(folder).unwrap();
        for name in NAMES {
            let fill = |file: &mut dyn Write| Ok(file.write_all(text.as_bytes())?);
            change.write(&folder.join(name), fill).unwrap();
        }
        change
    }

    fn old_folder() -> TempDir {
        let folder = TempDir::new().unwrap();
        for name in NAMES {
            fs::write(folder.path().join(name), "old").unwrap();
        }
        folder
    }

    fn texts(folder: &Path) -> [String; 3] {
        let text = |name| fs::read_to_string(folder.join(name)).unwrap();
        read_whole(folder, || Ok(NAMES.map(text))).unwrap()
    }

    /// Ends a change as `kill -9` does: its lock goes, and its files stay.
    fn kill(change: Change) {
        change._lock.unlock().unwrap();
        std::mem::forget(change);
    }

    #[test]
    fn a_kill_at_any_step_leaves_all_of_the_change_or_none() {
        let folder = old_folder();
        kill(staged(folder.path(), "never"));
        assert_eq!(texts(folder.path()), ["old"; 3]);
        Change::begin(folder.path()).unwrap().commit().unwrap();
        assert_eq!(texts(folder.path()), ["old"; 3]);

        for moved in 0..=NAMES.len() {
            let folder = old_folder();
            let change = staged(folder.path(), "new");
            change.seal().unwrap();
            for (new, place) in &change.pending_moves().unwrap()[..moved] {
                fs::rename(new, place).unwrap();
            }
            kill(change);
            assert_eq!(texts(folder.path()), ["new"; 3]);
            assert_eq!(folder.path().read_dir().unwrap().count(), NAMES.len() + 1);
        }
    }

    #[test]
    fn a_kill_while_appending_leaves_all_of_the_rows_or_none() {
        for (written, expected) in [
            ("", "old"),
            (",1,", "old"),
            (",1,2", "old,1,2"),
            ("!", "old!"),
        ] {
            let folder = old_folder();
            let change = Change::begin(folder.path()).unwrap();
            let file = change.note_append(&folder.path().join("a.csv"), b",1,2");
            file.unwrap().write_all(written.as_bytes()).unwrap();
            kill(change);
            assert_eq!(texts(folder.path())[0], expected);
        }
    }

    #[test]
    fn a_full_disk_changes_nothing_and_leaves_nothing() {
        let folder = old_folder();
        let mut change = staged(folder.path(), "new");
        let full = |_: &mut dyn Write| Err(io::Error::from(io::ErrorKind::StorageFull).into());
        let error = change.write(&folder.path().join("d.csv"), full);
        assert!(error.unwrap_err().to_string().contains("d.csv"));
        drop(change);
        assert_eq!(texts(folder.path()), ["old"; 3]);
        assert_eq!(folder.path().read_dir().unwrap().count(), NAMES.len() + 1);
    }

    #[test]
    fn an_edit_made_after_a_kill_is_kept() {
        let folder = old_folder();
        let change = staged(folder.path(), "new");
        change.seal().unwrap();
        kill(change);
        let mut edited = File::create(folder.path().join("c.toml")).unwrap();
        edited.write_all(b"by hand").unwrap();
        let later = SystemTime::now() + Duration::from_secs(60);
        edited.set_modified(later).unwrap();
        assert_eq!(texts(folder.path()), ["new"; 3]);
        let kept = fs::read_to_string(folder.path().join("c.original.toml"));
        assert_eq!(kept.unwrap(), "by hand");
    }

    #[test]
    fn a_reader_never_sees_half_of_a_change() {
        let folder = old_folder();
        let folder = folder.path();
        thread::scope(|scope| {
            let writers = ["x", "y"].map(|name| {
                scope.spawn(move || {
                    (0..10).try_for_each(|n| staged(folder, &format!("{name}{n}")).commit())
                })
            });
            while !writers.iter().all(|writer| writer.is_finished()) {
                let [a, b, c] = texts(folder);
                assert!(a == b && b == c, "{a} {b} {c}");
            }
            for writer in writers {
                writer.join().unwrap().unwrap();
            }
        });
    }

    #[cfg(unix)]
    #[test]
    fn a_private_file_stays_private() {
        use std::os::unix::fs::PermissionsExt;
        let folder = old_folder();
        let path = folder.path().join("c.toml");
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
        staged(folder.path(), "new").commit().unwrap();
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
}
