//! Where the range circles meet, by linear least squares.

use nalgebra::{Matrix2, Vector2};

use crate::layout::Station;
use crate::{Point, Range};

/// Keeps anchors in a line solvable, with a fix on that line. Relative to their spread.
const RIDGE: f64 = 1e-9;

/// Subtracting the mean of the circles' equations from each leaves equations that are linear.
pub fn solve(stations: &[Station], height_m: f64, ranges: &[Range]) -> Point {
    let station = |range: &Range| stations[range.anchor.index()];
    let centre = Point::mean(ranges.iter().map(|range| station(range).at)).unwrap_or_default();
    let (mut normal, mut right_side) = (Matrix2::zeros(), Vector2::zeros());
    // Around the anchors' centre the mean equation is a constant, which the sums cancel.
    for range in ranges {
        let at = station(range).at - centre;
        let level_m2 = station(range).level_square_m2(range.range_m, height_m);
        let row = at.to_vector();
        normal += row * row.transpose();
        right_side += row * (at.dot(at) - level_m2) / 2.0;
    }
    normal += Matrix2::identity() * RIDGE * normal.trace();
    centre + Point::from_vector(normal.try_inverse().unwrap_or_default() * right_side)
}
