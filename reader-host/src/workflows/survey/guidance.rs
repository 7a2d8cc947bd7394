//! How much of an itinerary a survey covers, and where to go next.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use plils_engine::{AnchorName, Point, quantile};
use plils_site::survey::{Entry, Placement};
use serde::Serialize;

use super::{Itinerary, RoomStop};

/// An itinerary's stops, by what is left to do there.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Guidance {
    /// The stops of the whole itinerary.
    pub stops: usize,
    /// Those that have samples near them.
    pub covered: usize,
    /// Those that have none yet, and were not skipped.
    pub remaining: Vec<Point>,
    /// Covered stops whose samples are all older than a nearby anchor's present place.
    pub outdated: Vec<Point>,
    /// Those that would be remaining or outdated, had they not been skipped.
    pub skipped: Vec<Point>,
    /// The one to go to now.
    pub next: Option<Point>,
    /// The points, lines and rooms that have been recorded.
    pub recordings: usize,
    /// The zones that can be walked.
    pub rooms: Vec<RoomStop>,
    /// The one to walk now.
    pub next_room: Option<Arc<str>>,
    /// Whether rooms are proposed before points.
    pub is_by_room: bool,
}

impl Guidance {
    /// Proposes the stop that is nearest to `last_place`.
    pub(super) fn new(
        itinerary: &Itinerary,
        entries: &[&Entry],
        placements: &HashMap<AnchorName, Placement>,
        skipped: &[Point],
        last_place: Option<Point>,
    ) -> Self {
        let mut newest_by_cell = HashMap::new();
        for entry in entries {
            for &place in &entry.places {
                let newest = newest_by_cell.entry(itinerary.cell_at(place)).or_default();
                *newest = entry.serial.max(*newest);
            }
        }
        let skipped: HashSet<_> = skipped.iter().map(|&at| itinerary.cell_at(at)).collect();
        let newcomers: Vec<_> = placements.values().filter(|it| it.since > 0).collect();
        let reach_m = reach_m(entries, placements).max(itinerary.spacing_m());
        let is_outdated = |stop: Point, newest: u32| {
            (newcomers.iter()).any(|it| it.since > newest && it.at.distance_m(stop) <= reach_m)
        };

        let mut guidance = Self {
            stops: itinerary.stops().len(),
            recordings: entries.len(),
            ..Self::default()
        };
        let mut open = Vec::new();
        for &stop in itinerary.stops() {
            let cell = itinerary.cell_at(stop);
            let newest = newest_by_cell.get(&cell);
            guidance.covered += usize::from(newest.is_some());
            let list = match newest {
                Some(&newest) if !is_outdated(stop, newest) => continue,
                _ if skipped.contains(&cell) => &mut guidance.skipped,
                Some(_) => &mut guidance.outdated,
                None => &mut guidance.remaining,
            };
            list.push(stop);
            open.extend((!skipped.contains(&cell)).then_some(stop));
        }
        // Whole stops away, so that among near ones the itinerary's order decides.
        let stops_away = |stop: &Point| {
            last_place.map(|last| (last.distance_m(*stop) / itinerary.spacing_m()).round() as u64)
        };
        guidance.next = open.into_iter().min_by_key(stops_away);
        guidance
    }

    /// That of several floors together. It proposes no stop.
    pub fn total<'a>(floors: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut total = Self::default();
        for floor in floors {
            total.stops += floor.stops;
            total.covered += floor.covered;
            total.recordings += floor.recordings;
            total.remaining.extend(&floor.remaining);
            total.outdated.extend(&floor.outdated);
            total.skipped.extend(&floor.skipped);
            total.rooms.extend_from_slice(&floor.rooms);
            total.is_by_room |= floor.is_by_room;
        }
        total
    }

    /// Whether anything is proposed.
    pub fn has_next(&self) -> bool {
        if self.is_by_room {
            self.next_room.is_some()
        } else {
            self.next.is_some()
        }
    }

    /// As in `3 of 4 rooms walked`, `9 of 12 points covered, 2 to redo`, or both.
    pub fn summary(&self) -> String {
        let walked = self.rooms.iter().filter(|it| it.is_covered).count();
        let all = walked + self.rooms.iter().filter(|it| it.is_open()).count();
        match format!("{walked} of {all} rooms walked") {
            _ if walked == 0 && !self.is_by_room => self.summary_of_points(),
            rooms if self.covered == 0 => rooms,
            rooms => format!("{rooms}, {}", self.summary_of_points()),
        }
    }

    fn summary_of_points(&self) -> String {
        if self.stops == 0 {
            let ending = if self.recordings == 1 { "" } else { "s" };
            return format!("{} recording{ending}", self.recordings);
        }
        let mut summary = format!("{} of {} points covered", self.covered, self.stops);
        for (stops, words) in [(&self.outdated, "to redo"), (&self.skipped, "skipped")] {
            if !stops.is_empty() {
                summary += &format!(", {} {words}", stops.len());
            }
        }
        summary
    }
}

/// How far a usual anchor of this survey is heard at least half of the time. Lines and rooms are
/// left out, since they do not tell where an anchor was heard.
fn reach_m(entries: &[&Entry], placements: &HashMap<AnchorName, Placement>) -> f64 {
    let mut farthest_m = HashMap::new();
    for entry in entries
        .iter()
        .filter(|entry| entry.ends.is_none() && entry.zone.is_none())
    {
        let usually_heard = (entry.heard.iter()).filter(|&(_, heard)| 2 * heard >= entry.samples);
        for (name, placement) in usually_heard.filter_map(|it| placements.get_key_value(it.0)) {
            let farthest_m = farthest_m.entry(name).or_insert(0.0);
            *farthest_m = placement.at.distance_m(entry.places[0]).max(*farthest_m);
        }
    }
    quantile(&mut Vec::from_iter(farthest_m.into_values()), 0.5).unwrap_or(f64::INFINITY)
}
