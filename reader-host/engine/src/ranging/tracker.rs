//! Locates with a fitted model: keeps each tag's track, and watches the anchors.

use std::sync::Arc;

use super::liveness::Liveness;
use super::paper::Paper;
use super::ranges::{MIN_RANGES, plausible};
use super::robust::audit::{Audit, Record};
use super::robust::model::Robust;
use super::robust::round::Round;
use super::robust::search;
use super::robust::track::Track;
use crate::tracker::{Handover, Inherited, Tracker};
use crate::tracks::Tracks;
use crate::{AnchorId, Filtering, Fix, NoFix, Observation, Range, Suspicion};

/// Rounds closer than this say the same of the anchors, so only one of them is examined.
const EXAMINE_EVERY_S: f64 = 1.0;

pub struct RangeTracker {
    model: Arc<Robust>,
    paper: Option<Arc<Paper>>,
    tracks: Tracks<Box<Track>>,
    examined: Tracks<Record>,
    liveness: Liveness,
    audit: Audit,
}

impl RangeTracker {
    pub fn new(model: Arc<Robust>, paper: Option<Arc<Paper>>, filtering: Filtering) -> Self {
        Self {
            // The paper's methods solve each round alone, and still watch the anchors.
            tracks: Tracks::new(paper.as_ref().map_or(filtering, |_| Filtering::Off)),
            examined: Tracks::new(filtering),
            liveness: Liveness::new(model.stations()),
            audit: Audit::new(model.clone()),
            model,
            paper,
        }
    }

    fn solve(
        &mut self,
        observation: &Observation,
        ranges: &[Range],
        inherited: Inherited,
    ) -> Option<Fix> {
        if self.tracks.time_s(observation).is_none() {
            return search::locate(&self.model, ranges);
        }
        let round = Round::new(&self.model, ranges);
        let follow = |(mut track, elapsed_s): (Box<Track>, _)| {
            track.follow(&round, elapsed_s).map(|fix| (track, fix))
        };
        let resume = |(handover, elapsed_s)| Track::resume(&round, handover, elapsed_s);
        let (track, fix) = (self.tracks.take(observation).and_then(follow))
            .or_else(|| inherited.and_then(resume))
            .or_else(|| Track::start(&round))?;
        self.tracks.store(observation, track);
        Some(fix)
    }

    fn watch_anchors(&mut self, observation: &Observation, ranges: &[Range], fix: Option<Fix>) {
        let Some(time_s) = self.examined.time_s(observation) else {
            return;
        };
        self.liveness.hear(ranges);
        if self.examined.is_within(observation, EXAMINE_EVERY_S) {
            return;
        }
        let position = fix.map(|fix| fix.position);
        self.liveness.examine(ranges, time_s, position);
        let (mut record, _) = self.examined.take(observation).unwrap_or_default();
        self.audit.examine(ranges, time_s, position, &mut record);
        self.examined.store(observation, record);
    }
}

impl Tracker for RangeTracker {
    fn locate(&mut self, observation: &Observation, inherited: Inherited) -> Result<Fix, NoFix> {
        let mut ranges = plausible(observation).ok_or(NoFix::WrongKind)?;
        ranges.retain(|range| range.anchor.index() < self.model.calibration.anchors.len());
        let fix = self.solve(observation, &ranges, inherited);
        self.watch_anchors(observation, &ranges, fix);
        let mut fix = fix.ok_or_else(|| match observation.readings.anchors_heard().count() {
            ..MIN_RANGES => NoFix::TooFewRanges,
            MIN_RANGES.. => NoFix::ImplausibleRanges,
        })?;
        fix.radius_m = fix.radius_m.max(self.audit.reach_m(&ranges, fix.position));
        let outline = self.model.outline.as_ref();
        fix.outside = outline.is_some_and(|it| it.depth_m(fix.position) < -fix.radius_m);
        // The paper's classifiers know only cells of the floor.
        let paper = self.paper.as_ref().filter(|_| !fix.outside);
        Ok(paper.map_or(fix, |paper| paper.locate(ranges, fix)))
    }

    /// It knows only its own floor's anchors, which say nothing of any other.
    fn weigh_floor(&mut self, _: &Observation, _: &[AnchorId]) -> Option<f64> {
        None
    }

    fn hand_over(&self, heir: &mut Tracks<Handover>) {
        heir.adopt(&self.tracks, |track| Some(track.handover()));
    }

    fn silent_anchors(&self) -> Vec<AnchorId> {
        self.liveness.silent()
    }

    fn suspicions(&self) -> Vec<Suspicion> {
        self.audit.suspicions().to_vec()
    }
}
