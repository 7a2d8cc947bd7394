//! The page's files, built into the binary.

use axum::Router;
use axum::http::header;
use axum::routing::get;
use rust_embed::Embed;

#[derive(Embed)]
#[folder = "web"]
#[exclude = "tsconfig.json"]
struct Web;

/// The page runs only its own scripts, talks only to its reader, and cannot be framed.
const POLICY: &str =
    "default-src 'self'; img-src 'self' blob:; base-uri 'none'; frame-ancestors 'none'";

/// `/` and `/assets/`. They say nothing of the site, so they need no token.
pub fn assets<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let files = Web::iter().filter_map(|name| Some((Web::get(&name)?, name)));
    files.fold(Router::new(), |router, (file, name)| {
        let path = match &*name {
            "index.html" => "/".to_owned(),
            name => format!("/assets/{name}"),
        };
        let headers = [
            (header::CONTENT_TYPE, file.metadata.mimetype()),
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::CACHE_CONTROL, "no-cache"),
        ];
        let headers = headers.map(|(name, value)| (name, value.to_owned()));
        router.route(&path, get((headers, file.data)))
    })
}
