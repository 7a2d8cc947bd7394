//! Points, boxes and polygons on a site's floor. x runs right and y up.

use std::fmt;

use derive_more::{Add, Mul, Sub};
use nalgebra::Vector2;
use serde::{Deserialize, Serialize};

/// A place on the floor, or the step from one place to another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Add, Sub, Mul, Serialize, Deserialize)]
pub struct Point {
    /// Metres to the right of the origin.
    pub x_m: f64,
    /// Metres up from the origin.
    pub y_m: f64,
}

impl Point {
    /// The point with these coordinates.
    pub const fn new(x_m: f64, y_m: f64) -> Self {
        Self { x_m, y_m }
    }

    /// The straight-line distance to `other`.
    pub fn distance_m(self, other: Self) -> f64 {
        (self - other).dot(self - other).sqrt()
    }

    /// The nearest point that is easy to find with a tape measure.
    #[must_use]
    pub fn to_decimetre(self) -> Self {
        // Adding zero turns -0 into 0.
        let round = |metres: f64| (metres * 10.0).round() / 10.0 + 0.0;
        Self::new(round(self.x_m), round(self.y_m))
    }

    /// The centre of mass of `(point, weight)` pairs, or `None` if they weigh nothing.
    pub fn weighted_mean(points: impl IntoIterator<Item = (Self, f64)>) -> Option<Self> {
        let (sum, total) = points
            .into_iter()
            .fold((Self::default(), 0.0), |(sum, total), (point, weight)| {
                (sum + point * weight, total + weight)
            });
        (total > 0.0).then(|| sum * total.recip())
    }

    /// The centre of `points`, or `None` if there are none.
    pub(crate) fn mean(points: impl IntoIterator<Item = Self>) -> Option<Self> {
        Self::weighted_mean(points.into_iter().map(|point| (point, 1.0)))
    }

    pub(crate) fn to_vector(self) -> Vector2<f64> {
        Vector2::new(self.x_m, self.y_m)
    }

    pub(crate) fn from_vector(vector: Vector2<f64>) -> Self {
        Self::new(vector.x, vector.y)
    }

    /// The dot product, with both taken as vectors.
    pub fn dot(self, other: Self) -> f64 {
        self.x_m * other.x_m + self.y_m * other.y_m
    }

    /// The cross product, which is positive if `other` points to the left of this.
    pub fn cross(self, other: Self) -> f64 {
        self.x_m * other.y_m - self.y_m * other.x_m
    }
}

impl fmt::Display for Point {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { x_m, y_m } = self.to_decimetre();
        write!(f, "({x_m:.1}, {y_m:.1})")
    }
}

/// A box with sides along the axes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounds {
    /// The lower left corner.
    pub min: Point,
    /// The upper right corner.
    pub max: Point,
}

impl Bounds {
    /// The smallest box around `points`, or `None` if there are none.
    pub fn around(points: impl IntoIterator<Item = Point>) -> Option<Self> {
        let boxes = points.into_iter().map(|at| Self { min: at, max: at });
        boxes.reduce(|a, b| Self {
            min: Point::new(a.min.x_m.min(b.min.x_m), a.min.y_m.min(b.min.y_m)),
            max: Point::new(a.max.x_m.max(b.max.x_m), a.max.y_m.max(b.max.y_m)),
        })
    }

    /// This box with every side moved outwards.
    #[must_use]
    pub fn widened(self, margin_m: f64) -> Self {
        let margin = Point::new(margin_m, margin_m);
        Self {
            min: self.min - margin,
            max: self.max + margin,
        }
    }

    /// Width and height.
    pub fn size(self) -> Point {
        self.max - self.min
    }

    /// The distance between opposite corners.
    pub(crate) fn diagonal_m(self) -> f64 {
        self.min.distance_m(self.max)
    }

    /// The distance from `point` to the furthest corner.
    pub(crate) fn farthest_m(self, point: Point) -> f64 {
        let (from_min, to_max) = (point - self.min, self.max - point);
        (from_min.x_m.max(to_max.x_m)).hypot(from_min.y_m.max(to_max.y_m))
    }

    /// Whether `point` is in the box or on its border.
    pub fn contains(self, point: Point) -> bool {
        self.confine(point) == point
    }

    /// Whether the two boxes have a point in common.
    pub(crate) fn meets(self, other: Self) -> bool {
        other.contains(self.confine(other.min))
    }

    /// The length of the shorter side.
    pub fn breadth_m(self) -> f64 {
        self.size().x_m.min(self.size().y_m)
    }

    /// The point of the box nearest to `point`.
    pub fn confine(self, point: Point) -> Point {
        Point::new(
            point.x_m.clamp(self.min.x_m, self.max.x_m),
            point.y_m.clamp(self.min.y_m, self.max.y_m),
        )
    }
}

/// Why a list of corners is not a polygon.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PolygonError {
    /// Too few or too many corners.
    #[error("a polygon needs 3 to {max} corners, and this has {0}", max = Polygon::MAX_CORNERS)]
    CornerCount(usize),
    /// A coordinate is infinite, not a number or beyond any site.
    #[error(
        "a corner is not a number within {} m of the origin",
        Polygon::MAX_COORDINATE_M
    )]
    OutOfRange,
    /// The sides that start at these corners, counted from 1, cross.
    #[error("the sides that start at corners {0} and {1} cross; list the corners in order")]
    Crossing(usize, usize),
    /// All corners lie on one line.
    #[error("the corners enclose no area")]
    NoArea,
}

/// An area bounded by straight sides that do not cross. It is written as a list of `[x_m, y_m]`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Vec<[f64; 2]>", into = "Vec<[f64; 2]>")]
pub struct Polygon {
    corners: Vec<Point>,
    bounds: Bounds,
}

impl Polygon {
    /// The most corners that a polygon may have. Checking its sides costs the square of that.
    pub const MAX_CORNERS: usize = 1000;
    /// The largest coordinate. National grid references fit.
    pub const MAX_COORDINATE_M: f64 = 1e8;

    /// Checks `corners`, which may run either way round and may repeat the first at the end.
    pub fn new(mut corners: Vec<Point>) -> Result<Self, PolygonError> {
        corners.dedup();
        if corners.len() > 1 && corners.first() == corners.last() {
            corners.pop();
        }
        let bounds = Bounds::around(corners.iter().copied())
            .filter(|_| (3..=Self::MAX_CORNERS).contains(&corners.len()))
            .ok_or(PolygonError::CornerCount(corners.len()))?;
        let in_range = |at: &Point| {
            [at.x_m, at.y_m]
                .iter()
                .all(|it| it.abs() <= Self::MAX_COORDINATE_M)
        };
        if !corners.iter().all(in_range) {
            return Err(PolygonError::OutOfRange);
        }
        let polygon = Self { corners, bounds };
        for (first, side) in polygon.sides().enumerate() {
            let mut later = polygon.sides().enumerate().skip(first + 2);
            if let Some((second, _)) = later.find(|&(_, other)| sides_cross(side, other)) {
                return Err(PolygonError::Crossing(first + 1, second + 1));
            }
        }
        if polygon.area_m2() < 1e-6 {
            return Err(PolygonError::NoArea);
        }
        Ok(polygon)
    }

    /// The corners, in order.
    pub fn corners(&self) -> &[Point] {
        &self.corners
    }

    /// The smallest box around the polygon.
    pub fn bounds(&self) -> Bounds {
        self.bounds
    }

    /// The enclosed area.
    pub fn area_m2(&self) -> f64 {
        let origin = self.bounds.min;
        let twice_m2 = self.sides().map(|(a, b)| (a - origin).cross(b - origin));
        twice_m2.sum::<f64>().abs() / 2.0
    }

    /// Whether `point` is inside. A point exactly on a side may fall either way.
    pub fn contains(&self, point: Point) -> bool {
        let crossed = self.sides().filter(|&(a, b)| {
            (a.y_m > point.y_m) != (b.y_m > point.y_m)
                && ((b - a).cross(point - a) > 0.0) == (b.y_m > a.y_m)
        });
        crossed.count() % 2 == 1
    }

    /// How far inside the border `point` is; negative outside.
    pub fn depth_m(&self, point: Point) -> f64 {
        let distance_m = point.distance_m(self.nearest_on_border(point));
        if self.contains(point) {
            distance_m
        } else {
            -distance_m
        }
    }

    /// `point` if it is inside, and else the nearest point of the border.
    pub fn confine(&self, point: Point) -> Point {
        if self.contains(point) {
            point
        } else {
            self.nearest_on_border(point)
        }
    }

    /// The point of the border that is nearest to `point`.
    pub fn nearest_on_border(&self, point: Point) -> Point {
        self.sides()
            .map(|(a, b)| {
                a + (b - a) * ((point - a).dot(b - a) / (b - a).dot(b - a)).clamp(0.0, 1.0)
            })
            .min_by(|a, b| a.distance_m(point).total_cmp(&b.distance_m(point)))
            .unwrap_or(point)
    }

    /// How many sides the straight path between two points crosses.
    pub(crate) fn crossings(&self, from: Point, to: Point) -> usize {
        // A path through a corner crosses just one of the sides that meet there.
        let is_left = |at: Point| (to - from).cross(at - from) > 0.0;
        let is_crossed = |&(a, b): &(Point, Point)| {
            is_left(a) != is_left(b) && (b - a).cross(from - a) * (b - a).cross(to - a) < 0.0
        };
        self.sides().filter(is_crossed).count()
    }

    /// The ends of each side, in order.
    pub fn sides(&self) -> impl Iterator<Item = (Point, Point)> {
        let starts = self.corners.iter().copied();
        starts.clone().zip(starts.cycle().skip(1))
    }
}

fn sides_cross((a, b): (Point, Point), (c, d): (Point, Point)) -> bool {
    (b - a).cross(c - a) * (b - a).cross(d - a) < 0.0
        && (d - c).cross(a - c) * (d - c).cross(b - c) < 0.0
}

impl TryFrom<Vec<[f64; 2]>> for Polygon {
    type Error = PolygonError;
    fn try_from(corners: Vec<[f64; 2]>) -> Result<Self, PolygonError> {
        let corners = corners.into_iter().map(|[x_m, y_m]| Point::new(x_m, y_m));
        Self::new(corners.collect())
    }
}

impl From<Polygon> for Vec<[f64; 2]> {
    fn from(polygon: Polygon) -> Self {
        polygon.corners.iter().map(|it| [it.x_m, it.y_m]).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn l_shape() -> Polygon {
        let corners = vec![
            [0., 0.],
            [4., 0.],
            [4., 2.],
            [2., 2.],
            [2., 4.],
            [0., 4.],
            [0., 0.],
        ];
        Polygon::try_from(corners).unwrap()
    }

    #[test]
    fn an_l_shape_excludes_its_notch() {
        let shape = l_shape();
        assert_eq!(shape.area_m2(), 12.0);
        assert_eq!(shape.depth_m(Point::new(1.0, 3.5)), 0.5);
        assert_eq!(shape.depth_m(Point::new(3.5, 3.0)), -1.0);
        assert_eq!(shape.confine(Point::new(3.5, 3.0)), Point::new(3.5, 2.0));
        assert_eq!(shape.confine(Point::new(1.0, 2.0)), Point::new(1.0, 2.0));
    }

    #[test]
    fn bad_corners_are_named() {
        let error = |corners: &[[f64; 2]]| Polygon::try_from(corners.to_vec()).unwrap_err();
        assert_eq!(error(&[[0., 0.], [1., 1.]]), PolygonError::CornerCount(2));
        assert_eq!(error(&[[0., 0.], [1., 1.], [2., 2.]]), PolygonError::NoArea);
        assert_eq!(
            error(&[[0., 0.], [1., 1.], [1., 0.], [0., 1.]]),
            PolygonError::Crossing(1, 3)
        );
        assert_eq!(
            error(&[[0., 0.], [1., f64::NAN], [1., 0.]]),
            PolygonError::OutOfRange
        );
    }
}
