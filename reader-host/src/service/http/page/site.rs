//! `/api/v1/site`: the floor, anchors and zones, to draw and to edit.

use std::sync::Arc;

use axum::extract::State;
use axum::routing::get;
use axum::{Json, Router};

use super::{folder, on_disk};
use crate::service::http::ApiError;
use crate::service::reader::Reader;
use crate::workflows::setup::Drawing;

pub fn routes() -> Router<Arc<Reader>> {
    Router::new().route("/api/v1/site", get(show).put(save))
}

async fn show(State(reader): State<Arc<Reader>>) -> Json<Drawing> {
    let deployment = reader.deployment.get();
    Json(Drawing::of(&deployment.site, deployment.device))
}

async fn save(
    State(reader): State<Arc<Reader>>,
    Json(drawing): Json<Drawing>,
) -> Result<(), ApiError> {
    on_disk(move || {
        drawing.save(&folder(&reader), reader.deployment.get().device)?;
        reader.deployment.reload_saved()
    })
    .await
}
