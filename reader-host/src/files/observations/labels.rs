//! The columns that say who observed, when and where, in every kind of table.

use anyhow::Result;
use jiff::Timestamp;
use jiff::civil::{DateTime, Time};
use jiff::tz::Offset;
use plils_engine::{Observation, Readings, Sample, Tag};

use crate::files::header::{Column, Field, Header};
use crate::files::place::{FLOOR, OF_TAG, OneFloor, PlaceColumns};
use crate::files::table::Table;
use crate::files::units::{self, TIMES};

pub(super) static TIME: Field = Field::new(
    "time_s",
    "(?:unix|epoch|elapsed|date)?(?:t|ts|time|timestamp|stamp)|epoch|elapsed",
    TIMES,
);
static TAG: Field = Field::new("tag", "tag(?:id|name|no|number|addr|address)", &[]);

/// Whether the true positions are needed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Truth {
    Required,
    /// Every sample is put at the origin.
    Ignored,
}

pub(super) struct LabelColumns {
    pub time: Option<Column>,
    tag: Option<Column>,
    truth: Option<PlaceColumns>,
    floor: OneFloor,
    /// Most rows repeat the tag of the row before, and share its allocation.
    last_tag: Tag,
}

impl LabelColumns {
    /// The columns that [`Self::find`] would take.
    pub fn candidates(header: &Header) -> Vec<Column> {
        let fields = [&TIME, &TAG, &FLOOR].into_iter().chain(&OF_TAG);
        fields.flat_map(|field| header.find(field)).collect()
    }

    pub fn find(table: &mut Table, truth: Truth) -> Result<Self> {
        Ok(Self {
            time: table.optional(&TIME)?,
            tag: table.optional(&TAG)?,
            truth: match truth {
                Truth::Required => Some(PlaceColumns::find(table, &OF_TAG)?),
                Truth::Ignored => {
                    OF_TAG.iter().for_each(|axis| _ = table.take_all(axis));
                    None
                }
            },
            floor: OneFloor::of_observations(table),
            last_tag: "".into(),
        })
    }

    /// The sample that the current row labels.
    pub fn read(&mut self, table: &mut Table, readings: Readings) -> Result<Sample> {
        self.floor.check(table)?;
        let tag = self.tag.map(|tag| table.name(tag)).transpose()?;
        let tag = tag.unwrap_or_default();
        if *tag != *self.last_tag {
            self.last_tag = tag.into();
        }
        let time_s = table.filled(self.time).map(|time| time_s(table, time));
        let observation = Observation {
            tag: self.last_tag.clone(),
            time_s: time_s.transpose()?,
            readings,
        };
        let place = self.truth.as_ref().map(|truth| truth.read(table));
        let (position, z_m) = place.transpose()?.unwrap_or_default();
        Ok(Sample {
            observation,
            position,
            z_m,
        })
    }
}

fn time_s(table: &mut Table, column: Column) -> Result<f64> {
    let cell = table.cell(column);
    if cell.contains(':') {
        let complaint = "but must be a number, or a time like 2026-03-01 14:05:09.250";
        return clock_s(&cell.replace('/', "-")).ok_or_else(|| table.cell_error(column, complaint));
    }
    let value = table.number(column)?;
    let since_1970_s = units::since_1970_s(value).filter(|_| column.unit.is_none());
    Ok(since_1970_s.unwrap_or(value))
}

/// Seconds since 1970, or since midnight if there is no date. Only the steps matter, so a time with
/// no zone is taken as UTC.
fn clock_s(text: &str) -> Option<f64> {
    let local = || {
        Offset::UTC
            .to_timestamp(text.parse::<DateTime>().ok()?)
            .ok()
    };
    let since = match text.parse().ok().or_else(local) {
        Some(time) => Timestamp::as_duration(time),
        None => Time::MIN.duration_until(text.parse().ok()?),
    };
    Some(since.as_secs_f64())
}
