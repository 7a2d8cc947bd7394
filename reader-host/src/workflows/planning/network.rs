//! The parts of a plan that only nRF24 sites have.

use plils_protocol::schedule::{CELL_TICKS, Schedule};
use plils_protocol::settings::Pace;
use serde::Serialize;

use super::battery;
use super::price::Price;
use super::tags::seconds;
use super::uplink::{Backbone, Uplink};

/// The nRF24 network's use of the air.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct AirTime {
    /// The window h0.
    pub h0_ms: u16,
    /// Beacon slots in a round.
    pub slots: u8,
    /// Whether they are enough for any anchor to relay to any other.
    pub can_relay: bool,
    /// Channels that beacons hop over.
    pub channels: usize,
    /// Packets that a tag listens for, from each anchor at each level for a frame.
    pub packets_per_level: u16,
    /// How long it listens for them.
    pub listen_ms: u32,
    /// What one hop of a frame takes.
    pub tag_ms: u32,
    /// The frames that all tags send.
    pub frames_per_s: f64,
    /// How many tags that report in every window the plan's receivers have room for.
    pub most_tags: u16,
}

/// Tags that report equally often, and what that costs their batteries.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct PlannedTags {
    /// How many there are.
    pub count: u32,
    /// The time from one report to the next.
    pub period_s: f64,
    /// The same in windows, as `plils node setup` takes it.
    pub report_every: u8,
    /// The mean current of one's radio.
    pub radio_ma: f64,
    /// The same with its Pico.
    pub total_ma: f64,
    /// How long [`battery::BATTERY_MAH`] last.
    pub battery_days: f64,
    /// How long they last an nRF52840 with its DC/DC converter instead.
    pub nrf52_battery_days: f64,
}

impl PlannedTags {
    pub(super) fn new(schedule: &Schedule, count: u32, pace: Pace) -> Self {
        let radio_ma = battery::radio_ma(schedule, pace);
        let total_ma = battery::tag_ma(radio_ma);
        Self {
            count,
            period_s: seconds(pace.period_ms(schedule.plan())),
            report_every: pace.report_every,
            radio_ma,
            total_ma,
            battery_days: battery::life_days(total_ma),
            nrf52_battery_days: battery::life_days(battery::nrf52_ma(schedule, pace, true)),
        }
    }
}

/// The parts of a plan that only nRF24 sites have.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Network {
    /// The air-time budget.
    pub air_time: AirTime,
    /// The receivers.
    pub uplink: Uplink,
    /// The tags, in the groups that were asked for.
    pub tag_groups: Vec<PlannedTags>,
    /// What the boards cost.
    pub price: Price,
}

impl Network {
    /// For tags that count so many `sweeps` for each frame, and number at most `u32::MAX`.
    pub(super) fn new(
        schedule: &Schedule,
        floors: &[Backbone],
        tag_groups: Vec<PlannedTags>,
        sweeps: u8,
    ) -> Self {
        let plan = schedule.plan();
        let rates = (tag_groups.iter()).map(|it| f64::from(it.count) / it.period_s);
        let frames_per_s = rates.sum();
        let uplink = floors.iter().fold(Uplink::default(), |uplink, floor| {
            uplink.joined(floor.serve(frames_per_s), floor.storey.share)
        });
        let windows_per_s = seconds(plan.window_ms.into()).recip();
        let tags = tag_groups.iter().map(|it| it.count).sum();
        let room = floors
            .iter()
            .map(|it| it.room_for(&uplink.receivers, windows_per_s));
        let anchors = floors.iter().map(Backbone::anchors).sum();
        Self {
            air_time: AirTime {
                h0_ms: plan.window_ms,
                slots: plan.slots,
                can_relay: floors.iter().all(|floor| floor.can_relay),
                channels: plan.channels.len(),
                packets_per_level: 2 * u16::from(sweeps),
                listen_ms: u32::from(sweeps) * plan.sweep_ticks(),
                tag_ms: CELL_TICKS,
                frames_per_s,
                most_tags: room.min().unwrap_or_default(),
            },
            price: Price::of(anchors, tags, uplink.receivers.len()),
            uplink,
            tag_groups,
        }
    }
}
