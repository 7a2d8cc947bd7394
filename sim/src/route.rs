//! Where a tag is at each moment.

use rand::RngExt;

use crate::{Point, SimRng};

const WANDER_WAYPOINTS: usize = 64;

/// A closed path travelled for ever at a steady speed, or a place of rest.
#[derive(Clone, Debug, PartialEq)]
pub struct Route {
    /// Each corner with the distance travelled on reaching it; the last is the first again.
    corners: Vec<(f64, Point)>,
    speed_m_s: f64,
}

impl Route {
    /// Staying at `at`.
    pub fn rest(at: Point) -> Self {
        Self::through(at, [], 0.0)
    }

    /// From `start` through `waypoints` and back to `start`, again and again.
    pub fn through(
        start: Point,
        waypoints: impl IntoIterator<Item = Point>,
        speed_m_s: f64,
    ) -> Self {
        let mut corners = vec![(0.0, start)];
        let (mut travelled_m, mut from) = (0.0, start);
        for to in waypoints.into_iter().chain([start]) {
            travelled_m += from.distance_m(to);
            corners.push((travelled_m, to));
            from = to;
        }
        Self { corners, speed_m_s }
    }

    /// Straight lines between random places on a floor of `size_m`, heedless of obstacles.
    pub fn wander(size_m: [f64; 2], speed_m_s: f64, rng: &mut SimRng) -> Self {
        let start = anywhere(size_m, rng);
        Self::through(
            start,
            (1..WANDER_WAYPOINTS).map(|_| anywhere(size_m, rng)),
            speed_m_s,
        )
    }

    /// The speed along the path.
    pub fn speed_m_s(&self) -> f64 {
        self.speed_m_s
    }

    /// The place `time_s` after setting out.
    pub fn position(&self, time_s: f64) -> Point {
        let leg = self.leg(time_s);
        leg.map_or(self.corners[0].1, |(from, to, done)| from.towards(to, done))
    }

    /// The direction of travel `time_s` after setting out, unless the tag rests.
    pub fn heading_rad(&self, time_s: f64) -> Option<f64> {
        let (from, to, _) = self.leg(time_s).filter(|_| self.speed_m_s > 0.0)?;
        Some(from.bearing_rad(to))
    }

    /// The corners before and after the place at `time_s`, and how much of that leg is done.
    fn leg(&self, time_s: f64) -> Option<(Point, Point, f64)> {
        let (length_m, _) = self.corners[self.corners.len() - 1];
        let along_m = (self.speed_m_s * time_s).rem_euclid(length_m);
        let next = (self.corners).partition_point(|&(reached_m, _)| reached_m <= along_m);
        let (from_m, from) = self.corners[next.checked_sub(1)?];
        let (to_m, to) = *self.corners.get(next)?;
        Some((from, to, (along_m - from_m) / (to_m - from_m)))
    }
}

/// A place drawn evenly from a floor of `size_m`.
pub(crate) fn anywhere(size_m: [f64; 2], rng: &mut SimRng) -> Point {
    size_m.map(|side_m| side_m * rng.random::<f64>()).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_route_goes_out_and_back_and_a_rest_stays() {
        let route = Route::through(Point::new(0.0, 0.0), [Point::new(4.0, 0.0)], 2.0);
        assert_eq!(
            [1.0, 2.0, 3.5, 4.5].map(|t| route.position(t).x_m),
            [2.0, 4.0, 1.0, 1.0]
        );
        assert_eq!(
            Route::rest(Point::new(1.0, 2.0)).position(7.0),
            Point::new(1.0, 2.0)
        );
    }
}
