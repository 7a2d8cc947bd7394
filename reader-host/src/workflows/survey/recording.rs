//! Gathering one tag's observations at a point or along a line.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, ensure};
use plils_engine::{Layout, Observation, Point, Polygon, Sample, Tag};
use serde::{Deserialize, Serialize};

/// A point passes over this many observations, which may have been counted on the way there.
pub const SETTLING_OBSERVATIONS: usize = 2;
/// The most samples of a point or line.
pub const MAX_SAMPLES: usize = 10_000;
/// Fewer would not show what changes along the line.
const LEAST_LINE_SAMPLES: usize = 3;
/// An outline is drawn by hand, so a place may lie this far beyond it.
const OUTLINE_SLACK_M: f64 = 1.0;

/// What to record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Task {
    /// The id of the tag that is carried.
    pub tag: Tag,
    /// Where it rests, or where its walk starts.
    pub at: Point,
    /// Where its walk ends.
    pub to: Option<Point>,
    /// How high it is held.
    pub z_m: Option<f64>,
    /// How many samples a point takes.
    pub samples: usize,
}

impl Task {
    pub(super) fn check(&self, outline: Option<&Polygon>) -> Result<()> {
        let ends = [Some(self.at), self.to].into_iter().flatten();
        let mut lengths_m = ends.clone().flat_map(|at| [at.x_m, at.y_m]).chain(self.z_m);
        ensure!(
            lengths_m.all(|m| m.abs() <= Polygon::MAX_COORDINATE_M),
            "a position must be a number of metres"
        );
        for end in ends {
            let outside_m = outline.map_or(0.0, |outline| -outline.depth_m(end));
            ensure!(
                outside_m <= OUTLINE_SLACK_M,
                "{end} is {outside_m:.1} m outside the site's outline; correct one or the other"
            );
        }
        ensure!(self.to != Some(self.at), "a line needs two different ends");
        ensure!(
            (1..=MAX_SAMPLES).contains(&self.samples),
            "a point takes 1 to {MAX_SAMPLES} samples"
        );
        Ok(())
    }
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
    started_s: f64,
    heard_s: f64,
    silence_limit_s: f64,
    passed_over: usize,
    layout: Arc<Layout>,
    /// Each with the time at which it was measured.
    taken: Vec<(f64, Observation)>,
}

impl Recording {
    pub fn start(task: Task, silence_limit_s: f64, now_s: f64) -> Self {
        Self {
            progress: Progress {
                task,
                taken: 0,
                heard: BTreeMap::new(),
            },
            started_s: now_s,
            heard_s: now_s,
            silence_limit_s,
            passed_over: 0,
            layout: Arc::default(),
            taken: Vec::new(),
        }
    }

    pub fn is_line(&self) -> bool {
        self.progress.task.to.is_some()
    }

    pub fn is_complete(&self) -> bool {
        !self.is_line() && self.taken.len() >= self.progress.task.samples
    }

    /// After a long silence the tag may be anywhere, so what it sends then must not count.
    pub fn check_silence(&self, now_s: f64) -> Result<()> {
        ensure!(
            now_s - self.heard_s < self.silence_limit_s,
            "nothing arrives from tag {}; is it on, and near a receiver?",
            self.progress.task.tag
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
        self.check_silence(now_s)?;
        self.heard_s = now_s;
        if !self.is_line() && self.passed_over < SETTLING_OBSERVATIONS {
            self.passed_over += 1;
            return Ok(());
        }
        ensure!(
            self.taken.is_empty() || self.layout.anchors == layout.anchors,
            "the site's anchors changed while recording"
        );
        ensure!(
            self.taken.len() < MAX_SAMPLES,
            "a line has at most {MAX_SAMPLES} samples"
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

    /// The samples, where a line's walk ended at `now_s`.
    pub fn finish(self, now_s: f64) -> Result<(Arc<Layout>, Vec<Sample>)> {
        let Progress { task, heard, .. } = &self.progress;
        ensure!(
            !self.taken.is_empty(),
            "nothing arrived from tag {}",
            task.tag
        );
        ensure!(!heard.is_empty(), "tag {} heard no anchor here", task.tag);
        let place = |measured_s: f64| {
            let Some(to) = task.to else {
                return Some(task.at);
            };
            let share = (measured_s - self.started_s) / (now_s - self.started_s);
            (0.0..=1.0)
                .contains(&share)
                .then(|| task.at + (to - task.at) * share)
        };
        let sample = |(measured_s, observation)| {
            Some(Sample {
                observation,
                position: place(measured_s)?,
                z_m: task.z_m,
            })
        };
        let samples: Vec<_> = self.taken.into_iter().filter_map(sample).collect();
        ensure!(
            task.to.is_none() || samples.len() >= LEAST_LINE_SAMPLES,
            "the walk gave fewer than {LEAST_LINE_SAMPLES} samples; walk more slowly"
        );
        Ok((self.layout, samples))
    }
}
