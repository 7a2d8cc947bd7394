//! Reading and writing a survey's rows.

use std::io::Write;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use plils_engine::{Kind, Layout, Readings, Sample};

use crate::observations::{Columns, ObservationWriter};
use crate::spreadsheet::escape;

/// Samples, with the anchors that they refer to.
pub type Rows<'a> = (&'a Layout, &'a [Sample]);

/// The columns that `parts` need.
pub fn columns(kind: Kind, parts: &[Rows]) -> Columns {
    let mut samples = parts.iter().flat_map(|(_, samples)| *samples);
    Columns {
        kind,
        has_floor: samples.clone().any(|sample| !sample.floor.is_empty()),
        has_zone: samples.any(|sample| sample.room.is_some()),
    }
}

/// Fails if the file has a shape that is read and never written.
pub fn check_editable(path: &Path, is_wide: bool) -> Result<()> {
    ensure!(
        !is_wide,
        "{} has a column for each anchor, which Plils does not edit; change it in a spreadsheet",
        path.display()
    );
    Ok(())
}

/// Writes a whole file.
pub fn write(file: &mut dyn Write, kind: Kind, parts: &[Rows]) -> Result<()> {
    add(ObservationWriter::new(file, columns(kind, parts))?, parts)
}

pub fn add(mut writer: ObservationWriter<impl Write>, parts: &[Rows]) -> Result<()> {
    for (layout, samples) in parts {
        (samples.iter()).try_for_each(|sample| writer.sample(layout, sample))?;
    }
    writer.flush()
}

/// Writes a table with a column for each anchor again, once its floors or zones have changed.
pub fn write_wide(file: &mut dyn Write, (layout, samples): Rows) -> Result<()> {
    let text = |number: Option<f64>| number.map(|it| it.to_string()).unwrap_or_default();
    let labels = |sample: &Sample| {
        let position = sample.measured_position();
        [
            text(sample.observation.time_s),
            escape(&sample.observation.tag).into_owned(),
            text(position.map(|it| it.x_m)),
            text(position.map(|it| it.y_m)),
            text(sample.z_m),
            escape(&sample.floor).into_owned(),
            escape(sample.room.as_deref().unwrap_or_default()).into_owned(),
        ]
    };
    let mut is_used = [false, false, true, true, false, true, false];
    for cells in samples.iter().map(labels) {
        (is_used.iter_mut().zip(cells)).for_each(|(used, cell)| *used |= !cell.is_empty());
    }
    let mut csv = csv::Writer::from_writer(file);
    let mut row = |labels: [String; 7], cells: Vec<String>| {
        let used = labels.into_iter().zip(is_used).filter(|it| it.1);
        csv.write_record(used.map(|it| it.0).chain(cells))
    };
    let names = layout
        .anchors
        .iter()
        .map(|it| escape(&it.name).into_owned());
    let header = ["time_s", "tag", "x_m", "y_m", "z_m", "floor", "zone"];
    row(header.map(str::to_owned), names.collect())?;
    for sample in samples {
        let mut cells = vec![String::new(); layout.anchors.len()];
        match &sample.observation.readings {
            Readings::Strengths(scan) => (scan.links.iter())
                .for_each(|link| cells[link.anchor.index()] = link.rssi_dbm.to_string()),
            Readings::Mrpl(links) => {
                cells.fill("0".to_owned());
                (links.iter()).for_each(|it| cells[it.anchor.index()] = it.mrpl.code().to_string());
            }
            // Their headers may name units, which were converted as they were read.
            Readings::Counts(_) | Readings::Ranges(_) => bail!(
                "it has a column of ranges for each anchor, which Plils does not edit; change its \
                 column `floor` in a spreadsheet"
            ),
        }
        row(labels(sample), cells)?;
    }
    Ok(csv.flush()?)
}
