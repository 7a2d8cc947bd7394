//! The guided survey, which the page and the terminal both drive. It reads no clock.

mod guidance;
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
use plils_site::survey::Store;

pub use self::guidance::Guidance;
pub use self::itinerary::{Itinerary, MAX_STOPS, USUAL_SPACING_M};
use self::recording::Recording;
pub use self::recording::{
    BadHeight, MAX_SAMPLES, Progress, SETTLING_OBSERVATIONS, Task, are_placed_alike,
};
use crate::ingest::time::Utc;

const SPACING_M: RangeInclusive<f64> = itinerary::LEAST_SPACING_M..=50.0;

/// The samples that a point takes unless the user says otherwise. Ranges come ten times as fast.
pub fn usual_samples(kind: Kind) -> usize {
    match kind {
        Kind::Counts | Kind::Mrpl | Kind::Strengths => 15,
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
pub fn parse_spacing_m(text: &str) -> Result<f64> {
    check_spacing_m(text.replace(',', ".").parse().unwrap_or(f64::NAN))
}

/// Refuses a distance between survey points that makes no sense.
pub fn check_spacing_m(spacing_m: f64) -> Result<f64> {
    let (least, most) = SPACING_M.into_inner();
    ensure!(
        SPACING_M.contains(&spacing_m),
        "the spacing must be {least} to {most} metres"
    );
    Ok(spacing_m)
}

/// Records points and lines into one survey file.
#[derive(Debug)]
pub struct Surveyor {
    /// The survey.
    pub store: Store,
    recording: Option<Recording>,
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
        })
    }

    /// The recording under way.
    pub fn progress(&self) -> Option<&Progress> {
        Some(&self.recording.as_ref()?.progress)
    }

    /// The spacing that the user last chose for this survey.
    pub fn spacing_m(&self) -> Option<f64> {
        (self.store.notes().spacing_m).filter(|spacing_m| SPACING_M.contains(spacing_m))
    }

    /// What is left of `itinerary` at a site with `layout`, whose model has the layout `trained`.
    pub fn guidance(
        &self,
        itinerary: &Itinerary,
        layout: &Layout,
        trained: Option<&Layout>,
    ) -> Guidance {
        let store = &self.store;
        let (placements, skipped) = (store.placements(layout, trained), &store.notes().skipped);
        Guidance::new(
            itinerary,
            store.entries(),
            &placements,
            skipped,
            self.last_place,
        )
    }

    /// Stops proposing a place that cannot be reached.
    pub fn skip(&mut self, place: Point) -> Result<()> {
        self.store.note(|notes| {
            if !notes.skipped.contains(&place) && notes.skipped.len() < MAX_STOPS {
                notes.skipped.push(place);
            }
        })
    }

    /// Proposes all skipped places again.
    pub fn unskip(&mut self) -> Result<()> {
        self.store.note(|notes| notes.skipped.clear())
    }

    /// Starts recording from hardware that gives readings of `kind`.
    pub fn start(&mut self, task: Task, site: &Site, kind: Kind, now_s: f64) -> Result<()> {
        ensure!(self.recording.is_none(), "a recording is already under way");
        task.check(site)?;
        self.store.refresh()?;
        self.store.check_kind(kind)?;
        self.recording = Some(Recording::start(task, site, now_s));
        Ok(())
    }

    /// Lets time pass. If the tag has been silent for too long, that is an error and ends the
    /// recording.
    pub fn wait(&mut self, now_s: f64) -> Result<()> {
        (self.recording.iter())
            .try_for_each(|recording| recording.check_patience(now_s))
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

    /// Saves what has been recorded: a line's walk ended at `end_s`, or a point has enough.
    pub fn finish(&mut self, end_s: f64) -> Result<()> {
        let recording = self.recording.take().context("nothing is being recorded")?;
        let task = recording.progress.task.clone();
        self.last_place = Some(task.to.unwrap_or(task.at));
        let (layout, samples) = recording.finish(end_s)?;
        match task.to {
            Some(to) => self
                .store
                .add_line(&layout, [task.at, to], samples, task.replaces),
            None => self.store.add_point(&layout, samples),
        }
    }

    /// Drops the recording under way.
    pub fn cancel(&mut self) {
        self.recording = None;
    }
}
