//! Small statistics that several methods use.

/// The value below which `share` of `values` lie, interpolated, or `None` if there are none.
/// Reorders `values`.
pub fn quantile(values: &mut [f64], share: f64) -> Option<f64> {
    let rank = values.len().checked_sub(1)? as f64 * share;
    let (_, &mut below, rest) = values.select_nth_unstable_by(rank as usize, f64::total_cmp);
    let above = rest.iter().copied().reduce(f64::min).unwrap_or(below);
    Some(below + (above - below) * rank.fract())
}

/// The median of `values`, or `None` if there are none.
pub(crate) fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    quantile(&mut Vec::from_iter(values), 0.5)
}

/// The least value with `share` of the weight at or below it, from `(value, weight)` pairs.
pub(crate) fn weighted_quantile(mut values: Vec<(f64, f64)>, share: f64) -> Option<f64> {
    values.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut remaining = share * values.iter().map(|&(_, weight)| weight).sum::<f64>();
    let reached = values.iter().find(|&&(_, weight)| {
        remaining -= weight;
        remaining <= 0.0
    });
    reached.or(values.last()).map(|&(value, _)| value)
}

/// The mean of `values`, or 0 if there are none.
pub(crate) fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, count) =
        (values.into_iter()).fold((0.0, 0_usize), |(sum, count), it| (sum + it, count + 1));
    sum / count.max(1) as f64
}

/// The mean of `values` and its standard error, or `None` if there are fewer than two.
pub(crate) fn mean_with_error(values: &[f64]) -> Option<(f64, f64)> {
    let (count, mean) = (values.len() as f64, mean(values.iter().copied()));
    let squares: f64 = values.iter().map(|it| (it - mean).powi(2)).sum();
    (count > 1.0).then(|| (mean, (squares / (count - 1.0) / count).sqrt()))
}

/// At most `most` of `items`, evenly spread.
pub(crate) fn thinned<T>(items: &[T], most: usize) -> impl Iterator<Item = &T> {
    items.iter().step_by(items.len().div_ceil(most).max(1))
}

/// What is left of `items` when they are dealt into `folds` parts and part `fold` is held out.
pub(crate) fn outside_fold<T>(items: &[T], fold: usize, folds: usize) -> impl Iterator<Item = &T> {
    let kept = (0..items.len()).filter(move |index| index % folds != fold);
    kept.map(|index| &items[index])
}

/// The share that an exponential decay with the time constant `memory_s` loses in `elapsed_s`.
pub(crate) fn decayed_share(elapsed_s: f64, memory_s: f64) -> f64 {
    -(-elapsed_s / memory_s).exp_m1()
}
