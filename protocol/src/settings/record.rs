//! The record that keeps a board's settings in flash.
//!
//! The `V1` types fix its bytes, and must never change. Serde converts between each and the working
//! type that it names as `remote`, by field name and with no copy on a small stack. A working type
//! that gains a field or a variant therefore stops compiling here, instead of changing the format.

use serde::{Deserialize, Serialize};

use super::{Identity, Pace, Settings};
use crate::packet::CRC16;
use crate::schedule::Plan;
use crate::{ReferenceId, TagId};

/// The size of a settings record.
pub const RECORD_BYTES: usize = 64;

/// Opens every record. A later layout gets another number, and firmware goes on reading this one.
const RECORD_VERSION: u8 = 1;

/// Settings as they are kept in flash.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    /// Counts the writes, so that the newer of two records is known.
    pub generation: u32,
    /// `None` once the board has been told to forget them.
    #[serde(with = "OptionalSettingsV1")]
    pub settings: Option<Settings>,
}

impl Record {
    /// The version, the postcard encoding, zeros, and a checksum in the last two bytes.
    pub fn encode(&self) -> Result<[u8; RECORD_BYTES], postcard::Error> {
        let mut bytes = [0; RECORD_BYTES];
        let (body, checksum) = bytes.split_at_mut(RECORD_BYTES - 2);
        postcard::to_slice(&(RECORD_VERSION, self), body)?;
        checksum.copy_from_slice(&CRC16.checksum(body).to_le_bytes());
        Ok(bytes)
    }

    /// The record in `bytes`, unless they are erased, half written or of a later version.
    pub fn decode(bytes: &[u8; RECORD_BYTES]) -> Option<Self> {
        let (body, checksum) = bytes.split_at(RECORD_BYTES - 2);
        if body[0] != RECORD_VERSION || checksum != CRC16.checksum(body).to_le_bytes() {
            return None;
        }
        postcard::from_bytes(&body[1..]).ok()
    }
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Option<Settings>")]
enum OptionalSettingsV1 {
    None,
    Some(#[serde(with = "SettingsV1")] Settings),
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Settings")]
struct SettingsV1 {
    serial: u32,
    #[serde(with = "IdentityV1")]
    identity: Identity,
    #[serde(with = "PlanV1")]
    plan: Plan,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Identity")]
enum IdentityV1 {
    Reference {
        id: ReferenceId,
        slot: u8,
    },
    Target {
        id: TagId,
        uplink_slot: u16,
        #[serde(with = "PaceV1")]
        pace: Pace,
    },
    Receiver {
        id: u16,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Pace")]
struct PaceV1 {
    sweeps: u8,
    report_every: u8,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Plan")]
struct PlanV1 {
    network: u16,
    slots: u8,
    channels: heapless::Vec<u8, 8>,
    uplink_channels: [u8; 4],
    window_ms: u16,
    frame_parts: u8,
}
