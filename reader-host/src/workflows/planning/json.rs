//! A plan as `plils plan --json` prints it.

use plils_engine::Polygon;
use serde::{Serialize, Serializer};

use super::{
    Equipment, KitBudget, Network, Plan, PlannedAnchor, PlannedFloor, Prediction, ScannerBudget,
};

/// A site with one floor has `outline` and `error`, and any other has `floors` in their place.
#[derive(Serialize)]
struct Json<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    outline: Option<&'a Polygon>,
    #[serde(skip_serializing_if = "Option::is_none")]
    floors: Option<&'a [PlannedFloor]>,
    anchors: &'a [PlannedAnchor],
    proposed: bool,
    tags: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a Prediction>,
    network: Option<&'a Network>,
    kit: Option<&'a KitBudget>,
    #[serde(skip_serializing_if = "Option::is_none")]
    scanners: Option<&'a ScannerBudget>,
    survey_points: usize,
    survey_s: f64,
}

impl Serialize for Plan {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (only, floors) = match &self.floors[..] {
            [only] => (Some(only), None),
            floors => (None, Some(floors)),
        };
        let (network, kit, scanners) = match &self.equipment {
            Equipment::Network(network) => (Some(network), None, None),
            Equipment::Kit(kit) => (None, Some(kit), None),
            Equipment::Scanners(scanners) => (None, None, Some(scanners)),
        };
        let json = Json {
            outline: only.map(|floor| &floor.outline),
            floors,
            anchors: &self.anchors,
            proposed: self.proposed,
            tags: self.tags,
            error: only.map(|floor| &floor.error),
            network,
            kit,
            scanners,
            survey_points: self.survey_points(),
            survey_s: self.survey_s,
        };
        json.serialize(serializer)
    }
}
