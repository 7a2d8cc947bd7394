//! What anchors, floors and tags are called, and how anchors are numbered.

use std::borrow::Borrow;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrayvec::ArrayString;
use derive_more::{Deref, Display, From};
use serde::{Deserialize, Serialize};
use std::str::FromStr;

/// An anchor's place in [`Layout::anchors`](crate::Layout::anchors).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct AnchorId(pub u16);

impl AnchorId {
    /// Every id in order, to pair with a table that has an entry for each anchor.
    pub(crate) fn all() -> impl Iterator<Item = Self> + Clone {
        (0..=u16::MAX).map(Self)
    }

    /// The index into per-anchor tables.
    pub fn index(self) -> usize {
        self.0.into()
    }

    /// The anchor that this one stands for once `a` and `b` have changed places.
    pub(crate) fn exchanged(self, a: Self, b: Self) -> Self {
        if self == a {
            b
        } else if self == b {
            a
        } else {
            self
        }
    }
}

/// The id of a tracked thing, as fixes and events carry it. Clones are cheap.
#[derive(
    Clone,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Deref,
    Display,
    From,
    Serialize,
    Deserialize,
)]
#[deref(forward)]
#[from(&str, String)]
pub struct Tag(Arc<str>);

impl Tag {
    const OF_ANCHOR: &str = "anchor:";

    /// The tag of an anchor's links: what is measured between it and the other anchors, as it would be
    /// of a tag in its place.
    pub fn of_anchor(name: &str) -> Self {
        format!("{}{name}", Self::OF_ANCHOR).into()
    }

    /// The name of the anchor, if this is the tag of one's links.
    pub fn anchor(&self) -> Option<&str> {
        self.strip_prefix(Self::OF_ANCHOR)
    }
}

impl Borrow<str> for Tag {
    fn borrow(&self) -> &str {
        self
    }
}

/// The name of an anchor. Names that differ only in letter case are equal, and each still shows as
/// it was written. Clones are cheap.
#[derive(Clone, Debug, Default, Deref, Display, From, Serialize, Deserialize)]
#[deref(forward)]
#[from(&str, String)]
pub struct AnchorName(Arc<str>);

impl PartialEq for AnchorName {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0 || self.to_lowercase() == other.to_lowercase()
    }
}

impl Eq for AnchorName {}

impl Hash for AnchorName {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.to_lowercase().hash(state);
    }
}

/// The name of a floor. It is empty on a site that has only one, and where the floor is not known.
/// Names that differ only in letter case are equal, and so are spellings of one number. It is held
/// inline, so that fixes stay `Copy`.
#[derive(Clone, Copy, Debug, Default, Deref, Display, Serialize, Deserialize)]
#[deref(forward)]
#[serde(try_from = "String")]
pub struct FloorName(ArrayString<{ FloorName::MAX_BYTES }>);

/// Text that cannot be a floor's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a floor's name is one line of at most {} bytes", FloorName::MAX_BYTES)]
pub struct BadFloorName;

impl FloorName {
    /// The longest name.
    pub const MAX_BYTES: usize = 60;

    /// This name, unless it is empty.
    pub fn given(self) -> Option<Self> {
        (!self.is_empty()).then_some(self)
    }

    /// Whether both can be one floor. An empty name is that of every floor, or of the only one.
    pub fn meets(self, other: Self) -> bool {
        self.is_empty() || other.is_empty() || self == other
    }

    /// Its value, if it is a number such as `-1`, `+1` or `01`.
    pub fn number(&self) -> Option<f64> {
        // Adding zero turns -0 into 0.
        (self.parse::<f64>().ok())
            .filter(|it| it.is_finite())
            .map(|it| it + 0.0)
    }

    fn lowercase(&self) -> impl Iterator<Item = char> {
        self.chars().flat_map(char::to_lowercase)
    }
}

impl FromStr for FloorName {
    type Err = BadFloorName;

    fn from_str(name: &str) -> Result<Self, BadFloorName> {
        let name = Some(name.trim()).filter(|name| !name.contains(char::is_control));
        name.and_then(|name| name.parse().ok())
            .map(Self)
            .ok_or(BadFloorName)
    }
}

impl TryFrom<String> for FloorName {
    type Error = BadFloorName;

    fn try_from(name: String) -> Result<Self, BadFloorName> {
        name.parse()
    }
}

impl PartialEq for FloorName {
    fn eq(&self, other: &Self) -> bool {
        let is_same_number = || self.number().is_some_and(|it| other.number() == Some(it));
        self.0 == other.0 || self.lowercase().eq(other.lowercase()) || is_same_number()
    }
}

impl Eq for FloorName {}

impl Hash for FloorName {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self.number() {
            Some(number) => number.to_bits().hash(state),
            None => self.lowercase().for_each(|letter| letter.hash(state)),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn a_floor_is_the_same_in_any_letter_case_and_any_spelling_of_its_number() {
        let names = [
            "1", "+1", "01", "1.0", "Étage", "éTAGE ", "-0", "0", "nan", "NaN", "-1",
        ];
        let floors =
            std::collections::HashSet::from(names.map(|it| it.parse::<FloorName>().unwrap()));
        assert_eq!(floors.len(), 5);
        assert!(
            "a\nb".parse::<FloorName>().is_err() && "é".repeat(31).parse::<FloorName>().is_err()
        );
    }

    #[test]
    fn letter_case_tells_tags_apart_but_not_anchors() {
        let anchors = HashSet::from(["Tür", "TÜR", "dock"].map(AnchorName::from));
        assert_eq!(anchors.len(), 2);
        assert_eq!(anchors.get(&"DOCK".into()).unwrap().to_string(), "dock");
        assert_ne!(Tag::from("a"), Tag::from("A"));
    }
}
