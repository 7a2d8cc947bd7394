//! The live table of tags, with their alerts. Each change reaches the journal and the feed before
//! the next is made.

mod revisions;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use plils_engine::{Fix, FloorName, NoFix, Point, Tag};
use plils_site::config::Config;

pub use self::revisions::TagChanges;
use self::revisions::{ChangedTag, Revisions};
use super::feed::{Feed, Update};
use super::journal::Journal;
use super::reports::{FixReport, TagReport};
use crate::ingest::inputs::{InputHealth, Receipt, Working};
use crate::ingest::time::{ClockStep, Moment};
use crate::tracking::history::Record;
use crate::tracking::{
    Alert, Alerts, Changes, Direction, Episode, LastKnown, Located, TagState, Tags, Timeouts,
};

/// No backlog is this old.
const ERASED_FOR: Duration = Duration::from_secs(3600);

struct State {
    tags: Tags,
    alerts: Alerts,
    keeps_history: bool,
    /// Where simulated tags really are.
    truths: HashMap<Tag, Point>,
    /// Where they were at their last fixes.
    located_truths: HashMap<Tag, Point>,
    /// The uptimes at which tags were lately erased.
    erased: HashMap<Tag, Duration>,
    /// The old and new names of floors, for each change that is not in use yet.
    renamings: Vec<Vec<(FloorName, FloorName)>>,
    fixes: u64,
}

/// Owns the [`Tags`] of a running reader.
pub struct TagTable {
    state: Mutex<State>,
    /// Its lock comes after that of `state`.
    revisions: Mutex<Revisions>,
    journal: Arc<Journal>,
    feed: Feed,
}

impl TagTable {
    pub(super) fn new(config: &Config, journal: Arc<Journal>, feed: Feed) -> Self {
        let state = Mutex::new(State {
            tags: Tags::new(config.zones.clone(), Timeouts::of(&config.presence)),
            alerts: Alerts::default(),
            keeps_history: config.history.enabled,
            truths: HashMap::new(),
            located_truths: HashMap::new(),
            erased: HashMap::new(),
            renamings: Vec::new(),
            fixes: 0,
        });
        Self {
            state,
            revisions: Mutex::default(),
            journal,
            feed,
        }
    }

    /// Every tag, in order of id.
    pub fn all(&self) -> Vec<TagReport> {
        self.select(|_| true)
    }

    /// The tags that are `wanted`, in order of id.
    pub(super) fn select(&self, wanted: impl Fn(&TagState) -> bool) -> Vec<TagReport> {
        let mut reports: Vec<_> = {
            let tags = &self.state.lock().tags;
            let selected = tags.iter().filter(|(_, state)| wanted(state));
            selected.map(|tag| TagReport::new(tag, tags)).collect()
        };
        reports.sort_unstable_by(|a, b| a.tag.cmp(&b.tag));
        reports
    }

    /// What has changed for a client whose copy is at `revision`.
    pub(super) fn changes_since(&self, revision: Option<u64>) -> TagChanges {
        let state = self.state.lock();
        let (tags, revisions) = (&state.tags, self.revisions.lock());
        let describe = |known: (&Tag, &TagState)| ChangedTag {
            report: TagReport::new(known, tags),
            truth: state.located_truths.get(known.0).copied(),
        };
        let some = revisions.since(revision);
        TagChanges {
            revision: revisions.newest,
            erasures: revisions.erasures,
            is_whole: some.is_none(),
            changed: match some {
                Some(some) => some.filter_map(|tag| tags.get(tag)).map(describe).collect(),
                None => tags.iter().map(describe).collect(),
            },
        }
    }

    /// One tag.
    pub fn get(&self, tag: &str) -> Option<TagReport> {
        let tags = &self.state.lock().tags;
        Some(TagReport::new(tags.get(tag)?, tags))
    }

    /// The alerts that are raised, oldest first.
    pub(super) fn alerts(&self) -> Vec<Alert> {
        let mut raised = {
            let state = self.state.lock();
            state.alerts.raised(&state.tags)
        };
        raised.sort_by_cached_key(|it| (it.time, it.episode.tag.clone(), it.episode.name.clone()));
        raised
    }

    /// Says where a simulated tag really is, which its next fixes will carry.
    pub fn set_truth(&self, tag: Tag, position: Point) {
        self.state.lock().truths.insert(tag, position);
    }

    pub(super) fn fix_count(&self) -> u64 {
        self.state.lock().fixes
    }

    /// Whether the tag has been erased since it sent a report, which a backlog may still bring.
    pub(super) fn was_erased_after(&self, tag: &Tag, sent: Moment) -> bool {
        self.state.lock().erased.get(tag) > Some(&sent.uptime)
    }

    /// Takes up the tags and episodes from before a restart.
    pub(super) fn resume(&self, mut known: Vec<LastKnown>, episodes: Vec<Episode>, now: Moment) {
        let state = &mut *self.state.lock();
        state.alerts.resume(episodes, now);
        known.sort_by_key(|it| it.located.time);
        self.change(&mut state.tags, now, |tags, changes| {
            (known.into_iter()).for_each(|it| tags.resume(it, now, changes));
        });
    }

    /// Takes up a changed site.
    pub(super) fn configure(&self, config: &Config, now: Moment) {
        let state = &mut *self.state.lock();

        self.change(&mut state.tags, now, |tags, changes| {
            for floors in state.renamings.drain(..) {
                tags.rename_floors(&floors);
                self.journal.add(Record::FloorsRenamed(floors));
            }
            let timeouts = Timeouts::of(&config.presence);
            tags.configure(&config.zones, timeouts, &config.tags, now, changes);
        });
        self.revisions.lock().touch_all();
        let changes = state.alerts.configure(config, &state.tags, now);
        self.journal.add_alert_changes(changes, now.uptime);
        state.keeps_history = config.history.enabled;
        (self.journal).review(state.keeps_history, &state.tags, &state.alerts, now.uptime);
    }

    /// Will follow floors from their old names to their new ones, here and in history. That waits
    /// for the changed site, since fixes have the old names until then.
    pub(super) fn rename_floors(&self, names: Vec<(FloorName, FloorName)>) {
        (self.state.lock().renamings).extend((!names.is_empty()).then_some(names));
    }

    /// Corrects the dates so far, if the step shows that they were wrong.
    pub(super) fn follow_clock(&self, step: ClockStep) {
        if let Some(by_ms) = step.correction_ms() {
            let state = &mut *self.state.lock();
            state.tags.redate(by_ms);
            state.alerts.redate(by_ms);
            self.revisions.lock().touch_all();
            self.journal.add(Record::ClockStep(step));
        }
    }

    /// Takes a report, and what came of it.
    pub(super) fn hear(
        &self,
        tag: Tag,
        report: &Receipt,
        outcome: Result<Fix, NoFix>,
        now: Moment,
    ) {
        let state = &mut *self.state.lock();
        // History ends a visit at the last fix that it has, so these exits go before this fix.
        self.change(&mut state.tags, now, |tags, changes| {
            tags.catch_up(&tag, &report.input, report.input_working, now, changes);
        });
        self.change(&mut state.tags, now, |tags, changes| {
            let is_resumed = tags.get(&tag).is_some_and(|(_, it)| it.is_resumed());
            tags.hear(&tag, report, outcome, now, changes);
            for crossing in &changes.crossings {
                if is_resumed && crossing.tag == tag && crossing.direction == Direction::Exit {
                    (self.journal).add(Record::LeftUnseen(tag.clone(), crossing.zone.clone()));
                }
            }
            let time = report.measured.utc;
            if let Ok(fix) = outcome {
                state.fixes += 1;
                self.journal.add(Record::Fix {
                    tag: tag.clone(),
                    input: report.input.clone(),
                    period: report.period,
                    located: Located { time, fix },
                });
            }
            let truth = state.truths.get(&tag);
            let located_truth = truth.filter(|_| outcome.is_ok());
            (state.located_truths).extend(located_truth.map(|&at| (tag.clone(), at)));
            self.revisions.lock().touch(&tag);
            let fix = FixReport::new(time, tag.clone(), outcome, truth);
            self.feed.publish(Update::Fix(Arc::new(fix)));
        });
        // A tag may be through a zone before the next review.
        if let Some(known) = state.tags.get(&tag) {
            let changes = state.alerts.judge(known, &state.tags, now);
            self.journal.add_alert_changes(changes, now.uptime);
        }
    }

    /// Lets time pass. It counts against a tag only while that tag's input works.
    pub(super) fn review(&self, inputs: &[InputHealth], now: Moment) {
        let by_name: HashMap<_, _> = inputs.iter().map(|it| (&*it.name, it.working)).collect();
        // A tag that none of the present inputs has heard could be near any of them.
        let both = |a: Option<Working>, b: Option<Working>| {
            a.zip(b).map(|(a, b)| Working {
                until: a.until.min(b.until),
                since: a.since.max(b.since),
            })
        };
        let by_all = by_name.values().copied().reduce(both).flatten();
        let working =
            |input: Option<&str>| *input.and_then(|name| by_name.get(name)).unwrap_or(&by_all);
        let state = &mut *self.state.lock();
        self.change(&mut state.tags, now, |tags, changes| {
            tags.tick(now, working, changes);
        });
        let changes = state.alerts.review(&state.tags, now);
        self.journal.add_alert_changes(changes, now.uptime);
        (self.journal).review(state.keeps_history, &state.tags, &state.alerts, now.uptime);
    }

    /// Drops what memory holds on a tag, all at once, so that what follows is a new history.
    pub(super) fn withdraw(&self, tag: &str, now: Moment) {
        let state = &mut *self.state.lock();
        (state.erased).retain(|_, then| now.uptime < *then + ERASED_FOR);
        state.erased.insert(tag.into(), now.uptime);
        state.alerts.forget(tag);
        self.change(&mut state.tags, now, |tags, changes| {
            tags.forget(tag, now, changes);
            self.journal.withdraw(tag);
        });
    }

    /// Tells clients that what they hold of the past may name a tag that has been erased.
    pub(super) fn announce_erasure(&self) {
        self.revisions.lock().erasures += 1;
    }

    /// Changes the table, and passes on what follows.
    fn change(&self, tags: &mut Tags, now: Moment, change: impl FnOnce(&mut Tags, &mut Changes)) {
        let mut changes = Changes::default();
        change(tags, &mut changes);
        for crossing in changes.crossings {
            self.journal.add_crossing(crossing, now.uptime);
        }
        for tag in changes.tags {
            self.feed.publish(match tags.get(&tag) {
                Some(known) => {
                    self.revisions.lock().touch(&tag);
                    Update::Tag(Arc::new(TagReport::new(known, tags)))
                }
                None => {
                    self.revisions.lock().touch_all();
                    Update::Forgotten(tag)
                }
            });
        }
    }
}
