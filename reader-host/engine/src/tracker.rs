//! The one interface behind which every method turns observations into fixes.

use crate::motion::Gaussian;
use crate::tracks::Tracks;
use crate::{AnchorId, Fix, NoFix, Observation, Suspicion};

/// What is known of a tag apart from any model, and so outlasts a change of model. Its gain, its
/// range offset and how well it fitted are all relative to one model's anchors, and are left out.
#[derive(Clone, Copy)]
pub(crate) struct Handover {
    /// Position and velocity.
    pub state: Gaussian<4>,
    /// How long it has been in one place, where its errors repeat.
    pub rested_s: f64,
}

/// What the last model knew of a tag that this one has not seen yet, and its age in seconds.
pub(crate) type Inherited = Option<(Handover, f64)>;

/// A fitted method and whatever it remembers between observations.
pub(crate) trait Tracker: Send {
    /// Locates an observation of a kind that the method accepts, with at least one anchor heard.
    /// A fix beyond the outline is brought back to it, unless the method says that the tag is
    /// outside, or the fix is further out than its radius.
    fn locate(&mut self, observation: &Observation, inherited: Inherited) -> Result<Fix, NoFix>;

    /// Adds each tag that it follows to the tracks that the next model inherits.
    fn hand_over(&self, heir: &mut Tracks<Handover>);

    /// The anchors that should have been heard lately and were not.
    fn silent_anchors(&self) -> Vec<AnchorId> {
        Vec::new()
    }

    /// What the observations so far show to be wrong with the anchors.
    fn suspicions(&self) -> &[Suspicion] {
        &[]
    }
}
