//! Tables with a row for each observation and a column for each anchor. The values tell whether
//! they hold ranges, or MRPL codes as the paper's tables do.

use anyhow::{Error, Result};
use plils_engine::{AnchorId, LinkMrpl, Mrpl, Range, Readings, Sample};

use super::labels::{LabelColumns, Truth};
use super::{Roster, check_metres, is_placeholder};
use crate::header::{self, Column};
use crate::table::Table;
use crate::wording::quoted_list;

/// These columns are never an anchor's, though `z_m` could be anchor `z` in metres.
const LABELS: [&str; 5] = ["times", "tag", "xm", "ym", "zm"];
/// Signal strengths lie below this, and ranges do not.
const STRONGEST_DBM: f64 = -10.0;

/// How many values of each sort a table has.
#[derive(Default)]
struct Tally {
    codes: usize,
    strengths: usize,
    others: usize,
    /// What is wrong with the table, if it is meant to hold codes.
    first_non_code: Option<Error>,
}

impl Tally {
    fn add(&mut self, table: &Table, column: Column, value: f64) {
        if mrpl(value).is_some() {
            self.codes += 1;
        } else if value != 0.0 {
            let complaint = "but an MRPL code is 0, 8, 10, 12 or 14";
            (self.first_non_code).get_or_insert_with(|| table.cell_error(column, complaint));
            // Tables of signal strengths have 100 for an anchor that was not heard.
            if value < STRONGEST_DBM || value == 100.0 {
                self.strengths += 1;
            } else {
                self.others += 1;
            }
        }
    }
}

fn mrpl(value: f64) -> Option<Mrpl> {
    Mrpl::from_code(value as u8).filter(|mrpl| f64::from(mrpl.code()) == value)
}

pub(super) fn read(table: &mut Table, truth: Truth, roster: &mut Roster) -> Result<Vec<Sample>> {
    // An anchor may be called `h` or `t`, which also stand for a height and a time. So the anchors
    // choose their columns first, and a table that has our own names has no such short forms.
    if roster.is_open {
        let header = table.header();
        let has_our_names = header.free().any(|(_, name)| header::letters(name) == "xm");
        let labels = LabelColumns::candidates(header);
        for (column, name) in header.free() {
            let is_label = labels.iter().any(|label| label.index == column.index);
            if !is_label || has_our_names && name.len() == 1 {
                roster.resolve(name).map_err(|cause| table.error(cause))?;
            }
        }
    }
    let columns = take_known(table, roster);
    let mut labels = LabelColumns::find(table, truth)?;
    if let Some(time) = &labels.time {
        table.know_rows_by(time.column);
    }
    let mut is_listed = vec![false; roster.names().len()];
    for &(_, anchor) in &columns {
        if std::mem::replace(&mut is_listed[anchor.index()], true) {
            let name = &roster.names()[anchor.index()];
            return Err(table.error(format!("there are two columns `{name}`")));
        }
    }
    let unlisted = roster.names().iter().zip(is_listed).filter(|it| !it.1);
    let unlisted = quoted_list(unlisted.map(|(name, _)| name));
    let no_column = format!("the header has no column `anchor`, nor one for {unlisted}");
    if columns.is_empty() {
        return Err(table.header_error(no_column));
    }

    let (mut samples, mut tally) = (Vec::new(), Tally::default());
    // The other columns that have held nothing but codes, as an anchor's would.
    let mut of_codes: Vec<_> = table.header().free().map(|it| it.0).collect();
    while table.advance()? {
        of_codes.retain(|&column| {
            (table.cell(column).parse()).is_ok_and(|it| it == 0.0 || mrpl(it).is_some())
        });
        let mut ranges = Vec::new();
        for &(column, anchor) in &columns {
            if table.measured(Some(column)).is_some() {
                let range_m = table.number(column)?;
                tally.add(table, column, range_m);
                if !is_placeholder(column, range_m) {
                    ranges.push(Range { anchor, range_m });
                }
            }
        }
        samples.push(labels.read(table, Readings::Ranges(ranges))?);
    }
    labels.finish(table, &mut samples);

    let has_unit = |(column, _): &(Column, _)| column.unit.is_some();
    if !columns.iter().any(has_unit) {
        if tally.strengths > tally.codes + tally.others {
            let cause = "the table holds signal strengths, and Plils reads ranges or MRPL codes";
            return Err(table.header_error(cause));
        }
        if tally.codes >= tally.others {
            // An anchor with no column would count as never heard.
            if !unlisted.is_empty() {
                return Err(table.header_error(no_column));
            }
            if let Some(&column) = of_codes.first().filter(|_| !samples.is_empty()) {
                return Err(table.header_error(roster.unknown(table.header().name(column))));
            }
            samples.iter_mut().for_each(take_as_codes);
            return tally.first_non_code.map_or(Ok(samples), Err);
        }
    }
    if !unlisted.is_empty() {
        // With `d1` to `d4` for the anchors 0 to 3, three columns would go to the wrong anchors.
        if let Some((_, name)) = table.header().free().next() {
            let cause = format!("{no_column}, and `{name}` is no anchor's name");
            return Err(table.header_error(cause));
        }
        table.note(format!("there is no column for {unlisted}"));
    }
    table.check_units_agree(columns.iter().map(|it| it.0))?;
    if let Some(&(column, _)) = columns.iter().find(|column| !has_unit(column)) {
        check_metres(table, column, &samples)?;
        table.note("no unit is named, so Plils reads the anchors' columns as ranges in metres");
    }
    Ok(samples)
}

fn take_known(table: &mut Table, roster: &Roster) -> Vec<(Column, AnchorId)> {
    let known = |(column, name): (Column, &str)| {
        let is_label = LABELS.contains(&&*header::letters(name));
        let (anchor, unit) = roster.of_column(name).filter(|_| !is_label)?;
        Some((Column { unit, ..column }, anchor))
    };
    let columns: Vec<_> = table.header().free().filter_map(known).collect();
    columns.iter().for_each(|&(column, _)| table.take(column));
    columns
}

fn take_as_codes(sample: &mut Sample) {
    let readings = &mut sample.observation.readings;
    if let Readings::Ranges(values) = readings {
        let link = |&Range { anchor, range_m }| mrpl(range_m).map(|mrpl| LinkMrpl { anchor, mrpl });
        *readings = Readings::Mrpl(values.iter().filter_map(link).collect());
    }
}
