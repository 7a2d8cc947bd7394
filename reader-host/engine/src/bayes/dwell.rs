//! How long a tag has been in one place, where the same fading and the same map error repeat.

use super::posterior::Estimate;
use crate::Point;
use crate::statistics::decayed_share;

/// A tag has left when it is this many spreads away, and at least [`NEW_PLACE_M`]: the fixes of
/// a tag at rest seldom stray that far.
const NEW_PLACE_SPREADS: f64 = 1.5;
const NEW_PLACE_M: f64 = 1.0;
/// A tag that only passes through a place has left it by now.
const SETTLING_S: f64 = 10.0;

pub struct Dwell {
    /// The mean of the fixes so far.
    centre: Point,
    /// The mean of the gains found so far.
    pub gain_db: f64,
    pub windows: f64,
    pub lasted_s: f64,
}

impl Dwell {
    pub fn begin(position: Point, gain_db: f64) -> Self {
        Self {
            centre: position,
            gain_db,
            windows: 1.0,
            lasted_s: 0.0,
        }
    }

    /// Takes in the next fix. If the tag has left, a new dwell begins and the old one is returned.
    pub fn extend(&mut self, fix: Estimate, gain_db: f64, elapsed_s: f64) -> Option<Self> {
        if self.centre.distance_m(fix.position) > NEW_PLACE_M.max(NEW_PLACE_SPREADS * fix.spread_m)
        {
            return Some(std::mem::replace(self, Self::begin(fix.position, gain_db)));
        }
        self.windows += 1.0;
        self.lasted_s += elapsed_s;
        self.centre = self.centre + (fix.position - self.centre) * self.windows.recip();
        self.gain_db += (gain_db - self.gain_db) / self.windows;
        None
    }

    /// From 0 on arrival towards 1 for a tag at rest.
    pub fn rest_share(&self) -> f64 {
        decayed_share(self.lasted_s, SETTLING_S)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dwell_averages_its_gain_until_the_tag_leaves() {
        let at = |x_m, spread_m| Estimate {
            position: Point::new(x_m, 0.0),
            spread_m,
        };
        let mut dwell = Dwell::begin(Point::default(), 1.0);
        assert!(dwell.extend(at(2.0, 1.5), 3.0, 30.0).is_none() && dwell.rest_share() > 0.9);
        let left = dwell.extend(at(3.0, 0.5), 9.0, 1.0).unwrap();
        assert_eq!(
            (left.gain_db, dwell.gain_db, dwell.rest_share()),
            (2.0, 9.0, 0.0)
        );
    }
}
