//! `/api/v1/site`: the floor, anchors and zones, to draw and to edit.

use std::sync::Arc;

use aide::UseApi;
use aide::axum::ApiRouter;
use aide::axum::routing::get_with;
use axum::Json;
use axum::extract::State;

use super::{PageJson, folder, on_disk};
use crate::service::http::description::about;
use crate::service::http::error::ApiError;
use crate::service::http::request::Shared;
use crate::service::reader::Reader;
use crate::workflows::setup::Drawing;

pub fn routes() -> ApiRouter<Arc<Reader>> {
    let shown = about("getSite", "The outline, plan image, anchors and zones");
    let saved = about("saveSite", "Save a changed copy, unless it is out of date");
    ApiRouter::new().api_route("/api/v1/site", get_with(show, shown).put_with(save, saved))
}

async fn show(State(reader): Shared) -> PageJson<Drawing> {
    let deployment = reader.deployment.get();
    Json(Drawing::of(&deployment.site, deployment.device)).into()
}

async fn save(
    State(reader): Shared,
    UseApi(drawing, _): PageJson<Drawing>,
) -> Result<(), ApiError> {
    on_disk(move || {
        drawing.save(&folder(&reader), reader.deployment.get().device)?;
        reader.deployment.reload_saved()
    })
    .await
}
