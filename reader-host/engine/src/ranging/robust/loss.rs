//! How far to believe a range, given its residual (measured less expected) in standard deviations.
//!
//! An obstacle can only lengthen a path, and often does, so long ranges meet a Cauchy loss that
//! starts to doubt them early. Short ones are faults of the kit, rare but of any size: they meet a
//! Geman-McClure loss, which believes them for longer and then drops them entirely.

/// A range this many standard deviations long gets half its weight, since obstacles are common.
const LONG_KNEE: f64 = 1.5;
/// A range this many standard deviations short gets a quarter of its weight. Noise all but never
/// goes that far.
const SHORT_KNEE: f64 = 4.0;
/// A prior on the tag's height or offset gets half its weight this far from its mean, where a
/// Gaussian would begin to be doubted.
const PRIOR_KNEE: f64 = 2.0;

/// The cost of a range that is simply wrong. It is the same either way and however wrong, so that
/// one wild range never outvotes two good ones.
pub const WILD_COST: f64 = SHORT_KNEE * SHORT_KNEE / 2.0;

/// The share of its full weight that a range gets in reweighted least squares.
pub fn weight(sigmas: f64) -> f64 {
    if sigmas > 0.0 {
        cauchy_weight(sigmas, LONG_KNEE)
    } else {
        cauchy_weight(sigmas, SHORT_KNEE).powi(2)
    }
}

/// The negative log-likelihood that [`weight`] minimises.
pub fn cost(sigmas: f64) -> f64 {
    if sigmas > 0.0 {
        cauchy_cost(sigmas, LONG_KNEE).min(WILD_COST)
    } else {
        WILD_COST * (1.0 - cauchy_weight(sigmas, SHORT_KNEE))
    }
}

/// As [`weight`], for a prior. Its heavy tails let a drone climb, or a tag be badly adjusted.
pub fn prior_weight(sigmas: f64) -> f64 {
    cauchy_weight(sigmas, PRIOR_KNEE)
}

/// As [`cost`], for a prior.
pub fn prior_cost(sigmas: f64) -> f64 {
    cauchy_cost(sigmas, PRIOR_KNEE)
}

fn cauchy_weight(sigmas: f64, knee: f64) -> f64 {
    knee * knee / (knee * knee + sigmas * sigmas)
}

fn cauchy_cost(sigmas: f64, knee: f64) -> f64 {
    -knee * knee / 2.0 * cauchy_weight(sigmas, knee).ln()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn weight_is_the_slope_of_the_cost_over_the_residual() {
        for sigmas in [-20.0, -3.0, -0.2, 0.2, 3.0, 20.0] {
            let slope = |cost: fn(f64) -> f64| (cost(sigmas + 1e-5) - cost(sigmas - 1e-5)) / 2e-5;
            assert!((slope(cost) / sigmas - weight(sigmas)).abs() < 1e-6);
            assert!((slope(prior_cost) / sigmas - prior_weight(sigmas)).abs() < 1e-6);
        }
    }

    #[test]
    fn long_ranges_are_doubted_sooner_and_wild_ones_cost_alike() {
        assert!(weight(3.0) < 0.5 * weight(-3.0));
        assert!((cost(1e4) - cost(-1e4)).abs() < 1e-3);
    }
}
