//! Nordic's workarounds that write to undocumented registers, named by their numbers in its errata.

use core::ptr;

/// Without this, the chip can draw 350 µA in every sleep once the processor and the radio have used the
/// same block of RAM at once.
pub fn work_around_246() {
    write(0x4007_ac84, 2);
}

/// Without this during a calibration, the RC oscillator can miss its ±500 ppm.
pub fn work_around_192(is_calibrating: bool) {
    write(0x4000_0c34, 2 * u32::from(is_calibrating));
}

fn write(address: usize, value: u32) {
    // SAFETY: Nordic's own drivers write these values there, and that touches no memory.
    unsafe { ptr::with_exposed_provenance_mut::<u32>(address).write_volatile(value) };
}
