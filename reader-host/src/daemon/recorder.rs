//! `--record`: observations as a file that `plils locate` replays.

use std::fs::{File, OpenOptions};
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use plils_engine::{Kind, Layout, Observation};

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
            let mut file = OpenOptions::new()
                .read(true)
                .append(true)
                .create(true)
                .open(path)?;
            let header = ObservationWriter::<File>::header(kind).join(",");
            if file.metadata()?.len() == 0 {
                writeln!(file, "{header}")?;
            } else {
                let mut first_line = Vec::new();
                BufReader::new((&file).take(1000)).read_until(b'\n', &mut first_line)?;
                ensure!(
                    first_line.trim_ascii_end() == header.as_bytes(),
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
