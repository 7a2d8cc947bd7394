//! The serial port. Nothing here waits for the host, nor for it to raise DTR.

mod controller;

use cortex_m::peripheral::NVIC;
use cortex_m::singleton;
use plils_node::Instant;
use plils_protocol::link::{USB_ID, USB_PRODUCT};
use rp2040_hal::clocks::ClocksManager;
use rp2040_hal::pac::{self, Interrupt};
use rp2040_hal::usb::UsbBus;
use usb_device::class_prelude::{EndpointAddress, UsbBusAllocator, UsbClass};
use usb_device::prelude::*;
use usbd_serial::{CdcAcmClass, USB_CLASS_CDC};

use self::controller::SendWindow;
use crate::board;

const NAME_BYTES: usize = USB_PRODUCT.len() + 8;
const PACKET_BYTES: usize = 64;
/// A host that reads takes a packet within milliseconds.
const HUNG_US: u32 = 2_000_000;
/// Ample time for a hub to notice that the board has gone.
const DISCONNECTED_US: u32 = 100_000;

pub struct Usb {
    device: UsbDevice<'static, UsbBus>,
    /// Not the buffered `SerialPort`, which sends packets at times of its own choosing.
    port: CdcAcmClass<'static, UsbBus>,
    outgoing: Outgoing,
    window: SendWindow,
    /// Set while the board is off the bus after a hang.
    connect_at: Option<Instant>,
}

impl Usb {
    /// Connects. The `serial` of a board that is set up gives its port a lasting name.
    pub fn start(serial: Option<u32>) -> Self {
        // SAFETY: `Board` leaves USB alone, and has finished with the resets.
        // The manager only hands over its token for the USB clock, which is already running.
        let mut pac = unsafe { pac::Peripherals::steal() };
        // The HAL's workaround for erratum RP2040-E5 reads the chip's revision from this block.
        pac.RESETS.reset().modify(|_, w| w.sysinfo().clear_bit());
        let clock = ClocksManager::new(pac.CLOCKS).usb_clock;
        let bus = UsbBus::new(
            pac.USBCTRL_REGS,
            pac.USBCTRL_DPRAM,
            clock,
            true,
            &mut pac.RESETS,
        );
        let bus = defmt::unwrap!(singleton!(: UsbBusAllocator<UsbBus> = UsbBusAllocator::new(bus)));
        // Windows needs even the names of new boards to differ.
        let name = name(serial.unwrap_or_else(board::entropy));
        let name = defmt::unwrap!(singleton!(: [u8; NAME_BYTES] = name));
        let strings = StringDescriptors::default()
            .product(USB_PRODUCT)
            .serial_number(str::from_utf8(name).unwrap_or(USB_PRODUCT));

        let port = CdcAcmClass::new(bus, PACKET_BYTES as u16);
        let builder =
            UsbDeviceBuilder::new(bus, UsbVidPid(USB_ID.0, USB_ID.1)).device_class(USB_CLASS_CDC);
        let builder = builder
            .strings(&[strings])
            .and_then(|builder| builder.max_packet_size_0(64));
        let device = defmt::unwrap!(builder.ok()).build();
        // SAFETY: interrupts stay disabled, so this only lets it end a sleep.
        unsafe { NVIC::unmask(Interrupt::USBCTRL_IRQ) };
        Self {
            device,
            port,
            outgoing: Outgoing::EMPTY,
            window: SendWindow::default(),
            connect_at: None,
        }
    }

    /// Serves the bus and hands what has arrived to `take`. Says whether there was any.
    pub fn read(&mut self, mut take: impl FnMut(&[u8])) -> bool {
        if !NVIC::is_pending(Interrupt::USBCTRL_IRQ) {
            return false;
        }
        self.device.poll(&mut [&mut self.port, &mut self.outgoing]);
        let mut buffer = [0; PACKET_BYTES];
        let length = self.port.read_packet(&mut buffer).unwrap_or(0);
        NVIC::unpend(Interrupt::USBCTRL_IRQ);
        take(&buffer[..length]);
        length > 0
    }

    /// Keeps `bytes` for [`Usb::flush`], and says how many there was room for.
    pub fn write(&mut self, bytes: &[u8]) -> usize {
        if self.is_configured() {
            self.outgoing.push(bytes)
        } else {
            0
        }
    }

    /// Sends what has been written, or has the next frame end the board's sleep so that it can.
    ///
    /// Call it just before every sleep, with the time at which the last one ended.
    pub fn flush(&mut self, woke: Instant) {
        if self.window.is_open(woke) && self.has_packet() {
            self.outgoing.send(&mut self.port);
        }
        self.window.watch(self.has_packet());
        self.mend_hang(woke);
    }

    fn is_configured(&self) -> bool {
        self.device.state() == UsbDeviceState::Configured && self.connect_at.is_none()
    }

    fn has_packet(&self) -> bool {
        self.is_configured() && self.outgoing.is_ready()
    }

    /// Reconnects if the host has the port open, and yet leaves a packet lying.
    ///
    /// A host that has merely stopped reading looks the same. It is disturbed only once, since the
    /// port then counts as closed until it raises DTR again.
    fn mend_hang(&mut self, now: Instant) {
        let awaits_host = self.outgoing.in_flight && self.port.dtr();
        match self.device.state() {
            UsbDeviceState::Configured if awaits_host => {
                self.outgoing.deadline.get_or_insert(now + HUNG_US);
            }
            UsbDeviceState::Configured | UsbDeviceState::Suspend => self.outgoing.deadline = None,
            // The host may have reset the bus because of the hang, which that does not cure.
            UsbDeviceState::Default | UsbDeviceState::Addressed => {}
        }
        if self.outgoing.deadline.is_some_and(|at| now.has_reached(at)) {
            defmt::warn!("the host takes no data, so USB reconnects");
            controller::reset();
            self.port.reset();
            self.outgoing = Outgoing::EMPTY;
            self.connect_at = Some(now + DISCONNECTED_US);
        }
        if self.connect_at.take_if(|at| now.has_reached(*at)).is_some() {
            controller::connect();
        }
    }
}

/// The next packet for the host, and the fate of the one before.
struct Outgoing {
    /// Never a full packet, which the host would hold back in the hope of more.
    bytes: [u8; PACKET_BYTES - 1],
    length: usize,
    /// Whether the controller holds a packet that the host has not taken.
    in_flight: bool,
    /// When the controller counts as hung, unless the host takes a packet first.
    deadline: Option<Instant>,
}

impl Outgoing {
    const EMPTY: Self = Self {
        bytes: [0; _],
        length: 0,
        in_flight: false,
        deadline: None,
    };

    fn push(&mut self, bytes: &[u8]) -> usize {
        let room = &mut self.bytes[self.length..];
        let taken = bytes.len().min(room.len());
        room[..taken].copy_from_slice(&bytes[..taken]);
        self.length += taken;
        taken
    }

    fn is_ready(&self) -> bool {
        self.length > 0 && !self.in_flight
    }

    fn send(&mut self, port: &mut CdcAcmClass<'_, UsbBus>) {
        if port.write_packet(&self.bytes[..self.length]).is_ok() {
            (self.length, self.in_flight) = (0, true);
        }
    }
}

impl UsbClass<UsbBus> for Outgoing {
    fn reset(&mut self) {
        (self.length, self.in_flight) = (0, false);
    }

    /// The port's other IN endpoint, for notifications, is never written.
    fn endpoint_in_complete(&mut self, _: EndpointAddress) {
        (self.in_flight, self.deadline) = (false, None);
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
