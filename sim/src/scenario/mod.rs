//! Sites to simulate, written in TOML. Every field can also be changed from code.

mod check;
mod load;
mod uwb;

use std::num::NonZeroU8;

use plils_protocol::radio_config::RadioConfig;
use serde::Deserialize;

pub use self::load::{BUILT_IN, ScenarioError};
pub use self::uwb::UwbConfig;
use crate::channel::ChannelModel;
use crate::geometry::{cell_centres, crosses, touches_box};
use crate::{Point, Route, SimRng};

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
    /// Windows from one of its nRF24 reports to the next, if that is not 1.
    pub report_every: Option<NonZeroU8>,
    /// How fast its battery's voltage falls.
    #[serde(default)]
    pub drain_v_per_h: f64,
}

impl Tag {
    /// Where it goes on a floor of `size_m`.
    pub(crate) fn path(&self, size_m: [f64; 2], rng: &mut SimRng) -> Route {
        match &self.route[..] {
            [] => Route::wander(size_m, self.speed_m_s, rng),
            [start, rest @ ..] => Route::through(*start, rest.iter().copied(), self.speed_m_s),
        }
    }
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

    /// How many observations a survey of so many places and the test set have together.
    pub fn sample_count(&self, survey_places: usize) -> usize {
        let (survey, test) = (&self.survey, &self.test);
        survey_places * survey.windows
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
        let (path, walls, pieces) = ([from, to], self.walls.iter(), self.furniture.iter());
        let walls = walls.filter(|wall| crosses(path, [wall.from, wall.to]));
        let pieces = pieces.filter(|piece| touches_box(path, piece.min, piece.max));
        let losses_db = walls.map(|wall| wall.loss_db);
        losses_db.chain(pieces.map(|piece| piece.loss_db)).sum()
    }
}

#[cfg(test)]
mod tests;
