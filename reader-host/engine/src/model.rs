//! A trained model, and the one place that knows which module serves which method.

use std::sync::Arc;

use crate::bayes::Bayes;
use crate::bayes::counts::Counts;
use crate::fingerprint::{self, Algorithm};
use crate::ranging::{self, Classification};
use crate::tracker::Tracker;
use crate::variant::Choices;
use crate::{
    AnchorId, Filtering, Kind, Layout, Method, Point, Suspicion, TrainError, Trained, Training,
    Variant,
};

/// All that is needed to locate tags at one site. Clones are cheap.
#[derive(Clone, Debug)]
pub struct Model {
    pub(crate) method: Method,
    pub(crate) variant: Variant,
    pub(crate) layout: Arc<Layout>,
    pub(crate) fitted: Fitted,
    /// What the survey showed to be wrong with `layout`.
    pub(crate) findings: Vec<Suspicion>,
}

#[derive(Clone, Debug)]
pub(crate) enum Fitted {
    Bayes(Arc<Bayes<Counts>>),
    Fingerprint(Arc<fingerprint::Fitted>),
    Ranging(ranging::Fitted),
}

/// A checked variant of a method.
enum Settings {
    Bayes,
    Fingerprint(fingerprint::Settings),
    Ranging(ranging::Settings),
}

impl Settings {
    fn choose(method: Method, choices: &mut Choices) -> Result<Self, TrainError> {
        let fingerprint =
            |it, choices| fingerprint::Settings::choose(it, choices).map(Self::Fingerprint);
        let paper = |it, choices| ranging::Settings::of_paper(it, choices).map(Self::Ranging);
        match method {
            Method::Bayes => Ok(Self::Bayes),
            Method::SomSvmBp => fingerprint(Algorithm::SomSvmBp(choices.k(4)?.into()), choices),
            Method::Bp => fingerprint(Algorithm::Bp, choices),
            Method::Cmtl => fingerprint(Algorithm::Cmtl(choices.k(8)?.into()), choices),
            Method::Landmarc => fingerprint(Algorithm::Landmarc(choices.k(4)?.into()), choices),
            Method::Robust => ranging::Settings::of_robust(choices).map(Self::Ranging),
            Method::Knn => paper(Some(Classification::knn(choices)?), choices),
            Method::SoftVote => paper(Some(Classification::soft_vote(choices)?), choices),
            Method::Forest => paper(Some(Classification::Forest), choices),
            Method::Tree => paper(Some(Classification::Tree), choices),
            Method::Trilateration => paper(None, choices),
        }
    }
}

/// Fits a variant of `method`. Settings that `variant` leaves out take their defaults.
pub fn train(
    method: Method,
    variant: &Variant,
    training: Training,
) -> Result<Trained<Model>, TrainError> {
    let mut kinds = (training.survey.iter()).map(|sample| sample.observation.readings.kind());
    let wrong = |kind| TrainError::WrongKind { method, kind };
    if let Some(kind) = kinds.clone().find(|&kind| !method.accepts(kind)) {
        return Err(wrong(kind));
    }
    let mut choices = Choices::new(variant);
    let settings = Settings::choose(method, &mut choices)?;
    let variant = choices.finish(method)?;
    let trained = match settings {
        Settings::Bayes => match kinds.next() {
            None | Some(Kind::Counts) => Bayes::train(training)?.map(|it| Fitted::Bayes(it.into())),
            Some(kind @ (Kind::Mrpl | Kind::Strengths | Kind::Ranges)) => return Err(wrong(kind)),
        },
        Settings::Fingerprint(settings) => {
            fingerprint::train(settings, training)?.map(|it| Fitted::Fingerprint(it.into()))
        }
        Settings::Ranging(settings) => ranging::train(settings, training)?.map(Fitted::Ranging),
    };
    let (layout, findings) = (training.layout.clone().into(), trained.suspicions.clone());
    let mut trained = trained.map(|fitted| Model {
        method,
        variant,
        layout,
        fitted,
        findings,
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
            Fitted::Bayes(_) | Fitted::Ranging(_) => &[],
        }
    }

    /// The radio map: how many dB above its threshold a tag at `at` hears the anchor at full power.
    /// `None` off the map, where the anchor is inaudible, and for every method but `bayes`.
    pub fn expected_margin_db(&self, anchor: AnchorId, at: Point) -> Option<f64> {
        match &self.fitted {
            Fitted::Bayes(bayes) => bayes.fitted.map.margin_db(anchor, at),
            Fitted::Fingerprint(_) | Fitted::Ranging(_) => None,
        }
    }

    pub(crate) fn tracker(&self, filtering: Filtering) -> Box<dyn Tracker> {
        match &self.fitted {
            Fitted::Bayes(bayes) => bayes.tracker(&self.layout, &self.findings, filtering),
            Fitted::Fingerprint(fitted) => fitted.tracker(filtering),
            Fitted::Ranging(fitted) => fitted.tracker(filtering),
        }
    }
}
