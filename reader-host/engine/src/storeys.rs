//! Chooses each tag's floor, and has that floor's tracker locate it.
//!
//! Every floor weighs every observation, with the anchors of all floors. A tag at rest repeats its
//! errors, so where two floors fit about equally well, a filter that added up their odds would
//! switch between them for ever. This is a cumulative sum test instead: another floor gains on the
//! tag's own only while it fits clearly better, and takes over when that has lasted.

use crate::tracker::{Handover, Inherited, Tracker};
use crate::tracks::Tracks;
use crate::{AnchorId, Filtering, Fix, FloorName, Layout, NoFix, Observation, Readings, Suspicion};

/// Another floor gains only by as much as its log odds exceed this.
const CLEAR_LEAD: f64 = 1.5;
/// An observation counts for no more than these log odds, which ranges exceed on the right floor.
const MOST_LOG_ODDS: f64 = 15.0;
/// Nor does it add more than this, or this much for each second, so that no one freak moves a tag.
const MOST_GAIN_S: f64 = 4.5;
/// A tag changes floor at this sum of log odds over time. That takes two observations a second
/// apart, or half a second of ranges.
const CONVINCING_S: f64 = 8.0;
/// An observation stands for the time since the one before, but for no longer than this. One that
/// leaves no doubt is then enough for a tag that seldom reports.
const LONGEST_STEP_S: f64 = 3.0;

/// A tag's floor, and the case for another.
#[derive(Clone, Copy)]
struct Choice {
    floor: usize,
    case_s: f64,
}

impl Choice {
    /// Takes in the log-likelihoods of the floors, of which `best` has the highest.
    fn follow(self, logs: &[f64], best: usize, elapsed_s: f64) -> Self {
        let others = (0..logs.len()).filter(|&floor| floor != self.floor);
        let rival = others.map(|floor| logs[floor]).fold(f64::MIN, f64::max);
        let log_odds = (rival - logs[self.floor]).clamp(-MOST_LOG_ODDS, MOST_LOG_ODDS);
        let step_s = elapsed_s.min(LONGEST_STEP_S);
        let gain_s = ((log_odds - CLEAR_LEAD) * step_s).min(MOST_GAIN_S * step_s.max(1.0));
        match (self.case_s + gain_s).max(0.0) {
            case_s if case_s < CONVINCING_S => Self { case_s, ..self },
            _ => Self {
                floor: best,
                case_s: 0.0,
            },
        }
    }
}

/// A tracker for each floor that a model covers.
pub(crate) struct Storeys {
    floors: Vec<(FloorName, Box<dyn Tracker>)>,
    choices: Tracks<Choice>,
}

impl Storeys {
    /// There is at least one floor.
    pub fn new(floors: Vec<(FloorName, Box<dyn Tracker>)>, filtering: Filtering) -> Self {
        Self {
            floors,
            choices: Tracks::new(filtering),
        }
    }

    /// As [`Tracker::locate`], with the floor.
    pub fn locate(
        &mut self,
        observation: &Observation,
        inherited: Inherited,
    ) -> Result<Fix, NoFix> {
        let index = if self.floors.len() > 1 {
            self.choose(observation)
        } else {
            0
        };
        let (floor, tracker) = &mut self.floors[index];
        Ok(Fix {
            floor: *floor,
            ..tracker.locate(observation, inherited)?
        })
    }

    fn choose(&mut self, observation: &Observation) -> usize {
        let silent = self.silent_anchors();
        let weigh = |(_, tracker): &mut (_, Box<dyn Tracker>)| {
            tracker
                .weigh_floor(observation, &silent)
                .filter(|log| log.is_finite())
                .unwrap_or(f64::MIN)
        };
        let logs = Vec::from_iter(self.floors.iter_mut().map(weigh));
        let best = (0..logs.len())
            .rev()
            .max_by(|&a, &b| logs[a].total_cmp(&logs[b]))
            .unwrap_or_default();
        let choice = match self.choices.take(observation) {
            Some((choice, elapsed_s)) => choice.follow(&logs, best, elapsed_s),
            // An observation that no floor can place is no reason to keep to the first.
            None if logs[best] == f64::MIN => return best,
            None => Choice {
                floor: best,
                case_s: 0.0,
            },
        };
        self.choices.store(observation, choice);
        choice.floor
    }

    /// As [`Tracker::hear_links`].
    pub fn hear_links(&mut self, anchor: AnchorId, readings: &Readings) -> bool {
        let floors = self.floors.iter_mut();
        floors.fold(false, |is_kept, (_, it)| {
            it.hear_links(anchor, readings) | is_kept
        })
    }

    /// Each anchor's, by the floor that it stands on.
    pub fn gains_db(&self, layout: &Layout) -> Vec<(AnchorId, f64)> {
        let of_floor = |(floor, tracker): &(FloorName, Box<dyn Tracker>)| {
            let mut gains_db = tracker.gains_db();
            gains_db.retain(|(anchor, _)| layout.anchors[anchor.index()].floor == *floor);
            gains_db
        };
        self.floors.iter().flat_map(of_floor).collect()
    }

    pub fn hand_over(&self, heir: &mut Tracks<Handover>) {
        self.trackers().for_each(|tracker| tracker.hand_over(heir));
    }

    pub fn silent_anchors(&self) -> Vec<AnchorId> {
        without_repeats(self.trackers().flat_map(Tracker::silent_anchors))
    }

    pub fn suspicions(&self) -> Vec<Suspicion> {
        without_repeats(self.trackers().flat_map(Tracker::suspicions))
    }

    fn trackers(&self) -> impl Iterator<Item = &dyn Tracker> {
        self.floors.iter().map(|(_, tracker)| &**tracker)
    }
}

/// What several floors found, each thing once. There are only ever a few.
pub(crate) fn without_repeats<T: PartialEq>(found: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut once = Vec::new();
    for item in found {
        if !once.contains(&item) {
            once.push(item);
        }
    }
    once
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The floor after each observation, where floor 1 leads floor 0 by these log odds.
    fn floors(log_odds: impl IntoIterator<Item = f64>, step_s: f64) -> Vec<usize> {
        let mut choice = Choice {
            floor: 0,
            case_s: 0.0,
        };
        let follow = |log_odds: f64| {
            choice = choice.follow(&[0.0, log_odds], usize::from(log_odds > 0.0), step_s);
            choice.floor
        };
        log_odds.into_iter().map(follow).collect()
    }

    #[test]
    fn one_freak_moves_no_tag_and_two_in_a_row_do() {
        assert_eq!(
            floors([900.0, -5.0, 900.0, 900.0, -900.0], 1.0),
            [0, 0, 0, 1, 1]
        );
    }

    #[test]
    fn a_tag_where_both_floors_fit_stays_for_good() {
        let wavering = [3.0, -1.0, 1.4, 2.0].into_iter().cycle().take(10_000);
        assert!(floors(wavering, 1.0).iter().all(|&floor| floor == 0));
    }

    #[test]
    fn a_tag_that_seldom_reports_needs_one_clear_observation_and_a_fast_one_half_a_second() {
        assert_eq!(floors([3.0, 9.0], 600.0), [0, 1]);
        assert_eq!(floors([900.0; 6], 0.1), [0, 0, 0, 0, 0, 1]);
    }
}
