//! The target: counts beacons, hands its frame to a receiver or a reference, and sleeps the rest.

mod carriers;
mod handover;
mod timetable;

use plils_protocol::advert::Advert;
use plils_protocol::frame::{self, FrameId, Head};
use plils_protocol::link::{RadioFault, Suspects};
use plils_protocol::message::Message;
use plils_protocol::order::Order;
use plils_protocol::packet::Packet;
use plils_protocol::schedule::{Epoch, HOP_GUARD_US, TICK_US};
use plils_protocol::settings::{Amendment, Identity, MAX_REPORT_PERIOD_MS, RoleKind};

use self::carriers::Carriers;
use self::handover::Handover;
use self::timetable::Timetable;
use super::tally::Tally;
use crate::challenge::Challenge;
use crate::clock::{Clock, Offset};
use crate::courier::Courier;
use crate::member::Member;
use crate::radio::Arrival;
use crate::time::Step;
use crate::{Commission, Inputs, Instant, Outlet, Radio, Role};

/// A lost target tries as many dwells as there can be channels before it pauses between them.
const DWELLS_BEFORE_BACK_OFF: u32 = 8;
/// The pause between searches doubles this many times.
const BACK_OFF_DOUBLINGS: u32 = 5;
/// A target that reports more rarely than that pauses for its period, and for one more after every
/// so many searches, up to the most periods and the longest time between frames.
const SEARCHES_PER_PERIOD: u32 = 4;
const MOST_PERIODS: u32 = 10;
/// With longer pauses than this, it listens for an advert after every search.
const LONG_PAUSE_US: u32 = 240_000_000;
/// The radio is on for this long before and after the counted ticks. It must have settled for the
/// first beacon, and the last may end after its tick.
const COUNT_MARGIN_US: u32 = 160;
/// A target that has missed the receiver this often in a row is too far from it. It then tries only
/// for one frame in as many, in case it has been moved.
const MISSES_WHEN_FAR: u8 = 4;

/// The counts and the frame are never needed together, and a small board has no room for both.
#[repr(u8)]
enum State {
    Starting,
    Searching {
        until: Instant,
    },
    /// On an uplink channel, in case the plan has changed.
    AwaitingAdvert {
        until: Instant,
    },
    BackingOff {
        until: Instant,
    },
    Challenging(Challenge),
    Waiting,
    Counting(Carriers, Tally),
    HandingOver(Handover),
}

/// A target node.
// In this order, because a Cortex-M0 needs more code to reach a field that lies far in.
#[repr(C)]
pub struct Target {
    board_mark: u8,
    failed_searches: u8,
    recoveries: u8,
    retries: u8,
    receiver_misses: u8,
    battery_mv: u16,
    sequence: Option<u16>,
    clock: Clock,
    timetable: Timetable,
    member: Member,
    state: State,
}

impl Target {
    /// Sleeps until it is time to count, and then gives `None`.
    ///
    /// A clock that may have drifted by over a tick is set first. The target waits for the loudest
    /// round of an earlier sweep, on that sweep's channel, where it comes by however wrong the clock
    /// is. One beacon is enough, and it then sleeps again. Without one, it goes on to hop through
    /// another sweep before the count.
    #[inline(never)]
    fn await_count(
        &self,
        radio: &mut impl Radio,
        now: Instant,
    ) -> Result<Option<Instant>, RadioFault> {
        let (schedule, first) = (&self.member.schedule, self.timetable.start);
        let (plan, start) = (schedule.plan(), self.clock.start_of(schedule, first));
        let uncertainty_us = self.clock.uncertainty_us(start);
        let mut from = start - (COUNT_MARGIN_US + uncertainty_us);
        if uncertainty_us > TICK_US {
            let tick = schedule.before(first, uncertainty_us / TICK_US + 2 * plan.sweep_ticks());
            let end = self.clock.start_of(schedule, tick) + schedule.until_hop(tick) * TICK_US;
            from = end - (u32::from(plan.slots) * TICK_US + uncertainty_us);
            if now.has_reached(from) && !now.has_reached(end + uncertainty_us) {
                radio.listen(schedule.turn(tick).channel)?;
                return Ok(Some(end + uncertainty_us));
            }
        }
        if now.has_reached(from) {
            return Ok(None);
        }
        radio.rest(now, from).map(Some)
    }

    /// Reports in every window while the board moves.
    fn follow_motion(&mut self, is_moving: bool) {
        let Timetable {
            pace, report_every, ..
        } = &mut self.timetable;
        let is_asleep = matches!(self.state, State::Waiting | State::BackingOff { .. });
        if is_moving && *report_every > 1 && is_asleep {
            // Its clock may be far off, and a search sets that soonest.
            self.state = State::Starting;
        }
        *report_every = if is_moving { 1 } else { pace.report_every };
    }

    fn hear(&mut self, packet: &Packet, arrival: Arrival, outlet: &mut impl Outlet) {
        match &mut self.state {
            State::Challenging(challenge) => challenge.hear(packet, &self.member.key),
            State::HandingOver(handover) => handover.courier.hear(packet, &self.member.key),
            State::AwaitingAdvert { .. } => self.hear_advert(packet, outlet),
            _ => self.hear_beacon(packet, arrival, outlet),
        }
    }

    #[inline(never)]
    fn hear_advert(&self, packet: &Packet, outlet: &mut impl Outlet) {
        let Member { schedule, key, .. } = &self.member;
        if let Ok(advert) = &Advert::open(packet, schedule.plan(), key)
            && advert.starts_in_ms == 0
            && self.member.is_later(advert)
        {
            outlet.amend(advert.clone().into());
        }
    }

    #[inline(never)]
    fn hear_beacon(&mut self, packet: &Packet, arrival: Arrival, outlet: &mut impl Outlet) {
        let Some((beacon, sender)) = self.member.beacon(packet, arrival.at) else {
            return;
        };
        let (schedule, tick) = (&self.member.schedule, beacon.stamp.tick);
        let turn = schedule.turn(tick);
        match &mut self.state {
            State::Searching { .. } if arrival.certain => {
                let challenge = Challenge::new(&mut self.member.rng, &beacon, turn.slot, sender);
                self.state = State::Challenging(challenge);
            }
            // It ignores other clocks. If its own has gone, the count will be empty.
            State::Waiting | State::Counting(..) => {
                let Offset::InStep { lead_us } = self.clock.compare(schedule, &sender) else {
                    return;
                };
                if arrival.certain {
                    self.clock.follow(sender, lead_us);
                }
                let State::Counting(carriers, tally) = &mut self.state else {
                    return;
                };
                let Timetable { start, end, .. } = self.timetable;
                if schedule.lead(tick, start) >= 0 && schedule.lead(tick, end) < 0 {
                    if lead_us > 2 * TICK_US as i32 {
                        // It has been hopping at the wrong moments, so these counts would be low.
                        self.timetable.restart();
                        return self.wait(arrival.at);
                    }
                    if let Some(packets) = tally.count(&beacon, turn.hop) {
                        carriers.hear(&beacon, turn.slot, packets);
                    }
                }
                if let Some(order) = beacon.posting.and_then(|it| it.order()) {
                    self.obey_order(order, outlet);
                }
            }
            _ => {}
        }
    }

    #[inline(always)]
    fn obey_order(&self, order: Order, outlet: &mut impl Outlet) {
        let own = &self.timetable;
        match order {
            Order::Pace { first, last, pace }
                if (first..=last).contains(&own.id)
                    && pace != own.pace
                    && pace.suits(self.member.schedule.plan()) =>
            {
                outlet.amend(Amendment::Pace(pace));
            }
            Order::Blink { role, id } if (role, id) == (Self::KIND, own.id.0) => outlet.blink(),
            _ => {}
        }
    }

    /// Waits for the next frame's count.
    #[inline(never)]
    fn wait(&mut self, now: Instant) {
        let schedule = &self.member.schedule;
        let tick = self.clock.tick_at(schedule, now);
        self.timetable.advance(schedule, tick);
        self.state = State::Waiting;
    }

    /// How long to sleep if the present search finds nothing.
    fn back_off_us(&self) -> u32 {
        let dwell_us = self.member.dwell_us();
        match (u32::from(self.failed_searches) + 1).checked_sub(DWELLS_BEFORE_BACK_OFF) {
            None => 0,
            Some(doublings @ ..BACK_OFF_DOUBLINGS) => dwell_us << doublings,
            Some(pauses) => {
                let periods = (pauses / SEARCHES_PER_PERIOD).min(MOST_PERIODS);
                let periods_ms = periods * self.timetable.period_ms(self.member.schedule.plan());
                (dwell_us << BACK_OFF_DOUBLINGS).max(periods_ms.min(MAX_REPORT_PERIOD_MS) * TICK_US)
            }
        }
    }

    /// Turns the counts into the draft of a frame, if one is to be sent. Its stack is the deepest of
    /// a bare target, so its caller does what comes next.
    #[inline(never)]
    fn close_count(&mut self, now: Instant) {
        let State::Counting(carriers, tally) = &mut self.state else {
            return;
        };
        let (schedule, timetable) = (&self.member.schedule, &mut self.timetable);
        let plan = schedule.plan();
        // The uncertainty is twice the worst drift. Past the guard, the frame would miss its cell.
        if tally.entries().is_empty() || self.clock.uncertainty_us(now) > 2 * HOP_GUARD_US {
            self.state = State::Starting;
            return;
        }
        let window = (timetable.end.0 / u32::from(plan.window_ms)) as u16;
        let sequence = self.sequence.map_or(window, |last| last.wrapping_add(1));
        self.sequence = Some(sequence);
        self.member.suspects.clash = self.member.suspects.clash.or(tally.clash);
        if carriers.is_empty() || !timetable.earns_frame() {
            return;
        }
        let sent = tally.sent(timetable.sweeps, plan.channels.len() as u8);
        tally.cut_to(frame::capacity(plan.frame_parts));
        let head = Head {
            id: FrameId {
                tag: timetable.id,
                sequence,
                board_mark: self.board_mark,
            },
            tick: timetable.end,
            battery_mv: self.battery_mv,
            sent,
            cut: tally.cut,
            clash: tally.clash,
            pace: timetable.pace,
            recoveries: self.recoveries,
            retries: self.retries,
        };
        let mut frame = Message::default();
        head.draft(tally.entries(), &mut frame);

        if self.receiver_misses >= MISSES_WHEN_FAR
            && !sequence.is_multiple_of(MISSES_WHEN_FAR.into())
        {
            carriers.receiver = None;
        }
        self.receiver_misses =
            (self.receiver_misses).saturating_add(carriers.receiver.is_some().into());
        self.state = State::HandingOver(Handover {
            courier: Courier::default(),
            carriers: *carriers,
            reserved: timetable.reserved,
            frame,
        });
    }

    /// Takes one step of the search for the network. `None` asks for another at once.
    #[inline(never)]
    fn seek(
        &mut self,
        radio: &mut impl Radio,
        now: Instant,
    ) -> Result<Option<Instant>, RadioFault> {
        let pause_us = self.back_off_us();
        match &mut self.state {
            State::Searching { until }
            | State::AwaitingAdvert { until }
            | State::BackingOff { until }
                if !now.has_reached(*until) =>
            {
                let until = *until;
                if let State::BackingOff { .. } = self.state {
                    return radio.rest(now, until).map(Some);
                }
                return Ok(Some(until));
            }
            State::Searching { .. }
                if let Some((channel, dwell_us)) =
                    self.member.advert_dwell(pause_us > LONG_PAUSE_US) =>
            {
                radio.listen(channel)?;
                let until = now + dwell_us;
                self.state = State::AwaitingAdvert { until };
            }
            State::Searching { .. } | State::AwaitingAdvert { .. } => {
                self.failed_searches = self.failed_searches.saturating_add(1);
                let until = now + pause_us;
                self.state = State::BackingOff { until };
            }
            State::Challenging(challenge) => {
                match challenge.step(radio, now, &mut self.member, true)? {
                    Step::Wait(wake) => return Ok(Some(wake)),
                    Step::Done(Some(clock)) => {
                        log!(info, "in step");
                        self.member.found_network();
                        (self.clock, self.failed_searches) = (clock, 0);
                        self.timetable.restart();
                        self.wait(now);
                    }
                    Step::Done(None) => self.state = State::Starting,
                }
            }
            _ => {
                radio.listen(self.member.next_search_channel())?;
                let until = now + self.member.dwell_us();
                self.state = State::Searching { until };
            }
        }
        Ok(None)
    }

    /// Takes one step. `None` asks for another at once.
    fn step(
        &mut self,
        radio: &mut impl Radio,
        inputs: Inputs,
        outlet: &impl Outlet,
    ) -> Result<Option<Instant>, RadioFault> {
        let now = inputs.now;
        match &mut self.state {
            State::Waiting => {
                if outlet.sleeps_without_crystal() {
                    self.clock.allow_for_rc_oscillator();
                }
                if let Some(wake) = self.await_count(radio, now)? {
                    return Ok(Some(wake));
                }
                self.battery_mv = inputs.battery_mv;
                self.begin_count();
            }
            State::Counting(..) => {
                let end = self
                    .clock
                    .start_of(&self.member.schedule, self.timetable.end)
                    + COUNT_MARGIN_US;
                if !now.has_reached(end) {
                    let next_hop = self.member.follow_hops(radio, &self.clock, now)?;
                    return Ok(Some(next_hop.earliest(end)));
                }
                self.close_count(now);
                match &mut self.state {
                    State::HandingOver(handover) => {
                        let stamp = self.clock.stamp(&self.member.schedule, self.timetable.end);
                        handover.frame.seal(stamp.epoch, &self.member.key);
                    }
                    State::Counting(..) => self.wait(now),
                    _ => {}
                }
                // Sealing takes a while, so the next step needs a fresh reading of the time.
                return Ok(Some(now));
            }
            State::HandingOver(handover) => {
                let retries = handover.courier.failures();
                match handover.step(radio, now, (&mut self.member, &self.clock))? {
                    Step::Wait(wake) => return Ok(Some(wake)),
                    Step::Done(Some(ack)) => {
                        self.timetable.throttle = ack.throttle;
                        if ack.from.is_receiver() {
                            self.receiver_misses = 0;
                        }
                    }
                    Step::Done(None) => {}
                }
                self.retries = retries;
                self.wait(now);
            }
            _ => return self.seek(radio, now),
        }
        Ok(None)
    }

    #[inline(never)]
    fn begin_count(&mut self) {
        self.state = State::Counting(Carriers::default(), Tally::default());
    }
}

impl Role for Target {
    const KIND: RoleKind = RoleKind::Target;

    fn new(commission: &Commission) -> Option<Self> {
        let Identity::Target { id, pace } = commission.identity else {
            return None;
        };
        Some(Self {
            board_mark: commission.board_mark,
            failed_searches: 0,
            recoveries: 0,
            retries: 0,
            receiver_misses: 0,
            battery_mv: 0,
            sequence: None,
            clock: Clock::starting(Epoch(0), Instant(0)),
            timetable: Timetable::new(id, pace),
            member: commission.member.clone(),
            state: State::Starting,
        })
    }

    fn poll(
        &mut self,
        radio: &mut impl Radio,
        inputs: Inputs,
        outlet: &mut impl Outlet,
    ) -> Result<Instant, RadioFault> {
        if inputs.interrupt && matches!(self.state, State::Counting(..)) {
            // A hop cannot wait for the packet to be read.
            self.member.follow_hops(radio, &self.clock, inputs.now)?;
        }
        radio.drain(inputs, |packet, arrival| self.hear(packet, arrival, outlet))?;
        self.follow_motion(outlet.is_moving());
        loop {
            if let Some(wake) = self.step(radio, inputs, outlet)? {
                return Ok(wake);
            }
        }
    }

    fn abandon(&mut self) {
        self.state = State::Starting;
        self.recoveries = self.recoveries.wrapping_add(1);
    }

    fn stops_for_test(&mut self) -> bool {
        let stops = self.member.take_test_request();
        if stops {
            self.state = State::Starting;
        }
        stops
    }

    fn is_in_step(&self) -> bool {
        matches!(
            self.state,
            State::Waiting | State::Counting(..) | State::HandingOver(_)
        )
    }

    fn take_suspects(&mut self) -> Suspects {
        core::mem::take(&mut self.member.suspects)
    }
}
