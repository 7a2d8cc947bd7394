//! A link's *margin*: how many dB its median packet at full power arrives above the receiver's
//! threshold. Maps hold it in steps, and likelihoods are tabulated over those.

use std::array;

use wide::f32x8;

/// The lowest margin told apart. Anything weaker is silent, however it fades.
pub const LOWEST_DB: f64 = -24.0;
/// The step between the margins that a map holds, which is well below any site's noise.
pub const STEP_DB: f64 = 0.5;
/// How many margins a map tells apart. They fit a byte, and above them everything is heard.
pub const STEPS: usize = 128;
/// A window's own margin is integrated out over every second step, which halves the cost.
pub const NODES: usize = STEPS / 2;

/// A value for each integration node.
pub type ByNode = [f32x8; NODES / 8];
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

/// The margin of one of the integration nodes.
pub fn node_db(node: usize) -> f64 {
    margin_db_of(2 * node)
}

/// The values for the indices from 0 on, eight to a vector.
pub fn lanes<const N: usize>(value: impl Fn(usize) -> f64) -> [f32x8; N] {
    array::from_fn(|chunk| f32x8::from_array(array::from_fn(|lane| value(8 * chunk + lane) as f32)))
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
    fn steps_round_to_the_nearest_margin_and_saturate() {
        assert!((0..STEPS).all(|step| usize::from(step_of(margin_db_of(step) + 0.24)) == step));
        assert_eq!([-1e9, -23.7, 1e9].map(step_of), [0, 1, 127]);
    }
}
