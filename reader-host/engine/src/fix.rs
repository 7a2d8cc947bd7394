//! What comes of an observation: a fix, or the reason why there is none.

use strum::{Display, IntoStaticStr};

use crate::{FloorName, Point};

/// The share of fixes whose radius is meant to hold the truth.
pub const COVERAGE: f64 = 0.95;
/// The radius that holds [`COVERAGE`] of a round Gaussian, in standard deviations along one axis.
pub(crate) const RADIUS_PER_SIGMA: f64 = 2.45;

/// An estimated position.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fix {
    /// The estimate.
    pub position: Point,
    /// The distance within which the tag is, with probability [`COVERAGE`].
    pub radius_m: f64,
    /// Whether the tag is beyond its floor's outline.
    pub outside: bool,
    /// The floor that it is on.
    pub floor: FloorName,
    /// Its velocity, where a filter follows it.
    pub velocity: Option<Velocity>,
    /// Its height above the floor, where ranges tell that.
    pub z_m: Option<f64>,
}

/// How a tag moves over the floor.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Velocity {
    /// To the right.
    pub x_m_s: f64,
    /// Up the map.
    pub y_m_s: f64,
}

impl Fix {
    /// A fix of which nothing more is known.
    pub fn new(position: Point, radius_m: f64) -> Self {
        Self {
            position,
            radius_m,
            outside: false,
            floor: FloorName::default(),
            velocity: None,
            z_m: None,
        }
    }

    /// The `status` of files and JSON.
    pub fn status(self) -> &'static str {
        if self.outside { "outside" } else { "ok" }
    }
}

/// Why an observation gave no fix. It displays as the `status` of files and JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum NoFix {
    /// No anchor was heard or ranged.
    NothingHeard,
    /// The method cannot use this kind of readings.
    WrongKind,
    /// Fewer than three anchors were ranged, and no track could bridge the gap.
    TooFewRanges,
    /// No place fits the ranges, and no track could bridge the gap.
    ImplausibleRanges,
}

impl NoFix {
    /// The `status` of files and JSON.
    pub fn status(self) -> &'static str {
        self.into()
    }
}
