//! `/api/v1/observations`: lets `plils survey` listen while the reader holds the ports.

use std::sync::Arc;

use aide::axum::ApiRouter;
use aide::axum::routing::get_with;
use axum::body::Body;
use axum::extract::State;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use futures_util::stream::{iter, unfold};
use plils_engine::{Layout, Observation};
use plils_site::Device;
use serde::{Deserialize, Serialize};

use crate::service::feed::Observed;
use crate::service::http::connections::StreamPermit;
use crate::service::http::description::{about, answers};
use crate::service::http::request::Shared;
use crate::service::reader::Reader;

/// The route.
pub const PATH: &str = "/api/v1/observations";
const MEDIA_TYPE: &str = "application/jsonl";

/// One line of JSON in the answer.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    /// Comes first.
    Inputs {
        /// The reader's ports and forwarders.
        names: Vec<String>,
        /// What is plugged into them.
        device: Device,
    },
    /// The anchors that the following observations refer to.
    Layout(Arc<Layout>),
    /// What a tag measured.
    Observation(Observation),
}

pub(super) fn routes() -> ApiRouter<Arc<Reader>> {
    let open = get_with(open, |it| {
        it.with(about(
            "streamObservations",
            "Observations for `plils survey`",
        ))
        .with(answers(MEDIA_TYPE))
    });
    ApiRouter::new().api_route(PATH, open)
}

/// A client that falls far behind is cut off.
async fn open(State(reader): Shared, permit: StreamPermit) -> Response {
    let deployment = reader.deployment.get();
    let first = Message::Inputs {
        names: deployment
            .inputs
            .iter()
            .map(|input| input.source.name().to_owned())
            .collect(),
        device: deployment.device,
    };
    let rest = unfold(
        (reader.feed.observations(), Arc::default(), permit),
        async |(mut all, told, permit)| {
            let Observed {
                layout,
                observation,
            } = all.recv().await.ok()?;
            let news = (!Arc::ptr_eq(&layout, &told)).then(|| Message::Layout(layout.clone()));
            let messages = news.into_iter().chain([Message::Observation(observation)]);
            Some((iter(messages), (all, layout, permit)))
        },
    );
    let messages = iter([first]).chain(rest.flatten());
    let lines = messages.map(|message| serde_json::to_string(&message).map(|line| line + "\n"));
    let headers = [(header::CONTENT_TYPE, MEDIA_TYPE)];
    (headers, Body::from_stream(lines)).into_response()
}
