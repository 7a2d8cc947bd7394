//! CSV tables as people save them, with errors that name the file and line.
//!
//! The header may lie below a title, use any letter case and punctuation, and be separated by
//! commas, semicolons or tabs. Empty rows and unknown columns are passed over.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::Path;

use anyhow::{Error, Result, anyhow, bail};
use csv::StringRecord;
use plils_engine::Polygon;

use super::disk::line_at;
use super::number::{NumberError, NumberReader};
use super::spreadsheet;

const SEPARATORS: [u8; 3] = [b',', b';', b'\t'];
/// How far down the header is looked for.
const MAX_TITLE_LINES: usize = 50;
/// The longest name of a tag or an anchor.
pub const MAX_NAME_BYTES: usize = 200;

/// A column's place in the header.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Column(usize);

/// The names of a table's columns.
pub struct Header(StringRecord);

impl Header {
    /// Every column that has a name, with the name as written.
    pub fn columns(&self) -> impl Iterator<Item = (Column, &str)> {
        let names = self.0.iter().map(cell_text).enumerate();
        names.filter_map(|(index, name)| (!name.is_empty()).then_some((Column(index), name)))
    }

    /// Whether there is a column `name`.
    pub fn has(&self, name: &str) -> bool {
        self.columns().any(|(_, written)| spells(written, name))
    }
}

/// Whether `written` is `name` in some spelling: `X (m)` is `x_m`.
pub fn spells(written: &str, name: &str) -> bool {
    fn letters(text: &str) -> impl Iterator<Item = char> {
        let letters = text.chars().filter(|letter| letter.is_alphanumeric());
        letters.flat_map(char::to_lowercase)
    }
    letters(written).eq(letters(name))
}

/// A quote that follows a separator and a space is not one to the CSV parser.
fn cell_text(cell: &str) -> &str {
    let trimmed = cell.trim();
    let quoted = trimmed
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'));
    quoted.filter(|_| cell.starts_with(' ')).unwrap_or(trimmed)
}

fn csv_reader(text: &str, separator: u8) -> csv::Reader<&[u8]> {
    let mut builder = csv::ReaderBuilder::new();
    builder
        .delimiter(separator)
        .has_headers(false)
        .flexible(true);
    builder.from_reader(text.as_bytes())
}

/// A cursor over a table's rows. It starts on the header.
pub struct Table<'a> {
    path: &'a Path,
    text: &'a str,
    header: Header,
    header_offset: usize,
    reader: csv::Reader<&'a [u8]>,
    row: StringRecord,
    numbers: NumberReader,
}

impl<'a> Table<'a> {
    /// Finds the first line that `is_header`. `expected` describes it for the error.
    pub fn find(
        path: &'a Path,
        text: &'a str,
        expected: &str,
        is_header: impl Fn(&Header) -> bool,
    ) -> Result<Self> {
        let mut header_offset = 0;
        for line in text.split_inclusive(['\n', '\r']).take(2 * MAX_TITLE_LINES) {
            for separator in SEPARATORS {
                let mut names = StringRecord::new();
                csv_reader(line, separator).read_record(&mut names)?;
                let header = Header(names);
                if is_header(&header) {
                    let mut table = Self {
                        path,
                        text,
                        header,
                        header_offset,
                        reader: csv_reader(&text[header_offset..], separator),
                        row: StringRecord::new(),
                        numbers: NumberReader::default(),
                    };
                    table.reader.read_record(&mut table.row)?;
                    return Ok(table);
                }
            }
            header_offset += line.len();
        }
        if text.trim().is_empty() {
            bail!("{}: the file is empty", path.display());
        }
        bail!(
            "{}, line 1: no header found; expected {expected}",
            path.display()
        )
    }

    pub fn header(&self) -> &Header {
        &self.header
    }

    /// The column `name`, if there is one.
    pub fn optional(&self, name: &str) -> Result<Option<Column>> {
        let mut found = self
            .header
            .columns()
            .filter(|(_, written)| spells(written, name));
        match (found.next(), found.next()) {
            (_, Some(_)) => Err(self.error(format!("there are two columns `{name}`"))),
            (first, None) => Ok(first.map(|(column, _)| column)),
        }
    }

    /// The column `name`.
    pub fn required(&self, name: &str) -> Result<Column> {
        let missing = || self.error(format!("the header has no column `{name}`"));
        self.optional(name)?.ok_or_else(missing)
    }

    /// Moves to the next row with anything in it. Returns `false` at the end.
    pub fn advance(&mut self) -> Result<bool> {
        let filled = |cell: &str| !cell.trim().is_empty();
        while self.reader.read_record(&mut self.row)? {
            if self.row.iter().skip(self.header.0.len()).any(filled) {
                return Err(self.error(
                    "the row has more cells than the header; if its numbers have decimal commas, \
                     separate the cells with semicolons",
                ));
            }
            if self.row.iter().any(filled) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// An error about the current row.
    pub fn error(&self, cause: impl Display) -> Error {
        // A record's position is the end of the one before it.
        let after = self.header_offset + self.row.position().map_or(0, |at| at.byte() as usize);
        let rest = self.text[after..].trim_start_matches(['\r', '\n']);
        self.error_at(self.text.len() - rest.len(), cause)
    }

    /// An error about the header.
    pub fn header_error(&self, cause: impl Display) -> Error {
        self.error_at(self.header_offset, cause)
    }

    fn error_at(&self, offset: usize, cause: impl Display) -> Error {
        let line = line_at(self.text, offset);
        anyhow!("{}, line {line}: {cause}", self.path.display())
    }

    /// An error that quotes a cell and goes on with `complaint`.
    pub fn cell_error(&self, column: Column, complaint: impl Display) -> Error {
        let name = cell_text(&self.header.0[column.0]);
        match self.cell(column) {
            "" => self.error(format!("`{name}` is empty, {complaint}")),
            cell => self.error(format!("`{name}` is `{cell:.40}`, {complaint}")),
        }
    }

    /// The cell, without the spaces around it.
    pub fn cell(&self, column: Column) -> &str {
        cell_text(self.row.get(column.0).unwrap_or_default())
    }

    /// `column`, if there is such a column and its cell is not empty.
    pub fn filled(&self, column: Option<Column>) -> Option<Column> {
        column.filter(|&column| !self.cell(column).is_empty())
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

    /// A finite number.
    pub fn number(&mut self, column: Column) -> Result<f64> {
        let cell = cell_text(self.row.get(column.0).unwrap_or_default());
        self.numbers.read(cell).map_err(|error| {
            let complaint = match error {
                NumberError::NotANumber => "but must be a number",
                NumberError::MixedMarks => {
                    "but earlier numbers have the other decimal mark; use points or commas \
                     throughout, with no thousands separators"
                }
            };
            self.cell_error(column, complaint)
        })
    }

    /// A position along one axis.
    pub fn coordinate_m(&mut self, column: Column) -> Result<f64> {
        let value_m = self.number(column)?;
        if value_m.abs() > Polygon::MAX_COORDINATE_M {
            let complaint = format!("which is beyond {} m", Polygon::MAX_COORDINATE_M);
            return Err(self.cell_error(column, complaint));
        }
        Ok(value_m)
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
