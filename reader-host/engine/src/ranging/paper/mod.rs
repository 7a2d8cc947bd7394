//! The methods of "Machine Learning aided Precise Indoor Positioning".
//!
//! The survey gives each anchor random [`lines`] from true to measured range. They make up ranges
//! for every cell of a fine grid ([`range_map`]), from which a classifier learns to name the cell.
//! Plain [`trilateration`] is the paper's baseline. None of them filters.
//!
//! The paper has neither missing ranges nor radii. Both come from `robust`'s fix for the same
//! round: it stands in for the anchors that did not answer, and the radius reaches out to it.

pub mod classifier;
pub mod lines;
pub mod range_map;
pub mod scale;
pub mod tree;
mod trilateration;

use self::classifier::{Classification, Classifier};
use self::lines::LineModel;
use self::range_map::RangeMap;
use self::scale::Scale;
use super::survey::Survey;
use crate::fix::RADIUS_PER_SIGMA;
use crate::layout::Station;
use crate::variant::Choices;
use crate::{Fix, Range, TrainError, Trained, Training};

#[derive(Clone, Copy)]
pub struct Settings {
    scale: Scale,
    /// `None` for trilateration.
    learning: Option<(LineModel, Classification)>,
}

impl Settings {
    pub fn choose(
        classifier: Option<Classification>,
        choices: &mut Choices,
    ) -> Result<Self, TrainError> {
        let (whole, expected) = (Scale { percent: 100.0 }, "a percentage from 50 to 100");
        let is_valid = |scale: &Scale| (50.0..=100.0).contains(&scale.percent);
        let scale = choices.choose("scale", whole, expected, is_valid)?;
        let model = |_| choices.choose("model", LineModel::Four, "1, 2, 3 or 4", |_| true);
        let learning = classifier.map(model).transpose()?.zip(classifier);
        Ok(Self { scale, learning })
    }
}

/// One of these methods, fitted to a site.
#[derive(Debug)]
pub struct Paper {
    pub stations: Vec<Station>,
    pub height_m: f64,
    pub scale: Scale,
    /// `None` for trilateration.
    pub classifier: Option<Classifier>,
}

impl Paper {
    pub fn train(
        settings: Settings,
        survey: &Survey,
        training: Training,
    ) -> Result<Trained<Self>, TrainError> {
        let mut trained = Trained::new(Self {
            stations: survey.stations.clone(),
            height_m: survey.height_m,
            scale: settings.scale,
            classifier: None,
        });
        if let Some((model, classification)) = settings.learning {
            let map = RangeMap::new(survey, model, settings.scale, training.seed)?;
            trained.notes.extend(map.coarsening());
            trained.model.classifier = Some(Classifier::fit(classification, map, training));
        }
        Ok(trained)
    }

    /// Locates a round for which `robust` gave `reference`.
    pub fn locate(&self, mut ranges: Vec<Range>, reference: Fix) -> Fix {
        for range in &mut ranges {
            range.range_m = self.scale.apply(range.range_m);
        }
        let position = match &self.classifier {
            Some(classifier) => classifier.locate(&ranges, reference.position),
            None => trilateration::solve(&self.stations, self.height_m, &ranges),
        };
        // The 95% point of the distance to a round Gaussian whose centre is `gap_m` away runs from
        // 2.45 σ with no gap to the gap plus 1.64 σ.
        let (gap_m, far_share) = (
            position.distance_m(reference.position),
            1.64 / RADIUS_PER_SIGMA,
        );
        let radius_m =
            gap_m.hypot((1.0 - far_share) * reference.radius_m) + far_share * reference.radius_m;
        Fix::new(position, radius_m)
    }
}
