//! Whether a tag is inside the site's outline or beyond it.
//!
//! A tag by a wall has a stray `outside` fix now and then, and one that has left has a stray fix
//! inside. So the side changes only when fixes of the other side have gathered a lead.

use std::time::Duration;

/// The lead, in seconds of fixes, that changes the side. Fixes that come fast stray together.
const CONVINCING_S: f64 = 3.0;
/// The fewest fixes in that lead, by the time between them. If one fix in fifty strays, each of
/// these is met by chance less than twice a day.
const FEWEST_FIXES: [(Duration, f64); 3] = [
    (Duration::from_secs(30), 2.0),
    (Duration::from_secs(2), 3.0),
    (Duration::ZERO, 4.0),
];

/// Until the lead has this share, about a second of fixes, they are taken for strays.
const STRAY_LEAD: f64 = 0.3;

/// What a fix does to the side.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    /// It is among the first to speak against the side.
    Stray,
    Stays,
    Changes,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Side {
    pub outside: bool,
    /// The other side's lead, as a share of what it needs.
    cusum: f64,
}

impl Side {
    pub fn update(&mut self, outside: bool, elapsed: Duration) -> Verdict {
        let fewest = FEWEST_FIXES.iter().find(|(gap, _)| elapsed >= *gap);
        let most = fewest.map_or(1.0, |(_, fixes)| fixes.recip());
        let weight = (elapsed.as_secs_f64() / CONVINCING_S).min(most);
        let before = self.cusum;
        if outside == self.outside {
            self.cusum = (before - weight).max(0.0);
            return Verdict::Stays;
        }
        self.cusum += weight;
        // Thirds do not add up exactly.
        if self.cusum > 0.999 {
            (self.outside, self.cusum) = (outside, 0.0);
            Verdict::Changes
        } else if before < STRAY_LEAD {
            Verdict::Stray
        } else {
            Verdict::Stays
        }
    }
}
