//! The tags and zones that requests name.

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

/// The filter for a tag's id or name. It refuses a zone that the site neither has nor had, and blocks.
pub(super) fn filter(
    reader: &Reader,
    tag: Option<String>,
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
        if reader.archive.latest_events(&ever, 1)?.events.is_empty() {
            return Err(ApiError::bad_request(unknown));
        }
    }
    Ok(Filter {
        tag: tag.map(|tag| tag_id(reader, &tag)).transpose()?,
        zone,
        from: period.start,
        to: period.end,
        search: None,
    })
}
