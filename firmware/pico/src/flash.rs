//! The boot stage at the start of flash, and the two sectors of settings at its end.

use plils_node::store::Flash;
use plils_protocol::settings::RECORD_BYTES;
use rp2040_hal::rom_data;

const FLASH_BASE: usize = 0x1000_0000;
const SECTOR_BYTES: usize = 4096;
const PAGE_BYTES: usize = 256;
/// The last two sectors of the Pico's 2 MB, which no image reaches.
const FIRST_SECTOR: usize = 2048 * 1024 - 2 * SECTOR_BYTES;
const BLOCK_BYTES: u32 = 1 << 16;
const BLOCK_ERASE: u8 = 0xd8;

#[unsafe(link_section = ".boot2")]
#[unsafe(no_mangle)]
#[used]
static BOOT2: [u8; 256] = rp2040_boot2::BOOT_LOADER_W25Q080;

pub struct SettingsSectors;

fn offset(sector: usize) -> usize {
    FIRST_SECTOR + (sector % 2) * SECTOR_BYTES
}

impl Flash for SettingsSectors {
    fn read(&self, sector: usize) -> [u8; RECORD_BYTES] {
        let start = core::ptr::with_exposed_provenance::<u8>(FLASH_BASE + offset(sector));
        // Byte by byte, since one volatile read of the array would be unrolled into a kilobyte.
        let mut bytes = [0; RECORD_BYTES];
        for (index, byte) in bytes.iter_mut().enumerate() {
            // SAFETY: all of flash is mapped here, and any bytes are valid.
            *byte = unsafe { start.add(index).read_volatile() };
        }
        bytes
    }

    /// Out of line, so that its page shares the stack with the reading of records.
    #[inline(never)]
    fn replace(&mut self, sector: usize, bytes: &[u8; RECORD_BYTES]) {
        let mut page = [0xff; PAGE_BYTES];
        page[..RECORD_BYTES].copy_from_slice(bytes);
        call_rom(offset(sector) as u32, &page);
    }
}

/// `cargo xtask firmware` knows it by name, since it cannot follow calls into the ROM.
#[inline(never)]
fn call_rom(offset: u32, page: &[u8; PAGE_BYTES]) {
    let routines = Routines {
        connect: rom_data::connect_internal_flash::ptr(),
        exit_xip: rom_data::flash_exit_xip::ptr(),
        erase: rom_data::flash_range_erase::ptr(),
        program: rom_data::flash_range_program::ptr(),
        flush_cache: rom_data::flash_flush_cache::ptr(),
        // Reads are slower in this mode than in the boot stage's, which would take 256 bytes of
        // stack to restore. Full images run from RAM, and a bare target fits in the cache.
        enter_xip: rom_data::flash_enter_cmd_xip::ptr(),
    };
    // SAFETY: interrupts are off, the second core and DMA are unused, and the sector holds no code.
    unsafe { rewrite(&routines, offset, page.as_ptr()) };
}

/// Looked up beforehand, because the code that does so is in flash.
struct Routines {
    connect: unsafe extern "C" fn(),
    exit_xip: unsafe extern "C" fn(),
    erase: unsafe extern "C" fn(u32, usize, u32, u8),
    program: unsafe extern "C" fn(u32, *const u8, usize),
    flush_cache: unsafe extern "C" fn(),
    enter_xip: unsafe extern "C" fn(),
}

/// Erases the sector at `offset` and programs its first page. It runs from RAM, since flash cannot
/// be read meanwhile.
#[inline(never)]
#[unsafe(link_section = ".data.rewrite")]
unsafe fn rewrite(routines: &Routines, offset: u32, page: *const u8) {
    // SAFETY: this is the sequence that the RP2040's datasheet gives for its ROM.
    unsafe {
        (routines.connect)();
        (routines.exit_xip)();
        (routines.erase)(offset, SECTOR_BYTES, BLOCK_BYTES, BLOCK_ERASE);
        (routines.program)(offset, page, PAGE_BYTES);
        (routines.flush_cache)();
        (routines.enter_xip)();
    }
}
