//! Sharing slots among references so that those in one slot stand far apart.

use alloc::vec::Vec;

/// How often every reference gets to move to a quieter slot; it settles well before that.
const MAX_PASSES: usize = 20;
/// Keeps the disturbance finite when two references are given the same place.
const MIN_DISTANCE_M: f64 = 0.1;

fn distance_m(a_m: [f64; 2], b_m: [f64; 2]) -> f64 {
    let (dx_m, dy_m) = (a_m[0] - b_m[0], a_m[1] - b_m[1]);
    libm::sqrt(dx_m * dx_m + dy_m * dy_m)
}

/// How strongly two references in one slot disturb each other's tags. It falls faster than path
/// loss does, because the nearest pair decides the collisions.
fn disturbance(a_m: [f64; 2], b_m: [f64; 2]) -> f64 {
    let distance_m = distance_m(a_m, b_m).max(MIN_DISTANCE_M);
    let squared = distance_m * distance_m;
    1.0 / (squared * squared)
}

/// A slot below `slots` (at least 1) for each reference, given its `[x, y]` in metres and any slot
/// that it must keep.
///
/// While there are enough slots, each reference gets its own.
pub fn assign_slots(references: &[([f64; 2], Option<u8>)], slots: u8) -> Vec<u8> {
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

    #[test]
    fn kept_slots_stay_and_the_rest_get_their_own() {
        let at = |x_m| [x_m, 0.0];
        let references = [(at(0.0), None), (at(1.0), Some(0)), (at(2.0), None)];
        assert_eq!(assign_slots(&references, 4), [1, 0, 2]);
    }

    #[test]
    fn references_that_share_a_slot_stand_far_apart() {
        let cell = |i: u32| [i % 25, i / 25].map(|n| 2.0 + 4.0 * f64::from(n));
        let references: Vec<_> = (0..25 * 16).map(|i| (cell(i), None)).collect();
        let slots = assign_slots(&references, 60);
        for (i, a) in references.iter().enumerate() {
            for (j, b) in references.iter().enumerate().take(i) {
                assert!(
                    slots[i] != slots[j] || distance_m(a.0, b.0) >= 20.0,
                    "{a:?} {b:?}"
                );
            }
        }
    }
}
