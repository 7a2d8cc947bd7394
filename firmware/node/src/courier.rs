//! The sending end of a hop: choosing a cell, sending the parts and waiting for the answer.

use plils_protocol::hop::{self, Ack, Hop};
use plils_protocol::link::RadioFault;
use plils_protocol::message::mac_of;
use plils_protocol::packet::Packet;
use plils_protocol::schedule::{CELL_TICKS, Cell, HOP_GUARD_US, Purpose, Schedule, ack_ends_us};
use plils_protocol::{Key, Level, Mac};

use crate::burst::{Burst, Progress};
use crate::clock::Clock;
use crate::rng::Rng;
use crate::time::Step;
use crate::{Instant, Radio};

/// How long before a cell a board turns to it, to tune or to load a packet.
pub(crate) const CELL_LEAD_US: u32 = 150;
/// A cell that began longer ago than this can no longer be sent in.
const LATEST_OFFER_US: u32 = 130;
/// No cell is further off than this, so one that seems to be has been left from another clock.
const FURTHEST_CELL_US: i32 = 200_000;
/// The pause after a failure doubles this many times.
const BACK_OFF_DOUBLINGS: u8 = 2;

#[derive(Clone, Copy)]
enum Phase {
    Sending(Burst),
    Listening { until: Instant },
    Answered(Ack),
}

#[derive(Clone, Copy)]
struct Attempt {
    hop: Hop,
    message: Mac,
    phase: Phase,
}

/// Carries one message at a time over one hop.
#[derive(Clone, Copy, Default)]
pub(crate) struct Courier {
    upcoming: Option<Cell>,
    cells_to_skip: u8,
    /// Tries in a row that were not acknowledged.
    failures: u8,
    attempt: Option<Attempt>,
}

impl Courier {
    /// Whether a hop is under way. The radio is then the courier's, and only `step` may be called.
    pub(crate) fn is_busy(&self) -> bool {
        self.attempt.is_some()
    }

    /// Whether packets are on their way out, so that the radio cannot be taken from it.
    pub(crate) fn is_sending(&self) -> bool {
        (self.attempt).is_some_and(|attempt| matches!(attempt.phase, Phase::Sending(_)))
    }

    pub(crate) fn failures(&self) -> u8 {
        self.failures
    }

    /// Gives up the hop that is under way.
    pub(crate) fn cancel(&mut self) {
        self.attempt = None;
    }

    /// Lets a random number of cells pass, below `bound`.
    pub(crate) fn pause(&mut self, rng: &mut Rng, bound: u16) {
        self.cells_to_skip = rng.below(bound) as u8;
    }

    /// Gives each cell in which it may try once, when it is time to load the first part.
    pub(crate) fn offer(&mut self, schedule: &Schedule, clock: &Clock, now: Instant) -> Step<Cell> {
        loop {
            let cell = *self.upcoming.get_or_insert_with(|| {
                let begun = clock.tick_at(schedule, now - LATEST_OFFER_US);
                schedule.cell_from(schedule.after(begun, 1))
            });
            let start = clock.start_of(schedule, cell.start);
            if !(-(LATEST_OFFER_US as i32)..FURTHEST_CELL_US).contains(&start.since(now)) {
                self.upcoming = None;
            } else if !now.has_reached(start - CELL_LEAD_US) {
                return Step::Wait(start - CELL_LEAD_US);
            } else {
                self.upcoming = Some(schedule.cell_from(schedule.after(cell.start, CELL_TICKS)));
                match (cell.purpose, self.cells_to_skip.checked_sub(1)) {
                    (Purpose::Common(_), _) => {}
                    // References are away, so a pause that ran out here would crowd the next cell.
                    (Purpose::Survey | Purpose::Scan, Some(_)) => {}
                    (_, Some(fewer)) => self.cells_to_skip = fewer,
                    (_, None) => return Step::Done(cell),
                }
            }
        }
    }

    /// Begins a hop in `cell`. Step it at a fresh reading of the time.
    pub(crate) fn send(
        &mut self,
        radio: &mut impl Radio,
        (schedule, clock): (&Schedule, &Clock),
        cell: &Cell,
        hop: Hop,
        message: &[u8],
    ) -> Result<(), RadioFault> {
        let channel = schedule.plan().uplink_channels[cell.channel_index(hop.to)];
        let at = clock.start_of(schedule, cell.start) + HOP_GUARD_US;
        let (first, parts) = (hop.part(message, 0), hop::parts(message.len()));
        let burst = Burst::load(radio, (channel, Level::Zero), at, &first, parts)?;
        self.attempt = Some(Attempt {
            hop,
            message: mac_of(message),
            phase: Phase::Sending(burst),
        });
        Ok(())
    }

    /// Takes a packet that may be the answer.
    pub(crate) fn hear(&mut self, packet: &Packet, key: &Key) {
        if let Some(attempt) = &mut self.attempt
            && let Phase::Listening { .. } = attempt.phase
            && let Ok(ack) = Ack::open(packet, attempt.message, key)
            && ack.from == attempt.hop.to
        {
            attempt.phase = Phase::Answered(ack);
        }
    }

    /// Goes on with the hop of `message`, if one is under way, and in the end gives its answer, if there was one.
    pub(crate) fn step(
        &mut self,
        radio: &mut impl Radio,
        now: Instant,
        message: &[u8],
        rng: &mut Rng,
    ) -> Result<Step<Option<Ack>>, RadioFault> {
        let Some(Attempt { hop, phase, .. }) = &mut self.attempt else {
            return Ok(Step::Done(None));
        };
        let ack = match phase {
            Phase::Sending(burst) => match burst.step(radio, now)? {
                Step::Wait(wake) => return Ok(Step::Wait(wake)),
                Step::Done(Progress::Hungry(index)) => {
                    burst.add(radio, &hop.part(message, index))?;
                    return Ok(Step::Wait(now));
                }
                Step::Done(Progress::Sent) => {
                    radio.listen(radio.channel())?;
                    let until = now + ack_ends_us(burst.count());
                    *phase = Phase::Listening { until };
                    return Ok(Step::Wait(until));
                }
                Step::Done(Progress::TooLate) => None,
            },
            Phase::Listening { until } if !now.has_reached(*until) => {
                return Ok(Step::Wait(*until));
            }
            Phase::Listening { .. } => None,
            Phase::Answered(ack) => Some(*ack),
        };
        self.attempt = None;
        if ack.is_some_and(|ack| ack.is_taken) {
            self.failures = 0;
        } else {
            self.failures = self.failures.saturating_add(1);
            self.pause(rng, 2 << self.failures.min(BACK_OFF_DOUBLINGS));
        }
        Ok(Step::Done(ack))
    }
}
