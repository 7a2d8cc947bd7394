//! The stretch of time for which a station's radio stays on one channel.

use plils_protocol::schedule::{CELL_TICKS, Cell, Purpose, Schedule, Tick};

use crate::Instant;
use crate::clock::Clock;
use crate::courier::CELL_LEAD_US;

/// A sweep's last beacon has ended this long before the sweep does.
const SWEEP_LEAD_US: u32 = 60;

/// A cell, or a sweep's last round. It is worked out once, to keep divisions away from the handling
/// of each packet.
#[derive(Clone, Copy)]
pub(crate) struct Stint {
    /// One of its ticks.
    pub(crate) tick: Tick,
    pub(crate) cell: Option<Cell>,
    pub(crate) purpose: Purpose,
    /// When to turn to the next.
    pub(crate) until: Instant,
}

impl Stint {
    /// The one to be in at `now`.
    pub(crate) fn at(schedule: &Schedule, clock: &Clock, now: Instant) -> Self {
        let tick = clock.tick_at(schedule, now + CELL_LEAD_US);
        let cell = schedule.cell_at(tick);
        let (purpose, end, lead_us) = match cell {
            Some(cell) => (
                cell.purpose,
                schedule.after(cell.start, CELL_TICKS),
                CELL_LEAD_US,
            ),
            None => (
                schedule.last_round(tick),
                schedule.after(tick, schedule.until_hop(tick)),
                SWEEP_LEAD_US,
            ),
        };
        Self {
            tick,
            cell,
            purpose,
            until: clock.start_of(schedule, end) - lead_us,
        }
    }
}
