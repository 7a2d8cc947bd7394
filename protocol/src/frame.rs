//! The MRPL frame: 256 bytes that tell what a target heard in one window.
//!
//! A frame is eight packets, called parts. Each names its frame, so that parts from different
//! copies and receivers can be put together. Parts that would hold nothing are zero and not sent.

use heapless::Vec;

use crate::packet::{
    self, Kind, PACKET_BYTES, Packet, PacketError, bytes_at, put, put_u16, u16_at,
};
use crate::tick::Tick;
use crate::{Level, ReferenceId, TagId};

/// Packets in a whole frame.
pub const MAX_PARTS: u8 = 8;
/// The size of a whole frame.
pub const FRAME_BYTES: usize = MAX_PARTS as usize * PACKET_BYTES;
/// References in a whole frame.
pub const MAX_ENTRIES: usize = capacity(MAX_PARTS);

// Every part.
const TAG: usize = 0;
const SEQUENCE: usize = 2;
const BOARD_MARK: usize = 4;
const INDEX_AND_COUNT: usize = 5;
const BODY: usize = 6;
// The first part, in place of two entries.
const TICK: usize = 6;
const BATTERY: usize = 10;
const SENT: usize = 12;
const FLAGS: usize = 13;
const CLASH: usize = 14;
const REPORT_EVERY: usize = 16;
const RECOVERIES: usize = 17;

const CUT: u8 = 1;
const ENTRY_BYTES: usize = 6;
const CELLS_PER_PART: usize = 4;
const HEAD_CELLS: usize = 2;
/// An entry's first word holds the id below this bit and the MRPL code from it up.
const MRPL_SHIFT: u32 = 12;

/// How many references a frame of `parts` packets, at least one, holds.
pub const fn capacity(parts: u8) -> usize {
    CELLS_PER_PART * parts as usize - HEAD_CELLS
}

/// How many packets a frame with `entries` references takes.
pub const fn parts_for(entries: usize) -> usize {
    (entries + HEAD_CELLS).div_ceil(CELLS_PER_PART)
}

/// What all parts of one frame have in common.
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

/// A part's place in its frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    /// The frame.
    pub frame: FrameId,
    /// Which part this is, below `count`.
    pub index: u8,
    /// How many parts are sent, from 1 to [`MAX_PARTS`].
    pub count: u8,
}

impl Part {
    /// Checks a packet and reads its place.
    pub fn decode(packet: &Packet) -> Result<Self, PacketError> {
        packet::check(Kind::FramePart, packet)?;
        let (index, count) = (packet[INDEX_AND_COUNT] & 0xf, packet[INDEX_AND_COUNT] >> 4);
        if index >= count || count > MAX_PARTS {
            return Err(PacketError::Field("part number"));
        }
        let frame = FrameId {
            tag: TagId(u16_at(packet, TAG)),
            sequence: u16_at(packet, SEQUENCE),
            board_mark: packet[BOARD_MARK],
        };
        Ok(Self {
            frame,
            index,
            count,
        })
    }
}

/// What a target heard of one reference.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    /// The reference.
    pub reference: ReferenceId,
    /// Packets heard at each level, weakest first.
    pub heard: [u8; 4],
}

impl Entry {
    /// The minimum received power level.
    pub fn mrpl(&self) -> Option<Level> {
        Level::ALL
            .into_iter()
            .find(|level| self.heard[level.index()] > 0)
    }

    /// Packets heard at all levels, by which references are ranked.
    pub fn total(&self) -> u16 {
        self.heard.iter().map(|&count| u16::from(count)).sum()
    }

    /// The id with the paper's code for the MRPL: 0 for not heard, then 8, 10, 12 and 14.
    fn first_word(&self) -> u16 {
        self.reference.get() | self.mrpl().map_or(0, |level| 8 + 2 * level as u16) << MRPL_SHIFT
    }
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
    /// Windows until this target's next frame.
    pub report_every: u8,
    /// How often the target has had to restart its radio, wrapping.
    pub recoveries: u8,
}

impl Head {
    /// Part `index` of the frame with these `entries`, of which any past [`MAX_ENTRIES`] are
    /// ignored. A node can thus send a frame without ever holding all 256 bytes.
    pub fn encode_part(&self, entries: &[Entry], index: u8) -> Packet {
        let count = parts_for(entries.len().min(MAX_ENTRIES)) as u8;
        let mut packet = [0; PACKET_BYTES];
        if index >= count {
            return packet;
        }
        put_u16(&mut packet, TAG, self.id.tag.0);
        put_u16(&mut packet, SEQUENCE, self.id.sequence);
        packet[BOARD_MARK] = self.id.board_mark;
        packet[INDEX_AND_COUNT] = count << 4 | index;
        if index == 0 {
            put(&mut packet, TICK, &self.tick.0.to_le_bytes());
            put_u16(&mut packet, BATTERY, self.battery_mv);
            packet[SENT] = self.sent;
            packet[FLAGS] = if self.cut { CUT } else { 0 };
            put_u16(&mut packet, CLASH, self.clash.map_or(0, ReferenceId::get));
            packet[REPORT_EVERY] = self.report_every;
            packet[RECOVERIES] = self.recoveries;
        }
        for (at, number) in entry_cells(index) {
            if let Some(entry) = entries.get(number) {
                put_u16(&mut packet, at, entry.first_word());
                put(&mut packet, at + 2, &entry.heard);
            }
        }
        packet::seal(Kind::FramePart, &mut packet);
        packet
    }
}

/// The offset and the number of each entry that part `index` has room for.
fn entry_cells(index: u8) -> impl Iterator<Item = (usize, usize)> {
    (0..CELLS_PER_PART).filter_map(move |cell| {
        let number = (CELLS_PER_PART * usize::from(index) + cell).checked_sub(HEAD_CELLS)?;
        Some((BODY + ENTRY_BYTES * cell, number))
    })
}

/// A whole frame.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    /// The sender, the time and the rest.
    pub head: Head,
    /// The references heard, strongest first.
    pub entries: Vec<Entry, MAX_ENTRIES>,
}

impl Frame {
    /// The parts that go on the air.
    pub fn parts(&self) -> impl Iterator<Item = Packet> {
        let count = parts_for(self.entries.len()) as u8;
        (0..count).map(|index| self.head.encode_part(&self.entries, index))
    }

    /// All 256 bytes.
    pub fn encode(&self) -> [u8; FRAME_BYTES] {
        let mut bytes = [0; FRAME_BYTES];
        for (place, part) in bytes.as_chunks_mut().0.iter_mut().zip(self.parts()) {
            *place = part;
        }
        bytes
    }

    /// Reads a frame whose parts have been laid in order. A frame that decodes names no reference
    /// twice and has no count above `sent`, which is at least 1.
    pub fn decode(bytes: &[u8; FRAME_BYTES]) -> Result<Self, PacketError> {
        let packets = bytes.as_chunks::<PACKET_BYTES>().0;
        let first = Part::decode(&packets[0])?;
        let mut frame = Self {
            head: decode_head(first.frame, &packets[0])?,
            entries: Vec::new(),
        };
        for (index, packet) in (0..first.count).zip(packets) {
            if Part::decode(packet)? != (Part { index, ..first }) {
                return Err(PacketError::Field("part number"));
            }
            for (at, _) in entry_cells(index).filter(|&(at, _)| u16_at(packet, at) != 0) {
                frame.add(u16_at(packet, at), bytes_at(packet, at + 2))?;
            }
        }
        Ok(frame)
    }

    fn add(&mut self, first_word: u16, heard: [u8; 4]) -> Result<(), PacketError> {
        let reference = ReferenceId::new(first_word % (1 << MRPL_SHIFT))
            .filter(|&id| self.entries.iter().all(|entry| entry.reference != id))
            .ok_or(PacketError::Field("reference id"))?;
        let entry = Entry { reference, heard };
        if heard.iter().any(|&count| count > self.head.sent) {
            return Err(PacketError::Field("count"));
        }
        if entry.first_word() != first_word {
            return Err(PacketError::Field("MRPL"));
        }
        self.entries
            .push(entry)
            .map_err(|_| PacketError::Field("length"))
    }
}

/// A frame whose parts are arriving, in any order and from any copy or receiver.
#[derive(Clone, Debug)]
pub struct Assembly {
    bytes: [u8; FRAME_BYTES],
    /// One bit for each part that has arrived.
    arrived: u8,
}

impl Default for Assembly {
    fn default() -> Self {
        Self {
            bytes: [0; FRAME_BYTES],
            arrived: 0,
        }
    }
}

impl Assembly {
    /// Whether `part` has already arrived.
    pub fn has(&self, part: Part) -> bool {
        self.arrived & 1 << part.index != 0
    }

    /// Adds `packet`, whose place is `part`, and gives the outcome if it was the last one missing.
    pub fn add(&mut self, part: Part, packet: &Packet) -> Option<Result<Frame, PacketError>> {
        if self.has(part) {
            return None;
        }
        self.arrived |= 1 << part.index;
        self.bytes.as_chunks_mut().0[usize::from(part.index)] = *packet;
        (self.arrived.trailing_ones() >= part.count.into()).then(|| Frame::decode(&self.bytes))
    }
}

fn decode_head(id: FrameId, packet: &Packet) -> Result<Head, PacketError> {
    if packet[SENT] == 0 {
        return Err(PacketError::Field("count"));
    }
    Ok(Head {
        id,
        tick: Tick(u32::from_le_bytes(bytes_at(packet, TICK))),
        battery_mv: u16_at(packet, BATTERY),
        sent: packet[SENT],
        cut: packet[FLAGS] & CUT != 0,
        clash: ReferenceId::new(u16_at(packet, CLASH)),
        report_every: packet[REPORT_EVERY],
        recoveries: packet[RECOVERIES],
    })
}
