//! When and where messages make their hops.
//!
//! A reference has one radio. In a sweep's last round, whose beacons carry furthest, it listens to
//! its neighbours, for their clocks and routes. The other three rounds are cut into *cells*, as many
//! as there are slots. In a cell each station listens on an uplink channel of its own, and whoever
//! has a message for it tries, with no arrangement beforehand. A station's channel changes from cell
//! to cell, so a retry escapes both a fade and a Wi-Fi network.

use super::{
    BEACON_LOADING_US, LATEST_START_US, PACKET_SPAN_US, Schedule, TICK_US, Tick, UPLINK_CHANNELS,
};
use crate::{Station, TagId};

/// The length of a cell.
pub const CELL_TICKS: u32 = 3;
/// How far into its cell a sender raises CE, which allows for clocks that differ.
pub const HOP_GUARD_US: u32 = 200;

/// With so many slots, any two references have cells in common.
pub const RELAYING_SLOTS: u8 = 7;
/// After a power cut there are many clocks, which have mostly met by this age.
pub const YOUNG_TICKS: u32 = 30_000;

/// The time that a board needs to read an acknowledgement and turn to something else.
const WINDING_UP_US: u32 = 150;
/// There is a common cell among about this many.
const CELLS_PER_COMMON: u32 = 30;
/// One sweep in this many has a round in which references look for other clocks, and one in two
/// while their own is young.
const SWEEPS_PER_SCAN: u32 = 8;
/// 2³² divided by the golden ratio. Its multiples spread evenly, however many are taken.
const GOLDEN: u32 = 0x9e37_79b9;

/// From the start of a cell to the end of a hop with so many `parts`.
pub const fn hop_us(parts: u8) -> u32 {
    HOP_GUARD_US + parts as u32 * PACKET_SPAN_US + ack_ends_us(parts) + WINDING_UP_US
}

/// From the end of the last of so many `parts` to raising CE for the acknowledgement. The sender
/// listens by then, and a station has had the time to check the message's code and load the packet.
pub const fn ack_starts_us(parts: u8) -> u32 {
    260 + 60 * parts as u32
}

/// From the same moment to the end of the acknowledgement, at the latest.
pub const fn ack_ends_us(parts: u8) -> u32 {
    ack_starts_us(parts) + LATEST_START_US + PACKET_SPAN_US
}

/// What references do in a stretch of time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// They take and hand on messages.
    Relay,
    /// All stations are on this uplink channel, for the receivers' hellos and adverts.
    Common(u8),
    /// They listen to their neighbours' beacons.
    Sync,
    /// They do so, and count them for their links.
    Survey,
    /// They listen on any of the beacons' channels, where references with another clock may be.
    Scan,
}

/// The time for one hop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cell {
    /// Its first tick.
    pub start: Tick,
    /// What references do in it. Receivers take messages in all but the common cells.
    pub purpose: Purpose,
    sweep: u32,
    index: u8,
    /// The slot whose turn its first tick is.
    slot: u8,
    slots: u8,
}

impl Cell {
    /// The place among the uplink channels of the one that `station` listens on. Receivers have one
    /// to themselves, since the last hop carries the most.
    pub fn channel_index(&self, station: Station) -> usize {
        let mut step = self.sweep + u32::from(self.index);
        if !station.is_receiver() {
            let mixed =
                (self.sweep ^ u32::from(station.get()).wrapping_mul(GOLDEN)).wrapping_mul(GOLDEN);
            step += 1 + (((mixed >> 16) * (UPLINK_CHANNELS as u32 - 1)) >> 16);
        }
        step as usize % UPLINK_CHANNELS
    }

    /// Whether a reference in `slot` can finish a hop of so many `parts` before its next beacon.
    pub fn leaves_time(&self, slot: u8, parts: u8) -> bool {
        let ticks = slot.wrapping_sub(self.slot);
        let ticks = if slot < self.slot {
            ticks.wrapping_add(self.slots)
        } else {
            ticks
        };
        u32::from(ticks) * TICK_US >= hop_us(parts) + BEACON_LOADING_US
    }

    /// Whether no target sends straight to a receiver in it. That is so for every third cell.
    pub fn is_open(&self) -> bool {
        (self.sweep * u32::from(self.slots) + u32::from(self.index)) % 3 == 2
    }

    /// Whether even references without a route attend it. They spend every other sweep on looking
    /// for the rest of the network.
    pub fn is_attended_by_all(&self) -> bool {
        self.sweep.is_multiple_of(2)
    }
}

impl Schedule {
    /// The cell that `tick` is in, unless it is in a sweep's last round.
    pub fn cell_at(&self, tick: Tick) -> Option<Cell> {
        let sweep = tick.0 / self.plan.sweep_ticks();
        let index = (tick.0 - sweep * self.plan.sweep_ticks()) / CELL_TICKS;
        (index < self.plan.slots.into()).then(|| self.cell(sweep, index))
    }

    /// The first cell that starts at `tick` or later.
    pub fn cell_from(&self, tick: Tick) -> Cell {
        let last_tick = self.after(tick, CELL_TICKS - 1);
        let next_sweep = self.after(last_tick, self.until_hop(last_tick));
        self.cell_at(last_tick)
            .unwrap_or_else(|| self.cell(next_sweep.0 / self.plan.sweep_ticks(), 0))
    }

    /// The start of the cell that is reserved for a frame that is due at `tick`. Time is drawn
    /// together onto the reserved cells, so frames that are due at even intervals never share one.
    pub fn cell_for(&self, tick: Tick) -> Tick {
        // There is a cell for every four ticks, and so a reserved one for every six.
        let reserved = tick.0 / 6;
        let (number, slots) = (reserved + reserved / 2, u32::from(self.plan.slots));
        let sweep = number / slots;
        Tick(sweep * self.plan.sweep_ticks() + (number - sweep * slots) * CELL_TICKS)
    }

    /// Ticks from `tick` until a frame of `tag` is due, if it sends one every `period_ticks`. Tags
    /// with consecutive ids share the period evenly, so that their first tries do not collide.
    pub fn until_due(&self, tick: Tick, tag: TagId, period_ticks: u32) -> u32 {
        let share = u32::from(tag.0).wrapping_mul(GOLDEN) >> 20;
        let phase = (share * period_ticks) >> 12;
        (phase + period_ticks - tick.0 % period_ticks) % period_ticks
    }

    /// What references do in the last round of the sweep that `tick` is in.
    pub fn last_round(&self, tick: Tick) -> Purpose {
        match self.listening_round(tick.0 / self.plan.sweep_ticks()) {
            Some((3, purpose)) => purpose,
            _ => Purpose::Sync,
        }
    }

    /// Whether references count the beacons of `tick` for their links.
    pub fn is_surveyed(&self, tick: Tick) -> bool {
        let round = tick.0 / u32::from(self.plan.slots);
        self.listening_round(round / 4) == Some((round % 4, Purpose::Survey))
    }

    /// Whether references in these two slots have any cell in common. In a short round, one's
    /// beacon may always be in the way.
    pub fn can_relay(&self, slots: [u8; 2]) -> bool {
        let suits = |cell: Cell| slots.iter().all(|&slot| cell.leaves_time(slot, 2));
        let count = self.plan.slots;
        count >= RELAYING_SLOTS || (0..count.into()).any(|index| suits(self.cell(0, index)))
    }

    fn cell(&self, sweep: u32, index: u32) -> Cell {
        let slots = u32::from(self.plan.slots);
        let first = index * CELL_TICKS;
        // A round's last beacon ends just after the round.
        let overlaps = |round| first <= (round + 1) * slots && round * slots < first + CELL_TICKS;
        let stride = CELLS_PER_COMMON.div_ceil(slots);
        let common = sweep / stride;
        let purpose = match self.listening_round(sweep) {
            Some((round, purpose)) if overlaps(round) => purpose,
            _ if common * stride == sweep && common % slots == index => {
                let place = (common + common / slots) as usize % UPLINK_CHANNELS;
                Purpose::Common(self.plan.uplink_channels[place])
            }
            _ => Purpose::Relay,
        };
        Cell {
            start: Tick(sweep * self.plan.sweep_ticks() + first),
            purpose,
            sweep,
            index: index as u8,
            slot: (first % slots) as u8,
            slots: self.plan.slots,
        }
    }

    /// The round of `sweep`, if any, that is set aside for a survey or a scan.
    fn listening_round(&self, sweep: u32) -> Option<(u32, Purpose)> {
        let channels = self.plan.channels.len() as u32;
        let survey_sweeps = channels * self.survey_stride;
        let survey = sweep / survey_sweeps;
        let is_young = sweep * self.plan.sweep_ticks() < YOUNG_TICKS;
        let scan_shift = if is_young { 1 } else { SWEEPS_PER_SCAN.ilog2() };
        if sweep - survey * survey_sweeps == survey / 4 % channels {
            Some((survey % 4, Purpose::Survey))
        } else if sweep % (1 << scan_shift) == 1 {
            Some(((sweep >> scan_shift) % 4, Purpose::Scan))
        } else {
            None
        }
    }
}
