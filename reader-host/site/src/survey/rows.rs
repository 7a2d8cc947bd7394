//! Writing a survey's rows.

use std::io::Write;
use std::path::Path;

use anyhow::{Result, ensure};
use plils_engine::{Kind, Layout, Sample};

use crate::observations::ObservationWriter;

/// Samples, with the anchors that they refer to.
pub type Rows<'a> = (&'a Layout, &'a [Sample]);

/// Fails if the file has a shape that is read and never written.
pub fn check_editable(path: &Path, is_wide: bool) -> Result<()> {
    ensure!(
        !is_wide,
        "{} has a column for each anchor, which Plils does not edit; change it in a spreadsheet",
        path.display()
    );
    Ok(())
}

pub fn write(file: &mut dyn Write, with_header: bool, kind: Kind, parts: &[Rows]) -> Result<()> {
    let mut writer = if with_header {
        ObservationWriter::new(file, kind)?
    } else {
        ObservationWriter::appending(file, kind)
    };
    for (layout, samples) in parts {
        (samples.iter()).try_for_each(|sample| writer.sample(layout, sample))?;
    }
    writer.flush()
}
