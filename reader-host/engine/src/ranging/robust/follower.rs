//! Locates with a fitted model: keeps each tag's track, and watches the anchors.

use std::sync::Arc;

use super::Robust;
use super::audit::{Audit, Record};
use super::round::Round;
use super::silences::Silences;
use super::track::Track;
use crate::ranging::shortage;
use crate::tracker::{Handover, Inherited, Tracker};
use crate::tracks::Tracks;
use crate::{AnchorId, Filtering, Fix, NoFix, Observation, Suspicion};

/// Rounds closer than this say the same of the anchors, so only one of them is examined.
const EXAMINE_EVERY_S: f64 = 1.0;

pub(in crate::ranging) struct Follower {
    model: Arc<Robust>,
    /// `None` if each round is solved alone.
    tracks: Option<Tracks<Box<Track>>>,
    examined: Tracks<Record>,
    silences: Silences,
    audit: Audit,
}

impl Follower {
    pub fn new(model: Arc<Robust>, filtering: Filtering) -> Self {
        Self {
            silences: Silences::new(model.stations()),
            audit: Audit::new(model.clone()),
            model,
            tracks: (filtering == Filtering::On).then(|| Tracks::new(filtering)),
            examined: Tracks::new(filtering),
        }
    }

    /// A follower that solves each round alone, and still watches the anchors.
    pub fn without_tracks(self) -> Self {
        Self {
            tracks: None,
            ..self
        }
    }

    fn solve(&mut self, observation: &Observation, inherited: Inherited) -> Result<Fix, NoFix> {
        let Some(tracks) = &mut self.tracks else {
            return self.model.locate(observation);
        };
        let round = Round::new(&self.model, observation);
        let followed = tracks.take(observation).and_then(|(mut track, elapsed_s)| {
            let fix = track.follow(&round, elapsed_s)?;
            Some((track, fix))
        });
        let (track, fix) = followed
            .or_else(|| inherited.and_then(|(it, elapsed_s)| Track::resume(&round, it, elapsed_s)))
            .or_else(|| Track::start(&round))
            .ok_or_else(|| shortage(observation))?;
        tracks.store(observation, track);
        Ok(fix)
    }

    fn watch_anchors(&mut self, observation: &Observation, time_s: f64, fix: Option<Fix>) {
        self.silences.hear(observation);
        if self.examined.is_within(observation, EXAMINE_EVERY_S) {
            return;
        }
        self.silences.examine(observation, time_s, fix);
        let mut record = (self.examined.take(observation)).map_or_else(Record::default, |it| it.0);
        let position = fix.map(|fix| fix.position);
        (self.audit).examine(observation, time_s, position, &mut record);
        self.examined.store(observation, record);
    }
}

impl Tracker for Follower {
    fn locate(&mut self, observation: &Observation, inherited: Inherited) -> Result<Fix, NoFix> {
        let outcome = self.solve(observation, inherited);
        if let Some(time_s) = self.examined.time_s(observation) {
            self.watch_anchors(observation, time_s, outcome.ok());
        }
        let mut fix = outcome?;
        fix.radius_m = (fix.radius_m).max(self.audit.reach_m(observation, fix.position));
        let outline = self.model.outline.as_ref();
        fix.outside = outline.is_some_and(|it| it.depth_m(fix.position) < -fix.radius_m);
        Ok(fix)
    }

    fn hand_over(&self, heir: &mut Tracks<Handover>) {
        if let Some(tracks) = &self.tracks {
            heir.adopt(tracks, |track| Some(track.handover()));
        }
    }

    fn silent_anchors(&self) -> Vec<AnchorId> {
        self.silences.silent()
    }

    fn suspicions(&self) -> &[Suspicion] {
        self.audit.suspicions()
    }
}
