//! The survey, pooled into places. A place counts once however long the surveyor stayed.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::link::{LinkReading, Scan};
use super::posterior::Estimate;
use super::sources::{Source, SourceIndex};
use crate::point_index::PointIndex;
use crate::statistics::mean;
use crate::{AnchorId, Point, Sample};

/// Samples this close to a place's first are part of it. Square bins would join places across a
/// wall.
const PLACE_RADIUS_M: f64 = 0.2;
/// The same for samples by room, whose guessed positions tell nothing finer apart.
const GUESSED_PLACE_RADIUS_M: f64 = 0.6;
/// An anchor's silence is recorded this much further out than it was ever heard. It bounds the map
/// there, and beyond that says nothing new.
const REACH_RATIO: f64 = 1.3;
/// The silent anchors that a place keeps, nearest first, which bounds the cost on a large site.
const MOST_SILENT_LINKS: usize = 64;

/// Only silence shows how far an anchor reaches that is not listed on this floor. Those among this
/// many nearest are kept wherever they were silent.
const MOST_UNLISTED_LINKS: usize = 256;

/// Where the samples by room are taken to be, by their places in the survey.
pub type Guesses = BTreeMap<usize, Estimate>;

/// An anchor that was on only for some of a survey's samples.
pub struct Outage {
    pub anchor: AnchorId,
    /// The numbers of the first and last sample that heard it.
    pub on_air: RangeInclusive<usize>,
}

/// One window of the survey.
pub struct SurveyScan<R> {
    /// Where it stands in the survey.
    pub number: usize,
    pub position: Point,
    /// How far from there it may have been, if it is of a survey by room.
    pub spread_m: f64,
    pub scan: Scan<R>,
}

pub struct Place<R> {
    /// The mean of its windows' positions.
    pub position: Point,
    /// The root mean square of how far from there they may have been. It is 0 for a measured place.
    pub spread_m: f64,
    pub windows: Vec<SurveyScan<R>>,
    /// All that it heard of each anchor, in the anchors' order.
    pub links: Vec<(AnchorId, R)>,
}

impl<R: LinkReading> Place<R> {
    /// The anchors that it heard.
    pub fn heard(&self) -> impl Iterator<Item = AnchorId> {
        let heard = self.links.iter().filter(|(_, it)| !it.is_silent());
        heard.map(|&(anchor, _)| anchor)
    }
}

/// Pools the samples in which something was heard. Those by room are where `guesses` has them, by
/// their numbers.
pub fn pool<R: LinkReading>(
    survey: &[Sample],
    guesses: &Guesses,
    sources: &[Source],
    outages: &[Outage],
) -> Vec<Place<R>> {
    let mut windows = Vec::new();
    let mut reach_m = vec![0.0_f64; sources.len()];
    for (number, sample) in survey.iter().enumerate() {
        let scan = R::scan(&sample.observation.readings, |it| sources[it.index()].radio);
        let Some(mut scan) = scan.filter(|it| !it.heard.is_empty()) else {
            continue;
        };
        let (position, spread_m) = guesses
            .get(&number)
            .map_or((sample.position, 0.0), |it| (it.position, it.spread_m));
        for Outage { anchor, on_air } in outages {
            if !on_air.contains(&number) && !scan.unknown.contains(anchor) {
                scan.unknown.push(*anchor);
            }
        }
        for anchor in scan.heard.iter().map(|(anchor, _)| anchor.index()) {
            let distance_m = sources[anchor].at.distance_m(position);
            reach_m[anchor] = reach_m[anchor].max(REACH_RATIO * distance_m + 1.0);
        }
        windows.push((
            position,
            SurveyScan {
                number,
                position,
                spread_m,
                scan,
            },
        ));
    }
    let (guessed, measured): (Vec<_>, _) = windows.into_iter().partition(|it| it.1.spread_m > 0.0);
    let mut by_place = PointIndex::cluster(measured.into_iter(), PLACE_RADIUS_M);
    by_place.extend(PointIndex::cluster(
        guessed.into_iter(),
        GUESSED_PLACE_RADIUS_M,
    ));
    let anchor_index = SourceIndex::new(sources);
    let place = |windows: Vec<SurveyScan<R>>| {
        let position = Point::mean(windows.iter().map(|it| it.position))?;
        let nearby = || anchor_index.nearest(position).take(MOST_UNLISTED_LINKS);
        let is_listed = |&(anchor, _): &(AnchorId, f64)| sources[anchor.index()].is_listed();
        let listed = nearby()
            .filter(is_listed)
            .take(MOST_SILENT_LINKS)
            .filter(|&(anchor, distance_m)| distance_m < reach_m[anchor.index()]);
        let in_reach = listed.chain(nearby().filter(|it| !is_listed(it)));
        let links = links(&windows, in_reach.map(|it| it.0));
        Some(Place {
            position,
            spread_m: mean(windows.iter().map(|it| it.spread_m.powi(2))).sqrt(),
            windows,
            links,
        })
    };
    by_place.into_iter().filter_map(place).collect()
}

/// Those of a site's `anchors` that the survey never heard.
pub fn unheard<R: LinkReading>(places: &[Place<R>], anchors: usize) -> Vec<AnchorId> {
    let mut heard = vec![false; anchors];
    for anchor in places.iter().flat_map(Place::heard) {
        heard[anchor.index()] = true;
    }
    let all = AnchorId::all().take(anchors);
    all.filter(|anchor| !heard[anchor.index()]).collect()
}

fn links<R: LinkReading>(
    windows: &[SurveyScan<R>],
    in_reach: impl Iterator<Item = AnchorId>,
) -> Vec<(AnchorId, R)> {
    // Each anchor's readings when it was heard, and the attempts in which it was not silent.
    let mut totals: BTreeMap<_, (R, f32)> = in_reach.map(|id| (id, Default::default())).collect();
    let mut all_attempts = 0.0;
    for SurveyScan { scan, .. } in windows {
        let attempts = scan.others.map_or(0.0, R::attempts);
        all_attempts += attempts;
        let unknown = scan.unknown.iter().map(|&anchor| (anchor, R::default()));
        for (anchor, reading) in scan.heard.iter().copied().chain(unknown) {
            let (total, not_silent) = totals.entry(anchor).or_default();
            *total += reading;
            *not_silent += attempts;
        }
    }
    let link = |(anchor, (mut total, not_silent)): (_, (R, f32))| {
        total += R::silence((all_attempts - not_silent).max(0.0));
        (total.attempts() > 0.0).then_some((anchor, total))
    };
    totals.into_iter().filter_map(link).collect()
}

#[cfg(test)]
mod tests {
    use super::super::counts::Counts;
    use super::*;
    use crate::tests::{ROOM, World};
    use crate::{Method, Readings};

    #[test]
    fn a_missed_anchor_counts_as_silent_unless_it_was_off() {
        let mut world = World::new(&ROOM, 1);
        let mut survey = world.survey(Method::Bayes, 1);
        for (number, sample) in survey.iter_mut().enumerate() {
            let readings = &mut sample.observation.readings;
            *readings = Readings::Counts(world.window(Point::new(4.0, 3.0), 20.0));
            readings.retain_anchors(|anchor| anchor.0 > 1 || number < 2);
        }
        let outage = Outage {
            anchor: AnchorId(1),
            on_air: 0..=1,
        };
        let places = pool::<Counts>(
            &survey,
            &Default::default(),
            &Source::all(&world.layout, Default::default()),
            &[outage],
        );
        let attempts: Vec<_> = places[0].links.iter().map(|it| it.1.attempts()).collect();
        assert_eq!(
            (places.len(), &attempts[..3]),
            (1, &[120.0, 48.0, 120.0][..])
        );
    }
}
