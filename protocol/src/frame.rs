//! The MRPL frame, which tells what a target heard in one window.
//!
//! A frame has 256 bytes, in eight packets. Those that would hold nothing are not sent, and two
//! usually hold all.

use crate::counts::{self, Entries, Entry};
use crate::hop::MAX_PARTS;
use crate::message::{Kind, Message, Opened};
use crate::packet::{PACKET_BYTES, PacketError};
use crate::settings::Pace;
use crate::tick::{Epoch, Tick};
use crate::{Key, ReferenceId, TagId};

/// The size of a whole frame.
pub const FRAME_BYTES: usize = MAX_PARTS as usize * PACKET_BYTES;

const ENTRIES_PER_PART: usize = 4;
const HEAD_ENTRIES: usize = 2;

/// How many references a frame reports on, if the plan's `frame_parts` is `parts`, at least one.
pub const fn capacity(parts: u8) -> usize {
    ENTRIES_PER_PART * parts as usize - HEAD_ENTRIES
}

/// The least `frame_parts` with which a frame reports on `entries` references.
pub const fn parts_for(entries: usize) -> usize {
    (entries + HEAD_ENTRIES).div_ceil(ENTRIES_PER_PART)
}

/// What tells one frame from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FrameId {
    /// The sender.
    pub tag: TagId,
    /// Counts the sender's frames, wrapping. It starts from the number of the window, so that a
    /// target that restarts does not repeat itself.
    pub sequence: u16,
    /// The sender's [`Settings::board_mark`](crate::settings::Settings::board_mark).
    pub board_mark: u8,
}

/// Everything in a frame but its entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Head {
    /// The sender and sequence number.
    pub id: FrameId,
    /// The time stamp: the first tick after the counting.
    pub tick: Tick,
    /// The supply voltage, or 0 if the board cannot measure it.
    pub battery_mv: u16,
    /// Packets listened for, from each reference at each level.
    pub sent: u8,
    /// Whether more references were heard than the frame holds.
    pub cut: bool,
    /// An id that two different boards were heard to use.
    pub clash: Option<ReferenceId>,
    /// The sender's pace, as it is set.
    pub pace: Pace,
    /// How often the target has had to restart its radio, wrapping.
    pub recoveries: u8,
    /// How many tries to hand over the frame before this one failed.
    pub retries: u8,
}

impl Head {
    /// Makes `message` the frame with these `entries`, which are by rising id. It has yet to be sealed.
    pub fn draft(&self, entries: &[Entry], message: &mut Message) {
        let (id, pace) = (self.id, self.pace);
        message.draft((Kind::FRAME, id.tag.0, self.tick), |writer| {
            writer.put(id.sequence.into(), 16);
            writer.put(self.battery_mv.into(), 16);
            writer.bytes(&[
                id.board_mark,
                self.sent,
                pace.sweeps,
                pace.report_every,
                self.recoveries,
                self.retries,
            ]);
            writer.put(
                self.clash.map_or(0, ReferenceId::get).into(),
                ReferenceId::BITS,
            );
            writer.put(self.cut.into(), 1);
            counts::write(writer, entries, self.sent);
        })
    }
}

/// A whole frame.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    /// The sender, the time and the rest.
    pub head: Head,
    /// The references heard.
    pub entries: Entries,
}

impl Frame {
    /// The frame as a message.
    pub fn seal(&self, epoch: Epoch, key: &Key) -> Message {
        Message::sealed(epoch, key, |it| self.head.draft(&self.entries, it))
    }

    /// Reads a frame. It names no reference twice and has no count above `sent`, which is at least 1.
    pub fn read(message: &Opened) -> Result<Self, PacketError> {
        let mut reader = message.body(Kind::FRAME)?;
        let (sequence, battery_mv) = (reader.u16(), reader.u16());
        let [board_mark, sent, sweeps, report_every, recoveries, retries] = reader.array();
        if sent == 0 {
            return Err(PacketError::Field("count"));
        }
        let head = Head {
            id: FrameId {
                tag: TagId(message.label.origin),
                sequence,
                board_mark,
            },
            tick: message.label.tick,
            battery_mv,
            sent,
            clash: ReferenceId::new(reader.take(ReferenceId::BITS) as u16),
            cut: reader.take(1) == 1,
            pace: Pace {
                sweeps,
                report_every,
            },
            recoveries,
            retries,
        };
        let entries = counts::read(&mut reader, sent)?;
        reader.finish().map(|()| Self { head, entries })
    }
}
