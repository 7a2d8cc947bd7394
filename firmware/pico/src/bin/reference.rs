//! The reference image.
#![no_std]
#![no_main]

#[cortex_m_rt::entry]
fn main() -> ! {
    plils_pico::run::<plils_node::Reference>()
}
