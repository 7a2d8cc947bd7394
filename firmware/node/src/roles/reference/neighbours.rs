//! The stations that a reference can reach, and its best way to a receiver.
//!
//! Each neighbour tells its own cost. The cost of the link to it is the number of tries that a hop
//! is expected to need, as in the Collection Tree Protocol, but it is kept for each channel: between
//! fixed places a fade stays where it is, so a link may always fail on one channel and never on the
//! next. There is no fixed parent. In each cell, the reference asks which neighbour is best on the
//! channel that it is listening on, so a dead one costs a few tries and no more.

use heapless::Vec;
use plils_protocol::Station;
use plils_protocol::hop::Ack;
use plils_protocol::route::{Cost, Route};
use plils_protocol::schedule::{Cell, Purpose, UPLINK_CHANNELS};

const CAPACITY: usize = 16;
/// The presence of a station that has just been heard for the first time. It may have been luck.
const FIRST_PRESENCE: u8 = 72;
/// A station whose presence falls below this is forgotten.
const LEAST_PRESENCE: u8 = 16;
/// Presence and the record of tries are averages over about 2³ samples.
const MEMORY_SHIFT: u32 = 3;
/// One try in the record's units.
const TRY: u8 = 16;
/// Presence counts for as much as this many tries, in the same units.
const PRIOR_TRIES: u32 = 2 * TRY as u32;
/// A try is made if it promises to cost no more than this above the best. Otherwise it is better to
/// wait for a cell with another channel.
const TOLERANCE: Cost = Cost(Cost::HOP.0 / 2);

/// Recent tries on one channel.
#[derive(Clone, Copy, Default)]
struct Record {
    tries: u8,
    successes: u8,
}

#[derive(Clone, Copy)]
struct Neighbour {
    station: Station,
    /// That of its beacons. A receiver sends none.
    slot: Option<u8>,
    cost: Cost,
    /// The share of its recent beacons or hellos that were heard, in 255ths.
    presence: u8,
    was_heard: bool,
    is_crowded: bool,
    records: [Record; UPLINK_CHANNELS],
}

impl Neighbour {
    /// The cost of the hop on one channel.
    fn hop_cost(&self, channel_index: usize) -> Cost {
        let Record { tries, successes } = self.records[channel_index];
        let tries = 255 * (u32::from(tries) + PRIOR_TRIES);
        let successes = 255 * u32::from(successes) + PRIOR_TRIES * u32::from(self.presence);
        Cost((u32::from(Cost::HOP.0) * tries / successes.max(1)).min(Cost::NONE.0.into()) as u16)
    }

    /// The cost of a route through it. A link is as good as its two best channels, since the others
    /// can be waited out, while a single one would leave it a quarter of the cells.
    fn route_cost(&self) -> Cost {
        let (mut best, mut second) = (Cost::NONE, Cost::NONE);
        for cost in (0..UPLINK_CHANNELS).map(|index| self.hop_cost(index)) {
            (best, second) = (best.min(cost), second.min(best.max(cost)));
        }
        let hop = Cost(best.0.midpoint(second.0)).min(best.plus(best));
        self.cost.plus(hop)
    }
}

/// A try that is worth making.
#[derive(Clone, Copy)]
pub(super) struct Choice {
    pub(super) station: Station,
    channel_index: u8,
}

pub(super) struct Neighbours {
    known: Vec<Neighbour, CAPACITY>,
    route: Route,
}

impl Default for Neighbours {
    fn default() -> Self {
        Self {
            known: Vec::new(),
            route: Route::NONE,
        }
    }
}

impl Neighbours {
    pub(super) fn route(&self) -> Route {
        self.route
    }

    /// Takes a beacon at full power or a hello, in which `station` offers a route for `cost`.
    pub(super) fn hear(&mut self, station: Station, slot: Option<u8>, cost: Cost) {
        if let Some(known) = self.known.iter_mut().find(|it| it.station == station) {
            (known.slot, known.cost, known.was_heard) = (slot, cost, true);
            return;
        }
        let new = Neighbour {
            station,
            slot,
            cost,
            presence: FIRST_PRESENCE,
            was_heard: true,
            is_crowded: false,
            records: Default::default(),
        };
        if self.known.push(new).is_err() {
            // Judged without a division, since this runs between two packets.
            let burden = |it: &Neighbour| it.cost.plus(Cost(u16::from(!it.presence) / 4));
            let worst = self.known.iter_mut().max_by_key(|it| burden(it));
            if let Some(worst) = worst.filter(|it| burden(it) > burden(&new)) {
                *worst = new;
            }
        }
    }

    /// Notes which references have been heard since the last call, or which receivers. Call it each
    /// time that they have all had a turn.
    pub(super) fn take_attendance(&mut self, of_receivers: bool) {
        self.known.retain_mut(|it| {
            if it.station.is_receiver() == of_receivers {
                let sample =
                    u8::from(core::mem::take(&mut it.was_heard)) * (u8::MAX >> MEMORY_SHIFT);
                it.presence = (it.presence - (it.presence >> MEMORY_SHIFT)).saturating_add(sample);
            }
            it.presence >= LEAST_PRESENCE
        });
    }

    /// Lets the records fade a little, so that a channel that has failed is tried again in time.
    pub(super) fn forgive(&mut self) {
        for record in self.known.iter_mut().flat_map(|it| &mut it.records) {
            record.tries -= record.tries.div_ceil(1 << MEMORY_SHIFT);
            record.successes -= record.successes.div_ceil(1 << MEMORY_SHIFT);
        }
    }

    /// Works out the best route anew.
    pub(super) fn choose_route(&mut self) {
        self.route = Route::NONE;
        for neighbour in &self.known {
            if neighbour.cost.plus(Cost::HOP) < self.route.cost {
                let (cost, next) = (neighbour.route_cost(), Some(neighbour.station));
                if cost < self.route.cost {
                    self.route = Route { cost, next };
                }
            }
        }
    }

    /// Whom to try in `cell` with a message of so many `parts`. One that `is_urgent` does not wait
    /// for a crowded receiver's open cells.
    pub(super) fn choose(&self, cell: &Cell, parts: u8, is_urgent: bool) -> Option<Choice> {
        let (mut to_beat, mut choice) = (self.route.cost.plus(TOLERANCE), None);
        for neighbour in &self.known {
            let is_free = match neighbour.slot {
                Some(slot) => cell.purpose == Purpose::Relay && cell.leaves_time(slot, parts),
                None => is_urgent || !neighbour.is_crowded || cell.is_open(),
            };
            if is_free && neighbour.cost.plus(Cost::HOP) < to_beat {
                let (station, index) = (neighbour.station, cell.channel_index(neighbour.station));
                let cost = neighbour.cost.plus(neighbour.hop_cost(index));
                if cost < to_beat {
                    let channel_index = index as u8;
                    (to_beat, choice) = (
                        cost,
                        Some(Choice {
                            station,
                            channel_index,
                        }),
                    );
                }
            }
        }
        choice
    }

    /// Learns from the answer to a try, or from its absence.
    pub(super) fn learn(&mut self, choice: Choice, ack: Option<Ack>) {
        if let Some(known) = (self.known.iter_mut()).find(|it| it.station == choice.station) {
            let record = &mut known.records[usize::from(choice.channel_index)];
            record.tries += TRY - (record.tries >> MEMORY_SHIFT);
            record.successes -= record.successes >> MEMORY_SHIFT;
            if let Some(ack) = ack {
                record.successes = (record.successes + TRY).min(record.tries);
                (known.cost, known.is_crowded, known.was_heard) = (ack.cost, ack.is_crowded, true);
            }
        }
        self.choose_route();
    }
}
