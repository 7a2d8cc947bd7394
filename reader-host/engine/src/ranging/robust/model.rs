//! What `robust` learns of a site.

use super::calibration::Calibration;
use crate::layout::Station;
use crate::{Point, Polygon};

/// The method, fitted to a site.
#[derive(Clone, Debug)]
pub struct Robust {
    pub calibration: Calibration,
    /// How high tags usually are.
    pub height_m: f64,
    pub height_sigma_m: f64,
    /// Of two places that fit equally well, the one nearer to this is reported.
    pub tie_breaker: Point,
    pub outline: Option<Polygon>,
    /// Above 1 where survey places that were left out fell outside their radius too often.
    pub radius_factor: f64,
}

impl Robust {
    /// Each anchor where the model takes it to be.
    pub fn stations(&self) -> Vec<Station> {
        self.calibration.anchors.iter().map(|it| it.0).collect()
    }

    /// The same model with the anchors elsewhere, and no outline to favour one place.
    pub fn moved_to(&self, stations: &[Station]) -> Self {
        let mut calibration = self.calibration.clone();
        for ((station, _), &moved) in calibration.anchors.iter_mut().zip(stations) {
            *station = moved;
        }
        Self {
            calibration,
            outline: None,
            ..*self
        }
    }
}
