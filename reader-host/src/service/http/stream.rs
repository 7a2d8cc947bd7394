//! `/api/v1/stream`: server-sent fixes, tag changes, events and alerts.
//!
//! A client holds a place in the queue of updates and an id in the log of events, and nothing else.
//! So a slow one costs no memory: it misses fixes, and catches up on events.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use aide::axum::ApiRouter;
use aide::axum::routing::get_with;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::sse::{Event as Message, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::stream::unfold;
use plils_engine::Tag;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::{broadcast, watch};

use super::connections::StreamPermit;
use super::description::{about, answers};
use super::error::ApiError;
use super::names;
use super::request::{Params, Shared, blocking};
use crate::service::deployment::Deployment;
use crate::service::feed::Update;
use crate::service::reader::Reader;
use crate::tracking::Notice;

const EVENTS_AT_ONCE: usize = 500;

const MESSAGES: &str = "Server-sent events with JSON data. `hello` comes first. `fix` is a Fix. \
    `zone` is an Event and `alert` an AlertEvent, and each carries its id. \
    `tag` is a Tag whose presence or zones changed, and `forgotten` names one that is gone. `gap` \
    says that events after the id given may be missing. `site` says that the site was read again. \
    `lagged` says that this client fell behind and missed `fix` and `tag` messages; it misses no \
    events. The reader closes the stream when its token no longer holds.";

pub fn routes() -> ApiRouter<Arc<Reader>> {
    let open = get_with(open, |mut it| {
        let resume = json!({
            "name": "Last-Event-ID",
            "in": "header",
            "description": "Resume after this event. It takes the place of `after`.",
            "schema": { "type": "integer", "format": "int64" },
        });
        (it.inner_mut().parameters).extend(serde_json::from_value(resume));
        it.with(about(
            "stream",
            "Fixes, tag changes, events and alerts as they happen",
        ))
        .description(MESSAGES)
        .with(answers("text/event-stream"))
    });
    ApiRouter::new().api_route("/api/v1/stream", open)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Subscription {
    /// Start with the events that have a higher id; 0 for all.
    after: Option<i64>,
    /// Only the tag with this id or, if none has it, with this name.
    tag: Option<String>,
    /// Only the tags that are in this group at the time. An unknown one is refused.
    group: Option<String>,
    /// Whether to send `fix` messages.
    #[schemars(extend("default" = true))]
    fixes: Option<bool>,
}

struct Client {
    reader: Arc<Reader>,
    wanted: Subscription,
    /// The tags of the wanted group, in the site that it was last looked up in.
    members: Option<(Arc<Deployment>, HashSet<Tag>)>,
    updates: broadcast::Receiver<Update>,
    newest_id: watch::Receiver<i64>,
    last_id: i64,
    ready: VecDeque<Result<Message, axum::Error>>,
    _permit: StreamPermit,
}

async fn open(
    State(reader): Shared,
    Params(mut wanted): Params<Subscription>,
    permit: StreamPermit,
    headers: HeaderMap,
) -> Result<Response, ApiError> {
    if let Some(tag) = wanted.tag {
        let reader = reader.clone();
        wanted.tag = Some(blocking(move || names::tag_id(&reader, &tag)).await?);
    }
    if let Some(group) = &wanted.group {
        let config = &reader.deployment.get().site.config;
        config.check_group(group).map_err(ApiError::bad_request)?;
    }
    let resumed = match headers.get("last-event-id").filter(|id| !id.is_empty()) {
        Some(id) => Some(
            id.to_str()
                .ok()
                .and_then(|id| id.parse().ok())
                .ok_or_else(|| ApiError::bad_request("Last-Event-ID must be an event's id"))?,
        ),
        None => wanted.after,
    };
    let newest_id = reader.journal.notices().newest();
    let last_id = resumed.unwrap_or(*newest_id.borrow());
    // Its id lets a client resume even if it is cut off before the first event.
    let hello = message("hello")
        .id(last_id.to_string())
        .json_data(json!({ "last_id": last_id }));
    let client = Client {
        updates: reader.feed.updates(),
        reader,
        wanted,
        members: None,
        newest_id,
        last_id,
        ready: VecDeque::from([hello]),
        _permit: permit,
    };
    let messages = unfold(client, async |mut client| {
        Some((client.next().await?, client))
    });
    // Otherwise nginx holds the messages back until they fill a buffer.
    let unbuffered = [("x-accel-buffering", "no")];
    Ok((
        unbuffered,
        Sse::new(messages).keep_alive(KeepAlive::default()),
    )
        .into_response())
}

fn message(kind: &str) -> Message {
    Message::default().event(kind)
}

impl Client {
    async fn next(&mut self) -> Option<Result<Message, axum::Error>> {
        while self.ready.is_empty() {
            if *self.newest_id.borrow_and_update() != self.last_id {
                self.catch_up().await;
                continue;
            }
            let update = tokio::select! {
                update = self.updates.recv() => update,
                _ = self.newest_id.changed() => continue,
            };
            let with_fixes = self.wanted.fixes != Some(false);
            self.look_up_group();
            self.ready.push_back(match update {
                Ok(Update::Fix(fix)) if with_fixes && self.wants(&fix.tag) => {
                    message("fix").json_data(fix)
                }
                Ok(Update::Tag(tag)) if self.wants(&tag.tag) => message("tag").json_data(tag),
                Ok(Update::Forgotten(tag)) if self.wants(&tag) => {
                    message("forgotten").json_data(json!({ "tag": tag }))
                }
                Ok(Update::Site) => message("site").json_data(json!({})),
                Ok(Update::End) | Err(RecvError::Closed) => return None,
                Ok(_) => continue,
                Err(RecvError::Lagged(_)) => {
                    self.updates = self.updates.resubscribe();
                    message("lagged").json_data(json!({}))
                }
            });
        }
        self.ready.pop_front()
    }

    async fn catch_up(&mut self) {
        let page = self
            .reader
            .archive
            .follow_notices(self.last_id, EVENTS_AT_ONCE)
            .await;
        if page.gap {
            let resumes_after =
                (page.notices.first()).map_or(page.last_id, |notice| notice.id() - 1);
            let gap = message("gap").id(resumes_after.to_string());
            self.ready
                .push_back(gap.json_data(json!({ "after": self.last_id })));
        }
        self.look_up_group();
        for notice in page.notices {
            let kind = match notice {
                _ if !self.wants(notice.tag()) => continue,
                Notice::Zone(_) => "zone",
                Notice::Alert(_) => "alert",
            };
            self.ready
                .push_back(message(kind).id(notice.id().to_string()).json_data(notice));
        }
        self.last_id = page.last_id;
    }

    fn look_up_group(&mut self) {
        let Some(group) = &self.wanted.group else {
            return;
        };
        let deployment = self.reader.deployment.get();
        if self
            .members
            .as_ref()
            .is_none_or(|(known, _)| !Arc::ptr_eq(known, &deployment))
        {
            let members = deployment.site.config.members(group).cloned().collect();
            self.members = Some((deployment, members));
        }
    }

    fn wants(&self, tag: &str) -> bool {
        self.wanted
            .tag
            .as_deref()
            .is_none_or(|wanted| wanted == tag)
            && self
                .members
                .as_ref()
                .is_none_or(|(_, members)| members.contains(tag))
    }
}
