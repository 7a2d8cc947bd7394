//! CMTL+, as the Plils paper describes its rival: take the cluster of cells that sound most like
//! the tag, add virtual points whose fingerprints are interpolated between them, and let a
//! network trained on that cluster give the position.
//!
//! The original trains a network for each query. Here each cell's cluster is trained beforehand
//! and a query goes to its nearest cell's, so that a fix takes microseconds.

use rand_chacha::ChaCha8Rng;

use super::cells::{Cell, Example, Fingerprint};
use super::neighbours::Neighbours;
use super::network::{Network, ordered};
use crate::Point;

#[derive(Debug)]
pub struct Cmtl {
    pub cells: Neighbours,
    pub networks: Vec<Network>,
}

impl Cmtl {
    pub fn fit(cells: &[&Cell], cluster_size: usize, rng: &mut ChaCha8Rng) -> Self {
        let neighbours = Neighbours::among(cells);
        let fit_cluster = |cell: &&Cell| {
            let nearest = neighbours.nearest(&cell.mean, cluster_size);
            let cluster: Vec<&Cell> = nearest.iter().map(|&(index, _)| cells[index]).collect();
            Network::fit(&Vec::from_iter(&with_virtual_points(&cluster)), &[], rng)
        };
        let networks = cells.iter().map(fit_cluster).collect();
        Self {
            cells: neighbours,
            networks,
        }
    }

    pub fn predict(&self, fingerprint: &Fingerprint) -> Point {
        let (nearest, _) = self.cells.nearest(fingerprint, 1)[0];
        self.networks[nearest].predict(fingerprint)
    }
}

/// The midpoint of every pair of cells. A cell paired with itself gives the real point.
fn with_virtual_points(cluster: &[&Cell]) -> Vec<Example> {
    let mean = |cell: &&Cell| {
        let weighted =
            (cell.examples.iter()).map(|it| ordered(&it.fingerprint) * it.windows as f64);
        let windows: usize = cell.examples.iter().map(|example| example.windows).sum();
        weighted.sum::<Fingerprint>() / windows as f64
    };
    let means: Vec<_> = cluster.iter().map(mean).collect();
    let pairs = (0..cluster.len()).flat_map(|a| (a..cluster.len()).map(move |b| (a, b)));
    let midpoint = |(a, b): (usize, usize)| Example {
        fingerprint: (&means[a] + &means[b]) * 0.5,
        position: (cluster[a].centre + cluster[b].centre) * 0.5,
        windows: 1,
    };
    pairs.map(midpoint).collect()
}
