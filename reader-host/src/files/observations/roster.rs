//! From the anchor names in a file to anchor ids.

use std::collections::HashMap;

use plils_engine::{Anchor, AnchorId, Layout, MAX_ANCHORS};

use crate::files::table::Header;

/// How many names an error lists.
const NAMES_SHOWN: usize = 12;

/// The anchors that a file may name, in any letter case.
pub struct Roster {
    names: Vec<String>,
    ids: HashMap<String, AnchorId>,
    /// Whether a new name makes a new anchor.
    pub is_open: bool,
}

impl Roster {
    pub fn of(layout: &Layout) -> Self {
        let mut roster = Self::open();
        for anchor in &layout.anchors {
            roster.add(&anchor.name);
        }
        roster.is_open = false;
        roster
    }

    pub fn open() -> Self {
        Self {
            names: Vec::new(),
            ids: HashMap::new(),
            is_open: true,
        }
    }

    fn add(&mut self, name: &str) -> AnchorId {
        let id = AnchorId(self.names.len() as u16);
        self.names.push(name.to_owned());
        self.ids
            .extend([(name.to_lowercase(), id), (name.to_owned(), id)]);
        id
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    pub fn get(&self, name: &str) -> Option<AnchorId> {
        self.ids
            .get(name)
            .or_else(|| self.ids.get(&name.to_lowercase()))
            .copied()
    }

    /// The id for `name`, or why there is none.
    pub fn resolve(&mut self, name: &str) -> Result<AnchorId, String> {
        match self.get(name) {
            Some(id) => Ok(id),
            None if !self.is_open => {
                let shown = self.names[..self.names.len().min(NAMES_SHOWN)].join(", ");
                let more = if self.names.len() > NAMES_SHOWN {
                    ", …"
                } else {
                    ""
                };
                Err(format!(
                    "unknown anchor `{name}`; the anchors are {shown}{more}"
                ))
            }
            None if self.names.len() == MAX_ANCHORS => {
                Err(format!("a site has at most {MAX_ANCHORS} anchors"))
            }
            None => Ok(self.add(name)),
        }
    }

    /// Whether most of the anchors have a column in `header`.
    pub fn is_listed_by(&self, header: &Header) -> bool {
        let listed = header
            .columns()
            .filter(|(_, name)| self.get(name).is_some());
        2 * listed.count() > self.names.len()
    }

    pub fn into_anchors(self) -> Vec<Anchor> {
        let unplaced = |name| Anchor {
            name,
            position: None,
            z_m: None,
        };
        self.names.into_iter().map(unplaced).collect()
    }
}
