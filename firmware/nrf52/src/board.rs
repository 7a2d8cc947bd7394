//! The LED, the watchdog and sleep.

use nrf_pac::wdt::vals::{Rr, Sleep};
use nrf_pac::{Interrupt, NVMC, P0, POWER, RNG, WDT};
use plils_node::{Inputs, Instant, Nrf52};
use plils_protocol::nrf52::{Fittings, Led};

use crate::clocks::{Clocks, SLOW_HZ};
use crate::wait::{halt_until, trigger_and_wait};
use crate::{battery, errata};

/// The board must wake in time to feed the watchdog.
const LONGEST_SLEEP_US: u32 = 5_000_000;
const WATCHDOG_S: u32 = 8;
/// A battery's voltage changes slowly, and each measurement keeps the processor waiting.
const MEASURE_EVERY_US: u32 = 4_000_000;
/// A measurement waits for a sleep this long, so that it makes nothing late.
const MEASUREMENT_US: u32 = 100;

pub struct Board {
    clocks: Clocks,
    led: Option<Led>,
    battery_mv: u16,
    next_measurement: Instant,
}

impl Board {
    /// Starts the hardware. Call it once.
    pub fn start(Fittings { led, has_coils }: Fittings) -> Self {
        cortex_m::interrupt::disable();
        errata::work_around_246();
        POWER.dcdcen().write(|w| w.set_dcdcen(has_coils));
        NVMC.icachecnf().write(|w| w.set_cacheen(true));
        let clocks = Clocks::start();
        // Only now, since it holds the slow clock to its source.
        WDT.config().write(|w| w.set_sleep(Sleep::Run));
        WDT.crv().write_value(WATCHDOG_S * SLOW_HZ);
        WDT.tasks_start().write_value(1);

        let board = Self {
            next_measurement: clocks.now(),
            clocks,
            led,
            battery_mv: 0,
        };
        board.set_led(false);
        if let Some(Led { pin, .. }) = led {
            P0.dirset().write(|w| w.set_pin(pin.into(), true));
        }
        board
    }

    pub fn now(&self) -> Instant {
        self.clocks.now()
    }

    pub fn has_slow_crystal(&self) -> bool {
        self.clocks.has_slow_crystal()
    }

    pub fn inputs(&self) -> Inputs {
        Inputs {
            interrupt: Nrf52::is_interrupting(),
            now: self.now(),
            battery_mv: self.battery_mv,
        }
    }

    pub fn set_led(&self, is_lit: bool) {
        match self.led {
            Some(led) if led.is_active_high == is_lit => {
                P0.outset().write(|w| w.set_pin(led.pin.into(), true));
            }
            Some(led) => P0.outclr().write(|w| w.set_pin(led.pin.into(), true)),
            None => {}
        }
    }

    /// Sleeps until `wake` at the latest, with the clock that the radio needs.
    pub fn sleep(&mut self, wake: Instant, may_radio_wake: bool) {
        let wake = self.do_upkeep(wake);
        self.sleep_lightly(wake, may_radio_wake);
    }

    /// Sleeps until `wake` at the latest, as deeply as it can. The radio must be off.
    pub fn doze(&mut self, wake: Instant) {
        let wake = self.do_upkeep(wake);
        if self.clocks.may_doze(self.now(), wake) {
            self.clocks.doze(wake);
        } else {
            self.sleep_lightly(wake, false);
        }
    }

    fn sleep_lightly(&self, wake: Instant, may_radio_wake: bool) {
        let sources = [Interrupt::TIMER0, Interrupt::CLOCK_POWER, Interrupt::RADIO];
        if self.clocks.set_alarm(wake) {
            halt_until(&sources[..2 + usize::from(may_radio_wake)]);
        }
    }

    /// Does what is due beside the role's work, and brings `wake` forward to when more is.
    fn do_upkeep(&mut self, wake: Instant) -> Instant {
        WDT.rr(0).write(|w| w.set_rr(Rr::Reload));
        let now = self.now();
        if now.has_reached(self.next_measurement) && wake.has_reached(now + MEASUREMENT_US) {
            (self.battery_mv, self.next_measurement) =
                (battery::measure_mv(), now + MEASURE_EVERY_US);
        }
        let wake = wake.earliest(now + LONGEST_SLEEP_US);
        self.clocks.calibrate(now, wake)
    }
}

/// 32 bits of thermal noise, which take about half a millisecond to gather.
pub fn entropy() -> u32 {
    RNG.config().write(|w| w.set_dercen(true));
    RNG.shorts().write(|w| w.set_valrdy_stop(true));
    u32::from_ne_bytes(core::array::from_fn(|_| {
        trigger_and_wait(RNG.tasks_start(), RNG.events_valrdy());
        RNG.value().read().value()
    }))
}
