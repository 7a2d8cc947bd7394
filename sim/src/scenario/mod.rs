//! Sites to simulate, written in TOML. Every field can also be changed from code.

mod check;
mod floors;
mod load;
mod scanners;
mod uwb;

use std::num::NonZeroU8;

use plils_protocol::RadioKind;
use plils_protocol::radio_config::RadioConfig;
use serde::Deserialize;

pub use self::floors::{Floor, Stairs, Waypoint};
pub use self::load::{BUILT_IN, ScenarioError};
pub use self::scanners::ScannerConfig;
pub use self::uwb::UwbConfig;
use crate::Point;
use crate::channel::{ChannelModel, USUAL_CEILING_DB};

/// A rectangular building with its nodes, obstacles, channel and the data to collect there.
///
/// What is listed outside [`Self::floors`] is on the lowest floor, and the grids cover every floor.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    /// The site's name.
    pub name: String,
    /// Width and depth; each floor runs from (0, 0) to here.
    pub size_m: [f64; 2],
    /// The storeys, lowest first. With none there is one, which has no name.
    #[serde(default)]
    pub floors: Vec<Floor>,
    /// The height from one floor to the next.
    #[serde(default = "usual_storey_m")]
    pub storey_m: f64,
    /// The loss of a path for each ceiling that it crosses.
    #[serde(default = "usual_ceiling_db")]
    pub ceiling_db: f64,
    /// Anchors placed one by one.
    #[serde(default)]
    pub anchors: Vec<NamedPlace>,
    /// Adds an anchor in the middle of every square of this side.
    pub anchor_grid_m: Option<f64>,
    /// The radios of the anchors' reference nodes, repeated as often as it takes. With none, all are nRF24s.
    #[serde(default)]
    pub anchor_radios: Vec<RadioKind>,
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
    /// How Bluetooth scanners and their tags behave, where those are simulated.
    #[serde(default)]
    pub scanners: ScannerConfig,
    /// How the survey is taken.
    #[serde(default)]
    pub survey: SurveyPlan,
    /// How the test set is taken.
    #[serde(default)]
    pub test: TestPlan,
}

fn usual_storey_m() -> f64 {
    3.0
}

fn usual_ceiling_db() -> f64 {
    USUAL_CEILING_DB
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
    pub route: Vec<Waypoint>,
    /// Its speed; 0 rests at the first place.
    #[serde(default)]
    pub speed_m_s: f64,
    /// How far its radio is from nominal.
    #[serde(default)]
    pub gain_db: f64,
    /// The radio of its target node.
    #[serde(default)]
    pub radio: RadioKind,
    /// Windows from one of its nRF24 reports to the next, if that is not 1.
    pub report_every: Option<NonZeroU8>,
    /// How fast its battery's voltage falls.
    #[serde(default)]
    pub drain_v_per_h: f64,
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
    /// Each walks for at least this long, however short the device's windows are.
    pub min_walking_s: f64,
    /// How fast they walk.
    pub speed_m_s: f64,
    /// The radio of their target nodes. The surveying tag has an nRF24.
    pub radio: RadioKind,
}

impl Default for TestPlan {
    fn default() -> Self {
        Self {
            resting_tags: 200,
            resting_windows: 10,
            walking_tags: 10,
            walking_windows: 100,
            min_walking_s: 0.0,
            speed_m_s: 0.8,
            radio: RadioKind::default(),
        }
    }
}

impl TestPlan {
    /// How many windows of `window_s` each walk has.
    pub(crate) fn walking_steps(&self, window_s: f64) -> usize {
        (self.walking_windows).max((self.min_walking_s / window_s).round() as usize)
    }
}

impl Scenario {
    /// The listed anchors, floor by floor, then those of the grid, named `A001` and so on.
    pub fn all_anchors(&self) -> Vec<NamedPlace> {
        let listed = self.by_floor(&self.anchors, |floor| &floor.anchors);
        let listed = listed.map(|(floor, anchor)| NamedPlace {
            name: anchor.name.clone(),
            at: self.on_floor(anchor.at, floor),
        });
        let grid = self.anchor_grid_m.into_iter().flat_map(|it| self.grid(it));
        let named = grid.zip(1..).map(|(at, number)| NamedPlace {
            name: format!("A{number:03}"),
            at,
        });
        listed.chain(named).collect()
    }

    /// The listed receivers, floor by floor, then those of the grid.
    pub fn all_receivers(&self) -> Vec<Receiver> {
        let listed = self.by_floor(&self.receivers, |floor| &floor.receivers);
        let listed = listed.map(|(floor, &receiver)| Receiver {
            at: self.on_floor(receiver.at, floor),
            ..receiver
        });
        let grid = self
            .receiver_grid_m
            .into_iter()
            .flat_map(|it| self.grid(it));
        listed
            .chain(grid.map(|at| Receiver { at, gain_db: 0.0 }))
            .collect()
    }

    /// Every room, with the number of its floor.
    pub fn all_rooms(&self) -> impl Iterator<Item = (usize, &Area)> {
        self.by_floor(&self.rooms, |floor| &floor.rooms)
    }

    /// How many windows of `window_s` a survey of so many places and the test set have together.
    pub fn sample_count(&self, survey_places: usize, window_s: f64) -> usize {
        let (survey, test) = (&self.survey, &self.test);
        survey_places * survey.windows
            + test.resting_tags * test.resting_windows
            + test.walking_tags * test.walking_steps(window_s)
    }
}

#[cfg(test)]
mod tests;
