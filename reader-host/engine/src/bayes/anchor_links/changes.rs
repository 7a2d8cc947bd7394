//! What has become of a floor, by its links against their baselines.
//!
//! A link has either stayed as it was, but for noise, or has changed by any amount. The latter is rare,
//! unless one of its anchors has been moved or turned, or something now stands in its way. Another
//! module changes all links of its anchor alike, and two swapped anchors have each other's links. Each
//! such cause is scored by how much likelier it makes the links, and the best is taken until none
//! convinces.

use std::collections::BTreeMap;

use super::log::Comparison;
use crate::audit::Fault;
use crate::bayes::margin::STEP_DB;
use crate::bayes::sources::Source;
use crate::statistics::{median, thinned};
use crate::{AnchorId, FloorName, Point, Suspicion, quantile};

/// Readings this near to the ends of what they resolve understate a change.
const EDGE_DB: f64 = 1.5;
/// The limits on the standard deviation of a link that has stayed as it was. Within them it is the site's.
const NOISE_DB: (f64, f64) = (0.8, 2.5);
/// That of one that has changed.
const CHANGE_DB: f64 = 5.0;
/// The chance that a link has changed for no cause that others share, and if a cause bears on it.
const LONE_CHANCE: f64 = 0.005;
const CAUSED_CHANCE: f64 = 0.8;
/// The nats that a cause must gain: for each gain that is fitted, for a fault of anchors, and for an area,
/// whose place is fitted too.
const GAIN_COST: f64 = 2.5;
const FAULT_COST: f64 = 4.0;
const AREA_COST: f64 = 7.0;
/// A cause that is held gets this many nats, so that it does not come and go.
const HELD_NATS: f64 = 2.0;
/// A cause that comes this near to the best cannot be ruled out.
const TIED_NATS: f64 = 2.5;
/// A module's gain changes by this much.
const GAINS_DB: (f64, f64) = (1.5, 12.0);
/// A smaller change costs next to no accuracy, and chance gives one now and then, so it is left alone.
const NOTABLE_GAIN_DB: f64 = 2.5;
/// An area changes the links that pass about this near to its middle.
const AREA_M: f64 = 1.2;
/// Causes are sought at this many anchors and along this many links, those that have changed the most.
const SUSPECTS: usize = 6;
const PATHS: usize = 16;
/// After this many causes, the floor needs a new survey anyway.
const MOST_CAUSES: usize = 12;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Changes {
    /// By how many dB anchors have become stronger, in their order.
    pub gains_db: Vec<(AnchorId, f64)>,
    pub suspicions: Vec<Suspicion>,
}

#[derive(Clone, Copy, PartialEq)]
enum Cause {
    /// With the change in its gain as an anchor, and as a listener.
    Module(AnchorId, [f64; 2]),
    Disturbed(AnchorId),
    Swapped(AnchorId, AnchorId),
    Area(Point),
}

impl Cause {
    fn fault(self, floor: FloorName) -> Option<Fault> {
        match self {
            Self::Module(..) => None,
            Self::Disturbed(anchor) => Some(Fault::Disturbed(anchor)),
            Self::Swapped(a, b) => Some(Fault::Swapped(a, b)),
            Self::Area(at) => Some(Fault::Stale(at, floor)),
        }
    }

    fn is_among(self, held: &Changes) -> bool {
        let mut faults = held.suspicions.iter().map(|it| &it.faults[0]);
        match self {
            Self::Module(anchor, _) => held.gains_db.iter().any(|it| it.0 == anchor),
            Self::Area(at) => {
                faults.any(|it| matches!(it, Fault::Stale(old, _) if old.distance_m(at) < AREA_M))
            }
            _ => faults.any(|it| Some(it) == self.fault(FloorName::default()).as_ref()),
        }
    }
}

/// Judges the links of the floor `name`, whose anchors are those that `is_own`. Readings tell margins apart
/// within `resolved_db`.
pub fn judge(
    links: Vec<Comparison>,
    resolved_db: (f64, f64),
    sources: &[Source],
    (name, is_own): (FloorName, &dyn Fn(AnchorId) -> bool),
    held: &Changes,
) -> Changes {
    let (mut links, mut changes) = (
        Links::new(links, resolved_db, sources, is_own),
        Changes::default(),
    );
    for _ in 0..MOST_CAUSES {
        let mut causes = links.causes();
        causes
            .iter_mut()
            .filter(|it| it.1.is_among(held))
            .for_each(|it| it.0 += HELD_NATS);
        causes.retain(|it| it.0 > 0.0);
        causes.sort_by(|a, b| b.0.total_cmp(&a.0));
        let Some(&(most, best)) = causes.first() else {
            break;
        };
        links.allow_for(best);
        if let Cause::Module(anchor, [gain_db, _]) = best {
            changes
                .gains_db
                .extend((gain_db.abs() >= NOTABLE_GAIN_DB).then_some((anchor, gain_db)));
            continue;
        }
        // A cause that still convinces once the best is allowed for is another cause, not a rival.
        let is_rival = |&&(nats, cause): &&(f64, Cause)| {
            nats > most - TIED_NATS
                && match (best, cause) {
                    (Cause::Area(_), Cause::Disturbed(anchor)) => links.disturbed(anchor) <= 0.0,
                    (Cause::Disturbed(_), Cause::Area(at)) => links.area(at) <= 0.0,
                    _ => false,
                }
        };
        let rival = causes.iter().find(is_rival).map(|it| it.1);
        let faults = [best]
            .into_iter()
            .chain(rival)
            .filter_map(|it| it.fault(name))
            .collect();
        changes.suspicions.push(Suspicion { faults });
    }
    changes.gains_db.sort_by_key(|it| it.0);
    changes
}

struct Link {
    ends: [AnchorId; 2],
    /// What is expected of it, by its baseline and the causes so far.
    then_db: f64,
    now_db: f64,
    /// The chance that it has changed, by those causes.
    chance: f64,
    /// A path that is measured both ways changes in both, which count as one.
    weight: f64,
}

struct Links<'a> {
    /// By their anchor and their listener.
    links: BTreeMap<[AnchorId; 2], Link>,
    /// The same keys by each of their ends.
    by_end: BTreeMap<AnchorId, Vec<[AnchorId; 2]>>,
    resolved_db: (f64, f64),
    noise_db: f64,
    sources: &'a [Source],
    is_own: &'a dyn Fn(AnchorId) -> bool,
}

impl<'a> Links<'a> {
    fn new(
        comparisons: Vec<Comparison>,
        resolved_db: (f64, f64),
        sources: &'a [Source],
        is_own: &'a dyn Fn(AnchorId) -> bool,
    ) -> Self {
        let resolved_db = (resolved_db.0 + EDGE_DB, resolved_db.1 - EDGE_DB);
        let is_resolved = |it: &&Comparison| {
            [it.then_db, it.now_db]
                .iter()
                .all(|db| (resolved_db.0..resolved_db.1).contains(db))
        };
        let changes_db = comparisons
            .iter()
            .filter(is_resolved)
            .map(|it| it.now_db - it.then_db);
        // What changes all links alike, as the weather may, passes for the tags' own gain.
        let common_db = median(changes_db.clone()).unwrap_or_default();
        // Four in ten of a Gaussian's values are within 0.52 of its standard deviation.
        let usual_db = quantile(
            &mut Vec::from_iter(changes_db.map(|it| (it - common_db).abs())),
            0.4,
        );
        let mut links = Self {
            links: BTreeMap::new(),
            by_end: BTreeMap::new(),
            resolved_db,
            noise_db: (usual_db.unwrap_or_default() / 0.52).clamp(NOISE_DB.0, NOISE_DB.1),
            sources,
            is_own,
        };
        for Comparison {
            listener,
            anchor,
            then_db,
            now_db,
        } in comparisons
        {
            let (ends, mut weight) = ([anchor, listener], 1.0);
            if let Some(reverse) = links.links.get_mut(&[listener, anchor]) {
                (reverse.weight, weight) = (0.5, 0.5);
            }
            ends.iter()
                .for_each(|&end| links.by_end.entry(end).or_default().push(ends));
            links.links.insert(
                ends,
                Link {
                    ends,
                    then_db: then_db + common_db,
                    now_db,
                    chance: LONE_CHANCE,
                    weight,
                },
            );
        }
        links
    }

    fn of(&self, anchor: AnchorId) -> impl Iterator<Item = &Link> + Clone {
        self.by_end[&anchor].iter().map(|ends| &self.links[ends])
    }

    /// The log-likelihood of a link of which `then_db` is expected, and that has changed with this chance.
    fn nats(&self, link: &Link, then_db: f64, chance: f64) -> f64 {
        let (least_db, most_db) = self.resolved_db;
        let [then_db, now_db] = [then_db, link.now_db].map(|it| it.clamp(least_db, most_db));
        let density = |sigma_db: f64| {
            // At the edge of what is resolved, half of all changes would not show.
            let hidden = if now_db == least_db || now_db == most_db {
                sigma_db / self.noise_db * 0.5 + 0.5
            } else {
                1.0
            };
            hidden * (-0.5 * ((now_db - then_db) / sigma_db).powi(2)).exp() / sigma_db
        };
        link.weight
            * ((1.0 - chance) * density(self.noise_db) + chance * density(CHANGE_DB).max(1e-3)).ln()
    }

    /// What it gains by another expectation, or another chance.
    fn gained(&self, link: &Link, then_db: f64, chance: f64) -> f64 {
        self.nats(link, then_db, chance) - self.nats(link, link.then_db, link.chance)
    }

    fn gained_by_chance(&self, link: &Link, chance: f64) -> f64 {
        if chance > link.chance {
            self.gained(link, link.then_db, chance)
        } else {
            0.0
        }
    }

    /// The causes worth trying, each with the nats that it gains beyond its cost.
    fn causes(&self) -> Vec<(f64, Cause)> {
        let surprise = |link: &Link| self.gained_by_chance(link, CAUSED_CHANCE).max(0.0);
        let mut suspects = Vec::from_iter(
            self.by_end
                .keys()
                .map(|&it| (self.of(it).map(surprise).sum::<f64>(), it)),
        );
        suspects.retain(|it| it.0 > GAIN_COST / 2.0);
        suspects.sort_by(|a, b| b.0.total_cmp(&a.0));
        let suspects = Vec::from_iter(suspects.iter().take(SUSPECTS).map(|it| it.1));
        let mut causes = Vec::from_iter(suspects.iter().map(|&it| self.module(it)));
        let own = || suspects.iter().copied().filter(|&it| (self.is_own)(it));
        for a in own() {
            causes.push((self.disturbed(a), Cause::Disturbed(a)));
            causes.extend(
                own()
                    .filter(|&b| a < b)
                    .map(|b| (self.swapped(a, b), Cause::Swapped(a, b))),
            );
        }
        let changed = Vec::from_iter(
            self.links
                .values()
                .filter(|it| surprise(it) > 1.0)
                .filter_map(|it| self.path(it)),
        );
        let along =
            |&[a, b]: &[Point; 2]| [0.2, 0.35, 0.5, 0.65, 0.8].map(|share| a + (b - a) * share);
        causes.extend(
            thinned(&changed, PATHS)
                .flat_map(along)
                .map(|at| (self.area(at), Cause::Area(at))),
        );
        causes
    }

    /// The change of gain that suits some links best, given what is `expected_db` of each, and the nats
    /// that they gain beyond its cost.
    fn best_gain<'b>(&self, links: impl Iterator<Item = (&'b Link, f64)> + Clone) -> (f64, f64) {
        let nats = |gain_db: f64| {
            links
                .clone()
                .map(|(link, then_db)| self.gained(link, then_db + gain_db, link.chance))
                .sum::<f64>()
        };
        let steps = (GAINS_DB.0 / STEP_DB) as i32..=(GAINS_DB.1 / STEP_DB) as i32;
        let gains_db = steps
            .flat_map(|step| [-step, step])
            .map(|step| f64::from(step) * STEP_DB);
        let tried = gains_db.map(|it| (nats(it) - GAIN_COST, it));
        tried.fold(
            (nats(0.0), 0.0),
            |best, it| if it.0 > best.0 { it } else { best },
        )
    }

    fn module(&self, anchor: AnchorId) -> (f64, Cause) {
        let [sending, hearing] = [0, 1].map(|end| {
            self.best_gain(
                self.of(anchor)
                    .filter(move |it| it.ends[end] == anchor)
                    .map(|it| (it, it.then_db)),
            )
        });
        (
            sending.0 + hearing.0,
            Cause::Module(anchor, [sending.1, hearing.1]),
        )
    }

    fn disturbed(&self, anchor: AnchorId) -> f64 {
        self.of(anchor)
            .map(|it| self.gained_by_chance(it, CAUSED_CHANCE))
            .sum::<f64>()
            - FAULT_COST
    }

    /// A module's gain goes with it. A board is never put back quite as it was, so some links change too.
    fn swapped(&self, a: AnchorId, b: AnchorId) -> f64 {
        let expected_db = |link: &Link| {
            self.links
                .get(&link.ends.map(|it| it.exchanged(a, b)))
                .map_or(self.resolved_db.0, |it| it.then_db)
        };
        let of_end = |(anchor, end): (AnchorId, usize)| {
            let links = self.of(anchor).filter(move |it| {
                it.ends[end] == anchor && it.ends[1 - end].exchanged(a, b) == it.ends[1 - end]
            });
            self.best_gain(links.map(|it| (it, expected_db(it)))).0
        };
        [(a, 0), (a, 1), (b, 0), (b, 1)]
            .into_iter()
            .map(of_end)
            .sum::<f64>()
            - FAULT_COST
    }

    fn area(&self, at: Point) -> f64 {
        self.links
            .values()
            .map(|it| self.gained_by_chance(it, self.chance_near(it, at)))
            .sum::<f64>()
            - AREA_COST
    }

    /// A link's ends, if both are on this floor.
    fn path(&self, link: &Link) -> Option<[Point; 2]> {
        (self.is_own)(link.ends[0]).then(|| link.ends.map(|it| self.sources[it.index()].at))
    }

    /// The chance that a change around `at` has changed a link.
    fn chance_near(&self, link: &Link, at: Point) -> f64 {
        self.path(link).map_or(0.0, |[a, b]| {
            let share = (at - a).dot(b - a) / (b - a).dot(b - a).max(f64::EPSILON);
            let gap_m = at.distance_m(a + (b - a) * share.clamp(0.0, 1.0));
            CAUSED_CHANCE * (-(gap_m / AREA_M).powi(4)).exp()
        })
    }

    fn allow_for(&mut self, cause: Cause) {
        let chance = |link: &Link| match cause {
            Cause::Disturbed(a) if link.ends.contains(&a) => 1.0,
            Cause::Swapped(a, b) if link.ends.contains(&a) || link.ends.contains(&b) => 1.0,
            Cause::Area(at) => self.chance_near(link, at),
            _ => 0.0,
        };
        let chances = Vec::from_iter(self.links.values().map(chance));
        for (link, chance) in self.links.values_mut().zip(chances) {
            link.chance = link.chance.max(chance);
            if let Cause::Module(anchor, gains_db) = cause
                && let Some(end) = link.ends.iter().position(|&it| it == anchor)
            {
                link.then_db += gains_db[end];
            }
        }
    }
}
