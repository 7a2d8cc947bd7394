//! The reference: sends a beacon in its slot of every round, and carries messages in between.

mod advertising;
mod beaconing;
mod hearing;
mod joining;
mod links;
mod neighbours;
mod queue;
mod relay;

use plils_protocol::link::{RadioFault, Suspects};
use plils_protocol::message::Message;
use plils_protocol::report::{Health, MAX_LINKS};
use plils_protocol::schedule::{Epoch, Purpose, Tick, YOUNG_TICKS};
use plils_protocol::settings::{Identity, RoleKind};
use plils_protocol::{Level, Station};

use self::advertising::advertise;
use self::beaconing::Beaconing;
use self::joining::State;
use self::links::Links;
use self::relay::Relay;
use crate::bulletin::Bulletin;
use crate::burst::Burst;
use crate::challenge::Challenge;
use crate::clock::Clock;
use crate::member::Member;
use crate::stint::Stint;
use crate::time::Step;
use crate::{Commission, FIRMWARE, Inputs, Instant, Outlet, Radio, Role};

/// After this many rounds without hearing anyone in step, a reference is isolated.
const ISOLATED_ROUNDS: u8 = 64;
/// A reference that is isolated, or has a young clock and no route, skips one beacon in this many.
/// Those with another clock may be sending at the very same moments.
const LONELY_SKIP_ONE_IN: u16 = 8;
/// How often the records of its links fade a little.
const FORGIVE_EVERY_TICKS: u32 = 2000;
/// A beacon that is to be loaded this long ago was not late, but passed over for a challenge.
const PASSED_OVER_US: u32 = 300;

/// A reference node.
// In this order, because a Cortex-M0 needs more code to reach a field that lies far in.
#[repr(C)]
pub struct Reference {
    /// An advert that is on its way out.
    advert: Option<Burst>,
    /// Until when it listens on which channel.
    listening: Option<(Instant, u8)>,
    /// How many hops off the schedule it listens when it scans in this round.
    scan_hops: u8,
    /// Rounds left in which it only listens, to hear whether another board has its id.
    silent_rounds: u8,
    quiet_rounds: u8,
    /// Rounds left in which it challenges no clock.
    trusting_rounds: u8,
    failed_challenges: u8,
    unforgiven_ticks: u32,
    /// The turn in a sweep's last round whose upkeep is still to be done.
    upkeep: Option<Tick>,
    state: State,
    clock: Clock,
    member: Member,
    beaconing: Beaconing,
    challenge: Option<Challenge>,
    bulletin: Bulletin,
    links: Links,
    relay: Relay,
}

impl Reference {
    fn station(&self) -> Station {
        self.beaconing.id.into()
    }

    fn has_clock(&self) -> bool {
        matches!(self.state, State::Running)
    }

    fn is_routed(&self) -> bool {
        self.relay.neighbours.route().cost.is_routed()
    }

    fn end_round(&mut self, now: Instant) {
        let turn = self.beaconing.turn();
        if self.member.schedule.turn(turn).level == Level::Zero {
            self.upkeep = Some(turn);
        }
        self.quiet_rounds = self.quiet_rounds.saturating_add(1);
        self.silent_rounds = self.silent_rounds.saturating_sub(1);
        self.trusting_rounds = self.trusting_rounds.saturating_sub(1);
        self.plan_round(now);
    }

    fn plan_round(&mut self, now: Instant) {
        let (is_routed, Member { schedule, rng, .. }) = (self.is_routed(), &mut self.member);
        let tick = self.clock.tick_at(schedule, now);
        self.beaconing.aim(schedule, tick);
        self.clock = self.clock.counted_from(schedule, schedule.before(tick, 1));
        // Without a route it scans so much that it stays on schedule for half of that, where a
        // neighbour that has left announces it.
        let is_on_schedule = !is_routed && self.quiet_rounds < ISOLATED_ROUNDS && rng.one_in(2);
        let channels = schedule.plan().channels.len() as u16;
        self.scan_hops = u8::from(!is_on_schedule) * rng.below(channels) as u8;
    }

    /// What is done once in a sweep. It follows a beacon, when the next is furthest off.
    #[inline(never)]
    fn keep_up(&mut self, tick: Tick) {
        let neighbours = &mut self.relay.neighbours;
        if self.member.schedule.last_round(tick) != Purpose::Scan {
            neighbours.take_attendance(false);
        }
        self.unforgiven_ticks += self.member.schedule.plan().sweep_ticks();
        if self.unforgiven_ticks >= FORGIVE_EVERY_TICKS {
            self.unforgiven_ticks = 0;
            neighbours.forgive();
        }
        neighbours.choose_route();
        self.bulletin.expire(tick);
        let (is_routed, Member { schedule, rng, .. }) = (self.is_routed(), &mut self.member);
        if let Some(sent) = self.links.take_due(schedule, tick, is_routed, rng) {
            self.report(tick, sent);
        }
    }

    #[inline(never)]
    fn report(&mut self, tick: Tick, sent: u8) {
        let mut suspects = self.take_suspects();
        let tally = &mut self.links.tally;
        suspects.clash = suspects.clash.or(tally.clash);
        if sent == 0 {
            tally.clear();
        }
        tally.cut_to(MAX_LINKS);
        let health = Health {
            reference: self.beaconing.id,
            tick,
            board_mark: self.beaconing.board_mark,
            firmware: FIRMWARE,
            slot: self.beaconing.slot,
            route: self.relay.neighbours.route(),
            workload: core::mem::take(&mut self.relay.workload),
            suspects,
            sent,
            cut: tally.cut,
        };
        let epoch = self.clock.stamp(&self.member.schedule, tick).epoch;
        let mut message = Message::default();
        health.draft(tally.entries(), &mut message);
        message.seal(epoch, &self.member.key);
        self.relay.originate(&message);
        tally.clear();
    }

    /// Loads the beacon that was due to be at `load_at`, unless this one is left out.
    fn take_turn(
        &mut self,
        radio: &mut impl Radio,
        now: Instant,
        load_at: Instant,
    ) -> Result<(), RadioFault> {
        let is_lonely =
            !self.is_in_step() || (!self.is_routed() && self.beaconing.turn().0 < YOUNG_TICKS);
        let is_left_out = self.silent_rounds > 0
            || (self.challenge.is_some() && now.has_reached(load_at + PASSED_OVER_US))
            || (is_lonely && self.member.rng.one_in(LONELY_SKIP_ONE_IN));
        if is_left_out {
            self.end_round(now);
            return Ok(());
        }
        let (time, route) = (
            (&mut self.member, &self.clock),
            self.relay.neighbours.route(),
        );
        self.beaconing.load(radio, time, route, &self.bulletin)
    }

    /// Turns to the next stint: says until when to listen on which channel, and may load an advert.
    #[inline(never)]
    fn begin_stint(
        &mut self,
        radio: &mut impl Radio,
        now: Instant,
    ) -> Result<(Instant, u8), RadioFault> {
        let (schedule, is_routed) = (&self.member.schedule, self.is_routed());
        let stint = Stint::at(schedule, &self.clock, now);
        let beacon_channel = |hops_off: u8| {
            let channels = &schedule.plan().channels;
            channels[usize::from(schedule.turn(stint.tick).hop + hops_off) % channels.len()]
        };
        let channel = match (stint.purpose, stint.cell) {
            (Purpose::Common(channel), _) => {
                self.relay.neighbours.take_attendance(true);
                channel
            }
            (Purpose::Relay, Some(cell)) if is_routed || cell.is_attended_by_all() => {
                let own = (self.station(), self.beaconing.slot);
                let time = (&mut self.member, &self.clock);
                let channel = time.0.schedule.plan().uplink_channels[cell.channel_index(own.0)];
                self.advert = advertise(radio, now, time, &self.bulletin, own, (&cell, channel))?;
                channel
            }
            (Purpose::Sync | Purpose::Survey, _) => beacon_channel(0),
            _ => beacon_channel(self.scan_hops),
        };
        Ok((stint.until, channel))
    }

    /// Goes on with whatever is being sent or received, and says when it next needs a step. A hop
    /// that has not ended when the beacon is due is given up.
    fn finish_exchange(
        &mut self,
        radio: &mut impl Radio,
        now: Instant,
    ) -> Result<Option<Instant>, RadioFault> {
        match (self.beaconing).step(radio, now, &mut self.member, &self.bulletin)? {
            Some(Step::Wait(wake)) => return Ok(Some(wake)),
            Some(Step::Done(is_sent)) => {
                let late = &mut self.relay.workload.late_beacons;
                *late = late.saturating_add((!is_sent).into());
                self.end_round(now);
            }
            None => {}
        }
        if let Some(burst) = &mut self.advert {
            match burst.step(radio, now)? {
                Step::Wait(wake) => return Ok(Some(wake)),
                Step::Done(_) => self.advert = None,
            }
        }
        let load_at = self.beaconing.load_at(&self.member.schedule, &self.clock);
        if now.has_reached(load_at) && !self.relay.is_sending() {
            self.relay.cancel();
        }
        Ok(match self.relay.finish_hop(radio, now, &mut self.member)? {
            Step::Wait(wake) if self.relay.is_sending() => Some(wake),
            Step::Wait(wake) => Some(wake.earliest(load_at)),
            Step::Done(()) => None,
        })
    }

    /// Does the most urgent of its tasks, and says when any next needs a step.
    fn step(&mut self, radio: &mut impl Radio, now: Instant) -> Result<Instant, RadioFault> {
        if let Some(wake) = self.finish_exchange(radio, now)? {
            return Ok(wake);
        }
        let challenge_wake = self.step_challenge(radio, now)?;
        let or_challenge = |wake: Instant| challenge_wake.map_or(wake, |it| it.earliest(wake));
        if let Some(wake) = challenge_wake.filter(|_| self.challenge.is_some_and(|it| it.is_busy()))
        {
            return Ok(wake);
        }
        if let Some(wake) = self.seek(radio, now)? {
            return Ok(or_challenge(wake));
        }
        // After loading a packet, the next step needs a fresh reading of the time.
        let load_at = self.beaconing.load_at(&self.member.schedule, &self.clock);
        if now.has_reached(load_at) {
            return self.take_turn(radio, now, load_at).map(|()| now);
        }
        let (time, slot) = ((&self.member, &self.clock), self.beaconing.slot);
        let wake = match self.relay.begin_hop(radio, now, time, slot)? {
            Some(Step::Done(())) => return Ok(now),
            Some(Step::Wait(wake)) => wake.earliest(load_at),
            None => load_at,
        };
        let (until, channel) = match self.listening {
            Some((until, channel)) if !now.has_reached(until) => (until, channel),
            _ => self.begin_stint(radio, now)?,
        };
        self.listening = Some((until, channel));
        if self.advert.is_some() {
            return Ok(now);
        }
        radio.listen(channel)?;
        if let Some(tick) = self.upkeep.take() {
            self.keep_up(tick);
            return Ok(now);
        }
        Ok(or_challenge(wake.earliest(until)))
    }
}

impl Role for Reference {
    const KIND: RoleKind = RoleKind::Reference;

    fn new(commission: &Commission) -> Option<Self> {
        let Identity::Reference { id, slot } = commission.identity else {
            return None;
        };
        Some(Self {
            member: commission.member.clone(),
            state: State::POWER_ON,
            clock: Clock::starting(Epoch(0), Instant(0)),
            challenge: None,
            beaconing: Beaconing::new(id, slot, commission.board_mark),
            relay: Relay::default(),
            links: Links::default(),
            bulletin: Bulletin::default(),
            advert: None,
            listening: None,
            scan_hops: 0,
            silent_rounds: 0,
            quiet_rounds: ISOLATED_ROUNDS,
            trusting_rounds: 0,
            failed_challenges: 0,
            unforgiven_ticks: 0,
            upkeep: None,
        })
    }

    fn poll(
        &mut self,
        radio: &mut impl Radio,
        inputs: Inputs,
        outlet: &mut impl Outlet,
    ) -> Result<Instant, RadioFault> {
        radio.drain(inputs, |packet, arrival| self.hear(packet, arrival, outlet))?;
        self.bulletin.start_plan(inputs.now, outlet);
        self.step(radio, inputs.now)
    }

    fn abandon(&mut self) {
        (self.state, self.quiet_rounds, self.trusting_rounds) =
            (State::POWER_ON, ISOLATED_ROUNDS, 0);
        (self.challenge, self.advert) = (None, None);
        self.beaconing.cancel();
        self.relay.reset();
        let recoveries = &mut self.relay.workload.recoveries;
        *recoveries = recoveries.saturating_add(1);
    }

    fn stops_for_test(&mut self) -> bool {
        // Every beacon that leaves is a test.
        false
    }

    fn is_in_step(&self) -> bool {
        self.quiet_rounds < ISOLATED_ROUNDS || self.is_routed()
    }

    fn take_suspects(&mut self) -> Suspects {
        // A board with the same id shares this slot and is heard only while joining, so keep the clash.
        let suspects = core::mem::take(&mut self.member.suspects);
        self.member.suspects.clash = suspects.clash;
        suspects
    }
}
