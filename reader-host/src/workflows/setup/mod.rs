//! Setting a site up: the parts of its files that can be drawn on a map, and saving them back.

mod config_text;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use plils_engine::{Point, Polygon};
use plils_site::anchors::{self, AnchorRow};
use plils_site::config::{Config, Plan as PlanImage};
use plils_site::survey::AnchorChanges;
use plils_site::{Change, Device, Site};
use serde::{Deserialize, Serialize};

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

impl Drawing {
    /// Draws `site`, whose inputs have `device`.
    pub fn of(site: &Site, device: Device) -> Self {
        let (config, rows) = (&site.config, with_node_ids(site.anchors.clone(), device));
        let anchor = |row: AnchorRow| DrawnAnchor {
            saved_as: Some(row.name.to_string()),
            name: row.name.to_string(),
            x_m: row.position.x_m,
            y_m: row.position.y_m,
            z_m: row.z_m,
            node_id: row.node_id,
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

    /// Writes what differs from the site in `folder`, and keeps all that a drawing does not show.
    /// All of its files change, or none.
    pub fn save(&self, folder: &Path, device: Device) -> Result<()> {
        let (ref site, mut change) = Site::change(folder)?;
        ensure!(
            self.revision == Self::of(site, device).revision,
            "the site's files were changed meanwhile; discard, and make your change again"
        );
        if let Some(corners) = &self.outline {
            Polygon::try_from(corners.clone()).context("the outline")?;
        }
        for DrawnZone { name, corners, .. } in &self.zones {
            Polygon::try_from(corners.clone()).with_context(|| format!("zone `{name}`"))?;
        }
        let path = site.path(Site::CONFIG);
        let text = config_text::edit(&site.config_text()?, self)?;
        let config = Config::parse(&path, &text)?;
        self.stage_anchors(&mut change, site, device)?;
        if config != site.config {
            change.write(&path, |file| Ok(file.write_all(text.as_bytes())?))?;
        }
        change.commit()
    }

    fn stage_anchors(&self, change: &mut Change, site: &Site, device: Device) -> Result<()> {
        let saved: HashMap<_, _> = site.anchors.iter().map(|row| (&*row.name, row)).collect();
        let row = |anchor: &DrawnAnchor| {
            let before = anchor.saved_as.as_deref().and_then(|name| saved.get(name));
            AnchorRow {
                name: anchor.name.trim().into(),
                position: Point::new(anchor.x_m, anchor.y_m),
                z_m: anchor.z_m,
                node_id: anchor.node_id,
                ..before.map(|&row| row.clone()).unwrap_or_default()
            }
        };
        let rows = with_node_ids(self.anchors.iter().map(row).collect(), device);
        if anchors::are_identical(&rows, &with_node_ids(site.anchors.clone(), device)) {
            return Ok(());
        }
        anchors::stage(change, &site.path(Site::ANCHORS), &rows)?;
        let changes = self.anchor_changes(&site.anchors);
        if changes == AnchorChanges::default() {
            return Ok(());
        }
        let files = [Site::SURVEY, Site::TEST].map(|name| site.existing(name));
        (files.iter().flatten()).try_for_each(|path| changes.stage(change, path))
    }

    fn anchor_changes(&self, saved: &[AnchorRow]) -> AnchorChanges {
        let mut changes = AnchorChanges {
            renamed: saved
                .iter()
                .map(|row| (anchors::plain_name(&row.name), None))
                .collect(),
            ..AnchorChanges::default()
        };
        for anchor in &self.anchors {
            let name = anchor.name.trim();
            match anchor.saved_as.as_deref().map(anchors::plain_name) {
                Some(old) if old == anchors::plain_name(name) => _ = changes.renamed.remove(&old),
                Some(old) => _ = changes.renamed.insert(old, Some(name.into())),
                None => (changes.added).push((name.into(), Point::new(anchor.x_m, anchor.y_m))),
            }
        }
        changes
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
