//! A small derivative-free minimiser for a handful of positive settings.

/// Lowers `cost` from `start` by multiplying one setting at a time by each of `factors` in turn,
/// or dividing it, for as long as that helps. Settings stay within their `(least, most)`.
pub fn minimise<const N: usize>(
    start: [f64; N],
    limits: [(f64, f64); N],
    factors: &[[f64; N]],
    cost: impl Fn([f64; N]) -> f64,
) -> [f64; N] {
    let (mut best, mut lowest) = (start, cost(start));
    for factors in factors {
        for (index, (least, most)) in limits.into_iter().enumerate() {
            for factor in [factors[index], factors[index].recip()] {
                let before = best[index];
                loop {
                    let mut trial = best;
                    trial[index] = (best[index] * factor).clamp(least, most);
                    match (trial != best).then(|| cost(trial)) {
                        Some(cost) if cost < lowest => (best, lowest) = (trial, cost),
                        _ => break,
                    }
                }
                if best[index] != before {
                    break;
                }
            }
        }
    }
    best
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_a_minimum_within_the_limits() {
        let cost = |[a, b]: [f64; 2]| (a - 7.0).powi(2) + (b - 0.01).powi(2);
        let [a, b] = minimise([1.0, 1.0], [(0.1, 100.0); 2], &[[2.0; 2], [1.05; 2]], cost);
        assert!((a - 7.0).abs() < 0.2 && b == 0.1, "{a} {b}");
    }
}
