//! Finds the anchors of one floor from the ranges of a walk.
//!
//! The [`walk`] is boiled down to stops. From the listed positions, and from layouts that the ranges
//! alone suggest ([`start`]), anchors and stops are [adjusted](adjustment) together, and the best result
//! is kept. Ranges fix it only up to a rigid [`motion`], which the user's [`Frame`] settles.

mod adjustment;
mod motion;
mod start;

mod uncertainty;
mod walk;

use rayon::prelude::*;

use self::adjustment::{Problem, Solution};
use self::motion::RigidMotion;
use self::start::Start;
use self::walk::Walk;
use super::MIN_RANGES;
use super::survey::usual_height_m;
use crate::{AnchorId, AnchorName, Bounds, FloorName, Layout, Observation, Point};

/// The cost grows as the cube of their number, and this many take about a minute.
const MOST_ANCHORS: usize = 200;
/// Each start is tried on this many stops for each anchor, and no fewer than this many in all.
const TRIAL_STOPS: (usize, usize) = (12, 160);
/// An anchor that is known no better than this is of little use, and the walk was too poor.
const POOR_RADIUS_M: f64 = 1.0;
/// Ranges that scatter more than this are not UWB's, or no layout was found that fits them.
const MOST_SIGMA_M: f64 = 0.2;
/// The place to walk to is this far from such an anchor.
const ADVISED_M: f64 = 1.5;
/// Listed positions that span less than this are placeholders.
const LEAST_SPAN_M: f64 = 0.3;
/// Guesses choose the mirror image if the other one misses them by this many times as much, in squares.
const MIRROR_RATIO: f64 = 2.0;
/// The prior of the square of an unknown height over the tag, under a usual ceiling.
const RISE_SIGMA_M2: f64 = 2.0;
/// An anchor that is nearer than this to the tag's height is taken to be level with it.
const LEVEL_M: f64 = 0.4;

/// What the user says about a walk.
#[derive(Clone, Copy, Debug, Default)]
pub struct Placing {
    /// How high the tag was carried.
    pub height_m: Option<f64>,
    /// The first anchor is put exactly at its point, and the second in the direction of its own.
    pub pins: Option<[(AnchorId, Point); 2]>,
    /// Asks for the mirror image of what would otherwise be given.
    pub is_mirrored: bool,
}

/// What fixed the origin and the axes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Frame {
    /// The pins.
    Pins,
    /// The positions that the layout lists.
    Guesses,
    /// Nothing did, so the first anchor is at the origin and the second along x.
    Own,
}

/// An anchor that a walk has placed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PlacedAnchor {
    /// Which one.
    pub anchor: AnchorId,
    /// Where it is.
    pub position: Point,
    /// Its height, if the layout has none and the ranges clearly show one. It is taken to be above the tag.
    pub z_m: Option<f64>,
    /// The distance within which it is 95% of the time, relative to the others.
    pub radius_m: f64,
    /// Where to walk, if the walk has left it too vague.
    pub walk_to: Option<Point>,
}

/// What a walk shows.
#[derive(Clone, Debug, PartialEq)]
pub struct Placement {
    /// The anchors that were ranged often enough, in the layout's order.
    pub anchors: Vec<PlacedAnchor>,
    /// What fixed their frame.
    pub frame: Frame,
    /// Whether the listed positions clearly tell this image from its mirror image.
    pub is_image_known: bool,
    /// Where the tag went.
    pub path: Vec<Point>,
}

/// Why a walk places no anchor.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PlaceError {
    /// It has too few anchors or places.
    #[error(
        "the walk is too short: it needs ranges to at least {MIN_RANGES} anchors at once, from places all \
         over the floor. Carry the tag about for two minutes, and pass each anchor"
    )]
    TooShort,
    /// It ranged more anchors than can be placed at once.
    #[error(
        "the walk ranged {0} anchors, and at most {MOST_ANCHORS} can be placed at once; walk the floor in parts"
    )]
    TooManyAnchors(usize),
    /// It falls into parts, to which these two belong.
    #[error(
        "no round links the anchors around `{0}` with those around `{1}`; walk from the one to the other"
    )]
    Apart(AnchorName, AnchorName),
    /// No layout fits its ranges.
    #[error(
        "no layout of the anchors fits these ranges to within {MOST_SIGMA_M} m. They must be UWB's, in metres \
         and of one floor. If they are, list the anchors' rough positions and try again"
    )]
    Inconsistent,
    /// A pinned anchor was not placed.
    #[error("anchor `{0}` is pinned, but the walk hardly ranged it")]
    UnplacedPin(AnchorName),
    /// The pins give no direction.
    #[error("the pins must be two different anchors, at two different points")]
    SamePins,
}

/// Places the anchors of `layout`, which has one floor, by a walk's `observations`. Any positions that it
/// lists are taken as rough guesses.
pub fn place(
    layout: &Layout,
    observations: &[Observation],
    placing: Placing,
) -> Result<Placement, PlaceError> {
    let walk = Walk::new(&layout.anchors, observations);
    let count = walk.anchors.len();
    if count > MOST_ANCHORS {
        return Err(PlaceError::TooManyAnchors(count));
    }
    let spare: usize = walk.stops.iter().map(|it| it.len() - 2).sum();
    if count < MIN_RANGES || spare < 3 * count {
        return Err(PlaceError::TooShort);
    }
    let listed = Vec::from_iter(walk.anchors.iter().map(|it| &layout.anchors[it.index()]));
    let height_m = placing
        .height_m
        .unwrap_or_else(|| usual_height_m(listed.iter().map(|it| it.z_m)));
    let rises_m = &Vec::from_iter(listed.iter().map(|it| Some(it.z_m? - height_m)));
    let mut guesses = Vec::from_iter(listed.iter().map(|it| it.position));
    if Bounds::around(guesses.iter().flatten().copied())
        .is_none_or(|it| it.diagonal_m() < LEAST_SPAN_M)
    {
        guesses.fill(None);
    }

    let apart = |others: Vec<usize>| {
        PlaceError::Apart(listed[0].name.clone(), listed[others[0]].name.clone())
    };
    let starts = start::starts(&walk, rises_m, guesses.iter().copied().collect()).map_err(apart)?;
    // A walk that passes every anchor and comes near none has gone beneath them.
    let nearest_m = walk.nearest_m().into_iter().fold(f64::INFINITY, f64::min);
    let rise_sigma_m2 = RISE_SIGMA_M2.max(nearest_m * nearest_m);
    let trial = Problem {
        walk: &walk.thinned(TRIAL_STOPS.1.max(TRIAL_STOPS.0 * count)),
        rises_m,
        rise_sigma_m2,
    };
    let (best, rivals) = best_of(&trial, &starts);
    let problem = Problem {
        walk: &walk,
        rises_m,
        rise_sigma_m2,
    };
    let best = problem.settle(best);
    if best.sigma_m > MOST_SIGMA_M {
        return Err(PlaceError::Inconsistent);
    }

    let (motion, frame, is_image_known) = frame(layout, &walk, &best.anchors(), &guesses, placing)?;
    let centre = Point::mean(best.anchors()).unwrap_or_default();
    let placed = |(anchor, uncertainty): (usize, uncertainty::Uncertainty)| {
        let (at, (_, rise_m2)) = (best.anchor(anchor), best.rise_m2(anchor));
        let is_raised = rise_m2 > LEVEL_M.powi(2).max(2.0 * uncertainty.rise_sigma_m2);
        // A range tells most about the direction in which it is measured.
        let inwards = uncertainty.along * ADVISED_M.copysign(uncertainty.along.dot(centre - at));
        PlacedAnchor {
            anchor: walk.anchors[anchor],
            position: motion.apply(at),
            z_m: is_raised.then(|| height_m + rise_m2.sqrt()),
            radius_m: uncertainty.radius_m,
            walk_to: (uncertainty.radius_m > POOR_RADIUS_M).then(|| motion.apply(at + inwards)),
        }
    };
    Ok(Placement {
        anchors: uncertainty::of_anchors(&problem, &best, &rivals)
            .into_iter()
            .enumerate()
            .map(placed)
            .collect(),
        frame,
        is_image_known,
        path: best.stops.iter().map(|&it| motion.apply(it)).collect(),
    })
}

/// The best solution from any of `starts`, and the anchors of those that come near it.
fn best_of(problem: &Problem, starts: &[Start]) -> (Solution, Vec<Vec<Point>>) {
    let mut solutions: Vec<_> = starts.par_iter().map(|it| problem.solve(it)).collect();
    // Costs compare only under one loss and one set of weights.
    solutions.sort_by(|a, b| a.sigma_m.total_cmp(&b.sigma_m));
    let (sigma_m, weights) = (solutions[0].sigma_m, solutions[0].weights.clone());
    for solution in &mut solutions {
        (solution.sigma_m, solution.weights) = (sigma_m, weights.clone());
    }
    solutions.sort_by(|a, b| problem.cost(a).total_cmp(&problem.cost(b)));
    let best = solutions.remove(0);
    let rivals = uncertainty::rivals(problem, &best, &solutions);
    (best, rivals)
}

/// The motion that takes the `found` anchors to the user's frame, and whether its image is known.
fn frame(
    layout: &Layout,
    walk: &Walk,
    found: &[Point],
    guesses: &[Option<Point>],
    placing: Placing,
) -> Result<(RigidMotion, Frame, bool), PlaceError> {
    let guessed = Vec::from_iter(
        found
            .iter()
            .zip(guesses)
            .filter_map(|(&own, &guess)| Some((own, guess?))),
    );
    let pinned = |(anchor, at): (AnchorId, Point)| {
        let number = walk.anchors.binary_search(&anchor);
        number
            .map(|it| (found[it], at))
            .map_err(|_| PlaceError::UnplacedPin(layout.name(anchor).clone()))
    };
    let (frame, pairs) = match placing.pins {
        Some([a, b]) if a.0 == b.0 || a.1 == b.1 => return Err(PlaceError::SamePins),
        Some([a, b]) => (Frame::Pins, vec![pinned(a)?, pinned(b)?]),
        None if !guessed.is_empty() => (Frame::Guesses, guessed.clone()),
        None => (
            Frame::Own,
            vec![
                (found[0], Point::default()),
                (found[1], Point::new(1.0, 0.0)),
            ],
        ),
    };
    let motions = [false, true].map(|is_mirrored| match RigidMotion::fit(&pairs, is_mirrored) {
        motion if frame == Frame::Guesses => motion,
        motion => motion.through(pairs[0].0, pairs[0].1),
    });
    let [plain_m2, mirrored_m2] = [false, true]
        .map(|it| RigidMotion::fit(&guessed, it).misfit_m2(&guessed) + LEAST_SPAN_M.powi(2));
    let is_image_known = plain_m2.max(mirrored_m2) > MIRROR_RATIO * plain_m2.min(mirrored_m2);
    // Failing guesses, anchors are within the outline, or else where coordinates are positive.
    let outline = layout.outline(FloorName::default());
    let astray_m = |motion: RigidMotion| -> f64 {
        let of_anchor =
            |at: Point| outline.map_or(-at.x_m - at.y_m, |it| it.confine(at).distance_m(at));
        found.iter().map(|&it| of_anchor(motion.apply(it))).sum()
    };
    let is_mirrored = if is_image_known {
        mirrored_m2 < plain_m2
    } else {
        astray_m(motions[1]) < astray_m(motions[0])
    };
    Ok((
        motions[usize::from(is_mirrored != placing.is_mirrored)],
        frame,
        is_image_known,
    ))
}
