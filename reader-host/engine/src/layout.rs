//! What is known of a site before any survey: its anchors and its outline.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::{AnchorId, AnchorName, Point, Polygon, TrainError};

/// The most anchors that a site may have, which keeps every id within 16 bits.
pub const MAX_ANCHORS: usize = 10_000;

/// A fixed, named place from which a radio beacons or ranges.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Anchor {
    /// The name that files and messages use.
    pub name: AnchorName,
    /// Where it stands. A plain MRPL table names its anchors without placing them.
    pub position: Option<Point>,
    /// Its height, if known.
    pub z_m: Option<f64>,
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

/// A site's anchors and outline.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    /// The anchors, at most [`MAX_ANCHORS`] and each with its own name.
    pub anchors: Vec<Anchor>,
    /// The floor's border. A tag beyond it is outside.
    pub outline: Option<Polygon>,
}

impl Layout {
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
