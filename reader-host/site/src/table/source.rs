//! Where a table's rows come from: a whole text, or lines that are handed over as they arrive.

use std::collections::VecDeque;
use std::io::Read;

use anyhow::{Result, ensure};
use csv::StringRecord;

use crate::disk::line_at;
use crate::header::Header;

/// A quote that follows a separator and a space is not one to the CSV parser.
pub(super) fn cell_text(cell: &str) -> &str {
    let trimmed = cell.trim();
    let quoted = trimmed
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'));
    quoted.filter(|_| cell.starts_with(' ')).unwrap_or(trimmed)
}

/// `line` as a header whose names have `separator` between them.
pub(super) fn header_of(line: &str, separator: u8) -> Result<Header> {
    let mut row = StringRecord::new();
    Rows::new(line.as_bytes(), separator).read(&mut row)?;
    // NumPy and gnuplot write the header as a comment.
    let names = row.iter().skip_while(|&it| separator == b' ' && it == "#");
    Ok(Header::new(
        names.map(|it| cell_text(it).to_owned()).collect(),
    ))
}

pub(super) struct Rows<R> {
    reader: csv::Reader<R>,
    is_aligned_by_spaces: bool,
}

impl<R: Read> Rows<R> {
    fn new(bytes: R, separator: u8) -> Self {
        let mut builder = csv::ReaderBuilder::new();
        builder
            .delimiter(separator)
            .has_headers(false)
            .flexible(true);
        Self {
            reader: builder.from_reader(bytes),
            is_aligned_by_spaces: separator == b' ',
        }
    }

    fn read(&mut self, row: &mut StringRecord) -> Result<bool> {
        let is_read = self.reader.read_record(row)?;
        if self.is_aligned_by_spaces {
            let position = row.position().cloned();
            *row = row.iter().filter(|cell| !cell.is_empty()).collect();
            row.set_position(position);
        }
        Ok(is_read)
    }
}

pub(super) enum Source<'a> {
    Text {
        text: &'a str,
        header_offset: usize,
        rows: Rows<&'a [u8]>,
    },
    Lines {
        header_line: usize,
        line: usize,
        rows: Rows<VecDeque<u8>>,
    },
}

impl<'a> Source<'a> {
    /// The first row that it gives is the header.
    pub fn of_text(text: &'a str, header_offset: usize, separator: u8) -> Self {
        Self::Text {
            text,
            header_offset,
            rows: Rows::new(&text.as_bytes()[header_offset..], separator),
        }
    }

    pub fn of_lines(header_line: usize, separator: u8) -> Self {
        Self::Lines {
            header_line,
            line: header_line,
            rows: Rows::new(VecDeque::new(), separator),
        }
    }

    /// Reads the next row of a text. Returns `false` at its end.
    pub fn read(&mut self, row: &mut StringRecord) -> Result<bool> {
        match self {
            Self::Text { rows, .. } => rows.read(row),
            Self::Lines { .. } => Ok(false),
        }
    }

    /// Reads the line with this number, which is not blank and has lost its ending.
    pub fn read_line(&mut self, number: usize, text: &str, row: &mut StringRecord) -> Result<()> {
        let Self::Lines { line, rows, .. } = self else {
            unreachable!("a table of a whole text is given no lines");
        };
        *line = number;
        ensure!(
            !text.contains(['\r', '\n']),
            "each row must end with a line feed"
        );
        rows.reader.get_mut().extend(text.bytes().chain([b'\n']));
        rows.read(row)?;
        let has_swallowed_end = row.iter().any(|cell| cell.ends_with('\n'));
        ensure!(!has_swallowed_end, "a quote is not closed");
        Ok(())
    }

    pub fn header_line(&self) -> usize {
        match *self {
            Self::Text {
                text,
                header_offset,
                ..
            } => line_at(text, header_offset),
            Self::Lines { header_line, .. } => header_line,
        }
    }

    /// The number of the line on which `row`, the last that was read, starts.
    pub fn line_of(&self, row: &StringRecord) -> usize {
        match *self {
            Self::Text {
                text,
                header_offset,
                ..
            } => {
                // A record's position is the end of the one before it.
                let after = header_offset + row.position().map_or(0, |at| at.byte() as usize);
                let rest = text[after..].trim_start_matches(['\r', '\n']);
                line_at(text, text.len() - rest.len())
            }
            Self::Lines { line, .. } => line,
        }
    }
}
