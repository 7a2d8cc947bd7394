//! Equal cells laid over a box of the floor.

use crate::{Bounds, Point};

/// Whole cells that tile a box, numbered row by row from its lower left corner.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grid {
    bounds: Bounds,
    step: Point,
    columns: usize,
    rows: usize,
}

impl Grid {
    /// Cells with sides near `spacing_m`, or larger ones if there would be more than about `most`.
    pub fn new(bounds: Bounds, spacing_m: f64, most: usize) -> Self {
        let size = bounds.size();
        let spacing_m = spacing_m.max((size.x_m * size.y_m / most as f64).sqrt());
        let count = |side_m: f64| ((side_m / spacing_m).round() as usize).min(most).max(1);
        Self::dividing(bounds, count(size.x_m), count(size.y_m))
    }

    pub(crate) fn dividing(bounds: Bounds, columns: usize, rows: usize) -> Self {
        let size = bounds.size();
        let step = Point::new(size.x_m / columns as f64, size.y_m / rows as f64);
        Self {
            bounds,
            step,
            columns,
            rows,
        }
    }

    pub(crate) fn of_squares(min: Point, side_m: f64, columns: usize, rows: usize) -> Self {
        let max = min + Point::new(columns as f64, rows as f64) * side_m;
        let step = Point::new(side_m, side_m);
        Self {
            step,
            ..Self::dividing(Bounds { min, max }, columns, rows)
        }
    }

    /// The box that is tiled.
    pub fn bounds(&self) -> Bounds {
        self.bounds
    }

    /// A cell's width and height.
    pub fn step(&self) -> Point {
        self.step
    }

    /// Cells from left to right.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// Cells from bottom to top.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// How many cells there are.
    pub fn cells(&self) -> usize {
        self.columns * self.rows
    }

    /// The middle of every cell, in the order of their numbers.
    pub fn centres(self) -> impl Iterator<Item = Point> {
        (0..self.cells()).map(move |cell| self.centre(cell % self.columns, cell / self.columns))
    }

    /// The number of the cell that holds `point`, if any does.
    pub fn cell_at(&self, point: Point) -> Option<usize> {
        let (column, row) = self.nearest(point);
        self.bounds
            .contains(point)
            .then_some(row * self.columns + column)
    }

    /// The lower left corner of the cell with this number.
    pub(crate) fn corner(&self, cell: usize) -> Point {
        self.point((cell % self.columns) as f64, (cell / self.columns) as f64)
    }

    pub(crate) fn centre(&self, column: usize, row: usize) -> Point {
        self.point(column as f64 + 0.5, row as f64 + 0.5)
    }

    /// The column and row of the cell nearest to `point`.
    pub(crate) fn nearest(&self, point: Point) -> (usize, usize) {
        let offset = point - self.bounds.min;
        let column = ((offset.x_m / self.step.x_m) as usize).min(self.columns - 1);
        (
            column,
            ((offset.y_m / self.step.y_m) as usize).min(self.rows - 1),
        )
    }

    fn point(&self, columns: f64, rows: f64) -> Point {
        self.bounds.min + Point::new(columns * self.step.x_m, rows * self.step.y_m)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cells_tile_the_box_from_its_lower_left() {
        let bounds = Bounds::around([Point::new(-1.0, 2.0), Point::new(5.0, 6.0)]).unwrap();
        let grid = Grid::new(bounds, 2.0, 100);
        assert_eq!(grid, Grid::of_squares(bounds.min, 2.0, 3, 2));
        assert_eq!(grid.centres().nth(4), Some(Point::new(2.0, 5.0)));
        assert_eq!(grid.corner(4), Point::new(1.0, 4.0));
        assert_eq!(grid.cell_at(Point::new(2.9, 4.1)), Some(4));
        assert_eq!(grid.cell_at(bounds.max), Some(5));
        assert_eq!(grid.cell_at(Point::new(-1.1, 3.0)), None);
        assert_eq!(Grid::new(bounds, 1e-9, 24).centres().count(), 24);
    }
}
