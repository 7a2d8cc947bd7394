//! The MRPL frame: what a target heard in one window.

/// Packets in a whole frame.
pub const MAX_PARTS: u8 = 8;

/// How many references a frame of `parts` packets holds.
pub const fn capacity(parts: u8) -> usize {
    4 * parts as usize - 2
}

/// How many packets a frame with `entries` references takes.
pub const fn parts_for(entries: usize) -> usize {
    (entries + 2).div_ceil(4)
}
