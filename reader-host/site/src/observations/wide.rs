//! Tables with a row for each observation and a column for each anchor. The values tell whether
//! they hold signal strengths, ranges, or MRPL codes as the paper's tables do.

use anyhow::{Error, Result};
use plils_engine::{
    AnchorId, Kind, LinkMrpl, LinkStrength, Mrpl, Range, Readings, Sample, Strengths,
};

use super::labels::{LabelColumns, Truth};
use super::strengths::heard_dbm;
use super::{Roster, check_metres, is_placeholder};
use crate::header::{self, Column};
use crate::table::Table;
use crate::wording::quoted_list;

/// These columns are never an anchor's, though `z_m` could be anchor `z` in metres.
const LABELS: [&str; 7] = ["times", "tag", "xm", "ym", "zm", "floor", "zone"];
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
    /// And if it is meant to hold signal strengths.
    first_non_strength: Option<Error>,
}

impl Tally {
    fn add(&mut self, table: &Table, column: Column, value: f64) {
        if let Err(complaint) = heard_dbm(value) {
            let advice =
                "if the column is no anchor's, delete it or list the anchors in anchors.csv";
            (self.first_non_strength)
                .get_or_insert_with(|| table.cell_error(column, format!("{complaint}; {advice}")));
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

    fn kind(&self) -> Kind {
        if self.strengths > self.codes + self.others {
            Kind::Strengths
        } else if self.codes >= self.others {
            Kind::Mrpl
        } else {
            Kind::Ranges
        }
    }
}

fn mrpl(value: f64) -> Option<Mrpl> {
    Mrpl::from_code(value as u8).filter(|mrpl| f64::from(mrpl.code()) == value)
}

/// What is known of a table from its header and its rows so far.
pub(super) struct WideTable {
    columns: Vec<(Column, AnchorId)>,
    labels: LabelColumns,
    /// The anchors that have no column, as a list for messages.
    unlisted: String,
    /// The other columns that have held nothing but codes, as an anchor's would.
    of_codes: Vec<Column>,
    tally: Tally,
}

impl WideTable {
    pub fn begin(table: &mut Table, truth: Truth, roster: &mut Roster) -> Result<Self> {
        // An anchor may be called `h` or `t`, which also stand for a height and a time. So the anchors
        // choose their columns first, and a table that has our own names has no such short forms.
        if roster.is_open {
            let header = table.header();
            let has_our_names = header.free().any(|(_, name)| header::letters(name) == "xm");
            let labels = LabelColumns::candidates(header);
            for (column, name) in header.free() {
                let is_label = labels.iter().any(|label| label.index == column.index);
                if !is_label || has_our_names && name.len() == 1 && name != "z" {
                    roster.resolve(name).map_err(|cause| table.error(cause))?;
                }
            }
        }
        let columns = take_known(table, roster);
        let labels = LabelColumns::find(table, truth)?;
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
        let wide = Self {
            unlisted: quoted_list(unlisted.map(|(name, _)| name)),
            of_codes: table.header().free().map(|it| it.0).collect(),
            tally: Tally::default(),
            columns,
            labels,
        };
        if wide.columns.is_empty() {
            return Err(table.header_error(wide.no_column()));
        }
        Ok(wide)
    }

    fn no_column(&self) -> String {
        format!(
            "the header has no column `anchor`, nor one for {}",
            self.unlisted
        )
    }

    /// Reads the rest of a file, whose values all together tell their kind.
    pub fn read_all(mut self, table: &mut Table, roster: &mut Roster) -> Result<Vec<Sample>> {
        let mut samples = Vec::new();
        while table.advance()? {
            samples.push(self.read_values(table, roster)?);
        }
        let (kind, unlisted) = (self.kind(), self.unlisted.clone());
        self.settle(table, kind, &mut samples)?;
        let unread = self.of_codes.first().filter(|_| !samples.is_empty());
        if let (Kind::Mrpl, Some(&column)) = (kind, unread) {
            return Err(table.header_error(roster.unknown(table.header().name(column))));
        }
        let is_unitless = self.unitless().is_some();
        self.labels.finish(table, &mut samples);
        match kind {
            _ if unlisted.is_empty() => {}
            Kind::Strengths => table.note(format!(
                "there is no column for {unlisted}, which count as not heard"
            )),
            Kind::Counts | Kind::Mrpl | Kind::Ranges => {
                table.note(format!("there is no column for {unlisted}"))
            }
        }
        if kind == Kind::Ranges && is_unitless {
            table.note("no unit is named, so Plils reads the anchors' columns as ranges in metres");
        }
        Ok(samples)
    }

    /// Reads the current row, without waiting for later ones to tell its kind. Until the values rule
    /// out codes, it is the first of the `usable` kinds that they could be.
    pub fn read_settled(
        &mut self,
        table: &mut Table,
        roster: &mut Roster,
        usable: &[Kind],
    ) -> Result<Sample> {
        let mut samples = [self.read_values(table, roster)?];
        let kind = match self.kind() {
            Kind::Mrpl => usable.first().copied().unwrap_or(Kind::Mrpl),
            shown => shown,
        };
        self.settle(table, kind, &mut samples)?;
        let [sample] = samples;
        Ok(sample)
    }

    /// Reads the current row, and holds its values as ranges for now.
    fn read_values(&mut self, table: &mut Table, roster: &mut Roster) -> Result<Sample> {
        self.of_codes.retain(|&column| {
            (table.cell(column).parse()).is_ok_and(|it| it == 0.0 || mrpl(it).is_some())
        });

        let mut ranges = Vec::new();
        for &(column, anchor) in &self.columns {
            if table.measured(Some(column)).is_some() {
                let range_m = table.number(column)?;
                self.tally.add(table, column, range_m);
                if !is_placeholder(column, range_m) {
                    ranges.push(Range { anchor, range_m });
                }
            }
        }
        (self.labels).read(table, roster, Readings::Ranges(ranges))
    }

    fn kind(&self) -> Kind {
        let has_unit = self.columns.iter().any(|(column, _)| column.unit.is_some());
        if has_unit {
            Kind::Ranges
        } else {
            self.tally.kind()
        }
    }

    /// The first anchor's column that names no unit.
    fn unitless(&self) -> Option<Column> {
        let mut columns = self.columns.iter().map(|it| it.0);
        columns.find(|column| column.unit.is_none())
    }

    /// Turns the values of `samples` into readings of `kind`, if the table can hold those.
    fn settle(&mut self, table: &Table, kind: Kind, samples: &mut [Sample]) -> Result<()> {
        match kind {
            Kind::Strengths => {
                samples.iter_mut().for_each(take_as_strengths);
                self.tally.first_non_strength.take().map_or(Ok(()), Err)
            }
            // An anchor with no column would count as never heard.
            Kind::Counts | Kind::Mrpl if !self.unlisted.is_empty() => {
                Err(table.header_error(self.no_column()))
            }
            Kind::Counts | Kind::Mrpl => {
                samples.iter_mut().for_each(take_as_codes);
                self.tally.first_non_code.take().map_or(Ok(()), Err)
            }
            Kind::Ranges => {
                // With `d1` to `d4` for the anchors 0 to 3, three columns would go to the wrong anchors.
                let stray = table.header().free().next();
                if let Some((_, name)) = stray.filter(|_| !self.unlisted.is_empty()) {
                    let cause = format!("{}, and `{name}` is no anchor's name", self.no_column());
                    return Err(table.header_error(cause));
                }
                table.check_units_agree(self.columns.iter().map(|it| it.0))?;
                (self.unitless()).map_or(Ok(()), |column| check_metres(table, column, samples))
            }
        }
    }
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

fn take_as_strengths(Sample { observation, .. }: &mut Sample) {
    let link = |&Range { anchor, range_m }| {
        let rssi_dbm = heard_dbm(range_m).ok()??;
        Some(LinkStrength { anchor, rssi_dbm })
    };
    let values = observation.readings.ranges().unwrap_or_default();
    let links = values.iter().filter_map(link).collect();
    observation.readings = Readings::Strengths(Strengths { links, cut: false });
}

fn take_as_codes(sample: &mut Sample) {
    let readings = &mut sample.observation.readings;
    if let Readings::Ranges(values) = readings {
        let link = |&Range { anchor, range_m }| mrpl(range_m).map(|mrpl| LinkMrpl { anchor, mrpl });
        *readings = Readings::Mrpl(values.iter().filter_map(link).collect());
    }
}
