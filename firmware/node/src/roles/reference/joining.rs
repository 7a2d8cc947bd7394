//! How a reference comes by its clock: it joins one that has proved to be live, or starts its own.

use plils_protocol::link::RadioFault;
use plils_protocol::schedule::{Epoch, hop_us};

use super::{ISOLATED_ROUNDS, Reference};
use crate::clock::Clock;
use crate::courier::CELL_LEAD_US;
use crate::time::Step;
use crate::{Instant, Radio};

/// Dwells before a reference starts its own clock at power-on: two, in case one channel is jammed.
const JOINING_DWELLS: u8 = 2;
/// After a challenge has failed, a reference that has a route waits before the next, so that recorded
/// beacons cannot keep it from its work. The wait starts at one round, and doubles this many times.
const CHALLENGE_PAUSE_DOUBLINGS: u8 = 7;

#[derive(Clone, Copy)]
pub(super) enum State {
    Starting {
        dwells_left: u8,
    },
    Joining {
        dwells_left: u8,
        channel: u8,
        until: Instant,
    },
    Running,
}

impl State {
    pub(super) const POWER_ON: Self = Self::Starting {
        dwells_left: JOINING_DWELLS,
    };
}

impl Reference {
    /// Listens for a clock to join, and says until when. Without one, it starts its own.
    pub(super) fn seek(
        &mut self,
        radio: &mut impl Radio,
        now: Instant,
    ) -> Result<Option<Instant>, RadioFault> {
        loop {
            match self.state {
                State::Running => return Ok(None),
                State::Joining { channel, until, .. } if !now.has_reached(until) => {
                    return radio.listen(channel).map(|()| Some(until));
                }
                State::Joining { dwells_left, .. } => self.state = State::Starting { dwells_left },
                State::Starting { dwells_left: 0 } => {
                    let clock = Clock::starting(Epoch(self.member.rng.next()), now);
                    self.start(clock, now, ISOLATED_ROUNDS);
                }
                State::Starting { dwells_left } => {
                    self.state = State::Joining {
                        dwells_left: dwells_left - 1,
                        channel: self.member.next_search_channel(),
                        until: now + self.member.dwell_us(),
                    };
                }
            }
        }
    }

    /// Goes on with the challenge, if there is one, and says when it next needs a step.
    pub(super) fn step_challenge(
        &mut self,
        radio: &mut impl Radio,
        now: Instant,
    ) -> Result<Option<Instant>, RadioFault> {
        let has_clock = self.has_clock();
        let Some(challenge) = &mut self.challenge else {
            return Ok(None);
        };
        // A try gives way to the reference's own beacon, unless that is always in the way.
        let load_at = self.beaconing.load_at(&self.member.schedule, &self.clock);
        let may_try = !has_clock
            || load_at.has_reached(now + CELL_LEAD_US + hop_us(1))
            || challenge.is_overdue(&self.member.schedule, now);
        match challenge.step(radio, now, &mut self.member, may_try)? {
            Step::Wait(wake) => return Ok(Some(wake)),
            Step::Done(Some(clock)) => self.join(clock, now),
            Step::Done(None) if self.is_routed() => {
                self.trusting_rounds = 1 << self.failed_challenges;
                self.failed_challenges =
                    (self.failed_challenges + 1).min(CHALLENGE_PAUSE_DOUBLINGS);
            }
            Step::Done(None) => {}
        }
        self.challenge = None;
        Ok(None)
    }

    /// Takes up a clock that has proved to be live.
    fn join(&mut self, clock: Clock, now: Instant) {
        log!(info, "joining another clock");
        let schedule = &self.member.schedule;
        if self.has_clock() {
            let [old, new] = [self.clock, clock].map(|it| it.tick_at(schedule, now));
            self.beaconing.announce(schedule, old, new);
        } else {
            self.silent_rounds = 4 * schedule.plan().channels.len() as u8;
        }
        self.start(clock, now, 0);
    }

    fn start(&mut self, clock: Clock, now: Instant, quiet_rounds: u8) {
        (self.state, self.clock, self.quiet_rounds) = (State::Running, clock, quiet_rounds);
        (self.listening, self.upkeep, self.failed_challenges) = (None, None, 0);
        self.relay.reset();
        self.links.reset();
        self.bulletin.clear();
        self.plan_round(now);
    }
}
