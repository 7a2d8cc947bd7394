//! What handlers share: reading a query string, and running slow work.

use std::error::Error;
use std::sync::Arc;

use aide::OperationInput;
use aide::generate::GenContext;
use aide::openapi::Operation;
use aide::operation::{ParamLocation, add_parameters, parameters_from_schema};
use axum::Json;
use axum::extract::{FromRequestParts, Query, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::de::DeserializeOwned;
use tokio::sync::Semaphore;

use super::connections::{Connection, MOST_STREAMS, StreamPermit};
use super::error::ApiError;
use crate::service::reader::Reader;

/// Further slow requests wait their turn, and leave the processor to positioning.
static SLOW_REQUESTS: Semaphore = Semaphore::const_new(4);

pub type Shared = State<Arc<Reader>>;
pub type Answer<T> = Result<Json<T>, ApiError>;

/// A query string, refused with an [`ApiError`] if it is wrong.
pub struct Params<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Params<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        match Query::try_from_uri(&parts.uri) {
            Ok(Query(params)) => Ok(Self(params)),
            Err(refusal) => {
                let cause = refusal
                    .source()
                    .map(ToString::to_string)
                    .unwrap_or_default();
                let cause = cause.replacen("unknown field", "this path takes no", 1);
                Err(ApiError::bad_request(format!("bad parameter {cause}")))
            }
        }
    }
}

impl<T: JsonSchema> OperationInput for Params<T> {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        // The context describes answers, in which an `Option` is null. Here it is left out.
        let settings = SchemaSettings::draft2020_12().with_transform(RecursiveTransform(
            |schema: &mut Schema| {
                if let Some(first) = schema.get("type").and_then(|types| types.get(0)).cloned() {
                    schema.insert("type".to_owned(), first);
                }
            },
        ));
        let schema = settings.into_generator().into_root_schema_for::<T>();
        let parameters = parameters_from_schema(context, schema, ParamLocation::Query);
        add_parameters(context, operation, parameters);
    }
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

impl OperationInput for StreamPermit {}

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
