//! The times of observations, as loggers and spreadsheets write them.

use std::collections::HashMap;

use anyhow::Result;
use jiff::Timestamp;
use jiff::civil::{Date, Time};
use plils_engine::{Observation, Sample, Tag, quantile};

use crate::header::{Column, Field};
use crate::table::Table;
use crate::units::{self, DAY_S, TIMES};

/// The day on which 1970 began, as spreadsheets count.
const DAY_OF_1970: f64 = 25_569.0;
/// `03/04/2025` is not among them, since it may be in March or in April.
const DATE_FORMATS: [&str; 3] = ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y"];
const CLOCK_FORMATS: [&str; 3] = ["%H:%M:%S%.f", "%I:%M:%S%.f %p", "%H:%M"];

pub(super) static TIME: Field = Field::new(
    "time_s",
    "(?:unix|epoch|elapsed|date)?(?:t|ts|time|timestamp|stamp)|epoch|elapsed",
    TIMES,
);
static DATE: Field = Field::plain("date");

/// A table's column of times.
pub(super) struct TimeColumn {
    pub column: Column,
    date: Option<Column>,
    /// The one date, of those that cannot be read, that a file may have.
    unread_date: Option<String>,
    /// The last time of day that had no date, counted from the file's first midnight.
    last_s: f64,
}

impl TimeColumn {
    pub fn find(table: &mut Table) -> Result<Option<Self>> {
        Ok(table.optional(&TIME)?.map(|column| Self {
            column,
            date: table.header().find(&DATE).first().copied(),
            unread_date: None,
            last_s: 0.0,
        }))
    }

    /// The current row's time, if it has one.
    pub fn read(&mut self, table: &mut Table) -> Result<Option<f64>> {
        match table.cell(self.column) {
            "" => Ok(None),
            cell if cell.contains(':') => {
                self.date.inspect(|&date| table.take(date));
                self.clock_s(table).map(Some)
            }
            _ => {
                let value = table.number(self.column)?;
                let since_1970_s = units::since_1970_s(value);
                let since_1970_s = since_1970_s.filter(|_| self.column.unit.is_none());
                Ok(Some(since_1970_s.unwrap_or(value)))
            }
        }
    }

    /// Seconds since 1970, or else since midnight. Only the steps matter, so a time with no zone is
    /// taken as UTC.
    fn clock_s(&mut self, table: &Table) -> Result<f64> {
        let cell = table.cell(self.column);
        if let Ok(time) = cell.parse::<Timestamp>() {
            return Ok(time.as_duration().as_secs_f64());
        }
        let (date, clock) = match cell.split_once([' ', 'T']) {
            Some((date, clock)) if !date.contains(':') => (date, clock.trim_start()),
            _ => (self.date.map_or("", |date| table.cell(date)), cell),
        };
        let clock =
            (CLOCK_FORMATS.iter()).find_map(|it| Time::strptime(it, clock.replace(',', ".")).ok());
        let clock = clock.ok_or_else(|| {
            let complaint = "but must be a number, or a time like 2026-03-01 14:05:09.250";
            table.cell_error(self.column, complaint)
        })?;
        let clock_s = Time::MIN.duration_until(clock).as_secs_f64();
        if date.is_empty() {
            // Its day is the one that puts it nearest to the row before.
            let days = ((self.last_s - clock_s) / DAY_S).round().max(0.0);
            self.last_s = clock_s + days * DAY_S;
            return Ok(self.last_s);
        }
        // A year of two digits could as well be the day.
        let mut dates = (DATE_FORMATS.iter()).filter_map(|it| Date::strptime(it, date).ok());
        if let Some(date) = dates.find(|date| date.year() >= 1970) {
            return Ok(Date::constant(1970, 1, 1)
                .duration_until(date)
                .as_secs_f64()
                + clock_s);
        }
        match self.unread_date.get_or_insert_with(|| date.to_owned()) {
            first if first == date => Ok(clock_s),
            first => Err(table.error(format!(
                "the dates `{first:.20}` and `{date:.20}` are in a form that puts the day first in \
                 some countries and second in others; write dates like 2026-03-01"
            ))),
        }
    }

    /// Corrects the times that were read, if together they show that they are a spreadsheet's days.
    pub fn finish(&self, table: &mut Table, samples: &mut [Sample]) {
        let times = samples.iter().filter_map(|it| it.observation.time_s);
        if self.column.unit.is_none() && units::are_spreadsheet_days(times.collect()) {
            table.assume(self.column, "a spreadsheet's days");
            for time in samples.iter_mut().flat_map(|it| &mut it.observation.time_s) {
                *time = to_microseconds((*time - DAY_OF_1970) * DAY_S);
            }
        }
    }
}

/// A stamp in whole seconds or minutes is shared by many rounds of a tag. They are spread over the
/// time until its next stamp, or else a filter would take a moving tag to be in all those places at
/// once. Before a pause they keep the tag's usual period, which failing any other is `period_s`.
pub fn spread_shared_times<'a>(
    observations: impl IntoIterator<Item = &'a mut Observation>,
    period_s: f64,
) {
    let mut times_by_tag = HashMap::<&Tag, Vec<&mut f64>>::new();
    for Observation { tag, time_s, .. } in observations {
        times_by_tag.entry(tag).or_default().extend(time_s);
    }
    for times_s in times_by_tag.values_mut() {
        let runs: Vec<_> = times_s.chunk_by(|a, b| a == b).collect();
        let periods_s = (runs.windows(2)).map(|it| (*it[1][0] - *it[0][0]) / it[0].len() as f64);
        let mut periods_s: Vec<_> = periods_s.filter(|&it| it > 0.0).collect();
        let period_s = quantile(&mut periods_s, 0.5).unwrap_or(period_s);
        let mut runs = times_s.chunk_by_mut(|a, b| a == b).peekable();
        while let Some(run) = runs.next() {
            let gap_s = runs.peek().map(|next| *next[0] - *run[0]);
            let gap_s = gap_s.filter(|&gap_s| gap_s > 0.0).unwrap_or(f64::INFINITY);
            let step_s = period_s.min(gap_s / run.len() as f64);
            for (time_s, steps) in run.iter_mut().zip(0_u32..).skip(1) {
                **time_s = to_microseconds(**time_s + f64::from(steps) * step_s);
            }
        }
    }
}

/// Rounds a time, since sums of tenths would print with sixteen digits.
pub fn to_microseconds(time_s: f64) -> f64 {
    let rounded_s = (time_s * 1e6).round() / 1e6;
    if rounded_s.is_finite() {
        rounded_s
    } else {
        time_s
    }
}
