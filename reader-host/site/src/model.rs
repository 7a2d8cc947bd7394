//! `model.plils`: a trained model, versioned, checksummed and complete in itself.
//!
//! The file is the 8 bytes `PLILSMDL`, the format version as a little-endian `u32`, the postcard
//! forms of a [`StoredModel`] and an optional [`StoredPlan`], from version 2 on that of the model's
//! findings, from version 3 on that of its floors, from version 4 on that of its rooms, from version 5
//! on that of its anchors' power levels, and a little-endian CRC-32 of all that.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use crc::{CRC_32_ISO_HDLC, Crc};
use plils_engine::{
    InvalidModel, Model, StoredFindings, StoredFloors, StoredLevels, StoredModel, StoredRooms,
};
use plils_protocol::schedule::Plan;
use serde::{Deserialize, Serialize};

use crate::trainings::{self, Training};
use crate::{Change, holds_other_than, read_bytes, write_atomically};
use serde::de::DeserializeOwned;

const MAGIC: &[u8; 8] = b"PLILSMDL";
const VERSION: u32 = 5;
const CHECKSUM: Crc<u32> = Crc::<u32>::new(&CRC_32_ISO_HDLC);
const MAX_FILE_MB: u64 = 2000;

/// Where [`ModelFile::replace`] keeps the model that was at `path`.
pub fn previous_path(path: &Path) -> PathBuf {
    path.with_extension("previous.plils")
}

/// A number that is the same for two models that locate alike, within one run.
pub fn digest(model: &Model) -> Result<u64> {
    let bytes = postcard::to_stdvec(&model.to_stored())?;
    Ok(BuildHasherDefault::<DefaultHasher>::new().hash_one(bytes))
}

/// A number that tells the anchors and the maps of a model from others, in any run. Zones may change
/// without it.
pub(crate) fn checksum_of_maps(model: &Model) -> Result<u32> {
    let (model, _, floors, ..) = model.to_stored();
    Ok(CHECKSUM.checksum(&postcard::to_stdvec(&(model, floors))?))
}

/// The radio plan in versions 1 to 5 of the file. Never edit it: a change is a new version.
#[derive(Serialize, Deserialize)]
struct StoredPlan {
    network: u16,
    slots: u8,
    channels: Vec<u8>,
    uplink_channels: [u8; 4],
    window_ms: u16,
    frame_parts: u8,
}

impl StoredPlan {
    fn of(plan: &Plan) -> Self {
        Self {
            network: plan.network,
            slots: plan.slots,
            channels: plan.channels.to_vec(),
            uplink_channels: plan.uplink_channels,
            window_ms: plan.window_ms,
            frame_parts: plan.frame_parts,
        }
    }

    fn load(self) -> Result<Plan> {
        let channels = self.channels.as_slice().try_into().ok();
        Ok(Plan {
            network: self.network,
            slots: self.slots,
            channels: channels.context("its radio plan has too many channels")?,
            uplink_channels: self.uplink_channels,
            window_ms: self.window_ms,
            frame_parts: self.frame_parts,
        })
    }
}

/// What a model file holds.
#[derive(Clone, Debug)]
pub struct ModelFile {
    /// The model.
    pub model: Model,
    /// The nRF24 settings of the site when it was trained. Models of ranges have none.
    pub radio: Option<Plan>,
    /// How it came about, which is kept beside the file and not in it.
    pub training: Option<Training>,
}

impl ModelFile {
    /// Reads the file at `path`.
    pub fn read(path: &Path) -> Result<Self> {
        let bytes = read_bytes(path, MAX_FILE_MB)?;
        Ok(Self {
            training: trainings::of_model(path, checksum_of(&bytes)),
            ..Self::decode(&bytes).with_context(|| path.display().to_string())?
        })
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
        let mut logged = Vec::new();
        if path.is_file() {
            let old = read_bytes(path, MAX_FILE_MB)?;
            if old != bytes {
                change.write(&previous_path(path), |file| Ok(file.write_all(&old)?))?;
                let checksum = checksum_of(&old);
                logged.extend(trainings::of_model(path, checksum).map(|it| (checksum, it)));
            }
        }
        logged.extend(self.training.clone().map(|it| (checksum_of(&bytes), it)));
        trainings::stage(&mut change, path, logged)?;
        change.write(path, |file| Ok(file.write_all(&bytes)?))?;
        change.commit()
    }

    fn encode(&self) -> Result<Vec<u8>> {
        let head = [&MAGIC[..], &VERSION.to_le_bytes()].concat();
        let (model, findings, floors, rooms, levels) = self.model.to_stored();
        let radio = self.radio.as_ref().map(StoredPlan::of);
        let mut bytes =
            postcard::to_extend(&(model, radio, findings, floors, rooms, levels), head)?;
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
        let ((model, radio), rest): ((StoredModel, Option<StoredPlan>), _) =
            postcard::take_from_bytes(payload).context(TOO_NEW)?;
        let (findings, rest) = part::<StoredFindings>(version >= 2, rest).context(TOO_NEW)?;
        let (floors, rest) = part::<StoredFloors>(version >= 3, rest).context(TOO_NEW)?;
        let (rooms, rest) = part::<StoredRooms>(version >= 4, rest).context(TOO_NEW)?;
        let (levels, _) = part::<StoredLevels>(version >= 5, rest).context(TOO_NEW)?;
        let model = match Model::from_stored((model, findings, floors, rooms, levels)) {
            Err(InvalidModel::UnknownMethod) => bail!(TOO_NEW),
            model => model.context(DAMAGED)?,
        };
        let radio = radio.map(StoredPlan::load).transpose().context(DAMAGED)?;
        Ok(Self {
            model,
            radio,
            training: None,
        })
    }
}

/// The next part of a file and what follows it, or the default if its version has no such part.
fn part<T: Default + DeserializeOwned>(
    is_there: bool,
    bytes: &[u8],
) -> postcard::Result<(T, &[u8])> {
    if is_there {
        postcard::take_from_bytes(bytes)
    } else {
        Ok((T::default(), bytes))
    }
}

fn checksum_of(file: &[u8]) -> u32 {
    file.last_chunk().map_or(0, |end| u32::from_le_bytes(*end))
}
