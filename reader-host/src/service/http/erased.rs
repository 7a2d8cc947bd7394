//! What erasing a tag came to, on disk and on the broker.

use anyhow::{Result, bail};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::tracking::history::HistoryError;

/// The answer to `DELETE /api/v1/tags/ID`.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Erased {
    /// Stored fixes that were deleted.
    pub fixes: usize,
    /// Stored events that were deleted.
    pub events: usize,
    /// Whether the reader, history or the broker knew the tag at all.
    pub known: bool,
}

impl Erased {
    /// Fails unless both parts are done, and then says which is.
    pub fn of(
        was_known: bool,
        stored: Result<(usize, usize), HistoryError>,
        retained: Result<bool>,
    ) -> Result<Self> {
        match (stored, retained) {
            (Ok((fixes, events)), Ok(was_retained)) => Ok(Self {
                fixes,
                events,
                known: was_known || was_retained || fixes + events > 0,
            }),
            (Ok((fixes, events)), Err(cause)) => bail!(
                "{fixes} fixes and {events} events are erased from history, but the broker may \
                 still hold the tag's last state: {cause:#}. Then erase the tag again"
            ),
            (Err(cause), Ok(_)) => bail!("history: {cause}"),
            (Err(stored), Err(retained)) => bail!(
                "history: {stored}. The broker may still hold the tag's last state too: \
                 {retained:#}"
            ),
        }
    }
}
