//! The nRF24L01+, used in the one way that its clones agree on: packets of a fixed length, with no
//! acknowledgements and no control bits.
//!
//! Calls with buffers are kept out of line, so that they share a small stack. Those that are forced
//! inline make a bare target smaller.

use embedded_hal::delay::DelayNs;
use embedded_hal::digital::OutputPin;
use embedded_hal::spi::SpiDevice;
use plils_protocol::Level;
use plils_protocol::link::RadioFault;
use plils_protocol::packet::{PACKET_BYTES, Packet};

use super::{Arrival, Inputs, PROBE, Radio};

const CONFIG: u8 = 0x00;
const EN_AA: u8 = 0x01;
const EN_RXADDR: u8 = 0x02;
const SETUP_AW: u8 = 0x03;
const SETUP_RETR: u8 = 0x04;
const RF_CH: u8 = 0x05;
const RF_SETUP: u8 = 0x06;
const STATUS: u8 = 0x07;
const RX_ADDR_P0: u8 = 0x0a;
const TX_ADDR: u8 = 0x10;
const RX_PW_P0: u8 = 0x11;
const FIFO_STATUS: u8 = 0x17;
const DYNPD: u8 = 0x1c;
const FEATURE: u8 = 0x1d;

const W_REGISTER: u8 = 0x20;
const R_RX_PAYLOAD: u8 = 0x61;
const W_TX_PAYLOAD: u8 = 0xa0;
const ACTIVATE: u8 = 0x50;
const FLUSH_TX: u8 = 0xe1;
const FLUSH_RX: u8 = 0xe2;

// CONFIG
const PRIM_RX: u8 = 0x01;
const PWR_UP: u8 = 0x02;
const TWO_BYTE_CRC: u8 = 0x0c;
const MASK_MAX_RT: u8 = 0x10;
const MASK_TX_DS: u8 = 0x20;
const ASLEEP: u8 = TWO_BYTE_CRC | MASK_MAX_RT | MASK_TX_DS;
const AWAKE: u8 = ASLEEP | PWR_UP;
// STATUS
const NO_PIPE: u8 = 0x0e;
const TX_DS: u8 = 0x20;
const RX_DR: u8 = 0x40;
const ALL_FLAGS: u8 = 0x70;
/// Always clear, except on a Beken chip while its second bank of registers is selected.
const SECOND_BANK: u8 = 0x80;
// FIFO_STATUS
const RX_EMPTY: u8 = 0x01;
const TX_EMPTY: u8 = 0x10;
const TX_FULL: u8 = 0x20;

/// Written once and never again, so a difference means that the chip has lost them.
const FIXED: [(u8, u8); 7] = [
    (RX_PW_P0, PACKET_BYTES as u8),
    (EN_AA, 0),
    (EN_RXADDR, 1),
    (SETUP_AW, 3),
    // With retries, the datasheet puts nine control bits into each packet, but real chips are
    // reported to leave them out. With none, all agree that there are no such bits.
    (SETUP_RETR, 0),
    (DYNPD, 0),
    (FEATURE, 0),
];
/// The datasheet's least time from raising CE to the next SPI command.
const CE_TO_CSN_US: u32 = 4;
/// Packets come slower than they are read, so this many without a pause are not real.
const MAX_PACKETS_AT_ONCE: u8 = 16;
/// The IRQ line and the status register are read at different times, so they may differ now and then.
const MAX_IRQ_MISMATCHES: u8 = 3;

/// How a board is connected to its module. The IRQ line stays with the board, which sleeps on it.
pub trait Wiring {
    /// The bus in mode 0 at up to 10 MHz, with CSN as its chip select.
    type Spi: SpiDevice;
    /// The CE line.
    type Ce: OutputPin;
    /// For waits of a few microseconds.
    type Delay: DelayNs;
}

/// An nRF24L01+ module.
pub struct Nrf24<W: Wiring> {
    spi: W::Spi,
    ce: W::Ce,
    delay: W::Delay,
    address: [u8; 5],
    config: u8,
    channel: u8,
    irq_mismatches: u8,
}

impl<W: Wiring> Nrf24<W> {
    /// Takes the wires, without yet touching the module.
    pub fn new(spi: W::Spi, ce: W::Ce, delay: W::Delay) -> Self {
        Self {
            spi,
            ce,
            delay,
            address: [0; 5],
            config: 0,
            channel: 0,
            irq_mismatches: 0,
        }
    }

    /// Switches a Beken chip to its other bank, and says which is selected. Others ignore it.
    fn toggle_bank(&mut self) -> Result<bool, RadioFault> {
        self.transfer(&mut [ACTIVATE, 0x53])?;
        Ok(self.read(STATUS)? & SECOND_BANK != 0)
    }

    fn note_irq_mismatch(&mut self) -> Result<(), RadioFault> {
        self.irq_mismatches += 1;
        if self.irq_mismatches < MAX_IRQ_MISMATCHES {
            Ok(())
        } else {
            Err(RadioFault::Interrupt)
        }
    }

    fn verify_registers(&mut self) -> Result<(), RadioFault> {
        for &expected in &FIXED {
            self.verify(expected)?;
        }
        self.verify((CONFIG, self.config))?;
        self.verify((RF_CH, self.channel))?;
        for &register in &[RX_ADDR_P0, TX_ADDR] {
            if self.exchange_address(register)? != self.address {
                return Err(RadioFault::LostSettings);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn verify(&mut self, (register, value): (u8, u8)) -> Result<(), RadioFault> {
        if self.read(register)? == value {
            Ok(())
        } else {
            Err(RadioFault::LostSettings)
        }
    }

    /// Lowers CE first, because registers may be written only in standby.
    fn set_mode(&mut self, config: u8) -> Result<(), RadioFault> {
        self.ce.set_low().map_err(|_| RadioFault::NeverSends)?;
        if self.config != config {
            self.config = config;
            self.write(CONFIG, config)?;
        }
        Ok(())
    }

    fn set_channel(&mut self, channel: u8) -> Result<(), RadioFault> {
        self.channel = channel;
        self.write(RF_CH, channel)
    }

    /// Bit 0 stays clear: it does nothing on the nRF24L01+ and gives an Si24R1 its wider span.
    #[inline(always)]
    fn set_level(&mut self, level: Level) -> Result<(), RadioFault> {
        self.write(RF_SETUP, (level as u8) << 1)
    }

    #[inline(always)]
    fn exchange_address(&mut self, command: u8) -> Result<[u8; 5], RadioFault> {
        let mut bytes = [command; 6];
        bytes[1..].copy_from_slice(&self.address);
        self.transfer(&mut bytes)?;
        let [_, address @ ..] = bytes;
        Ok(address)
    }

    fn read(&mut self, register: u8) -> Result<u8, RadioFault> {
        let mut bytes = [register, 0];
        self.transfer(&mut bytes).map(|()| bytes[1])
    }

    fn write(&mut self, register: u8, value: u8) -> Result<(), RadioFault> {
        self.transfer(&mut [W_REGISTER | register, value])
    }

    fn transfer(&mut self, bytes: &mut [u8]) -> Result<(), RadioFault> {
        self.spi
            .transfer_in_place(bytes)
            .map_err(|_| RadioFault::Missing)
    }
}

impl<W: Wiring> Radio for Nrf24<W> {
    /// Writes every register, whatever state the chip was left in, and reads them back.
    #[inline(never)]
    fn reset(&mut self, address: [u8; 5]) -> Result<(), RadioFault> {
        (self.address, self.config, self.irq_mismatches) = (address, 0, 0);
        self.set_mode(ASLEEP)?;
        if self.toggle_bank()? != self.toggle_bank()? {
            return Err(RadioFault::Beken);
        }
        if matches!(self.read(CONFIG)?, 0x00 | 0xff) {
            return Err(RadioFault::Missing);
        }
        for &(register, value) in &FIXED {
            self.write(register, value)?;
        }
        self.set_level(Level::Minus18)?;
        self.set_channel(2)?;
        for &register in &[RX_ADDR_P0, TX_ADDR] {
            self.exchange_address(W_REGISTER | register)?;
        }
        self.transfer(&mut [FLUSH_TX])?;
        self.transfer(&mut [FLUSH_RX])?;
        self.write(STATUS, ALL_FLAGS)?;
        self.verify_registers().map_err(|_| RadioFault::Garbled)
    }

    /// Checks that the registers still hold what was written, and that no packet waits unannounced.
    fn check(&mut self, interrupt: bool) -> Result<(), RadioFault> {
        self.verify_registers()?;
        if self.read(STATUS)? & RX_DR != 0 && !interrupt {
            self.note_irq_mismatch()?;
        }
        Ok(())
    }

    fn power_down(&mut self) -> Result<(), RadioFault> {
        self.set_mode(ASLEEP)
    }

    fn is_off(&self) -> bool {
        self.config == ASLEEP
    }

    fn stand_by(&mut self) -> Result<(), RadioFault> {
        self.set_mode(AWAKE)
    }

    fn listen(&mut self, channel: u8) -> Result<(), RadioFault> {
        if (self.config, self.channel) == (AWAKE | PRIM_RX, channel) {
            return Ok(());
        }
        self.set_mode(AWAKE | PRIM_RX)?;
        self.set_channel(channel)?;
        self.enable()
    }

    fn drain(
        &mut self,
        inputs: Inputs,
        mut take: impl FnMut(&Packet, Arrival),
    ) -> Result<(), RadioFault> {
        if !inputs.interrupt {
            return Ok(());
        }
        for taken in 0..MAX_PACKETS_AT_ONCE {
            // In the datasheet's order. A packet that arrives between any two of these steps is
            // either seen in the last, or pulls the IRQ line low again.
            let mut bytes = [R_RX_PAYLOAD; 1 + PACKET_BYTES];
            self.transfer(&mut bytes)?;
            self.write(STATUS, RX_DR)?;
            let is_last = self.read(FIFO_STATUS)? & RX_EMPTY != 0;

            let [status, packet @ ..] = &bytes;
            if status & NO_PIPE == NO_PIPE {
                self.note_irq_mismatch()?;
            } else {
                self.irq_mismatches = 0;
                let (at, certain) = (inputs.now, taken == 0);
                take(packet, Arrival { at, certain });
            }
            if is_last {
                return Ok(());
            }
        }
        Err(RadioFault::EndlessData)
    }

    fn prepare_to_send(&mut self, channel: u8, level: Level) -> Result<(), RadioFault> {
        // After a brown-out the chip would send retries across other nodes' slots.
        self.verify(FIXED[0])?;
        self.stand_by()?;
        self.set_channel(channel)?;
        self.set_level(level)?;
        self.transfer(&mut [FLUSH_TX])
    }

    fn send_probe(&mut self, channel: u8) -> Result<(), RadioFault> {
        self.prepare_to_send(channel, Level::Minus18)?;
        self.set_mode(AWAKE & !MASK_TX_DS)?;
        self.load(&PROBE)?;
        self.enable()
    }

    /// Clears the flag that the probe has left, and masks it again.
    fn end_probe(&mut self) -> Result<(), RadioFault> {
        self.stand_by()?;
        self.write(STATUS, TX_DS)
    }

    fn channel(&self) -> u8 {
        self.channel
    }

    #[inline(never)]
    fn load(&mut self, packet: &Packet) -> Result<(), RadioFault> {
        let mut bytes = [W_TX_PAYLOAD; 1 + PACKET_BYTES];
        bytes[1..].copy_from_slice(packet);
        self.transfer(&mut bytes)
    }

    fn enable(&mut self) -> Result<(), RadioFault> {
        self.ce.set_high().map_err(|_| RadioFault::NeverSends)?;
        self.delay.delay_us(CE_TO_CSN_US);
        Ok(())
    }

    fn has_room(&mut self) -> Result<bool, RadioFault> {
        Ok(self.read(FIFO_STATUS)? & TX_FULL == 0)
    }

    fn has_sent_all(&mut self) -> Result<bool, RadioFault> {
        Ok(self.read(FIFO_STATUS)? & TX_EMPTY != 0)
    }
}
