//! What a board heard of the references around it, packed tightly.
//!
//! Air time next to a receiver is what limits a network, and most references are heard only at
//! their strongest levels. So an entry gives its id as the step from the one before, then its MRPL,
//! and then only the counts from that level up, each no wider than `sent` needs.

use heapless::Vec;

use crate::bits::{BitReader, BitWriter};
use crate::packet::PacketError;
use crate::{Level, ReferenceId};

/// The most references in a message.
pub const MAX_ENTRIES: usize = 30;

const COUNT_BITS: u32 = 5;
const MRPL_BITS: u32 = 2;

/// The references that were heard, by rising id.
pub type Entries = Vec<Entry, MAX_ENTRIES>;

/// What was heard of one reference.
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
}

/// Writes `entries`, which are at most [`MAX_ENTRIES`], by rising id. No count is written as more
/// than `sent`, although two boards with one id can be heard more often than one sends.
pub(crate) fn write(writer: &mut BitWriter, entries: &[Entry], sent: u8) {
    writer.put(entries.len() as u32, COUNT_BITS);
    let mut previous = 0;
    for entry in entries {
        // Elias's gamma code: as many zeros as the step has bits after its first, a one, and those.
        let step = u32::from(entry.reference.get().wrapping_sub(previous));
        let extra_bits = width(step >> 1);
        writer.put(1 << extra_bits, extra_bits + 1);
        writer.put(step, extra_bits);
        previous = entry.reference.get();

        let mrpl = entry.mrpl().unwrap_or(Level::Zero).index();
        writer.put(mrpl as u32, MRPL_BITS);
        for &count in entry.heard.iter().skip(mrpl) {
            writer.put(count.min(sent).into(), width(sent.into()));
        }
    }
}

/// Reads entries that name no reference twice and have no count above `sent`.
pub(crate) fn read(reader: &mut BitReader, sent: u8) -> Result<Entries, PacketError> {
    let (mut entries, mut id) = (Entries::new(), 0);
    for _ in 0..reader.take(COUNT_BITS) {
        let zeros = (0..ReferenceId::BITS).take_while(|_| reader.take(1) == 0);
        let extra_bits = zeros.count() as u32;
        id += (1 << extra_bits | reader.take(extra_bits)) as u16;
        let reference = ReferenceId::new(id).ok_or(PacketError::Field("reference id"))?;
        let (mrpl, mut heard) = (reader.take(MRPL_BITS) as usize, [0; 4]);
        heard[mrpl..].fill_with(|| reader.take(width(sent.into())) as u8);
        if heard.iter().any(|&count| count > sent) {
            return Err(PacketError::Field("count"));
        }
        let entry = Entry { reference, heard };
        (entries.push(entry)).map_err(|_| PacketError::Field("length"))?;
    }
    Ok(entries)
}

/// The bits that `value` needs. A Cortex-M0 has no instruction for it, and this is the least code.
fn width(value: u32) -> u32 {
    (0..u16::BITS).take_while(|bits| value >> bits > 0).count() as u32
}
