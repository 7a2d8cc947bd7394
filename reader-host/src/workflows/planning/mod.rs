//! What a site will need and how well it will work, told from its outline before anything is bought.
//!
//! Everything here is a model: an open floor with the simulator's channel.

mod accuracy;
pub mod battery;
mod hardware;
mod information;
mod kit;
mod load;
mod network;
mod placement;
mod price;
mod routes;
mod summary;
mod tags;
#[cfg(test)]
mod tests;
mod uplink;

use anyhow::{Context, Result, ensure};
use plils_engine::{Grid, Kind, Point, Polygon};
use plils_protocol::slots::assign_slots;
use plils_site::anchors::AnchorRow;
use plils_site::{Device, Site};
use serde::Serialize;

pub use self::accuracy::{Prediction, WorstLoss};
use self::hardware::Hardware;
pub use self::kit::KitBudget;
pub use self::network::{AirTime, Network, PlannedTags};
pub use self::price::Price;
use self::routes::Mesh;
pub use self::summary::{CAVEAT, Finding};
pub use self::tags::TagGroup;
use self::uplink::Backbone;
pub use self::uplink::Uplink;
use crate::workflows::{floor, survey};

/// With fewer anchors a place has a mirror image, which the prediction cannot see.
pub const MIN_ANCHORS: u16 = 3;
/// The most anchors in a plan: a network has this many node ids.
pub const MAX_ANCHORS: u16 = 1023;
/// The error is predicted on a grid as fine as anchors are placed,
const CELL_M: f64 = 0.1;
/// or with this many cells on a larger floor, since placement visits each many times.
const MAX_CELLS: usize = 8000;
/// Walking to a survey point and finding it with a tape.
const WALK_S: f64 = 15.0;

/// What the user wants to know about.
#[derive(Clone, Debug)]
pub struct Requirements {
    /// The hardware.
    pub device: Device,
    /// Proposes a layout for this many. Otherwise the site's anchors are judged, if it has any.
    pub anchors: Option<u16>,
    /// The things that are tracked.
    pub tags: Vec<TagGroup>,
    /// How long an nRF24 tag listens for each frame, if not as long as it can.
    pub listen_ms: Option<u32>,
    /// The distance between survey points, if not the usual one.
    pub spacing_m: Option<f64>,
    /// What the receivers' amplifiers add.
    pub receiver_gain_db: f64,
}

impl Requirements {
    fn tag_count(&self) -> Result<u32> {
        (self.tags.iter())
            .try_fold(0_u32, |sum, group| sum.checked_add(group.count))
            .with_context(|| format!("a plan has at most {} tags", u32::MAX))
    }
}

/// An anchor of a plan.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct PlannedAnchor {
    /// Its name.
    pub anchor: String,
    /// Where it stands.
    #[serde(flatten)]
    pub position: Point,
}

/// A planned site.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Plan {
    /// The floor.
    pub outline: Polygon,
    /// The anchors.
    pub anchors: Vec<PlannedAnchor>,
    /// Whether they are a proposal rather than the site's own.
    pub proposed: bool,
    /// How many things are tracked.
    pub tags: u32,
    /// The error to expect.
    pub error: Prediction,
    /// Absent for UWB.
    pub network: Option<Network>,
    /// Absent for nRF24.
    pub kit: Option<KitBudget>,
    /// The points of a guided survey.
    pub survey_points: usize,
    /// How long that takes one person.
    pub survey_s: f64,
}

impl Plan {
    /// Plans `site`, which needs an outline or anchors.
    pub fn new(site: &Site, wanted: &Requirements) -> Result<Self> {
        let outline = floor::outline(&site.layout(), Default::default(), []).with_context(|| {
            let path = site.path(Site::CONFIG);
            format!("there is no floor to plan; give {} an `outline`, such as [[0, 0], [6, 0], [6, 4], [0, 4]]", path.display())
        })?;
        let grid = Grid::new(outline.bounds(), CELL_M, MAX_CELLS);
        let places: Vec<_> = grid.centres().filter(|&at| outline.contains(at)).collect();
        let kind = wanted.device.kind();
        let spacing_m = wanted.spacing_m.unwrap_or(survey::USUAL_SPACING_M);
        let proposed = wanted.anchors.is_some() || site.anchors.is_empty();
        let count = match wanted.anchors {
            Some(count) => count.into(),
            None if proposed => usual_anchors(kind, outline.area_m2()),
            None => site.anchors.len(),
        };
        ensure!(
            (MIN_ANCHORS.into()..=MAX_ANCHORS.into()).contains(&count),
            "a plan has {MIN_ANCHORS} to {MAX_ANCHORS} anchors, not {count}; --anchors proposes a layout"
        );
        let size = outline.bounds().size();
        let has_grid = wanted.device.keeps_schedule() || wanted.spacing_m.is_some();
        ensure!(
            !has_grid || size.x_m * size.y_m / spacing_m.powi(2) <= survey::MAX_STOPS as f64,
            "a floor of {:.0} by {:.0} m has more than {} survey points; check that its lengths are \
             metres, or widen --spacing",
            size.x_m,
            size.y_m,
            survey::MAX_STOPS
        );
        ensure!(
            count <= places.len(),
            "the floor is too small or too narrow for {count} anchors"
        );

        let tags = wanted.tag_count()?;
        let hardware = Hardware::new(site, wanted, count)?;
        let sensing = hardware.sensing(spacing_m);
        let rows = if proposed {
            numbered(placement::anchors(&outline, &places, sensing, count))
        } else {
            site.anchors.clone()
        };
        let error = accuracy::predict(
            &outline,
            grid,
            sensing,
            &with_slots(&rows, hardware.slots()),
        )
        .context("the floor is too narrow to plan")?;
        let positions: Vec<_> = rows.iter().filter_map(|row| row.position).collect();
        let (network, kit) = match hardware {
            Hardware::Nrf24 {
                schedule,
                sweeps,
                tag_groups,
            } => {
                let mesh = Mesh::new(&positions, &places);
                let backbone = Backbone::new(&outline, mesh, &schedule, wanted.receiver_gain_db);
                let network = Network::new(&schedule, &backbone, tag_groups, sweeps);
                (Some(network), None)
            }
            Hardware::Uwb(kit) => (None, Some(KitBudget::new(kit, tags, &positions, &places))),
        };
        let observation_s = match &kit {
            Some(kit) => kit.rate_hz.recip(),
            None => survey::window(site).as_secs_f64(),
        };
        let observations = survey::usual_samples(kind) + survey::SETTLING_OBSERVATIONS;
        let survey_points = survey::Itinerary::suiting(&outline, wanted.spacing_m, kind, count)
            .stops()
            .len();
        let planned = |row: AnchorRow| PlannedAnchor {
            anchor: row.name.to_string(),
            position: row.position.unwrap_or_default(),
        };
        Ok(Self {
            anchors: rows.into_iter().map(planned).collect(),
            proposed,
            tags,
            error,
            network,
            kit,
            survey_points,
            survey_s: survey_points as f64 * (WALK_S + observations as f64 * observation_s),
            outline,
        })
    }

    /// The anchors, as the rows of an `anchors.csv`.
    pub fn anchor_rows(&self) -> Vec<AnchorRow> {
        let row = |planned: &PlannedAnchor| AnchorRow {
            name: planned.anchor.clone().into(),
            position: Some(planned.position),
            ..AnchorRow::default()
        };
        self.anchors.iter().map(row).collect()
    }
}

/// A number of anchors that is a fair start for a floor of this size.
fn usual_anchors(kind: Kind, area_m2: f64) -> usize {
    let (least, each_m2) = match kind {
        Kind::Counts | Kind::Mrpl => (8, 16.0),
        Kind::Strengths => (4, 16.0),
        Kind::Ranges => (4, 150.0),
    };
    ((area_m2 / each_m2).ceil() as usize).clamp(least, MAX_ANCHORS.into())
}

fn numbered(positions: Vec<Point>) -> Vec<AnchorRow> {
    let row = |(position, number)| AnchorRow {
        name: format!("A{number}").into(),
        position: Some(position),
        ..AnchorRow::default()
    };
    positions.into_iter().zip(1..).map(row).collect()
}

fn with_slots(rows: &[AnchorRow], slots: u8) -> Vec<(Point, u8)> {
    let place = |row: &AnchorRow| {
        (
            row.position.map_or([0.0; 2], |at| [at.x_m, at.y_m]),
            row.slot,
        )
    };
    let places: Vec<_> = rows.iter().map(place).collect();
    let slots = assign_slots(&places, slots);
    rows.iter()
        .filter_map(|row| row.position)
        .zip(slots)
        .collect()
}
