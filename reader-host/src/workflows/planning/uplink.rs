//! How many receivers a floor needs, so that a tag resting anywhere gets its frames through.

use anyhow::Result;
use plils_engine::{Point, Polygon};
use plils_protocol::schedule::Plan;
use plils_sim::{Room, Scenario};
use serde::Serialize;

use super::placement;

/// The most frames that may be lost over the whole floor.
const MEAN_LOSS: f64 = 0.01;
/// A place that loses more is a hole.
const HOLE_LOSS: f64 = 0.05;
/// The most receivers that are proposed.
pub const MAX_RECEIVERS: usize = 1000;

/// The loss is tabulated in these steps up to 100 m, beyond which all frames count as lost.
const STEP_M: f64 = 0.25;
const STEPS: usize = 400;
/// Simulated links for each distance.
const LINKS: usize = 1000;

/// Receivers, and the share of frames that they are predicted to miss.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Uplink {
    /// Where they stand.
    pub receivers: Vec<Point>,
    /// Over the whole floor.
    pub mean_loss: f64,
    /// At the worst place.
    pub worst_loss: f64,
}

impl Uplink {
    /// Whether the receivers leave no holes.
    pub fn is_whole(&self) -> bool {
        self.mean_loss <= MEAN_LOSS && self.worst_loss <= HOLE_LOSS
    }
}

/// The share of a resting tag's frames that one receiver misses, by distance.
pub struct LossCurve(Vec<f64>);

impl LossCurve {
    /// Averages over links of the simulator's channel. A frame arrives if each of its packets does
    /// on any of the uplink's channels.
    pub fn simulate(plan: &Plan, gain_db: f64) -> Result<Self> {
        let mut scenario = Scenario::built_in("paper-room")?;
        scenario.anchors.truncate(1);
        let (channel, receiver) = (scenario.channel, scenario.anchors[0].at);
        let probe = plils_sim::Point::new(receiver.x_m + channel.range_m, receiver.y_m);
        // At `range_m` path loss leaves no margin, so these are shadowing and fading alone.
        let mut fades_db = Vec::with_capacity(LINKS);
        for seed in 0..LINKS as u64 {
            let room = Room::new(&scenario, seed)?;
            fades_db.push(
                plan.uplink_channels
                    .map(|number| room.margin_db(0, probe, number)),
            );
        }
        let loss_at = |step: usize| {
            let margin_db = channel.path_margin_db(step as f64 * STEP_M) + gain_db;
            let missed = |fade_db: &f64| 1.0 - channel.hearing_probability(margin_db + fade_db);
            let losses = fades_db.iter().map(|copies| {
                let packet_loss: f64 = copies.iter().map(missed).product();
                1.0 - (1.0 - packet_loss).powi(plan.frame_parts.into())
            });
            losses.sum::<f64>() / LINKS as f64
        };
        Ok(Self((0..STEPS).map(loss_at).collect()))
    }

    fn at(&self, distance_m: f64) -> f64 {
        let step = (distance_m / STEP_M).round() as usize;
        self.0.get(step).copied().unwrap_or(1.0)
    }

    /// What `receivers`, which fade independently, miss at `places`.
    pub fn judge(&self, places: &[Point], receivers: Vec<Point>) -> Uplink {
        let loss = |place: &Point| -> f64 {
            (receivers.iter().map(|at| self.at(at.distance_m(*place)))).product()
        };
        let losses: Vec<f64> = places.iter().map(loss).collect();
        Uplink {
            mean_loss: losses.iter().sum::<f64>() / losses.len() as f64,
            worst_loss: losses.into_iter().fold(0.0, f64::max),
            receivers,
        }
    }

    /// About the fewest evenly spread receivers that leave no holes, or else [`MAX_RECEIVERS`].
    pub fn cover(&self, floor: &Polygon, places: &[Point]) -> Uplink {
        let with = |count| self.judge(places, placement::spread(floor, places, count));
        let (mut too_few, mut enough) = (0, 1);
        let mut best = with(enough);
        while !best.is_whole() {
            if enough == MAX_RECEIVERS {
                return best;
            }
            (too_few, enough) = (enough, (2 * enough).min(MAX_RECEIVERS));
            best = with(enough);
        }
        while enough - too_few > 1 + enough / 50 {
            let count = usize::midpoint(too_few, enough);
            match with(count) {
                fewer if fewer.is_whole() => (best, enough) = (fewer, count),
                _ => too_few = count,
            }
        }
        best
    }
}
