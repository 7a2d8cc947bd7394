//! Who sends when, at what power and on which channel.
//!
//! Network time is a count of millisecond [`Tick`]s. One tick is one reference's slot, a *round*
//! (the paper's T0) gives every slot a turn at one power level, a *sweep* is four rounds at rising
//! power on one channel, and a *cycle* is one sweep on each channel. Meanwhile, on the uplink
//! channels, messages make their hops in [`Cell`]s.

mod cells;

use heapless::Vec;

pub use self::cells::{
    CELL_TICKS, Cell, HOP_GUARD_US, Purpose, RELAYING_SLOTS, YOUNG_TICKS, ack_ends_us,
    ack_starts_us, hop_us,
};
use crate::Level;
use crate::bits::{BitReader, BitWriter};
use crate::hop::MAX_PARTS;
use crate::key::checksum;
pub use crate::tick::{Epoch, Stamp, Tick};

/// The length of a tick.
pub const TICK_US: u32 = 1000;
/// From raising CE to the first bit on the air, or to being able to receive.
pub const SETTLING_US: u32 = 130;
/// A 32-byte packet with a preamble, a 5-byte address and a 2-byte CRC at 1 Mbit/s.
pub const PACKET_US: u32 = 320;
/// The longest from one queued packet to the next. A module may settle again before each.
pub const PACKET_SPAN_US: u32 = SETTLING_US + PACKET_US;
/// How long before it raises CE for a beacon a reference stops listening, to load it.
pub const BEACON_LOADING_US: u32 = 460;
/// Packets that cannot start within this of their time are left out, so as not to hit the next.
pub const LATEST_START_US: u32 = 150;
/// The most channels that beacons hop over.
pub const MAX_CHANNELS: usize = 8;
/// How many channels carry messages.
pub const UPLINK_CHANNELS: usize = 4;
/// The fewest slots in a round: a reference needs the other slots to listen.
pub const MIN_SLOTS: u8 = 4;
/// The most slots in a round.
pub const MAX_SLOTS: u8 = 128;
/// The shortest window.
pub const MIN_WINDOW_MS: u16 = 160;
/// The longest window.
pub const MAX_WINDOW_MS: u16 = 60_000;
/// Uplink channels that keep clear of every list from [`spread_channels`].
pub const DEFAULT_UPLINK_CHANNELS: [u8; UPLINK_CHANNELS] = [8, 30, 52, 74];
/// The least number of ticks between a target's counting and its sending, either way round.
pub const TURNAROUND_TICKS: u32 = 2;

/// The last beacons of a sweep each start this much earlier in their ticks than the one before.
const BEACON_ADVANCE_US: u32 = 32;
/// How many beacons do so. Together they gain 128 µs, about the time a listener needs to hop.
const ADVANCED_BEACONS: u32 = 4;
/// A count is one byte, and each sweep adds up to two packets to it.
const MAX_COUNTED_SWEEPS: u32 = 127;
/// Closer channels give almost no isolation at 1 Mbit/s.
const MIN_SEPARATION_MHZ: u8 = 3;
/// The least length of a link period. Each reference reports once in it, so it sets their traffic.
const LEAST_LINK_PERIOD_TICKS: u32 = 15_000;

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
    /// The channels that carry messages.
    pub uplink_channels: [u8; UPLINK_CHANNELS],
    /// The window h0.
    pub window_ms: u16,
    /// Limits a frame to its [`capacity`](crate::frame::capacity), which fits into so many packets.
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

/// `count` channels, from 1 to [`MAX_CHANNELS`], spread over the band. They keep clear of 2, 26 and
/// 80, where every Bluetooth device advertises, and no Wi-Fi channel of the usual three covers more
/// than two.
pub fn spread_channels(count: usize) -> Vec<u8, MAX_CHANNELS> {
    spread_over([5, 19, 34, 42, 49, 60, 69, 77], count)
}

/// `count` of the channels in `grid`, as far apart as can be.
pub fn spread_over(grid: [u8; MAX_CHANNELS], count: usize) -> Vec<u8, MAX_CHANNELS> {
    let steps = count.clamp(1, MAX_CHANNELS) - 1;
    // A lone channel takes the top of the band, above Wi-Fi channel 11.
    let place = |i: usize| (7 * i + steps / 2).checked_div(steps).unwrap_or(7);
    (0..=steps).map(|i| grid[place(i)]).collect()
}

impl Plan {
    /// Ticks in a sweep.
    pub fn sweep_ticks(&self) -> u32 {
        4 * u32::from(self.slots)
    }

    /// The length of a sweep.
    pub fn sweep_us(&self) -> u32 {
        self.sweep_ticks() * TICK_US
    }

    /// Ticks in a cycle.
    pub fn cycle_ticks(&self) -> u32 {
        self.sweep_ticks() * self.channels.len() as u32
    }

    /// Ticks of a window that a target keeps for sending: enough for four tries with its longest frame.
    fn deaf_ticks(&self) -> u32 {
        let try_us = u32::from(self.frame_parts) * PACKET_SPAN_US + 2 * HOP_GUARD_US;
        4 * try_us.div_ceil(TICK_US) + 2 * TURNAROUND_TICKS
    }

    fn mark(&self) -> u16 {
        let mut bytes = [0; UPLINK_CHANNELS + 5 + MAX_CHANNELS];
        let mut writer = BitWriter::new(&mut bytes);
        writer.bytes(&self.uplink_channels);
        self.write(&mut writer);
        checksum(&bytes)
    }

    /// Writes what can change over the air. Adverts and records depend on these bytes.
    #[inline(never)]
    pub(crate) fn write(&self, writer: &mut BitWriter) {
        writer.put(self.window_ms.into(), 16);
        writer.bytes(&[self.slots, self.frame_parts, self.channels.len() as u8]);
        writer.bytes(&self.channels);
    }

    /// Reads that, and takes the rest from the arguments.
    #[inline(never)]
    pub(crate) fn read(
        reader: &mut BitReader,
        network: u16,
        uplink_channels: [u8; UPLINK_CHANNELS],
    ) -> Self {
        let mut plan = Self {
            network,
            uplink_channels,
            window_ms: reader.u16(),
            slots: reader.u8(),
            frame_parts: reader.u8(),
            channels: [0; MAX_CHANNELS].into(),
        };
        plan.channels.truncate(reader.u8().into());
        reader.fill(&mut plan.channels);
        plan
    }

    /// Whether boards can go from this plan to `other` over the air. They find adverts by their
    /// network number and uplink channels, so those must stay.
    pub fn can_change_to(&self, other: &Self) -> bool {
        (self.network, self.uplink_channels) == (other.network, other.uplink_channels)
    }

    /// Whether nodes can keep it.
    pub fn check(&self) -> Result<(), PlanError> {
        if !matches!(self.slots, MIN_SLOTS..=MAX_SLOTS) {
            return Err(PlanError::Slots(self.slots));
        }
        if !matches!(self.window_ms, MIN_WINDOW_MS..=MAX_WINDOW_MS) {
            return Err(PlanError::Window(self.window_ms));
        }
        if !matches!(self.frame_parts, 1..=MAX_PARTS) {
            return Err(PlanError::FrameParts(self.frame_parts));
        }
        if self.channels.is_empty() {
            return Err(PlanError::ChannelCount);
        }
        let nth = |n: usize| {
            (self.uplink_channels.get(n)).or(self.channels.get(n.wrapping_sub(UPLINK_CHANNELS)))
        };
        let mut n = 0;
        while let Some(&channel) = nth(n) {
            if !matches!(channel, 2..=80) {
                return Err(PlanError::OutOfBand(channel));
            }
            for earlier in 0..n {
                if let Some(&other) = nth(earlier)
                    && other.abs_diff(channel) < MIN_SEPARATION_MHZ
                {
                    return Err(PlanError::TooClose(channel, other));
                }
            }
            n += 1;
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

/// A checked [`Plan`], and the arithmetic that follows from it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Schedule {
    plan: Plan,
    period: u32,
    /// Cycles from one survey round to the next.
    survey_stride: u32,
    mark: u16,
}

impl Schedule {
    /// Checks `plan`.
    pub fn new(plan: Plan) -> Result<Self, PlanError> {
        plan.check()?;
        let surveys = 4 * plan.channels.len() as u32;
        let survey_stride = LEAST_LINK_PERIOD_TICKS.div_ceil(surveys * plan.cycle_ticks());
        let link_period = surveys * survey_stride * plan.cycle_ticks();
        Ok(Self {
            mark: plan.mark(),
            plan,
            period: i32::MAX as u32 / link_period * link_period,
            survey_stride,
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

    /// Where the tick count wraps. Cycles and link periods divide it, so no beacon changes at the
    /// wrap.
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
    #[inline(never)]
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

    /// The time in which references listen to each other once at every level on every channel.
    pub fn link_period_ticks(&self) -> u32 {
        4 * self.plan.channels.len() as u32 * self.survey_stride * self.plan.cycle_ticks()
    }

    /// The most sweeps that a target counts in a window: whole cycles, so channels weigh equally.
    pub fn counted_sweeps(&self) -> u8 {
        let channels = self.plan.channels.len() as u32;
        let free_ticks = u32::from(self.plan.window_ms) - self.plan.deaf_ticks();
        let cycles = (free_ticks / self.plan.cycle_ticks()).min(MAX_COUNTED_SWEEPS / channels);
        (cycles * channels) as u8
    }
}
