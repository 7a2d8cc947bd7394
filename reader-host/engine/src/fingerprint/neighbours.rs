//! Finds the cells whose mean fingerprints are nearest to a given one.

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};
use smartcore::algorithm::neighbour::linear_search::LinearKNNSearch;
use smartcore::metrics::distance::euclidian::Euclidian;

use super::cells::{Cell, Fingerprint};

/// A tree gains nothing over a scan in as many dimensions as a site has anchors.
type Search = LinearKNNSearch<Vec<f64>, Euclidian<f64>>;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Neighbours {
    means: Vec<Vec<f64>>,
    /// Built on first use, because model files hold no library's types.
    #[serde(skip)]
    search: OnceLock<Search>,
}

impl Neighbours {
    pub fn among(cells: &[&Cell]) -> Self {
        let means = cells
            .iter()
            .map(|cell| cell.mean.as_slice().to_vec())
            .collect();
        Self {
            means,
            search: OnceLock::new(),
        }
    }

    /// The index and distance of the `k` nearest cells, or of all if there are fewer, nearest first.
    pub fn nearest(&self, fingerprint: &Fingerprint, k: usize) -> Vec<(usize, f64)> {
        let search = self.search.get_or_init(|| {
            Search::new(self.means.clone(), Euclidian::new()).expect("a scan needs no set-up")
        });
        let found = search.find(&fingerprint.as_slice().to_vec(), k.min(self.means.len()));
        let found = found.expect("k is from 1 to the number of cells");
        let mut nearest: Vec<_> = found
            .iter()
            .map(|&(cell, distance, _)| (cell, distance))
            .collect();
        nearest.sort_by(|a, b| a.1.total_cmp(&b.1).then(a.0.cmp(&b.0)));
        nearest
    }
}
