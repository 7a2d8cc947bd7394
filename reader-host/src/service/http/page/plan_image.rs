//! `/api/v1/site/plan`: the images under the map.

use std::sync::Arc;

use aide::axum::ApiRouter;
use aide::axum::routing::get_with;
use anyhow::{Context, ensure};
use axum::Json;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use plils_site::{read_bytes, write_atomically};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::on_disk;
use crate::service::http::description::{about, answers, takes};
use crate::service::http::error::ApiError;
use crate::service::http::request::{Answer, Params, Shared};
use crate::service::reader::Reader;

const MAX_MB: u64 = 20;
/// Extensions with their media types. Only such files are served, whatever site.toml names.
const FORMATS: [(&str, &str); 5] = [
    ("png", "image/png"),
    ("jpg", "image/jpeg"),
    ("jpeg", "image/jpeg"),
    ("webp", "image/webp"),
    ("svg", "image/svg+xml"),
];
const OTHER_FORMAT: &str = "the plan must be a PNG, JPEG, WebP or SVG image";

pub fn routes() -> ApiRouter<Arc<Reader>> {
    let limit = DefaultBodyLimit::max(MAX_MB as usize * 1_000_000);
    let image = get_with(download, |it| {
        (it.with(about("getPlanImage", "A plan image"))).with(answers("image/*"))
    });
    let route = image.post_with(upload, |it| {
        it.with(about(
            "storePlanImage",
            "Store an image, and give its file's name",
        ))
        .with(takes("image/*"))
    });
    ApiRouter::new().api_route("/api/v1/site/plan", route.layer(limit))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Wanted {
    /// The file's name, as site.toml gives it. By default it is the first there.
    image: Option<String>,
}

async fn download(
    State(reader): Shared,
    Params(Wanted { image }): Params<Wanted>,
) -> Result<Response, ApiError> {
    on_disk(move || {
        let site = &reader.deployment.get().site;
        let mut names = site.config.plans().map(|plan| &plan.image);
        let name = names.find(|&name| image.as_ref().is_none_or(|it| it == name));
        let name = name.context("the site has no such plan image")?;
        ensure!(
            !name.contains(['/', '\\', ':']),
            "the plan image must be a file in the site's folder"
        );
        let extension = name.rsplit('.').next().unwrap_or_default();
        let format = FORMATS
            .iter()
            .find(|(known, _)| known.eq_ignore_ascii_case(extension));
        let headers = [
            (header::CONTENT_TYPE, format.context(OTHER_FORMAT)?.1),
            // An SVG file may hold scripts.
            (header::CONTENT_SECURITY_POLICY, "sandbox"),
        ];
        Ok((headers, read_bytes(&site.path(name), MAX_MB)?).into_response())
    })
    .await
}

/// The file is named after its content, so it replaces no other image.
async fn upload(State(reader): Shared, headers: HeaderMap, image: Bytes) -> Answer<Value> {
    on_disk(move || {
        let sent = headers.get(header::CONTENT_TYPE);
        let format = FORMATS
            .iter()
            .find(|(_, known)| sent.is_some_and(|sent| sent == known));
        let checksum = crc::Crc::<u32>::new(&crc::CRC_32_ISO_HDLC).checksum(&image);
        let name = format!("plan-{checksum:08x}.{}", format.context(OTHER_FORMAT)?.0);
        let folder = &reader.deployment.get().site.folder;
        write_atomically(&folder.join(&name), |file| Ok(file.write_all(&image)?))?;
        Ok(Json(json!({ "image": name })))
    })
    .await
}
