//! Finds the cells whose mean fingerprints are nearest to a given one.

use smartcore::algorithm::neighbour::linear_search::LinearKNNSearch;
use smartcore::metrics::distance::euclidian::Euclidian;

use super::cells::{Cell, Fingerprint};

/// A tree gains nothing over a scan in as many dimensions as a site has anchors.
type Search = LinearKNNSearch<Vec<f64>, Euclidian<f64>>;

#[derive(Debug)]
pub struct Neighbours {
    pub means: Vec<Vec<f64>>,
    search: Search,
}

impl Neighbours {
    pub fn new(means: Vec<Vec<f64>>) -> Self {
        let search = Search::new(means.clone(), Euclidian::new()).expect("a scan needs no set-up");
        Self { means, search }
    }

    pub fn among(cells: &[&Cell]) -> Self {
        Self::new(cells.iter().map(|it| it.mean.as_slice().to_vec()).collect())
    }

    /// The index and distance of the `k` nearest cells, or of all if there are fewer, nearest
    /// first.
    pub fn nearest(&self, fingerprint: &Fingerprint, k: usize) -> Vec<(usize, f64)> {
        let (query, k) = (fingerprint.as_slice().to_vec(), k.min(self.means.len()));
        let found = (self.search.find(&query, k)).expect("k is from 1 to the number of cells");
        let mut nearest = Vec::from_iter(found.iter().map(|&(cell, distance, _)| (cell, distance)));
        nearest.sort_by(|a, b| a.1.total_cmp(&b.1).then(a.0.cmp(&b.0)));
        nearest
    }
}
