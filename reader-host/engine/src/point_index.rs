//! Nearest-neighbour search among points of the floor.

use rstar::RTree;
use rstar::primitives::GeomWithData;

use crate::Point;

/// Finds points near a point.
pub(crate) struct PointIndex(RTree<GeomWithData<[f64; 2], usize>>);

impl PointIndex {
    pub fn new(points: impl Iterator<Item = Point>) -> Self {
        let entry =
            |(index, point): (usize, Point)| GeomWithData::new([point.x_m, point.y_m], index);
        Self(RTree::bulk_load(points.enumerate().map(entry).collect()))
    }

    pub fn push(&mut self, point: Point) {
        self.0
            .insert(GeomWithData::new([point.x_m, point.y_m], self.0.size()));
    }

    /// Gathers items into groups, each of those within `radius_m` of the group's first.
    pub fn cluster<T>(items: impl Iterator<Item = (Point, T)>, radius_m: f64) -> Vec<Vec<T>> {
        let (mut firsts, mut groups) = (Self::new(std::iter::empty()), Vec::<Vec<T>>::new());
        for (at, item) in items {
            match firsts.within(at, radius_m) {
                Some(group) => groups[group].push(item),
                None => {
                    firsts.push(at);
                    groups.push(vec![item]);
                }
            }
        }
        groups
    }

    /// The nearest point's index, if it is within `radius_m`.
    pub fn within(&self, of: Point, radius_m: f64) -> Option<usize> {
        let (index, distance_m) = self.nearest(of).next()?;
        (distance_m < radius_m).then_some(index)
    }

    /// Whether any point is within `radius_m`, which is quick to rule out.
    pub fn has_any_within(&self, of: Point, radius_m: f64) -> bool {
        let mut near = (self.0).locate_within_distance([of.x_m, of.y_m], radius_m * radius_m);
        near.next().is_some()
    }

    /// The distance from one of the points to its `rank`th nearest neighbour, if it has as many.
    pub fn gap_m(&self, point: Point, rank: usize) -> Option<f64> {
        self.nearest(point).nth(rank).map(|(_, gap_m)| gap_m)
    }

    /// Every point's index and distance, nearest first.
    pub fn nearest(&self, to: Point) -> impl Iterator<Item = (usize, f64)> {
        let found = self
            .0
            .nearest_neighbor_iter_with_distance_2([to.x_m, to.y_m]);
        found.map(|(entry, squared_m2)| (entry.data, squared_m2.sqrt()))
    }
}
