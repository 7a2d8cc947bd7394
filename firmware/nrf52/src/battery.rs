//! Measuring the supply, which needs no pin.

use core::sync::atomic::{AtomicI16, Ordering, compiler_fence};

use nrf_pac::power::vals::Mainregstatus;
use nrf_pac::saadc::vals::{Gain, Psel, Refsel, Tacq, Val};
use nrf_pac::{POWER, SAADC};

use crate::wait::trigger_and_wait;

/// The internal reference of 0.6 V, at a gain of a sixth.
const FULL_SCALE_MV: u32 = 3600;
const FULL_SCALE_STEPS: u32 = 1 << 12;

/// The voltage of whichever supply pin feeds the chip. It takes about 60 µs.
pub fn measure_mv() -> u16 {
    static SAMPLE: AtomicI16 = AtomicI16::new(0);

    let (input, divisor) = match POWER.mainregstatus().read().mainregstatus() {
        Mainregstatus::Normal => (Psel::Vdd, 1),
        Mainregstatus::High => (Psel::Vddhdiv5, 5),
    };
    SAADC.enable().write(|w| w.set_enable(true));
    SAADC.resolution().write(|w| w.set_val(Val::_12bit));
    SAADC.ch(0).config().write(|w| {
        w.set_gain(Gain::Gain16);
        w.set_refsel(Refsel::Internal);
        // The divider of the high supply is slow to charge the input.
        w.set_tacq(Tacq::_40us);
    });
    SAADC.ch(0).pselp().write(|w| w.set_pselp(input));
    SAADC.result().ptr().write_value(SAMPLE.as_ptr() as u32);
    SAADC.result().maxcnt().write(|w| w.set_maxcnt(1));
    trigger_and_wait(SAADC.tasks_start(), SAADC.events_started());
    trigger_and_wait(SAADC.tasks_sample(), SAADC.events_end());
    // Unless it is stopped first, it goes on drawing current.
    trigger_and_wait(SAADC.tasks_stop(), SAADC.events_stopped());
    SAADC.enable().write(|w| w.set_enable(false));
    compiler_fence(Ordering::Acquire);
    let steps = SAMPLE.load(Ordering::Relaxed).max(0) as u32;
    (steps * FULL_SCALE_MV * divisor / FULL_SCALE_STEPS) as u16
}
