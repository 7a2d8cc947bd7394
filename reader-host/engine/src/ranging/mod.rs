//! Positioning from UWB ranges: `robust`, the methods of the UWB paper, and the [`placement`] of
//! anchors by a walk.

mod liveness;
pub mod paper;
pub mod placement;
mod ranges;
pub mod robust;
pub mod storey;
mod survey;
mod survey_audit;
#[cfg(test)]
pub(crate) mod tests;
mod tracker;

use std::sync::Arc;

use self::paper::Paper;
pub use self::paper::classifier::Classification;
pub use self::ranges::{MIN_RANGES, count_wild};
use self::robust::model::Robust;
use self::survey::Survey;
pub use self::survey::without_range_outliers;
use self::tracker::RangeTracker;
use crate::tracker::Tracker;
use crate::variant::Choices;
use crate::{Filtering, Suspicion, TrainError, Trained, Training};

/// A checked variant of one of these methods.
#[derive(Clone, Copy)]
pub struct Settings {
    /// The paper's methods too lean on `robust`, for the radius of their fixes.
    robust: robust::training::Settings,
    paper: Option<paper::Settings>,
}

impl Settings {
    pub fn of_robust(choices: &mut Choices) -> Result<Self, TrainError> {
        let mut robust = robust::training::Settings::choose_height(choices)?;
        robust.choose_calibration(choices)?;
        Ok(Self {
            robust,
            paper: None,
        })
    }

    /// The paper's trilateration, unless a classifier is named.
    pub fn of_paper(
        classifier: Option<Classification>,
        choices: &mut Choices,
    ) -> Result<Self, TrainError> {
        Ok(Self {
            robust: robust::training::Settings::choose_height(choices)?,
            paper: Some(paper::Settings::choose(classifier, choices)?),
        })
    }
}

/// One of these methods, fitted to a floor.
#[derive(Clone, Debug)]
pub struct Fitted {
    pub robust: Arc<Robust>,
    pub paper: Option<Arc<Paper>>,
}

impl Fitted {
    fn tracker(&self, filtering: Filtering) -> Box<dyn Tracker> {
        Box::new(RangeTracker::new(
            self.robust.clone(),
            self.paper.clone(),
            filtering,
        ))
    }
}

fn train(settings: Settings, training: Training) -> Result<Trained<Fitted>, TrainError> {
    let (listed, height_m) = (training.layout.stations()?, settings.robust.height_m.0);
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
    let robust = robust::training::train(settings.robust, &survey).map(Arc::new);
    survey_audit::refine(&mut suspicions, &survey, &robust.model.stations());
    let trained = match settings.paper {
        None => robust.map(|robust| Fitted {
            robust,
            paper: None,
        }),
        Some(settings) => Paper::train(settings, &survey, training)?.map(|paper| Fitted {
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
