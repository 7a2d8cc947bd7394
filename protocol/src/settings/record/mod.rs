//! The record that keeps a board's settings in flash.
//!
//! Its bytes must never change. A later layout gets another version, and firmware goes on reading
//! the earlier ones. The fields are packed by hand, since a bare target has no room for postcard.

mod v1;

pub use self::v1::KeylessRecord;
use super::{Identity, Pace, Settings};
use crate::bits::{BitReader, BitWriter};
use crate::key::checksum;
use crate::schedule::Plan;
use crate::{Key, ReferenceId, TagId};

/// The size of a settings record.
pub const RECORD_BYTES: usize = 64;

const VERSION: u8 = 2;
const BODY_BYTES: usize = RECORD_BYTES - 2;

const FORGOTTEN: u8 = 0;
const REFERENCE: u8 = 1;
const TARGET: u8 = 2;
const RECEIVER: u8 = 3;

/// Settings as they are kept in flash.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// Counts the writes, so that the newer of two records is known.
    pub generation: u32,
    /// `None` once the board has been told to forget them.
    pub settings: Option<(Settings, Key)>,
}

impl Record {
    /// The version, the fields, zeros, and a checksum in the last two bytes.
    pub fn encode(&self) -> [u8; RECORD_BYTES] {
        let mut bytes = [0; RECORD_BYTES];
        let (body, stored) = bytes.split_at_mut(BODY_BYTES);
        let mut writer = BitWriter::new(body);
        writer.put(VERSION.into(), 8);
        writer.put(self.generation, 32);
        if let Some((settings, key)) = &self.settings {
            let Settings {
                serial,
                identity,
                plan,
                revision,
            } = settings;
            writer.bytes(&match *identity {
                Identity::Reference { slot, .. } => [REFERENCE, slot, 0],
                Identity::Target { pace, .. } => [TARGET, pace.sweeps, pace.report_every],
                Identity::Receiver { .. } => [RECEIVER, 0, 0],
            });
            writer.put(identity.number().into(), 16);
            writer.put(*serial, 32);
            writer.put(*revision, 32);
            writer.bytes(&key.0);
            writer.put(plan.network.into(), 16);
            writer.bytes(&plan.uplink_channels);
            plan.write(&mut writer);
        }
        stored.copy_from_slice(&checksum(body).to_le_bytes());
        bytes
    }

    /// The record in `bytes`, unless they are erased, half written or of another version.
    pub fn decode(bytes: &[u8; RECORD_BYTES]) -> Option<Self> {
        let mut reader = BitReader::new(body(bytes, VERSION, checksum)?);
        let generation = reader.take(32);
        let ([role, first, second], id) = (reader.array(), reader.u16());
        let identity = match role {
            FORGOTTEN => {
                return Some(Self {
                    generation,
                    settings: None,
                });
            }
            REFERENCE => Identity::Reference {
                id: ReferenceId::new(id)?,
                slot: first,
            },
            TARGET => Identity::Target {
                id: TagId(id),
                pace: Pace {
                    sweeps: first,
                    report_every: second,
                },
            },
            RECEIVER => Identity::Receiver { id },
            _ => return None,
        };
        let (serial, revision, key) = (reader.take(32), reader.take(32), Key(reader.array()));
        let (network, uplink_channels) = (reader.u16(), reader.array());
        let plan = Plan::read(&mut reader, network, uplink_channels);
        let settings = Settings {
            serial,
            identity,
            plan,
            revision,
        };
        Some(Self {
            generation,
            settings: Some((settings, key)),
        })
    }
}

/// What follows the version in a record of that `version`, if it is intact.
fn body(bytes: &[u8; RECORD_BYTES], version: u8, checksum: impl Fn(&[u8]) -> u16) -> Option<&[u8]> {
    let [body @ .., low, high] = bytes;
    let is_intact = checksum(body) == u16::from_le_bytes([*low, *high]);
    (is_intact && body[0] == version).then_some(&body[1..])
}
