//! `/api/v1/stream`: server-sent fixes, tag changes and events.
//!
//! A client holds a place in the queue of updates and an id in the log of events, and nothing else.
//! So a slow one costs no memory: it misses fixes, and catches up on events.

use std::collections::VecDeque;
use std::sync::Arc;

use axum::extract::{FromRequestParts, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use axum::response::sse::{Event as Message, KeepAlive, Sse};
use futures_util::stream::unfold;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::{broadcast, watch};

use super::connections::{Connection, MOST_STREAMS, StreamPermit};
use super::{ApiError, Params, blocking, names};
use crate::service::feed::Update;
use crate::service::reader::Reader;

const EVENTS_AT_ONCE: usize = 500;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Wishes {
    after: Option<i64>,
    tag: Option<String>,
    fixes: Option<bool>,
}

struct Client {
    reader: Arc<Reader>,
    wishes: Wishes,
    updates: broadcast::Receiver<Update>,
    newest_id: watch::Receiver<i64>,
    last_id: i64,
    ready: VecDeque<Result<Message, axum::Error>>,
    _permit: StreamPermit,
}

impl<S: Sync> FromRequestParts<S> for StreamPermit {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        let connection = parts.extensions.get::<Arc<Connection>>().cloned();
        connection
            .and_then(Connection::begin_stream)
            .ok_or_else(|| {
                ApiError::new(
                    StatusCode::TOO_MANY_REQUESTS,
                    format!("{MOST_STREAMS} streams are open, which is the limit"),
                )
            })
    }
}

pub(super) async fn open(
    State(reader): State<Arc<Reader>>,
    Params(mut wishes): Params<Wishes>,
    permit: StreamPermit,
    headers: HeaderMap,
) -> Result<impl IntoResponse, ApiError> {
    if let Some(tag) = wishes.tag {
        let reader = reader.clone();
        wishes.tag = Some(blocking(move || names::tag_id(&reader, &tag)).await?);
    }
    let resumed = match headers.get("last-event-id").filter(|id| !id.is_empty()) {
        Some(id) => Some(
            id.to_str()
                .ok()
                .and_then(|id| id.parse().ok())
                .ok_or_else(|| ApiError::bad_request("Last-Event-ID must be an event's id"))?,
        ),
        None => wishes.after,
    };
    let newest_id = reader.journal.events().newest();
    let last_id = resumed.unwrap_or(*newest_id.borrow());
    // Its id lets a client resume even if it is cut off before the first event.
    let hello = message("hello")
        .id(last_id.to_string())
        .json_data(json!({ "last_id": last_id }));
    let client = Client {
        updates: reader.feed.updates(),
        reader,
        wishes,
        newest_id,
        last_id,
        ready: VecDeque::from([hello]),
        _permit: permit,
    };
    let messages = unfold(client, async |mut client| {
        Some((client.next().await?, client))
    });
    Ok(Sse::new(messages).keep_alive(KeepAlive::default()))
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
            let with_fixes = self.wishes.fixes != Some(false);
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
            .follow_events(self.last_id, EVENTS_AT_ONCE)
            .await;
        if page.gap {
            let resumes_after = page
                .events
                .first()
                .map_or(page.last_id, |event| event.id - 1);
            let gap = message("gap").id(resumes_after.to_string());
            self.ready
                .push_back(gap.json_data(json!({ "after": self.last_id })));
        }
        for event in page.events {
            if self.wants(&event.crossing.tag) {
                self.ready
                    .push_back(message("zone").id(event.id.to_string()).json_data(event));
            }
        }
        self.last_id = page.last_id;
    }

    fn wants(&self, tag: &str) -> bool {
        self.wishes
            .tag
            .as_deref()
            .is_none_or(|wanted| wanted == tag)
    }
}
