//! `anchors.csv`: where each anchor stands, and which board serves it.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::RangeInclusive;
use std::path::Path;

use anyhow::{Result, ensure};
use plils_engine::{AnchorName, FloorName, MAX_ANCHORS, Point};
use plils_protocol::{RadioKind, ReferenceId};

use crate::floors::{FLOOR, FloorColumn, FloorRoster};
use crate::header::{Column, Field, Header};
use crate::place::{OF_ANCHOR, PlaceColumns};
use crate::table::{Notes, Table};
use crate::{Change, holds_other_than, read_text, spreadsheet};

/// The ids that a reference node can have.
pub const NODE_IDS: RangeInclusive<u16> = 1..=ReferenceId::MAX;

const MAX_FILE_MB: u64 = 16;
const COLUMNS: [&str; 6] = ["anchor", "x_m", "y_m", "z_m", "node_id", "slot"];

static NAME: Field = Field::new(
    "anchor",
    "(?:anchor|beacon|station|device|uwb)?(?:id|name|label|no|nr|number|addr|address|mac|macaddress)
     |anchors|beacon|station|node|device",
    &[],
);
static NODE_ID: Field = Field::plain("node_id");
static SLOT: Field = Field::plain("slot");
static NODE_RADIO: Field = Field::plain("node_radio");

/// One row of `anchors.csv`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AnchorRow {
    /// Unique.
    pub name: AnchorName,
    /// Where it stands, unless that is left to a survey.
    pub position: Option<Point>,
    /// How high it is above its floor.
    pub z_m: Option<f64>,
    /// The floor that it stands on, as the file has it.
    pub floor: FloorName,
    /// The id of its reference node. Unique.
    pub node_id: Option<u16>,
    /// The slot in which its reference node beacons.
    pub slot: Option<u8>,
    /// The radio of its reference node.
    pub node_radio: RadioKind,
    /// The user's own columns, which survive a rewrite.
    pub other_cells: BTreeMap<String, String>,
}

impl AnchorRow {
    /// Its name, and where it stands as far as that is known.
    pub fn describe(&self) -> String {
        let at = self.position.map(|at| format!(" at {at}"));
        let on = self.floor.given().map(|floor| format!(" on floor {floor}"));
        format!(
            "anchor {}{}{}",
            self.name,
            at.unwrap_or_default(),
            on.unwrap_or_default()
        )
    }
}

/// Whether both would be written alike, in which even the letter case of a name counts.
pub fn are_identical(a: &[AnchorRow], b: &[AnchorRow]) -> bool {
    a == b && a.iter().zip(b).all(|(a, b)| *a.name == *b.name)
}

/// Reads the file at `path`.
pub fn read(path: &Path) -> Result<Vec<AnchorRow>> {
    let (rows, notes) = read_with_notes(path, FloorRoster::open([]))?;
    notes.log();
    Ok(rows)
}

pub(super) fn read_with_notes(path: &Path, floors: FloorRoster) -> Result<(Vec<AnchorRow>, Notes)> {
    parse(path, &read_text(path, MAX_FILE_MB)?, floors)
}

fn parse(path: &Path, text: &str, mut floors: FloorRoster) -> Result<(Vec<AnchorRow>, Notes)> {
    let [x_m, y_m, z_m] = &OF_ANCHOR;
    let find = |fields: &[&Field], least| {
        let is_header =
            |header: &Header| fields.iter().filter(|it| header.has(it)).count() >= least;
        Table::find(path, text, "`anchor,x_m,y_m,z_m`", is_header)
    };
    // Failing a whole header, the error is about what looks most like one.
    let mut table = find(&[&NAME, x_m, y_m], 3)
        .or_else(|_| find(&[&NAME, x_m, y_m, z_m, &NODE_ID, &SLOT], 2))
        .or_else(|error| Table::find(path, text, "", lists_no_places).map_err(|_| error))?;
    let is_placed = !lists_no_places(table.header());
    let name = table.required(&NAME)?;
    table.know_rows_by(name);
    let place = is_placed
        .then(|| PlaceColumns::find(&mut table, &OF_ANCHOR))
        .transpose()?;
    let floor = FloorColumn::of_anchors(&mut table)?;
    let (node_id, slot) = (table.optional(&NODE_ID)?, table.optional(&SLOT)?);
    let node_radio = table.optional(&NODE_RADIO)?;
    let other_columns: Vec<_> = (table.header().free())
        .map(|(column, written)| (column, spreadsheet::unescape(written).to_owned()))
        .collect();

    let (mut rows, mut lack_of_floor) = (Vec::new(), None);
    let (mut names, mut node_ids) = (HashSet::new(), HashSet::new());
    while table.advance()? {
        let (position, z_m) = match &place {
            Some(place) if place.is_blank(&table) => (None, place.height_m(&mut table)?),
            Some(place) => place.read(&mut table).map(|(at, z_m)| (Some(at), z_m))?,
            None => (None, None),
        };
        let row = AnchorRow {
            name: table.name(name)?.into(),
            position,
            z_m,
            floor: floor.read(&table, &mut floors)?,
            node_id: table
                .filled(node_id)
                .map(|id| table.whole(id, NODE_IDS))
                .transpose()?,
            slot: (table.filled(slot))
                .map(|slot| table.whole(slot, 0..=u8::MAX.into()).map(|slot| slot as u8))
                .transpose()?,
            node_radio: (table.filled(node_radio))
                .map_or(Ok(RadioKind::default()), |it| radio(&table, it))?,
            other_cells: (other_columns.iter())
                .filter(|(column, name)| !name.is_empty() || !table.cell(*column).is_empty())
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
        if !names.insert(row.name.clone()) {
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
        if row.position.is_some() && lack_of_floor.is_none() {
            lack_of_floor = floor.lack(&table);
        }
        rows.push(row);
    }
    let names_floors = floors.has_floors() && rows.iter().any(|row| !row.floor.is_empty());
    if let Some(error) = lack_of_floor.filter(|_| names_floors) {
        return Err(error);
    }
    Ok((rows, table.finish()))
}

/// The radio that a cell names, by its family or by its chip.
fn radio(table: &Table, column: Column) -> Result<RadioKind> {
    let cell = table.cell(column).to_lowercase().replace([' ', '-'], "");
    let is_named = |radio: &RadioKind| cell.starts_with(&radio.to_string().to_lowercase());
    let radio = RadioKind::ALL.into_iter().find(is_named);
    radio.ok_or_else(|| table.cell_error(column, "but a node's radio is nRF24 or nRF52"))
}

/// Whether a header is that of a bare list of anchors. Any further column could be a coordinate
/// under a name that is not known, and must not be passed over.
fn lists_no_places(header: &Header) -> bool {
    let known = [&NAME, &FLOOR, &NODE_ID, &SLOT, &NODE_RADIO].map(|field| header.find(field).len());
    let has_own_name = header.find(&NAME).iter().any(|it| it.unit.is_some());
    has_own_name && known.iter().sum::<usize>() == header.free().count()
}

/// Replaces the file at `path`, unless the rows would not read back.
pub fn write(path: &Path, rows: &[AnchorRow]) -> Result<()> {
    let mut change = Change::beside(path)?;
    stage(&mut change, path, rows)?;
    change.commit()
}

/// Like [`write`], as a part of `change`.
pub fn stage(change: &mut Change, path: &Path, rows: &[AnchorRow]) -> Result<()> {
    fn cell(value: Option<impl ToString>) -> String {
        value.map(|value| value.to_string()).unwrap_or_default()
    }
    let escaped = |text: &str| spreadsheet::escape(text).into_owned();
    let other_names: BTreeSet<_> = rows.iter().flat_map(|row| row.other_cells.keys()).collect();
    let mut csv = csv::Writer::from_writer(Vec::new());
    let has_floor = rows.iter().any(|row| !row.floor.is_empty());
    let has_radio = rows
        .iter()
        .any(|row| row.node_radio != RadioKind::default());
    let header = COLUMNS
        .into_iter()
        .chain(has_floor.then_some(FLOOR.name))
        .chain(has_radio.then_some(NODE_RADIO.name))
        .map(str::to_owned);
    csv.write_record(header.chain(other_names.iter().map(|name| escaped(name))))?;
    for row in rows {
        let cells = [
            escaped(&row.name),
            cell(row.position.map(|at| at.x_m)),
            cell(row.position.map(|at| at.y_m)),
            cell(row.z_m),
            cell(row.node_id),
            cell(row.slot),
        ];
        let others = other_names
            .iter()
            .map(|&name| cell(row.other_cells.get(name).map(|it| escaped(it))));
        let floor = has_floor.then(|| escaped(&row.floor));
        let radio = has_radio.then(|| row.node_radio.to_string());
        csv.write_record(cells.into_iter().chain(floor).chain(radio).chain(others))?;
    }
    let text = String::from_utf8(csv.into_inner()?)?;
    ensure!(
        parse(path, &text, FloorRoster::open([]))?.0.len() == rows.len(),
        "an anchor has no name, or one such as `Total` that marks a summary"
    );
    // A title above the header, or a spreadsheet's spelling, is not written back.
    if holds_other_than(path, COLUMNS[..3].join(",").as_bytes())? {
        change.keep_original(path)?;
    }
    change.write(path, |file| Ok(file.write_all(text.as_bytes())?))
}

/// The name as it was before a program took its column for a measurement, and turned a number into
/// `7.0` or `7e+00`.
pub fn plain_name(name: &str) -> AnchorName {
    let number = name.parse::<f64>().ok();
    match number.filter(|it| it.fract() == 0.0 && name.contains(['.', '+'])) {
        Some(whole) => whole.to_string().into(),
        None => name.into(),
    }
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
        let parsed = parse(Path::new("anchors.csv"), text, FloorRoster::open([]));
        Ok(parsed.map_err(|error| error.to_string())?.0)
    }

    #[test]
    fn a_nodes_radio_is_known_by_its_family_or_its_chip() {
        let rows = parsed("anchor,Node radio\na,nrf52\nb,NRF52840\nc,nRF24L01+\nd,").unwrap();
        let radios = Vec::from_iter(rows.iter().map(|row| row.node_radio.to_string()));
        assert_eq!(radios, ["nRF52", "nRF52", "nRF24", "nRF24"]);
        let error = parsed("anchor,node_radio\na,ESP32").unwrap_err();
        assert!(
            error.contains("line 2") && error.contains("nRF24 or nRF52"),
            "{error}"
        );
    }

    #[test]
    fn published_tables_read_like_the_clean_file() {
        let clean = parsed("anchor,x_m,y_m,z_m\na,1.5,-2,2.1\nb,0,3,\n").unwrap();
        for text in [
            "id,x,y,z\na,1.5,-2,2.1\nb,0,3,NaN",
            "anchor,x_m,y_m,height\na,1.5,-2,2.1\nb,0,3,\nTotal,1.5,1,2.1",
            "anchor,x_m,y_m,Mounting height above floor [cm]\na,1.5,-2,210\nb,0,3,n/a",
            "Anchor ID;X (mm);Y (mm);Z (mm)\na;1500;-2000;2100\nb;0;3000;-",
            "name\tposX\tposY\theight_m\na\t1.5\t-2\t2.1\nb\t0\t3",
            "anchor_name,anchor_x_in_cm,anchor_y_in_cm,z_m\na,150,-200,2.1\nb,0,300,",
            "Hall 2\n# id   x    y   z\n  a   1.5  -2  2.1\n  b   0     3",
            "Name,Hall 2,X,7\n\nid,x,y,h\na,1.5,-2,2.1\nb,0,3,",
        ] {
            assert_eq!(parsed(text).as_ref(), Ok(&clean), "{text}");
        }
        let feet = parsed("id,x (ft),y (in)\na,10,100").unwrap()[0].position;
        assert!(feet.unwrap().distance_m(Point::new(3.048, 2.54)) < 1e-9);
    }

    #[test]
    fn what_is_assumed_or_not_read_is_named() {
        let notes = |text| {
            parse(Path::new("f"), text, FloorRoster::open([]))
                .unwrap()
                .1
                .0
                .join("\n")
        };
        assert_eq!(
            notes("anchor,x_m,y_m,z_cm,floor,spare\na,1,2,3,1,\nb,1,2,3,1.0,"),
            ""
        );
        assert!(notes("anchor,x_m,y_m,z\na,1,2,3").contains("`z` as `z_m`"));
        assert!(notes("anchor,x_m,y_m,z_m,z,up\na,1,2,,3,4").contains("not read: `z`, `up`"));
        assert!(notes("anchor,x_m,y_m\na,1,2\nTotal,1,2").contains("line 3: the row `Total`"));
    }

    #[test]
    fn positions_may_be_left_out_and_floors_survive_a_rewrite() {
        let rows = parsed("anchor,x_m,y_m,z_m,Level\na,1,2,,1.0\nb,,,2,=G\nc,3,4,,01").unwrap();
        let floors = rows.iter().map(|row| row.floor.to_string());
        assert_eq!(Vec::from_iter(floors), ["1", "=G", "1"]);
        assert_eq!((rows[1].position, rows[1].z_m), (None, Some(2.0)));
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("anchors.csv");
        write(&path, &rows).unwrap();
        assert_eq!(read(&path).unwrap(), rows);
        assert_eq!(
            parsed("anchor,floor\na,up\nb,down").unwrap()[1].position,
            None
        );
    }

    #[test]
    fn a_floor_that_the_site_does_not_list_is_refused() {
        let floors = FloorRoster::closed(["Up", "Down"].map(|it| it.parse().unwrap()));
        let text = "anchor,x_m,y_m,floor\na,1,2,up\nb,1,2,attic";
        let error = parse(Path::new("f"), text, floors)
            .err()
            .unwrap()
            .to_string();
        assert_eq!(
            error,
            "f, line 3: `floor` is `attic`, but the floors are `Up`, `Down`"
        );
        let error = parsed("anchor,x_m,y_m,floor\na,1,2,up\nb,1,2,\nc,1,2,down").unwrap_err();
        assert!(
            error.contains("line 3: `floor` is empty, but the site has several"),
            "{error}"
        );
    }

    #[test]
    fn what_is_ambiguous_is_refused() {
        for (text, cause) in [
            ("anchor,x_m,y_m\na,1,", "`y_m` is empty"),
            ("anchor,east,north\na,1,2", "no header found"),
            ("anchor,x_m,y_m,z,height\na,1,2,3,4", "(`z`, `height`)"),
            ("id,x,y,z\na,1500,2000,2100", "too high for metres"),
            ("id,x_mm,y_mm,z\na,1500,2000,2", "`z` names no unit"),
            ("id,x_mm,y_mm\na,\"1,500\",200", "may mean thousands"),
            ("id,lat,lon,z\na,1,2,3", "`x_m` among `id`, `lat`"),
            ("\n0,1,2", "line 2: no header found in `0,1,2`"),
        ] {
            let error = parsed(text).unwrap_err();
            assert!(error.contains(cause), "{error}");
        }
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
        let rows = parsed(
            "anchor,x_m,y_m,Socket,node_id,Checked\n=a,1,2,\"by the door, left\",,\nb,3,4,,1,\n",
        );
        let rows = rows.unwrap();
        assert_eq!(node_ids(&rows), [2, 1]);
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("anchors.csv");
        write(&path, &rows).unwrap();
        assert_eq!(read(&path).unwrap(), rows);
        assert_eq!(rows[0].other_cells["Socket"], "by the door, left");
        assert_eq!(rows[0].other_cells["Checked"], "");
    }
}
