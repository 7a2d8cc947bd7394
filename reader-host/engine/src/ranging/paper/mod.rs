//! The methods of "Machine Learning aided Precise Indoor Positioning".
//!
//! The survey gives each anchor random [`lines`] from true to measured range. They make up ranges
//! for every cell of a fine [`grid`], from which a classifier learns to name the cell. Plain
//! [`trilateration`] is the paper's baseline. None of them filters.
//!
//! The paper has neither missing ranges nor radii. Both come from `robust`'s fix for the same
//! round: it stands in for the anchors that did not answer, and the radius reaches out to it.

mod classifier;
mod grid;
mod lines;
mod tree;
mod trilateration;

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use self::classifier::{Algorithm, Classifier, Vote};
use self::lines::LineModel;
use super::robust::Follower;
use super::survey::Survey;
use super::{Station, plausible};
use crate::fix::RADIUS_PER_SIGMA;
use crate::tracker::{Handover, Inherited, Tracker};
use crate::tracks::Tracks;
use crate::variant::Choices;
use crate::{
    AnchorId, Fix, Method, NoFix, Observation, Range, Suspicion, TrainError, Trained, Training,
};

/// The paper's correction: ranges above 1 m shrink to this many percent.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Scale {
    percent: f64,
}

impl Scale {
    const FROM_M: f64 = 1.0;

    fn apply(self, range_m: f64) -> f64 {
        if range_m > Self::FROM_M {
            range_m * self.percent / 100.0
        } else {
            range_m
        }
    }
}

impl FromStr for Scale {
    type Err = std::num::ParseFloatError;
    /// Reads `90`, `90%` or `0.9`.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let number: f64 = text.trim_end_matches('%').trim_end().parse()?;
        let is_fraction = number <= 1.0 && !text.ends_with('%');
        let percent = if is_fraction { 100.0 * number } else { number };
        Ok(Self {
            percent: (percent * 100.0).round() / 100.0,
        })
    }
}

impl fmt::Display for Scale {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.percent.fmt(f)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Settings {
    scale: Scale,
    /// `None` for trilateration.
    learning: Option<(LineModel, Algorithm)>,
}

impl Settings {
    pub fn choose(method: Method, choices: &mut Choices) -> Result<Self, TrainError> {
        let scale = choices.choose(
            "scale",
            Scale { percent: 100.0 },
            "a percentage from 50 to 100",
            |scale| (50.0..=100.0).contains(&scale.percent),
        )?;
        let choose_k = |choices: &mut Choices| {
            choices.choose("k", 5, "a whole number from 1 to 64", |k| {
                (1..=64).contains(k)
            })
        };
        let algorithm = match method {
            Method::Knn => Algorithm::Knn {
                k: choose_k(choices)?,
            },
            Method::Tree => Algorithm::Tree,
            Method::Forest => Algorithm::Forest,
            Method::SoftVote => Algorithm::SoftVote {
                k: choose_k(choices)?,
                vote: choices.choose(
                    "vote",
                    Vote { knn: 3, tree: 1 },
                    "the whole weights of KNN and the tree, such as 3:1 or 1:2",
                    |vote| vote.knn > 0 || vote.tree > 0,
                )?,
            },
            _ => {
                let learning = None;
                return Ok(Self { scale, learning });
            }
        };
        let model = choices.choose("model", LineModel::Four, "1, 2, 3 or 4", |_| true)?;
        let learning = Some((model, algorithm));
        Ok(Self { scale, learning })
    }
}

/// One of these methods, fitted to a site.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Paper {
    stations: Vec<Station>,
    height_m: f64,
    scale: Scale,
    /// `None` for trilateration.
    classifier: Option<Classifier>,
}

pub(super) fn train(
    settings: Settings,
    survey: &Survey,
    training: Training,
) -> Result<Trained<Paper>, TrainError> {
    let (mut classifier, mut notes) = (None, Vec::new());
    if let Some((model, algorithm)) = settings.learning {
        let map = grid::RangeMap::new(survey, model, settings.scale, training.seed)?;
        notes.extend(map.coarsening());
        classifier = Some(Classifier::fit(algorithm, map, training));
    }
    Ok(Trained {
        model: Paper {
            stations: survey.stations.clone(),
            height_m: survey.height_m,
            scale: settings.scale,
            classifier,
        },
        forecast: None,
        notes,
        suspicions: Vec::new(),
    })
}

/// Locates each round alone with one of these methods.
pub(super) struct Judge {
    pub paper: Arc<Paper>,
    pub robust: Follower,
}

impl Tracker for Judge {
    fn locate(&mut self, observation: &Observation, inherited: Inherited) -> Result<Fix, NoFix> {
        let paper = &*self.paper;
        let reference = self.robust.locate(observation, inherited)?;
        // The classifiers know only cells of the floor.
        if reference.outside {
            return Ok(reference);
        }
        let ranges: Vec<Range> = plausible(observation)
            .filter(|range| range.anchor.index() < paper.stations.len())
            .map(|range| Range {
                range_m: paper.scale.apply(range.range_m),
                ..range
            })
            .collect();
        let position = match &paper.classifier {
            Some(classifier) => classifier.locate(&ranges, reference.position),
            None => trilateration::solve(&paper.stations, paper.height_m, &ranges),
        };
        // The 95% point of the distance to a round Gaussian whose centre is `gap_m` away runs from
        // 2.45 σ with no gap to the gap plus 1.64 σ.
        let (gap_m, far_share) = (
            position.distance_m(reference.position),
            1.64 / RADIUS_PER_SIGMA,
        );
        let radius_m =
            gap_m.hypot((1.0 - far_share) * reference.radius_m) + far_share * reference.radius_m;
        Ok(Fix::new(position, radius_m))
    }

    fn hand_over(&self, heir: &mut Tracks<Handover>) {
        self.robust.hand_over(heir);
    }

    fn silent_anchors(&self) -> Vec<AnchorId> {
        self.robust.silent_anchors()
    }

    fn suspicions(&self) -> &[Suspicion] {
        self.robust.suspicions()
    }
}
