//! A survey's samples, seen as the points, lines and rooms in which they were recorded.
//!
//! Plils gives each recording its own tag, `point-N`, `line-N` or `room-N`, where N is a serial number.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use plils_engine::{AnchorName, Bounds, FloorName, Point, Room, Sample};
use serde::Serialize;

use super::rows::Rows;
use crate::trainings::Extent;

pub(super) const POINT_PREFIX: &str = "point-";
pub(super) const LINE_PREFIX: &str = "line-";

pub(super) const ROOM_PREFIX: &str = "room-";

/// The samples taken at one place, along one walked line, or in one room.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Entry {
    /// Names it in its file.
    pub id: String,
    /// Where its walk began and ended, if it is a line.
    pub ends: Option<[Point; 2]>,
    /// Its zone, if it is a room.
    pub zone: Option<Arc<str>>,
    /// The place, or where each sample of the line was taken. A room has none.
    pub places: Vec<Point>,
    /// The floor that its rows name.
    #[serde(skip)]
    pub floor: FloorName,
    /// How many observations it holds.
    pub samples: usize,
    /// Its serial number, or 0 if another program recorded it.
    #[serde(skip)]
    pub serial: u32,
    /// For each anchor, in how many of its observations that was heard.
    #[serde(skip)]
    pub heard: HashMap<AnchorName, usize>,
}

/// Some of a survey's samples.
#[derive(Clone, Debug, PartialEq)]
pub enum Selection {
    /// Those of the entries with these ids.
    Entries(HashSet<String>),
    /// Those that were taken in a rectangle, which may be a part of a line, and whose rows name
    /// one of these floors.
    Area(Bounds, HashSet<FloorName>),
}

impl Selection {
    pub(super) fn holds(&self, sample: &Sample) -> bool {
        match self {
            Self::Entries(ids) => ids.contains(&id_of(sample)),
            Self::Area(area, floors) => {
                sample.room.is_none()
                    && area.contains(sample.position)
                    && floors.contains(&sample.floor)
            }
        }
    }
}

/// How far these samples of a survey go.
pub fn extent(samples: &[Sample]) -> Extent {
    Extent {
        samples: samples.len(),
        newest: samples.iter().map(serial_of).max().unwrap_or(0),
    }
}

pub(super) fn is_on_line(sample: &Sample) -> bool {
    sample.room.is_none() && sample.observation.tag.starts_with(LINE_PREFIX)
}

/// A line is told by its tag, and a point or room by its place: other programs' surveys use one tag for all.
pub(super) fn id_of(sample: &Sample) -> String {
    if is_on_line(sample) {
        sample.observation.tag.to_string()
    } else {
        let floor = sample
            .floor
            .given()
            .map(|it| format!(",{}", it.to_lowercase()));
        let Point { x_m, y_m } = sample.position;
        let place = match &sample.room {
            Some(room) => format!("zone {}", Room::key(room)),
            None => format!("{x_m:.3},{y_m:.3}"),
        };
        place + &floor.unwrap_or_default()
    }
}

fn serial_of(sample: &Sample) -> u32 {
    let tag = &sample.observation.tag;
    let number = [POINT_PREFIX, LINE_PREFIX, ROOM_PREFIX]
        .into_iter()
        .find_map(|prefix| tag.strip_prefix(prefix));
    number.and_then(|it| it.parse().ok()).unwrap_or(0)
}

/// The entries that `samples` make, in the order in which they begin. A line that is not among the
/// noted `lines` is taken to end where its samples do.
pub(super) fn index((layout, samples): Rows, lines: &BTreeMap<u32, [Point; 2]>) -> Vec<Entry> {
    let (mut entries, mut index_by_id) = (Vec::new(), HashMap::new());
    for sample in samples {
        let index = *index_by_id.entry(id_of(sample)).or_insert_with_key(|id| {
            let entry = Entry {
                id: id.clone(),
                ends: None,
                zone: sample.room.clone(),
                places: Vec::new(),
                floor: sample.floor,
                samples: 0,
                serial: 0,
                heard: HashMap::new(),
            };
            entries.push((entry, HashMap::new()));
            entries.len() - 1
        });
        let (entry, heard) = &mut entries[index];
        entry.samples += 1;
        entry.serial = entry.serial.max(serial_of(sample));
        if is_on_line(sample) || entry.places.is_empty() && entry.zone.is_none() {
            entry.places.push(sample.position);
        }
        if is_on_line(sample) {
            let sampled = [entry.places[0], sample.position];
            entry.ends = Some(*lines.get(&entry.serial).unwrap_or(&sampled));
        }
        for anchor in sample.observation.readings.anchors_heard() {
            *heard.entry(anchor.index()).or_default() += 1;
        }
    }
    let named = |(anchor, count): (usize, usize)| (layout.anchors[anchor].name.clone(), count);
    let finish = |(entry, heard): (Entry, HashMap<_, _>)| Entry {
        heard: heard.into_iter().map(named).collect(),
        ..entry
    };
    entries.into_iter().map(finish).collect()
}
