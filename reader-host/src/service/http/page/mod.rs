//! The web page, and the routes through which it sets a site up, surveys it and trains.

mod assets;
mod model;
pub mod observations;
mod plan_image;
mod site;
mod survey;

use std::path::PathBuf;
use std::sync::Arc;

use aide::UseApi;
use aide::axum::ApiRouter;
use axum::Json;
use axum::http::StatusCode;

pub use self::assets::assets;
use super::description::PAGE;
use super::error::ApiError;
use super::request::blocking;
use crate::service::reader::Reader;

/// JSON whose shape is the page's own affair, and is left out of the description.
type PageJson<T> = UseApi<Json<T>, Json<serde_json::Value>>;

/// The routes under `/api/v1` that the page adds. They belong behind the token.
pub fn routes(reader: &Arc<Reader>) -> ApiRouter<Arc<Reader>> {
    site::routes()
        .merge(plan_image::routes())
        .merge(observations::routes())
        .merge(survey::routes(reader.clone()))
        .merge(model::routes(reader.clone()))
        .with_path_items(|path| path.tag(PAGE))
}

/// Runs work on the site's files. Its failure is the user's to mend, so they get its cause.
async fn on_disk<T: Send + 'static>(
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> Result<T, ApiError> {
    let refusal = |error| ApiError::new(StatusCode::UNPROCESSABLE_ENTITY, format!("{error:#}"));
    blocking(move || work().map_err(refusal)).await
}

fn folder(reader: &Reader) -> PathBuf {
    reader.deployment.get().site.folder.clone()
}
