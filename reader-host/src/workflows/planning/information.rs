//! Predicted error, from the Fisher information that each anchor gives about a place.
//!
//! A power-level link tells its margin, within a noise made of the multipath that hopping leaves,
//! drift, and the shadowing that the survey did not learn. The margin changes along the line to the
//! anchor by path loss, and in every direction by the shadowing that the survey did learn. A link
//! tells nothing once all four levels are heard, none is, or another anchor in its slot drowns it.
//! A signal strength tells the margin too, down to what the scanner still reports, but mixed with
//! the tag's unknown gain. Scanners are too noisy for the slopes of shadowing to help. A range tells
//! the distance along that line alone, and is not counted on through a ceiling.
//!
//! The bound assumes one peak in the likelihood, so it flatters sites with very few anchors.

use std::f64::consts::{FRAC_PI_4, LN_10, PI};

use derive_more::{Add, Sub};
use plils_engine::Point;
use plils_sim::channel::{CAPTURE_DB, ChannelModel};

use super::storeys::Separation;
use crate::ingest::devices::Scanner;

/// The variance of Rician fading with K = 2 on one channel, in dB².
const FADING_DB2: f64 = 19.0;
/// The share of that variance which channels have in common, and no hopping removes.
const COMMON_FADING: f64 = 0.07;
/// Counts show how a margin spreads over the channels, so they tell it better than a mean in dB
/// would. This share of the noise remains; it was fitted to `bayes` on eight simulated floors.
const NOISE_LEFT: f64 = 0.73;
/// The same for each firmware's signal strengths, fitted in the same way.
const ESPRESENSE_NOISE: f64 = 0.9;
const GATEWAY_NOISE: f64 = 1.5;
/// The variance of a Bluetooth tag's gain against that of the tag which took the survey.
const TAG_GAIN_DB2: f64 = 18.0;
/// The margin of about −92 dBm, below which scanners hear little, and ESPresense reports nothing.
const LEAST_SCANNED_DB: f64 = -13.0;
/// How far a scanner is counted on.
const SCANNER_REACH_M: f64 = 25.0;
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

/// A symmetric Fisher information matrix of a tag's x and y in metres, and of its gain in dB.
#[derive(Clone, Copy, Debug, Default, PartialEq, Add, Sub)]
pub struct Information {
    xx: f64,
    xy: f64,
    yy: f64,
    xg: f64,
    yg: f64,
    gg: f64,
}

impl Information {
    /// What is known of a tag from its being on a floor of this area at all.
    pub fn of_floor(area_m2: f64) -> Self {
        Self {
            gg: TAG_GAIN_DB2.recip(),
            ..Self::new(Point::default(), 0.0, 12.0 / area_m2)
        }
    }

    fn new(direction: Point, along: f64, all_round: f64) -> Self {
        let length = direction.x_m.hypot(direction.y_m).max(1e-9);
        let (x, y) = (direction.x_m / length, direction.y_m / length);
        Self {
            xx: along * x * x + all_round,
            xy: along * x * y,
            yy: along * y * y + all_round,
            ..Self::default()
        }
    }

    /// From a strength with this `weight`, which changes with the tag's gain as well as by `slope`
    /// for each metre in `direction`.
    fn of_strength(direction: Point, slope: f64, weight: f64) -> Self {
        let along = direction * (weight * slope / direction.x_m.hypot(direction.y_m).max(1e-9));
        Self {
            xg: along.x_m,
            yg: along.y_m,
            gg: weight,
            ..Self::new(direction, weight * slope * slope, 0.0)
        }
    }

    /// The mean length of a round Gaussian error with the variance that this leaves.
    pub fn mean_error_m(self) -> f64 {
        // What a change of gain could explain as well says nothing of the place.
        let xx = self.xx - self.xg * self.xg / self.gg;
        let xy = self.xy - self.xg * self.yg / self.gg;
        let yy = self.yy - self.yg * self.yg / self.gg;
        (FRAC_PI_4 * (xx + yy) / (xx * yy - xy * xy)).sqrt()
    }
}

/// What one kind of hardware measures between a tag and an anchor.
#[derive(Clone, Copy, Debug)]
pub enum Sensing {
    PowerLevels(MarginSensing),
    Strength(MarginSensing),
    Range,
}

/// How well a link's margin is measured, by power levels or as a signal strength.
#[derive(Clone, Copy, Debug)]
pub struct MarginSensing {
    channel: ChannelModel,
    /// The least and the most margin that can be told apart from those beyond.
    span_db: [f64; 2],
    noise_db2: f64,
    /// The mean square, along any axis, of the slope of the shadowing that the survey learnt.
    texture_db2_m2: f64,
}

impl MarginSensing {
    /// For a mean over `channels`, and survey points `spacing_m` apart.
    fn new(channels: usize, spacing_m: f64, noise_left: f64, span_db: [f64; 2]) -> Self {
        let channel = ChannelModel::default();
        let fading_db2 = FADING_DB2 * (COMMON_FADING + (1.0 - COMMON_FADING) / channels as f64);
        let shadowing_db2 = channel.shadowing_db.powi(2);
        let length_m2 = channel.shadowing_length_m.powi(2);
        let points_per_patch = PI * length_m2 / spacing_m.powi(2);
        let evidence_db2 = points_per_patch * shadowing_db2;
        let learnt = evidence_db2 / (evidence_db2 + fading_db2 + shadowing_db2);
        Self {
            channel,
            span_db,
            noise_db2: noise_left
                * (fading_db2 + channel.drift_db.powi(2) + (1.0 - learnt) * shadowing_db2),
            // Slopes are learnt more slowly than values.
            texture_db2_m2: learnt.powi(2) * shadowing_db2 / length_m2,
        }
    }

    fn margin_db(&self, link: Link) -> f64 {
        self.channel.path_margin_db(link.distance_m()) - link.between.loss_db
    }

    /// The inverse of the variance of a link's margin, and that margin's slope along the floor.
    fn weight_and_slope(&self, link: Link, interference: f64) -> (f64, f64) {
        let (margin_db, [least_db, most_db]) = (self.margin_db(link), self.span_db);
        let floor_db = (10.0 * interference.log10() + CAPTURE_DB).max(least_db);
        let within = |room_db: f64| 1.0 / (1.0 + (-1.0 - room_db / SMEAR_DB).exp());
        let weight = within(margin_db - floor_db) * within(most_db - margin_db) / self.noise_db2;
        let mut slope =
            self.channel.loss_per_decade_db / LN_10 / link.distance_m().max(LEAST_DISTANCE_M);
        if link.between.rise_m > 0.0 {
            slope *= link.level_m() / link.distance_m();
        }
        (weight, slope)
    }
}

/// The path from an anchor to a place.
#[derive(Clone, Copy, Debug)]
pub struct Link {
    pub anchor: Point,
    pub place: Point,
    pub between: Separation,
}

impl Link {
    /// Within one floor.
    pub fn level(anchor: Point, place: Point) -> Self {
        Self {
            anchor,
            place,
            between: Separation::default(),
        }
    }

    fn level_m(self) -> f64 {
        self.anchor.distance_m(self.place)
    }

    fn distance_m(self) -> f64 {
        match self.between.rise_m {
            0.0 => self.level_m(),
            rise_m => self.level_m().hypot(rise_m),
        }
    }
}

impl Sensing {
    /// For beacons that hop over `channels`, and survey points `spacing_m` apart.
    pub fn power_levels(channels: usize, spacing_m: f64) -> Self {
        Self::PowerLevels(MarginSensing::new(
            channels,
            spacing_m,
            NOISE_LEFT,
            [0.0, SWEEP_DB],
        ))
    }

    /// For Bluetooth scanners, and survey points `spacing_m` apart.
    pub fn strengths(scanner: Scanner, spacing_m: f64) -> Self {
        // ESPresense gives a mean over the advertising channels, and a gateway one reading.
        let (channels, noise) = match scanner {
            Scanner::Espresense => (3, ESPRESENSE_NOISE),
            Scanner::OpenMqttGateway => (1, GATEWAY_NOISE),
        };
        let span_db = [LEAST_SCANNED_DB, f64::INFINITY];
        Self::Strength(MarginSensing::new(channels, spacing_m, noise, span_db))
    }

    /// Beyond this distance an anchor tells next to nothing.
    pub fn reach_m(&self) -> f64 {
        match self {
            Self::PowerLevels(sensing) => 2.5 * sensing.channel.range_m,
            Self::Strength(_) => SCANNER_REACH_M,
            Self::Range => RANGE_REACH_M,
        }
    }

    /// Within this distance an anchor serves a tag well.
    pub fn comfortable_m(&self) -> f64 {
        match self {
            Self::PowerLevels(sensing) | Self::Strength(sensing) => sensing.channel.range_m / 2.0,
            Self::Range => RANGE_REACH_M / 2.0,
        }
    }

    /// The power with which an anchor disturbs its slot, as a ratio to the least that is heard.
    pub fn power(&self, link: Link) -> f64 {
        match self {
            Self::PowerLevels(sensing) => 10_f64.powf(sensing.margin_db(link) / 10.0),
            Self::Strength(_) | Self::Range => 0.0,
        }
    }

    /// What an anchor tells of a place, where the rest of its slot arrives with `interference`, a
    /// sum of [`Self::power`].
    pub fn information(&self, link: Link, interference: f64) -> Information {
        let direction = link.place - link.anchor;
        match self {
            _ if link.distance_m() > self.reach_m() => Information::default(),
            Self::Range if link.between.loss_db > 0.0 => Information::default(),
            Self::Range => Information::new(direction, RANGE_NOISE_M.powi(-2), 0.0),
            Self::PowerLevels(sensing) => {
                let (weight, slope) = sensing.weight_and_slope(link, interference);
                Information::new(
                    direction,
                    weight * slope * slope,
                    weight * sensing.texture_db2_m2,
                )
            }
            Self::Strength(sensing) => {
                let (weight, slope) = sensing.weight_and_slope(link, interference);
                Information::of_strength(direction, slope, weight)
            }
        }
    }
}
