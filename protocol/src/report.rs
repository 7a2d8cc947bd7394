//! A reference's account of itself and of its links, which it sends once in each link period.

use crate::ReferenceId;
use crate::counts::{self, Entries, Entry};
use crate::link::Suspects;
use crate::message::{Kind, Message, Opened};
use crate::packet::PacketError;
use crate::route::Route;
use crate::tick::Tick;

/// The most links in a report, which keeps it within three packets nearly always.
pub const MAX_LINKS: usize = 20;

/// What a reference has been through since its last report.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Workload {
    /// Messages that it has handed on.
    pub relayed: u16,
    /// Tries to do so that were not acknowledged.
    pub retries: u16,
    /// Messages that it dropped, because its queue was full or they had grown too old.
    pub dropped: u16,
    /// Beacons that it left out, because it could not start them in time.
    pub late_beacons: u16,
    /// Restarts of its radio.
    pub recoveries: u16,
}

/// Everything in a report but its links.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Health {
    /// The sender.
    pub reference: ReferenceId,
    /// When the report was made.
    pub tick: Tick,
    /// The sender's [`Settings::board_mark`](crate::settings::Settings::board_mark).
    pub board_mark: u8,
    /// The firmware's major, minor and patch version.
    pub firmware: [u8; 3],
    /// Its slot in a round.
    pub slot: u8,
    /// Its way to a receiver.
    pub route: Route,
    /// What it has been through.
    pub workload: Workload,
    /// Trouble heard on the air.
    pub suspects: Suspects,
    /// Packets listened for, from each neighbour at each level. It is 0 in a report without links,
    /// which comes before a whole link period has passed.
    pub sent: u8,
    /// Whether more neighbours were heard than the report holds.
    pub cut: bool,
}

impl Health {
    /// Makes `message` the report with these `links`, which are by rising id. It has yet to be sealed.
    pub fn draft(&self, links: &[Entry], message: &mut Message) {
        let (work, suspects) = (self.workload, self.suspects);
        message.draft((Kind::REPORT, self.reference.get(), self.tick), |writer| {
            writer.bytes(&self.firmware);
            writer.bytes(&[self.board_mark, self.slot, self.sent]);
            writer.put(self.route.to_bits(), Route::BITS);
            for count in [
                work.relayed,
                work.retries,
                work.dropped,
                work.late_beacons,
                work.recoveries,
            ] {
                // Most are zero, and then take one bit.
                writer.put((count > 0).into(), 1);
                writer.put(count.into(), if count > 0 { 16 } else { 0 });
            }
            for id in [suspects.clash, suspects.other_plan, suspects.other_key] {
                writer.put(id.map_or(0, ReferenceId::get).into(), ReferenceId::BITS);
            }
            writer.put(self.cut.into(), 1);
            counts::write(writer, links, self.sent);
        })
    }
}

/// A whole report.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    /// How the reference is doing.
    pub health: Health,
    /// What it heard of its neighbours.
    pub links: Entries,
}

impl Report {
    /// Reads a report. It names no neighbour twice and has no count above `sent`.
    pub fn read(message: &Opened) -> Result<Self, PacketError> {
        let mut reader = message.body(Kind::REPORT)?;
        let (firmware, [board_mark, slot, sent]) = (reader.array(), reader.array());
        let route = Route::from_bits(reader.take(Route::BITS));
        let [relayed, retries, dropped, late_beacons, recoveries] = [(); 5].map(|()| {
            let bits = 16 * reader.take(1);
            reader.take(bits) as u16
        });
        let [clash, other_plan, other_key] =
            [(); 3].map(|()| ReferenceId::new(reader.take(ReferenceId::BITS) as u16));
        let health = Health {
            reference: ReferenceId::new(message.label.origin)
                .ok_or(PacketError::Field("reference id"))?,
            tick: message.label.tick,
            board_mark,
            firmware,
            slot,
            route,
            workload: Workload {
                relayed,
                retries,
                dropped,
                late_beacons,
                recoveries,
            },
            suspects: Suspects {
                clash,
                other_plan,
                other_key,
            },
            sent,
            cut: reader.take(1) == 1,
        };
        let links = counts::read(&mut reader, sent)?;
        reader.finish().map(|()| Self { health, links })
    }
}
