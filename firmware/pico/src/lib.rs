//! Plils on a Raspberry Pi Pico: pins, clocks, USB and flash around `plils_node`.
//!
//! There are no interrupt handlers. Interrupts stay masked and only end the processor's sleep, and
//! one loop does everything.
#![no_std]

mod bare;
mod board;
mod clocks;
mod flash;
mod intrinsics;
#[cfg(feature = "full")]
mod usb;

pub use crate::bare::run_bare;

/// Runs `R` with its serial link and LED.
#[cfg(feature = "full")]
pub fn run<R: plils_node::Role>() -> ! {
    use defmt_rtt as _;
    use plils_node::Device;
    use plils_protocol::link::Activity;
    use plils_protocol::settings::RoleKind;

    use crate::board::{Board, Sleep};
    use crate::flash::SettingsSectors;

    defmt::timestamp!("{=u32:us}", board::now().0);
    let (mut board, radio) = Board::start();
    let mut device = Device::<R, _, _>::new(radio, SettingsSectors, board::entropy(), board::now());
    let mut usb = usb::Usb::start(device.serial());
    loop {
        let inputs = board.inputs();
        // The radio comes first: its time stamps and slots cannot wait.
        let mut wake = device.poll(inputs);
        if usb.read(|bytes| device.receive(bytes, board::now())) {
            wake = inputs.now;
        }
        device.flush(inputs.now, |bytes| usb.write(bytes));
        usb.flush(inputs.now);
        board.set_led(device.is_lit());
        let node = device.node();
        board.set_quiet_supply(!node.is_radio_off());
        let on_battery = R::KIND == RoleKind::Target && node.activity() != Activity::NotSetUp;
        let sleep = Sleep::choose(node.wants_interrupts(), on_battery && node.is_radio_off());
        board.sleep(wake, sleep);
    }
}

/// Waits for the watchdog to restart the board.
#[panic_handler]
fn panic(_info: &core::panic::PanicInfo) -> ! {
    #[cfg(feature = "full")]
    if let Some(place) = _info.location() {
        defmt::error!("panic at {=str}:{=u32}", place.file(), place.line());
    }
    loop {
        cortex_m::asm::nop();
    }
}
