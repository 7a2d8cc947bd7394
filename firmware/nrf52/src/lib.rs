//! Plils on an nRF52840: pins, clocks, flash and sleep around `plils_node`.
//!
//! There are no interrupt handlers. Interrupts stay masked and only end the processor's sleep, and
//! one loop does everything. There is no USB either: `plils node` writes the settings through the
//! boot loader, and a SoftDevice is never started.
#![no_std]

mod battery;
mod board;
mod clocks;
mod errata;
mod flash;
mod motion;
mod wait;

use plils_node::{Device, Nrf52, Role};
use plils_protocol::settings::RoleKind;

use crate::board::Board;
use crate::flash::SettingsPages;
use crate::motion::MotionSwitch;

/// Runs `R` with its LED, and a target with its motion switch too.
pub fn run<R: Role>() -> ! {
    let mut board = Board::start(flash::fittings());
    let now = board.now();
    let mut device = Device::<R, _, _>::new(Nrf52::default(), SettingsPages, board::entropy(), now);
    if !board.has_slow_crystal() {
        device.allow_for_rc_oscillator();
    }
    let mut switch = (R::KIND == RoleKind::Target).then(|| MotionSwitch::start(now));
    loop {
        let inputs = board.inputs();
        if let Some(switch) = &mut switch {
            device.set_moving(switch.is_moving(inputs.now), inputs.now);
        }
        let wake = device.poll(inputs);
        let next_look = switch.as_ref().and_then(MotionSwitch::next_look);
        let wake = next_look.map_or(wake, |it| it.earliest(wake));
        board.set_led(device.is_lit());
        let node = device.node();
        if node.is_radio_off() {
            board.doze(wake);
        } else {
            board.sleep(wake, node.wants_interrupts());
        }
    }
}

/// Waits for the watchdog to restart the board.
#[panic_handler]
fn panic(_info: &core::panic::PanicInfo) -> ! {
    loop {
        cortex_m::asm::nop();
    }
}
