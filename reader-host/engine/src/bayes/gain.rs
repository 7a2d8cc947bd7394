//! How far one tag's radio is from the one that surveyed the site.

/// A tag's gain changes this much from window to window, as it turns or is covered.
const WOBBLE_DB: f64 = 0.3;
/// The error of the gain found at one place, where fading passes for gain.
const PLACE_ERROR_DB: f64 = 2.0;
/// The gain is the mean over about this many places.
const MOST_PLACES: f64 = 30.0;

/// A belief with heavy tails: most radios are near nominal, and a few are far off.
#[derive(Clone, Copy)]
pub struct Gain {
    pub mean_db: f64,
    /// How many places the mean is worth, the prior included.
    places: f64,
}

impl Gain {
    /// For a new tag, whose gain is usually within `spread_db` of nominal.
    pub fn unlearnt(spread_db: f64) -> Self {
        Self {
            mean_db: 0.0,
            places: (PLACE_ERROR_DB / spread_db).powi(2),
        }
    }

    /// How far the next window's gain usually is from the mean.
    pub fn spread_db(self) -> f64 {
        (PLACE_ERROR_DB.powi(2) / self.places + WOBBLE_DB.powi(2)).sqrt()
    }

    /// Minus the log density at `gain_db`, up to a constant: Student's t with 2 degrees of freedom.
    pub fn surprise(self, gain_db: f64) -> f64 {
        1.5 * (0.5 * ((gain_db - self.mean_db) / self.spread_db()).powi(2)).ln_1p()
    }

    /// Takes in the gain found at one more place. More windows at one place would teach nothing,
    /// since its fading repeats.
    pub fn learn(&mut self, gain_db: f64) {
        self.places = (self.places + 1.0).min(MOST_PLACES);
        self.mean_db += (gain_db - self.mean_db) / self.places;
    }
}
