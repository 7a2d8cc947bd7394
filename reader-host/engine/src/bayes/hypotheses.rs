//! Weighs the fitted map against the rough ones, and gives a fix that allows for each.

use super::curves::Curves;
use super::gain::Gain;
use super::map_set::MapSet;
use super::posterior::Posterior;
use super::search::search;
use crate::statistics::decayed_share;
use crate::{COVERAGE, Fix, Point};

/// One window counts for no more than these log odds, so that the next few can undo it.
const MOST_LOG_ODDS: f64 = 9.0;
/// How long a window's odds last. A tag that walks out is 2 m off by then.
const MEMORY_S: f64 = 2.5;
/// A tag is outside from this chance on. Each false report is an error of metres, so below it the
/// fix stays on the floor, and its radius reaches out.
const OUTSIDE_CHANCE: f64 = 0.92;
/// A tag that is outside may be behind a wall, so its gain is known no better than this.
const OUTSIDE_GAIN_SPREAD_DB: f64 = 2.0;
/// The surroundings' prior is set high for windows with enough packets to overturn it. A window
/// with fewer attempts than this cannot, and gets only a share of that prior.
const DECISIVE_ATTEMPTS: f64 = 9.0;
/// The share of one place's log odds, for the rough floor and the surroundings, that holds at the
/// next place, and the most that it may come to. A tag seldom jumps from one map to another.
const CARRIED_SHARES: [f64; 2] = [0.4, 0.7];
const MOST_CARRIED: [f64; 2] = [1.5, 2.5];
/// A tag this near the border may be about to leave, so its being inside says nothing of its next
/// place. From twice as far, it counts in full.
const NEAR_BORDER_M: f64 = 1.0;
/// Halvings in the search for a radius, which leave it within a 250th of the widest.
const BISECTIONS: usize = 8;

/// The log odds, against the fitted map, that the rough floor and the surroundings hold a tag.
#[derive(Clone, Copy)]
pub struct Odds([f64; 2]);

impl Odds {
    /// Those of a window that nothing speaks against.
    pub const NONE: Self = Self([-MOST_LOG_ODDS; 2]);
    /// Those that say nothing.
    pub const EVEN: Self = Self([0.0; 2]);

    /// Moves towards the odds of a window `elapsed_s` later. They are averaged and not summed,
    /// since the windows of one place repeat its errors.
    pub fn follow(&mut self, latest: Self, elapsed_s: f64) {
        let share = decayed_share(elapsed_s, MEMORY_S);
        for (own, latest) in self.0.iter_mut().zip(latest.0) {
            *own += share * (latest - *own);
        }
    }

    /// What the odds of a place `depth_m` inside the floor say of the tag's next place. They only
    /// ever speak for the fitted map: a tag that comes back in shows that by itself.
    pub fn carried(self, depth_m: f64) -> Self {
        let [floor, beyond] =
            [0, 1].map(|map| (CARRIED_SHARES[map] * self.0[map]).clamp(-MOST_CARRIED[map], 0.0));
        Self([
            floor,
            beyond * (depth_m / NEAR_BORDER_M - 1.0).clamp(0.0, 1.0),
        ])
    }

    /// These odds with `share` of other evidence.
    pub fn with(self, other: Self, share: f64) -> Self {
        Self([0, 1].map(|map| self.0[map] + share * other.0[map]))
    }

    /// The chances of the fitted map, the rough floor and the surroundings.
    fn chances(self) -> [f64; 3] {
        let odds = [1.0, self.0[0].exp(), self.0[1].exp()];
        odds.map(|it| it / odds.iter().sum::<f64>())
    }

    /// Whether the rough maps are under half as likely as it takes to widen a radius.
    pub fn is_negligible(self) -> bool {
        self.chances()[0] > f64::midpoint(COVERAGE, 1.0)
    }

    /// Whether the tag is on the floor, as far as anything is to be learnt from it.
    pub fn is_on_floor(self) -> bool {
        self.chances()[2] < 0.5
    }
}

/// What the rough maps make of a window.
pub struct Alternatives {
    floor: Option<Posterior>,
    surroundings: Posterior,
    pub odds: Odds,
}

impl Alternatives {
    /// `curves` holds a window, of so many `attempts`, for the rough maps, and `own` is what the
    /// fitted map made of it.
    pub fn new(maps: &MapSet, curves: &Curves, attempts: f64, gain: Gain, own: &Posterior) -> Self {
        let on = |map, gain| Posterior::new(search(map, curves, gain));
        let floor = maps.rough_floor.as_ref().map(|map| on(map, gain));
        let surroundings = on(&maps.surroundings, gain.at_least(OUTSIDE_GAIN_SPREAD_DB));
        let log_odds = [
            floor
                .as_ref()
                .map_or(f64::NEG_INFINITY, Posterior::log_chance),
            surroundings.log_chance() + (attempts / DECISIVE_ATTEMPTS).min(1.0).ln(),
        ]
        .map(|it| it - own.log_chance());
        let excess = (log_odds[0].max(log_odds[1]) - MOST_LOG_ODDS).max(0.0);
        Self {
            floor,
            surroundings,
            odds: Odds(log_odds.map(|it| (it - excess).max(-MOST_LOG_ODDS))),
        }
    }

    /// The fitted map's `fix` with a radius that reaches whatever else is likely, or else a fix
    /// beyond the floor.
    pub fn amend(&self, fix: Fix, odds: Odds, own: &Posterior, maps: &MapSet) -> Fix {
        let [fitted_chance, floor_chance, beyond_chance] = odds.chances();
        let mut parts = vec![(beyond_chance, &self.surroundings)];
        parts.extend(self.floor.as_ref().map(|floor| (floor_chance, floor)));
        if beyond_chance < OUTSIDE_CHANCE {
            let radius_m = fix.radius_m.max(reach_m(fix.position, &parts));
            return Fix::new(fix.position, radius_m);
        }
        parts.push((fitted_chance, own));
        // The middle of a ring of likely places around the floor is no place to report.
        let position = Some(self.surroundings.estimate().position)
            .filter(|&median| maps.floor.confine(median) != median)
            .unwrap_or_else(|| self.surroundings.mode());
        let radius_m = reach_m(position, &parts).hypot(self.surroundings.evidence.cell_size.x_m);
        Fix {
            outside: maps.floor.outline.is_some(),
            ..Fix::new(position, radius_m)
        }
    }
}

/// The distance from `centre` beyond which posteriors with these chances hold 5% in all.
fn reach_m(centre: Point, parts: &[(f64, &Posterior)]) -> f64 {
    let allowed = 1.0 - COVERAGE;
    if parts.iter().map(|(chance, _)| chance).sum::<f64>() <= allowed {
        return 0.0;
    }
    let farthest_m = parts.iter().map(|(_, part)| part.farthest_m(centre));
    let (mut too_short_m, mut enough_m) = (0.0, farthest_m.fold(0.0, f64::max));
    for _ in 0..BISECTIONS {
        let middle_m = f64::midpoint(too_short_m, enough_m);
        let beyond =
            (parts.iter()).map(|(chance, part)| chance * part.share_beyond(centre, middle_m));
        if beyond.sum::<f64>() > allowed {
            too_short_m = middle_m;
        } else {
            enough_m = middle_m;
        }
    }
    enough_m
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_stray_window_leaves_a_tag_inside_and_a_few_take_it_out() {
        let (mut odds, outside) = (Odds::NONE, Odds([-MOST_LOG_ODDS, MOST_LOG_ODDS]));
        odds.follow(outside, 1.0);
        assert!(odds.is_on_floor());
        (0..2).for_each(|_| odds.follow(outside, 1.0));
        assert!(odds.chances()[2] > OUTSIDE_CHANCE);
    }

    #[test]
    fn only_a_place_well_inside_speaks_for_the_next() {
        assert_eq!(Odds::NONE.carried(0.5).0[1], 0.0);
        assert_eq!(Odds::NONE.carried(5.0).0, MOST_CARRIED.map(|it| -it));
        assert_eq!(Odds([MOST_LOG_ODDS; 2]).carried(5.0).0, Odds::EVEN.0);
    }
}
