//! The columns that say who observed, when and where, in every kind of table.

use anyhow::Result;
use plils_engine::{Observation, Point, Readings, Sample, Tag};

use super::times::{TIME, TimeColumn};
use crate::config::without_identity_keys;
use crate::floors::{FLOOR, FloorColumn, FloorRoster};
use crate::header::{Column, Field, Header};
use crate::place::{OF_TAG, PlaceColumns};
use crate::table::Table;

static TAG: Field = Field::new("tag", "tag(?:id|name|no|number|addr|address)", &[]);

/// Whether the true positions are needed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Truth {
    Required,
    /// Every sample is put at the origin.
    Ignored,
}

pub(super) struct LabelColumns {
    pub time: Option<TimeColumn>,
    tag: Option<Column>,
    truth: Option<(PlaceColumns, FloorColumn)>,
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
            time: TimeColumn::find(table)?,
            tag: table.optional(&TAG)?,
            truth: match truth {
                Truth::Required => Some((
                    PlaceColumns::find(table, &OF_TAG)?,
                    FloorColumn::of_observations(table)?,
                )),
                Truth::Ignored => {
                    OF_TAG
                        .iter()
                        .chain([&FLOOR])
                        .for_each(|field| _ = table.take_all(field));
                    None
                }
            },

            last_tag: "".into(),
        })
    }

    /// The sample that the current row labels.
    pub fn read(
        &mut self,
        table: &mut Table,
        floors: &mut FloorRoster,
        readings: Readings,
    ) -> Result<Sample> {
        let tag = self.tag.map(|tag| table.name(tag)).transpose()?;
        let tag = tag.unwrap_or_default();
        if *tag != *self.last_tag {
            self.last_tag = (*without_identity_keys(tag)).into();
        }
        let time_s = self.time.as_mut().map(|time| time.read(table));
        let observation = Observation {
            tag: self.last_tag.clone(),
            time_s: time_s.transpose()?.flatten(),
            readings,
        };
        let mut sample = Sample::new(observation, Point::default());
        if let Some((place, floor)) = &self.truth {
            (sample.position, sample.z_m) = place.read(table)?;
            sample.floor = floor.read(table, floors)?;
        }
        Ok(sample)
    }

    /// Settles what only all the samples together can tell.
    pub fn finish(self, table: &mut Table, samples: &mut [Sample]) {
        if let Some(time) = self.time {
            time.finish(table, samples);
        }
    }
}
