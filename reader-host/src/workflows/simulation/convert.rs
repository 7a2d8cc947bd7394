//! The simulator's rooms and windows, as the engine's layouts and samples.

pub mod ranges;

use plils_engine::{
    Anchor, AnchorId, Bounds, Layout, LinkCounts, Observation, Point, Polygon, Readings, Sample,
    Window,
};
use plils_sim::{Room, Scenario};

use crate::workflows::floor;

/// The same place.
pub fn point(at: plils_sim::Point) -> Point {
    Point::new(at.x_m, at.y_m)
}

/// The room's anchors, in its own order, and its walls as the outline.
pub fn layout(room: &Room) -> Layout {
    let anchor =
        |anchor: &plils_sim::Anchor| Anchor::new(anchor.name.as_str(), Some(point(anchor.at)));
    Layout::of_one_floor(
        room.anchors().iter().map(anchor).collect(),
        outline(room.scenario()),
    )
}

fn outline(scenario: &Scenario) -> Option<Polygon> {
    let (min, max) = (Point::default(), point(scenario.size_m.into()));
    floor::rectangle(Bounds { min, max })
}

/// The same counts, with the anchor ids of [`layout`].
pub fn window(window: &plils_sim::Window) -> Window {
    let link = |reading: &plils_sim::Reading| LinkCounts {
        anchor: AnchorId(reading.anchor as u16),
        sent: window.sent.into(),
        heard: reading.heard.map(u16::from),
    };
    Window {
        links: window.readings.iter().map(link).collect(),
        cut: window.cut,
    }
}

/// The same sample, with the anchor ids of [`layout`].
pub fn sample(sample: plils_sim::Sample) -> Sample {
    Sample {
        observation: Observation {
            tag: (*sample.tag).into(),
            time_s: Some(sample.time_s),
            readings: Readings::Counts(window(&sample.window)),
        },
        position: point(sample.at),
        z_m: None,
        floor: Default::default(),
    }
}
