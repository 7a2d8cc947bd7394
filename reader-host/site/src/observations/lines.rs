//! Reads a table of observations line by line, as another program writes it.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use plils_engine::{Kind, Sample};

use super::assembler::Part;
use super::labels::{LabelColumns, Truth};
use super::rows::{ANCHOR, LongTable};
use super::wide::WideTable;
use super::{EXPECTED_HEADER, Roster, Scope, has_measurement, is_whole_header, is_wide};
use crate::config::without_identity_keys;
use crate::header::Header;
use crate::table::{MAX_TITLE_LINES, Table};

enum Shape {
    Long(Box<LongTable>),
    Wide(Box<WideTable>),
}

/// Gives each group of rows as soon as it is known to be complete. It does no I/O.
///
/// In a table with a row for each anchor, that is once every anchor has had its row, or when another
/// time or a blank line follows. Without times, it is also when an anchor comes again.
pub struct LineReader<'a> {
    pub(super) origin: &'a Path,
    roster: Roster,
    usable: Vec<Kind>,
    /// The lines above the header.
    title: String,
    table: Option<(Table<'a>, Shape)>,
}

impl<'a> LineReader<'a> {
    /// Errors name `origin`. Where values could be of several kinds, the caller can use those that
    /// `is_usable`.
    pub fn new(origin: &'a Path, scope: Scope, is_usable: impl Fn(Kind) -> bool) -> Self {
        let of_wide_tables = [Kind::Mrpl, Kind::Ranges, Kind::Strengths].into_iter();
        Self {
            origin,
            roster: Roster::of(scope),
            usable: of_wide_tables.filter(|&kind| is_usable(kind)).collect(),
            title: String::new(),
            table: None,
        }
    }

    /// Takes the line with this number, and gives what it completes.
    pub fn read(&mut self, number: usize, line: &str) -> Result<Vec<Part>> {
        let line = line.trim_start_matches('\u{feff}');
        let line = line.trim_end_matches(['\r', '\n']);
        let Some((table, shape)) = &mut self.table else {
            return self.find_header(number, line).map(|()| Vec::new());
        };
        let is_blank = line.trim().is_empty();
        let is_row = !is_blank && table.advance_to(number, line)?;
        let samples = match shape {
            Shape::Long(long) if is_row => {
                long.add_row(table, &mut self.roster)?;
                long.take_complete(table, self.roster.names().len())?
            }
            Shape::Long(long) if is_blank => long.take_all(table)?,
            Shape::Wide(wide) if is_row => {
                vec![wide.read_settled(table, &mut self.roster, &self.usable)?]
            }
            Shape::Long(_) | Shape::Wide(_) => Vec::new(),
        };
        Ok(shape.parts(samples))
    }

    /// Takes a line that must be the header.
    pub(super) fn read_header(&mut self, number: usize, line: &str) -> Result<()> {
        self.find_header(number, line)?;
        ensure!(
            self.table.is_some(),
            "{}, line {number}: the keys are {:.80}; expected {EXPECTED_HEADER}",
            self.origin.display(),
            without_identity_keys(line)
        );
        Ok(())
    }

    fn find_header(&mut self, number: usize, line: &str) -> Result<()> {
        let roster = &mut self.roster;
        let is_header = |header: &Header| {
            let has_anchor = header.free().any(|(_, name)| roster.get(name).is_some());
            is_whole_header(header)
                || header.has(&ANCHOR) && has_measurement(header)
                || roster.is_listed_by(header)
                || has_anchor && !LabelColumns::candidates(header).is_empty()
        };
        let Some(mut table) = Table::of_line(self.origin, &self.title, number, line, is_header)?
        else {
            self.title.extend([line, "\n"]);
            return match self.title.lines().count() {
                ..MAX_TITLE_LINES => Ok(()),
                _ => self.refuse_title(),
            };
        };
        let shape = if is_wide(table.header(), roster) {
            Shape::Wide(WideTable::begin(&mut table, Truth::Ignored, roster)?.into())
        } else {
            Shape::Long(LongTable::begin(&mut table, Truth::Ignored)?.into())
        };
        self.table = Some((table, shape));
        Ok(())
    }

    fn refuse_title(&self) -> Result<()> {
        if self.title.trim().is_empty() {
            bail!("{}: it is empty", self.origin.display());
        }
        Table::find(self.origin, &self.title, EXPECTED_HEADER, |_| false).map(drop)
    }

    /// Gives the last parts, and what the user should know about the table.
    pub fn finish(mut self) -> Result<(Vec<Part>, Vec<String>)> {
        let Some((mut table, mut shape)) = self.table.take() else {
            return self.refuse_title().map(|()| Default::default());
        };
        let samples = match &mut shape {
            Shape::Long(long) => {
                long.note_newer(&mut table);
                long.take_all(&table)?
            }
            Shape::Wide(_) => Vec::new(),
        };
        Ok((shape.parts(samples), table.finish().0))
    }
}

impl Shape {
    fn parts(&self, samples: Vec<Sample>) -> Vec<Part> {
        let is_whole_scan = match self {
            Self::Long(long) => !long.may_hold_pieces_of_scans(),
            Self::Wide(_) => true,
        };
        let part = |sample| Part {
            sample,
            is_whole_scan,
        };
        samples.into_iter().map(part).collect()
    }
}
