//! `/api/v1/survey`: the guided survey.

use std::collections::HashSet;
use std::sync::Arc;

use aide::UseApi;
use aide::axum::ApiRouter;
use aide::axum::routing::{get_with, post_with, put_with};
use anyhow::{Context, ensure};
use axum::Json;
use axum::extract::State;
use plils_engine::{Bounds, FloorName, Layout, Point};
use plils_site::survey::{Removal, Selection};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Bench, Outcome, PageJson, on_disk};
use crate::service::http::description::about;
use crate::service::http::request::Params;
use crate::service::workbench::Chart;
use crate::workflows::survey::{self, Surveyor, Task};

pub fn routes() -> ApiRouter<Bench> {
    let shown = about("getSurvey", "What has been recorded, and where to go next");
    let traced = about("getFootprints", "The surveyed places of each floor");
    let started = about(
        "startRecording",
        "Record `samples` of `tag` at `at`, or on a walk from there `to` another point",
    );
    let cancelled = about("cancelRecording", "Drop the recording");
    let finished = about("finishRecording", "Save the recording");
    let skipped = about("skipPoint", "Stop proposing a point");
    let unskipped = about("unskipPoints", "Propose a floor's skipped points again");
    let spaced = about(
        "setSpacing",
        "Set the metres between proposed points, or null",
    );
    let removed = about("removeSamples", "Move samples to survey.removed.csv");
    let returned = about("putBack", "Undo the removal with this number");
    let settled = about(
        "settleAnchor",
        "Say whether a displaced anchor's board has moved",
    );
    let recording = post_with(start, started).delete_with(cancel, cancelled);
    let skips = post_with(skip, skipped).delete_with(unskip, unskipped);
    ApiRouter::new()
        .api_route("/api/v1/survey", get_with(show, shown))
        .api_route("/api/v1/survey/footprints", get_with(footprints, traced))
        .api_route("/api/v1/survey/recording", recording)
        .api_route(
            "/api/v1/survey/recording/finish",
            post_with(finish, finished),
        )
        .api_route("/api/v1/survey/skip", skips)
        .api_route("/api/v1/survey/spacing", put_with(set_spacing, spaced))
        .api_route("/api/v1/survey/remove", post_with(remove, removed))
        .api_route("/api/v1/survey/put-back", post_with(put_back, returned))
        .api_route("/api/v1/survey/settle", post_with(settle, settled))
}

async fn edit<T: Send + 'static>(
    bench: Bench,
    work: impl FnOnce(&mut Surveyor, &Layout) -> anyhow::Result<T> + Send + 'static,
) -> Outcome<T> {
    on_disk(move || {
        let surveying = &bench.surveying;
        surveying.edit(|surveyor, deployment| work(surveyor, &surveying.layout(deployment)))
    })
    .await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Storey {
    /// The floor, on a site that has several.
    #[schemars(with = "Option<String>")]
    floor: Option<FloorName>,
}

impl Storey {
    fn within(&self, layout: &Layout) -> anyhow::Result<FloorName> {
        survey::find_floor(layout, self.floor.unwrap_or_default())
    }
}

async fn show(State(bench): State<Bench>, Params(on): Params<Storey>) -> PageJson<Arc<Chart>> {
    Json(bench.surveying.chart(on.floor)).into()
}

async fn footprints(State(bench): State<Bench>) -> PageJson<Vec<(FloorName, Vec<Point>)>> {
    Json(bench.surveying.footprints()).into()
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Press {
    /// The run of the reader that the page knows.
    run: Option<String>,
    /// The number of the recording that is meant, if it has begun.
    number: Option<u64>,
    /// The reader's uptime when the user asked. By default it is now.
    pressed_s: Option<f64>,
}

impl Press {
    /// Numbers and uptimes mean nothing in another run.
    fn check_run(&self, bench: &Bench) -> anyhow::Result<()> {
        let is_known = self.run.as_deref().is_none_or(|run| *run == *bench.run);
        ensure!(is_known, "the reader has restarted meanwhile");
        Ok(())
    }

    fn recording(&self, bench: &Bench) -> anyhow::Result<u64> {
        self.check_run(bench)?;
        self.number
            .context("`number` must say which recording is meant")
    }
}

async fn start(
    State(bench): State<Bench>,
    Params(press): Params<Press>,
    UseApi(Json(task), _): PageJson<Task>,
) -> Outcome<Json<Value>> {
    on_disk(move || {
        press.check_run(&bench)?;
        let number = bench.surveying.start(task, press.pressed_s)?;
        Ok(Json(json!({ "number": number })))
    })
    .await
}

async fn finish(State(bench): State<Bench>, Params(press): Params<Press>) -> Outcome {
    on_disk(move || {
        (bench.surveying).finish(press.recording(&bench)?, press.pressed_s);
        Ok(())
    })
    .await
}

async fn cancel(State(bench): State<Bench>, Params(press): Params<Press>) -> Outcome {
    on_disk(move || {
        bench.surveying.cancel(press.recording(&bench)?);
        Ok(())
    })
    .await
}

async fn skip(
    State(bench): State<Bench>,
    Params(on): Params<Storey>,
    UseApi(Json(place), _): PageJson<Point>,
) -> Outcome {
    edit(bench, move |surveyor, layout| {
        surveyor.skip(place, on.within(layout)?)
    })
    .await
}

async fn unskip(State(bench): State<Bench>, Params(on): Params<Storey>) -> Outcome {
    edit(bench, move |surveyor, layout| {
        surveyor.unskip(layout, on.within(layout)?)
    })
    .await
}

async fn set_spacing(State(bench): State<Bench>, Json(spacing_m): Json<Option<f64>>) -> Outcome {
    edit(bench, move |surveyor, _| {
        let spacing_m = spacing_m.map(survey::check_spacing_m).transpose()?;
        surveyor.store.note(|notes| notes.spacing_m = spacing_m)
    })
    .await
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Meant {
    Ids(HashSet<String>),
    /// Two opposite corners.
    Area([Point; 2]),
}

async fn remove(
    State(bench): State<Bench>,
    Params(on): Params<Storey>,
    UseApi(Json(meant), _): PageJson<Meant>,
) -> Outcome<PageJson<Removal>> {
    edit(bench, move |surveyor, layout| {
        let selection = match meant {
            Meant::Ids(ids) => Selection::Entries(ids),
            Meant::Area(corners) => {
                let bounds = Bounds::around(corners).context("no area")?;
                surveyor.store.area(bounds, layout, on.within(layout)?)
            }
        };
        let removal = surveyor.store.remove(&selection)?.cloned();
        Ok(Json(removal.context("nothing is recorded there any more")?).into())
    })
    .await
}

async fn put_back(State(bench): State<Bench>, Json(number): Json<u32>) -> Outcome {
    edit(bench, move |surveyor, layout| {
        surveyor.store.put_back(number, layout)
    })
    .await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Verdict {
    anchor: String,
    /// False if only its listed position was corrected.
    has_moved: bool,
}

async fn settle(State(bench): State<Bench>, Json(verdict): Json<Verdict>) -> Outcome {
    on_disk(move || bench.surveying.settle(&verdict.anchor, verdict.has_moved)).await
}
