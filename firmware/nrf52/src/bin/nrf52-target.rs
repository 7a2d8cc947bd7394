//! The target image.
#![no_std]
#![no_main]

use plils_protocol::nrf52::{Mark, mark};
use plils_protocol::settings::RoleKind;

#[used]
static MARK: Mark = mark(RoleKind::Target);

#[cortex_m_rt::entry]
fn main() -> ! {
    plils_nrf52::run::<plils_node::Target>()
}
