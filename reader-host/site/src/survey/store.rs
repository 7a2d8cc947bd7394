//! A survey file, as the points, lines and rooms that were recorded into it.
//!
//! A new entry is appended and synced, so a long survey costs no more per point than a short one.
//! Nothing measured is ever destroyed: removed rows go to a file beside the survey, and so does a
//! survey in another program's spelling before it is first rewritten.

mod placements;

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use plils_engine::{Anchor, Bounds, Floor, FloorName, Kind, Layout, Point, Sample, Tag};

use super::entry::{self, Entry, LINE_PREFIX, POINT_PREFIX, ROOM_PREFIX, Selection};
use super::field_notes::{self, FieldNotes};
use super::floors::floor_in;
use super::removed::{self, Removal, Removed};
use super::rows::{self, Rows, check_editable};
use crate::anchors::plain_name;
use crate::disk::{Stamp, stamp};
use crate::observations::read_samples_and_anchors;
use crate::observations::{Columns, ObservationWriter, to_microseconds};
use crate::trainings::Extent;
use crate::{Change, read_whole};

/// A survey file, the files beside it, and an index of them.
#[derive(Debug, Default)]
pub struct Store {
    path: PathBuf,
    entries: Vec<Entry>,
    removals: Vec<Removal>,
    notes: FieldNotes,
    /// Those that the file named when it was read.
    anchors: Vec<Anchor>,
    kind: Option<Kind>,
    is_wide: bool,
    stamps: [Stamp; 3],
}

fn stamps(path: &Path) -> [Stamp; 3] {
    let (removed, notes) = (removed::path_beside(path), field_notes::path_beside(path));
    [path, &removed, &notes].map(stamp)
}

impl Store {
    /// Reads the survey at `path`, which need not exist yet.
    pub fn open(path: &Path) -> Result<Self> {
        read_whole(path.parent().unwrap_or(path), || Self::load(path))
    }

    fn load(path: &Path) -> Result<Self> {
        let mut store = Self {
            path: path.to_owned(),
            stamps: stamps(path),
            notes: FieldNotes::read(path)?,
            removals: Removed::read(path).removals(),
            ..Self::default()
        };
        if store.exists() {
            let (layout, contents) = read_samples_and_anchors(path)?;
            store.index((&layout, &contents.samples));
            store.is_wide = contents.is_wide && store.kind.is_some();
            store.anchors = layout.anchors;
        }
        Ok(store)
    }

    /// Whether there are notes on the survey at `path`.
    pub fn has_notes(path: &Path) -> bool {
        field_notes::path_beside(path).exists()
    }

    /// Whether anyone else has written to its files since they were read.
    pub fn is_outdated(&self) -> bool {
        stamps(&self.path) != self.stamps
    }

    /// Takes up what anyone else has written to them.
    pub fn refresh(&mut self) -> Result<()> {
        if self.is_outdated() {
            *self = Self::open(&self.path)?;
        }
        Ok(())
    }

    /// The file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Every point, line and room, oldest first.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// Those on one floor of `layout`.
    pub fn entries_on(&self, layout: &Layout, floor: FloorName) -> impl Iterator<Item = &Entry> {
        (self.entries.iter()).filter(move |entry| floor_in(layout, entry.floor) == floor)
    }

    /// What was recorded within `bounds`, on one floor of `layout`.
    pub fn area(&self, bounds: Bounds, layout: &Layout, floor: FloorName) -> Selection {
        let named = self.entries_on(layout, floor).map(|entry| entry.floor);
        Selection::Area(bounds, named.collect())
    }

    /// The anchors and floors that its rows name, which the site's other files may not list.
    pub fn named(&self) -> Layout {
        let (mut layout, mut seen) = (
            Layout::of_one_floor(self.anchors.clone(), None),
            HashSet::new(),
        );
        let names = self.entries.iter().filter_map(|it| it.floor.given());
        let floor = |name| Floor {
            name,
            ..Floor::default()
        };
        let floors = Vec::from_iter(names.filter(|&it| seen.insert(it)).map(floor));
        if !floors.is_empty() {
            layout.floors = floors;
        }
        layout
    }

    /// What has been taken out and can be put back, oldest first.
    pub fn removals(&self) -> &[Removal] {
        &self.removals
    }

    /// Whether any of its rows name a zone, or any that can be put back may.
    pub fn names_zones(&self) -> bool {
        self.entries.iter().any(|it| it.zone.is_some())
            || self.removals.iter().any(|it| it.zone.is_some())
    }

    /// The notes on it.
    pub fn notes(&self) -> &FieldNotes {
        &self.notes
    }

    /// How far it goes.
    pub fn extent(&self) -> Extent {
        Extent {
            samples: self.entries.iter().map(|it| it.samples).sum(),
            newest: self.entries.iter().map(|it| it.serial).max().unwrap_or(0),
        }
    }

    /// Whether Plils can change its rows.
    pub fn is_editable(&self) -> bool {
        !self.is_wide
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

    /// Changes the notes.
    pub fn note(&mut self, edit: impl FnOnce(&mut FieldNotes)) -> Result<()> {
        let mut change = self.lock()?;
        let mut notes = self.notes.clone();
        edit(&mut notes);
        self.write_notes(&mut change, notes)
    }

    /// Saves the samples of one point or room, in place of any that were taken there before.
    pub fn add_place(&mut self, layout: &Layout, samples: Vec<Sample>) -> Result<()> {
        self.add(layout, None, samples, None)
    }

    /// Saves the samples of one walked line, in place of the entry with the id `replaced`.
    pub fn add_line(
        &mut self,
        layout: &Layout,
        ends: [Point; 2],
        samples: Vec<Sample>,
        replaced: Option<String>,
    ) -> Result<()> {
        self.add(layout, Some(ends), samples, replaced)
    }

    /// Moves samples to the file of removed rows, and sums them up if there were any.
    pub fn remove(&mut self, selection: &Selection) -> Result<Option<&Removal>> {
        let change = self.lock()?;
        check_editable(&self.path, self.is_wide)?;
        let Some(kind) = self.kind else {
            return Ok(None);
        };
        let newest = self.newest_removal();
        self.replace(change, kind, selection, (&Layout::default(), &[]))?;
        Ok(self.removals.last().filter(|it| it.number > newest))
    }

    /// Undoes the removal with this number, at a site with `layout`. Whatever has been recorded
    /// in the place of one of its points or lines is removed in turn.
    pub fn put_back(&mut self, number: u32, layout: &Layout) -> Result<()> {
        let mut change = self.lock()?;
        self.name_floors(&mut change, layout)?;
        let mut removed = Removed::read(&self.path);
        let (named, mut restored) = removed.take(number).context("it is back already")?;
        let kind = restored[0].observation.readings.kind();
        self.check_kind(kind)?;
        renumber(&mut restored, &named, layout)?;
        for sample in &mut restored {
            let floor = floor_in(layout, sample.floor);
            ensure!(
                layout.floor_index(floor).is_some(),
                "it was recorded on `{floor}`, which is no longer a floor"
            );
            sample.floor = self.spelling_of(floor);
        }
        let places = self.successors_of((layout, &restored));
        let present = self
            .exists()
            .then(|| read_samples_and_anchors(&self.path))
            .transpose()?;
        let (named, mut present) =
            present.map_or_else(Default::default, |(named, it)| (named, it.samples));
        renumber(&mut present, &named, layout)?;
        let (displaced, mut kept): (Vec<_>, Vec<_>) =
            present.into_iter().partition(|sample| places.holds(sample));
        kept.extend(restored);
        let kept = with_lines_joined(kept);
        self.rewrite(
            change,
            kind,
            removed,
            (layout, &displaced),
            &[(layout, &kept)],
        )
    }

    /// The entries that have taken the places of those in `rows`.
    fn successors_of(&self, rows: Rows) -> Selection {
        let old = entry::index(rows, &self.notes.lines);
        let is_gone = |old: &&Entry| self.entries.iter().all(|it| it.id != old.id);
        let lines: Vec<_> = old
            .iter()
            .filter(|it| it.ends.is_some())
            .filter(is_gone)
            .collect();
        let walked_again = |new: &&Entry| {
            (lines.iter()).any(|old| {
                (old.ends, old.floor) == (new.ends, new.floor) && old.serial != new.serial
            })
        };
        let points = old.iter().filter(|it| it.ends.is_none());
        let all = points.chain(self.entries.iter().filter(walked_again));
        Selection::Entries(all.map(|it| it.id.clone()).collect())
    }

    fn add(
        &mut self,
        layout: &Layout,
        ends: Option<[Point; 2]>,
        mut samples: Vec<Sample>,
        replaced: Option<String>,
    ) -> Result<()> {
        let mut change = self.lock()?;
        let first = samples.first().context("there are no samples to save")?;
        let kind = first.observation.readings.kind();
        self.check_kind(kind)?;
        self.name_floors(&mut change, layout)?;
        self.admit_newcomers(&mut change, layout)?;
        let floor = self.spelling_of(first.floor);
        let prefix = match (ends, &first.room) {
            (Some(_), _) => LINE_PREFIX,
            (None, Some(_)) => ROOM_PREFIX,
            (None, None) => POINT_PREFIX,
        };
        let serial = self.next_serial();
        let tag: Tag = format!("{prefix}{serial}").into();
        // Counted from the entry's start: a spreadsheet would round seconds since 1970.
        let start_s = samples.first().and_then(|first| first.observation.time_s);
        let since_start_s = |(time_s, start_s): (f64, f64)| to_microseconds(time_s - start_s);
        for sample in &mut samples {
            sample.floor = floor;
            let observation = &mut sample.observation;
            observation.tag = tag.clone();
            observation.time_s = observation.time_s.zip(start_s).map(since_start_s);
        }
        let mut notes = self.notes.clone();
        notes.placements = self.placements(layout, None);
        notes.lines.extend(ends.map(|ends| (serial, ends)));
        self.write_notes(&mut change, notes)?;

        let replaced = ends.map_or_else(|| Some(entry::id_of(&samples[0])), |_| replaced);
        let replaced = replaced.filter(|id| self.entries.iter().any(|entry| entry.id == *id));
        let needed = rows::columns(kind, &[(layout, &samples)]);
        let present = self
            .own_columns(kind)?
            .filter(|it| it.has_floor == needed.has_floor && it.has_zone >= needed.has_zone);
        let mut rows = Vec::new();
        let writer = match present {
            Some(columns) if replaced.is_none() => ObservationWriter::appending(&mut rows, columns),
            _ if !self.exists() => ObservationWriter::new(&mut rows, needed)?,
            _ => {
                let replaced = Selection::Entries(HashSet::from_iter(replaced));
                return self.replace(change, kind, &replaced, (layout, &samples));
            }
        };
        rows::add(writer, &[(layout, &samples)])?;
        change.append(&self.path, &rows)?;
        self.stamps = stamps(&self.path);
        self.index((layout, &samples));
        Ok(())
    }

    /// How the rows spell a layout's `floor`. They may name a site's only floor, which a layout does not.
    fn spelling_of(&self, floor: FloorName) -> FloorName {
        match (floor.given(), &self.named().floors[..]) {
            (None, [only]) => only.name,
            _ => floor,
        }
    }

    fn exists(&self) -> bool {
        self.stamps[0].is_some()
    }

    /// Removed recordings count too, since they may come back.
    fn next_serial(&self) -> u32 {
        let removed = self.removals.iter().map(|it| it.newest);
        removed
            .fold(self.extent().newest, u32::max)
            .saturating_add(1)
    }

    fn newest_removal(&self) -> u32 {
        (self.removals.iter().map(|it| it.number)).fold(self.notes.removals, u32::max)
    }

    /// Keeps the page and a terminal from writing at once, and brings the index up to date.
    fn lock(&mut self) -> Result<Change> {
        let change = Change::beside(&self.path)?;
        self.catch_up(&change)?;
        Ok(change)
    }

    /// Like [`Self::refresh`], for one who holds the lock.
    fn catch_up(&mut self, _lock: &Change) -> Result<()> {
        if self.is_outdated() {
            *self = Self::load(&self.path)?;
        }
        Ok(())
    }

    fn write_notes(&mut self, change: &mut Change, notes: FieldNotes) -> Result<()> {
        if notes != self.notes {
            notes.stage(change, &self.path)?;
            change.commit()?;
            (self.notes, self.stamps) = (notes, stamps(&self.path));
        }
        Ok(())
    }

    fn index(&mut self, rows: Rows) {
        self.entries.extend(entry::index(rows, &self.notes.lines));
        let kind = rows.1.first().map(|it| it.observation.readings.kind());
        self.kind = self.kind.or(kind);
    }

    /// The file's columns, if it has a header of our own and ends its last line.
    fn own_columns(&self, kind: Kind) -> Result<Option<Columns>> {
        if !self.exists() {
            return Ok(None);
        }
        let mut file = BufReader::new(File::open(&self.path)?);
        let (mut header, mut last) = (Vec::new(), [0]);
        file.read_until(b'\n', &mut header)?;
        file.seek(SeekFrom::End(-1))?;
        file.read_exact(&mut last)?;
        let is_written = |it: &Columns| {
            header.trim_ascii_end() == ObservationWriter::<File>::header(*it).join(",").as_bytes()
        };
        let ours = [false, true].map(|has_floor| {
            [false, true].map(|has_zone| Columns {
                kind,
                has_floor,
                has_zone,
            })
        });
        Ok(ours
            .into_iter()
            .flatten()
            .find(is_written)
            .filter(|_| last == *b"\n"))
    }

    /// In one step, moves some samples to the file of removed rows and adds the `new` ones.
    fn replace(&mut self, change: Change, kind: Kind, old: &Selection, new: Rows) -> Result<()> {
        let (layout, contents) = read_samples_and_anchors(&self.path)?;
        let (gone, kept): (Vec<_>, Vec<_>) =
            contents.samples.into_iter().partition(|it| old.holds(it));
        if gone.is_empty() && new.1.is_empty() {
            return Ok(());
        }
        let removed = Removed::read(&self.path);
        self.rewrite(
            change,
            kind,
            removed,
            (&layout, &gone),
            &[(&layout, &kept), new],
        )
    }

    fn rewrite(
        &mut self,
        mut change: Change,
        kind: Kind,
        removed: Removed,
        gone: Rows,
        kept: &[Rows],
    ) -> Result<()> {
        if self.exists() && self.own_columns(kind)?.is_none() {
            change.keep_original(&self.path)?;
        }
        let (newest, mut notes) = (self.newest_removal(), self.notes.clone());
        if !gone.1.is_empty() || !self.removals.is_empty() {
            removed.stage(&mut change, kind, newest, gone)?;
            notes.removals = newest.saturating_add((!gone.1.is_empty()).into());
            notes.stage(&mut change, &self.path)?;
        }
        change.write(&self.path, |file| rows::write(file, kind, kept))?;
        change.commit()?;
        (self.entries, self.kind, self.stamps) = (Vec::new(), None, stamps(&self.path));
        (self.removals, self.notes) = (Removed::read(&self.path).removals(), notes);
        kept.iter().for_each(|&rows| self.index(rows));
        Ok(())
    }
}

/// Makes samples that refer to the anchors of `named` refer to those of `layout`.
fn renumber(samples: &mut [Sample], named: &Layout, layout: &Layout) -> Result<()> {
    let ids = layout.iter().map(|(id, it)| (plain_name(&it.name), id));
    let (ids, mut unknown) = (ids.collect::<HashMap<_, _>>(), None);
    let new_ids = named
        .anchors
        .iter()
        .map(|it| ids.get(&plain_name(&it.name)));
    let new_ids = Vec::from_iter(new_ids);
    for sample in samples {
        sample.observation.readings.retain_anchors(|anchor| {
            match new_ids[anchor.index()] {
                Some(&id) => *anchor = id,
                None => unknown = Some(named.name(*anchor)),
            }
            true
        });
    }
    match unknown {
        Some(name) => bail!("it has readings of `{name}`, which is no longer an anchor"),
        None => Ok(()),
    }
}

/// Brings the pieces of each line together in order of time, and leaves all else in its order.
fn with_lines_joined(samples: Vec<Sample>) -> Vec<Sample> {
    let mut starts = HashMap::new();
    let keyed = samples.into_iter().enumerate().map(|(index, sample)| {
        let start = match entry::is_on_line(&sample) {
            true => *starts
                .entry(sample.observation.tag.clone())
                .or_insert(index),
            false => index,
        };
        (start, sample.observation.time_s.unwrap_or_default(), sample)
    });
    let mut keyed: Vec<_> = keyed.collect();
    keyed.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
    keyed.into_iter().map(|(_, _, sample)| sample).collect()
}
