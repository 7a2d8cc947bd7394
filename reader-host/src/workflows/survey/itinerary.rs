//! The places that a guided survey visits.

use plils_engine::{Grid, Kind, Point, Polygon};

/// Gives the paper's room 12 points.
pub const USUAL_SPACING_M: f64 = 1.5;
/// Signal strengths change slowly with distance and each point takes half a minute, so a usual room
/// gets about four points.
const STRENGTH_SPACING_M: f64 = 2.0;
/// A survey of ranges only calibrates them, and the real sites' surveys do that with this many.
const RANGE_STOPS: usize = 5;
/// A round has the ranges of four anchors or more, so a stop serves that many.
const ANCHORS_PER_STOP: usize = 4;
/// Stops are spread further apart on a floor that would have more.
pub const MAX_STOPS: usize = 20_000;
/// A tape measure and a tag in the hand do no better.
pub const LEAST_SPACING_M: f64 = 0.25;
/// A stop in a cell that the outline cuts keeps this far from the wall, in cells.
const CLEARANCE: f64 = 0.15;

/// The distance between stops for readings of `kind`, unless a few stops do for any floor.
pub fn usual_spacing_m(kind: Kind) -> Option<f64> {
    match kind {
        Kind::Counts | Kind::Mrpl => Some(USUAL_SPACING_M),
        Kind::Strengths => Some(STRENGTH_SPACING_M),
        Kind::Ranges => None,
    }
}

/// A stop in each cell of a grid, ordered to and fro along its rows. It is worked out from the
/// outline alone, so that an interrupted survey resumes from what is on disk.
#[derive(Clone, Debug)]
pub struct Itinerary {
    grid: Grid,
    spacing_m: f64,
    stops: Vec<Point>,
}

impl Itinerary {
    /// With stops about `spacing_m` apart, or else as many as readings of `kind` need.
    pub fn suiting(floor: &Polygon, spacing_m: Option<f64>, kind: Kind, anchors: usize) -> Self {
        match spacing_m.or(usual_spacing_m(kind)) {
            Some(spacing_m) => Self::new(floor, spacing_m),
            None => Self::few(floor, RANGE_STOPS.max(anchors / ANCHORS_PER_STOP)),
        }
    }

    /// With `count` stops spread over the floor, unless it is too narrow for so many.
    fn few(floor: &Polygon, count: usize) -> Self {
        let size = floor.bounds().size();
        let mut spacing_m = size.x_m.max(size.y_m);
        let mut itinerary = Self::new(floor, spacing_m);
        while itinerary.stops.len() < count && spacing_m > LEAST_SPACING_M {
            spacing_m *= 0.95;
            itinerary = Self::new(floor, spacing_m);
        }
        let all = &itinerary.stops;
        if all.len() > count {
            let evenly = |stop: usize| all[stop * (all.len() - 1) / (count - 1)];
            itinerary.stops = (0..count).map(evenly).collect();
        }
        itinerary
    }

    /// About how far apart the stops are.
    pub fn spacing_m(&self) -> f64 {
        self.spacing_m
    }

    /// With stops about `spacing_m` apart.
    pub fn new(floor: &Polygon, spacing_m: f64) -> Self {
        let grid = Grid::new(floor.bounds(), spacing_m, MAX_STOPS);
        let step = grid.step();
        let clearance_m = CLEARANCE * step.x_m.min(step.y_m);
        let stop_in = |centre: Point| {
            let shifts = [0.0, -0.3, 0.3];
            let shifted = |x: f64| shifts.map(|y| centre + Point::new(x * step.x_m, y * step.y_m));
            let mut places = shifts
                .into_iter()
                .flat_map(shifted)
                .map(Point::to_decimetre);
            places.find(|&at| floor.depth_m(at) >= clearance_m)
        };
        let mut centres: Vec<_> = grid.centres().collect();
        centres
            .chunks_mut(grid.columns())
            .skip(1)
            .step_by(2)
            .for_each(<[_]>::reverse);
        let stops = centres.into_iter().filter_map(stop_in).collect();
        Self {
            grid,
            spacing_m,
            stops,
        }
    }

    /// Every stop.
    pub fn stops(&self) -> &[Point] {
        &self.stops
    }

    /// The cell that holds `at`. A recording anywhere in a stop's cell covers that stop.
    pub(super) fn cell_at(&self, at: Point) -> Option<usize> {
        self.grid.cell_at(at)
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
        let cell = |place| itinerary.cell_at(at(place));
        assert_eq!(cell((0.2, 1.7)), itinerary.cell_at(stops[0]));
        assert_eq!(cell((40.0, 3.0)), None);
    }
}
