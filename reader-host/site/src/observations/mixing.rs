//! Notices several tags in a file that does not tell them apart.
//!
//! A filter that is given two tags in turn follows one, with a radius that reaches the other.
//! What marks the tag differs from logger to logger, so it is the ranges that are looked at.

use plils_engine::{Observation, Range, quantile};

/// Most ranges differ by more than this between two places, and none does at one.
const APART_M: f64 = 0.7;
/// No tag goes to another place and back within this time, again and again.
const RETURN_S: f64 = 3.0;
/// How many rounds of other tags may lie between two of one.
const ROUNDS_BETWEEN: usize = 16;
/// Spikes make a few returns. A second tag at a tenth of the first's rate makes more than these.
const LEAST_RETURNS: usize = 5;
const LEAST_RETURN_SHARE: f64 = 0.1;

/// Whether rounds that are taken for one tag's keep jumping between places.
pub fn are_of_several_tags<'a>(rounds: impl IntoIterator<Item = &'a Observation>) -> bool {
    let rounds: Vec<_> = rounds.into_iter().collect();
    let returns = (1..rounds.len()).filter(|&index| {
        let (this, earlier) = (rounds[index], rounds[..index - 1].iter().rev());
        let is_recent = |old: &&&Observation| {
            (this.time_s.zip(old.time_s)).is_some_and(|(now, then)| now - then <= RETURN_S)
        };
        let mut recent = earlier.take(ROUNDS_BETWEEN).take_while(is_recent);
        let step_m = changes_m(rounds[index - 1], this);
        // An obstacle only lengthens ranges, whereas another place is nearer to some anchor.
        step_m.iter().any(|&it| it > APART_M)
            && step_m.iter().any(|&it| it < -APART_M)
            && size_m(step_m, 1.0 / 3.0).is_some_and(|it| it > APART_M)
            && recent.any(|old| size_m(changes_m(this, old), 1.0).is_some_and(|it| it < APART_M))
    });
    let returns = returns.count();
    returns >= LEAST_RETURNS && returns as f64 > LEAST_RETURN_SHARE * rounds.len() as f64
}

/// What this share of the changes come to at most, if there are two.
fn size_m(changes_m: Vec<f64>, share: f64) -> Option<f64> {
    let mut sizes_m: Vec<_> = changes_m.into_iter().map(f64::abs).collect();
    quantile(&mut sizes_m, share).filter(|_| sizes_m.len() >= 2)
}

/// How each range that two rounds have in common changes from `a` to `b`.
fn changes_m(a: &Observation, b: &Observation) -> Vec<f64> {
    let (a, b) = (a.readings.ranges().zip(b.readings.ranges())).unwrap_or_default();
    let change_m = |a: &Range| Some(b.iter().find(|b| b.anchor == a.anchor)?.range_m - a.range_m);
    a.iter().filter_map(change_m).collect()
}
