//! From the names in a file to a site's anchors, floors and rooms.

use std::collections::{HashMap, HashSet};

use plils_engine::{Anchor, AnchorId, AnchorName, Kind, Layout, MAX_ANCHORS, Room, Sample};

use crate::anchors::plain_name;

use crate::floors::FloorRoster;
use crate::header::{self, Header};
use crate::table::MAX_NAME_BYTES;
use crate::units::{LENGTHS, Unit};
use crate::wording::quoted_list;

/// What a file is read against.
pub struct Scope<'a> {
    /// The anchors that its observations will refer to.
    pub layout: &'a Layout,
    /// The rooms that its rows may name in place of a position.
    pub rooms: &'a [Room],
    /// Other anchors that it may name. Any further name is a mistake.
    pub(crate) others: HashSet<AnchorName>,
}

impl<'a> From<&'a Layout> for Scope<'a> {
    fn from(layout: &'a Layout) -> Self {
        let others = HashSet::new();
        Self {
            layout,
            rooms: &[],
            others,
        }
    }
}

impl<'a> Scope<'a> {
    /// The same at a site with these rooms.
    #[must_use]
    pub fn with_rooms(self, rooms: &'a [Room]) -> Self {
        Self { rooms, ..self }
    }
}

/// The anchors that a file may name, in any letter case.
#[derive(Default)]
pub struct Roster {
    names: Vec<String>,
    /// As they are written, which spares most rows the work of `plain_name`.
    ids: HashMap<String, AnchorId>,
    ids_by_plain_name: HashMap<AnchorName, AnchorId>,
    /// `None` where two names differ only in their punctuation.
    ids_by_letters: HashMap<String, Option<AnchorId>>,
    others: HashSet<AnchorName>,
    /// Whether a new name makes a new anchor.
    pub is_open: bool,
    /// Whether no anchor has a position. They were then found by a survey, and later scans will hear
    /// access points that it did not.
    is_from_survey: bool,
    pub(crate) floors: FloorRoster,
    /// `None` if any name will do, since nothing is to be located in it.
    rooms: Option<Vec<Room>>,
}

impl Roster {
    pub fn of(
        Scope {
            layout,
            rooms,
            others,
        }: Scope,
    ) -> Self {
        let is_unplaced = |anchor: &Anchor| anchor.position.is_none();
        let mut roster = Self {
            others,
            rooms: Some(rooms.to_vec()),
            is_from_survey: !layout.anchors.is_empty() && layout.anchors.iter().all(is_unplaced),
            floors: FloorRoster::of_layout(layout),
            ..Self::default()
        };
        for anchor in &layout.anchors {
            roster.add(&anchor.name);
        }
        roster
    }

    pub fn open() -> Self {
        Self {
            is_open: true,
            floors: FloorRoster::open([]),
            ..Self::default()
        }
    }

    fn add(&mut self, name: &str) -> AnchorId {
        let id = AnchorId(self.names.len() as u16);
        self.names.push(name.to_owned());
        self.ids_by_plain_name.entry(plain_name(name)).or_insert(id);
        self.ids.insert(name.to_owned(), id);
        let by_letters = self.ids_by_letters.entry(header::letters(name));
        by_letters.and_modify(|id| *id = None).or_insert(Some(id));
        id
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    pub fn get(&self, name: &str) -> Option<AnchorId> {
        self.ids
            .get(name)
            .or_else(|| self.ids_by_plain_name.get(&plain_name(name)))
            .copied()
    }

    /// Whether `name` is not an anchor of the layout, and yet no mistake in readings of `kind`.
    pub fn is_newer(&self, name: &str, kind: Kind) -> bool {
        let may_be_any = self.is_from_survey && kind == Kind::Strengths;
        self.get(name).is_none() && (may_be_any || self.others.contains(&plain_name(name)))
    }

    /// The id for `name`, or why there is none.
    pub fn resolve(&mut self, name: &str) -> Result<AnchorId, String> {
        match self.get(name) {
            Some(id) => Ok(id),
            None if !self.is_open => Err(self.unknown(name)),
            None if self.names.len() == MAX_ANCHORS => {
                Err(format!("a site has at most {MAX_ANCHORS} anchors"))
            }
            None => Ok(self.add(name)),
        }
    }

    /// Puts `sample` into the room with this name, or says why there is none.
    pub fn put_in_room(&mut self, name: &str, sample: &mut Sample) -> Result<(), String> {
        let Some(rooms) = &self.rooms else {
            sample.room = Some(name.into());
            return Ok(());
        };
        let room = Room::named(name, rooms).ok_or_else(|| match rooms[..] {
            [] => "but the site has no zones. Draw them on the map or list them as \
                   [[zones]] in site.toml, and train again"
                .to_owned(),
            _ => format!(
                "but the zones are {}",
                quoted_list(rooms.iter().map(|it| &it.name))
            ),
        })?;
        (sample.room, sample.position) = (Some(room.name.clone()), room.middle());
        if !room.floor.is_empty() && self.floors.may_be_several() {
            sample.floor = self.floors.resolve(room.floor)?;
        }
        Ok(())
    }

    /// The complaint about a name that is no anchor's.
    pub fn unknown(&self, name: &str) -> String {
        let known = quoted_list(&self.names);
        format!("unknown anchor `{name}`; the anchors are {known}")
    }

    /// The anchor whose readings a column of this name holds, and their unit if it names one.
    /// Anchor `3` may have `3`, `d3`, `range_3`, `rssi_3`, `3 (dBm)` or `Anchor 3 (mm)`.
    pub fn of_column(&self, name: &str) -> Option<(AnchorId, Option<Unit>)> {
        if let Some(id) = self.get(name) {
            return Some((id, None));
        }
        let letters = header::letters(name);
        let rests = after_any(
            &letters,
            &["range", "distance", "dist", "d", "r", "rssi", "rss"],
        )
        .flat_map(|rest| after_any(rest, &["to"]))
        .flat_map(|rest| after_any(rest, &["anchor", "anc", "an", "a"]));
        // The longest name that fits is the one that is meant.
        let mut splits = rests
            .filter(|rest| rest.len() <= MAX_NAME_BYTES)
            .flat_map(|rest| {
                let ends = (1..=rest.len()).rev();
                ends.filter_map(|end| rest.split_at_checked(end))
            });
        splits.find_map(|(name, end)| {
            let id = (*self.ids_by_letters.get(name)?)?;
            after_any(end, &["range", "distance", "dist"]).find_map(|unit| match unit {
                "" | "rssi" | "dbm" | "rssidbm" => Some((id, None)),
                unit => Some((id, Some(header::unit_named(unit, LENGTHS)?))),
            })
        })
    }

    /// Whether most of the anchors have a column in `header`.
    pub fn is_listed_by(&self, header: &Header) -> bool {
        let listed = header.free().filter_map(|(_, name)| self.of_column(name));
        2 * listed.map(|(id, _)| id).collect::<HashSet<_>>().len() > self.names.len()
    }

    pub fn into_anchors(self) -> Vec<Anchor> {
        self.names
            .into_iter()
            .map(|name| Anchor::new(name, None))
            .collect()
    }
}

/// `text` itself, and what follows each of `words` that it starts with.
fn after_any<'a>(text: &'a str, words: &'a [&str]) -> impl Iterator<Item = &'a str> {
    let rests = words.iter().filter_map(move |word| text.strip_prefix(word));
    [text].into_iter().chain(rests)
}
