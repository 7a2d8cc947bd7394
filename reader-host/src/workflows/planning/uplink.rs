//! How many receivers a floor needs, and where, so that every anchor has a route with room on it.
//!
//! No hop through a ceiling is counted on, so each floor has receivers of its own.

use std::iter::successors;

use plils_engine::Point;
use plils_protocol::schedule::Schedule;
use serde::Serialize;

use super::layout::{Place, PlannedAnchor, on_floor};
use super::load::{self, Load, Receivers, Traffic};
use super::placement;
use super::routes::Mesh;
use super::storeys::Storey;

/// Receivers are added until none is busier than this. The rest is for rooms that fade worse than
/// the usual, and for tags that are not spread quite evenly.
pub const PLANNED_LOAD: f64 = 0.85;
/// At most one receiver is proposed for so many anchors. Closer ones only share the same air.
const ANCHORS_PER_RECEIVER: usize = 4;
/// Where no number of receivers is enough, more must win this share of the frames or of the load.
/// Otherwise dozens would be proposed for a gain that is within the model's error.
const LEAST_RELIEF: f64 = 0.05;

/// Receivers, and how they are predicted to fare.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Uplink {
    /// Where they stand.
    pub receivers: Vec<Place>,
    /// The frames and anchors' reports that the busiest has to take.
    pub busiest_per_s: f64,
    /// That as a share of what it can take.
    pub load: f64,
    /// The hops from the furthest anchor to a receiver, without detours.
    pub most_hops: usize,
    /// How many anchors have no route.
    pub stranded_anchors: usize,
    /// The share of the floor from which a frame has no route.
    pub unserved_share: f64,
    /// The share of frames that have no route or no room, over the whole floor.
    pub mean_loss: f64,
    /// The same at the worst place.
    pub worst_loss: f64,
}

impl Uplink {
    /// Whether the busiest receiver keeps its margin.
    pub fn has_room(&self) -> bool {
        self.load <= PLANNED_LOAD
    }

    /// With the receivers of a further floor, which has this `share` of the site.
    pub(super) fn joined(mut self, floor: Self, share: f64) -> Self {
        if floor.load > self.load {
            (self.load, self.busiest_per_s) = (floor.load, floor.busiest_per_s);
        }
        self.receivers.extend(floor.receivers);
        Self {
            most_hops: self.most_hops.max(floor.most_hops),
            stranded_anchors: self.stranded_anchors + floor.stranded_anchors,
            unserved_share: self.unserved_share + share * floor.unserved_share,
            mean_loss: self.mean_loss + share * floor.mean_loss,
            worst_loss: self.worst_loss.max(floor.worst_loss),
            ..self
        }
    }

    /// Whether it is worth its extra receivers, although it falls short as `fewer` does.
    fn relieves(&self, fewer: &Self) -> bool {
        // Losses come first, since receivers that serve nobody have room too.
        let saved = fewer.mean_loss - self.mean_loss;
        let is_roomier = self.has_room() || self.load < (1.0 - LEAST_RELIEF) * fewer.load;
        saved > LEAST_RELIEF || (saved >= 0.0 && !fewer.has_room() && is_roomier)
    }
}

/// The anchors of a floor, for which receivers are to be found.
pub struct Backbone<'a> {
    pub storey: &'a Storey,
    floors_heard: f64,
    mesh: Mesh,
    gain_db: f64,
    reports_per_s: f64,
    /// Whether the slots let any anchor relay to any other.
    pub can_relay: bool,
}

impl<'a> Backbone<'a> {
    /// For one of `storeys`, and receivers that add `gain_db`.
    pub fn new(
        storey: &'a Storey,
        storeys: &[Storey],
        anchors: &[PlannedAnchor],
        schedule: &Schedule,
        gain_db: f64,
    ) -> Self {
        let slots = 0..schedule.plan().slots;
        let relays_to_all = |one| slots.clone().all(|other| schedule.can_relay([one, other]));
        Self {
            storey,
            floors_heard: load::floors_heard(storey, storeys, gain_db),
            mesh: Mesh::new(&on_floor(anchors, storey.name).1, &storey.places),
            gain_db,
            reports_per_s: 1e3 / f64::from(schedule.link_period_ticks()),
            can_relay: slots.clone().all(relays_to_all),
        }
    }

    pub fn anchors(&self) -> usize {
        self.mesh.relays.len()
    }

    /// About the fewest receivers that serve every anchor and have room for this floor's share of
    /// `frames_per_s`. If no number does, it is the one beyond which more help little.
    pub fn serve(&self, frames_per_s: f64) -> Uplink {
        let anchors: Vec<_> = self.mesh.relays.iter().map(|it| it.position).collect();
        let most = anchors.len().div_ceil(ANCHORS_PER_RECEIVER);
        // Spread among the anchors rather than over the floor, so that each has some in reach.
        let with = |count| {
            self.judge(
                placement::spread(&self.storey.outline, &anchors, count),
                frames_per_s,
            )
        };
        let is_enough = |it: &Uplink| it.has_room() && it.stranded_anchors == 0;

        let mut best = with(1);
        // Load does not fall steadily with the count, so bisection would miss the fewest.
        let counts = successors(Some(2), |count| Some(count + 1 + count / 16));
        for count in counts.take_while(|&count| count <= most) {
            if is_enough(&best) {
                break;
            }
            let next = with(count);
            if is_enough(&next) || next.relieves(&best) {
                best = next;
            }
        }
        best
    }

    /// How many tags that each send `tag_per_s` frames a second the site may have, for this floor's
    /// part of `receivers` to have room.
    pub fn room_for(&self, receivers: &[Place], tag_per_s: f64) -> u16 {
        let own = receivers.iter().filter(|it| it.floor == self.storey.name);
        let receivers = Vec::from_iter(own.map(|it| it.position));
        let fits = |tags: u16| {
            let uplink = self.judge(receivers.clone(), f64::from(tags) * tag_per_s);
            uplink.has_room() && uplink.stranded_anchors < self.anchors()
        };
        // A bisection, which settles one bit at a time.
        let bits = (0..u16::BITS).rev().map(|bit| 1 << bit);
        bits.fold(
            0,
            |most, bit| if fits(most | bit) { most | bit } else { most },
        )
    }

    fn judge(&self, positions: Vec<Point>, frames_per_s: f64) -> Uplink {
        let routes = self.mesh.routes(&positions, self.gain_db);
        let receivers = Receivers {
            positions: &positions,
            gain_db: self.gain_db,
            can_relay: self.can_relay,
            floors_heard: self.floors_heard,
        };
        let traffic = Traffic {
            frames_per_s: self.storey.share * frames_per_s,
            reports_per_s: self.reports_per_s,
        };
        let loads = receivers.loads(&self.mesh, &routes, traffic);
        let busiest = loads.iter().max_by(|a, b| a.share.total_cmp(&b.share));
        let busiest = busiest.copied().unwrap_or_default();

        let stranded = (self.mesh.relays.iter().zip(&routes)).filter(|(_, route)| route.is_none());
        let stranded_share: f64 = stranded.clone().map(|(it, _)| it.floor_share).sum();
        let unserved_share = (self.mesh.bare_share + stranded_share).min(1.0);
        // An overloaded receiver throttles its tags down to what it can take.
        let throttled = |load: &Load| 1.0 - load.share.max(1.0).recip();
        let throttled_share: f64 = loads.iter().map(|it| it.floor_share * throttled(it)).sum();
        let floor = self.storey.name;
        let place = |position| Place { position, floor };
        Uplink {
            busiest_per_s: busiest.messages_per_s,
            load: busiest.share,
            most_hops: routes.iter().flatten().map(|it| it.hops).max().unwrap_or(0),
            stranded_anchors: stranded.count(),
            unserved_share,
            mean_loss: (unserved_share + throttled_share).min(1.0),
            worst_loss: if unserved_share > 0.0 {
                1.0
            } else {
                throttled(&busiest)
            },
            receivers: positions.into_iter().map(place).collect(),
        }
    }
}
