//! What `bayes` learns of a floor, whatever the kind of radio.

use super::calibration::Calibration;
use super::gain::Gain;
use super::link::LinkReading;
use super::map::RadioMap;

/// A survey whose gain spreads more than this was made with several makes of tag, or as good as.
const ONE_MAKE_DB: f64 = 2.5;
/// A tag's first search starts from gains as far apart as this. A strong tag in a corner also looks
/// somewhat like a usual one in the middle, where a search from one start would end.
const UNMEASURED_SPREAD_DB: f64 = 12.0;

#[derive(Debug)]
pub struct Fitted {
    pub map: RadioMap,
    pub is_surveyed: bool,
    pub gain_spread_db: f64,
    pub calibration: Calibration,
}

impl Fitted {
    /// Whether the survey knows only one make of tag, where there are many. Each tag's gain is then
    /// measured apart from its fixes.
    pub fn doubts_makes<R: LinkReading>(&self) -> bool {
        R::HARDWARE.other_make_odds > 0.0 && self.gain_spread_db < ONE_MAKE_DB
    }

    /// What is known of the gain of a tag that has not been seen.
    pub fn new_gain<R: LinkReading>(&self) -> Gain {
        let spread_db = if self.doubts_makes::<R>() {
            UNMEASURED_SPREAD_DB
        } else {
            self.gain_spread_db
        };
        let gain = Gain::unlearnt(spread_db);
        if self.is_surveyed {
            gain
        } else {
            gain.no_weaker_than(R::HARDWARE.unsurveyed.least_gain_db)
        }
    }
}
