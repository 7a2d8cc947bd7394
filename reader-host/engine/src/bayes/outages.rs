//! Finds the anchors that were off for the start or the end of a survey, or were added during it.
//!
//! Their silence then says nothing of the floor, and would leave a hole in their map.

use std::ops::RangeInclusive;

use super::places::Place;
use crate::{AnchorId, Point, quantile};

/// One silent place may be a fade or a wall. An outage shows at this many.
const LEAST_PLACES: usize = 3;
/// A silence is suspect if the anchor was heard from further away at all but this share of places.
const NEAR_SHARE: f64 = 0.25;

/// An anchor that was on only for some of a survey's samples.
pub struct Outage {
    pub anchor: AnchorId,
    /// The numbers of the first and last sample that heard it.
    pub on_air: RangeInclusive<usize>,
}

pub fn find(places: &[Place], anchors: &[Point]) -> Vec<Outage> {
    let mut spans = vec![(usize::MAX, 0); anchors.len()];
    let mut heard_from_m = vec![Vec::new(); anchors.len()];
    for place in places {
        for (&number, (_, hearing)) in place.numbers.iter().zip(&place.samples) {
            for (anchor, _) in &hearing.heard {
                let (first, last) = &mut spans[anchor.index()];
                (*first, *last) = (number.min(*first), number.max(*last));
            }
        }
        for link in place.links.iter().filter(|link| !link.outcomes.is_silent()) {
            let anchor = link.anchor.index();
            heard_from_m[anchor].push(anchors[anchor].distance_m(place.position));
        }
    }
    let outage = |(anchor, &at): (AnchorId, &Point)| {
        let near_m = quantile(&mut heard_from_m[anchor.index()], NEAR_SHARE)?;
        let (first, last) = spans[anchor.index()];
        // A visit to a place is many windows, of which the first or last may just have faded.
        let is_missed = |place: &&Place| {
            place.position.distance_m(at) < near_m
                && (place.numbers.chunk_by(|a, b| a + 1 == *b))
                    .any(|visit| visit[visit.len() - 1] < first || visit[0] > last)
        };
        let on_air = first..=last;
        (places.iter().filter(is_missed).count() >= LEAST_PLACES)
            .then_some(Outage { anchor, on_air })
    };
    ((0..=u16::MAX).map(AnchorId).zip(anchors))
        .filter_map(outage)
        .collect()
}
