//! The stations to which a target can hand its frame, as its count of beacons shows them.

use plils_protocol::beacon::Beacon;
use plils_protocol::{Level, Station};

/// Enough that one is still in reach after a forklift has turned round a rack.
const CAPACITY: usize = 6;
/// Lets the weight of a reference that was heard only once be halved a few times.
const WEIGHT_PER_PACKET: u16 = 16;

#[derive(Clone, Copy, Default)]
struct Carrier {
    station: Station,
    slot: u8,
    /// How likely a try is to succeed, relative to the others. It is 0 for an empty place.
    weight: u16,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Carriers {
    /// The receiver of a nearby reference, and the weakest level at which one such was heard.
    pub(super) receiver: Option<(Station, Level)>,
    /// The strongest references that have a route.
    references: [Carrier; CAPACITY],
}

impl Carriers {
    pub(super) fn is_empty(&self) -> bool {
        self.references.iter().all(|it| it.weight == 0)
    }

    /// Takes a beacon from `slot`, whose sender has now been heard `packets` times.
    pub(super) fn hear(&mut self, beacon: &Beacon, slot: u8, packets: u16) {
        let to_beat = self.receiver.map_or(Level::Zero, |(_, level)| level);
        if let Some(next) = beacon.route.next
            && next.is_receiver()
            && beacon.level < to_beat
        {
            self.receiver = Some((next, beacon.level));
        }
        let new = Carrier {
            station: beacon.reference.into(),
            slot,
            weight: u16::from(beacon.route.cost.is_routed()) * WEIGHT_PER_PACKET * packets,
        };
        let (mut to_beat, mut place) = (new.weight, None);
        for carrier in &mut self.references {
            if carrier.station == new.station {
                place = Some(carrier);
                break;
            } else if carrier.weight < to_beat {
                (to_beat, place) = (carrier.weight, Some(carrier));
            }
        }
        if let Some(place) = place {
            *place = new;
        }
    }

    /// A reference to try, among those whose slot `is_free`. One that has less than half the weight
    /// of another is not worth it. Each try halves a reference's weight.
    pub(super) fn try_reference(&mut self, is_free: impl Fn(u8) -> bool) -> Option<Station> {
        let heaviest = self
            .references
            .iter()
            .fold(0, |most, it| it.weight.max(most));
        let (mut to_beat, mut chosen) = (heaviest.saturating_sub(1) / 2, None);
        for carrier in &mut self.references {
            if carrier.weight > to_beat && is_free(carrier.slot) {
                (to_beat, chosen) = (carrier.weight, Some(carrier));
            }
        }
        let chosen = chosen?;
        chosen.weight = chosen.weight.div_ceil(2);
        Some(chosen.station)
    }
}

#[cfg(test)]
mod tests {
    use plils_protocol::route::{Cost, Route};

    use super::*;
    use crate::member::tests::beacon;

    #[test]
    fn references_are_tried_by_strength_and_never_without_a_route() {
        let mut carriers = Carriers::default();
        for (id, packets) in (1..=9)
            .map(|id| (id, 1))
            .chain([(4, 2), (11, 8), (3, 7), (2, 4)])
        {
            let cost = if id == 11 { Cost::NONE } else { Cost::HOP };
            let beacon = Beacon {
                route: Route { cost, next: None },
                ..beacon(id, Level::Zero)
            };
            carriers.hear(&beacon, id as u8, packets);
        }
        assert_eq!(carriers.try_reference(|slot| slot == 4), None);
        let tried = [(); 3].map(|()| carriers.try_reference(|_| true).unwrap().get());
        assert_eq!(tried, [3, 2, 3]);
    }
}
