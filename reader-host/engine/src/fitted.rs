//! A method fitted to one floor, and the one place that knows which module serves which method.

use std::sync::Arc;

use crate::bayes::Bayes;
use crate::bayes::counts::Counts;
use crate::bayes::strength::Strength;
use crate::fingerprint::{self, Algorithm};
use crate::ranging::{self, Classification};
use crate::tracker::{Setting, Tracker};
use crate::variant::Choices;
use crate::wknn::{self, Wknn};
use crate::{
    Filtering, FloorName, Kind, MIN_RANGES, Method, Sample, TrainError, Trained, Training,
};

#[derive(Clone, Debug)]
pub(crate) enum Fitted {
    Counts(Arc<Bayes<Counts>>),
    Strengths(Arc<Bayes<Strength>>),
    Wknn(Arc<Wknn>),
    Fingerprint(Arc<fingerprint::Fitted>),
    Ranging(ranging::Fitted),
}

/// A checked variant of a method.
#[derive(Clone, Copy)]
pub(crate) enum Settings {
    Bayes,
    Wknn { k: u16 },
    Fingerprint(fingerprint::Settings),
    Ranging(ranging::Settings),
}

impl Settings {
    pub fn choose(method: Method, choices: &mut Choices) -> Result<Self, TrainError> {
        let fingerprint =
            |it, choices| fingerprint::Settings::choose(it, choices).map(Self::Fingerprint);
        let paper = |it, choices| ranging::Settings::of_paper(it, choices).map(Self::Ranging);
        match method {
            Method::Bayes => Ok(Self::Bayes),
            Method::Wknn => choices.k(wknn::USUAL_K).map(|k| Self::Wknn { k }),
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

    /// What keeps the method from a floor that has so many anchors with positions, if anything.
    pub fn lack(self, placed: usize, is_surveyed: bool) -> Option<&'static str> {
        match self {
            Self::Bayes => {
                (!is_surveyed && placed == 0).then_some("no survey and no anchor with a position")
            }
            Self::Wknn { .. } | Self::Fingerprint(_) => (!is_surveyed).then_some("no survey"),
            Self::Ranging(_) => {
                (placed < MIN_RANGES).then_some("fewer than three anchors with positions")
            }
        }
    }
}

impl Fitted {
    /// Fits `floor`, of which alone `training` holds the survey, for readings of `kind`.
    pub fn train(
        settings: Settings,
        kind: Kind,
        training: Training,
        floor: FloorName,
    ) -> Result<Trained<Self>, TrainError> {
        let is_by_room = |sample: &Sample| sample.room.is_some();
        if matches!(settings, Settings::Bayes) || !training.survey.iter().any(is_by_room) {
            return Self::fit(settings, kind, training, floor);
        }
        // The other methods know only positions.
        let survey = &match kind {
            Kind::Counts => Bayes::<Counts>::place_by_room(training, floor)?,
            Kind::Strengths => Bayes::<Strength>::place_by_room(training, floor)?,
            Kind::Mrpl | Kind::Ranges => training
                .survey
                .iter()
                .filter(|it| !is_by_room(it))
                .cloned()
                .collect(),
        };
        let unused = format!("survey by room is not used, since {kind} need measured points");
        let mut trained = match Self::fit(settings, kind, Training { survey, ..training }, floor) {
            Err(TrainError::TooFewPlaces { .. })
                if survey.is_empty() && !training.layout.has_floors() =>
            {
                return Err(TrainError::Unsuitable(format!("the {unused}")));
            }
            outcome => outcome?,
        };
        trained.notes.push(if survey.iter().any(is_by_room) {
            trained.forecast = None;
            "The survey by room is used at the positions that `bayes` finds for it, so \
             the radius may be too small."
                .to_owned()
        } else {
            format!("The {unused}.")
        });
        Ok(trained)
    }

    fn fit(
        settings: Settings,
        kind: Kind,
        training: Training,
        floor: FloorName,
    ) -> Result<Trained<Self>, TrainError> {
        Ok(match settings {
            Settings::Bayes => match kind {
                Kind::Counts => Bayes::train(training, floor)?.map(|it| Self::Counts(it.into())),
                Kind::Strengths => {
                    Bayes::train(training, floor)?.map(|it| Self::Strengths(it.into()))
                }
                Kind::Mrpl | Kind::Ranges => {
                    return Err(TrainError::WrongKind {
                        method: Method::Bayes,
                        kind,
                    });
                }
            },
            Settings::Wknn { k } => Wknn::train(k, training)?.map(|it| Self::Wknn(it.into())),
            Settings::Fingerprint(settings) => {
                fingerprint::train(settings, training)?.map(|it| Self::Fingerprint(it.into()))
            }
            Settings::Ranging(settings) => {
                ranging::storey::train(settings, training, floor)?.map(Self::Ranging)
            }
        })
    }

    pub fn tracker(&self, setting: Setting, filtering: Filtering) -> Box<dyn Tracker> {
        match self {
            Self::Counts(bayes) => bayes.tracker(setting, filtering),
            Self::Strengths(bayes) => bayes.tracker(setting, filtering),
            Self::Wknn(fitted) => fitted.tracker(filtering),
            Self::Fingerprint(fitted) => fitted.tracker(filtering),
            Self::Ranging(fitted) => {
                ranging::storey::tracker(fitted, &setting.layout, setting.floor, filtering)
            }
        }
    }

    /// What `bayes` learnt, and the one kind of readings that it is for.
    pub fn of_bayes(&self) -> Option<(&crate::bayes::fitted::Fitted, Kind)> {
        match self {
            Self::Counts(bayes) => Some((&bayes.fitted, Kind::Counts)),
            Self::Strengths(bayes) => Some((&bayes.fitted, Kind::Strengths)),
            Self::Wknn(_) | Self::Fingerprint(_) | Self::Ranging(_) => None,
        }
    }
}
