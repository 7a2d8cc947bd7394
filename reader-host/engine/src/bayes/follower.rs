//! Locates with a fitted model: keeps each tag's track, and watches the anchors.

use std::sync::Arc;

use super::atlas::Atlas;
use super::audit::{Audit, Witness};
use super::curves::Shift;
use super::outcomes::Hearing;
use super::silences::{Finding, Silences};
use super::track::Track;
use super::verdict::{Scratch, Verdict};
use crate::tracker::{Handover, Inherited, Tracker};
use crate::tracks::Tracks;
use crate::{AnchorId, Filtering, Fix, NoFix, Observation, Readings, Suspicion};

/// After this long unheard a tag may have walked anywhere, and only its gain is remembered.
const FORGOTTEN_S: f64 = 120.0;

pub(crate) struct Follower {
    atlas: Arc<Atlas>,
    tracks: Tracks<Box<Track>>,
    scratch: Scratch,
    silences: Silences,
    audit: Audit,
}

impl Follower {
    pub fn new(atlas: Arc<Atlas>, filtering: Filtering) -> Self {
        let anchors = atlas.fitted.map.tiles_by_anchor.len();
        Self {
            tracks: Tracks::new(filtering),
            scratch: Scratch::new(anchors),
            silences: Silences::new(anchors),
            audit: Audit::new(atlas.clone()),
            atlas,
        }
    }

    fn judge_alone(&mut self, hearing: &Hearing) -> Fix {
        let atlas = &*self.atlas;
        Verdict::new(
            atlas,
            &mut self.scratch,
            hearing,
            atlas.fitted.new_gain(),
            false,
        )
        .fix(atlas)
    }

    fn follow(
        &mut self,
        observation: &Observation,
        inherited: Inherited,
        time_s: f64,
        hearing: &Hearing,
    ) -> Fix {
        let atlas = &*self.atlas;
        self.silences.hear(hearing);
        let trusted = hearing.without(self.silences.dead(), self.audit.distrusted());
        let known = self.tracks.take(observation);
        let (gain, is_vouched) = match &known {
            Some((track, elapsed_s)) => (track.gain, track.is_vouched_after(*elapsed_s)),
            None => (atlas.fitted.new_gain(), false),
        };
        let verdict = Verdict::new(atlas, &mut self.scratch, &trusted, gain, is_vouched);
        let resume =
            |(handover, elapsed_s)| (Box::new(Track::resume(handover, &verdict, gain)), elapsed_s);
        let track = match known.or_else(|| inherited.map(resume)) {
            Some((mut track, elapsed_s)) if elapsed_s < FORGOTTEN_S => {
                track.follow(&verdict, elapsed_s, atlas);
                track
            }
            _ => Box::new(Track::start(&verdict, gain)),
        };
        let fix = track.fix(&verdict, atlas);

        // The map cannot say what a tag beyond the floor ought to hear.
        if track.odds().is_on_floor() {
            let (position, curves) = (track.position, &mut self.scratch.curves);
            let found = Finding {
                time_s,
                position,
                shift: Shift::nearest(track.gain_db),
                gain,
                misfit: verdict.posterior.evidence.misfit,
            };
            self.silences.judge(&atlas.fitted.map, curves, found);
            if self.audit.wants(time_s, verdict.fits_well()) {
                let witness = Witness {
                    hearing: hearing.without(self.silences.dead(), &[]),
                    position,
                    gain: gain.found(track.gain_db),
                    looseness: verdict.looseness,
                };
                self.audit.examine(witness, time_s, curves);
            }
        }
        self.tracks.store(observation, track);
        fix
    }
}

impl Tracker for Follower {
    fn locate(&mut self, observation: &Observation, inherited: Inherited) -> Result<Fix, NoFix> {
        let Readings::Counts(window) = &observation.readings else {
            return Err(NoFix::WrongKind);
        };
        let hearing = Hearing::of(window);
        Ok(match self.tracks.time_s(observation) {
            Some(time_s) => self.follow(observation, inherited, time_s, &hearing),
            None => self.judge_alone(&hearing),
        })
    }

    fn hand_over(&self, heir: &mut Tracks<Handover>) {
        heir.adopt(&self.tracks, |track| track.handover());
    }

    fn silent_anchors(&self) -> Vec<AnchorId> {
        self.silences.dead().to_vec()
    }

    fn suspicions(&self) -> &[Suspicion] {
        self.audit.suspicions()
    }
}
