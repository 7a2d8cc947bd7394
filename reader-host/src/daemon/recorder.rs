//! `--record`: observations as a file that `plils locate` replays.

use std::fs::{File, OpenOptions};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use plils_engine::{Kind, Layout, Observation};

use crate::files::Site;
use crate::files::observations::ObservationWriter;

pub(super) struct Recorder {
    path: PathBuf,
    file: File,
    kind: Kind,
    /// Up to the end of the last whole observation.
    length: u64,
}

impl Recorder {
    /// Starts a recording, or goes on with one. Any other file is left alone.
    pub fn open(path: &Path, kind: Kind) -> Result<Self> {
        let open = || {
            let name = path.file_name().unwrap_or_default();
            ensure!(
                !name.eq_ignore_ascii_case(Site::SURVEY),
                "a recording has no true positions; `plils survey` makes a survey"
            );
            let mut file = OpenOptions::new()
                .read(true)
                .append(true)
                .create(true)
                .open(path)?;
            let header = ObservationWriter::<File>::header(kind);
            if file.metadata()?.len() == 0 {
                writeln!(file, "{}", header.join(","))?;
            } else {
                let mut start = csv::Reader::from_reader((&file).take(10_000));
                let is_ours = *start.byte_headers()? == header;
                // A survey has the same header, and true positions under it.
                let x_m = header.iter().position(|&name| name == "x_m");
                let first_row = start.byte_records().next().and_then(Result::ok);
                let is_placed = (first_row.zip(x_m))
                    .is_some_and(|(row, x_m)| row.get(x_m).is_some_and(|cell| !cell.is_empty()));
                ensure!(
                    is_ours && !is_placed,
                    "it exists and is not a recording of {kind}; choose another name"
                );
            }
            Ok(Self {
                path: path.to_owned(),
                length: file.metadata()?.len(),
                file,
                kind,
            })
        };
        open().with_context(|| format!("cannot record to {}", path.display()))
    }

    /// Adds an observation in one write, so that neither a kill nor a full disk leaves half of it.
    pub fn add(&mut self, layout: &Layout, observation: &Observation) -> Result<()> {
        let mut rows = Vec::new();
        ObservationWriter::appending(&mut rows, self.kind).observation(layout, observation)?;
        if let Err(error) = self.file.write_all(&rows) {
            _ = self.file.set_len(self.length);
            return Err(error).with_context(|| format!("cannot write {}", self.path.display()));
        }
        self.length += rows.len() as u64;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_goes_on_with_a_recording_and_never_with_a_survey() {
        let folder = tempfile::tempdir().unwrap();
        let header = ObservationWriter::<File>::header(Kind::Ranges).join(",");
        for (name, row, opens) in [
            ("today.csv", "1,a,,,,n,2\n", true),
            ("test.csv", "1,a,3,4,,n,2\n", false),
            ("Survey.csv", "", false),
        ] {
            let path = folder.path().join(name);
            std::fs::write(&path, format!("{header}\n{row}")).unwrap();
            assert_eq!(Recorder::open(&path, Kind::Ranges).is_ok(), opens, "{name}");
        }
    }
}
