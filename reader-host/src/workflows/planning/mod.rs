//! What a site will need and how well it will work, told from its outline before anything is bought.
//!
//! Everything here is a model: open floors with the simulator's channel.

mod accuracy;
pub mod battery;
mod hardware;
mod information;
mod json;
mod kit;
mod layout;
mod load;
mod network;
mod placement;
mod price;
mod routes;
mod scanners;
mod storeys;
mod summary;
mod tags;
#[cfg(test)]
mod tests;
mod uplink;

use anyhow::{Context, Result, ensure};
use plils_engine::{FloorName, Point, Polygon};
use plils_site::{Device, Site};
use serde::Serialize;

pub use self::accuracy::{Prediction, WorstLoss};
use self::hardware::Hardware;
pub use self::kit::KitBudget;
pub use self::layout::{MAX_ANCHORS, MIN_ANCHORS, Place, PlannedAnchor};
pub use self::network::{AirTime, Network, PlannedTags};
pub use self::price::Price;
pub use self::scanners::ScannerBudget;
use self::storeys::Storey;
pub use self::summary::{CAVEAT, Finding};
pub use self::tags::TagGroup;
use self::uplink::Backbone;
pub use self::uplink::Uplink;
use crate::workflows::survey;

/// Walking to a survey point and finding it with a tape.
const WALK_S: f64 = 15.0;

/// What the user wants to know about.
#[derive(Clone, Debug)]
pub struct Requirements {
    /// The hardware.
    pub device: Device,
    /// Proposes a layout for this many on all floors together. Otherwise the
    /// site's anchors are judged, if it has any.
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

    fn check_survey(&self, storey: &Storey) -> Result<()> {
        let size = storey.outline.bounds().size();
        let spacing_m = self
            .spacing_m
            .or(survey::usual_spacing_m(self.device.kind()));
        ensure!(
            spacing_m.is_none_or(|it| size.x_m * size.y_m / it.powi(2) <= survey::MAX_STOPS as f64),
            "a floor of {:.0} by {:.0} m has more than {} survey points; check that its lengths are \
             metres, or widen --spacing",
            size.x_m,
            size.y_m,
            survey::MAX_STOPS
        );
        Ok(())
    }
}

/// One floor of a plan.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct PlannedFloor {
    /// Empty if it is the only one.
    pub name: FloorName,
    /// Its border.
    pub outline: Polygon,
    /// The error to expect there.
    pub error: Prediction,
    /// The points of its guided survey.
    pub survey_points: usize,
}

/// What a plan says that depends on the family of its devices.
#[derive(Clone, Debug, PartialEq)]
pub enum Equipment {
    /// nRF24 boards.
    Network(Network),
    /// A UWB kit.
    Kit(KitBudget),
    /// Bluetooth scanners.
    Scanners(ScannerBudget),
}

/// A planned site.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    /// At least one, lowest first.
    pub floors: Vec<PlannedFloor>,
    /// The anchors of all floors.
    pub anchors: Vec<PlannedAnchor>,
    /// Whether they are a proposal rather than the site's own.
    pub proposed: bool,
    /// How many things are tracked.
    pub tags: u32,
    /// What the hardware needs, and what it can do.
    pub equipment: Equipment,
    /// How long a guided survey of all floors takes one person.
    pub survey_s: f64,
}

impl Plan {
    /// Plans `site`, each of whose floors needs an outline or anchors.
    pub fn new(site: &Site, wanted: &Requirements) -> Result<Self> {
        let (storeys, kind) = (Storey::all_of(site)?, wanted.device.kind());
        let proposed = wanted.anchors.is_some() || site.anchors.is_empty();
        let counts = proposed.then(|| layout::counts(&storeys, kind, wanted.anchors));
        let counts = counts.transpose()?;
        let count = (counts.as_ref()).map_or(site.anchors.len(), |it| it.iter().sum());
        ensure!(
            (MIN_ANCHORS.into()..=MAX_ANCHORS.into()).contains(&count),
            "a plan has {MIN_ANCHORS} to {MAX_ANCHORS} anchors, not {count}; --anchors proposes a layout"
        );
        storeys.iter().try_for_each(|it| wanted.check_survey(it))?;

        let tags = wanted.tag_count()?;
        let hardware = Hardware::new(site, wanted, count)?;
        let itinerary = |storey: &Storey, anchors| {
            survey::Itinerary::suiting(&storey.outline, wanted.spacing_m, kind, anchors)
        };
        let sensing = hardware.sensing(itinerary(&storeys[0], count).spacing_m());
        let rows = match counts {
            Some(counts) => layout::propose(&storeys, &counts, sensing)?,
            None => layout::own(site),
        };
        let anchors = layout::planned(&storeys, &rows, hardware.slots())?;
        let floor = |storey: &Storey| {
            let (own, _) = layout::on_floor(&anchors, storey.name);
            Ok(PlannedFloor {
                name: storey.name,
                outline: storey.outline.clone(),
                error: accuracy::predict(storey, &storeys, sensing, &anchors)
                    .with_context(|| format!("{} is too narrow to plan", storey.title()))?,
                survey_points: itinerary(storey, own.len()).stops().len(),
            })
        };
        let floors = storeys.iter().map(floor).collect::<Result<Vec<_>>>()?;
        let equipment = match hardware {
            Hardware::Nrf24 {
                schedule,
                sweeps,
                tag_groups,
            } => {
                let gain_db = wanted.receiver_gain_db;
                let backbone = |it| Backbone::new(it, &storeys, &anchors, &schedule, gain_db);
                let backbones = Vec::from_iter(storeys.iter().map(backbone));
                Equipment::Network(Network::new(&schedule, &backbones, tag_groups, sweeps))
            }
            Hardware::Uwb(kit) => Equipment::Kit(KitBudget::new(kit, tags, &storeys, &anchors)),
            Hardware::Scanners(scanner) => {
                Equipment::Scanners(ScannerBudget::new(scanner, anchors.len(), tags))
            }
        };
        let observation_s = match &equipment {
            Equipment::Network(_) => survey::window(site).as_secs_f64(),
            Equipment::Kit(kit) => kit.rate_hz.recip(),
            Equipment::Scanners(scanners) => scanners.report_s,
        };
        let observations = survey::usual_samples(kind) + survey::SETTLING_OBSERVATIONS;
        let survey_points: usize = floors.iter().map(|floor| floor.survey_points).sum();
        Ok(Self {
            floors,
            anchors,
            proposed,
            tags,
            equipment,
            survey_s: survey_points as f64 * (WALK_S + observations as f64 * observation_s),
        })
    }

    /// The parts that only nRF24 sites have.
    pub fn network(&self) -> Option<&Network> {
        match &self.equipment {
            Equipment::Network(network) => Some(network),
            Equipment::Kit(_) | Equipment::Scanners(_) => None,
        }
    }

    /// The receivers of all floors.
    pub fn receivers(&self) -> &[Place] {
        self.network().map_or(&[], |it| &it.uplink.receivers)
    }

    /// The name and the position of each anchor on `floor`.
    pub fn anchors_on(&self, floor: FloorName) -> Vec<(&str, Point)> {
        let own = self.anchors.iter().filter(|it| it.place.floor == floor);
        own.map(|it| (&*it.anchor, it.place.position)).collect()
    }

    /// The position of each receiver on `floor`.
    pub fn receivers_on(&self, floor: FloorName) -> Vec<Point> {
        let own = self.receivers().iter().filter(|it| it.floor == floor);
        own.map(|it| it.position).collect()
    }

    /// The points of a guided survey of all floors.
    pub fn survey_points(&self) -> usize {
        self.floors.iter().map(|floor| floor.survey_points).sum()
    }
}
