//! A site's floor, and the grids that plans, surveys and reports lay over it.

use plils_engine::{Bounds, Layout, Point, Polygon};

/// A floor that is known only from points along one line is taken to be this wide.
const LEAST_WIDTH_M: f64 = 1.0;

/// The layout's outline, or else the box around its anchors and `places`.
pub fn outline(layout: &Layout, places: impl IntoIterator<Item = Point>) -> Option<Polygon> {
    layout.outline.clone().or_else(|| {
        let anchors = layout.anchors.iter().filter_map(|anchor| anchor.position);
        let bounds = Bounds::around(anchors.chain(places))?;
        let narrowest_m = bounds.size().x_m.min(bounds.size().y_m);
        rectangle(bounds.widened((LEAST_WIDTH_M - narrowest_m).max(0.0) / 2.0))
    })
}

/// The polygon that fills `bounds`, if they have an area.
pub fn rectangle(Bounds { min, max }: Bounds) -> Option<Polygon> {
    let (right, top) = (Point::new(max.x_m, min.y_m), Point::new(min.x_m, max.y_m));
    Polygon::new(vec![min, right, max, top]).ok()
}

/// The nearest point that is easy to find with a tape measure.
pub fn to_decimetre(point: Point) -> Point {
    // Adding zero turns -0 into 0.
    let round = |metres: f64| (metres * 10.0).round() / 10.0 + 0.0;
    Point::new(round(point.x_m), round(point.y_m))
}

/// Whole cells that tile a box, numbered row by row from its lower left corner.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grid {
    bounds: Bounds,
    /// Cells from left to right.
    pub columns: usize,
    /// Cells from bottom to top.
    pub rows: usize,
}

impl Grid {
    /// Cells with sides near `spacing_m`, or larger ones if there would be more than about `most`.
    pub fn new(bounds: Bounds, spacing_m: f64, most: usize) -> Self {
        let size = bounds.size();
        let spacing_m = spacing_m.max((size.x_m * size.y_m / most as f64).sqrt());
        let count = |side_m: f64| ((side_m / spacing_m).round() as usize).clamp(1, most);
        Self {
            bounds,
            columns: count(size.x_m),
            rows: count(size.y_m),
        }
    }

    /// The box that is tiled.
    pub fn bounds(&self) -> Bounds {
        self.bounds
    }

    /// A cell's width and height.
    pub fn step(&self) -> Point {
        let size = self.bounds.size();
        Point::new(size.x_m / self.columns as f64, size.y_m / self.rows as f64)
    }

    /// The middle of every cell, in the order of their numbers.
    pub fn centres(self) -> impl Iterator<Item = Point> {
        let step = self.step();
        (0..self.rows * self.columns).map(move |cell| {
            let (column, row) = ((cell % self.columns) as f64, (cell / self.columns) as f64);
            self.bounds.min + Point::new((column + 0.5) * step.x_m, (row + 0.5) * step.y_m)
        })
    }

    /// The number of the cell that holds `point`, if any does.
    pub fn cell_at(&self, point: Point) -> Option<usize> {
        let (offset, step) = (point - self.bounds.min, self.step());
        let column = ((offset.x_m / step.x_m) as usize).min(self.columns - 1);
        let row = ((offset.y_m / step.y_m) as usize).min(self.rows - 1);
        (self.bounds.confine(point) == point).then_some(row * self.columns + column)
    }
}

/// A value for some of a grid's cells.
#[derive(Clone, Debug, PartialEq)]
pub struct Raster {
    /// The cells.
    pub grid: Grid,
    /// One for each cell.
    pub values: Vec<Option<f64>>,
}

impl Raster {
    /// The value at the middle of each cell.
    pub fn sampled(grid: Grid, value: impl FnMut(Point) -> Option<f64>) -> Self {
        let values = grid.centres().map(value).collect();
        Self { grid, values }
    }

    /// The mean of the values that fall into each cell.
    pub fn averaged(grid: Grid, values: impl IntoIterator<Item = (Point, f64)>) -> Self {
        let mut sums = vec![(0.0, 0.0); grid.rows * grid.columns];
        for (at, value) in values {
            if let Some(cell) = grid.cell_at(at) {
                sums[cell] = (sums[cell].0 + value, sums[cell].1 + 1.0);
            }
        }
        let mean = |(sum, count): (f64, f64)| (count > 0.0).then(|| sum / count);
        let values = sums.into_iter().map(mean).collect();
        Self { grid, values }
    }

    /// The middle and value of each cell that has one.
    pub fn iter(&self) -> impl Iterator<Item = (Point, f64)> {
        (self.grid.centres().zip(&self.values)).filter_map(|(at, value)| Some((at, (*value)?)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cells_tile_the_box_from_its_lower_left() {
        let bounds = Bounds::around([Point::new(-1.0, 2.0), Point::new(5.0, 6.0)]).unwrap();
        let grid = Grid::new(bounds, 2.0, 100);
        let centres: Vec<_> = grid.centres().collect();
        assert_eq!(centres.len(), 6);
        assert_eq!(centres[4], Point::new(2.0, 5.0));
        assert_eq!(grid.cell_at(Point::new(2.9, 4.1)), Some(4));
        assert_eq!(grid.cell_at(bounds.max), Some(5));
        assert_eq!(grid.cell_at(Point::new(-1.1, 3.0)), None);
        assert_eq!(Grid::new(bounds, 1e-9, 24).centres().count(), 24);
    }
}
