//! Puts a drawing into the text of `site.toml`, leaving comments and all other keys as they are.

use anyhow::Result;
use plils_site::config::{Config, Plan};
use toml_edit::{Array, ArrayOfTables, DocumentMut, InlineTable, Item, Table, TableLike, Value};

use super::floors::{DrawnFloor, name_of};
use super::{Corners, Drawing, DrawnZone};

/// `text` is that of `config`. Floors and outlines stay as they are, unless the drawing has no floors
/// or `lists_floors`.
pub fn edit(text: &str, config: &Config, drawing: &Drawing, lists_floors: bool) -> Result<String> {
    let mut document: DocumentMut = text.replace("\r\n", "\n").parse()?;
    let root = document.as_table_mut();
    set(root, "name", drawing.name.as_ref().map(Value::from));
    set(
        root,
        "device",
        drawing.device.map(|it| it.to_string().into()),
    );
    if drawing.floors.is_empty() {
        root.remove("floors");
        set(root, "outline", drawing.outline.as_deref().map(polygon));
        set_plan(root, drawing.plan.as_ref(), toml_edit::table);
    } else if lists_floors {
        set_floors(root, config, &drawing.floors);
    }
    set_zones(root, &drawing.zones);
    for (place, rule) in config.alerts.iter().enumerate() {
        if let Some(zone) = rule
            .zone
            .as_ref()
            .and_then(|name| drawing.successor_of(name))
        {
            set_in_list(root, ("alerts", place), "zone", Some(&zone.name));
        }
    }

    let mut edited = document.to_string();
    edited.extend(lost_comments(text, &edited));
    Ok(if text.contains("\r\n") {
        edited.replace('\n', "\r\n")
    } else {
        edited
    })
}

fn set_plan(parent: &mut Table, plan: Option<&Plan>, new: fn() -> Item) {
    let Some(plan) = plan else {
        return set(parent, "plan", None);
    };
    if let Some(table) = parent.entry("plan").or_insert_with(new).as_table_like_mut() {
        set(table, "image", Some((&plan.image).into()));
        set(table, "lower_left", Some(pair(&plan.lower_left)));
        set(table, "width_m", Some(number(plan.width_m)));
    }
}

/// The site's own outline and plan go on serving the floors that have them and none of their own.
/// Each must go once a floor is to have none at all.
fn set_floors(root: &mut Table, config: &Config, floors: &[DrawnFloor]) {
    let outline = config.outline.clone().map(Corners::from);
    let outline = outline.filter(|_| floors.iter().all(|it| it.outline.is_some()));
    let plan = (config.plan.as_ref()).filter(|_| floors.iter().all(|it| it.plan.is_some()));
    if outline.is_none() {
        root.remove("outline");
    }
    if plan.is_none() {
        root.remove("plan");
    }
    let saved = root
        .remove("floors")
        .and_then(|item| item.into_array_of_tables().ok());
    let saved = Vec::from_iter(saved.into_iter().flatten());
    // Tables are written in the order of their positions, so they must trade those to trade places.
    let position = saved.iter().filter_map(Table::position).min();
    let is_in_order = floors.len() == saved.len()
        && (floors.iter().zip(&config.floors)).all(|(new, old)| new.origin() == Some(old.name));
    let table = |floor: &DrawnFloor| {
        let index = config
            .floors
            .iter()
            .position(|it| Some(it.name) == floor.origin());
        let mut table = index
            .and_then(|it| saved.get(it))
            .cloned()
            .unwrap_or_default();
        if index.is_none_or(|it| *config.floors[it].name != *floor.name()) {
            set(&mut table, "name", Some((*floor.name()).into()));
        }
        set(&mut table, "elevation_m", floor.elevation_m.map(number));
        let has_own = table.contains_key("outline") || floor.outline != outline;
        set(
            &mut table,
            "outline",
            floor.outline.as_deref().filter(|_| has_own).map(polygon),
        );
        let has_own = table.contains_key("plan") || floor.plan.as_ref() != plan;
        let inline = || Value::InlineTable(InlineTable::new()).into();
        set_plan(&mut table, floor.plan.as_ref().filter(|_| has_own), inline);
        if !is_in_order {
            table.set_position(position);
            if let Some(plan) = table.get_mut("plan").and_then(Item::as_table_mut) {
                plan.set_position(position);
            }
        }
        table
    };
    root.insert(
        "floors",
        floors.iter().map(table).collect::<ArrayOfTables>().into(),
    );
}

fn set_zones(root: &mut Table, zones: &[DrawnZone]) {
    let saved = root
        .remove("zones")
        .and_then(|item| item.into_array_of_tables().ok());
    let table = |zone: &DrawnZone| {
        let is_it =
            |table: &&Table| table.get("name").and_then(Item::as_str) == zone.saved_as.as_deref();
        let mut table = saved
            .iter()
            .flatten()
            .find(is_it)
            .cloned()
            .unwrap_or_default();
        set(&mut table, "name", Some((&zone.name).into()));
        // A floor may be written as a number, or in other letters.
        let written = table.get("floor").and_then(Item::as_value);
        let written = written.and_then(|it| {
            it.as_str()
                .map(str::to_owned)
                .or(it.as_integer().map(|it| it.to_string()))
        });
        if name_of(written.as_ref()) != name_of(zone.floor.as_ref()) {
            set(&mut table, "floor", zone.floor.as_ref().map(Value::from));
        }
        set(&mut table, "corners", Some(polygon(&zone.corners)));
        table
    };
    root.insert(
        "zones",
        zones.iter().map(table).collect::<ArrayOfTables>().into(),
    );
}

/// The comments that stood by something which is gone. They may be about something else, so they
/// move to the end.
fn lost_comments(before: &str, after: &str) -> Vec<String> {
    let kept: std::collections::HashSet<_> = after.lines().map(str::trim).collect();
    let comments = before
        .lines()
        .map(str::trim)
        .filter(|line| line.starts_with('#'));
    comments
        .filter(|line| !kept.contains(line))
        .map(|line| format!("\n{line}"))
        .collect()
}

/// Sets or removes a key in one of a list of tables, however the file writes that list.
pub fn set_in_list(root: &mut Table, (list, place): (&str, usize), key: &str, text: Option<&str>) {
    let table = root.get_mut(list).and_then(|list| list.get_mut(place));
    if let Some(table) = table.and_then(Item::as_table_like_mut) {
        set(table, key, text.map(Value::from));
    }
}

fn set(table: &mut dyn TableLike, key: &str, new: Option<Value>) {
    match (table.get_mut(key).and_then(Item::as_value_mut), new) {
        (Some(old), Some(new)) => assign(old, new),
        (None, Some(new)) => _ = table.insert(key, new.into()),
        (_, None) => _ = table.remove(key),
    }
}

/// Touches only the numbers and strings that differ, so that spelling and layout stay.
fn assign(old: &mut Value, mut new: Value) {
    let as_number = |value: &Value| {
        value
            .as_float()
            .or(value.as_integer().map(|whole| whole as f64))
    };
    if let (Value::Array(old), Value::Array(new)) = (&mut *old, &new) {
        while old.len() > new.len() {
            old.remove(old.len() - 1);
        }
        for (index, new) in new.iter().cloned().enumerate() {
            match old.get_mut(index) {
                Some(old) => assign(old, new),
                None => old.push(new),
            }
        }
    } else if (as_number(old), old.as_str()) != (as_number(&new), new.as_str()) {
        *new.decor_mut() = old.decor().clone();
        *old = new;
    }
}

fn number(metres: f64) -> Value {
    let whole = metres as i64;
    if whole as f64 == metres {
        whole.into()
    } else {
        metres.into()
    }
}

fn pair(metres: &[f64; 2]) -> Value {
    metres.iter().copied().map(number).collect::<Array>().into()
}

fn polygon(corners: &[[f64; 2]]) -> Value {
    corners.iter().map(pair).collect::<Array>().into()
}
