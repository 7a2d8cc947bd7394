//! The ways that messages take from the anchors to the receivers.
//!
//! The firmware learns its links and changes its next hop from cell to cell. Here a link exists if
//! it is short enough to be counted on, and each anchor has one route, with the fewest hops.

use std::collections::VecDeque;

use plils_engine::Point;
use plils_sim::channel::ChannelModel;

/// The margin that a link needs before fading. It allows 5.5 m, between the simulated grids of 5 m,
/// which delivered every frame, and those of 6 m, which did not.
const LINK_MARGIN_DB: f64 = 1.0;

/// The distance at which path loss leaves `margin_db`.
pub fn distance_m(margin_db: f64) -> f64 {
    let channel = ChannelModel::default();
    channel.range_m * 10_f64.powf(-margin_db / channel.loss_per_decade_db)
}

/// The longest hop that can be counted on, if one end adds `gain_db`.
pub fn reach_m(gain_db: f64) -> f64 {
    distance_m(LINK_MARGIN_DB - gain_db)
}

/// An anchor's way to a receiver.
#[derive(Clone, Copy, Debug)]
pub struct Route {
    /// The receiver's place in its list.
    pub receiver: usize,
    /// It is 1 if the anchor reaches the receiver itself.
    pub hops: usize,
}

/// An anchor as a relay.
pub struct Relay {
    pub position: Point,
    /// The share of the floor whose tags hand their frames to it.
    pub floor_share: f64,
    neighbours: Vec<usize>,
}

/// The anchors, and the links between them.
pub struct Mesh {
    pub relays: Vec<Relay>,
    /// The share of the floor from which no anchor is in reach.
    pub bare_share: f64,
}

impl Mesh {
    /// For a floor that `places` sample evenly.
    pub fn new(anchors: &[Point], places: &[Point]) -> Self {
        let reach_m = reach_m(0.0);
        let relay = |&position: &Point| Relay {
            position,
            floor_share: 0.0,
            neighbours: (0..anchors.len())
                .filter(|&other| anchors[other].distance_m(position) <= reach_m)
                .collect(),
        };
        let mut mesh = Self {
            relays: anchors.iter().map(relay).collect(),
            bare_share: 0.0,
        };
        let share = (places.len() as f64).recip();
        for &place in places {
            match nearest_within(anchors, place, reach_m) {
                Some(anchor) => mesh.relays[anchor].floor_share += share,
                None => mesh.bare_share += share,
            }
        }
        mesh
    }

    /// For each anchor, its route to one of `receivers`, if it has any.
    pub fn routes(&self, receivers: &[Point], gain_db: f64) -> Vec<Option<Route>> {
        let reach_m = reach_m(gain_db);
        let direct = |relay: &Relay| {
            let receiver = nearest_within(receivers, relay.position, reach_m)?;
            Some(Route { receiver, hops: 1 })
        };
        let mut routes: Vec<_> = self.relays.iter().map(direct).collect();
        let mut frontier: VecDeque<_> = (0..routes.len()).collect();
        frontier.retain(|&anchor| routes[anchor].is_some());
        while let Some(anchor) = frontier.pop_front() {
            let Some(Route { receiver, hops }) = routes[anchor] else {
                continue;
            };
            let hops = hops + 1;
            for &next in &self.relays[anchor].neighbours {
                let away_m = |it: usize| receivers[it].distance_m(self.relays[next].position);
                match routes[next] {
                    None => frontier.push_back(next),
                    // Ties are common on a grid, and must not all go to one receiver.
                    Some(old) if old.hops == hops && away_m(receiver) < away_m(old.receiver) => {}
                    Some(_) => continue,
                }
                routes[next] = Some(Route { receiver, hops });
            }
        }
        routes
    }
}

/// The place in `points` of the one that is nearest to `to`, if it is in reach.
fn nearest_within(points: &[Point], to: Point, reach_m: f64) -> Option<usize> {
    let distances_m = points.iter().map(|point| point.distance_m(to)).enumerate();
    let (nearest, distance_m) = distances_m.min_by(|a, b| a.1.total_cmp(&b.1))?;
    (distance_m <= reach_m).then_some(nearest)
}
