//! Which part of history a question is about.

use std::collections::BTreeSet;
use std::ops::Range;

use anyhow::Result;
use plils_engine::Tag;
use plils_site::config::Config;

use super::Search;
use crate::ingest::time::Utc;
use crate::tracking::{Crossing, Notice};

/// The kinds of [`Notice`] that a question is about.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kinds {
    /// Entries and exits.
    #[default]
    Zones,
    /// Alerts.
    Alerts,
    /// Both.
    All,
}

/// Which part of history a question is about. The default is every tag at all times.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// Only the tags with these ids.
    pub tags: Option<BTreeSet<Tag>>,
    /// Only this zone. Fixes have none, and ignore it.
    pub zone: Option<String>,
    /// From this time on.
    pub from: Option<Utc>,
    /// Up to this time, but not including it.
    pub to: Option<Utc>,
    /// Only the entries and exits that this finds. Other questions ignore it.
    pub search: Option<Search>,
    /// Only these notices. Other questions ignore it.
    pub kinds: Kinds,
}

impl Filter {
    /// The one that passes every notice.
    pub fn all_notices() -> Self {
        Self {
            kinds: Kinds::All,
            ..Self::default()
        }
    }

    /// The one for the tag with this `id`, if it is also in this `group` of a site. It refuses a
    /// group that the site lacks.
    pub fn of(config: &Config, id: Option<&str>, group: Option<&str>) -> Result<Self> {
        group
            .iter()
            .try_for_each(|group| config.check_group(group))?;
        let is_wanted = |tag: &&Tag| id.is_none_or(|id| ***tag == *id);
        let tags = match group {
            Some(group) => Some(config.members(group).filter(is_wanted).cloned().collect()),
            None => id.map(|id| [id.into()].into()),
        };
        Ok(Self {
            tags,
            ..Self::default()
        })
    }

    /// Whether the question is about the tag with this id.
    pub fn has_tag(&self, tag: &str) -> bool {
        self.tags.as_ref().is_none_or(|tags| tags.contains(tag))
    }

    /// Whether the question is about this notice.
    pub fn admits(&self, notice: &Notice) -> bool {
        let (is_wanted, zone) = match notice {
            Notice::Zone(event) => (
                self.kinds != Kinds::Alerts && self.finds(&event.crossing),
                Some(&event.crossing.zone),
            ),
            Notice::Alert(event) => (
                self.kinds != Kinds::Zones,
                event.alert.episode.zone.as_ref(),
            ),
        };
        is_wanted
            && self.has_tag(notice.tag())
            && (self.zone.is_none() || self.zone.as_deref() == zone.map(|zone| &**zone))
            && self.times_ms().contains(&notice.time().unix_ms)
    }

    pub(super) fn finds(&self, crossing: &Crossing) -> bool {
        self.search.as_ref().is_none_or(|it| it.finds(crossing))
    }

    pub(super) fn times_ms(&self) -> Range<i64> {
        let unix_ms = |time: Option<Utc>| time.map(|it| it.unix_ms);
        unix_ms(self.from).unwrap_or(i64::MIN)..unix_ms(self.to).unwrap_or(i64::MAX)
    }

    /// The value of the parameter that [`is_among`] reads.
    pub(super) fn tags_as_json(&self) -> Option<String> {
        self.tags
            .as_ref()
            .map(|tags| serde_json::json!(tags).to_string())
    }
}

/// The SQL condition that `column` has one of the ids in the numbered parameter, or that is NULL.
pub(super) fn is_among(column: &str, parameter: u8) -> String {
    format!("(?{parameter} IS NULL OR {column} IN (SELECT value FROM json_each(?{parameter})))")
}
