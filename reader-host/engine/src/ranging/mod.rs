//! Positioning from UWB ranges: `robust`, and the methods of the UWB paper.

mod paper;
mod robust;
mod survey;
mod survey_audit;
#[cfg(test)]
pub(crate) mod tests;

use std::ops::RangeInclusive;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use self::paper::Paper;
use self::robust::Robust;
use self::survey::Survey;
pub use self::survey::without_range_outliers;
use crate::layout::Station;
use crate::tracker::Tracker;
use crate::variant::Choices;
use crate::{
    Filtering, Method, NoFix, Observation, Point, Range, Suspicion, TrainError, Trained, Training,
};

/// The fewest ranges that fix a place on the floor.
pub const MIN_RANGES: usize = 3;
/// Kits with a wrong antenna delay read below zero close up, and none reaches this far.
const PLAUSIBLE_M: RangeInclusive<f64> = -2.0..=600.0;

/// The ranges that a kit could really have measured.
fn plausible(observation: &Observation) -> impl Iterator<Item = Range> {
    (observation.readings.ranges().iter().copied())
        .filter(|range| PLAUSIBLE_M.contains(&range.range_m))
}

/// How many of an observation's ranges no kit could have measured.
pub(crate) fn count_wild(observation: &Observation) -> usize {
    observation.readings.ranges().len() - plausible(observation).count()
}

/// Why an observation with too few ranges that agree has no fix.
fn shortage(observation: &Observation) -> NoFix {
    if observation.readings.anchors_heard().count() < MIN_RANGES {
        NoFix::TooFewRanges
    } else {
        NoFix::ImplausibleRanges
    }
}

impl Station {
    /// How far a tag at `height_m` is above the anchor.
    fn rise_m(self, height_m: f64) -> f64 {
        self.z_m.map_or(0.0, |z_m| height_m - z_m)
    }

    fn distance_m(self, tag: Point, height_m: f64) -> f64 {
        let step = tag - self.at;
        (step.dot(step) + self.rise_m(height_m).powi(2)).sqrt()
    }

    /// The square of a range's shadow on the floor. Negative if the range is too short to reach it.
    fn level_square_m2(self, range_m: f64, height_m: f64) -> f64 {
        range_m.max(0.0).powi(2) - self.rise_m(height_m).powi(2)
    }
}

/// A checked variant of one of these methods.
#[derive(Clone, Copy)]
pub(crate) struct Settings {
    /// The paper's methods too lean on `robust`, for the radius of their fixes.
    robust: robust::Settings,
    paper: Option<paper::Settings>,
}

impl Settings {
    pub fn choose(method: Method, choices: &mut Choices) -> Result<Self, TrainError> {
        let mut robust = robust::Settings::choose_height(choices)?;
        let paper = if method == Method::Robust {
            robust.choose_calibration(choices)?;
            None
        } else {
            Some(paper::Settings::choose(method, choices)?)
        };
        Ok(Self { robust, paper })
    }
}

/// One of these methods, fitted to a site.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Fitted {
    robust: Arc<Robust>,
    paper: Option<Arc<Paper>>,
}

impl Fitted {
    pub fn tracker(&self, filtering: Filtering) -> Box<dyn Tracker> {
        let follower = robust::Follower::new(self.robust.clone(), filtering);
        match self.paper.clone() {
            None => Box::new(follower),
            Some(paper) => Box::new(paper::Judge {
                paper,
                robust: follower.without_tracks(),
            }),
        }
    }
}

pub(crate) fn train(settings: Settings, training: Training) -> Result<Trained<Fitted>, TrainError> {
    let (listed, height_m) = (training.layout.stations()?, settings.robust.height_m());
    if listed.len() < MIN_RANGES {
        return Err(TrainError::Unsuitable(format!(
            "ranging needs at least {MIN_RANGES} anchors, and this site has {}",
            listed.len()
        )));
    }
    let mut survey = Survey::new(training, listed.clone(), height_m);
    let mut suspicions = survey_audit::audit(&survey);
    if !suspicions.is_empty() {
        survey = Survey::new(training, Suspicion::settled(&suspicions, listed), height_m);
    }
    let robust = robust::train(settings.robust, &survey).map(Arc::new);
    survey_audit::refine(&mut suspicions, &survey, &robust.model.stations());
    let trained = match settings.paper {
        None => robust.map(|robust| Fitted {
            robust,
            paper: None,
        }),
        Some(settings) => paper::train(settings, &survey, training)?.map(|paper| Fitted {
            robust: robust.model,
            paper: Some(Arc::new(paper)),
        }),
    };
    (training.progress)(1.0);
    Ok(Trained {
        suspicions,
        ..trained
    })
}
