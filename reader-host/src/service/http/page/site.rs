//! `/api/v1/site`: the floors, anchors and zones, to draw and to edit.

use aide::UseApi;
use aide::axum::ApiRouter;
use aide::axum::routing::{get_with, post_with};
use axum::Json;
use axum::extract::State;

use super::{Bench, Outcome, PageJson, on_disk};
use crate::service::http::description::about;
use crate::workflows::setup::{Drawing, Review};

pub fn routes() -> ApiRouter<Bench> {
    let shown = about(
        "getSite",
        "The floors, outlines, plan images, anchors and zones",
    );
    let saved = about("saveSite", "Save a changed copy, unless it is out of date");
    let reviewed = about(
        "reviewSite",
        "A changed copy's mistakes, and what saving it would do",
    );
    let undone = about(
        "undoSite",
        "Undo the last change that took readings out of the survey",
    );
    ApiRouter::new()
        .api_route("/api/v1/site", get_with(show, shown).put_with(save, saved))
        .api_route("/api/v1/site/review", post_with(review, reviewed))
        .api_route("/api/v1/site/undo", post_with(undo, undone))
}

async fn show(State(bench): State<Bench>) -> PageJson<Drawing> {
    Json(bench.surveying.drawing()).into()
}

async fn save(State(bench): State<Bench>, UseApi(drawing, _): PageJson<Drawing>) -> Outcome {
    on_disk(move || bench.surveying.save(&drawing)).await
}

async fn review(
    State(bench): State<Bench>,
    UseApi(drawing, _): PageJson<Drawing>,
) -> Outcome<PageJson<Review>> {
    on_disk(move || Ok(Json(bench.surveying.review(&drawing)).into())).await
}

async fn undo(State(bench): State<Bench>) -> Outcome {
    on_disk(move || bench.surveying.undo()).await
}
