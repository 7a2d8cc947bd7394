//! What is known of a kind of radio before any site is seen.

use super::path_loss::Propagation;

#[derive(Clone, Copy, Debug)]
pub struct Hardware {
    pub propagation: Propagation,
    /// The limits on how far a tag's gain usually is from the surveying tag's. Within them it is
    /// what the survey's own windows show. The prior has heavy tails.
    pub gain_spread_db: (f64, f64),
    /// The odds that a tag is of another make than the surveying one, and may have any gain.
    pub other_make_odds: f64,
    /// How far the errors of a window's links go together, so that each further one counts for less.
    pub link_correlation: f64,
    /// The most that a map's [kernel](super::kriging::Kernel::smoothness) may have.
    pub most_smoothness: f64,
    pub unsurveyed: Unsurveyed,
}

/// What stands in for a survey.
#[derive(Clone, Copy, Debug)]
pub struct Unsurveyed {
    /// The spread of a tag's gain, with the site's own, which is unknown too.
    pub gain_spread_db: f64,
    /// Whether anchors send and hear as tags do, so that their links tell how loud a tag is.
    pub anchors_are_like_tags: bool,
    /// How far the gain that suits one room is from that of another.
    pub gain_drift_db: f64,
    /// A tag that is weaker than this is more likely far outside.
    pub least_gain_db: f64,
    /// Where no gain is too weak, any tag could be a stronger one outside, and every radius would
    /// reach far beyond an outline. These log odds against that take the place of the limit.
    pub outside_log_odds: f64,
    /// Shadowing, walls, each module's gain and a wrong slope all pass for noise.
    pub window_db: f64,
    /// The radius is this many times that of the posterior.
    pub widening: f64,
}
