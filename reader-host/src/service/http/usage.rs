//! How the floor was used: as JSON, as CSV and as a report.

use std::sync::Arc;

use aide::axum::ApiRouter;
use aide::axum::routing::get_with;
use axum::Json;
use axum::extract::State;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::Mutex;

use super::description::{about, answers};
use super::error::ApiError;
use super::history::{floors, history};
use super::names;
use super::request::{Answer, Params, Shared, blocking};
use crate::ingest::time::Utc;
use crate::service::reader::Reader;
use crate::tracking::usage::{Question, Usage};
use crate::workflows::report::{Subject, UsageReport, write_usage_csv};
use crate::workflows::shift::time_zone;

/// A long period takes long, so these requests take turns, and leave room for all others.
static TURN: Mutex<()> = Mutex::const_new(());

pub fn routes() -> ApiRouter<Arc<Reader>> {
    let json = get_with(
        json,
        about(
            "getUsage",
            "Distances, times, visits, occupancy, a heat map and paths",
        ),
    );
    let csv = get_with(csv, |it| {
        it.with(about("getUsageTable", "The figures as CSV"))
            .with(answers("text/csv"))
    });
    let html = get_with(html, |it| {
        it.with(about("getUsageReport", "All of it as one HTML file"))
            .with(answers("text/html"))
    });
    ApiRouter::new()
        .api_route("/api/v1/history/usage", json)
        .api_route("/api/v1/history/usage.csv", csv)
        .api_route("/api/v1/history/usage.html", html)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct UsageQuery {
    /// Only the tag with this id or, if none has it, with this name.
    tag: Option<String>,
    /// Only the tags that are now in this group. An unknown one is refused.
    group: Option<String>,
    /// Only the fixes on this floor, and the zones on it. An unknown one is refused.
    floor: Option<String>,
    /// From this time on. A date means midnight UTC, and a duration means that long ago.
    from: Option<Utc>,
    /// Up to this time, not including it.
    to: Option<Utc>,
    /// The time zone in which the report gives the period, such as `Europe/Berlin`. It is UTC by default.
    time_zone: Option<String>,
}

/// Answers `query`, and has `present` put that in some form.
async fn measure<T: Send + 'static>(
    reader: Arc<Reader>,
    query: UsageQuery,
    present: impl FnOnce(Usage, Question, &UsageQuery) -> anyhow::Result<T> + Send + 'static,
) -> Result<T, ApiError> {
    if query.from.zip(query.to).is_some_and(|(from, to)| from > to) {
        return Err(ApiError::bad_request("`from` is later than `to`"));
    }
    let turn = TURN.lock().await;
    blocking(move || {
        let (_turn, deployment) = (turn, reader.deployment.get());
        let filter = names::filter(
            &reader,
            query.tag.clone(),
            query.group.clone(),
            None,
            query.from..query.to,
        )?;
        let (floors, floor) = floors(&reader, query.floor.as_deref())?;
        let question = Question {
            config: &deployment.site.config,
            layout: &deployment.layout,
            floors: &floors,
            filter: &filter,
            floor,
            now: reader.clock.now().utc,
        };
        let usage = Usage::measure(&history(&reader)?, question)?;
        present(usage, question, &query).map_err(ApiError::bad_request)
    })
    .await
}

async fn json(State(reader): Shared, Params(query): Params<UsageQuery>) -> Answer<Usage> {
    measure(reader, query, |usage, _, _| Ok(Json(usage))).await
}

async fn csv(
    State(reader): Shared,
    Params(query): Params<UsageQuery>,
) -> Result<Response, ApiError> {
    let present = |usage, question: Question, _: &_| {
        let mut table = Vec::new();
        write_usage_csv(&usage, !question.floors.is_empty(), &mut table)?;
        Ok(download("text/csv; charset=utf-8", table))
    };
    measure(reader, query, present).await
}

async fn html(
    State(reader): Shared,
    Params(query): Params<UsageQuery>,
) -> Result<Response, ApiError> {
    let time_zone =
        time_zone(query.time_zone.as_deref().unwrap_or("UTC")).map_err(ApiError::bad_request)?;
    let deployment = reader.deployment.get();
    let present = move |usage, question: Question, query: &UsageQuery| {
        let report = UsageReport {
            usage: &usage,
            layout: question.layout,
            zones: &question.config.zones,
            selection: [&query.tag, &query.group, &query.floor].map(Option::as_deref),
            time_zone: &time_zone,
        };
        let page = report.render(Subject {
            site: &deployment.site.title(),
            date: question.now,
        });
        Ok(download("text/html; charset=utf-8", page.0.into()))
    };
    measure(reader, query, present).await
}

/// A browser saves it, and never shows it with the rights of the reader's own page.
fn download(media_type: &'static str, body: Vec<u8>) -> Response {
    let headers = [
        (header::CONTENT_TYPE, media_type),
        (header::CONTENT_DISPOSITION, "attachment"),
    ];
    (headers, body).into_response()
}
