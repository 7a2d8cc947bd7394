//! The site's survey, and the recording into it that is under way.

mod listener;
mod status;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};
use parking_lot::Mutex;
use plils_site::{Site, Undo};

pub use self::status::{Chart, SurveyStatus};
use self::status::{Outcome, Underway};
use crate::service::deployment::Deployment;
use crate::service::reader::Reader;
use crate::workflows::survey::Surveyor;

/// A survey up to this size is read for any page. A larger one would cost a small computer seconds
/// and much memory, so it waits for a page that works on it.
const SMALL_SURVEY_BYTES: u64 = 20_000_000;
/// Looking for changes on disk takes at most this share of the time, even if each look fails slowly.
const REFRESH_SHARE: u32 = 5;
const LEAST_REFRESH_PAUSE: Duration = Duration::from_millis(300);

/// What is changed while the disk is waited for.
#[derive(Default)]
pub(super) struct Session {
    surveyor: Option<Surveyor>,
    /// Why the survey could not be read, the last time that was tried.
    problem: Option<String>,
    /// The number of the newest recording.
    recording: u64,
    outcome: Option<Outcome>,
    /// The last change to the anchors, and a sentence on it.
    pub undo: Option<(Undo, String)>,
    /// The deployment for which the survey was last described.
    described_for: Option<Arc<Deployment>>,
    next_refresh: Option<Instant>,
}

/// Owns the site's survey.
pub struct Surveying {
    pub(super) reader: Arc<Reader>,
    session: Mutex<Session>,
    /// A copy for pages. Its lock comes after the session's, and is never held for long.
    shown: Mutex<(SurveyStatus, Arc<Chart>)>,
}

impl Session {
    /// The survey as it is on disk now.
    pub fn surveyor(&mut self, deployment: &Deployment) -> Result<&mut Surveyor> {
        let outcome = match &mut self.surveyor {
            Some(surveyor) => surveyor.store.refresh(),
            absent => Surveyor::open(&deployment.site.path(Site::SURVEY))
                .map(|surveyor| *absent = Some(surveyor)),
        };
        self.problem = outcome.err().map(|error| format!("{error:#}"));
        match (&mut self.surveyor, &self.problem) {
            (Some(surveyor), None) => Ok(surveyor),
            (_, problem) => Err(anyhow!(problem.clone().unwrap_or_default())),
        }
    }

    fn underway(&self) -> Option<Underway> {
        Some(Underway {
            number: self.recording,
            progress: self.surveyor.as_ref()?.progress()?.clone(),
        })
    }
}

impl Surveying {
    /// Reads nothing yet: most readers never survey.
    pub fn new(reader: Arc<Reader>) -> Self {
        Self {
            reader,
            session: Mutex::default(),
            shown: Mutex::default(),
        }
    }

    /// How the survey stands.
    pub fn status(&self) -> SurveyStatus {
        self.shown.lock().0.clone()
    }

    /// Its points, and what is left to do.
    pub fn chart(&self) -> Arc<Chart> {
        self.shown.lock().1.clone()
    }

    /// Takes up changes that were made elsewhere, unless that was done just now. A large survey is
    /// first read when it `is_needed`. It blocks.
    pub fn refresh(&self, is_needed: bool) {
        let began = Instant::now();
        let session = self.session.try_lock();
        let Some(mut session) = session.filter(|it| it.next_refresh <= Some(began)) else {
            return;
        };
        let deployment = self.reader.deployment.get();
        let is_due = match &session.surveyor {
            Some(surveyor) => {
                let described_for = session.described_for.as_ref();
                surveyor.store.is_outdated()
                    || session.problem.is_some()
                    || described_for.is_none_or(|it| !Arc::ptr_eq(it, &deployment))
            }
            None => {
                let metadata = deployment.site.path(Site::SURVEY).metadata();
                is_needed || metadata.map_or(0, |it| it.len()) <= SMALL_SURVEY_BYTES
            }
        };
        if is_due {
            // Its failure is kept in the session, and shown.
            _ = session.surveyor(&deployment);
            self.publish(&mut session);
        }
        let pause = LEAST_REFRESH_PAUSE.max(REFRESH_SHARE * began.elapsed());
        session.next_refresh = Some(Instant::now() + pause);
    }

    /// Works on the survey, and shows what came of it before returning. It blocks.
    pub fn edit<T>(&self, work: impl FnOnce(&mut Surveyor, &Deployment) -> Result<T>) -> Result<T> {
        self.in_session(|session, deployment| work(session.surveyor(deployment)?, deployment))
    }

    pub(super) fn in_session<T>(&self, work: impl FnOnce(&mut Session, &Deployment) -> T) -> T {
        let mut session = self.session.lock();
        let outcome = work(&mut session, &self.reader.deployment.get());
        self.publish(&mut session);
        outcome
    }

    fn publish(&self, session: &mut Session) {
        let deployment = self.reader.deployment.get();
        let surveyor = session
            .surveyor
            .as_ref()
            .filter(|_| session.problem.is_none());
        let (summary, chart) = surveyor.map(|it| status::describe(it, &deployment)).unzip();
        let chart = chart.unwrap_or_default();
        session.described_for = Some(deployment);
        session.undo.take_if(|(undo, _)| !undo.is_possible());

        let is_new = *self.chart() != chart;
        let (status, shown_chart) = &mut *self.shown.lock();
        *shown_chart = Arc::new(chart);
        *status = SurveyStatus {
            revision: status.revision + u64::from(is_new),
            problem: session.problem.clone(),
            summary,
            recording: session.underway(),
            outcome: session.outcome.clone(),
            undo: session.undo.as_ref().map(|(_, sentence)| sentence.clone()),
        };
    }
}

/// Fails while it is unknown whether an anchor's readings still hold, since neither a recording nor
/// a model should build on them.
pub(super) fn check_settled(surveyor: &Surveyor, deployment: &Deployment) -> Result<()> {
    let (layout, trained) = (&deployment.layout, deployment.trained_layout());
    match surveyor.store.displacements(layout, trained).first() {
        Some(it) => bail!("first say whether the board of `{}` has moved", it.anchor),
        None => Ok(()),
    }
}
