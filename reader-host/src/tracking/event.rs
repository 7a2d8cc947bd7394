//! A tag's entry into a zone, or its exit.

use std::sync::Arc;

use plils_engine::Tag;
use serde::Serialize;

use crate::ingest::time::Utc;

/// Which way a border was crossed. Exits sort first, so that neighbouring zones never overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(into = "&str")]
pub enum Direction {
    /// Out of the zone.
    Exit,
    /// Into the zone.
    Entry,
}

impl From<Direction> for &str {
    fn from(direction: Direction) -> Self {
        match direction {
            Direction::Exit => "exit",
            Direction::Entry => "entry",
        }
    }
}

/// Why a tag's zones changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(into = "&str")]
pub enum Cause {
    /// Its fixes say so.
    Moved,
    /// It gave no fix for too long, while the reader could see.
    TimedOut,
    /// The site no longer has the zone.
    ZoneRemoved,
}

impl From<Cause> for &str {
    fn from(cause: Cause) -> Self {
        match cause {
            Cause::Moved => "moved",
            Cause::TimedOut => "timed_out",
            Cause::ZoneRemoved => "zone_removed",
        }
    }
}

/// A change of one tag's zones.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Crossing {
    /// When the fix that decided it was measured, or else when the reader decided.
    pub time: Utc,
    /// The tag's id.
    pub tag: Tag,
    /// The zone's name.
    pub zone: Arc<str>,
    /// In or out.
    #[serde(rename = "type")]
    pub direction: Direction,
    /// Why.
    pub cause: Cause,
}

/// A crossing as it is stored and published.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Event {
    /// Larger than that of every earlier event at the site, across restarts too.
    pub id: i64,
    /// What happened.
    #[serde(flatten)]
    pub crossing: Crossing,
}
