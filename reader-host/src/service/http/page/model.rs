//! `/api/v1/model`: training, and going back to the model before.

use aide::axum::ApiRouter;
use aide::axum::routing::post_with;
use axum::extract::State;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Bench, Outcome, on_disk};
use crate::service::http::description::about;
use crate::service::http::request::Params;

pub fn routes() -> ApiRouter<Bench> {
    let trained = about(
        "train",
        "Start training on the survey, unless that is under way",
    );
    let restored = about("restoreModel", "Swap the model with the previous one");
    ApiRouter::new()
        .api_route("/api/v1/model/train", post_with(train, trained))
        .api_route("/api/v1/model/restore", post_with(restore, restored))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Wish {
    /// Use the new model even if it expects far greater errors than the present one.
    insist: Option<bool>,
}

async fn train(State(bench): State<Bench>, Params(wish): Params<Wish>) {
    bench.trainer.start(wish.insist == Some(true));
}

async fn restore(State(bench): State<Bench>) -> Outcome {
    on_disk(move || bench.trainer.restore()).await
}
