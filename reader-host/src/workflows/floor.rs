//! A site's floor, and the values that plans and reports lay over it.

use plils_engine::{Bounds, FloorName, Grid, Layout, Point, Polygon};

/// A floor that is known only from points along one line is taken to be this wide.
const LEAST_WIDTH_M: f64 = 1.0;

/// A floor's outline, or else the box around its anchors and `places`.
pub fn outline(
    layout: &Layout,
    floor: FloorName,
    places: impl IntoIterator<Item = Point>,
) -> Option<Polygon> {
    layout.outline(floor).cloned().or_else(|| {
        let anchors = layout
            .anchors_on(floor)
            .filter_map(|(_, anchor)| anchor.position);
        let bounds = Bounds::around(anchors.chain(places))?;
        rectangle(bounds.widened((LEAST_WIDTH_M - bounds.breadth_m()).max(0.0) / 2.0))
    })
}

/// The polygon that fills `bounds`, if they have an area.
pub fn rectangle(Bounds { min, max }: Bounds) -> Option<Polygon> {
    let (right, top) = (Point::new(max.x_m, min.y_m), Point::new(min.x_m, max.y_m));
    Polygon::new(vec![min, right, max, top]).ok()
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
        let mut sums = vec![(0.0, 0.0); grid.cells()];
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
