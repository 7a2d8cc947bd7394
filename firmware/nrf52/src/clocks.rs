//! The board's time, which two clocks keep in turn.
//!
//! The *fast* clock is a microsecond timer on the 32 MHz crystal, which the radio needs too. It draws
//! 0.6 mA, so in a doze the *slow* clock of 32,768 Hz takes over. They hand over on a tick of the slow
//! one, which loses no time however often the board dozes.
//!
//! The slow clock is a crystal if the board has a good one. Many clones have none, or one that is far
//! off. It is then the chip's RC oscillator, which stays within ±500 ppm if it is calibrated against
//! the fast crystal every 8 s.

use nrf_pac::clock::vals::Lfclksrc;
use nrf_pac::timer::vals::Bitmode;
use nrf_pac::{CLOCK, Interrupt, RTC0, TIMER0};
use plils_node::Instant;

use crate::errata;
use crate::wait::{halt_until, trigger_and_wait};

pub const SLOW_HZ: u32 = 32_768;
/// So many ticks of the slow clock take so many microseconds.
const TICKS: u32 = 512;
const TICKS_US: u32 = 15_625;
/// Its counter has 24 bits.
const TICK_MASK: u32 = (1 << 24) - 1;
/// The timer counts 16 MHz over two to this power.
const PRESCALER: u8 = 4;
/// The timer's registers for the alarm and for reading the time.
const ALARM: usize = 0;
const READING: usize = 1;

/// Four times what a slow crystal usually needs to start.
const CRYSTAL_START_MS: u32 = 1000;
/// A slow crystal is timed for a quarter of a second, and may be off by 60 ppm.
const TRIAL_US: u32 = 250_000;
const TRIAL_SLACK_US: u32 = 15;
const CALIBRATE_EVERY_US: u32 = 7_500_000;
/// The fast crystal takes about 0.4 ms to start, and at most this.
const FAST_START_US: u32 = 1500;
/// Stopping it is not worth it for less.
const SHORTEST_DOZE_US: u32 = 2 * FAST_START_US;

#[derive(Clone, Copy, PartialEq)]
enum Slow {
    Crystal,
    Rc { calibrate_at: Instant },
    CalibratingRc,
}

pub struct Clocks {
    slow: Slow,
    /// When the timer last started from zero.
    timer_start: Instant,
    /// What that lacks of the truth, in parts of a microsecond of which there are [`TICKS`].
    start_fraction: u32,
}

impl Clocks {
    /// Starts both clocks, which takes up to 1.3 s.
    pub fn start() -> Self {
        trigger_and_wait(CLOCK.tasks_hfclkstart(), CLOCK.events_hfclkstarted());
        TIMER0.bitmode().write(|w| w.set_bitmode(Bitmode::_32bit));
        TIMER0.prescaler().write(|w| w.set_prescaler(PRESCALER));
        TIMER0.intenset().write(|w| w.set_compare(ALARM, true));
        TIMER0.tasks_start().write_value(1);
        RTC0.intenset().write(|w| w.set_compare(0, true));
        // The boot loader leaves its interrupts for the USB supply on, and they share this line.
        CLOCK.intenclr().write(|w| w.0 = u32::MAX);
        CLOCK.intenset().write(|w| w.set_done(true));

        let mut clocks = Self {
            slow: Slow::Crystal,
            timer_start: Instant(0),
            start_fraction: 0,
        };
        if !(clocks.start_slow(Lfclksrc::Xtal) && clocks.is_slow_accurate()) {
            clocks.start_slow(Lfclksrc::Rc);
            let calibrate_at = clocks.now();
            clocks.slow = Slow::Rc { calibrate_at };
        }
        clocks
    }

    pub fn now(&self) -> Instant {
        TIMER0.tasks_capture(READING).write_value(1);
        self.timer_start + TIMER0.cc(READING).read()
    }

    pub fn has_slow_crystal(&self) -> bool {
        self.slow == Slow::Crystal
    }

    /// Begins or ends a calibration if it is time to, and brings `wake` forward to the next.
    pub fn calibrate(&mut self, now: Instant, wake: Instant) -> Instant {
        match self.slow {
            Slow::Rc { calibrate_at } if !now.has_reached(calibrate_at) => {
                return wake.earliest(calibrate_at);
            }
            Slow::Rc { .. } => {
                errata::work_around_192(true);
                CLOCK.tasks_cal().write_value(1);
                self.slow = Slow::CalibratingRc;
            }
            Slow::CalibratingRc if CLOCK.events_done().read() != 0 => {
                CLOCK.events_done().write_value(0);
                errata::work_around_192(false);
                let calibrate_at = now + CALIBRATE_EVERY_US;
                self.slow = Slow::Rc { calibrate_at };
                return wake.earliest(calibrate_at);
            }
            Slow::CalibratingRc | Slow::Crystal => {}
        }
        wake
    }

    /// Has the timer interrupt at `wake`, and says whether that is still to come.
    pub fn set_alarm(&self, wake: Instant) -> bool {
        TIMER0.events_compare(ALARM).write_value(0);
        TIMER0
            .cc(ALARM)
            .write_value(wake.since(self.timer_start) as u32);
        // The alarm fires only on an exact match, so one that is already past never would.
        !self.now().has_reached(wake)
    }

    /// Whether the fast clock may stop from `now` until `wake`.
    pub fn may_doze(&self, now: Instant, wake: Instant) -> bool {
        self.slow != Slow::CalibratingRc && wake.has_reached(now + SHORTEST_DOZE_US)
    }

    /// Stops the fast clock and the processor, and has both running again by `wake`, which is at most
    /// 8 s off.
    pub fn doze(&mut self, wake: Instant) {
        let asleep_us = (wake.since(self.now()) as u32).saturating_sub(FAST_START_US);
        // An alarm must be set at least two ticks ahead.
        let ticks = (asleep_us * TICKS / TICKS_US).max(4);
        TIMER0.events_compare(ALARM).write_value(0);
        let first = next_tick();
        TIMER0.tasks_stop().write_value(1);
        let stopped = self.now();
        // By erratum 78, a timer that is only stopped goes on drawing current. This loses its count.
        TIMER0.tasks_shutdown().write_value(1);
        TIMER0.tasks_clear().write_value(1);
        CLOCK.tasks_hfclkstop().write_value(1);
        RTC0.cc(0).write(|w| w.set_compare(first + ticks));
        RTC0.events_compare(0).write_value(0);

        halt_until(&[Interrupt::RTC0]);

        trigger_and_wait(CLOCK.tasks_hfclkstart(), CLOCK.events_hfclkstarted());
        let last = next_tick();
        TIMER0.tasks_start().write_value(1);
        let (dozed_us, fraction) = duration(first, last, self.start_fraction);
        (self.timer_start, self.start_fraction) = (stopped + dozed_us, fraction);
    }

    /// Says whether the slow clock has started from `source`.
    fn start_slow(&self, source: Lfclksrc) -> bool {
        // The source can be changed only while it stands still.
        CLOCK.tasks_lfclkstop().write_value(1);
        self.wait_until(|| !CLOCK.lfclkstat().read().state());
        CLOCK.lfclksrc().write(|w| w.set_src(source));
        CLOCK.events_lfclkstarted().write_value(0);
        CLOCK.tasks_lfclkstart().write_value(1);
        if !self.wait_until(|| CLOCK.events_lfclkstarted().read() != 0) {
            return false;
        }
        // By erratum 20, the counter's registers may be wrong until this write, which stops nothing.
        RTC0.tasks_stop().write_value(0);
        RTC0.tasks_start().write_value(1);
        let first = slow_count();
        self.wait_until(|| slow_count() != first)
    }

    fn is_slow_accurate(&self) -> bool {
        let (first, began) = (next_tick(), self.now());
        self.pause(TRIAL_US);
        let (last, ended) = (next_tick(), self.now());
        ended
            .since(began + duration(first, last, 0).0)
            .unsigned_abs()
            <= TRIAL_SLACK_US
    }

    /// Says whether `condition` came to hold in the time that a crystal may take to start.
    fn wait_until(&self, condition: impl Fn() -> bool) -> bool {
        (0..CRYSTAL_START_MS).any(|_| {
            self.pause(1000);
            condition()
        })
    }

    fn pause(&self, us: u32) {
        if self.set_alarm(self.now() + us) {
            halt_until(&[Interrupt::TIMER0]);
        }
    }
}

/// The microseconds from the slow clock's `first` tick to its `last`, with a `fraction` of one added,
/// and the fraction that is left.
fn duration(first: u32, last: u32, fraction: u32) -> (u32, u32) {
    let ticks = last.wrapping_sub(first) & TICK_MASK;
    let fractions = ticks % TICKS * TICKS_US + fraction;
    (
        ticks / TICKS * TICKS_US + fractions / TICKS,
        fractions % TICKS,
    )
}

fn slow_count() -> u32 {
    RTC0.counter().read().counter()
}

/// Waits for the slow clock to tick, and gives its count.
fn next_tick() -> u32 {
    let before = slow_count();
    loop {
        let count = slow_count();
        if count != before {
            return count;
        }
    }
}
