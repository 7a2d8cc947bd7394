//! `robust`: the default method for ranges.
//!
//! A range is modelled as the sum of
//!
//! - the distance from the tag, whose height is roughly known, to the anchor;
//! - a bias that a survey can teach ([`calibration`]);
//! - an offset of the tag's own, from its antenna delay, which is estimated with its position;
//! - an error that depends on the place and so does not average out ([`radius`]);
//! - jitter, and now and then something far too long, or more rarely too short ([`loss`]).
//!
//! [`search`] solves one round alone. [`track`] follows a tag through many with the Kalman
//! [`filter`], and checks itself against the search. The [`follower`] also watches the anchors,
//! for those that have died ([`silences`]) and those that are not where they are listed ([`audit`]).

mod audit;
mod calibration;
mod discord;
mod filter;
mod follower;
mod loss;
mod radius;
mod round;
mod search;
mod selection;
mod silences;
mod track;

use std::str::FromStr;
use std::{fmt, ops};

use serde::{Deserialize, Serialize};

use self::calibration::{Calibration, Extent};
pub(super) use self::follower::Follower;
use self::round::Round;
pub(super) use self::selection::train;
use super::{Station, shortage};
use crate::variant::Choices;
use crate::{Fix, NoFix, Observation, Point, Polygon, TrainError};

const HEIGHTS_M: ops::RangeInclusive<f64> = -10_000.0..=10_000.0;

/// A setting that is worked out from the survey unless it is given.
#[derive(Clone, Copy)]
struct Auto<T>(Option<T>);

impl<T: FromStr> FromStr for Auto<T> {
    type Err = T::Err;
    fn from_str(text: &str) -> Result<Self, T::Err> {
        let given = !text.eq_ignore_ascii_case("auto");
        given.then(|| text.parse()).transpose().map(Self)
    }
}

impl<T: fmt::Display> fmt::Display for Auto<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Some(value) => value.fmt(f),
            None => f.write_str("auto"),
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Settings {
    height_m: Auto<f64>,
    extent: Auto<Extent>,
}

impl Settings {
    pub fn choose_height(choices: &mut Choices) -> Result<Self, TrainError> {
        let valid = |height_m: &Auto<f64>| height_m.0.is_none_or(|it| HEIGHTS_M.contains(&it));
        Ok(Self {
            height_m: choices.choose("height_m", Auto(None), "auto or a height", valid)?,
            extent: Auto(None),
        })
    }

    pub fn choose_calibration(&mut self, choices: &mut Choices) -> Result<(), TrainError> {
        let expected = "auto, none, shared or full";
        self.extent = choices.choose("calibration", Auto(None), expected, |_| true)?;
        Ok(())
    }

    pub fn height_m(self) -> Option<f64> {
        self.height_m.0
    }
}

/// The method, fitted to a site.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Robust {
    calibration: Calibration,
    /// How high tags usually are.
    height_m: f64,
    height_sigma_m: f64,
    /// Of two places that fit equally well, the one nearer to this is reported.
    home: Point,
    outline: Option<Polygon>,
    /// Above 1 where survey places that were left out fell outside their radius too often.
    radius_factor: f64,
}

impl Robust {
    /// Each anchor where the model takes it to be.
    pub fn stations(&self) -> Vec<Station> {
        self.calibration.stations()
    }

    /// The same model with the anchors elsewhere, and no outline to favour one place.
    fn moved_to(&self, stations: &[Station]) -> Self {
        let mut calibration = self.calibration.clone();
        calibration.move_to(stations);
        Self {
            calibration,
            outline: None,
            ..*self
        }
    }

    /// Locates one round alone.
    pub fn locate(&self, observation: &Observation) -> Result<Fix, NoFix> {
        let round = Round::new(self, observation);
        let found = search::search(&round).ok_or_else(|| shortage(observation))?;
        Ok(found.fix(&round))
    }
}
