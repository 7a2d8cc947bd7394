//! The receiving end of a hop: gathering the parts, checking the message and answering.

use heapless::HistoryBuf;
use plils_protocol::hop::{self, Ack, Assembly, Hop};
use plils_protocol::link::RadioFault;
use plils_protocol::message::{Kind, Label, MAX_AGE_TICKS, Unchecked};
use plils_protocol::packet::Packet;
use plils_protocol::schedule::{CELL_TICKS, Epoch, PACKET_SPAN_US, ack_starts_us};
use plils_protocol::{Key, Level, Mac};

use crate::burst::Burst;
use crate::clock::Clock;
use crate::member::Member;
use crate::time::Step;
use crate::{Instant, Radio};

/// The next part is given up this long after it should have ended.
const PART_GRACE_US: u32 = 60;
/// How many messages are recognised when they come again because their answer was lost.
const REMEMBERED: usize = 8;

/// An authentic and recent message that is for this station to carry.
pub(crate) struct Arrived<'a> {
    pub(crate) label: Label,
    pub(crate) epoch: Epoch,
    pub(crate) age_ticks: u32,
    pub(crate) hops: u8,
    pub(crate) bytes: &'a [u8],
}

#[derive(Clone, Copy, Default)]
enum Phase {
    #[default]
    Idle,
    Gathering {
        until: Instant,
    },
    Owing {
        ack: Ack,
        message: Mac,
        at: Instant,
    },
    Answering(Burst),
}

#[derive(Default)]
pub(crate) struct Intake {
    assembly: Assembly,
    phase: Phase,
    /// With its hops, since a message that a change of route brings back is no repeat.
    recent: HistoryBuf<(Mac, u8), REMEMBERED>,
}

impl Intake {
    /// Whether it has loaded an answer, so that the radio cannot be taken from it.
    pub(crate) fn is_sending(&self) -> bool {
        matches!(self.phase, Phase::Answering(_))
    }

    /// Gives up the hop that is under way.
    pub(crate) fn cancel(&mut self) {
        self.phase = Phase::Idle;
    }

    /// Takes a part for this station, which ended at `now`, and gives the message if that is news.
    /// `own` is the station's answer to a message that it takes.
    pub(crate) fn hear(
        &mut self,
        packet: &Packet,
        now: Instant,
        (member, clock): (&Member, &Clock),
        own: Ack,
    ) -> Option<Arrived<'_>> {
        if self.is_sending() {
            return None;
        }
        let until = now + PACKET_SPAN_US + PART_GRACE_US;
        self.phase = Phase::Gathering { until };
        let (Hop { hops, cost, .. }, bytes) = self.assembly.add(packet)?;
        self.phase = Phase::Idle;

        let unchecked = Unchecked::new(bytes).ok()?;
        let (age_ticks, epoch) =
            clock.recall(&member.schedule, unchecked.label().tick, now, MAX_AGE_TICKS)?;
        let label = unchecked.open(epoch, &member.key).ok()?.label;
        let is_challenge = label.kind == Kind::CHALLENGE;
        if is_challenge && age_ticks >= CELL_TICKS {
            return None;
        }
        let is_repeat = self.recent.contains(&(label.mac, hops));
        // A message moves only towards a receiver, so it cannot circle while routes change.
        let is_taken = is_repeat || own.cost < cost;
        self.phase = Phase::Owing {
            ack: Ack { is_taken, ..own },
            message: label.mac,
            at: now + ack_starts_us(hop::parts(bytes.len())),
        };
        (is_taken && !is_repeat && !is_challenge).then(|| {
            self.recent.write((label.mac, hops));
            Arrived {
                label,
                epoch,
                age_ticks,
                hops,
                bytes,
            }
        })
    }

    /// Goes on with a hop, if one is under way. Until it is done, the radio must stay as it is.
    pub(crate) fn step(
        &mut self,
        radio: &mut impl Radio,
        now: Instant,
        key: &Key,
    ) -> Result<Step<()>, RadioFault> {
        match &mut self.phase {
            Phase::Gathering { until } if !now.has_reached(*until) => {
                return Ok(Step::Wait(*until));
            }
            Phase::Owing { ack, message, at } => {
                let (signal, packet) = ((radio.channel(), Level::Zero), ack.seal(*message, key));
                self.phase = Phase::Answering(Burst::load(radio, signal, *at, &packet, 1)?);
                return Ok(Step::Wait(now));
            }
            Phase::Answering(burst) => {
                if let Step::Wait(wake) = burst.step(radio, now)? {
                    return Ok(Step::Wait(wake));
                }
            }
            Phase::Idle | Phase::Gathering { .. } => {}
        }
        self.phase = Phase::Idle;
        Ok(Step::Done(()))
    }
}
