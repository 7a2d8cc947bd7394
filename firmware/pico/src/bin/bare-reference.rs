//! The reference without USB, LED or logging, which shows how little the role needs.
#![no_std]
#![no_main]

#[cortex_m_rt::entry]
fn main() -> ! {
    plils_pico::run_bare::<plils_node::Reference>()
}
