//! Fixes and tags as the API, the broker and `--json` give them.

use std::sync::Arc;

use plils_engine::{Fix, FloorName, NoFix, Point, Tag};
use plils_site::units::rounded;
use schemars::JsonSchema;
use serde::Serialize;

use crate::ingest::time::Utc;
use crate::tracking::{Presence, TagState, Tags};

/// A fix's numbers, which are null if there is none.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Place {
    /// Metres to the right of the origin.
    pub x_m: Option<f64>,
    /// Metres up from the origin.
    pub y_m: Option<f64>,
    /// The distance within which the tag is, 95% of the time.
    pub radius_m: Option<f64>,
    /// The floor, on a site that has several.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub floor: Option<FloorName>,
    /// The velocity to the right, where a filter follows the tag.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vx_m_s: Option<f64>,
    /// The velocity up the map, where a filter follows the tag.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vy_m_s: Option<f64>,
    /// The height above the floor, where ranges tell it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub z_m: Option<f64>,
}

impl From<Option<Fix>> for Place {
    fn from(fix: Option<Fix>) -> Self {
        let velocity = fix.and_then(|fix| fix.velocity);
        Self {
            x_m: fix.map(|fix| rounded(fix.position.x_m)),
            y_m: fix.map(|fix| rounded(fix.position.y_m)),
            radius_m: fix.map(|fix| rounded(fix.radius_m)),
            floor: fix.and_then(|fix| fix.floor.given()),
            vx_m_s: velocity.map(|it| rounded(it.x_m_s)),
            vy_m_s: velocity.map(|it| rounded(it.y_m_s)),
            z_m: fix.and_then(|fix| fix.z_m).map(rounded),
        }
    }
}

/// What came of one observation.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[schemars(rename = "Fix")]
pub struct FixReport {
    /// When it was measured.
    pub time: Utc,
    /// The tag's id.
    #[schemars(with = "String")]
    pub tag: Tag,
    /// Where the tag is.
    #[serde(flatten)]
    pub place: Place,
    /// `ok`, `outside` for a fix beyond the outline, or why there is no fix.
    pub status: &'static str,
    /// Where a tag of `plils demo` really is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub true_x_m: Option<f64>,
    /// Where a tag of `plils demo` really is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub true_y_m: Option<f64>,
}

impl FixReport {
    pub(super) fn new(
        time: Utc,
        tag: Tag,
        outcome: Result<Fix, NoFix>,
        truth: Option<&Point>,
    ) -> Self {
        Self {
            time,
            tag,
            place: outcome.ok().into(),
            status: outcome.map_or_else(NoFix::status, Fix::status),
            true_x_m: truth.map(|truth| rounded(truth.x_m)),
            true_y_m: truth.map(|truth| rounded(truth.y_m)),
        }
    }
}

/// A tag as it is now.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[schemars(rename = "Tag")]
pub struct TagReport {
    /// Its id.
    #[schemars(with = "String")]
    pub tag: Tag,
    /// What site.toml calls it.
    pub name: Option<String>,
    /// Its group there.
    pub group: Option<String>,
    /// Whether it is there.
    pub presence: Presence,
    /// The zones that it is in, smallest first.
    pub zones: Vec<Arc<str>>,
    /// When its last fix was measured.
    pub time: Option<Utc>,
    /// That fix, however old.
    #[serde(flatten)]
    pub place: Place,
    /// `ok`, `outside`, why its last observation gave no fix, or `never_heard`.
    pub status: &'static str,
    /// When it last reported.
    pub last_heard: Option<Utc>,
    /// The input that delivered that report.
    pub input: Option<Arc<str>>,
    /// Its battery, if it says.
    pub battery_v: Option<f64>,
    /// The share of its reports that went missing since the reader started.
    pub loss: Option<f64>,
}

impl TagReport {
    pub(super) fn new((tag, state): (&Tag, &TagState), tags: &Tags) -> Self {
        let mut zones: Vec<_> = tags.zones_of(state).collect();
        zones.sort_by(|a, b| a.area.area_m2().total_cmp(&b.area.area_m2()));
        let (due, listed) = (state.reports + state.lost, tags.listing(tag));
        Self {
            tag: tag.clone(),
            name: listed.map(|it| it.name.clone()),
            group: listed.and_then(|it| it.group.clone()),
            presence: state.presence,
            zones: zones.into_iter().map(|zone| zone.name.clone()).collect(),
            time: state.located.map(|located| located.time),
            place: state.located.map(|located| located.fix).into(),
            status: match (state.no_fix, state.located) {
                (Some(no_fix), _) => no_fix.status(),
                (None, Some(located)) => located.fix.status(),
                (None, None) => "never_heard",
            },
            last_heard: state.last_heard,
            input: state.input.clone(),
            battery_v: state.battery_v.map(rounded),
            loss: (due > 0).then(|| rounded(state.lost as f64 / due as f64)),
        }
    }
}
