//! Locates with a fitted model: remembers each tag's motion and gain, and each anchor's health.

use std::sync::Arc;

use super::Fitted;
use super::curves::{Curves, Said, Shift};
use super::gain::Gain;
use super::motion::{FORGOTTEN_S, Motion};
use super::noise::Likelihood;
use super::outcomes::Hearing;
use super::search::search;
use super::stay::Stay;
use crate::locator::Tracker;
use crate::tracks::Tracks;
use crate::{AnchorId, Filtering, Fix, NoFix, Observation, Point, Readings};

/// A silence counts against an anchor if it is at least this surprising, in nats.
const LEAST_SURPRISE: f32 = 3.5;
/// An anchor is given up after this many such silences with no tag hearing it in between.
const SILENCES_UNTIL_DEAD: u8 = 5;

/// A moving tag's window is smeared along its path, by this share of the step since the last one.
const SMEAR_PER_STEP: f64 = 0.08;

struct Track {
    motion: Motion,
    gain: Gain,
    stay: Stay,
    position: Point,
}

pub(crate) struct Follower {
    fitted: Arc<Fitted>,
    likelihood: Likelihood,
    filtering: Filtering,
    tracks: Tracks<Box<Track>>,
    /// Two sets, so that the anchors given up do not touch windows that are judged alone.
    followed: Curves,
    alone: Curves,
    silences: Vec<u8>,
}

impl Follower {
    pub fn new(fitted: Arc<Fitted>, filtering: Filtering) -> Self {
        let anchors = fitted.map.tiles_by_anchor.len();
        Self {
            likelihood: Likelihood::new(fitted.noise),
            fitted,
            filtering,
            tracks: Tracks::new(filtering),
            followed: Curves::new(anchors),
            alone: Curves::new(anchors),
            silences: vec![0; anchors],
        }
    }

    fn judge_alone(&mut self, hearing: &Hearing) -> Fix {
        let Fitted {
            map,
            calibration,
            gain_spread_db,
            ..
        } = &*self.fitted;
        self.alone.load(hearing, &self.likelihood);
        let evidence = search(map, &self.alone, Gain::unlearnt(*gain_spread_db));
        let estimate = evidence.estimate(&evidence.weights());
        Fix {
            position: estimate.position,
            radius_m: calibration.radius_m(estimate.spread_m, evidence.misfit, hearing.heard.len()),
        }
    }

    fn follow(&mut self, observation: &Observation, hearing: &Hearing) -> Fix {
        let Fitted {
            map,
            calibration,
            gain_spread_db,
            ..
        } = &*self.fitted;
        let known = self.tracks.take(observation);
        let gain = known
            .as_ref()
            .map_or(Gain::unlearnt(*gain_spread_db), |(track, _)| track.gain);
        self.followed.load(hearing, &self.likelihood);
        let evidence = search(map, &self.followed, gain);
        let weights = evidence.weights();
        let alone = evidence.estimate(&weights);

        let (track, gain_db, variance_m2) = match known {
            Some((mut track, elapsed_s)) if elapsed_s < FORGOTTEN_S => {
                let weights = track.motion.follow(elapsed_s, &evidence, map.prior_mass);
                let (followed, gain_db) = (evidence.estimate(&weights), evidence.gain_db(&weights));
                if let Some(left) = track.stay.extend(followed, gain_db, elapsed_s) {
                    track.gain.learn(left.gain_db);
                }
                // At rest part of a window's error comes back in the next, and is not averaged away.
                let averaged_away_m2 =
                    (alone.spread_m.powi(2) - followed.spread_m.powi(2)).max(0.0);
                let repeating_m2 =
                    calibration.repeating_share * track.stay.settledness() * averaged_away_m2;
                let smear_m = SMEAR_PER_STEP * track.position.distance_m(followed.position)
                    / elapsed_s.max(1.0);
                track.position = followed.position;
                (
                    track,
                    gain_db,
                    followed.spread_m.powi(2) + repeating_m2 + smear_m.powi(2),
                )
            }
            _ => {
                let gain_db = evidence.gain_db(&weights);
                let track = Track {
                    motion: Motion::start(&evidence.moments(&weights)),
                    gain,
                    stay: Stay::begin(alone.position, gain_db),
                    position: alone.position,
                };
                (Box::new(track), gain_db, alone.spread_m.powi(2))
            }
        };
        let fix = Fix {
            position: track.position,
            radius_m: calibration.radius_m(
                variance_m2.sqrt(),
                evidence.misfit,
                hearing.heard.len(),
            ),
        };
        self.tracks.store(observation, track);
        self.watch_anchors(hearing, fix.position, Shift::nearest(gain_db));
        fix
    }

    fn watch_anchors(&mut self, hearing: &Hearing, position: Point, shift: Shift) {
        for (anchor, _) in &hearing.heard {
            self.silences[anchor.index()] = 0;
        }
        for (anchor, step) in self.fitted.map.steps_at(position) {
            if let Some(Said {
                curve,
                heard: false,
                ..
            }) = self.followed.of(anchor)
                && curve.at(step, shift) < -LEAST_SURPRISE
            {
                self.silences[anchor.index()] += 1;
                if self.silences[anchor.index()] == SILENCES_UNTIL_DEAD {
                    self.followed.ignore(anchor);
                }
            }
        }
    }
}

impl Tracker for Follower {
    fn locate(&mut self, observation: &Observation) -> Result<Fix, NoFix> {
        let Readings::Counts(window) = &observation.readings else {
            return Err(NoFix::WrongKind);
        };
        let hearing = Hearing::of(window);
        Ok(match (self.filtering, observation.time_s) {
            (Filtering::On, Some(_)) => self.follow(observation, &hearing),
            _ => self.judge_alone(&hearing),
        })
    }

    fn silent_anchors(&self) -> Vec<AnchorId> {
        self.followed.ignored().collect()
    }
}
