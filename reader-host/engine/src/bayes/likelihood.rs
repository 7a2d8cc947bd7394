//! The chance of a link's reading given the map's margin. The window's own error is integrated out.

use std::array;

use wide::f32x8;

use super::link::{LinkReading, Noise};
use super::margin::{
    ByNode, ByStep, LOWEST_DB, NODES, STEP_DB, STEPS, highest, lanes, margin_db_of, node_db,
    step_of,
};

/// This share of windows are three times further off the map, as when a person blocks the link.
const BLOCKED_SHARE: f64 = 0.03;

/// The density, up to a factor, of a window's margin at `sigmas` from the map's.
fn window_density(sigmas: f64) -> f64 {
    let bell = |width: f64| (-0.5 * (sigmas / width).powi(2)).exp() / width;
    // The floor keeps products of these clear of subnormal numbers, which are slow.
    (1.0 - BLOCKED_SHARE) * bell(1.0) + BLOCKED_SHARE * bell(3.0) + 1e-12
}

/// [`Noise`], tabulated.
pub struct Likelihood<R: LinkReading> {
    table: R::Table,
    /// For each of the map's margins, the chance of each node.
    nodes_given_step: Vec<ByNode>,
    /// The same, transposed.
    steps_by_node: Vec<ByStep>,
}

impl<R: LinkReading> Likelihood<R> {
    pub fn new(noise: Noise<R>) -> Self {
        let density: [f64; STEPS] =
            array::from_fn(|apart| window_density(apart as f64 * STEP_DB / noise.window_db));
        let weight = |step: usize, node: usize| density[step.abs_diff(2 * node)];
        let totals: [f64; STEPS] =
            array::from_fn(|step| (0..NODES).map(|node| weight(step, node)).sum());
        let chance = |step: usize, node: usize| weight(step, node) / totals[step];
        Self {
            table: R::tabulate(noise.fading),
            nodes_given_step: (0..STEPS)
                .map(|step| lanes(|node| chance(step, node)))
                .collect(),
            steps_by_node: (0..NODES)
                .map(|node| lanes(|step| chance(step, node)))
                .collect(),
        }
    }

    /// The log chance of a reading at the margin that suits it best, up to a constant that
    /// depends on the reading alone.
    pub fn best_log_chance(&self, reading: R) -> f32 {
        highest(&reading.log_likelihood(&self.table))
    }

    /// The chance of the reading at each node, as a share of the highest, and the log of that.
    fn by_node(&self, reading: R) -> (ByNode, f32) {
        let logs = reading.log_likelihood(&self.table);
        let highest = highest(&logs);
        (
            logs.map(|log| (log - highest).max(f32x8::splat(-40.0)).exp()),
            highest,
        )
    }

    /// The log chance of a reading where the map says `margin_db`, up to a constant that
    /// depends on the reading alone.
    pub fn log_chance(&self, reading: R, margin_db: f64) -> f32 {
        let (by_node, log_scale) = self.by_node(reading);
        let weights = &self.nodes_given_step[usize::from(step_of(margin_db))];
        let sum = (by_node.iter().zip(weights)).fold(f32x8::ZERO, |sum, (&a, &b)| sum + a * b);
        sum.reduce_add().ln() + log_scale
    }

    /// The chance of a reading at each of the map's margins, up to a factor.
    pub fn by_step(&self, reading: R) -> ByStep {
        let (by_node, _) = self.by_node(reading);
        let mut sums = [f32x8::ZERO; STEPS / 8];
        let chances = by_node.iter().flat_map(|chunk| chunk.to_array());
        for (chance, weights) in chances
            .zip(&self.steps_by_node)
            .filter(|(chance, _)| *chance > 1e-5)
        {
            for (sum, &weight) in sums.iter_mut().zip(weights) {
                *sum += weight * chance;
            }
        }
        sums
    }

    /// How far `reading` moves the mean of a Gaussian prior on the margin, and its variance then.
    pub fn infer(&self, reading: R, prior_db: f64, prior_variance_db2: f64) -> (f64, f64) {
        let (by_node, _) = self.by_node(reading);
        let prior_db = prior_db.clamp(LOWEST_DB + 6.0, margin_db_of(STEPS) - 6.0);
        let mut offset_db = lanes::<1>(|node| node_db(node) - prior_db)[0];
        let mut sums = [f32x8::ZERO; 3];
        for chance in by_node {
            let log_prior = offset_db * offset_db * (-0.5 / prior_variance_db2) as f32;
            let weight = chance * log_prior.max(f32x8::splat(-40.0)).exp();
            sums = [
                sums[0] + weight,
                sums[1] + weight * offset_db,
                sums[2] + weight * offset_db * offset_db,
            ];
            offset_db += f32x8::splat(16.0 * STEP_DB as f32);
        }
        let [total, first, second] = sums.map(|sum| f64::from(sum.reduce_add()));
        (first / total, second / total - (first / total).powi(2))
    }

    /// The margin that a reading points to by itself, within those that readings resolve.
    pub fn margin_db(&self, reading: R) -> f64 {
        let (least_db, most_db) = R::RESOLVED_DB;
        let middle_db = f64::midpoint(least_db, most_db);
        let (shift_db, _) = self.infer(reading, middle_db, (most_db - middle_db).powi(2));
        (middle_db + shift_db).clamp(least_db, most_db)
    }
}

#[cfg(test)]
mod tests {
    use super::super::tests::scan;
    use super::*;
    use crate::Point;
    use crate::tests::{ROOM, World};

    #[test]
    fn the_table_of_all_steps_agrees_with_each_step_alone() {
        let likelihood = Likelihood::new(Noise::default());
        for (_, reading) in scan(&mut World::new(&ROOM, 1), Point::new(1.0, 1.0), 0.0).heard {
            let chances: Vec<f32> = likelihood
                .by_step(reading)
                .iter()
                .flat_map(|it| it.to_array())
                .collect();
            let scale = likelihood.best_log_chance(reading);
            for (step, chance) in chances.into_iter().enumerate() {
                let alone = (likelihood.log_chance(reading, margin_db_of(step)) - scale).exp();
                assert!((alone - chance).abs() < 1e-4, "step {step}");
            }
        }
    }
}
