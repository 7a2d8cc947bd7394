//! `survey.notes.toml`: what a survey's rows do not say about it.
//!
//! The notes guide the surveyor and raise questions. They never change how the rows are read.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use plils_engine::{Anchor, AnchorName, FloorName, Kind, Point, USUAL_STOREY_M};
use serde::{Deserialize, Serialize};

use crate::disk::stamp;
use crate::observations::uses_heights;
use crate::{Change, SAME_PLACE_M, versioned};

const VERSION: u32 = 2;
const MAX_FILE_MB: u64 = 16;

/// The notes on one survey.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FieldNotes {
    /// How far apart its points are to be, if the user has said.
    pub spacing_m: Option<f64>,
    /// The places that are not to be proposed, each with its floor.
    pub skipped: Vec<(Point, FloorName)>,
    /// Where the anchors stood when its readings of them were taken.
    pub placements: HashMap<AnchorName, Placement>,
    /// By its serial number, where each line began and ended. Its samples stop short of both.
    pub(super) lines: BTreeMap<u32, [Point; 2]>,
    /// The number of the newest removal, even if that has been put back. None is given twice.
    pub(super) removals: u32,
}

/// Where an anchor stood.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Placement {
    /// Its position.
    pub at: Point,
    /// Its height.
    pub z_m: Option<f64>,
    /// Its floor, if the site had several.
    pub floor: FloorName,
    /// Recordings with a lower serial number were made before it stood there.
    pub since: u32,
}

impl Placement {
    pub(super) fn of(anchor: &Anchor, since: u32) -> Option<Self> {
        let (at, z_m, floor) = (anchor.position?, anchor.z_m, anchor.floor);
        Some(Self {
            at,
            z_m,
            floor,
            since,
        })
    }

    /// How far from here the anchor is `now`, if that bears on readings of `kind`. A position, height
    /// or floor that was only added or dropped has not changed.
    pub fn shift_m(&self, now: &Anchor, kind: Kind) -> Option<f64> {
        let heights_m = self.z_m.zip(now.z_m).filter(|_| uses_heights(kind));
        let rise_m = match self.floor.given().zip(now.floor.given()) {
            Some((then, now)) if then != now => USUAL_STOREY_M,
            _ => heights_m.map_or(0.0, |(then_m, now_m)| now_m - then_m),
        };
        Some(self.at.distance_m(now.position?).hypot(rise_m))
            .filter(|&shift_m| shift_m > SAME_PLACE_M)
    }
}

/// An anchor that is listed elsewhere than when it was surveyed. Only the user knows whether its
/// board has moved, or a wrong position was corrected.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Displacement {
    /// The anchor.
    pub anchor: AnchorName,
    /// By how much.
    pub shift_m: f64,
    /// The observations in which it was heard.
    pub readings: usize,
}

/// Version 2 of the file, which is version 1 with `floors` and each anchor's `floor`. Never edit it:
/// a change is a new version.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    version: u32,
    spacing_m: Option<f64>,
    #[serde(default)]
    skipped: Vec<[f64; 2]>,
    #[serde(default)]
    removals: u32,
    #[serde(default)]
    anchors: Vec<StoredPlacement>,
    #[serde(default)]
    lines: Vec<StoredLine>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    floors: Vec<StoredFloor>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredFloor {
    name: String,
    skipped: Vec<[f64; 2]>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredLine {
    serial: u32,
    ends: [[f64; 2]; 2],
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredPlacement {
    name: String,
    at: [f64; 2],
    z_m: Option<f64>,
    floor: Option<String>,
    since: u32,
}

pub(super) fn path_beside(survey: &Path) -> PathBuf {
    survey.with_extension("notes.toml")
}

impl FieldNotes {
    pub(super) fn read(survey: &Path) -> Result<Self> {
        let path = path_beside(survey);
        if stamp(&path).is_none() {
            return Ok(Self::default());
        }
        let stored = versioned::read(&path, VERSION, MAX_FILE_MB).and_then(Self::from_stored);
        stored.context("the survey's notes cannot be read; deleting them loses no measurement")
    }

    fn from_stored(stored: Stored) -> Result<Self> {
        let point = |[x_m, y_m]: [f64; 2]| Point::new(x_m, y_m);
        let placement = |it: StoredPlacement| {
            let (at, z_m, since) = (point(it.at), it.z_m, it.since);
            let floor = it.floor.unwrap_or_default().parse()?;
            Ok((
                it.name.into(),
                Placement {
                    at,
                    z_m,
                    floor,
                    since,
                },
            ))
        };
        let floors = stored.floors.into_iter().map(|it| (it.name, it.skipped));
        let mut skipped = Vec::new();
        for (name, places) in [(String::new(), stored.skipped)].into_iter().chain(floors) {
            let floor: FloorName = name.parse()?;
            skipped.extend(places.into_iter().map(|at| (point(at), floor)));
        }
        Ok(Self {
            spacing_m: stored.spacing_m,
            skipped,
            placements: stored
                .anchors
                .into_iter()
                .map(placement)
                .collect::<Result<_>>()?,
            lines: (stored.lines.iter())
                .map(|it| (it.serial, it.ends.map(point)))
                .collect(),
            removals: stored.removals,
        })
    }

    pub(super) fn stage(&self, change: &mut Change, survey: &Path) -> Result<()> {
        let pair = |at: Point| [at.x_m, at.y_m];
        let line = |(&serial, ends): (&u32, &[Point; 2])| StoredLine {
            serial,
            ends: ends.map(pair),
        };
        let placement = |(name, it): (&AnchorName, &Placement)| StoredPlacement {
            name: name.to_string(),
            at: pair(it.at),
            z_m: it.z_m,
            floor: it.floor.given().map(|it| it.to_string()),
            since: it.since,
        };
        let mut anchors: Vec<_> = self.placements.iter().map(placement).collect();
        anchors.sort_by(|a, b| a.name.cmp(&b.name));
        let mut skipped = BTreeMap::<_, Vec<_>>::new();
        for &(at, floor) in &self.skipped {
            skipped.entry(floor.to_string()).or_default().push(pair(at));
        }
        let floor = |(name, skipped)| StoredFloor { name, skipped };
        let text = toml::to_string(&Stored {
            version: VERSION,
            spacing_m: self.spacing_m,
            skipped: skipped.remove("").unwrap_or_default(),
            removals: self.removals,
            anchors,
            lines: self.lines.iter().map(line).collect(),
            floors: skipped.into_iter().map(floor).collect(),
        })?;
        change.write(&path_beside(survey), |file| {
            Ok(file.write_all(text.as_bytes())?)
        })
    }
}
