//! The simulator's scanners and what they hear, as the engine's layouts and samples.

use plils_engine::{AnchorId, Layout, LinkStrength, Observation, Readings, Sample, Strengths};
use plils_sim::scanners::{Recording, Scan, ScannerRoom};
use plils_site::observations::Gatherer;

use super::{floor_name, layout_of, named, point};

/// The room's scanners, in its own order and as their topics name them, and its floors.
pub fn layout(room: &ScannerRoom) -> Layout {
    let anchors = room.names().iter().zip(room.room().anchors());
    layout_of(
        room.room().scenario(),
        anchors.map(|(name, it)| (&**name, it.at, None)),
    )
}

/// What the reader would record of the scanners' reports, with the anchor ids of [`layout`].
pub fn gathered(room: &ScannerRoom, recording: &Recording) -> Vec<Sample> {
    let mut gatherer = Gatherer::default();
    let reports = (recording.messages.iter()).filter_map(|it| Some((it.time_s, it.truth?)));
    let mut scans = Vec::from_iter(reports.filter_map(|(time_s, report)| {
        let reading = LinkStrength {
            anchor: AnchorId(report.anchor as u16),
            rssi_dbm: report.rssi_dbm,
        };
        gatherer.add((time_s * 1000.0).floor() / 1000.0, reading)
    }));
    scans.extend(gatherer.take());
    scans.retain(|&(time_s, _)| time_s >= recording.start_s);
    let sample = |(time_s, scan)| {
        let at = recording.position(time_s);
        Sample {
            observation: Observation {
                tag: (*recording.tag).into(),
                time_s: Some(time_s),
                readings: Readings::Strengths(scan),
            },
            position: point(at),
            room: None,
            z_m: None,
            floor: floor_name(room.room().scenario(), at.floor),
        }
    };
    scans.into_iter().map(sample).collect()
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
        room: None,
        z_m: None,
        floor: named(&scan.floor),
    }
}
