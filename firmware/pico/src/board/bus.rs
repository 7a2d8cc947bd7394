//! The radio's SPI bus.

use core::convert::Infallible;

use embedded_hal::delay::DelayNs;
use embedded_hal::digital::OutputPin;
use embedded_hal::spi::{ErrorType, Operation, SpiBus, SpiDevice};
use rp2040_hal::gpio::bank0::{Gpio16, Gpio17, Gpio18, Gpio19};
use rp2040_hal::gpio::{FunctionSpi, Pin, PullDown};
use rp2040_hal::pac::SPI0;
use rp2040_hal::spi::{Enabled, Spi};

use super::{Output, Spin};

/// MOSI, MISO and SCK.
type Pins = (
    Pin<Gpio19, FunctionSpi, PullDown>,
    Pin<Gpio16, FunctionSpi, PullDown>,
    Pin<Gpio18, FunctionSpi, PullDown>,
);

/// The HAL's bus and CSN, with a quicker and smaller form of the one transfer that the radio uses.
///
/// The HAL reads each reply before it sends the next byte. The wire idles meanwhile, and the
/// loading of a beacon has no time for that.
pub struct Bus {
    pub spi: Spi<Enabled, SPI0, Pins>,
    pub csn: Output<Gpio17>,
}

impl ErrorType for Bus {
    type Error = Infallible;
}

impl SpiDevice for Bus {
    /// Keeps one byte queued behind the one on the wire. Neither queue of eight can fill.
    fn transfer_in_place(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        // SAFETY: `self` owns the controller.
        let spi = unsafe { &*SPI0::PTR };
        let send = |byte: Option<&u8>| {
            if let Some(&byte) = byte {
                // SAFETY: any byte may be sent.
                spi.sspdr().write(|w| unsafe { w.data().bits(byte.into()) });
            }
        };
        self.csn.set_low()?;
        send(bytes.first());
        for index in 0..bytes.len() {
            send(bytes.get(index + 1));
            while spi.sspsr().read().rne().bit_is_clear() {}
            bytes[index] = spi.sspdr().read().data().bits() as u8;
        }
        self.csn.set_high()
    }

    fn transaction(&mut self, operations: &mut [Operation<'_, u8>]) -> Result<(), Infallible> {
        self.csn.set_low()?;
        for operation in operations {
            match operation {
                Operation::Read(bytes) => self.spi.read(bytes)?,
                Operation::Write(bytes) => self.spi.write(bytes)?,
                Operation::Transfer(read, write) => self.spi.transfer(read, write)?,
                Operation::TransferInPlace(bytes) => self.spi.transfer_in_place(bytes)?,
                Operation::DelayNs(ns) => Spin.delay_ns(*ns),
            }
        }
        self.csn.set_high()
    }
}
