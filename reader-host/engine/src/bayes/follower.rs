//! Locates with a fitted model: remembers each tag's motion and gain, and each anchor's health.

use std::sync::Arc;

use super::Fitted;
use super::curves::{Curves, Shift};
use super::gain::Gain;
use super::motion::{FORGOTTEN_S, Motion};
use super::noise::Likelihood;
use super::outcomes::Hearing;
use super::search::search;
use super::silences::{Finding, Silences};
use super::stay::Stay;
use crate::locator::Tracker;
use crate::tracks::Tracks;
use crate::{AnchorId, Filtering, Fix, NoFix, Observation, Point, Readings};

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
    silences: Silences,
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
            silences: Silences::new(anchors),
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
        Fix::new(
            estimate.position,
            calibration.radius_m(estimate.spread_m, evidence.misfit, hearing.heard.len()),
        )
    }

    fn follow(&mut self, observation: &Observation, time_s: f64, hearing: &Hearing) -> Fix {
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
        let radius_m =
            calibration.radius_m(variance_m2.sqrt(), evidence.misfit, hearing.heard.len());
        let fix = Fix::new(track.position, radius_m);
        self.tracks.store(observation, track);
        let found = Finding {
            time_s,
            position: fix.position,
            shift: Shift::nearest(gain_db),
            gain,
            misfit: evidence.misfit,
        };
        self.silences.judge(map, &mut self.followed, hearing, found);
        fix
    }
}

impl Tracker for Follower {
    fn locate(&mut self, observation: &Observation) -> Result<Fix, NoFix> {
        let Readings::Counts(window) = &observation.readings else {
            return Err(NoFix::WrongKind);
        };
        let hearing = Hearing::of(window);
        Ok(match (self.filtering, observation.time_s) {
            (Filtering::On, Some(time_s)) => self.follow(observation, time_s, &hearing),
            _ => self.judge_alone(&hearing),
        })
    }

    fn silent_anchors(&self) -> Vec<AnchorId> {
        self.followed.ignored().collect()
    }
}
