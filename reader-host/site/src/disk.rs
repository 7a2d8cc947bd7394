//! Whole-file reads with a size limit, and writes that happen completely or not at all.

use std::fs::File;
use std::io::{BufWriter, Read, Write};
use std::path::Path;
use std::time::SystemTime;

use anyhow::{Context, Result, bail, ensure};
use atomic_write_file::OpenOptions;

/// Changes whenever a file does. It is `None` for one that is absent or empty.
pub(crate) type Stamp = Option<(u64, SystemTime)>;

pub(crate) fn stamp(path: &Path) -> Stamp {
    let metadata = path.metadata().ok().filter(|it| it.len() > 0)?;
    Some((metadata.len(), metadata.modified().ok()?))
}

/// Reads a file of at most `limit_mb` megabytes.
pub fn read_bytes(path: &Path, limit_mb: u64) -> Result<Vec<u8>> {
    let read = || {
        let (file, limit) = (File::open(path)?, limit_mb * 1_000_000);
        let too_large = format!("it is larger than the limit of {limit_mb} MB");
        ensure!(file.metadata()?.len() <= limit, too_large);
        // A pipe has no length to check beforehand.
        let mut bytes = Vec::new();
        file.take(limit + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= limit, too_large);
        Ok(bytes)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// Reads UTF-8, or UTF-16 with a byte order mark, of at most `limit_mb` megabytes.
pub fn read_text(path: &Path, limit_mb: u64) -> Result<String> {
    let bytes = read_bytes(path, limit_mb)?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if malformed {
        let offset = text.find(char::REPLACEMENT_CHARACTER).unwrap_or_default();
        bail!(
            "{}, line {}: this is not UTF-8 text; save the file as UTF-8 (in Excel: \"CSV UTF-8\")",
            path.display(),
            line_at(&text, offset)
        );
    }
    Ok(text.into_owned())
}

/// The number, from 1, of the line that holds byte `offset`. Lines end in LF, CR or both.
pub(super) fn line_at(text: &str, offset: usize) -> usize {
    let bytes = text.as_bytes();
    let ends_line = |&at: &usize| match bytes[at] {
        b'\n' => true,
        b'\r' => bytes.get(at + 1) != Some(&b'\n'),
        _ => false,
    };
    1 + (0..offset).filter(ends_line).count()
}

/// Replaces the file with what `fill` writes. If anything fails, the old file stays.
pub fn write_atomically(
    path: &Path,
    fill: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    write_with(&OpenOptions::new(), path, fill)
}

/// Does the same for a secret. On Unix, only the file's owner can read it, even while it is written.
pub(crate) fn write_privately(path: &Path, text: &str) -> Result<()> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    {
        use atomic_write_file::unix::OpenOptionsExt as _;
        use std::os::unix::fs::OpenOptionsExt as _;
        options.mode(0o600).preserve_mode(false);
    }
    write_with(&options, path, |file| Ok(file.write_all(text.as_bytes())?))
}

/// A rename would put a file in the place of a device or a pipe, and not write to that.
pub(crate) fn check_replaceable(path: &Path) -> Result<()> {
    ensure!(!path.is_dir(), "it is a folder");
    ensure!(path.is_file() || !path.exists(), "it is a device or a pipe");
    Ok(())
}

fn write_with(
    options: &OpenOptions,
    path: &Path,
    fill: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    let write = || {
        check_replaceable(path)?;
        let mut file = BufWriter::new(options.open(path)?);
        fill(&mut file)?;
        let file = file.into_inner().map_err(|error| error.into_error())?;
        anyhow::Ok(file.commit()?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Whether the file at `path` holds something, and does not start with `signature`.
pub fn holds_other_than(path: &Path, signature: &[u8]) -> Result<bool> {
    let mut start = Vec::new();
    if path.is_file() {
        File::open(path)
            .and_then(|file| file.take(signature.len() as u64).read_to_end(&mut start))
            .with_context(|| format!("cannot read {}", path.display()))?;
    }
    Ok(!signature.starts_with(&start))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_write_leaves_the_old_file_alone() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("kept");
        write_atomically(&path, |file| Ok(file.write_all(b"old")?)).unwrap();
        let failed = write_atomically(&path, |file| {
            file.write_all(&[b'x'; 100_000])?;
            bail!("interrupted")
        });
        assert!(failed.is_err());
        assert_eq!(read_text(&path, 1).unwrap(), "old");
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }
}
