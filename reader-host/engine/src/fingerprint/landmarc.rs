//! LANDMARC's estimate, with survey cells as its reference tags: the mean of the k cells that
//! sound most alike, each weighted by one over its squared distance in fingerprint space.

use super::cells::{Cell, Fingerprint};
use super::neighbours::Neighbours;
use crate::Point;

/// Keeps the weight of an exact match finite.
const LEAST_SQUARED_DISTANCE: f64 = 1e-6;

#[derive(Debug)]
pub struct Landmarc {
    pub k: usize,
    pub cells: Neighbours,
    pub centres: Vec<Point>,
}

impl Landmarc {
    pub fn fit(cells: &[&Cell], k: usize) -> Self {
        let centres = cells.iter().map(|cell| cell.centre).collect();
        Self {
            k,
            cells: Neighbours::among(cells),
            centres,
        }
    }

    pub fn predict(&self, fingerprint: &Fingerprint) -> Point {
        let weight = |distance: f64| distance.powi(2).max(LEAST_SQUARED_DISTANCE).recip();
        let nearest = self.cells.nearest(fingerprint, self.k).into_iter();
        Point::weighted_mean(nearest.map(|(cell, distance)| (self.centres[cell], weight(distance))))
            .expect("there is a nearest cell")
    }
}
