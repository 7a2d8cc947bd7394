//! The pins, the timer, the watchdog and sleep.

mod bus;

use cortex_m::peripheral::{NVIC, SCB};
use embedded_hal::delay::DelayNs;
use embedded_hal::digital::{InputPin, OutputPin};
use embedded_hal::spi::MODE_0;
use plils_node::{Inputs, Instant, Nrf24, Wiring};
use rp2040_hal::fugit::{ExtU32, RateExtU32};
use rp2040_hal::gpio::bank0::{Gpio20, Gpio21, Gpio23, Gpio24, Gpio25};
use rp2040_hal::gpio::{
    FunctionSioInput, FunctionSioOutput, Pin, PinState, Pins, PullDown, PullNone, PullUp,
};
use rp2040_hal::pac::{self, Interrupt};
use rp2040_hal::{Sio, Spi, Watchdog};

use self::bus::Bus;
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
/// A measurement waits for a sleep this long, so that it makes nothing late.
const MEASUREMENT_US: u32 = 100;
/// The ADC reads low at first, so this many samples are discarded before as many are averaged.
const SAMPLES: u32 = 4;
/// The ADC input that sees a third of VSYS.
const VSYS_CHANNEL: u8 = 3;
const VSYS_FULL_SCALE_MV: u32 = 3 * 3300;

/// The registers that let pins end a sleep have eight pins each, and these two are the only ones
/// used. GP21 is pin 5 of its register, and GP24 pin 0.
const IRQ_INTE: usize = 2;
const VBUS_INTE: usize = 3;

type Output<Id> = Pin<Id, FunctionSioOutput, PullDown>;
type Input<Id, Pull> = Pin<Id, FunctionSioInput, Pull>;

pub struct Wires;

impl Wiring for Wires {
    type Spi = Bus;
    type Ce = Output<Gpio20>;
    type Delay = Spin;
}

pub struct Spin;

impl DelayNs for Spin {
    fn delay_ns(&mut self, ns: u32) {
        self.delay_us(ns.div_ceil(1000));
    }

    fn delay_us(&mut self, us: u32) {
        // The current microsecond is partly over, so it does not count.
        let end = now() + us.saturating_add(1);
        while !now().has_reached(end) {}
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

fn gpio_bank() -> &'static pac::io_bank0::RegisterBlock {
    // SAFETY: it is used only for the interrupt enables, which nothing else touches.
    unsafe { &*pac::IO_BANK0::PTR }
}

pub fn now() -> Instant {
    // SAFETY: reading the raw counter has no side effects.
    Instant(unsafe { &*pac::TIMER::PTR }.timerawl().read().bits())
}

/// 32 random bits, which take about 1.4 ms to gather. Call it only after [`Board::start`].
///
/// They come from the ring oscillator's jitter against the crystal. That makes them differ at every
/// start, but the RP2040's datasheet does not promise that they are fit for keys.
pub fn entropy() -> u32 {
    /// Four for each bit of the result, because they are biased and correlated.
    const BITS: u32 = 128;
    /// The spacing that the Pico SDK keeps between samples.
    const SPACING_US: u32 = 10;
    /// Odd, so that multiplying loses nothing, and with its ones well spread: 2³² over the golden ratio.
    const MULTIPLIER: u32 = 0x9e37_79b9;

    // SAFETY: reading the random bit has no side effects.
    let oscillator = unsafe { &*pac::ROSC::PTR };
    (0..BITS).fold(MULTIPLIER, |pool, _| {
        Spin.delay_us(SPACING_US);
        let bit = u32::from(oscillator.randombit().read().randombit().bit());
        let pool = (pool ^ bit).wrapping_mul(MULTIPLIER);
        pool ^ pool >> 16
    })
}

pub struct Board {
    clocks: Clocks,
    scb: SCB,
    timer: pac::TIMER,
    adc: pac::ADC,
    watchdog: Watchdog,
    irq: Input<Gpio21, PullUp>,
    regulator_mode: Output<Gpio23>,
    /// The Pico's divider sets both levels, and a pull would eat into their margins.
    vbus: Input<Gpio24, PullNone>,
    #[cfg_attr(not(feature = "full"), expect(dead_code))]
    led: Output<Gpio25>,
    battery_mv: u16,
    next_measurement: Instant,
}

impl Board {
    /// Starts the hardware. Call it once.
    #[inline(never)]
    pub fn start() -> (Self, Nrf24<Wires>) {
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
        let spi = Bus { spi: bus, csn };
        let board = Self {
            clocks,
            scb: core.SCB,
            timer: pac.TIMER,
            adc: pac.ADC,
            watchdog,
            irq: pins.gpio21.into_pull_up_input(),
            regulator_mode: pins.gpio23.into_push_pull_output(),
            vbus: pins.gpio24.into_floating_input(),
            led: pins.gpio25.into_push_pull_output(),
            battery_mv: 0,
            next_measurement: now(),
        };
        (
            board,
            Nrf24::new(spi, pins.gpio20.into_push_pull_output(), Spin),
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
        let Ok(()) = self.led.set_state(lit.into());
    }

    /// Chooses between the regulator's two modes: the one with less ripple, which the radio needs,
    /// and the one that wastes less under a light load.
    pub fn set_quiet_supply(&mut self, quiet: bool) {
        let Ok(()) = self.regulator_mode.set_state(quiet.into());
    }

    /// Feeds the watchdog and sleeps until `wake` at the latest.
    #[inline(never)]
    pub fn sleep(&mut self, wake: Instant, sleep: Sleep) {
        self.watchdog.feed();
        let began = now();
        if began.has_reached(self.next_measurement) && wake.has_reached(began + MEASUREMENT_US) {
            (self.battery_mv, self.next_measurement) =
                (self.measure_mv(), began + MEASURE_EVERY_US);
        }
        let wake = wake.earliest(began + LONGEST_SLEEP_US);
        let dozes = sleep == Sleep::Doze
            && wake.has_reached(began + SHORTEST_DOZE_US)
            && self.vbus.is_low() == Ok(true);
        // The HAL's way takes a hundredth of a bare target's flash, to ask which core this is.
        let inte = gpio_bank().proc0_inte(IRQ_INTE);
        inte.write(|w| w.gpio5_level_low().bit(sleep == Sleep::Light));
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
        let inte = gpio_bank().proc0_inte(VBUS_INTE);
        inte.write(|w| w.gpio0_level_high().set_bit());
        self.clocks.slow_down();
        self.scb.set_sleepdeep();
        cortex_m::asm::wfi();
        self.scb.clear_sleepdeep();
        self.clocks.full_speed();
        inte.reset();
    }

    fn measure_mv(&self) -> u16 {
        let wait = || while self.adc.cs().read().ready().bit_is_clear() {};
        // SAFETY: the channel exists.
        self.adc
            .cs()
            .write(|w| unsafe { w.en().set_bit().ainsel().bits(VSYS_CHANNEL) });
        wait();
        let mut sum = 0;
        for sample in 0..2 * SAMPLES {
            self.adc.cs().modify(|_, w| w.start_once().set_bit());
            wait();
            if sample >= SAMPLES {
                sum += u32::from(self.adc.result().read().result().bits());
            }
        }
        self.adc.cs().reset();
        (sum * VSYS_FULL_SCALE_MV / (SAMPLES * 4096)) as u16
    }
}
