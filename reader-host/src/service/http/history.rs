//! Questions about the past.

use std::ops::ControlFlow;
use std::sync::Arc;

use aide::axum::ApiRouter;
use aide::axum::routing::get_with;
use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use plils_engine::FloorName;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::description::about;
use super::error::ApiError;
use super::names;
use super::request::{Answer, Params, Shared, blocking};
use crate::ingest::time::Utc;
use crate::service::journal::NoticePage;
use crate::service::reader::Reader;
use crate::tracking::history::{
    Dwell, Filter, Floors, History, HistoryError, Kinds, LastPlace, Search, StoredFix,
};
use crate::tracking::{AlertEvent, Event, Notice};

const USUAL_EVENTS: usize = 100;
const USUAL_ROWS: usize = 10_000;
const MOST_ROWS: usize = 100_000;

pub fn routes() -> ApiRouter<Arc<Reader>> {
    const WHICH: &str = "With `after` or `from`, the first that follow. With neither, the latest.";
    let events = get_with(events, |it| {
        it.with(about("listEvents", "Entries and exits, oldest first"))
            .description(WHICH)
    });
    let alerts = get_with(alerts, |it| {
        it.with(about(
            "listPastAlerts",
            "Raisings and clearings, oldest first",
        ))
        .description(WHICH)
    });
    let last = get_with(last, about("listLastPlaces", "Each tag's last known place"));
    let fixes = get_with(fixes, about("listFixes", "Stored fixes, oldest first"));
    let dwell = get_with(dwell, about("listDwell", "Each tag's time in each zone"));
    ApiRouter::new()
        .api_route("/api/v1/events", events)
        .api_route("/api/v1/history/alerts", alerts)
        .api_route("/api/v1/history/last", last)
        .api_route("/api/v1/history/fixes", fixes)
        .api_route("/api/v1/history/dwell", dwell)
}

/// A query string with `tag`, `group`, `floor`, `limit` and the given parameters. Serde cannot flatten
/// shared fields into one that refuses unknown keys.
macro_rules! query {
    ($name:ident { $($fields:tt)* }) => {
        #[derive(Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        struct $name {
            /// Only the tag with this id or, if none has it, with this name.
            tag: Option<String>,
            /// Only the tags that are now in this group. An unknown one is refused.
            group: Option<String>,
            /// Only the fixes on this floor, or the zones on it. An unknown one is refused.
            floor: Option<String>,
            /// The most rows: by default 100 events, or 10,000 of anything else.
            #[schemars(range(min = 1, max = MOST_ROWS))]
            limit: Option<usize>,
            $($fields)*
        }
    };
    ($name:ident in a period { $($fields:tt)* }) => {
        query!($name {
            /// From this time on. A date means midnight UTC, and a duration means that long ago.
            from: Option<Utc>,
            /// Up to this time, not including it.
            to: Option<Utc>,
            $($fields)*
        });
    };
}

query!(EventQuery in a period {
    /// Only this zone. An unknown one is refused.
    zone: Option<String>,
    /// Only events with a higher id; 0 for all.
    after: Option<i64>,
    /// Only events with this text in their tag's id, name or group or their zone, in any case and accents.
    search: Option<String>,
});
query!(LastQuery {});
query!(FixQuery in a period {
    /// Keep one fix of each tag in each stretch of this many seconds.
    #[schemars(range(min = 0))]
    step_s: Option<f64>,
});
query!(DwellQuery in a period {
    /// Only this zone. An unknown one is refused.
    zone: Option<String>,
});

fn limit(given: Option<usize>, usual: usize) -> Result<usize, ApiError> {
    Some(given.unwrap_or(usual))
        .filter(|limit| (1..=MOST_ROWS).contains(limit))
        .ok_or_else(|| ApiError::bad_request(format!("`limit` must be from 1 to {MOST_ROWS}")))
}

pub(super) fn history(reader: &Reader) -> Result<History, ApiError> {
    const OFF: &str = "this reader keeps no history";
    let off = || ApiError::new(StatusCode::SERVICE_UNAVAILABLE, OFF);
    Ok(reader.archive.history().ok_or_else(off)??)
}

/// The site's floors, and the one that is `given`, which may be gone by now. It blocks.
pub(super) fn floors(
    reader: &Reader,
    given: Option<&str>,
) -> Result<(Floors, Option<FloorName>), ApiError> {
    let deployment = reader.deployment.get();
    let stored = given.and_then(|_| reader.archive.history()?.ok()?.floors().ok());
    let zones = &deployment.site.config.zones;
    let floors = Floors::new(&deployment.layout, zones, stored.unwrap_or_default());
    let only = given.map(|given| floors.named(given)).transpose();
    Ok((floors, only.map_err(ApiError::bad_request)?))
}

/// An event, and where its zone is.
#[derive(Serialize, JsonSchema)]
struct ListedEvent {
    #[serde(flatten)]
    event: Event,
    /// The zone's floor, if it is on one of several.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    floor: Option<FloorName>,
}

/// Consecutive events.
#[derive(Serialize, JsonSchema)]
struct EventPage {
    /// Oldest first.
    events: Vec<ListedEvent>,
    /// Whether events after the given id may be missing, having expired or never been stored.
    gap: bool,
    /// The `after` that gives the next page.
    last_id: i64,
}

/// With `after` or a start, the first that follow, and otherwise the latest. It blocks.
fn notices(
    reader: &Reader,
    filter: &Filter,
    after: Option<i64>,
    most: usize,
) -> Result<NoticePage, HistoryError> {
    match after.or(filter.from.map(|_| 0)) {
        Some(after) => reader.archive.notices_after(filter, after, most),
        None => reader.archive.latest_notices(filter, most),
    }
}

async fn events(State(reader): Shared, Params(query): Params<EventQuery>) -> Answer<EventPage> {
    let most = limit(query.limit, USUAL_EVENTS)?;
    blocking(move || {
        let mut filter = names::filter(
            &reader,
            query.tag,
            query.group,
            query.zone,
            query.from..query.to,
        )?;
        let (floors, only) = floors(&reader, query.floor.as_deref())?;
        let tags = &reader.deployment.get().site.config.tags;
        filter.search = query.search.map(|text| Search::new(&text, tags));
        if let Some(floor) = only {
            filter.search = Some(
                filter
                    .search
                    .unwrap_or_default()
                    .within(floors.zones_on(floor)),
            );
        }
        let found = notices(&reader, &filter, query.after, most)?;
        let listed = |event: Event| ListedEvent {
            floor: floors.of_zone(&event.crossing.zone),
            event,
        };
        Ok(Json(EventPage {
            events: found
                .notices
                .into_iter()
                .filter_map(Notice::of_zone)
                .map(listed)
                .collect(),
            gap: found.gap,
            last_id: found.last_id,
        }))
    })
    .await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct AlertQuery {
    /// Only the tag with this id or, if none has it, with this name.
    tag: Option<String>,
    /// Only the tags that are now in this group. An unknown one is refused.
    group: Option<String>,
    /// From this time on.
    from: Option<Utc>,
    /// Up to this time, not including it.
    to: Option<Utc>,
    /// Only those with a higher id; 0 for all.
    after: Option<i64>,
    /// The most rows, by default 100.
    #[schemars(range(min = 1, max = MOST_ROWS))]
    limit: Option<usize>,
}

/// Consecutive raisings and clearings.
#[derive(Serialize, JsonSchema)]
struct AlertPage {
    /// Oldest first.
    alerts: Vec<AlertEvent>,
    /// Whether some after the given id may be missing, having expired or never been stored.
    gap: bool,
    /// The `after` that gives the next page.
    last_id: i64,
}

async fn alerts(State(reader): Shared, Params(query): Params<AlertQuery>) -> Answer<AlertPage> {
    let most = limit(query.limit, USUAL_EVENTS)?;
    blocking(move || {
        let mut filter =
            names::filter(&reader, query.tag, query.group, None, query.from..query.to)?;
        filter.kinds = Kinds::Alerts;
        let NoticePage {
            notices,
            gap,
            last_id,
        } = notices(&reader, &filter, query.after, most)?;
        let alerts = notices.into_iter().filter_map(Notice::of_alert).collect();
        Ok(Json(AlertPage {
            alerts,
            gap,
            last_id,
        }))
    })
    .await
}

/// Tags that are in a zone come first, and then the most recent.
#[derive(Serialize, JsonSchema)]
struct LastPlaces {
    tags: Vec<LastPlace>,
}

async fn last(State(reader): Shared, Params(query): Params<LastQuery>) -> Answer<LastPlaces> {
    let most = limit(query.limit, USUAL_ROWS)?;
    blocking(move || {
        let filter = names::filter(&reader, query.tag, query.group, None, None..None)?;
        let (floors, only) = floors(&reader, query.floor.as_deref())?;
        let searched = only.map_or(most, |_| usize::MAX);
        let known = history(&reader)?.last_known(&filter, searched)?;
        let places = known.into_iter().map(LastPlace::from);
        let tags = places
            .filter(|it| it.fix.is_on(&floors, only))
            .take(most)
            .collect();
        Ok(Json(LastPlaces { tags }))
    })
    .await
}

/// A page of fixes.
#[derive(Serialize, JsonSchema)]
struct Track {
    fixes: Vec<StoredFix>,
    /// The `from` that gives the rest, if there is more.
    next: Option<Utc>,
}

async fn fixes(State(reader): Shared, Params(query): Params<FixQuery>) -> Answer<Track> {
    let most = limit(query.limit, USUAL_ROWS)?;
    let step_s = Some(query.step_s.unwrap_or(0.0))
        .filter(|step_s| (0.0..=1e9).contains(step_s))
        .ok_or_else(|| ApiError::bad_request("`step_s` must be a number of seconds"))?;
    blocking(move || {
        let filter = names::filter(&reader, query.tag, query.group, None, query.from..query.to)?;
        let (floors, only) = floors(&reader, query.floor.as_deref())?;
        let mut fixes: Vec<StoredFix> = Vec::new();
        let next = history(&reader)?.fixes(&filter, (step_s * 1000.0) as i64, |fix| {
            // A page ends between milliseconds, so that the next one neither repeats nor skips.
            if fixes.len() >= most && fixes.last().is_some_and(|last| last.time < fix.time) {
                return ControlFlow::Break(fix.time);
            }
            fixes.extend(fix.is_on(&floors, only).then_some(fix));
            ControlFlow::Continue(())
        })?;
        Ok(Json(Track { fixes, next }))
    })
    .await
}

/// A row for each tag and zone.
#[derive(Serialize, JsonSchema)]
struct Dwells {
    dwell: Vec<Dwell>,
    /// Whether `limit` left rows out.
    more: bool,
}

async fn dwell(State(reader): Shared, Params(query): Params<DwellQuery>) -> Answer<Dwells> {
    let most = limit(query.limit, USUAL_ROWS)?;
    blocking(move || {
        let filter = names::filter(
            &reader,
            query.tag,
            query.group,
            query.zone,
            query.from..query.to,
        )?;
        let (floors, only) = floors(&reader, query.floor.as_deref())?;
        let mut dwell = history(&reader)?.dwell_on(&floors, only, &filter, most + 1)?;
        let more = dwell.len() > most;
        dwell.truncate(most);
        Ok(Json(Dwells { dwell, more }))
    })
    .await
}
