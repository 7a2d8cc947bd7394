//! The one interface behind which every method turns observations into fixes.

use std::sync::Arc;

use crate::fix::RADIUS_PER_SIGMA;
use crate::motion::Gaussian;
use crate::tracks::Tracks;
use crate::{
    AnchorId, Fix, FloorName, Layout, NoFix, Observation, Point, Readings, Room, Suspicion,
};
use nalgebra::Matrix2;

/// What is known of a tag apart from any model, and so outlasts a change of model. Its gain, its
/// range offset and how well it fitted are all relative to one model's anchors, and are left out.
#[derive(Clone, Copy)]
pub(crate) struct Handover {
    /// Position and velocity.
    pub state: Gaussian<4>,
    /// How long it has been in one place, where its errors repeat.
    pub rested_s: f64,
}

impl Handover {
    /// For a method that gives only a position and a radius.
    pub fn around(position: Point, radius_m: f64) -> Self {
        let covariance_m2 = Matrix2::identity() * (radius_m / RADIUS_PER_SIGMA).powi(2);
        let state = Gaussian::padded(position.to_vector(), covariance_m2);
        // The velocity is not estimated, so it gets the variance of a walking pace.
        let (state, rested_s) = (state.widened(Gaussian::<4>::VELOCITY, 1.0), 0.0);
        Self { state, rested_s }
    }
}

/// What the last model knew of a tag that this one has not seen yet, and its age in seconds.
pub(crate) type Inherited = Option<(Handover, f64)>;

/// A floor as a model was trained with it.
pub(crate) struct Setting {
    pub layout: Arc<Layout>,
    /// Those of all floors.
    pub rooms: Arc<[Room]>,
    pub floor: FloorName,
    /// The share of its survey that was by room.
    pub share_by_room: f64,
    /// What the survey showed to be wrong with the anchors.
    pub findings: Vec<Suspicion>,
}

/// A method fitted to one floor, and whatever it remembers between observations.
pub(crate) trait Tracker: Send {
    /// Locates an observation of a kind that the method accepts, with at least one anchor heard.
    /// A fix beyond the outline is brought back to it, unless the method says that the tag is
    /// outside, or the fix is further out than its radius.
    fn locate(&mut self, observation: &Observation, inherited: Inherited) -> Result<Fix, NoFix>;

    /// The log-likelihood that the tag is on this tracker's floor, but for a term that all floors
    /// share, or `None` if it cannot be. The silence of the `silent` anchors says nothing.
    fn weigh_floor(&mut self, observation: &Observation, silent: &[AnchorId]) -> Option<f64>;

    /// Takes what was measured between `anchor` and the other anchors, and says whether that became part
    /// of the baseline.
    fn hear_links(&mut self, _anchor: AnchorId, _readings: &Readings) -> bool {
        false
    }

    /// By how many dB it takes anchors to be stronger than they were surveyed.
    fn gains_db(&self) -> Vec<(AnchorId, f64)> {
        Vec::new()
    }

    /// Adds each tag that it follows to the tracks that the next model inherits.
    fn hand_over(&self, heir: &mut Tracks<Handover>);

    /// The anchors that should have been heard lately and were not.
    fn silent_anchors(&self) -> Vec<AnchorId> {
        Vec::new()
    }

    /// What the observations so far show to be wrong with the anchors.
    fn suspicions(&self) -> Vec<Suspicion> {
        Vec::new()
    }
}
