//! Failures as the API gives them: a status, and `{"error": "…"}`.

use std::fmt;

use aide::OperationOutput;
use axum::Json;
use axum::body::to_bytes;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use plils_site::config::without_identity_keys;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::tracking::history::HistoryError;

/// The body of every answer that is not a success.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Error")]
pub struct Refusal {
    /// What is wrong.
    pub error: String,
    /// The key of the request's body that holds the mistake, if that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
}

/// A request that could not be served.
#[derive(Debug)]
pub struct ApiError {
    status: StatusCode,
    refusal: Refusal,
}

impl ApiError {
    /// The message is shown to the client.
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        let (error, field) = (without_identity_keys(&message.into()).into_owned(), None);
        let refusal = Refusal { error, field };
        Self { status, refusal }
    }

    pub(super) fn about(mut self, field: Option<&str>) -> Self {
        self.refusal.field = field.map(str::to_owned);
        self
    }

    pub(super) fn bad_request(cause: impl fmt::Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, cause.to_string())
    }
}

impl From<HistoryError> for ApiError {
    fn from(error: HistoryError) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, format!("history: {error}"))
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        (self.status, Json(self.refusal)).into_response()
    }
}

/// The description gives this one answer to all routes at once.
impl OperationOutput for ApiError {
    type Inner = Refusal;
}

/// Gives this form to the refusals that the router and its extractors make by themselves.
pub(super) async fn as_json(response: Response) -> Response {
    /// They are a sentence, which may quote a value of the request.
    const MOST_BYTES: usize = 4096;
    let (status, media_type) = (
        response.status(),
        response.headers().get(header::CONTENT_TYPE),
    );
    if status.as_u16() < 400 || media_type.is_some_and(|it| it == "application/json") {
        return response;
    }
    let text = to_bytes(response.into_body(), MOST_BYTES).await;
    let text = text.unwrap_or_default();
    let message = match status {
        StatusCode::METHOD_NOT_ALLOWED => "this path takes only the methods in `Allow`".into(),
        StatusCode::PAYLOAD_TOO_LARGE => "the request's body is larger than this path takes".into(),
        _ if text.is_empty() => status.to_string().into(),
        _ => String::from_utf8_lossy(&text),
    };
    ApiError::new(status, message).into_response()
}
