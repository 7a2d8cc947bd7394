//! The alerts of site.toml, judged on the table of tags.
//!
//! An *episode* is a stretch of time for which one rule's condition holds for one tag. It raises an
//! alert once it has lasted for the rule's time, and its end clears that alert. History keeps the
//! episodes that go on, so a restart neither raises an alert again nor starts its wait afresh.

mod condition;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use plils_engine::Tag;
use plils_site::config::{AlertRule, Config, When};
use schemars::JsonSchema;
use serde::Serialize;
use strum::{EnumString, IntoStaticStr};

use self::condition::{Condition, Verdict};
use super::{TagState, Tags};
use crate::ingest::time::{Moment, Utc};

/// One rule's condition, while it holds for one tag.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Episode {
    /// The alert's name in site.toml.
    pub name: Arc<str>,
    /// Its condition.
    #[schemars(with = "String", extend("enum" = ["in_zone", "out_of_zone", "missing", "battery_low"]))]
    pub when: When,
    /// The tag's id.
    #[schemars(with = "String")]
    pub tag: Tag,
    /// The zone, if the condition has one.
    pub zone: Option<Arc<str>>,
    /// When the condition began to hold.
    pub since: Utc,
    /// When the alert was raised, if it is.
    #[serde(skip)]
    pub raised: Option<Utc>,
}

/// What has become of an alert.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema, EnumString, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum AlertState {
    /// Its condition has held for long enough.
    Raised,
    /// It no longer does, or the rule no longer covers the tag.
    Cleared,
}

/// An alert on one tag.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Alert {
    /// When it was raised or cleared.
    pub time: Utc,
    /// Which of the two.
    pub state: AlertState,
    /// What it is about.
    #[serde(flatten)]
    pub episode: Episode,
    /// What site.toml calls the tag.
    pub tag_name: Option<String>,
    /// The tag's group.
    pub group: Option<String>,
}

impl Alert {
    fn new(episode: Episode, state: AlertState, time: Utc, tags: &Tags) -> Self {
        let listed = tags.listing(&episode.tag);
        Self {
            tag_name: listed.map(|it| it.name.clone()),
            group: listed.and_then(|it| it.group.clone()),
            time,
            state,
            episode,
        }
    }
}

/// The raising or clearing of an alert, as it is stored and published.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct AlertEvent {
    /// From the same run of ids as those of entries and exits.
    pub id: i64,
    /// What happened.
    #[serde(flatten)]
    pub alert: Alert,
}

/// What follows from judging, for the caller to pass on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AlertChange {
    /// An episode has begun, and may yet raise an alert.
    Began(Episode),
    /// It has ended without one.
    Lapsed(Episode),
    /// An alert is raised or cleared.
    Announced(Alert),
}

#[derive(Debug)]
struct Rule {
    written: AlertRule,
    condition: Condition,
}

impl Rule {
    fn has(&self, episode: &Episode) -> bool {
        let AlertRule {
            name, when, zone, ..
        } = &self.written;
        (name, when, zone) == (&episode.name, &episode.when, &episode.zone)
    }
}

#[derive(Debug, Default)]
struct Rules {
    all: Vec<Rule>,
    /// Those that are about every tag.
    general: Vec<usize>,
    particular: HashMap<Tag, Vec<usize>>,
}

impl Rules {
    fn new(config: &Config, tags: &Tags) -> Self {
        let mut rules = Self::default();
        for written in &config.alerts {
            let Some(condition) = Condition::of(written, config) else {
                continue;
            };
            let index = rules.all.len();
            match config.tags_of(written, |id| tags.get(id).is_some()) {
                Some(tags) => (tags.into_iter())
                    .for_each(|tag| rules.particular.entry(tag).or_default().push(index)),
                None => rules.general.push(index),
            }
            let written = written.clone();
            rules.all.push(Rule { written, condition });
        }
        rules
    }

    fn about(&self, tag: &Tag) -> impl Iterator<Item = &Rule> {
        let particular = self.particular.get(tag).into_iter().flatten();
        (self.general.iter().chain(particular)).map(|&index| &self.all[index])
    }
}

#[derive(Debug)]
struct Ongoing {
    episode: Episode,
    /// The uptime at which it began, which is negative if that was before a restart. The wait is
    /// counted from this, so a clock that steps does not change it.
    began_s: f64,
}

impl Ongoing {
    fn begin(
        rule: &AlertRule,
        (tag, state): (&Tag, &TagState),
        age: Duration,
        now: Moment,
    ) -> Self {
        // A tag has been missing since its last report, although an outage is no part of the wait.
        let last_heard = state.last_heard.filter(|_| rule.when == When::Missing);
        let episode = Episode {
            name: rule.name.clone(),
            when: rule.when,
            tag: tag.clone(),
            zone: rule.zone.clone(),
            since: last_heard.unwrap_or(now.utc.minus(age)),
            raised: None,
        };
        let began_s = now.uptime.as_secs_f64() - age.as_secs_f64();
        Self { episode, began_s }
    }

    fn resume(episode: Episode, now: Moment) -> Self {
        let age_s = (now.utc.unix_s() - episode.since.unix_s()).max(0.0);
        let began_s = now.uptime.as_secs_f64() - age_s;
        Self { episode, began_s }
    }

    fn end(self, tags: &Tags, now: Moment) -> AlertChange {
        let mut episode = self.episode;
        match episode.raised.take() {
            Some(_) => {
                AlertChange::Announced(Alert::new(episode, AlertState::Cleared, now.utc, tags))
            }
            None => AlertChange::Lapsed(episode),
        }
    }
}

/// A site's rules, and the episodes that go on.
#[derive(Debug, Default)]
pub struct Alerts {
    rules: Rules,
    /// By tag, and then by the rule's name.
    ongoing: HashMap<Tag, HashMap<Arc<str>, Ongoing>>,
    /// Tags with an episode from before a restart that the table has not had since. History brings
    /// back only tags with a fix, and to be left out there is no reason to clear an alert.
    unmet: HashSet<Tag>,
}

impl Alerts {
    /// Takes up the episodes from before a restart. [`Self::configure`] must follow.
    pub fn resume(&mut self, episodes: Vec<Episode>, now: Moment) {
        for episode in episodes {
            self.unmet.insert(episode.tag.clone());
            let of_tag = self.ongoing.entry(episode.tag.clone()).or_default();
            of_tag.insert(episode.name.clone(), Ongoing::resume(episode, now));
        }
    }

    /// Takes up a changed site. An episode goes on if its rule has kept its name, condition and
    /// zone, and still covers the tag.
    pub fn configure(&mut self, config: &Config, tags: &Tags, now: Moment) -> Vec<AlertChange> {
        self.rules = Rules::new(config, tags);
        let mut changes = Vec::new();
        for (tag, of_tag) in &mut self.ongoing {
            let is_orphan =
                |_: &_, it: &mut Ongoing| !self.rules.about(tag).any(|rule| rule.has(&it.episode));
            changes.extend(
                of_tag
                    .extract_if(is_orphan)
                    .map(|(_, it)| it.end(tags, now)),
            );
        }
        changes
    }

    /// Judges every tag, and ends the episodes of those that the table has dropped.
    pub fn review(&mut self, tags: &Tags, now: Moment) -> Vec<AlertChange> {
        self.unmet.retain(|tag| tags.get(tag).is_none());
        let is_dropped =
            |tag: &Tag, _: &mut _| tags.get(tag).is_none() && !self.unmet.contains(tag);
        let dropped = self.ongoing.extract_if(is_dropped);
        let dropped = dropped.flat_map(|(_, of_tag)| of_tag.into_values());
        let mut changes = Vec::from_iter(dropped.map(|it| it.end(tags, now)));
        changes.extend(tags.iter().flat_map(|tag| self.judge(tag, tags, now)));
        changes
    }

    /// Judges one of `tags`.
    pub fn judge(
        &mut self,
        (tag, state): (&Tag, &TagState),
        tags: &Tags,
        now: Moment,
    ) -> Vec<AlertChange> {
        let mut changes = Vec::new();
        if self.rules.all.is_empty() {
            return changes;
        }
        let of_tag = self.ongoing.entry(tag.clone()).or_default();
        for Rule { written, condition } in self.rules.about(tag) {
            let name = &written.name;
            let is_raised = of_tag
                .get(name)
                .is_some_and(|it| it.episode.raised.is_some());
            match condition.judge(state, tags, is_raised) {
                Verdict::Holds(age) if !is_raised => {
                    let ongoing = of_tag.entry(name.clone()).or_insert_with(|| {
                        let ongoing = Ongoing::begin(written, (tag, state), age, now);
                        changes.push(AlertChange::Began(ongoing.episode.clone()));
                        ongoing
                    });
                    if now.uptime.as_secs_f64() >= ongoing.began_s + written.for_s.unwrap_or(0.0) {
                        ongoing.episode.raised = Some(now.utc);
                        let alert =
                            Alert::new(ongoing.episode.clone(), AlertState::Raised, now.utc, tags);
                        changes.push(AlertChange::Announced(alert));
                    }
                }
                Verdict::Ended => changes.extend(of_tag.remove(name).map(|it| it.end(tags, now))),
                Verdict::Holds(_) | Verdict::Unknown => {}
            }
        }
        changes
    }

    /// Drops a tag's episodes without a word, since even a clearing would be a record of it.
    pub fn forget(&mut self, tag: &str) {
        self.ongoing.remove(tag);
        self.unmet.remove(tag);
    }

    /// Follows a step of the system clock, so that the times stay as long ago as they are.
    pub fn redate(&mut self, by_ms: i64) {
        for Ongoing { episode, .. } in self.ongoing.values_mut().flat_map(HashMap::values_mut) {
            episode.since = episode.since.plus_ms(by_ms);
            episode.raised = episode.raised.map(|time| time.plus_ms(by_ms));
        }
    }

    /// The episodes that go on, in no order.
    pub fn episodes(&self) -> impl Iterator<Item = &Episode> {
        self.ongoing
            .values()
            .flat_map(HashMap::values)
            .map(|it| &it.episode)
    }

    /// The alerts that are raised, in no order.
    pub fn raised(&self, tags: &Tags) -> Vec<Alert> {
        let alert = |it: &Episode| {
            it.raised
                .map(|time| Alert::new(it.clone(), AlertState::Raised, time, tags))
        };
        self.episodes().filter_map(alert).collect()
    }
}
