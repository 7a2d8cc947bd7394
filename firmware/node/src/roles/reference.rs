//! The reference: sends a beacon in its slot of every round, and listens in between.

use plils_protocol::beacon::{Beacon, Half};
use plils_protocol::link::{RadioFault, Suspects};
use plils_protocol::packet::Packet;
use plils_protocol::roll::{PAGES, Roll};
use plils_protocol::schedule::{PACKET_SPAN_US, Tick};
use plils_protocol::settings::{Identity, RoleKind, Settings};
use plils_protocol::{Level, ReferenceId};

use crate::clock::{Clock, Offset};
use crate::member::Member;
use crate::radio::{Arrival, SEND_POLL_US, wait_for_late_packets};
use crate::rng::Rng;
use crate::{Inputs, Instant, Outlet, Radio, Role, Wiring};

/// How long before sending the beacon is loaded. It is late enough to hear the first half of the
/// slot before, which may be the only neighbour's.
const LOADING_US: u32 = 460;
/// A beacon that cannot start within this of its time is left out, so as not to hit the next.
const LATEST_START_US: u32 = 150;
/// Dwells before a reference starts its own clock at power-on: two, in case one channel is jammed.
const JOINING_DWELLS: u8 = 2;
/// After this many rounds without hearing anyone in step, a reference is isolated.
const ISOLATED_ROUNDS: u8 = 64;
/// One round in this many is spent on a random channel, where another island may be.
const SCAN_ONE_IN: u16 = 3;
/// An isolated reference skips one beacon in this many, in case another sends at the same moment.
const ISOLATED_SKIP_ONE_IN: u16 = 8;
/// A reference that has joined another island sends on its old island's channel for this many
/// rounds, so that its old neighbours hear the new clock and follow.
const ANNOUNCE_ROUNDS: u8 = 8;

#[derive(Clone, Copy)]
enum State {
    Starting { dwells_left: u8 },
    Joining { dwells_left: u8, until: Instant },
    Listening,
    Loaded,
    Sending { due: Instant },
}

/// A reference node.
pub struct Reference {
    member: Member,
    id: ReferenceId,
    slot: u8,
    board_mark: u8,
    rng: Rng,
    state: State,
    clock: Clock,
    /// The tick of the next beacon.
    turn: Tick,
    /// How many hops off the schedule it listens in this round.
    scan_hops: u8,
    /// Rounds left in which it only listens, to hear whether another board has its id.
    silent_rounds: u8,
    quiet_rounds: u8,
    announce_rounds: u8,
    /// Where in a cycle the island that it has left is, relative to the present clock.
    old_island_ticks: u32,
    roll_call: u32,
    roll: Roll,
}

impl Reference {
    const POWER_ON: State = State::Starting {
        dwells_left: JOINING_DWELLS,
    };

    fn has_clock(&self) -> bool {
        !matches!(self.state, State::Starting { .. } | State::Joining { .. })
    }

    fn hear(&mut self, packet: &Packet, arrival: Arrival) {
        let Some((beacon, sender)) = self.member.beacon(packet, arrival.at) else {
            return;
        };
        if beacon.reference == self.id {
            self.member.suspects.clash = Some(self.id);
        }
        let schedule = &self.member.schedule;
        match self
            .has_clock()
            .then(|| self.clock.compare(schedule, &sender))
        {
            Some(Offset::InStep { lead_us }) => {
                self.quiet_rounds = 0;
                if arrival.certain && lead_us > 0 {
                    self.clock = sender;
                }
                if schedule.roll_call(beacon.tick) == self.roll_call {
                    self.roll.merge(&beacon.roll);
                }
            }
            Some(Offset::Ahead) if arrival.certain => {
                log!(
                    info,
                    "joining the island of reference {}",
                    beacon.reference.get()
                );
                let cycle = schedule.plan().cycle_ticks();
                let old = self.clock.tick_at(schedule, arrival.at);
                self.old_island_ticks = (old.0 + cycle - beacon.tick.0 % cycle) % cycle;
                self.announce_rounds = ANNOUNCE_ROUNDS;
                self.start(sender, arrival.at, 0);
            }
            None if arrival.certain => {
                self.silent_rounds = 4 * schedule.plan().channels.len() as u8;
                self.start(sender, arrival.at, 0);
            }
            _ => {}
        }
    }

    fn start(&mut self, clock: Clock, now: Instant, quiet_rounds: u8) {
        (self.clock, self.quiet_rounds) = (clock, quiet_rounds);
        self.plan_round(now);
    }

    fn plan_round(&mut self, now: Instant) {
        let schedule = &self.member.schedule;
        let earliest = schedule.after(self.clock.tick_at(schedule, now), 2);
        self.turn = schedule.after(earliest, schedule.until_slot(earliest, self.slot));
        self.clock = self
            .clock
            .counted_from(schedule, schedule.before(earliest, 2));
        let channels = schedule.plan().channels.len() as u16;
        let scans = !self.is_in_step() || self.rng.one_in(SCAN_ONE_IN);
        self.scan_hops = if scans {
            self.rng.below(channels) as u8
        } else {
            0
        };
        self.state = State::Listening;
    }

    fn send_at(&self) -> Instant {
        let schedule = &self.member.schedule;
        self.clock.start_of(schedule, self.turn) + schedule.beacon_start_us(self.turn)
    }

    /// The channel and level of the next beacon.
    fn signal(&mut self) -> (u8, Level) {
        let schedule = &self.member.schedule;
        let turn = schedule.turn(self.turn);
        if self.announce_rounds > 0 {
            self.announce_rounds -= 1;
            let old = schedule.turn(schedule.after(self.turn, self.old_island_ticks));
            if old.channel != turn.channel {
                return (old.channel, Level::Zero);
            }
        }
        (turn.channel, turn.level)
    }

    fn load(&mut self, radio: &mut Radio<impl Wiring>) -> Result<(), RadioFault> {
        let (channel, level) = self.signal();
        radio.prepare_to_send(channel, level)?;
        let schedule = &self.member.schedule;
        let roll_call = schedule.roll_call(self.turn);
        if roll_call != self.roll_call {
            (self.roll_call, self.roll) = (roll_call, Roll::default());
        }
        self.roll.insert(self.id);
        let beacon = Beacon {
            network: schedule.plan().network,
            reference: self.id,
            level,
            tick: self.turn,
            plan_mark: schedule.mark(),
            board_mark: self.board_mark,
            roll: self.roll.page(self.rng.below(32 * PAGES as u16)),
        };
        radio.load(&beacon.encode_half(Half::First))?;
        radio.load(&beacon.encode_half(Half::Second))
    }

    /// Takes one step. `None` asks for another at once.
    fn step(
        &mut self,
        radio: &mut Radio<impl Wiring>,
        now: Instant,
    ) -> Result<Option<Instant>, RadioFault> {
        match self.state {
            State::Starting { dwells_left: 0 } => {
                self.start(Clock::starting(now), now, ISOLATED_ROUNDS)
            }
            State::Starting { dwells_left } => {
                radio.listen(self.member.next_search_channel())?;
                let until = now + self.member.dwell_us();
                self.state = State::Joining {
                    dwells_left: dwells_left - 1,
                    until,
                };
            }
            State::Joining { until, .. } if !now.has_reached(until) => return Ok(Some(until)),
            State::Joining { dwells_left, .. } => self.state = State::Starting { dwells_left },
            State::Listening if !now.has_reached(self.send_at() - LOADING_US) => {
                let next_hop = self
                    .member
                    .follow_hops(radio, &self.clock, now, self.scan_hops)?;
                return Ok(Some(next_hop.earliest(self.send_at() - LOADING_US)));
            }
            State::Listening => {
                self.quiet_rounds = self.quiet_rounds.saturating_add(1);
                let is_silent = self.silent_rounds > 0;
                self.silent_rounds = self.silent_rounds.saturating_sub(1);
                if is_silent || (!self.is_in_step() && self.rng.one_in(ISOLATED_SKIP_ONE_IN)) {
                    self.plan_round(now);
                } else {
                    self.load(radio)?;
                    self.state = State::Loaded;
                    return Ok(Some(self.send_at()));
                }
            }
            State::Loaded => match now.since(self.send_at()) {
                ..0 => return Ok(Some(self.send_at())),
                late_us if late_us as u32 > LATEST_START_US => self.plan_round(now),
                _ => {
                    radio.enable()?;
                    self.state = State::Sending {
                        due: now + 2 * PACKET_SPAN_US + SEND_POLL_US,
                    };
                }
            },
            State::Sending { due } if !now.has_reached(due) => return Ok(Some(due)),
            State::Sending { .. } if radio.has_sent_all()? => self.plan_round(now),
            State::Sending { due } => return wait_for_late_packets(now, due).map(Some),
        }
        Ok(None)
    }
}

impl Role for Reference {
    const KIND: RoleKind = RoleKind::Reference;

    fn new(settings: &Settings) -> Option<Self> {
        let Identity::Reference { id, slot } = settings.identity else {
            return None;
        };
        Some(Self {
            member: Member::new(settings.schedule().ok()?, settings.serial),
            id,
            slot,
            board_mark: settings.board_mark(),
            rng: Rng::new(settings.serial),
            state: Self::POWER_ON,
            clock: Clock::starting(Instant(0)),
            turn: Tick(0),
            scan_hops: 0,
            silent_rounds: 0,
            quiet_rounds: ISOLATED_ROUNDS,
            announce_rounds: 0,
            old_island_ticks: 0,
            roll_call: 0,
            roll: Roll::default(),
        })
    }

    fn poll(
        &mut self,
        radio: &mut Radio<impl Wiring>,
        inputs: Inputs,
        _: &mut impl Outlet,
    ) -> Result<Instant, RadioFault> {
        radio.drain(inputs, |packet, arrival| self.hear(packet, arrival))?;
        loop {
            if let Some(wake) = self.step(radio, inputs.now)? {
                return Ok(wake);
            }
        }
    }

    fn abandon(&mut self) {
        (self.state, self.quiet_rounds, self.announce_rounds) =
            (Self::POWER_ON, ISOLATED_ROUNDS, 0);
    }

    fn stops_for_test(&mut self) -> bool {
        // Every beacon that leaves is a test.
        false
    }

    fn is_in_step(&self) -> bool {
        self.quiet_rounds < ISOLATED_ROUNDS
    }

    fn take_suspects(&mut self) -> Suspects {
        // A board with the same id shares this slot and is heard only while joining, so keep the clash.
        let suspects = self.member.suspects;
        self.member.suspects.other_plan = None;
        suspects
    }
}
