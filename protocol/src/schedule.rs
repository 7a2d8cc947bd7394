//! Who sends when, at what power and on which channel.
//!
//! Network time is a count of millisecond [`Tick`]s. One tick is one reference's slot, a *round*
//! (the paper's T0) gives every slot a turn at one power level, a *sweep* is four rounds at rising
//! power on one channel, and a *cycle* is one sweep on each channel. Independently of that, on
//! other channels, every *window* (h0) gives each target one uplink slot.

use heapless::Vec;

use crate::packet::CRC16;
pub use crate::tick::Tick;
use crate::{Level, frame};

/// The length of a tick.
pub const TICK_US: u32 = 1000;
/// From raising CE to the first bit on the air, or to being able to receive.
pub const SETTLING_US: u32 = 130;
/// A 32-byte packet with a 5-byte address and a 2-byte CRC at 1 Mbit/s.
pub const PACKET_US: u32 = 329;
/// The longest from one queued packet to the next. A module may settle again before each.
pub const PACKET_SPAN_US: u32 = SETTLING_US + PACKET_US;
/// How far into an uplink copy's ticks the target raises CE, and the least room left at the end.
pub const UPLINK_GUARD_US: u32 = 200;
/// The most channels that beacons hop over.
pub const MAX_CHANNELS: usize = 8;
/// How many times a frame is sent, each time on another channel.
pub const UPLINK_COPIES: usize = 4;
/// The fewest slots in a round: a reference needs the other slots to listen.
pub const MIN_SLOTS: u8 = 4;
/// The most slots in a round.
pub const MAX_SLOTS: u8 = 128;
/// The shortest window.
pub const MIN_WINDOW_MS: u16 = 160;
/// The longest window.
pub const MAX_WINDOW_MS: u16 = 60_000;
/// Uplink channels that keep clear of every list from [`spread_channels`].
pub const DEFAULT_UPLINK_CHANNELS: [u8; UPLINK_COPIES] = [8, 30, 52, 74];
/// Ticks that a target leaves between counting and sending, and again between sending and counting.
pub const TURNAROUND_TICKS: u32 = 2;

/// The last beacons of a sweep each start this much earlier in their ticks than the one before.
const BEACON_ADVANCE_US: u32 = 32;
/// How many beacons do so. Together they gain 128 µs, about the time a listener needs to hop.
const ADVANCED_BEACONS: u32 = 4;
/// A count is one byte, and each sweep adds up to two packets to it.
const MAX_COUNTED_SWEEPS: u32 = 127;
/// Closer channels give almost no isolation at 1 Mbit/s.
const MIN_SEPARATION_MHZ: u8 = 3;
/// Receivers get a gap to hear beacons after this many uplink slots.
const UPLINK_GROUP: u32 = 8;
/// A roll call lasts about this many cycles, so that it can cross dozens of hops.
const ROLL_CALL_CYCLES: u32 = 64;

/// The settings that all nodes of a network must share, not yet checked.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Plan {
    /// Tells this installation from its neighbours.
    pub network: u16,
    /// Slots in a round, so also T0 in milliseconds.
    pub slots: u8,
    /// The beacons' channels in hopping order, in MHz above 2400.
    pub channels: Vec<u8, MAX_CHANNELS>,
    /// The channel of each copy of a frame.
    pub uplink_channels: [u8; UPLINK_COPIES],
    /// The window h0.
    pub window_ms: u16,
    /// The most packets that a frame may take, which sizes the uplink slots.
    pub frame_parts: u8,
}

/// Why a [`Plan`] cannot work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum PlanError {
    /// The slot count is out of range.
    #[error("a round has {MIN_SLOTS} to {MAX_SLOTS} slots, not {0}")]
    Slots(u8),
    /// The channel list is empty or too long.
    #[error("beacons need 1 to {MAX_CHANNELS} channels")]
    ChannelCount,
    /// A channel lies outside the licence-free band.
    #[error("channel {0} is outside 2 to 80")]
    OutOfBand(u8),
    /// Two channels would disturb each other.
    #[error("channels {0} and {1} are under {MIN_SEPARATION_MHZ} MHz apart (uplink included)")]
    TooClose(u8, u8),
    /// The window is out of range.
    #[error("h0 is {MIN_WINDOW_MS} to {MAX_WINDOW_MS} ms, not {0}")]
    Window(u16),
    /// The frame length is out of range.
    #[error("a frame takes 1 to 8 packets, not {0}")]
    FrameParts(u8),
    /// No whole cycle fits into a window.
    #[error("these slots and channels need an h0 of {0} ms; lengthen it or use fewer of them")]
    WindowTooShort(u32),
}

/// `count` channels, from 1 to [`MAX_CHANNELS`], spread over the band.
pub fn spread_channels(count: usize) -> Vec<u8, MAX_CHANNELS> {
    const GRID: [u8; MAX_CHANNELS] = [2, 13, 24, 35, 47, 58, 69, 80];
    let steps = count.clamp(1, MAX_CHANNELS) - 1;
    // A lone channel takes the top of the band, above Wi-Fi channel 11.
    let place = |i: usize| (7 * i + steps / 2).checked_div(steps).unwrap_or(7);
    (0..=steps).map(|i| GRID[place(i)]).collect()
}

impl Plan {
    /// Ticks that one copy of a frame is given.
    pub fn copy_ticks(&self) -> u32 {
        let air_us = u32::from(self.frame_parts) * PACKET_SPAN_US;
        (air_us + 2 * UPLINK_GUARD_US).div_ceil(TICK_US)
    }

    /// Ticks in one target's uplink slot.
    pub fn uplink_ticks(&self) -> u32 {
        UPLINK_COPIES as u32 * self.copy_ticks()
    }

    /// Ticks in a sweep.
    pub fn sweep_ticks(&self) -> u32 {
        4 * u32::from(self.slots)
    }

    /// Ticks in a cycle.
    pub fn cycle_ticks(&self) -> u32 {
        self.sweep_ticks() * self.channels.len() as u32
    }

    /// Ticks of a window in which a target cannot count beacons.
    fn deaf_ticks(&self) -> u32 {
        self.uplink_ticks() + 2 * TURNAROUND_TICKS
    }

    fn mark(&self) -> u16 {
        let mut digest = CRC16.digest();
        digest.update(&self.window_ms.to_le_bytes());
        digest.update(&[self.slots, self.frame_parts]);
        digest.update(&self.uplink_channels);
        digest.update(&self.channels);
        digest.finalize()
    }

    fn check(&self) -> Result<(), PlanError> {
        if !(MIN_SLOTS..=MAX_SLOTS).contains(&self.slots) {
            return Err(PlanError::Slots(self.slots));
        }
        if !(MIN_WINDOW_MS..=MAX_WINDOW_MS).contains(&self.window_ms) {
            return Err(PlanError::Window(self.window_ms));
        }
        if !(1..=frame::MAX_PARTS).contains(&self.frame_parts) {
            return Err(PlanError::FrameParts(self.frame_parts));
        }
        if self.channels.is_empty() {
            return Err(PlanError::ChannelCount);
        }
        let mut rest = self.channels.iter().chain(&self.uplink_channels).copied();
        while let Some(channel) = rest.next() {
            if !(2..=80).contains(&channel) {
                return Err(PlanError::OutOfBand(channel));
            }
            if let Some(other) = rest
                .clone()
                .find(|o| o.abs_diff(channel) < MIN_SEPARATION_MHZ)
            {
                return Err(PlanError::TooClose(channel, other));
            }
        }
        let needed_ms = self.cycle_ticks() + self.deaf_ticks();
        if needed_ms > u32::from(self.window_ms) {
            return Err(PlanError::WindowTooShort(needed_ms));
        }
        Ok(())
    }
}

/// What the references do during one tick.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Turn {
    /// Whose turn it is.
    pub slot: u8,
    /// The power they send at.
    pub level: Level,
    /// The position of `channel` in the hopping order.
    pub hop: u8,
    /// The channel they send on.
    pub channel: u8,
}

/// What a receiver listens to, from some tick on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Duty {
    /// The uplink channel, or `None` in a gap, which is for hearing beacons.
    pub uplink_channel: Option<u8>,
    /// How long that lasts, counting the tick asked about.
    pub ticks: u32,
}

/// A checked [`Plan`], and the arithmetic that follows from it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Schedule {
    plan: Plan,
    period: u32,
    roll_call_ticks: u32,
    mark: u16,
}

impl Schedule {
    /// Checks `plan`.
    pub fn new(plan: Plan) -> Result<Self, PlanError> {
        plan.check()?;
        let (cycle, window) = (plan.cycle_ticks(), u32::from(plan.window_ms));
        let roll_call_ticks = (ROLL_CALL_CYCLES * cycle).div_ceil(window) * window;
        let unit = roll_call_ticks * cycle;
        let period = i32::MAX as u32 / unit * unit;
        Ok(Self {
            mark: plan.mark(),
            plan,
            period,
            roll_call_ticks,
        })
    }

    /// The settings behind this schedule.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// A checksum of the plan. Beacons carry it, so that a node set up differently is noticed.
    pub fn mark(&self) -> u16 {
        self.mark
    }

    /// Where the tick count wraps. Cycles, windows and roll calls all divide it, so nothing on the
    /// air changes at the wrap.
    pub fn period(&self) -> u32 {
        self.period
    }

    /// The tick `ticks` after `tick`; `ticks` is at most the period.
    pub fn after(&self, tick: Tick, ticks: u32) -> Tick {
        // No remainder is taken: this runs for every packet, on cores that divide in software.
        let sum = tick.0 + ticks;
        Tick(sum.checked_sub(self.period).unwrap_or(sum))
    }

    /// The tick `ticks` before `tick`; `ticks` is at most the period.
    pub fn before(&self, tick: Tick, ticks: u32) -> Tick {
        self.after(tick, self.period - ticks)
    }

    /// How far `tick` is ahead of `other`, the short way round the period.
    pub fn lead(&self, tick: Tick, other: Tick) -> i32 {
        let half = self.period / 2;
        let ahead = self.before(tick, other.0).0;
        if ahead < half {
            ahead as i32
        } else {
            ahead as i32 - self.period as i32
        }
    }

    /// What the references do during `tick`.
    pub fn turn(&self, tick: Tick) -> Turn {
        let slots = u32::from(self.plan.slots);
        let round = tick.0 / slots;
        let hop = round as usize / 4 % self.plan.channels.len();
        Turn {
            slot: (tick.0 % slots) as u8,
            level: Level::from_bits(round as u8),
            hop: hop as u8,
            channel: self.plan.channels[hop],
        }
    }

    /// Ticks from `tick` to the next hop, at least 1.
    pub fn until_hop(&self, tick: Tick) -> u32 {
        self.plan.sweep_ticks() - tick.0 % self.plan.sweep_ticks()
    }

    /// How far into `tick` its reference raises CE. The end of a sweep is drawn forward, which
    /// leaves listeners time to hop.
    pub fn beacon_start_us(&self, tick: Tick) -> u32 {
        (self.until_hop(tick) - 1).min(ADVANCED_BEACONS) * BEACON_ADVANCE_US
    }

    /// Ticks from `tick` to the next turn of `slot`; 0 if that is `tick` itself.
    pub fn until_slot(&self, tick: Tick, slot: u8) -> u32 {
        let slots = u32::from(self.plan.slots);
        (u32::from(slot) + slots - tick.0 % slots) % slots
    }

    /// The number of the roll call under way at `tick`.
    pub fn roll_call(&self, tick: Tick) -> u32 {
        tick.0 / self.roll_call_ticks
    }

    /// The length of a roll call.
    pub fn roll_call_ticks(&self) -> u32 {
        self.roll_call_ticks
    }

    /// The most sweeps that a target counts in a window: whole cycles, so channels weigh equally.
    pub fn counted_sweeps(&self) -> u8 {
        let channels = self.plan.channels.len() as u32;
        let free_ticks = u32::from(self.plan.window_ms) - self.plan.deaf_ticks();
        let cycles = (free_ticks / self.plan.cycle_ticks()).min(MAX_COUNTED_SWEEPS / channels);
        (cycles * channels) as u8
    }

    /// How many targets the uplink holds. A sixth of the window is left for receivers to keep time.
    pub fn uplink_slots(&self) -> u16 {
        (u32::from(self.plan.window_ms) * 5 / 6 / self.plan.uplink_ticks()) as u16
    }

    /// Ticks from the start of one group of uplink slots to the start of the next.
    fn group_ticks(&self) -> u32 {
        let (slots, each) = (u32::from(self.uplink_slots()), self.plan.uplink_ticks());
        let spare = u32::from(self.plan.window_ms) - slots * each;
        UPLINK_GROUP * each + spare / slots.div_ceil(UPLINK_GROUP)
    }

    /// Ticks from `tick` to the next start of the uplink slot `slot`; 0 if that is `tick` itself.
    pub fn until_uplink(&self, tick: Tick, slot: u16) -> u32 {
        let (slot, window) = (u32::from(slot), u32::from(self.plan.window_ms));
        let start = slot / UPLINK_GROUP * self.group_ticks()
            + slot % UPLINK_GROUP * self.plan.uplink_ticks();
        (start + window - tick.0 % window) % window
    }

    /// What a receiver listens to during `tick`.
    pub fn duty(&self, tick: Tick) -> Duty {
        let window = u32::from(self.plan.window_ms);
        let (group_ticks, copy_ticks) = (self.group_ticks(), self.plan.copy_ticks());
        let in_window = tick.0 % window;
        let (group, in_group) = (in_window / group_ticks, in_window % group_ticks);
        let copy = in_group / copy_ticks;
        let place = copy / UPLINK_COPIES as u32;
        if place < UPLINK_GROUP && group * UPLINK_GROUP + place < u32::from(self.uplink_slots()) {
            let channel = self.plan.uplink_channels[copy as usize % UPLINK_COPIES];
            Duty {
                uplink_channel: Some(channel),
                ticks: copy_ticks - in_group % copy_ticks,
            }
        } else {
            Duty {
                uplink_channel: None,
                ticks: (group_ticks - in_group).min(window - in_window),
            }
        }
    }
}
