//! The pins, the timer, the watchdog and sleep.

use cortex_m::peripheral::{NVIC, SCB};
use embedded_hal::delay::DelayNs;
use embedded_hal::digital::InputPin;
use embedded_hal::spi::MODE_0;
use embedded_hal_bus::spi::{ExclusiveDevice, NoDelay};
use plils_node::{Inputs, Instant, Radio, Wiring};
use rp2040_hal::fugit::{ExtU32, RateExtU32};
use rp2040_hal::gpio::bank0::{Gpio16, Gpio17, Gpio18, Gpio19, Gpio20, Gpio21, Gpio24, Gpio25};
use rp2040_hal::gpio::{
    FunctionSioInput, FunctionSioOutput, FunctionSpi, Interrupt as Trigger, Pin, PinState, Pins,
    PullDown, PullUp,
};
use rp2040_hal::pac::{self, Interrupt};
use rp2040_hal::{Sio, Spi, Watchdog, spi};

use crate::clocks::{CRYSTAL_MHZ, Clocks, SYSTEM_MHZ};

/// The module allows 10 MHz, but not over jumper wires.
const SPI_MHZ: u32 = 4;
/// Longer than a sleep and the erasing of a flash sector together.
const WATCHDOG_US: u32 = 3_000_000;
/// The board must wake in time to feed the watchdog.
const LONGEST_SLEEP_US: u32 = 1_000_000;
/// Restarting the PLL is not worth it for less.
const SHORTEST_DOZE_US: u32 = 2000;
/// A battery's voltage changes slowly, and each measurement keeps the processor waiting.
const MEASURE_EVERY_US: u32 = 4_000_000;
/// The ADC input that sees a third of VSYS.
const VSYS_CHANNEL: u8 = 3;
const VSYS_FULL_SCALE_MV: u32 = 3 * 3300;

type Output<Id> = Pin<Id, FunctionSioOutput, PullDown>;
type Input<Id> = Pin<Id, FunctionSioInput, PullUp>;
/// MOSI, MISO and SCK.
type SpiPins = (
    Pin<Gpio19, FunctionSpi, PullDown>,
    Pin<Gpio16, FunctionSpi, PullDown>,
    Pin<Gpio18, FunctionSpi, PullDown>,
);

pub struct Wires;

impl Wiring for Wires {
    type Spi = ExclusiveDevice<Spi<spi::Enabled, pac::SPI0, SpiPins>, Output<Gpio17>, NoDelay>;
    type Ce = Output<Gpio20>;
    type Delay = Spin;
}

pub struct Spin;

impl DelayNs for Spin {
    fn delay_ns(&mut self, ns: u32) {
        self.delay_us(ns.div_ceil(1000));
    }

    fn delay_us(&mut self, us: u32) {
        cortex_m::asm::delay(us.saturating_mul(SYSTEM_MHZ));
    }
}

/// How deeply the board may sleep.
#[derive(Clone, Copy, PartialEq)]
pub enum Sleep {
    /// The radio can wake it.
    Light,
    /// The radio is being tested, and must not wake it.
    TimerOnly,
    /// The radio is off, so the clocks may stop too, unless a USB cable is plugged in.
    Doze,
}

impl Sleep {
    pub fn choose(wants_interrupts: bool, may_doze: bool) -> Self {
        match (may_doze, wants_interrupts) {
            (true, _) => Self::Doze,
            (false, true) => Self::Light,
            (false, false) => Self::TimerOnly,
        }
    }
}

pub fn now() -> Instant {
    // SAFETY: reading the raw counter has no side effects.
    Instant(unsafe { &*pac::TIMER::PTR }.timerawl().read().bits())
}

pub struct Board {
    clocks: Clocks,
    scb: SCB,
    timer: pac::TIMER,
    adc: pac::ADC,
    watchdog: Watchdog,
    irq: Input<Gpio21>,
    /// Pulled up, so that a board without this sense line takes USB to be always there.
    vbus: Input<Gpio24>,
    #[cfg_attr(not(feature = "full"), expect(dead_code))]
    led: Output<Gpio25>,
    battery_mv: u16,
    next_measurement: Instant,
}

impl Board {
    /// Starts the hardware. Call it once.
    pub fn start() -> (Self, Radio<Wires>) {
        cortex_m::interrupt::disable();
        // SAFETY: nothing else has run yet. `Usb` later takes only what is left unused here.
        let (core, mut pac) =
            unsafe { (cortex_m::Peripherals::steal(), pac::Peripherals::steal()) };
        // SAFETY: no lock is held, but one may have been when a debugger reset only the core.
        unsafe { rp2040_hal::sio::spinlock_reset() };
        let clocks = Clocks::start(pac.CLOCKS, pac.PLL_USB, &pac.XOSC, &pac.RESETS);
        let mut watchdog = Watchdog::new(pac.WATCHDOG);
        watchdog.enable_tick_generation(CRYSTAL_MHZ);
        watchdog.start(WATCHDOG_US.micros());

        pac.RESETS
            .reset()
            .modify(|_, w| w.timer().clear_bit().adc().clear_bit());
        let done = || pac.RESETS.reset_done().read();
        while done().timer().bit_is_clear() || done().adc().bit_is_clear() {}
        pac.TIMER.inte().write(|w| w.alarm_0().set_bit());
        for interrupt in [Interrupt::TIMER_IRQ_0, Interrupt::IO_IRQ_BANK0] {
            // SAFETY: interrupts stay disabled, so this only lets it end a sleep.
            unsafe { NVIC::unmask(interrupt) };
        }

        let pins = Pins::new(
            pac.IO_BANK0,
            pac.PADS_BANK0,
            Sio::new(pac.SIO).gpio_bank0,
            &mut pac.RESETS,
        );
        pins.gpio29.into_floating_disabled().set_input_enable(false);
        let bus = (
            pins.gpio19.into_function(),
            pins.gpio16.into_function(),
            pins.gpio18.into_function(),
        );
        let bus = Spi::new(pac.SPI0, bus).init(
            &mut pac.RESETS,
            SYSTEM_MHZ.MHz::<1, 1>(),
            SPI_MHZ.MHz::<1, 1>(),
            MODE_0,
        );
        let csn = pins.gpio17.into_push_pull_output_in_state(PinState::High);
        let Ok(spi) = ExclusiveDevice::new_no_delay(bus, csn);
        let board = Self {
            clocks,
            scb: core.SCB,
            timer: pac.TIMER,
            adc: pac.ADC,
            watchdog,
            irq: pins.gpio21.into_pull_up_input(),
            vbus: pins.gpio24.into_pull_up_input(),
            led: pins.gpio25.into_push_pull_output(),
            battery_mv: 0,
            next_measurement: now(),
        };
        (
            board,
            Radio::new(spi, pins.gpio20.into_push_pull_output(), Spin),
        )
    }

    pub fn inputs(&mut self) -> Inputs {
        let Ok(interrupt) = self.irq.is_low();
        Inputs {
            interrupt,
            now: now(),
            battery_mv: self.battery_mv,
        }
    }

    #[cfg(feature = "full")]
    pub fn set_led(&mut self, lit: bool) {
        let Ok(()) = embedded_hal::digital::OutputPin::set_state(&mut self.led, lit.into());
    }

    /// Feeds the watchdog and sleeps until `wake` at the latest.
    pub fn sleep(&mut self, wake: Instant, sleep: Sleep) {
        self.watchdog.feed();
        let began = now();
        if began.has_reached(self.next_measurement) {
            (self.battery_mv, self.next_measurement) =
                (self.measure_mv(), began + MEASURE_EVERY_US);
        }
        let wake = wake.earliest(began + LONGEST_SLEEP_US);
        let dozes = sleep == Sleep::Doze
            && wake.has_reached(began + SHORTEST_DOZE_US)
            && self.vbus.is_low() == Ok(true);
        self.irq
            .set_interrupt_enabled(Trigger::LevelLow, sleep == Sleep::Light);
        self.timer.intr().write(|w| w.alarm_0().clear_bit_by_one());
        // A line that is still active makes its interrupt pending again at once.
        NVIC::unpend(Interrupt::TIMER_IRQ_0);
        NVIC::unpend(Interrupt::IO_IRQ_BANK0);
        // Set after the clearing, which could otherwise wipe an alarm that is due at once.
        // SAFETY: every value is a valid time.
        self.timer.alarm0().write(|w| unsafe { w.bits(wake.0) });
        // The alarm fires only on an exact match, so one that is already past never would.
        if now().has_reached(wake) {
            return;
        }
        if dozes {
            self.doze()
        } else {
            cortex_m::asm::wfi()
        }
    }

    fn doze(&mut self) {
        self.vbus.set_interrupt_enabled(Trigger::LevelHigh, true);
        self.clocks.slow_down();
        self.scb.set_sleepdeep();
        cortex_m::asm::wfi();
        self.scb.clear_sleepdeep();
        self.clocks.full_speed();
        self.vbus.set_interrupt_enabled(Trigger::LevelHigh, false);
    }

    fn measure_mv(&self) -> u16 {
        let wait = || while self.adc.cs().read().ready().bit_is_clear() {};
        // SAFETY: the channel exists.
        self.adc
            .cs()
            .write(|w| unsafe { w.en().set_bit().ainsel().bits(VSYS_CHANNEL) });
        wait();
        self.adc.cs().modify(|_, w| w.start_once().set_bit());
        wait();
        let reading = u32::from(self.adc.result().read().result().bits());
        self.adc.cs().reset();
        (reading * VSYS_FULL_SCALE_MV / 4096) as u16
    }
}
