//! One PLL at 48 MHz drives the processor, USB and the ADC. The microsecond timer runs from the
//! crystal, so it keeps time while that PLL is off.

use rp2040_hal::pac::{CLOCKS, PLL_USB, RESETS, XOSC};

pub const SYSTEM_MHZ: u32 = 48;
pub const CRYSTAL_MHZ: u8 = 12;
/// In units of 256 cycles: about 64 ms, because some boards' crystals are slow to start.
const CRYSTAL_START: u16 = 3000;
/// 12 MHz × 64 / 4 / 4. The oscillator draws least near the bottom of its range.
const PLL_MULTIPLIER: u16 = 64;
const PLL_DIVIDER: u8 = 4;

pub struct Clocks {
    clocks: CLOCKS,
    pll: PLL_USB,
}

impl Clocks {
    pub fn start(clocks: CLOCKS, pll: PLL_USB, crystal: &XOSC, resets: &RESETS) -> Self {
        crystal.ctrl().write(|w| w.freq_range()._1_15mhz());
        // SAFETY: the delay fits its 14 bits.
        crystal
            .startup()
            .write(|w| unsafe { w.delay().bits(CRYSTAL_START) });
        crystal.ctrl().modify(|_, w| w.enable().enable());
        while crystal.status().read().stable().bit_is_clear() {}

        let this = Self { clocks, pll };
        // The boot ROM may have left the processor on a PLL.
        this.leave_pll();
        this.clocks
            .clk_ref_ctrl()
            .modify(|_, w| w.src().xosc_clksrc());
        while this.clocks.clk_ref_selected().read().bits() != 1 << 2 {}

        resets.reset().modify(|_, w| w.pll_usb().set_bit());
        resets.reset().modify(|_, w| w.pll_usb().clear_bit());
        while resets.reset_done().read().pll_usb().bit_is_clear() {}
        // SAFETY: these put the oscillator at 768 MHz, within its 750 to 1600.
        unsafe {
            this.pll
                .fbdiv_int()
                .write(|w| w.fbdiv_int().bits(PLL_MULTIPLIER));
            this.pll
                .prim()
                .write(|w| w.postdiv1().bits(PLL_DIVIDER).postdiv2().bits(PLL_DIVIDER));
        }
        this.clocks
            .clk_sys_ctrl()
            .modify(|_, w| w.auxsrc().clksrc_pll_usb());
        this.full_speed();
        this.clocks
            .clk_peri_ctrl()
            .write(|w| w.auxsrc().clk_sys().enable().set_bit());

        // What stays clocked in deep sleep: whatever can end it.
        // SAFETY: any set of clocks may be gated.
        unsafe {
            this.clocks
                .sleep_en0()
                .write_with_zero(|w| w.clk_sys_io().set_bit().clk_sys_pads().set_bit());
            this.clocks
                .sleep_en1()
                .write_with_zero(|w| w.clk_sys_timer().set_bit().clk_sys_watchdog().set_bit());
        }
        this
    }

    /// Runs from the crystal alone. SPI is slow then, and USB and the ADC stand still.
    pub fn slow_down(&self) {
        self.leave_pll();
        self.pll.pwr().reset();
    }

    pub fn full_speed(&self) {
        self.pll
            .pwr()
            .modify(|_, w| w.pd().clear_bit().vcopd().clear_bit());
        while self.pll.cs().read().lock().bit_is_clear() {}
        self.pll.pwr().modify(|_, w| w.postdivpd().clear_bit());
        self.run_usb_and_adc(true);
        self.clocks
            .clk_sys_ctrl()
            .modify(|_, w| w.src().clksrc_clk_sys_aux());
        while self.clocks.clk_sys_selected().read().bits() != 1 << 1 {}
    }

    /// Takes every clock off the PLL, whose output may glitch while it stops or starts.
    fn leave_pll(&self) {
        // These need three cycles to stop, which pass while the processor changes over.
        self.run_usb_and_adc(false);
        self.clocks.clk_sys_ctrl().modify(|_, w| w.src().clk_ref());
        while self.clocks.clk_sys_selected().read().bits() != 1 {}
    }

    fn run_usb_and_adc(&self, run: bool) {
        self.clocks
            .clk_usb_ctrl()
            .write(|w| w.auxsrc().clksrc_pll_usb().enable().bit(run));
        self.clocks
            .clk_adc_ctrl()
            .write(|w| w.auxsrc().clksrc_pll_usb().enable().bit(run));
    }
}
