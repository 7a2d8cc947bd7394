//! The tags, groups and zones that requests name.

use std::ops::Range;

use plils_site::config::without_identity_keys;

use super::error::ApiError;
use crate::ingest::time::Utc;
use crate::service::reader::Reader;
use crate::tracking::history::Filter;

/// The id of the tag that has `given` as its id or, failing that, as its name. A tag that is unknown
/// may yet be heard, so it is no error. It blocks.
pub(super) fn tag_id(reader: &Reader, given: &str) -> Result<String, ApiError> {
    let config = &reader.deployment.get().site.config;
    let given = &*without_identity_keys(given);
    let id = config.tag_id(given, || is_known(reader, given));
    Ok(id.map_err(ApiError::bad_request)?.to_owned())
}

/// The same for a question about the present, which never waits for the disk.
pub(super) fn present_tag_id(reader: &Reader, given: &str) -> Result<String, ApiError> {
    let config = &reader.deployment.get().site.config;
    let given = &*without_identity_keys(given);
    let id = config.tag_id(given, || reader.tags.get(given).is_some());
    Ok(id.map_err(ApiError::bad_request)?.to_owned())
}

/// Whether the reader or its history holds anything on the tag with this id. It blocks.
pub(super) fn is_known(reader: &Reader, id: &str) -> bool {
    let in_history = || reader.archive.history()?.ok()?.knows(id).ok();
    reader.tags.get(id).is_some() || in_history() == Some(true)
}

/// The filter for the tag with this id, if it is also in this group. It refuses an unknown group.
fn among(reader: &Reader, id: Option<String>, group: Option<&str>) -> Result<Filter, ApiError> {
    Filter::of(&reader.deployment.get().site.config, id.as_deref(), group)
        .map_err(ApiError::bad_request)
}

/// The filter for a question about the present, which never waits for the disk.
pub(super) fn present_filter(
    reader: &Reader,
    tag: Option<String>,
    group: Option<String>,
    zone: Option<String>,
) -> Result<Filter, ApiError> {
    if let Some(zone) = &zone {
        let config = &reader.deployment.get().site.config;
        config.check_zone(zone).map_err(ApiError::bad_request)?;
    }
    let id = tag.map(|tag| present_tag_id(reader, &tag)).transpose()?;
    Ok(Filter {
        zone,
        ..among(reader, id, group.as_deref())?
    })
}

/// The filter for a tag's id or name, and a group. It refuses a zone that the site neither has nor
/// had, and blocks.
pub(super) fn filter(
    reader: &Reader,
    tag: Option<String>,
    group: Option<String>,
    zone: Option<String>,
    period: Range<Option<Utc>>,
) -> Result<Filter, ApiError> {
    if let Some(zone) = &zone
        && let Err(unknown) = reader.deployment.get().site.config.check_zone(zone)
    {
        let ever = Filter {
            zone: Some(zone.clone()),
            ..Filter::default()
        };
        if reader.archive.latest_notices(&ever, 1)?.notices.is_empty() {
            return Err(ApiError::bad_request(unknown));
        }
    }
    let id = tag.map(|tag| tag_id(reader, &tag)).transpose()?;
    Ok(Filter {
        zone,
        from: period.start,
        to: period.end,
        ..among(reader, id, group.as_deref())?
    })
}
