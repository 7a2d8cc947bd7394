//! What is known of a site before any survey: its anchors and its floors.

use std::collections::HashMap;

use plils_protocol::RadioKind;
use serde::{Deserialize, Serialize};

use crate::{AnchorId, AnchorName, FloorName, Point, Polygon, TrainError};

/// The most anchors that a site may have, which keeps every id within 16 bits.
pub const MAX_ANCHORS: usize = 10_000;

/// The most floors that a site may have. A fix costs a search of each.
pub const MAX_FLOORS: usize = 64;
/// The height from one floor to the next, where a site does not say.
pub const USUAL_STOREY_M: f64 = 3.0;

/// A fixed, named place from which a radio beacons or ranges.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Anchor {
    /// The name that files and messages use.
    pub name: AnchorName,
    /// Where it stands. A survey can stand in for that.
    pub position: Option<Point>,
    /// Its height above its floor, if known.
    pub z_m: Option<f64>,
    /// The floor that it stands on.
    pub floor: FloorName,
    /// The radio of its reference node, which decides its four power levels.
    pub radio: RadioKind,
}

impl Anchor {
    /// An anchor of unknown height, on a site with one floor.
    pub fn new(name: impl Into<AnchorName>, position: Option<Point>) -> Self {
        Self {
            name: name.into(),
            position,
            z_m: None,
            floor: FloorName::default(),
            radio: RadioKind::default(),
        }
    }
}

/// One storey of a site. All floors share one origin of x and y.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Floor {
    /// Empty if it is the only one.
    pub name: FloorName,
    /// Its border. A tag beyond it is outside.
    pub outline: Option<Polygon>,
    /// Its height above any level that all floors share, if known.
    pub elevation_m: Option<f64>,
}

/// Where an anchor is. One of unknown height is taken to be level with the tag.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Station {
    pub at: Point,
    pub z_m: Option<f64>,
}

impl Station {
    /// How far a tag at `height_m` is above the anchor.
    pub fn rise_m(self, height_m: f64) -> f64 {
        self.z_m.map_or(0.0, |z_m| height_m - z_m)
    }

    pub fn distance_m(self, tag: Point, height_m: f64) -> f64 {
        let step = tag - self.at;
        (step.dot(step) + self.rise_m(height_m).powi(2)).sqrt()
    }

    /// The square of a range's horizontal part. Negative if the range is shorter than the rise.
    pub fn level_square_m2(self, range_m: f64, height_m: f64) -> f64 {
        range_m.max(0.0).powi(2) - self.rise_m(height_m).powi(2)
    }
}

/// A site's anchors and floors.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    /// The anchors, at most [`MAX_ANCHORS`] and each with its own name.
    pub anchors: Vec<Anchor>,
    /// From one to [`MAX_FLOORS`], lowest first and each with its own name.
    pub floors: Vec<Floor>,
}

impl Default for Layout {
    fn default() -> Self {
        Self::of_one_floor(Vec::new(), None)
    }
}

impl Layout {
    /// The layout of a site that has one floor.
    pub fn of_one_floor(anchors: Vec<Anchor>, outline: Option<Polygon>) -> Self {
        let floors = vec![Floor {
            outline,
            ..Floor::default()
        }];
        Self { anchors, floors }
    }

    /// Whether there is more than one floor.
    pub fn has_floors(&self) -> bool {
        self.floors.len() > 1
    }

    /// The place in [`Self::floors`] of the floor with this name.
    pub fn floor_index(&self, name: FloorName) -> Option<usize> {
        self.floors.iter().position(|floor| floor.name == name)
    }

    /// The border of a floor, if it has one.
    pub fn outline(&self, floor: FloorName) -> Option<&Polygon> {
        self.floors[self.floor_index(floor)?].outline.as_ref()
    }

    /// The anchors that stand on a floor.
    pub fn anchors_on(&self, floor: FloorName) -> impl Iterator<Item = (AnchorId, &Anchor)> {
        self.iter().filter(move |(_, anchor)| anchor.floor == floor)
    }

    /// One floor as a site of its own, with the anchors that stand on it in their order.
    #[must_use]
    pub fn of_floor(&self, floor: FloorName) -> Self {
        let alone = |(_, anchor): (_, &Anchor)| Anchor {
            floor: FloorName::default(),
            ..anchor.clone()
        };
        let anchors = self.anchors_on(floor).map(alone).collect();
        Self::of_one_floor(anchors, self.outline(floor).cloned())
    }

    /// Each floor's elevation. One that is not given lies a usual storey above the floor before.
    pub fn elevations_m(&self) -> Vec<f64> {
        let first_given = (self.floors.iter().zip(0_u8..)).find_map(|(floor, index)| {
            Some(floor.elevation_m? - f64::from(index) * USUAL_STOREY_M)
        });
        let mut below_m = first_given.unwrap_or(0.0) - USUAL_STOREY_M;
        let elevation_m = |floor: &Floor| {
            below_m = floor.elevation_m.unwrap_or(below_m + USUAL_STOREY_M);
            below_m
        };
        self.floors.iter().map(elevation_m).collect()
    }

    /// Every anchor with its id.
    pub fn iter(&self) -> impl Iterator<Item = (AnchorId, &Anchor)> {
        AnchorId::all().zip(&self.anchors)
    }

    /// The name of an anchor of this layout.
    pub fn name(&self, anchor: AnchorId) -> &AnchorName {
        &self.anchors[anchor.index()].name
    }

    /// Each anchor's id by its name, which is how the anchors of two layouts are matched.
    pub fn ids(&self) -> HashMap<&AnchorName, AnchorId> {
        self.iter().map(|(id, it)| (&it.name, id)).collect()
    }

    pub(crate) fn stations(&self) -> Result<Vec<Station>, TrainError> {
        let heights_m = self.anchors.iter().map(|anchor| anchor.z_m);
        let placed = self.positions()?.into_iter().zip(heights_m);
        Ok(placed.map(|(at, z_m)| Station { at, z_m }).collect())
    }

    /// Every anchor's position, for the methods that cannot do without.
    pub fn positions(&self) -> Result<Vec<Point>, TrainError> {
        let unplaced = |anchor: &Anchor| TrainError::UnplacedAnchor(anchor.name.to_string());
        self.anchors
            .iter()
            .map(|anchor| anchor.position.ok_or_else(|| unplaced(anchor)))
            .collect()
    }
}
