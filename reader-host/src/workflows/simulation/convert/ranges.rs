//! The simulator's UWB rooms and rounds, as the engine's layouts and samples.

use plils_engine::{Anchor, AnchorId, Layout, Observation, Range, Readings, Sample};
use plils_sim::uwb::{RangeSample, UwbAnchor, UwbRoom};

use super::{outline, point};

/// The room's anchors, in its own order, and its walls as the outline.
pub fn layout(room: &UwbRoom) -> Layout {
    let anchor = |anchor: &UwbAnchor| Anchor {
        name: anchor.name.as_str().into(),
        position: Some(point(anchor.at)),
        z_m: Some(anchor.z_m),
        floor: Default::default(),
    };
    Layout::of_one_floor(
        room.anchors().iter().map(anchor).collect(),
        outline(room.scenario()),
    )
}

/// The same sample, with the anchor ids of [`layout`].
pub fn sample(sample: RangeSample) -> Sample {
    let range = |(anchor, range_m)| Range {
        anchor: AnchorId(anchor as u16),
        range_m,
    };
    Sample {
        observation: Observation {
            tag: (*sample.tag).into(),
            time_s: Some(sample.time_s),
            readings: Readings::Ranges(sample.ranges.into_iter().map(range).collect()),
        },
        position: point(sample.at),
        z_m: Some(sample.z_m),
        floor: Default::default(),
    }
}
