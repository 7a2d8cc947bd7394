//! The length of one leg of a tag's track.
//!
//! It is that of a polyline through few of the leg's points (Douglas and Peucker). Unlike smoothing,
//! that takes out the wiggles and leaves the corners where they are.

use plils_engine::Point;

/// A longer leg is measured in parts, since the worst case costs the square of this.
const MOST_POINTS: usize = 128;
/// The last points of a part wait for the next, since they may prove to be of a rest.
const KEPT_POINTS: usize = 24;

/// A rest, or a straight part of a leg.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stretch {
    /// Its start, in Unix milliseconds.
    pub from_ms: i64,
    /// Its end.
    pub to_ms: i64,
    /// Its two ends, unless it is a rest.
    pub line: Option<[Point; 2]>,
    /// Its length, with the turn into it.
    pub distance_m: f64,
}

/// A point of the track, with how far it may lie off a straight line that stands for it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Mark {
    pub time_ms: i64,
    pub at: Point,
    pub tolerance_m: f64,
}

/// The part of a leg that is not measured yet.
#[derive(Debug)]
pub(super) struct Leg {
    marks: Vec<Mark>,
    /// The direction of the line before, and the length of one of its steps.
    before: Option<(Point, f64)>,
}

impl Leg {
    pub fn new(start: Mark) -> Self {
        Self {
            marks: vec![start],
            before: None,
        }
    }

    pub fn add(&mut self, mark: Mark, take: &mut impl FnMut(Stretch)) {
        if self.marks.len() == MOST_POINTS {
            let last = MOST_POINTS - KEPT_POINTS;
            self.measure(0, last, take);
            self.marks.drain(..last);
        }
        self.marks.push(mark);
    }

    /// Ends it where the tag came within `near_m` of `place` for good, and gives that time.
    pub fn end_at(&mut self, place: Point, near_m: f64, take: &mut impl FnMut(Stretch)) -> i64 {
        let is_far = |mark: &Mark| length(mark.at - place) >= near_m;
        let last = (self.marks.iter().rposition(is_far).unwrap_or(0) + 1).min(self.marks.len() - 1);
        self.marks[last].at = place;
        self.measure(0, last, take);
        self.marks[last].time_ms
    }

    fn measure(&mut self, first: usize, last: usize, take: &mut impl FnMut(Stretch)) {
        if let Some(corner) = corner(&self.marks[first..=last]) {
            self.measure(first, first + corner, take);
            return self.measure(first + corner, last, take);
        }
        let (from, to) = (self.marks[first], self.marks[last]);
        let mut distance_m = length(to.at - from.at);
        if distance_m > 0.0 {
            let (direction, step_m) = (
                (to.at - from.at) * distance_m.recip(),
                distance_m / (last - first) as f64,
            );
            // A corner falls between two fixes, and the line from one to the other cuts it off.
            if let Some((before, before_m)) = self.before.replace((direction, step_m)) {
                distance_m += step_m.min(before_m) * (1.0 - length(before + direction) / 2.0);
            }
        }
        take(Stretch {
            from_ms: from.time_ms,
            to_ms: to.time_ms,
            line: Some([from.at, to.at]),
            distance_m,
        });
    }
}

/// The mark that lies most tolerances off the line between the first and the last, if any is beyond one.
fn corner(marks: &[Mark]) -> Option<usize> {
    let [first, between @ .., last] = marks else {
        return None;
    };
    let line = last.at - first.at;
    let scale = line.dot(line).max(f64::MIN_POSITIVE).recip();
    let (mut corner, mut furthest) = (None, 1.0);
    for (index, mark) in between.iter().enumerate() {
        let from_first = mark.at - first.at;
        let off = from_first - line * (from_first.dot(line) * scale).clamp(0.0, 1.0);
        let excess = off.dot(off) / mark.tolerance_m.powi(2);
        if excess > furthest {
            (corner, furthest) = (Some(index + 1), excess);
        }
    }
    corner
}

/// Several times as fast as `hypot`, whose range is not needed here.
pub(super) fn length(vector: Point) -> f64 {
    vector.dot(vector).sqrt()
}
