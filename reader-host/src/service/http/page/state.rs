//! `/api/v1/page`: all that the page shows of the present, which it asks for twice a second.
//!
//! Each answer is complete, or names by a revision what must be fetched. So a page that has missed
//! any number of them is right again with the next. It holds no connection open either, of which a
//! browser has only six for all its tabs, and which a proxy may hold back.

use std::collections::BTreeMap;

use aide::axum::ApiRouter;
use aide::axum::routing::get_with;
use axum::extract::State;
use axum::{Extension, Json};
use plils_engine::Kind;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Bench, PageJson};
use crate::ingest::time::Utc;
use crate::service::health::{Health, Problem, Status};
use crate::service::http::description::about;
use crate::service::http::guard::Access;
use crate::service::http::request::Params;
use crate::service::reception::AnchorState;
use crate::service::tag_table::TagChanges;
use crate::service::workbench::{ModelStatus, SurveyStatus, WalkStatus};

pub fn routes() -> ApiRouter<Bench> {
    let shown = about(
        "getPageState",
        "The tags, health, model and survey as they are now",
    );
    ApiRouter::new().api_route("/api/v1/page", get_with(show, shown))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Known {
    /// The `run` of the last answer.
    run: Option<String>,
    /// The revision of that answer's tags. Only later changes are sent.
    tags: Option<u64>,
    /// Whether the survey is to be read, however large it is.
    survey: Option<bool>,
}

#[derive(Serialize)]
struct PageState {
    /// Differs from one start of the reader to the next.
    run: String,
    time: Utc,
    uptime_s: f64,
    status: Status,
    problems: Vec<Problem>,
    keeps_history: bool,
    /// False for one who has `view_token`.
    may_change: bool,
    /// Whether `/api/v1/network` has an answer.
    has_network: bool,
    /// Whether the anchors report their own names, by which `unknown_nodes` can be added.
    has_named_anchors: bool,
    /// Whether they can be found by a walk.
    has_ranges: bool,
    /// The state of each anchor that is not simply heard.
    anchors: BTreeMap<String, AnchorState>,
    unknown_nodes: Vec<String>,
    site_revision: String,
    newest_event: i64,
    tags: TagChanges,
    model: ModelStatus,
    survey: SurveyStatus,
    walk: Option<WalkStatus>,
}

async fn show(
    State(bench): State<Bench>,
    Extension(access): Extension<Access>,
    Params(known): Params<Known>,
) -> PageJson<PageState> {
    // Not waited for, since the disk may hang. The next answer has what it finds.
    let surveying = bench.surveying.clone();
    tokio::task::spawn_blocking(move || surveying.refresh(known.survey == Some(true)));

    let reader = &bench.reader;
    let health = Health::without_tags(reader, reader.clock.now());
    let anchors = (health.reception.anchors.into_iter())
        .filter(|anchor| anchor.state != AnchorState::Heard)
        .map(|anchor| (anchor.name, anchor.state));
    let unknown_nodes = health.reception.unknown_nodes.into_iter();
    let is_same_run = known.run.as_deref() == Some(&*bench.run);
    let newest_event = *reader.journal.notices().newest().borrow();
    let kind = reader.deployment.get().device.kind();
    let state = PageState {
        run: bench.run.to_string(),
        time: health.time,
        uptime_s: health.uptime_s,
        status: health.status,
        problems: health.problems,
        keeps_history: health.history.is_some(),
        may_change: access == Access::Full,
        has_network: reader.network.view().is_some(),
        has_named_anchors: matches!(kind, Kind::Strengths | Kind::Ranges),
        has_ranges: kind == Kind::Ranges,
        anchors: anchors.collect(),
        unknown_nodes: unknown_nodes.map(|node| node.name).collect(),
        site_revision: bench.surveying.drawing_revision(),
        newest_event,
        tags: reader
            .tags
            .changes_since(known.tags.filter(|_| is_same_run)),
        model: bench.trainer.status(),
        survey: bench.surveying.status(),
        walk: bench.walker.status(),
    };
    Json(state).into()
}
