//! How many of the frames that were due in a stretch of time arrive, and how soon.

use std::collections::HashMap;

use plils_protocol::message::MAX_AGE_TICKS;
use plils_protocol::schedule::{Schedule, Tick};
use plils_protocol::settings::{Identity, RoleKind};

use super::Trial;
use crate::Receipt;
use crate::inbox::STEP_S;

/// The frames that were due in a stretch of time, whether or not their tags made them.
#[derive(Clone, Debug, Default)]
pub struct Delivered {
    /// For each target in order, and each of its frames, the receipt if it arrived.
    pub by_tag: Vec<Vec<Option<Receipt>>>,
}

impl Delivered {
    /// The share that arrived.
    pub fn share(&self) -> f64 {
        share_of(self.by_tag.iter().flatten())
    }

    /// The share that arrived, for each target that had any due.
    pub fn shares(&self) -> impl Iterator<Item = f64> {
        let due = self.by_tag.iter().filter(|frames| !frames.is_empty());
        due.map(|frames| share_of(frames.iter()))
    }

    /// Those of the targets in `range` alone.
    pub fn of(&self, range: std::ops::Range<usize>) -> Self {
        let by_tag = self.by_tag[range].to_vec();
        Self { by_tag }
    }

    /// Those that arrived.
    pub fn receipts(&self) -> impl Iterator<Item = &Receipt> {
        self.by_tag.iter().flatten().flatten()
    }

    /// The latency that this `share` of those that arrived stayed within.
    pub fn latency_s(&self, share: f64) -> f64 {
        let mut latencies_s: Vec<_> = self.receipts().map(|it| it.latency_s).collect();
        latencies_s.sort_by(f64::total_cmp);
        let place = (share * latencies_s.len() as f64).ceil() as usize;
        (latencies_s.get(place.saturating_sub(1)).copied()).unwrap_or(f64::INFINITY)
    }
}

fn share_of<'a>(frames: impl Iterator<Item = &'a Option<Receipt>> + Clone) -> f64 {
    frames.clone().flatten().count() as f64 / frames.count() as f64
}

/// The start of a stretch.
pub(super) struct Stretch {
    tick: Option<Tick>,
    frames: usize,
}

impl Trial {
    /// Lets `seconds` pass, and waits for the frames that were due in them.
    pub fn deliveries(&mut self, seconds: f64) -> Delivered {
        let stretch = self.begin_stretch();
        self.wait(seconds);
        self.end_stretch(stretch)
    }

    pub(super) fn begin_stretch(&self) -> Stretch {
        Stretch {
            tick: self.network.latest_tick(),
            // A frame may be sent a little before it is due.
            frames: (self.inbox.frames)
                .partition_point(|(it, _)| it.time_s < self.network.time_s() - 1.0),
        }
    }

    pub(super) fn end_stretch(&mut self, stretch: Stretch) -> Delivered {
        let (Some(start), Some(end)) = (stretch.tick, self.network.latest_tick()) else {
            return Delivered::default();
        };
        let give_up_s = self.network.time_s() + f64::from(MAX_AGE_TICKS) / 1000.0 + 1.0;
        loop {
            let delivered = self.judge(start, end, stretch.frames);
            if delivered.share() >= 1.0 || self.network.time_s() > give_up_s {
                return delivered;
            }
            self.wait(4.0 * STEP_S);
        }
    }

    /// Matches the frames from number `since` on with the ticks at which they were due.
    fn judge(&self, start: Tick, end: Tick, since: usize) -> Delivered {
        let mut arrived = HashMap::<_, Vec<_>>::new();
        for (receipt, frame) in &self.inbox.frames[since..] {
            let of_tag = arrived.entry(frame.head.id.tag).or_default();
            of_tag.push((frame.head.tick, *receipt));
        }
        let of_target = |board| {
            let (settings, _) = self.network.settings(board)?;
            let Identity::Target { id, pace } = settings.identity else {
                return None;
            };
            let schedule = Schedule::new(settings.plan).ok()?;
            let (period, window) = (pace.period_ms(schedule.plan()), schedule.plan().window_ms);
            let (mut frames, mut from) = (Vec::new(), start);
            loop {
                let due = schedule.after(from, schedule.until_due(from, id, period));
                if schedule.lead(due, end) >= 0 {
                    return Some(frames);
                }
                // A frame is made up to a quarter of a sweep early, or over half a window late.
                let early = schedule.plan().sweep_ticks() as i32 / 4 + 10;
                let fits =
                    |tick| (-early..i32::from(window) - early).contains(&schedule.lead(tick, due));
                let found = arrived
                    .get(&id)
                    .and_then(|it| it.iter().find(|it| fits(it.0)));
                frames.push(found.map(|&(_, receipt)| receipt));
                from = schedule.after(due, u32::from(window) / 2);
            }
        };
        let targets = self.network.boards_of(RoleKind::Target);
        Delivered {
            by_tag: targets
                .map(|it| of_target(it).unwrap_or_default())
                .collect(),
        }
    }
}
