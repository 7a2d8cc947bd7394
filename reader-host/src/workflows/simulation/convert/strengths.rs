//! The simulator's scanners and what they hear, as the engine's layouts and samples.

use plils_engine::{AnchorId, Layout, LinkStrength, Observation, Readings, Sample, Strengths};
use plils_sim::scanners::{Scan, ScannerRoom};

use super::{layout_of, named, point};

/// The room's scanners, in its own order and as their topics name them, and its floors.
pub fn layout(room: &ScannerRoom) -> Layout {
    let anchors = room.names().iter().zip(room.room().anchors());
    layout_of(
        room.room().scenario(),
        anchors.map(|(name, it)| (&**name, it.at, None)),
    )
}

/// A whole scan, with the anchor ids of [`layout`].
pub fn sample(scan: Scan) -> Sample {
    let link = |(anchor, rssi_dbm)| LinkStrength {
        anchor: AnchorId(anchor as u16),
        rssi_dbm,
    };
    Sample {
        observation: Observation {
            tag: (*scan.tag).into(),
            time_s: Some(scan.time_s),
            readings: Readings::Strengths(Strengths {
                links: scan.strengths.into_iter().map(link).collect(),
                cut: false,
            }),
        },
        position: point(scan.at),
        z_m: None,
        floor: named(&scan.floor),
    }
}
