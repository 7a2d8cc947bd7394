//! Finding the tags, groups and zones that people name in questions.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use plils_engine::Tag;

use super::Config;
use crate::wording::quoted_list;

impl Config {
    /// The id of the tag that is called `given`, or else `given` itself. An id goes before a name:
    /// `is_id` tells whether some tag that site.toml does not list has it.
    pub fn tag_id<'a>(&'a self, given: &'a str, is_id: impl FnOnce() -> bool) -> Result<&'a str> {
        let mut named = self.tags.iter().filter(|tag| tag.name == given);
        let Some(first) = named.next() else {
            return Ok(given);
        };
        if self.tags.iter().any(|tag| *tag.id == *given) || is_id() {
            return Ok(given);
        }
        ensure!(
            named.next().is_none(),
            "several tags are called `{given}`; give an id"
        );
        Ok(&first.id)
    }

    /// Refuses a name that none of the zones has.
    pub fn check_zone(&self, given: &str) -> Result<()> {
        if self.zones.iter().any(|zone| *zone.name == *given) {
            return Ok(());
        }
        match &*quoted_list(self.zones.iter().map(|zone| &zone.name)) {
            "" => bail!("there is no zone `{given}`; the site has none"),
            listed => bail!("there is no zone `{given}`; the site has {listed}"),
        }
    }

    /// The ids of a group's tags.
    pub fn members(&self, group: &str) -> impl Iterator<Item = &Tag> {
        let members = self
            .tags
            .iter()
            .filter(move |tag| tag.group.as_deref() == Some(group));
        members.map(|tag| &tag.id)
    }

    /// Refuses a group that no tag is in.
    pub fn check_group(&self, given: &str) -> Result<()> {
        if self.members(given).next().is_some() {
            return Ok(());
        }
        let groups = BTreeSet::from_iter(self.tags.iter().filter_map(|tag| tag.group.as_ref()));
        match &*quoted_list(groups) {
            "" => bail!("there is no group `{given}`; the site has none"),
            listed => bail!("there is no group `{given}`; the site has {listed}"),
        }
    }

    /// What the tag with this id is called.
    pub fn tag_name(&self, id: &str) -> Option<&str> {
        let tag = self.tags.iter().find(|tag| *tag.id == *id)?;
        Some(&tag.name)
    }
}
