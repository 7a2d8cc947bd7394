//! A site's rooms, and how often fixes are in the right one.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;
use unicode_normalization::UnicodeNormalization;

use crate::{FloorName, Point, Polygon, Sample};

/// A room that is mistaken for another less often than this is not worth naming. Tags beside a wall
/// alone cause that much.
const NOTABLE_SHARE: f64 = 0.05;
/// More confusions than this tell the user nothing.
const MOST_CONFUSIONS: usize = 5;

/// A named part of a floor. Every zone of a site counts as one.
#[derive(Clone, Debug, PartialEq)]
pub struct Room {
    /// Unique in its site.
    pub name: Arc<str>,
    /// Its border.
    pub area: Polygon,
    /// Its floor. Without one it reaches through all.
    pub floor: FloorName,
}

impl Room {
    /// What two spellings of a name share, which differ in letter case or in how accents are encoded.
    pub fn key(name: &str) -> String {
        name.to_lowercase().nfc().collect()
    }

    /// The one of `rooms` with this name, in any spelling unless two differ only in that.
    pub fn named<'a>(name: &str, rooms: &'a [Self]) -> Option<&'a Self> {
        rooms.iter().find(|room| *room.name == *name).or_else(|| {
            let key = Self::key(name);
            let mut alike = rooms.iter().filter(|room| Self::key(&room.name) == key);
            alike.next().filter(|_| alike.next().is_none())
        })
    }

    /// Whether it is on `floor`. On a site with one floor, every room is.
    pub fn is_on(&self, floor: FloorName) -> bool {
        self.floor.meets(floor)
    }

    /// The point that stands for all of it.
    pub fn middle(&self) -> Point {
        let bounds = self.area.bounds();
        self.area.confine((bounds.min + bounds.max) * 0.5)
    }

    fn holds(&self, at: Point, floor: FloorName) -> bool {
        self.is_on(floor) && self.area.bounds().contains(at) && self.area.contains(at)
    }

    /// The one of `rooms` that a sample names, or else the smallest around its position.
    pub(crate) fn of<'a>(sample: &Sample, rooms: &'a [Self]) -> Option<&'a Self> {
        match &sample.room {
            Some(name) => rooms.iter().find(|room| room.name == *name),
            None => Self::around(sample.position, sample.floor, rooms),
        }
    }

    pub(crate) fn around(at: Point, floor: FloorName, rooms: &[Self]) -> Option<&Self> {
        let around = rooms.iter().filter(|room| room.holds(at, floor));
        around.min_by(|a, b| a.area.area_m2().total_cmp(&b.area.area_m2()))
    }
}

/// A room whose tags are often placed elsewhere.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Confusion {
    /// Where they are.
    pub room: Arc<str>,
    /// Where they are placed, if that is in any room.
    pub taken_for: Option<Arc<str>>,
    /// The share of the room's fixes that are.
    pub share: f64,
}

/// How the fixes of tags in rooms fared.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct RoomAccuracy {
    /// The share that are in the right room.
    pub right_room: f64,
    /// The commonest mistakes, worst first.
    pub confusions: Vec<Confusion>,
}

impl RoomAccuracy {
    /// Scores each sample against the position and floor of its fix. `None` if none is in a room.
    pub fn of<'a>(
        rooms: &[Room],
        fixes: impl IntoIterator<Item = (&'a Sample, Point, FloorName)>,
    ) -> Option<Self> {
        let with_room = |(sample, at, floor)| Some((Room::of(sample, rooms)?, at, floor));
        Self::of_rooms(rooms, fixes.into_iter().filter_map(with_room))
    }

    pub(crate) fn of_rooms<'a>(
        rooms: &[Room],
        fixes: impl IntoIterator<Item = (&'a Room, Point, FloorName)>,
    ) -> Option<Self> {
        let (mut totals, mut mistakes) = (BTreeMap::<_, f64>::new(), BTreeMap::<_, f64>::new());
        for (room, at, floor) in fixes {
            *totals.entry(&room.name).or_default() += 1.0;
            if !room.holds(at, floor) {
                let taken_for = Room::around(at, floor, rooms).map(|it| &it.name);
                *mistakes.entry((&room.name, taken_for)).or_default() += 1.0;
            }
        }
        let total = Some(totals.values().sum::<f64>()).filter(|&total| total > 0.0)?;
        let confusion =
            |(&(room, taken_for), count): (&(&Arc<str>, Option<&Arc<str>>), &f64)| Confusion {
                room: room.clone(),
                taken_for: taken_for.cloned(),
                share: count / totals[room],
            };
        let mut confusions = Vec::from_iter(mistakes.iter().map(confusion));
        confusions.retain(|it| it.share >= NOTABLE_SHARE);
        confusions.sort_by(|a, b| b.share.total_cmp(&a.share));
        confusions.truncate(MOST_CONFUSIONS);
        Some(Self {
            right_room: 1.0 - mistakes.values().sum::<f64>() / total,
            confusions,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tests::room;

    #[test]
    fn a_fix_is_right_anywhere_in_its_room_and_mistakes_are_named_by_the_smallest_room() {
        let rooms = [
            room("hall", [0., 0.], [8., 4.]),
            room("desk", [1., 1.], [2., 2.]),
            room("store", [0., 4.], [8., 6.]),
        ];
        let fix =
            |room: usize, x_m, y_m| (&rooms[room], Point::new(x_m, y_m), FloorName::default());
        let fixes = [
            fix(0, 1.5, 1.5),
            fix(0, 5.0, 3.0),
            fix(0, 9.0, 1.0),
            fix(2, 1.5, 1.5),
            fix(2, 1.0, 5.0),
        ];
        let found = RoomAccuracy::of_rooms(&rooms, fixes).unwrap();
        assert!((found.right_room - 0.6).abs() < 1e-9);
        let named = found
            .confusions
            .iter()
            .map(|it| (&*it.room, it.taken_for.as_deref()));
        assert_eq!(
            Vec::from_iter(named),
            [("store", Some("desk")), ("hall", None)]
        );
        assert_eq!(RoomAccuracy::of_rooms(&rooms, []), None);
    }
}
