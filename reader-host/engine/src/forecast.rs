//! The error to expect, told from survey places that the model was not shown.

use crate::point_index::PointIndex;
use crate::statistics::{mean, median, weighted_quantile};
use crate::{FloorName, Point};
use std::collections::HashMap;

/// A place is weak when its error is this many times the median place's, which chance seldom does.
const WEAK_ERROR_RATIO: f64 = 2.0;
/// A place is thin when its nearest neighbour is this many times further than is usual, which
/// leaves room for another place in between.
const THIN_SPACING_RATIO: f64 = 2.0;
/// Nearer than this, a place is neither thin nor mistaken for another: it is not worth a warning.
const SAME_SPOT_M: f64 = 1.0;
/// Weak places closer than this are one area, which one more place or anchor would mend.
const AREA_RADIUS_M: f64 = 2.0;

/// How one survey place fared when it was left out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PlaceForecast {
    /// Where it is.
    pub position: Point,
    /// Its floor.
    pub floor: FloorName,
    /// The mean error of its observations.
    pub mean_m: f64,
    /// The mean of their fixes.
    pub taken_for: Point,
}

/// Why an area is likely to locate badly.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Weakness {
    /// The nearest other survey place is this far away: more survey would help.
    Thin {
        /// The distance to that place.
        gap_m: f64,
    },
    /// It sounds like somewhere else: another anchor would help.
    LooksLike(Point),
}

/// An area that is likely to locate badly.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WeakArea {
    /// Its worst place.
    pub position: Point,
    /// Its floor.
    pub floor: FloorName,
    /// The mean error there.
    pub mean_m: f64,
    /// The likely cause.
    pub weakness: Weakness,
}

/// The error of unfiltered fixes at places left out of training. Each place weighs the same.
#[derive(Clone, Debug, PartialEq)]
pub struct Forecast {
    /// The mean error.
    pub mean_m: f64,
    /// The error that 90% of fixes stay within.
    pub p90_m: f64,
    /// Each place that was left out.
    pub places: Vec<PlaceForecast>,
    /// Every error, with its weight.
    errors_m: Vec<(f64, f64)>,
    /// Every true position, with its fix.
    pub(crate) pairs: Vec<(Point, Point)>,
}

impl Forecast {
    /// Sums up, for each place left out, its `(truth, estimate)` pairs. `None` if there are none.
    pub(crate) fn from_left_out(left_out: &[Vec<(Point, Point)>]) -> Option<Self> {
        let places = left_out.iter().filter_map(|pairs| sum_up_place(pairs));
        Self::new(
            places.collect(),
            weighted_errors_m(left_out),
            left_out.concat(),
        )
    }

    /// One forecast from those of several floors.
    pub(crate) fn of_floors(floors: Vec<(FloorName, Self)>) -> Option<Self> {
        let (mut places, mut errors_m, mut pairs) = (Vec::new(), Vec::new(), Vec::new());
        for (floor, own) in floors {
            places.extend(
                own.places
                    .into_iter()
                    .map(|it| PlaceForecast { floor, ..it }),
            );
            errors_m.extend(own.errors_m);
            pairs.extend(own.pairs);
        }
        Self::new(places, errors_m, pairs)
    }

    fn new(
        places: Vec<PlaceForecast>,
        errors_m: Vec<(f64, f64)>,
        pairs: Vec<(Point, Point)>,
    ) -> Option<Self> {
        Some(Self {
            p90_m: weighted_quantile(errors_m.clone(), 0.9)?,
            mean_m: mean(places.iter().map(|place| place.mean_m)),
            places,
            errors_m,
            pairs,
        })
    }

    /// The error that `share` of left-out fixes stay within, with each place weighing the same.
    pub(crate) fn error_quantile_m(left_out: &[Vec<(Point, Point)>], share: f64) -> Option<f64> {
        weighted_quantile(weighted_errors_m(left_out), share)
    }

    /// Up to `most` separate areas that are thinly surveyed or mistaken for others, worst first.
    pub fn weak_areas(&self, most: usize) -> Vec<WeakArea> {
        let usual_error_m = median(self.places.iter().map(|it| it.mean_m)).unwrap_or_default();
        let floors = self.places.chunk_by(|a, b| a.floor == b.floor);
        let indexed = |places: &[PlaceForecast]| {
            (
                places[0].floor,
                PointIndex::new(places.iter().map(|it| it.position)),
            )
        };
        let indices: HashMap<_, _> = floors.map(indexed).collect();
        let gap_m = |place: &PlaceForecast| {
            indices[&place.floor]
                .gap_m(place.position, 1)
                .unwrap_or(0.0)
        };
        let usual_gap_m = median(self.places.iter().map(gap_m)).unwrap_or_default();

        let weak_area = |place: &PlaceForecast| {
            let (position, mean_m, taken_for) = (place.position, place.mean_m, place.taken_for);
            let gap_m = gap_m(place);
            let weakness = if gap_m > SAME_SPOT_M.max(THIN_SPACING_RATIO * usual_gap_m) {
                Weakness::Thin { gap_m }
            } else if mean_m > WEAK_ERROR_RATIO * usual_error_m
                && taken_for.distance_m(position) > SAME_SPOT_M
            {
                Weakness::LooksLike(taken_for)
            } else {
                return None;
            };
            Some(WeakArea {
                position,
                floor: place.floor,
                mean_m,
                weakness,
            })
        };
        let mut weak: Vec<_> = self.places.iter().filter_map(weak_area).collect();
        weak.sort_by(|a, b| b.mean_m.total_cmp(&a.mean_m));
        let mut areas: Vec<WeakArea> = Vec::new();
        for area in weak {
            let near = |named: &WeakArea| {
                named.floor == area.floor
                    && named.position.distance_m(area.position) < AREA_RADIUS_M
            };
            if areas.len() < most && !areas.iter().any(near) {
                areas.push(area);
            }
        }
        areas
    }
}

fn weighted_errors_m(left_out: &[Vec<(Point, Point)>]) -> Vec<(f64, f64)> {
    let errors_m = left_out.iter().flat_map(|pairs| {
        let weight = 1.0 / pairs.len() as f64;
        (pairs.iter()).map(move |&(truth, fix)| (truth.distance_m(fix), weight))
    });
    errors_m.collect()
}

fn sum_up_place(pairs: &[(Point, Point)]) -> Option<PlaceForecast> {
    Some(PlaceForecast {
        floor: FloorName::default(),
        position: Point::mean(pairs.iter().map(|&(truth, _)| truth))?,
        taken_for: Point::mean(pairs.iter().map(|&(_, estimate)| estimate))?,
        mean_m: mean(pairs.iter().map(|&(truth, fix)| truth.distance_m(fix))),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lonely_and_mistaken_places_are_told_apart() {
        let at = |x_m: f64| Point::new(x_m, 0.0);
        let mut left_out: Vec<_> = (0..10)
            .map(|x| vec![(at(x.into()), at(f64::from(x) + 0.2))])
            .collect();
        left_out[2] = vec![(at(2.0), at(8.0)); 50];
        left_out.push(vec![(at(14.0), at(9.0))]);

        let forecast = Forecast::from_left_out(&left_out).unwrap();
        assert!((forecast.mean_m - (9.0 * 0.2 + 6.0 + 5.0) / 11.0).abs() < 1e-9);
        let causes: Vec<_> = forecast
            .weak_areas(5)
            .iter()
            .map(|area| area.weakness)
            .collect();
        assert_eq!(
            causes,
            [Weakness::LooksLike(at(8.0)), Weakness::Thin { gap_m: 5.0 }]
        );
    }
}
