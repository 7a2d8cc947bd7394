//! `bayes`: a probabilistic radio map, and a filter on its posterior.
//!
//! Each link has a hidden [`margin`] in dB. Over the site it is path loss plus a Gaussian process
//! ([`field`]), stored cell by cell ([`map`]). A link's reading follows from its margin ([`link`],
//! for [`counts`] or a signal [`strength`]). So a window gives each cell a likelihood
//! ([`search`]), and a [`filter`] follows the tag through them. Links are taken as independent
//! given the tag's position and gain. Where that fails the posterior is too sure, so radii are
//! scaled on places left out ([`calibration`]).
//!
//! The map is not taken on trust. Each window is also weighed against the chance that its tag is
//! off the map or the map is wrong ([`map_set`], [`hypotheses`]), and the anchors are watched for
//! those that have died ([`liveness`]) or stand elsewhere ([`audit`], [`margin_samples`]).
//!
//! A survey may name only the room of a window, whose place in it is then guessed ([`wander`]). What
//! the anchors hear of each other stands in for a survey, and shows when the site has changed
//! ([`anchor_links`]), as do windows that fit badly ([`staleness`]).
//!
//! It is fitted to one floor at a time, with the anchors of all floors ([`sources`]).
//!
//! The constants were chosen on survey places left out and in simulation, with the results on four
//! real sites in view. Each one's comment says what it is for, and only some have been measured
//! alone.

mod anchor_links;
mod audit;
pub mod blend;
pub mod calibration;
pub mod counts;
mod curves;
mod descent;
mod dwell;
mod field;
mod filter;
pub mod fitted;
mod gain;
pub mod hardware;
mod hypotheses;
mod kriging;
mod likelihood;
pub mod link;
mod liveness;
pub mod map;
mod map_set;
pub mod margin;
mod margin_samples;
mod outages;
mod path_loss;
mod places;
mod posterior;
pub mod prior;
mod search;
mod snapshot;
mod sources;
mod staleness;
pub mod strength;
#[cfg(test)]
mod tests;
mod tiles;
mod track;
mod tracker;
mod training;
mod walls;
mod wander;

use std::sync::{Arc, OnceLock};

use self::blend::Blend;
use self::fitted::Fitted;
use self::link::{LinkReading, Noise};
use self::map_set::MapSet;
use self::tracker::BayesTracker;
use crate::tracker::{Setting, Tracker};
use crate::{Filtering, FloorName, Sample, TrainError, Trained, Training};

/// `bayes`, fitted to a floor whose links give readings of the kind `R`.
#[derive(Debug)]
pub struct Bayes<R: LinkReading> {
    pub fitted: Arc<Fitted>,
    pub noise: Noise<R>,
    pub blend: Option<Blend>,
    /// Worked out from the rest when the first tracker is made.
    maps: OnceLock<Arc<MapSet>>,
}

impl<R: LinkReading> Bayes<R> {
    pub fn new(fitted: Fitted, noise: Noise<R>, blend: Option<Blend>) -> Self {
        let (fitted, maps) = (Arc::new(fitted), OnceLock::new());
        Self {
            fitted,
            noise,
            blend,
            maps,
        }
    }

    pub fn train(training: Training, floor: FloorName) -> Result<Trained<Self>, TrainError> {
        training::train(training, floor)
    }

    /// The survey, with each sample by room at the position that is guessed for it.
    pub fn place_by_room(training: Training, floor: FloorName) -> Result<Vec<Sample>, TrainError> {
        training::place_by_room::<R>(training, floor)
    }

    pub fn tracker(&self, setting: Setting, filtering: Filtering) -> Box<dyn Tracker> {
        let draw = || MapSet::new::<R>(self.fitted.clone(), &setting, None);
        let maps = self.maps.get_or_init(|| Arc::new(draw()));
        let by_map = Box::new(BayesTracker::new(
            maps.clone(),
            self.noise,
            setting,
            filtering,
        ));
        match &self.blend {
            Some(blend) => blend.tracker(by_map, filtering),
            None => by_map,
        }
    }
}
