//! The columns that say who observed, when and where, in every kind of table.

use anyhow::Result;
use plils_engine::{Observation, Point, Readings, Sample, Tag};

use super::Roster;
use super::times::{TIME, TimeColumn};
use crate::config::without_identity_keys;
use crate::floors::{FLOOR, FloorColumn};
use crate::header::{Column, Field, Header};
use crate::place::{OF_TAG, PlaceColumns};
use crate::table::Table;

static TAG: Field = Field::new("tag", "tag(?:id|name|no|number|addr|address)", &[]);

/// The room that a tag was somewhere in, where its position is not known.
pub(super) static ZONE: Field = Field::plain("zone");

/// Whether the true positions are needed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Truth {
    Required,
    /// An anchor's links need none.
    OfTags,
    /// Every sample is put at the origin.
    Ignored,
}

/// It has `place`, `zone` or both.
struct TruthColumns {
    place: Option<PlaceColumns>,
    zone: Option<Column>,
    floor: FloorColumn,
    spares_links: bool,
}

impl TruthColumns {
    fn find(table: &mut Table, spares_links: bool) -> Result<Self> {
        let zone = table.optional(&ZONE)?;
        let has_place = zone.is_none() || OF_TAG[..2].iter().any(|axis| table.header().has(axis));
        let place = has_place
            .then(|| PlaceColumns::find(table, &OF_TAG))
            .transpose()?;
        Ok(Self {
            place,
            zone,
            floor: FloorColumn::of_observations(table)?,
            spares_links,
        })
    }

    fn read(&self, table: &mut Table, roster: &mut Roster, sample: &mut Sample) -> Result<()> {
        if self.spares_links && sample.observation.is_of_links() {
            return Ok(());
        }
        sample.floor = self.floor.read(table, &mut roster.floors)?;
        let is_by_room =
            |place: &PlaceColumns| place.is_blank(table) && table.filled(self.zone).is_some();
        match (&self.place, self.zone) {
            (Some(place), _) if !is_by_room(place) => {
                (sample.position, sample.z_m) = place.read(table)?
            }
            (_, Some(zone)) => {
                let put = roster.put_in_room(table.name(zone)?, sample);
                put.map_err(|complaint| table.cell_error(zone, complaint))?;
            }
            (_, None) => {}
        }
        Ok(())
    }
}

pub(super) struct LabelColumns {
    pub time: Option<TimeColumn>,
    tag: Option<Column>,
    truth: Option<TruthColumns>,
    /// Most rows repeat the tag of the row before, and share its allocation.
    last_tag: Tag,
}

impl LabelColumns {
    /// The columns that [`Self::find`] would take.
    pub fn candidates(header: &Header) -> Vec<Column> {
        let fields = [&TIME, &TAG, &FLOOR, &ZONE].into_iter().chain(&OF_TAG);
        fields.flat_map(|field| header.find(field)).collect()
    }

    pub fn find(table: &mut Table, truth: Truth) -> Result<Self> {
        Ok(Self {
            time: TimeColumn::find(table)?,
            tag: table.optional(&TAG)?,
            truth: match truth {
                Truth::Required | Truth::OfTags => {
                    Some(TruthColumns::find(table, truth == Truth::OfTags)?)
                }
                Truth::Ignored => {
                    OF_TAG
                        .iter()
                        .chain([&FLOOR, &ZONE])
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
        roster: &mut Roster,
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
        if let Some(truth) = &self.truth {
            truth.read(table, roster, &mut sample)?;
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
