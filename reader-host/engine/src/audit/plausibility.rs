//! What a list of anchors gives away before anything is measured.

use super::suspicion::{Fault, Suspicion, UNITS};
use crate::point_index::PointIndex;
use crate::storeys::without_repeats;
use crate::{AnchorId, Bounds, FloorName, Layout, Point, Polygon};

/// Anchors all within this distance have a placeholder for a position.
const ONE_SPOT_M: f64 = 0.05;
/// Neither radio reaches this far indoors, and the smallest room is this wide in centimetres.
const BEYOND_REACH_M: f64 = 200.0;
/// Anchors on the walls may be listed this share of the floor's diagonal beyond the outline.
const WALL_SHARE: f64 = 0.1;
/// Anchors that serve a floor span at least this share of its diagonal.
const LEAST_SPAN_SHARE: f64 = 0.4;

impl Layout {
    /// What is wrong with the anchors' positions on their face.
    pub fn suspicions(&self) -> Vec<Suspicion> {
        without_repeats(
            self.floors
                .iter()
                .filter_map(|floor| self.suspicion_on(floor.name)),
        )
    }

    /// The same for the anchors that are listed at a position on one floor.
    pub(crate) fn suspicion_on(&self, floor: FloorName) -> Option<Suspicion> {
        let placed = self
            .anchors_on(floor)
            .filter_map(|(id, it)| Some((id, it.position?)));
        let (ids, anchors): (Vec<_>, Vec<_>) = placed.unzip();
        if anchors.len() < 2 {
            return None;
        }
        let fault = if Bounds::around(anchors.iter().copied())?.diagonal_m() < ONE_SPOT_M {
            Some(Fault::Coincident)
        } else {
            self.outline(floor)
                .and_then(|outline| against_outline(&anchors, outline))
                .or_else(|| are_far_apart(&anchors).then_some(Fault::FarApart))
        };
        Some(Suspicion::from(fault?).renumbered(&ids))
    }
}

fn are_far_apart(anchors: &[Point]) -> bool {
    let index = PointIndex::new(anchors.iter().copied());
    let is_alone = |&at: &Point| index.gap_m(at, 1).is_none_or(|it| it > BEYOND_REACH_M);
    anchors.iter().all(is_alone)
}

fn against_outline(anchors: &[Point], outline: &Polygon) -> Option<Fault> {
    let (floor, floor_m) = (outline.bounds(), outline.bounds().diagonal_m());
    let beyond_m = |at: Point| floor.confine(at).distance_m(at);
    let ids = AnchorId::all().zip(anchors);
    let far = ids.filter(|&(_, &at)| beyond_m(at) > floor_m);
    let far: Vec<_> = far.map(|(anchor, _)| anchor).collect();
    if far.is_empty() {
        return None;
    }
    // One slip of the keyboard is not a wrong unit, which takes most anchors off the floor.
    let is_off = |at: Point| beyond_m(at) > WALL_SHARE * floor_m;
    let mostly_off = 2 * anchors.iter().filter(|&&at| is_off(at)).count() >= anchors.len();
    let span_m = Bounds::around(anchors.iter().copied())?.diagonal_m();
    let fits = |&factor: &f64| {
        span_m * factor > LEAST_SPAN_SHARE * floor_m
            && !anchors.iter().any(|&at| is_off(at * factor))
    };
    let factor = UNITS.map(|(_, metres)| metres).into_iter().find(fits);
    Some(match factor {
        Some(factor) if mostly_off => Fault::Scaled {
            factor,
            heights: true,
        },
        _ => Fault::OffFloor(far),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Anchor;

    const ROOM: [[f64; 2]; 4] = [[0.0, 0.0], [7.0, 0.0], [7.0, 5.0], [0.0, 5.0]];

    fn said(anchors: [[f64; 2]; 4], has_outline: bool) -> Option<String> {
        let anchor = |(number, [x_m, y_m]): (usize, [f64; 2])| {
            Anchor::new(number.to_string(), Some(Point::new(x_m, y_m)))
        };
        let layout = Layout::of_one_floor(
            anchors.into_iter().enumerate().map(anchor).collect(),
            Polygon::try_from(ROOM.to_vec())
                .ok()
                .filter(|_| has_outline),
        );
        Some(layout.suspicions().pop()?.describe(&layout))
    }

    #[test]
    fn absurd_positions_are_named_with_their_cause() {
        let times = |factor: f64| ROOM.map(|at| at.map(|metres| metres * factor));
        let mut slip = ROOM;
        slip[1][0] = 70.0;
        for (anchors, has_outline, cause) in [
            (times(100.0), true, "unit, centimetres"),
            (times(3.28), true, "unit, feet"),
            (times(100.0), false, "further apart than a radio reaches"),
            (times(0.0), false, "one spot"),
            (ROOM.map(|[x, y]| [x + 100.0, y]), true, "far from anchors"),
            (slip, true, "far from anchor `1`;"),
        ] {
            let said = said(anchors, has_outline).unwrap();
            assert!(said.contains(cause), "{said}");
        }
        assert_eq!(said(times(1.5), true), None);
        assert_eq!(said(times(10.0), false), None);
    }
}
