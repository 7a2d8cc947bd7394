//! The OpenAPI description, which is generated from the routes and their handlers' types.

use std::sync::{Arc, OnceLock};

use aide::axum::ApiRouter;
use aide::axum::routing::get_with;
use aide::openapi::{
    License, MediaType, OpenApi, ReferenceOr, SecurityRequirement, SecurityScheme, Tag,
};
use aide::transform::{TransformOpenApi, TransformOperation};
use axum::{Json, Router};
use schemars::generate::SchemaSettings;
use serde_json::json;

use super::error::Refusal;
use crate::service::reports::FixReport;

const PATH: &str = "/api/v1/openapi.json";
/// The tag of the routes that only the page uses.
pub const PAGE: &str = "page";
const FAILURES: &str = "400: a bad parameter, an unknown zone or group, or a bad body. 401: no or a wrong token. \
    403: a foreign Host or Origin, or a change with `view_token`. 404: no such tag or path. 405: a wrong method. 409: a change \
    to a site that has changed meanwhile. 413: too large a body. 415: a body that is not marked as \
    JSON. 422: a change that cannot be made, or readings of the wrong kind. 429: too many streams or observations. 503: history is off or failing, \
    or the broker could not be cleared.";

/// Gives an operation its id and summary.
pub fn about(
    id: &'static str,
    summary: &'static str,
) -> impl FnOnce(TransformOperation) -> TransformOperation {
    move |operation| operation.id(id).summary(summary)
}

/// Says that an operation answers with something other than JSON.
pub fn answers(media_type: &'static str) -> impl FnOnce(TransformOperation) -> TransformOperation {
    move |operation| {
        operation.response_with::<200, String, _>(|mut response| {
            response.inner().content = [(media_type.to_owned(), MediaType::default())].into();
            response.description("Success.")
        })
    }
}

/// Says that an operation takes a body of this type.
pub fn takes(media_type: &'static str) -> impl FnOnce(TransformOperation) -> TransformOperation {
    takes_any(&[media_type])
}

/// Says that an operation takes a body of any of these types.
pub fn takes_any(
    media_types: &[&str],
) -> impl FnOnce(TransformOperation) -> TransformOperation + use<> {
    let content = media_types
        .iter()
        .map(|&it| (it.to_owned(), MediaType::default()));
    let content = content.collect();
    move |mut operation| {
        if let Some(ReferenceOr::Item(body)) = &mut operation.inner_mut().request_body {
            body.content = content;
        }
        operation
    }
}

/// The router that `routes` makes, with one more route, open to all, that describes it.
pub fn described<S: Clone + Send + Sync + 'static>(
    routes: impl FnOnce() -> ApiRouter<S>,
) -> Router<S> {
    aide::generate::in_context(|context| {
        // Answers are described as they are written, so a key that may be null is still required.
        let mut settings = SchemaSettings::draft2020_12().for_serialize();
        settings.definitions_path = "#/components/schemas/".into();
        context.schema = settings.into_generator();
        // Only the stream sends it.
        context.schema.subschema_for::<FixReport>();
    });
    let document = Arc::new(OnceLock::new());
    let served = document.clone();
    let describe = get_with(
        async move || Json(json!(served.get())),
        |mut it| {
            it.inner_mut().security = vec![SecurityRequirement::new()];
            it.with(about("describe", "This description"))
        },
    );
    let mut description = OpenApi::default();
    let router = (routes().api_route(PATH, describe)).finish_api_with(&mut description, preamble);
    document.get_or_init(|| description);
    router
}

fn preamble(mut api: TransformOpenApi) -> TransformOpenApi {
    let token = SecurityScheme::Http {
        scheme: "bearer".to_owned(),
        bearer_format: None,
        description: Some(
            "Needed whenever the site has a token. `view_token` serves for GET.".to_owned(),
        ),
        extensions: Default::default(),
    };
    let page = Tag {
        name: PAGE.to_owned(),
        description: Some("What the built-in page uses. These may change with any release.".into()),
        ..Tag::default()
    };
    let needs_token = SecurityRequirement::from([("token".to_owned(), Vec::new())]);
    api.inner_mut().security = vec![needs_token, SecurityRequirement::new()];
    api.title("Plils reader")
        .version("1")
        .description(
            "Times are UTC and lengths are metres; x runs right and y up. Later releases may add \
             fields and values.",
        )
        .license(License {
            name: env!("CARGO_PKG_LICENSE").to_owned(),
            ..License::default()
        })
        .tag(page)
        .security_scheme("token", token)
        .default_response_with::<Json<Refusal>, _>(|response| response.description(FAILURES))
}
