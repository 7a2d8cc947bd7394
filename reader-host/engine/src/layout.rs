//! What is known of a site before any survey: its anchors and its outline.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::{AnchorName, Point, Polygon, TrainError};

/// The most anchors that a site may have.
pub const MAX_ANCHORS: usize = 10_000;

/// An anchor's place in [`Layout::anchors`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct AnchorId(pub u16);

impl AnchorId {
    /// The index into per-anchor tables.
    pub fn index(self) -> usize {
        self.0.into()
    }
}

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
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Station {
    pub at: Point,
    pub z_m: Option<f64>,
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
        (0..=u16::MAX).map(AnchorId).zip(&self.anchors)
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
