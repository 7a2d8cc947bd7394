//! The boards of an nRF24 network.

use std::sync::Arc;

use aide::axum::ApiRouter;
use aide::axum::routing::{get_with, post_with};
use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::NoContent;
use plils_protocol::settings::RoleKind;
use schemars::JsonSchema;
use serde::Deserialize;

use super::description::about;
use super::error::ApiError;
use super::request::{Answer, Shared};
use crate::ingest::devices::nrf24::NetworkView;
use crate::service::reader::Reader;

pub fn routes() -> ApiRouter<Arc<Reader>> {
    let all = about(
        "getNetwork",
        "The references and receivers, with their routes and links",
    );
    let one = about("blink", "Make a board's LED flicker, wherever it hangs");
    ApiRouter::new()
        .api_route("/api/v1/network", get_with(network, all))
        .api_route("/api/v1/network/{role}/{id}/blink", post_with(blink, one))
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Role {
    Reference,
    Target,
    Receiver,
}

#[derive(Deserialize, JsonSchema)]
struct Board {
    /// The board's role.
    role: Role,
    /// Its node id. A target's is its tag's id.
    id: u16,
}

fn view(reader: &Reader) -> Result<Arc<NetworkView>, ApiError> {
    let none = || ApiError::new(StatusCode::NOT_FOUND, "no input is an nRF24 receiver");
    reader.network.view().ok_or_else(none)
}

async fn network(State(reader): Shared) -> Answer<Arc<NetworkView>> {
    view(&reader).map(Json)
}

async fn blink(
    State(reader): Shared,
    Path(Board { role, id }): Path<Board>,
) -> Result<NoContent, ApiError> {
    let view = view(&reader)?;
    let (role, is_known) = match role {
        Role::Reference => (
            RoleKind::Reference,
            view.references.iter().any(|it| it.id == id),
        ),
        Role::Target => (RoleKind::Target, reader.tags.get(&id.to_string()).is_some()),
        Role::Receiver => (
            RoleKind::Receiver,
            view.receivers.iter().any(|it| it.id == Some(id)),
        ),
    };
    let refuse = |status, cause: &str| Err(ApiError::new(status, cause));
    if !is_known {
        refuse(
            StatusCode::NOT_FOUND,
            &format!("the reader knows no {role} {id}"),
        )
    } else if !view.receivers.iter().any(|it| it.in_step) {
        refuse(
            StatusCode::SERVICE_UNAVAILABLE,
            "no receiver is in step with the network",
        )
    } else if !reader.network.blink(role, id) {
        refuse(
            StatusCode::TOO_MANY_REQUESTS,
            "too many boards wait to blink",
        )
    } else {
        Ok(NoContent)
    }
}
