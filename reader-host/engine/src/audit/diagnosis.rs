//! Tries the likely mistakes in a list of anchors against what was measured.

use super::suspicion::{Fault, Suspicion, UNITS};
use crate::layout::Station;
use crate::{AnchorId, Point};

/// Swaps are tried among this many anchors, those that fit worst. The cost grows as their square.
const SUSPECTS: usize = 6;
/// After this many faults, the user has enough to look for.
const MOST_FAULTS: usize = 6;
/// A fault that explains this share of what the best one does cannot be ruled out.
const TIED_SHARE: f64 = 0.85;
/// More alternatives than this tell the user nothing.
const MOST_ALTERNATIVES: usize = 3;
/// Fewer places than this show that an anchor is wrong, but not where it is.
const PLACES_TO_LOCATE: usize = 4;

/// What tags measured of a site's anchors, for one kind of radio.
pub(crate) trait Measurements {
    /// How badly each anchor fits if they stand at `stations`. Those at or below 0 are not tried.
    fn fault_scores(&self, stations: &[Station]) -> Vec<f64>;

    /// Where the anchor's measurements put it, if that is clearly not its place in `stations`.
    fn locate(&self, stations: &[Station], anchor: AnchorId) -> Option<Point>;

    /// From how many separate places the anchor was measured.
    fn places(&self, anchor: AnchorId) -> usize;

    /// How much better the measurements of `moved` fit `after` than `before`, when `fitted` numbers
    /// were chosen to make them fit. From 1 on, that is no accident.
    fn improvement(&self, change: [&[Station]; 2], moved: &[AnchorId], fitted: usize) -> f64;
}

/// The faults that the measurements show in anchors listed at `listed`, clearest first.
pub(crate) fn diagnose(measurements: &impl Measurements, listed: &[Station]) -> Vec<Suspicion> {
    let (mut stations, mut suspicions) = (listed.to_vec(), Vec::new());
    let mut explained: Vec<AnchorId> = Vec::new();
    while suspicions.len() < MOST_FAULTS {
        let mut trials: Vec<_> = (hypotheses(measurements, &stations, &explained).into_iter())
            .filter_map(|fault| {
                let (improvement, corrected) = improvement(measurements, &stations, &fault)?;
                Some((improvement, fault, corrected))
            })
            .collect();
        trials.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut trials = trials.into_iter();
        let Some((most, best, corrected)) = trials.next() else {
            break;
        };
        stations = corrected;
        // A fault that still convinces once the best is put right is another fault, not a rival.
        let rivals = trials.filter(|(as_listed, fault, _)| {
            *as_listed > TIED_SHARE * most
                && !is_part_of(fault, &best)
                && improvement(measurements, &stations, fault).is_none()
        });
        let rivals: Vec<_> = rivals.map(|(_, fault, _)| fault).collect();
        let is_of_all = matches!(best, Fault::Scaled { .. });
        let faults = [vec![best], rivals].concat();
        let anchors = Suspicion::anchors_of(&faults, listed.len());
        let is_vague = |fault: &Fault| match *fault {
            Fault::Misplaced(anchor, _) => measurements.places(anchor) < PLACES_TO_LOCATE,
            _ => false,
        };
        suspicions.push(
            if faults.len() > MOST_ALTERNATIVES || faults.iter().any(is_vague) {
                Fault::Unexplained(anchors.clone()).into()
            } else {
                Suspicion { faults }
            },
        );
        if is_of_all {
            break;
        }
        explained.extend(anchors);
    }
    suspicions
}

/// Whether to name `fault` would add nothing to `other`.
fn is_part_of(fault: &Fault, other: &Fault) -> bool {
    match (fault, other) {
        (Fault::Misplaced(anchor, _), Fault::Swapped(a, b)) => anchor == a || anchor == b,
        (Fault::Scaled { .. }, Fault::Scaled { .. }) => true,
        _ => false,
    }
}

fn hypotheses(
    measurements: &impl Measurements,
    stations: &[Station],
    explained: &[AnchorId],
) -> Vec<Fault> {
    let mut scored = Vec::from_iter(AnchorId::all().zip(measurements.fault_scores(stations)));
    scored.retain(|(anchor, score)| *score > 0.0 && !explained.contains(anchor));
    scored.sort_by(|a, b| b.1.total_cmp(&a.1));
    let mut suspects: Vec<_> = scored.iter().take(SUSPECTS).map(|it| it.0).collect();
    suspects.sort();

    let mut faults = Vec::new();
    for (index, &anchor) in suspects.iter().enumerate() {
        let others = suspects[index + 1..].iter();
        faults.extend(others.map(|&other| Fault::Swapped(anchor, other)));
        let at = measurements.locate(stations, anchor);
        faults.extend(at.map(|at| Fault::Misplaced(anchor, at)));
    }
    if explained.is_empty() && !suspects.is_empty() {
        let factors = UNITS.into_iter().flat_map(|(_, it)| [it, it.recip()]);
        let scaled = |factor| [true, false].map(|heights| Fault::Scaled { factor, heights });
        faults.extend(factors.flat_map(scaled));
    }
    faults
}

/// The improvement from putting `fault` right, and the stations then, if that is convincing.
fn improvement(
    measurements: &impl Measurements,
    stations: &[Station],
    fault: &Fault,
) -> Option<(f64, Vec<Station>)> {
    let corrected = fault.corrected(stations)?;
    let (fitted, weight) = match fault {
        Fault::Misplaced(..) => (2, 1.0),
        // Where a swap and a move explain about as much, the swap is the commoner mistake.
        Fault::Swapped(..) => (0, TIED_SHARE.recip()),
        _ => (0, 1.0),
    };
    let moved = fault.anchors(stations.len());
    let improvement = measurements.improvement([stations, &corrected], &moved, fitted);
    (improvement >= 1.0).then_some((weight * improvement, corrected))
}
