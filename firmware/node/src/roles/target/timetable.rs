//! When a target counts, and when its frames are due.

use plils_protocol::TagId;
use plils_protocol::hop::Throttle;
use plils_protocol::schedule::{Plan, Schedule, TURNAROUND_TICKS, Tick};
use plils_protocol::settings::Pace;

/// A frame may be late by one part in this many of a window.
const LATENESS_PER_WINDOW: u32 = 5;

pub(super) struct Timetable {
    pub(super) id: TagId,
    pub(super) pace: Pace,
    /// Windows from one frame to the next: those of its pace, or one while it moves.
    pub(super) report_every: u8,
    /// When the next frame is due, unless it is the first since the target joined.
    due: Option<Tick>,
    /// The start of that frame's reserved cell.
    pub(super) reserved: Tick,
    /// The first tick of its count, and the first after it.
    pub(super) start: Tick,
    pub(super) end: Tick,
    pub(super) sweeps: u8,
    pub(super) throttle: Throttle,
    /// The share of a frame that it has earned the right to send, in the throttle's units.
    credit: u8,
}

impl Timetable {
    #[inline(never)]
    pub(super) fn new(id: TagId, pace: Pace) -> Self {
        Self {
            id,
            pace,
            report_every: pace.report_every,
            due: None,
            reserved: Tick(0),
            start: Tick(0),
            end: Tick(0),
            sweeps: 0,
            throttle: Throttle::default(),
            // So that targets do not all leave out the same windows.
            credit: id.0 as u8 % Throttle::WINDOWS,
        }
    }

    /// The time from one frame to the next.
    pub(super) fn period_ms(&self, plan: &Plan) -> u32 {
        u32::from(self.report_every) * u32::from(plan.window_ms)
    }

    /// Makes the next frame come within a window, whatever the pace.
    pub(super) fn restart(&mut self) {
        self.due = None;
    }

    /// Moves on to the next frame, at `tick`.
    #[inline(never)]
    pub(super) fn advance(&mut self, schedule: &Schedule, tick: Tick) {
        let plan = schedule.plan();
        let (window, sweep) = (u32::from(plan.window_ms), plan.sweep_ticks());
        let ready = schedule.after(tick, TURNAROUND_TICKS);
        self.sweeps = self.pace.counted_sweeps(schedule);
        let counted = schedule.after(ready, u32::from(self.sweeps) * sweep);
        let (from, period) = match self.due.map(|due| schedule.after(due, window / 2)) {
            Some(from) if schedule.lead(from, ready) > 0 => (from, self.period_ms(plan)),
            Some(_) => (ready, self.period_ms(plan)),
            None => (counted, window),
        };
        let due = schedule.after(from, schedule.until_due(from, self.id, period));
        (self.due, self.reserved) = (Some(due), schedule.cell_for(due));
        self.end = schedule.before(self.reserved, TURNAROUND_TICKS);

        // When handing over a frame took long, a little lateness is made up for in the next windows.
        // Past that, one count is shorter.
        let late_ticks = schedule.lead(counted, self.end);
        let room = schedule.lead(self.end, ready).max(0) as u32 / sweep;
        if late_ticks > (window / LATENESS_PER_WINDOW) as i32 && room > 0 {
            let sweeps = room as u8;
            self.sweeps = Pace {
                sweeps,
                ..self.pace
            }
            .counted_sweeps(schedule);
        } else if late_ticks > 0 {
            self.end = counted;
        }
        self.start = schedule.before(self.end, u32::from(self.sweeps) * sweep);
    }

    /// Whether the throttle lets the present frame through.
    pub(super) fn earns_frame(&mut self) -> bool {
        let earned = u32::from(self.throttle.open_windows()) * u32::from(self.report_every);
        let credit = self.credit + earned.min(Throttle::WINDOWS.into()) as u8;
        self.credit = credit % Throttle::WINDOWS;
        credit >= Throttle::WINDOWS
    }
}
