//! Setting a site up: the parts of its files that can be drawn on a map, and saving them back.

mod config_text;
mod floors;
mod review;
mod save;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use plils_engine::{AnchorName, FloorName, Layout, Point};
use plils_site::anchors::{self, AnchorRow};
use plils_site::config::Plan as PlanImage;
use plils_site::{Device, Site};
use serde::{Deserialize, Serialize};

pub(super) use self::config_text::set_in_list;
use self::floors::{DrawnFloor, name_of};
pub use self::review::Review;
pub use self::save::{Outdated, settle};

type Corners = Vec<[f64; 2]>;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct DrawnAnchor {
    name: String,
    /// It has no position unless it has both.
    x_m: Option<f64>,
    y_m: Option<f64>,
    floor: Option<String>,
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
    /// Without one, it reaches through all.
    floor: Option<String>,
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
    /// What site.toml names, if it does.
    device: Option<Device>,
    /// This and the plan hold only while there are no `floors`.
    outline: Option<Corners>,
    plan: Option<PlanImage>,
    /// Lowest first.
    #[serde(default)]
    floors: Vec<DrawnFloor>,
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
    /// The site's anchors and floors, with those that only its survey or its model names.
    pub known: &'a Layout,
}

impl Drawing {
    /// Draws what the files of `site` list, whose inputs have `device`.
    pub fn of(site: &Site, device: Device) -> Self {
        let (trained, known) = (None, &site.layout());
        Self::within(
            site,
            Surroundings {
                device,
                trained,
                known,
            },
        )
    }

    /// Draws all that is known of `site`.
    pub fn within(site: &Site, around: Surroundings) -> Self {
        let (config, rows) = (&site.config, saved_rows(site, around));
        let floors = DrawnFloor::all(config, around.known);
        // Other files may spell a floor in other letters, and call a site's only floor anything.
        let floor = |named: FloorName| match &floors[..] {
            [only] => named.given().map(|_| only.name.clone()),
            floors => {
                let own = floors.iter().find(|it| it.name() == named);
                own.map(|it| it.name.clone())
                    .or(named.given().map(|it| it.to_string()))
            }
        };
        let anchor = |row: AnchorRow| DrawnAnchor {
            saved_as: Some(row.name.to_string()),
            name: row.name.to_string(),
            x_m: row.position.map(|at| at.x_m),
            y_m: row.position.map(|at| at.y_m),
            floor: floor(row.floor),
            z_m: row.z_m,
            node_id: row.node_id,
            corrected: false,
        };
        let zones = config.zones.iter().map(|zone| DrawnZone {
            name: zone.name.to_string(),
            corners: zone.area.clone().into(),
            floor: floor(zone.floor),
            saved_as: Some(zone.name.to_string()),
        });
        let mut drawing = Self {
            revision: String::new(),
            name: config.name.clone(),
            device: config.device,
            outline: (config.outline.clone().filter(|_| floors.is_empty())).map(Into::into),
            plan: config.plan.clone().filter(|_| floors.is_empty()),
            anchors: rows.into_iter().map(anchor).collect(),
            zones: zones.collect(),
            floors,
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
    fn rows(&self, site: &Site, around: Surroundings) -> Vec<AnchorRow> {
        let saved = saved_rows(site, around);
        let taken: HashSet<_> = self.anchors.iter().filter_map(|it| it.node_id).collect();
        // The map shows an anchor without a floor on the first, and the file must say so once it names any.
        let names_floors =
            self.floors.len() > 1 && self.anchors.iter().any(|it| it.floor.is_some());
        let first = self
            .floors
            .first()
            .filter(|_| names_floors)
            .map(|it| &it.name);
        let row = |(anchor, origin): (&DrawnAnchor, Option<&AnchorRow>)| {
            let placed_again = origin.filter(|_| anchor.saved_as.is_none());
            let old_id = placed_again.and_then(|it| it.node_id.filter(|id| !taken.contains(id)));
            let floor = name_of(
                anchor
                    .floor
                    .as_ref()
                    .or(first.filter(|_| anchor.position().is_some())),
            );
            AnchorRow {
                name: anchor.name(),
                position: anchor.position(),
                // The file's own spelling stays.
                floor: origin
                    .map(|it| it.floor)
                    .filter(|&it| it == floor)
                    .unwrap_or(floor),
                z_m: anchor.z_m.or(placed_again.and_then(|it| it.z_m)),
                node_id: anchor.node_id.or(old_id),
                ..origin.cloned().unwrap_or_default()
            }
        };
        let rows = self.anchors.iter().zip(self.origins(&saved)).map(row);
        let chosen = self.device.filter(|_| self.device != site.config.device);
        with_node_ids(rows.collect(), chosen.unwrap_or(around.device))
    }

    /// `site` with this drawing's anchors, floors and outline, which are what a model depends on.
    pub fn laid_over(&self, site: &Site, around: Surroundings) -> Site {
        let mut drawn = site.clone();
        if self.changes_anchors(site, around) {
            drawn.anchors = self.rows(site, around);
        }
        drawn.config.floors = self.floors.iter().map(DrawnFloor::config).collect();
        drawn.config.outline = self.outline.clone().and_then(|it| it.try_into().ok());
        drawn
    }
}

impl DrawnAnchor {
    fn name(&self) -> AnchorName {
        self.name.trim().into()
    }

    fn position(&self) -> Option<Point> {
        Some(Point::new(self.x_m?, self.y_m?))
    }
}

/// The anchors that a drawing replaces. Without anchors.csv, they are those that a survey has found.
fn saved_rows(site: &Site, around: Surroundings) -> Vec<AnchorRow> {
    let found = &around.known.anchors;
    if !site.anchors.is_empty() || found.iter().any(|it| it.position.is_some()) {
        return with_node_ids(site.anchors.clone(), around.device);
    }
    let row = |name| AnchorRow {
        name,
        ..AnchorRow::default()
    };
    with_node_ids(
        found.iter().map(|it| row(it.name.clone())).collect(),
        around.device,
    )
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
