//! How a link's margin turns into counts.
//!
//! The *margin* is how many dB the median packet at 0 dBm arrives above the receiver's threshold.
//! In one window the margin lies off the map's by an error that all its packets share. Each sweep
//! then fades on its own, and is heard at the levels that its margin pays for, unless it is lost.

use std::array;

use serde::{Deserialize, Serialize};
use wide::f32x8;

use super::outcomes::{OUTCOMES, Outcomes};

/// The lowest margin told apart; anything weaker is silent.
pub const LOWEST_DB: f64 = -24.0;
/// The step between the margins that a map holds.
pub const STEP_DB: f64 = 0.5;
/// How many margins a map tells apart. Above them everything is heard.
pub const STEPS: usize = 128;
/// A window's own margin is integrated out over every second step.
const NODES: usize = STEPS / 2;

const LEVEL_STEP_DB: f64 = 6.0;
/// The chance of an outcome that the margin cannot explain.
const STRAY: f64 = 1e-3;
/// This share of windows are three times further off the map, as when a person blocks the link.
const BLOCKED_SHARE: f64 = 0.03;

/// A value for each integration node.
type ByNode = [f32x8; NODES / 8];
/// A value for each of a map's margins.
pub type ByStep = [f32x8; STEPS / 8];

/// The map's step nearest to a margin.
pub fn step_of(margin_db: f64) -> u8 {
    ((margin_db - LOWEST_DB) / STEP_DB + 0.5).clamp(0.0, (STEPS - 1) as f64) as u8
}

/// The margin of one of the map's steps.
pub fn margin_db_of(step: usize) -> f64 {
    LOWEST_DB + STEP_DB * step as f64
}

fn lanes<const N: usize>(value: impl Fn(usize) -> f64) -> [f32x8; N] {
    array::from_fn(|chunk| f32x8::from_array(array::from_fn(|lane| value(8 * chunk + lane) as f32)))
}

/// The site's noise, shared by all links.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Noise {
    /// The scale of the fading from sweep to sweep.
    pub fading_db: f64,
    /// The fading's shape, a generalised logistic: 1 is symmetric, and towards 0 it is Rayleigh's.
    pub symmetry: f64,
    /// The chance that a sweep is lost whatever its margin.
    pub loss: f64,
    /// The standard deviation of a window's margin about the map.
    pub window_db: f64,
}

impl Default for Noise {
    /// Indoor values, for a site with no survey and to start a fit from.
    fn default() -> Self {
        Self {
            fading_db: 2.8,
            symmetry: 0.4,
            loss: 0.02,
            window_db: 3.0,
        }
    }
}

impl Noise {
    /// The chance that a sweep with this margin is not faded out.
    fn survives(self, margin_db: f64) -> f64 {
        let at_median = self.symmetry.exp2() - 1.0;
        (1.0 + at_median * (-margin_db / self.fading_db).exp()).powf(-self.symmetry.recip())
    }

    fn chances(self, margin_db: f64) -> [f64; OUTCOMES] {
        let at_least = |levels: usize| match levels {
            0 => 1.0,
            OUTCOMES => 0.0,
            _ => (1.0 - self.loss) * self.survives(margin_db - LEVEL_STEP_DB * (levels - 1) as f64),
        };
        let at_least: [f64; OUTCOMES + 1] = array::from_fn(at_least);
        array::from_fn(|levels| {
            (at_least[levels] - at_least[levels + 1] + STRAY) / (1.0 + OUTCOMES as f64 * STRAY)
        })
    }

    /// The density, up to a factor, of a window's margin at `off_db` from the map's.
    fn window_density(self, off_db: f64) -> f64 {
        let bell = |width: f64| (-0.5 * (off_db / self.window_db / width).powi(2)).exp() / width;
        // The floor keeps products of these clear of subnormal numbers, which are slow.
        (1.0 - BLOCKED_SHARE) * bell(1.0) + BLOCKED_SHARE * bell(3.0) + 1e-12
    }

    /// Below this margin a link is as good as never heard.
    pub fn inaudible_db(self) -> f64 {
        let mut margins_db = (0..STEPS).map(margin_db_of);
        let faint_db = margins_db.find(|&margin_db| self.survives(margin_db) > 0.01);
        faint_db.unwrap_or(LOWEST_DB) - 2.0 * self.window_db
    }
}

/// [`Noise`], tabulated.
pub struct Likelihood {
    log_chances: [ByNode; OUTCOMES],
    /// For each of the map's margins, the chance of each node.
    nodes_given_step: Vec<ByNode>,
    /// The same, transposed.
    steps_by_node: Vec<ByStep>,
}

impl Likelihood {
    pub fn new(noise: Noise) -> Self {
        let chances: [_; NODES] = array::from_fn(|node| noise.chances(margin_db_of(2 * node)));
        let density: [f64; STEPS] =
            array::from_fn(|apart| noise.window_density(apart as f64 * STEP_DB));
        let weight = |step: usize, node: usize| density[step.abs_diff(2 * node)];
        let totals: [f64; STEPS] =
            array::from_fn(|step| (0..NODES).map(|node| weight(step, node)).sum());
        let chance = |step: usize, node: usize| weight(step, node) / totals[step];
        Self {
            log_chances: array::from_fn(|outcome| lanes(|node| chances[node][outcome].ln())),
            nodes_given_step: (0..STEPS)
                .map(|step| lanes(|node| chance(step, node)))
                .collect(),
            steps_by_node: (0..NODES)
                .map(|node| lanes(|step| chance(step, node)))
                .collect(),
        }
    }

    fn logs_by_node(&self, outcomes: Outcomes) -> ByNode {
        let draws = outcomes.draws();
        array::from_fn(|chunk| {
            let terms = draws.iter().zip(&self.log_chances);
            terms.fold(f32x8::ZERO, |sum, (&draws, logs)| sum + logs[chunk] * draws)
        })
    }

    /// The log chance of the outcomes at the margin that suits them best, up to a constant that
    /// depends on the outcomes alone.
    pub fn best_log_chance(&self, outcomes: Outcomes) -> f32 {
        highest(&self.logs_by_node(outcomes))
    }

    /// The chance of the outcomes at each node, as a share of the highest, and the log of that.
    fn by_node(&self, outcomes: Outcomes) -> (ByNode, f32) {
        let logs = self.logs_by_node(outcomes);
        let highest = highest(&logs);
        (
            logs.map(|log| (log - highest).max(f32x8::splat(-40.0)).exp()),
            highest,
        )
    }

    /// The log chance of a window's outcomes where the map says `margin_db`, up to a constant that
    /// depends on the outcomes alone.
    pub fn log_chance(&self, outcomes: Outcomes, margin_db: f64) -> f32 {
        let (by_node, log_scale) = self.by_node(outcomes);
        let weights = &self.nodes_given_step[usize::from(step_of(margin_db))];
        let sum = (by_node.iter().zip(weights)).fold(f32x8::ZERO, |sum, (&a, &b)| sum + a * b);
        sum.reduce_add().ln() + log_scale
    }

    /// The chance of a window's outcomes at each of the map's margins, up to a factor.
    pub fn by_step(&self, outcomes: Outcomes) -> ByStep {
        let (by_node, _) = self.by_node(outcomes);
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

    /// How far `outcomes` move the mean of a Gaussian prior on the margin, and its variance then.
    pub fn infer(&self, outcomes: Outcomes, prior_db: f64, prior_variance_db2: f64) -> (f64, f64) {
        let (by_node, _) = self.by_node(outcomes);
        let prior_db = prior_db.clamp(LOWEST_DB + 6.0, margin_db_of(STEPS) - 6.0);
        let mut offset_db = lanes::<1>(|node| margin_db_of(2 * node) - prior_db)[0];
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
}

/// The highest of all lanes.
pub fn highest(chunks: &[f32x8]) -> f32 {
    let by_lane = chunks
        .iter()
        .fold(f32x8::splat(f32::MIN), |most, &chunk| most.fast_max(chunk));
    by_lane.to_array().into_iter().fold(f32::MIN, f32::max)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn expected_outcomes_give_their_margin_back() {
        let noise = Noise::default();
        let likelihood = Likelihood::new(noise);
        for margin_db in [0.0, 7.0, 15.5] {
            let chances = noise.chances(margin_db);
            assert!((chances.iter().sum::<f64>() - 1.0).abs() < 1e-9);
            let outcomes = Outcomes(chances.map(|chance| 48.0 * chance as f32));
            let (shift_db, variance_db2) = likelihood.infer(outcomes, 5.0, 400.0);
            assert!(
                (5.0 + shift_db - margin_db).abs() < 0.4,
                "{margin_db}: {shift_db}"
            );
            assert!(variance_db2 < 4.0);
        }
    }

    #[test]
    fn loss_keeps_silence_possible_near_an_anchor() {
        let log_chance = |loss| {
            Likelihood::new(Noise {
                loss,
                ..Noise::default()
            })
            .log_chance(Outcomes::silence(1.0), 35.0)
        };
        assert!((log_chance(0.3).exp() - 0.3).abs() < 0.01);
        assert!(log_chance(0.0).exp() < 0.01);
    }
}
