//! The two ways to wait for a peripheral.

use cortex_m::peripheral::NVIC;
use nrf_pac::Interrupt;
use nrf_pac::common::{RW, Reg, W};

/// Halts the processor until one of `sources` is active, or the motion switch closes.
pub fn halt_until(sources: &[Interrupt]) {
    let sources = || sources.iter().copied().chain([Interrupt::GPIOTE]);
    for source in sources() {
        // One that is still active stays pending.
        NVIC::unpend(source);
        // SAFETY: interrupts stay disabled, so this only lets it end a sleep.
        unsafe { NVIC::unmask(source) };
    }
    cortex_m::asm::wfi();
    sources().for_each(NVIC::mask);
}

/// Starts a peripheral's `task`, and spins until the `event` that ends it.
pub fn trigger_and_wait(task: Reg<u32, W>, event: Reg<u32, RW>) {
    event.write_value(0);
    task.write_value(1);
    while event.read() == 0 {}
}
