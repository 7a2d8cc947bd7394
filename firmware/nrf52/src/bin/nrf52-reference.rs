//! The reference image.
#![no_std]
#![no_main]

#[cortex_m_rt::entry]
fn main() -> ! {
    plils_nrf52::run::<plils_node::Reference>()
}
