//! What the reader publishes in order: a tag's entry into a zone or its exit, and alerts.

use std::sync::Arc;

use plils_engine::Tag;
use schemars::JsonSchema;
use serde::Serialize;
use strum::{EnumString, IntoStaticStr};

use super::AlertEvent;
use crate::ingest::time::Utc;

/// Which way a border was crossed.
// Exits sort first, so that neighbouring zones never overlap.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    JsonSchema,
    EnumString,
    IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Direction {
    /// Out of the zone.
    Exit,
    /// Into the zone.
    Entry,
}

/// Why a tag's zones changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema, EnumString, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Cause {
    /// Its fixes say so.
    Moved,
    /// It gave no fix for too long, while the reader could see.
    TimedOut,
    /// The site no longer has the zone.
    ZoneRemoved,
}

/// A change of one tag's zones.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Crossing {
    /// When the fix that decided it was measured, or else when the reader decided.
    pub time: Utc,
    /// The tag's id.
    #[schemars(with = "String")]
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
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Event {
    /// Rises from event to event, across restarts too, but not always by one.
    pub id: i64,
    /// What happened.
    #[serde(flatten)]
    pub crossing: Crossing,
}

/// An event of either kind. They share one run of ids, and so have one order.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum Notice {
    /// An entry or exit.
    Zone(Event),
    /// An alert was raised or cleared.
    Alert(AlertEvent),
}

impl Notice {
    /// Its place in the order.
    pub fn id(&self) -> i64 {
        match self {
            Self::Zone(event) => event.id,
            Self::Alert(event) => event.id,
        }
    }

    /// The tag that it is about.
    pub fn tag(&self) -> &Tag {
        match self {
            Self::Zone(event) => &event.crossing.tag,
            Self::Alert(event) => &event.alert.episode.tag,
        }
    }

    /// When it happened.
    pub fn time(&self) -> Utc {
        match self {
            Self::Zone(event) => event.crossing.time,
            Self::Alert(event) => event.alert.time,
        }
    }

    /// Itself, if it is an entry or exit.
    pub fn of_zone(self) -> Option<Event> {
        match self {
            Self::Zone(event) => Some(event),
            Self::Alert(_) => None,
        }
    }

    /// Itself, if it is about an alert.
    pub fn of_alert(self) -> Option<AlertEvent> {
        match self {
            Self::Zone(_) => None,
            Self::Alert(event) => Some(event),
        }
    }
}
