//! Weighted k nearest neighbours on signal strengths, the usual method of Wi-Fi fingerprinting.
//!
//! Each strength is taken above a floor and raised to the power e, so that strong links count most,
//! and scans are compared by their Sørensen distance. Torres-Sospedra and others found that pair
//! best of some two hundred (Expert Systems with Applications 42, 2015).

use std::f64::consts::E;
use std::sync::Arc;

use crate::point_index::PointIndex;
use crate::statistics::{decayed_share, mean, thinned};
use crate::tracker::{Handover, Inherited, Tracker};
use crate::tracks::Tracks;
use crate::{
    AnchorId, COVERAGE, Filtering, Fix, Forecast, NoFix, Observation, Point, Sample, Strengths,
    TrainError, Trained, Training,
};

/// The `k` that the same study recommends.
pub const USUAL_K: u16 = 13;
/// A link this weak counts as not heard.
pub const SILENCE_DBM: f64 = -105.0;
/// A longer survey of one floor is thinned to this many scans, which bounds the time of a fix.
const MOST_SCANS: usize = 50_000;
/// A fix is the mean of the estimates of about this long.
const MEMORY_S: f64 = 3.0;
/// A trial leaves out the scans this near to it, which share its multipath or its moment.
const LEFT_OUT_M: f64 = 0.5;
/// About this many scans are tried, so that some thirty lie beyond the radius.
const TRIALS: usize = 600;
const MIN_PLACES: usize = 4;
/// A floor whose neighbours are a tenth nearer than another's leads it by log odds of 2.
const FLOOR_SHARPNESS: f64 = 20.0;

/// One scan of the survey.
#[derive(Clone, Debug)]
pub struct Neighbour {
    pub position: Point,
    /// Each anchor that it heard, with the strength as [`powed`] gives it.
    pub links: Vec<(AnchorId, f32)>,
}

/// The method, fitted to a floor.
#[derive(Debug)]
pub struct Wknn {
    pub k: u16,
    pub scans: Vec<Neighbour>,
    pub radius_m: f64,
    /// For each anchor the scans that heard it, so that a search touches no others.
    by_anchor: Vec<Vec<(u32, f32)>>,
    totals: Vec<f32>,
}

/// What the nearest scans say.
struct Estimate {
    position: Point,
    /// Their mean distance from the scan, from 0 to 1.
    distance: f64,
}

fn powed(scan: &Strengths) -> Vec<(AnchorId, f32)> {
    let value = |rssi_dbm: f64| (rssi_dbm - SILENCE_DBM).clamp(0.1, -SILENCE_DBM).powf(E) as f32;
    scan.links
        .iter()
        .map(|link| (link.anchor, value(link.rssi_dbm)))
        .collect()
}

impl Wknn {
    pub fn new(k: u16, scans: Vec<Neighbour>, radius_m: f64) -> Self {
        let mut by_anchor = Vec::new();
        for (index, scan) in (0..).zip(&scans) {
            for &(anchor, value) in &scan.links {
                by_anchor.resize(by_anchor.len().max(anchor.index() + 1), Vec::new());
                by_anchor[anchor.index()].push((index, value));
            }
        }
        let total = |scan: &Neighbour| scan.links.iter().map(|link| link.1).sum();
        Self {
            k,
            totals: scans.iter().map(total).collect(),
            scans,
            radius_m,
            by_anchor,
        }
    }

    /// The scans of `survey`, with no radius yet.
    pub fn of_survey(k: u16, survey: &[&Sample]) -> Self {
        let neighbour = |sample: &&Sample| {
            let links = powed(sample.observation.readings.strengths()?);
            (!links.is_empty()).then_some(Neighbour {
                position: sample.position,
                links,
            })
        };
        Self::new(
            k,
            thinned(survey, MOST_SCANS).filter_map(neighbour).collect(),
            0.0,
        )
    }

    pub fn train(k: u16, training: Training) -> Result<Trained<Self>, TrainError> {
        let mut fitted = Self::of_survey(k, &Vec::from_iter(training.survey));
        let places = fitted.places();
        TrainError::need_places(places.len(), MIN_PLACES)?;
        let trial = |scan: &&Neighbour| {
            Some((
                scan.position,
                fitted.search_apart(&scan.links, scan.position)?,
            ))
        };
        let each = (TRIALS / places.len()).max(2);
        let left_out = Vec::from_iter(
            places
                .iter()
                .map(|it| thinned(it, each).filter_map(trial).collect()),
        );
        fitted.radius_m = Forecast::error_quantile_m(&left_out, COVERAGE).unwrap_or_default();
        Ok(Trained {
            forecast: Forecast::from_left_out(&left_out),
            ..Trained::new(fitted)
        })
    }

    fn places(&self) -> Vec<Vec<&Neighbour>> {
        let positions = self.scans.iter().map(|scan| (scan.position, scan));
        PointIndex::cluster(positions, LEFT_OUT_M)
    }

    /// `None` if no scan of the survey has an anchor in common with this one.
    fn estimate(&self, scan: &Strengths) -> Option<Estimate> {
        self.search(&powed(scan), |_| true)
    }

    /// The position for a scan of the survey, with those that were taken beside it left out.
    pub fn left_out(&self, sample: &Sample) -> Option<Point> {
        self.search_apart(
            &powed(sample.observation.readings.strengths()?),
            sample.position,
        )
    }

    fn search_apart(&self, links: &[(AnchorId, f32)], from: Point) -> Option<Point> {
        let is_apart = |other: usize| self.scans[other].position.distance_m(from) >= LEFT_OUT_M;
        Some(self.search(links, is_apart)?.position)
    }

    fn search(
        &self,
        links: &[(AnchorId, f32)],
        usable: impl Fn(usize) -> bool,
    ) -> Option<Estimate> {
        let mut shared = vec![0.0_f32; self.scans.len()];
        for &(anchor, value) in links {
            for &(index, other) in self.by_anchor.get(anchor.index()).into_iter().flatten() {
                shared[index as usize] += value.min(other);
            }
        }
        let total: f32 = links.iter().map(|link| link.1).sum();
        let distance = |index: usize| {
            (
                1.0 - 2.0 * shared[index] / (total + self.totals[index]),
                index,
            )
        };
        let candidates =
            (0..self.scans.len()).filter(|&index| shared[index] > 0.0 && usable(index));
        let mut nearest = Vec::from_iter(candidates.map(distance));
        let k = nearest.len().min(self.k.into());
        nearest.select_nth_unstable_by(k.checked_sub(1)?, |a, b| {
            a.0.total_cmp(&b.0).then(a.1.cmp(&b.1))
        });
        // The least distance keeps the weight of an exact match finite.
        let nearest = || {
            nearest[..k]
                .iter()
                .map(|&(it, index)| (f64::from(it).max(1e-3), index))
        };
        let weighted =
            nearest().map(|(distance, index)| (self.scans[index].position, distance.recip()));
        Some(Estimate {
            position: Point::weighted_mean(weighted)?,
            distance: mean(nearest().map(|it| it.0)),
        })
    }

    pub fn tracker(self: &Arc<Self>, filtering: Filtering) -> Box<dyn Tracker> {
        Box::new(WknnTracker {
            fitted: self.clone(),
            means: Tracks::new(filtering),
        })
    }
}

struct WknnTracker {
    fitted: Arc<Wknn>,
    /// Each tag's running mean, and how many estimates that is worth.
    means: Tracks<(Point, f64)>,
}

impl WknnTracker {
    fn estimate(&self, observation: &Observation) -> Option<Estimate> {
        self.fitted.estimate(observation.readings.strengths()?)
    }
}

impl Tracker for WknnTracker {
    fn locate(&mut self, observation: &Observation, _: Inherited) -> Result<Fix, NoFix> {
        let mut position = self
            .estimate(observation)
            .ok_or(NoFix::NothingHeard)?
            .position;
        let mut worth = 1.0;
        if let Some(((mean, before), elapsed_s)) = self.means.take(observation) {
            worth += before * (1.0 - decayed_share(elapsed_s, MEMORY_S));
            position = mean + (position - mean) * worth.recip();
        }
        self.means.store(observation, (position, worth));
        Ok(Fix::new(position, self.fitted.radius_m))
    }

    fn weigh_floor(&mut self, observation: &Observation, _: &[AnchorId]) -> Option<f64> {
        Some(-FLOOR_SHARPNESS * self.estimate(observation)?.distance.ln())
    }

    fn hand_over(&self, heir: &mut Tracks<Handover>) {
        heir.adopt(&self.means, |&(mean, _)| {
            Some(Handover::around(mean, self.fitted.radius_m))
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::LinkStrength;

    fn scan(rssis_dbm: &[(u16, f64)]) -> Strengths {
        let link = |&(anchor, rssi_dbm)| LinkStrength {
            anchor: AnchorId(anchor),
            rssi_dbm,
        };
        Strengths {
            links: rssis_dbm.iter().map(link).collect(),
            cut: false,
        }
    }

    #[test]
    fn the_estimate_weighs_the_k_nearest_by_their_sorensen_distance() {
        let known = [
            (0.0, [(0, -50.0), (1, -80.0)]),
            (4.0, [(0, -60.0), (2, -70.0)]),
            (9.0, [(1, -50.0), (2, -50.0)]),
        ];
        let neighbour = |(x_m, links): &(f64, [_; 2])| Neighbour {
            position: Point::new(*x_m, 0.0),
            links: powed(&scan(links)),
        };
        let fitted = Wknn::new(2, known.iter().map(neighbour).collect(), 1.0);
        let value = |rssi_dbm: f64| (rssi_dbm + 105.0).powf(E);
        let [asked, first, second] = [-55.0, -50.0, -60.0].map(value);
        let near = (first - asked + value(-80.0)) / (first + asked + value(-80.0));
        let far = (asked - second + value(-70.0)) / (second + asked + value(-70.0));
        let found = fitted.estimate(&scan(&[(0, -55.0)])).unwrap();
        assert!((found.position.x_m - 4.0 * near / (near + far)).abs() < 1e-4);
        assert!(fitted.estimate(&scan(&[(7, -55.0)])).is_none());
    }
}
