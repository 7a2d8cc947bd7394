//! Finds the anchors that were off for the start or the end of a survey, or were added during it.
//!
//! Their silence then says nothing of the floor, and would leave a hole in their map.

use super::link::LinkReading;
use super::places::{Outage, Place, SurveyScan};
use super::sources::Source;
use crate::{AnchorId, quantile};

/// One silent place may be a fade or a wall. An outage shows at this many.
const LEAST_PLACES: usize = 3;
/// A silence is suspect only well within the anchor's reach: nearer than all but this share of the
/// places that heard it.
const NEAR_SHARE: f64 = 0.25;

pub fn find<R: LinkReading>(places: &[Place<R>], anchors: &[Source]) -> Vec<Outage> {
    let mut spans = vec![(usize::MAX, 0); anchors.len()];
    let mut heard_from_m = vec![Vec::new(); anchors.len()];
    for place in places {
        for &SurveyScan {
            number, ref scan, ..
        } in &place.windows
        {
            for (anchor, _) in &scan.heard {
                let (first, last) = &mut spans[anchor.index()];
                (*first, *last) = (number.min(*first), number.max(*last));
            }
        }
        for anchor in place.heard().map(AnchorId::index) {
            heard_from_m[anchor].push(anchors[anchor].at.distance_m(place.position));
        }
    }
    let outage = |(anchor, &Source { at, .. }): (AnchorId, &Source)| {
        let near_m = quantile(&mut heard_from_m[anchor.index()], NEAR_SHARE)?;
        let (first, last) = spans[anchor.index()];
        // A visit to a place is many windows, of which the first or last may just have faded.
        let is_missed = |place: &&Place<R>| {
            place.position.distance_m(at) < near_m
                && (place.windows.chunk_by(|a, b| a.number + 1 == b.number))
                    .any(|visit| visit[visit.len() - 1].number < first || visit[0].number > last)
        };
        let on_air = first..=last;
        (places.iter().filter(is_missed).count() >= LEAST_PLACES)
            .then_some(Outage { anchor, on_air })
    };
    // An inferred position is amid the places that heard the anchor, and says nothing of the others.
    let listed = AnchorId::all()
        .zip(anchors)
        .filter(|(_, it)| it.is_listed());
    listed.filter_map(outage).collect()
}

#[cfg(test)]
mod tests {
    use super::super::counts::Counts;
    use super::super::places::pool;
    use super::*;
    use crate::Method;
    use crate::tests::{ROOM, World};

    #[test]
    fn only_an_anchor_that_stopped_has_an_outage() {
        let mut world = World::new(&ROOM, 1);
        let mut survey = world.survey(Method::Bayes, 80);
        for sample in &mut survey[200..] {
            (sample.observation.readings).retain_anchors(|anchor| anchor.0 != 4);
        }
        let anchors = Source::all(&world.layout, Default::default());
        let outages = find(
            &pool::<Counts>(&survey, &Default::default(), &anchors, &[]),
            &anchors,
        );
        let found: Vec<_> = outages
            .into_iter()
            .map(|it| (it.anchor, it.on_air))
            .collect();
        assert_eq!(found, [(AnchorId(4), 0..=199)]);
    }
}
