//! What erratum RP2040-E15 asks of the USB controller, and the HAL does not do.
//!
//! The controller hangs if a packet that it sends is cut short by the end of a 1 ms frame, as can
//! happen on a Raspberry Pi 4. So no packet may be handed to it in the last 200 µs of a frame. Only
//! a reset of the whole controller ends a hang.

use plils_node::Instant;
use rp2040_hal::pac::{RESETS, USBCTRL_REGS, usbctrl_regs};

use crate::board;

/// 800 µs, less the time that it takes to go to sleep and to hand over a packet.
const WINDOW_US: u32 = 700;

fn registers() -> &'static usbctrl_regs::RegisterBlock {
    // SAFETY: no interrupt handler runs, so the HAL is never using them at the same time.
    unsafe { &*USBCTRL_REGS::PTR }
}

/// The early part of a frame, in which it is safe to send.
///
/// No handler stamps the start of a frame, and the loop may be busy with the radio then. But a
/// watched frame ends the board's sleep, so it cannot have begun much before the board woke.
#[derive(Default)]
pub struct SendWindow {
    frame: u16,
    watching: bool,
    closes: Option<Instant>,
}

impl SendWindow {
    /// Call it before every sleep, with the time at which the last one ended.
    pub fn is_open(&mut self, woke: Instant) -> bool {
        // Reading the number also clears the frame's interrupt.
        let frame = registers().sof_rd().read().count().bits();
        if self.watching && frame != self.frame {
            self.closes = Some(woke + WINDOW_US);
        }
        self.frame = frame;
        self.closes.take_if(|at| board::now().has_reached(*at));
        self.closes.is_some()
    }

    /// Sets whether the start of a frame ends the board's sleep, and so opens the window.
    pub fn watch(&mut self, watching: bool) {
        self.watching = watching;
        registers().inte().modify(|_, w| w.dev_sof().bit(watching));
    }
}

/// Takes the board off the bus, resets the controller, and sets it up as the HAL had it.
///
/// The HAL restores the endpoints itself when the host next resets the bus.
pub fn reset() {
    // SAFETY: no interrupt handler runs, and only USB's bit is changed.
    let resets = unsafe { &*RESETS::PTR };
    let usb = registers();
    let interrupts = usb.inte().read().bits();
    resets.reset().modify(|_, w| w.usbctrl().set_bit());
    resets.reset().modify(|_, w| w.usbctrl().clear_bit());
    while resets.reset_done().read().usbctrl().bit_is_clear() {}
    usb.usb_muxing()
        .write(|w| w.to_phy().set_bit().softcon().set_bit());
    usb.usb_pwr().write(|w| {
        w.vbus_detect().set_bit();
        w.vbus_detect_override_en().set_bit()
    });
    usb.main_ctrl().write(|w| w.controller_en().set_bit());
    // SAFETY: the value came from this register.
    usb.inte().write(|w| unsafe { w.bits(interrupts) });
}

/// Puts the board back on the bus after a [`reset`].
pub fn connect() {
    registers()
        .sie_ctrl()
        .modify(|_, w| w.pullup_en().set_bit());
}
