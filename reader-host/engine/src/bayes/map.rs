//! The radio map: each anchor's margin in each cell, kept in tiles that list only what is audible.

use std::array;
use std::collections::BTreeSet;

use nalgebra::DMatrix;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::field::Field;
use super::grid::{Grid, Prior, TILE_CELLS, TILE_SIDE};
use super::noise::{margin_db_of, step_of};
use crate::point_index::PointIndex;
use crate::{AnchorId, Bounds, Point};

/// The log prior of a cell in which no tag can be.
pub const IMPOSSIBLE: f32 = -1e4;
/// How many of the nearest anchors a tile considers, beside those that the survey heard there.
const NEAREST_ANCHORS: usize = 96;
/// Cells along the side of a block, whose predictions share their neighbourhood.
const BLOCK_SIDE: usize = TILE_SIDE / 2;

/// A value for each cell of a tile, row by row.
pub type ByCell<T> = [[T; TILE_SIDE]; TILE_SIDE];

/// One anchor's margins in one tile, in the steps of [`step_of`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Layer {
    pub anchor: AnchorId,
    pub least: u8,
    pub most: u8,
    pub steps: ByCell<u8>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tile {
    /// In the anchors' order.
    pub layers: Vec<Layer>,
    pub log_prior: ByCell<f32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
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
    pub fn blank(grid: Grid, prior: &Prior, anchors: usize, inaudible_db: f64) -> Self {
        let tile = |tile| Tile {
            layers: Vec::new(),
            log_prior: by_cell(|cell| {
                prior
                    .log_odds(grid.centre(tile, cell))
                    .map_or(IMPOSSIBLE, |log| log as f32)
            }),
        };
        let tiles: Vec<Tile> = (0..grid.tiles()).into_par_iter().map(tile).collect();
        let log_priors = tiles.iter().flat_map(|tile| tile.log_prior.as_flattened());
        Self {
            grid,
            prior_mass: log_priors.map(|&log| f64::from(log.exp())).sum(),
            tiles,
            tiles_by_anchor: vec![Vec::new(); anchors],
            inaudible_step: step_of(inaudible_db),
        }
    }

    /// This blank map with the margins that the `usable` places predict.
    pub fn filled(&self, field: &Field, usable: impl Fn(usize) -> bool + Sync) -> Self {
        let anchor_index = PointIndex::new(field.path_loss.anchors().iter().copied());
        let mut map = self.clone();
        map.tiles
            .par_iter_mut()
            .enumerate()
            .for_each(|(index, tile)| {
                if tile
                    .log_prior
                    .as_flattened()
                    .iter()
                    .any(|&log| log > IMPOSSIBLE)
                {
                    tile.layers = self.layers(index, field, &anchor_index, &usable);
                }
            });
        for (index, tile) in (0..).zip(&map.tiles) {
            for layer in &tile.layers {
                map.tiles_by_anchor[layer.anchor.index()].push(index);
            }
        }
        map
    }

    fn layers(
        &self,
        tile: usize,
        field: &Field,
        anchor_index: &PointIndex,
        usable: impl Fn(usize) -> bool,
    ) -> Vec<Layer> {
        let centres: [Point; TILE_CELLS] = array::from_fn(|cell| self.grid.centre(tile, cell));
        let between = |a: usize, b: usize| (centres[a] + centres[b]) * 0.5;
        let middle = between(0, TILE_CELLS - 1);
        let nearest = anchor_index.nearest(middle).take(NEAREST_ANCHORS);
        let mut anchors: BTreeSet<_> = nearest.map(|(anchor, _)| AnchorId(anchor as u16)).collect();
        let near_places = field.kriging.index.nearest(middle).take(4);
        anchors.extend(near_places.flat_map(|(place, _)| field.heard_at(place)));
        let anchors: Vec<_> = anchors.into_iter().collect();

        let mut residuals_db = DMatrix::zeros(anchors.len(), TILE_CELLS);
        for corner in [
            0,
            BLOCK_SIDE,
            BLOCK_SIDE * TILE_SIDE,
            BLOCK_SIDE * (TILE_SIDE + 1),
        ] {
            let cell =
                |within: usize| corner + within / BLOCK_SIDE * TILE_SIDE + within % BLOCK_SIDE;
            let block_middle = between(corner, cell(BLOCK_SIDE * BLOCK_SIDE - 1));
            let neighbourhood = field
                .kriging
                .neighbourhood(field.kriging.nearest(block_middle, &usable));
            let known_db = field
                .residuals_db(&neighbourhood.places, &anchors)
                .transpose();
            for cell in (0..BLOCK_SIDE * BLOCK_SIDE).map(cell) {
                residuals_db.set_column(cell, &(&known_db * neighbourhood.weights(centres[cell])));
            }
        }

        let layer = |(row, &anchor): (usize, &AnchorId)| {
            let steps = by_cell(|cell| {
                step_of(
                    field.path_loss.margin_db(anchor, centres[cell]) + residuals_db[(row, cell)],
                )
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
            let log_priors = tile.log_prior.as_flattened().iter().enumerate();
            log_priors.map(move |(cell, &log)| (self.grid.centre(index, cell), log))
        });
        let floor = cells.filter(|&(_, log)| log > IMPOSSIBLE);
        let far = floor.clone().filter(|&(_, log)| Prior::is_unsurveyed(log));
        let share = far.clone().count() as f64 / floor.count() as f64;
        Some((Bounds::around(far.map(|(centre, _)| centre))?, share))
    }

    /// The anchors that are audible near `at`, with their margins there in steps.
    pub fn steps_at(&self, at: Point) -> impl Iterator<Item = (AnchorId, u8)> {
        let (tile, cell) = self.grid.find(at);
        let layers = self.tiles[tile].layers.iter();
        layers.map(move |layer| (layer.anchor, layer.steps.as_flattened()[cell]))
    }

    /// An anchor's margin at a point of the map, unless it is inaudible there.
    pub fn margin_db(&self, anchor: AnchorId, at: Point) -> Option<f64> {
        let (_, step) = self.steps_at(at).find(|&(audible, _)| audible == anchor)?;
        (self.grid.bounds.confine(at) == at).then(|| margin_db_of(step.into()))
    }
}

fn by_cell<T>(value: impl Fn(usize) -> T) -> ByCell<T> {
    array::from_fn(|row| array::from_fn(|column| value(row * TILE_SIDE + column)))
}
