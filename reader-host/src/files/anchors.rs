//! `anchors.csv`: where each anchor stands, and which board serves it.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;

use anyhow::{Result, ensure};
use plils_engine::{MAX_ANCHORS, Point};

use super::table::{Table, spells};
use super::{holds_other_than, keep_original, read_text, spreadsheet, write_atomically};

const MAX_FILE_MB: u64 = 16;
const COLUMNS: [&str; 6] = ["anchor", "x_m", "y_m", "z_m", "node_id", "slot"];

/// One row of `anchors.csv`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AnchorRow {
    /// Unique, whatever the letter case.
    pub name: String,
    /// Where it stands.
    pub position: Point,
    /// How high it is.
    pub z_m: Option<f64>,
    /// The id of its reference node. Unique.
    pub node_id: Option<u16>,
    /// The slot in which its reference node beacons.
    pub slot: Option<u8>,
    /// The user's own columns, which survive a rewrite.
    pub other_cells: BTreeMap<String, String>,
}

/// Reads the file at `path`.
pub fn read(path: &Path) -> Result<Vec<AnchorRow>> {
    parse(path, &read_text(path, MAX_FILE_MB)?)
}

fn parse(path: &Path, text: &str) -> Result<Vec<AnchorRow>> {
    let mut table = Table::find(path, text, "`anchor,x_m,y_m,z_m`", |header| {
        COLUMNS.iter().filter(|name| header.has(name)).count() >= 2
    })?;
    let name = table.required("anchor")?;
    let (x_m, y_m) = (table.required("x_m")?, table.required("y_m")?);
    let z_m = table.optional("z_m")?;
    let (node_id, slot) = (table.optional("node_id")?, table.optional("slot")?);
    let other_columns: Vec<_> = (table.header().columns())
        .filter(|(_, written)| !COLUMNS.iter().any(|name| spells(written, name)))
        .map(|(column, written)| (column, spreadsheet::unescape(written).to_owned()))
        .collect();

    let mut rows = Vec::new();
    let (mut names, mut node_ids) = (HashSet::new(), HashSet::new());
    while table.advance()? {
        let row = AnchorRow {
            name: table.name(name)?.to_owned(),
            position: Point::new(table.coordinate_m(x_m)?, table.coordinate_m(y_m)?),
            z_m: table
                .filled(z_m)
                .map(|z_m| table.coordinate_m(z_m))
                .transpose()?,
            node_id: table
                .filled(node_id)
                .map(|id| table.whole(id, 1..=1023))
                .transpose()?,
            slot: (table.filled(slot))
                .map(|slot| table.whole(slot, 0..=u8::MAX.into()).map(|slot| slot as u8))
                .transpose()?,
            other_cells: (other_columns.iter())
                .filter(|(column, _)| !table.cell(*column).is_empty())
                .map(|(column, name)| {
                    (
                        name.clone(),
                        spreadsheet::unescape(table.cell(*column)).to_owned(),
                    )
                })
                .collect(),
        };
        if row.name.is_empty() {
            return Err(table.cell_error(name, "but every anchor needs a name"));
        }
        if !names.insert(row.name.to_lowercase()) {
            return Err(table.cell_error(name, "as on an earlier line"));
        }
        if let Some((column, _)) = node_id
            .zip(row.node_id)
            .filter(|&(_, id)| !node_ids.insert(id))
        {
            return Err(table.cell_error(column, "as on an earlier line"));
        }
        if rows.len() == MAX_ANCHORS {
            return Err(table.error(format!("a site has at most {MAX_ANCHORS} anchors")));
        }
        rows.push(row);
    }
    Ok(rows)
}

/// Replaces the file at `path`, unless the rows would not read back.
pub fn write(path: &Path, rows: &[AnchorRow]) -> Result<()> {
    fn cell(value: Option<impl ToString>) -> String {
        value.map(|value| value.to_string()).unwrap_or_default()
    }
    let escaped = |text: &String| spreadsheet::escape(text).into_owned();
    let other_names: BTreeSet<_> = rows.iter().flat_map(|row| row.other_cells.keys()).collect();
    let mut csv = csv::Writer::from_writer(Vec::new());
    let header = COLUMNS.map(str::to_owned).into_iter();
    csv.write_record(header.chain(other_names.iter().copied().map(escaped)))?;
    for row in rows {
        let cells = [
            escaped(&row.name),
            row.position.x_m.to_string(),
            row.position.y_m.to_string(),
            cell(row.z_m),
            cell(row.node_id),
            cell(row.slot),
        ];
        let others = other_names
            .iter()
            .map(|&name| cell(row.other_cells.get(name).map(escaped)));
        csv.write_record(cells.into_iter().chain(others))?;
    }
    let text = String::from_utf8(csv.into_inner()?)?;
    ensure!(
        parse(path, &text)?.len() == rows.len(),
        "an anchor has no name"
    );
    // A title above the header, or a spreadsheet's spelling, is not written back.
    if holds_other_than(path, COLUMNS[..3].join(",").as_bytes())? {
        keep_original(path)?;
    }
    write_atomically(path, |file| Ok(file.write_all(text.as_bytes())?))
}

/// Each anchor's reference node: its `node_id`, or else the lowest id that is free, in file order.
pub fn node_ids(rows: &[AnchorRow]) -> Vec<u16> {
    let taken: HashSet<u16> = rows.iter().filter_map(|row| row.node_id).collect();
    let mut free = (1..=u16::MAX).filter(|id| !taken.contains(id));
    rows.iter()
        .filter_map(|row| row.node_id.or_else(|| free.next()))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(text: &str) -> Result<Vec<AnchorRow>, String> {
        parse(Path::new("anchors.csv"), text).map_err(|error| error.to_string())
    }

    #[test]
    fn a_german_spreadsheet_reads_like_the_clean_file() {
        let clean = parsed("anchor,x_m,y_m,z_m\nTür,1.5,-2,\nb,0,3.25,2\n").unwrap();
        let saved = "sep=;\r\nHalle 2;;\r\n\r\nY (m);Anchor;X (m);Z (m);\r\n−2;Tür;1,5\r\n;;;\r\n3,25;b;0;2,0;";
        assert_eq!(parsed(saved).unwrap(), clean);
    }

    #[test]
    fn errors_name_the_line_whatever_ends_it() {
        for end in ["\n", "\r\n", "\r"] {
            let text = ["title", "anchor,x_m,y_m", "a,1,2", "", "A,3,4"].join(end);
            let expected = "anchors.csv, line 5: `anchor` is `A`, as on an earlier line";
            assert_eq!(parsed(&text).unwrap_err(), expected);
        }
        assert!(
            parsed("anchor,x_m,y_m\na,1,5,2,5")
                .unwrap_err()
                .contains("decimal commas")
        );
        assert!(
            parsed("anchor,x_m\na,1")
                .unwrap_err()
                .contains("no column `y_m`")
        );
    }

    #[test]
    fn a_rewrite_keeps_the_users_columns() {
        let rows =
            parsed("anchor,x_m,y_m,Socket,node_id\n=a,1,2,\"by the door, left\",\nb,3,4,,1\n");
        let rows = rows.unwrap();
        assert_eq!(node_ids(&rows), [2, 1]);
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("anchors.csv");
        write(&path, &rows).unwrap();
        assert_eq!(read(&path).unwrap(), rows);
        assert_eq!(rows[0].other_cells["Socket"], "by the door, left");
    }
}
