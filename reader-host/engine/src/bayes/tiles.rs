//! The grid of cells in which a tag may be, and its division into square tiles.

use crate::point_index::PointIndex;
use crate::statistics::median;
use crate::{Bounds, Grid, Point, Polygon, TrainError};

/// Cells along each side of a tile. A row of them fills one SIMD vector.
pub const TILE_SIDE: usize = 8;
/// Cells in a tile.
pub const TILE_CELLS: usize = TILE_SIDE * TILE_SIDE;

/// Errors are about a seventh of the anchors' spacing at best, and cells need be no finer.
const CELLS_PER_SPACING: f64 = 10.0;
/// Where no anchor is listed, the map knows only what the survey does, and is as coarse.
const CELLS_PER_SURVEY_SPACING: f64 = 3.0;
/// Finer cells would only slow a small site, and coarser ones would blur walls and doorways.
const CELL_RANGE_M: (f64, f64) = (0.1, 0.6);
/// This bounds memory. A larger site gets coarser cells, and is refused when they grow too coarse.
const MOST_CELLS: f64 = 2e6;
const COARSEST_CELL_M: f64 = 2.0;
/// With no outline, the floor reaches this far beyond the survey.
const SURVEY_BORDER_M: f64 = 0.25;
/// A floor that is known only along one line is still as wide as a corridor.
const LEAST_BREADTH_M: f64 = 1.0;
/// With no survey either, it reaches this many anchor spacings from a single row of anchors, which
/// may well stand along one wall of a room.
const ROW_REACH_SPACINGS: f64 = 2.0;

/// The median distance from an anchor to the next, if there are two.
pub fn spacing_m(anchors: &[Point]) -> Option<f64> {
    let index = PointIndex::new(anchors.iter().copied());
    median(anchors.iter().filter_map(|&anchor| index.gap_m(anchor, 1)))
}

/// The median distance from a place to its third neighbour, which a line of places has close by too.
fn survey_spacing_m(places: &[Point]) -> Option<f64> {
    let index = PointIndex::new(places.iter().copied());
    median(places.iter().filter_map(|&place| index.gap_m(place, 3)))
}

/// Covers the outline, or else the listed anchors and the surveyed places.
pub fn covering(
    outline: Option<&Polygon>,
    anchors: &[Point],
    places: &[Point],
) -> Result<Grid, TrainError> {
    let surveyed =
        Bounds::around(places.iter().copied()).map(|bounds| bounds.widened(SURVEY_BORDER_M));
    let corners = surveyed
        .into_iter()
        .flat_map(|bounds| [bounds.min, bounds.max]);
    let bounds = outline
        .map(Polygon::bounds)
        .or(Bounds::around(corners.chain(anchors.iter().copied())));
    let mut bounds =
        bounds.ok_or_else(|| TrainError::Unsuitable("the site has no anchors".into()))?;

    let spacing_m = spacing_m(anchors);
    // Anchors along one line, or a single one, do not show how wide the floor is.
    let unsurveyed_spacing_m = spacing_m.filter(|_| places.is_empty()).unwrap_or(0.0);
    let is_thin = bounds.breadth_m() < LEAST_BREADTH_M.max(unsurveyed_spacing_m / 2.0);
    if outline.is_none() && is_thin {
        bounds = bounds.widened(LEAST_BREADTH_M.max(ROW_REACH_SPACINGS * unsurveyed_spacing_m));
    }
    let (width_m, height_m) = (bounds.size().x_m, bounds.size().y_m);
    let survey_m = anchors.is_empty().then(|| survey_spacing_m(places));
    let cell_m = match survey_m.flatten() {
        Some(survey_m) => {
            (survey_m / CELLS_PER_SURVEY_SPACING).clamp(2.0 * CELL_RANGE_M.0, COARSEST_CELL_M)
        }
        None => (spacing_m.unwrap_or(f64::MAX) / CELLS_PER_SPACING)
            .clamp(CELL_RANGE_M.0, CELL_RANGE_M.1),
    };
    let cell_m = cell_m
        .max((width_m * height_m / MOST_CELLS).sqrt())
        .max(width_m.max(height_m) / MOST_CELLS.sqrt() / 10.0);
    if cell_m > COARSEST_CELL_M {
        return Err(TrainError::Unsuitable(format!(
            "the site spans {width_m:.0} × {height_m:.0} m, from {} to {}, which is too large; \
                 check that all positions are in metres",
            bounds.min, bounds.max
        )));
    }
    Ok(Grid::new(bounds, cell_m, usize::MAX))
}

/// Tiles are numbered row by row, and so are the cells within each.
impl Grid {
    fn tiles_across(&self) -> usize {
        self.columns().div_ceil(TILE_SIDE)
    }

    pub(crate) fn tiles(&self) -> usize {
        self.tiles_across() * self.rows().div_ceil(TILE_SIDE)
    }

    /// The centre of a tile's cell, which for the last tiles may lie outside the bounds.
    pub(super) fn centre_in_tile(&self, tile: usize, cell: usize) -> Point {
        let column = tile % self.tiles_across() * TILE_SIDE + cell % TILE_SIDE;
        self.centre(
            column,
            tile / self.tiles_across() * TILE_SIDE + cell / TILE_SIDE,
        )
    }

    /// The tile and cell nearest to `point`.
    pub(super) fn tile_and_cell(&self, point: Point) -> (usize, usize) {
        let (column, row) = self.nearest(point);
        let tile = row / TILE_SIDE * self.tiles_across() + column / TILE_SIDE;
        (tile, row % TILE_SIDE * TILE_SIDE + column % TILE_SIDE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_cell_has_one_place_in_one_tile() {
        let anchors = [
            Point::new(-1.0, 0.0),
            Point::new(4.0, 0.0),
            Point::new(-1.0, 9.0),
        ];
        let grid = covering(None, &anchors, &[]).unwrap();
        assert_eq!((grid.columns(), grid.rows(), grid.tiles()), (10, 18, 6));
        for centre in grid.centres() {
            let (tile, cell) = grid.tile_and_cell(centre);
            assert_eq!(grid.centre_in_tile(tile, cell), centre);
        }
        assert!(covering(None, &anchors.map(|it| it * 1000.0), &[]).is_err());
    }
}
