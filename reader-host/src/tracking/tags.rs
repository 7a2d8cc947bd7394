//! The table of tags: where each one is, and whether it is still there.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use plils_engine::{Fix, NoFix, Tag};
use serde::Serialize;

use super::{Cause, Crossing, Direction, Occupancy, Zone};
use crate::time::{Moment, Utc};

/// On reaching this many tags, the tenth that were heard longest ago are forgotten.
pub const MAX_TAGS: usize = 10_000;

/// Whether a tag is there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Presence {
    /// It was heard just now.
    Live,
    /// It has missed some reports, and keeps its zones.
    Stale,
    /// It has been silent for long, although its receiver works.
    Away,
    /// The reader cannot tell: the tag's receiver is out, or the reader has only just started.
    #[default]
    Unknown,
}

/// How long a tag may be silent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timeouts {
    /// Before it is stale.
    pub stale: Duration,
    /// Before it is away, and leaves its zones.
    pub away: Duration,
}

impl Timeouts {
    /// A tag that reports rarely to save its battery is stale once it has missed a report, and away
    /// only when it has missed three.
    fn for_period(self, period: Duration) -> Self {
        Self {
            stale: self.stale.max(period.mul_f64(1.5)),
            away: self.away.max(period.mul_f64(3.5)),
        }
    }
}

/// A fix with its time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Located {
    /// When its observation arrived.
    pub time: Utc,
    /// Where the tag was.
    pub fix: Fix,
}

/// What history remembers of a tag.
#[derive(Clone, Debug, PartialEq)]
pub struct LastKnown {
    /// Its id.
    pub tag: Tag,
    /// Its last fix.
    pub located: Located,
    /// The input that delivered it.
    pub input: Arc<str>,
    /// How often it reported, or zero.
    pub period: Duration,
    /// The zones that it has entered and not left.
    pub zones: Vec<Arc<str>>,
}

/// Time for which an input was shown to work and still brought nothing of a tag.
#[derive(Clone, Copy, Debug, Default)]
struct Silence {
    length: Duration,
    counted_until: Duration,
}

impl Silence {
    fn starting(uptime: Duration) -> Self {
        Self {
            length: Duration::ZERO,
            counted_until: uptime,
        }
    }

    /// An input that works is heard from within `patience`, so a longer step means that the reader
    /// itself was suspended.
    fn count(&mut self, worked_until: Option<Duration>, uptime: Duration, patience: Duration) {
        let step = worked_until.map(|until| until.saturating_sub(self.counted_until));
        self.length += step.filter(|&step| step <= patience).unwrap_or_default();
        self.counted_until = self.counted_until.max(worked_until.unwrap_or(uptime));
    }
}

/// What is known of one tag.
#[derive(Clone, Debug, Default)]
pub struct TagState {
    /// Whether it is there.
    pub presence: Presence,
    /// When it last reported.
    pub last_heard: Option<Utc>,
    /// Its last fix, however old.
    pub located: Option<Located>,
    /// Why its last report gave no fix.
    pub no_fix: Option<NoFix>,
    /// The input that delivered its last report.
    pub input: Option<Arc<str>>,
    /// How often it reports, or zero if it does not tell.
    pub period: Duration,
    /// Its battery's voltage, if it tells.
    pub battery_v: Option<f64>,
    /// Its reports since the reader started.
    pub reports: u64,
    /// Reports that it numbered and that never arrived.
    pub lost: u64,
    heard_at_uptime: Option<Duration>,
    unheard: Silence,
    unlocated: Silence,
    occupancy: Occupancy,
}

/// What follows from a change to the table, for the caller to pass on.
#[derive(Debug, Default)]
pub struct Changes {
    /// Entries and exits, in order.
    pub crossings: Vec<Crossing>,
    /// Tags whose presence or zones changed, or that were forgotten.
    pub tags: Vec<Tag>,
}

impl Changes {
    fn exit(&mut self, tag: &Tag, zone: &Arc<str>, cause: Cause, now: Moment) {
        self.crossings.push(Crossing {
            time: now.utc,
            tag: tag.clone(),
            zone: zone.clone(),
            direction: Direction::Exit,
            cause,
        });
    }
}

impl TagState {
    /// Whether it was in any zone.
    fn time_out(&mut self, tag: &Tag, zones: &[Zone], now: Moment, changes: &mut Changes) -> bool {
        let before = changes.crossings.len();
        for zone in std::mem::take(&mut self.occupancy).inside() {
            changes.exit(tag, &zones[zone].name, Cause::TimedOut, now);
        }
        changes.crossings.len() > before
    }
}

/// Every tag that was heard, remembered or named, up to [`MAX_TAGS`].
#[derive(Debug)]
pub struct Tags {
    zones: Vec<Zone>,
    timeouts: Timeouts,
    /// Never forgotten to make room.
    named: HashSet<Tag>,
    by_id: HashMap<Tag, TagState>,
}

impl Tags {
    /// A table with no tags.
    pub fn new(zones: Vec<Zone>, timeouts: Timeouts) -> Self {
        Self {
            zones,
            timeouts,
            named: HashSet::new(),
            by_id: HashMap::new(),
        }
    }

    /// Every tag, in no order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Tag, &TagState)> {
        self.by_id.iter()
    }

    /// One tag.
    pub fn get(&self, tag: &str) -> Option<(&Tag, &TagState)> {
        self.by_id.get_key_value(tag)
    }

    /// The zones that a tag of this table is in, in the site's order.
    pub fn zones_of(&self, state: &TagState) -> impl Iterator<Item = &Zone> {
        state.occupancy.inside().map(|zone| &self.zones[zone])
    }

    /// Takes up a tag from before a restart. It keeps its zones until it is heard or times out.
    pub fn resume(&mut self, known: LastKnown, now: Moment, changes: &mut Changes) {
        let mut inside = Vec::new();
        for name in &known.zones {
            match self.zones.iter().position(|zone| zone.name == *name) {
                Some(zone) => inside.push(zone),
                None => changes.exit(&known.tag, name, Cause::ZoneRemoved, now),
            }
        }
        let state = self.admit(&known.tag, now, changes);
        state.last_heard = Some(known.located.time);
        state.located = Some(known.located);
        (state.input, state.period) = (Some(known.input), known.period);
        if !inside.is_empty() {
            state.occupancy = Occupancy::resumed(known.located.fix.position, inside);
        }
    }

    /// Takes up a changed site. Zones are matched by name.
    pub fn configure(
        &mut self,
        zones: &[Zone],
        timeouts: Timeouts,
        named: HashSet<Tag>,
        now: Moment,
        changes: &mut Changes,
    ) {
        let index_of = |old: &Zone| zones.iter().position(|new| new.name == old.name);
        let new_indices: Vec<_> = self.zones.iter().map(index_of).collect();
        let redrawn = self.zones != zones;
        for (tag, state) in &mut self.by_id {
            let inside = state.occupancy.inside();
            for removed in inside.filter(|&zone| new_indices[zone].is_none()) {
                changes.exit(tag, &self.zones[removed].name, Cause::ZoneRemoved, now);
            }
            state.occupancy.renumber(|zone| new_indices[zone], redrawn);
            changes.tags.push(tag.clone());
        }
        (self.zones, self.timeouts) = (zones.to_vec(), timeouts);
        for tag in self.named.difference(&named).cloned().collect::<Vec<_>>() {
            if self.get(&tag).is_some_and(|(_, s)| s.last_heard.is_none()) {
                self.by_id.remove(&tag);
            }
        }
        self.named.clone_from(&named);
        for tag in &named {
            self.admit(tag, now, changes);
        }
    }

    /// Takes a tag's report, and gives its state for the caller to add to.
    pub fn hear(
        &mut self,
        tag: &Tag,
        input: &Arc<str>,
        outcome: Result<Fix, NoFix>,
        now: Moment,
        changes: &mut Changes,
    ) -> &mut TagState {
        self.admit(tag, now, changes);
        let state = self.by_id.entry(tag.clone()).or_default();
        let mut changed = state.presence != Presence::Live;
        state.presence = Presence::Live;
        state.last_heard = Some(now.utc);
        state.heard_at_uptime = Some(now.uptime);
        state.unheard = Silence::starting(now.uptime);
        state.input = Some(input.clone());
        state.no_fix = outcome.err();
        state.reports += 1;
        if let Ok(fix) = outcome {
            state.located = Some(Located { time: now.utc, fix });
            state.unlocated = Silence::starting(now.uptime);
            for (direction, zone) in state.occupancy.update(&self.zones, fix, now.uptime) {
                changed = true;
                changes.crossings.push(Crossing {
                    time: now.utc,
                    tag: tag.clone(),
                    zone: self.zones[zone].name.clone(),
                    direction,
                    cause: Cause::Moved,
                });
            }
        }
        if changed {
            changes.tags.push(tag.clone());
        }
        state
    }

    /// Lets time pass. `worked_until` gives the uptime at which a tag's input last showed that it
    /// works, or `None` while it does not. Only time up to then counts against the tag.
    pub fn tick(
        &mut self,
        now: Moment,
        worked_until: impl Fn(Option<&str>) -> Option<Duration>,
        changes: &mut Changes,
    ) {
        let patience = self.timeouts.stale;
        for (tag, state) in &mut self.by_id {
            let Timeouts { stale, away } = self.timeouts.for_period(state.period);
            let worked_until = worked_until(state.input.as_deref());
            state.unheard.count(worked_until, now.uptime, patience);
            state.unlocated.count(worked_until, now.uptime, patience);
            let presence = match (state.heard_at_uptime, worked_until) {
                _ if state.unheard.length >= away && worked_until.is_some() => Presence::Away,
                (Some(heard), _) if now.uptime.saturating_sub(heard) < stale => Presence::Live,
                (Some(_), Some(_)) => Presence::Stale,
                (None, _) | (_, None) => Presence::Unknown,
            };
            let left =
                state.unlocated.length >= away && state.time_out(tag, &self.zones, now, changes);
            if left || presence != state.presence {
                state.presence = presence;
                changes.tags.push(tag.clone());
            }
        }
    }

    /// Drops all that is known of a tag, without an event.
    pub fn forget(&mut self, tag: &str, now: Moment, changes: &mut Changes) {
        if let Some((tag, _)) = self.by_id.remove_entry(tag) {
            if self.named.contains(&tag) {
                self.admit(&tag, now, changes);
            }
            changes.tags.push(tag);
        }
    }

    fn admit(&mut self, tag: &Tag, now: Moment, changes: &mut Changes) -> &mut TagState {
        if self.by_id.len() >= MAX_TAGS && !self.by_id.contains_key(tag) {
            self.make_room(now, changes);
        }
        self.by_id.entry(tag.clone()).or_insert_with(|| TagState {
            unheard: Silence::starting(now.uptime),
            unlocated: Silence::starting(now.uptime),
            ..TagState::default()
        })
    }

    fn make_room(&mut self, now: Moment, changes: &mut Changes) {
        let unnamed = self.iter().filter(|(tag, _)| !self.named.contains(*tag));
        let mut by_age: Vec<_> = unnamed
            .map(|(tag, state)| (state.heard_at_uptime, state.last_heard, tag.clone()))
            .collect();
        by_age.sort_unstable();
        for (_, _, tag) in by_age.into_iter().take(MAX_TAGS / 10) {
            if let Some(mut state) = self.by_id.remove(&tag) {
                state.time_out(&tag, &self.zones, now, changes);
                changes.tags.push(tag);
            }
        }
    }
}

#[cfg(test)]
mod tests;
