//! Puts a drawing into the text of `site.toml`, leaving comments and all other keys as they are.

use anyhow::Result;
use toml_edit::{Array, ArrayOfTables, DocumentMut, Item, Table, TableLike, Value};

use super::{Drawing, DrawnZone};

pub fn edit(text: &str, drawing: &Drawing) -> Result<String> {
    let mut document: DocumentMut = text.replace("\r\n", "\n").parse()?;
    let root = document.as_table_mut();
    set(root, "name", drawing.name.as_ref().map(Value::from));
    set(root, "outline", drawing.outline.as_deref().map(polygon));
    match &drawing.plan {
        None => set(root, "plan", None),
        Some(plan) => {
            if let Some(table) = root
                .entry("plan")
                .or_insert_with(toml_edit::table)
                .as_table_like_mut()
            {
                set(table, "image", Some((&plan.image).into()));
                set(table, "lower_left", Some(pair(&plan.lower_left)));
                set(table, "width_m", Some(number(plan.width_m)));
            }
        }
    }
    set_zones(root, &drawing.zones);

    let mut edited = document.to_string();
    edited.extend(lost_comments(text, &edited));
    Ok(if text.contains("\r\n") {
        edited.replace('\n', "\r\n")
    } else {
        edited
    })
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
