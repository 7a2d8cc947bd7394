//! What goes into training and what comes out.

use crate::{Forecast, Layout, Sample, Suspicion, TrainError};

/// What every method learns from.
#[derive(Clone, Copy)]
pub struct Training<'a> {
    /// The site's anchors and outline.
    pub layout: &'a Layout,
    /// Observations of one kind, with their true positions.
    pub survey: &'a [Sample],
    /// The same seed gives the same model.
    pub seed: u64,
    /// Told, from any thread, the share of the work that is done.
    pub progress: &'a (dyn Fn(f64) + Sync),
}

impl<'a> Training<'a> {
    /// Refuses a survey with samples that no floor would learn from.
    pub fn check_floors(self) -> Result<(), TrainError> {
        let is_stray = |sample: &&Sample| self.layout.floor_index(sample.floor).is_none();
        match self.survey.iter().find(is_stray) {
            Some(sample) if self.layout.has_floors() => Err(TrainError::Unsuitable(format!(
                "the site has several floors, and the survey at {} is on none of them; give each \
                 row its floor in a column `floor`",
                sample.position
            ))),
            _ => Ok(()),
        }
    }

    /// Training with seed 0 that tells nobody of its progress.
    pub fn new(layout: &'a Layout, survey: &'a [Sample]) -> Self {
        Self {
            layout,
            survey,
            seed: 0,
            progress: &|_| {},
        }
    }
}

/// A fitted model and what was learnt about it on the way.
#[derive(Clone, Debug)]
pub struct Trained<M> {
    /// The model.
    pub model: M,
    /// The error to expect, if there was a survey to tell it from.
    pub forecast: Option<Forecast>,
    /// Sentences that the user should read.
    pub notes: Vec<String>,
    /// What seems wrong with the anchors.
    pub suspicions: Vec<Suspicion>,
}

impl<M> Trained<M> {
    /// A model about which nothing was learnt.
    pub(crate) fn new(model: M) -> Self {
        Self {
            model,
            forecast: None,
            notes: Vec::new(),
            suspicions: Vec::new(),
        }
    }

    /// The same findings, with the model wrapped in something.
    pub fn map<N>(self, wrap: impl FnOnce(M) -> N) -> Trained<N> {
        Trained {
            model: wrap(self.model),
            forecast: self.forecast,
            notes: self.notes,
            suspicions: self.suspicions,
        }
    }
}
