//! `--record`: observations as a file that `plils locate` replays.
//!
//! A thread of its own writes the file, so that a disk that hangs holds up nothing else.

use std::fs::{File, OpenOptions};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{SyncSender, TrySendError, sync_channel};
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result, ensure};
use plils_engine::{Kind, Layout, Observation};
use plils_site::Site;
use plils_site::observations::ObservationWriter;

use crate::service::problems::{Part, Problems};

/// A minute of a thousand tags.
const QUEUED_OBSERVATIONS: usize = 60_000;

/// The pipeline's end. Dropping it ends the thread, once that has written everything.
pub struct Recorder {
    problems: Problems,
    queue: SyncSender<(Arc<Layout>, Observation)>,
    has_overflowed: bool,
}

impl Recorder {
    pub fn start(mut recording: Recording, problems: Problems) -> (Self, JoinHandle<()>) {
        let (queue, queued) = sync_channel(QUEUED_OBSERVATIONS);
        let recorder = Self {
            problems: problems.clone(),
            queue,
            has_overflowed: false,
        };
        let write = move || {
            let add =
                |(layout, observation): (Arc<Layout>, _)| recording.add(&layout, &observation);
            if let Err(error) = queued.iter().try_for_each(add) {
                let problem = format!("{error:#}; recording has stopped");
                problems.set(Part::Recording, Some(problem));
            }
        };
        (recorder, thread::spawn(write))
    }

    /// Never waits.
    pub fn add(&mut self, layout: &Arc<Layout>, observation: &Observation) {
        let queued = self.queue.try_send((layout.clone(), observation.clone()));
        if matches!(queued, Err(TrySendError::Full(_)))
            && !std::mem::replace(&mut self.has_overflowed, true)
        {
            let problem =
                "the recording has a gap, since its disk did not keep up; record to another disk";
            self.problems.set(Part::Recording, Some(problem.to_owned()));
        }
    }
}

/// The file.
pub struct Recording {
    path: PathBuf,
    file: File,
    kind: Kind,
    /// Up to the end of the last whole observation.
    length: u64,
}

impl Recording {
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
    fn add(&mut self, layout: &Layout, observation: &Observation) -> Result<()> {
        let (mut rows, kind) = (Vec::new(), observation.readings.kind());
        // Codes have no long form. One such row must not end the recording of a site's counts.
        if kind == Kind::Mrpl {
            return Ok(());
        }
        // A site that is fed by others may learn its kind of readings only from the first.
        let header = |kind| ObservationWriter::<File>::header(kind).join(",") + "\n";
        if kind != self.kind && self.length == header(self.kind).len() as u64 {
            self.file.set_len(0)?;
            (self.kind, self.length, rows) = (kind, 0, header(kind).into_bytes());
        }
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
            assert_eq!(
                Recording::open(&path, Kind::Ranges).is_ok(),
                opens,
                "{name}"
            );
        }
    }
}
