//! The cells in which a tag may be.

use serde::{Deserialize, Serialize};

use crate::point_index::PointIndex;
use crate::{Bounds, Point, Polygon, TrainError, quantile};

/// Cells along each side of a tile.
pub const TILE_SIDE: usize = 8;
/// Cells in a tile.
pub const TILE_CELLS: usize = TILE_SIDE * TILE_SIDE;

/// Errors are about a seventh of the anchors' spacing at best, and cells need be no finer.
const CELLS_PER_SPACING: f64 = 10.0;
const CELL_RANGE_M: (f64, f64) = (0.1, 0.6);
/// A larger site gets coarser cells, down to [`COARSEST_CELL_M`].
const MOST_CELLS: f64 = 2e6;
const COARSEST_CELL_M: f64 = 2.0;
/// With no outline, the floor reaches this far beyond the survey.
const SURVEY_BORDER_M: f64 = 0.25;
const LEAST_BREADTH_M: f64 = 1.0;
/// With no survey either, it reaches this many anchor spacings from a single row of anchors.
const ROW_REACH_SPACINGS: f64 = 2.0;

/// The median distance from an anchor to the next, if there are two.
pub fn spacing_m(anchors: &[Point]) -> Option<f64> {
    let index = PointIndex::new(anchors.iter().copied());
    let gap_m = |&anchor: &Point| Some(index.nearest(anchor).nth(1)?.1);
    quantile(
        &mut anchors.iter().filter_map(gap_m).collect::<Vec<_>>(),
        0.5,
    )
}

/// Equal cells that fill a box.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Grid {
    pub bounds: Bounds,
    /// Cells along x and y.
    cells: [usize; 2],
}

impl Grid {
    /// Covers the outline, or else the anchors and the surveyed places.
    pub fn covering(
        outline: Option<&Polygon>,
        anchors: &[Point],
        places: &[Point],
    ) -> Result<Self, TrainError> {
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
        let is_thin = bounds.size().x_m.min(bounds.size().y_m)
            < LEAST_BREADTH_M.max(unsurveyed_spacing_m / 2.0);
        if outline.is_none() && is_thin {
            bounds = bounds.widened(LEAST_BREADTH_M.max(ROW_REACH_SPACINGS * unsurveyed_spacing_m));
        }
        let Point {
            x_m: width_m,
            y_m: height_m,
        } = bounds.size();
        let cell_m = (spacing_m.unwrap_or(f64::MAX) / CELLS_PER_SPACING)
            .clamp(CELL_RANGE_M.0, CELL_RANGE_M.1)
            .max((width_m * height_m / MOST_CELLS).sqrt())
            .max(width_m.max(height_m) / MOST_CELLS.sqrt() / 10.0);
        if cell_m > COARSEST_CELL_M {
            return Err(TrainError::Unsuitable(format!(
                "the site spans {width_m:.0} × {height_m:.0} m, from {} to {}, which is too large; \
                 check that all positions are in metres",
                bounds.min, bounds.max
            )));
        }
        Ok(Self::tiling(bounds, cell_m))
    }

    /// Whole cells about `cell_m` wide.
    pub fn tiling(bounds: Bounds, cell_m: f64) -> Self {
        let sides_m = [bounds.size().x_m, bounds.size().y_m];
        let cells = sides_m.map(|side_m| ((side_m / cell_m).round() as usize).max(1));
        Self { bounds, cells }
    }

    /// A cell's width and height.
    pub fn cell_size(&self) -> Point {
        let size = self.bounds.size();
        Point::new(
            size.x_m / self.cells[0] as f64,
            size.y_m / self.cells[1] as f64,
        )
    }

    fn tiles_across(&self) -> usize {
        self.cells[0].div_ceil(TILE_SIDE)
    }

    pub fn tiles(&self) -> usize {
        self.tiles_across() * self.cells[1].div_ceil(TILE_SIDE)
    }

    /// The centre of a tile's cell, which for the last tiles may lie outside the bounds.
    pub fn centre(&self, tile: usize, cell: usize) -> Point {
        let column = tile % self.tiles_across() * TILE_SIDE + cell % TILE_SIDE;
        let row = tile / self.tiles_across() * TILE_SIDE + cell / TILE_SIDE;
        let size = self.cell_size();
        self.bounds.min
            + Point::new(
                (column as f64 + 0.5) * size.x_m,
                (row as f64 + 0.5) * size.y_m,
            )
    }

    /// The centre of the cell nearest to `point`.
    pub fn centre_near(&self, point: Point) -> Point {
        let (tile, cell) = self.find(point);
        self.centre(tile, cell)
    }

    /// The tile and cell nearest to `point`.
    pub fn find(&self, point: Point) -> (usize, usize) {
        let (offset, size) = (point - self.bounds.min, self.cell_size());
        let column = ((offset.x_m / size.x_m) as usize).min(self.cells[0] - 1);
        let row = ((offset.y_m / size.y_m) as usize).min(self.cells[1] - 1);
        (
            row / TILE_SIDE * self.tiles_across() + column / TILE_SIDE,
            row % TILE_SIDE * TILE_SIDE + column % TILE_SIDE,
        )
    }
}
