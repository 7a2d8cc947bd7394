//! The pages of flash that `plils node` fills: the board's fittings, and its settings.

use core::{array, ptr};

use nrf_pac::NVMC;
use nrf_pac::nvmc::vals::Wen;
use plils_node::store::Flash;
use plils_protocol::nrf52::{FITTINGS, Fittings, SETTINGS};
use plils_protocol::settings::RECORD_BYTES;

pub fn fittings() -> Fittings {
    Fittings::decode(read(FITTINGS))
}

pub struct SettingsPages;

impl Flash for SettingsPages {
    fn read(&self, sector: usize) -> [u8; RECORD_BYTES] {
        read(SETTINGS[sector % 2])
    }

    /// The processor stands still meanwhile, for about 90 ms.
    fn replace(&mut self, sector: usize, bytes: &[u8; RECORD_BYTES]) {
        let page = SETTINGS[sector % 2];
        allow(Wen::Een);
        NVMC.erasepage().write_value(page);
        allow(Wen::Wen);
        let start = ptr::with_exposed_provenance_mut::<u32>(page as usize);
        for (index, &word) in bytes.as_chunks().0.iter().enumerate() {
            // SAFETY: the page is mapped and writable now, and holds no code or constant.
            unsafe { start.add(index).write_volatile(u32::from_ne_bytes(word)) };
            wait_until_ready();
        }
        allow(Wen::Ren);
    }
}

fn read<const N: usize>(address: u32) -> [u8; N] {
    let start = ptr::with_exposed_provenance::<u8>(address as usize);
    // SAFETY: all of flash is mapped, and any bytes are valid.
    array::from_fn(|index| unsafe { start.add(index).read_volatile() })
}

fn allow(access: Wen) {
    wait_until_ready();
    NVMC.config().write(|w| w.set_wen(access));
    // Flash is on another bus than this register, so a write to it could come first.
    cortex_m::asm::dsb();
}

fn wait_until_ready() {
    while !NVMC.ready().read().ready() {}
}
