//! The figures of a tag, a zone, or one tag in one zone.

use std::sync::Arc;

use plils_engine::{FloorName, Tag};
use schemars::JsonSchema;
use serde::Serialize;

use super::Stretch;

/// One tag's stay in one zone. Times are Unix milliseconds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Visit {
    /// The tag's id.
    pub tag: Tag,
    /// The zone's name.
    pub zone: Arc<str>,
    /// Its start.
    pub from_ms: i64,
    /// Its end.
    pub to_ms: i64,
}

/// Distance and time, added up.
#[derive(Clone, Copy, Debug, Default, PartialEq, derive_more::Add, Serialize, JsonSchema)]
pub struct Travel {
    /// The distance travelled, without the jitter of the fixes.
    pub distance_m: f64,
    /// The time on the move.
    pub moving_s: f64,
    /// The time at rest.
    pub idle_s: f64,
}

impl Travel {
    /// That of the part of `stretch` between two times.
    pub(super) fn within(stretch: &Stretch, from_ms: i64, to_ms: i64) -> Self {
        let part_ms = (stretch.to_ms.min(to_ms) - stretch.from_ms.max(from_ms)).max(0) as f64;
        match stretch.line {
            None => Self {
                idle_s: part_ms / 1000.0,
                ..Self::default()
            },
            Some(_) => Self {
                distance_m: stretch.distance_m * part_ms
                    / (stretch.to_ms - stretch.from_ms).max(1) as f64,
                moving_s: part_ms / 1000.0,
                idle_s: 0.0,
            },
        }
    }
}

/// How a tag, a zone, or one tag in one zone was used.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Figures {
    /// The tag's id, unless this is about all tags.
    #[schemars(with = "Option<String>")]
    pub tag: Option<Tag>,
    /// What site.toml calls it.
    pub name: Option<String>,
    /// Its group there.
    pub group: Option<String>,
    /// The zone, unless this is about the whole site.
    pub zone: Option<Arc<str>>,
    /// The zone's floor, if it is on one of several.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub floor: Option<FloorName>,
    /// How far the tags went, and for how long.
    #[serde(flatten)]
    pub travel: Travel,
    /// The stays in the zone, or in any zone.
    pub visits: usize,
    /// The time in which any of the tags was there.
    pub occupied_s: f64,
    /// That time's share of the period.
    pub occupancy: f64,
    /// The most tags that were there at once.
    pub most_tags: usize,
}

impl Figures {
    /// Those of some visits, each with the travel during it.
    pub(super) fn of_visits(visits: &[&(Visit, Travel)]) -> Self {
        // At one time, a tag leaves before the next enters.
        let ends = visits
            .iter()
            .flat_map(|(it, _)| [(it.from_ms, 1), (it.to_ms.max(it.from_ms + 1), -1)]);
        let mut ends = Vec::from_iter(ends);
        ends.sort_unstable();
        let (mut inside, mut most, mut occupied_ms) = (0_isize, 0, 0);
        for pair in ends.windows(2) {
            inside += pair[0].1;
            most = most.max(inside);
            occupied_ms += if inside > 0 { pair[1].0 - pair[0].0 } else { 0 };
        }
        Self {
            travel: visits.iter().fold(Travel::default(), |sum, it| sum + it.1),
            visits: visits.len(),
            occupied_s: occupied_ms as f64 / 1000.0,
            most_tags: most.unsigned_abs(),
            ..Self::default()
        }
    }

    /// Sets the occupancy for a period of `period_s`, and drops the digits that mean nothing.
    pub(super) fn complete(&mut self, period_s: f64) {
        let Travel {
            distance_m,
            moving_s,
            idle_s,
        } = &mut self.travel;
        if period_s > 0.0 {
            self.occupancy = (1e4 * (self.occupied_s / period_s).min(1.0)).round() / 1e4;
        }
        for value in [distance_m, moving_s, idle_s, &mut self.occupied_s] {
            *value = (10.0 * *value).round() / 10.0 + 0.0;
        }
    }
}
