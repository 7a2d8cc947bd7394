//! KNN, the decision tree, the random forest and soft voting: each a weighted vote for a cell.

use std::str::FromStr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use smartcore::algorithm::neighbour::cover_tree::CoverTree;
use smartcore::metrics::distance::euclidian::Euclidian;

use super::range_map::RangeMap;
use super::tree::{Examples, Tree};
use crate::variant::Choices;
use crate::{Point, Range, TrainError, Training};

/// The paper gives no number. Each tree adds about a megabyte to the model.
const FOREST_TREES: usize = 30;
/// A lone tree tries this many anchors at most for each split, which bounds its training time.
const TREE_ANCHORS_TRIED: usize = 8;

/// The weights of KNN and the tree in a soft vote.
#[derive(Clone, Copy, derive_more::Display)]
#[display("{knn}:{tree}")]
pub struct Vote {
    pub knn: u16,
    pub tree: u16,
}

impl FromStr for Vote {
    type Err = ();
    fn from_str(text: &str) -> Result<Self, ()> {
        let (knn, tree) = text.split_once(':').ok_or(())?;
        let weight = |text: &str| text.trim().parse().map_err(drop);
        Ok(Self {
            knn: weight(knn)?,
            tree: weight(tree)?,
        })
    }
}

#[derive(Clone, Copy)]
pub enum Classification {
    Knn { k: u16 },
    Tree,
    Forest,
    SoftVote { k: u16, vote: Vote },
}

impl Classification {
    pub fn knn(choices: &mut Choices) -> Result<Self, TrainError> {
        Ok(Self::Knn { k: choices.k(5)? })
    }

    pub fn soft_vote(choices: &mut Choices) -> Result<Self, TrainError> {
        let expected = "the whole weights of KNN and the tree, such as 3:1 or 1:2";
        let (k, is_valid) = (choices.k(5)?, |it: &Vote| it.knn > 0 || it.tree > 0);
        let vote = choices.choose("vote", Vote { knn: 3, tree: 1 }, expected, is_valid)?;
        Ok(Self::SoftVote { k, vote })
    }
}

#[derive(Debug)]
pub struct Classifier {
    pub map: RangeMap,
    /// How many nearest fingerprints vote, and the weight of each.
    pub neighbours: (u16, u32),
    /// The trees that vote, and the weight of each.
    pub trees: (Vec<Tree>, u32),
    /// Built on first use, since that is slow and not every model that is read gets to locate.
    pub search: OnceLock<CoverTree<Vec<f32>, Euclidian<f32>>>,
}

impl Classifier {
    pub fn fit(classification: Classification, map: RangeMap, training: Training) -> Self {
        let (neighbours, trees) = match classification {
            Classification::Knn { k } => ((k, 1), (Vec::new(), 0)),
            Classification::Tree => ((0, 0), (vec![lone_tree(&map, training.seed)], 1)),
            Classification::Forest => ((0, 0), (forest(&map, training), 1)),
            // KNN's probability is split among k neighbours, and the tree's falls on one cell.
            Classification::SoftVote { k, vote } => {
                let tree_weight = u32::from(vote.tree) * u32::from(k);
                let trees = vec![lone_tree(&map, training.seed)];
                ((k, vote.knn.into()), (trees, tree_weight))
            }
        };
        Self {
            map,
            neighbours,
            trees,
            search: OnceLock::new(),
        }
    }

    /// The winning cell's position. `near` stands in for anchors that `ranges` lacks.
    pub fn locate(&self, ranges: &[Range], near: Point) -> Point {
        let fingerprint = self.map.complete(ranges, near);
        let ((k, neighbour_weight), (trees, tree_weight)) = (self.neighbours, &self.trees);
        let of_neighbours = self.nearest_cells(&fingerprint, k.into()).into_iter();
        let of_trees = trees.iter().map(|tree| tree.classify(&fingerprint));
        let ballots: Vec<_> = (of_neighbours.map(|cell| (cell, neighbour_weight)))
            .chain(of_trees.map(|cell| (cell, *tree_weight)))
            .map(|(cell, weight)| (self.map.position(cell), weight))
            .collect();
        elect(&ballots).unwrap_or(near)
    }

    fn nearest_cells(&self, fingerprint: &Vec<f32>, k: usize) -> Vec<u32> {
        if k == 0 {
            return Vec::new();
        }
        let map = &self.map;
        let search = self.search.get_or_init(|| {
            let row = |row| (0..map.anchors()).map(|it| map.range_m(row, it)).collect();
            CoverTree::new((0..map.len()).map(row).collect(), Euclidian::new())
                .expect("a map has fingerprints")
        });
        let found = search.find(fingerprint, k.min(map.len()));
        let found = found.expect("k is from 1 to the number of fingerprints");
        found.iter().map(|&(row, ..)| map.cell_of(row)).collect()
    }
}

/// The place with the most weight. With thousands of cells ties are the rule, and go to the place
/// nearest the mean of all ballots.
fn elect(ballots: &[(Point, u32)]) -> Option<Point> {
    let mean = Point::weighted_mean(ballots.iter().map(|&(at, weight)| (at, weight.into())))?;
    let tally = |at: Point| -> u32 {
        let same = ballots.iter().filter(|ballot| ballot.0 == at);
        same.map(|ballot| ballot.1).sum()
    };
    let standings = (ballots.iter()).map(|&(at, _)| (tally(at), at.distance_m(mean), at));
    let winner = standings.max_by(|a, b| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)));
    winner.map(|(.., at)| at)
}

fn examples(map: &RangeMap) -> Examples {
    let column = |anchor| (0..map.len()).map(|row| map.range_m(row, anchor)).collect();
    Examples {
        features: (0..map.anchors()).map(column).collect(),
        classes: (0..map.len()).map(|row| map.cell_of(row)).collect(),
        class_count: map.grid.cells(),
    }
}

fn lone_tree(map: &RangeMap, seed: u64) -> Tree {
    let (everything, mut rng) = ((0..map.len() as u32).collect(), tree_rng(seed, 0));
    Tree::grow(&examples(map), everything, TREE_ANCHORS_TRIED, &mut rng)
}

/// Breiman's forest: each tree has a bootstrap sample, and each split the root of the features.
fn forest(map: &RangeMap, training: Training) -> Vec<Tree> {
    let (examples, size, grown) = (examples(map), map.len() as u32, AtomicUsize::new(0));
    let grow = |index| {
        let mut rng = tree_rng(training.seed, index);
        let sample = (0..size).map(|_| rng.random_range(0..size)).collect();
        let tree = Tree::grow(&examples, sample, map.anchors().isqrt(), &mut rng);
        let done = 1 + grown.fetch_add(1, Ordering::Relaxed);
        (training.progress)(done as f64 / FOREST_TREES as f64);
        tree
    };
    (0..FOREST_TREES).into_par_iter().map(grow).collect()
}

/// Stream 0 of the seed draws the lines.
fn tree_rng(seed: u64, index: usize) -> ChaCha8Rng {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    rng.set_stream(1 + index as u64);
    rng
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn weight_wins_and_a_tie_goes_to_the_middle() {
        let winner = |ballots: &[(f64, u32)]| {
            let placed = ballots
                .iter()
                .map(|&(x, weight)| (Point::new(x, 0.0), weight));
            elect(&placed.collect::<Vec<_>>()).unwrap().x_m
        };
        assert_eq!(winner(&[(1.0, 3), (1.0, 3), (2.0, 3), (9.0, 5)]), 1.0);
        assert_eq!(winner(&[(1.0, 3), (3.0, 3), (2.0, 3), (9.0, 5)]), 9.0);
        assert_eq!(winner(&[(1.0, 1), (2.0, 1), (4.0, 1)]), 2.0);
    }
}
