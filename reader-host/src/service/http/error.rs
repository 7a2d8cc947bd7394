//! Failures as the API gives them: a status, and `{"error": "…"}`.

use std::fmt;

use axum::Json;
use axum::body::to_bytes;
use axum::extract::{FromRequestParts, Query};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::sync::Semaphore;

use crate::tracking::history::HistoryError;

/// Further slow requests wait their turn, and leave the processor to positioning.
static SLOW_REQUESTS: Semaphore = Semaphore::const_new(4);

/// A request that could not be served.
#[derive(Debug)]
pub struct ApiError {
    status: StatusCode,
    message: String,
}

impl ApiError {
    /// The message is shown to the client.
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { status, message }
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
        (self.status, Json(json!({ "error": self.message }))).into_response()
    }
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

/// A query string, refused with an [`ApiError`] if it is wrong.
pub struct Params<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Params<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        match Query::try_from_uri(&parts.uri) {
            Ok(Query(params)) => Ok(Self(params)),
            Err(refusal) => Err(ApiError::new(refusal.status(), refusal.body_text())),
        }
    }
}

/// Runs work that reads the disk or takes long.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, ApiError> + Send + 'static,
) -> Result<T, ApiError> {
    let permit = SLOW_REQUESTS.acquire().await;
    let outcome = tokio::task::spawn_blocking(move || {
        let _permit = permit;
        work()
    });
    let failed = |_| ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, "internal error");
    outcome.await.map_err(failed)?
}
