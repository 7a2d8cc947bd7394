//! Counting the neighbours' beacons, and when to report them.

use plils_protocol::beacon::{Beacon, Half};
use plils_protocol::schedule::{Schedule, Tick};

use crate::rng::Rng;
use crate::roles::tally::Tally;

/// A reference first reports within this many ticks for each slot of finding a route. The reader
/// thus soon knows of it, while the references of a large site do not all report at once.
const FIRST_REPORT_TICKS_PER_SLOT: u16 = 100;

/// The next report.
#[derive(Clone, Copy, Default)]
enum Next {
    /// There is no route for one.
    #[default]
    None,
    First(Tick),
    /// At a random point of the link period, which spreads a site's reports over it from then on.
    Second(Tick),
    /// One with the counts of a whole link period.
    Whole(Tick),
}

#[derive(Default)]
pub(super) struct Links {
    pub(super) tally: Tally,
    next: Next,
}

impl Links {
    /// Begins again, since counts by two clocks do not add up.
    pub(super) fn reset(&mut self) {
        self.next = Next::None;
    }

    /// Counts `beacon` if it is surveyed. Only one packet of each counts, because a reference in
    /// `own_slot` misses the second just before its own beacon, and the first just after.
    pub(super) fn count(&mut self, schedule: &Schedule, beacon: &Beacon, slot: u8, own_slot: u8) {
        let is_last = slot + 1 == own_slot || slot + 1 == schedule.plan().slots;
        let counted = if is_last { Half::First } else { Half::Second };
        if beacon.half == counted && schedule.is_surveyed(beacon.stamp.tick) {
            self.tally.count(beacon, 0);
        }
    }

    /// If a report is due at `tick`, the packets that it has listened for at each level. Call it at
    /// the same point of every sweep.
    pub(super) fn take_due(
        &mut self,
        schedule: &Schedule,
        tick: Tick,
        is_routed: bool,
        rng: &mut Rng,
    ) -> Option<u8> {
        let (plan, period) = (schedule.plan(), schedule.link_period_ticks());
        let after = |ticks| schedule.after(tick, ticks);
        let (next, sent) = match self.next {
            _ if !is_routed => (Next::None, None),
            Next::None => {
                let within = FIRST_REPORT_TICKS_PER_SLOT * u16::from(plan.slots);
                (Next::First(after(rng.below(within))), None)
            }
            Next::First(due) | Next::Second(due) | Next::Whole(due)
                if schedule.lead(due, tick) > 0 =>
            {
                return None;
            }
            Next::First(_) => (Next::Second(after(rng.next() % period)), Some(0)),
            Next::Second(_) => (Next::Whole(after(period)), Some(0)),
            Next::Whole(due) => {
                let sent = if due == tick { plan.channels.len() } else { 0 };
                (Next::Whole(after(period)), Some(sent as u8))
            }
        };
        self.next = next;
        sent
    }
}
