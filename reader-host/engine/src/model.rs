//! A trained model, and the one place that knows which module serves which method.

use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use crate::tracker::Tracker;
use crate::variant::Choices;
use crate::{
    AnchorId, Filtering, Layout, Method, Point, Suspicion, TrainError, Trained, Training, Variant,
    bayes, fingerprint, ranging,
};

/// All that is needed to locate tags at one site. Clones are cheap.
///
/// Model files hold its serde form, so any change to a stored type needs a new file version.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Model {
    method: Method,
    variant: Variant,
    layout: Arc<Layout>,
    fitted: Fitted,
    /// What the survey showed to be wrong with `layout`. Model files hold it beside the model.
    #[serde(skip)]
    findings: Vec<Suspicion>,
    /// Worked out from the rest when the first locator is made.
    #[serde(skip)]
    atlas: Arc<OnceLock<Arc<bayes::Atlas>>>,
}

/// Stored by position: add variants at the end.
#[derive(Clone, Debug, Serialize, Deserialize)]
enum Fitted {
    Fingerprint(Arc<fingerprint::Fitted>),
    Bayes(Arc<bayes::Fitted>),
    Ranging(ranging::Fitted),
}

/// Fits a variant of `method`. Settings that `variant` leaves out take their defaults.
pub fn train(method: Method, variant: &Variant, training: Training) -> Result<Trained, TrainError> {
    let mut kinds = training
        .survey
        .iter()
        .map(|sample| sample.observation.readings.kind());
    if let Some(kind) = kinds.find(|&kind| !method.accepts(kind)) {
        return Err(TrainError::WrongKind { method, kind });
    }
    let mut choices = Choices::new(variant);
    let (variant, trained) = match method {
        Method::Bayes => (
            choices.finish(method)?,
            bayes::train(training)?.map(Arc::new).map(Fitted::Bayes),
        ),
        Method::SomSvmBp | Method::Bp | Method::Cmtl | Method::Landmarc => {
            let settings = fingerprint::Settings::choose(method, &mut choices)?;
            let variant = choices.finish(method)?;
            (
                variant,
                fingerprint::train(settings, training)?
                    .map(Arc::new)
                    .map(Fitted::Fingerprint),
            )
        }
        Method::Robust
        | Method::Trilateration
        | Method::Knn
        | Method::Tree
        | Method::Forest
        | Method::SoftVote => {
            let settings = ranging::Settings::choose(method, &mut choices)?;
            let variant = choices.finish(method)?;
            (
                variant,
                ranging::train(settings, training)?.map(Fitted::Ranging),
            )
        }
    };
    let layout = Arc::new(training.layout.clone());
    let findings = trained.suspicions.clone();
    let mut trained = trained.map(|fitted| Model {
        method,
        variant,
        layout,
        fitted,
        findings,
        atlas: Arc::default(),
    });
    trained.suspicions = trained.model.suspicions();
    Ok(trained)
}

impl Model {
    /// The method that was trained.
    pub fn method(&self) -> Method {
        self.method
    }

    /// Every setting of the method, defaults included.
    pub fn variant(&self) -> &Variant {
        &self.variant
    }

    /// The anchors and outline that it was trained with.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// What the survey showed to be wrong with the anchors. The model allows for it.
    pub fn findings(&self) -> &[Suspicion] {
        &self.findings
    }

    /// A model read from its serde form, with the findings that were stored beside it.
    #[must_use]
    pub fn with_findings(self, findings: Vec<Suspicion>) -> Self {
        Self { findings, ..self }
    }

    /// The survey's findings, or else what is wrong with the anchors on their face.
    pub fn suspicions(&self) -> Vec<Suspicion> {
        if self.findings.is_empty() {
            self.layout.suspicion().into_iter().collect()
        } else {
            self.findings.clone()
        }
    }

    /// Each survey cell's centre with the SOM's subregion for it. Empty unless `som-svm-bp`.
    pub fn subregions(&self) -> &[(Point, usize)] {
        match &self.fitted {
            Fitted::Fingerprint(fitted) => fitted.subregions(),
            _ => &[],
        }
    }

    /// The radio map: how many dB above its threshold a tag at `at` hears the anchor at full power.
    /// `None` off the map, where the anchor is inaudible, and for every method but `bayes`.
    pub fn expected_margin_db(&self, anchor: AnchorId, at: Point) -> Option<f64> {
        match &self.fitted {
            Fitted::Bayes(fitted) => fitted.margin_db(anchor, at),
            _ => None,
        }
    }

    pub(crate) fn tracker(&self, filtering: Filtering) -> Box<dyn Tracker> {
        match &self.fitted {
            Fitted::Bayes(fitted) => {
                let draw = || bayes::Atlas::new(fitted.clone(), &self.layout, &self.findings);
                let atlas = self.atlas.get_or_init(|| Arc::new(draw()));
                Box::new(bayes::Follower::new(atlas.clone(), filtering))
            }
            Fitted::Fingerprint(fitted) => {
                Box::new(fingerprint::Follower::new(fitted.clone(), filtering))
            }
            Fitted::Ranging(fitted) => fitted.tracker(filtering),
        }
    }
}
