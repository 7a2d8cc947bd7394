//! `model.plils`: a trained model, versioned, checksummed and complete in itself.
//!
//! The file is the 8 bytes `PLILSMDL`, the format version as a little-endian `u32`, the postcard
//! form of [`ModelFile`], from version 2 on that of the model's findings, and a little-endian CRC-32 of all that.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use crc::{CRC_32_ISO_HDLC, Crc};
use plils_engine::Model;
use plils_protocol::schedule::Plan;
use serde::{Deserialize, Serialize};

use crate::{Change, holds_other_than, read_bytes, write_atomically};

const MAGIC: &[u8; 8] = b"PLILSMDL";
const VERSION: u32 = 2;
const CHECKSUM: Crc<u32> = Crc::<u32>::new(&CRC_32_ISO_HDLC);
const MAX_FILE_MB: u64 = 2000;

/// Where [`ModelFile::replace`] keeps the model that was at `path`.
pub fn previous_path(path: &Path) -> PathBuf {
    path.with_extension("previous.plils")
}

/// What a model file holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ModelFile {
    /// The model.
    pub model: Model,
    /// The nRF24 settings of the site when it was trained. Models of ranges have none.
    pub radio: Option<Plan>,
}

impl ModelFile {
    /// Reads the file at `path`.
    pub fn read(path: &Path) -> Result<Self> {
        Self::decode(&read_bytes(path, MAX_FILE_MB)?).with_context(|| path.display().to_string())
    }

    /// Writes to `path`, where it replaces nothing but a model.
    pub fn write(&self, path: &Path) -> Result<()> {
        ensure!(
            !holds_other_than(path, MAGIC)?,
            "{} exists and is not a model; choose another name",
            path.display()
        );
        let bytes = self.encode()?;
        write_atomically(path, |file| Ok(file.write_all(&bytes)?))
    }

    /// Writes to `path`, and keeps a different model that was there, to go back to.
    pub fn replace(&self, path: &Path) -> Result<()> {
        let (mut change, bytes) = (Change::beside(path)?, self.encode()?);
        if path.is_file() {
            let old = read_bytes(path, MAX_FILE_MB)?;
            if old != bytes {
                change.write(&previous_path(path), |file| Ok(file.write_all(&old)?))?;
            }
        }
        change.write(path, |file| Ok(file.write_all(&bytes)?))?;
        change.commit()
    }

    /// A number that is the same for two models that locate alike, within one run.
    pub fn digest(&self) -> Result<u64> {
        Ok(BuildHasherDefault::<DefaultHasher>::new().hash_one(self.encode()?))
    }

    fn encode(&self) -> Result<Vec<u8>> {
        let head = [&MAGIC[..], &VERSION.to_le_bytes()].concat();
        let mut bytes = postcard::to_extend(&(self, self.model.findings()), head)?;
        bytes.extend(CHECKSUM.checksum(&bytes).to_le_bytes());
        Ok(bytes)
    }

    fn decode(bytes: &[u8]) -> Result<Self> {
        const DAMAGED: &str = "the model file is damaged or cut short; restore it or train again";
        const TOO_NEW: &str = "the model needs a newer Plils than this one";
        let Some(rest) = bytes.strip_prefix(MAGIC) else {
            ensure!(!MAGIC.starts_with(bytes), DAMAGED);
            bail!("this is not a Plils model; `plils train` makes one");
        };
        let (version, rest) = rest.split_first_chunk().context(DAMAGED)?;
        let version = u32::from_le_bytes(*version);
        ensure!(
            version <= VERSION,
            "the model has format version {version}, which is newer than this Plils reads \
             ({VERSION}); upgrade Plils or train again"
        );
        let (payload, stored) = rest.split_last_chunk().context(DAMAGED)?;
        let computed = CHECKSUM.checksum(&bytes[..bytes.len() - stored.len()]);
        ensure!(
            computed == u32::from_le_bytes(*stored),
            "{DAMAGED} (its checksum is wrong)"
        );
        let (file, rest) = postcard::take_from_bytes::<Self>(payload).context(TOO_NEW)?;
        let findings = match version {
            1 => Vec::new(),
            _ => postcard::from_bytes(rest).context(TOO_NEW)?,
        };
        Ok(Self {
            model: file.model.with_findings(findings),
            ..file
        })
    }
}
