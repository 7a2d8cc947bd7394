//! The receiver: takes messages in the cells, and keeps time in each sweep's last round.

mod load;

use plils_protocol::beacon::{Half, Hello};
use plils_protocol::hop::Ack;
use plils_protocol::link::{Delivery, RadioFault, ReceiverStatus, Suspects, ToReader};
use plils_protocol::message::{Command, MAX_AGE_TICKS, Message, Proof, Unchecked};
use plils_protocol::order::Order;
use plils_protocol::packet::{Header, Kind, Packet};
use plils_protocol::route::Cost;
use plils_protocol::schedule::{CELL_TICKS, Cell, HOP_GUARD_US, Purpose, Stamp};
use plils_protocol::settings::{Identity, RoleKind};
use plils_protocol::{Level, Station};

use self::load::Load;
use crate::bulletin::Bulletin;
use crate::burst::Burst;
use crate::challenge::Challenge;
use crate::clock::{Clock, Offset};
use crate::intake::Intake;
use crate::member::Member;
use crate::radio::Arrival;
use crate::stint::Stint;
use crate::time::Step;
use crate::{Commission, Inputs, Instant, Outlet, Radio, Role};

/// With no beacon for this long, the clock may be off by more than a cell's guard.
const HOLDOVER_US: u32 = 2_500_000;
/// What a receiver adds to every route while no reader takes its messages. Any other receiver is
/// then better, and if there is none, the routes are ready when the reader returns.
const UNREAD_COST: Cost = Cost(40 * Cost::HOP.0);
/// One common cell in this many is for an advert, if there is one, instead of a hello.
const ADVERT_ONE_IN: u16 = 4;
/// Ample time to seal and load an advert that belongs to no cell.
const ADVERT_LEAD_US: u32 = 2000;

#[derive(Clone, Copy)]
enum State {
    Starting,
    Searching { until: Instant, is_for_advert: bool },
    Advertising,
    Following { clock: Clock, stint: Option<Stint> },
}

/// A receiver.
pub struct Receiver {
    member: Member,
    id: u16,
    state: State,
    challenge: Option<Challenge>,
    intake: Intake,
    /// The message that is being answered. The reader gets it afterwards, since encoding takes long.
    delivery: Option<Delivery>,
    load: Load,
    bulletin: Bulletin,
    /// A hello or an advert that is on its way out.
    burst: Option<Burst>,
    worst_offset_us: u32,
}

impl Receiver {
    fn station(&self) -> Station {
        Station::receiver(self.id)
    }

    /// The network's time, if it is in step.
    fn stamp(&self, now: Instant) -> Option<Stamp> {
        let (State::Following { clock, .. }, schedule) = (&self.state, &self.member.schedule)
        else {
            return None;
        };
        Some(clock.stamp(schedule, clock.tick_at(schedule, now)))
    }

    fn hear(&mut self, packet: &Packet, arrival: Arrival, outlet: &impl Outlet) {
        let header = Header::of(packet);
        match (header.kind, &mut self.challenge) {
            (Kind::Part(_), _) if header.station == Station::receiver(self.id) => {
                self.hear_part(packet, arrival.at, outlet);
            }
            (Kind::Beacon(..), _) => self.hear_beacon(packet, arrival),
            (Kind::Ack, Some(challenge)) => challenge.hear(packet, &self.member.key),
            (Kind::Advert, _) => {
                if let Some(advert) = self.member.later_plan(packet) {
                    self.bulletin.announce(advert, arrival.at);
                }
            }
            _ => {}
        }
    }

    fn hear_part(&mut self, packet: &Packet, now: Instant, outlet: &impl Outlet) {
        let State::Following { clock, .. } = &self.state else {
            return;
        };
        let own = Ack {
            from: self.station(),
            cost: cost(outlet),
            is_taken: true,
            is_crowded: self.load.is_crowded(),
            throttle: self.load.throttle,
        };
        let Some(arrived) = self.intake.hear(packet, now, (&self.member, clock), own) else {
            return;
        };
        self.load.note(arrived.hops, arrived.age_ticks);
        self.delivery = Message::from_bytes(arrived.bytes).map(|message| Delivery {
            epoch: arrived.epoch,
            age_ms: arrived.age_ticks as u16,
            hops: arrived.hops,
            message,
        });
    }

    fn hear_beacon(&mut self, packet: &Packet, arrival: Arrival) {
        let heard = self.member.beacon(packet, arrival.at);
        let Some((beacon, sender)) = heard.filter(|_| arrival.certain) else {
            return;
        };
        if let State::Following { clock, .. } = &mut self.state {
            match clock.compare(&self.member.schedule, &sender) {
                Offset::InStep { lead_us } => {
                    // A second half is stamped late on purpose, so it tells nothing of the sender.
                    if beacon.half == Half::First {
                        self.worst_offset_us = self.worst_offset_us.max(lead_us.unsigned_abs());
                    }
                    return clock.follow(sender, lead_us);
                }
                Offset::Behind => return,
                Offset::Ahead => {}
            }
        }
        if self.challenge.is_none() {
            let slot = self.member.schedule.turn(beacon.stamp.tick).slot;
            self.challenge = Some(Challenge::new(&mut self.member.rng, &beacon, slot, sender));
        }
    }

    /// Loads a hello or an advert, for a random tick of the common `cell`.
    fn load_greeting(
        &mut self,
        radio: &mut impl Radio,
        (clock, now): (&Clock, Instant),
        (cell, channel): (&Cell, u8),
        outlet: &impl Outlet,
    ) -> Result<Burst, RadioFault> {
        self.load.review(now);
        self.bulletin.expire(cell.start);
        let advert = (self.bulletin.advert(&self.member, now))
            .filter(|_| self.member.rng.one_in(ADVERT_ONE_IN));
        let receiver = self.station();
        let Member {
            schedule, key, rng, ..
        } = &mut self.member;
        let tick = schedule.after(cell.start, rng.below(CELL_TICKS as u16));
        let packet = match advert {
            Some(advert) => advert.seal(receiver, key),
            None => Hello {
                receiver,
                stamp: clock.stamp(schedule, tick),
                cost: cost(outlet),
                posting: self.bulletin.pick(rng),
            }
            .seal(key),
        };
        let at = clock.start_of(schedule, tick) + HOP_GUARD_US;
        Burst::load(radio, (channel, Level::Zero), at, &packet, 1)
    }

    /// Puts the radio where it should be at `now`, and says when that next changes.
    fn tune(
        &mut self,
        radio: &mut impl Radio,
        now: Instant,
        outlet: &impl Outlet,
    ) -> Result<Instant, RadioFault> {
        match self.state {
            State::Following { clock, stint } if clock.age_us(now) < HOLDOVER_US => {
                let schedule = &self.member.schedule;
                let running = stint.filter(|it| !now.has_reached(it.until));
                let stint = running.unwrap_or_else(|| Stint::at(schedule, &clock, now));
                self.state = State::Following {
                    clock,
                    stint: Some(stint),
                };
                let channel = match (stint.cell, stint.purpose) {
                    (Some(cell), Purpose::Common(channel)) if running.is_none() => {
                        let (time, place) = ((&clock, now), (&cell, channel));
                        self.burst = Some(self.load_greeting(radio, time, place, outlet)?);
                        return Ok(now);
                    }
                    (_, Purpose::Common(channel)) => channel,
                    (Some(cell), _) => {
                        schedule.plan().uplink_channels[cell.channel_index(self.station())]
                    }
                    (None, _) => schedule.turn(stint.tick).channel,
                };
                radio.listen(channel).map(|()| stint.until)
            }
            State::Searching { until, .. } if !now.has_reached(until) => Ok(until),
            // It may be the only board that has the latest plan, as after the others lost power.
            State::Searching {
                is_for_advert: false,
                ..
            } if let Some(advert) = self.bulletin.advert(&self.member, now) => {
                let packet = advert.seal(self.station(), &self.member.key);
                let signal = (self.member.any_uplink_channel(), Level::Zero);
                self.burst = Some(Burst::load(
                    radio,
                    signal,
                    now + ADVERT_LEAD_US,
                    &packet,
                    1,
                )?);
                self.state = State::Advertising;
                Ok(now)
            }
            _ => {
                let follows_dwell = matches!(
                    self.state,
                    State::Advertising
                        | State::Searching {
                            is_for_advert: false,
                            ..
                        }
                );
                let advert_dwell = self.member.advert_dwell(false).filter(|_| follows_dwell);
                let (channel, dwell_us) = advert_dwell
                    .unwrap_or_else(|| (self.member.next_search_channel(), self.member.dwell_us()));
                radio.listen(channel)?;
                self.state = State::Searching {
                    until: now + dwell_us,
                    is_for_advert: advert_dwell.is_some(),
                };
                Ok(now + dwell_us)
            }
        }
    }

    fn step(
        &mut self,
        radio: &mut impl Radio,
        now: Instant,
        outlet: &mut impl Outlet,
    ) -> Result<Instant, RadioFault> {
        if let Some(burst) = &mut self.burst {
            match burst.step(radio, now)? {
                Step::Wait(wake) => return Ok(wake),
                Step::Done(_) => self.burst = None,
            }
        }
        if !self.challenge.is_some_and(|it| it.is_busy())
            && let Step::Wait(wake) = self.intake.step(radio, now, &self.member.key)?
        {
            return Ok(wake);
        }
        let mut challenge_wake = None;
        if let Some(challenge) = &mut self.challenge {
            match challenge.step(radio, now, &mut self.member, true)? {
                Step::Wait(wake) if challenge.is_busy() => return Ok(wake),
                Step::Wait(wake) => challenge_wake = Some(wake),
                Step::Done(Some(mut clock)) => {
                    log!(info, "in step");
                    clock.is_served = true;
                    self.member.found_network();
                    self.bulletin.clear();
                    (self.state, self.challenge) = (State::Following { clock, stint: None }, None);
                }
                Step::Done(None) if self.is_in_step() => self.challenge = None,
                Step::Done(None) => (self.state, self.challenge) = (State::Starting, None),
            }
        }
        let wake = self.tune(radio, now, outlet)?;
        if let Some(delivery) = self.delivery.take() {
            outlet.post(&ToReader::Delivery(delivery), now);
        }
        self.bulletin.start_plan(now, outlet);
        Ok(challenge_wake.map_or(wake, |other| wake.earliest(other)))
    }
}

fn cost(outlet: &impl Outlet) -> Cost {
    if outlet.is_read() {
        Cost(0)
    } else {
        UNREAD_COST
    }
}

impl Role for Receiver {
    const KIND: RoleKind = RoleKind::Receiver;

    fn new(commission: &Commission) -> Option<Self> {
        let Identity::Receiver { id } = commission.identity else {
            return None;
        };
        Some(Self {
            member: commission.member.clone(),
            id,
            state: State::Starting,
            challenge: None,
            intake: Intake::default(),
            delivery: None,
            load: Load::default(),
            bulletin: Bulletin::default(),
            burst: None,
            worst_offset_us: 0,
        })
    }

    fn poll(
        &mut self,
        radio: &mut impl Radio,
        inputs: Inputs,
        outlet: &mut impl Outlet,
    ) -> Result<Instant, RadioFault> {
        radio.drain(inputs, |packet, arrival| self.hear(packet, arrival, outlet))?;
        self.step(radio, inputs.now, outlet)
    }

    fn abandon(&mut self) {
        (self.state, self.challenge, self.burst) = (State::Starting, None, None);
        self.intake.cancel();
    }

    fn stops_for_test(&mut self) -> bool {
        let stops = self.member.take_test_request();
        if stops {
            self.abandon();
        }
        stops
    }

    fn is_in_step(&self) -> bool {
        matches!(self.state, State::Following { .. })
    }

    fn take_suspects(&mut self) -> Suspects {
        core::mem::take(&mut self.member.suspects)
    }

    fn take_receiver_status(&mut self, now: Instant) -> Option<ReceiverStatus> {
        Some(ReceiverStatus {
            now: self.stamp(now)?,
            worst_offset_us: core::mem::take(&mut self.worst_offset_us) as u16,
            throttle: self.load.throttle,
        })
    }

    fn prove(&self, nonce: [u8; 8], now: Instant, outlet: &mut impl Outlet) {
        if let Some(stamp) = self.stamp(now) {
            let proof = Delivery {
                epoch: stamp.epoch,
                age_ms: 0,
                hops: 0,
                message: Proof { nonce }.seal(self.id, stamp, &self.member.key),
            };
            outlet.post(&ToReader::Delivery(proof), now);
        }
    }

    fn obey(&mut self, command: &Message, now: Instant, outlet: &mut impl Outlet) {
        let (State::Following { clock, .. }, member) = (&self.state, &self.member) else {
            return;
        };
        let schedule = &member.schedule;
        let read = || {
            let unchecked = Unchecked::new(command.bytes()).ok()?;
            let (_, epoch) = clock.recall(schedule, unchecked.label().tick, now, MAX_AGE_TICKS)?;
            Command::read(&unchecked.open(epoch, &member.key).ok()?, schedule.plan()).ok()
        };
        match read() {
            Some(Command::Post(posting)) => {
                let (role, id) = (Self::KIND, self.id);
                if posting.order() == Some(Order::Blink { role, id }) {
                    outlet.blink();
                }
                self.bulletin.post(posting, clock.tick_at(schedule, now));
            }
            Some(Command::Adopt(advert)) if member.is_later(&advert) => {
                self.bulletin.announce(advert, now);
            }
            _ => {}
        }
    }
}
