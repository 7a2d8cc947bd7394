//! Puts frames together from the parts that any receiver passes on, and lets each through once.

use std::collections::{HashMap, VecDeque};
use std::ops::RangeInclusive;

use crc::{CRC_32_ISO_HDLC, Crc};
use hashlink::LruCache;
use plils_protocol::TagId;
use plils_protocol::frame::{Assembly, Frame, FrameId, Head, Part};
use plils_protocol::packet::Packet;
use plils_protocol::schedule::{Schedule, Tick};

use crate::ingest::devices::PortId;
use crate::ingest::devices::dating::{self, DEVICE_CLOCK};
use crate::ingest::time::RemoteClock;

/// How long a frame waits for its missing parts, which may come over a slow forwarder.
const PARTS_TIMEOUT_S: f64 = 3.0;
/// Frames under way at once. The fullest uplink brings 630 in that time.
const MOST_OPEN: usize = 50_000;
/// More than any uplink holds. Beyond it, the tag heard longest ago is forgotten.
const MOST_TAGS: usize = 16_384;
/// How many of each tag's frames are recognised when they come again.
const REMEMBERED_FRAMES: usize = 1024;
/// A longer jump in the sequence is a restart, not a loss.
const MOST_MISSED: u16 = 4096;

static FINGERPRINT: Crc<u32> = Crc::<u32>::new(&CRC_32_ISO_HDLC);

/// What a part led to.
pub(super) enum Merged {
    Pending,
    Complete(Box<Fresh>),
    /// It had come before, or its frame has been overtaken by a later one.
    Repeated,
    Damaged,
    /// There are more frames under way than a network can have.
    Refused,
}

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

struct Open {
    assembly: Assembly,
    /// The port that brought the first part, for as long as others are missing.
    incomplete: Option<PortId>,
    /// Its time stamp, once it is whole.
    tick: Option<Tick>,
}

struct TagRecord {
    latest: Head,
    sent_s: f64,
    /// The time that its last observation was given.
    measured_s: f64,
    port: PortId,
    /// The mark of the board that used this id before the latest one.
    earlier_mark: Option<u8>,
    /// Whole frames are compared, because a site that loses power repeats its sequence numbers.
    fingerprints: VecDeque<u32>,
}

pub(super) struct Frames {
    window_s: f64,
    schedule: Option<Schedule>,
    /// One for each receiver, since the parts of a split network keep different times.
    clocks: HashMap<PortId, RemoteClock>,
    open: HashMap<FrameId, Open>,
    opened: VecDeque<(f64, FrameId)>,
    tags: LruCache<TagId, TagRecord>,
}

impl Frames {
    pub(super) fn new(window_s: f64, schedule: Option<Schedule>) -> Self {
        Self {
            window_s,
            schedule,
            clocks: HashMap::new(),
            open: HashMap::new(),
            opened: VecDeque::new(),
            tags: LruCache::new(MOST_TAGS),
        }
    }

    /// Takes a part that came to `port` within `came_s`.
    pub(super) fn add(
        &mut self,
        port: PortId,
        part: Part,
        packet: &Packet,
        came_s: &RangeInclusive<f64>,
        now_s: f64,
    ) -> Merged {
        if self.open.len() >= MOST_OPEN && !self.open.contains_key(&part.frame) {
            return Merged::Refused;
        }
        let open = self.open.entry(part.frame).or_insert_with(|| {
            self.opened.push_back((now_s, part.frame));
            Open {
                assembly: Assembly::default(),
                incomplete: Some(port),
                tick: None,
            }
        });
        let clock = self.clocks.entry(port).or_insert(DEVICE_CLOCK);
        if open.incomplete.is_none() || open.assembly.has(part) {
            // A receiver that is always second must have its clock known too, for when it stalls.
            if let Some(tick) = open.tick {
                clock.sent_s(stamp_s(tick), came_s);
            }
            return Merged::Repeated;
        }
        let Some(outcome) = open.assembly.add(part, packet) else {
            return Merged::Pending;
        };
        open.incomplete = None;
        let Ok(frame) = outcome else {
            return Merged::Damaged;
        };
        open.tick = Some(frame.head.tick);
        let sent_s = clock.sent_s(stamp_s(frame.head.tick), came_s);
        self.admit(port, frame, sent_s)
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
        self.window_s * f64::from(head.report_every)
    }

    /// Gives up on old frames, and names the port of each that stayed incomplete.
    pub(super) fn expire(&mut self, now_s: f64) -> Vec<PortId> {
        let old = self
            .opened
            .partition_point(|&(since_s, _)| since_s + PARTS_TIMEOUT_S <= now_s);
        let expired = self.opened.drain(..old);
        expired
            .filter_map(|(_, id)| self.open.remove(&id)?.incomplete)
            .collect()
    }

    /// A receiver keeps nothing for long, so what a reopened port brings is news even if it looks
    /// like the past: a simulator that is started again says exactly what it said before.
    pub(super) fn reopened(&mut self, port: PortId) {
        self.clocks.remove(&port);
        for (_, record) in self.tags.iter_mut().filter(|(_, it)| it.port == port) {
            record.fingerprints.truncate(1);
        }
    }

    fn admit(&mut self, port: PortId, frame: Frame, sent_s: f64) -> Merged {
        let (head, fingerprint) = (frame.head, FINGERPRINT.checksum(&frame.encode()));
        let record = self.tags.entry(head.id.tag).or_insert_with(|| TagRecord {
            latest: head,
            sent_s: f64::NEG_INFINITY,
            measured_s: f64::NEG_INFINITY,
            port,
            earlier_mark: None,
            fingerprints: VecDeque::new(),
        });
        let latest = record.latest;
        let same_board = head.id.board_mark == latest.id.board_mark;
        let step = head.id.sequence.wrapping_sub(latest.id.sequence);
        // A sequence that falls back is a restart only if the tag was silent meanwhile.
        let is_reporting = sent_s
            < record.sent_s + PARTS_TIMEOUT_S + self.window_s * f64::from(latest.report_every);
        let overtaken = same_board && step as i16 <= 0 && is_reporting;
        if overtaken || record.fingerprints.contains(&fingerprint) {
            return Merged::Repeated;
        }
        let has_twin = !same_board
            && record.earlier_mark.replace(latest.id.board_mark) == Some(head.id.board_mark);
        record.fingerprints.truncate(REMEMBERED_FRAMES - 1);
        record.fingerprints.push_front(fingerprint);
        (record.latest, record.port) = (head, port);
        record.sent_s = dating::after(record.sent_s, sent_s);
        Merged::Complete(Box::new(Fresh {
            frame,
            sent_s,
            missed: if same_board && step <= MOST_MISSED {
                step.saturating_sub(1).into()
            } else {
                0
            },
            has_twin,
            has_recovered: same_board
                && head.recoveries != latest.recoveries
                && head.recoveries > 0,
        }))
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
