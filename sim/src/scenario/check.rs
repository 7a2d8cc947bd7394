//! The limits on a scenario's values.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use super::{Scenario, ScenarioError};
use crate::Point;

const MAX_ANCHORS: f64 = 1023.0;
const MAX_RECEIVERS: f64 = 1000.0;
const MAX_TAGS: f64 = 10_000.0;
const MAX_OBSTACLES: f64 = 10_000.0;
const MAX_WINDOWS: f64 = 1e7;
const GAIN_DB: RangeInclusive<f64> = -60.0..=60.0;
const SPEED_M_S: RangeInclusive<f64> = 0.0..=30.0;

impl Scenario {
    /// Refuses values that make no sense or would take unreasonably long to simulate.
    pub fn check(&self) -> Result<(), ScenarioError> {
        for side_m in self.size_m {
            self.check_range("size_m", side_m, 0.5..=1000.0)?;
        }
        self.check_nodes()?;
        self.check_floor()?;
        self.check_channel()?;
        self.check_uwb()?;
        self.check_data_sets()
    }

    fn check_uwb(&self) -> Result<(), ScenarioError> {
        let Some(uwb) = &self.uwb else {
            return Ok(());
        };
        for (key, value, range) in uwb.limits() {
            self.check_range(&format!("uwb.{key}"), value, range)?;
        }
        let rounds = uwb.survey_points.len() as f64 * self.survey.windows as f64;
        self.check_count("survey.windows", rounds, 0.0..=MAX_WINDOWS)?;
        self.check_places("uwb.survey_points", uwb.survey_points.iter().copied())?;
        self.check_places("uwb.test_points", uwb.test_points.iter().copied())
    }

    fn check_nodes(&self) -> Result<(), ScenarioError> {
        let anchors =
            self.anchors.len() as f64 + self.cells("anchor_grid_m", self.anchor_grid_m)?;
        self.check_count("anchors", anchors, 1.0..=MAX_ANCHORS)?;
        let on_grid = self.cells("receiver_grid_m", self.receiver_grid_m)?;
        self.check_count(
            "receivers",
            self.receivers.len() as f64 + on_grid,
            0.0..=MAX_RECEIVERS,
        )?;
        self.check_count("tags", self.tags.len() as f64, 0.0..=MAX_TAGS)?;
        self.check_names(
            "anchors",
            self.all_anchors().iter().map(|anchor| &anchor.name),
        )?;
        self.check_names("tags", self.tags.iter().map(|tag| &tag.name))?;
        self.check_places("anchors", self.anchors.iter().map(|anchor| anchor.at))?;
        for receiver in &self.receivers {
            self.check_places("receivers", [receiver.at])?;
            self.check_range("receivers.gain_db", receiver.gain_db, GAIN_DB)?;
        }
        for tag in &self.tags {
            self.check_places("tags.route", tag.route.iter().copied())?;
            self.check_range("tags.speed_m_s", tag.speed_m_s, SPEED_M_S)?;
            self.check_range("tags.gain_db", tag.gain_db, GAIN_DB)?;
        }
        Ok(())
    }

    fn check_floor(&self) -> Result<(), ScenarioError> {
        self.check_count("walls", self.walls.len() as f64, 0.0..=MAX_OBSTACLES)?;
        self.check_count(
            "furniture",
            self.furniture.len() as f64,
            0.0..=MAX_OBSTACLES,
        )?;
        for wall in &self.walls {
            self.check_places("walls", [wall.from, wall.to])?;
            self.check_range("walls.loss_db", wall.loss_db, 0.0..=200.0)?;
        }
        for piece in &self.furniture {
            self.check_rectangle("furniture", piece.min, piece.max)?;
            self.check_range("furniture.loss_db", piece.loss_db, 0.0..=200.0)?;
        }
        self.check_names("rooms", self.rooms.iter().map(|room| &room.name))?;
        self.rooms
            .iter()
            .try_for_each(|room| self.check_rectangle("rooms", room.min, room.max))
    }

    fn check_channel(&self) -> Result<(), ScenarioError> {
        let channel = &self.channel;
        [
            ("channel.range_m", channel.range_m, 0.1..=1000.0),
            (
                "channel.loss_per_decade_db",
                channel.loss_per_decade_db,
                1.0..=200.0,
            ),
            (
                "channel.range_spread_m",
                channel.range_spread_m,
                0.0..=channel.range_m - 0.1,
            ),
            (
                "channel.loss_spread_db",
                channel.loss_spread_db,
                0.0..=channel.loss_per_decade_db - 1.0,
            ),
            ("channel.module_gain_db", channel.module_gain_db, 0.0..=30.0),
            ("channel.body_loss_db", channel.body_loss_db, 0.0..=60.0),
            ("channel.gain_db", channel.gain_db, GAIN_DB),
            ("channel.shadowing_db", channel.shadowing_db, 0.0..=30.0),
            (
                "channel.shadowing_length_m",
                channel.shadowing_length_m,
                0.05..=1000.0,
            ),
            ("channel.rician_k", channel.rician_k, 0.0..=1e6),
            ("channel.mean_delay_ns", channel.mean_delay_ns, 0.0..=1000.0),
            ("channel.drift_db", channel.drift_db, 0.0..=30.0),
            ("channel.edge_db", channel.edge_db, 0.1..=30.0),
        ]
        .into_iter()
        .try_for_each(|(key, value, range)| self.check_range(key, value, range))
    }

    fn check_data_sets(&self) -> Result<(), ScenarioError> {
        let cells = self.cells("survey.spacing_m", Some(self.survey.spacing_m))?;
        let test = &self.test;
        for (key, tags, windows) in [
            ("survey.windows", cells, self.survey.windows),
            (
                "test.resting_windows",
                test.resting_tags as f64,
                test.resting_windows,
            ),
            (
                "test.walking_windows",
                test.walking_tags as f64,
                test.walking_windows,
            ),
        ] {
            self.check_count(key, tags * windows.max(1) as f64, 0.0..=MAX_WINDOWS)?;
        }
        self.check_range("test.speed_m_s", test.speed_m_s, SPEED_M_S)
    }

    /// How many cells a grid has, worked out without building it.
    fn cells(&self, key: &str, spacing_m: Option<f64>) -> Result<f64, ScenarioError> {
        let Some(spacing_m) = spacing_m else {
            return Ok(0.0);
        };
        self.check_range(key, spacing_m, 0.01..=1000.0)?;
        Ok(self
            .size_m
            .iter()
            .map(|side_m| (side_m / spacing_m).round().max(1.0))
            .product())
    }

    fn check_range(
        &self,
        key: &str,
        value: f64,
        range: RangeInclusive<f64>,
    ) -> Result<(), ScenarioError> {
        let (low, high) = (range.start(), range.end());
        self.require(range.contains(&value), key, || {
            format!("is {value}, not {low} to {high}")
        })
    }

    fn check_count(
        &self,
        key: &str,
        count: f64,
        range: RangeInclusive<f64>,
    ) -> Result<(), ScenarioError> {
        let (low, high) = (range.start(), range.end());
        self.require(range.contains(&count), key, || {
            format!("comes to {count} in all, and {low} to {high} are allowed")
        })
    }

    fn check_places(
        &self,
        key: &str,
        places: impl IntoIterator<Item = Point>,
    ) -> Result<(), ScenarioError> {
        places.into_iter().try_for_each(|at| {
            self.require(
                at.is_within(Point::default(), self.size_m.into()),
                key,
                || format!("has [{}, {}], which is off the floor", at.x_m, at.y_m),
            )
        })
    }

    fn check_rectangle(&self, key: &str, min: Point, max: Point) -> Result<(), ScenarioError> {
        self.check_places(key, [min, max])?;
        self.require(min.x_m < max.x_m && min.y_m < max.y_m, key, || {
            format!(
                "has `min` [{}, {}], which is not below and left of `max`",
                min.x_m, min.y_m
            )
        })
    }

    fn check_names<'a>(
        &self,
        key: &str,
        mut names: impl Iterator<Item = &'a String>,
    ) -> Result<(), ScenarioError> {
        let mut seen = HashSet::new();
        names.try_for_each(|name| {
            self.require(!name.trim().is_empty(), key, || {
                "has an empty name".to_owned()
            })?;
            self.require(seen.insert(name), key, || {
                format!("has the name `{name}` twice")
            })
        })
    }

    fn require(
        &self,
        holds: bool,
        key: &str,
        problem: impl FnOnce() -> String,
    ) -> Result<(), ScenarioError> {
        if holds {
            return Ok(());
        }
        Err(ScenarioError::Value {
            scenario: self.name.clone(),
            key: key.to_owned(),
            problem: problem(),
        })
    }
}
