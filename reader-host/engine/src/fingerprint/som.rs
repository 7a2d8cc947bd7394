//! The paper's self-organising map, which groups cells with like fingerprints into subregions.
//!
//! At step t of T a random cell's fingerprint F pulls the nearest neuron, and each neuron n within
//! distance 1 of that one, by η·h·(F − n), where η = 1 − t/T, h = exp(−‖F − n‖² / 2σ²) and
//! σ = 5 − 4·ln(t/T).

use rand::RngExt;
use rand_chacha::ChaCha8Rng;

use super::cells::Fingerprint;
use crate::LEVELS;

/// T, in the formulas above.
const STEPS: usize = 1000;
/// The outcome depends much on the start, so the tightest of several maps is kept.
const STARTS: usize = 8;
const NEIGHBOUR_RADIUS: f64 = 1.0;

/// The subregion of each fingerprint. None of the `k` is empty, if there are `k` fingerprints.
pub fn cluster(fingerprints: &[&Fingerprint], k: usize, rng: &mut ChaCha8Rng) -> Vec<usize> {
    let maps = (0..STARTS).map(|_| cluster_once(fingerprints, k, rng));
    let tightest = maps.min_by(|a, b| a.1.total_cmp(&b.1));
    tightest
        .map(|(subregions, _)| subregions)
        .unwrap_or_default()
}

/// The subregions of one map, and the squared distances from the cells to their neurons.
///
/// The paper starts its neurons between 1 and 4, far from codes of 8 to 14, so the first to win
/// often goes on to win everything. A neuron left with no cell is therefore moved onto the
/// fingerprint that is served worst, and the map is trained again.
fn cluster_once(
    fingerprints: &[&Fingerprint],
    k: usize,
    rng: &mut ChaCha8Rng,
) -> (Vec<usize>, f64) {
    let anchors = fingerprints[0].len();
    let mut neurons: Vec<Fingerprint> = (0..k)
        .map(|_| Fingerprint::from_fn(anchors, |_, _| rng.random_range(1.0..=LEVELS as f64)))
        .collect();
    let mut subregions = Vec::new();
    for _ in 0..=k {
        organise(&mut neurons, fingerprints, rng);
        subregions = fingerprints
            .iter()
            .map(|cell| winner(&neurons, cell))
            .collect();
        let Some((empty, cell)) = vacancy(&neurons, fingerprints, &subregions) else {
            break;
        };
        neurons[empty] = fingerprints[cell].clone();
    }
    // Training cannot part cells whose fingerprints are the same.
    while let Some((empty, cell)) = vacancy(&neurons, fingerprints, &subregions) {
        subregions[cell] = empty;
    }
    let cells = fingerprints.iter().zip(&subregions);
    let misfit = cells
        .map(|(cell, &subregion)| neurons[subregion].metric_distance(cell).powi(2))
        .sum();
    (subregions, misfit)
}

fn organise(neurons: &mut [Fingerprint], fingerprints: &[&Fingerprint], rng: &mut ChaCha8Rng) {
    for step in 1..=STEPS {
        let elapsed = step as f64 / STEPS as f64;
        let (gain, sigma) = (1.0 - elapsed, 5.0 - 4.0 * elapsed.ln());
        let sample = fingerprints[rng.random_range(0..fingerprints.len())];
        let winning = neurons[winner(neurons, sample)].clone();
        for neuron in &mut *neurons {
            if neuron.metric_distance(&winning) <= NEIGHBOUR_RADIUS {
                let closeness = (-0.5 * (neuron.metric_distance(sample) / sigma).powi(2)).exp();
                neuron.axpy(gain * closeness, sample, 1.0 - gain * closeness);
            }
        }
    }
}

fn winner(neurons: &[Fingerprint], sample: &Fingerprint) -> usize {
    let distances = neurons.iter().map(|neuron| neuron.metric_distance(sample));
    distances
        .enumerate()
        .min_by(|a, b| a.1.total_cmp(&b.1))
        .map_or(0, |(index, _)| index)
}

/// A subregion with no cell, and the worst-served cell that its own subregion can spare.
fn vacancy(
    neurons: &[Fingerprint],
    fingerprints: &[&Fingerprint],
    subregions: &[usize],
) -> Option<(usize, usize)> {
    let mut sizes = vec![0; neurons.len()];
    for &subregion in subregions {
        sizes[subregion] += 1;
    }
    let empty = sizes.iter().position(|&size| size == 0)?;
    let misfit = |cell: usize| neurons[subregions[cell]].metric_distance(fingerprints[cell]);
    let spare = (0..subregions.len()).filter(|&cell| sizes[subregions[cell]] > 1);
    Some((
        empty,
        spare.max_by(|&a, &b| misfit(a).total_cmp(&misfit(b)))?,
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::SeedableRng;
    use std::collections::BTreeSet;

    fn cluster_rows(rows: &[[f64; 3]], k: usize, seed: u64) -> Vec<usize> {
        let rows: Vec<_> = rows
            .iter()
            .map(|row| Fingerprint::from_row_slice(row))
            .collect();
        cluster(
            &rows.iter().collect::<Vec<_>>(),
            k,
            &mut ChaCha8Rng::seed_from_u64(seed),
        )
    }

    #[test]
    fn cells_that_hear_different_anchors_are_parted() {
        let rows = [
            [8., 14., 0.],
            [10., 14., 0.],
            [0., 8., 12.],
            [0., 8., 14.],
            [12., 0., 8.],
            [14., 0., 8.],
        ];
        for seed in 0..20 {
            let subregions = cluster_rows(&rows, 3, seed);
            assert!(
                subregions.chunks(2).all(|pair| pair[0] == pair[1]),
                "{subregions:?}"
            );
            assert_eq!(BTreeSet::from_iter(subregions).len(), 3);
        }
    }

    #[test]
    fn no_subregion_is_empty_even_when_all_cells_sound_alike() {
        assert_eq!(
            BTreeSet::from_iter(cluster_rows(&[[8.0; 3]; 8], 4, 0)).len(),
            4
        );
    }
}
