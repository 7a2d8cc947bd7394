//! What the boards of a site cost, by the rough prices of parts in `docs/hardware.md`.

use serde::Serialize;

/// The least and the most for a Pico at $4 to 5, a module at $1, and capacitors and wires at up to $1.
const BOARD_USD: [u64; 2] = [5, 7];
/// For an anchor's USB supply or a tag's battery. A receiver is powered through its cable.
const POWER_USD: [u64; 2] = [2, 5];

/// For an ESP32 board.
const SCANNER_USD: [u64; 2] = [4, 10];
/// For a Bluetooth beacon with its cell.
const BEACON_USD: [u64; 2] = [5, 20];

/// A rough price, without the reader, forwarders, amplifiers, cases or labour.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Price {
    /// With the cheapest parts.
    pub least_usd: u64,
    /// With the dearest.
    pub most_usd: u64,
}

impl Price {
    pub(super) fn of(anchors: usize, tags: u32, receivers: usize) -> Self {
        let powered = anchors as u64 + u64::from(tags);
        let boards = powered + receivers as u64;
        let [least_usd, most_usd] =
            [0, 1].map(|end| boards * BOARD_USD[end] + powered * POWER_USD[end]);
        Self {
            least_usd,
            most_usd,
        }
    }

    pub(super) fn of_scanners(scanners: usize, tags: u32) -> Self {
        let [least_usd, most_usd] = [0, 1].map(|end| {
            scanners as u64 * (SCANNER_USD[end] + POWER_USD[end])
                + u64::from(tags) * BEACON_USD[end]
        });
        Self {
            least_usd,
            most_usd,
        }
    }
}
