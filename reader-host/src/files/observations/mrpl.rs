//! The paper's kind of table: a row for each observation, a column of MRPL codes for each anchor.

use anyhow::Result;
use plils_engine::{LinkMrpl, Mrpl, Readings, Sample};

use super::{LabelColumns, Roster};
use crate::files::table::{Table, spells};

const LABELS: [&str; 5] = ["time_s", "tag", "x_m", "y_m", "z_m"];

pub(super) fn read(
    table: &mut Table,
    mut labels: LabelColumns,
    roster: &mut Roster,
) -> Result<Vec<Sample>> {
    let (mut anchor_columns, mut other_columns) = (Vec::new(), Vec::new());
    let mut listed = vec![false; roster.names().len()];
    for (column, name) in table.header().columns() {
        if LABELS.iter().any(|label| spells(name, label)) {
            continue;
        }
        match roster.resolve(name) {
            Ok(anchor) => {
                listed.resize(roster.names().len(), false);
                if std::mem::replace(&mut listed[anchor.index()], true) {
                    return Err(table.error(format!("there are two columns `{name}`")));
                }
                anchor_columns.push((column, anchor));
            }
            Err(cause) if roster.is_open => return Err(table.error(cause)),
            Err(cause) => other_columns.push((column, cause)),
        }
    }
    if let Some(missing) = listed.iter().position(|&listed| !listed) {
        let name = &roster.names()[missing];
        return Err(table.error(format!(
            "the header has no column `anchor`, nor one for `{name}`"
        )));
    }

    let mut samples = Vec::new();
    while table.advance()? {
        // Another column is the user's own, unless it holds nothing but MRPL codes.
        other_columns.retain(|(column, _)| {
            let code = table.cell(*column).parse();
            code.is_ok_and(|code| code == 0 || Mrpl::from_code(code).is_some())
        });
        let mut links = Vec::new();
        for &(column, anchor) in &anchor_columns {
            if table.cell(column).is_empty() {
                continue;
            }
            let code = table.whole(column, 0..=u8::MAX.into()).ok();
            match code.and_then(|code| Mrpl::from_code(code as u8)) {
                Some(mrpl) => links.push(LinkMrpl { anchor, mrpl }),
                None if code == Some(0) => {}
                None => {
                    return Err(table.cell_error(column, "but an MRPL code is 0, 8, 10, 12 or 14"));
                }
            }
        }
        samples.push(labels.read(table, Readings::Mrpl(links))?);
    }
    match other_columns.first() {
        Some((_, cause)) if !samples.is_empty() => Err(table.header_error(cause)),
        _ => Ok(samples),
    }
}
