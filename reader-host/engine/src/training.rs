//! What goes into training and what comes out.

use crate::{Forecast, Kind, Layout, Method, Model, Sample, Suspicion};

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
pub struct Trained<M = Model> {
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

/// Why no model could be trained.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum TrainError {
    /// The survey holds readings that the method cannot use.
    #[error("`{method}` cannot use {kind}")]
    WrongKind {
        /// The method asked for.
        method: Method,
        /// What the survey holds.
        kind: Kind,
    },
    /// The survey covers too few places.
    #[error(
        "the survey is too small: it has readings from {found} separate place(s), and this \
         method needs at least {needed}"
    )]
    TooFewPlaces {
        /// The places with anything heard.
        found: usize,
        /// The fewest that would do.
        needed: usize,
    },
    /// The method needs a position that the layout lacks.
    #[error("this method needs the anchors' positions, and anchor `{0}` has none")]
    UnplacedAnchor(String),
    /// The site or survey is not one that the method can fit, for the reason given.
    #[error("{0}")]
    Unsuitable(String),
    /// A setting that the method does not have.
    #[error(
        "`{method}` has no setting `{key}`; it has {}",
        if known.is_empty() { "none".to_owned() } else { known.join(", ") }
    )]
    UnknownSetting {
        /// The method asked for.
        method: Method,
        /// The key given.
        key: String,
        /// The method's keys.
        known: Vec<String>,
    },
    /// A setting with a value that it cannot take.
    #[error("the setting `{key}` must be {expected}, not `{value}`")]
    BadSetting {
        /// The key.
        key: &'static str,
        /// The value given.
        value: String,
        /// The values that would do.
        expected: &'static str,
    },
}
