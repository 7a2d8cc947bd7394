//! `/api/v1/survey`: the guided survey. The reader records, so a phone that sleeps loses nothing.

use std::sync::Arc;
use std::thread;

use aide::UseApi;
use aide::axum::ApiRouter;
use aide::axum::routing::{get_with, post_with};
use anyhow::{Result, ensure};
use axum::Json;
use axum::extract::State;
use parking_lot::Mutex;
use plils_engine::Point;
use plils_site::Site;
use plils_site::observations::uses_heights;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::TryRecvError;

use super::{PageJson, on_disk};
use crate::ingest::time::Utc;
use crate::service::feed::Observed;
use crate::service::http::description::about;
use crate::service::http::error::ApiError;
use crate::service::http::request::Params;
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
struct Surveying {
    reader: Arc<Reader>,
    session: Arc<Mutex<Session>>,
}

type Outcome<T = ()> = Result<T, ApiError>;

pub fn routes<S>(reader: Arc<Reader>) -> ApiRouter<S> {
    let shown = about("getSurvey", "What has been recorded, and where to go next");
    let recording = get_with(progress, about("getRecording", "How far it has come"))
        .post_with(
            start,
            about(
                "startRecording",
                "Record `samples` of `tag` at `at`, or on a walk from there `to` another point",
            ),
        )
        .delete_with(cancel, about("cancelRecording", "Drop the recording"));
    let finish = post_with(finish, about("finishRecording", "Save the recording now"));
    let skipped = about("skipPoint", "Stop proposing a point");
    let removed = about("removeEntries", "Move entries to survey.removed.csv");
    ApiRouter::new()
        .api_route("/api/v1/survey", get_with(show, shown))
        .api_route("/api/v1/survey/recording", recording)
        .api_route("/api/v1/survey/recording/finish", finish)
        .api_route("/api/v1/survey/skip", post_with(skip, skipped))
        .api_route("/api/v1/survey/remove", post_with(remove, removed))
        .with_state(Surveying {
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

impl Surveying {
    async fn with<T: Send + 'static>(
        self,
        work: impl FnOnce(&mut Surveyor, &Reader) -> Result<T> + Send + 'static,
    ) -> Outcome<T> {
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

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Spacing {
    /// Metres between proposed points.
    spacing_m: Option<String>,
}

async fn show(
    State(surveying): State<Surveying>,
    Params(query): Params<Spacing>,
) -> Outcome<Json<Value>> {
    surveying
        .with(move |surveyor, reader| {
            let spacing_m = query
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
                "ranges": uses_heights(kind),
                "recording": surveyor.progress().is_some(),
            })))
        })
        .await
}

async fn progress(State(surveying): State<Surveying>) -> Outcome<Json<Value>> {
    on_disk(move || {
        let session = surveying.session.lock();
        let progress = session.surveyor.as_ref().and_then(Surveyor::progress);
        Ok(Json(
            json!({ "progress": progress, "failure": session.failure }),
        ))
    })
    .await
}

async fn start(
    State(surveying): State<Surveying>,
    UseApi(Json(task), _): PageJson<Task>,
) -> Outcome {
    on_disk(move || {
        let (reader, mut session) = (&surveying.reader, surveying.session.lock());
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
        let (surveying, recording, observations) = (
            surveying.clone(),
            session.recording,
            reader.feed.observations(),
        );
        thread::spawn(move || surveying.listen(recording, observations));
        Ok(())
    })
    .await
}

async fn finish(State(surveying): State<Surveying>) -> Outcome {
    surveying
        .with(|surveyor, reader| surveyor.finish(now_s(reader)))
        .await
}

async fn cancel(State(surveying): State<Surveying>) -> Outcome {
    surveying
        .with(|surveyor, _| {
            surveyor.cancel();
            Ok(())
        })
        .await
}

async fn skip(
    State(surveying): State<Surveying>,
    UseApi(Json(place), _): PageJson<Point>,
) -> Outcome {
    surveying
        .with(move |surveyor, _| {
            surveyor.skip(place);
            Ok(())
        })
        .await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Removal {
    ids: Vec<String>,
}

async fn remove(
    State(surveying): State<Surveying>,
    Json(Removal { ids }): Json<Removal>,
) -> Outcome {
    surveying
        .with(move |surveyor, _| surveyor.remove(&ids))
        .await
}
