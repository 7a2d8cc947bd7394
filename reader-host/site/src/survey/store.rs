//! A survey file, as the points and lines that were recorded into it.
//!
//! A new entry is appended and synced, so a long survey costs no more per point than a short one.
//! Nothing measured is ever destroyed: removed rows go to a file beside the survey, and so does a
//! survey in another program's spelling before it is first rewritten.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use plils_engine::{Kind, Layout, Point, Sample, Tag};
use serde::Serialize;

use crate::observations::{Contents, ObservationWriter, read_samples_and_anchors, to_microseconds};
use crate::{Change, read_whole};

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
    is_wide: bool,
    /// The highest number in any tag of ours.
    serial: u64,
    stamp: Stamp,
}

impl Store {
    /// Reads the survey at `path`, which need not exist yet.
    pub fn open(path: &Path) -> Result<Self> {
        read_whole(path.parent().unwrap_or(path), || Self::load(path))
    }

    fn load(path: &Path) -> Result<Self> {
        let mut store = Self {
            path: path.to_owned(),
            entries: Vec::new(),
            kind: None,
            is_wide: false,
            serial: 0,
            stamp: stamp(path),
        };
        if store.stamp.is_some() {
            let (_, contents) = read_samples_and_anchors(path)?;
            store.index(&contents.samples);
            store.is_wide = contents.is_wide && store.kind.is_some();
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
        check_editable(&self.path, self.is_wide)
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
        let change = self.lock()?;
        check_editable(&self.path, self.is_wide)?;
        let ids: HashSet<_> = ids.iter().collect();
        let is_removed = |sample: &Sample| ids.contains(&entry_id(sample));
        match self.kind {
            Some(kind) => self.rewrite(change, kind, is_removed, &Layout::default(), &[]),
            None => Ok(()),
        }
    }

    fn add(&mut self, layout: &Layout, prefix: &str, mut samples: Vec<Sample>) -> Result<()> {
        let mut change = self.lock()?;
        let tag: Tag = format!("{prefix}{}", self.serial + 1).into();
        // Counted from the entry's start: a spreadsheet would round seconds since 1970.
        let start_s = samples.first().and_then(|first| first.observation.time_s);
        let since_start_s = |(time_s, start_s): (f64, f64)| to_microseconds(time_s - start_s);
        for Sample { observation, .. } in &mut samples {
            observation.tag = tag.clone();
            observation.time_s = observation.time_s.zip(start_s).map(since_start_s);
        }
        let first = samples.first().context("there are no samples to save")?;
        let (id, kind) = (entry_id(first), first.observation.readings.kind());
        self.check_kind(kind)?;
        if !self.is_appendable(kind)? || self.entries.iter().any(|entry| entry.id == id) {
            return self.rewrite(change, kind, |old| entry_id(old) == id, layout, &samples);
        }
        let mut rows = Vec::new();
        write_rows(&mut rows, self.stamp.is_none(), layout, kind, &samples)?;
        change.append(&self.path, &rows)?;
        self.stamp = stamp(&self.path);
        self.index(&samples);
        Ok(())
    }

    /// Keeps the page and a terminal from writing at once, and brings the index up to date.
    fn lock(&mut self) -> Result<Change> {
        let change = Change::beside(&self.path)?;
        if stamp(&self.path) != self.stamp {
            *self = Self::load(&self.path)?;
        }
        Ok(change)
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

    /// In one step, moves some samples to the file of removed rows and adds the `new` ones.
    fn rewrite(
        &mut self,
        mut change: Change,
        kind: Kind,
        is_removed: impl Fn(&Sample) -> bool,
        new_layout: &Layout,
        new: &[Sample],
    ) -> Result<()> {
        let (layout, Contents { samples, .. }) = read_samples_and_anchors(&self.path)?;
        if !self.is_appendable(kind)? {
            change.keep_original(&self.path)?;
        }
        let (removed, kept): (Vec<_>, Vec<_>) = samples.into_iter().partition(is_removed);
        if !removed.is_empty() {
            let path = self.path.with_extension("removed.csv");
            change.write(&path, |file| {
                let is_new = !path.exists() || io::copy(&mut File::open(&path)?, file)? == 0;
                write_rows(file, is_new, &layout, kind, &removed)
            })?;
        }
        change.write(&self.path, |file| {
            write_rows(file, true, &layout, kind, &kept)?;
            write_rows(file, false, new_layout, kind, new)
        })?;
        change.commit()?;
        (self.entries, self.kind, self.stamp) = (Vec::new(), None, stamp(&self.path));
        self.index(&kept);
        self.index(new);
        Ok(())
    }
}

/// Fails if the file has a shape that is read and never written.
pub(super) fn check_editable(path: &Path, is_wide: bool) -> Result<()> {
    ensure!(
        !is_wide,
        "{} has a column for each anchor, which Plils does not edit; change it in a spreadsheet",
        path.display()
    );
    Ok(())
}

pub(super) fn write_rows(
    file: &mut dyn Write,
    with_header: bool,
    layout: &Layout,
    kind: Kind,
    samples: &[Sample],
) -> Result<()> {
    let mut writer = if with_header {
        ObservationWriter::new(file, kind)?
    } else {
        ObservationWriter::appending(file, kind)
    };
    (samples.iter()).try_for_each(|sample| writer.sample(layout, sample))?;
    writer.flush()
}
