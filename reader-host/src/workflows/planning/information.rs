//! Predicted error, from the Fisher information that each anchor gives about a place.
//!
//! A power-level link tells its margin, within a noise made of the multipath that hopping leaves,
//! drift, and the shadowing that the survey did not learn. The margin changes along the line to the
//! anchor by path loss, and in every direction by the shadowing that the survey did learn. A link
//! tells nothing once all four levels are heard, none is, or another anchor in its slot drowns it.
//! A range tells the distance along that line alone.
//!
//! The bound assumes one peak in the likelihood, so it flatters sites with very few anchors.

use std::f64::consts::{FRAC_PI_4, LN_10, PI};

use derive_more::{Add, Sub};
use plils_engine::Point;
use plils_sim::channel::{CAPTURE_DB, ChannelModel};

/// The variance of Rician fading with K = 2 on one channel, in dB².
const FADING_DB2: f64 = 19.0;
/// The share of that variance which channels have in common, and no hopping removes.
const COMMON_FADING: f64 = 0.07;
/// Counts show how a margin spreads over the channels, so they tell it better than a mean in dB
/// would. This share of the noise remains; it was fitted to `bayes` on eight simulated floors.
const NOISE_LEFT: f64 = 0.73;
/// From the weakest power level to the strongest.
const SWEEP_DB: f64 = 18.0;
/// Fading smears each end of the sweep over about this much.
const SMEAR_DB: f64 = 2.5;
/// Closer than this, path loss is too curved for its slope to say how well it places a tag.
const LEAST_DISTANCE_M: f64 = 1.0;
/// The standard deviation of a UWB range in line of sight, uncorrected bias included.
const RANGE_NOISE_M: f64 = 0.1;
/// How far a UWB kit is counted on indoors.
pub const RANGE_REACH_M: f64 = 25.0;

/// A symmetric 2 × 2 Fisher information matrix, in 1/m².
#[derive(Clone, Copy, Debug, Default, PartialEq, Add, Sub)]
pub struct Information {
    xx: f64,
    xy: f64,
    yy: f64,
}

impl Information {
    /// What is known of a tag from its being on a floor of this area at all.
    pub fn of_floor(area_m2: f64) -> Self {
        Self::new(Point::default(), 0.0, 12.0 / area_m2)
    }

    fn new(direction: Point, along: f64, all_round: f64) -> Self {
        let length = direction.x_m.hypot(direction.y_m).max(1e-9);
        let (x, y) = (direction.x_m / length, direction.y_m / length);
        Self {
            xx: along * x * x + all_round,
            xy: along * x * y,
            yy: along * y * y + all_round,
        }
    }

    /// The mean length of a round Gaussian error with the variance that this leaves.
    pub fn mean_error_m(self) -> f64 {
        (FRAC_PI_4 * (self.xx + self.yy) / (self.xx * self.yy - self.xy * self.xy)).sqrt()
    }
}

/// What one kind of hardware measures between a tag and an anchor.
#[derive(Clone, Copy, Debug)]
pub enum Sensing {
    PowerLevels {
        channel: ChannelModel,
        noise_db2: f64,
        /// The mean square, along any axis, of the slope of the shadowing that the survey learnt.
        texture_db2_m2: f64,
    },
    Range,
}

impl Sensing {
    /// For beacons that hop over `channels`, and survey points `spacing_m` apart.
    pub fn power_levels(channel: ChannelModel, channels: usize, spacing_m: f64) -> Self {
        let fading_db2 = FADING_DB2 * (COMMON_FADING + (1.0 - COMMON_FADING) / channels as f64);
        let shadowing_db2 = channel.shadowing_db.powi(2);
        let length_m2 = channel.shadowing_length_m.powi(2);
        let points_per_patch = PI * length_m2 / spacing_m.powi(2);
        let evidence_db2 = points_per_patch * shadowing_db2;
        let learnt = evidence_db2 / (evidence_db2 + fading_db2 + shadowing_db2);
        Self::PowerLevels {
            channel,
            noise_db2: NOISE_LEFT
                * (fading_db2 + channel.drift_db.powi(2) + (1.0 - learnt) * shadowing_db2),
            // Slopes are learnt more slowly than values.
            texture_db2_m2: learnt.powi(2) * shadowing_db2 / length_m2,
        }
    }

    /// Beyond this distance an anchor tells next to nothing.
    pub fn reach_m(&self) -> f64 {
        match self {
            Self::PowerLevels { channel, .. } => 2.5 * channel.range_m,
            Self::Range => RANGE_REACH_M,
        }
    }

    /// Within this distance an anchor serves a tag well.
    pub fn comfortable_m(&self) -> f64 {
        match self {
            Self::PowerLevels { channel, .. } => channel.range_m / 2.0,
            Self::Range => RANGE_REACH_M / 2.0,
        }
    }

    /// The power that arrives over `distance_m`, as a ratio to the least that is heard.
    pub fn power(&self, distance_m: f64) -> f64 {
        match self {
            Self::PowerLevels { channel, .. } => {
                10_f64.powf(channel.path_margin_db(distance_m) / 10.0)
            }
            Self::Range => 0.0,
        }
    }

    /// What `anchor` tells of `place`, where the rest of its slot arrives with `interference`, a
    /// sum of [`Self::power`].
    pub fn information(&self, anchor: Point, place: Point, interference: f64) -> Information {
        let distance_m = anchor.distance_m(place);
        match *self {
            _ if distance_m > self.reach_m() => Information::default(),
            Self::Range => Information::new(place - anchor, RANGE_NOISE_M.powi(-2), 0.0),
            Self::PowerLevels {
                channel,
                noise_db2,
                texture_db2_m2,
            } => {
                let margin_db = channel.path_margin_db(distance_m);
                let floor_db = (10.0 * interference.log10() + CAPTURE_DB).max(0.0);
                let within = |room_db: f64| 1.0 / (1.0 + (-1.0 - room_db / SMEAR_DB).exp());
                let weight =
                    within(margin_db - floor_db) * within(SWEEP_DB - margin_db) / noise_db2;
                let slope = channel.loss_per_decade_db / LN_10 / distance_m.max(LEAST_DISTANCE_M);
                Information::new(
                    place - anchor,
                    weight * slope * slope,
                    weight * texture_db2_m2,
                )
            }
        }
    }
}
