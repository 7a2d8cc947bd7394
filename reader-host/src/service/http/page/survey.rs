//! `/api/v1/survey`: the guided survey. The reader records, so a phone that sleeps loses nothing.

use std::sync::Arc;
use std::thread;

use anyhow::{Result, ensure};
use axum::extract::State;
use axum::routing::{get, post};
use axum::{Json, Router};
use parking_lot::Mutex;
use plils_engine::{Kind, Point};
use plils_site::Site;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::TryRecvError;

use super::on_disk;
use crate::ingest::time::Utc;
use crate::service::feed::Observed;
use crate::service::http::{ApiError, Params};
use crate::service::reader::Reader;
use crate::workflows::floor;
use crate::workflows::survey::{self, Itinerary, Surveyor, Task};

const POLL: std::time::Duration = std::time::Duration::from_millis(20);

#[derive(Default)]
struct Session {
    /// Opened when first asked for: most readers never survey.
    surveyor: Option<Surveyor>,
    /// Counts recordings, so that each one's listener knows when to stop.
    recording: u64,
    /// Why the last recording was not saved.
    failure: Option<String>,
}

#[derive(Clone)]
struct Desk {
    reader: Arc<Reader>,
    session: Arc<Mutex<Session>>,
}

type Answer<T = ()> = Result<T, ApiError>;

pub fn routes<S>(reader: Arc<Reader>) -> Router<S> {
    Router::new()
        .route("/api/v1/survey", get(show))
        .route(
            "/api/v1/survey/recording",
            get(progress).post(start).delete(cancel),
        )
        .route("/api/v1/survey/recording/finish", post(finish))
        .route("/api/v1/survey/skip", post(skip))
        .route("/api/v1/survey/remove", post(remove))
        .with_state(Desk {
            reader,
            session: Arc::default(),
        })
}

impl Session {
    fn surveyor(&mut self, reader: &Reader) -> Result<&mut Surveyor> {
        let path = reader.deployment.get().site.path(Site::SURVEY);
        let surveyor = self
            .surveyor
            .take()
            .map_or_else(|| Surveyor::open(&path), Ok)?;
        Ok(self.surveyor.insert(surveyor))
    }
}

impl Desk {
    async fn with<T: Send + 'static>(
        self,
        work: impl FnOnce(&mut Surveyor, &Reader) -> Result<T> + Send + 'static,
    ) -> Answer<T> {
        on_disk(move || work(self.session.lock().surveyor(&self.reader)?, &self.reader)).await
    }

    /// Feeds the recording with this number until it has ended.
    fn listen(&self, recording: u64, mut observations: Receiver<Observed>) {
        loop {
            thread::sleep(POLL);
            let session = &mut *self.session.lock();
            let surveyor = session
                .surveyor
                .as_mut()
                .filter(|_| session.recording == recording);
            let Some(surveyor) = surveyor.filter(|surveyor| surveyor.progress().is_some()) else {
                return;
            };
            loop {
                match observations.try_recv() {
                    Ok(Observed {
                        layout,
                        observation,
                    }) => {
                        if let Err(error) =
                            surveyor.hear(&layout, &observation, now_s(&self.reader), Utc::now())
                        {
                            session.failure = Some(format!("{error:#}"));
                        }
                    }
                    Err(TryRecvError::Lagged(_)) => {}
                    Err(TryRecvError::Empty | TryRecvError::Closed) => break,
                }
            }
            if let Err(error) = surveyor.wait(now_s(&self.reader)) {
                session.failure = Some(format!("{error:#}"));
            }
        }
    }
}

fn now_s(reader: &Reader) -> f64 {
    reader.clock.now().uptime.as_secs_f64()
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Wishes {
    spacing_m: Option<String>,
}

async fn show(State(desk): State<Desk>, Params(wishes): Params<Wishes>) -> Answer<Json<Value>> {
    desk.with(move |surveyor, reader| {
        let spacing_m = wishes
            .spacing_m
            .as_deref()
            .map(survey::parse_spacing_m)
            .transpose();
        let spacing_m = spacing_m.map_err(anyhow::Error::msg)?;
        let deployment = reader.deployment.get();
        let (kind, anchors) = (deployment.device.kind(), deployment.layout.anchors.len());
        let floor = floor::outline(&deployment.layout, []);
        let itinerary = floor.map(|floor| Itinerary::suiting(&floor, spacing_m, kind, anchors));
        surveyor.refresh()?;
        Ok(Json(json!({
            "entries": surveyor.entries(),
            "guidance": itinerary.map(|it| surveyor.guidance(&it)).unwrap_or_default(),
            "usual_samples": survey::usual_samples(kind),
            "ranges": kind == Kind::Ranges,
            "recording": surveyor.progress().is_some(),
        })))
    })
    .await
}

async fn progress(State(desk): State<Desk>) -> Answer<Json<Value>> {
    on_disk(move || {
        let session = desk.session.lock();
        let progress = session.surveyor.as_ref().and_then(Surveyor::progress);
        Ok(Json(
            json!({ "progress": progress, "failure": session.failure }),
        ))
    })
    .await
}

async fn start(State(desk): State<Desk>, Json(task): Json<Task>) -> Answer {
    on_disk(move || {
        let (reader, mut session) = (&desk.reader, desk.session.lock());
        let deployment = reader.deployment.get();
        ensure!(
            !deployment.layout.anchors.is_empty(),
            "the site has no anchors yet"
        );
        session.surveyor(reader)?.start(
            task,
            &deployment.site,
            deployment.device.kind(),
            now_s(reader),
        )?;
        session.failure = None;
        session.recording += 1;
        let (desk, recording, observations) =
            (desk.clone(), session.recording, reader.feed.observations());
        thread::spawn(move || desk.listen(recording, observations));
        Ok(())
    })
    .await
}

async fn finish(State(desk): State<Desk>) -> Answer {
    desk.with(|surveyor, reader| surveyor.finish(now_s(reader)))
        .await
}

async fn cancel(State(desk): State<Desk>) -> Answer {
    desk.with(|surveyor, _| {
        surveyor.cancel();
        Ok(())
    })
    .await
}

async fn skip(State(desk): State<Desk>, Json(place): Json<Point>) -> Answer {
    desk.with(move |surveyor, _| {
        surveyor.skip(place);
        Ok(())
    })
    .await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Removal {
    ids: Vec<String>,
}

async fn remove(State(desk): State<Desk>, Json(Removal { ids }): Json<Removal>) -> Answer {
    desk.with(move |surveyor, _| surveyor.remove(&ids)).await
}
