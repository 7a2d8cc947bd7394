//! The loop of an image with no USB, LED or logging.
//!
//! Its steps are kept out of line, so that their buffers share the stack instead of adding up.

use plils_node::{Commission, Node, Nrf24, Outlet, Role, store};
use plils_protocol::settings::Amendment;

use crate::board::{self, Board, Sleep, Wires};
use crate::flash::SettingsSectors;

/// What passes between flash and the node. One place serves both ways, which saves a target RAM.
enum Mail {
    None,
    ForNode(Commission),
    ForFlash(Amendment),
}

impl Outlet for Mail {
    fn amend(&mut self, amendment: Amendment) {
        *self = Self::ForFlash(amendment);
    }
}

/// Runs `R` alone, with the settings that a full image has left in flash and any changes to them
/// that come over the air.
pub fn run_bare<R: Role>() -> ! {
    let ((mut board, mut radio), mut mail) = (Board::start(), Mail::None);
    loop {
        load(&mut mail);
        radio = serve::<R>(&mut board, radio, &mut mail);
        save(&mail);
    }
}

#[inline(never)]
fn load(mail: &mut Mail) {
    *mail = Mail::None;
    if let Some(stored) = &store::load(&SettingsSectors)
        && let Some(commission) = Commission::new(stored, board::entropy())
    {
        *mail = Mail::ForNode(commission);
    }
}

#[inline(never)]
fn save(mail: &Mail) {
    if let Mail::ForFlash(amendment) = mail {
        store::amend(&mut SettingsSectors, amendment);
    }
}

#[inline(never)]
fn serve<R: Role>(board: &mut Board, radio: Nrf24<Wires>, mail: &mut Mail) -> Nrf24<Wires> {
    let mut node = Node::<R, _>::new(radio, board::now());
    if let Mail::ForNode(commission) = mail {
        configure(&mut node, commission);
    }
    while !matches!(mail, Mail::ForFlash(_)) {
        step(&mut node, board, mail);
    }
    node.into_radio()
}

#[inline(never)]
fn configure<R: Role>(node: &mut Node<R, Nrf24<Wires>>, commission: &Commission) {
    node.configure(Some(commission), board::now());
}

#[inline(never)]
fn step<R: Role>(node: &mut Node<R, Nrf24<Wires>>, board: &mut Board, mail: &mut Mail) {
    let wake = node.poll(board.inputs(), mail);
    board.set_quiet_supply(!node.is_radio_off());
    board.sleep(
        wake,
        Sleep::choose(node.wants_interrupts(), node.is_radio_off()),
    );
}
