//! The guided survey, which the page and the terminal both drive. It reads no clock.

mod itinerary;
mod recording;
#[cfg(test)]
mod tests;

use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use plils_engine::{Kind, Layout, Observation, Point};
use plils_site::Site;
use plils_site::survey::{Entry, Store};
use serde::Serialize;

pub use self::itinerary::{Itinerary, MAX_STOPS, USUAL_SPACING_M};
use self::recording::Recording;
pub use self::recording::{MAX_SAMPLES, Progress, SETTLING_OBSERVATIONS, Task};
use crate::ingest::time::Utc;

const SPACING_M: RangeInclusive<f64> = itinerary::LEAST_SPACING_M..=50.0;

/// The samples that a point takes unless the user says otherwise. Ranges come ten times as fast.
pub fn usual_samples(kind: Kind) -> usize {
    match kind {
        Kind::Counts | Kind::Mrpl => 15,
        Kind::Ranges => 50,
    }
}

/// How often a tag reports.
pub fn window(site: &Site) -> Duration {
    Duration::from_millis(site.config.radio.h0_ms.into())
}

/// How long a tag may be silent before the survey gives up on it.
pub fn silence_limit(site: &Site) -> Duration {
    Duration::from_secs(20) + 3 * window(site)
}

/// Reads a distance between survey points.
pub fn parse_spacing_m(text: &str) -> Result<f64, String> {
    let spacing_m = text.replace(',', ".").parse().ok();
    spacing_m.filter(|m| SPACING_M.contains(m)).ok_or_else(|| {
        format!(
            "the spacing must be {} to {} metres",
            SPACING_M.start(),
            SPACING_M.end()
        )
    })
}

/// What is left of an itinerary.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Guidance {
    /// The stops of the whole itinerary.
    pub stops: usize,
    /// Those with no samples near them yet.
    pub remaining: Vec<Point>,
    /// The one to go to now.
    pub next: Option<Point>,
}

/// Records points and lines into one survey file.
#[derive(Debug)]
pub struct Surveyor {
    store: Store,
    recording: Option<Recording>,
    skipped: Vec<Point>,
    /// Where the person was last known to be.
    last_place: Option<Point>,
}

impl Surveyor {
    /// Starts or resumes the survey at `path`.
    pub fn open(path: &Path) -> Result<Self> {
        let store = Store::open(path)?;
        let last_entry = store.entries().last();
        Ok(Self {
            last_place: last_entry.and_then(|entry| entry.places.last().copied()),
            store,
            recording: None,
            skipped: Vec::new(),
        })
    }

    /// The survey's file.
    pub fn path(&self) -> &Path {
        self.store.path()
    }

    /// Takes up what anyone else has written to the file.
    pub fn refresh(&mut self) -> Result<()> {
        self.store.refresh()
    }

    /// Every point and line on disk, oldest first.
    pub fn entries(&self) -> &[Entry] {
        self.store.entries()
    }

    /// The recording under way.
    pub fn progress(&self) -> Option<&Progress> {
        Some(&self.recording.as_ref()?.progress)
    }

    /// Proposes the nearest stop that is neither surveyed nor skipped.
    pub fn guidance(&self, itinerary: &Itinerary) -> Guidance {
        let surveyed = self.entries().iter().flat_map(|entry| &entry.places);
        let remaining = itinerary.remaining(surveyed.chain(&self.skipped).copied());
        // Whole stops away, so that among near ones the itinerary's order decides.
        let stops_away = |stop: &Point| {
            (self.last_place).map_or(0, |last| {
                (last.distance_m(*stop) / itinerary.spacing_m()).round() as u64
            })
        };
        Guidance {
            stops: itinerary.stops().len(),
            next: remaining.iter().copied().min_by_key(stops_away),
            remaining,
        }
    }

    /// Stops proposing a place that cannot be reached, until the survey is opened again.
    pub fn skip(&mut self, place: Point) {
        if !self.skipped.contains(&place) && self.skipped.len() < MAX_SAMPLES {
            self.skipped.push(place);
        }
    }

    /// Starts recording from hardware that gives readings of `kind`.
    pub fn start(&mut self, task: Task, site: &Site, kind: Kind, now_s: f64) -> Result<()> {
        ensure!(self.recording.is_none(), "a recording is already under way");
        task.check(site.config.outline.as_ref())?;
        self.store.refresh()?;
        self.store.check_kind(kind)?;
        self.recording = Some(Recording::start(
            task,
            silence_limit(site).as_secs_f64(),
            now_s,
        ));
        Ok(())
    }

    /// Lets time pass. If the tag has been silent for too long, that is an error and ends the
    /// recording.
    pub fn wait(&mut self, now_s: f64) -> Result<()> {
        (self.recording.iter())
            .try_for_each(|recording| recording.check_silence(now_s))
            .inspect_err(|_| self.cancel())
    }

    /// Takes any tag's observation, and tells whether that completed and saved a point. An error
    /// ends the recording. `now` is the present on the clock of the observation's own time.
    pub fn hear(
        &mut self,
        layout: &Arc<Layout>,
        observation: &Observation,
        now_s: f64,
        now: Utc,
    ) -> Result<bool> {
        let Some(mut recording) = self.recording.take() else {
            return Ok(false);
        };
        let age_s = (observation.time_s).map_or(0.0, |time_s| now.unix_s() - time_s);
        recording.hear(layout, observation, now_s, now_s - age_s.max(0.0))?;
        let complete = recording.is_complete();
        self.recording = Some(recording);
        if complete {
            self.finish(now_s)?;
        }
        Ok(complete)
    }

    /// Saves what has been recorded: a line's walk has ended, or a point has enough.
    pub fn finish(&mut self, now_s: f64) -> Result<()> {
        let recording = self.recording.take().context("nothing is being recorded")?;
        let (is_line, task) = (recording.is_line(), &recording.progress.task);
        self.last_place = Some(task.to.unwrap_or(task.at));
        let (layout, samples) = recording.finish(now_s)?;
        if is_line {
            self.store.add_line(&layout, samples)
        } else {
            self.store.add_point(&layout, samples)
        }
    }

    /// Drops the recording under way.
    pub fn cancel(&mut self) {
        self.recording = None;
    }

    /// Takes entries out of the survey, so that their places are proposed again.
    pub fn remove(&mut self, ids: &[String]) -> Result<()> {
        self.store.remove(ids)
    }
}
