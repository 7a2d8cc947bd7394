//! `survey.removed.csv`: the samples that were taken out of a survey, ready to be put back.
//!
//! Each sample's tag is preceded by `removal-N/`. That tells which were taken out together, and
//! keeps two recordings apart that had the same tag.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use plils_engine::{FloorName, Kind, Layout, Point, Sample};
use serde::Serialize;

use super::entry;
use super::rows::{self, Rows};
use crate::Change;
use crate::disk::stamp;
use crate::observations::read_samples_and_anchors;

const PREFIX: &str = "removal-";

/// Samples that were taken out of a survey in one step.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Removal {
    /// Later ones have higher numbers.
    pub number: u32,
    /// The points and lines that they were part of.
    pub recordings: usize,
    /// How many they are.
    pub samples: usize,
    /// Where the first was taken.
    pub place: Point,
    /// Or in which zone, if no more is known.
    pub zone: Option<Arc<str>>,
    /// And on which floor, if its row names one.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub floor: FloorName,
    /// The highest serial number among those recordings.
    #[serde(skip)]
    pub(super) newest: u32,
}

pub(super) fn path_beside(survey: &Path) -> PathBuf {
    survey.with_extension("removed.csv")
}

/// The file's content.
#[derive(Default)]
pub(super) struct Removed {
    path: PathBuf,
    layout: Layout,
    /// By the number of their removal, with their own tags. Those that name none are under 0.
    samples: BTreeMap<u32, Vec<Sample>>,
    is_unreadable: bool,
}

impl Removed {
    /// A file that cannot be read must not stop a survey. It is kept when it is next written.
    pub fn read(survey: &Path) -> Self {
        let mut removed = Self {
            path: path_beside(survey),
            ..Self::default()
        };
        match stamp(&removed.path).map(|_| read_samples_and_anchors(&removed.path)) {
            None => {}
            Some(Err(_)) => removed.is_unreadable = true,
            Some(Ok((layout, contents))) => {
                removed.layout = layout;
                for mut sample in contents.samples {
                    let number = take_number(&mut sample).unwrap_or(0);
                    removed.samples.entry(number).or_default().push(sample);
                }
            }
        }
        removed
    }

    pub fn is_unreadable(&self) -> bool {
        self.is_unreadable
    }

    /// Oldest first.
    pub fn removals(&self) -> Vec<Removal> {
        let sum_up = |(&number, samples): (&u32, &Vec<Sample>)| {
            Some(Removal {
                number,
                recordings: HashSet::<_>::from_iter(samples.iter().map(entry::id_of)).len(),
                samples: samples.len(),
                place: samples.first()?.position,
                zone: samples.first()?.room.clone(),
                floor: samples.first()?.floor,
                newest: entry::extent(samples).newest,
            })
        };
        self.samples.range(1..).filter_map(sum_up).collect()
    }

    /// Takes one removal's samples out, and gives them with the anchors that they refer to.
    pub fn take(&mut self, number: u32) -> Option<(Layout, Vec<Sample>)> {
        Some((self.layout.clone(), self.samples.remove(&number)?))
    }

    /// Writes the file, with `added` as a removal that comes after the one numbered `newest`.
    pub fn stage(
        mut self,
        change: &mut Change,
        kind: Kind,
        newest: u32,
        added: Rows,
    ) -> Result<()> {
        let is_of_other_kind = |it: &Sample| it.observation.readings.kind() != kind;
        if self.is_unreadable || self.samples.values().flatten().any(is_of_other_kind) {
            change.keep_original(&self.path)?;
            self.samples.clear();
        }
        let old = (self.samples.iter()).flat_map(|(&number, samples)| numbered(number, samples));
        let old: Vec<_> = old.collect();
        let new: Vec<_> = numbered(newest.saturating_add(1), added.1).collect();
        change.write(&self.path, |file| {
            rows::write(file, kind, &[(&self.layout, &old), (added.0, &new)])
        })
    }
}

fn take_number(sample: &mut Sample) -> Option<u32> {
    let (number, tag) = (sample.observation.tag.strip_prefix(PREFIX)?).split_once('/')?;
    let number = number.parse().ok()?;
    sample.observation.tag = tag.into();
    Some(number)
}

fn numbered(number: u32, samples: &[Sample]) -> impl Iterator<Item = Sample> {
    samples.iter().cloned().map(move |mut sample| {
        if number > 0 {
            sample.observation.tag = format!("{PREFIX}{number}/{}", sample.observation.tag).into();
        }
        sample
    })
}
