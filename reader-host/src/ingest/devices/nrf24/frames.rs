//! Dates frames, and follows each tag's from one to the next.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use hashlink::LruCache;
use plils_protocol::TagId;
use plils_protocol::frame::{Frame, Head};
use plils_protocol::schedule::{Schedule, Tick};

use crate::ingest::devices::PortId;
use crate::ingest::devices::dating::{self, DEVICE_CLOCK};
use crate::ingest::time::RemoteClock;

/// More than the reader follows. Beyond it, the tag heard longest ago is forgotten.
pub(super) const MOST_TAGS: usize = 16_384;
/// A longer jump in the sequence is a restart, not a loss.
const MOST_MISSED: u16 = 4096;

/// A frame that is news.
pub(super) struct Fresh {
    pub(super) frame: Frame,
    /// When the tag stopped listening.
    pub(super) sent_s: f64,
    pub(super) missed: u32,
    /// Whether two boards take turns at using this tag's id.
    pub(super) has_twin: bool,
    /// Whether the target has had to restart its radio since its last frame.
    pub(super) has_recovered: bool,
}

struct TagRecord {
    latest: Head,
    /// The time that its last observation was given.
    measured_s: f64,
    /// The mark of the board that used this id before the latest one.
    earlier_mark: Option<u8>,
}

pub(super) struct Frames {
    window_s: f64,
    schedule: Option<Schedule>,
    /// One for each receiver, since the parts of a split network keep different times.
    clocks: HashMap<PortId, RemoteClock>,
    tags: LruCache<TagId, TagRecord>,
}

impl Frames {
    pub(super) fn new(window_s: f64, schedule: Option<Schedule>) -> Self {
        Self {
            window_s,
            schedule,
            clocks: HashMap::new(),
            tags: LruCache::new(MOST_TAGS),
        }
    }

    /// When a tag stopped listening at `tick`, if its frame reached the receiver at `port` after
    /// `age_ms`, and came from there within `came_s`.
    pub(super) fn sent_s(
        &mut self,
        port: PortId,
        tick: Tick,
        age_ms: u16,
        came_s: &RangeInclusive<f64>,
    ) -> f64 {
        let age_s = f64::from(age_ms) / 1000.0;
        let clock = self.clocks.entry(port).or_insert(DEVICE_CLOCK);
        clock.sent_s(stamp_s(tick) + age_s, came_s) - age_s
    }

    /// The middle of the time for which a fresh frame's tag listened.
    pub(super) fn measured_s(&mut self, fresh: &Fresh) -> f64 {
        let head = &fresh.frame.head;
        let listened_s = (self.schedule.as_ref()).map_or(0.0, |it| listened_s(it, head.sent));
        let middle_s = fresh.sent_s - listened_s / 2.0;
        self.tags.get_mut(&head.id.tag).map_or(middle_s, |record| {
            record.measured_s = dating::after(record.measured_s, middle_s);
            record.measured_s
        })
    }

    pub(super) fn period_s(&self, head: &Head) -> f64 {
        self.window_s * f64::from(head.pace.report_every)
    }

    pub(super) fn reopened(&mut self, port: PortId) {
        self.clocks.remove(&port);
    }

    /// Takes a frame that is news.
    pub(super) fn admit(&mut self, frame: Frame, sent_s: f64) -> Fresh {
        let head = frame.head;
        let record = self.tags.entry(head.id.tag).or_insert_with(|| TagRecord {
            latest: head,
            measured_s: f64::NEG_INFINITY,
            earlier_mark: None,
        });
        let latest = std::mem::replace(&mut record.latest, head);
        let same_board = head.id.board_mark == latest.id.board_mark;
        // A board restarts to change its pace, and then counts its frames from the window's number.
        let goes_on = same_board && head.pace == latest.pace;
        let step = head.id.sequence.wrapping_sub(latest.id.sequence);
        Fresh {
            frame,
            sent_s,
            missed: if goes_on && step <= MOST_MISSED {
                step.saturating_sub(1).into()
            } else {
                0
            },
            has_twin: !same_board
                && record.earlier_mark.replace(latest.id.board_mark) == Some(head.id.board_mark),
            has_recovered: same_board
                && head.recoveries != latest.recoveries
                && head.recoveries > 0,
        }
    }
}

pub(super) fn stamp_s(tick: Tick) -> f64 {
    f64::from(tick.0) / 1000.0
}

/// For how long a tag listened, if it counted `sent` packets at each level: two in each sweep.
fn listened_s(schedule: &Schedule, sent: u8) -> f64 {
    let plan = schedule.plan();
    let (counted, channels) = (u32::from(sent).div_ceil(2), plan.channels.len() as u32);
    // From one cycle up, a tag listens for whole ones, and leaves jammed channels out of `sent`.
    let most_cycles = u32::from(schedule.counted_sweeps()) / channels;
    let cycles = (counted.div_ceil(channels)..=most_cycles).find(|cycles| counted % cycles == 0);
    let sweeps = match cycles {
        Some(cycles) if counted >= channels => cycles * channels,
        _ => counted.min(most_cycles * channels),
    };
    f64::from(sweeps * plan.sweep_ticks()) / 1000.0
}
