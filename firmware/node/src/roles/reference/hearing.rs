//! What a reference does with each packet that it hears.

use plils_protocol::Level;
use plils_protocol::beacon::{Beacon, Hello};
use plils_protocol::order::{Order, Posting};
use plils_protocol::packet::{Header, Kind, Packet};
use plils_protocol::route::Cost;
use plils_protocol::schedule::{CELL_TICKS, Tick};
use plils_protocol::settings::Amendment;

use super::Reference;
use super::joining::State;
use crate::challenge::Challenge;
use crate::clock::Offset;
use crate::member::Member;
use crate::radio::Arrival;
use crate::{Instant, Outlet, Role};

impl Reference {
    #[inline(never)]
    pub(super) fn hear(&mut self, packet: &Packet, arrival: Arrival, outlet: &mut impl Outlet) {
        let (header, own) = (Header::of(packet), self.station());
        match (header.kind, &mut self.challenge) {
            (Kind::Ack, Some(challenge)) if challenge.is_busy() => {
                challenge.hear(packet, &self.member.key);
            }
            (_, Some(challenge)) if challenge.is_busy() => {}
            (Kind::Beacon(..), _) => self.hear_beacon(packet, arrival, outlet),
            _ if !matches!(self.state, State::Running) => {}
            (Kind::Part(_), _) if header.station == own => {
                (self.relay).hear_part(packet, arrival.at, (&self.member, &self.clock), own);
            }
            (Kind::Ack, _) => self.relay.hear_ack(packet, &self.member.key),
            (Kind::Hello, _) => self.hear_hello(packet, arrival.at, outlet),
            (Kind::Advert, _) => {
                if let Some(advert) = self.member.later_plan(packet) {
                    self.bulletin.announce(advert, arrival.at);
                }
            }
            (Kind::Part(_) | Kind::Reserved, _) => {}
        }
    }

    fn hear_beacon(&mut self, packet: &Packet, arrival: Arrival, outlet: &mut impl Outlet) {
        let Some((beacon, sender)) = self.member.beacon(packet, arrival.at) else {
            return;
        };
        let offset = if self.has_clock() {
            self.clock.compare(&self.member.schedule, &sender)
        } else {
            Offset::Ahead
        };
        let is_own = beacon.reference == self.beaconing.id;
        match offset {
            Offset::InStep { lead_us } => {
                if arrival.certain {
                    self.clock.keep_up_with(sender, lead_us);
                }
                self.quiet_rounds = 0;
                if is_own {
                    self.member.suspects.clash = Some(beacon.reference);
                } else {
                    self.meet(&beacon, outlet);
                }
            }
            Offset::Ahead
                if arrival.certain && self.challenge.is_none() && self.trusting_rounds == 0 =>
            {
                let slot = self.member.schedule.turn(beacon.stamp.tick).slot;
                self.challenge = Some(Challenge::new(&mut self.member.rng, &beacon, slot, sender));
            }
            _ => {}
        }
    }

    /// Takes the beacon of a neighbour that is in step.
    fn meet(&mut self, beacon: &Beacon, outlet: &mut impl Outlet) {
        let (schedule, own_slot) = (&self.member.schedule, self.beaconing.slot);
        let slot = (beacon.stamp.tick.0 % u32::from(schedule.plan().slots)) as u8;
        self.links.count(schedule, beacon, slot, own_slot);
        if beacon.level == Level::Zero && schedule.can_relay([slot, own_slot]) {
            // A route that leads back here is none.
            let leads_back = beacon.route.next == Some(self.station());
            let cost = if leads_back {
                Cost::NONE
            } else {
                beacon.route.cost
            };
            (self.relay.neighbours).hear(beacon.reference.into(), Some(slot), cost);
        }
        self.take_posting(beacon.posting, beacon.stamp.tick, outlet);
    }

    fn hear_hello(&mut self, packet: &Packet, now: Instant, outlet: &mut impl Outlet) {
        let Member { schedule, key, .. } = &self.member;
        if let Ok(hello) = Hello::open(packet, key)
            && let Some((_, epoch)) = self
                .clock
                .recall(schedule, hello.stamp.tick, now, CELL_TICKS)
            && epoch == hello.stamp.epoch
        {
            self.clock.is_served = true;
            self.relay.neighbours.hear(hello.receiver, None, hello.cost);
            self.take_posting(hello.posting, hello.stamp.tick, outlet);
        }
    }

    fn take_posting(&mut self, posting: Option<Posting>, tick: Tick, outlet: &mut impl Outlet) {
        let news = posting.filter(|&posting| self.bulletin.post(posting, tick));
        let own = self.beaconing.id.get();
        match news.and_then(|it| it.order()) {
            Some(Order::Slots { first, slots }) => {
                if let Some(&Some(slot)) = slots.get(usize::from(own.wrapping_sub(first.get())))
                    && slot != self.beaconing.slot
                    && slot < self.member.schedule.plan().slots
                {
                    outlet.amend(Amendment::Slot(slot));
                }
            }
            Some(Order::Blink { role, id }) if (role, id) == (Self::KIND, own) => outlet.blink(),
            _ => {}
        }
    }
}
