//! The ranges of a walk, boiled down to stops along it.

use std::collections::{BTreeMap, HashMap};

use crate::ranging::ranges::{MIN_RANGES, plausible};
use crate::statistics::{median, thinned};
use crate::{Anchor, AnchorId, AnchorName, Observation, Range, quantile};

/// A tag has moved on when its ranges have usually changed by this much.
const STOP_M: f64 = 0.12;
/// Each anchor needs this many stops to be placed.
const LEAST_STOPS: usize = 5;
/// This share of an anchor's ranges may be too short.
const NEAREST_SHARE: f64 = 0.02;
/// A walk is thinned to this many stops for each anchor, and no fewer than this many in all.
const STOPS_PER_ANCHOR: usize = 40;
const LEAST_KEPT: usize = 600;

/// An anchor by its place in [`Walk::anchors`], and the range to it in metres.
pub type Ranged = (usize, f64);

#[derive(Clone)]
pub struct Walk {
    /// The anchors that were ranged often enough.
    pub anchors: Vec<AnchorId>,
    /// The median ranges of each stop.
    pub stops: Vec<Vec<Ranged>>,
    /// The median range between pairs of anchors, where the kit measures that.
    pub spans: Vec<([usize; 2], f64)>,
}

impl Walk {
    pub fn new(listed: &[Anchor], observations: &[Observation]) -> Self {
        let stops = stops(observations);
        let mut counts = vec![0; listed.len()];
        stops
            .iter()
            .flatten()
            .for_each(|it| counts[it.anchor.index()] += 1);
        let anchors = Vec::from_iter(
            AnchorId::all()
                .zip(counts)
                .filter(|it| it.1 >= LEAST_STOPS)
                .map(|it| it.0),
        );
        let number = |anchor: AnchorId| anchors.binary_search(&anchor).ok();
        let numbered = |stop: &Vec<Range>| {
            Vec::from_iter(
                stop.iter()
                    .filter_map(|it| Some((number(it.anchor)?, it.range_m))),
            )
        };
        let stops = Vec::from_iter(
            stops
                .iter()
                .map(numbered)
                .filter(|it| it.len() >= MIN_RANGES),
        );

        let ids: HashMap<_, _> = listed
            .iter()
            .map(|it| &it.name)
            .zip(AnchorId::all())
            .collect();
        let mut spans_m = BTreeMap::<_, Vec<_>>::new();
        for observation in observations {
            let from = observation
                .tag
                .anchor()
                .and_then(|it| number(*ids.get(&AnchorName::from(it))?));
            let Some(from) = from else { continue };
            for range in plausible(observation).unwrap_or_default() {
                if let Some(to) = number(range.anchor).filter(|&to| to != from) {
                    spans_m
                        .entry([from.min(to), from.max(to)])
                        .or_default()
                        .push(range.range_m);
                }
            }
        }
        let spans = spans_m
            .into_iter()
            .filter_map(|(ends, it)| Some((ends, median(it)?)))
            .collect();
        let most = LEAST_KEPT.max(STOPS_PER_ANCHOR * anchors.len());
        Self {
            anchors,
            stops,
            spans,
        }
        .thinned(most)
    }

    /// For each anchor, about the shortest range to it. It hangs no further above the tag than that.
    pub fn nearest_m(&self) -> Vec<f64> {
        let mut ranges_m = vec![Vec::new(); self.anchors.len()];
        (self.stops.iter().flatten()).for_each(|&(anchor, range_m)| ranges_m[anchor].push(range_m));
        ranges_m
            .iter_mut()
            .map(|it| quantile(it, NEAREST_SHARE).unwrap_or_default().max(0.0))
            .collect()
    }

    /// The same with each range laid flat, given the square of each anchor's height over the tag.
    pub fn levelled(&self, rises_m2: &[f64]) -> Self {
        let mut walk = self.clone();
        for (anchor, range_m) in walk.stops.iter_mut().flatten() {
            *range_m = (range_m.powi(2) - rises_m2[*anchor]).max(0.0).sqrt();
        }
        walk
    }

    /// The same with at most `most` stops.
    pub fn thinned(&self, most: usize) -> Self {
        Self {
            anchors: self.anchors.clone(),
            stops: thinned(&self.stops, most).cloned().collect(),
            spans: self.spans.clone(),
        }
    }
}

/// Joins each tag's rounds for as long as it stays in one place, so that a rest counts once.
fn stops(observations: &[Observation]) -> Vec<Vec<Range>> {
    let (mut stops, mut open) = (Vec::<BTreeMap<AnchorId, Vec<f64>>>::new(), HashMap::new());
    for observation in observations.iter().filter(|it| !it.is_of_links()) {
        let Some(ranges) = plausible(observation).filter(|it| it.len() >= MIN_RANGES) else {
            continue;
        };
        let is_still_at = |&stop: &usize| {
            let changes_m = ranges
                .iter()
                .filter_map(|it| Some((stops[stop].get(&it.anchor)?[0] - it.range_m).abs()));
            changes_m.clone().count() >= MIN_RANGES && median(changes_m) < Some(STOP_M)
        };
        let stop = open
            .get(&observation.tag)
            .copied()
            .filter(is_still_at)
            .unwrap_or(stops.len());
        stops.resize_with(stops.len().max(stop + 1), BTreeMap::new);
        open.insert(&observation.tag, stop);
        ranges
            .iter()
            .for_each(|it| stops[stop].entry(it.anchor).or_default().push(it.range_m));
    }
    let range = |(anchor, ranges_m): (_, Vec<f64>)| {
        Some(Range {
            anchor,
            range_m: median(ranges_m)?,
        })
    };
    stops
        .into_iter()
        .map(|stop| stop.into_iter().filter_map(range).collect())
        .collect()
}
