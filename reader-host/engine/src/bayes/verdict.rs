//! What the maps make of one window, before any track has a say.

use super::atlas::Atlas;
use super::curves::Curves;
use super::gain::Gain;
use super::outcomes::Hearing;
use super::posterior::{Estimate, Posterior};
use super::search::search;
use super::whereabouts::{Odds, SecondOpinion};
use crate::{Fix, Point};

/// A window fits well below this looseness, as nine in ten of a survey's do.
const WELL_FITTING: f64 = 1.2;
/// A tag outside is never taken for one this far in, with a window that fits well.
const DEEP_INSIDE_M: f64 = 8.0;
/// A cell with at least this log prior has been surveyed.
const SURVEYED: f32 = -0.5;
/// The log odds that a tag hurries, before its counts are seen.
const HURRY_LOG_ODDS: f64 = -3.0;
/// A hurrying tag may turn within a window, whose fix is then this far from the middle of its path.
pub const HURRY_SMEAR_M: f64 = 0.65;

/// The curves of the present window, for the fitted map and the rough ones.
pub struct Scratch {
    pub curves: Curves,
    rough_curves: Curves,
}

impl Scratch {
    pub fn new(anchors: usize) -> Self {
        Self {
            curves: Curves::new(anchors),
            rough_curves: Curves::new(anchors),
        }
    }
}

pub struct Verdict {
    pub posterior: Posterior,
    pub alone: Estimate,
    /// How much larger than usual its errors are.
    pub looseness: f64,
    /// How likely it is that the tag hurried, by how widely its packets faded.
    pub hurry: f64,
    /// The rough maps are spared a window that plainly belongs on the fitted one.
    opinion: Option<SecondOpinion>,
}

impl Verdict {
    /// `is_vouched` says that the rough maps have only just ruled themselves out for this tag.
    pub fn new(
        atlas: &Atlas,
        scratch: &mut Scratch,
        hearing: &Hearing,
        gain: Gain,
        is_vouched: bool,
    ) -> Self {
        let (map, calibration) = (&atlas.fitted.map, &atlas.fitted.calibration);
        scratch.curves.load(hearing, &atlas.likelihood);
        let posterior = Posterior::new(search(map, &scratch.curves, gain));
        let alone = posterior.estimate();
        let looseness = calibration.looseness(posterior.evidence.misfit, hearing.heard.len());

        let is_deep =
            |at| atlas.floor.depth_m(at) > DEEP_INSIDE_M && map.log_prior_at(at) > SURVEYED;
        let is_plain = looseness < WELL_FITTING && (is_vouched || is_deep(alone.position));
        let opinion = (!is_plain).then(|| {
            scratch.rough_curves.load(hearing, &atlas.rough_likelihood);
            SecondOpinion::new(
                atlas,
                &scratch.rough_curves,
                hearing.sweeps(),
                gain,
                &posterior,
            )
        });
        let for_hurry = hearing.heard.iter().map(|&(_, outcomes)| {
            let hurried = atlas.hurried_likelihood.best_log_chance(outcomes);
            f64::from(hurried - atlas.likelihood.best_log_chance(outcomes))
        });
        Self {
            hurry: (1.0 + (-HURRY_LOG_ODDS - for_hurry.sum::<f64>()).exp()).recip(),
            posterior,
            alone,
            looseness,
            opinion,
        }
    }

    pub fn fits_well(&self) -> bool {
        self.looseness < WELL_FITTING
    }

    /// The odds of the rough maps, if they were asked.
    pub fn odds(&self) -> Option<Odds> {
        self.opinion.as_ref().map(|opinion| opinion.odds)
    }

    /// The fix from this window alone.
    pub fn fix(&self, atlas: &Atlas) -> Fix {
        let variance_m2 = self.alone.spread_m.powi(2) + self.hurry * HURRY_SMEAR_M.powi(2);
        let radius_m = (atlas.fitted.calibration).radius_m(variance_m2.sqrt(), self.looseness);
        let odds = self.odds().unwrap_or(Odds::NONE);
        self.amend(atlas, self.alone.position, radius_m, odds)
    }

    /// A fix on the fitted map, with all that speaks against that map allowed for.
    pub fn amend(&self, atlas: &Atlas, position: Point, radius_m: f64, odds: Odds) -> Fix {
        let fix = Fix::new(position, radius_m);
        match (atlas.unfounded, &self.opinion) {
            (Some(bounds), _) => Fix::new(position, bounds.farthest_m(position)),
            (None, Some(opinion)) => opinion.amend(fix, odds, &self.posterior, atlas),
            (None, None) => fix,
        }
    }
}
