//! The order of a file's observations, which filters need to be that of each tag's time.

use std::collections::HashMap;

use plils_engine::Sample;

/// An order is wrong if it makes the tags' true paths this many times as long as another does.
const ZIGZAG: f64 = 3.0;

/// Sorts by time, unless each tag's times rise already, or the true positions show that the clock
/// started again at each place.
pub(super) fn put_in_time_order(samples: &mut [Sample]) {
    let goes_back = |(earlier, later): (&Sample, &Sample)| {
        later.observation.time_s.is_some() && time_s(earlier) > time_s(later)
    };
    if !steps(samples.iter()).any(goes_back) {
        return;
    }
    // Newest first. A sort would leave the rounds that share a stamp reversed.
    if !steps(samples.iter().rev()).any(goes_back) {
        samples.reverse();
    }
    let by_time = |a: &Sample, b: &Sample| time_s(a).total_cmp(&time_s(b));
    let mut sorted: Vec<_> = samples.iter().collect();
    sorted.sort_by(|a, b| by_time(a, b));
    if path_m(sorted.into_iter()) <= ZIGZAG * path_m(samples.iter()) {
        samples.sort_by(by_time);
    }
}

fn time_s(sample: &Sample) -> f64 {
    sample.observation.time_s.unwrap_or(f64::NEG_INFINITY)
}

/// Each sample that is not its tag's first, after the one that came before it.
fn steps<'a>(
    samples: impl Iterator<Item = &'a Sample>,
) -> impl Iterator<Item = (&'a Sample, &'a Sample)> {
    let mut latest = HashMap::new();
    samples.filter_map(move |it| Some((latest.insert(&it.observation.tag, it)?, it)))
}

fn path_m<'a>(samples: impl Iterator<Item = &'a Sample>) -> f64 {
    let lengths_m = steps(samples).map(|(from, to)| from.position.distance_m(to.position));
    lengths_m.sum()
}
