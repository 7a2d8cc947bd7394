//! Setting a site up: the parts of its files that can be drawn on a map, and saving them back.

mod config_text;
mod review;
mod save;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use plils_engine::{AnchorName, Layout, Point};
use plils_site::anchors::{self, AnchorRow};
use plils_site::config::Plan as PlanImage;
use plils_site::{Device, Site};
use serde::{Deserialize, Serialize};

pub use self::review::Review;
pub use self::save::{Outdated, settle};

type Corners = Vec<[f64; 2]>;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct DrawnAnchor {
    name: String,
    x_m: f64,
    y_m: f64,
    z_m: Option<f64>,
    node_id: Option<u16>,
    /// Its name on disk, unless it is new.
    saved_as: Option<String>,
    /// Whether a changed position only corrects a wrong one, and its board has stayed.
    #[serde(default, skip_serializing)]
    corrected: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct DrawnZone {
    name: String,
    corners: Corners,
    /// Its name on disk, unless it is new.
    saved_as: Option<String>,
}

/// A site as the page draws and edits it. It holds no secrets.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Drawing {
    /// Tells which state of the files it was made from.
    revision: String,
    name: Option<String>,
    outline: Option<Corners>,
    plan: Option<PlanImage>,
    anchors: Vec<DrawnAnchor>,
    zones: Vec<DrawnZone>,
}

/// What a drawing's anchors bear on, beyond the site's own files.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    /// What is plugged into the site's inputs.
    pub device: Device,
    /// The layout of the site's model, whether or not that is in use.
    pub trained: Option<&'a Layout>,
}

impl Drawing {
    /// Draws `site`, whose inputs have `device`.
    pub fn of(site: &Site, device: Device) -> Self {
        let (config, rows) = (&site.config, with_node_ids(site.anchors.clone(), device));
        let anchor = |row: AnchorRow| DrawnAnchor {
            saved_as: Some(row.name.to_string()),
            name: row.name.to_string(),
            x_m: row.position.unwrap_or_default().x_m,
            y_m: row.position.unwrap_or_default().y_m,
            z_m: row.z_m,
            node_id: row.node_id,
            corrected: false,
        };
        let zones = config.zones.iter().map(|zone| DrawnZone {
            name: zone.name.to_string(),
            corners: zone.area.clone().into(),
            saved_as: Some(zone.name.to_string()),
        });
        let mut drawing = Self {
            revision: String::new(),
            name: config.name.clone(),
            outline: config.outline.clone().map(Into::into),
            plan: config.plan.clone(),
            anchors: rows.into_iter().map(anchor).collect(),
            zones: zones.collect(),
        };
        let mut hasher = DefaultHasher::new();
        format!("{drawing:?}").hash(&mut hasher);
        drawing.revision = format!("{:x}", hasher.finish());
        drawing
    }

    /// Tells which state of the files it was made from.
    pub fn revision(&self) -> &str {
        &self.revision
    }

    /// For each of its anchors, the one of `rows` that it stands for. One that was removed and
    /// placed again under its name is the same anchor still.
    fn origins<'a>(&self, rows: &'a [AnchorRow]) -> Vec<Option<&'a AnchorRow>> {
        let saved: HashMap<_, _> = rows.iter().map(|row| (&row.name, row)).collect();
        let kept = self.anchors.iter().filter_map(|it| it.saved_as.as_deref());
        let kept: HashSet<_> = kept.map(AnchorName::from).collect();
        let origin = |anchor: &DrawnAnchor| match &anchor.saved_as {
            Some(name) => saved.get(&AnchorName::from(&**name)).copied(),
            None => (saved.get(&anchor.name()).copied()).filter(|row| !kept.contains(&row.name)),
        };
        self.anchors.iter().map(origin).collect()
    }

    /// Its anchors as the rows that would replace those of `site`.
    fn rows(&self, site: &Site, device: Device) -> Vec<AnchorRow> {
        let saved = with_node_ids(site.anchors.clone(), device);
        let taken: HashSet<_> = self.anchors.iter().filter_map(|it| it.node_id).collect();
        let row = |(anchor, origin): (&DrawnAnchor, Option<&AnchorRow>)| {
            let placed_again = origin.filter(|_| anchor.saved_as.is_none());
            let old_id = placed_again.and_then(|it| it.node_id.filter(|id| !taken.contains(id)));
            AnchorRow {
                name: anchor.name(),
                position: Some(anchor.position()),
                z_m: anchor.z_m.or(placed_again.and_then(|it| it.z_m)),
                node_id: anchor.node_id.or(old_id),
                ..origin.cloned().unwrap_or_default()
            }
        };
        let rows = self.anchors.iter().zip(self.origins(&saved)).map(row);
        with_node_ids(rows.collect(), device)
    }

    /// `site` with this drawing's anchors and outline, which are what a model depends on.
    pub fn laid_over(&self, site: &Site, device: Device) -> Site {
        let mut drawn = site.clone();
        drawn.anchors = self.rows(site, device);
        drawn.config.outline = self.outline.clone().and_then(|it| it.try_into().ok());
        drawn
    }
}

impl DrawnAnchor {
    fn name(&self) -> AnchorName {
        self.name.trim().into()
    }

    fn position(&self) -> Point {
        Point::new(self.x_m, self.y_m)
    }
}

/// Spells out the node ids that file order implies, so that removing a row renumbers no board.
fn with_node_ids(mut rows: Vec<AnchorRow>, device: Device) -> Vec<AnchorRow> {
    if device.keeps_schedule() {
        for (node_id, row) in anchors::node_ids(&rows).into_iter().zip(&mut rows) {
            row.node_id = Some(node_id);
        }
    }
    rows
}
