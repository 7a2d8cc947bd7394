//! Who may ask.
//!
//! Loopback alone is no protection, because any web page can make the user's browser send requests
//! there. Such a page gives itself away by its `Origin`, or, if it has pointed its own name at
//! 127.0.0.1, by its `Host`. With a token any host name will do, since no such page has the token.

use std::net::IpAddr;
use std::sync::Arc;

use axum::Extension;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::{self, HeaderMap, HeaderName, HeaderValue};
use axum::http::uri::Authority;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use plils_site::config::Secret;
use subtle::ConstantTimeEq;

use super::connections::Connection;
use super::error::ApiError;
use crate::service::reader::Reader;

fn token_of(reader: &Reader) -> Option<Secret> {
    reader.deployment.get().site.config.http.required_token()
}

fn text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    Some(headers.get(name)?.to_str().unwrap_or_default())
}

fn is_loopback(host: &str) -> bool {
    let Ok(authority) = host.parse::<Authority>() else {
        return false;
    };
    let name = authority.host().trim_matches(['[', ']']);
    name.eq_ignore_ascii_case("localhost") || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

pub(super) async fn refuse_foreign(
    State(reader): State<Arc<Reader>>,
    request: Request,
    next: Next,
) -> Response {
    let host = text(request.headers(), header::HOST).unwrap_or_default();
    let is_own = |origin: &str| {
        origin
            .split_once("://")
            .is_some_and(|(_, own)| own.eq_ignore_ascii_case(host))
    };
    let refusal = if !is_loopback(host) && token_of(&reader).is_none() {
        "without a token, the Host header must name localhost"
    } else if !text(request.headers(), header::ORIGIN).is_none_or(is_own) {
        "requests from other sites' pages are refused"
    } else {
        let mut response = next.run(request).await;
        let headers = response.headers_mut();
        headers.insert(
            header::X_CONTENT_TYPE_OPTIONS,
            HeaderValue::from_static("nosniff"),
        );
        headers
            .entry(header::CACHE_CONTROL)
            .or_insert(HeaderValue::from_static("no-store"));
        return response;
    };
    ApiError::new(StatusCode::FORBIDDEN, refusal).into_response()
}

/// What a request may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Access {
    /// Only what its method shows to be reading, so a new route cannot forget to shut viewers out.
    View,
    Full,
}

/// `check_access` lets a site go without a token only on loopback, at start and at each reload.
fn access(reader: &Reader, offered: &Secret) -> Option<Access> {
    let http = &reader.deployment.get().site.config.http;
    let is_offered = |token: Secret| {
        token
            .reveal()
            .as_bytes()
            .ct_eq(offered.reveal().as_bytes())
            .into()
    };
    match http.required_token().is_none_or(is_offered) {
        true => Some(Access::Full),
        false => http
            .viewers_token()
            .is_some_and(is_offered)
            .then_some(Access::View),
    }
}

/// Waits until the token that let a connection in no longer holds.
pub(super) async fn revoked(reader: &Reader, connection: &Connection) {
    let (mut deployments, mut offered) =
        (reader.deployment.subscribe(), connection.admitted_with());
    while (offered.borrow_and_update().as_ref())
        .is_none_or(|offered| access(reader, offered).is_some())
    {
        tokio::select! { _ = deployments.changed() => {}, _ = offered.changed() => {} }
    }
}

pub(super) async fn require_token(
    State(reader): State<Arc<Reader>>,
    Extension(connection): Extension<Arc<Connection>>,
    mut request: Request,
    next: Next,
) -> Response {
    let offered = text(request.headers(), header::AUTHORIZATION)
        .and_then(|value| value.split_once(' '))
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .map(|(_, token)| Secret::from(token.trim().to_owned()))
        .unwrap_or_default();
    if let Some(access) = access(&reader, &offered) {
        connection.admit(offered);
        if access == Access::View && !request.method().is_safe() {
            return ApiError::new(StatusCode::FORBIDDEN, "this token can only read")
                .into_response();
        }
        request.extensions_mut().insert(access);
        return next.run(request).await;
    }
    let refusal = ApiError::new(
        StatusCode::UNAUTHORIZED,
        "send the site's token as `Authorization: Bearer …`",
    );
    ([(header::WWW_AUTHENTICATE, "Bearer")], refusal).into_response()
}
