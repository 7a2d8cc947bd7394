//! Finding the tags and zones that people name in questions.

use anyhow::{Result, bail, ensure};

use super::Config;

/// Enough to jog the memory, on one line.
const MOST_ZONES_LISTED: usize = 12;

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
        let names = self.zones.iter().map(|zone| format!("`{}`", zone.name));
        let listed = Vec::from_iter(names.take(MOST_ZONES_LISTED)).join(", ");
        match self.zones.len() {
            0 => bail!("there is no zone `{given}`; the site has none"),
            1..=MOST_ZONES_LISTED => bail!("there is no zone `{given}`; the site has {listed}"),
            _ => bail!("there is no zone `{given}`; the site has {listed} and more"),
        }
    }
}
