//! The web page, and the routes through which it sets a site up, surveys it and trains.

mod assets;
mod model;
mod moment;
pub mod observations;
mod plan_image;
mod site;
mod state;
mod survey;
mod walk;

use std::hash::{BuildHasher, RandomState};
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
use crate::service::workbench::{Surveying, Trainer, Walker};
use crate::workflows::setup::Outdated;
use crate::workflows::survey::BadHeight;

/// JSON whose shape is the page's own affair, and is left out of the description.
type PageJson<T> = UseApi<Json<T>, Json<serde_json::Value>>;
type Outcome<T = ()> = Result<T, ApiError>;

/// What the page's routes work with.
#[derive(Clone)]
struct Bench {
    reader: Arc<Reader>,
    surveying: Arc<Surveying>,
    trainer: Arc<Trainer>,
    walker: Arc<Walker>,
    /// Random, since the clock of a small computer may show the same time at each start.
    run: Arc<str>,
}

/// The routes under `/api/v1` that the page adds. They belong behind the token.
pub fn routes(reader: &Arc<Reader>) -> ApiRouter<Arc<Reader>> {
    let surveying = Arc::new(Surveying::new(reader.clone()));
    let bench = Bench {
        reader: reader.clone(),
        trainer: Arc::new(Trainer::new(surveying.clone())),
        walker: Arc::new(Walker::new(reader.clone())),
        surveying,
        run: format!("{:x}", RandomState::new().hash_one(())).into(),
    };
    (state::routes().merge(site::routes()))
        .merge(survey::routes())
        .merge(model::routes())
        .merge(walk::routes())
        .with_state(bench)
        .merge(plan_image::routes())
        .merge(observations::routes())
        .merge(moment::routes())
        .with_path_items(|path| path.tag(PAGE))
}

/// Runs work on the site's files. Its failure is the user's to mend, so they get its cause.
async fn on_disk<T: Send + 'static>(
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> Outcome<T> {
    let refusal = |error: anyhow::Error| {
        let status = match error.is::<Outdated>() {
            true => StatusCode::CONFLICT,
            false => StatusCode::UNPROCESSABLE_ENTITY,
        };
        let field = error.is::<BadHeight>().then_some("z_m");
        ApiError::new(status, format!("{error:#}")).about(field)
    };
    blocking(move || work().map_err(refusal)).await
}
