//! Finds the areas of a surveyed floor in which windows no longer fit the map.
//!
//! One place may always have fitted badly, and one tag may fit badly everywhere. So it takes several
//! places side by side, and each counts once however long a tag stays.

use std::collections::BTreeMap;

use crate::Point;
use crate::statistics::median;

/// The side of the squares that count as places.
const PLACE_M: f64 = 1.0;
/// An area is the places within this many of its middle one.
const AREA_PLACES: i64 = 1;
/// A place's misfit is the mean of about this many windows, and counts from this many on.
const MEMORY_WINDOWS: f64 = 20.0;
const LEAST_WINDOWS: f64 = 6.0;
/// An area is stale once this many of its places have this many times the usual misfit, and stays so down
/// to the lesser one.
const STALE_PLACES: usize = 4;
const STALE_MISFIT: f64 = 1.6;
const HELD_MISFIT: f64 = 1.25;
/// Areas nearer than this are one.
const APART_M: f64 = 4.0;
/// The areas are judged anew after this many windows, or one for each place if that is more.
const REVIEW_WINDOWS: usize = 30;
/// After this many areas, the floor needs a new survey anyway.
const MOST_AREAS: usize = 3;

#[derive(Clone, Copy, Default)]
struct Place {
    windows: f64,
    /// The mean square of its windows' error scale, which is 1 for the survey's.
    misfit: f64,
}

#[derive(Default)]
pub struct Staleness {
    places: BTreeMap<[i64; 2], Place>,
    unreviewed: usize,
    areas: Vec<Point>,
}

impl Staleness {
    /// The middle of each stale area.
    pub fn areas(&self) -> &[Point] {
        &self.areas
    }

    /// Takes a window that was located `at` with this error scale.
    pub fn add(&mut self, at: Point, error_scale: f64) {
        let key = [at.x_m, at.y_m].map(|it| (it / PLACE_M).floor() as i64);
        let place = self.places.entry(key).or_default();
        place.windows = (place.windows + 1.0).min(MEMORY_WINDOWS);
        place.misfit += (error_scale * error_scale - place.misfit) / place.windows;
        self.unreviewed += 1;
        if self.unreviewed >= REVIEW_WINDOWS.max(self.places.len()) {
            self.unreviewed = 0;
            self.review();
        }
    }

    /// The misfit that several places of the area around `key` reach.
    fn misfit_around(&self, [x, y]: [i64; 2]) -> Option<f64> {
        let steps = || -AREA_PLACES..=AREA_PLACES;
        let around =
            steps().flat_map(|dx| steps().filter_map(move |dy| self.places.get(&[x + dx, y + dy])));
        let mut misfits = Vec::from_iter(
            around
                .filter(|it| it.windows >= LEAST_WINDOWS)
                .map(|it| it.misfit),
        );
        misfits.sort_by(|a, b| b.total_cmp(a));
        misfits.get(STALE_PLACES - 1).copied()
    }

    fn review(&mut self) {
        let middle = |key: [i64; 2]| Point::new(key[0] as f64 + 0.5, key[1] as f64 + 0.5) * PLACE_M;
        let mut scored = Vec::from_iter(
            self.places
                .keys()
                .filter_map(|&key| Some((self.misfit_around(key)?, middle(key)))),
        );
        scored.sort_by(|a, b| b.0.total_cmp(&a.0));
        let usual = median(self.places.values().map(|it| it.misfit))
            .unwrap_or_default()
            .max(1.0);
        let held = std::mem::take(&mut self.areas);
        let is_near =
            |areas: &[Point], at: Point| areas.iter().any(|it| it.distance_m(at) < APART_M);
        for (misfit, at) in scored {
            let least = if is_near(&held, at) {
                HELD_MISFIT
            } else {
                STALE_MISFIT
            } * usual;
            if misfit >= least && !is_near(&self.areas, at) && self.areas.len() < MOST_AREAS {
                self.areas.push(at);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Lets a tag pass every place of a floor of 10 × 10 m, ten times.
    fn walk(staleness: &mut Staleness, error_scale: impl Fn(Point) -> f64) {
        for step in 0..1000 {
            let at = Point::new(f64::from(step % 10) + 0.5, f64::from(step / 10 % 10) + 0.5);
            staleness.add(at, error_scale(at));
        }
    }

    #[test]
    fn an_area_that_fits_badly_is_stale_until_it_fits_again() {
        let (mut staleness, middle) = (Staleness::default(), Point::new(7.5, 2.5));
        walk(&mut staleness, |at| {
            if at.distance_m(middle) < 1.5 {
                2.0
            } else {
                1.0
            }
        });
        assert!(matches!(staleness.areas(), [at] if at.distance_m(middle) < 1.5));
        (0..8).for_each(|_| walk(&mut staleness, |_| 1.0));
        assert_eq!(staleness.areas(), []);
    }

    #[test]
    fn neither_one_place_nor_a_whole_floor_is_an_area() {
        let mut staleness = Staleness::default();
        walk(&mut staleness, |_| 2.0);
        (0..10_000).for_each(|_| staleness.add(Point::new(3.2, 3.2), 10.0));
        assert_eq!(staleness.areas(), []);
    }
}
