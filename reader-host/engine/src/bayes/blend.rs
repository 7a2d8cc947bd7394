//! Moves a fix towards that of the nearest neighbours, as far as the survey shows that to help.
//!
//! A map is a mean over the survey's scans, and takes its links as independent. Where anchors are
//! many and come in bunches, and the survey was made with several phones, the scans themselves hold
//! what the map has lost. Where it is dense and made with one tag, they only add noise.

use std::sync::Arc;

use super::calibration::{FOLDS, LeftOut};
use crate::statistics::mean;
use crate::tracker::{Handover, Inherited, Tracker};
use crate::tracks::Tracks;
use crate::wknn::{USUAL_K, Wknn};
use crate::{AnchorId, Filtering, Fix, NoFix, Observation, Point, Readings, Sample, Suspicion};

/// The shares that are tried. The map has the filter and the radius, so it always keeps a part.
const SHARES: [f64; 6] = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6];
/// A blend must save this share of the error. Less may be luck, and is not worth storing the scans.
const LEAST_SAVING: f64 = 0.005;

#[derive(Debug)]
pub struct Blend {
    pub neighbours: Arc<Wknn>,
    /// How far a fix moves towards theirs.
    pub share: f64,
}

/// One window that was left out, with what the map and the neighbours made of it.
struct Trial {
    truth: Point,
    by_map: Point,
    by_neighbours: Point,
}

impl Trial {
    fn blended(&self, share: f64) -> Point {
        self.by_map + (self.by_neighbours - self.by_map) * share
    }
}

impl Blend {
    /// The best blend for a survey of signal strengths, unless the map does as well alone. The
    /// estimates in `left_out` become the blend's. The neighbours have no use for a survey by room.
    pub fn fit(survey: &[Sample], left_out: &mut LeftOut) -> Option<Self> {
        survey.first()?.observation.readings.strengths()?;
        if !left_out.guessed.is_empty() {
            return None;
        }
        let without = |fold| {
            let kept = survey
                .iter()
                .zip(&left_out.folds)
                .filter(|&(_, &own)| own != fold);
            Wknn::of_survey(USUAL_K, &Vec::from_iter(kept.map(|(sample, _)| sample)))
        };
        let by_fold: Vec<_> = (0..FOLDS).map(without).collect();
        let trial = |it: &super::calibration::Trial| {
            let found = by_fold[left_out.folds[it.number]].left_out(&survey[it.number]);
            let by_map = it.estimate.position;
            Trial {
                truth: it.truth,
                by_map,
                by_neighbours: found.unwrap_or(by_map),
            }
        };
        let places: Vec<Vec<_>> = left_out
            .places
            .iter()
            .map(|place| place.iter().map(trial).collect())
            .collect();
        let error_m = |share| {
            let of_trial = |it: &Trial| it.truth.distance_m(it.blended(share));
            mean(places.iter().map(|place| mean(place.iter().map(of_trial))))
        };
        let errors_m = SHARES.map(|share| (error_m(share), share));
        let best = errors_m.into_iter().min_by(|a, b| a.0.total_cmp(&b.0));
        let (_, share) = best.filter(|it| it.0 < (1.0 - LEAST_SAVING) * error_m(0.0))?;
        for (own, trial) in left_out
            .places
            .iter_mut()
            .flatten()
            .zip(places.iter().flatten())
        {
            own.estimate.position = trial.blended(share);
        }
        let neighbours = Wknn::of_survey(USUAL_K, &Vec::from_iter(survey)).into();
        Some(Self { neighbours, share })
    }

    pub fn tracker(&self, by_map: Box<dyn Tracker>, filtering: Filtering) -> Box<dyn Tracker> {
        Box::new(BlendTracker {
            by_map,
            by_neighbours: self.neighbours.tracker(filtering),
            share: self.share,
        })
    }
}

struct BlendTracker {
    by_map: Box<dyn Tracker>,
    by_neighbours: Box<dyn Tracker>,
    share: f64,
}

impl Tracker for BlendTracker {
    fn locate(&mut self, observation: &Observation, inherited: Inherited) -> Result<Fix, NoFix> {
        let mut fix = self.by_map.locate(observation, inherited)?;
        // The neighbours know only the floor.
        if let Ok(other) = self.by_neighbours.locate(observation, None)
            && !fix.outside
        {
            fix.position = fix.position + (other.position - fix.position) * self.share;
        }
        Ok(fix)
    }

    fn weigh_floor(&mut self, observation: &Observation, silent: &[AnchorId]) -> Option<f64> {
        self.by_map.weigh_floor(observation, silent)
    }

    fn hear_links(&mut self, anchor: AnchorId, readings: &Readings) -> bool {
        self.by_map.hear_links(anchor, readings)
    }

    fn gains_db(&self) -> Vec<(AnchorId, f64)> {
        self.by_map.gains_db()
    }

    fn hand_over(&self, heir: &mut Tracks<Handover>) {
        self.by_map.hand_over(heir);
    }

    fn silent_anchors(&self) -> Vec<AnchorId> {
        self.by_map.silent_anchors()
    }

    fn suspicions(&self) -> Vec<Suspicion> {
        self.by_map.suspicions()
    }
}
