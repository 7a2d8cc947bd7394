//! Tables with a row for each observation and a column for each anchor. The values tell whether
//! they hold signal strengths, ranges, or MRPL codes as the paper's tables do.

use anyhow::{Error, Result};
use plils_engine::{AnchorId, LinkMrpl, LinkStrength, Mrpl, Range, Readings, Sample, Strengths};

use super::labels::{LabelColumns, Truth};
use super::strengths::heard_dbm;
use super::{Roster, check_metres, is_placeholder};
use crate::header::{self, Column};
use crate::table::Table;
use crate::wording::quoted_list;

/// These columns are never an anchor's, though `z_m` could be anchor `z` in metres.
const LABELS: [&str; 6] = ["times", "tag", "xm", "ym", "zm", "floor"];
/// Signal strengths lie below this, and ranges do not.
const STRONGEST_DBM: f64 = -10.0;

/// A table of strengths with no gaps has filled them with its lowest value, if that is at most this
/// and makes up this share of it.
const FILLER: (f64, f64) = (-100.0, 0.02);

/// How many values of each sort a table has.
#[derive(Default)]
struct Tally {
    codes: usize,
    strengths: usize,
    others: usize,
    /// What is wrong with the table, if it is meant to hold codes.
    first_non_code: Option<Error>,
    /// And if it is meant to hold signal strengths.
    first_non_strength: Option<Error>,
}

impl Tally {
    fn add(&mut self, table: &Table, column: Column, value: f64) {
        if let Err(complaint) = heard_dbm(value) {
            (self.first_non_strength).get_or_insert_with(|| table.cell_error(column, complaint));
        }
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
        samples.push(labels.read(table, &mut roster.floors, Readings::Ranges(ranges))?);
    }
    labels.finish(table, &mut samples);

    let has_unit = |(column, _): &(Column, _)| column.unit.is_some();
    if !columns.iter().any(has_unit) {
        if tally.strengths > tally.codes + tally.others {
            if !unlisted.is_empty() {
                table.note(format!(
                    "there is no column for {unlisted}, which count as not heard"
                ));
            }
            take_as_strengths(&mut samples, columns.len());
            return tally.first_non_strength.map_or(Ok(samples), Err);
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

fn take_as_strengths(samples: &mut [Sample], columns: usize) {
    let cells = samples
        .iter()
        .filter_map(|it| it.observation.readings.ranges());
    let values = cells.flatten().map(|it| it.range_m);
    let lowest = values.clone().fold(0.0, f64::min);
    let [all, filled] = [
        samples.len() * columns,
        values.clone().filter(|&it| it == lowest).count(),
    ];
    let has_no_gaps = values.filter(|&it| it < 0.0).count() == all;
    let filler = (has_no_gaps && lowest <= FILLER.0 && filled as f64 >= FILLER.1 * all as f64)
        .then_some(lowest);
    for Sample { observation, .. } in samples {
        let link = |&Range { anchor, range_m }| {
            let rssi_dbm = heard_dbm(range_m).ok()?.filter(|&it| Some(it) != filler)?;
            Some(LinkStrength { anchor, rssi_dbm })
        };
        let values = observation.readings.ranges().unwrap_or_default();
        let links = values.iter().filter_map(link).collect();
        observation.readings = Readings::Strengths(Strengths { links, cut: false });
    }
}

fn take_as_codes(sample: &mut Sample) {
    let readings = &mut sample.observation.readings;
    if let Readings::Ranges(values) = readings {
        let link = |&Range { anchor, range_m }| mrpl(range_m).map(|mrpl| LinkMrpl { anchor, mrpl });
        *readings = Readings::Mrpl(values.iter().filter_map(link).collect());
    }
}
