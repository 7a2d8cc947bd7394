//! Tables with a row for each anchor, whose rows are gathered into observations.

use std::collections::{BTreeSet, HashMap, VecDeque};

use anyhow::Result;
use plils_engine::{AnchorId, Range, Readings, Sample, Tag, Window};

use super::labels::{LabelColumns, Truth};
use super::measurements::Measurements;
use super::rounds;
use super::times::TIME;
use super::{Roster, check_metres, is_placeholder};
use crate::header::{Column, Field};
use crate::table::Table;
use crate::wording::quoted_list;

pub(super) static ANCHOR: Field = Field::new(
    "anchor",
    "(?:anchor|beacon|responder|scanner|gateway)(?:id|name|no|number|index|addr|address)?|id|addr|address|mac|bssid",
    &[],
);

/// Keeps the search for a repeated anchor short. A frame holds 26 or so, a ranging round 64.
const MAX_ROWS_PER_OBSERVATION: usize = 1024;

/// While lines are read, no more tags than this are waited for at one time.
const MOST_OPEN: usize = 20_000;
/// More unknown names than this would not be listed anyway.
const MOST_NEWER: usize = 10_000;

/// A tag, and the bits of a time.
type Label = (Tag, Option<u64>);

fn label_of(Sample { observation, .. }: &Sample) -> Label {
    (
        observation.tag.clone(),
        observation.time_s.map(f64::to_bits),
    )
}

/// How many rows the readings came from, and whether one was `anchor`'s.
fn rows_and_repeat(readings: &Readings, anchor: Option<AnchorId>) -> (usize, bool) {
    match readings {
        Readings::Counts(Window { links, .. }) => (
            links.len(),
            links.iter().any(|link| Some(link.anchor) == anchor),
        ),
        Readings::Mrpl(_) | Readings::Strengths(_) | Readings::Ranges(_) => {
            let repeated = readings.anchors_heard().any(|heard| Some(heard) == anchor);
            (readings.anchors_heard().count(), repeated)
        }
    }
}

/// A round of nothing but such ranges is left whole, for the locator to report.
fn drop_placeholders(sample: &mut Sample, column: Column) {
    let is_measured = |range: &Range| !is_placeholder(column, range.range_m);
    match &mut sample.observation.readings {
        Readings::Ranges(ranges) if ranges.iter().any(is_measured) => ranges.retain(is_measured),
        Readings::Counts(_) | Readings::Mrpl(_) | Readings::Strengths(_) | Readings::Ranges(_) => {}
    }
}

/// The observations of the rows so far. They are numbered in the order of their first rows.
pub(super) struct LongTable {
    anchor_column: Column,
    measurements: Measurements,
    labels: LabelColumns,
    /// The anchors whose rows are passed over.
    newer: BTreeSet<String>,
    /// Each with how many of the layout's anchors have had a row in it.
    open: VecDeque<(Sample, usize)>,
    /// The number of the first of those.
    first: usize,
    /// That of the last row's.
    current: usize,
    /// Those before this one are over, since a later one has taken up the label of one of them.
    over: usize,
    numbers: HashMap<Label, usize>,
    last_taken: Option<Label>,
}

impl LongTable {
    pub fn begin(table: &mut Table, truth: Truth) -> Result<Self> {
        let anchor_column = table.required(&ANCHOR)?;
        table.know_rows_by(anchor_column);
        Ok(Self {
            anchor_column,
            measurements: Measurements::find(table)?,
            labels: LabelColumns::find(table, truth)?,
            newer: BTreeSet::new(),
            open: VecDeque::new(),
            first: 0,
            current: 0,
            over: 0,
            numbers: HashMap::new(),
            last_taken: None,
        })
    }

    /// A column `cut` says of each observation whether it is complete, so it is one already.
    pub fn may_hold_pieces_of_scans(&self) -> bool {
        matches!(self.measurements, Measurements::Strengths { cut: None, .. })
    }

    /// Reads the rest of a file, in which every row needs a time.
    pub fn read_all(mut self, table: &mut Table, roster: &mut Roster) -> Result<Vec<Sample>> {
        let time = self.labels.time.as_ref();
        let time = time.map_or_else(|| table.required(&TIME), |it| Ok(it.column))?;
        while table.advance()? {
            if table.filled(Some(time)).is_none() {
                let complaint = "but it tells which observation the row is part of";
                return Err(table.cell_error(time, complaint));
            }
            self.add_row(table, roster)?;
        }
        self.note_newer(table);
        let mut samples = self.take_all(table)?;
        self.labels.finish(table, &mut samples);
        Ok(samples)
    }

    /// Adds the table's current row to its observation.
    pub fn add_row(&mut self, table: &mut Table, roster: &mut Roster) -> Result<()> {
        let name = table.name(self.anchor_column)?;
        let is_newer =
            !name.is_empty() && roster.is_newer(name, self.measurements.nothing().kind());
        let anchor = match name {
            "" => None,
            _ if is_newer => {
                let has_room = self.newer.len() < MOST_NEWER;
                self.newer.extend(has_room.then(|| name.to_owned()));
                None
            }
            _ => Some(roster.resolve(name).map_err(|cause| table.error(cause))?),
        };
        let row = (self.labels).read(table, roster, self.measurements.nothing())?;
        if is_newer && self.last_taken == Some(label_of(&row)) {
            return Ok(());
        }
        self.find_observation(table, row, anchor)?;
        let (sample, rows) = &mut self.open[self.current - self.first];
        *rows += usize::from(anchor.is_some());
        let readings = &mut sample.observation.readings;
        match rows_and_repeat(readings, anchor) {
            (_, true) => {
                let complaint = "which already has a row with this `time_s` and `tag`";
                Err(table.cell_error(self.anchor_column, complaint))
            }
            (MAX_ROWS_PER_OBSERVATION, _) => {
                let most = MAX_ROWS_PER_OBSERVATION;
                Err(table.error(format!("an observation has at most {most} rows")))
            }
            _ if is_newer => Ok(()),
            _ => self.measurements.add(table, anchor, readings),
        }
    }

    /// Makes the observation that `row` belongs to the current one, and begins it if need be.
    fn find_observation(
        &mut self,
        table: &Table,
        row: Sample,
        anchor: Option<AnchorId>,
    ) -> Result<()> {
        let (label, next) = (label_of(&row), self.first + self.open.len());
        let continues = (self.get(self.current)).is_some_and(|it| label_of(it) == label);
        if !continues {
            self.current = *self.numbers.entry(label.clone()).or_insert(next);
        }
        if let Some(begun) = self.get(self.current) {
            let (rows, comes_again) = rows_and_repeat(&begun.observation.readings, anchor);
            let is_elsewhere = rounds::are_apart(begun, &row);
            // A place that changes with every row is the anchor's.
            let has_moved_on = is_elsewhere && (!continues || rows != 1);
            if self.may_share_time(&row) && (comes_again || has_moved_on) {
                (self.current, self.over) = (next, self.over.max(self.current + 1));
                self.numbers.insert(label, next);
            } else if is_elsewhere {
                return Err(table.error(format!(
                    "an earlier row with this time and tag is {}. Give each point a tag of its \
                     own, and see that x and y are the tag's and not the anchor's",
                    begun.room.as_ref().map_or_else(
                        || format!("at {}", begun.position),
                        |it| format!("in `{it}`")
                    )
                )));
            }
        }
        if self.current == next {
            self.open.push_back((row, 0));
        }
        Ok(())
    }

    fn get(&self, number: usize) -> Option<&Sample> {
        Some(&self.open.get(number.checked_sub(self.first)?)?.0)
    }

    /// A logger's stamp may be too coarse to tell one round from the next.
    fn may_share_time(&self, row: &Sample) -> bool {
        let is_coarse = (self.labels.time.as_ref()).is_some_and(|it| it.column.unit.is_none());
        row.observation.time_s.is_none()
            || is_coarse && !matches!(self.measurements, Measurements::Counts { .. })
    }

    /// Takes out the observations that no later row can add to, at a site with so many `anchors`.
    pub fn take_complete(&mut self, table: &Table, anchors: usize) -> Result<Vec<Sample>> {
        let Some(now_s) = self.get(self.current).map(|it| it.observation.time_s) else {
            return Ok(Vec::new());
        };
        let over = self.over.saturating_sub(self.first);
        let over = over.max(self.open.len().saturating_sub(MOST_OPEN));
        let is_complete = |(sample, rows): &&(Sample, usize)| {
            sample.observation.time_s != now_s || *rows >= anchors
        };
        let complete = self.open.iter().skip(over).take_while(is_complete).count();
        self.take(table, over + complete)
    }

    /// Takes out all observations as they stand.
    pub fn take_all(&mut self, table: &Table) -> Result<Vec<Sample>> {
        self.take(table, self.open.len())
    }

    fn take(&mut self, table: &Table, count: usize) -> Result<Vec<Sample>> {
        let mut samples = Vec::from_iter(self.open.drain(..count).map(|it| it.0));
        for sample in &samples {
            let label = label_of(sample);
            if self.numbers.get(&label) == Some(&self.first) {
                self.numbers.remove(&label);
            }
            (self.first, self.last_taken) = (self.first + 1, Some(label));
        }
        if let Measurements::Ranges(column) = self.measurements {
            (samples.iter_mut()).for_each(|it| drop_placeholders(it, column));
            if column.unit.is_none() {
                check_metres(table, column, &samples)?;
            }
        }
        Ok(samples)
    }

    pub fn note_newer(&self, table: &mut Table) {
        if !self.newer.is_empty() {
            let newer = quoted_list(&self.newer);
            table.note(format!(
                "the model lacks {newer}, whose rows are passed over"
            ));
        }
    }
}
