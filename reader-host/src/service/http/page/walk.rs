//! `/api/v1/walk`: finding UWB anchors from a walk.

use aide::UseApi;
use aide::axum::ApiRouter;
use aide::axum::routing::post_with;
use axum::Json;
use axum::extract::State;
use plils_engine::{Anchor, AnchorName, Layout, MAX_ANCHORS, Point, Polygon};
use serde::Deserialize;

use super::{Bench, Outcome, PageJson, on_disk};
use crate::service::http::description::about;
use crate::workflows::placing::{self, Choices};

pub fn routes() -> ApiRouter<Bench> {
    let started = about("startWalk", "Gather the ranges of the tag with this id");
    let discarded = about("discardWalk", "Drop the walk");
    let placed = about(
        "placeAnchors",
        "Find a floor's anchors from the walk so far, and save nothing",
    );
    ApiRouter::new()
        .api_route(
            "/api/v1/walk",
            post_with(start, started).delete_with(discard, discarded),
        )
        .api_route("/api/v1/walk/place", post_with(place, placed))
}

async fn start(State(bench): State<Bench>, Json(tag): Json<String>) -> Outcome {
    on_disk(move || bench.walker.start(tag.into())).await
}

async fn discard(State(bench): State<Bench>) {
    bench.walker.discard();
}

/// A floor as the page has drawn it, saved or not.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Request {
    anchors: Vec<Guess>,
    outline: Option<Polygon>,
    choices: Choices,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Guess {
    name: AnchorName,
    at: Option<Point>,
    z_m: Option<f64>,
}

async fn place(
    State(bench): State<Bench>,
    UseApi(Json(request), _): PageJson<Request>,
) -> Outcome<PageJson<placing::Outcome>> {
    on_disk(move || {
        anyhow::ensure!(
            request.anchors.len() <= MAX_ANCHORS,
            "a site has at most {MAX_ANCHORS} anchors"
        );
        let anchor = |Guess { name, at, z_m }| Anchor {
            z_m,
            ..Anchor::new(name, at)
        };
        let floor = Layout::of_one_floor(
            request.anchors.into_iter().map(anchor).collect(),
            request.outline,
        );
        Ok(Json(bench.walker.place(&floor, &request.choices)?).into())
    })
    .await
}
