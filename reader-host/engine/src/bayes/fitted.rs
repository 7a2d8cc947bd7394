//! What `bayes` learns of a site, whatever the kind of radio.

use super::calibration::Calibration;
use super::gain::Gain;
use super::map::RadioMap;

/// How far a tag's gain usually is from the surveying tag's. The prior's tails cover the 4 dB that
/// the datasheet allows.
pub const GAIN_SPREAD_DB: f64 = 0.6;
/// With no survey, the site's own gain is unknown too. The prior's tails cover amplified modules.
pub const UNSURVEYED_GAIN_SPREAD_DB: f64 = 4.4;
/// A site much weaker than this would hardly work, so such a tag is more likely far outside.
const UNSURVEYED_LEAST_GAIN_DB: f64 = -5.0;

#[derive(Debug)]
pub struct Fitted {
    pub map: RadioMap,
    pub is_surveyed: bool,
    pub gain_spread_db: f64,
    pub calibration: Calibration,
}

impl Fitted {
    /// What is known of the gain of a tag that has not been seen.
    pub fn new_gain(&self) -> Gain {
        let gain = Gain::unlearnt(self.gain_spread_db);
        if self.is_surveyed {
            gain
        } else {
            gain.no_weaker_than(UNSURVEYED_LEAST_GAIN_DB)
        }
    }
}
