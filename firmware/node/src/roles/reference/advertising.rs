//! A reference's adverts of the plan.
//!
//! They go out in random cells, on the channel that the reference would listen on, which spares the
//! receivers'. If they all used the common cells, a dense floor's would drown each other.

use plils_protocol::link::RadioFault;
use plils_protocol::schedule::{Cell, HOP_GUARD_US, TICK_US};
use plils_protocol::{Level, Station};

use crate::bulletin::Bulletin;
use crate::burst::Burst;
use crate::clock::Clock;
use crate::member::Member;
use crate::{Instant, Radio};

/// One cell in this many, which is about every 2 s, and spoils few of the neighbours' hops.
const USUAL_ONE_IN: u16 = 512;
/// While a plan is about to start or has just done so, when many boards are waiting for it.
const EAGER_ONE_IN: u16 = 96;
/// A new plan starts a new clock. By this tick, the tags that report each minute have woken to it.
const EAGER_TICKS: u32 = 120_000;

/// Now and then, loads an advert for `cell`. `own` is the reference's station and slot.
#[inline(never)]
pub(super) fn advertise(
    radio: &mut impl Radio,
    now: Instant,
    (member, clock): (&mut Member, &Clock),
    bulletin: &Bulletin,
    (station, slot): (Station, u8),
    (cell, channel): (&Cell, u8),
) -> Result<Option<Burst>, RadioFault> {
    let is_eager = bulletin.has_next_plan() || cell.start.0 < EAGER_TICKS;
    let one_in = if is_eager { EAGER_ONE_IN } else { USUAL_ONE_IN };
    if member.rng.one_in(one_in)
        && cell.leaves_time(slot, 2)
        && let Some(advert) = bulletin.advert(member, now)
    {
        // In the cell's second tick, which leaves the time to seal it.
        let at = clock.start_of(&member.schedule, cell.start) + TICK_US + HOP_GUARD_US;
        let packet = advert.seal(station, &member.key);
        return Burst::load(radio, (channel, Level::Zero), at, &packet, 1).map(Some);
    }
    Ok(None)
}
