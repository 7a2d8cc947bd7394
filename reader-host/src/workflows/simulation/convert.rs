//! The simulator's rooms and windows, as the engine's layouts and samples.

pub mod ranges;
pub mod strengths;

use plils_engine::{
    Anchor, AnchorId, Bounds, Floor, FloorName, Layout, LinkCounts, Observation, Point, Readings,
    Sample, Window,
};
use plils_sim::{Room, Scenario};

use crate::workflows::floor;

/// The same place.
pub fn point(at: plils_sim::Point) -> Point {
    Point::new(at.x_m, at.y_m)
}

/// The name of the floor with this number, which is empty if it is the only one.
pub fn floor_name(scenario: &Scenario, floor: usize) -> FloorName {
    named(scenario.floor_name(floor))
}

/// A scenario's check refuses the names that a floor cannot have.
fn named(floor: &str) -> FloorName {
    floor.parse().unwrap_or_default()
}

/// The room's anchors, in its own order, and its floors with its walls as their outline.
pub fn layout(room: &Room) -> Layout {
    let anchors = room.anchors().iter().map(|it| (&*it.name, it.at, None));
    let mut layout = layout_of(room.scenario(), anchors);
    for (anchor, simulated) in layout.anchors.iter_mut().zip(room.anchors()) {
        anchor.radio = simulated.radio;
    }
    layout
}

/// The layout with these anchors, each given by its name, its place and its height.
fn layout_of<'a>(
    scenario: &Scenario,
    anchors: impl Iterator<Item = (&'a str, plils_sim::Point, Option<f64>)>,
) -> Layout {
    let anchor = |(name, at, z_m): (&str, plils_sim::Point, _)| Anchor {
        z_m,
        floor: floor_name(scenario, at.floor),
        ..Anchor::new(name, Some(point(at)))
    };
    let (min, max) = (Point::default(), point(scenario.size_m.into()));
    let floor = |number| Floor {
        name: floor_name(scenario, number),
        outline: floor::rectangle(Bounds { min, max }),
        elevation_m: (scenario.floor_count() > 1).then(|| scenario.elevation_m(number)),
    };
    Layout {
        anchors: anchors.map(anchor).collect(),
        floors: (0..scenario.floor_count()).map(floor).collect(),
    }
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
        room: None,
        z_m: None,
        floor: named(&sample.floor),
    }
}
