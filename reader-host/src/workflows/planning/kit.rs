//! What a UWB kit can serve, and which of its boards need a cable.

use plils_engine::Point;
use plils_site::Device;
use serde::Serialize;

use super::information::RANGE_REACH_M;
use super::layout::{PlannedAnchor, on_floor};
use super::storeys::Storey;
use crate::ingest::devices::uwb::Kit;

/// A TREK1000 or MaUWB tag ranges with at most so many anchors, and only those report its round.
const ANCHORS_IN_A_ROUND: usize = 8;

/// The parts of a plan that only UWB sites have. The limits are those of the makers' firmware.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct KitBudget {
    /// The kit.
    pub device: Device,
    /// How many anchors it serves, if there is a limit.
    pub most_anchors: Option<usize>,
    /// How many tags it serves in one area.
    pub most_tags: u32,
    /// The rounds a second that each tag can have.
    pub rate_hz: f64,
    /// The places among the anchors of those that are plugged in. If none is, every tag is.
    pub wired_anchors: Vec<usize>,
}

impl KitBudget {
    pub(super) fn new(kit: Kit, tags: u32, storeys: &[Storey], anchors: &[PlannedAnchor]) -> Self {
        let (most_anchors, most_tags, rounds_per_s) = match kit {
            // 15 slots in 100 ms. With more tags than this, each has less than a round a second.
            Kit::Dwm1001 => (None, 150, 150.0),
            // A session has one initiator and eight responders, and a board runs one session.
            Kit::Dwm3001 => (Some(8), 1, f64::INFINITY),
            // The switches number eight tags, each with a slot of its own. Some clones have 8 anchors.
            Kit::Trek1000 => (Some(4), 8, f64::INFINITY),
            // The library has no slots, so a second tag disturbs the first.
            Kit::Arduino => (Some(4), 1, f64::INFINITY),
            // Each tag has a slot of 10 ms.
            Kit::Mauwb => (None, 64, 100.0),
        };
        let reporters_on = |storey: &Storey| {
            let (indices, positions) = on_floor(anchors, storey.name);
            (reporters(&positions, &storey.places).into_iter()).map(move |it| indices[it])
        };
        Self {
            device: kit.device(),
            most_anchors,
            most_tags,
            rate_hz: (kit.usual_rate_hz()).min(rounds_per_s / f64::from(tags.max(1))),
            wired_anchors: match kit {
                Kit::Trek1000 | Kit::Mauwb => storeys.iter().flat_map(reporters_on).collect(),
                Kit::Dwm1001 | Kit::Dwm3001 | Kit::Arduino => Vec::new(),
            },
        }
    }
}

/// About the fewest anchors of which one takes part in a tag's round wherever the tag is.
fn reporters(anchors: &[Point], places: &[Point]) -> Vec<usize> {
    let round_at = |place: &Point| {
        let distances_m = anchors.iter().map(|anchor| anchor.distance_m(*place));
        let mut nearest: Vec<(f64, usize)> = distances_m.zip(0..).collect();
        nearest.sort_by(|a, b| a.0.total_cmp(&b.0));
        // A place that is out of all reach still has its nearest anchor.
        let in_reach = nearest.partition_point(|it| it.0 <= RANGE_REACH_M);
        let round = nearest.iter().take(in_reach.clamp(1, ANCHORS_IN_A_ROUND));
        round.map(|it| it.1).collect()
    };
    let mut unreported: Vec<Vec<usize>> = places.iter().map(round_at).collect();
    let mut chosen = Vec::new();
    while !unreported.is_empty() {
        let mut rounds = vec![0; anchors.len()];
        for &anchor in unreported.iter().flatten() {
            rounds[anchor] += 1;
        }
        let Some(best) = (0..anchors.len()).rev().max_by_key(|&it| rounds[it]) else {
            break;
        };
        unreported.retain(|round| !round.contains(&best));
        chosen.push(best);
    }
    chosen.sort_unstable();
    chosen
}
