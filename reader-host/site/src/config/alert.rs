//! `[[alerts]]`: what people want to be told of.

use std::sync::Arc;

use plils_engine::Tag;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr};

use super::{Config, optional_name};

/// What is wrong with a tag.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum When {
    /// It is in a zone.
    InZone,
    /// It is not in a zone.
    OutOfZone,
    /// It is silent, although its receiver works.
    Missing,
    /// Its battery is below some voltage.
    BatteryLow,
}

/// One `[[alerts]]` table. Without `group` or `tag`, it is about every tag.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
#[serde(expecting = "a table: the line [[alerts]], with keys such as `name` below it")]
pub struct AlertRule {
    /// Unique in its site.
    pub name: Arc<str>,
    /// Its condition.
    pub when: When,
    /// The zone of `in_zone` and `out_of_zone`.
    pub zone: Option<Arc<str>>,
    /// Only the tags of this group.
    #[serde(default, deserialize_with = "optional_name")]
    pub group: Option<String>,
    /// Only the tag with this id or name.
    #[serde(default, deserialize_with = "optional_name")]
    pub tag: Option<String>,
    /// How long the condition must last.
    pub for_s: Option<f64>,
    /// The voltage of `battery_low`.
    pub below_v: Option<f64>,
}

impl Config {
    /// The tags that one of this site's alerts is about, unless that is all. `is_id` tells whether
    /// some tag that site.toml does not list has that id, which then goes before a name.
    pub fn tags_of(&self, rule: &AlertRule, is_id: impl FnOnce(&str) -> bool) -> Option<Vec<Tag>> {
        match (&rule.tag, &rule.group) {
            (Some(tag), _) => Some(Vec::from_iter(
                self.tag_id(tag, || is_id(tag)).map(Tag::from),
            )),
            (None, Some(group)) => Some(self.members(group).cloned().collect()),
            (None, None) => None,
        }
    }

    /// A complaint for each alert whose group is empty, or whose tag is neither listed nor one that
    /// `is_id`. That is no error, since the tag may be about to be heard, named or grouped.
    pub fn idle_alerts(&self, is_id: impl Fn(&str) -> bool) -> Vec<String> {
        let is_listed = |given: &str| {
            self.tags
                .iter()
                .any(|it| *it.id == *given || it.name == given)
        };
        let complaint = |rule: &AlertRule| {
            let cause = match (&rule.tag, &rule.group) {
                (Some(tag), _) if !is_id(tag) && !is_listed(tag) => {
                    format!("no tag is called `{tag}`, and none with that id has been heard")
                }
                (_, group) => self.check_group(group.as_ref()?).err()?.to_string(),
            };
            Some(format!(
                "the alert `{}` watches no tag, since {cause}",
                rule.name
            ))
        };
        self.alerts.iter().filter_map(complaint).collect()
    }
}
