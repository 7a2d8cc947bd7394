//! The Plils method: a SOM parts the site into subregions, an SVM tells which one a fingerprint
//! comes from, and that subregion's own network gives the position.

use std::collections::BTreeMap;

use rand_chacha::ChaCha8Rng;

use super::cells::{Cell, Fingerprint};
use super::network::Network;
use super::som;
use super::svm::{Labelled, Svm};
use crate::Point;

#[derive(Debug)]
pub struct SomSvmBp {
    /// Each cell's centre with its subregion. Locating does not need them; reports draw them.
    pub cell_subregions: Vec<(Point, usize)>,
    pub classifier: Svm,
    pub networks: Vec<Network>,
}

impl SomSvmBp {
    /// Fits at least `subregions` cells.
    pub fn fit(cells: &[&Cell], subregions: usize, rng: &mut ChaCha8Rng) -> Self {
        let means: Vec<&Fingerprint> = cells.iter().map(|cell| &cell.mean).collect();
        let labels = som::cluster(&means, subregions, rng);
        let labelled = || cells.iter().copied().zip(labels.iter().copied());
        let fit_network = |subregion: usize| {
            let members = labelled().filter(|&(_, label)| label == subregion);
            Network::fit_cells(&members.map(|(cell, _)| cell).collect::<Vec<_>>(), rng)
        };
        Self {
            cell_subregions: labelled()
                .map(|(cell, label)| (cell.centre, label))
                .collect(),
            classifier: Svm::fit(&distinct_rows(labelled()), subregions),
            networks: (0..subregions).map(fit_network).collect(),
        }
    }

    pub fn predict(&self, fingerprint: &Fingerprint) -> Point {
        self.networks[self.classifier.classify(fingerprint)].predict(fingerprint)
    }
}

/// Each subregion's distinct fingerprints, weighted by how often they were seen.
fn distinct_rows<'a>(cells: impl Iterator<Item = (&'a Cell, usize)>) -> Vec<Labelled<'a>> {
    let mut rows = BTreeMap::new();
    for (cell, class) in cells {
        for example in &cell.examples {
            let fingerprint = &example.fingerprint;
            let codes: Vec<u8> = fingerprint.iter().map(|&code| code as u8).collect();
            let row = Labelled {
                fingerprint,
                class,
                weight: 0.0,
            };
            rows.entry((class, codes)).or_insert(row).weight += example.windows as f64;
        }
    }
    rows.into_values().collect()
}
