//! Finding events by a part of the name of a tag, a group or a zone, and by where their zone is.

use std::collections::HashSet;
use std::sync::Arc;

use plils_engine::Tag;
use plils_site::config::ListedTag;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use crate::tracking::Crossing;

/// Text to look for, whatever its letter case and accents.
#[derive(Clone, Debug, Default)]
pub struct Search {
    sought: String,
    /// The tags that have it in their names or groups, which events do not hold.
    named: HashSet<Tag>,
    /// The only zones in which to look.
    zones: Option<HashSet<Arc<str>>>,
}

impl Search {
    /// Looks for `text` at a site whose tags have `names`.
    pub fn new(text: &str, names: &[ListedTag]) -> Self {
        let sought = plain(text);
        let named = names.iter().filter(|tag| {
            tag.group
                .iter()
                .chain([&tag.name])
                .any(|it| plain(it).contains(&sought))
        });
        Self {
            named: named.map(|tag| tag.id.clone()).collect(),
            sought,
            zones: None,
        }
    }

    /// Looks only among the events of `zones`.
    #[must_use]
    pub fn within(self, zones: HashSet<Arc<str>>) -> Self {
        let zones = Some(zones);
        Self { zones, ..self }
    }

    pub(super) fn finds(&self, Crossing { tag, zone, .. }: &Crossing) -> bool {
        let holds = |text: &str| plain(text).contains(&self.sought);
        self.zones.as_ref().is_none_or(|zones| zones.contains(zone))
            && (self.named.contains(tag) || holds(tag) || holds(zone))
    }
}

fn plain(text: &str) -> String {
    let letters = text.nfd().filter(|&it| !is_combining_mark(it));
    letters.flat_map(char::to_lowercase).collect()
}
