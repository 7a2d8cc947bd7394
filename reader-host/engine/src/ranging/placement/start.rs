//! Rough layouts of the anchors from a walk alone, to start an adjustment from.
//!
//! By the triangle inequality, two anchors are no further apart than the sum of their ranges from any
//! stop, and no nearer than the difference. The first is tight if the walk passed between them, and
//! the second if it passed behind one. Classical scaling turns such distances into positions.

use nalgebra::DMatrix;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::walk::Walk;
use crate::{Point, quantile};

/// The share of sums and differences that is passed over, as outliers may be.
const OUTLYING_SHARE: f64 = 0.03;
/// The layouts lie this far from the lower bounds towards the upper ones.
const SHARES: [f64; 3] = [0.5, 0.0, 1.0];
/// A few anchors give the bounds few chances to average out, so such a site also gets this many layouts
/// from distances drawn between them.
const FEW_ANCHORS: usize = 8;
const DRAWN: usize = 6;

/// Where an adjustment begins.
pub struct Start {
    pub anchors: Vec<Point>,
    /// The square of each one's height over the tag, where that is not known.
    pub rises_m2: Vec<f64>,
}

/// The `guesses` and the layouts that the ranges suggest. Anchors of unknown height are tried level with the
/// tag, and as high as they can be. `Err` gives the anchors that no stop links to the first.
pub fn starts(
    walk: &Walk,
    rises_m: &[Option<f64>],
    guesses: Option<Vec<Point>>,
) -> Result<Vec<Start>, Vec<usize>> {
    let highest =
        |(nearest_m, known): (f64, &Option<f64>)| known.map_or(nearest_m * nearest_m, |_| 0.0);
    let mut heights = vec![
        vec![0.0; rises_m.len()],
        Vec::from_iter(walk.nearest_m().into_iter().zip(rises_m).map(highest)),
    ];
    heights.dedup();
    let mut starts = Vec::new();
    for rises_m2 in heights {
        let all =
            |(known, unknown_m2): (&Option<f64>, &f64)| known.map_or(*unknown_m2, |it| it * it);
        let level = walk.levelled(&Vec::from_iter(rises_m.iter().zip(&rises_m2).map(all)));
        let layouts = layouts(&level)?.into_iter().chain(guesses.clone());
        starts.extend(layouts.map(|anchors| Start {
            anchors,
            rises_m2: rises_m2.clone(),
        }));
    }
    Ok(starts)
}

fn layouts(walk: &Walk) -> Result<Vec<Vec<Point>>, Vec<usize>> {
    let count = walk.anchors.len();
    let mut pairs = vec![(Vec::new(), Vec::new()); count * count];
    for stop in &walk.stops {
        for (&(a, a_m), &(b, b_m)) in stop
            .iter()
            .flat_map(|a| stop.iter().filter(move |b| b.0 < a.0).map(move |b| (a, b)))
        {
            let (differences_m, sums_m) = &mut pairs[a * count + b];
            differences_m.push((a_m - b_m).abs());
            sums_m.push(a_m + b_m);
        }
    }
    let bounds = |(differences_m, sums_m): &mut (Vec<f64>, Vec<f64>)| {
        quantile(differences_m, 1.0 - OUTLYING_SHARE).zip(quantile(sums_m, OUTLYING_SHARE))
    };
    let mut bounds_m = Vec::from_iter(pairs.iter_mut().map(bounds));
    for &([b, a], span_m) in &walk.spans {
        bounds_m[a * count + b] = Some((span_m, span_m));
    }
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let drawn = std::iter::repeat_n(None, if count <= FEW_ANCHORS { DRAWN } else { 0 });
    let layout = |share: Option<f64>| {
        let mut distances_m =
            DMatrix::from_fn(
                count,
                count,
                |a, b| if a == b { 0.0 } else { f64::INFINITY },
            );
        for (pair, &(least_m, most_m)) in bounds_m
            .iter()
            .enumerate()
            .filter_map(|(pair, it)| Some((pair, it.as_ref()?)))
        {
            let distance_m =
                (least_m + share.unwrap_or_else(|| rng.random()) * (most_m - least_m)).max(0.0);
            (
                distances_m[(pair / count, pair % count)],
                distances_m[(pair % count, pair / count)],
            ) = (distance_m, distance_m);
        }
        complete(&mut distances_m);
        let apart = Vec::from_iter((0..count).filter(|&it| distances_m[(0, it)].is_infinite()));
        if apart.is_empty() {
            Ok(scaled(&distances_m))
        } else {
            Err(apart)
        }
    };
    SHARES
        .map(Some)
        .into_iter()
        .chain(drawn)
        .map(layout)
        .collect()
}

/// Gives the pairs that no stop ranged together their shortest way through others (Floyd and Warshall).
fn complete(distances_m: &mut DMatrix<f64>) {
    let (mut shortest_m, count) = (distances_m.clone(), distances_m.nrows());
    for via in 0..count {
        for (a, b) in (0..count).flat_map(|b| (0..count).map(move |a| (a, b))) {
            shortest_m[(a, b)] =
                shortest_m[(a, b)].min(shortest_m[(a, via)] + shortest_m[(via, b)]);
        }
    }
    distances_m.zip_apply(&shortest_m, |own_m, shortest_m| {
        *own_m = if own_m.is_finite() {
            *own_m
        } else {
            shortest_m
        }
    });
}

/// The points of the plane whose distances come nearest to these.
fn scaled(distances_m: &DMatrix<f64>) -> Vec<Point> {
    let (squares_m2, count) = (distances_m.map(|it| it * it), distances_m.nrows());
    let (means_m2, mean_m2) = (squares_m2.column_mean(), squares_m2.mean());
    let centred =
        |a: usize, b: usize| (means_m2[a] + means_m2[b] - mean_m2 - squares_m2[(a, b)]) / 2.0;
    let eigen = DMatrix::from_fn(count, count, centred).symmetric_eigen();
    let mut axes = Vec::from_iter(0..count);
    axes.sort_by(|&a, &b| eigen.eigenvalues[b].total_cmp(&eigen.eigenvalues[a]));
    // An axis that has collapsed would stay so.
    let along = |anchor: usize, axis: usize| {
        eigen.eigenvectors[(anchor, axes[axis])] * eigen.eigenvalues[axes[axis]].max(0.1).sqrt()
    };
    (0..count)
        .map(|it| Point::new(along(it, 0), along(it, 1)))
        .collect()
}
