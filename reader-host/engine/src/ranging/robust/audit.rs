//! Judges the list of anchors by the rounds of tags whose places are not known.
//!
//! One round from each place that tags have lately been is kept, since the rounds of one place
//! repeat its errors. A mistake is tried by solving them all again with that mistake put right.

use std::collections::VecDeque;
use std::sync::Arc;

use super::Robust;
use super::discord::{credible_offset_m, discord_m, unmatched_m};
use super::loss::WILD_COST;
use super::round::{HEIGHT, OFFSET, Pose, Round, position};
use super::search::{RIVAL_COST, search};
use crate::audit::{Acquittal, Backoff, Fault, Measurements, inquire, keep_latest};
use crate::ranging::survey_audit::{Sighting, multilaterate};
use crate::ranging::{MIN_RANGES, Station, plausible};
use crate::{AnchorId, Observation, Point, Suspicion, quantile};

/// Rounds are kept from this many places for each anchor, within these bounds.
const PLACES_PER_ANCHOR: usize = 4;
const PLACES: (usize, usize) = (32, 192);
/// Two rounds are from one place if their fixes, or else their ranges, differ by less than this.
const SAME_PLACE_M: f64 = 0.7;
/// Obstacles seldom cause a discord of this size,
const GROSS_M: f64 = 1.0;
/// and spikes do not last for this many examined rounds.
const LASTING_ROUNDS: u32 = 8;
/// A discord is a spike if it is this many times that of one of the tag's last rounds.
const SPIKE_RATIO: f64 = 3.0;
/// A place of lasting gross discord counts as this many places, so that a resting tag is believed.
const LASTING_WEIGHT: f64 = 4.0;
/// A convincing correction saves this many nats at each place, an eighth of a wild range,
const RELIEF_PER_PLACE: f64 = 1.0;
/// this share of what each spare range still costs, since noisy ranges fit anything a little,
const RELIEF_PER_MISFIT: f64 = 0.6;
/// and this many besides, which chance gives at a few places.
const RELIEF_BY_CHANCE: f64 = 12.0;
/// What each number that is fitted must save on top of that.
const RELIEF_PER_FITTED: f64 = 3.0;
/// What a spare range costs on a sound site, which no correction can save.
const USUAL_COST_PER_SPARE: f64 = 0.5;
/// An antenna delay or a thin wall passes for a smaller displacement.
const LEAST_DISPLACEMENT_M: f64 = 0.5;
/// Delays that differ from anchor to anchor add this many of their standard deviations to that.
const DISPLACEMENT_PER_UNMATCHED: f64 = 3.0;
/// Where a site's ranges mostly disagree, those that agree do so by luck. So every radius is at
/// least this many times the discord that this share of places stay within, once there are enough.
const RADIUS_PER_DISCORD: f64 = 3.0;
const USUAL_SHARE: f64 = 0.65;
const PLACES_TO_BE_USUAL: usize = 5;
/// The tags' usual offset is the median at this many places, and single tags differ by this much.
const PLACES_FOR_OFFSET: usize = 9;
const OFFSET_SIGMA_M: f64 = 0.06;

/// What one tag's examined rounds have shown lately.
#[derive(Clone, Copy, Default)]
pub struct Record {
    /// The discords of the last ones, latest first.
    discords_m: [f64; 2],
    /// How many in a row were in gross discord.
    streak: u32,
}

impl Record {
    /// Adds a round, and says whether its discord is a spike. Wrong anchors give a lasting one.
    fn add(&mut self, discord_m: f64, sigma_m: f64) -> bool {
        let [last_m, before_m] = self.discords_m;
        self.discords_m = [discord_m, last_m];
        self.streak = if discord_m >= GROSS_M {
            self.streak.saturating_add(1)
        } else {
            0
        };
        discord_m > SPIKE_RATIO * (last_m.min(before_m) + sigma_m)
    }
}

struct Place {
    round: Observation,
    /// The fix of its first round. If it followed later ones, a slow tag would drag it along.
    position: Option<Point>,
    weight: f64,
    discord_m: f64,
}

pub struct Audit {
    model: Arc<Robust>,
    /// Oldest first.
    places: VecDeque<Place>,
    capacity: usize,
    backoff: Backoff,
    acquittal: Acquittal,
    suspicions: Vec<Suspicion>,
    /// The model as it would be under each fault that is suspected.
    rivals: Vec<Robust>,
    /// The discord at the usual place.
    usual_discord_m: f64,
}

impl Audit {
    pub fn new(model: Arc<Robust>) -> Self {
        Self {
            capacity: (PLACES_PER_ANCHOR * model.stations().len()).clamp(PLACES.0, PLACES.1),
            model,
            places: VecDeque::new(),
            backoff: Backoff::new(),
            acquittal: Acquittal::default(),
            suspicions: Vec::new(),
            rivals: Vec::new(),
            usual_discord_m: 0.0,
        }
    }

    pub fn suspicions(&self) -> &[Suspicion] {
        &self.suspicions
    }

    /// The least radius about `position` that the site warrants, whichever suspected fault is real.
    pub fn reach_m(&self, observation: &Observation, position: Point) -> f64 {
        let fixes = (self.rivals.iter()).filter_map(|rival| rival.locate(observation).ok());
        let reaches_m = fixes.map(|fix| fix.position.distance_m(position) + fix.radius_m);
        reaches_m.fold(
            RADIUS_PER_DISCORD * (self.usual_discord_m - self.model.calibration.sigma_m),
            f64::max,
        )
    }

    /// Takes in the round of a tag that has this `record`, and was located at `position`.
    pub fn examine(
        &mut self,
        observation: &Observation,
        time_s: f64,
        position: Option<Point>,
        record: &mut Record,
    ) {
        let round = Round::new(&self.model, observation);
        if round.links.len() < MIN_RANGES {
            return;
        }
        let discord_m = search(&round).map_or(GROSS_M, |it| discord_m(&round, &it.best.pose));
        if record.add(discord_m, self.model.calibration.sigma_m) {
            return;
        }
        if self.is_acquitted_by(observation, discord_m) {
            *self = Self::new(self.model.clone());
        }
        let is_same = |old: &Place| match old.position.zip(position) {
            Some((old, new)) => old.distance_m(new) < SAME_PLACE_M,
            None => have_same_ranges(&old.round, observation),
        };
        let first = self.places.iter().rfind(|old| is_same(old));
        let place = Place {
            round: observation.clone(),
            position: first.map_or(position, |old| old.position),
            discord_m,
            weight: if record.streak >= LASTING_ROUNDS {
                LASTING_WEIGHT
            } else {
                1.0
            },
        };
        keep_latest(&mut self.places, place, is_same, self.capacity);
        if self.places.len() >= PLACES_TO_BE_USUAL {
            let mut discords_m: Vec<_> = self.places.iter().map(|place| place.discord_m).collect();
            self.usual_discord_m = quantile(&mut discords_m, USUAL_SHARE).unwrap_or_default();
        }
        if self.backoff.is_due(time_s) {
            self.inquire();
        }
    }

    fn is_acquitted_by(&mut self, observation: &Observation, discord_m: f64) -> bool {
        if self.suspicions.is_empty() {
            return false;
        }
        let count = self.model.stations().len();
        let is_suspect = |anchor| {
            self.suspicions
                .iter()
                .any(|it| it.suspects(count).contains(&anchor))
        };
        if !plausible(observation).any(|range| is_suspect(range.anchor)) {
            return false;
        }
        let cost = |model| solve(&Round::new(model, observation)).1;
        let favours_listed = match self.rivals.iter().map(cost).reduce(f64::min) {
            Some(rival) => {
                let lead = rival - cost(&self.model);
                (lead.abs() > RIVAL_COST).then_some(lead > 0.0)
            }
            None => Some(discord_m < self.model.calibration.sigma_m),
        };
        favours_listed.is_some_and(|it| self.acquittal.is_won(it))
    }

    fn inquire(&mut self) {
        let listed = self.model.stations();
        let mut found = inquire(self, &listed);
        let lasting = self
            .places
            .iter()
            .filter(|place| place.weight > 1.0)
            .count();
        if found.is_empty() && (2 * lasting > self.places.len() || self.usual_discord_m > GROSS_M) {
            let gross = self
                .places
                .iter()
                .filter(|place| place.discord_m >= GROSS_M);
            let ranges = gross.flat_map(|place| plausible(&place.round));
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
        let poses = latest.filter_map(|place| solve(&Round::new(&model, &place.round)).0);
        let mut offsets_m: Vec<_> = poses.map(|pose| pose[OFFSET]).collect();
        let usual_m = credible_offset_m(quantile(&mut offsets_m, 0.5).unwrap_or_default());
        model.calibration.assume_offset(usual_m, OFFSET_SIGMA_M);
        (model, usual_m)
    }

    fn involving<'a>(&'a self, anchors: &'a [AnchorId]) -> impl Iterator<Item = &'a Place> {
        let involves =
            |place: &&Place| plausible(&place.round).any(|it| anchors.contains(&it.anchor));
        self.places.iter().filter(involves)
    }
}

fn have_same_ranges(a: &Observation, b: &Observation) -> bool {
    let mut shared = 0;
    for a in plausible(a) {
        if let Some(b) = plausible(b).find(|b| b.anchor == a.anchor) {
            if (a.range_m - b.range_m).abs() > SAME_PLACE_M {
                return false;
            }
            shared += 1;
        }
    }
    shared >= MIN_RANGES - 1
}

/// The best pose for a round, if any fits, and its cost.
fn solve(round: &Round) -> (Option<Pose>, f64) {
    let hopeless = (None, WILD_COST * (round.links.len() - 1) as f64);
    search(round).map_or(hopeless, |found| (Some(found.best.pose), found.best.cost))
}

impl Measurements for Audit {
    fn blame(&self, stations: &[Station]) -> Vec<f64> {
        let (model, _) = self.candidate(stations);
        // Each anchor's count of rounds, their cost above the usual, and that of its own ranges.
        let mut sums = vec![[0.0; 3]; stations.len()];
        for place in &self.places {
            let round = Round::new(&model, &place.round);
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
        let blame = |[count, of_rounds, own]: [f64; 3]| {
            let has_enough_to_save = of_rounds > RELIEF_BY_CHANCE + RELIEF_PER_PLACE * count;
            if has_enough_to_save {
                f64::EPSILON + own / count
            } else {
                0.0
            }
        };
        sums.into_iter().map(blame).collect()
    }

    fn locate(&self, stations: &[Station], anchor: AnchorId) -> Option<Point> {
        let (model, offset_m) = self.candidate(stations);
        let sighting = |place: &Place| {
            let mut round = Round::new(&model, &place.round);
            let own = round.links.iter().position(|link| link.anchor == anchor)?;
            let own = round.links.remove(own);
            let pose = search(&round)?.best.pose;
            Some(Sighting {
                from: position(&pose),
                height_m: pose[HEIGHT],
                range_m: own.range_m - pose[OFFSET],
            })
        };
        let sightings: Vec<_> = self.places.iter().filter_map(sighting).collect();
        let listed = stations[anchor.index()];
        let at = multilaterate(listed, &sightings);
        let least_m = LEAST_DISPLACEMENT_M + DISPLACEMENT_PER_UNMATCHED * unmatched_m(offset_m);
        (at.distance_m(listed.at) > least_m).then_some(at)
    }

    fn places(&self, anchor: AnchorId) -> usize {
        self.involving(&[anchor]).count()
    }

    fn relief(&self, change: [&[Station]; 2], moved: &[AnchorId], fitted: usize) -> f64 {
        let [before, after] = change.map(|stations| self.candidate(stations).0);
        let (mut saved, mut needed) = (-RELIEF_PER_FITTED * fitted as f64, RELIEF_BY_CHANCE);
        for place in self.involving(moved) {
            let cost = |model| solve(&Round::new(model, &place.round)).1;
            let left = cost(&after);
            saved += place.weight * (cost(&before) - left);
            let spare = plausible(&place.round)
                .count()
                .saturating_sub(MIN_RANGES)
                .max(1);
            needed += place.weight * (RELIEF_PER_PLACE + RELIEF_PER_MISFIT * left / spare as f64);
            // Most mistakes that are tried make things far worse, which a few places show.
            if saved < -4.0 * RELIEF_BY_CHANCE {
                break;
            }
        }
        saved / needed
    }
}
