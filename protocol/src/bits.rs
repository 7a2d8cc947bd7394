//! Fields of any width, packed lowest bit first. Whole bytes thus come out little-endian.

use crate::packet::PacketError;

/// Fills bytes that start as zeros. What does not fit is dropped.
pub(crate) struct BitWriter<'a> {
    bytes: &'a mut [u8],
    written_bits: usize,
}

impl<'a> BitWriter<'a> {
    pub(crate) fn new(bytes: &'a mut [u8]) -> Self {
        Self {
            bytes,
            written_bits: 0,
        }
    }

    /// Appends the lowest `bits` bits of `value`.
    #[inline(never)]
    pub(crate) fn put(&mut self, value: u32, bits: u32) {
        for bit in 0..bits {
            if let Some(byte) = self.bytes.get_mut(self.written_bits / 8) {
                *byte |= (((value >> bit) & 1) as u8) << (self.written_bits % 8);
            }
            self.written_bits += 1;
        }
    }

    #[inline(never)]
    pub(crate) fn bytes(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.put(byte.into(), 8));
    }

    /// How many bytes have been begun.
    pub(crate) fn len(&self) -> usize {
        self.written_bits.div_ceil(8)
    }
}

/// Reads what a [`BitWriter`] wrote. Past the end it reads zeros, which [`BitReader::finish`] reports.
pub(crate) struct BitReader<'a> {
    bytes: &'a [u8],
    read_bits: usize,
}

impl<'a> BitReader<'a> {
    pub(crate) fn new(bytes: &'a [u8]) -> Self {
        Self {
            bytes,
            read_bits: 0,
        }
    }

    #[inline(never)]
    pub(crate) fn take(&mut self, bits: u32) -> u32 {
        (0..bits).fold(0, |value, bit| {
            let byte = self.bytes.get(self.read_bits / 8).copied().unwrap_or(0);
            let is_set = (byte >> (self.read_bits % 8)) & 1;
            self.read_bits += 1;
            value | u32::from(is_set) << bit
        })
    }

    pub(crate) fn u8(&mut self) -> u8 {
        self.take(8) as u8
    }

    pub(crate) fn u16(&mut self) -> u16 {
        self.take(16) as u16
    }

    #[inline(never)]
    pub(crate) fn fill(&mut self, bytes: &mut [u8]) {
        bytes.fill_with(|| self.u8());
    }

    pub(crate) fn array<const N: usize>(&mut self) -> [u8; N] {
        let mut bytes = [0; N];
        self.fill(&mut bytes);
        bytes
    }

    /// Checks that all that was read was there. Bytes left over are fields of a later version.
    pub(crate) fn finish(self) -> Result<(), PacketError> {
        if self.read_bits <= 8 * self.bytes.len() {
            Ok(())
        } else {
            Err(PacketError::Field("length"))
        }
    }
}
