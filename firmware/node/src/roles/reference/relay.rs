//! Carrying messages towards a receiver.

use plils_protocol::hop::{self, Ack, Hop, Throttle};
use plils_protocol::link::RadioFault;
use plils_protocol::message::{MAX_AGE_TICKS, Message, Unchecked};
use plils_protocol::packet::Packet;
use plils_protocol::report::Workload;
use plils_protocol::schedule::Purpose;
use plils_protocol::{Key, Station};

use super::neighbours::{Choice, Neighbours};
use super::queue::Queue;
use crate::clock::Clock;
use crate::courier::Courier;
use crate::intake::Intake;
use crate::member::Member;
use crate::time::Step;
use crate::{Instant, Radio};

/// A message that is this old would be refused by the time that it had made its hop.
const STALE_TICKS: i32 = MAX_AGE_TICKS as i32 - 10;
/// A message that is this old, or has this many behind it, is sent in any cell.
const URGENT_TICKS: i32 = 400;
const URGENT_BACKLOG: usize = 6;

#[derive(Default)]
pub(super) struct Relay {
    pub(super) neighbours: Neighbours,
    /// Since the last report.
    pub(super) workload: Workload,
    /// From the last answer, to pass on in its own.
    throttle: Throttle,
    queue: Queue,
    intake: Intake,
    courier: Courier,
    /// The try that is under way, which is with the first message of the queue.
    choice: Option<Choice>,
}

impl Relay {
    /// Forgets all that held only by the clock that it had.
    pub(super) fn reset(&mut self) {
        self.cancel();
        self.queue.clear();
        self.neighbours = Neighbours::default();
    }

    /// Whether packets are on their way out, so that the radio cannot be taken from it.
    pub(super) fn is_sending(&self) -> bool {
        self.intake.is_sending() || self.courier.is_sending()
    }

    /// Gives up the hop that is under way.
    pub(super) fn cancel(&mut self) {
        self.intake.cancel();
        self.courier.cancel();
        self.choice = None;
    }

    /// Queues a message of the reference's own. No hop may be under way.
    pub(super) fn originate(&mut self, message: &Message) {
        if let Ok(own) = Unchecked::new(message.bytes()) {
            let dropped = self.queue.push(&own.label(), 1, message.bytes());
            self.workload.dropped = self.workload.dropped.saturating_add(dropped);
        }
    }

    /// Takes a part for `own`, which ended at `now`.
    pub(super) fn hear_part(
        &mut self,
        packet: &Packet,
        now: Instant,
        time: (&Member, &Clock),
        own: Station,
    ) {
        let own = Ack {
            from: own,
            cost: self.neighbours.route().cost,
            is_taken: true,
            is_crowded: false,
            throttle: self.throttle,
        };
        if !self.courier.is_busy()
            && let Some(arrived) = self.intake.hear(packet, now, time, own)
        {
            let hops = arrived.hops.saturating_add(1);
            let dropped = self.queue.push(&arrived.label, hops, arrived.bytes);
            self.workload.dropped = self.workload.dropped.saturating_add(dropped);
        }
    }

    pub(super) fn hear_ack(&mut self, packet: &Packet, key: &Key) {
        self.courier.hear(packet, key);
    }

    /// Goes on with a hop, if one is under way. Until it is done, the radio is the relay's.
    pub(super) fn finish_hop(
        &mut self,
        radio: &mut impl Radio,
        now: Instant,
        member: &mut Member,
    ) -> Result<Step<()>, RadioFault> {
        let (Some(choice), Some((_, message))) = (self.choice, self.queue.front()) else {
            return self.intake.step(radio, now, &member.key);
        };
        let ack = match self.courier.step(radio, now, message, &mut member.rng)? {
            Step::Wait(wake) => return Ok(Step::Wait(wake)),
            Step::Done(ack) => ack,
        };
        self.choice = None;
        self.neighbours.learn(choice, ack);
        let count = if let Some(ack) = ack.filter(|ack| ack.is_taken) {
            self.throttle = ack.throttle;
            self.queue.pop();
            &mut self.workload.relayed
        } else {
            &mut self.workload.retries
        };
        *count = count.saturating_add(1);
        // Learning takes a while, so the next step needs a fresh reading of the time.
        Ok(Step::Wait(now))
    }

    /// Begins a hop if it is time for one, and is then done. Otherwise it says when to ask again, if
    /// anything waits. The reference's own beacons are in `slot`.
    pub(super) fn begin_hop(
        &mut self,
        radio: &mut impl Radio,
        now: Instant,
        (member, clock): (&Member, &Clock),
        slot: u8,
    ) -> Result<Option<Step<()>>, RadioFault> {
        let schedule = &member.schedule;
        while self.queue.len() > 0 {
            let cell = match self.courier.offer(schedule, clock, now) {
                Step::Wait(wake) => return Ok(Some(Step::Wait(wake))),
                Step::Done(cell) => cell,
            };
            let Some((first, message)) = self.queue.front() else {
                break;
            };
            let (age_ticks, parts) = (
                schedule.lead(cell.start, first.tick),
                hop::parts(message.len()),
            );
            if age_ticks > STALE_TICKS {
                self.queue.pop();
                self.workload.dropped = self.workload.dropped.saturating_add(1);
                continue;
            }
            // A scan can be cut short, but a survey's counts would be wrong.
            if cell.purpose == Purpose::Survey || !cell.leaves_time(slot, parts) {
                continue;
            }
            let is_urgent = age_ticks > URGENT_TICKS || self.queue.len() > URGENT_BACKLOG;
            self.choice = self.neighbours.choose(&cell, parts, is_urgent);
            if let Some(choice) = self.choice {
                let hop = Hop {
                    to: choice.station,
                    hops: first.hops,
                    cost: self.neighbours.route().cost,
                };
                (self.courier).send(radio, (schedule, clock), &cell, hop, message)?;
                return Ok(Some(Step::Done(())));
            }
        }
        Ok(None)
    }
}
