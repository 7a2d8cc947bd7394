//! The rooms that a survey walks through, and for how long.

use std::ops::RangeInclusive;
use std::sync::Arc;

use plils_engine::{Kind, Point, Polygon, Room};
use plils_site::Site;
use plils_site::survey::Entry;
use serde::Serialize;

use super::MAX_SAMPLES;

/// A smaller zone marks a spot, and naming a larger one says too little. Neither is proposed.
const PROPOSED_M2: RangeInclusive<f64> = 2.0..=200.0;
/// Rooms come before points on a floor of which they cover this share.
const LEAST_COVER: f64 = 0.6;
/// A walk takes this long, or in a large room this long for each metre of its side.
const LEAST_WALK_S: f64 = 30.0;
const WALK_S_PER_M: f64 = 6.0;
/// Scanners report in turn, and so give a scan about this often.
const SCAN_STEP_S: f64 = 1.5;

/// A zone, as a survey sees it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct RoomStop {
    /// Its name.
    pub name: Arc<str>,
    /// The samples that a walk in it takes.
    pub samples: usize,
    /// Whether it has been walked.
    pub is_covered: bool,
    /// Whether it is of a size to be proposed.
    pub is_proposed: bool,
    /// The point that stands for it.
    pub middle: Point,
    #[serde(skip)]
    area_m2: f64,
}

impl RoomStop {
    /// `entries` are the recordings on its floor. `None` if a room's name tells nothing of readings of `kind`.
    pub(super) fn new(room: &Room, entries: &[&Entry], site: &Site, kind: Kind) -> Option<Self> {
        let step_s = match kind {
            Kind::Counts | Kind::Mrpl => super::window(site).as_secs_f64(),
            Kind::Strengths => SCAN_STEP_S,
            Kind::Ranges => return None,
        };
        let (area_m2, name) = (room.area.area_m2(), Room::key(&room.name));
        let walk_s = LEAST_WALK_S.max(WALK_S_PER_M * area_m2.sqrt());
        Some(Self {
            name: room.name.clone(),
            samples: ((walk_s / step_s).ceil() as usize).min(MAX_SAMPLES),
            is_covered: (entries.iter())
                .any(|it| it.zone.as_ref().is_some_and(|it| Room::key(it) == name)),
            is_proposed: PROPOSED_M2.contains(&area_m2),
            middle: room.middle(),
            area_m2,
        })
    }

    /// Whether it is still to be walked.
    pub fn is_open(&self) -> bool {
        self.is_proposed && !self.is_covered
    }
}

/// Whether `rooms` divide up most of a floor.
pub(super) fn cover(rooms: &[RoomStop], outline: Option<&Polygon>) -> bool {
    let proposed = rooms.iter().filter(|it| it.is_proposed);
    let rooms_m2: f64 = proposed.clone().map(|it| it.area_m2).sum();
    proposed.count() > 1 && rooms_m2 >= LEAST_COVER * outline.map_or(0.0, Polygon::area_m2)
}
