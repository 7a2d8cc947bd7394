//! The radio map: each anchor's margin in each cell, kept in tiles that list only what is audible.

use std::array;
use std::collections::BTreeSet;

use nalgebra::DMatrix;
use rayon::prelude::*;

use super::field::Field;
use super::link::LinkReading;
use super::margin::{STEP_DB, STEPS, margin_db_of, step_of};
use super::path_loss::{Measured, PathLoss};
use super::prior::is_unsurveyed;
use super::sources::SourceIndex;
use super::tiles::{TILE_CELLS, TILE_SIDE};
use crate::statistics::mean;
use crate::{AnchorId, Bounds, Grid, Point};

/// The log prior of a cell in which no tag can be. It is finite, so that sums with it are too.
pub const IMPOSSIBLE: f32 = -1e4;
/// How many of the nearest anchors a tile considers, beside those that the survey heard there.
/// This keeps the map's size in step with the floor, however many anchors the site has.
const NEAREST_ANCHORS: usize = 96;
/// Cells along the side of a block, whose predictions share one neighbourhood and so one
/// factorisation.
const BLOCK_SIDE: usize = TILE_SIDE / 2;

/// The log of the prior at a point, or `None` where no tag can be.
pub type LogPrior<'a> = dyn Fn(Point) -> Option<f64> + Sync + 'a;

/// A value for each cell of a tile, row by row.
pub type ByCell<T> = [[T; TILE_SIDE]; TILE_SIDE];

/// One anchor's margins in one tile, in the steps of [`step_of`].
#[derive(Clone, Debug)]
pub struct Layer {
    pub anchor: AnchorId,
    pub least: u8,
    pub most: u8,
    pub steps: ByCell<u8>,
}

#[derive(Clone, Debug, Default)]
pub struct Tile {
    /// In the anchors' order.
    pub layers: Vec<Layer>,
    pub log_prior: ByCell<f32>,
}

impl Tile {
    pub fn log_priors(&self) -> &[f32] {
        self.log_prior.as_flattened()
    }
}

#[derive(Clone, Debug)]
pub struct RadioMap {
    pub grid: Grid,
    pub tiles: Vec<Tile>,
    /// For each anchor, the tiles that have its layer.
    pub tiles_by_anchor: Vec<Vec<u32>>,
    /// The margin of an anchor in a tile that lacks its layer.
    pub inaudible_step: u8,
    /// The sum of the prior over all cells.
    pub prior_mass: f64,
}

impl RadioMap {
    /// A map that has its prior and no margins yet.
    pub fn blank(grid: Grid, log_prior: &LogPrior, anchors: usize, inaudible_db: f64) -> Self {
        let tile = |tile| Tile {
            layers: Vec::new(),
            log_prior: by_cell(|cell| {
                let centre = Some(grid.centre_in_tile(tile, cell));
                let log = centre
                    .filter(|&at| grid.bounds().contains(at))
                    .and_then(log_prior);
                log.map_or(IMPOSSIBLE, |log| log as f32)
            }),
        };
        let tiles: Vec<Tile> = (0..grid.tiles()).into_par_iter().map(tile).collect();
        let log_priors = tiles.iter().flat_map(Tile::log_priors);
        Self {
            grid,
            prior_mass: log_priors.map(|&log| f64::from(log.exp())).sum(),
            tiles,
            tiles_by_anchor: vec![Vec::new(); anchors],
            inaudible_step: step_of(inaudible_db),
        }
    }

    /// A blank map of other cells, for the same anchors.
    pub fn blank_like(&self, grid: Grid, log_prior: &LogPrior) -> Self {
        let inaudible_db = margin_db_of(self.inaudible_step.into());
        Self::blank(grid, log_prior, self.anchors(), inaudible_db)
    }

    /// This blank map with the margins that the `usable` places predict.
    pub fn filled<R: LinkReading>(
        &self,
        field: &Field<R>,
        usable: impl Fn(usize) -> bool + Sync,
    ) -> Self {
        let anchor_index = SourceIndex::new(field.path_loss.sources());
        self.with_layers(|tile| self.kriged_layers(tile, field, &anchor_index, &usable))
    }

    /// This blank map with `path_loss`, plus the residuals that some anchors have at each point.
    pub fn extended(
        &self,
        path_loss: &PathLoss,
        residuals_db: impl Fn(Point) -> Vec<(AnchorId, f64)> + Sync,
    ) -> Self {
        let anchor_index = SourceIndex::new(path_loss.sources());
        self.with_layers(|tile| {
            let centres = self.centres(tile);
            let anchors = Vec::from_iter(nearest_anchors(&anchor_index, &centres));
            let mut by_anchor_db = DMatrix::zeros(anchors.len(), TILE_CELLS);
            for (cell, &centre) in centres.iter().enumerate() {
                for (anchor, residual_db) in residuals_db(centre) {
                    if let Ok(row) = anchors.binary_search(&anchor) {
                        by_anchor_db[(row, cell)] = residual_db;
                    }
                }
            }
            self.layers(path_loss, &centres, &anchors, &by_anchor_db)
        })
    }

    fn with_layers(&self, layers: impl Fn(usize) -> Vec<Layer> + Sync) -> Self {
        let mut map = self.clone();
        (map.tiles.par_iter_mut().enumerate())
            .filter(|(_, tile)| tile.log_priors().iter().any(|&log| log > IMPOSSIBLE))
            .for_each(|(index, tile)| tile.layers = layers(index));
        for (index, tile) in (0..).zip(&map.tiles) {
            for layer in &tile.layers {
                map.tiles_by_anchor[layer.anchor.index()].push(index);
            }
        }
        map
    }

    /// This map with some anchors' margins raised by so many dB.
    pub fn with_gains(&self, gains_db: &[(AnchorId, f64)]) -> Self {
        let mut map = self.clone();
        for &(anchor, gain_db) in gains_db {
            let raised = |step: u8| step_of(margin_db_of(step.into()) + gain_db);
            for &tile in &self.tiles_by_anchor[anchor.index()] {
                let layers = map.tiles[tile as usize].layers.iter_mut();
                for layer in layers.filter(|layer| layer.anchor == anchor) {
                    (layer.least, layer.most) = (raised(layer.least), raised(layer.most));
                    layer.steps = layer.steps.map(|row| row.map(raised));
                }
            }
        }
        map
    }

    /// This map moved `share` of the way to another of the same cells, where both have an anchor. The
    /// other's margins are first raised by `level_db`.
    pub fn towards(mut self, other: &Self, level_db: f64, share: f64) -> Self {
        let level_steps = level_db / STEP_DB;
        for (tile, other) in self.tiles.iter_mut().zip(&other.tiles) {
            for layer in &mut tile.layers {
                let Ok(found) = other
                    .layers
                    .binary_search_by_key(&layer.anchor, |it| it.anchor)
                else {
                    continue;
                };
                let (steps, others) = (
                    layer.steps.as_flattened_mut(),
                    other.layers[found].steps.as_flattened(),
                );
                for (step, &other) in steps.iter_mut().zip(others) {
                    *step = (f64::from(*step) * (1.0 - share)
                        + (f64::from(other) + level_steps) * share)
                        .round()
                        .min((STEPS - 1) as f64) as u8;
                }
                (layer.least, layer.most) =
                    steps.iter().fold((u8::MAX, 0), |(least, most), &it| {
                        (least.min(it), most.max(it))
                    });
            }
        }
        self
    }

    /// By how much its margins exceed another map's, where anchors are well heard.
    pub fn level_over_db(&self, other: &Self) -> f64 {
        let gap_db = |it: Measured| Some(it.margin_db - other.margin_db(it.anchor, it.at)?);
        mean(self.sampled(0.0).into_iter().filter_map(gap_db))
    }

    /// The same prior with no margins.
    pub fn emptied(&self) -> Self {
        let tile = |tile: &Tile| Tile {
            layers: Vec::new(),
            log_prior: tile.log_prior,
        };
        Self {
            tiles: self.tiles.iter().map(tile).collect(),
            tiles_by_anchor: vec![Vec::new(); self.anchors()],
            ..*self
        }
    }

    /// How many anchors the site has.
    pub fn anchors(&self) -> usize {
        self.tiles_by_anchor.len()
    }

    fn centres(&self, tile: usize) -> [Point; TILE_CELLS] {
        array::from_fn(|cell| self.grid.centre_in_tile(tile, cell))
    }

    fn kriged_layers<R: LinkReading>(
        &self,
        tile: usize,
        field: &Field<R>,
        anchor_index: &SourceIndex,
        usable: impl Fn(usize) -> bool,
    ) -> Vec<Layer> {
        let centres = self.centres(tile);
        let between = |a: usize, b: usize| (centres[a] + centres[b]) * 0.5;
        let mut anchors = nearest_anchors(anchor_index, &centres);
        let kriging = &field.kriging;
        let near_places = kriging.index.nearest(between(0, TILE_CELLS - 1)).take(4);
        anchors.extend(near_places.flat_map(|(place, _)| field.places[place].heard()));
        let anchors = Vec::from_iter(anchors);

        let mut residuals_db = DMatrix::zeros(anchors.len(), TILE_CELLS);
        for corner in [0, 1, TILE_SIDE, TILE_SIDE + 1].map(|it| it * BLOCK_SIDE) {
            let cell =
                |within: usize| corner + within / BLOCK_SIDE * TILE_SIDE + within % BLOCK_SIDE;
            let block_middle = between(corner, cell(BLOCK_SIDE * BLOCK_SIDE - 1));
            let neighbourhood = kriging.neighbourhood(kriging.nearest(block_middle, &usable));
            let known_db = field
                .residuals_db(&neighbourhood.places, &anchors)
                .transpose();
            for cell in (0..BLOCK_SIDE * BLOCK_SIDE).map(cell) {
                residuals_db.set_column(
                    cell,
                    &(&known_db * neighbourhood.weights(centres[cell], 0.0)),
                );
            }
        }
        self.layers(&field.path_loss, &centres, &anchors, &residuals_db)
    }

    /// The layers of those `anchors` that are audible. `residuals_db` has a row for each.
    fn layers(
        &self,
        path_loss: &PathLoss,
        centres: &[Point; TILE_CELLS],
        anchors: &[AnchorId],
        residuals_db: &DMatrix<f64>,
    ) -> Vec<Layer> {
        let layer = |(row, &anchor): (usize, &AnchorId)| {
            let steps = by_cell(|cell| {
                step_of(path_loss.margin_db(anchor, centres[cell]) + residuals_db[(row, cell)])
            });
            let all = steps.as_flattened().iter().copied();
            let (least, most) = (all.clone().min()?, all.max()?);
            (most > self.inaudible_step).then_some(Layer {
                anchor,
                least,
                most,
                steps,
            })
        };
        anchors.iter().enumerate().filter_map(layer).collect()
    }

    /// The box around the cells that the survey came nowhere near, and their share of the floor.
    pub fn unsurveyed(&self) -> Option<(Bounds, f64)> {
        let cells = self.tiles.iter().enumerate().flat_map(|(index, tile)| {
            let log_priors = tile.log_priors().iter().enumerate();
            log_priors.map(move |(cell, &log)| (self.grid.centre_in_tile(index, cell), log))
        });
        let floor = cells.filter(|&(_, log)| log > IMPOSSIBLE);
        let far = floor.clone().filter(|&(_, log)| is_unsurveyed(log));
        let share = far.clone().count() as f64 / floor.count() as f64;
        Some((Bounds::around(far.map(|(centre, _)| centre))?, share))
    }

    /// The anchors that are audible near `at`, with their margins there in steps.
    pub fn steps_at(&self, at: Point) -> impl Iterator<Item = (AnchorId, u8)> {
        let (tile, cell) = self.grid.tile_and_cell(at);
        let layers = self.tiles[tile].layers.iter();
        layers.map(move |layer| (layer.anchor, layer.steps.as_flattened()[cell]))
    }

    /// The same in dB.
    pub fn margins_db_at(&self, at: Point) -> impl Iterator<Item = (AnchorId, f64)> {
        (self.steps_at(at)).map(|(anchor, step)| (anchor, margin_db_of(step.into())))
    }

    /// The log prior of the cell nearest to `at`.
    pub fn log_prior_at(&self, at: Point) -> f32 {
        let (tile, cell) = self.grid.tile_and_cell(at);
        self.tiles[tile].log_priors()[cell]
    }

    /// The margins above `faint_db` in four cells of each tile.
    pub fn sampled(&self, faint_db: f64) -> Vec<Measured> {
        let mut measured = Vec::new();
        for (index, tile) in self.tiles.iter().enumerate() {
            for (row, column) in [(1, 1), (1, 5), (5, 1), (5, 5)] {
                let at = self.grid.centre_in_tile(index, row * TILE_SIDE + column);
                let weight = f64::from(tile.log_prior[row][column].exp());
                let audible = (self.margins_db_at(at)).filter(|it| weight > 0.0 && it.1 > faint_db);
                measured.extend(audible.map(|(anchor, margin_db)| Measured {
                    anchor,
                    at,
                    spread_m: 0.0,
                    margin_db,
                    weight,
                }));
            }
        }
        measured
    }

    /// The middle of the cell in which an anchor is loudest, if it is heard anywhere.
    pub fn loudest(&self, anchor: AnchorId) -> Option<Point> {
        let peak = |&tile: &u32| {
            let layers = &self.tiles[tile as usize].layers;
            let layer = layers.iter().find(|layer| layer.anchor == anchor)?;
            let cell = layer
                .steps
                .as_flattened()
                .iter()
                .position(|&step| step == layer.most)?;
            Some((layer.most, self.grid.centre_in_tile(tile as usize, cell)))
        };
        let peaks = self.tiles_by_anchor[anchor.index()].iter().filter_map(peak);
        peaks.max_by_key(|&(step, _)| step).map(|(_, at)| at)
    }

    /// An anchor's margin at a point of the map, unless it is inaudible there.
    pub fn margin_db(&self, anchor: AnchorId, at: Point) -> Option<f64> {
        let (_, step) = self.steps_at(at).find(|&(audible, _)| audible == anchor)?;
        (self.grid.bounds().contains(at)).then(|| margin_db_of(step.into()))
    }
}

fn nearest_anchors(index: &SourceIndex, centres: &[Point; TILE_CELLS]) -> BTreeSet<AnchorId> {
    let nearest = index.nearest((centres[0] + centres[TILE_CELLS - 1]) * 0.5);
    nearest
        .take(NEAREST_ANCHORS)
        .map(|(anchor, _)| anchor)
        .collect()
}

fn by_cell<T>(value: impl Fn(usize) -> T) -> ByCell<T> {
    array::from_fn(|row| array::from_fn(|column| value(row * TILE_SIDE + column)))
}

#[cfg(test)]
mod tests {
    use super::super::tests::trained;
    use super::*;
    use crate::bayes::counts::Counts;
    use crate::bayes::sources::Source;
    use crate::tests::World;

    #[test]
    fn a_map_holds_path_loss_to_a_step_and_drops_only_what_is_inaudible() {
        let mut world = World::new(&[[0.0, 0.0], [8.0, 6.0], [150.0, 0.0]], 1);
        let path_loss = PathLoss::usual(
            Counts::HARDWARE.propagation,
            &Source::all(&world.layout, Default::default()),
        );
        let bayes = trained(&mut world, 0);
        let map = &bayes.fitted.map;
        let floor = map
            .grid
            .centres()
            .filter(|&at| map.log_prior_at(at) > IMPOSSIBLE);
        for (at, anchor) in floor.flat_map(|at| AnchorId::all().take(3).map(move |id| (at, id))) {
            let step = step_of(path_loss.margin_db(anchor, at));
            match map.margin_db(anchor, at) {
                Some(margin_db) => assert_eq!(step_of(margin_db), step),
                None => assert!(step <= map.inaudible_step),
            }
        }
        assert!(map.tiles_by_anchor[2].len() < map.tiles.len() / 2);
    }
}
