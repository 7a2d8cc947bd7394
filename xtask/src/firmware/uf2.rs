//! UF2, the file format that a board's boot drive accepts.

/// The family id of the RP2040.
pub const RP2040: u32 = 0xe48b_ff56;
/// That of an nRF52840's application.
pub const NRF52840: u32 = 0xada5_2840;

const BLOCK_BYTES: usize = 512;
const PAGE_BYTES: u32 = 256;
const START_MAGIC: [u32; 2] = [0x0a32_4655, 0x9e5d_5157];
const HAS_FAMILY_ID: u32 = 0x2000;
const END_MAGIC: u32 = 0x0ab1_6f30;

/// The file that writes `flash` at the address `base`, on a chip of `family`.
pub fn encode(flash: &[u8], base: u32, family: u32) -> Vec<u8> {
    let pages = flash.chunks(PAGE_BYTES as usize);
    let count = pages.len() as u32;
    let block = |(page, number): (&[u8], u32)| {
        let address = base + number * PAGE_BYTES;
        let header = [HAS_FAMILY_ID, address, PAGE_BYTES, number, count, family];
        let mut block = START_MAGIC.map(u32::to_le_bytes).concat();
        block.extend(header.map(u32::to_le_bytes).concat());
        block.extend(page);
        block.resize(BLOCK_BYTES - 4, 0);
        block.extend(END_MAGIC.to_le_bytes());
        block
    };
    pages.zip(0..).flat_map(block).collect()
}
