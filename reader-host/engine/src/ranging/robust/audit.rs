//! Judges the list of anchors by the rounds of tags whose places are not known.
//!
//! One round from each place that tags have lately been is kept, since the rounds of one place
//! repeat its errors. A mistake is tried by solving them all again with that mistake put right.

use std::collections::VecDeque;
use std::sync::Arc;

use super::consistency::{credible_offset_m, inconsistency_m, unmatched_m};
use super::loss::WILD_COST;
use super::model::Robust;
use super::round::{HEIGHT, OFFSET, Pose, Round, position};
use super::search::{RIVAL_COST, locate, search};
use crate::audit::{Backoff, Fault, Measurements, Recovery, diagnose, keep_latest};
use crate::layout::Station;
use crate::ranging::ranges::MIN_RANGES;
use crate::ranging::survey_audit::{RangeSample, multilaterate};
use crate::statistics::median;
use crate::{AnchorId, Point, Range, Suspicion, quantile};

/// Rounds are kept from this many places for each anchor, within bounds that leave a small site
/// enough to judge by and keep a diagnosis on a large one affordable.
const PLACES_PER_ANCHOR: usize = 4;
const PLACES: (usize, usize) = (32, 192);
/// Two rounds are from one place if their fixes, or else their ranges, differ by less than this.
/// Such rounds meet the same obstacles.
const SAME_PLACE_M: f64 = 0.7;
/// An inconsistency of this size is gross: obstacles seldom cause it.
const GROSS_M: f64 = 1.0;
/// A gross inconsistency is lasting after this many examined rounds, which spikes do not last for.
const LASTING_ROUNDS: u32 = 8;
/// An inconsistency is a spike if it is this many times that of one of the tag's last rounds.
const SPIKE_RATIO: f64 = 3.0;
/// A place of lasting gross inconsistency counts as this many places, so that a resting tag is
/// believed.
const LASTING_WEIGHT: f64 = 4.0;
/// A convincing correction saves this many nats at each place, an eighth of a wild range.
const SAVING_PER_PLACE: f64 = 1.0;
/// It also saves this share of what each spare range still costs, as noisy ranges fit anything a
/// little.
const SAVING_PER_MISFIT: f64 = 0.6;
/// It saves this many nats besides, which chance gives at a few places.
const SAVING_BY_CHANCE: f64 = 12.0;
/// What each number that is fitted must save on top of that.
const SAVING_PER_FITTED: f64 = 3.0;
/// What a spare range costs on a sound site, which no correction can save.
const USUAL_COST_PER_SPARE: f64 = 0.5;
/// An antenna delay or a thin wall passes for a smaller displacement.
const LEAST_DISPLACEMENT_M: f64 = 0.5;
/// Delays that differ from anchor to anchor add this many of their standard deviations to that.
const DISPLACEMENT_PER_UNMATCHED: f64 = 3.0;
/// Where a site's ranges mostly disagree, those that agree do so by luck. So every radius is at
/// least this many times the inconsistency that this share of places stay within, once there are
/// enough.
const RADIUS_PER_INCONSISTENCY: f64 = 3.0;
const USUAL_SHARE: f64 = 0.65;
const PLACES_TO_BE_USUAL: usize = 5;
/// The tags' usual offset is the median at this many places, and single tags differ by this much.
const PLACES_FOR_OFFSET: usize = 9;
const OFFSET_SIGMA_M: f64 = 0.06;

/// What one tag's examined rounds have shown lately.
#[derive(Clone, Copy, Default)]
pub struct Record {
    /// The inconsistencies of the last ones, latest first.
    inconsistencies_m: [f64; 2],
    /// How many in a row were in gross inconsistency.
    streak: u32,
}

impl Record {
    /// Adds a round, and says whether its inconsistency is a spike. Wrong anchors give a lasting
    /// one.
    fn add(&mut self, inconsistency_m: f64, sigma_m: f64) -> bool {
        let [last_m, before_m] = self.inconsistencies_m;
        self.inconsistencies_m = [inconsistency_m, last_m];
        self.streak = if inconsistency_m >= GROSS_M {
            self.streak.saturating_add(1)
        } else {
            0
        };
        inconsistency_m > SPIKE_RATIO * (last_m.min(before_m) + sigma_m)
    }
}

struct Place {
    ranges: Vec<Range>,
    /// The fix of its first round. If it followed later ones, a slow tag would drag it along.
    position: Option<Point>,
    weight: f64,
    inconsistency_m: f64,
}

pub struct Audit {
    model: Arc<Robust>,
    /// Oldest first.
    places: VecDeque<Place>,
    capacity: usize,
    backoff: Backoff,
    recovery: Recovery,
    suspicions: Vec<Suspicion>,
    /// The model as it would be under each fault that is suspected.
    rivals: Vec<Robust>,
    /// The inconsistency at the usual place.
    usual_inconsistency_m: f64,
}

impl Audit {
    pub fn new(model: Arc<Robust>) -> Self {
        Self {
            capacity: (PLACES_PER_ANCHOR * model.stations().len()).clamp(PLACES.0, PLACES.1),
            model,
            places: VecDeque::new(),
            backoff: Backoff::new(),
            recovery: Recovery::default(),
            suspicions: Vec::new(),
            rivals: Vec::new(),
            usual_inconsistency_m: 0.0,
        }
    }

    pub fn suspicions(&self) -> &[Suspicion] {
        &self.suspicions
    }

    /// The least radius about `position` that the site warrants, whichever suspected fault is real.
    pub fn reach_m(&self, ranges: &[Range], position: Point) -> f64 {
        let fixes = (self.rivals.iter()).filter_map(|rival| locate(rival, ranges));
        let reaches_m = fixes.map(|fix| fix.position.distance_m(position) + fix.radius_m);
        let excess_m = self.usual_inconsistency_m - self.model.calibration.sigma_m;
        reaches_m.fold(RADIUS_PER_INCONSISTENCY * excess_m, f64::max)
    }

    /// Takes in the round of a tag that has this `record`, and was located at `position`.
    pub fn examine(
        &mut self,
        ranges: &[Range],
        time_s: f64,
        position: Option<Point>,
        record: &mut Record,
    ) {
        let round = Round::new(&self.model, ranges);
        if round.links.len() < MIN_RANGES {
            return;
        }
        let inconsistency_m =
            search(&round).map_or(GROSS_M, |it| inconsistency_m(&round, &it.best.pose));
        if record.add(inconsistency_m, self.model.calibration.sigma_m) {
            return;
        }
        if self.has_recovered_by(ranges, inconsistency_m) {
            *self = Self::new(self.model.clone());
        }
        let is_same = |old: &Place| match old.position.zip(position) {
            Some((old, new)) => old.distance_m(new) < SAME_PLACE_M,
            None => have_same_ranges(&old.ranges, ranges),
        };
        let first = self.places.iter().rfind(|old| is_same(old));
        let place = Place {
            ranges: ranges.to_vec(),
            position: first.map_or(position, |old| old.position),
            inconsistency_m,
            weight: if record.streak >= LASTING_ROUNDS {
                LASTING_WEIGHT
            } else {
                1.0
            },
        };
        keep_latest(&mut self.places, place, is_same, self.capacity);
        if self.places.len() >= PLACES_TO_BE_USUAL {
            let mut inconsistencies_m: Vec<_> = self
                .places
                .iter()
                .map(|place| place.inconsistency_m)
                .collect();
            self.usual_inconsistency_m =
                quantile(&mut inconsistencies_m, USUAL_SHARE).unwrap_or_default();
        }
        if self.backoff.is_due(time_s) {
            self.diagnose();
        }
    }

    fn has_recovered_by(&mut self, ranges: &[Range], inconsistency_m: f64) -> bool {
        if self.suspicions.is_empty() {
            return false;
        }
        let count = self.model.stations().len();
        let mut suspects = self.suspicions.iter().flat_map(|it| it.suspects(count));
        if !suspects.any(|anchor| ranges.iter().any(|range| range.anchor == anchor)) {
            return false;
        }
        let cost = |model| solve(&Round::new(model, ranges)).1;
        let favours_listed = match self.rivals.iter().map(cost).reduce(f64::min) {
            Some(rival) => {
                let lead = rival - cost(&self.model);
                (lead.abs() > RIVAL_COST).then_some(lead > 0.0)
            }
            None => Some(inconsistency_m < self.model.calibration.sigma_m),
        };
        favours_listed.is_some_and(|it| self.recovery.is_complete(it))
    }

    fn diagnose(&mut self) {
        let listed = self.model.stations();
        let mut found = diagnose(self, &listed);
        let lasting = self.places.iter().filter(|it| it.weight > 1.0).count();
        if found.is_empty()
            && (2 * lasting > self.places.len() || self.usual_inconsistency_m > GROSS_M)
        {
            let gross = self
                .places
                .iter()
                .filter(|it| it.inconsistency_m >= GROSS_M);
            let ranges = gross.flat_map(|place| &place.ranges);
            let mut anchors: Vec<_> = ranges.map(|range| range.anchor).collect();
            anchors.sort();
            anchors.dedup();
            found.push(Fault::Unexplained(anchors).into());
        }
        let faults = found.iter().flat_map(|suspicion| &suspicion.faults);
        self.rivals = (faults.filter_map(|fault| fault.corrected(&listed)))
            .map(|stations| Robust {
                outline: self.model.outline.clone(),
                ..self.model.moved_to(&stations)
            })
            .collect();
        self.backoff.conclude(&mut self.suspicions, found);
    }

    /// The model for anchors at `stations`, and the tags' usual offset. A free offset at each place
    /// would hide a swap that is nearly a mirror image, so the model holds them to that one.
    fn candidate(&self, stations: &[Station]) -> (Robust, f64) {
        let mut model = self.model.moved_to(stations);
        let latest = self.places.iter().rev().take(PLACES_FOR_OFFSET);
        let poses = latest.filter_map(|place| solve(&Round::new(&model, &place.ranges)).0);
        let usual_m = credible_offset_m(median(poses.map(|it| it[OFFSET])).unwrap_or_default());
        model.calibration.assume_offset(usual_m, OFFSET_SIGMA_M);
        (model, usual_m)
    }

    fn involving<'a>(&'a self, anchors: &'a [AnchorId]) -> impl Iterator<Item = &'a Place> {
        let involves = |place: &&Place| place.ranges.iter().any(|it| anchors.contains(&it.anchor));
        self.places.iter().filter(involves)
    }
}

fn have_same_ranges(a: &[Range], b: &[Range]) -> bool {
    let gap_m = |a: &Range| Some(a.range_m - b.iter().find(|b| b.anchor == a.anchor)?.range_m);
    let mut gaps_m = a.iter().filter_map(gap_m);
    gaps_m.clone().count() >= MIN_RANGES - 1 && gaps_m.all(|it| it.abs() <= SAME_PLACE_M)
}

/// The best pose for a round, if any fits, and its cost.
fn solve(round: &Round) -> (Option<Pose>, f64) {
    let hopeless = (None, WILD_COST * (round.links.len() - 1) as f64);
    search(round).map_or(hopeless, |found| (Some(found.best.pose), found.best.cost))
}

impl Measurements for Audit {
    fn fault_scores(&self, stations: &[Station]) -> Vec<f64> {
        let (model, _) = self.candidate(stations);
        // Each anchor's count of rounds, their cost above the usual, and that of its own ranges.
        let mut sums = vec![[0.0; 3]; stations.len()];
        for place in &self.places {
            let round = Round::new(&model, &place.ranges);
            let (pose, cost) = solve(&round);
            let spare = round.links.len().saturating_sub(MIN_RANGES);
            let cost = cost - USUAL_COST_PER_SPARE * spare as f64;
            for link in &round.links {
                let [count, of_rounds, own] = &mut sums[link.anchor.index()];
                *count += place.weight;
                *of_rounds += place.weight * cost;
                *own += place.weight * pose.map_or(WILD_COST, |pose| link.cost(&pose));
            }
        }
        let fault_scores = |[count, of_rounds, own]: [f64; 3]| {
            let has_enough_to_save = of_rounds > SAVING_BY_CHANCE + SAVING_PER_PLACE * count;
            if has_enough_to_save {
                f64::EPSILON + own / count
            } else {
                0.0
            }
        };
        sums.into_iter().map(fault_scores).collect()
    }

    fn locate(&self, stations: &[Station], anchor: AnchorId) -> Option<Point> {
        let (model, offset_m) = self.candidate(stations);
        let sample = |place: &Place| {
            let mut round = Round::new(&model, &place.ranges);
            let own = round.links.iter().position(|link| link.anchor == anchor)?;
            let own = round.links.remove(own);
            let pose = search(&round)?.best.pose;
            Some(RangeSample {
                from: position(&pose),
                height_m: pose[HEIGHT],
                range_m: own.range_m - pose[OFFSET],
            })
        };
        let samples: Vec<_> = self.places.iter().filter_map(sample).collect();
        let listed = stations[anchor.index()];
        let at = multilaterate(listed, &samples);
        let least_m = LEAST_DISPLACEMENT_M + DISPLACEMENT_PER_UNMATCHED * unmatched_m(offset_m);
        (at.distance_m(listed.at) > least_m).then_some(at)
    }

    fn places(&self, anchor: AnchorId) -> usize {
        self.involving(&[anchor]).count()
    }

    fn improvement(&self, change: [&[Station]; 2], moved: &[AnchorId], fitted: usize) -> f64 {
        let [before, after] = change.map(|stations| self.candidate(stations).0);
        let (mut saved, mut needed) = (-SAVING_PER_FITTED * fitted as f64, SAVING_BY_CHANCE);
        for place in self.involving(moved) {
            let cost = |model| solve(&Round::new(model, &place.ranges)).1;
            let left = cost(&after);
            saved += place.weight * (cost(&before) - left);
            let spare = place.ranges.len().saturating_sub(MIN_RANGES).max(1);
            needed += place.weight * (SAVING_PER_PLACE + SAVING_PER_MISFIT * left / spare as f64);
            // Most mistakes that are tried make things far worse, which a few places show.
            if saved < -4.0 * SAVING_BY_CHANCE {
                break;
            }
        }
        saved / needed
    }
}
