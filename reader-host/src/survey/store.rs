//! A survey file, as the points and lines that were recorded into it.
//!
//! A new entry is appended and synced, so a long survey costs no more per point than a short one.
//! Nothing measured is ever destroyed: removed rows go to a file beside the survey, and so does a
//! survey in another program's spelling before it is first rewritten.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use plils_engine::{Kind, Layout, Point, Sample, Tag};
use serde::Serialize;

use super::AnchorChanges;
use crate::files::observations::{ObservationWriter, read_samples_and_anchors};
use crate::files::{keep_original, write_atomically};

const POINT_PREFIX: &str = "point-";
const LINE_PREFIX: &str = "line-";

/// The samples taken at one place, or along one walked line.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Entry {
    /// Names it in its file.
    pub id: String,
    /// The place, or where each sample of the line was taken.
    pub places: Vec<Point>,
    /// How many observations it holds.
    pub samples: usize,
}

/// A line is told by its tag, and a point by its place: other programs' surveys use one tag for all.
fn entry_id(sample: &Sample) -> String {
    let (tag, at) = (&sample.observation.tag, sample.position);
    if tag.starts_with(LINE_PREFIX) {
        tag.to_string()
    } else {
        format!("{:.3},{:.3}", at.x_m, at.y_m)
    }
}

/// Changes whenever the file does.
type Stamp = Option<(u64, SystemTime)>;

fn stamp(path: &Path) -> Stamp {
    let metadata = fs::metadata(path)
        .ok()
        .filter(|metadata| metadata.len() > 0)?;
    Some((metadata.len(), metadata.modified().ok()?))
}

/// A survey file and an index of it.
#[derive(Debug)]
pub struct Store {
    path: PathBuf,
    entries: Vec<Entry>,
    kind: Option<Kind>,
    /// The highest number in any tag of ours.
    serial: u64,
    stamp: Stamp,
}

impl Store {
    /// Reads the survey at `path`, which need not exist yet.
    pub fn open(path: &Path) -> Result<Self> {
        let mut store = Self {
            path: path.to_owned(),
            entries: Vec::new(),
            kind: None,
            serial: 0,
            stamp: stamp(path),
        };
        if store.stamp.is_some() {
            store.index(&read_samples_and_anchors(path)?.1);
        }
        Ok(store)
    }

    /// Takes up what anyone else has written to the file.
    pub fn refresh(&mut self) -> Result<()> {
        if stamp(&self.path) != self.stamp {
            *self = Self::open(&self.path)?;
        }
        Ok(())
    }

    /// The file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Every point and line, oldest first.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// Fails unless readings of `kind` can join the file.
    pub fn check_kind(&self, kind: Kind) -> Result<()> {
        let held = self.kind.unwrap_or(kind);
        ensure!(
            held == kind,
            "{} holds {held}, and this hardware gives {kind}; move the file away to start a new survey",
            self.path.display()
        );
        Ok(())
    }

    /// Fails if the file is of a kind that is read and never written.
    pub fn check_editable(&self) -> Result<()> {
        ensure!(
            self.kind != Some(Kind::Mrpl),
            "{} is a table of MRPL codes, which Plils does not edit; change it in a spreadsheet",
            self.path.display()
        );
        Ok(())
    }

    /// Saves one point's samples, in place of any that were taken there before.
    pub fn add_point(&mut self, layout: &Layout, samples: Vec<Sample>) -> Result<()> {
        self.add(layout, POINT_PREFIX, samples)
    }

    /// Saves the samples of one walked line.
    pub fn add_line(&mut self, layout: &Layout, samples: Vec<Sample>) -> Result<()> {
        self.add(layout, LINE_PREFIX, samples)
    }

    /// Moves the entries with these ids to the file of removed rows.
    pub fn remove(&mut self, ids: &[String]) -> Result<()> {
        let _lock = self.lock()?;
        self.check_editable()?;
        let ids: HashSet<_> = ids.iter().collect();
        let is_removed = |sample: &Sample| ids.contains(&entry_id(sample));
        self.kind
            .map_or(Ok(()), |kind| self.rewrite(kind, is_removed))
    }

    /// Brings the survey into line with changed anchors. The file as it was is kept beside it.
    pub fn follow(&mut self, changes: &AnchorChanges) -> Result<()> {
        let _lock = self.lock()?;
        let Some(kind) = self.kind else {
            return Ok(());
        };
        let (mut layout, mut samples) = self.read()?;
        if changes.apply(&mut layout, &mut samples) {
            keep_original(&self.path)?;
            self.replace(&layout, kind, &samples)?;
        }
        Ok(())
    }

    fn add(&mut self, layout: &Layout, prefix: &str, mut samples: Vec<Sample>) -> Result<()> {
        let _lock = self.lock()?;
        let tag: Tag = format!("{prefix}{}", self.serial + 1).into();
        // Counted from the entry's start: a spreadsheet would round seconds since 1970.
        let start_s = samples.first().and_then(|first| first.observation.time_s);
        let since_start_s =
            |(time_s, start_s): (f64, f64)| ((time_s - start_s) * 1e6).round() / 1e6;
        for Sample { observation, .. } in &mut samples {
            observation.tag = tag.clone();
            observation.time_s = observation.time_s.zip(start_s).map(since_start_s);
        }
        let first = samples.first().context("there are no samples to save")?;
        let (id, kind) = (entry_id(first), first.observation.readings.kind());
        self.check_kind(kind)?;
        if !self.is_appendable(kind)? {
            self.rewrite(kind, |_| false)?;
        }
        // The new samples are safe before the old ones go.
        let redone = self.entries.iter().any(|entry| entry.id == id);
        append(&self.path, layout, kind, &samples)?;
        self.stamp = stamp(&self.path);
        self.index(&samples);
        if redone {
            self.rewrite(kind, |old| {
                old.observation.tag != tag && entry_id(old) == id
            })?;
        }
        Ok(())
    }

    /// Keeps the page and a terminal from writing at once, and brings the index up to date.
    fn lock(&mut self) -> Result<File> {
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        let path = self.path.with_file_name(format!(".{name}.lock"));
        let lock = File::create(&path).and_then(|file| file.lock().map(|()| file));
        let lock = lock.with_context(|| format!("cannot write {}", self.path.display()))?;
        self.refresh()?;
        Ok(lock)
    }

    fn index(&mut self, samples: &[Sample]) {
        let mut index_by_id = HashMap::new();
        for sample in samples {
            let index = *index_by_id
                .entry(entry_id(sample))
                .or_insert_with_key(|id| {
                    self.entries.push(Entry {
                        id: id.clone(),
                        places: Vec::new(),
                        samples: 0,
                    });
                    self.entries.len() - 1
                });
            let (entry, tag) = (&mut self.entries[index], &sample.observation.tag);
            entry.samples += 1;
            if entry.places.is_empty() || tag.starts_with(LINE_PREFIX) {
                entry.places.push(sample.position);
            }
            let number = tag
                .strip_prefix(POINT_PREFIX)
                .or(tag.strip_prefix(LINE_PREFIX));
            let number = number.and_then(|number| number.parse::<u32>().ok());
            self.serial = self.serial.max(number.unwrap_or_default().into());
            self.kind = Some(sample.observation.readings.kind());
        }
    }

    /// Whether the file is absent, or has our own header and ends its last line.
    fn is_appendable(&self, kind: Kind) -> Result<bool> {
        if self.stamp.is_none() {
            return Ok(true);
        }
        let mut file = BufReader::new(File::open(&self.path)?);
        let (mut header, mut last) = (Vec::new(), [0]);
        file.read_until(b'\n', &mut header)?;
        file.seek(SeekFrom::End(-1))?;
        file.read_exact(&mut last)?;
        let ours = ObservationWriter::<File>::header(kind).join(",");
        Ok(header.trim_ascii_end() == ours.as_bytes() && last == *b"\n")
    }

    fn read(&self) -> Result<(Layout, Vec<Sample>)> {
        let (anchors, samples) = read_samples_and_anchors(&self.path)?;
        Ok((
            Layout {
                anchors,
                outline: None,
            },
            samples,
        ))
    }

    fn rewrite(&mut self, kind: Kind, is_removed: impl Fn(&Sample) -> bool) -> Result<()> {
        let (layout, samples) = self.read()?;
        if !self.is_appendable(kind)? {
            keep_original(&self.path)?;
        }
        let (removed, kept): (Vec<_>, Vec<_>) = samples.into_iter().partition(is_removed);
        if !removed.is_empty() {
            append(
                &self.path.with_extension("removed.csv"),
                &layout,
                kind,
                &removed,
            )?;
        }
        self.replace(&layout, kind, &kept)
    }

    fn replace(&mut self, layout: &Layout, kind: Kind, samples: &[Sample]) -> Result<()> {
        write_atomically(&self.path, |file| {
            let mut writer = ObservationWriter::new(file, kind)?;
            samples
                .iter()
                .try_for_each(|sample| writer.sample(layout, sample))?;
            writer.flush()
        })?;
        (self.entries, self.kind, self.stamp) = (Vec::new(), None, stamp(&self.path));
        self.index(samples);
        Ok(())
    }
}

/// Adds all of the rows or none.
fn append(path: &Path, layout: &Layout, kind: Kind, samples: &[Sample]) -> Result<()> {
    let append = || {
        let mut file = File::options()
            .create(true)
            .truncate(false)
            .write(true)
            .open(path)?;
        let length = file.seek(SeekFrom::End(0))?;
        let mut rows = Vec::new();
        let mut writer = match length {
            0 => ObservationWriter::new(&mut rows, kind)?,
            _ => ObservationWriter::appending(&mut rows, kind),
        };
        samples
            .iter()
            .try_for_each(|sample| writer.sample(layout, sample))?;
        writer.flush()?;
        drop(writer);
        let written = file.write_all(&rows).and_then(|()| file.sync_all());
        if written.is_err() {
            file.set_len(length)?;
        }
        anyhow::Ok(written?)
    };
    append().with_context(|| format!("cannot write {}", path.display()))
}
