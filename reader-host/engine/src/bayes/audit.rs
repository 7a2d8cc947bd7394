//! Judges the list of anchors by the windows of tags whose places are not known.
//!
//! A fix is no fair witness against an anchor, which has pulled it towards its own listed place.
//! So an anchor is sighted from where the others put the tag, at the cost of a search. Two anchors
//! that are swapped spoil each other's sightings, so a swap is tried on whole windows instead.

use std::collections::VecDeque;
use std::sync::Arc;

use super::atlas::Atlas;
use super::curves::Curves;
use super::gain::Gain;
use super::outcomes::Hearing;
use super::search::search;
use super::sightings::{SAME_PLACE_M, Sightings, margin_change_db, margin_db, telling_db};
use crate::audit::{Acquittal, Backoff, Measurements, inquire, keep_latest};
use crate::layout::Station;
use crate::{AnchorId, Point, Suspicion};

/// Windows closer than this are not both examined, which bounds the cost on a busy site.
const LEAST_GAP_S: f64 = 0.25;
/// Of the windows that fit well, one in this many is examined: at first, and when all is quiet.
const WELL_FITTING_STRIDE: (usize, usize) = (4, 24);
/// The anchors that are sighted in one window.
const ANCHORS_PER_WINDOW: usize = 4;
/// With fewer other anchors heard, the tag's place is too vague to judge by.
const LEAST_WITNESSES: usize = 3;
/// An anchor with this margin is near enough to say where it is.
const NEAR_DB: f64 = 6.0;
/// Windows are kept from this many places for each anchor, up to a limit.
const PLACES_PER_ANCHOR: usize = 5;
const MOST_PLACES: usize = 512;
/// A swap is tried on the latest places near its anchors: at least and at most this many.
const PLACES_TRIED: (usize, usize) = (8, 40);
/// With no survey, a loud module passes for a swap, so one is tried only if the sightings go this
/// far towards convincing. With one, it is tried if windows' mean looseness is above the second.
const HINT: f64 = 0.5;
const DOUBTFUL_LOOSENESS: f64 = 1.05;
/// A swap convinces when it saves this many standard errors, which are at least this many nats.
const CONVINCING_T: f64 = 3.0;
const LEAST_ERROR: f64 = 0.2;
/// The sightings' own places are vague, so they must be this many times as convincing as a
/// survey's. The second holds for finding an anchor's place with no survey, when they are biased.
const CAUTION: (f64, f64) = (1.1, 1.6);
/// A tag's first few places are all in one corner, from where any anchor seems misplaced.
const PLACES_TO_LOCATE: usize = 18;
/// Fixes beside a wall lean away from it, which makes an anchor there seem up to this far off.
const LEAST_DISPLACEMENT_M: f64 = 2.5;
/// A window tells two places of an anchor apart if it would be heard this much differently.
const TELLING_CHANGE_DB: f64 = 8.0;
/// A suspect is cleared only when its case is this many times too weak, so that it does not flap.
const HYSTERESIS: f64 = 1.5;

/// A window, and how it was located.
#[derive(Clone)]
pub struct Witness {
    pub hearing: Hearing,
    pub position: Point,
    pub gain: Gain,
    pub looseness: f64,
}

pub struct Audit {
    atlas: Arc<Atlas>,
    sightings: Sightings,
    /// One window from each place, oldest first, with the anchors that were near.
    places: VecDeque<(Witness, Vec<AnchorId>)>,
    /// For each anchor, the number of the window that last sighted it.
    sighted: Vec<usize>,
    windows: usize,
    examined_s: Option<f64>,
    backoff: Backoff,
    suspicions: Vec<Suspicion>,
    distrusted: Vec<AnchorId>,
    /// Where the anchors are if the suspicions are right.
    suspected: Vec<Station>,
    acquittal: Acquittal,
}

impl Audit {
    pub fn new(atlas: Arc<Atlas>) -> Self {
        Self {
            sightings: Sightings::new(atlas.stations.len()),
            places: VecDeque::new(),
            sighted: vec![0; atlas.stations.len()],
            atlas,
            windows: 0,
            examined_s: None,
            backoff: Backoff::new(),
            suspicions: Vec::new(),
            distrusted: Vec::new(),
            suspected: Vec::new(),
            acquittal: Acquittal::default(),
        }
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
        let stride =
            (self.backoff.patience() / 8).clamp(WELL_FITTING_STRIDE.0, WELL_FITTING_STRIDE.1);
        let is_routine = fits_well && self.distrusted.is_empty();
        let is_wanted = (self.examined_s).is_none_or(|it| (time_s - it).abs() >= LEAST_GAP_S)
            && (!is_routine || self.windows.is_multiple_of(stride));
        if is_wanted {
            self.examined_s = Some(time_s);
        }
        is_wanted
    }

    /// Takes in a window, which `curves` holds less the anchors that do not count.
    pub fn examine(&mut self, witness: Witness, time_s: f64, curves: &mut Curves) {
        if witness.hearing.heard.len() <= LEAST_WITNESSES {
            return;
        }
        if self.is_acquitted_by(&witness) {
            *self = Self::new(self.atlas.clone());
        }
        let near = self.near_anchors(&witness);
        for &anchor in near.iter().take(ANCHORS_PER_WINDOW) {
            self.sight(anchor, &witness, curves);
        }
        let (position, most) = (
            witness.position,
            MOST_PLACES.min(PLACES_PER_ANCHOR * self.sighted.len()),
        );
        let is_same = |(old, _): &(Witness, _)| old.position.distance_m(position) < SAME_PLACE_M;
        keep_latest(&mut self.places, (witness, near), is_same, most);
        if self.backoff.is_due(time_s) {
            let found = inquire(self, &self.atlas.stations);
            let of_some = found.iter().filter(|it| !it.is_of_all());
            self.distrusted = of_some
                .flat_map(|it| it.suspects(self.sighted.len()))
                .collect();
            self.suspected = Suspicion::settled(&found, self.atlas.stations.clone());
            self.backoff.conclude(&mut self.suspicions, found);
        }
    }

    /// The window was located without the distrusted anchors, so it can judge them.
    fn is_acquitted_by(&mut self, witness: &Witness) -> bool {
        let (atlas, at) = (&*self.atlas, witness.position);
        let favours_listed = |&anchor: &AnchorId| {
            let listed_db = atlas.fitted.map.margin_db(anchor, at).unwrap_or(f64::MIN);
            let [listed, suspected] =
                [&atlas.stations, &self.suspected].map(|it| it[anchor.index()].at);
            let change_db = margin_change_db(at.distance_m(listed), at.distance_m(suspected));
            let [listed_db, suspected_db] =
                [listed_db, listed_db + change_db].map(|it| telling_db(it + witness.gain.mean_db));
            let heard_db = margin_db(&atlas.likelihood, witness.hearing.of_anchor(anchor)?);
            ((listed_db - suspected_db).abs() > TELLING_CHANGE_DB)
                .then(|| (heard_db - listed_db).abs() < (heard_db - suspected_db).abs())
        };
        let verdicts: Vec<_> = self.distrusted.iter().filter_map(favours_listed).collect();
        verdicts.into_iter().any(|it| self.acquittal.is_won(it))
    }

    /// The anchors that are loud in a window or ought to be, those sighted longest ago first.
    /// Where only a few are heard, all of those count.
    fn near_anchors(
        &self,
        Witness {
            hearing, position, ..
        }: &Witness,
    ) -> Vec<AnchorId> {
        let is_sparse = hearing.heard.len() <= 3 * ANCHORS_PER_WINDOW;
        let loud = (hearing.heard.iter()).filter(|&&(_, outcomes)| {
            is_sparse || margin_db(&self.atlas.likelihood, outcomes) > NEAR_DB
        });
        let expected = self
            .atlas
            .fitted
            .map
            .margins_db_at(*position)
            .filter(|it| it.1 > NEAR_DB);
        let mut near: Vec<_> = loud.map(|it| it.0).chain(expected.map(|it| it.0)).collect();
        near.sort_by_key(|anchor| (self.sighted[anchor.index()], *anchor));
        near.dedup();
        near
    }

    fn sight(&mut self, anchor: AnchorId, witness: &Witness, curves: &mut Curves) {
        self.sighted[anchor.index()] = self.windows;
        // An anchor that nobody has heard may be dead, which is for the silences to tell.
        let outcomes = (witness.hearing.of_anchor(anchor))
            .filter(|it| !it.is_silent() || self.sightings.places(anchor) > 0);
        if let Some(outcomes) = outcomes {
            let map = &self.atlas.fitted.map;
            let evidence = curves.without(anchor, |curves| search(map, curves, witness.gain));
            let from = evidence.estimate(&evidence.weights()).position;
            (self.sightings).add(anchor, from, margin_db(&self.atlas.likelihood, outcomes));
        }
    }

    /// Whether windows fit a surveyed map worse than the survey's own did.
    fn doubts_survey(&self) -> bool {
        let total: f64 = self
            .places
            .iter()
            .map(|(witness, _)| witness.looseness)
            .sum();
        self.atlas.fitted.is_surveyed() && total > DOUBTFUL_LOOSENESS * self.places.len() as f64
    }

    /// How surely windows fit the map better with two anchors' names exchanged, by Student's t.
    fn relief_by_swap(&self, [a, b]: [AnchorId; 2]) -> f64 {
        let Atlas {
            fitted, likelihood, ..
        } = &*self.atlas;
        let mut curves = Curves::new(self.sighted.len());
        let places = self.places.iter().rev();
        let places = places.filter(|(_, near)| near.contains(&a) || near.contains(&b));
        let mut saved = Vec::new();
        for (Witness { hearing, gain, .. }, _) in places.take(PLACES_TRIED.1) {
            curves.load(hearing, likelihood);
            let as_listed = search(&fitted.map, &curves, *gain).misfit;
            curves.load(&hearing.swapped(a, b), likelihood);
            saved.push(as_listed - search(&fitted.map, &curves, *gain).misfit);
            // Nearly every swap that is tried is wrong, which the first few places show.
            if saved.len() == PLACES_TRIED.0 && saved.iter().sum::<f64>() < 0.0 {
                return 0.0;
            }
        }
        if saved.len() < PLACES_TRIED.0 {
            return 0.0;
        }
        let count = saved.len() as f64;
        let mean = saved.iter().sum::<f64>() / count;
        let variance = saved.iter().map(|it| (it - mean).powi(2)).sum::<f64>() / (count - 1.0);
        // A wall or a weak module can favour a swap at every place, though only by a little.
        let error = (variance / count).sqrt().hypot(LEAST_ERROR);
        mean / error / CONVINCING_T
    }
}

impl Measurements for Audit {
    fn blame(&self, stations: &[Station]) -> Vec<f64> {
        let mut blame = self.sightings.blame(stations);
        if self.doubts_survey() {
            blame.iter_mut().for_each(|it| *it = it.max(f64::EPSILON));
        }
        // Windows fit well again once the suspects are left out, which does not clear those.
        for anchor in &self.distrusted {
            blame[anchor.index()] = f64::INFINITY;
        }
        blame
    }

    fn locate(&self, stations: &[Station], anchor: AnchorId) -> Option<Point> {
        let at = self.sightings.locate(stations, anchor)?;
        let is_far = at.distance_m(stations[anchor.index()].at) > LEAST_DISPLACEMENT_M;
        (is_far && self.places(anchor) >= PLACES_TO_LOCATE).then_some(at)
    }

    fn places(&self, anchor: AnchorId) -> usize {
        self.sightings.places(anchor)
    }

    fn relief(&self, change: [&[Station]; 2], moved: &[AnchorId], fitted: usize) -> f64 {
        let is_guess = fitted > 0 && !self.atlas.fitted.is_surveyed();
        let caution = if is_guess { CAUTION.1 } else { CAUTION.0 };
        let by_sightings = self.sightings.relief(change, moved, fitted) / caution;
        let is_held = moved.iter().all(|anchor| self.distrusted.contains(anchor));
        let hysteresis = if is_held { HYSTERESIS } else { 1.0 };

        let is_as_mapped =
            |it: AnchorId| change[0][it.index()].at == self.atlas.stations[it.index()].at;
        let by_windows = match *moved {
            [a, b] if is_as_mapped(a) && is_as_mapped(b) => {
                let is_worth_trying = is_held || by_sightings > HINT || self.doubts_survey();
                is_worth_trying.then(|| hysteresis * self.relief_by_swap([a, b]))
            }
            _ => None,
        };
        // A swap that both show is the simpler account of what either anchor's move explains.
        match by_windows {
            Some(by_windows @ 1.0..) => by_windows + hysteresis * by_sightings.max(0.0),
            _ => hysteresis * by_sightings,
        }
    }
}
