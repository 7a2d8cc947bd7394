//! What `bayes` learns of a floor, whatever the kind of radio.

use super::calibration::Calibration;
use super::gain::Gain;
use super::link::LinkReading;
use super::map::RadioMap;

#[derive(Debug)]
pub struct Fitted {
    pub map: RadioMap,
    pub is_surveyed: bool,
    pub gain_spread_db: f64,
    pub calibration: Calibration,
}

impl Fitted {
    /// What is known of the gain of a tag that has not been seen.
    pub fn new_gain<R: LinkReading>(&self) -> Gain {
        let gain = Gain::unlearnt(self.gain_spread_db);
        if self.is_surveyed {
            gain
        } else {
            gain.no_weaker_than(R::HARDWARE.least_gain_db)
        }
    }
}
