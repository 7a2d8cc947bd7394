//! Puts frames together from the parts that any receiver passes on, and lets each through once.

use std::collections::{HashMap, VecDeque};

use crc::{CRC_32_ISO_HDLC, Crc};
use plils_protocol::TagId;
use plils_protocol::frame::{Assembly, Frame, FrameId, Head, Part};
use plils_protocol::packet::Packet;

use crate::devices::PortId;

/// How long a frame waits for its missing parts, which may come over a slow forwarder.
const PATIENCE_S: f64 = 3.0;
/// Frames under way at once. The fullest uplink brings 630 in that time.
const MOST_OPEN: usize = 50_000;
/// More than any uplink holds. On reaching it, the half heard longest ago are forgotten.
const MOST_TAGS: usize = 16_384;
/// How many of each tag's frames are recognised when they come again.
const REMEMBERED_FRAMES: usize = 1024;
/// A longer jump in the sequence is a restart, not a loss.
const MOST_MISSED: u16 = 4096;
/// Keeps a tag's times rising when several of its frames come in one read.
const LEAST_STEP_S: f64 = 0.001;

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
    pub(super) time_s: f64,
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
}

struct History {
    latest: Head,
    time_s: f64,
    port: PortId,
    /// The mark of the board that used this id before the latest one.
    earlier_mark: Option<u8>,
    /// Whole frames are compared, because a site that loses power repeats its sequence numbers.
    fingerprints: VecDeque<u32>,
}

pub(super) struct Frames {
    window_s: f64,
    open: HashMap<FrameId, Open>,
    opened: VecDeque<(f64, FrameId)>,
    tags: HashMap<TagId, History>,
}

impl Frames {
    pub(super) fn new(window_s: f64) -> Self {
        Self {
            window_s,
            open: HashMap::new(),
            opened: VecDeque::new(),
            tags: HashMap::new(),
        }
    }

    pub(super) fn add(&mut self, port: PortId, part: Part, packet: &Packet, now_s: f64) -> Merged {
        if self.open.len() >= MOST_OPEN && !self.open.contains_key(&part.frame) {
            return Merged::Refused;
        }
        let open = self.open.entry(part.frame).or_insert_with(|| {
            self.opened.push_back((now_s, part.frame));
            Open {
                assembly: Assembly::default(),
                incomplete: Some(port),
            }
        });
        if open.incomplete.is_none() || open.assembly.has(part) {
            return Merged::Repeated;
        }
        let Some(outcome) = open.assembly.add(part, packet) else {
            return Merged::Pending;
        };
        open.incomplete = None;
        outcome.map_or(Merged::Damaged, |frame| self.admit(port, frame, now_s))
    }

    pub(super) fn report_period_s(&self, tag: TagId) -> Option<f64> {
        Some(self.window_s * f64::from(self.tags.get(&tag)?.latest.report_every))
    }

    /// Gives up on old frames, and names the port of each that stayed incomplete.
    pub(super) fn expire(&mut self, now_s: f64) -> Vec<PortId> {
        let old = self
            .opened
            .partition_point(|&(since_s, _)| since_s + PATIENCE_S <= now_s);
        let expired = self.opened.drain(..old);
        expired
            .filter_map(|(_, id)| self.open.remove(&id)?.incomplete)
            .collect()
    }

    /// A receiver keeps nothing for long, so what a reopened port brings is news even if it looks
    /// like the past: a simulator that is started again says exactly what it said before.
    pub(super) fn reopened(&mut self, port: PortId) {
        for history in self
            .tags
            .values_mut()
            .filter(|history| history.port == port)
        {
            history.fingerprints.truncate(1);
        }
    }

    fn admit(&mut self, port: PortId, frame: Frame, now_s: f64) -> Merged {
        let (head, fingerprint) = (frame.head, FINGERPRINT.checksum(&frame.encode()));
        if self.tags.len() >= MOST_TAGS && !self.tags.contains_key(&head.id.tag) {
            let mut times_s: Vec<_> = self.tags.values().map(|history| history.time_s).collect();
            let median_s = *times_s
                .select_nth_unstable_by(MOST_TAGS / 2, f64::total_cmp)
                .1;
            self.tags.retain(|_, history| history.time_s > median_s);
        }
        let history = self.tags.entry(head.id.tag).or_insert_with(|| History {
            latest: head,
            time_s: f64::NEG_INFINITY,
            port,
            earlier_mark: None,
            fingerprints: VecDeque::new(),
        });
        let latest = history.latest;
        let same_board = head.id.board_mark == latest.id.board_mark;
        let step = head.id.sequence.wrapping_sub(latest.id.sequence);
        // A sequence that falls back is a restart only if the tag was silent meanwhile.
        let is_reporting =
            now_s < history.time_s + PATIENCE_S + self.window_s * f64::from(latest.report_every);
        let overtaken = same_board && step as i16 <= 0 && is_reporting;
        if overtaken || history.fingerprints.contains(&fingerprint) {
            return Merged::Repeated;
        }
        let has_twin = !same_board
            && history.earlier_mark.replace(latest.id.board_mark) == Some(head.id.board_mark);
        history.fingerprints.truncate(REMEMBERED_FRAMES - 1);
        history.fingerprints.push_front(fingerprint);
        (history.latest, history.port) = (head, port);
        history.time_s = now_s.max(history.time_s + LEAST_STEP_S);
        Merged::Complete(Box::new(Fresh {
            frame,
            time_s: history.time_s,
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
