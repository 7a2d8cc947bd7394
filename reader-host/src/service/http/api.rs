//! Tags, health, events and history as JSON.

use std::ops::ControlFlow;
use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Json, Router};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::erased::Erased;
use super::{ApiError, Params, blocking, names};
use crate::ingest::time::Utc;
use crate::service::health::Health;
use crate::service::journal::EventPage;
use crate::service::outputs::mqtt::erase_retained;
use crate::service::reader::Reader;
use crate::service::reports::TagReport;
use crate::tracking::history::{Filter, History, LastPlace, StoredFix};

const USUAL_EVENTS: usize = 100;
const USUAL_ROWS: usize = 10_000;
const MOST_ROWS: usize = 100_000;

type Shared = State<Arc<Reader>>;
type Answer<T> = Result<Json<T>, ApiError>;

pub(super) fn routes() -> Router<Arc<Reader>> {
    Router::new()
        .route("/api/v1/tags", get(tags))
        .route("/api/v1/tags/{tag}", get(tag).delete(erase))
        .route("/api/v1/health", get(health))
        .route("/api/v1/events", get(events))
        .route("/api/v1/history/last", get(last))
        .route("/api/v1/history/fixes", get(fixes))
        .route("/api/v1/history/dwell", get(dwell))
}

pub(super) async fn description() -> impl IntoResponse {
    (
        [(header::CONTENT_TYPE, "application/json")],
        include_str!("openapi.json"),
    )
}

/// The parameters of every question about the past.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Question {
    tag: Option<String>,
    zone: Option<String>,
    from: Option<Utc>,
    to: Option<Utc>,
    limit: Option<usize>,
    after: Option<i64>,
    step_s: Option<f64>,
}

impl Question {
    /// Refuses a parameter that this path would otherwise pass over in silence.
    fn allow(&self, allowed: &[&str]) -> Result<Filter, ApiError> {
        let given = [
            ("zone", self.zone.is_some()),
            ("from", self.from.is_some()),
            ("to", self.to.is_some()),
            ("after", self.after.is_some()),
            ("step_s", self.step_s.is_some()),
        ];
        match given
            .into_iter()
            .find(|(name, given)| *given && !allowed.contains(name))
        {
            Some((name, _)) => Err(ApiError::bad_request(format!(
                "this path takes no `{name}`"
            ))),
            None => Ok(Filter {
                tag: self.tag.clone(),
                zone: self.zone.clone(),
                from: self.from,
                to: self.to,
            }),
        }
    }

    fn limit(&self, usual: usize) -> Result<usize, ApiError> {
        Some(self.limit.unwrap_or(usual))
            .filter(|limit| (1..=MOST_ROWS).contains(limit))
            .ok_or_else(|| ApiError::bad_request(format!("`limit` must be from 1 to {MOST_ROWS}")))
    }
}

/// Runs `work` on the filter with its names resolved.
async fn search<T: Send + 'static>(
    reader: Arc<Reader>,
    filter: Filter,
    work: impl FnOnce(&Reader, Filter) -> Result<T, ApiError> + Send + 'static,
) -> Result<T, ApiError> {
    blocking(move || work(&reader, names::resolve(&reader, filter)?)).await
}

fn history(reader: &Reader) -> Result<History, ApiError> {
    let off = || {
        ApiError::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "this reader keeps no history",
        )
    };
    Ok(reader.archive.history().ok_or_else(off)??)
}

#[derive(Serialize)]
struct Tags<T> {
    tags: Vec<T>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Selection {
    tag: Option<String>,
    zone: Option<String>,
}

async fn tags(
    State(reader): Shared,
    Params(Selection { tag, zone }): Params<Selection>,
) -> Answer<Tags<TagReport>> {
    let mut tags = reader.tags.all();
    if let Some(zone) = zone {
        let config = &reader.deployment.get().site.config;
        config.check_zone(&zone).map_err(ApiError::bad_request)?;
        tags.retain(|report| report.zones.iter().any(|name| **name == zone));
    }
    if let Some(given) = tag {
        let id = names::present_tag_id(&reader, &given)?;
        tags.retain(|report| *report.tag == id);
    }
    Ok(Json(Tags { tags }))
}

async fn tag(State(reader): Shared, Path(given): Path<String>) -> Answer<TagReport> {
    let unknown = || ApiError::new(StatusCode::NOT_FOUND, format!("there is no tag `{given}`"));
    let id = names::present_tag_id(&reader, &given)?;
    reader.tags.get(&id).map(Json).ok_or_else(unknown)
}

async fn erase(State(reader): Shared, Path(given): Path<String>) -> Answer<Erased> {
    let deployment = reader.deployment.get();
    let (id, was_known, stored) = blocking(move || {
        let id = names::tag_id(&reader, &given)?;
        let (was_known, stored) = (names::is_known(&reader, &id), reader.archive.erase(&id));
        Ok((id, was_known, stored))
    })
    .await?;
    // A named tag is still listed, so Home Assistant keeps its device.
    let keep_device = deployment.site.config.tag_name(&id).is_some();
    let retained = erase_retained(&deployment.site, &id, keep_device).await;
    let erased = Erased::of(was_known, stored, retained)
        .map_err(|error| ApiError::new(StatusCode::SERVICE_UNAVAILABLE, format!("{error:#}")))?;
    Ok(Json(erased))
}

async fn health(State(reader): Shared) -> Json<Health> {
    Json(Health::of(&reader, reader.clock.now()))
}

async fn events(State(reader): Shared, Params(question): Params<Question>) -> Answer<EventPage> {
    let filter = question.allow(&["zone", "from", "to", "after"])?;
    let limit = question.limit(USUAL_EVENTS)?;
    let find = move |reader: &Reader, filter| match question.after.or(question.from.map(|_| 0)) {
        Some(after) => Ok(reader.archive.events_after(&filter, after, limit)?),
        None => Ok(reader.archive.latest_events(&filter, limit)?),
    };
    search(reader, filter, find).await.map(Json)
}

async fn last(
    State(reader): Shared,
    Params(question): Params<Question>,
) -> Answer<Tags<LastPlace>> {
    let (filter, limit) = (question.allow(&[])?, question.limit(USUAL_ROWS)?);
    let find = move |reader: &Reader, filter: Filter| {
        Ok(history(reader)?.last_known(filter.tag.as_deref(), limit)?)
    };
    let known = search(reader, filter, find).await?;
    Ok(Json(Tags {
        tags: known.into_iter().map(LastPlace::from).collect(),
    }))
}

#[derive(Serialize)]
struct Track {
    fixes: Vec<StoredFix>,
    /// The `from` that gives the rest, if there is more.
    next: Option<Utc>,
}

async fn fixes(State(reader): Shared, Params(question): Params<Question>) -> Answer<Track> {
    let (filter, limit) = (
        question.allow(&["from", "to", "step_s"])?,
        question.limit(USUAL_ROWS)?,
    );
    let step_s = question.step_s.unwrap_or(0.0);
    if !(0.0..=1e9).contains(&step_s) {
        return Err(ApiError::bad_request(
            "`step_s` must be a number of seconds",
        ));
    }
    let find = move |reader: &Reader, filter| {
        let mut fixes: Vec<StoredFix> = Vec::new();
        let next = history(reader)?.fixes(&filter, (step_s * 1000.0) as i64, |fix| {
            // A page ends between milliseconds, so that the next one neither repeats nor skips.
            if fixes.len() >= limit && fixes.last().is_some_and(|last| last.time < fix.time) {
                return ControlFlow::Break(fix.time);
            }
            fixes.push(fix);
            ControlFlow::Continue(())
        })?;
        Ok(Track { fixes, next })
    };
    search(reader, filter, find).await.map(Json)
}

async fn dwell(State(reader): Shared, Params(question): Params<Question>) -> Answer<Value> {
    let (filter, limit) = (
        question.allow(&["zone", "from", "to"])?,
        question.limit(USUAL_ROWS)?,
    );
    let find = move |reader: &Reader, filter| Ok(history(reader)?.dwell(&filter, limit + 1)?);
    let mut dwell = search(reader, filter, find).await?;
    let more = dwell.len() > limit;
    dwell.truncate(limit);
    Ok(Json(json!({ "dwell": dwell, "more": more })))
}
