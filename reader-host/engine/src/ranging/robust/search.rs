//! Solves one round alone, and finds the other places that would explain it nearly as well.
//!
//! The cost has a minimum wherever a few ranges agree, so descents start from the crossings of
//! pairs of range circles. One pair is enough when the ranges then agree with the result.

use nalgebra::Matrix4;

use super::consistency::fits_nowhere;
use super::loss::WILD_COST;
use super::model::Robust;
use super::radius::ErrorStatistics;
use super::round::{CalibratedRange, Pose, Quadratic, Round, position};
use crate::ranging::ranges::MIN_RANGES;
use crate::{Fix, Point, Range};

/// A bound for descents that crawl along a valley. Others end earlier, once they have settled.
const DESCENT_STEPS: usize = 25;
/// Circles are crossed for this many of the shortest ranges, which are the least often obstructed.
const CROSSED_LINKS: usize = 5;
/// The most descents from one batch of starts, which bounds the time that a bad round takes.
const DESCENTS: usize = 4;
/// A start that costs this much more than the best minimum is not worth a descent.
const HOPELESS_COST: f64 = WILD_COST;
/// One descent passes through a round this much vaguer, to find a tag with a large offset.
const BLUR: f64 = 8.0;
/// With no weight below this, the ranges agree: none is over 2.6 σ long or 4 σ short.
const AGREEING_WEIGHT: f64 = 0.25;
/// They also agree if their weights add up to this many ranges and this share, since the rest
/// cannot outvote them. It spares a round with one long range in eight the wide search.
const MAJORITY: (f64, f64) = (5.0, 0.6);
/// Minima closer than this many standard deviations of a range are one place.
const SAME_PLACE_SIGMAS: f64 = 3.0;
/// A minimum within this cost of the best is at least a twentieth as likely.
pub const RIVAL_COST: f64 = 3.0;
/// Minima within this cost of each other are as good as equal.
const TIED_COST: f64 = 0.5;
/// The cost of each metre that a minimum lies outside the outline. Noise beside a wall costs
/// little.
const OUTSIDE_COST_PER_M: f64 = 4.0;
/// The most that this adds: enough to rule out a mirror image, and too little to outweigh a range.
const MOST_OUTSIDE_COST: f64 = RIVAL_COST + 1.0;

/// The round's cost at `pose`, and more if that is outside the site's outline.
pub fn placed_cost(round: &Round, pose: &Pose) -> f64 {
    let (outline, at) = (round.model.outline.as_ref(), position(pose));
    let outside_m = outline.map_or(0.0, |outline| outline.confine(at).distance_m(at));
    round.cost(pose) + (OUTSIDE_COST_PER_M * outside_m).min(MOST_OUTSIDE_COST)
}

/// A local minimum of a round's cost.
#[derive(Clone, Copy)]
pub struct Minimum {
    pub pose: Pose,
    pub cost: f64,
    pub quadratic: Quadratic,
}

impl Minimum {
    fn below(round: &Round, start: &Pose) -> Self {
        let (quadratic, pose) = round.descend(start, &Matrix4::zeros(), DESCENT_STEPS);
        Self {
            pose,
            cost: placed_cost(round, &pose),
            quadratic,
        }
    }

    pub fn position(&self) -> Point {
        position(&self.pose)
    }

    pub fn is_near(&self, round: &Round, other: Point) -> bool {
        self.position().distance_m(other) < SAME_PLACE_SIGMAS * round.model.calibration.sigma_m
    }
}

/// What a search found.
pub struct Solution {
    pub best: Minimum,
    /// The places that cannot be ruled out, such as the mirror image in a line of anchors.
    pub rivals: Vec<Point>,
}

impl Solution {
    /// How far from `from` the furthest rival is.
    pub fn reach_m(&self, from: Point) -> f64 {
        let distances_m = self.rivals.iter().map(|rival| rival.distance_m(from));
        distances_m.fold(0.0, f64::max)
    }

    pub fn fix(&self, round: &Round) -> Fix {
        let position = self.best.position();
        let radius_m = ErrorStatistics::of(round, &self.best.quadratic).radius_m(round, None);
        Fix {
            z_m: round.height_m(&self.best.pose),
            ..Fix::new(position, radius_m + self.reach_m(position))
        }
    }
}

/// Locates one round alone, unless it has too few ranges or no place fits them.
pub fn locate(model: &Robust, ranges: &[Range]) -> Option<Fix> {
    let round = Round::new(model, ranges);
    Some(search(&round)?.fix(&round))
}

/// `None` if the round has too few ranges, or no place fits them.
pub fn search(round: &Round) -> Option<Solution> {
    let links = &round.links[..];
    if links.len() < MIN_RANGES {
        return None;
    }
    let mut minima = Vec::with_capacity(2);
    let partner = widest_partner(links);
    descend_from_best(round, crossings(round, &links[0], partner), &mut minima);
    if !agree(&cheapest(&minima)?.quadratic, links.len()) {
        let shortest = &links[..links.len().min(CROSSED_LINKS)];
        let pairs = (shortest.iter().enumerate())
            .flat_map(|(index, a)| shortest[..index].iter().map(move |b| (a, b)));
        let starts = pairs.flat_map(|(a, b)| crossings(round, a, b));
        descend_from_best(round, starts, &mut minima);

        let start = round.pose_at(cheapest(&minima)?.position());
        let (_, vague) = (round.blurred(BLUR)).descend(&start, &Matrix4::zeros(), DESCENT_STEPS);
        minima.push(Minimum::below(round, &vague));
    }
    choose(round, &minima).filter(|it| !fits_nowhere(round, &it.best.pose, &it.best.quadratic))
}

fn agree(fit: &Quadratic, links: usize) -> bool {
    fit.least_weight >= AGREEING_WEIGHT
        || (fit.mean_weight * links as f64 >= MAJORITY.0 && fit.mean_weight >= MAJORITY.1)
}

fn cheapest(minima: &[Minimum]) -> Option<&Minimum> {
    minima.iter().min_by(|a, b| a.cost.total_cmp(&b.cost))
}

/// The link whose anchor is furthest from that of the first.
fn widest_partner(links: &[CalibratedRange]) -> &CalibratedRange {
    let span_m = |link: &&CalibratedRange| link.station.at.distance_m(links[0].station.at);
    let widest = links.iter().max_by(|a, b| span_m(a).total_cmp(&span_m(b)));
    widest.unwrap_or(&links[0])
}

/// Where two range circles cross, or places to either side of where they come closest.
fn crossings(round: &Round, a: &CalibratedRange, b: &CalibratedRange) -> [Pose; 2] {
    let [a_m2, b_m2] = [a, b].map(|link| {
        let square_m2 = (link.station).level_square_m2(link.range_m, round.model.height_m);
        square_m2.max(0.0)
    });
    let span_m = a.station.at.distance_m(b.station.at);
    let (axis, along_m) = if span_m > 0.0 {
        let along_m = (a_m2 - b_m2 + span_m * span_m) / (2.0 * span_m);
        let axis = (b.station.at - a.station.at) * span_m.recip();
        (axis, along_m.clamp(-a_m2.sqrt(), a_m2.sqrt()))
    } else {
        (Point::new(1.0, 0.0), 0.0)
    };
    // On the axis itself, a line of anchors gives no slope to either side.
    let least_m = round.model.calibration.sigma_m;
    let aside_m = (a_m2 - along_m * along_m).max(least_m * least_m).sqrt();
    let foot = a.station.at + axis * along_m;
    let across = Point::new(-axis.y_m, axis.x_m);
    [aside_m, -aside_m].map(|aside_m| round.pose_at(foot + across * aside_m))
}

/// Adds the minima below the most promising of `starts`.
fn descend_from_best(
    round: &Round,
    starts: impl IntoIterator<Item = Pose>,
    minima: &mut Vec<Minimum>,
) {
    let mut starts: Vec<_> = (starts.into_iter())
        .map(|start| (round.cost(&start), start))
        .collect();
    starts.sort_by(|a, b| a.0.total_cmp(&b.0));
    let enough = minima.len() + DESCENTS;
    for (cost, start) in starts {
        let hopeless = cheapest(minima).is_some_and(|best| cost > best.cost + HOPELESS_COST);
        if hopeless || minima.len() == enough {
            break;
        }
        if !minima.iter().any(|it| it.is_near(round, position(&start))) {
            minima.push(Minimum::below(round, &start));
        }
    }
}

fn choose(round: &Round, minima: &[Minimum]) -> Option<Solution> {
    let mut best = cheapest(minima)?;
    let least_cost = best.cost;
    let from_tie_breaker_m =
        |minimum: &Minimum| minimum.position().distance_m(round.model.tie_breaker);
    for tied in minima.iter().filter(|it| it.cost < least_cost + TIED_COST) {
        if from_tie_breaker_m(tied) < from_tie_breaker_m(best)
            && !tied.is_near(round, best.position())
        {
            best = tied;
        }
    }
    // Any two ranges agree somewhere, so a minimum that rests on only two proves little.
    let is_thin = best.quadratic.mean_weight * (round.links.len() as f64) < 2.25;
    let margin = if is_thin { WILD_COST } else { RIVAL_COST };
    let rivals = (minima.iter())
        .filter(|it| it.cost < least_cost + margin && !it.is_near(round, best.position()))
        .map(Minimum::position)
        .collect();
    Some(Solution {
        best: *best,
        rivals,
    })
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::fitted::Fitted;
    use crate::tests::{ROOM, World, gaussian};
    use crate::{AnchorId, Method};

    /// The least cost on a lattice of places and offsets, refined on ever finer ones around the
    /// best.
    fn brute_force(round: &Round) -> f64 {
        let mut best = round.pose_at(Point::new(4.0, 3.0));
        for (steps, step_m) in [(50_i32, 0.1), (5, 0.02), (5, 0.004)] {
            let (along, centre) = (|| (-steps..=steps).map(f64::from), best);
            let places = along().flat_map(|x| along().map(move |y| (x, y)));
            let poses = places.flat_map(|(x, y)| {
                (-4..=4).map(move |offset| centre + Pose::new(x, y, 0.0, offset.into()) * step_m)
            });
            let costs = poses.map(|pose| (placed_cost(round, &pose), pose));
            best = costs.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap().1;
        }
        placed_cost(round, &best)
    }

    #[test]
    fn it_finds_the_minimum_that_brute_force_finds() {
        let mut shortfalls = Vec::new();
        for anchors in [3, 4, 6] {
            let mut world = World::new(&ROOM[..anchors], 1);
            let Fitted::Ranging(fitted) = world.model(Method::Robust, 0).floors.remove(0).1 else {
                unreachable!("robust is a ranging method")
            };
            for trial in 0..40 {
                let rng = &mut world.rng;
                let tag = Point::new(rng.random_range(0.0..8.0), rng.random_range(0.0..6.0));
                let range = |(anchor, [x_m, y_m]): (AnchorId, [f64; 2])| Range {
                    anchor,
                    range_m: tag.distance_m(Point::new(x_m, y_m)) + 0.05 * gaussian(rng),
                };
                let mut ranges: Vec<_> =
                    AnchorId::all().zip(ROOM).take(anchors).map(range).collect();
                // A clear round, an obstructed range, or a range that is far too short.
                ranges[trial % anchors].range_m += [0.0, 0.5, 2.0, -1.5][trial / 10];
                let round = Round::new(&fitted.robust, &ranges);
                shortfalls.push(search(&round).unwrap().best.cost - brute_force(&round));
            }
        }
        // Of places that are as good as equal, it may choose any.
        let missed: Vec<_> = shortfalls.iter().filter(|&&it| it > TIED_COST).collect();
        assert!(missed.is_empty(), "{missed:?}");
    }
}
