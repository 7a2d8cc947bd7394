//! `/api/v1/history/moment`: the site as it was at one time, from which replay goes on.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use aide::axum::ApiRouter;
use aide::axum::routing::get_with;
use axum::Json;
use axum::extract::State;
use plils_engine::Tag;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Outcome, PageJson};
use crate::ingest::time::Utc;
use crate::service::http::description::about;
use crate::service::http::history::history;
use crate::service::http::request::{Params, Shared, blocking};
use crate::service::reader::Reader;
use crate::tracking::Timeouts;
use crate::tracking::history::Filter;
use crate::tracking::history::LastPlace;

/// All fixes of this long are read. It is more than a tag with the longest period takes to be away.
const LONGEST_LOOK_BACK: Duration = Duration::from_secs(3600);

pub fn routes() -> ApiRouter<Arc<Reader>> {
    let shown = about("getMoment", "Each tag's last fix and zones at a past time");
    ApiRouter::new().api_route("/api/v1/history/moment", get_with(show, shown))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct When {
    at: Utc,
}

/// How long after its last fix a tag is stale, and away.
#[derive(Serialize)]
struct Patience {
    stale_s: f64,
    away_s: f64,
}

impl From<Timeouts> for Patience {
    fn from(Timeouts { stale, away }: Timeouts) -> Self {
        let (stale_s, away_s) = (stale.as_secs_f64(), away.as_secs_f64());
        Self { stale_s, away_s }
    }
}

#[derive(Serialize)]
struct Moment {
    tags: Vec<LastPlace>,
    usual: Patience,
    /// For each tag that reports too rarely for the usual.
    slow: HashMap<Tag, Patience>,
}

async fn show(
    State(reader): Shared,
    Params(When { at }): Params<When>,
) -> Outcome<PageJson<Moment>> {
    blocking(move || {
        let (history, usual) = (
            history(&reader)?,
            Timeouts::of(&reader.deployment.get().site.config.presence),
        );
        let mut slow = Vec::from_iter(
            history
                .tags(&Filter::default())?
                .into_iter()
                .map(|it| (it.tag, usual.for_period(it.period))),
        );
        slow.retain(|(_, timeouts)| *timeouts != usual);
        let longest = (slow.iter().map(|(_, it)| it.away)).fold(usual.away, Duration::max);
        let moment = Moment {
            tags: history.places_at(at, longest.min(LONGEST_LOOK_BACK))?,
            usual: usual.into(),
            slow: slow.into_iter().map(|(tag, it)| (tag, it.into())).collect(),
        };
        Ok(Json(moment).into())
    })
    .await
}
