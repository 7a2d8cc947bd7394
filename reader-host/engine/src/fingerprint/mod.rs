//! The Plils paper's method and its rivals. All map a vector of MRPL codes to a position.
//!
//! None of them knows how sure it is, so each has one radius for the whole site: the error that
//! 95% of fixes stayed within at survey places left out of training.

pub mod cells;
pub mod cmtl;
pub mod landmarc;
pub mod neighbours;
pub mod network;
mod som;
pub mod som_svm_bp;
mod step_limit;
pub mod svm;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use self::cells::{Cell, Fingerprint, fingerprint};
use self::cmtl::Cmtl;
use self::landmarc::Landmarc;
use self::network::Network;
use self::som_svm_bp::SomSvmBp;
pub use self::step_limit::StepLimit;

use self::neighbours::Neighbours;
use crate::statistics::outside_fold;
use crate::tracker::{Handover, Inherited, Tracker};
use crate::tracks::Tracks;
use crate::variant::Choices;
use crate::{
    AnchorId, COVERAGE, Filtering, Fix, Forecast, NoFix, Observation, Point, TrainError, Trained,
    Training,
};

/// The survey's cells are dealt into this many parts, each left out once. Each costs one more fit.
const FOLDS: usize = 4;
/// The fewest cells that leave every fold something to learn from.
const MIN_CELLS: usize = 6;
/// Training a network costs the cube of its inputs, and each anchor is one.
const MAX_NETWORK_ANCHORS: usize = 64;

/// A floor whose nearest cell is half as far as another's leads it by log odds of about 5.
const FLOOR_SHARPNESS: f64 = 8.0;

/// One of these methods, with its number of subregions or neighbours.
#[derive(Clone, Copy)]
pub enum Algorithm {
    SomSvmBp(usize),
    Bp,
    Cmtl(usize),
    Landmarc(usize),
}

/// A checked variant of one of these methods.
#[derive(Clone, Copy)]
pub struct Settings {
    algorithm: Algorithm,
    step_limit: Option<StepLimit>,
}

impl Settings {
    pub fn choose(algorithm: Algorithm, choices: &mut Choices) -> Result<Self, TrainError> {
        let step_limit = match algorithm {
            Algorithm::SomSvmBp(_) | Algorithm::Bp => {
                let positive = |lambda_m: &f64| lambda_m.is_finite() && *lambda_m > 0.0;
                let lambda_m = choices.choose("lambda_m", 1.0, "above 0", positive)?;
                Some(StepLimit { lambda_m })
            }
            Algorithm::Cmtl(_) | Algorithm::Landmarc(_) => None,
        };
        Ok(Self {
            algorithm,
            step_limit,
        })
    }
}

#[derive(Debug)]
pub enum Regressor {
    SomSvmBp(SomSvmBp),
    Bp(Network),
    Cmtl(Cmtl),
    Landmarc(Landmarc),
}

impl Regressor {
    fn fit(algorithm: Algorithm, cells: &[&Cell], rng: &mut ChaCha8Rng) -> Self {
        match algorithm {
            Algorithm::SomSvmBp(k) => Self::SomSvmBp(SomSvmBp::fit(cells, k, rng)),
            Algorithm::Bp => Self::Bp(Network::fit_cells(cells, rng)),
            Algorithm::Cmtl(neighbours) => Self::Cmtl(Cmtl::fit(cells, neighbours, rng)),
            Algorithm::Landmarc(neighbours) => Self::Landmarc(Landmarc::fit(cells, neighbours)),
        }
    }

    fn predict(&self, fingerprint: &Fingerprint) -> Point {
        match self {
            Self::SomSvmBp(regressor) => regressor.predict(fingerprint),
            Self::Bp(regressor) => regressor.predict(fingerprint),
            Self::Cmtl(regressor) => regressor.predict(fingerprint),
            Self::Landmarc(regressor) => regressor.predict(fingerprint),
        }
    }
}

/// One of these methods, fitted to a floor.
#[derive(Debug)]
pub struct Fitted {
    pub anchors: usize,
    pub regressor: Regressor,
    pub step_limit: Option<StepLimit>,
    pub radius_m: f64,
    /// On a site with floors, the cells by which this floor is told from the others.
    pub cells: Option<Neighbours>,
}

impl Fitted {
    /// Each survey cell's centre with its subregion, if the method has subregions.
    pub fn subregions(&self) -> &[(Point, usize)] {
        match &self.regressor {
            Regressor::SomSvmBp(regressor) => &regressor.cell_subregions,
            Regressor::Bp(_) | Regressor::Cmtl(_) | Regressor::Landmarc(_) => &[],
        }
    }

    pub fn tracker(self: &Arc<Self>, filtering: Filtering) -> Box<dyn Tracker> {
        Box::new(FingerprintTracker {
            fitted: self.clone(),
            last_estimates: Tracks::new(filtering),
        })
    }
}

pub fn train(settings: Settings, training: Training) -> Result<Trained<Fitted>, TrainError> {
    let Settings {
        algorithm,
        step_limit,
    } = settings;
    let anchors = training.layout.anchors.len();
    if anchors > MAX_NETWORK_ANCHORS && !matches!(algorithm, Algorithm::Landmarc(_)) {
        return Err(TrainError::Unsuitable(format!(
            "the paper's networks take at most {MAX_NETWORK_ANCHORS} anchors, and this site has \
             {anchors}; use `bayes` or `landmarc`"
        )));
    }
    let mut cells = cells::bin(training.survey, anchors);
    let needed = match algorithm {
        Algorithm::SomSvmBp(subregions) => MIN_CELLS.max(2 * subregions),
        _ => MIN_CELLS,
    };
    TrainError::need_places(cells.len(), needed)?;
    cells.shuffle(&mut ChaCha8Rng::seed_from_u64(training.seed));

    let fits_done = AtomicUsize::new(0);
    // No cell is in fold `FOLDS`, so leaving that out fits the whole survey.
    let fit_without = |fold: usize| {
        let kept: Vec<&Cell> = outside_fold(&cells, fold, FOLDS).collect();
        let mut rng = ChaCha8Rng::seed_from_u64(training.seed);
        rng.set_stream(1 + fold as u64);
        let regressor = Regressor::fit(algorithm, &kept, &mut rng);
        let done = 1 + fits_done.fetch_add(1, Ordering::Relaxed);
        (training.progress)(done as f64 / (FOLDS + 1) as f64);
        regressor
    };
    let try_fold = |fold: usize| {
        let regressor = fit_without(fold);
        let left_out = cells.iter().skip(fold).step_by(FOLDS);
        left_out.map(move |cell| cell.truths_with(|codes| regressor.predict(codes)))
    };
    let (regressor, left_out): (_, Vec<_>) = rayon::join(
        || fit_without(FOLDS),
        || (0..FOLDS).into_par_iter().flat_map_iter(try_fold).collect(),
    );
    let radius_m = Forecast::error_quantile_m(&left_out, COVERAGE).unwrap_or_default();
    let fitted = Fitted {
        anchors,
        regressor,
        step_limit,
        radius_m,
        cells: (training.layout.has_floors()).then(|| Neighbours::among(&Vec::from_iter(&cells))),
    };
    Ok(Trained {
        forecast: Forecast::from_left_out(&left_out),
        ..Trained::new(fitted)
    })
}

/// Locates with a fitted method, and remembers each tag's last estimate for the step limit.
struct FingerprintTracker {
    fitted: Arc<Fitted>,
    last_estimates: Tracks<Point>,
}

impl Tracker for FingerprintTracker {
    fn locate(&mut self, observation: &Observation, inherited: Inherited) -> Result<Fix, NoFix> {
        let fitted = &*self.fitted;
        let mrpls = observation.readings.mrpls().ok_or(NoFix::WrongKind)?;
        let mut position = fitted
            .regressor
            .predict(&fingerprint(&mrpls, fitted.anchors));
        if let Some(step_limit) = fitted.step_limit {
            // Fixes that are two radii apart cannot both be right, and the new model is trusted.
            let inherited = inherited
                .map(|(handover, elapsed_s)| (handover.state.position(), elapsed_s))
                .filter(|(last, _)| last.distance_m(position) < 2.0 * fitted.radius_m);
            if let Some((last, elapsed_s)) = self.last_estimates.take(observation).or(inherited) {
                position = step_limit.restrain(position, last, elapsed_s);
            }
            self.last_estimates.store(observation, position);
        }
        Ok(Fix::new(position, fitted.radius_m))
    }

    fn weigh_floor(&mut self, observation: &Observation, _: &[AnchorId]) -> Option<f64> {
        let codes = fingerprint(&observation.readings.mrpls()?, self.fitted.anchors);
        let &(_, distance) = self.fitted.cells.as_ref()?.nearest(&codes, 1).first()?;
        Some(-FLOOR_SHARPNESS * distance.hypot(1.0).ln())
    }

    fn hand_over(&self, heir: &mut Tracks<Handover>) {
        heir.adopt(&self.last_estimates, |&last| {
            Some(Handover::around(last, self.fitted.radius_m))
        });
    }
}
