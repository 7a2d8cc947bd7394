//! What the maps make of one window alone, before any track is consulted.

use std::sync::Arc;

use super::curves::Curves;
use super::gain::{Gain, OPEN_SPREAD_DB};
use super::hypotheses::{Alternatives, Odds};
use super::likelihood::Likelihood;
use super::link::{LinkReading, Noise, Scan};
use super::map_set::MapSet;
use super::posterior::{Estimate, Posterior};
use super::search::{LIKELIHOOD_EXPONENT, search};
use crate::{Fix, Point};

/// A window fits well below this error scale, as nine in ten of a survey's do.
const WELL_FITTING: f64 = 1.2;
/// A tag outside is never taken for one this far in, with a window that fits well.
const DEEP_INSIDE_M: f64 = 8.0;
/// A cell with at least this log prior is within a spacing of a survey place.
const SURVEYED: f32 = -0.5;
/// The shadowing that a survey has taken out of the fitted map, and that a rough one has left in.
const ROUGHNESS_DB: f64 = 3.5;
/// A fast tag, which crosses metres within one window, meets fading that is this much wider.
const FAST_FADING: f64 = 1.3;
/// The log odds that a tag is fast, before its readings are seen. Most tags rest or walk.
const FAST_LOG_ODDS: f64 = -3.0;
/// A fast tag may turn within a window, whose fix is then this far from the middle of its path.
pub const FAST_SMEAR_M: f64 = 0.65;

/// Scores windows on the maps, with buffers that serve every window.
pub struct Scorer<R: LinkReading> {
    pub likelihood: Arc<Likelihood<R>>,
    rough_likelihood: Likelihood<R>,
    fast_likelihood: Likelihood<R>,
    /// The curves of the latest window.
    pub curves: Curves,
    rough_curves: Curves,
}

impl<R: LinkReading> Scorer<R> {
    pub fn new(maps: &MapSet, noise: Noise<R>) -> Self {
        let roughness_db = if maps.fitted.is_surveyed {
            ROUGHNESS_DB
        } else {
            0.0
        };
        let window_db = noise.window_db.hypot(roughness_db);
        let fading = R::widen(noise.fading, FAST_FADING);
        Self {
            likelihood: Arc::new(Likelihood::new(noise)),
            rough_likelihood: Likelihood::new(Noise { window_db, ..noise }),
            fast_likelihood: Likelihood::new(Noise { fading, ..noise }),
            curves: Curves::new(maps.fitted.map.anchors()),
            rough_curves: Curves::new(maps.fitted.map.anchors()),
        }
    }

    /// The log chance of a window on this floor, on a scale that all floors share.
    pub fn log_chance(&mut self, maps: &MapSet, scan: &Scan<R>) -> f64 {
        self.curves.load(scan, &self.likelihood);
        // Floors differ in which links are strong, and not in all alike, so one start for the gain will do.
        let gain = maps.fitted.new_gain::<R>().at_most(OPEN_SPREAD_DB);
        let posterior = Posterior::new(search(&maps.fitted.map, &self.curves, gain));
        // Each floor has its own noise, which the curves leave out of their scale.
        let peaks = scan
            .heard
            .iter()
            .map(|&(_, reading)| self.likelihood.best_log_chance(reading));
        posterior.log_chance()
            + f64::from(LIKELIHOOD_EXPONENT * peaks.sum::<f32>()) * scan.link_weight()
    }

    /// `is_confirmed` says that the rough maps have only just been ruled out for this tag.
    pub fn score(
        &mut self,
        maps: &MapSet,
        scan: &Scan<R>,
        mut gain: Gain,
        is_confirmed: bool,
    ) -> Snapshot {
        let (map, calibration) = (&maps.fitted.map, &maps.fitted.calibration);
        self.curves.load(scan, &self.likelihood);
        let measured_gain_db = maps.fitted.doubts_makes::<R>().then(|| {
            let evidence = search(map, &self.curves, gain.at_least(OPEN_SPREAD_DB));
            evidence.gain_db(&evidence.weights())
        });
        if let Some(measured_db) = measured_gain_db {
            let measured = gain.measured(measured_db, 1.0);
            gain = measured
                .allowing_for_makes(maps.fitted.gain_spread_db, R::HARDWARE.other_make_odds);
        }
        let posterior = Posterior::new(search(map, &self.curves, gain));
        let alone = posterior.estimate();
        let error_scale =
            calibration.error_scale(posterior.evidence.misfit, scan.independent_links());

        let is_deep =
            |at| maps.floor.depth_m(at) > DEEP_INSIDE_M && map.log_prior_at(at) > SURVEYED;
        let is_plain = error_scale < WELL_FITTING && (is_confirmed || is_deep(alone.position));
        let alternatives = (!is_plain).then(|| {
            self.rough_curves.load(scan, &self.rough_likelihood);
            let attempts = scan.attempts().into();
            Alternatives::new(maps, &self.rough_curves, attempts, gain, &posterior)
        });
        let for_fast = scan.heard.iter().map(|&(_, reading)| {
            let if_fast = self.fast_likelihood.best_log_chance(reading);
            f64::from(if_fast - self.likelihood.best_log_chance(reading))
        });
        Snapshot {
            fast_chance: (1.0 + (-FAST_LOG_ODDS - for_fast.sum::<f64>()).exp()).recip(),
            posterior,
            alone,
            is_held: scan.is_held,
            gain,
            measured_gain_db,
            error_scale,
            alternatives,
        }
    }
}

pub struct Snapshot {
    pub posterior: Posterior,
    pub alone: Estimate,
    /// As in [`Scan`].
    pub is_held: bool,
    /// What was believed of the tag's gain in scoring it.
    pub gain: Gain,
    /// The gain that it shows by itself, where the tag may be of another make.
    pub measured_gain_db: Option<f64>,
    /// How much larger than usual its errors are.
    pub error_scale: f64,
    /// How likely it is that the tag is fast, by how widely its packets faded.
    pub fast_chance: f64,
    /// `None` for a window that plainly belongs on the fitted map, which saves two searches.
    alternatives: Option<Alternatives>,
}

impl Snapshot {
    pub fn fits_well(&self) -> bool {
        self.error_scale < WELL_FITTING
    }

    /// The odds of the rough maps, if they were searched.
    pub fn odds(&self) -> Option<Odds> {
        self.alternatives.as_ref().map(|it| it.odds)
    }

    /// The fix from this window alone.
    pub fn fix(&self, maps: &MapSet) -> Fix {
        let variance_m2 = self.alone.spread_m.powi(2) + self.fast_chance * FAST_SMEAR_M.powi(2);
        let radius_m = (maps.fitted.calibration).radius_m(variance_m2.sqrt(), self.error_scale);
        let odds = self.odds().unwrap_or(Odds::NONE);
        self.amend(maps, self.alone.position, radius_m, odds)
    }

    /// A fix on the fitted map, with all that speaks against that map allowed for.
    pub fn amend(&self, maps: &MapSet, position: Point, radius_m: f64, odds: Odds) -> Fix {
        let fix = Fix::new(position, radius_m);
        match (maps.anywhere_within, &self.alternatives) {
            (Some(bounds), _) => Fix::new(position, bounds.farthest_m(position)),
            (None, Some(alternatives)) => alternatives.amend(fix, odds, &self.posterior, maps),
            (None, None) => fix,
        }
    }
}
