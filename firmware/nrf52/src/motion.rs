//! An optional vibration or tilt switch from P0.02 to ground. Any change of it is motion.
//!
//! An open switch wakes the board by closing. A closed one would draw 230 µA through the pull-up, and
//! may stay closed for months, so the pin is then let go and only looked at once a second. That also
//! keeps a rattling switch from keeping the board awake.

use nrf_pac::gpio::vals::{Input, Pull, Sense};
use nrf_pac::{GPIOTE, P0};
use plils_node::Instant;

/// D0 on a XIAO, and 002 on a Pro Micro.
const PIN: usize = 2;
const LOOK_EVERY_US: u32 = 1_000_000;
/// A tag counts as moving for this long after the last change. That bridges a smooth stretch or a
/// short stop, and lets it report where it has come to rest.
const HOLD_US: u32 = 10_000_000;
/// The pull-up needs a few microseconds to charge a long wire.
const CHARGING_CYCLES: u32 = 500;

pub struct MotionSwitch {
    /// When to look at the pin again, if it has been let go.
    next_look: Option<Instant>,
    was_closed: bool,
    moving_until: Option<Instant>,
}

impl MotionSwitch {
    pub fn start(now: Instant) -> Self {
        GPIOTE.intenset(0).write(|w| w.set_port(true));
        Self {
            next_look: Some(now),
            was_closed: false,
            moving_until: None,
        }
    }

    /// Looks at the switch, if it has closed or is due for that. Call it at every wake.
    pub fn is_moving(&mut self, now: Instant) -> bool {
        self.moving_until.take_if(|until| now.has_reached(*until));
        let is_closed = match self.next_look {
            Some(due) if now.has_reached(due) => Some(pull_up()),
            None if GPIOTE.events_port(0).read() != 0 => Some(true),
            _ => None,
        };
        if let Some(is_closed) = is_closed {
            if is_closed != self.was_closed {
                self.moving_until = Some(now + HOLD_US);
            }
            self.was_closed = is_closed;
            self.next_look = is_closed.then(|| now + LOOK_EVERY_US);
            if is_closed {
                P0.pin_cnf(PIN).write(|w| w.set_input(Input::Disconnect));
                GPIOTE.events_port(0).write_value(0);
            } else {
                P0.pin_cnf(PIN).modify(|w| w.set_sense(Sense::Low));
            }
        }
        self.moving_until.is_some()
    }

    /// When the board must wake to look at it.
    pub fn next_look(&self) -> Option<Instant> {
        self.next_look
    }
}

/// Connects the pin, and says whether the switch is closed.
fn pull_up() -> bool {
    P0.pin_cnf(PIN).write(|w| {
        w.set_input(Input::Connect);
        w.set_pull(Pull::Pullup);
    });
    cortex_m::asm::delay(CHARGING_CYCLES);
    !P0.in_().read().pin(PIN)
}
