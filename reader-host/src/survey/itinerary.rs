//! The places that a guided survey visits.

use std::collections::HashSet;

use plils_engine::{Point, Polygon};

use crate::floor::{Grid, to_decimetre};

/// Stops are spread further apart on a floor that would have more.
pub const MAX_STOPS: usize = 20_000;
/// A stop in a cell that the outline cuts keeps this far from the wall, in cells.
const CLEARANCE: f64 = 0.15;

/// A stop in each cell of a grid, ordered to and fro along its rows. It is worked out from the
/// outline alone, so that an interrupted survey resumes from what is on disk.
#[derive(Clone, Debug)]
pub struct Itinerary {
    grid: Grid,
    stops: Vec<Point>,
}

impl Itinerary {
    /// With stops about `spacing_m` apart.
    pub fn new(floor: &Polygon, spacing_m: f64) -> Self {
        let grid = Grid::new(floor.bounds(), spacing_m, MAX_STOPS);
        let step = grid.step();
        let clearance_m = CLEARANCE * step.x_m.min(step.y_m);
        let stop_in = |centre: Point| {
            let shifts = [0.0, -0.3, 0.3];
            let shifted = |x: f64| shifts.map(|y| centre + Point::new(x * step.x_m, y * step.y_m));
            let mut places = shifts.into_iter().flat_map(shifted).map(to_decimetre);
            places.find(|&at| floor.depth_m(at) >= clearance_m)
        };
        let mut centres: Vec<_> = grid.centres().collect();
        centres
            .chunks_mut(grid.columns)
            .skip(1)
            .step_by(2)
            .for_each(<[_]>::reverse);
        let stops = centres.into_iter().filter_map(stop_in).collect();
        Self { grid, stops }
    }

    /// Every stop.
    pub fn stops(&self) -> &[Point] {
        &self.stops
    }

    /// The stops whose cells hold none of `visited`, in order.
    pub fn remaining(&self, visited: impl IntoIterator<Item = Point>) -> Vec<Point> {
        let done: HashSet<_> = visited
            .into_iter()
            .map(|at| self.grid.cell_at(at))
            .collect();
        let open = |stop: &Point| !done.contains(&self.grid.cell_at(*stop));
        self.stops.iter().copied().filter(open).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_l_shaped_floor_is_walked_to_and_fro_and_never_left() {
        let corners = vec![
            [0.0, 0.0],
            [6.0, 0.0],
            [6.0, 2.0],
            [2.0, 2.0],
            [2.0, 6.0],
            [0.0, 6.0],
        ];
        let itinerary = Itinerary::new(&Polygon::try_from(corners).unwrap(), 2.0);
        let at = |(x_m, y_m)| Point::new(x_m, y_m);
        let stops = [(1.0, 1.0), (3.0, 1.0), (5.0, 1.0), (1.0, 3.0), (1.0, 5.0)].map(at);
        assert_eq!(itinerary.stops(), stops);
        let visited = [(0.2, 1.7), (5.0, 1.0), (1.0, 3.0), (40.0, 3.0)].map(at);
        assert_eq!(itinerary.remaining(visited), [stops[1], stops[4]]);
    }
}
