//! The site's survey, and the recording into it that is under way.

mod carriers;
mod listener;
mod status;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};
use parking_lot::Mutex;
use plils_engine::{FloorName, Layout, Point};
use plils_site::{Site, Undo};

use self::carriers::Carriers;
pub use self::status::{Chart, SurveyStatus};
use self::status::{Outcome, Underway};
use crate::service::deployment::Deployment;
use crate::service::reader::Reader;
use crate::workflows::survey::{Surveyor, known_layout};

/// A survey up to this size is read for any page. A larger one would cost a small computer seconds
/// and much memory, so it waits for a page that works on it.
const SMALL_SURVEY_BYTES: u64 = 20_000_000;
/// Looking for changes on disk takes at most this share of the time, even if each look fails slowly.
const REFRESH_SHARE: u32 = 5;
const LEAST_REFRESH_PAUSE: Duration = Duration::from_millis(300);

/// The last change to the anchors or floors that took anything away.
pub(super) struct LastChange {
    pub undo: Undo,
    pub sentence: String,
    /// The old and new names of the floors that it renamed.
    pub renamed: Vec<(FloorName, FloorName)>,
}

/// A copy of the session for pages.
#[derive(Default)]
struct Shown {
    status: SurveyStatus,
    /// One for each floor.
    charts: Vec<Arc<Chart>>,
    /// The anchors and floors that the survey names.
    named: Arc<Layout>,
}

/// What is changed while the disk is waited for.
#[derive(Default)]
pub(super) struct Session {
    surveyor: Option<Surveyor>,
    /// Why the survey could not be read, the last time that was tried.
    problem: Option<String>,
    /// The number of the newest recording.
    recording: u64,
    outcome: Option<Outcome>,
    pub undo: Option<LastChange>,
    carriers: Carriers,
    /// The deployment for which the survey was last described.
    described_for: Option<Arc<Deployment>>,
    next_refresh: Option<Instant>,
}

/// Owns the site's survey.
pub struct Surveying {
    pub(super) reader: Arc<Reader>,
    session: Mutex<Session>,
    /// Its lock comes after the session's, and is never held for long.
    shown: Mutex<Shown>,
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

    /// Ends any recording without saving it.
    pub fn abandon_recording(&mut self, cause: anyhow::Error) {
        if let (Some(Underway { number, progress }), Some(surveyor)) =
            (self.underway(), &mut self.surveyor)
        {
            surveyor.cancel();
            let (task, ending) = (progress.task, cause.into());
            self.outcome = Some(Outcome {
                number,
                task,
                ending,
            });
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
        self.shown.lock().status.clone()
    }

    /// Its points on one floor, or else on the lowest, and what is left to do there.
    pub fn chart(&self, floor: Option<FloorName>) -> Arc<Chart> {
        let charts = &self.shown.lock().charts;
        let found = charts
            .iter()
            .find(|it| floor.is_none_or(|floor| it.floor == floor));
        found.cloned().unwrap_or_default()
    }

    /// For each floor, the places that show its shape.
    pub fn footprints(&self) -> Vec<(FloorName, Vec<Point>)> {
        let charts = self.shown.lock().charts.clone();
        charts.iter().map(|it| (it.floor, it.footprint())).collect()
    }

    /// The anchors and floors of `deployment`, with any that only the survey names.
    pub fn layout(&self, deployment: &Deployment) -> Layout {
        let named = self.shown.lock().named.clone();
        known_layout(&deployment.site, &deployment.layout, &named)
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
        let feed = deployment.model.is_none().then_some(&self.reader.feed);
        let carriers = session.carriers.update(feed, began);
        self.shown.lock().status.carriers = carriers;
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
        let named = Arc::new(surveyor.map(|it| it.store.named()).unwrap_or_default());
        let layout = known_layout(&deployment.site, &deployment.layout, &named);
        let (summary, charts) = surveyor
            .map(|it| status::describe(it, &deployment, &layout))
            .unzip();
        let charts = Vec::from_iter(charts.into_iter().flatten().map(Arc::new));
        session.described_for = Some(deployment);
        session.undo.take_if(|last| !last.undo.is_possible());

        let before = self.shown.lock().charts.clone();
        let is_new = before != charts;
        let shown = &mut *self.shown.lock();
        (shown.charts, shown.named) = (charts, named);
        shown.status = SurveyStatus {
            revision: shown.status.revision + u64::from(is_new),
            problem: session.problem.clone(),
            summary,
            recording: session.underway(),
            outcome: session.outcome.clone(),
            undo: session.undo.as_ref().map(|last| last.sentence.clone()),
            carriers: std::mem::take(&mut shown.status.carriers),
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
