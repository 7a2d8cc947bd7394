//! The target: counts beacons up to its uplink slot, sends the frame, and sleeps the rest.

use plils_protocol::frame::{self, FrameId, Head};
use plils_protocol::link::{RadioFault, Suspects};
use plils_protocol::packet::Packet;
use plils_protocol::schedule::{
    PACKET_SPAN_US, PACKET_US, TICK_US, TURNAROUND_TICKS, Tick, UPLINK_COPIES, UPLINK_GUARD_US,
};
use plils_protocol::settings::{Identity, RoleKind, Settings};
use plils_protocol::{Level, TagId};

use super::tally::Tally;
use crate::clock::{Clock, Offset};
use crate::member::Member;
use crate::radio::{Arrival, SEND_POLL_US, wait_for_late_packets};
use crate::rng::Rng;
use crate::{Inputs, Instant, Outlet, Radio, Role, Wiring};

/// A lost target tries as many dwells as there can be channels before it pauses between them.
const DWELLS_BEFORE_BACK_OFF: u8 = 8;
/// The pause between searches doubles this many times.
const BACK_OFF_DOUBLINGS: u8 = 5;
/// The radio is on for this long before and after the counted ticks. It must have settled for the
/// first beacon, and the last may end after its tick.
const COUNT_MARGIN_US: u32 = 160;
/// Packets loaded before a copy starts; more would not fit between two copies.
const PRELOADED_PARTS: u8 = 2;
/// One frame in this many goes without one of its copies. Two boards with one id send at the same
/// moments, and this lets each get through now and then, so that the reader can report them.
const SKIP_ONE_IN: u16 = 8;

#[derive(Clone, Copy)]
enum State {
    Starting,
    Searching {
        until: Instant,
    },
    BackingOff {
        until: Instant,
    },
    Waiting,
    Counting,
    /// Between copies of the frame.
    Turning {
        copy: u8,
    },
    Loaded {
        copy: u8,
    },
    Sending {
        copy: u8,
        loaded: u8,
        due: Instant,
    },
}

/// A target node.
pub struct Target {
    member: Member,
    id: TagId,
    uplink_slot: u16,
    sweeps: u8,
    report_every: u8,
    board_mark: u8,
    rng: Rng,
    state: State,
    clock: Clock,
    /// The first tick of the next uplink slot.
    uplink: Tick,
    failed_searches: u8,
    sequence: Option<u16>,
    skipped_copy: u8,
    recoveries: u8,
    battery_mv: u16,
    tally: Tally,
}

impl Target {
    fn count_ticks(&self) -> u32 {
        u32::from(self.sweeps) * self.member.schedule.plan().sweep_ticks()
    }

    fn report_ticks(&self) -> u32 {
        u32::from(self.report_every) * u32::from(self.member.schedule.plan().window_ms)
    }

    /// The first tick after the counting.
    fn count_end(&self) -> Tick {
        self.member.schedule.before(self.uplink, TURNAROUND_TICKS)
    }

    fn count_start(&self) -> Tick {
        self.member
            .schedule
            .before(self.count_end(), self.count_ticks())
    }

    /// When to start listening: early enough to set the clock first, if it may have drifted far.
    fn listen_from(&self) -> Instant {
        let schedule = &self.member.schedule;
        let start = self.clock.start_of(schedule, self.count_start());
        let uncertainty_us = self.clock.uncertainty_us(start);
        let sweeps_early = u32::from(uncertainty_us > TICK_US);
        start
            - (COUNT_MARGIN_US
                + uncertainty_us
                + sweeps_early * schedule.plan().sweep_ticks() * TICK_US)
    }

    fn hear(&mut self, packet: &Packet, arrival: Arrival) {
        let Some((beacon, sender)) = self.member.beacon(packet, arrival.at) else {
            return;
        };
        let schedule = &self.member.schedule;
        let offset = match self.state {
            State::Searching { .. } => Offset::Ahead,
            State::Counting => self.clock.compare(schedule, &sender),
            _ => return,
        };
        match offset {
            Offset::InStep { lead_us } => {
                let into_count = schedule.lead(beacon.tick, self.count_start());
                if into_count > 0 && lead_us.unsigned_abs() > 2 * TICK_US {
                    // It has been hopping at the wrong moments, so these counts would be low.
                    return self.join(sender, beacon.tick);
                }
                if arrival.certain {
                    self.clock.follow(sender, lead_us);
                }
                if (0..self.count_ticks() as i32).contains(&into_count) {
                    self.tally.count(&beacon, schedule.turn(beacon.tick).hop);
                }
            }
            Offset::Ahead if arrival.certain => self.join(sender, beacon.tick),
            _ => {}
        }
    }

    /// Takes up `clock`, and aims for the first uplink slot that leaves time for a whole count.
    fn join(&mut self, clock: Clock, tick: Tick) {
        log!(info, "in step at tick {}", tick.0);
        let schedule = &self.member.schedule;
        let earliest = schedule.after(tick, self.count_ticks() + 2 * TURNAROUND_TICKS);
        self.uplink = schedule.after(earliest, schedule.until_uplink(earliest, self.uplink_slot));
        let window = tick.0 / u32::from(schedule.plan().window_ms);
        self.sequence.get_or_insert(window as u16);
        (self.clock, self.failed_searches, self.state) = (clock, 0, State::Waiting);
    }

    /// How long to sleep after a search that found nothing.
    fn back_off_us(&self) -> u32 {
        match self.failed_searches.checked_sub(DWELLS_BEFORE_BACK_OFF) {
            None => 0,
            Some(doublings @ ..BACK_OFF_DOUBLINGS) => self.member.dwell_us() << doublings,
            Some(_) => {
                (self.member.dwell_us() << BACK_OFF_DOUBLINGS).max(self.report_ticks() * TICK_US)
            }
        }
    }

    fn close_count(&mut self, now: Instant) {
        let plan = self.member.schedule.plan();
        self.tally.close(
            self.sweeps,
            plan.channels.len() as u8,
            frame::capacity(plan.frame_parts),
        );
        self.member.suspects.clash = self.member.suspects.clash.or(self.tally.clash);
        self.skipped_copy = self.rng.below(SKIP_ONE_IN * UPLINK_COPIES as u16) as u8;
        // The uncertainty is twice the worst drift. Past the guard, the frame could hit a neighbour's.
        let on_time = self.clock.uncertainty_us(now) <= 2 * UPLINK_GUARD_US;
        self.state = if on_time {
            State::Turning { copy: 0 }
        } else {
            State::Starting
        };
    }

    fn parts(&self) -> u8 {
        frame::parts_for(self.tally.entries().len()) as u8
    }

    fn load_part(&self, radio: &mut Radio<impl Wiring>, index: u8) -> Result<(), RadioFault> {
        let head = Head {
            id: FrameId {
                tag: self.id,
                sequence: self.sequence.unwrap_or(0),
                board_mark: self.board_mark,
            },
            tick: self.count_end(),
            battery_mv: self.battery_mv,
            sent: self.tally.sent,
            cut: self.tally.cut,
            clash: self.tally.clash,
            report_every: self.report_every,
            recoveries: self.recoveries,
        };
        radio.load(&head.encode_part(self.tally.entries(), index))
    }

    fn send_at(&self, copy: u8) -> Instant {
        let schedule = &self.member.schedule;
        let tick = schedule.after(self.uplink, u32::from(copy) * schedule.plan().copy_ticks());
        self.clock.start_of(schedule, tick) + UPLINK_GUARD_US
    }

    fn prepare_copy(
        &mut self,
        radio: &mut Radio<impl Wiring>,
        copy: u8,
    ) -> Result<State, RadioFault> {
        let schedule = &self.member.schedule;
        let Some(&channel) = schedule.plan().uplink_channels.get(usize::from(copy)) else {
            self.sequence = self.sequence.map(|sequence| sequence.wrapping_add(1));
            self.uplink = schedule.after(self.uplink, self.report_ticks());
            return Ok(if self.tally.entries().is_empty() {
                State::Starting
            } else {
                State::Waiting
            });
        };
        if copy == self.skipped_copy {
            return Ok(State::Turning { copy: copy + 1 });
        }
        radio.prepare_to_send(channel, Level::Zero)?;
        for index in 0..self.parts().min(PRELOADED_PARTS) {
            self.load_part(radio, index)?;
        }
        Ok(State::Loaded { copy })
    }

    /// Takes one step. `None` asks for another at once.
    fn step(
        &mut self,
        radio: &mut Radio<impl Wiring>,
        inputs: Inputs,
    ) -> Result<Option<Instant>, RadioFault> {
        let now = inputs.now;
        self.state = match self.state {
            State::Starting => {
                radio.listen(self.member.next_search_channel())?;
                State::Searching {
                    until: now + self.member.dwell_us(),
                }
            }
            State::Searching { until } if !now.has_reached(until) => return Ok(Some(until)),
            State::Searching { .. } => {
                self.failed_searches = self.failed_searches.saturating_add(1);
                State::BackingOff {
                    until: now + self.back_off_us(),
                }
            }
            State::BackingOff { until } if now.has_reached(until) => State::Starting,
            State::BackingOff { until } => return radio.rest(now, until).map(Some),
            State::Waiting if !now.has_reached(self.listen_from()) => {
                return radio.rest(now, self.listen_from()).map(Some);
            }
            State::Waiting => {
                self.tally.clear();
                self.battery_mv = inputs.battery_mv;
                State::Counting
            }
            State::Counting => return self.count(radio, inputs),
            State::Turning { copy } => {
                self.state = self.prepare_copy(radio, copy)?;
                // Loading takes a while, so the next step needs a fresh reading of the time.
                return Ok(Some(now));
            }
            State::Loaded { copy } => match now.since(self.send_at(copy)) {
                ..0 => return Ok(Some(self.send_at(copy))),
                late_us if late_us as u32 > UPLINK_GUARD_US => State::Turning { copy: copy + 1 },
                _ => {
                    radio.enable()?;
                    let air_us = u32::from(self.parts()) * PACKET_SPAN_US;
                    State::Sending {
                        copy,
                        loaded: PRELOADED_PARTS,
                        due: now + air_us + SEND_POLL_US,
                    }
                }
            },
            State::Sending { copy, loaded, due } if loaded < self.parts() => {
                if !radio.has_room()? {
                    return wait_for_late_packets(now, due).map(|wake| Some(wake + PACKET_US / 2));
                }
                self.load_part(radio, loaded)?;
                State::Sending {
                    copy,
                    loaded: loaded + 1,
                    due,
                }
            }
            State::Sending { due, .. } if !now.has_reached(due) => return Ok(Some(due)),
            State::Sending { copy, .. } if radio.has_sent_all()? => {
                State::Turning { copy: copy + 1 }
            }
            State::Sending { due, .. } => return wait_for_late_packets(now, due).map(Some),
        };
        Ok(None)
    }

    fn count(
        &mut self,
        radio: &mut Radio<impl Wiring>,
        inputs: Inputs,
    ) -> Result<Option<Instant>, RadioFault> {
        let end = self.clock.start_of(&self.member.schedule, self.count_end()) + COUNT_MARGIN_US;
        if inputs.now.has_reached(end) {
            self.close_count(inputs.now);
            return Ok(None);
        }
        let next_hop = self.member.follow_hops(radio, &self.clock, inputs.now, 0)?;
        Ok(Some(next_hop.earliest(end)))
    }
}

impl Role for Target {
    const KIND: RoleKind = RoleKind::Target;

    fn new(settings: &Settings) -> Option<Self> {
        let Identity::Target {
            id,
            uplink_slot,
            pace,
        } = settings.identity
        else {
            return None;
        };
        let schedule = settings.schedule().ok()?;
        Some(Self {
            sweeps: pace.counted_sweeps(&schedule),
            member: Member::new(schedule, settings.serial),
            id,
            uplink_slot,
            report_every: pace.report_every,
            board_mark: settings.board_mark(),
            rng: Rng::new(settings.serial),
            state: State::Starting,
            clock: Clock::starting(Instant(0)),
            uplink: Tick(0),
            failed_searches: 0,
            sequence: None,
            skipped_copy: 0,
            recoveries: 0,
            battery_mv: 0,
            tally: Tally::default(),
        })
    }

    fn poll(
        &mut self,
        radio: &mut Radio<impl Wiring>,
        inputs: Inputs,
        _: &mut impl Outlet,
    ) -> Result<Instant, RadioFault> {
        if inputs.interrupt && matches!(self.state, State::Counting) {
            // A hop cannot wait for the packet to be read.
            self.member.follow_hops(radio, &self.clock, inputs.now, 0)?;
        }
        radio.drain(inputs, |packet, arrival| self.hear(packet, arrival))?;
        loop {
            if let Some(wake) = self.step(radio, inputs)? {
                return Ok(wake);
            }
        }
    }

    fn abandon(&mut self) {
        self.state = State::Starting;
        self.recoveries = self.recoveries.wrapping_add(1);
        // Some copies of the frame under way may have left.
        self.sequence = self.sequence.map(|sequence| sequence.wrapping_add(1));
    }

    fn stops_for_test(&mut self) -> bool {
        let stops = self.member.take_test_request();
        if stops {
            self.state = State::Starting;
        }
        stops
    }

    fn is_in_step(&self) -> bool {
        !matches!(
            self.state,
            State::Starting | State::Searching { .. } | State::BackingOff { .. }
        )
    }

    fn take_suspects(&mut self) -> Suspects {
        core::mem::take(&mut self.member.suspects)
    }
}
