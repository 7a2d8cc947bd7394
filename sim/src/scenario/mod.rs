//! Sites to simulate, written in TOML. Every field can also be changed from code.

mod check;

use std::path::{Path, PathBuf};

use plils_protocol::radio_config::RadioConfig;
use plils_protocol::schedule::PlanError;
use serde::Deserialize;

use crate::Point;
use crate::channel::ChannelModel;
use crate::geometry::{cell_centres, crosses, touches_box};
use crate::uwb::UwbConfig;

/// The names and texts of the scenarios that come with the program.
pub const BUILT_IN: &[(&str, &str)] = &[
    (
        "paper-room",
        include_str!("../../scenarios/paper-room.toml"),
    ),
    ("paper-lab", include_str!("../../scenarios/paper-lab.toml")),
    ("flat", include_str!("../../scenarios/flat.toml")),
    ("lived-in", include_str!("../../scenarios/lived-in.toml")),
    ("hall", include_str!("../../scenarios/hall.toml")),
    ("warehouse", include_str!("../../scenarios/warehouse.toml")),
    ("uwb-room", include_str!("../../scenarios/uwb-room.toml")),
    ("uwb-bench", include_str!("../../scenarios/uwb-bench.toml")),
    ("uwb-hall", include_str!("../../scenarios/uwb-hall.toml")),
];

/// Why a scenario cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum ScenarioError {
    /// The name is neither a built-in scenario nor a file.
    #[error("no scenario `{0}`: give a TOML file or one of {names}", names = built_in_names())]
    Unknown(String),
    /// The file cannot be read.
    #[error("cannot read {}: {cause}", path.display())]
    Read {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: std::io::Error,
    },
    /// The text is not a scenario; the cause names the line.
    #[error("{origin}: {cause}")]
    Syntax {
        /// The file or built-in name.
        origin: String,
        /// What is wrong, and where.
        cause: toml::de::Error,
    },
    /// A value is out of range.
    #[error("scenario {scenario}: `{key}` {problem}")]
    Value {
        /// The scenario's name.
        scenario: String,
        /// The key at fault.
        key: String,
        /// What it should be.
        problem: String,
    },
    /// The radio settings cannot work.
    #[error("[radio]: {0}")]
    Radio(#[from] PlanError),
}

fn built_in_names() -> String {
    BUILT_IN
        .iter()
        .map(|(name, _)| *name)
        .collect::<Vec<_>>()
        .join(", ")
}

/// A rectangular floor with its nodes, obstacles, channel and the data to collect there.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    /// The site's name.
    pub name: String,
    /// Width and depth; the floor runs from (0, 0) to here.
    pub size_m: [f64; 2],
    /// Anchors placed one by one.
    #[serde(default)]
    pub anchors: Vec<NamedPlace>,
    /// Adds an anchor in the middle of every square of this side.
    pub anchor_grid_m: Option<f64>,
    /// Receivers placed one by one.
    #[serde(default)]
    pub receivers: Vec<Receiver>,
    /// Adds a receiver in the middle of every square of this side.
    pub receiver_grid_m: Option<f64>,
    /// The tags of a live simulation.
    #[serde(default)]
    pub tags: Vec<Tag>,
    /// Thin obstacles.
    #[serde(default)]
    pub walls: Vec<Wall>,
    /// Rectangular obstacles.
    #[serde(default)]
    pub furniture: Vec<Furniture>,
    /// Named parts of the floor, which become a site's zones.
    #[serde(default)]
    pub rooms: Vec<Area>,
    /// The channel's constants.
    #[serde(default)]
    pub channel: ChannelModel,
    /// The network's settings.
    #[serde(default)]
    pub radio: RadioConfig,
    /// Makes it a site of UWB kits.
    pub uwb: Option<UwbConfig>,
    /// How the survey is taken.
    #[serde(default)]
    pub survey: SurveyPlan,
    /// How the test set is taken.
    #[serde(default)]
    pub test: TestPlan,
}

/// An anchor's name and place.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NamedPlace {
    /// Its name in the site's files.
    pub name: String,
    /// Its place.
    pub at: Point,
}

/// A receiver.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Receiver {
    /// Its place.
    pub at: Point,
    /// What an amplifier or a better antenna adds.
    #[serde(default)]
    pub gain_db: f64,
}

/// A tag in a live simulation.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tag {
    /// Its name in the site's files.
    pub name: String,
    /// One place to rest at, or several to go round. With none, places are drawn at random.
    #[serde(default)]
    pub route: Vec<Point>,
    /// Its speed; 0 rests at the first place.
    #[serde(default)]
    pub speed_m_s: f64,
    /// How far its radio is from nominal.
    #[serde(default)]
    pub gain_db: f64,
}

/// A straight wall.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Wall {
    /// One end.
    pub from: Point,
    /// The other end.
    pub to: Point,
    /// The loss of a path through it.
    pub loss_db: f64,
}

/// A rectangular piece of furniture.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Furniture {
    /// The lower left corner.
    pub min: Point,
    /// The upper right corner.
    pub max: Point,
    /// The loss of a path that touches it.
    pub loss_db: f64,
}

/// A named rectangle.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Area {
    /// Its name.
    pub name: String,
    /// The lower left corner.
    pub min: Point,
    /// The upper right corner.
    pub max: Point,
}

/// A survey: a tag rests in the middle of every cell. The defaults are the paper's.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SurveyPlan {
    /// The side of a cell, adjusted so that whole cells tile the floor.
    pub spacing_m: f64,
    /// Windows in each cell.
    pub windows: usize,
}

impl Default for SurveyPlan {
    fn default() -> Self {
        Self {
            spacing_m: 0.5,
            windows: 60,
        }
    }
}

/// A test set: tags resting anywhere, then tags walking.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TestPlan {
    /// How many tags rest, each in its own place.
    pub resting_tags: usize,
    /// Windows from each resting tag.
    pub resting_windows: usize,
    /// How many tags walk.
    pub walking_tags: usize,
    /// Windows from each walking tag.
    pub walking_windows: usize,
    /// How fast they walk.
    pub speed_m_s: f64,
}

impl Default for TestPlan {
    fn default() -> Self {
        Self {
            resting_tags: 200,
            resting_windows: 10,
            walking_tags: 10,
            walking_windows: 100,
            speed_m_s: 0.8,
        }
    }
}

impl Scenario {
    /// One of [`BUILT_IN`].
    pub fn built_in(name: &str) -> Result<Self, ScenarioError> {
        let found = BUILT_IN.iter().find(|(known, _)| *known == name);
        let (_, text) = found.ok_or_else(|| ScenarioError::Unknown(name.to_owned()))?;
        Self::parse(text, name)
    }

    /// The built-in scenario of that name, or else the TOML file at that path.
    pub fn load(name_or_path: &str) -> Result<Self, ScenarioError> {
        match Self::built_in(name_or_path) {
            Err(ScenarioError::Unknown(_)) if Path::new(name_or_path).exists() => {
                let text =
                    std::fs::read_to_string(name_or_path).map_err(|cause| ScenarioError::Read {
                        path: name_or_path.into(),
                        cause,
                    })?;
                Self::parse(&text, name_or_path)
            }
            outcome => outcome,
        }
    }

    /// Reads and checks a scenario; errors name `origin` as its file.
    pub fn parse(text: &str, origin: &str) -> Result<Self, ScenarioError> {
        let scenario: Self = toml::from_str(text).map_err(|cause| ScenarioError::Syntax {
            origin: origin.to_owned(),
            cause,
        })?;
        scenario.check()?;
        Ok(scenario)
    }

    /// The listed anchors, then those of the grid, named `A001` and so on.
    pub fn all_anchors(&self) -> Vec<NamedPlace> {
        let grid = self.grid(self.anchor_grid_m).zip(1..);
        let named = grid.map(|(at, number)| NamedPlace {
            name: format!("A{number:03}"),
            at,
        });
        self.anchors.iter().cloned().chain(named).collect()
    }

    /// The listed receivers, then those of the grid.
    pub fn all_receivers(&self) -> Vec<Receiver> {
        let grid = self
            .grid(self.receiver_grid_m)
            .map(|at| Receiver { at, gain_db: 0.0 });
        self.receivers.iter().copied().chain(grid).collect()
    }

    /// How many observations the survey and the test set have together.
    pub fn sample_count(&self) -> usize {
        let (survey, test) = (&self.survey, &self.test);
        cell_centres(self.size_m, survey.spacing_m).count() * survey.windows
            + test.resting_tags * test.resting_windows
            + test.walking_tags * test.walking_windows
    }

    fn grid(&self, spacing_m: Option<f64>) -> impl Iterator<Item = Point> {
        spacing_m
            .into_iter()
            .flat_map(|spacing_m| cell_centres(self.size_m, spacing_m))
    }

    /// What the walls and furniture between two places take from a signal.
    pub fn obstacle_loss_db(&self, from: Point, to: Point) -> f64 {
        let walls = self
            .walls
            .iter()
            .filter(|wall| crosses([from, to], [wall.from, wall.to]));
        let pieces = self
            .furniture
            .iter()
            .filter(|it| touches_box([from, to], it.min, it.max));
        walls
            .map(|wall| wall.loss_db)
            .chain(pieces.map(|piece| piece.loss_db))
            .sum()
    }
}

#[cfg(test)]
mod tests;
