//! The synthetic fingerprints: for every cell of a grid, the ranges that each draw of lines
//! predicts.

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::lines::{Line, LineModel, LineSource};
use super::scale::Scale;
use crate::layout::Station;
use crate::ranging::survey::Survey;
use crate::statistics::mean;
use crate::{Bounds, Grid, Point, Range, TrainError};

/// The paper's grid, and how many times it draws lines for each cell.
const PAPER_STEP_M: f64 = 0.025;
const PAPER_CELLS: usize = 3200;
const PAPER_DRAWS: usize = 60;
/// A larger site has as many fingerprints as the paper's. It first gives up draws for cells, down
/// to this many draws, and then coarsens its grid.
const MIN_DRAWS: usize = 15;
/// Each anchor is a column of every fingerprint, so this bounds their memory.
const MAX_ANCHORS: usize = 64;
/// A line needs two.
const MIN_PLACES: usize = 2;

/// The finest grid of squares, from the paper's up, that covers `bounds` with at most `most_cells`.
fn grid_over(bounds: Bounds, most_cells: usize) -> Grid {
    let mut step_m = PAPER_STEP_M;
    loop {
        // Rounding must not add a cell to a side that whole cells fill.
        let count = |side_m: f64| (side_m / step_m - 1e-6).ceil().max(1.0);
        let (columns, rows) = (count(bounds.size().x_m), count(bounds.size().y_m));
        if columns * rows <= most_cells as f64 {
            return Grid::of_squares(bounds.min, step_m, columns as usize, rows as usize);
        }
        step_m *= 1.01;
    }
}

/// All that is needed to make the fingerprints again, which is far smaller than they are.
#[derive(Debug)]
pub struct RangeMap {
    pub stations: Vec<Station>,
    pub height_m: f64,
    pub grid: Grid,
    /// For each draw, a line for each anchor.
    pub draws: Vec<Vec<Line>>,
}

impl RangeMap {
    /// Covers the outline, or else the anchors and the survey.
    pub fn new(
        survey: &Survey,
        model: LineModel,
        scale: Scale,
        seed: u64,
    ) -> Result<Self, TrainError> {
        let anchors = survey.stations.len();
        if anchors > MAX_ANCHORS {
            return Err(TrainError::Unsuitable(format!(
                "the paper's classifiers take at most {MAX_ANCHORS} anchors, and this site has \
                 {anchors}; use `robust`"
            )));
        }
        let rounds = survey.places.iter().flat_map(|place| &place.rounds);
        let known = (rounds.map(|round| round.position))
            .chain(survey.stations.iter().map(|station| station.at));
        let bounds = survey
            .outline()
            .map(|outline| outline.bounds())
            .or_else(|| Bounds::around(known))
            .filter(|_| survey.places.len() >= MIN_PLACES)
            .ok_or(TrainError::TooFewPlaces {
                found: survey.places.len(),
                needed: MIN_PLACES,
            })?;
        let fingerprints = PAPER_CELLS * PAPER_DRAWS;
        let grid = grid_over(bounds, fingerprints / MIN_DRAWS);
        let draws = PAPER_DRAWS.min(fingerprints / grid.cells());
        let (sources, mut rng) = (
            LineSource::all(survey, model),
            ChaCha8Rng::seed_from_u64(seed),
        );
        let draw = |_| sources.iter().map(|it| it.draw(scale, &mut rng)).collect();
        Ok(Self {
            stations: survey.stations.clone(),
            height_m: survey.height_m,
            grid,
            draws: (0..draws).map(draw).collect(),
        })
    }

    /// A sentence for the user, if the site is too large for the paper's grid and draws.
    pub fn coarsening(&self) -> Option<String> {
        (self.grid.cells() > PAPER_CELLS).then(|| {
            format!(
                "The site is larger than the paper's, so the grid is coarser or has fewer draws: \
                 {} cells of {:.0} mm with {} draws, against {PAPER_CELLS} of 25 mm with {PAPER_DRAWS}",
                self.grid.cells(),
                1000.0 * self.grid.step().x_m,
                self.draws.len(),
            )
        })
    }

    pub fn anchors(&self) -> usize {
        self.stations.len()
    }

    /// How many fingerprints there are.
    pub fn len(&self) -> usize {
        self.grid.cells() * self.draws.len()
    }

    /// The cell that a fingerprint was made for.
    pub fn cell_of(&self, fingerprint: usize) -> u32 {
        (fingerprint % self.grid.cells()) as u32
    }

    /// A cell stands for its lower left corner, as in the paper.
    pub fn position(&self, cell: u32) -> Point {
        self.grid.corner(cell as usize)
    }

    /// One range of one fingerprint.
    pub fn range_m(&self, fingerprint: usize, anchor: usize) -> f32 {
        let at = self.position(self.cell_of(fingerprint));
        let true_m = self.stations[anchor].distance_m(at, self.height_m);
        self.draws[fingerprint / self.grid.cells()][anchor].measured_m(true_m) as f32
    }

    /// A round as a fingerprint. Anchors that it lacks get the range to expect at `near`.
    pub fn complete(&self, ranges: &[Range], near: Point) -> Vec<f32> {
        let mut fingerprint = vec![None; self.anchors()];
        for range in ranges {
            fingerprint[range.anchor.index()] = Some(range.range_m);
        }
        let expected_m = |anchor: usize| {
            let true_m = self.stations[anchor].distance_m(near, self.height_m);
            mean(self.draws.iter().map(|it| it[anchor].measured_m(true_m)))
        };
        (fingerprint.into_iter().enumerate())
            .map(|(anchor, range_m)| range_m.unwrap_or_else(|| expected_m(anchor)) as f32)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_papers_bench_has_3200_cells_and_a_hall_has_larger_ones() {
        let over = |x_m, y_m| {
            let corners = [Point::default(), Point::new(x_m, y_m)];
            grid_over(Bounds::around(corners).unwrap(), 12_800)
        };
        let (bench, hall) = (over(1.0, 2.0), over(25.0, 11.0));
        assert_eq!(
            (bench.columns(), bench.rows(), bench.step().x_m),
            (40, 80, 0.025)
        );
        assert!((12_400..=12_800).contains(&hall.cells()));
        assert_eq!(over(1000.0, 0.0).rows(), 1);
    }
}
