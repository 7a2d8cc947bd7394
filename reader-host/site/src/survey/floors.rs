//! The floors of a survey's rows, and what a change to the site's floors means for them.

use plils_engine::{FloorName, Layout};

/// The floor of `layout` on which a row is that says `named`. One that says nothing is from when
/// the site had one floor, and counts as on the first.
pub fn floor_in(layout: &Layout, named: FloorName) -> FloorName {
    if !layout.has_floors() {
        return FloorName::default();
    }
    let index = named.given().map_or(Some(0), |it| layout.floor_index(it));
    index.map_or(named, |index| layout.floors[index].name)
}

/// What becomes of a site's floors. By default they stay as they are.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FloorChanges {
    /// Each floor's name in the layout before, in order, with its new one unless it is removed.
    pub names: Vec<(FloorName, Option<FloorName>)>,
}

impl FloorChanges {
    /// Whether no row needs to follow.
    pub fn is_empty(&self) -> bool {
        self.names.is_empty()
    }

    /// What a row that says `named` must say now, or `None` if its floor is removed.
    pub fn follow(&self, named: FloorName) -> Option<FloorName> {
        let own = match named.is_empty() || self.names.len() == 1 {
            true => self.names.first(),
            false => self.names.iter().find(|(old, _)| *old == named),
        };
        own.map_or(Some(named), |&(_, new)| new)
    }

    /// The old and the new name of each floor that stays.
    pub fn renamed(&self) -> Vec<(FloorName, FloorName)> {
        let kept = self
            .names
            .iter()
            .filter_map(|&(old, new)| Some((old, new?)));
        kept.filter(|(old, new)| **old != **new).collect()
    }
}
