//! The serial port. Nothing here waits for the host, nor for it to raise DTR.

use cortex_m::peripheral::NVIC;
use cortex_m::singleton;
use plils_protocol::link::{USB_ID, USB_PRODUCT};
use rp2040_hal::clocks::ClocksManager;
use rp2040_hal::pac::{self, Interrupt};
use rp2040_hal::usb::UsbBus;
use usb_device::bus::UsbBusAllocator;
use usb_device::prelude::*;
use usbd_serial::{SerialPort, USB_CLASS_CDC};

const NAME_BYTES: usize = USB_PRODUCT.len() + 8;

pub struct Usb {
    device: UsbDevice<'static, UsbBus>,
    port: SerialPort<'static, UsbBus>,
}

impl Usb {
    /// Connects. The `serial` of a board that is set up gives its port a lasting name.
    pub fn start(serial: Option<u32>) -> Self {
        // SAFETY: `Board` leaves USB and the ring oscillator alone, and has finished with the resets.
        // The manager only hands over its token for the USB clock, which is already running.
        let mut pac = unsafe { pac::Peripherals::steal() };
        let clock = ClocksManager::new(pac.CLOCKS).usb_clock;
        let bus = UsbBus::new(
            pac.USBCTRL_REGS,
            pac.USBCTRL_DPRAM,
            clock,
            true,
            &mut pac.RESETS,
        );
        let bus = defmt::unwrap!(singleton!(: UsbBusAllocator<UsbBus> = UsbBusAllocator::new(bus)));
        let name = name(serial.unwrap_or_else(|| random_serial(&pac.ROSC)));
        let name = defmt::unwrap!(singleton!(: [u8; NAME_BYTES] = name));
        let strings = StringDescriptors::default()
            .product(USB_PRODUCT)
            .serial_number(str::from_utf8(name).unwrap_or(USB_PRODUCT));

        let port = SerialPort::new(bus);
        let builder =
            UsbDeviceBuilder::new(bus, UsbVidPid(USB_ID.0, USB_ID.1)).device_class(USB_CLASS_CDC);
        let builder = builder
            .strings(&[strings])
            .and_then(|builder| builder.max_packet_size_0(64));
        let device = defmt::unwrap!(builder.ok()).build();
        // SAFETY: interrupts stay disabled, so this only lets it end a sleep.
        unsafe { NVIC::unmask(Interrupt::USBCTRL_IRQ) };
        Self { device, port }
    }

    /// Serves the bus and hands what has arrived to `take`. Says whether there was any.
    pub fn read(&mut self, mut take: impl FnMut(&[u8])) -> bool {
        if !NVIC::is_pending(Interrupt::USBCTRL_IRQ) {
            return false;
        }
        self.device.poll(&mut [&mut self.port]);
        // As large as the port's own buffer, so that one read leaves nothing behind.
        let mut buffer = [0; 128];
        let length = self.port.read(&mut buffer).unwrap_or(0);
        NVIC::unpend(Interrupt::USBCTRL_IRQ);
        take(&buffer[..length]);
        length > 0
    }

    /// Says how many of `bytes` there was room for.
    pub fn write(&mut self, bytes: &[u8]) -> usize {
        match self.device.state() {
            UsbDeviceState::Configured => self.port.write(bytes).unwrap_or(0),
            _ => 0,
        }
    }
}

/// The product's name followed by `serial` in hexadecimal.
fn name(serial: u32) -> [u8; NAME_BYTES] {
    let digit =
        |index| b"0123456789abcdef"[(serial >> (4 * (NAME_BYTES - 1 - index))) as usize % 16];
    core::array::from_fn(|index| {
        USB_PRODUCT
            .as_bytes()
            .get(index)
            .copied()
            .unwrap_or_else(|| digit(index))
    })
}

/// Keeps the names of new boards apart, which Windows needs.
fn random_serial(oscillator: &pac::ROSC) -> u32 {
    (0..32).fold(0, |bits, _| {
        bits << 1 | u32::from(oscillator.randombit().read().randombit().bit())
    })
}
