//! The receiver: follows the uplink from channel to channel, and keeps time in the gaps.

use plils_protocol::beacon::Beacon;
use plils_protocol::frame::{FrameId, Part};
use plils_protocol::link::{RadioFault, Suspects, ToReader};
use plils_protocol::packet::Packet;
use plils_protocol::roll::Roll;
use plils_protocol::settings::{Identity, RoleKind, Settings};

use crate::clock::{Clock, Offset};
use crate::member::Member;
use crate::radio::Arrival;
use crate::{Inputs, Instant, Outlet, Radio, Role, Wiring};

/// With no beacon for this long the clock may be off by the uplink's guard, so beacons come first.
const HOLDOVER_US: u32 = 1_500_000;

#[derive(Clone, Copy)]
enum State {
    Starting,
    Searching { until: Instant },
    Following(Clock),
}

/// A receiver.
pub struct Receiver {
    member: Member,
    id: u16,
    state: State,
    /// The latest frame, with a bit for each of its parts that the reader has had.
    forwarded: Option<(FrameId, u8)>,
    roll_call: Option<u32>,
    /// Whether the present roll call has been followed from its start.
    roll_is_whole: bool,
    roll: Roll,
}

impl Receiver {
    fn hear(&mut self, packet: &Packet, arrival: Arrival, outlet: &mut impl Outlet) {
        if let Ok(part) = Part::decode(packet) {
            if self.is_new_part(part) {
                let network = self.member.schedule.plan().network;
                let packet = *packet;
                outlet.post(&ToReader::Part { network, packet }, arrival.at);
            }
            return;
        }
        let Some((beacon, sender)) = self.member.beacon(packet, arrival.at) else {
            return;
        };
        if let State::Following(clock) = &mut self.state {
            match clock.compare(&self.member.schedule, &sender) {
                Offset::InStep { lead_us } => {
                    if arrival.certain {
                        clock.follow(sender, lead_us);
                    }
                    return self.update_roll(&beacon, arrival.at, outlet);
                }
                Offset::Behind => return,
                Offset::Ahead => {}
            }
        }
        if arrival.certain {
            log!(info, "in step at tick {}", beacon.tick.0);
            (self.state, self.roll_call) = (State::Following(sender), None);
        }
    }

    fn is_new_part(&mut self, part: Part) -> bool {
        let passed = self.forwarded.filter(|&(frame, _)| frame == part.frame);
        let passed = passed.map_or(0, |(_, parts)| parts);
        self.forwarded = Some((part.frame, passed | 1 << part.index));
        passed & 1 << part.index == 0
    }

    fn update_roll(&mut self, beacon: &Beacon, now: Instant, outlet: &mut impl Outlet) {
        let number = self.member.schedule.roll_call(beacon.tick);
        if self.roll_call != Some(number) {
            let present = core::mem::take(&mut self.roll);
            if self.roll_call.is_some() && self.roll_is_whole {
                let network = self.member.schedule.plan().network;
                let roll = ToReader::Roll {
                    network,
                    receiver: self.id,
                    present,
                };
                outlet.post(&roll, now);
            }
            self.roll_is_whole = self.roll_call.replace(number).is_some();
        }
        self.roll.merge(&beacon.roll);
    }

    /// Puts the radio where it should be at `now`, and says when that next changes.
    fn tune(
        &mut self,
        radio: &mut Radio<impl Wiring>,
        now: Instant,
    ) -> Result<Instant, RadioFault> {
        let lost_after_us = HOLDOVER_US + self.member.dwell_us();
        match self.state {
            State::Following(clock) if clock.age_us(now) < HOLDOVER_US => {
                let schedule = &self.member.schedule;
                let tick = clock.tick_to_hear(schedule, now);
                let duty = schedule.duty(tick);
                let until = clock.start_of(schedule, schedule.after(tick, duty.ticks));
                match duty.uplink_channel {
                    Some(channel) => radio.listen(channel).map(|()| until),
                    None => Ok(self
                        .member
                        .follow_hops(radio, &clock, now, 0)?
                        .earliest(until)),
                }
            }
            State::Following(clock) if clock.age_us(now) < lost_after_us => {
                self.member.follow_hops(radio, &clock, now, 0)
            }
            State::Searching { until } if !now.has_reached(until) => Ok(until),
            _ => {
                radio.listen(self.member.next_search_channel())?;
                let until = now + self.member.dwell_us();
                self.state = State::Searching { until };
                Ok(until)
            }
        }
    }
}

impl Role for Receiver {
    const KIND: RoleKind = RoleKind::Receiver;

    fn new(settings: &Settings) -> Option<Self> {
        let Identity::Receiver { id } = settings.identity else {
            return None;
        };
        Some(Self {
            member: Member::new(settings.schedule().ok()?, settings.serial),
            id,
            state: State::Starting,
            forwarded: None,
            roll_call: None,
            roll_is_whole: false,
            roll: Roll::default(),
        })
    }

    fn poll(
        &mut self,
        radio: &mut Radio<impl Wiring>,
        inputs: Inputs,
        outlet: &mut impl Outlet,
    ) -> Result<Instant, RadioFault> {
        // A change of channel cannot wait for a packet to be read, and a packet may move the clock.
        let wake = self.tune(radio, inputs.now)?;
        if !inputs.interrupt {
            return Ok(wake);
        }
        radio.drain(inputs, |packet, arrival| self.hear(packet, arrival, outlet))?;
        self.tune(radio, inputs.now)
    }

    fn abandon(&mut self) {
        self.state = State::Starting;
    }

    fn stops_for_test(&mut self) -> bool {
        let stops = self.member.take_test_request();
        if stops {
            self.state = State::Starting;
        }
        stops
    }

    fn is_in_step(&self) -> bool {
        matches!(self.state, State::Following(_))
    }

    fn take_suspects(&mut self) -> Suspects {
        core::mem::take(&mut self.member.suspects)
    }
}
