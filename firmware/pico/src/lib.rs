//! Plils on a Raspberry Pi Pico: pins, clocks, USB and flash around `plils_node`.
//!
//! There are no interrupt handlers. Interrupts stay masked and only end the processor's sleep, and
//! one loop does everything.
#![no_std]

mod board;
mod clocks;
mod flash;
#[cfg(feature = "full")]
mod usb;

use plils_node::{Node, Role, store};
use plils_protocol::settings::Settings;

use crate::board::{Board, Sleep, Wires};
use crate::flash::SettingsSectors;

/// Runs `R` with its serial link and LED.
#[cfg(feature = "full")]
pub fn run<R: Role>() -> ! {
    use defmt_rtt as _;
    use plils_node::Device;
    use plils_protocol::link::Activity;
    use plils_protocol::settings::RoleKind;

    defmt::timestamp!("{=u32:us}", board::now().0);
    let (mut board, radio) = Board::start();
    let mut usb = usb::Usb::start(store::load(&SettingsSectors).map(|it| it.serial));
    let mut device = Device::<R, _, _>::new(radio, SettingsSectors, board::now());
    loop {
        let inputs = board.inputs();
        // The radio comes first: its time stamps and slots cannot wait.
        let mut wake = device.poll(inputs);
        if usb.read(|bytes| device.receive(bytes, board::now())) {
            wake = inputs.now;
        }
        device.flush(inputs.now, |bytes| usb.write(bytes));
        board.set_led(device.is_lit());
        let node = device.node();
        let on_battery = R::KIND == RoleKind::Target && node.activity() != Activity::NotSetUp;
        let sleep = Sleep::choose(node.wants_interrupts(), on_battery && node.is_radio_off());
        board.sleep(wake, sleep);
    }
}

/// Runs `R` alone, with the settings that a full image has left in flash.
///
/// Its steps are kept out of line, so that their buffers share the stack instead of adding up.
pub fn run_bare<R: Role>() -> ! {
    #[inline(never)]
    fn load() -> Option<Settings> {
        store::load(&SettingsSectors)
    }

    #[inline(never)]
    fn serve<R: Role>(settings: Option<&Settings>) -> ! {
        let (mut board, radio) = Board::start();
        let mut node = Node::<R, _>::new(radio, board::now());
        configure(&mut node, settings);
        loop {
            step(&mut node, &mut board);
        }
    }

    #[inline(never)]
    fn configure<R: Role>(node: &mut Node<R, Wires>, settings: Option<&Settings>) {
        node.configure(settings, board::now());
    }

    #[inline(never)]
    fn step<R: Role>(node: &mut Node<R, Wires>, board: &mut Board) {
        let wake = node.poll(board.inputs(), &mut ());
        board.sleep(
            wake,
            Sleep::choose(node.wants_interrupts(), node.is_radio_off()),
        );
    }

    serve::<R>(load().as_ref())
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
