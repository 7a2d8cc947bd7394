//! The devices that scanners hear, and naming a tag, which has them follow it.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use aide::axum::ApiRouter;
use aide::axum::routing::{get_with, post_with};
use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::NoContent;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::description::about;
use super::error::ApiError;
use super::request::{Shared, blocking};
use crate::ingest::devices::scanners::NearbyDevice;
use crate::service::reader::Reader;
use crate::service::reports::TagReport;
use crate::workflows::naming::name_tag;

/// How long a busy pipeline is waited for.
const TAKE_UP: Duration = Duration::from_secs(2);

pub fn routes() -> ApiRouter<Arc<Reader>> {
    let listed = about(
        "listHeard",
        "The devices that scanners hear and that are not followed",
    );
    let named = about(
        "nameTag",
        "Give a tag a name or a group in site.toml, which has scanners follow it",
    );
    ApiRouter::new()
        .api_route("/api/v1/heard", get_with(list, listed))
        .api_route("/api/v1/tags", post_with(name, named))
}

/// These are held in memory alone, and for a few minutes at most.
#[derive(Serialize, JsonSchema)]
struct Heard {
    /// Whether any input is from scanners.
    has_scanners: bool,
    /// The strongest first.
    devices: Vec<NearbyDevice>,
}

async fn list(State(reader): Shared) -> Json<Heard> {
    let devices = reader.reception.nearby();
    Json(Heard {
        has_scanners: devices.is_some(),
        devices: devices.unwrap_or_default(),
    })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Naming {
    /// The tag's id.
    id: String,
    /// What it is to be called. Left out, that stays as it is.
    name: Option<String>,
    /// Its group, or empty for none. Left out, that stays as it is.
    group: Option<String>,
}

async fn name(
    State(reader): Shared,
    Json(Naming { id, name, group }): Json<Naming>,
) -> Result<NoContent, ApiError> {
    let save = move || {
        // A half written file must not become the site by way of this change.
        reader.deployment.reload_if_refused()?;
        let folder = &reader.deployment.get().site.folder;
        let listed = name_tag(folder, &id, name.as_deref(), group.as_deref())?;
        reader.deployment.reload()?;
        // The pipeline takes the site up in a moment, and the client's next request counts on that.
        let deadline = Instant::now() + TAKE_UP;
        let is_new =
            |tag: TagReport| tag.name.as_ref() == Some(&listed.name) && tag.group == listed.group;
        while !reader.tags.get(&listed.id).is_some_and(is_new) && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(10));
        }
        anyhow::Ok(())
    };
    let refusal = |error| ApiError::new(StatusCode::UNPROCESSABLE_ENTITY, format!("{error:#}"));
    blocking(move || save().map_err(refusal)).await?;
    Ok(NoContent)
}
