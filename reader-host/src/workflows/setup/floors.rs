//! The floors of a drawing, and what becomes of those of the site.

use std::collections::HashSet;

use plils_engine::{FloorName, Layout, MAX_FLOORS};
use plils_site::Site;
use plils_site::config::{Config, FloorConfig, Plan as PlanImage};
use plils_site::survey::FloorChanges;
use serde::{Deserialize, Serialize};

use super::review::{Remark, remark, shape_fault};
use super::{Corners, Drawing};

/// A floor with the outline and plan that hold on it, be they its own or the site's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct DrawnFloor {
    pub name: String,
    pub outline: Option<Corners>,
    pub plan: Option<PlanImage>,
    pub elevation_m: Option<f64>,
    /// Its name on disk, unless it is new. That is empty for a site's only floor, if it had none.
    pub saved_as: Option<String>,
}

impl DrawnFloor {
    /// Those that `config` lists, or else those of `layout` if it has several.
    pub fn all(config: &Config, layout: &Layout) -> Vec<Self> {
        let names: Vec<_> = match &config.floors[..] {
            [] => layout
                .floors
                .iter()
                .filter_map(|it| it.name.given())
                .collect(),
            listed => listed.iter().map(|it| it.name).collect(),
        };
        let floor = |name: FloorName| Self {
            name: name.to_string(),
            outline: config.outline_of(name).cloned().map(Into::into),
            plan: config.plan_of(name).cloned(),
            elevation_m: config.floor(name).and_then(|it| it.elevation_m),
            saved_as: Some(name.to_string()),
        };
        names.into_iter().map(floor).collect()
    }

    pub fn name(&self) -> FloorName {
        name_of(Some(&self.name))
    }

    /// Its name on disk, unless it is new.
    pub fn origin(&self) -> Option<FloorName> {
        self.saved_as.as_ref().map(|it| name_of(Some(it)))
    }

    pub fn config(&self) -> FloorConfig {
        FloorConfig {
            name: self.name(),
            outline: self.outline.clone().and_then(|it| it.try_into().ok()),
            plan: self.plan.clone(),
            elevation_m: self.elevation_m,
        }
    }
}

/// Text that cannot be a name is a fault of its drawing, and counts as none meanwhile.
pub(super) fn name_of(text: Option<&String>) -> FloorName {
    text.and_then(|it| it.parse().ok()).unwrap_or_default()
}

impl Drawing {
    /// What becomes of the floors of the layout `before`.
    pub fn floor_changes(&self, before: &Layout) -> FloorChanges {
        let successor = |old: FloorName| {
            let is_it = |origin| origin == old || !before.has_floors();
            let found = self.floors.iter().find(|it| it.origin().is_some_and(is_it));
            (old, found.map(DrawnFloor::name))
        };
        let names: Vec<_> = before.floors.iter().map(|it| successor(it.name)).collect();
        let stays = match (&names[..], &self.floors[..]) {
            ([_], []) | ([(_, Some(_))], [_]) => true,
            // Rows that name no floor are on the first, so they must follow if that changes.
            ([(first, _), ..], floors) => {
                names
                    .iter()
                    .all(|(old, new)| new.as_deref() == Some(&**old))
                    && floors.first().is_some_and(|it| it.name() == *first)
            }
            ([], _) => true,
        };
        FloorChanges {
            names: if stays { Vec::new() } else { names },
        }
    }

    /// Whether site.toml must list the floors. It need not for those that other files name.
    pub(super) fn lists_floors(&self, site: &Site, known: &Layout) -> bool {
        !site.config.floors.is_empty() || self.floors != DrawnFloor::all(&site.config, known)
    }

    pub(super) fn floor_faults(&self, known: &Layout) -> Vec<Remark> {
        let (mut faults, mut names, mut below_m) = (Vec::new(), HashSet::new(), f64::NEG_INFINITY);
        if self.floors.is_empty() && known.has_floors() {
            faults.push(remark("floors", "The site must keep one of its floors."));
        }
        for (index, floor) in self.floors.iter().enumerate() {
            let mut add = |key, fault| faults.push(remark(format!("floors/{index}/{key}"), fault));
            let name = floor.name();
            if name.is_empty() {
                let most = FloorName::MAX_BYTES;
                add(
                    "name",
                    format!("Each floor needs a name of 1 to {most} plain letters."),
                );
            } else if !names.insert(name) {
                add("name", format!("Another floor is called `{name}` already."));
            } else if index >= MAX_FLOORS {
                add("name", format!("A site has at most {MAX_FLOORS} floors."));
            }
            if let Some(fault) = floor.outline.as_ref().and_then(shape_fault) {
                add("outline", format!("The outline of `{name}` {fault}."));
            }
            if floor.elevation_m.is_some_and(|it| it < below_m) {
                let fault = format!("`{name}` must not be lower than the floors before it.");
                add("elevation_m", fault);
            }
            below_m = floor.elevation_m.unwrap_or(below_m);
        }
        let of_anchors = self.anchors.iter().map(|it| &it.floor).enumerate();
        let of_zones = self.zones.iter().map(|it| &it.floor).enumerate();
        let all = of_anchors
            .map(|it| ("anchors", it))
            .chain(of_zones.map(|it| ("zones", it)));
        for (list, (index, floor)) in all.filter(|_| !self.floors.is_empty()) {
            if let Some(floor) = floor
                .as_ref()
                .filter(|it| !names.contains(&name_of(Some(it))))
            {
                let fault = format!("There is no floor `{floor}`.");
                faults.push(remark(format!("{list}/{index}/floor"), fault));
            }
        }
        faults
    }
}
