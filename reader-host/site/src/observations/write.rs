//! Writes observations so that they read back exactly.

use std::io::Write;

use anyhow::{Result, bail, ensure};
use plils_engine::{Kind, Layout, Observation, Readings, Sample};

use super::{HEARD_COLUMNS, uses_heights};
use crate::spreadsheet;

/// Which columns a file has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Columns {
    /// What it holds.
    pub kind: Kind,
    /// Whether it gives the true floor.
    pub has_floor: bool,
    /// Whether its rows may name a room in place of a position.
    pub has_zone: bool,
}

impl Columns {
    /// Those for samples of a site with this layout.
    pub fn of(kind: Kind, layout: &Layout) -> Self {
        Self {
            kind,
            has_floor: layout.has_floors(),
            has_zone: false,
        }
    }
}

impl From<Kind> for Columns {
    fn from(kind: Kind) -> Self {
        Self {
            kind,
            has_floor: false,
            has_zone: false,
        }
    }
}

/// Writes observations, a row for each anchor.
pub struct ObservationWriter<W: Write> {
    csv: csv::Writer<W>,
    columns: Columns,
}

impl<W: Write> ObservationWriter<W> {
    /// Starts a file, with its header.
    pub fn new(output: W, columns: impl Into<Columns>) -> Result<Self> {
        let mut writer = Self::appending(output, columns);
        writer.csv.write_record(Self::header(writer.columns))?;
        Ok(writer)
    }

    /// Goes on with a file whose header is [`Self::header`].
    pub fn appending(output: W, columns: impl Into<Columns>) -> Self {
        let (csv, columns) = (csv::Writer::from_writer(output), columns.into());
        Self { csv, columns }
    }

    /// The names of the columns.
    pub fn header(columns: impl Into<Columns>) -> Vec<&'static str> {
        let Columns {
            kind,
            has_floor,
            has_zone,
        } = columns.into();
        let readings = match kind {
            Kind::Counts => [&["sent"][..], &HEARD_COLUMNS, &["cut"]].concat(),
            Kind::Mrpl => Vec::new(),
            Kind::Strengths => vec!["rssi_dbm", "cut"],
            Kind::Ranges => vec!["range_m"],
        };
        let labels = ["time_s", "tag", "x_m", "y_m"].into_iter();
        let labels = labels.chain(uses_heights(kind).then_some("z_m"));
        let labels = labels.chain(has_floor.then_some("floor"));
        let labels = labels.chain(has_zone.then_some("zone"));
        labels.chain(["anchor"]).chain(readings).collect()
    }

    /// Writes an observation whose true position is not known.
    pub fn observation(&mut self, layout: &Layout, observation: &Observation) -> Result<()> {
        self.write(layout, observation, None)
    }

    /// Writes an observation with its true position, to the millimetre, or with its room.
    pub fn sample(&mut self, layout: &Layout, sample: &Sample) -> Result<()> {
        self.write(layout, &sample.observation, Some(sample))
    }

    /// Hands all rows so far to the output.
    pub fn flush(&mut self) -> Result<()> {
        Ok(self.csv.flush()?)
    }

    fn write(
        &mut self,
        layout: &Layout,
        observation: &Observation,
        truth: Option<&Sample>,
    ) -> Result<()> {
        let Some(time_s) = observation.time_s else {
            bail!("an observation with no time cannot be written");
        };
        let length = |value_m: Option<f64>| value_m.map_or(String::new(), |m| format!("{m:.3}"));
        let room = truth.and_then(|it| it.room.as_deref());
        ensure!(
            room.is_none() || self.columns.has_zone,
            "the file has no column `zone`"
        );
        let position = truth.and_then(Sample::measured_position);
        let mut labels = vec![
            time_s.to_string(),
            spreadsheet::escape(&observation.tag).into_owned(),
            length(position.map(|it| it.x_m)),
            length(position.map(|it| it.y_m)),
        ];
        if uses_heights(self.columns.kind) {
            labels.push(length(truth.and_then(|it| it.z_m)));
        }
        if self.columns.has_floor {
            labels.push(spreadsheet::escape(truth.map_or("", |it| &it.floor)).into_owned());
        }
        if self.columns.has_zone {
            labels.push(spreadsheet::escape(room.unwrap_or_default()).into_owned());
        }
        let mut row = |anchor: &str, cells: &[String]| {
            let anchor = spreadsheet::escape(anchor);
            let labels = labels.iter().map(String::as_str).chain([&*anchor]);
            self.csv
                .write_record(labels.chain(cells.iter().map(String::as_str)))
        };
        let (kind, of_file) = (observation.readings.kind(), self.columns.kind);
        ensure!(
            kind == of_file,
            "{kind} cannot be written to a file of {of_file}"
        );
        match &observation.readings {
            Readings::Counts(window) => {
                let cells = |sent: u16, [a, b, c, d]: [u16; 4]| {
                    [sent, a, b, c, d, window.cut.into()].map(|count| count.to_string())
                };
                for link in &window.links {
                    row(layout.name(link.anchor), &cells(link.sent, link.heard))?;
                }
                if window.links.is_empty() {
                    row("", &cells(0, [0; 4]))?;
                }
            }
            Readings::Strengths(scan) => {
                let cut = u8::from(scan.cut).to_string();
                for link in &scan.links {
                    row(
                        layout.name(link.anchor),
                        &[link.rssi_dbm.to_string(), cut.clone()],
                    )?;
                }
                if scan.links.is_empty() {
                    row("", &[String::new(), cut])?;
                }
            }
            Readings::Ranges(ranges) => {
                for range in ranges {
                    row(layout.name(range.anchor), &[range.range_m.to_string()])?;
                }
                if ranges.is_empty() {
                    row("", &[String::new()])?;
                }
            }
            Readings::Mrpl(_) => bail!("{kind} are read, and never written"),
        }
        Ok(())
    }
}
