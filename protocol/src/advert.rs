//! How a new plan reaches every board.
//!
//! Each plan that a site has used has a revision, and a board takes up any that is later than its
//! own. Adverts go out on the uplink channels, which no new plan changes, so that a board that was
//! off or out of reach still finds them.

use crate::bits::{BitReader, BitWriter};
use crate::key::Context;
use crate::packet::{self, HEADER_BYTES, Header, Kind, Packet, PacketError};
use crate::schedule::Plan;
use crate::settings::Amendment;
use crate::{Key, Station};

/// The plan in force, or the one that is about to be.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Advert {
    /// Higher for each new plan.
    pub revision: u32,
    /// How long until boards take it up, or 0 if they have.
    pub starts_in_ms: u16,
    /// The plan. Its network and uplink channels are not sent, and stay as each board has them.
    pub plan: Plan,
}

impl Advert {
    /// The packet, as sent by `station`.
    pub fn seal(&self, station: Station, key: &Key) -> Packet {
        let kind = Kind::Advert;
        let mut packet = Header { kind, station }.packet();
        self.write(&mut BitWriter::new(&mut packet[HEADER_BYTES..]));
        packet::seal(&mut packet, key, Context::Packet);
        packet
    }

    /// Checks and reads a packet that a board with the plan `own` has heard.
    pub fn open(packet: &Packet, own: &Plan, key: &Key) -> Result<Self, PacketError> {
        packet::open(packet, Kind::Advert, key, Context::Packet)?;
        Ok(Self::read(
            &mut BitReader::new(&packet[HEADER_BYTES..]),
            own,
        ))
    }

    pub(crate) fn write(&self, writer: &mut BitWriter) {
        writer.put(self.revision, 32);
        writer.put(self.starts_in_ms.into(), 16);
        self.plan.write(writer);
    }

    pub(crate) fn read(reader: &mut BitReader, own: &Plan) -> Self {
        Self {
            revision: reader.take(32),
            starts_in_ms: reader.u16(),
            plan: Plan::read(reader, own.network, own.uplink_channels),
        }
    }
}

impl From<Advert> for Amendment {
    fn from(Advert { revision, plan, .. }: Advert) -> Self {
        Self::Plan { revision, plan }
    }
}
