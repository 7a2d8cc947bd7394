//! Sharing slots among references so that those in one slot stand far apart.

use crate::Point;

/// How often every reference gets to move to a quieter slot; it settles well before that.
const MAX_PASSES: usize = 20;

/// How strongly two references in one slot disturb each other's tags. It falls faster than path
/// loss does, because the nearest pair decides the collisions.
fn disturbance(a: Point, b: Point) -> f64 {
    a.distance_m(b).max(0.1).powi(-4)
}

/// A slot below `slots` (at least 1) for each reference, given its place and any slot it must keep.
///
/// While there are enough slots, each reference gets its own.
pub fn assign_slots(references: &[(Point, Option<u8>)], slots: u8) -> Vec<u8> {
    let mut assigned: Vec<Option<u8>> = references.iter().map(|&(_, kept)| kept).collect();
    for _ in 0..MAX_PASSES {
        let mut moved = false;
        for (i, &(at, _)) in references.iter().enumerate().filter(|(_, r)| r.1.is_none()) {
            let before = assigned[i].take();
            let mut noise = [0.0; 256];
            for (&(other, _), slot) in references.iter().zip(&assigned) {
                if let Some(slot) = slot {
                    noise[usize::from(*slot)] += disturbance(at, other);
                }
            }
            let by_noise =
                |a: &u8, b: &u8| noise[usize::from(*a)].total_cmp(&noise[usize::from(*b)]);
            assigned[i] = before.into_iter().chain(0..slots).min_by(by_noise);
            moved |= assigned[i] != before;
        }
        if !moved {
            break;
        }
    }
    assigned
        .into_iter()
        .map(Option::unwrap_or_default)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::geometry::cell_centres;

    #[test]
    fn kept_slots_stay_and_the_rest_get_their_own() {
        let at = |x_m| Point::new(x_m, 0.0);
        let references = [(at(0.0), None), (at(1.0), Some(0)), (at(2.0), None)];
        assert_eq!(assign_slots(&references, 4), [1, 0, 2]);
    }

    #[test]
    fn references_that_share_a_slot_stand_far_apart() {
        let references: Vec<_> = cell_centres([100.0, 64.0], 4.0)
            .map(|at| (at, None))
            .collect();
        let slots = assign_slots(&references, 60);
        for (i, a) in references.iter().enumerate() {
            for (j, b) in references.iter().enumerate().take(i) {
                assert!(
                    slots[i] != slots[j] || a.0.distance_m(b.0) >= 20.0,
                    "{a:?} {b:?}"
                );
            }
        }
    }
}
