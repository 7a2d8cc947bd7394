//! Judges the list of anchors by the windows of tags whose places are not known.
//!
//! An anchor pulls every fix towards agreeing with its listed place, so a fix cannot test it. Each
//! anchor's margin is therefore sampled at the place where the other anchors put the tag, at the
//! cost of a search. Two swapped anchors spoil each other's samples, so a swap is tried on whole
//! windows instead.

use std::collections::VecDeque;
use std::sync::Arc;

use super::anchor_links::AnchorLinks;
use super::curves::Curves;
use super::gain::Gain;
use super::likelihood::Likelihood;
use super::link::{LinkReading, Scan};
use super::map_set::MapSet;
use super::margin_samples::{MarginSamples, SAME_PLACE_M, margin_change_db};
use super::search::search;
use crate::audit::{Backoff, Measurements, Recovery, diagnose, keep_latest};
use crate::layout::Station;
use crate::statistics::{mean, mean_with_error};
use crate::{AnchorId, Point, Suspicion};

/// Windows closer than this are not both examined, which bounds the cost on a busy site.
const LEAST_GAP_S: f64 = 0.25;
/// Of the windows that fit well, one in this many is examined: at first, and when all is quiet.
const WELL_FITTING_STRIDE: (usize, usize) = (4, 24);
/// The anchors that are sampled in one window. Each costs a search.
const ANCHORS_PER_WINDOW: usize = 4;
/// With fewer other anchors heard, the tag's place is too vague to judge by.
const LEAST_OTHER_ANCHORS: usize = 3;
/// An anchor with this margin is near enough to say where it is.
const NEAR_DB: f64 = 6.0;
/// Windows are kept from this many places for each anchor, up to a limit on memory.
const PLACES_PER_ANCHOR: usize = 5;
const MOST_PLACES: usize = 512;
/// A swap is tried on the latest places near its anchors: at least enough for a t-test, and at
/// most this many, since each costs two searches.
const PLACES_TRIED: (usize, usize) = (8, 40);
/// With no survey, a loud module passes for a swap, so one is tried only if the samples go this
/// far towards convincing.
const HINT: f64 = 0.5;
/// With a survey, swaps are tried whenever the mean error scale is above this. The survey's own
/// windows average 1.
const DOUBTFUL_ERROR_SCALE: f64 = 1.05;
/// A swap convinces when it saves this many standard errors, which are at least this many nats.
const CONVINCING_T: f64 = 3.0;
const LEAST_ERROR: f64 = 0.2;
/// The samples' own places are vague, so they must be this many times as convincing as a survey's.
const CAUTION: f64 = 1.1;
/// With no survey they are biased too, which matters when an anchor's place is fitted to them.
const UNSURVEYED_CAUTION: f64 = 1.6;
/// A tag's first few places are all in one corner, from where any anchor seems misplaced.
const PLACES_TO_LOCATE: usize = 18;
/// Fixes beside a wall lean away from it, which makes an anchor there seem up to this far off.
const LEAST_DISPLACEMENT_M: f64 = 2.5;
/// A window tells two places of an anchor apart if it would be heard this much differently.
const DISTINCT_CHANGE_DB: f64 = 8.0;
/// A suspect is cleared only when its case is this many times too weak, so that it does not flap.
const HYSTERESIS: f64 = 1.5;

/// A window, and how it was located.
#[derive(Clone)]
pub struct LocatedScan<R> {
    pub scan: Scan<R>,
    pub position: Point,
    pub gain: Gain,
    pub error_scale: f64,
}

pub struct Audit<R: LinkReading> {
    maps: Arc<MapSet>,
    likelihood: Arc<Likelihood<R>>,
    samples: MarginSamples,
    /// One window from each place, oldest first, with the anchors that were near.
    places: VecDeque<(LocatedScan<R>, Vec<AnchorId>)>,
    /// For each anchor, the number of the window that last sampled it.
    sampled: Vec<usize>,
    windows: usize,
    examined_s: Option<f64>,
    backoff: Backoff,
    suspicions: Vec<Suspicion>,
    distrusted: Vec<AnchorId>,
    /// Where the anchors are if the suspicions are right.
    suspected: Vec<Station>,
    recovery: Recovery,
}

impl<R: LinkReading> Audit<R> {
    pub fn new(maps: Arc<MapSet>, likelihood: Arc<Likelihood<R>>) -> Self {
        Self {
            samples: MarginSamples::new(maps.stations.len()),
            places: VecDeque::new(),
            sampled: vec![0; maps.stations.len()],
            maps,
            likelihood,
            windows: 0,
            examined_s: None,
            backoff: Backoff::new(),
            suspicions: Vec::new(),
            distrusted: Vec::new(),
            suspected: Vec::new(),
            recovery: Recovery::default(),
        }
    }

    /// Goes on with other maps of the same floor, and keeps its evidence.
    pub fn redraw(&mut self, maps: Arc<MapSet>) {
        self.maps = maps;
    }

    pub fn suspicions(&self) -> &[Suspicion] {
        &self.suspicions
    }

    /// The anchors that are suspected of standing elsewhere than the map has them.
    pub fn distrusted(&self) -> &[AnchorId] {
        &self.distrusted
    }

    /// Counts a window, and says whether it is to be examined.
    pub fn wants(&mut self, time_s: f64, fits_well: bool) -> bool {
        self.windows += 1;
        let stride = (self.backoff.wait() / 8).clamp(WELL_FITTING_STRIDE.0, WELL_FITTING_STRIDE.1);
        let is_routine = fits_well && self.distrusted.is_empty();
        let is_wanted = (self.examined_s).is_none_or(|it| (time_s - it).abs() >= LEAST_GAP_S)
            && (!is_routine || self.windows.is_multiple_of(stride));
        if is_wanted {
            self.examined_s = Some(time_s);
        }
        is_wanted
    }

    /// Takes in a window, which `curves` holds less the anchors that do not count.
    pub fn examine(
        &mut self,
        located: LocatedScan<R>,
        time_s: f64,
        curves: &mut Curves,
        links: &AnchorLinks<R>,
    ) {
        if located.scan.heard.len() <= LEAST_OTHER_ANCHORS {
            return;
        }
        if self.has_recovered_by(&located) {
            *self = Self::new(self.maps.clone(), self.likelihood.clone());
        }
        let near = self.near_anchors(&located);
        for &anchor in near.iter().take(ANCHORS_PER_WINDOW) {
            self.sample(anchor, &located, curves);
        }
        let position = located.position;
        let most = MOST_PLACES.min(PLACES_PER_ANCHOR * self.sampled.len());
        let is_same =
            |(old, _): &(LocatedScan<R>, _)| old.position.distance_m(position) < SAME_PLACE_M;
        keep_latest(&mut self.places, (located, near), is_same, most);
        if self.backoff.is_due(time_s) {
            let mut found = diagnose(self, &self.maps.stations);
            found.retain(|it| !links.rule_out(it));
            let of_some = found.iter().filter(|it| !it.is_of_all());
            self.distrusted = of_some
                .flat_map(|it| it.suspects(self.sampled.len()))
                .collect();
            self.suspected = Suspicion::settled(&found, self.maps.stations.clone());
            self.backoff.conclude(&mut self.suspicions, found);
        }
    }

    /// The window was located without the distrusted anchors, so it can judge them.
    fn has_recovered_by(&mut self, located: &LocatedScan<R>) -> bool {
        let (maps, at) = (&*self.maps, located.position);
        let favours_listed = |&anchor: &AnchorId| {
            let listed_db = maps.fitted.map.margin_db(anchor, at).unwrap_or(f64::MIN);
            let [listed, suspected] =
                [&maps.stations, &self.suspected].map(|it| it[anchor.index()].at);
            let change_db = margin_change_db(at.distance_m(listed), at.distance_m(suspected));
            let resolved_db =
                |db: f64| (db + located.gain.mean_db).clamp(R::RESOLVED_DB.0, R::RESOLVED_DB.1);
            let [listed_db, suspected_db] = [listed_db, listed_db + change_db].map(resolved_db);
            let heard_db = self.likelihood.margin_db(located.scan.of_anchor(anchor)?);
            ((listed_db - suspected_db).abs() > DISTINCT_CHANGE_DB)
                .then(|| (heard_db - listed_db).abs() < (heard_db - suspected_db).abs())
        };
        let votes: Vec<_> = self.distrusted.iter().filter_map(favours_listed).collect();
        votes.into_iter().any(|it| self.recovery.is_complete(it))
    }

    /// The anchors that are loud in a window or ought to be, those sampled longest ago first.
    /// Where only a few are heard, all of those count.
    fn near_anchors(&self, located: &LocatedScan<R>) -> Vec<AnchorId> {
        let (heard, map) = (&located.scan.heard, &self.maps.fitted.map);
        let is_sparse = heard.len() <= 3 * ANCHORS_PER_WINDOW;
        let loud =
            (heard.iter()).filter(|it| is_sparse || self.likelihood.margin_db(it.1) > NEAR_DB);
        let expected = (map.margins_db_at(located.position)).filter(|it| it.1 > NEAR_DB);
        let mut near: Vec<_> = loud.map(|it| it.0).chain(expected.map(|it| it.0)).collect();
        near.retain(|anchor| self.maps.sources[anchor.index()].is_listed());
        near.sort_by_key(|anchor| (self.sampled[anchor.index()], *anchor));
        near.dedup();
        near
    }

    fn sample(&mut self, anchor: AnchorId, located: &LocatedScan<R>, curves: &mut Curves) {
        self.sampled[anchor.index()] = self.windows;
        // An anchor that nobody has heard may be dead, which is judged elsewhere.
        let reading = (located.scan.of_anchor(anchor))
            .filter(|it| !it.is_silent() || self.samples.places(anchor) > 0);
        if let Some(reading) = reading {
            let map = &self.maps.fitted.map;
            let evidence = curves.without(anchor, |curves| search(map, curves, located.gain));
            let from = evidence.estimate(&evidence.weights()).position;
            (self.samples).add(anchor, from, self.likelihood.margin_db(reading));
        }
    }

    /// Whether windows fit a surveyed map worse than the survey's own did.
    fn doubts_survey(&self) -> bool {
        self.maps.fitted.is_surveyed
            && mean(self.places.iter().map(|(it, _)| it.error_scale)) > DOUBTFUL_ERROR_SCALE
    }

    /// How surely windows fit the map better with two anchors' names exchanged, by Student's t.
    fn improvement_by_swap(&self, [a, b]: [AnchorId; 2]) -> f64 {
        let (fitted, likelihood) = (&self.maps.fitted, &*self.likelihood);
        let mut curves = Curves::new(self.sampled.len());
        let places = self.places.iter().rev();
        let places = places.filter(|(_, near)| near.contains(&a) || near.contains(&b));
        let mut saved = Vec::new();
        for (LocatedScan { scan, gain, .. }, _) in places.take(PLACES_TRIED.1) {
            curves.load(scan, likelihood);
            let as_listed = search(&fitted.map, &curves, *gain).misfit;
            curves.load(&scan.swapped(a, b), likelihood);
            saved.push(as_listed - search(&fitted.map, &curves, *gain).misfit);
            // Nearly every swap that is tried is wrong, which the first few places show.
            if saved.len() == PLACES_TRIED.0 && saved.iter().sum::<f64>() < 0.0 {
                return 0.0;
            }
        }
        let saved = mean_with_error(&saved).filter(|_| saved.len() >= PLACES_TRIED.0);
        // A wall or a weak module can favour a swap at every place, though only by a little.
        saved.map_or(0.0, |(mean, error)| {
            mean / error.hypot(LEAST_ERROR) / CONVINCING_T
        })
    }
}

impl<R: LinkReading> Measurements for Audit<R> {
    fn fault_scores(&self, stations: &[Station]) -> Vec<f64> {
        let mut fault_scores = self.samples.fault_scores(stations);
        if self.doubts_survey() {
            let listed = fault_scores
                .iter_mut()
                .zip(&self.maps.sources)
                .filter(|(_, it)| it.is_listed());
            listed.for_each(|(it, _)| *it = it.max(f64::EPSILON));
        }
        // Windows fit well again once the suspects are left out, which does not clear those.
        for anchor in &self.distrusted {
            fault_scores[anchor.index()] = f64::INFINITY;
        }
        fault_scores
    }

    fn locate(&self, stations: &[Station], anchor: AnchorId) -> Option<Point> {
        let at = self.samples.locate(stations, anchor)?;
        let is_far = at.distance_m(stations[anchor.index()].at) > LEAST_DISPLACEMENT_M;
        (is_far && self.places(anchor) >= PLACES_TO_LOCATE).then_some(at)
    }

    fn places(&self, anchor: AnchorId) -> usize {
        self.samples.places(anchor)
    }

    fn improvement(&self, change: [&[Station]; 2], moved: &[AnchorId], fitted: usize) -> f64 {
        let is_guess = fitted > 0 && !self.maps.fitted.is_surveyed;
        let caution = if is_guess {
            UNSURVEYED_CAUTION
        } else {
            CAUTION
        };
        let by_samples = self.samples.improvement(change, moved, fitted) / caution;
        let is_held = moved.iter().all(|anchor| self.distrusted.contains(anchor));
        let hysteresis = if is_held { HYSTERESIS } else { 1.0 };

        let is_as_mapped =
            |it: AnchorId| change[0][it.index()].at == self.maps.stations[it.index()].at;
        let by_windows = match *moved {
            [a, b] if is_as_mapped(a) && is_as_mapped(b) => {
                let is_worth_trying = is_held || by_samples > HINT || self.doubts_survey();
                is_worth_trying.then(|| hysteresis * self.improvement_by_swap([a, b]))
            }
            _ => None,
        };
        // A swap that both show is the simpler account of what either anchor's move explains.
        match by_windows {
            Some(by_windows @ 1.0..) => by_windows + hysteresis * by_samples.max(0.0),
            _ => hysteresis * by_samples,
        }
    }
}
