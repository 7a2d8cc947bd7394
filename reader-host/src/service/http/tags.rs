//! Tags, alerts and health as they are now.

use std::sync::Arc;

use aide::axum::ApiRouter;
use aide::axum::routing::get_with;
use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::description::about;
use super::erased::Erased;
use super::error::ApiError;
use super::names;
use super::request::{Answer, Params, Shared, blocking};
use crate::service::health::Health;
use crate::service::outputs::mqtt::erase_retained;
use crate::service::reader::Reader;
use crate::service::reports::TagReport;
use crate::tracking::Alert;
use crate::tracking::history::Floors;

pub fn routes() -> ApiRouter<Arc<Reader>> {
    let all = about(
        "listTags",
        "Every tag as it is now, or those in a group, in a zone or on a floor",
    );
    let one = get_with(tag, about("getTag", "One tag as it is now")).delete_with(erase, |it| {
        it.id("eraseTag")
            .summary("Delete all that the reader, history and the broker hold on a tag")
            .description(
                "If history or the broker could not be cleared, the answer is a 503 that says \
                 which. Asking again is safe.",
            )
    });
    let how = about("getHealth", "How the reader and its hardware are doing");
    ApiRouter::new()
        .api_route("/api/v1/tags", get_with(tags, all))
        .api_route("/api/v1/tags/{tag}", one)
        .api_route(
            "/api/v1/alerts",
            get_with(alerts, about("listAlerts", "The alerts that are raised")),
        )
        .api_route("/api/v1/health", get_with(health, how))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Selection {
    /// Only the tag with this id or, if none has it, with this name.
    tag: Option<String>,
    /// Only the tags of this group. An unknown one is refused.
    group: Option<String>,
    /// Only the tags in this zone. An unknown one is refused.
    zone: Option<String>,
    /// Only the tags whose last fix is on this floor. An unknown one is refused.
    floor: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct TagPath {
    /// The tag's id or, if no tag has that id, its name.
    tag: String,
}

/// Tags in order of id.
#[derive(Serialize, JsonSchema)]
struct Tags {
    tags: Vec<TagReport>,
}

async fn tags(
    State(reader): Shared,
    Params(Selection {
        tag,
        group,
        zone,
        floor,
    }): Params<Selection>,
) -> Answer<Tags> {
    let filter = names::present_filter(&reader, tag, group, zone)?;
    let mut tags = reader.tags.all();
    tags.retain(|report| filter.has_tag(&report.tag));
    if let Some(zone) = filter.zone {
        tags.retain(|report| report.zones.iter().any(|name| **name == zone));
    }
    if let Some(given) = floor {
        let floors = Floors::new(&reader.deployment.get().layout, &[], Vec::new());
        let floor = floors.named(&given).map_err(ApiError::bad_request)?;
        tags.retain(|report| report.place.floor == Some(floor));
    }
    Ok(Json(Tags { tags }))
}

async fn tag(
    State(reader): Shared,
    Path(TagPath { tag: given }): Path<TagPath>,
) -> Answer<TagReport> {
    let unknown = || ApiError::new(StatusCode::NOT_FOUND, format!("there is no tag `{given}`"));
    let id = names::present_tag_id(&reader, &given)?;
    reader.tags.get(&id).map(Json).ok_or_else(unknown)
}

async fn erase(
    State(reader): Shared,
    Path(TagPath { tag: given }): Path<TagPath>,
) -> Answer<Erased> {
    let _erasing = reader.erasing.read().await;
    let (reader, deployment) = (reader.clone(), reader.deployment.get());
    let (id, was_known, stored) = blocking(move || {
        let id = names::tag_id(&reader, &given)?;
        let (was_known, stored) = (names::is_known(&reader, &id), reader.archive.erase(&id));
        reader.tags.announce_erasure();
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

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct AlertSelection {
    /// Only those of the tag with this id or, if none has it, with this name.
    tag: Option<String>,
    /// Only those of the tags of this group. An unknown one is refused.
    group: Option<String>,
}

/// Oldest first.
#[derive(Serialize, JsonSchema)]
struct RaisedAlerts {
    alerts: Vec<Alert>,
}

async fn alerts(
    State(reader): Shared,
    Params(query): Params<AlertSelection>,
) -> Answer<RaisedAlerts> {
    let filter = names::present_filter(&reader, query.tag, query.group, None)?;
    let mut alerts = reader.tags.alerts();
    alerts.retain(|alert| filter.has_tag(&alert.episode.tag));
    Ok(Json(RaisedAlerts { alerts }))
}

async fn health(State(reader): Shared) -> Json<Health> {
    Json(Health::of(&reader, reader.clock.now()))
}
