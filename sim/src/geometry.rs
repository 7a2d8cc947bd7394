//! Points, and what a straight path between two of them crosses.

use serde::Deserialize;

/// A place on a floor or on the stairs, written `[x, y]` in scenarios.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "[f64; 2]")]
pub struct Point {
    /// Metres to the right.
    pub x_m: f64,
    /// Metres up.
    pub y_m: f64,
    /// How far the floor or the step is above the lowest floor.
    pub elevation_m: f64,
    /// The floor's number, from 0 for the lowest. On stairs it is the nearer one.
    pub floor: usize,
}

impl From<[f64; 2]> for Point {
    fn from([x_m, y_m]: [f64; 2]) -> Self {
        Self::new(x_m, y_m)
    }
}

impl From<Point> for [f64; 2] {
    fn from(point: Point) -> Self {
        [point.x_m, point.y_m]
    }
}

impl Point {
    /// The point at these coordinates on the lowest floor.
    pub const fn new(x_m: f64, y_m: f64) -> Self {
        Self {
            x_m,
            y_m,
            elevation_m: 0.0,
            floor: 0,
        }
    }

    /// The straight distance to `other`.
    pub fn distance_m(self, other: Self) -> f64 {
        (self.level_square_m2(other) + (self.elevation_m - other.elevation_m).powi(2)).sqrt()
    }

    /// The distance to `other` as a floor plan shows it.
    pub fn level_distance_m(self, other: Self) -> f64 {
        self.level_square_m2(other).sqrt()
    }

    fn level_square_m2(self, other: Self) -> f64 {
        (self.x_m - other.x_m).powi(2) + (self.y_m - other.y_m).powi(2)
    }

    /// How many ceilings lie between this place and `other`.
    pub fn ceilings_to(self, other: Self) -> usize {
        self.floor.abs_diff(other.floor)
    }

    /// The direction to `other`, anticlockwise from the x axis.
    pub fn bearing_rad(self, other: Self) -> f64 {
        (other.y_m - self.y_m).atan2(other.x_m - self.x_m)
    }

    /// The point `fraction` of the way to `other`.
    pub fn towards(self, other: Self, fraction: f64) -> Self {
        let along = |from: f64, to: f64| from + fraction * (to - from);
        Self {
            x_m: along(self.x_m, other.x_m),
            y_m: along(self.y_m, other.y_m),
            elevation_m: along(self.elevation_m, other.elevation_m),
            floor: along(self.floor as f64, other.floor as f64).round() as usize,
        }
    }

    /// Whether the point lies in the rectangle from `min` to `max`, edges included.
    pub fn is_within(self, min: Self, max: Self) -> bool {
        (min.x_m..=max.x_m).contains(&self.x_m) && (min.y_m..=max.y_m).contains(&self.y_m)
    }
}

/// Positive if `point` lies left of the line through `line`, negative if right.
fn side(line: [Point; 2], point: Point) -> f64 {
    let [a, b] = line;
    (b.x_m - a.x_m) * (point.y_m - a.y_m) - (b.y_m - a.y_m) * (point.x_m - a.x_m)
}

/// Whether `path` passes through `wall`. A path that starts or ends on the wall does not.
pub(crate) fn crosses(path: [Point; 2], wall: [Point; 2]) -> bool {
    side(wall, path[0]) * side(wall, path[1]) < 0.0
        && side(path, wall[0]) * side(path, wall[1]) <= 0.0
}

/// Whether any of `path` lies in the rectangle from `min` to `max`.
pub(crate) fn touches_box(path: [Point; 2], min: Point, max: Point) -> bool {
    // A path with both ends outside cannot get through a rectangle without meeting a diagonal.
    let other_diagonal = [Point::new(min.x_m, max.y_m), Point::new(max.x_m, min.y_m)];
    path.iter().any(|end| end.is_within(min, max))
        || crosses(path, [min, max])
        || crosses(path, other_diagonal)
}

/// How many columns and rows of cells, about `spacing_m` wide, tile a floor.
pub(crate) fn cell_counts(size_m: [f64; 2], spacing_m: f64) -> [f64; 2] {
    size_m.map(|side_m| (side_m / spacing_m).round().max(1.0))
}

/// The centres of those cells, row by row from the bottom.
pub(crate) fn cell_centres(size_m: [f64; 2], spacing_m: f64) -> impl Iterator<Item = Point> {
    let [columns, rows] = cell_counts(size_m, spacing_m);
    (0..rows as usize).flat_map(move |row| {
        (0..columns as usize).map(move |column| {
            let x_m = (column as f64 + 0.5) * size_m[0] / columns;
            Point::new(x_m, (row as f64 + 0.5) * size_m[1] / rows)
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn segment(x0: f64, y0: f64, x1: f64, y1: f64) -> [Point; 2] {
        [Point::new(x0, y0), Point::new(x1, y1)]
    }

    #[test]
    fn a_wall_blocks_only_paths_through_it() {
        let wall = segment(2.0, 0.0, 2.0, 2.0);
        assert!(crosses(segment(0.0, 1.0, 4.0, 1.0), wall));
        assert!(!crosses(segment(0.0, 3.0, 4.0, 3.0), wall));
        assert!(!crosses(segment(2.0, 1.0, 4.0, 1.0), wall));
    }

    #[test]
    fn a_box_blocks_paths_that_clip_a_corner_or_end_inside() {
        let [min, max] = segment(1.0, 1.0, 2.0, 2.0);
        assert!(touches_box(segment(0.0, 2.2, 2.2, 0.0), min, max));
        assert!(touches_box(segment(0.0, 1.5, 1.1, 1.5), min, max));
        assert!(!touches_box(segment(0.0, 1.8, 1.8, 0.0), min, max));
    }
}
