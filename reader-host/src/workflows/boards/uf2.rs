//! UF2, the file format that a board's boot drive accepts.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use plils_site::read_bytes;

/// The size of a block.
pub const BLOCK_BYTES: usize = 512;
/// The words that open every block.
pub const MAGIC: [u32; 2] = [0x0a32_4655, 0x9e5d_5157];
/// The flash that a block fills.
pub const DATA_BYTES: usize = 256;

const MAX_FILE_MB: u64 = 32;
// A block's fields, by their place among its words.
const FLAGS: usize = 2;
const ADDRESS: usize = 3;
const LENGTH: usize = 4;
const NUMBER: usize = 5;
const COUNT: usize = 6;
const FAMILY: usize = 7;
const DATA: usize = 8;
const END: usize = 127;
const HAS_FAMILY: u32 = 0x2000;
const END_MAGIC: u32 = 0x0ab1_6f30;

/// A kind of chip.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Family {
    /// Its number in a block.
    pub id: u32,
    name: &'static str,
}

/// The chip of a Pico.
pub const RP2040: Family = Family {
    id: 0xe48b_ff56,
    name: "RP2040",
};
/// The same for an nRF52840, but only for its application. Its boot loader has another number.
pub const NRF52840: Family = Family {
    id: 0xada5_2840,
    name: "nRF52840",
};

/// One piece of flash, with where it goes.
#[derive(Clone)]
pub struct Block(pub [u8; BLOCK_BYTES]);

impl Block {
    /// The block that puts `data` at `address`, and leaves the rest of its flash erased.
    pub fn new(family: Family, address: u32, data: &[u8]) -> Self {
        let mut block = Self([0; BLOCK_BYTES]);
        for (field, value) in [
            (0, MAGIC[0]),
            (1, MAGIC[1]),
            (FLAGS, HAS_FAMILY),
            (ADDRESS, address),
            (LENGTH, DATA_BYTES as u32),
            (FAMILY, family.id),
            (END, END_MAGIC),
        ] {
            block.set(field, value);
        }
        block.0[4 * DATA..][..DATA_BYTES].fill(0xff);
        block.0[4 * DATA..][..data.len()].copy_from_slice(data);
        block
    }

    /// Whether it is a block at all.
    pub fn is_valid(&self) -> bool {
        [self.get(0), self.get(1)] == MAGIC
    }

    /// Where in flash it goes.
    pub fn address(&self) -> u32 {
        self.get(ADDRESS)
    }

    /// What it puts there.
    pub fn data(&self) -> &[u8] {
        &self.0[4 * DATA..][..DATA_BYTES]
    }

    fn get(&self, field: usize) -> u32 {
        u32::from_le_bytes(self.0.as_chunks().0[field])
    }

    fn set(&mut self, field: usize, value: u32) {
        self.0.as_chunks_mut().0[field] = value.to_le_bytes();
    }
}

/// The blocks of the image at `path`. They are checked, because a board silently ignores an image that
/// is not for it, and waits for ever for the rest of a short one.
pub fn read(path: &Path, family: Family) -> Result<Vec<Block>> {
    let bytes = read_bytes(path, MAX_FILE_MB)?;
    parse(&bytes, family).with_context(|| path.display().to_string())
}

fn parse(bytes: &[u8], Family { id, name }: Family) -> Result<Vec<Block>> {
    let (blocks, rest) = bytes.as_chunks();
    let blocks = Vec::from_iter(blocks.iter().copied().map(Block));
    ensure!(!blocks.is_empty(), "this is not a UF2 image");
    for block in &blocks {
        ensure!(block.is_valid(), "this is not a UF2 image");
        ensure!(block.get(FAMILY) == id, "this image is not for an {name}");
        ensure!(
            block.get(COUNT) as usize == blocks.len() && rest.is_empty(),
            "this image is cut short"
        );
    }
    Ok(blocks)
}

/// Makes `blocks` those of one file. A board restarts once it has had them all.
pub fn number(blocks: &mut [Block]) {
    let count = blocks.len() as u32;
    for (block, number) in blocks.iter_mut().zip(0..) {
        block.set(NUMBER, number);
        block.set(COUNT, count);
    }
}
