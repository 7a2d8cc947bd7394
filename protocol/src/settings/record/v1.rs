//! Version 1 of the record, which is in postcard's encoding and has no key.

use crc::{CRC_16_IBM_SDLC, Crc};
use serde::Deserialize;

use super::RECORD_BYTES;
use crate::schedule::Plan;
use crate::settings::{Identity, Pace, Settings};
use crate::{ReferenceId, TagId};

static CRC16: Crc<u16> = Crc::<u16>::new(&CRC_16_IBM_SDLC);

/// Settings that a board was given before sites had keys. It keeps its identity from them, and
/// stays off the air until it is given the key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeylessRecord {
    /// Counts the writes, so that the newer of two records is known.
    pub generation: u32,
    /// `None` if the board was told to forget them.
    pub settings: Option<Settings>,
}

impl KeylessRecord {
    /// The record in `bytes`, unless they are erased, half written or of another version.
    pub fn decode(bytes: &[u8; RECORD_BYTES]) -> Option<Self> {
        let (generation, settings): (u32, Option<SettingsV1>) =
            postcard::from_bytes(super::body(bytes, 1, |body| CRC16.checksum(body))?).ok()?;
        Some(Self {
            generation,
            settings: settings.map(SettingsV1::load),
        })
    }
}

#[derive(Deserialize)]
struct SettingsV1 {
    serial: u32,
    identity: IdentityV1,
    #[serde(with = "PlanV1")]
    plan: Plan,
}

impl SettingsV1 {
    fn load(self) -> Settings {
        Settings {
            serial: self.serial,
            identity: match self.identity {
                IdentityV1::Reference { id, slot } => Identity::Reference { id, slot },
                IdentityV1::Target { id, pace, .. } => Identity::Target { id, pace },
                IdentityV1::Receiver { id } => Identity::Receiver { id },
            },
            plan: self.plan,
            revision: 0,
        }
    }
}

#[derive(Deserialize)]
enum IdentityV1 {
    Reference {
        id: ReferenceId,
        slot: u8,
    },
    Target {
        id: TagId,
        /// It was always the id less one.
        _uplink_slot: u16,
        #[serde(with = "PaceV1")]
        pace: Pace,
    },
    Receiver {
        id: u16,
    },
}

#[derive(Deserialize)]
#[serde(remote = "Pace")]
struct PaceV1 {
    sweeps: u8,
    report_every: u8,
}

#[derive(Deserialize)]
#[serde(remote = "Plan")]
struct PlanV1 {
    network: u16,
    slots: u8,
    channels: heapless::Vec<u8, 8>,
    uplink_channels: [u8; 4],
    window_ms: u16,
    frame_parts: u8,
}
