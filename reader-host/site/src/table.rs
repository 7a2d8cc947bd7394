//! CSV tables as people save them, with errors that name the file and line.
//!
//! The header may lie below a title, and be separated by commas, semicolons, tabs, bars or spaces.
//! Empty rows are passed over. Whatever else is passed over or assumed goes into the [`Notes`].

mod source;

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::Path;

use anyhow::{Error, Result, anyhow, bail};
use csv::StringRecord;

use self::source::{Source, cell_text, header_of};
use crate::config::without_identity_keys;
use crate::disk::line_at;
use crate::header::{Column, Field, Header};
use crate::number::{NumberError, NumberReader};
use crate::spreadsheet;
use crate::units::{self, Unit};

/// Spaces are tried on no line until the others have failed on all, since titles are full of them.
const SEPARATORS: [&[u8]; 2] = [b",;\t|", b" "];
/// How far down the header is looked for.
pub const MAX_TITLE_LINES: usize = 50;
/// The longest name of a tag or an anchor.
pub const MAX_NAME_BYTES: usize = 200;
/// What a row starts with if it sums up the others.
const SUMMARIES: [&str; 9] = [
    "total",
    "totals",
    "subtotal",
    "grand total",
    "sum",
    "average",
    "mean",
    "summe",
    "gesamt",
];
/// What programs write where there is no number.
const BLANKS: [&str; 11] = [
    "", "nan", "inf", "infinity", "∞", "na", "n/a", "#n/a", "null", "none", "–",
];

static UNIT: Field = Field::new("unit", "units|(?:range|distance|length)units?", &[]);

/// What the user should know about a file that was read.
#[derive(Debug, Default)]
#[must_use]
pub struct Notes(pub Vec<String>);

impl Notes {
    /// Every command shows the log.
    pub fn log(self) {
        for note in self.0 {
            tracing::warn!("{note}");
        }
    }
}

/// A cursor over a table's rows. It starts on the header.
pub struct Table<'a> {
    path: &'a Path,
    source: Source<'a>,
    separator: u8,
    header: Header,
    row: StringRecord,
    numbers: NumberReader,
    /// For each column, whether any row has had something in it.
    is_filled: Vec<bool>,
    /// The columns that name no unit, each with what it is taken for.
    assumed: Vec<(Column, String)>,
    /// The column that gives each row's unit of length.
    unit_column: Option<Column>,
    /// A unit of length other than the metre, which the title or that column has named.
    other_unit: Option<&'static str>,
    /// A row that names something in this column is no summary.
    key: Option<Column>,
    has_summary: bool,
    notes: Notes,
}

impl<'a> Table<'a> {
    /// Finds the first line that `is_header`. `expected` describes it for the error.
    pub fn find(
        path: &'a Path,
        text: &'a str,
        expected: &str,
        is_header: impl Fn(&Header) -> bool,
    ) -> Result<Self> {
        for separators in SEPARATORS {
            let mut header_offset = 0;
            for line in text.split_inclusive(['\n', '\r']).take(2 * MAX_TITLE_LINES) {
                for &separator in separators {
                    let header = header_of(line, separator)?;
                    if is_header(&header) {
                        let source = Source::of_text(text, header_offset, separator);
                        let title = &text[..header_offset];
                        let mut table = Self::new(path, title, header, separator, source);
                        table.source.read(&mut table.row)?;
                        return Ok(table);
                    }
                }
                header_offset += line.len();
            }
        }
        let rest = text.trim_start();
        let Some(first) = rest.split_terminator(['\n', '\r']).next() else {
            bail!("{}: the file is empty", path.display());
        };
        bail!(
            "{}, line {}: no header found in `{:.80}` or below it; expected {expected}",
            path.display(),
            line_at(text, text.len() - rest.len()),
            without_identity_keys(first).replace(char::is_control, " ")
        )
    }

    /// Begins a table whose rows come through [`Self::advance_to`], if `line` is its header.
    pub fn of_line(
        path: &'a Path,
        title: &str,
        number: usize,
        line: &str,
        is_header: impl Fn(&Header) -> bool,
    ) -> Result<Option<Self>> {
        for separator in SEPARATORS.concat() {
            let header = header_of(line, separator)?;
            if is_header(&header) {
                let source = Source::of_lines(number, separator);
                return Ok(Some(Self::new(path, title, header, separator, source)));
            }
        }
        Ok(None)
    }

    fn new(path: &'a Path, title: &str, header: Header, separator: u8, source: Source<'a>) -> Self {
        Self {
            path,
            source,
            separator,
            is_filled: vec![false; header.width()],
            unit_column: header.find(&UNIT).first().copied(),
            other_unit: units::other_length_in(title),
            header,
            row: StringRecord::new(),
            numbers: NumberReader::default(),
            assumed: Vec::new(),
            key: None,
            has_summary: false,
            notes: Notes::default(),
        }
    }

    pub fn header(&self) -> &Header {
        &self.header
    }

    /// Notes that `column` is read.
    pub fn take(&mut self, column: Column) {
        self.header.take(column);
    }

    /// Keeps the rows that name something in `column`, though they start like a summary.
    pub fn know_rows_by(&mut self, column: Column) {
        self.key = Some(column);
    }

    /// Takes every column that could be `field`'s.
    pub fn take_all(&mut self, field: &Field) -> Vec<Column> {
        let columns = self.header.find(field);
        columns.iter().for_each(|&column| self.take(column));
        columns
    }

    /// Takes the column of `field`, if there is one.
    pub fn optional(&mut self, field: &Field) -> Result<Option<Column>> {
        let (name, columns) = (field.name, self.take_all(field));
        match columns[..] {
            [] => Ok(None),
            [column] => {
                if column.unit.is_none() && field.is_measured() {
                    self.assume(column, &format!("`{name}`"));
                }
                Ok(Some(column))
            }
            _ => Err(self.header_error(format!(
                "there are two columns `{name}`, or that could be it ({}); give that name to the \
                 right one alone",
                self.header.list(columns)
            ))),
        }
    }

    /// Notes what a column that names no unit is taken for.
    pub fn assume(&mut self, column: Column, meaning: &str) {
        let assumption = format!("`{}` as {meaning}", self.header.name(column));
        self.assumed.retain(|(other, _)| *other != column);
        self.assumed.push((column, assumption));
    }

    /// Refuses lengths that belong together, if one names no unit and another is not in metres.
    pub fn check_units_agree(
        &self,
        mut columns: impl Iterator<Item = Column> + Clone,
    ) -> Result<()> {
        let unnamed = columns.clone().find(|it| it.unit.is_none());
        let not_metres = columns.find(|it| it.unit.is_some_and(|unit| unit != Unit::BASE));
        let Some((unnamed, other)) = unnamed.zip(not_metres) else {
            return Ok(());
        };
        let [unnamed, other] = [unnamed, other].map(|it| self.header.name(it));
        Err(self.header_error(format!(
            "`{other}` is not in metres, and `{unnamed}` names no unit; add one, as in `{unnamed} (m)`"
        )))
    }

    /// Refuses to take a `column` of lengths for metres, if the file has spoken of another unit.
    pub fn check_no_other_unit(&self, column: Column) -> Result<()> {
        let (None, Some(unit)) = (column.unit, self.other_unit) else {
            return Ok(());
        };
        let name = self.header.name(column);
        Err(self.header_error(format!(
            "`{name}` names no unit, and the title or a column speaks of {unit}; name the units in \
             the header, as in `{name} ({unit})` or `{name} (m)`"
        )))
    }

    /// Takes the column of `field`.
    pub fn required(&mut self, field: &Field) -> Result<Column> {
        self.optional(field)?.ok_or_else(|| {
            let (name, columns) = (field.name, self.header.list_all());
            self.header_error(format!("the header has no column `{name}` among {columns}"))
        })
    }

    /// Moves to the next row with anything in it. Returns `false` at the end.
    pub fn advance(&mut self) -> Result<bool> {
        while self.source.read(&mut self.row)? {
            if self.admit_row()? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Moves to a line that is not blank. Returns `false` if it is to be passed over.
    pub fn advance_to(&mut self, number: usize, line: &str) -> Result<bool> {
        let outcome = self.source.read_line(number, line, &mut self.row);
        outcome.map_err(|cause| self.error(cause))?;
        self.admit_row()
    }

    fn admit_row(&mut self) -> Result<bool> {
        let cells = self.row.iter().map(cell_text).enumerate();
        let mut filled = cells.filter(|(_, cell)| !cell.is_empty()).peekable();
        let Some(&(index, first)) = filled.peek() else {
            return Ok(false);
        };
        let label = first.trim_end_matches(':');
        if SUMMARIES.iter().any(|it| it.eq_ignore_ascii_case(label))
            && self.filled(self.key).is_none_or(|key| key.index == index)
        {
            if !std::mem::replace(&mut self.has_summary, true) {
                let note = self.error(format!("the row `{first}` is passed over as a summary"));
                self.notes.0.push(note.to_string());
            }
            return Ok(false);
        }
        for (index, _) in filled {
            let Some(is_filled) = self.is_filled.get_mut(index) else {
                return Err(self.error(
                    "the row has more cells than the header; if its numbers have decimal \
                         commas, separate the cells with semicolons",
                ));
            };
            *is_filled = true;
        }
        let unit = || units::other_length(self.cell(self.unit_column?).trim_end_matches('.'));
        self.other_unit = self.other_unit.or_else(unit);
        Ok(true)
    }

    /// Adds a remark about the file as a whole.
    pub fn note(&mut self, remark: impl Display) {
        let note = format!("{}: {remark}", self.path.display());
        (self.notes.0).push(without_identity_keys(&note).into_owned());
    }

    /// What the user should know, once all rows have been read.
    pub fn finish(mut self) -> Notes {
        if !self.assumed.is_empty() {
            let assumed: Vec<_> = self.assumed.iter().map(|it| it.1.as_str()).collect();
            let assumed = assumed.join(", ");
            self.note(format!("no unit is named, so Plils reads {assumed}"));
        }
        let unread = self.header.free().map(|(column, _)| column);
        let unread = self
            .header
            .list(unread.filter(|it| self.is_filled[it.index]));
        if !unread.is_empty() {
            self.note(format!("these columns are not read: {unread}"));
        }
        self.notes
    }

    /// An error about the current row.
    pub fn error(&self, cause: impl Display) -> Error {
        self.error_at(self.source.line_of(&self.row), cause)
    }

    /// An error about the header.
    pub fn header_error(&self, cause: impl Display) -> Error {
        self.error_at(self.source.header_line(), cause)
    }

    fn error_at(&self, line: usize, cause: impl Display) -> Error {
        let cause = cause.to_string();
        let cause = without_identity_keys(&cause);
        anyhow!("{}, line {line}: {cause}", self.path.display())
    }

    /// An error that quotes a cell and goes on with `complaint`.
    pub fn cell_error(&self, column: Column, complaint: impl Display) -> Error {
        let name = self.header.name(column);
        match self.cell(column) {
            "" => self.error(format!("`{name}` is empty, {complaint}")),
            cell => self.error(format!("`{name}` is `{cell:.40}`, {complaint}")),
        }
    }

    /// The cell, without the spaces around it.
    pub fn cell(&self, column: Column) -> &str {
        cell_text(self.row.get(column.index).unwrap_or_default())
    }

    /// `column`, if there is such a column and its cell is not empty.
    pub fn filled(&self, column: Option<Column>) -> Option<Column> {
        column.filter(|&column| !self.cell(column).is_empty())
    }

    /// `column`, if there is such a column and its cell does not say that nothing was measured.
    pub fn measured(&self, column: Option<Column>) -> Option<Column> {
        column.filter(|&column| {
            let cell = self.cell(column).trim_start_matches(['-', '+']);
            !BLANKS.iter().any(|blank| blank.eq_ignore_ascii_case(cell))
        })
    }

    /// The name of a tag or an anchor, which may be empty.
    pub fn name(&self, column: Column) -> Result<&str> {
        let name = spreadsheet::unescape(self.cell(column));
        if name.len() > MAX_NAME_BYTES || name.contains(['\n', '\r']) {
            let complaint = format!("but a name is one line of at most {MAX_NAME_BYTES} bytes");
            return Err(self.cell_error(column, complaint));
        }
        Ok(name)
    }

    /// A finite number, in metres or seconds if the column has a unit.
    pub fn number(&mut self, column: Column) -> Result<f64> {
        let cell = cell_text(self.row.get(column.index).unwrap_or_default());
        let unit = column.unit.unwrap_or(Unit::BASE);
        // Semicolons go with decimal commas, so the other mark may be grouping digits.
        let grouping = if self.separator == b';' { '.' } else { ',' };
        let may_be_thousands = cell.split_once(grouping).is_some_and(|(whole, rest)| {
            (1..=3).contains(&whole.trim_start_matches(['-', '0']).len())
                && rest.len() == 3
                && rest.bytes().all(|it| it.is_ascii_digit())
        });
        let complaint = match self.numbers.read(cell) {
            Ok(_) if may_be_thousands && [Unit::CENTI, Unit::MILLI].contains(&unit) => {
                "which may mean thousands or a fraction; save the file with no thousands separators"
            }
            Ok(value) => return Ok(unit.convert(value)),
            Err(NumberError::NotANumber) => "but must be a number",
            Err(NumberError::MixedMarks) => {
                "but earlier numbers have the other decimal mark; use points or commas \
                 throughout, with no thousands separators"
            }
        };
        Err(self.cell_error(column, complaint))
    }

    /// A whole number within `range`.
    pub fn whole(&mut self, column: Column, range: RangeInclusive<u16>) -> Result<u16> {
        let value = match self.cell(column).parse() {
            Ok(plain) => Some(plain),
            Err(_) => {
                let value = self.number(column)?;
                Some(value as u16).filter(|&whole| f64::from(whole) == value)
            }
        };
        value.filter(|value| range.contains(value)).ok_or_else(|| {
            let (least, most) = range.into_inner();
            self.cell_error(
                column,
                format!("but must be a whole number from {least} to {most}"),
            )
        })
    }
}
