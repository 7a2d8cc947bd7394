//! Observation files: surveys, tests and recordings, of counts, MRPL codes or ranges.

mod mrpl;
mod roster;
mod rows;
#[cfg(test)]
mod tests;
mod write;

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;
use plils_engine::{Anchor, Layout, Observation, Point, Readings, Sample, Tag};

use self::roster::Roster;
pub use self::write::ObservationWriter;
use super::read_text;
use super::table::{Column, Header, Table};

const MAX_FILE_MB: u64 = 2000;
const HEARD_COLUMNS: [&str; plils_engine::LEVELS] =
    ["heard_m18", "heard_m12", "heard_m6", "heard_0"];
const EXPECTED_HEADER: &str = "`time_s,tag,x_m,y_m,anchor` followed by \
    `sent,heard_m18,heard_m12,heard_m6,heard_0` or `range_m`, or else `x_m,y_m` and a column of \
    MRPL codes for each anchor";

/// Reads the observations at `path`, passing over any true positions.
pub fn read_observations(path: &Path, layout: &Layout) -> Result<Vec<Observation>> {
    let samples = read(path, &mut Roster::of(layout), Truth::Ignored)?;
    Ok(samples
        .into_iter()
        .map(|sample| sample.observation)
        .collect())
}

/// Reads the observations at `path`, all of which must have true positions.
pub fn read_samples(path: &Path, layout: &Layout) -> Result<Vec<Sample>> {
    read(path, &mut Roster::of(layout), Truth::Required)
}

/// Like [`read_samples`], where the anchors are whichever the file names.
pub fn read_samples_and_anchors(path: &Path) -> Result<(Vec<Anchor>, Vec<Sample>)> {
    let mut roster = Roster::open();
    let samples = read(path, &mut roster, Truth::Required)?;
    Ok((roster.into_anchors(), samples))
}

/// Whether the file at `path` has a header for ranges, which is all that an empty file can tell.
pub fn has_range_column(path: &Path) -> bool {
    read_text(path, MAX_FILE_MB).is_ok_and(|text| {
        Table::find(path, &text, EXPECTED_HEADER, |header| header.has("range_m")).is_ok()
    })
}

#[derive(Clone, Copy)]
enum Truth {
    Required,
    /// Every sample is put at the origin.
    Ignored,
}

fn read(path: &Path, roster: &mut Roster, truth: Truth) -> Result<Vec<Sample>> {
    parse(path, &read_text(path, MAX_FILE_MB)?, roster, truth)
}

fn parse(path: &Path, text: &str, roster: &mut Roster, truth: Truth) -> Result<Vec<Sample>> {
    let has_a_row_per_anchor = |header: &Header| {
        let names = ["anchor", "sent", "range_m", "time_s"];
        names[..3].iter().any(|name| header.has(name))
            && names.iter().filter(|name| header.has(name)).count() >= 2
    };
    let mut table = Table::find(path, text, EXPECTED_HEADER, |header| {
        has_a_row_per_anchor(header)
            || header.has("x_m") && header.has("y_m")
            || roster.is_listed_by(header)
    })?;
    let labels = LabelColumns::find(&table, truth)?;
    let mut samples = if has_a_row_per_anchor(table.header()) || table.header().has("anchor") {
        rows::read(&mut table, labels, roster)?
    } else {
        mrpl::read(&mut table, labels, roster)?
    };
    put_in_time_order(&mut samples);
    Ok(samples)
}

/// Filters need each tag's observations in order. A file that has them so stays as it is.
fn put_in_time_order(samples: &mut [Sample]) {
    let time_s = |sample: &Sample| sample.observation.time_s.unwrap_or(f64::NEG_INFINITY);
    let mut latest_s = HashMap::new();
    let goes_back = |sample: &Sample| {
        let before_s = latest_s.insert(sample.observation.tag.clone(), time_s(sample));
        sample.observation.time_s.is_some() && before_s > Some(time_s(sample))
    };
    if samples.iter().any(goes_back) {
        samples.sort_by(|a, b| time_s(a).total_cmp(&time_s(b)));
    }
}

/// The columns that say who observed, when and where, in every kind of file.
struct LabelColumns {
    time_s: Option<Column>,
    tag: Option<Column>,
    truth: Option<(Column, Column, Option<Column>)>,
    /// Most rows repeat the tag of the row before, and share its allocation.
    last_tag: Tag,
}

impl LabelColumns {
    fn find(table: &Table, truth: Truth) -> Result<Self> {
        Ok(Self {
            time_s: table.optional("time_s")?,
            tag: table.optional("tag")?,
            truth: match truth {
                Truth::Ignored => None,
                Truth::Required => Some((
                    table.required("x_m")?,
                    table.required("y_m")?,
                    table.optional("z_m")?,
                )),
            },
            last_tag: "".into(),
        })
    }

    /// The sample that the current row labels.
    fn read(&mut self, table: &mut Table, readings: Readings) -> Result<Sample> {
        let tag = self
            .tag
            .map(|tag| table.name(tag))
            .transpose()?
            .unwrap_or_default();
        if *tag != *self.last_tag {
            self.last_tag = tag.into();
        }
        let time_s = table
            .filled(self.time_s)
            .map(|time_s| table.number(time_s))
            .transpose()?;
        let (position, z_m) = match self.truth {
            None => (Point::default(), None),
            Some((x_m, y_m, z_m)) => (
                Point::new(table.coordinate_m(x_m)?, table.coordinate_m(y_m)?),
                table
                    .filled(z_m)
                    .map(|z_m| table.coordinate_m(z_m))
                    .transpose()?,
            ),
        };
        let observation = Observation {
            tag: self.last_tag.clone(),
            time_s,
            readings,
        };
        Ok(Sample {
            observation,
            position,
            z_m,
        })
    }
}
