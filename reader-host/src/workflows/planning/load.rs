//! How busy each receiver is.
//!
//! A receiver takes at most one message in a cell, and senders contend for cells with no
//! arrangement, so it chokes well short of that. Two things limit it: the air around it, which it
//! shares with other receivers because all listen on the same channel, and the few anchors that
//! make the last hop. The rates here are where delivery fell below 99% in the simulator, for the
//! floors that `docs/results/planning.md` lists as fitted. A narrow passage further out is not seen.

use plils_engine::Point;
use plils_sim::channel::CAPTURE_DB;

use super::routes::{self, Mesh, Route};
use super::storeys::Storey;

/// What a receiver takes of frames that come straight from tags, which have reserved cells.
const DIRECT_PER_S: f64 = 120.0;
/// What it takes of messages that anchors carry, whose earlier hops disturb the last.
const RELAYED_PER_S: f64 = 85.0;
/// What one anchor hands to a receiver, since it must also take each message in and send beacons.
const LAST_HOP_PER_S: f64 = 25.0;
/// An amplified receiver is disturbed from further away, so each dB makes a relayed message cost
/// this much more,
const COST_PER_GAIN_DB: f64 = 0.08;
/// up to this gain, beyond which it got no worse.
const WORST_GAIN_DB: f64 = 10.0;

/// The messages that a site sends.
#[derive(Clone, Copy, Debug)]
pub struct Traffic {
    /// From all tags, which are spread evenly over the floor.
    pub frames_per_s: f64,
    /// From each anchor.
    pub reports_per_s: f64,
}

/// What one receiver has to take.
#[derive(Clone, Copy, Debug, Default)]
pub struct Load {
    pub messages_per_s: f64,
    /// The share of the floor whose tags it serves.
    pub floor_share: f64,
    /// Its messages as a share of what it can take.
    pub share: f64,
    direct_per_s: f64,
    last_hops: u32,
}

/// The receivers of a mesh.
#[derive(Clone, Copy)]
pub struct Receivers<'a> {
    pub positions: &'a [Point],
    pub gain_db: f64,
    /// Whether a tag that misses a receiver can always turn to an anchor.
    pub can_relay: bool,
    /// How many floors' worth of traffic shares their air: see [`floors_heard`].
    pub floors_heard: f64,
}

/// How much of the traffic around one receiver disturbs another, which adds `gain_db`.
fn share_heard(distance_m: f64, gain_db: f64) -> f64 {
    // From this far, a sender spoils a packet that only just arrives.
    let earshot_m = routes::distance_m(-CAPTURE_DB - gain_db);
    (-(distance_m / earshot_m).powi(2)).exp()
}

/// The traffic that disturbs a receiver on `storey`, as a multiple of that floor's own. Each floor
/// is taken to have an equally busy receiver straight above or below.
pub fn floors_heard(storey: &Storey, storeys: &[Storey], gain_db: f64) -> f64 {
    let between = storeys.iter().map(|other| storey.separation(other));
    between
        .map(|it| share_heard(it.rise_m, gain_db - it.loss_db))
        .sum()
}

impl Receivers<'_> {
    /// The load of each, when the anchors of `mesh` have these `routes`.
    pub fn loads(self, mesh: &Mesh, routes: &[Option<Route>], traffic: Traffic) -> Vec<Load> {
        // A tag learns of a receiver only from anchors, so gain helps it less than it helps them.
        let direct_m = routes::reach_m(self.gain_db / 2.0);
        let mut loads = vec![Load::default(); self.positions.len()];
        for (relay, route) in mesh.relays.iter().zip(routes) {
            let Some(route) = route else { continue };
            let load = &mut loads[route.receiver];
            let per_s = relay.floor_share * traffic.frames_per_s + traffic.reports_per_s;
            load.messages_per_s += per_s;
            load.floor_share += relay.floor_share;
            load.last_hops += u32::from(route.hops == 1);
            if relay.position.distance_m(self.positions[route.receiver]) <= direct_m {
                load.direct_per_s += per_s;
            }
        }
        let own_air: Vec<_> = loads.iter().map(|load| self.air_share(load)).collect();
        for (load, at) in loads.iter_mut().zip(self.positions) {
            let heard = |(other, share): (&Point, &f64)| {
                share * share_heard(other.distance_m(*at), self.gain_db)
            };
            let air: f64 = self.positions.iter().zip(&own_air).map(heard).sum();
            let relayed_per_s = load.messages_per_s - load.direct_per_s;
            let last_hops_per_s = f64::from(load.last_hops.max(1)) * LAST_HOP_PER_S;
            load.share = (self.floors_heard * air).max(relayed_per_s / last_hops_per_s);
        }
        loads
    }

    /// The share of the air around a receiver that its own messages take.
    fn air_share(self, load: &Load) -> f64 {
        let direct_limit_per_s = if self.can_relay {
            DIRECT_PER_S
        } else {
            RELAYED_PER_S
        };
        let relayed_cost = 1.0 + COST_PER_GAIN_DB * self.gain_db.clamp(0.0, WORST_GAIN_DB);
        load.direct_per_s / direct_limit_per_s
            + (load.messages_per_s - load.direct_per_s) * relayed_cost / RELAYED_PER_S
    }
}
