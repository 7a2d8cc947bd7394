//! What goes into training and what comes out.

use crate::statistics::mean;
use crate::{Forecast, Layout, Point, Room, RoomAccuracy, Sample, Suspicion, TrainError};

/// What every method learns from.
#[derive(Clone, Copy)]
pub struct Training<'a> {
    /// The site's anchors and outline.
    pub layout: &'a Layout,
    /// Its rooms, which the survey may name in place of positions.
    pub rooms: &'a [Room],
    /// Observations of one kind, with their true positions or rooms.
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

    /// The share of the survey's samples that are by room.
    pub(crate) fn share_by_room(self) -> f64 {
        mean(self.survey.iter().map(|it| f64::from(it.room.is_some())))
    }

    /// Training with seed 0 that tells nobody of its progress.
    pub fn new(layout: &'a Layout, survey: &'a [Sample]) -> Self {
        Self {
            layout,
            rooms: &[],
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
    /// How often the room is right at survey places left out, if any is in a room.
    pub rooms: Option<RoomAccuracy>,
    /// The fixes of samples by room that were left out, each with that room's place among the rooms.
    pub(crate) left_out_by_room: Vec<(usize, Point)>,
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
            rooms: None,
            left_out_by_room: Vec::new(),
            notes: Vec::new(),
            suspicions: Vec::new(),
        }
    }

    /// The same findings, with the model wrapped in something.
    pub fn map<N>(self, wrap: impl FnOnce(M) -> N) -> Trained<N> {
        Trained {
            model: wrap(self.model),
            forecast: self.forecast,
            rooms: self.rooms,
            left_out_by_room: self.left_out_by_room,
            notes: self.notes,
            suspicions: self.suspicions,
        }
    }
}
