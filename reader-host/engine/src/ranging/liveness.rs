//! Tells an anchor that is dead from one that is out of reach, or that a kit has no room for.

use crate::audit::Misses;
use crate::layout::Station;
use crate::point_index::PointIndex;
use crate::{AnchorId, Point, Range};

/// An anchor is dead when this many rounds should have had it, with no tag ranging it in between.
/// A passer-by blocks an anchor for a few seconds, and this takes a quarter of a minute.
const MISSES_UNTIL_DEAD: u8 = 15;
/// Misses closer than this count as one, so that a crowd of tags is no quicker to judge than one.
const MISS_GAP_S: f64 = 0.9;
/// Every kit has room for this many ranges in a round.
const LEAST_CAPACITY: usize = 4;
/// An anchor that answered from some distance is expected a little beyond it.
const REACH_SLACK_M: f64 = 0.5;

#[derive(Clone, Copy, Default)]
struct Record {
    /// The longest range that it has given.
    reach_m: f64,
    misses: Misses,
}

pub struct Liveness {
    stations: Vec<Station>,
    index: PointIndex,
    records: Vec<Record>,
    /// The most ranges that a round has held.
    capacity: usize,
}

impl Liveness {
    pub fn new(stations: Vec<Station>) -> Self {
        Self {
            index: PointIndex::new(stations.iter().map(|station| station.at)),
            records: vec![Record::default(); stations.len()],
            capacity: LEAST_CAPACITY,
            stations,
        }
    }

    /// Clears the anchors that answered.
    pub fn hear(&mut self, ranges: &[Range]) {
        for range in ranges {
            self.records[range.anchor.index()].misses.count = 0;
        }
    }

    /// Counts a miss against each anchor that this round should have had.
    pub fn examine(&mut self, answered: &[Range], time_s: f64, position: Option<Point>) {
        self.capacity = self.capacity.max(answered.len());
        let expected = match position {
            Some(position) => {
                let mut farthest_m = 0.0_f64;
                for range in answered {
                    let anchor = range.anchor.index();
                    let distance_m = self.stations[anchor].at.distance_m(position);
                    let reach_m = &mut self.records[anchor].reach_m;
                    *reach_m = reach_m.max(distance_m.min(range.range_m) + REACH_SLACK_M);
                    farthest_m = farthest_m.max(distance_m);
                }
                // A full round may leave out any anchor but the nearest.
                let is_full = answered.len() == self.capacity;
                let nearest = self.index.nearest(position);
                (nearest.take(if is_full { 1 } else { self.capacity }))
                    .filter(|&(anchor, distance_m)| {
                        distance_m < farthest_m.max(self.records[anchor].reach_m)
                            || self.stations.len() <= LEAST_CAPACITY && self.is_amid(distance_m)
                    })
                    .map(|(anchor, _)| anchor)
                    .collect()
            }
            // A small site gives no fix without its dead anchors.
            None if self.stations.len() <= LEAST_CAPACITY
                && answered.iter().any(|range| self.is_amid(range.range_m)) =>
            {
                (0..self.stations.len()).collect()
            }
            None => Vec::new(),
        };
        for anchor in expected {
            if !answered.iter().any(|range| range.anchor.index() == anchor) {
                self.records[anchor].misses.add(time_s, MISS_GAP_S);
            }
        }
    }

    /// Whether a tag this far from an anchor may be among the anchors, rather than leaving them.
    fn is_amid(&self, distance_m: f64) -> bool {
        let all = || self.stations.iter().map(|station| station.at);
        all().any(|a| all().any(|b| a.distance_m(b) > distance_m))
    }

    pub fn silent(&self) -> Vec<AnchorId> {
        let records = AnchorId::all().zip(&self.records);
        let dead = records.filter(|(_, record)| record.misses.count >= MISSES_UNTIL_DEAD);
        dead.map(|(anchor, _)| anchor).collect()
    }
}
