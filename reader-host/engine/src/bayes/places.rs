//! The survey, pooled into places. A place counts once however long the surveyor stayed.

use std::collections::BTreeMap;

use super::outages::Outage;
use super::outcomes::{Hearing, Outcomes};
use crate::point_index::PointIndex;
use crate::{AnchorId, Point, Readings, Sample};

/// Samples this close to a place's first are part of it.
const PLACE_RADIUS_M: f64 = 0.2;
/// An anchor's silence is recorded this much further out than it was ever heard.
const REACH_RATIO: f64 = 1.3;
/// The silent anchors that a place keeps, nearest first.
const MOST_SILENT_LINKS: usize = 64;

/// All that one place heard of one anchor.
pub struct Link {
    pub anchor: AnchorId,
    pub outcomes: Outcomes,
}

pub struct Place<'a> {
    /// The mean of its samples' positions.
    pub position: Point,
    pub samples: Vec<(&'a Sample, Hearing)>,
    /// Where each of those stands in the survey.
    pub numbers: Vec<usize>,
    /// In the anchors' order.
    pub links: Vec<Link>,
}

/// Pools the samples in which something was heard.
pub fn pool<'a>(survey: &'a [Sample], anchors: &[Point], outages: &[Outage]) -> Vec<Place<'a>> {
    let mut firsts = PointIndex::new(std::iter::empty());
    let mut by_place: Vec<Vec<(usize, (&Sample, Hearing))>> = Vec::new();
    let mut reach_m = vec![0.0; anchors.len()];
    for (number, sample) in survey.iter().enumerate() {
        let Readings::Counts(window) = &sample.observation.readings else {
            continue;
        };
        let (mut hearing, at) = (Hearing::of(window), sample.position);
        let off = outages
            .iter()
            .filter(|it| !it.on_air.contains(&number) && !hearing.unknown.contains(&it.anchor));
        let off: Vec<_> = off.map(|it| it.anchor).collect();
        hearing.unknown.extend(off);
        for (anchor, _) in &hearing.heard {
            let distance_m = anchors[anchor.index()].distance_m(at);
            reach_m[anchor.index()] =
                f64::max(reach_m[anchor.index()], REACH_RATIO * distance_m + 1.0);
        }
        if hearing.heard.is_empty() {
            continue;
        }
        match firsts.within(at, PLACE_RADIUS_M) {
            Some(place) => by_place[place].push((number, (sample, hearing))),
            None => {
                firsts.push(at);
                by_place.push(vec![(number, (sample, hearing))]);
            }
        }
    }
    let anchor_index = PointIndex::new(anchors.iter().copied());
    let place = |numbered: Vec<_>| {
        let (numbers, samples): (_, Vec<(&'a Sample, Hearing)>) = numbered.into_iter().unzip();
        let position =
            Point::weighted_mean(samples.iter().map(|(sample, _)| (sample.position, 1.0)))?;
        let nearby = anchor_index.nearest(position).take(MOST_SILENT_LINKS);
        let in_reach = nearby.filter(|&(anchor, distance_m)| distance_m < reach_m[anchor]);
        let links = links(
            &samples,
            in_reach.map(|(anchor, _)| AnchorId(anchor as u16)),
        );
        Some(Place {
            position,
            samples,
            numbers,
            links,
        })
    };
    by_place.into_iter().filter_map(place).collect()
}

/// Whether the survey ever heard each of a site's `anchors`.
pub fn heard_anchors(places: &[Place], anchors: usize) -> Vec<bool> {
    let mut heard = vec![false; anchors];
    for link in places.iter().flat_map(|place| &place.links) {
        heard[link.anchor.index()] |= !link.outcomes.is_silent();
    }
    heard
}

fn links(samples: &[(&Sample, Hearing)], in_reach: impl Iterator<Item = AnchorId>) -> Vec<Link> {
    // Each anchor's outcomes when heard, and the silence that it is thereby spared.
    let mut totals: BTreeMap<_, (Outcomes, f32)> =
        in_reach.map(|id| (id, Default::default())).collect();
    let mut silence = 0.0;
    for (_, hearing) in samples {
        let sent = hearing.others.map_or(0.0, Outcomes::sent);
        silence += sent;
        let unknown = hearing
            .unknown
            .iter()
            .map(|&anchor| (anchor, Outcomes::default()));
        for (anchor, outcomes) in hearing.heard.iter().copied().chain(unknown) {
            let (total, spared) = totals.entry(anchor).or_default();
            total.add(outcomes);
            *spared += sent;
        }
    }
    let link = |(anchor, (mut outcomes, spared)): (_, (Outcomes, f32))| {
        outcomes.add(Outcomes::silence((silence - spared).max(0.0)));
        Link { anchor, outcomes }
    };
    totals
        .into_iter()
        .map(link)
        .filter(|link| link.outcomes.sent() > 0.0)
        .collect()
}
