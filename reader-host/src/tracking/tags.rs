//! The table of tags: where each one is, and whether it is still there.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use hashlink::LinkedHashMap;
use plils_engine::{Fix, FloorName, NoFix, Tag};
use plils_site::config::{self, ListedTag, Zone};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Cause, Crossing, Direction, Occupancy};
use crate::ingest::inputs::{Receipt, Working};
use crate::ingest::time::{Moment, Utc};

/// Beyond this many tags, each new one displaces the unnamed tag that was heard longest ago.
pub const MAX_TAGS: usize = 2 * config::MAX_NAMED_TAGS;

/// Until a tag's period is known, it may be silent for this many times the site's limit. Otherwise
/// one that reports at just that interval would leave after its first fix.
const FIRST_WAIT: f64 = 1.1;

/// Whether a tag is there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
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
    /// Those that a site's `[presence]` table gives.
    pub fn of(config: &config::Presence) -> Self {
        Self {
            stale: config.stale_after(),
            away: Duration::from_secs_f64(config.away_after_s),
        }
    }

    /// A tag that reports rarely to save its battery is stale once it has missed a report, and away
    /// only when it has missed three.
    #[must_use]
    pub fn for_period(self, period: Duration) -> Self {
        Self {
            stale: self.stale.max(period.mul_f64(1.5)),
            away: self.away.max(period.mul_f64(3.5)),
        }
    }
}

/// A fix with its time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Located {
    /// When its observation was measured.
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

    fn count(&mut self, Working { until, since }: Working) {
        self.length += until.saturating_sub(self.counted_until.max(since));
        self.counted_until = self.counted_until.max(until);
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
    /// How often it reports, or zero if that is not known.
    pub period: Duration,
    /// Its battery's voltage, if it tells.
    pub battery_v: Option<f64>,
    /// Its reports since the reader started.
    pub reports: u64,
    /// Reports that it numbered and that never arrived.
    pub lost: u64,
    heard_at_uptime: Option<Duration>,
    /// Whether its input worked when time last passed.
    is_watched: bool,
    unheard: Silence,
    unlocated: Silence,
    /// The uptime of the first report that gave no fix, if none has since.
    no_fix_since: Option<Duration>,
    occupancy: Occupancy,
}

/// What follows from a change to the table, for the caller to pass on.
#[derive(Debug, Default)]
pub struct Changes {
    /// Entries and exits, in order.
    pub crossings: Vec<Crossing>,
    /// Tags whose presence, floor or zones changed, or that were forgotten.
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
    fn new(now: Moment) -> Self {
        Self {
            unheard: Silence::starting(now.uptime),
            unlocated: Silence::starting(now.uptime),
            ..Self::default()
        }
    }

    /// Whether it is known only from before a restart.
    pub fn is_resumed(&self) -> bool {
        self.located.is_some() && self.heard_at_uptime.is_none()
    }

    /// For how long its input has worked and brought nothing of it, unless that input is out now.
    pub fn silence(&self) -> Option<Duration> {
        self.is_watched.then_some(self.unheard.length)
    }

    fn timeouts(&self, of_site: Timeouts) -> Timeouts {
        let is_first = self.reports == 1 && self.period.is_zero();
        let Timeouts { stale, away } = of_site.for_period(self.period);
        let away = away.mul_f64(if is_first { FIRST_WAIT } else { 1.0 });
        Timeouts { stale, away }
    }

    /// Counts the time in which its input worked, and says whether it has now left any zone.
    fn pass_time(
        &mut self,
        tag: &Tag,
        (zones, away): (&[Zone], Duration),
        working: Option<Working>,
        now: Moment,
        changes: &mut Changes,
    ) -> bool {
        self.is_watched = working.is_some();
        if let Some(working) = working {
            self.unheard.count(working);
            self.unlocated.count(working);
        }
        // In a backlog, the time ran out a while ago.
        let overdue = self.unlocated_for().checked_sub(away);
        let late = working.map_or(Duration::ZERO, |it| now.uptime.saturating_sub(it.until));
        overdue.is_some_and(|it| self.time_out(tag, zones, now.minus(late + it), changes))
    }

    /// For how long it has given no fix, while it could have. Its own reports show that its input
    /// works, however far apart they are.
    fn unlocated_for(&self) -> Duration {
        let run = self.heard_at_uptime.zip(self.no_fix_since);
        let reporting = run.map_or(Duration::ZERO, |(last, first)| last.saturating_sub(first));
        self.unlocated.length.max(reporting)
    }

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
    /// The tags of site.toml. These are never forgotten to make room.
    listed: HashMap<Tag, ListedTag>,
    /// The tag that was heard longest ago comes first.
    by_id: LinkedHashMap<Tag, TagState>,
}

impl Tags {
    /// A table with no tags.
    pub fn new(zones: Vec<Zone>, timeouts: Timeouts) -> Self {
        Self {
            zones,
            timeouts,
            listed: HashMap::new(),
            by_id: LinkedHashMap::new(),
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

    /// What site.toml says of a tag.
    pub fn listing(&self, tag: &Tag) -> Option<&ListedTag> {
        self.listed.get(tag)
    }

    /// The zones that a tag of this table is in, in the site's order.
    pub fn zones_of(&self, state: &TagState) -> impl Iterator<Item = &Zone> {
        state.occupancy.inside().map(|zone| &self.zones[zone])
    }

    /// Every tag that is in a zone.
    pub fn occupants(&self) -> Vec<LastKnown> {
        let occupant = |(tag, state): (&Tag, &TagState)| {
            let zones: Vec<_> = self.zones_of(state).map(|it| it.name.clone()).collect();
            Some(LastKnown {
                located: state.located.filter(|_| !zones.is_empty())?,
                input: state.input.clone()?,
                period: state.period,
                tag: tag.clone(),
                zones,
            })
        };
        self.iter().filter_map(occupant).collect()
    }

    /// Follows a step of the system clock, so that the tags' times stay as long ago as they are.
    pub fn redate(&mut self, by_ms: i64) {
        let heard = self.by_id.values_mut();
        for state in heard.filter(|state| state.heard_at_uptime.is_some()) {
            let located = state.located.as_mut().map(|located| &mut located.time);
            for time in located.into_iter().chain(&mut state.last_heard) {
                *time = time.plus_ms(by_ms);
            }
        }
    }

    /// Follows floors from their old names to their new ones.
    pub fn rename_floors(&mut self, names: &[(FloorName, FloorName)]) {
        for state in self.by_id.values_mut() {
            if let Some(Located { fix, .. }) = &mut state.located
                && let Some(&(_, new)) = names.iter().find(|(old, _)| *old == fix.floor)
            {
                fix.floor = new;
            }
        }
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
            state.occupancy = Occupancy::resumed(known.located.fix, inside);
        }
    }

    /// Takes up a changed site. Zones are matched by name.
    pub fn configure(
        &mut self,
        zones: &[Zone],
        timeouts: Timeouts,
        listed: &[ListedTag],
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
        self.listed = listed
            .iter()
            .map(|it| (it.id.clone(), it.clone()))
            .collect();
        (self.by_id)
            .retain(|tag, state| state.last_heard.is_some() || self.listed.contains_key(tag));
        for tag in listed {
            self.admit(&tag.id, now, changes);
        }
    }

    /// Times a tag out, if a backlog from its `input` shows it absent before the report that is next.
    pub fn catch_up(
        &mut self,
        tag: &Tag,
        input: &str,
        working: Working,
        now: Moment,
        changes: &mut Changes,
    ) {
        let state = self.by_id.get_mut(tag);
        if let Some(state) = state.filter(|it| it.input.as_deref() == Some(input)) {
            let away = state.timeouts(self.timeouts).away;
            if state.pass_time(tag, (&self.zones, away), Some(working), now, changes) {
                changes.tags.push(tag.clone());
            }
        }
    }

    /// Takes a tag's report, which may have been long on its way, and what came of it.
    pub fn hear(
        &mut self,
        tag: &Tag,
        report: &Receipt,
        outcome: Result<Fix, NoFix>,
        now: Moment,
        changes: &mut Changes,
    ) {
        let Receipt { measured, sent, .. } = *report;
        self.make_room_for(tag, now, changes);
        let state = (self.by_id.entry(tag.clone())).or_insert_with(|| TagState::new(now));
        // What a tag sent while it was out of the building was not lost.
        if state.last_heard.is_some() && state.presence != Presence::Away {
            state.lost += u64::from(report.missed);
        }
        if !report.period.is_zero() {
            state.period = report.period;
        }
        let is_fresh = now.uptime < sent.uptime + self.timeouts.for_period(state.period).stale;
        let presence = if is_fresh {
            Presence::Live
        } else {
            Presence::Stale
        };
        let mut changed = std::mem::replace(&mut state.presence, presence) != presence;
        state.last_heard = Some(sent.utc);
        (state.heard_at_uptime, state.is_watched) = (Some(sent.uptime), true);
        state.unheard = Silence::starting(sent.uptime);
        state.input = Some(report.input.clone());
        state.battery_v = report.battery_v.or(state.battery_v);
        state.no_fix = outcome.err();
        state.no_fix_since = state.no_fix.and(state.no_fix_since.or(Some(sent.uptime)));
        state.reports += 1;
        if let Ok(fix) = outcome {
            let time = measured.utc;
            let before = state.located.replace(Located { time, fix });
            changed |= before.map(|it| it.fix.floor).unwrap_or_default() != fix.floor;
            state.unlocated = Silence::starting(sent.uptime);
            for (direction, zone) in state.occupancy.update(&self.zones, fix, measured.uptime) {
                changed = true;
                changes.crossings.push(Crossing {
                    time,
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
    }

    /// Lets time pass. `working` gives the last sign that a tag's input works, or `None` while it
    /// does not. Only time up to then counts against the tag.
    pub fn tick(
        &mut self,
        now: Moment,
        working: impl Fn(Option<&str>) -> Option<Working>,
        changes: &mut Changes,
    ) {
        for (tag, state) in &mut self.by_id {
            let Timeouts { stale, away } = state.timeouts(self.timeouts);
            let working = working(state.input.as_deref());
            let left = state.pass_time(tag, (&self.zones, away), working, now, changes);
            let presence = match (state.heard_at_uptime, working) {
                _ if state.unheard.length >= away && working.is_some() => Presence::Away,
                (Some(heard), _) if now.uptime.saturating_sub(heard) < stale => Presence::Live,
                (Some(_), Some(_)) => Presence::Stale,
                (None, _) | (_, None) => Presence::Unknown,
            };
            if left || presence != state.presence {
                state.presence = presence;
                changes.tags.push(tag.clone());
            }
        }
    }

    /// Drops all that is known of a tag, without an event.
    pub fn forget(&mut self, tag: &str, now: Moment, changes: &mut Changes) {
        if let Some((tag, _)) = self.by_id.remove_entry(tag) {
            if self.listed.contains_key(&tag) {
                self.admit(&tag, now, changes);
            }
            changes.tags.push(tag);
        }
    }

    /// Gives the tag a place, as the one that was heard last.
    fn admit(&mut self, tag: &Tag, now: Moment, changes: &mut Changes) -> &mut TagState {
        self.make_room_for(tag, now, changes);
        (self.by_id.entry(tag.clone())).or_insert_with(|| TagState::new(now))
    }

    fn make_room_for(&mut self, newcomer: &Tag, now: Moment, changes: &mut Changes) {
        // At most half of the tags are named, so this ends.
        while self.by_id.len() >= MAX_TAGS
            && !self.by_id.contains_key(newcomer)
            && let Some((tag, mut state)) = self.by_id.pop_front()
        {
            if self.listed.contains_key(&tag) {
                self.by_id.insert(tag, state);
            } else {
                state.time_out(&tag, &self.zones, now, changes);
                changes.tags.push(tag);
            }
        }
    }
}

#[cfg(test)]
mod tests;
