//! The simulator's UWB rooms and rounds, as the engine's layouts and samples.

use plils_engine::{AnchorId, Layout, Observation, Range, Readings, Sample};
use plils_sim::uwb::{RangeSample, UwbRoom};

use super::{layout_of, named, point};

/// The room's anchors, in its own order, and its floors with its walls as their outline.
pub fn layout(room: &UwbRoom) -> Layout {
    let anchors = room.anchors().iter();
    layout_of(
        room.scenario(),
        anchors.map(|it| (&*it.name, it.at, Some(it.z_m))),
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
        room: None,
        z_m: Some(sample.z_m),
        floor: named(&sample.floor),
    }
}
