//! Gathering one tag's observations at a point, along a line or in a room.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, ensure};
use plils_engine::{
    Anchor, Floor, FloorName, Kind, Layout, Observation, Point, Polygon, Sample, Tag,
};
use plils_site::Site;
use serde::{Deserialize, Serialize};

/// A point passes over this many observations, which may have been counted on the way there.
pub const SETTLING_OBSERVATIONS: usize = 2;
/// And over the scans of this long, which hold readings from seconds before. Some scanners average
/// their readings, and lag by as much.
const SETTLING_SCANS_S: f64 = 8.0;
/// The most samples of a point or line.
pub const MAX_SAMPLES: usize = 10_000;
/// Fewer would not show what changes along the line.
const LEAST_LINE_SAMPLES: usize = 3;
/// A walk that nobody has ended is given up after this long a silence.
const FORGOTTEN_WALK_S: f64 = 3600.0;
/// An outline is drawn by hand, so a place may lie this far beyond it.
const OUTLINE_SLACK_M: f64 = 1.0;
/// A tag is held no further than this below the floor's level, or above the highest anchor.
const HEIGHT_SLACK_M: f64 = 3.0;
/// No kit's ranges are too short by this much.
const RANGE_SLACK_M: f64 = 1.0;

/// The height at which a tag is said to be held cannot be right.
#[derive(Debug, thiserror::Error)]
#[error("the tag cannot be {z_m} m high, because {reason}; give its height in metres")]
pub struct BadHeight {
    z_m: f64,
    reason: &'static str,
}

/// What to record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Task {
    /// The id of the tag that is carried.
    pub tag: Tag,
    /// The zone in which it is carried about, if it does not rest or follow a line.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub zone: Option<Arc<str>>,
    /// Where it rests, or where its walk starts. For a zone this becomes its middle.
    pub at: Point,
    /// Where its walk ends.
    pub to: Option<Point>,
    /// The floor, on a site that has several.
    #[serde(default, skip_serializing_if = "str::is_empty")]
    pub floor: FloorName,
    /// How high it is held.
    pub z_m: Option<f64>,
    /// How many samples a point or zone takes.
    pub samples: usize,
    /// The id of the line that this walk is to replace.
    pub replaces: Option<String>,
}

impl Task {
    pub(super) fn check(&self, site: &Site) -> Result<()> {
        let outline = site.config.outline_of(self.floor);
        let ends = [Some(self.at), self.to].into_iter().flatten();
        let mut lengths_m = ends.clone().flat_map(|at| [at.x_m, at.y_m]).chain(self.z_m);
        ensure!(
            lengths_m.all(|m| m.abs() <= Polygon::MAX_COORDINATE_M),
            "a position must be a number of metres"
        );
        for end in ends.filter(|_| self.zone.is_none()) {
            let outside_m = outline.map_or(0.0, |outline| -outline.depth_m(end));
            ensure!(
                outside_m <= OUTLINE_SLACK_M,
                "{end} is {outside_m:.1} m outside the outline; correct one or the other"
            );
        }
        if let Some(z_m) = self.z_m {
            let heights_m = || site.anchors.iter().filter_map(|anchor| anchor.z_m);
            let (low_m, high_m) = (
                heights_m().fold(0.0, f64::min),
                heights_m().fold(0.0, f64::max),
            );
            let reason = "that is far above the anchors, or below the floor";
            ensure!(
                (low_m - HEIGHT_SLACK_M..=high_m + HEIGHT_SLACK_M).contains(&z_m),
                BadHeight { z_m, reason }
            );
        }
        ensure!(
            self.zone.is_none() || self.to.is_none(),
            "a recording is of a zone or of a line"
        );
        ensure!(self.to != Some(self.at), "a line needs two different ends");
        ensure!(
            (1..=MAX_SAMPLES).contains(&self.samples),
            "a point takes 1 to {MAX_SAMPLES} samples"
        );
        Ok(())
    }
}

/// Whether a recording can go on from one layout to the other.
pub fn are_placed_alike(a: &Layout, b: &Layout) -> bool {
    let place = |it: &Anchor| (it.name.clone(), it.position, it.floor);
    (a.anchors.iter().map(place)).eq(b.anchors.iter().map(place))
}

/// How far a recording has come.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Progress {
    /// What is being recorded.
    pub task: Task,
    /// Samples so far.
    pub taken: usize,
    /// For each anchor heard, in how many of them.
    pub heard: BTreeMap<String, usize>,
}

#[derive(Debug)]
pub(super) struct Recording {
    pub progress: Progress,
    /// What the user calls the tag.
    tag_name: String,
    started_s: f64,
    heard_s: f64,
    silence_limit_s: f64,
    passed_over: usize,
    layout: Arc<Layout>,
    /// The site's, some of which only the survey may name.
    floors: Vec<Floor>,
    /// Each with the time at which it was measured.
    taken: Vec<(f64, Observation)>,
}

impl Recording {
    pub fn start(task: Task, (site, layout): (&Site, &Layout), kind: Kind, now_s: f64) -> Self {
        let name = site.config.tag_name(&task.tag);
        Self {
            tag_name: name.map_or_else(|| format!("tag {}", task.tag), |it| format!("`{it}`")),
            progress: Progress {
                task,
                taken: 0,
                heard: BTreeMap::new(),
            },
            started_s: now_s,
            heard_s: now_s,
            silence_limit_s: super::silence_limit(site, kind).as_secs_f64(),
            passed_over: 0,
            layout: Arc::default(),
            floors: layout.floors.clone(),
            taken: Vec::new(),
        }
    }

    fn is_line(&self) -> bool {
        self.progress.task.to.is_some()
    }

    pub fn is_complete(&self) -> bool {
        !self.is_line() && self.taken.len() >= self.progress.task.samples
    }

    /// Fails once there is no use in waiting. A walk may have ended before its tag fell silent, and
    /// word of that may still be on its way.
    pub fn check_patience(&self, now_s: f64) -> Result<()> {
        let grace_s = if self.is_line() {
            FORGOTTEN_WALK_S
        } else {
            0.0
        };
        self.check_silence(now_s - grace_s)
    }

    /// After a long silence the tag may be anywhere, so what it sends then must not count.
    fn check_silence(&self, now_s: f64) -> Result<()> {
        ensure!(
            now_s - self.heard_s < self.silence_limit_s,
            "nothing arrives from {}; is it on, and near a receiver?",
            self.tag_name
        );
        Ok(())
    }

    pub fn hear(
        &mut self,
        layout: &Arc<Layout>,
        observation: &Observation,
        now_s: f64,
        measured_s: f64,
    ) -> Result<()> {
        // What was held up on its way may be of the place before.
        if observation.tag != self.progress.task.tag || measured_s < self.started_s {
            return Ok(());
        }
        self.check_patience(now_s)?;
        if self.check_silence(now_s).is_err() || self.taken.len() == MAX_SAMPLES {
            return Ok(());
        }
        self.heard_s = now_s;
        let is_settled = match observation.readings.kind() {
            Kind::Counts | Kind::Mrpl | Kind::Ranges => self.passed_over >= SETTLING_OBSERVATIONS,
            Kind::Strengths => measured_s >= self.started_s + SETTLING_SCANS_S,
        };
        if !self.is_line() && !is_settled {
            self.passed_over += 1;
            return Ok(());
        }
        ensure!(
            self.taken.is_empty() || are_placed_alike(&self.layout, layout),
            "the site's anchors changed while recording"
        );
        self.layout = layout.clone();
        for anchor in observation.readings.anchors_heard() {
            *self
                .progress
                .heard
                .entry(layout.name(anchor).to_string())
                .or_default() += 1;
        }
        self.taken.push((measured_s, observation.clone()));
        self.progress.taken += 1;
        Ok(())
    }

    /// Whether most ranges are shorter than the drop from their anchor to a tag at `z_m`.
    fn rules_out_height(&self, z_m: f64) -> bool {
        let ranges = (self.taken.iter()).filter_map(|(_, it)| it.readings.ranges());
        let too_short = ranges.flatten().filter_map(|range| {
            let anchor_m = self.layout.anchors.get(range.anchor.index())?.z_m?;
            Some(range.range_m + RANGE_SLACK_M < (anchor_m - z_m).abs())
        });
        too_short.map(|it| if it { 1 } else { -1 }).sum::<i64>() > 0
    }

    /// The samples, where a line's walk ended at `end_s`.
    pub fn finish(self, end_s: f64) -> Result<(Layout, Vec<Sample>)> {
        let (Progress { task, heard, .. }, tag) = (&self.progress, &self.tag_name);
        ensure!(!self.taken.is_empty(), "nothing arrived from {tag}");
        ensure!(
            !self.is_line() || self.taken.len() < MAX_SAMPLES || end_s <= self.heard_s,
            "a line has at most {MAX_SAMPLES} samples"
        );
        self.check_silence(end_s)?;
        ensure!(!heard.is_empty(), "{tag} heard no anchor here");
        if let Some(z_m) = task.z_m {
            let reason = "its ranges are too short for that";
            ensure!(!self.rules_out_height(z_m), BadHeight { z_m, reason });
        }
        let place = |measured_s: f64| {
            let Some(to) = task.to else {
                return Some(task.at);
            };
            let share = (measured_s - self.started_s) / (end_s - self.started_s);
            (0.0..=1.0)
                .contains(&share)
                .then(|| task.at + (to - task.at) * share)
        };
        let sample = |(measured_s, observation)| {
            Some(Sample {
                room: task.zone.clone(),
                z_m: task.z_m,
                floor: task.floor,
                ..Sample::new(observation, place(measured_s)?)
            })
        };
        let samples: Vec<_> = self.taken.into_iter().filter_map(sample).collect();
        ensure!(
            task.to.is_none() || samples.len() >= LEAST_LINE_SAMPLES,
            "the walk gave fewer than {LEAST_LINE_SAMPLES} samples; walk more slowly"
        );
        let (anchors, floors) = (self.layout.anchors.clone(), self.floors);
        Ok((Layout { anchors, floors }, samples))
    }
}
