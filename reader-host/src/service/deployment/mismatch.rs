//! How a site has changed since its model was trained, and whether the model still holds.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use plils_engine::{Floor, Kind, Layout};
use plils_protocol::radio_config::Channels;
use plils_site::model::ModelFile;
use plils_site::observations::uses_heights;
use plils_site::{Device, SAME_PLACE_M, Site, wording};

use super::fed::can_serve;

/// Whether the model may be used at this site, and how the two differ.
pub(super) fn judge(
    file: &ModelFile,
    path: &Path,
    site: &Site,
    device: Device,
) -> Result<(bool, Option<String>)> {
    let (method, path) = (file.model.method(), path.display());
    if !file.model.accepts(device.kind()) {
        bail!(
            "{path} is a `{method}` model, which cannot use the {} of `{device}`. Name the right \
             device as `device` in {}; if it is `{device}`, then train again or delete the model",
            device.kind(),
            Site::CONFIG
        );
    }

    let conflicts = conflicts(file, site, device.kind())?;
    let (differences, usable, meanwhile) = if conflicts.is_empty() {
        (
            additions(file.model.layout(), site),
            true,
            "it is used as it is",
        )
    } else {
        (conflicts, false, "the anchors' positions alone are used")
    };
    let problem = (!differences.is_empty()).then(|| {
        let differences = wording::list(&differences);
        format!("{path} does not match the site: {differences}. Until you train again, {meanwhile}")
    });
    Ok((usable, problem))
}

/// Fails, with the cause, unless the model may be used at this site.
pub(super) fn check(file: &ModelFile, site: &Site, device: Device) -> Result<()> {
    let (method, kind) = (file.model.method(), device.kind());
    ensure!(
        can_serve(&file.model, kind),
        "this `{method}` model cannot use the {kind} of `{device}`"
    );
    let conflicts = conflicts(file, site, kind)?;
    ensure!(
        conflicts.is_empty(),
        "it does not match the site: {}",
        wording::list(&conflicts)
    );
    Ok(())
}

/// What becomes of a model that is in use at the site `now`, once that is changed to `next`.
pub(super) fn foresee(
    file: &ModelFile,
    now: &Site,
    next: &Site,
    device: Device,
) -> Option<&'static str> {
    if check(file, next, device).is_err() {
        return Some(
            "The model will be set aside. Until you train again, tags are placed from the \
             anchors' positions alone.",
        );
    }
    let [known, new] = [now, next].map(|site| additions(file.model.layout(), site));
    let stays = "The model stays in use, and makes no use of this change until you train again.";
    new.iter().any(|it| !known.contains(it)).then_some(stays)
}

/// Differences that make the model's positions wrong.
fn conflicts(file: &ModelFile, site: &Site, kind: Kind) -> Result<Vec<String>> {
    let rows: HashMap<_, _> = site.anchors.iter().map(|row| (&row.name, row)).collect();
    let mut found = floor_conflicts(file, site);
    // A site that lists no anchors has the model's.
    if rows.is_empty() {
        return Ok(found);
    }
    for anchor in &file.model.layout().anchors {
        let name = &anchor.name;
        let Some(row) = rows.get(name) else {
            found.push(format!("anchor `{name}` is not in {}", Site::ANCHORS));
            continue;
        };
        let moved_m = row
            .position
            .zip(anchor.position)
            .map(|(now, then)| now.distance_m(then));
        if let Some(moved_m) = moved_m.filter(|&it| it > SAME_PLACE_M) {
            found.push(format!("anchor `{name}` has moved by {moved_m:.2} m"));
        } else if row
            .floor
            .given()
            .zip(anchor.floor.given())
            .is_some_and(|(now, then)| now != then)
        {
            found.push(format!("anchor `{name}` is on another floor"));
        } else if uses_heights(kind) && !is_same_height(row.z_m, anchor.z_m) {
            found.push(format!("the height of anchor `{name}` has changed"));
        }
    }
    if let Some(then) = &file.radio {
        let schedule = site.schedule()?;
        let now = schedule.plan();
        // An added anchor adds a slot, which by itself changes nobody's share of packets heard.
        // A site that lists no channels has set up no board, so only their number is its own.
        let is_listed = matches!(site.config.radio.channels, Some(Channels::List(_)));
        if now.channels.len() != then.channels.len() || is_listed && now.channels != then.channels {
            found.push(format!(
                "the radio's channels were {:?} and are {:?}",
                then.channels, now.channels
            ));
        }
        if now.window_ms != then.window_ms {
            found.push(format!(
                "the radio's h0_ms was {} and is {}",
                then.window_ms, now.window_ms
            ));
        }
        if now.slots != then.slots && site.anchors.len() == file.model.layout().anchors.len() {
            found.push(format!(
                "the radio's slots were {} and are {}",
                then.slots, now.slots
            ));
        }
    }
    Ok(found)
}

fn floor_conflicts(file: &ModelFile, site: &Site) -> Vec<String> {
    let mut found = Vec::new();
    // A survey may name floors that the site's other files do not.
    let (now, then) = (site.layout(), file.model.layout());
    if now.has_floors() || !site.config.floors.is_empty() {
        let lacks = |layout: &Layout, floor: &&Floor| {
            !floor.name.is_empty() && layout.floor_index(floor.name).is_none()
        };
        let new = now.floors.iter().filter(|it| lacks(then, it));
        found.extend(new.map(|floor| format!("floor `{}` is new", floor.name)));
        let gone = then
            .floors
            .iter()
            .filter(|it| !site.config.floors.is_empty() && lacks(&now, it));
        found.extend(gone.map(|floor| format!("floor `{}` is gone", floor.name)));
    }
    found
}

fn is_same_height(now_m: Option<f64>, then_m: Option<f64>) -> bool {
    match (now_m, then_m) {
        (Some(now_m), Some(then_m)) => (now_m - then_m).abs() <= SAME_PLACE_M,
        _ => now_m == then_m,
    }
}

/// Differences that only leave something unused.
fn additions(layout: &Layout, site: &Site) -> Vec<String> {
    if site.anchors.is_empty() {
        return Vec::new();
    }
    let known = layout.ids();
    let new_anchors = site
        .anchors
        .iter()
        .filter(|row| !known.contains_key(&row.name));
    let refitted = site.anchors.iter().filter(|row| {
        (known.get(&row.name)).is_some_and(|id| layout.anchors[id.index()].radio != row.node_radio)
    });
    let outline = layout.floors.iter().find_map(|floor| {
        match (floor.outline.as_ref(), site.config.outline_of(floor.name)) {
            (Some(_), None) => Some("the outline is gone"),
            (then, now) => (then != now).then_some("the outline has changed"),
        }
    });
    new_anchors
        .map(|row| format!("anchor `{}` is new", row.name))
        .chain(refitted.map(|row| format!("anchor `{}` has an {} now", row.name, row.node_radio)))
        .chain(outline.map(str::to_owned))
        .collect()
}
