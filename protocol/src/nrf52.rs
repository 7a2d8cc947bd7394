//! What `plils node` writes into the flash of an nRF52840, and where its firmware finds that.
//!
//! All of it lies above the largest S140 SoftDevice, and below 0xad000, where the oldest UF2 boot
//! loaders stop writing. The boot loader itself is in the first page and the last twelve.

use core::ops::Range;

use crate::settings::RoleKind;

/// The least that can be erased.
pub const PAGE_BYTES: u32 = 4096;
/// The room for an image, which begins with its vector table.
pub const IMAGE: Range<u32> = 0x2_7000..FITTINGS;
/// The page that begins with the board's [`Fittings`].
pub const FITTINGS: u32 = 0x8_0000;
/// The pages that each begin with a [`Record`](crate::settings::Record).
pub const SETTINGS: [u32; 2] = [0x8_1000, 0x8_2000];

/// Tells fittings from erased flash, and from what other firmware has left there. Its last byte is
/// their version.
const MAGIC: [u8; 6] = *b"Plils\x01";

/// Bytes that stand somewhere in an image.
pub type Mark = [u8; 12];

/// What tells that an image is for `role`. Nothing else could, since it cannot be asked.
pub const fn mark(role: RoleKind) -> Mark {
    let mut mark = *b"Plils role 0";
    mark[11] += role as u8;
    mark
}

/// A light-emitting diode on port 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Led {
    /// Its pin, below 32.
    pub pin: u8,
    /// Whether a high pin lights it.
    pub is_active_high: bool,
}

/// What a board has beside the chip. The default is safe on any board.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Fittings {
    /// Its status LED.
    pub led: Option<Led>,
    /// Whether it has the coils of the DC/DC converter. Without them, using that stops the chip.
    pub has_coils: bool,
}

impl Fittings {
    /// Their bytes in flash.
    pub fn encode(self) -> [u8; 8] {
        let [a, b, c, d, e, f] = MAGIC;
        let is_active_high = self.led.is_some_and(|it| it.is_active_high);
        let flags = u8::from(self.has_coils) | u8::from(is_active_high) << 1;
        let pin = self.led.map_or(u8::MAX, |it| it.pin);
        [a, b, c, d, e, f, pin, flags]
    }

    /// The fittings in `bytes`, or else the default.
    pub fn decode([magic @ .., pin, flags]: [u8; 8]) -> Self {
        if magic != MAGIC {
            return Self::default();
        }
        let is_active_high = flags & 2 != 0;
        Self {
            led: (pin < 32).then_some(Led {
                pin,
                is_active_high,
            }),
            has_coils: flags & 1 != 0,
        }
    }
}
