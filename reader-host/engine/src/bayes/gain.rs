//! How far one tag's radio is from the one that surveyed the site.

/// A tag's gain changes this much from window to window, as it turns or is covered.
const JITTER_DB: f64 = 0.3;
/// The error of the gain found at one place, where fading passes for gain.
const PLACE_ERROR_DB: f64 = 2.0;
/// The gain is the mean over about this many places, so that it can still follow a slow change.
const MOST_PLACES: f64 = 30.0;
/// The standard deviation of the light tail below [`Gain::no_weaker_than`]. With a heavy one, a tag
/// far outside would pass for a weak one inside.
const TOO_WEAK_DB: f64 = 3.25;

/// The gains of tags of different makes have this standard deviation.
const MAKES_DB: f64 = 7.0;
/// A gain that is measured with no help from what is expected of it errs by this much at one place.
const MEASURED_ERROR_DB: f64 = 1.3;
/// The mean of this many windows is half as good as that of a long stay.
const HALF_PLACE_WINDOWS: f64 = 2.0;
/// A prior this wide hardly pulls a measurement, and still needs only one search.
pub const OPEN_SPREAD_DB: f64 = 4.4;

/// A belief with heavy tails: most radios are near nominal, and a few are far off.
#[derive(Clone, Copy, Debug)]
pub struct Gain {
    pub mean_db: f64,
    /// How many places the mean is worth, the prior included.
    places: f64,
    /// Below this the tail is no longer heavy.
    least_db: f64,
}

impl Gain {
    /// For a new tag, whose gain is usually within `spread_db` of nominal.
    pub fn unlearnt(spread_db: f64) -> Self {
        Self {
            mean_db: 0.0,
            least_db: f64::MIN,
            places: (PLACE_ERROR_DB / spread_db).powi(2),
        }
    }

    /// The same belief, but that gains far below `least_db` are ruled out.
    pub fn no_weaker_than(self, least_db: f64) -> Self {
        Self { least_db, ..self }
    }

    /// The same mean, known only to within `spread_db` or as well as before, whichever is worse.
    pub fn at_least(self, spread_db: f64) -> Self {
        Self {
            places: self.places.min(Self::unlearnt(spread_db).places),
            ..self
        }
    }

    /// The same mean, known to within `spread_db` or as well as before, whichever is better.
    pub fn at_most(self, spread_db: f64) -> Self {
        Self {
            places: self.places.max(Self::unlearnt(spread_db).places),
            ..self
        }
    }

    /// The belief about one window, which was found to have `gain_db`.
    pub fn found(self, gain_db: f64) -> Self {
        self.weighing(gain_db, 1.0)
    }

    /// The belief once so many windows at one more place have been measured to have `gain_db`.
    pub fn measured(self, gain_db: f64, windows: f64) -> Self {
        self.weighing(gain_db, windows / (windows + HALF_PLACE_WINDOWS))
    }

    fn weighing(self, gain_db: f64, worth: f64) -> Self {
        let places = (self.places + worth).min(MOST_PLACES);
        Self {
            places,
            mean_db: self.mean_db + worth * (gain_db - self.mean_db) / places,
            ..self
        }
    }

    /// What to believe of a tag that has been measured to have this gain. With these odds it is of
    /// any make, and otherwise of the surveying tag's, within `same_db`. Knowing the gain saves
    /// a tenth of the error, but taking it as known when it is 5 dB off adds half.
    pub fn allowing_for_makes(self, same_db: f64, other_odds: f64) -> Self {
        let error_db2 = MEASURED_ERROR_DB.powi(2) / self.places;
        let [same, other] = [(same_db, 1.0), (MAKES_DB, other_odds)].map(|(spread_db, odds)| {
            let total_db2 = spread_db * spread_db + error_db2;
            let (chance, kept) = (
                odds * (-0.5 * self.mean_db.powi(2) / total_db2).exp() / total_db2.sqrt(),
                1.0 - error_db2 / total_db2,
            );
            (chance, kept * self.mean_db, kept * error_db2)
        });
        let share = other.0.max(f64::MIN_POSITIVE) / (same.0 + other.0).max(f64::MIN_POSITIVE);
        let gap_db = other.1 - same.1;
        let variance_db2 =
            same.2 + share * (other.2 - same.2) + share * (1.0 - share) * gap_db * gap_db;
        Self {
            mean_db: same.1 + share * gap_db,
            ..Self::unlearnt(variance_db2.sqrt().min(OPEN_SPREAD_DB))
        }
    }

    /// How far the next window's gain usually is from the mean.
    pub fn spread_db(self) -> f64 {
        (PLACE_ERROR_DB.powi(2) / self.places + JITTER_DB.powi(2)).sqrt()
    }

    /// Minus the log density at `gain_db`, up to a constant: Student's t with 2 degrees of freedom.
    pub fn surprise(self, gain_db: f64) -> f64 {
        let too_weak = ((self.least_db - gain_db) / TOO_WEAK_DB).max(0.0);
        1.5 * (0.5 * ((gain_db - self.mean_db) / self.spread_db()).powi(2)).ln_1p()
            + 0.5 * too_weak * too_weak
    }

    /// Takes in the gain found at one more place. More windows at one place would teach nothing,
    /// since its fading repeats.
    pub fn learn(&mut self, gain_db: f64) {
        *self = self.found(gain_db);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_measured_gain_is_taken_for_noise_when_small_and_for_another_make_when_large() {
        let believed = |gain_db| {
            Gain::unlearnt(12.0)
                .measured(gain_db, 20.0)
                .allowing_for_makes(1.0, 0.4)
        };
        assert!(believed(1.0).mean_db < 0.5 && believed(1.0).spread_db() < 1.0);
        assert!(believed(-9.0).mean_db < -8.0 && believed(-9.0).spread_db() < 1.5);
        assert!(believed(1e3).mean_db.is_finite());
    }

    #[test]
    fn a_steady_gain_is_learnt_and_never_known_exactly() {
        let mut gain = Gain::unlearnt(0.6);
        let first = gain.surprise(4.0);
        (0..200).for_each(|_| gain.learn(4.0));
        assert!((gain.mean_db - 4.0).abs() < 0.01 && gain.surprise(4.0) < 0.01 * first);
        assert!(gain.spread_db() > JITTER_DB && gain.at_least(2.0).spread_db() > 2.0);
    }

    #[test]
    fn only_the_weak_tail_can_be_made_light() {
        let heavy = Gain::unlearnt(4.0);
        let bounded = heavy.no_weaker_than(-5.0);
        assert_eq!(bounded.surprise(20.0), heavy.surprise(-20.0));
        assert!(bounded.surprise(-20.0) > heavy.surprise(-20.0) + 10.0);
    }
}
