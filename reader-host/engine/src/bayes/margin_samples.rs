//! Judges the list of anchors by where each one is loud.
//!
//! Whatever a site's slope and a module's gain, a margin falls with the logarithm of the distance.
//! So an anchor's margins are regressed on that, from its listed place and from others.

use std::collections::VecDeque;

use nalgebra::Vector5;

use super::likelihood::Likelihood;
use super::link::{LinkReading, Noise};
use super::places::Place;
use super::sources::Source;
use crate::audit::{Measurements, keep_latest};
use crate::layout::Station;
use crate::point_index::PointIndex;
use crate::statistics::mean;
use crate::{AnchorId, Bounds, Point, quantile};

/// Samples nearer to each other than this share their shadowing, so only one is kept.
pub const SAME_PLACE_M: f64 = 0.7;
/// The places kept for each anchor: the latest, or a survey's nearest to where it is loudest.
const MOST_PLACES: usize = 64;
/// Fewer places cannot show an anchor to be wrong.
const LEAST_PLACES: usize = 10;
/// Walls and furniture bias whole rooms, so more places than this are no further proof.
const INDEPENDENT_PLACES: usize = 20;
/// The slopes that buildings have, in dB a decade.
const SLOPES_DB: (f64, f64) = (-50.0, -12.0);
/// Keeps the logarithm gentle near an anchor, as its height and the places' errors do.
const NEAR_M: f64 = 1.0;
/// No anchor fits better than this, for the shadowing about it.
const LEAST_SCATTER_DB: f64 = 2.0;
/// The first and last steps of the search for an anchor. Shadowing hides anything finer.
const STEPS_M: (f64, f64) = (2.0, 0.2);
/// An anchor that no other place suits better by this many nats is not worth trying.
const LEAST_FAULT_SCORE: f64 = 0.3;
/// A convincing correction gains this many nats, and one more for each anchor that it moves.
const CONVINCING: f64 = 6.0;
/// How much fainter than its fellows a module may be close up.
const WEAK_MODULE_DB: f64 = 5.0;
/// This is more than one wall takes away, so no wall explains it.
const CLEARLY_LOUDER_DB: f64 = 8.0;

#[derive(Clone, Copy)]
struct MarginSample {
    from: Point,
    margin_db: f64,
}

/// Each anchor's margin at separate places.
pub struct MarginSamples {
    by_anchor: Vec<VecDeque<MarginSample>>,
}

/// How a margin changes from one distance to another, at a middling slope.
pub fn margin_change_db(from_m: f64, to_m: f64) -> f64 {
    f64::midpoint(SLOPES_DB.0, SLOPES_DB.1) * (to_m.hypot(NEAR_M) / from_m.hypot(NEAR_M)).log10()
}

impl MarginSamples {
    pub fn new(anchors: usize) -> Self {
        Self {
            by_anchor: vec![VecDeque::new(); anchors],
        }
    }

    pub fn of_survey<R: LinkReading>(places: &[Place<R>], anchors: usize, noise: Noise<R>) -> Self {
        let likelihood = Likelihood::new(noise);
        let mut taken = PointIndex::new(std::iter::empty());
        let mut samples = Self::new(anchors);
        for place in places {
            if taken.within(place.position, SAME_PLACE_M).is_none() {
                taken.push(place.position);
                for &(anchor, reading) in &place.links {
                    samples.by_anchor[anchor.index()].push_back(MarginSample {
                        from: place.position,
                        margin_db: likelihood.margin_db(reading),
                    });
                }
            }
        }
        for own in &mut samples.by_anchor {
            let Some(loudest) = loudest(own) else {
                continue;
            };
            let distance_m = |it: &MarginSample| it.from.distance_m(loudest);
            (own.make_contiguous()).sort_by(|a, b| distance_m(a).total_cmp(&distance_m(b)));
            own.truncate(MOST_PLACES);
        }
        samples
    }

    /// The same for the anchors that are listed on this floor. Only their places can be judged.
    pub fn of_listed(mut self, sources: &[Source]) -> Self {
        let others = self
            .by_anchor
            .iter_mut()
            .zip(sources)
            .filter(|(_, it)| !it.is_listed());
        others.for_each(|(own, _)| own.clear());
        self
    }

    /// Where an anchor seems to be, by its samples alone.
    pub fn likely_place(&self, anchor: AnchorId) -> Option<Point> {
        self.best_place(anchor.index())
            .or_else(|| loudest(&self.by_anchor[anchor.index()]))
    }

    /// Adds what a tag at `from` heard of an anchor, in place of what was heard there before.
    pub fn add(&mut self, anchor: AnchorId, from: Point, margin_db: f64) {
        let own = &mut self.by_anchor[anchor.index()];
        let is_same = |old: &MarginSample| old.from.distance_m(from) < SAME_PLACE_M;
        keep_latest(own, MarginSample { from, margin_db }, is_same, MOST_PLACES);
    }

    /// An anchor's mean margin at the few places nearest to `at`.
    fn margin_near_db(&self, anchor: usize, at: Point) -> Option<f64> {
        let mut own: Vec<_> = self.by_anchor[anchor].iter().collect();
        own.sort_by(|a, b| a.from.distance_m(at).total_cmp(&b.from.distance_m(at)));
        Some(mean(own.first_chunk::<3>()?.map(|it| it.margin_db)))
    }

    /// The variance of an anchor's margins about the best line, were it at `at`.
    fn scatter_db2(&self, anchor: usize, at: Point) -> f64 {
        let own = &self.by_anchor[anchor];
        let mut sums = Vector5::zeros();
        for &MarginSample { from, margin_db: y } in own {
            let x = 0.5 * ((from - at).dot(from - at) + NEAR_M * NEAR_M).log10();
            sums += Vector5::new(x, y, x * x, x * y, y * y);
        }
        let [x, y, xx, xy, yy] = (sums / own.len().max(1) as f64).into();
        let (xx, xy, yy) = (xx - x * x, xy - x * y, yy - y * y);
        let slope_db = (xy / xx.max(f64::EPSILON)).clamp(SLOPES_DB.0, SLOPES_DB.1);
        (yy - 2.0 * slope_db * xy + slope_db * slope_db * xx).max(0.0) + LEAST_SCATTER_DB.powi(2)
    }

    /// The log odds for an anchor to be at `after` rather than `before`.
    fn nats(&self, anchor: usize, [before, after]: [Point; 2], fitted: usize) -> f64 {
        let places = self.by_anchor[anchor].len();
        if places < LEAST_PLACES {
            return 0.0;
        }
        // The line's slope and offset are fitted too.
        let spare = places.min(INDEPENDENT_PLACES) - 2 - fitted;
        spare as f64 / 2.0
            * (self.scatter_db2(anchor, before) / self.scatter_db2(anchor, after)).ln()
    }

    /// Where an anchor's margins fit best, by a compass search from where it is loudest.
    fn best_place(&self, anchor: usize) -> Option<Point> {
        let own = Some(&self.by_anchor[anchor]).filter(|own| own.len() >= LEAST_PLACES)?;
        // From far off every anchor looks like a slope across the floor, and has no place.
        let bounds = Bounds::around(own.iter().map(|it| it.from))?.widened(NEAR_M);
        let mut at = loudest(own)?;
        let (mut least_db2, mut step_m) = (self.scatter_db2(anchor, at), STEPS_M.0);
        while step_m > STEPS_M.1 {
            let better = [[1.0, 0.0], [-1.0, 0.0], [0.0, 1.0], [0.0, -1.0]]
                .into_iter()
                .map(|[x, y]| bounds.confine(at + Point::new(x, y) * step_m))
                .map(|next| (self.scatter_db2(anchor, next), next))
                .find(|&(scatter_db2, _)| scatter_db2 < least_db2);
            match better {
                Some(found) => (least_db2, at) = found,
                None => step_m /= 2.0,
            }
        }
        Some(at)
    }
}

/// The centre of some samples, weighed by the power heard.
fn loudest(samples: &VecDeque<MarginSample>) -> Option<Point> {
    let by_power = |it: &MarginSample| (it.from, 10_f64.powf(it.margin_db / 10.0));
    Point::weighted_mean(samples.iter().map(by_power))
}

impl Measurements for MarginSamples {
    fn fault_scores(&self, stations: &[Station]) -> Vec<f64> {
        let fault_scores = |(anchor, station): (usize, &Station)| {
            let best = self.best_place(anchor);
            best.map_or(0.0, |best| {
                self.nats(anchor, [station.at, best], 0) - LEAST_FAULT_SCORE
            })
        };
        stations.iter().enumerate().map(fault_scores).collect()
    }

    fn locate(&self, stations: &[Station], anchor: AnchorId) -> Option<Point> {
        let (anchor, listed) = (anchor.index(), stations[anchor.index()].at);
        let at = self.best_place(anchor)?;
        // Walls bend an anchor's map, but only by taking from it. So it is elsewhere only if it is
        // as loud there as anchors are close up, and clearly louder than nearest to its listed
        // place.
        let there_db = self.margin_near_db(anchor, at)?;
        let of_anchor = |(anchor, it): (usize, &Station)| self.margin_near_db(anchor, it.at);
        let mut close_up_db: Vec<_> = stations.iter().enumerate().filter_map(of_anchor).collect();
        let is_elsewhere = there_db > quantile(&mut close_up_db, 0.75)? - WEAK_MODULE_DB
            && there_db > self.margin_near_db(anchor, listed)? + CLEARLY_LOUDER_DB;
        is_elsewhere.then_some(at)
    }

    fn places(&self, anchor: AnchorId) -> usize {
        self.by_anchor[anchor.index()].len()
    }

    fn improvement(&self, change: [&[Station]; 2], moved: &[AnchorId], fitted: usize) -> f64 {
        let nats = moved.iter().map(|anchor| {
            let places = change.map(|stations| stations[anchor.index()].at);
            self.nats(anchor.index(), places, fitted)
        });
        let nats: Vec<_> = nats.collect();
        // Each anchor that a swap or a move concerns must be the better for it.
        if moved.len() <= 2 && nats.iter().any(|&it| it <= 0.0) {
            return 0.0;
        }
        nats.iter().sum::<f64>() / (CONVINCING + moved.len() as f64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_anchor_is_found_whatever_its_gain_and_the_slope() {
        let (truth, listed) = (Point::new(5.5, 2.3), Point::new(1.0, 5.0));
        for (gain_db, slope_db) in [(10.0, -15.0), (30.0, -40.0)] {
            let mut samples = MarginSamples::new(1);
            for from in (0..48).map(|it| Point::new((it % 8).into(), (it / 8).into())) {
                let margin_db = gain_db + slope_db * from.distance_m(truth).hypot(NEAR_M).log10();
                samples.add(AnchorId(0), from, margin_db);
            }
            assert!(samples.best_place(0).unwrap().distance_m(truth) < 0.3);
            assert!(samples.nats(0, [listed, truth], 2) > CONVINCING);
            assert!(samples.nats(0, [truth, listed], 0) < 0.0);
        }
    }
}
