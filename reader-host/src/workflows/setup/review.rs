//! What is wrong with a drawing, field by field, and what saving it would do to the survey.

use std::collections::HashSet;

use plils_engine::{Bounds, Point, Polygon, PolygonError, Room};
use plils_site::anchors::{AnchorRow, NODE_IDS, plain_name};
use plils_site::config::{MAX_NAME_CHARS, is_name};
use plils_site::survey::{Store, floor_in};
use plils_site::{HIGHEST_M, Site, wording};
use serde::Serialize;

use super::{Corners, Drawing, DrawnAnchor, DrawnZone, Surroundings, name_of, saved_rows};

/// An anchor may hang in the next room or across a yard. Beyond this, and beyond the floor's own
/// size, a slip of the finger is likelier.
const FAR_OFF_M: f64 = 10.0;

/// Something to say about one field of a drawing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Remark {
    /// As in `outline` or `anchors/3/name`, counting from 0.
    pub field: String,
    /// A sentence that can stand alone.
    pub message: String,
}

pub(super) fn remark(field: impl Into<String>, message: impl Into<String>) -> Remark {
    let (field, message) = (field.into(), message.into());
    Remark { field, message }
}

/// A surveyed anchor that a drawing puts elsewhere.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Move {
    /// Its place among the drawing's anchors.
    pub index: usize,
    /// By how much.
    pub shift_m: f64,
}

/// What a user should know before saving a drawing.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Review {
    /// What stops it from being saved.
    pub faults: Vec<Remark>,
    /// What is allowed, and is probably a slip.
    pub doubts: Vec<Remark>,
    /// The anchors of which the user must say whether their boards have moved.
    pub moves: Vec<Move>,
    /// What saving takes away, in sentences.
    pub losses: Vec<String>,
    /// What else it does to the survey and the model.
    pub effects: Vec<String>,
    /// The readings that it takes out of the survey.
    #[serde(skip)]
    pub lost_readings: usize,
    /// Whether it changes any anchor, or a floor's name.
    #[serde(skip)]
    pub changes_anchors: bool,
    /// Whether it renames or removes a zone of a survey by room.
    #[serde(skip)]
    pub changes_zones: bool,
}

impl Drawing {
    /// Reviews it as a replacement for `site`.
    pub fn review(&self, site: &Site, around: Surroundings, survey: Option<&Store>) -> Review {
        let mut review = Review {
            faults: self.faults(site, around),
            doubts: self.doubts(site),
            changes_anchors: self.changes_anchors(site, around)
                || !self.floor_changes(around.known).is_empty(),
            ..Review::default()
        };
        let kept = self
            .origins(&site.anchors)
            .into_iter()
            .flatten()
            .map(|row| &row.name);
        let kept: HashSet<_> = kept.collect();
        let has_more = |row: &&AnchorRow| {
            row.slot.is_some() || row.other_cells.values().any(|it| !it.is_empty())
        };
        let removed = site.anchors.iter().filter(|row| !kept.contains(&row.name));
        let names = wording::quoted_list(removed.filter(has_more).map(|row| &row.name));
        if !names.is_empty() {
            let loss =
                format!("The slot and any columns of your own in anchors.csv go with {names}.");
            review.losses.push(loss);
        }
        if let Some(survey) = survey.filter(|it| !it.entries().is_empty()) {
            self.tell_effects(&mut review, site, around, survey);
        }
        review
    }

    pub(super) fn faults(&self, site: &Site, around: Surroundings) -> Vec<Remark> {
        let mut faults = self.floor_faults(around.known);
        if let Some(fault) = self.outline.as_ref().and_then(shape_fault) {
            faults.push(remark("outline", format!("The outline {fault}.")));
        }
        let (mut names, mut node_ids) = (HashSet::new(), HashSet::new());
        let (rows, saved) = (self.rows(site, around), saved_rows(site, around));
        for (index, (row, origin)) in rows.iter().zip(self.origins(&saved)).enumerate() {
            let mut add = |key, fault: Option<String>| {
                faults.extend(fault.map(|it| remark(format!("anchors/{index}/{key}"), it)));
            };
            // The file allows longer names than the page does.
            let is_fit = is_name(&row.name) || origin.is_some_and(|it| it.name == row.name);
            let is_new = names.insert(row.name.clone());
            add("name", name_fault("anchor", &row.name, is_fit, is_new));
            let (x_m, y_m) = (self.anchors[index].x_m, self.anchors[index].y_m);
            let is_half = x_m.is_some() != y_m.is_some();
            add(
                "x_m",
                is_half.then(|| "An anchor has both x and y, or neither.".to_owned()),
            );
            for (key, value_m) in [("x_m", x_m), ("y_m", y_m), ("z_m", row.z_m)] {
                let is_absurd = value_m.is_some_and(|m| m.abs() > Polygon::MAX_COORDINATE_M);
                add(key, is_absurd.then(|| "No floor is that large.".to_owned()));
            }
            add(
                "node_id",
                row.node_id.and_then(|id| node_fault(id, &mut node_ids)),
            );
        }
        let mut names = HashSet::new();
        for (index, zone) in self.zones.iter().enumerate() {
            let name = &zone.name;
            let of_name = name_fault("zone", name, is_name(name), names.insert(name));
            faults.extend(of_name.map(|it| remark(format!("zones/{index}/name"), it)));
            let of_shape = shape_fault(&zone.corners).map(|it| format!("The zone `{name}` {it}."));
            faults.extend(of_shape.map(|it| remark(format!("zones/{index}/corners"), it)));
        }
        for rule in &site.config.alerts {
            if let Some(zone) = rule
                .zone
                .as_ref()
                .filter(|it| self.successor_of(it).is_none())
            {
                let fault = format!(
                    "The alert `{}` needs the zone `{zone}`. Take the alert out of site.toml first.",
                    rule.name
                );
                faults.push(remark("zones", fault));
            }
        }
        faults
    }

    /// What has become of the saved zone with this name: itself, or else a new one of that name.
    pub(super) fn successor_of(&self, name: &str) -> Option<&DrawnZone> {
        let kept = self
            .zones
            .iter()
            .find(|zone| zone.saved_as.as_deref() == Some(name));
        kept.or_else(|| self.zones.iter().find(|zone| zone.name == name))
    }

    /// Only about values that differ from those on disk, which the user has let stand before.
    fn doubts(&self, site: &Site) -> Vec<Remark> {
        let of_floors = self.floors.iter().flat_map(|it| &it.outline);
        let corners = self.outline.iter().chain(of_floors).flatten();
        let corners = corners.map(|&[x, y]| Point::new(x, y));
        let saved = site.anchors.iter().filter_map(|row| row.position);
        let floor =
            Bounds::around(corners).or(Bounds::around(saved).filter(|it| it.breadth_m() > 0.0));
        let mut doubts = Vec::new();
        for (index, (anchor, origin)) in self
            .anchors
            .iter()
            .zip(self.origins(&site.anchors))
            .enumerate()
        {
            let (name, at) = (anchor.name(), anchor.position());
            if let Some((floor, at)) = floor
                .zip(at)
                .filter(|_| origin.is_none_or(|it| it.position != at))
            {
                let (off, size) = (at - floor.confine(at), floor.size());
                let off_m = off.x_m.hypot(off.y_m);
                let key = if off.x_m.abs() >= off.y_m.abs() {
                    "x_m"
                } else {
                    "y_m"
                };
                if off_m > FAR_OFF_M.max(size.x_m).max(size.y_m) {
                    let doubt =
                        format!("`{name}` is {off_m:.0} m off the floor. Is this in metres?");
                    doubts.push(remark(format!("anchors/{index}/{key}"), doubt));
                }
            }
            let is_new = origin.is_none_or(|it| it.z_m != anchor.z_m);
            if let Some(z_m) = anchor.z_m.filter(|z_m| is_new && z_m.abs() > HIGHEST_M) {
                let doubt = format!("`{name}` is {z_m} m high. Is this in metres?");
                doubts.push(remark(format!("anchors/{index}/z_m"), doubt));
            }
        }
        doubts
    }

    fn tell_effects(&self, review: &mut Review, site: &Site, around: Surroundings, survey: &Store) {
        let (changes, readings) = (self.anchor_changes(site, around, survey), survey.readings());
        let readings_of = |name: &str| readings.get(&plain_name(name)).copied();
        let (mut removed, mut moved) = (Vec::new(), Vec::new());
        review.changes_zones = !changes.zones.is_empty();
        for (floor, _) in changes.floors.names.iter().filter(|(_, new)| new.is_none()) {
            let entries = survey.entries_on(around.known, *floor);
            let samples: usize = entries.map(|entry| entry.samples).sum();
            let floor = floor
                .given()
                .map_or("the floor".into(), |it| format!("`{it}`"));
            let loss = format!("Removing {floor} takes {samples} samples out of the survey.");
            review.losses.extend((samples > 0).then_some(loss));
        }
        for entry in survey.entries() {
            if let Some(zone) = &entry.zone
                && changes.zones.get(&Room::key(zone)) == Some(&None)
            {
                review.losses.push(format!(
                    "Removing the zone `{zone}` takes {} samples out of the survey.",
                    entry.samples
                ));
            }
        }
        let walked = survey.entries().iter().filter_map(|it| it.zone.as_deref());
        let is_redrawn = |name: &&str| {
            let old = site.config.zones.iter().find(|it| *it.name == **name);
            let new = self
                .zones
                .iter()
                .find(|it| it.saved_as.as_deref() == Some(name));
            old.zip(new)
                .is_some_and(|(old, new)| Corners::from(old.area.clone()) != new.corners)
        };
        let redrawn = wording::quoted_list(walked.filter(is_redrawn));
        if !redrawn.is_empty() {
            review.effects.push(format!(
                "The survey of {redrawn} will count for the new border. If that is another place, \
                 walk it again."
            ));
        }
        for row in &saved_rows(site, around) {
            if changes.renamed.get(&plain_name(&row.name)) == Some(&None) {
                removed.extend(readings_of(&row.name).map(|count| (row.name.clone(), count)));
            }
        }
        let shifts_m = self.shifts_m(site, around, survey);
        for (index, (origin, shift_m)) in self
            .origins(&site.anchors)
            .into_iter()
            .zip(shifts_m)
            .enumerate()
        {
            if let Some((shift_m, count)) = shift_m.zip(origin.and_then(|it| readings_of(&it.name)))
            {
                review.moves.push(Move { index, shift_m });
                let anchor = &self.anchors[index];
                moved.extend((!anchor.corrected).then(|| (anchor.name(), count)));
            }
        }

        let mut tell =
            |anchors: Vec<(_, usize)>, is_lost, sentence: fn(String, usize) -> String| {
                let count = anchors.iter().map(|(_, count)| count).sum();
                if !anchors.is_empty() {
                    let names = wording::quoted_list(anchors.into_iter().map(|(name, _)| name));
                    let (list, lost) = match is_lost {
                        true => (&mut review.losses, count),
                        false => (&mut review.effects, 0),
                    };
                    list.push(sentence(names, count));
                    review.lost_readings += lost;
                }
            };
        tell(removed, true, |names, count| {
            format!("Removing {names} takes {count} readings out of the survey.")
        });
        if survey.is_editable() {
            tell(moved, true, |names, count| {
                format!(
                    "Moving {names} takes {count} readings out of the survey, and the points \
                     nearby need redoing."
                )
            });
        } else {
            tell(moved, false, |names, count| {
                format!(
                    "Moving {names} makes {count} readings wrong. The survey has a column for each \
                     anchor, so measure them again and change them in a spreadsheet."
                )
            });
        }
        // Only an anchor with a position, on a floor that has been surveyed, has points nearby.
        let surveyed = survey
            .entries()
            .iter()
            .map(|it| floor_in(around.known, it.floor));
        let surveyed: HashSet<_> = surveyed
            .filter_map(|it| changes.floors.follow(it))
            .collect();
        let is_near_points = |anchor: &&DrawnAnchor| {
            let floor = name_of(anchor.floor.as_ref());
            anchor.position().is_some() && (self.floors.len() < 2 || surveyed.contains(&floor))
        };
        let names = self
            .anchors
            .iter()
            .filter(is_near_points)
            .map(|it| it.name());
        let added = names.filter(|it| changes.added.contains(it));
        tell(added.map(|name| (name, 0)).collect(), false, |names, _| {
            format!("The survey has no readings of {names}, so the points nearby need redoing.")
        });
    }
}

fn name_fault(noun: &str, name: &str, is_fit: bool, is_new: bool) -> Option<String> {
    if !is_fit {
        return Some(format!(
            "Each {noun} needs a name of 1 to {MAX_NAME_CHARS} characters."
        ));
    }
    (!is_new).then(|| format!("Another {noun} is called `{name}` already."))
}

fn node_fault(id: u16, taken: &mut HashSet<u16>) -> Option<String> {
    let (least, most) = NODE_IDS.into_inner();
    if !NODE_IDS.contains(&id) {
        return Some(format!(
            "A board's id is a whole number from {least} to {most}."
        ));
    }
    (!taken.insert(id)).then(|| format!("Another anchor has board {id} already."))
}

/// The rest of a sentence about a polygon.
pub(super) fn shape_fault(corners: &Corners) -> Option<String> {
    Some(match Polygon::try_from(corners.clone()).err()? {
        PolygonError::Crossing(first, second) => {
            format!("crosses itself, between the sides after corners {first} and {second}")
        }
        PolygonError::NoArea => "encloses no area".to_owned(),
        PolygonError::OutOfRange => "is larger than any floor".to_owned(),
        PolygonError::CornerCount(_) => {
            format!("needs 3 to {} different corners", Polygon::MAX_CORNERS)
        }
    })
}
