//! The page's files, built into the binary.

use axum::Router;
use axum::http::header;
use axum::routing::get;

macro_rules! embed {
    ($($name:literal),* $(,)?) => {
        [$(($name, include_str!(concat!("../../web/", $name)))),*]
    };
}

const FILES: &[(&str, &str)] = &embed![
    "index.html",
    "api.js",
    "dom.js",
    "geometry.js",
    "icon.svg",
    "live/draw.js",
    "live/feed.js",
    "live/lists.js",
    "live/live.js",
    "live/replay.js",
    "live/tags.js",
    "main.js",
    "map/floor.js",
    "map/gestures.js",
    "map/map.js",
    "map/painter.js",
    "map/viewport.js",
    "setup/draft.js",
    "setup/rows.js",
    "setup/setup.js",
    "setup/tools.js",
    "site.js",
    "style.css",
    "survey/recording.js",
    "survey/survey.js",
    "survey/training.js",
];

/// The page runs only its own scripts, talks only to its reader, and cannot be framed.
const POLICY: &str =
    "default-src 'self'; img-src 'self' blob:; base-uri 'none'; frame-ancestors 'none'";

/// `/` and `/assets/`. They say nothing of the site, so they need no token.
pub fn assets<S: Clone + Send + Sync + 'static>() -> Router<S> {
    FILES.iter().fold(Router::new(), |router, &(name, text)| {
        let asset = format!("/assets/{name}");
        let (path, media_type) = match name.rsplit('.').next() {
            Some("html") => ("/", "text/html; charset=utf-8"),
            Some("css") => (&*asset, "text/css"),
            Some("svg") => (&*asset, "image/svg+xml"),
            _ => (&*asset, "text/javascript"),
        };
        let headers = [
            (header::CONTENT_TYPE, media_type),
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::CACHE_CONTROL, "no-cache"),
        ];
        router.route(path, get((headers, text)))
    })
}
