//! What sets one tag apart from another in the same place.

use std::f64::consts::TAU;

use rand::RngExt;

use crate::channel::{ChannelModel, Module};
use crate::{Route, SimRng};

/// A tag's module, and where its wearer faces at rest. The default is a nominal one.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Wearer {
    pub module: Module,
    pub resting_rad: f64,
}

impl Wearer {
    pub fn draw(model: &ChannelModel, rng: &mut SimRng) -> Self {
        Self {
            module: model.module(rng),
            resting_rad: TAU * rng.random::<f64>(),
        }
    }

    /// Where the tag faces at `time_s` on `route`.
    pub fn facing_rad(&self, route: &Route, time_s: f64) -> f64 {
        route.heading_rad(time_s).unwrap_or(self.resting_rad)
    }
}
