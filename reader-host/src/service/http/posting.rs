//! `POST /api/v1/observations`: any program can feed the reader.

use std::path::Path;
use std::sync::Arc;

use aide::axum::ApiRouter;
use aide::axum::routing::post_with;
use anyhow::Result;
use axum::Json;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::StatusCode;
use plils_site::observations::{LineReader, Part};
use schemars::JsonSchema;
use serde::Serialize;

use super::description::takes_any;
use super::error::ApiError;
use super::page::observations::PATH;
use super::request::{Answer, Shared, blocking};
use crate::ingest::inputs::Post;
use crate::service::deployment::Deployment;
use crate::service::inbox::MOST_PER_REQUEST;
use crate::service::reader::Reader;

const MOST_BYTES: usize = 8_000_000;
/// The id of the tag whose rows name none.
const UNNAMED: &str = "unnamed";

pub fn routes() -> ApiRouter<Arc<Reader>> {
    let post = post_with(post, |it| {
        it.id("postObservations")
            .summary("Feed observations to the reader")
            .description(
                "The body is a CSV table, or JSON objects on a line each, with the column names of \
                 observation files. Times are optional. If any row is wrong, none is taken, and \
                 the answer is a 400 that names its line.",
            )
            .with(takes_any(&["text/csv", "application/jsonl"]))
    });
    ApiRouter::new().api_route(PATH, post.layer(DefaultBodyLimit::max(MOST_BYTES)))
}

/// What was taken. Its fixes follow in a moment.
#[derive(Serialize, JsonSchema)]
struct Accepted {
    /// How many groups of rows had a time and a tag of their own.
    accepted: usize,
    /// What was assumed, or passed over.
    notes: Vec<String>,
}

async fn post(State(reader): Shared, body: Bytes) -> Answer<Accepted> {
    blocking(move || accept(&reader, &body)).await.map(Json)
}

fn accept(reader: &Reader, body: &[u8]) -> Result<Accepted, ApiError> {
    let text = str::from_utf8(body).map_err(|error| {
        let line = body[..error.valid_up_to()].split(|&it| it == b'\n').count();
        ApiError::bad_request(format!("the body, line {line}: this is not UTF-8 text"))
    })?;
    let deployment = reader.deployment.get();
    let (mut parts, mut notes) = parse(&deployment, text).map_err(ApiError::bad_request)?;
    let accepted = parts.len();
    if accepted > MOST_PER_REQUEST {
        let cause = format!("a request holds at most {MOST_PER_REQUEST} observations");
        return Err(ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, cause));
    }
    let mut kinds = Vec::from_iter(parts.iter().map(|it| it.sample.observation.readings.kind()));
    kinds.dedup();
    for kind in kinds {
        let refusal = |error| ApiError::new(StatusCode::UNPROCESSABLE_ENTITY, format!("{error:#}"));
        reader.deployment.admit(kind).map_err(refusal)?;
    }
    let tags = parts.iter_mut().map(|it| &mut it.sample.observation.tag);
    if tags
        .filter(|it| it.is_empty())
        .map(|it| *it = UNNAMED.into())
        .count()
        > 0
    {
        notes.push(format!("rows with no `tag` are of the tag `{UNNAMED}`"));
    }
    let post = Post {
        layout: deployment.layout.clone(),
        bytes: body.len(),
        parts,
    };
    if !reader.inbox.add(post) {
        let cause = "observations come faster than they are located; send these again in a moment";
        return Err(ApiError::new(StatusCode::TOO_MANY_REQUESTS, cause));
    }
    Ok(Accepted { accepted, notes })
}

/// The body itself tells its format, since `curl` and `urllib` mark any as a form.
fn parse(deployment: &Deployment, text: &str) -> Result<(Vec<Part>, Vec<String>)> {
    let text = text.trim_start_matches('\u{feff}');
    let scope = (&*deployment.layout).into();
    let mut lines = LineReader::new(Path::new("the body"), scope, |kind| deployment.takes(kind));
    let mut parts = Vec::new();
    if text.trim_start().starts_with(['{', '[']) {
        parts = lines.read_json(text)?;
    } else {
        for (number, line) in (1..).zip(text.lines()) {
            parts.extend(lines.read(number, line)?);
        }
    }
    let (last, notes) = lines.finish()?;
    parts.extend(last);
    Ok((parts, notes))
}
